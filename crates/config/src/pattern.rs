//! The path patterns of `locations`: expands them on disk, and recognises a given path.
//!
//! A pattern starts at the project, at `~`, at `<APP>` (each system's folder for application data),
//! at `$VARIABLE` or at `/`. One that starts at `**` is recognised anywhere and never looked for.
//! Each part of a path may list names with `|`, and each name may hold one `*`.

use std::path::{MAIN_SEPARATOR_STR, Path, PathBuf};

use mcpwarrant_model::Scope;

use crate::Host;
use crate::locations::{LOCATIONS, Location};

#[derive(Clone, Copy)]
pub(crate) struct Pattern {
    base: Base,
    rest: &'static str,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Base {
    Project,
    Home,
    App,
    Variable(&'static str),
    System,
    Anywhere,
}

/// One reading of whose file a path is.
#[derive(Clone)]
pub(crate) struct Owner {
    pub location: &'static Location,
    pub scope: Scope,
    /// The folder that the pattern starts at.
    pub root: PathBuf,
}

impl Pattern {
    pub(crate) fn new(text: &'static str) -> Self {
        let (first, after) = text.split_once('/').unwrap_or((text, ""));
        let (base, rest) = match (first, first.strip_prefix('$')) {
            (_, Some(variable)) => (Base::Variable(variable), after),
            ("~", _) => (Base::Home, after),
            ("<APP>", _) => (Base::App, after),
            ("", _) => (Base::System, after),
            ("**", _) => (Base::Anywhere, after),
            _ => (Base::Project, text),
        };
        Self { base, rest }
    }

    pub(crate) fn scope(self) -> Scope {
        match self.base {
            Base::Project | Base::Anywhere => Scope::Project,
            Base::Home | Base::App | Base::Variable(_) => Scope::User,
            Base::System => Scope::System,
        }
    }

    /// The files that match, with a project pattern starting at each of `projects`.
    pub(crate) fn expand(self, host: &Host, projects: &[&Path]) -> Vec<PathBuf> {
        let mut paths = match self.base {
            Base::Project => projects.iter().map(|project| project.to_path_buf()).collect(),
            _ => self.bases(host),
        };
        for part in self.parts() {
            paths = paths.iter().flat_map(|folder| children(folder, part)).collect();
        }
        paths.retain(|path| path.exists() && !path.is_dir());
        paths
    }

    /// Every system's folders are tried on every system, so that a mounted disk can be scanned.
    fn bases(self, host: &Host) -> Vec<PathBuf> {
        match self.base {
            Base::Project | Base::Anywhere => Vec::new(),
            Base::Home => host.home.iter().cloned().collect(),
            Base::Variable(name) => host.folder(name).into_iter().collect(),
            Base::System => vec![host.system_root()],
            Base::App => {
                let usual = [".config", "Library/Application Support", "AppData/Roaming"];
                let usual = host
                    .home
                    .iter()
                    .flat_map(|home| usual.map(|folder| home.join(folder.replace('/', MAIN_SEPARATOR_STR))));
                usual
                    .chain(["XDG_CONFIG_HOME", "APPDATA"].iter().filter_map(|name| host.folder(name)))
                    .collect()
            }
        }
    }

    fn parts(self) -> impl DoubleEndedIterator<Item = &'static str> {
        self.rest.split('/').filter(|part| !part.is_empty())
    }

    /// What is left of `path` once this pattern is taken off its end.
    fn strip_from(self, path: &Path) -> Option<&Path> {
        self.parts().rev().try_fold(path, |path, part| {
            matches(part, path.file_name()?.to_str()?).then(|| path.parent()).flatten()
        })
    }
}

/// The best readings of `path`: those that explain the most of it.
///
/// A copy of a user's or system's file, somewhere else, is still that client's file. It counts as
/// a project's, since it may be a stranger's.
pub(crate) fn owners(path: &Path, host: &Host) -> Vec<Owner> {
    let mut ranked = Vec::new();
    for location in LOCATIONS {
        for pattern in location.paths.iter().map(|text| Pattern::new(text)) {
            let Some(root) = pattern.strip_from(path) else { continue };
            let in_place = pattern.bases(host).iter().any(|base| base == root);
            if in_place || !matches!(pattern.base, Base::Variable(_)) {
                let scope = if in_place { pattern.scope() } else { Scope::Project };
                let length = pattern.parts().count();
                let rank =
                    if in_place && matches!(pattern.base, Base::Variable(_)) { usize::MAX } else { length };
                ranked.push((rank, Owner { location, scope, root: root.to_owned() }));
            }
        }
    }
    let best = ranked.iter().map(|(rank, _)| *rank).max();
    let mut owners: Vec<_> =
        ranked.into_iter().filter(|(rank, _)| Some(*rank) == best).map(|(_, owner)| owner).collect();
    owners.sort_by_key(|owner| owner.scope == Scope::Project);
    owners
}

pub(crate) fn matches(part: &str, name: &str) -> bool {
    part.split('|').any(|choice| match choice.split_once('*') {
        Some((before, after)) => name.strip_prefix(before).is_some_and(|rest| rest.ends_with(after)),
        None => choice == name,
    })
}

fn children(folder: &Path, part: &str) -> Vec<PathBuf> {
    if !part.contains('*') {
        let paths = part.split('|').map(|name| folder.join(name));
        return paths.filter(|path| path.exists()).collect();
    }
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let matching = entries.filter(|entry| entry.file_name().to_str().is_some_and(|name| matches(part, name)));
    let mut paths: Vec<_> = matching.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}
