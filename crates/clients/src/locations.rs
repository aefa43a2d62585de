//! Gathers the paths of all clients, and decides which client a file belongs to.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use mcpwarrant_model::{ExtensionKind, Scope};

use crate::pattern::{Pattern, name_of};
use crate::profile::{ClientProfile, Location};
use crate::{Host, known};

/// The usual names of a config that no one client owns.
pub(crate) const UNOWNED_NAMES: &str =
    "mcp.json|*.mcp.json|mcp_config.json|mcp-config.json|mcp_settings.json|mcp-servers.json|mcp_servers.json";

pub(crate) static CONFIGS: LazyLock<Vec<(&ClientProfile, &Location, Pattern)>> = LazyLock::new(|| {
    let mut configs = Vec::new();
    for profile in known::ALL {
        for location in profile.locations {
            configs.extend(location.paths.iter().map(|path| (*profile, location, Pattern::new(path))));
        }
    }
    configs
});

/// The patterns of all extensions, ordered by kind. Every file of a scanned folder is compared with each, so patterns
/// that differ only in the client's folder are merged into one, such as `~/.a|.b/skills/*/SKILL.md`.
pub(crate) static EXTENSION_FILES: LazyLock<Vec<(ExtensionKind, Pattern)>> = LazyLock::new(|| {
    let mut merged = BTreeMap::<_, Vec<_>>::new();
    for &(folder, paths) in
        known::ALL.iter().flat_map(|profile| profile.extensions).chain(known::SHARED_EXTENSIONS)
    {
        let (start, name) = if folder.starts_with('$') {
            (folder, "")
        } else {
            folder.rsplit_once('/').unwrap_or(("", folder))
        };
        for &(kind, path) in paths {
            merged.entry((kind, start, name.is_empty(), path)).or_default().push(name);
        }
    }
    let patterns = merged.into_iter().map(|((kind, start, _, path), names)| {
        let text = format!("{start}/{}/{path}", names.join("|"));
        (kind, Pattern::new(text.leak().trim_start_matches('/')))
    });
    patterns.collect()
});

/// A client that a file may belong to.
pub(crate) struct Owner {
    pub profile: &'static ClientProfile,
    pub location: &'static Location,
    pub scope: Scope,
    /// The folder that the pattern starts at.
    pub root: PathBuf,
}

/// Returns the clients whose patterns match the longest part of `path`.
///
/// A copy of a user's or system's file, somewhere else, is still that client's file. It counts as
/// a project's, since it may be a stranger's.
pub(crate) fn owners(path: &Path, host: &Host) -> Vec<Owner> {
    let (mut ranked, name) = (Vec::new(), name_of(path));
    for (profile, location, pattern) in &*CONFIGS {
        let Some((root, is_in_place)) = pattern.root_of(path, &name, host) else { continue };
        let scope = if is_in_place { pattern.scope() } else { Scope::Project };
        ranked.push((pattern.specificity(), Owner { profile, location, scope, root: root.to_owned() }));
    }
    let best = ranked.iter().map(|(rank, _)| *rank).max();
    let mut owners: Vec<_> =
        ranked.into_iter().filter(|(rank, _)| Some(*rank) == best).map(|(_, owner)| owner).collect();
    owners.sort_by_key(|owner| owner.scope == Scope::Project);
    owners
}
