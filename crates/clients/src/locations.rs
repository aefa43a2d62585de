//! Gathers the paths of all clients, and decides which client a file belongs to.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use mcpwarrant_model::{ExtensionKind, Scope};

use crate::pattern::{ANY_DEPTH, Pattern, name_of};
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

/// Every other program has a file of one of these names too, and no client loads it from a project.
const NOT_LOADED: [&str; 3] = ["manifest.json", "server.json", "hooks/hooks.json"];

/// By custom, the scripts that hooks run are kept here.
const HOOK_SCRIPTS: [&str; 2] =
    [".claude|.codex|.cursor|.gemini/hooks/*", "~/.claude|.codex|.cursor|.gemini/hooks/*"];

static HOOK_FILES: LazyLock<Vec<Pattern>> = LazyLock::new(|| {
    let folders = known::ALL.iter().flat_map(|profile| profile.extensions).chain(known::SHARED_EXTENSIONS);
    let hooks = folders.flat_map(|(folder, paths)| {
        paths.iter().filter(|(kind, _)| *kind == ExtensionKind::Hook).map(move |(_, path)| {
            if folder.is_empty() { (*path).to_owned() } else { format!("{folder}/{path}") }
        })
    });
    let own = known::ALL
        .iter()
        .filter_map(|profile| profile.hooks.as_ref())
        .flat_map(|setup| setup.for_user)
        .copied()
        .chain(HOOK_SCRIPTS);
    hooks.map(|text| &*text.leak()).chain(own).map(Pattern::new).collect()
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

/// Whether `path` is a config or a hook that a client loads. With `with_contents`, a client's folder counts too.
pub fn controls_agent(path: &Path, with_contents: bool, host: &Host) -> bool {
    const MAX_FILES: usize = 200;
    // A config among a project's test files is loaded by no client.
    let is_project = |root: &Path| {
        host.cwd.starts_with(root)
            || root.join(".git").exists()
            || host.project_root().canonicalize().is_ok_and(|top| top == root)
    };
    let is_loaded = |path: &Path| {
        let name = name_of(path);
        let matches = |pattern: &Pattern| {
            pattern.root_of(path, &name, host).is_some_and(|(root, is_in_place)| {
                is_in_place
                    || (pattern.starts_at_project()
                        && is_project(root)
                        && !NOT_LOADED.contains(&&*pattern.parts.join("/")))
            })
        };
        CONFIGS.iter().any(|(profile, _, pattern)| profile.client.is_agent && matches(pattern))
            || HOOK_FILES.iter().any(matches)
    };
    let holds_one = || {
        path.is_dir()
            && walkdir::WalkDir::new(path)
                .max_depth(2)
                .into_iter()
                .flatten()
                .take(MAX_FILES)
                .any(|file| is_loaded(file.path()))
    };
    is_loaded(path) || (with_contents && holds_one())
}

/// Returns the names at the top of a project under which a client loads a config or a hook. A name may have a `*`.
pub fn client_file_names() -> &'static [&'static str] {
    static NAMES: LazyLock<Vec<&str>> = LazyLock::new(|| {
        let configs =
            CONFIGS.iter().filter(|(profile, ..)| profile.client.is_agent).map(|(.., pattern)| pattern);
        let patterns = configs.chain(&*HOOK_FILES).filter(|pattern| pattern.starts_at_project());
        let loaded = patterns.filter(|pattern| !NOT_LOADED.contains(&&*pattern.parts.join("/")));
        let names = loaded.flat_map(|pattern| {
            let names = pattern.parts.first().into_iter().flat_map(|names| names.split('|'));
            // A folder that is not hidden also holds ordinary files.
            names.filter(|name| *name != ANY_DEPTH && (name.starts_with('.') || pattern.parts.len() == 1))
        });
        BTreeSet::from_iter(names).into_iter().collect()
    });
    &NAMES
}

/// Whether `path` holds an editor's general settings, which people mostly change for other reasons than MCP.
pub fn is_editor_settings(path: &Path) -> bool {
    let name = name_of(path);
    name.ends_with("devcontainer.json")
        || name.ends_with(".code-workspace")
        || [".vscode/settings.json", ".zed/settings.json"].iter().any(|end| path.ends_with(end))
}
