//! Walks a folder, on all cores.

use std::fs::{DirEntry, FileType};
use std::io;
use std::path::{Path, PathBuf};

use mcpwarrant_model::{Cause, Gap};
use rayon::prelude::*;

use super::{Found, content};
use crate::extensions::paths::extension_at;
use crate::locations::{CONFIGS, UNOWNED_NAMES};
use crate::pattern::{self, Pattern};
use crate::{Host, files, resolves_inside};

/// The folders that the walk does not enter, each with the reason that is reported.
const LEFT_OUT: [(&str, &str); 3] = [
    ("node_modules", "installed packages are left out; name that folder to scan it"),
    ("site-packages", "installed packages are left out; name that folder to scan it"),
    ("plugins/marketplaces", "plugins that are not installed are left out; name that folder to scan it"),
];

struct Walk<'a> {
    top: &'a Path,
    host: &'a Host,
    unowned: Pattern,
}

/// What one folder holds.
#[derive(Default)]
struct Listing {
    found: Vec<Found>,
    folders: Vec<Folder>,
}

struct Folder {
    path: PathBuf,
    /// No second link is followed, so the walk cannot run in a circle.
    is_behind_link: bool,
}

/// Finds the configs and extensions below `top`, sorted by path.
pub(crate) fn below(top: &Path, host: &Host) -> Vec<Found> {
    let walk = Walk { top, host, unowned: Pattern::new(UNOWNED_NAMES) };
    let (mut found, mut level) = (Vec::new(), vec![Folder { path: top.to_owned(), is_behind_link: false }]);
    while !level.is_empty() {
        let listings: Vec<_> = level.par_drain(..).map(|folder| walk.list(&folder)).collect();
        for listing in listings {
            found.extend(listing.found);
            level.extend(listing.folders);
        }
    }
    found.sort_by(|left, right| left.path().cmp(&right.path()));
    found
}

impl Walk<'_> {
    fn list(&self, folder: &Folder) -> Listing {
        let with_type =
            |entry: io::Result<DirEntry>| entry.and_then(|entry| Ok((entry.path(), entry.file_type()?)));
        let entries =
            folder.path.read_dir().and_then(|entries| entries.map(with_type).collect::<io::Result<Vec<_>>>());
        let entries = match entries {
            Ok(entries) => entries,
            Err(error) => {
                return Listing {
                    found: vec![Found::Gap(files::unreadable(error).in_file(&folder.path))],
                    ..Listing::default()
                };
            }
        };
        let is_folder =
            |(path, kind): &(PathBuf, FileType)| kind.is_dir() || (kind.is_symlink() && path.is_dir());
        let (folders, files): (Vec<_>, Vec<_>) = entries.into_iter().partition(is_folder);
        let found =
            files.into_par_iter().with_min_len(64).flat_map_iter(|(path, kind)| self.file(path, kind));
        let mut listing = Listing { found: found.collect(), folders: Vec::new() };
        for (path, kind) in folders.into_iter().filter(|(path, _)| !path.ends_with(".git")) {
            let left_out = LEFT_OUT
                .iter()
                .find(|(end, _)| path.ends_with(end))
                .map(|(_, why)| Gap::skipped(Cause::Ignored, *why));
            let outside =
                || (kind.is_symlink() && !resolves_inside(&path, self.top)).then(files::link_to_outside);
            // A link's target is read at its own path. A hidden link is entered too, since its name may be a client's
            // folder.
            let is_entered =
                !kind.is_symlink() || (pattern::name_of(&path).starts_with('.') && !folder.is_behind_link);
            match left_out.or_else(outside) {
                Some(gap) => listing.found.push(Found::Gap(gap.in_file(path))),
                None if is_entered => listing
                    .folders
                    .push(Folder { path, is_behind_link: folder.is_behind_link || kind.is_symlink() }),
                None => {}
            }
        }
        listing
    }

    fn file(&self, path: PathBuf, kind: FileType) -> impl Iterator<Item = Found> + use<> {
        let name = pattern::name_of(&path);
        let fits = |pattern: &Pattern| pattern.root_of(&path, &name, self.host).is_some();
        let extension = extension_at(&path, self.host).map(Found::Extension);
        let config = if fits(&self.unowned) || CONFIGS.iter().any(|(.., pattern)| fits(pattern)) {
            Some(Found::Config(path.clone()))
        } else if !content::may_be_config(&name) {
            None
        } else if kind.is_file() {
            content::examine(&path, &name)
        } else {
            let is_outside = kind.is_symlink() && path.exists() && !resolves_inside(&path, self.top);
            is_outside.then(|| Found::Gap(files::link_to_outside().in_file(&path)))
        };
        config.into_iter().chain(extension)
    }
}
