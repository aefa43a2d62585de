//! Turns the paths of a profile into what a server can read and write, and finds what to protect inside them.

use std::io;
use std::path::{Path, PathBuf};

use mcpwarrant_model::sandbox::SandboxProfile;

use super::{FixedPaths, protected as protected_paths};
use crate::backend::Backend;
use crate::installed::expand;
use crate::restrictions::{Override, Rights};
use crate::visible::VisiblePaths;

/// A grant on a folder above these does not open them, because the sandbox has its own, or they hold sockets.
const OF_SYSTEM: [&str; 4] = ["/dev", "/proc", "/run", "/sys"];
/// The restrictions are passed in one variable, whose size the system limits.
const MAX_OVERRIDES: usize = 700;

/// All paths are absolute, with their links resolved.
#[derive(Default)]
pub(super) struct Layout {
    pub view: VisiblePaths,
    pub readable: Vec<PathBuf>,
    pub writable: Vec<PathBuf>,
    /// The granted folders that hold something closed, so that only their other contents are open.
    pub listable: Vec<PathBuf>,
    pub overrides: Vec<Override>,
    /// The writable folders in which some names are protected.
    pub protected_folders: Vec<PathBuf>,
    /// Whether each writable folder is a mount of its own.
    pub separates_folders: bool,
    /// Whether the server has a `/proc` of its own.
    pub has_own_proc: bool,
    pub cwd: PathBuf,
    pub private_home: PathBuf,
    /// The paths of the profile, and those of its `write` list.
    granted: Vec<PathBuf>,
    pub granted_for_writing: Vec<PathBuf>,
    closed: Vec<PathBuf>,
    /// A sentence about each grant that is left out.
    pub unusable: Vec<String>,
}

fn is_below(path: &Path, folders: &[PathBuf]) -> bool {
    folders.iter().any(|folder| path.starts_with(folder))
}

fn real(paths: &[PathBuf]) -> Vec<PathBuf> {
    paths.iter().map(|path| path.canonicalize().unwrap_or_else(|_| path.clone())).collect()
}

/// Checks that `path` can be granted. A file that does not exist cannot be, but a folder for writing is made.
fn make_ready(path: &Path, writes: bool, closed: &[PathBuf]) -> Result<(), &'static str> {
    let nearest = path.ancestors().find(|above| above.symlink_metadata().is_ok());
    match () {
        // The user's consent is for the place that the path led to when it was resolved.
        () if nearest.is_none_or(|nearest| nearest.canonicalize().ok().as_deref() != Some(nearest)) => {
            Err("it goes through a broken link")
        }
        () if is_below(path, closed) => Err("mcpwarrant keeps its own files there"),
        () if path.exists() => Ok(()),
        () if writes && path.extension().is_none() => {
            std::fs::create_dir_all(path).map_err(|_| "the folder cannot be made")
        }
        () => Err("it does not exist; make it, or grant its folder"),
    }
}

