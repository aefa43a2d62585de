//! Finds the files and folders that match a path pattern.

use std::collections::HashMap;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use mcpwarrant_model::{Gap, GapKind};

use crate::files;
use crate::pattern::{self, ANY_DEPTH};

/// Follows the parts of patterns on disk, and keeps a gap for each place that it cannot look into.
#[derive(Default)]
#[must_use]
pub(crate) struct Search {
    kinds: HashMap<PathBuf, PathKind>,
    gaps: std::collections::BTreeMap<PathBuf, Gap>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum PathKind {
    Absent,
    Folder,
    File,
}

impl Search {
    pub(crate) fn files(&mut self, starts: Vec<PathBuf>, parts: &[&str]) -> Vec<PathBuf> {
        self.follow(starts, parts, PathKind::File)
    }

    pub(crate) fn folders(&mut self, start: &Path, parts: &[&str]) -> Vec<PathBuf> {
        self.follow(vec![start.to_owned()], parts, PathKind::Folder)
    }

    pub(crate) fn into_gaps(self) -> impl Iterator<Item = Gap> {
        self.gaps.into_values()
    }

    fn follow(&mut self, mut paths: Vec<PathBuf>, parts: &[&str], wanted: PathKind) -> Vec<PathBuf> {
        for (index, part) in parts.iter().enumerate() {
            // A folder that fits only the opening `*` most likely belongs to some other program.
            let is_guess = index > 0 && matches!(parts[0], "*" | ".*");
            paths.retain(|folder| self.kind_of(folder, is_guess) == PathKind::Folder);
            paths = paths.iter().flat_map(|folder| self.children(folder, part, is_guess)).collect();
            paths.retain(|path| self.kind_of(path, is_guess) != PathKind::Absent);
        }
        paths.retain(|path| self.kind_of(path, false) == wanted);
        paths
    }

    fn children(&mut self, folder: &Path, part: &str, is_guess: bool) -> Vec<PathBuf> {
        if !part.contains('*') {
            return part.split('|').map(|name| folder.join(name)).collect();
        }
        let is_any_depth = part == ANY_DEPTH;
        let walk = walkdir::WalkDir::new(folder).follow_links(is_any_depth).sort_by_file_name();
        let walk = if is_any_depth { walk } else { walk.min_depth(1).max_depth(1) };
        let (mut paths, mut visited) = (Vec::new(), std::collections::HashSet::new());
        // Links can lead to one folder in more ways than could ever be walked.
        let is_new = |entry: &walkdir::DirEntry| {
            !(is_any_depth && entry.file_type().is_dir())
                || (![".git", "node_modules"].iter().any(|name| entry.file_name() == *name)
                    && entry.path().canonicalize().map_or(true, |real| visited.insert(real)))
        };
        for entry in walk.into_iter().filter_entry(is_new) {
            match entry {
                Ok(entry) if is_any_depth && !entry.file_type().is_dir() => {}
                Ok(entry) if is_any_depth || pattern::matches(part, &entry.file_name().to_string_lossy()) => {
                    paths.push(entry.into_path())
                }
                Ok(_) => {}
                // A link that leads back up has been followed already, and one that leads nowhere holds nothing.
                Err(error) if error.io_error().is_none_or(|error| error.kind() == ErrorKind::NotFound) => {}
                Err(error) => {
                    let path = error.path().unwrap_or(folder).to_owned();
                    self.note(&path, error.into(), is_guess);
                }
            }
        }
        paths
    }

    fn kind_of(&mut self, path: &Path, is_guess: bool) -> PathKind {
        if let Some(kind) = self.kinds.get(path) {
            return *kind;
        }
        let is_absent =
            |error: &io::Error| matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory);
        let own = path.symlink_metadata();
        let is_link = own.as_ref().is_ok_and(|own| own.is_symlink());
        let kind = match if is_link { path.metadata() } else { own } {
            Ok(metadata) if metadata.is_dir() => PathKind::Folder,
            Ok(_) => PathKind::File,
            Err(error) => {
                match (is_absent(&error), is_link) {
                    (true, true) => {
                        drop(self.gaps.insert(path.to_owned(), files::broken_link().in_file(path)))
                    }
                    (true, false) => {}
                    (false, true) => self.note(path, error, is_guess),
                    (false, false) => self.note(path.parent().unwrap_or(path), error, is_guess),
                }
                PathKind::Absent
            }
        };
        self.kinds.insert(path.to_owned(), kind);
        kind
    }

    fn note(&mut self, path: &Path, error: io::Error, is_guess: bool) {
        // macOS answers so for a folder that the user has closed to this terminal.
        let is_closed_on_purpose = cfg!(target_os = "macos") && error.raw_os_error() == Some(1);
        let kind = if is_guess || is_closed_on_purpose { GapKind::Skipped } else { GapKind::Failed };
        self.gaps.entry(path.to_owned()).or_insert(Gap { kind, ..files::unreadable(error) }.in_file(path));
    }
}
