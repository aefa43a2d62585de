//! Matches paths against the patterns in the clients' profiles.
//!
//! A pattern starts at the project, at `~`, at `<APP>` (each system's folder for application data),
//! at `$VARIABLE` or at `/`. One that starts at `**` is recognised anywhere and never looked for.
//! Each part of a path may list names with `|`, and each name may hold one `*`. A part `**` stands
//! for any number of folders.

use std::path::{MAIN_SEPARATOR_STR, Path, PathBuf};

use mcpwarrant_document::text::glob;
use mcpwarrant_model::Scope;

use crate::Host;

pub(crate) const ANY_DEPTH: &str = "**";

pub(crate) struct Pattern {
    base: Base,
    pub parts: Vec<&'static str>,
    /// How each choice of the last part ends, and whether it has a `*`. This rules out most files quickly.
    endings: Vec<(&'static str, bool)>,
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
        let ending = |name: &'static str| name.rsplit_once('*').map_or((name, false), |(_, end)| (end, true));
        let endings = parts.last().into_iter().flat_map(|last| last.split('|')).map(ending).collect();
        Self { base, parts, endings }
    }

    /// How much of a path it explains. A path that a variable names is the most specific.
    pub(crate) fn specificity(&self) -> usize {
        if matches!(self.base, Base::Variable(_)) { usize::MAX } else { self.parts.len() }
    }

    pub(crate) fn starts_at_project(&self) -> bool {
        self.base == Base::Project
    }

    pub(crate) fn scope(&self) -> Scope {
        match self.base {
            Base::Project | Base::Anywhere => Scope::Project,
            Base::Home | Base::App | Base::Variable(_) => Scope::User,
            Base::System => Scope::System,
        }
    }

    /// Returns the folders in which a search starts. A project's pattern starts at each of `projects`.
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

    /// If `path` matches, returns the folder at which the match starts, and whether the client looks there. `name` is the
    /// path's last part.
    pub(crate) fn root_of<'p>(&self, path: &'p Path, name: &str, host: &Host) -> Option<(&'p Path, bool)> {
        let ends_so =
            |&(end, has_star): &(&str, bool)| if has_star { name.ends_with(end) } else { name == end };
        let is_named_so = self.parts.is_empty() || self.endings.iter().any(ends_so);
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

/// Whether `name` matches one part of a pattern.
pub(crate) fn matches(part: &str, name: &str) -> bool {
    part.split('|').any(|choice| glob(choice, name))
}