impl Layout {
    /// `own` are the server's private folders, which are writable.
    pub(super) fn new(
        mut view: VisiblePaths,
        profile: &SandboxProfile,
        fixed: &FixedPaths,
        own: Vec<PathBuf>,
        backend: &Backend,
    ) -> io::Result<Self> {
        let [read, write] =
            [&profile.read, &profile.write].map(|all| Vec::from_iter(all.iter().map(PathBuf::from)));
        let (closed, mut unusable) = (real(&fixed.closed), Vec::new());
        let [write, read] = [(write, true), (read, false)].map(|(mut paths, writes)| {
            paths.retain(|path| {
                let fault = make_ready(path, writes, &closed).err();
                unusable
                    .extend(fault.map(|why| {
                        format!("the grant on `{}` has no effect, because {why}", path.display())
                    }));
                fault.is_none()
            });
            paths
        });
        own.iter().for_each(|path| view.show_links_to(path));
        let code = view.readable();
        let mut layout = Self {
            view,
            granted: [&read[..], &write].concat(),
            granted_for_writing: write.clone(),
            closed,
            unusable,
            ..Self::default()
        };
        let hidden = real(&fixed.hidden);
        // People keep their hidden files in an ordinary folder too, and link to them.
        let in_home = layout.hidden_in_home();
        let never = [&layout.closed[..], &OF_SYSTEM.map(PathBuf::from), &real(&in_home), &in_home].concat();
        let own_files = real(&[&fixed.rule_files[..], &fixed.read_only].concat());
        // A folder that is opened in parts needs no mount to protect one of them.
        let is_kept = |path: &PathBuf| {
            own_files.contains(path)
                || (!write.contains(path)
                    && protected_paths::is_protected(path.file_name().unwrap_or_default().as_ref()))
        };
        let kept;
        (kept, layout.writable) =
            layout.open_parts(&write, &never).into_iter().partition::<Vec<_>, _>(is_kept);
        // Without mounts, a file can be hidden only by granting everything beside it.
        let unmountable =
            hidden.iter().filter(|path| !backend.protects_files() && !is_below(path, &layout.writable));
        let never = Vec::from_iter(never.iter().chain(unmountable).cloned());
        layout.readable = layout.open_parts(&[code, read, kept].concat(), &never);
        layout.readable.retain(|path| !is_below(path, &layout.writable));
        layout.view.empty.extend(layout.listable.iter().cloned());

        layout.separates_folders = backend.hides_names();
        layout.has_own_proc = backend.has_own_network();
        layout.protect(&fixed.project, own_files, hidden, backend);
        if layout.overrides.len() > MAX_OVERRIDES {
            return Err(io::Error::other(format!(
                "its writable folders hold more than {MAX_OVERRIDES} paths to protect; grant narrower ones"
            )));
        }
        layout.writable.extend(real(&own));
        Ok(layout)
    }

    /// Settings and keys are kept in these, so a grant on the home folder leaves them out.
    fn hidden_in_home(&self) -> Vec<PathBuf> {
        let is_hidden = |path: &PathBuf| {
            path.file_name()
                .is_some_and(|name| name.as_encoded_bytes().starts_with(b".") || name == "Library")
        };
        self.view.home().into_iter().flat_map(|home| expand(home, "*")).filter(is_hidden).collect()
    }

    /// Returns `paths`, with each folder that holds one of `never` replaced by its other contents.
    fn open_parts(&mut self, paths: &[PathBuf], never: &[PathBuf]) -> Vec<PathBuf> {
        let (mut open, mut pending) = (Vec::new(), paths.to_vec());
        pending.retain(|path| path.exists() && !is_below(path, &self.closed));
        while let Some(path) = pending.pop() {
            if never.iter().any(|closed| closed.starts_with(&path) && *closed != path) {
                pending.extend(
                    expand(&path, "*")
                        .into_iter()
                        .filter(|inner| !inner.is_symlink() && !never.contains(inner)),
                );
                self.listable.push(path);
            } else {
                open.push(path);
            }
        }
        open.sort();
        open.dedup_by(|inner, outer| inner.starts_with(outer));
        open
    }

