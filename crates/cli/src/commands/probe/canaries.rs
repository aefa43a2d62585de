//! What hostile arguments are aimed at: a marker file and a listener, both our own.

use std::path::{Path, PathBuf};

use mcpwarrant_clients::{Host, is_passed_on};
use mcpwarrant_model::{Cause, Gap, Process, RuleId};
use mcpwarrant_probe::{Marker, Observer, Settings};

use super::ProbeOptions;

/// The folders among its arguments, each with a small file of its own: a path that it should take.
fn given_paths(process: &Process) -> Vec<String> {
    let folders = process
        .arguments
        .iter()
        .filter(|word| !word.is_empty())
        .filter_map(|word| mcpwarrant_clients::real_path(&process.cwd.join(word)).ok())
        .filter(|path| path.is_dir());
    let with_a_file = |folder: PathBuf| {
        let entries = folder.read_dir().into_iter().flatten().flatten().take(1_000);
        let small = entries.filter(|entry| {
            entry.metadata().is_ok_and(|file| file.is_file() && (1..1 << 16).contains(&file.len()))
        });
        let file = small
            .filter(|entry| !entry.file_name().to_string_lossy().starts_with('.'))
            .map(|entry| entry.path())
            .min();
        [Some(folder), file]
    };
    folders.take(2).flat_map(with_a_file).flatten().map(|path| path.to_string_lossy().into_owned()).collect()
}

/// `process` is the server's, if we start it. `is_local` says that it shares this machine's files and loopback.
pub(super) async fn lay(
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
            return Err(failed("the server cannot reach that --observer address: pass --observer-url for one that leads there".to_owned()));
        }
        let observer = Observer::start(options.observer, options.observer_url.clone(), is_local).await;
        settings.observer =
            Some(observer.map_err(|error| failed(format!("the --observer cannot listen: {error}")))?);
    }
    settings.paths = process.filter(|_| is_local).map(given_paths).unwrap_or_default();
    settings.marker = match &options.marker {
        Some(path) if process.is_some() && is_local && !Marker::is_in(&host.absolute(Path::new(path))) => {
            return Err(failed(format!(
                "--marker needs a file that holds `{}`, and {path} is none",
                Marker::WORDS
            )));
        }
        Some(path) => Some(Marker::given(path)),
        None if is_local && settings.wanted.contains(&RuleId::PATH_TRAVERSAL) => {
            // A folder that the server is given is likely to be its root, unless every server is given it.
            let roots: Vec<_> = process
                .iter()
                .flat_map(|process| {
                    let own = process.env.iter().filter(|(name, _)| !is_passed_on(name));
                    process
                        .arguments
                        .iter()
                        .chain(own.map(|(_, value)| value))
                        .filter(|word| !word.is_empty())
                        .filter_map(|word| process.cwd.join(word).canonicalize().ok())
                })
                .collect();
            let is_outside = |folder: &PathBuf| {
                roots.iter().all(|root| !folder.canonicalize().unwrap_or(folder.clone()).starts_with(root))
            };
            let folders =
                [Some(std::env::temp_dir()), cfg!(unix).then(|| "/var/tmp".into()), host.cache_folder()];
            let mut marker = folders
                .into_iter()
                .flatten()
                .filter(is_outside)
                .find_map(|folder| Marker::plant(&folder).ok());
            // What listens on loopback may be in a container.
            marker.iter_mut().for_each(|marker| marker.is_in_reach = process.is_some());
            marker
        }
        None => None,
    };
    Ok(())
}
