//! Watches the protected files that the backend cannot protect.
//!
//! A mount cannot cover a file that does not exist, and Landlock cannot protect any file in a writable folder. Nothing
//! tells who changed such a file, so only a change during a call is taken for the server's, and undone.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use mcpwarrant_document::store::{self, Access};

use super::Refused;
use super::paths::Layout;
use super::protected::{self, GIT};
use crate::backend::Backend;
use crate::restrictions::{Override, Rights};

/// A file's time can stay the same over a change that follows the last one by less than this.
const CLOCK_TICK: std::time::Duration = std::time::Duration::from_millis(20);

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

/// The protected paths in one folder, each with its target if it is a link.
type Contents = BTreeMap<PathBuf, Option<PathBuf>>;

fn contents_of(folder: &Path) -> Contents {
    let git = Some(folder.join(GIT)).filter(|git| git.is_dir());
    protected::paths_in(folder)
        .into_iter()
        .chain(git)
        .map(|path| (path.clone(), path.read_link().ok()))
        .collect()
}

pub(super) struct ProtectedFiles {
    folders: Vec<(Watched, Contents)>,
    /// The paths that the user has granted by their own names.
    granted: Vec<PathBuf>,
    /// The policy and the lockfile with their contents, if they are writable.
    rule_files: Vec<(Watched, Option<Vec<u8>>)>,
    appeared: Vec<PathBuf>,
}

impl ProtectedFiles {
    pub(super) fn new(layout: &Layout, rule_files: &[PathBuf], backend: &Backend) -> Self {
        let folders = layout.protected_folders.iter().filter(|_| !backend.protects_missing_files());
        let is_exposed = |path: &&PathBuf| {
            let is_writable = path
                .parent()
                .and_then(|folder| folder.canonicalize().ok())
                .is_some_and(|folder| layout.is_writable(&folder));
            is_writable && (!backend.protects_files() || path.is_symlink())
        };
        let rule_files =
            rule_files.iter().filter(is_exposed).map(|path| (Watched(path.clone(), None), read(path)));
        let folders = folders.map(|folder| (Watched(folder.clone(), None), contents_of(folder))).collect();
        Self {
            folders,
            granted: layout.granted_for_writing.clone(),
            rule_files: rule_files.collect(),
            appeared: Vec::new(),
        }
    }

    /// Returns the overrides for the protected paths that the user has made since the start.
    pub(super) fn new_overrides(&self) -> Vec<Override> {
        self.appeared.iter().map(|path| Override { path: path.clone(), rights: Rights::ReadOnly }).collect()
    }

    pub(super) fn check(&mut self, undoes: bool) -> Vec<Refused> {
        let mut found = Vec::new();
        for (folder, known) in &mut self.folders {
            if !folder.may_have_changed() {
                continue;
            }
            for (path, target) in contents_of(&folder.0) {
                if known.get(&path) == Some(&target) || self.granted.contains(&path) {
                    continue;
                }
                // A server may be asked to make a repository, and git never makes a `commondir` in that place.
                let is_repository = path.ends_with(GIT) && target.is_none() && path.is_dir();
                let is_servers = (undoes && !is_repository) || path.ends_with(".git/commondir");
                match is_servers.then(|| set_aside(&path)).flatten() {
                    Some(kept) => {
                        #[cfg(unix)]
                        let _ = known
                            .get(&path)
                            .cloned()
                            .flatten()
                            .map(|earlier| std::os::unix::fs::symlink(earlier, &path));
                        found.push(Refused::Undone(path, kept));
                    }
                    None => {
                        self.appeared
                            .extend((!is_repository && !self.appeared.contains(&path)).then(|| path.clone()));
                        known.insert(path.clone(), target);
                        found.push(Refused::Changed(path));
                    }
                }
            }
            known.retain(|path, _| path.symlink_metadata().is_ok());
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
