//! Watches the protected files that the backend cannot protect.
//!
//! A mount cannot cover a file that does not exist, and Landlock cannot protect any file in a writable folder. Nothing
//! tells who changed such a file, so only a change during a call is taken for the server's, and undone.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use mcpwarrant_document::store::{self, Access};

use super::Refused;
use super::paths::{Layout, protected_in};
use crate::backend::Backend;
use crate::restrictions::{Override, Rights};

/// A file's time can stay the same over a change that follows the last one by less than this.
const CLOCK_TICK: std::time::Duration = std::time::Duration::from_millis(20);
/// Only this many folders are watched, so that a call stays quick. The project comes first.
const MAX_FOLDERS: usize = 8;

/// What shows that a file or a folder has changed. It is `None` for a missing one.
type Stamp = Option<(u64, i64, i64)>;

#[cfg(unix)]
fn stamp(path: &Path) -> Stamp {
    use std::os::unix::fs::MetadataExt;
    // Unlike the time of the last write, this time cannot be set back.
    path.symlink_metadata().ok().map(|status| (status.ino(), status.ctime(), status.ctime_nsec()))
}

#[cfg(not(unix))]
fn stamp(_: &Path) -> Stamp {
    None
}

/// A file or a folder, with its stamp if that can be relied on.
struct Watched(PathBuf, Option<Stamp>);

impl Watched {
    fn may_have_changed(&mut self) -> bool {
        let now = stamp(&self.0);
        let is_settled = now.is_none_or(|(_, seconds, nanoseconds)| {
            let changed = std::time::Duration::new(seconds.unsigned_abs(), nanoseconds as u32);
            SystemTime::UNIX_EPOCH.elapsed().is_ok_and(|since| since.abs_diff(changed) > CLOCK_TICK)
        });
        std::mem::replace(&mut self.1, is_settled.then_some(now)) != Some(now)
    }
}

pub(super) struct ProtectedFiles {
    folders: Vec<Watched>,
    /// The paths with a protected name that the user has made or granted.
    known: BTreeSet<PathBuf>,
    /// The policy and the lockfile with their contents, if they are writable.
    rule_files: Vec<(Watched, Option<Vec<u8>>)>,
    appeared: Vec<PathBuf>,
}

impl ProtectedFiles {
    pub(super) fn new(layout: &Layout, rule_files: &[PathBuf], backend: &Backend) -> Self {
        let mut folders = layout.protected_folders.clone();
        folders.sort_by_key(|folder| (!layout.cwd.starts_with(folder), folder.components().count()));
        folders.truncate(if backend.protects_missing_files() { 0 } else { MAX_FOLDERS });
        let known = folders
            .iter()
            .flat_map(|folder| protected_in(folder))
            .chain(layout.granted_for_writing.clone())
            .collect();
        let is_exposed = |path: &&PathBuf| {
            let is_writable = path
                .parent()
                .and_then(|folder| folder.canonicalize().ok())
                .is_some_and(|folder| layout.is_writable(&folder));
            is_writable && (!backend.protects_files() || path.is_symlink())
        };
        let rule_files =
            rule_files.iter().filter(is_exposed).map(|path| (Watched(path.clone(), None), read(path)));
        let folders = folders.into_iter().map(|folder| Watched(folder, None)).collect();
        Self { folders, known, rule_files: rule_files.collect(), appeared: Vec::new() }
    }

    /// Returns the overrides for the protected paths that the user has made since the start.
    pub(super) fn new_overrides(&self) -> Vec<Override> {
        self.appeared.iter().map(|path| Override { path: path.clone(), rights: Rights::ReadOnly }).collect()
    }

    pub(super) fn check(&mut self, undoes: bool) -> Vec<Refused> {
        let mut found = Vec::new();
        for folder in &mut self.folders {
            let paths = if folder.may_have_changed() { protected_in(&folder.0) } else { Vec::new() };
            for path in paths.into_iter().filter(|path| !self.known.contains(path)).collect::<Vec<_>>() {
                if let Some(kept) = undoes.then(|| set_aside(&path)).flatten() {
                    found.push(Refused::Undone(path, kept));
                    continue;
                }
                self.known.insert(path.clone());
                self.appeared.push(path.clone());
                found.push(Refused::Changed(path));
            }
        }
        for (file, bytes) in &mut self.rule_files {
            let Some(now) = file.may_have_changed().then(|| read(&file.0)).filter(|now| now != bytes) else {
                continue;
            };
            match bytes.as_ref().filter(|_| undoes) {
                Some(earlier) => {
                    let kept = set_aside(&file.0).unwrap_or_else(|| file.0.clone());
                    let is_restored = store::write(&file.0, earlier, Access::AsBefore).is_ok();
                    found.push(if is_restored {
                        Refused::Undone(file.0.clone(), kept)
                    } else {
                        Refused::Changed(file.0.clone())
                    });
                }
                None => {
                    *bytes = now;
                    found.push(Refused::Changed(file.0.clone()));
                }
            }
        }
        found.dedup();
        found
    }
}

fn read(path: &Path) -> Option<Vec<u8>> {
    mcpwarrant_clients::read_regular(path).ok()
}

/// Gives `path` a name that nothing loads, and returns that name.
fn set_aside(path: &Path) -> Option<PathBuf> {
    let mut names = (1..).map(|number| path.with_added_extension(format!("refused-{number}")));
    let kept = names.find(|name| name.symlink_metadata().is_err())?;
    fs::rename(path, &kept).ok().map(|()| kept)
}