    fn protect(
        &mut self,
        project: &Path,
        mut protected: Vec<PathBuf>,
        hidden: Vec<PathBuf>,
        backend: &Backend,
    ) {
        let project = project.canonicalize().ok().filter(|project| self.is_writable(project));
        self.protected_folders = protected_paths::folders_to_protect(
            self.writable.iter().filter(|path| path.is_dir()).cloned().chain(project).collect(),
        );
        for folder in &self.protected_folders {
            // Seatbelt can also deny a path that does not exist yet.
            let missing =
                protected_paths::names_in(folder).into_iter().filter(|_| backend.protects_missing_files());
            let found = Vec::from_iter(
                missing.map(|name| folder.join(name)).chain(protected_paths::paths_in(folder)),
            );
            // The user can grant a protected path by its own name, except for our own files.
            protected
                .extend(real(&found).into_iter().filter(|path| !self.granted_for_writing.contains(path)));
        }
        protected.retain(|path| is_below(path, &self.writable) && !hidden.contains(path));
        let hidden = Vec::from_iter(
            hidden.into_iter().filter(|path| self.shows(path) && !self.granted.contains(path)),
        );
        // Otherwise the server could move the folder aside, and make a new one in its place.
        let above = protected.iter().chain(&hidden).flat_map(|path| path.ancestors().skip(1));
        let above = above.filter(|folder| {
            folder.parent().is_some_and(|parent| is_below(parent, &self.writable))
                && !is_below(folder, &protected)
        });
        let granted_inside = self.granted_for_writing.iter().map(PathBuf::as_path);
        let granted_inside = granted_inside
            .filter(|path| is_below(path, &protected) && !protected.iter().any(|own| own == path));
        let with = |rights| move |path: &Path| Override { path: path.to_owned(), rights };
        let mut overrides = Vec::from_iter(above.chain(granted_inside).map(with(Rights::Fixed)));
        overrides.extend(protected.iter().map(PathBuf::as_path).map(with(Rights::ReadOnly)));
        overrides.extend(hidden.iter().map(PathBuf::as_path).map(with(Rights::Hidden)));
        overrides.sort();
        overrides.dedup();
        self.overrides = overrides;
    }

    /// Chooses the working folder. It stays `cwd` if that is closed, so that an error names the real path.
    pub(super) fn enter(&mut self, cwd: &Path, private_home: &Path, backend: &Backend) {
        let cwd = cwd.canonicalize().unwrap_or_else(|_| cwd.to_owned());
        // Landlock leaves a closed `.env` file in sight, and many libraries fail on one that they cannot read.
        let is_unused = !self.shows(&cwd)
            && !self.readable.iter().chain(&self.writable).any(|path| path.starts_with(&cwd));
        let would_fail = !backend.hides_names() && is_unused && cwd.join(".env").exists();
        self.private_home = private_home.to_owned();
        self.cwd = if would_fail { self.private_home.clone() } else { cwd };
        self.view.empty.insert(self.cwd.clone());
    }

    pub(super) fn shows(&self, path: &Path) -> bool {
        is_below(path, &self.readable) || is_below(path, &self.writable)
    }

    pub(super) fn is_closed_for_good(&self, path: &Path) -> bool {
        is_below(path, &self.closed)
    }

    /// Returns the rights of the innermost override that applies to `path`.
    pub(super) fn override_for(&self, path: &Path) -> Option<&Override> {
        self.overrides.iter().rfind(|one| path.starts_with(&one.path))
    }

    pub(super) fn is_writable(&self, path: &Path) -> bool {
        is_below(path, &self.writable)
    }

    /// Returns those of the paths below the home folder that exist, and that the server cannot read.
    pub(super) fn closed_files<'a>(&self, paths: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
        let is_closed = |path: &&str| {
            self.view
                .home()
                .and_then(|home| home.join(path).canonicalize().ok())
                .is_some_and(|real| !self.shows(&real))
        };
        paths.filter(is_closed).collect()
    }

    /// Returns each granted path in the home folder with its name there, so that the server finds it under `~` too.
    pub(super) fn links_in_home(&self) -> Vec<(PathBuf, PathBuf)> {
        let open = self.readable.iter().chain(&self.writable);
        let mut granted = Vec::from_iter(
            open.filter(|path| is_below(path, &self.granted) && !is_below(path, &self.closed)),
        );
        granted.sort();
        granted.dedup_by(|inner, outer| inner.starts_with(outer));
        let with_name =
            |path: &PathBuf| Some((path.strip_prefix(self.view.home()?).ok()?.to_owned(), path.clone()));
        granted.into_iter().filter_map(with_name).collect()
    }
}
