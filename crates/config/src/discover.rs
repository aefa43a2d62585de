//! Finds the configs of a machine, or those below a folder.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use mcpwarrant_model::Gap;
use walkdir::{DirEntry, WalkDir};

use crate::locations::{LOCATIONS, UNOWNED_NAMES};
use crate::pattern::{self, Pattern};
use crate::{Host, files};

/// Other people's packages, history, and plugins that are on offer but not installed.
const NOT_ENTERED: &[&str] = &[".git", "node_modules", "site-packages", "plugins/marketplaces"];

/// The project's configs, from the working directory up to the repository's top, then the user's
/// and the system's.
pub(crate) fn on_machine(host: &Host) -> Vec<PathBuf> {
    let top = host.project_root();
    let projects: Vec<_> = host.cwd.ancestors().take_while(|folder| folder.starts_with(top)).collect();
    let mut patterns: Vec<_> =
        LOCATIONS.iter().flat_map(|row| row.paths).map(|text| Pattern::new(text)).collect();
    patterns.sort_by_key(|pattern| pattern.scope());
    patterns.into_iter().flat_map(|pattern| pattern.expand(host, &projects)).collect()
}

pub(crate) fn below(folder: &Path, host: &Host) -> Vec<Result<PathBuf, Gap>> {
    let paths = LOCATIONS.iter().flat_map(|row| row.paths).filter(|path| path.contains('.'));
    let names: HashSet<_> = paths.filter_map(|path| path.rsplit('/').next()).collect();
    let is_config = |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy();
        // Most files are ruled out by name, which is cheaper than by path.
        let is_known = names.iter().any(|known| pattern::matches(known, &name))
            && !pattern::owners(entry.path(), host).is_empty();
        !entry.file_type().is_dir() && (is_known || pattern::matches(UNOWNED_NAMES, &name))
    };
    let is_entered =
        |entry: &DirEntry| entry.depth() == 0 || !NOT_ENTERED.iter().any(|end| entry.path().ends_with(end));
    let walk = WalkDir::new(folder).sort_by_file_name().into_iter().filter_entry(is_entered);
    // A client follows a linked `.gemini` or `.cursor`. What leads outside is refused when it is opened.
    let with_links = walk.flat_map(|entry| {
        let is_linked_settings = |entry: &&DirEntry| {
            entry.depth() > 0
                && entry.path_is_symlink()
                && entry.file_name().as_encoded_bytes().starts_with(b".")
                && entry.path().is_dir()
        };
        let behind = entry
            .as_ref()
            .ok()
            .filter(is_linked_settings)
            .map(|link| WalkDir::new(link.path()).min_depth(1).max_depth(2));
        [entry]
            .into_iter()
            .chain(behind.into_iter().flat_map(WalkDir::sort_by_file_name).filter(Result::is_ok))
    });
    let found = with_links.filter_map(|entry| match entry {
        Ok(entry) => is_config(&entry).then(|| Ok(entry.into_path())),
        Err(error) => {
            let path = error.path().unwrap_or(folder).to_owned();
            Some(Err(files::unreadable(error.into()).in_file(path)))
        }
    });
    found.collect()
}
