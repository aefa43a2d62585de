//! The files of a project that are worth reading. No link is followed, so nothing outside it is read.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use ignore::gitignore::Gitignore;
use mcpwarrant_clients::Host;
use mcpwarrant_model::{Cause, Gap};
use mcpwarrant_source::{Role, files};
use walkdir::{DirEntry, WalkDir};

const MOST_BYTES: usize = 256 << 20;

pub(super) struct Found {
    /// From the top, with `/`.
    pub path: String,
    pub whole: PathBuf,
    pub role: Role,
    pub text: String,
}

#[derive(Default)]
pub(super) struct Folder {
    pub files: Vec<Found>,
    /// The code that was left out as a test, an example or vendored.
    pub quiet: Vec<String>,
    /// How many files there are in each language that is not read.
    pub unread: BTreeMap<&'static str, usize>,
    pub gaps: Vec<Gap>,
    bytes: usize,
}

/// Whether a repository keeps `path` to itself. What is committed all the same is in its index.
fn is_private(path: &Path, top: &Path) -> bool {
    let repository = top.ancestors().find(|folder| folder.join(".git").exists());
    let folders = path.ancestors().skip(1).take_while(|folder| folder.starts_with(repository.unwrap_or(top)));
    let mut rules = folders
        .filter(|folder| {
            folder.join(".gitignore").is_file() && mcpwarrant_clients::is_readable(&folder.join(".gitignore"))
        })
        .map(|folder| Gitignore::new(folder.join(".gitignore")).0);
    let is_ignored = rules.find_map(|rules| {
        Some(rules.matched_path_or_any_parents(path, path.is_dir()))
            .filter(|verdict| !verdict.is_none())
            .map(|verdict| verdict.is_ignore())
    });
    let is_tracked = repository.and_then(|repository| {
        let (index, name) =
            (mcpwarrant_clients::read_regular(&repository.join(".git/index")).ok()?, from(repository, path)?);
        let entry = format!("{name}{}", if path.is_dir() { "/" } else { "\0" });
        // The name's length stands before it.
        Some(
            memchr::memmem::find_iter(&index, &entry)
                .any(|at| path.is_dir() || index[..at].ends_with(&[name.len() as u8])),
        )
    });
    is_ignored == Some(true) && is_tracked != Some(true)
}

/// Exceptions and fingerprints go by a server's name, so it should be the same in every checkout.
pub(super) fn declared_name(top: &Path) -> Option<String> {
    let read = |name| {
        mcpwarrant_clients::read_regular(&top.join(name))
            .ok()
            .map(|bytes| mcpwarrant_document::text_of(&bytes))
    };
    let of_npm =
        || Some(read("package.json")?.parse::<serde_json::Value>().ok()?["name"].as_str()?.to_owned());
    let after = |file, key: &str| {
        Some(
            read(file)?
                .lines()
                .find_map(|line| line.strip_prefix(key))?
                .trim_matches([' ', '=', '"', '\''])
                .to_owned(),
        )
    };
    of_npm()
        .or_else(|| after("pyproject.toml", "name"))
        .or_else(|| after("go.mod", "module "))
        .filter(|name| (1..200).contains(&name.len()))
}

fn from(top: &Path, path: &Path) -> Option<String> {
    Some(Vec::from_iter(path.strip_prefix(top).ok()?.iter().map(|part| part.to_string_lossy())).join("/"))
}

pub(super) fn read(top: &Path, is_package: bool, all_files: bool, host: &Host) -> Folder {
    let (mut folder, mut quiet) = (Folder::default(), BTreeMap::new());
    let is_entered = |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy();
        // Output that git ignores may be stale, and is not what others get.
        let is_local_output =
            || !is_package && files::is_built(&format!("{name}/")) && is_private(entry.path(), top);
        entry.depth() == 0
            || !entry.path().is_dir()
            || !(files::is_left_out(&name, is_package) || is_local_output())
    };
    for entry in WalkDir::new(top).sort_by_file_name().into_iter().filter_entry(is_entered) {
        let entry = match entry {
            Ok(entry) => entry,
            Err(error) => {
                let why = error.io_error().map_or(error.to_string(), ToString::to_string);
                folder.gaps.push(Gap::failed(Cause::Unreadable, why).in_file(error.path().unwrap_or(top)));
                continue;
            }
        };
        let path = from(top, entry.path())
            .filter(|path| !path.is_empty())
            .unwrap_or(entry.file_name().to_string_lossy().into_owned());
        let (whole, role) =
            (entry.path().to_owned(), Role::of(&path).filter(|_| !entry.file_type().is_dir()));
        match role {
            _ if entry.depth() > 0 && entry.path_is_symlink() && (role.is_some() || whole.is_dir()) => {
                folder.gaps.push(Gap::skipped(Cause::OutsideTarget, "a link is not followed").in_file(whole));
            }
            Some(role @ Role::Code(_)) if files::is_quiet(&path) && !all_files => {
                drop(quiet.insert(path, (whole, role)))
            }
            Some(_) if files::is_quiet(&path) && !all_files => {}
            Some(Role::Environment) if !is_package && is_private(&whole, top) => {}
            Some(role) => folder.add(path, whole, role, host),
            None => {
                let language = files::unread_language(&path).filter(|_| all_files || !files::is_quiet(&path));
                language.into_iter().for_each(|name| *folder.unread.entry(name).or_default() += 1);
            }
        }
    }
    // A folder's name does not hide code that the server runs.
    let mut searched = 0;
    while searched < folder.files.len() && !quiet.is_empty() {
        let new = &folder.files[std::mem::replace(&mut searched, folder.files.len())..];
        let used: HashSet<_> =
            new.iter().flat_map(|file| files::modules_used(&file.path, file.role, &file.text)).collect();
        for (path, (whole, role)) in
            quiet.extract_if(.., |path, _| used.contains(files::module_of(path)) && !files::is_vendored(path))
        {
            folder.add(path, whole, role, host);
        }
    }
    Folder { quiet: quiet.into_keys().collect(), ..folder }
}

impl Folder {
    fn add(&mut self, path: String, whole: PathBuf, role: Role, host: &Host) {
        let content = match host.past.get(&whole) {
            _ if self.bytes > MOST_BYTES => return,
            Some(None) => return,
            Some(Some(past)) => Ok(past.clone()),
            None => mcpwarrant_clients::read_regular(&whole),
        };
        self.bytes += content.as_ref().map_or(0, Vec::len);
        match content {
            Ok(_) if self.bytes > MOST_BYTES => {
                let why =
                    format!("the code is larger than {} MiB, and the rest was not read", MOST_BYTES >> 20);
                self.gaps.push(Gap::failed(Cause::OverLimit, why).in_file(whole));
            }
            Ok(content) => {
                let text = mcpwarrant_document::text_of(&content);
                self.files.push(Found { path, whole, role: role.given(&text), text });
            }
            Err(gap) => self.gaps.push(gap.in_file(whole)),
        }
    }
}
