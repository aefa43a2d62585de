//! Shortens and joins paths without resolving links. A `..` that would climb above the start is dropped.

use std::path::{Component, Path, PathBuf};

/// Normalises `path` without looking at the disk.
pub fn normalize(path: &Path) -> PathBuf {
    normalize_with(path, |_| false)
}

/// Like [`normalize`], but keeps a `..` that follows a symbolic link, because it leads to the parent of the target.
pub fn normalize_keeping_links(path: &Path) -> PathBuf {
    normalize_with(path, Path::is_symlink)
}

/// Joins and normalises two relative paths that use `/` on every system, as imports and archives do.
pub fn join_relative(folder: &str, relative: &str) -> String {
    let path = normalize(Path::new(&format!("./{folder}/{relative}")));
    path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
}

/// Returns `path` relative to `base` with forward slashes, or `None` if it is not below `base`.
pub fn relative_to(base: &Path, path: &Path) -> Option<String> {
    Some(Vec::from_iter(path.strip_prefix(base).ok()?.iter().map(|part| part.to_string_lossy())).join("/"))
}

fn normalize_with(path: &Path, is_link: fn(&Path) -> bool) -> PathBuf {
    let mut result = PathBuf::new();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir if !is_link(&result) => _ = result.pop(),
            _ => result.push(component),
        }
    }
    result
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dots_are_removed_and_never_climb_above_the_start() {
        assert_eq!(normalize(Path::new("/a/./b/../../../c")), Path::new("/c"));
        assert_eq!(join_relative("a/b", "../c//./d"), "a/c/d");
        assert_eq!(join_relative("", "../c"), "c");
    }
}
