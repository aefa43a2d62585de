//! The path patterns of `locations`, and which of them a given path fits.
//!
//! A pattern starts at the project, at `~`, at `<APP>` (each system's folder for application data),
//! at `$VARIABLE` or at `/`. One that starts at `**` is recognised anywhere and never looked for.
//! Each part of a path may list names with `|`, and each name may hold one `*`. A part `**` stands
//! for any number of folders.

use std::path::{MAIN_SEPARATOR_STR, Path, PathBuf};
use std::sync::LazyLock;

use mcpwarrant_model::{ExtensionKind, Scope};

use crate::Host;
use crate::locations::{EXTENSIONS, LOCATIONS, Location};

pub(crate) const ANY_DEPTH: &str = "**";

pub(crate) static CONFIGS: LazyLock<Vec<(&Location, Pattern)>> = LazyLock::new(|| {
    LOCATIONS.iter().flat_map(|row| row.paths.iter().map(move |text| (row, Pattern::new(text)))).collect()
});

pub(crate) static EXTENSION_FILES: LazyLock<Vec<(ExtensionKind, Pattern)>> = LazyLock::new(|| {
    EXTENSIONS.iter().flat_map(|(kind, paths)| paths.iter().map(|text| (*kind, Pattern::new(text)))).collect()
});

pub(crate) struct Pattern {
    base: Base,
    pub parts: Vec<&'static str>,
    /// The choices of the last part, each split at its `*`. Most files are ruled out by them alone.
    names: Vec<(&'static str, Option<&'static str>)>,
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
            (ANY_DEPTH, _) => (Base::Anywhere, after),
            _ => (Base::Project, text),
        };
        let parts: Vec<_> = rest.split('/').filter(|part| !part.is_empty()).collect();
        let names = parts.last().into_iter().flat_map(|last| last.split('|')).map(split_at_star).collect();
        Self { base, parts, names }
    }

    pub(crate) fn scope(&self) -> Scope {
        match self.base {
            Base::Project | Base::Anywhere => Scope::Project,
            Base::Home | Base::App | Base::Variable(_) => Scope::User,
            Base::System => Scope::System,
        }
    }

    /// The folders that it is looked for from. A project's pattern starts at each of `projects`.
    pub(crate) fn starts(&self, host: &Host, projects: &[&Path]) -> Vec<PathBuf> {
        if self.base == Base::Project {
            projects.iter().map(PathBuf::from).collect()
        } else {
            self.bases(host)
        }
    }

    /// Every system's folders are tried on every system, so that a mounted disk can be scanned.
    fn bases(&self, host: &Host) -> Vec<PathBuf> {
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

    /// The folder that it starts at if `path` fits it, and whether that is where its client looks. `name` is the
    /// path's last part.
    pub(crate) fn root_of<'p>(&self, path: &'p Path, name: &str, host: &Host) -> Option<(&'p Path, bool)> {
        let is_named_so = self.parts.is_empty() || self.names.iter().any(|choice| fits(*choice, name));
        let is_unset = || matches!(self.base, Base::Variable(variable) if host.variable(variable).is_none());
        if !is_named_so || is_unset() {
            return None;
        }
        let root = strip(&self.parts, path)?;
        let is_in_place = self.bases(host).iter().any(|base| base == root);
        (is_in_place || !matches!(self.base, Base::Variable(_))).then_some((root, is_in_place))
    }
}

/// What is left of `path` once `parts` are taken off its end.
fn strip<'p>(parts: &[&str], path: &'p Path) -> Option<&'p Path> {
    match parts.split_last() {
        None => Some(path),
        Some((&ANY_DEPTH, before)) => path.ancestors().find_map(|folder| strip(before, folder)),
        Some((last, before)) => strip(before, path.parent().filter(|_| matches(last, &name_of(path)))?),
    }
}

pub(crate) fn name_of(path: &Path) -> std::borrow::Cow<'_, str> {
    path.file_name().unwrap_or_default().to_string_lossy()
}

/// The best readings of `path`: those that explain the most of it.
///
/// A copy of a user's or system's file, somewhere else, is still that client's file. It counts as
/// a project's, since it may be a stranger's.
pub(crate) fn owners(path: &Path, host: &Host) -> Vec<Owner> {
    let (mut ranked, name) = (Vec::new(), name_of(path));
    for (location, pattern) in &*CONFIGS {
        let Some((root, is_in_place)) = pattern.root_of(path, &name, host) else { continue };
        let scope = if is_in_place { pattern.scope() } else { Scope::Project };
        let rank = if matches!(pattern.base, Base::Variable(_)) { usize::MAX } else { pattern.parts.len() };
        ranked.push((rank, Owner { location, scope, root: root.to_owned() }));
    }
    let best = ranked.iter().map(|(rank, _)| *rank).max();
    let mut owners: Vec<_> =
        ranked.into_iter().filter(|(rank, _)| Some(*rank) == best).map(|(_, owner)| owner).collect();
    owners.sort_by_key(|owner| owner.scope == Scope::Project);
    owners
}

pub(crate) fn matches(part: &str, name: &str) -> bool {
    part.split('|').any(|choice| fits(split_at_star(choice), name))
}

fn split_at_star(choice: &str) -> (&str, Option<&str>) {
    choice.split_once('*').map_or((choice, None), |(before, after)| (before, Some(after)))
}

fn fits((start, end): (&str, Option<&str>), name: &str) -> bool {
    match end {
        Some(end) => name.ends_with(end) && name[..name.len() - end.len()].starts_with(start),
        None => start == name,
    }
}
