//! Decides by its path whether a file is an extension, and whose it is.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use mcpwarrant_model::{Client, ExtensionFile, ExtensionKind, Scope};

use crate::pattern::{Pattern, name_of};
use crate::{Host, known};

/// The search of a whole project leaves out these folders, which hold other people's code or built files.
const NOT_SEARCHED: [&str; 9] =
    [".git", "node_modules", "site-packages", "target", "dist", "build", "vendor", ".venv", "worktrees"];
/// Clients load these from a folder of the project once they work on a file in it.
const NESTED: [&str; 2] =
    ["CLAUDE.md|AGENTS.md|AGENTS.override.md|GEMINI.md", ".claude|.agents/skills/*/SKILL.md"];

/// Yields the kind and the pattern of each extension's main file, as a folder and the rest, with its client.
fn written() -> impl Iterator<Item = (Option<&'static Client>, ExtensionKind, &'static str, &'static str)> {
    let own = known::ALL.iter().map(|profile| (Some(&profile.client), profile.extensions));
    own.chain([(None, known::SHARED_EXTENSIONS)]).flat_map(|(client, folders)| {
        folders.iter().flat_map(move |(folder, paths)| {
            paths.iter().map(move |(kind, path)| (client, *kind, *folder, *path))
        })
    })
}

fn pattern(folder: &str, path: &str) -> Pattern {
    let text = if folder.is_empty() { path.to_owned() } else { format!("{folder}/{path}") };
    Pattern::new(text.leak())
}

/// Every file of a scanned folder is compared with each of these, so patterns that differ only in the client's folder
/// are merged into one, such as `~/.a|.b/skills/*/SKILL.md`.
pub(crate) static MERGED: LazyLock<Vec<Pattern>> = LazyLock::new(|| {
    let mut merged = BTreeMap::<_, Vec<_>>::new();
    for (_, _, folder, path) in written() {
        let (start, name) = if folder.starts_with('$') {
            (folder, "")
        } else {
            folder.rsplit_once('/').unwrap_or(("", folder))
        };
        merged.entry((start, name.is_empty(), path)).or_default().push(name);
    }
    let folder = |start: &str, names: Vec<_>| {
        if start.is_empty() { names.join("|") } else { format!("{start}/{}", names.join("|")) }
    };
    merged
        .into_iter()
        .map(|((start, _, path), names)| pattern(folder(start, names).trim_end_matches(['|', '/']), path))
        .collect()
});

static ALL: LazyLock<Vec<(Option<&Client>, ExtensionKind, Pattern)>> = LazyLock::new(|| {
    written().map(|(client, kind, folder, path)| (client, kind, pattern(folder, path))).collect()
});

/// Returns the extension whose main file is at `path`. A copy of a user's file, somewhere else, counts as a project's.
pub(crate) fn extension_at(path: &Path, host: &Host) -> Option<ExtensionFile> {
    let name = name_of(path);
    MERGED.iter().find(|pattern| pattern.root_of(path, &name, host).is_some())?;
    let fitting = ALL.iter().rev().filter_map(|(client, kind, pattern)| {
        let (root, is_in_place) = pattern.root_of(path, &name, host)?;
        Some(((is_in_place, client.is_some(), pattern.specificity()), *client, *kind, pattern, root))
    });
    let ((is_in_place, ..), client, kind, pattern, root) = fitting.max_by_key(|(rank, ..)| *rank)?;
    let scope = if is_in_place { pattern.scope() } else { Scope::Project };
    Some(ExtensionFile { client, scope, ..file(kind, path, root) })
}

pub(crate) fn file(kind: ExtensionKind, path: &Path, root: &Path) -> ExtensionFile {
    ExtensionFile {
        kind,
        path: path.to_owned(),
        client: None,
        scope: Scope::Project,
        root: root.to_owned(),
        plugin: None,
        boundary: None,
        source: None,
        leaks: Vec::new(),
    }
}

/// Finds the instructions and skills in the folders of a repository.
pub(crate) fn nested(host: &Host) -> Vec<PathBuf> {
    let top = host.project_root();
    if !top.join(".git").exists() || Some(top) == host.home.as_deref() {
        return Vec::new();
    }
    let patterns = NESTED.map(Pattern::new);
    let is_searched = |entry: &walkdir::DirEntry| !NOT_SEARCHED.iter().any(|name| entry.file_name() == *name);
    let walk = walkdir::WalkDir::new(top).min_depth(1).into_iter().filter_entry(is_searched);
    let fits =
        |path: &PathBuf| patterns.iter().any(|pattern| pattern.root_of(path, &name_of(path), host).is_some());
    walk.flatten().map(walkdir::DirEntry::into_path).filter(fits).collect()
}
