//! Looks in each place where a client keeps its files.

use mcpwarrant_model::Extension;

use super::Found;
use crate::Host;
use crate::loader_api::Role;
use crate::locations::{CONFIGS, EXTENSION_FILES};
use crate::search::Search;

/// Finds the project's configs, then the user's and the system's.
pub(crate) fn on_machine(host: &Host) -> Vec<Found> {
    let (projects, mut search, mut found) = (host.projects(), Search::default(), Vec::new());
    let mut configs: Vec<_> =
        CONFIGS.iter().filter(|(_, location, _)| location.role != Role::Plugin).collect();
    configs.sort_by_key(|(.., pattern)| pattern.scope());
    for (.., pattern) in configs {
        found.extend(
            search.files(pattern.starts(host, &projects), &pattern.parts).into_iter().map(Found::Config),
        );
    }
    for (kind, pattern) in &*EXTENSION_FILES {
        let files = search.files(pattern.starts(host, &projects), &pattern.parts);
        found.extend(files.into_iter().map(|file| Found::Extension(Extension { kind: *kind, file })));
    }
    found.extend(search.into_gaps().map(Found::Gap));
    found
}
