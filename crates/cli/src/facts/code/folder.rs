//! Reads the source files of a project. Links are not followed, so nothing outside the project is read.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use mcpwarrant_clients::Host;
use mcpwarrant_document::path::relative_to;
use mcpwarrant_model::{Cause, Gap};
use mcpwarrant_source::{Role, files};
use walkdir::{DirEntry, WalkDir};

use super::other_languages::may_be_server;
use super::source_maps;
use crate::facts::ignored::IgnoredFiles;
use crate::files::read_found;

const MAX_BYTES: usize = 256 << 20;

pub(super) struct SourceFile {
    /// The path from the top of the project, with forward slashes.
    pub path: String,
    pub whole: PathBuf,
    pub role: Role,
    pub text: String,
    pub form: Form,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Form {
    Plain,
    /// A bundle whose source map names its sources. `adds_sources` is false if the project has them all as files.
    Bundle {
        adds_sources: bool,
    },
    /// A source that exists only in a source map.
    FromMap,
}

/// The files in one language that is not read.
#[derive(Default)]
pub(super) struct OtherFiles {
    pub count: usize,
    /// The path of the first one that may be part of the server.
    pub server: Option<String>,
}

#[derive(Default)]
pub(super) struct Folder {
    pub files: Vec<SourceFile>,
    /// The code that was left out as a test, an example or vendored.
    pub quiet: Vec<String>,
    /// The files in each language that is not read.
    pub unread: BTreeMap<&'static str, OtherFiles>,
    pub gaps: Vec<Gap>,
    bytes: usize,
}

/// Returns the name in the project's manifest. Fingerprints use it because, unlike the folder's name, it is stable.
pub(super) fn declared_name(top: &Path) -> Option<String> {
    let read = |name| read_found(&top.join(name));
    let of_npm =
        || Some(read("package.json")?.parse::<serde_json::Value>().ok()?["name"].as_str()?.to_owned());
    let after = |file, key: &str| {
        let text = read(file)?;
        Some(
            text.lines()
                .find_map(|line| line.strip_prefix(key))?
                .trim_matches([' ', '=', '"', '\''])
                .to_owned(),
        )
    };
    let name = of_npm().or_else(|| after("pyproject.toml", "name")).or_else(|| after("go.mod", "module "));
    name.filter(|name| (1..200).contains(&name.len()))
}

pub(super) fn read(top: &Path, is_package: bool, all_files: bool, host: &Host) -> Folder {
    let (mut folder, mut quiet) = (Folder::default(), BTreeMap::new());
    let ignored = IgnoredFiles::new(top);
    let is_entered = |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy();
        // Output that git ignores may be stale, and is not what others get.
        let is_local_output =
            || !is_package && files::is_built(&format!("{name}/")) && ignored.contains(entry.path());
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
        let path = relative_to(top, entry.path())
            .filter(|path| !path.is_empty())
            .unwrap_or(entry.file_name().to_string_lossy().into_owned());
        let (whole, role) =
            (entry.path().to_owned(), Role::of(&path).filter(|_| !entry.file_type().is_dir()));
        match role {
            _ if entry.depth() > 0 && entry.path_is_symlink() && (role.is_some() || whole.is_dir()) => {
                folder.gaps.push(Gap::skipped(Cause::OutsideTarget, "a link is not followed").in_file(whole));
            }
            Some(role @ Role::Code(_)) if files::is_test_or_vendored(&path) && !all_files => {
                drop(quiet.insert(path, (whole, role)))
            }
            Some(_) if files::is_test_or_vendored(&path) && !all_files => {}
            Some(Role::Environment) if !is_package && ignored.contains(&whole) => {}
            Some(role) => folder.add(path, whole, role, host),
            None => {
                let language =
                    files::unread_language(&path).filter(|_| all_files || !files::is_test_or_vendored(&path));
                let Some(name) = language.filter(|_| !entry.file_type().is_dir()) else { continue };
                let others = folder.unread.entry(name).or_default();
                others.count += 1;
                if others.server.is_none()
                    && !entry.path_is_symlink()
                    && read_found(&whole).is_none_or(|text| may_be_server(&text))
                {
                    others.server = Some(path);
                }
            }
        }
    }
    // Code that the server imports is read even if it is in a folder such as `tests`.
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
    source_maps::add_sources(&mut folder.files, top, host);
    Folder { quiet: quiet.into_keys().collect(), ..folder }
}

impl Folder {
    fn add(&mut self, path: String, whole: PathBuf, role: Role, host: &Host) {
        let content = match host.past.get(&whole) {
            _ if self.bytes > MAX_BYTES => return,
            Some(None) => return,
            Some(Some(past)) => Ok(past.clone()),
            None => mcpwarrant_clients::read_regular(&whole),
        };
        self.bytes += content.as_ref().map_or(0, Vec::len);
        match content {
            Ok(_) if self.bytes > MAX_BYTES => {
                let why =
                    format!("the code is larger than {} MiB, and the rest was not read", MAX_BYTES >> 20);
                self.gaps.push(Gap::failed(Cause::OverLimit, why).in_file(whole));
            }
            Ok(content) => {
                let text = mcpwarrant_document::text_of(&content);
                self.files.push(SourceFile { path, whole, role: role.given(&text), text, form: Form::Plain });
            }
            Err(gap) => self.gaps.push(gap.in_file(whole)),
        }
    }
}
