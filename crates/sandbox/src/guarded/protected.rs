//! Knows which files inside a writable folder would let a server out, because other programs run what they say.

use std::path::{Path, PathBuf};

use mcpwarrant_clients::client_file_names;
use mcpwarrant_document::text::glob;

use crate::installed::expand;

/// The user's shell, git and editors run what these say. Clients' files are known from their profiles.
const RUN_BY_OTHERS: &str = "mcpwarrant.toml mcpwarrant.lock .bashrc .bash_profile .bash_login .bash_logout .profile .zshrc \
    .zshenv .zprofile .zlogin .envrc .gitconfig .gitmodules .husky .githooks .idea .vscode";
/// These are the same in a folder of git's own. `commondir` would make git read another folder's config.
const IN_GIT: &str = "hooks config config.worktree commondir";
pub(super) const GIT: &str = ".git";
/// Repositories are looked for this deep inside a writable folder, in up to this many folders on each level.
const REPOSITORY_DEPTH: usize = 2;
const MAX_SEARCHED: usize = 2000;
/// git keeps a folder for each submodule and worktree, up to this deep below `modules` or `worktrees`.
const SUBMODULE_DEPTH: usize = 5;

/// Returns the names that are protected in `folder`. A name may have a `*`.
pub(super) fn names_in(folder: &Path) -> Vec<&'static str> {
    match folder.iter().any(|part| part == GIT) {
        true => IN_GIT.split_whitespace().collect(),
        false => RUN_BY_OTHERS.split_whitespace().chain(client_file_names().iter().copied()).collect(),
    }
}

fn is_one_of(names: &[&str], path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    names.iter().any(|pattern| glob(pattern, &name))
}

/// Returns the files and folders in `folder` that have a protected name.
pub(super) fn paths_in(folder: &Path) -> Vec<PathBuf> {
    let names = names_in(folder);
    // In a worktree, `.git` is a file that names the folder with the config.
    let is_protected = |path: &PathBuf| {
        is_one_of(&names, path) || (path.ends_with(GIT) && (path.is_symlink() || !path.is_dir()))
    };
    expand(folder, "*").into_iter().filter(is_protected).collect()
}

/// Whether a grant on `path`, which is relative to a project, would open something that is otherwise protected.
pub fn is_protected(path: &Path) -> bool {
    let names = names_in(Path::new(""));
    path.ancestors().any(|above| above.ends_with(GIT) || is_one_of(&names, above))
}

/// Returns each of `folders`, each repository inside one, and the folders in which git keeps their settings.
pub(super) fn folders_to_protect(folders: Vec<PathBuf>) -> Vec<PathBuf> {
    let (mut found, mut level) = (folders.clone(), folders);
    for _ in 0..REPOSITORY_DEPTH {
        level = subfolders(&level, &["node_modules", GIT]);
        found.extend(level.iter().filter(|folder| folder.join(GIT).exists()).cloned());
    }
    let gits = Vec::from_iter(found.iter().map(|folder| folder.join(GIT)).filter(|git| git.is_dir()));
    level = gits.iter().flat_map(|git| [git.join("modules"), git.join("worktrees")]).collect();
    found.extend(gits);
    for _ in 0..SUBMODULE_DEPTH {
        level = subfolders(&level, &["objects", "refs", "logs"]);
        found.extend(level.iter().filter(|folder| folder.join("HEAD").is_file()).cloned());
    }
    found.sort();
    found.dedup();
    found
}

fn subfolders(folders: &[PathBuf], skipped: &[&str]) -> Vec<PathBuf> {
    let entries = folders.iter().flat_map(|folder| folder.read_dir()).flatten().flatten();
    let found = entries.filter(|entry| {
        entry.file_type().is_ok_and(|kind| kind.is_dir())
            && !skipped.iter().any(|name| entry.file_name() == *name)
    });
    found.take(MAX_SEARCHED).map(|entry| entry.path()).collect()
}
