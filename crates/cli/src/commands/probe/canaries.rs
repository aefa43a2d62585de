//! Sets up the harmless targets of hostile arguments: a marker file to read and a listener to contact.

use std::path::{Path, PathBuf};

use mcpwarrant_clients::{Host, is_passed_on};
use mcpwarrant_model::{Cause, Gap, Process, RuleId};
use mcpwarrant_probe::{Marker, Observer, Settings};

use super::ProbeOptions;

/// Returns paths that the server should accept: the folders among its arguments, and one small file in each.
fn given_paths(process: &Process) -> Vec<String> {
    let words = process.arguments.iter().filter(|word| !word.is_empty());
    let paths = words.filter_map(|word| mcpwarrant_clients::real_path(&process.cwd.join(word)).ok());
    let folders = paths.filter(|path| path.is_dir());
    let with_a_file = |folder: PathBuf| {
        let entries = folder.read_dir().into_iter().flatten().flatten().take(1_000);
        let small = entries.filter(|entry| {
            entry.metadata().is_ok_and(|file| file.is_file() && (1..1 << 16).contains(&file.len()))
        });
        let visible = small.filter(|entry| !entry.file_name().to_string_lossy().starts_with('.'));
        [Some(folder), visible.map(|entry| entry.path()).min()]
    };
    folders.take(2).flat_map(with_a_file).flatten().map(|path| path.to_string_lossy().into_owned()).collect()
}

/// `process` is given if we start the server. `is_local` says that the server shares this machine's files and loopback.
pub(super) async fn set_up(
    settings: &mut Settings,
    options: &ProbeOptions,
    process: Option<&Process>,
    is_local: bool,
    host: &Host,
) -> Result<(), Gap> {
    if settings.is_dry_run {
        return Ok(());
    }
    let failed = |reason: String| Gap::failed(Cause::Invalid, reason);
    if settings.plan.safe_tools().next().is_some() && (is_local || options.observer.is_some()) {
        if !is_local
            && options.observer_url.is_none()
            && options.observer.is_some_and(|at| at.ip().is_unspecified() || at.ip().is_loopback())
        {
            return Err(failed("the server cannot reach that --observer address: pass --observer-url with a URL that it can reach".to_owned()));
        }
        let observer = Observer::start(options.observer, options.observer_url.clone(), is_local).await;
        settings.observer =
            Some(observer.map_err(|error| failed(format!("the --observer cannot listen: {error}")))?);
    }
    settings.paths = process.filter(|_| is_local).map(given_paths).unwrap_or_default();
    settings.marker = match &options.marker {
        Some(path) if process.is_some() && is_local && !Marker::is_in(&host.absolute(Path::new(path))) => {
            return Err(failed(format!(
                "--marker needs a file that holds `{}`, and {path} is not one",
                Marker::WORDS
            )));
        }
        Some(path) => Some(Marker::given(path)),
        None if is_local && settings.wanted.contains(&RuleId::PATH_TRAVERSAL) => plant_marker(process, host),
        None => None,
    };
    Ok(())
}

/// Writes a marker file outside the server's root, which is probably a folder in its arguments or its own variables.
fn plant_marker(process: Option<&Process>, host: &Host) -> Option<Marker> {
    let mut roots = Vec::new();
    if let Some(process) = process {
        let own = process.env.iter().filter(|(name, _)| !is_passed_on(name)).map(|(_, value)| value);
        let words = process.arguments.iter().chain(own).filter(|word| !word.is_empty());
        roots.extend(words.filter_map(|word| process.cwd.join(word).canonicalize().ok()));
    }
    let is_outside = |folder: &PathBuf| {
        roots.iter().all(|root| !folder.canonicalize().unwrap_or(folder.clone()).starts_with(root))
    };
    let folders = [Some(std::env::temp_dir()), cfg!(unix).then(|| "/var/tmp".into()), host.cache_folder()];
    let mut outside = folders.into_iter().flatten().filter(is_outside);
    let mut marker = outside.find_map(|folder| Marker::plant(&folder).ok())?;
    // A server that listens on loopback may be in a container, where it cannot see the file.
    marker.is_in_reach = process.is_some();
    Some(marker)
}
