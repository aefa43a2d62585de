//! Looks in each place where a client keeps its files.

use std::collections::HashMap;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use mcpwarrant_model::{Extension, Gap, GapKind};

use super::Found;
use crate::locations::Role;
use crate::pattern::{self, ANY_DEPTH, CONFIGS, EXTENSION_FILES};
use crate::{Host, files};

/// The working directory and each folder above it, up to the repository's top.
pub(crate) fn projects(host: &Host) -> Vec<&Path> {
    let top = host.project_root();
    host.cwd.ancestors().take_while(|folder| folder.starts_with(top)).collect()
}

/// The project's configs, then the user's and the system's.
pub(crate) fn on_machine(host: &Host) -> Vec<Found> {
    let (projects, mut search, mut found) = (projects(host), Search::default(), Vec::new());
    let mut configs: Vec<_> = CONFIGS.iter().filter(|(row, _)| row.role != Role::Plugin).collect();
    configs.sort_by_key(|(_, pattern)| pattern.scope());
    for (_, pattern) in configs {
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

/// Follows the parts of patterns on disk, and keeps a gap for each place that it cannot look into.
#[derive(Default)]
#[must_use]
pub(crate) struct Search {
    kinds: HashMap<PathBuf, Kind>,
    gaps: std::collections::BTreeMap<PathBuf, Gap>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Absent,
    Folder,
    File,
}

impl Search {
    pub(crate) fn files(&mut self, starts: Vec<PathBuf>, parts: &[&str]) -> Vec<PathBuf> {
        self.follow(starts, parts, Kind::File)
    }

    pub(crate) fn folders(&mut self, start: &Path, parts: &[&str]) -> Vec<PathBuf> {
        self.follow(vec![start.to_owned()], parts, Kind::Folder)
    }

    pub(crate) fn into_gaps(self) -> impl Iterator<Item = Gap> {
        self.gaps.into_values()
    }

    fn follow(&mut self, mut paths: Vec<PathBuf>, parts: &[&str], wanted: Kind) -> Vec<PathBuf> {
        for (index, part) in parts.iter().enumerate() {
            // A folder that fits only the opening `*` most likely belongs to some other program.
            let is_chance = index > 0 && matches!(parts[0], "*" | ".*");
            paths.retain(|folder| self.kind_of(folder, is_chance) == Kind::Folder);
            paths = paths.iter().flat_map(|folder| self.children(folder, part, is_chance)).collect();
            paths.retain(|path| self.kind_of(path, is_chance) != Kind::Absent);
        }
        paths.retain(|path| self.kind_of(path, false) == wanted);
        paths
    }

    fn children(&mut self, folder: &Path, part: &str, is_chance: bool) -> Vec<PathBuf> {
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
                || entry.path().canonicalize().map_or(true, |real| visited.insert(real))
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
                    self.note(&path, error.into(), is_chance);
                }
            }
        }
        paths
    }

    fn kind_of(&mut self, path: &Path, is_chance: bool) -> Kind {
        if let Some(kind) = self.kinds.get(path) {
            return *kind;
        }
        let is_absent =
            |error: &io::Error| matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory);
        let own = path.symlink_metadata();
        let is_link = own.as_ref().is_ok_and(|own| own.is_symlink());
        let kind = match if is_link { path.metadata() } else { own } {
            Ok(metadata) if metadata.is_dir() => Kind::Folder,
            Ok(_) => Kind::File,
            Err(error) => {
                match (is_absent(&error), is_link) {
                    (true, true) => {
                        drop(self.gaps.insert(path.to_owned(), files::links_nowhere().in_file(path)))
                    }
                    (true, false) => {}
                    (false, true) => self.note(path, error, is_chance),
                    (false, false) => self.note(path.parent().unwrap_or(path), error, is_chance),
                }
                Kind::Absent
            }
        };
        self.kinds.insert(path.to_owned(), kind);
        kind
    }

    fn note(&mut self, path: &Path, error: io::Error, is_chance: bool) {
        // macOS answers so for a folder that the user has closed to this terminal.
        let is_closed_on_purpose = cfg!(target_os = "macos") && error.raw_os_error() == Some(1);
        let kind = if is_chance || is_closed_on_purpose { GapKind::Skipped } else { GapKind::Failed };
        self.gaps.entry(path.to_owned()).or_insert(Gap { kind, ..files::unreadable(error) }.in_file(path));
    }
}
