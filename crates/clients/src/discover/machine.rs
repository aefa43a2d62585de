//! Looks in each place where a client keeps its files.

use super::Found;
use crate::Host;
use crate::extensions::paths;
use crate::loader_api::Role;
use crate::locations::CONFIGS;
use crate::search::Search;

/// Finds the project's configs, then the user's and the system's.
pub(crate) fn on_machine(host: &Host, with_extensions: bool) -> Vec<Found> {
    let (projects, mut search, mut found) = (host.projects(), Search::default(), Vec::new());
    let mut configs: Vec<_> =
        CONFIGS.iter().filter(|(_, location, _)| location.role != Role::Plugin).collect();
    configs.sort_by_key(|(.., pattern)| pattern.scope());
    for (.., pattern) in configs {
        found.extend(
            search.files(pattern.starts(host, &projects), &pattern.parts).into_iter().map(Found::Config),
        );
    }
    if with_extensions {
        let mut files = paths::nested(host);
        for pattern in &*paths::MERGED {
            files.extend(search.files(pattern.starts(host, &projects), &pattern.parts));
        }
        found.extend(files.iter().filter_map(|path| paths::extension_at(path, host)).map(Found::Extension));
    }
    found.extend(search.into_gaps().map(Found::Gap));
    found
}
