//! Finds every file that an extension can run or load: its bundled files, its imports, and the scripts that it names.

use std::collections::{HashSet, VecDeque};
use std::path::{Path, PathBuf};

use mcpwarrant_clients::{Host, link_to_outside, resolves_inside};
use mcpwarrant_document::path::normalize_keeping_links;
use mcpwarrant_model::behavior::{Action, Behavior, Context};
use mcpwarrant_model::extension::FileRole;
use mcpwarrant_model::{Cause, Extension, ExtensionKind, Gap, Setup};

use crate::contents::{Contents, Reading};
use crate::notes::Notes;
use crate::patterns::is_in;
use crate::private;

/// One extension may have this many files.
const MAX_FILES: usize = 5_000;
/// Clients follow the imports of instructions to this depth.
const MAX_IMPORT_DEPTH: usize = 4;
/// The folders of a plugin that hold code besides its skills.
const PLUGIN_CODE: [&str; 4] = ["bin", "hooks", "scripts", "workflows"];
/// These are made by tools, or are our own records.
const NOT_BUNDLED: [&str; 6] =
    [".git", "node_modules", ".venv", ".DS_Store", "mcpwarrant.lock", "mcpwarrant.toml"];
const SCRIPT_ENDINGS: [&str; 5] = ["", ".js", ".ts", ".mjs", "/index.js"];

pub(crate) struct Followed {
    pub extension: Extension,
    pub files: Vec<Reached>,
    pub gaps: Vec<Gap>,
}

/// A file of an extension, and the way in which it is used.
pub(crate) struct Reached {
    pub path: PathBuf,
    pub reading: Reading,
    pub role: FileRole,
    by: Context,
    /// Whether the main text names it, so that the model will read it.
    is_named: bool,
    import_depth: usize,
}

impl Reached {
    fn new(path: PathBuf, by: Context) -> Self {
        Self { path, reading: Reading::Loaded, role: FileRole::Other, by, is_named: false, import_depth: 0 }
    }

    /// Returns the context of an action in this file, which has the context `own` within the file.
    pub(crate) fn context(&self, own: Context) -> Context {
        match (own, self.by) {
            (Context::Script, Context::Automatic) => Context::Automatic,
            (Context::Script, Context::Instruction) => own,
            (Context::Instruction, Context::Script) if self.role != FileRole::Code && !self.is_named => {
                Context::Reference
            }
            (Context::Instruction, Context::Reference) => Context::Quoted,
            _ => own.min(self.by),
        }
    }
}

struct Follower<'a> {
    found: Followed,
    pending: VecDeque<Reached>,
    seen: HashSet<PathBuf>,
    host: &'a Host,
}

/// `notes` are those of the main file.
pub(crate) fn follow(
    extension: Extension,
    notes: Notes,
    setup: &Setup,
    contents: &Contents,
    host: &Host,
) -> Followed {
    let main = extension.main.path.clone();
    let found = Followed { extension, files: Vec::new(), gaps: Vec::new() };
    let mut follower =
        Follower { found, pending: VecDeque::new(), seen: HashSet::from([main.clone()]), host };
    if notes.is_cut_short {
        follower.found.gaps.push(cut_short(&main));
    }
    for (script, context) in &notes.scripts {
        follower.script(script, &main, (*context).max(Context::Instruction), notes.is_hook);
    }
    let declared = follower.found.extension.declared.imports.iter().map(|import| import.text.clone());
    for import in Vec::from_iter(declared.chain(notes.imports)) {
        follower.import(&import, &main, 1);
    }
    follower.read_pending(contents);
    follower.bundle(&setup.source(follower.found.extension.place.source).text);
    follower.read_pending(contents);
    follower.found
}

fn cut_short(path: &Path) -> Gap {
    Gap::failed(Cause::OverLimit, "its code is too long or too deeply nested to be followed to its end")
        .in_file(path)
}

impl Follower<'_> {
    fn read_pending(&mut self, contents: &Contents) {
        while let Some(mut file) = self.pending.pop_front() {
            let outcome = contents.with(&file.path, file.reading, self.host, |content| {
                let content = content.as_ref().map_err(Gap::clone)?;
                Ok((
                    content.is_code,
                    content.notes.is_cut_short,
                    content.notes.scripts.clone(),
                    content.notes.imports.clone(),
                ))
            });
            let (is_code, is_cut_short, scripts, imports) = match outcome {
                Ok(read) => read,
                Err(Gap { cause: Cause::NothingFound, .. }) => continue,
                Err(gap) => {
                    self.found.gaps.push(gap);
                    continue;
                }
            };
            self.found.gaps.extend(is_cut_short.then(|| cut_short(&file.path)));
            if is_code && private::data_in_file(&file.path.to_string_lossy()).is_none() {
                file.role = FileRole::Code;
            }
            if matches!(file.by, Context::Automatic | Context::Instruction) {
                scripts.keys().for_each(|script| {
                    self.script(script, &file.path, file.by, file.reading == Reading::Hook)
                });
            }
            if (1..MAX_IMPORT_DEPTH).contains(&file.import_depth) {
                imports.iter().for_each(|import| self.import(import, &file.path, file.import_depth + 1));
            }
            self.found.files.push(file);
        }
    }

    /// Returns the files that `written` may name in the file `from`.
    fn candidates(&self, written: &str, from: &Path) -> Vec<PathBuf> {
        let main = &self.found.extension.main;
        let written = written.replace('\\', "/");
        // A start that is only known at run time, such as `${CLAUDE_PLUGIN_ROOT}`, is one of the folders below.
        let unknown = written
            .rfind(['$', '}', ')', '%', '>'])
            .map(|at| written[at..].split_once('/').map_or("", |(_, rest)| rest));
        let in_home = written.strip_prefix("~/").and_then(|rest| Some(self.host.home.as_ref()?.join(rest)));
        let path = unknown.unwrap_or(written.trim_start_matches("~/"));
        let folders = [from.parent(), main.path.parent(), Some(&main.root)];
        // A skill names its own files by the folder in which it expects to be installed.
        let installed = path
            .split_once("skills/")
            .and_then(|(_, rest)| Some(main.path.with_file_name(rest.split_once('/')?.1)));
        let installed = installed.filter(|_| main.kind == ExtensionKind::Skill);
        let below = folders.into_iter().flatten().map(|folder| folder.join(path)).chain(installed);
        in_home
            .into_iter()
            .chain(below)
            .filter(|_| !path.is_empty())
            .map(|path| normalize_keeping_links(&path))
            .collect()
    }

    fn is_inside(&self, path: &Path) -> bool {
        self.found.extension.main.boundary.as_ref().is_none_or(|boundary| resolves_inside(path, boundary))
    }

    /// Returns the first of `paths` that is a file of the extension. Nothing reveals whether a file outside exists.
    fn first_file(&self, mut paths: impl Iterator<Item = PathBuf>) -> Option<PathBuf> {
        paths.find(|path| {
            let exists = self.host.past.get(path).map_or_else(|| path.is_file(), Option::is_some);
            let real = || path.canonicalize().unwrap_or_else(|_| path.clone());
            exists
                && self.is_inside(path)
                && private::data_in_file(&real().to_string_lossy()).is_none_or(|data| !data.is_bulk())
        })
    }

    fn script(&mut self, written: &str, from: &Path, by: Context, is_hook: bool) {
        let paths = self.candidates(written, from).into_iter().flat_map(|path| {
            let source = path.extension().filter(|ending| *ending == "js").map(|_| path.with_extension("ts"));
            SCRIPT_ENDINGS
                .map(|ending| PathBuf::from(format!("{}{ending}", path.display())))
                .into_iter()
                .chain(source)
        });
        // Instructions mention many of a project's scripts. Those belong to the project, unless a client starts them.
        let main = &self.found.extension.main;
        let is_own = |path: &PathBuf| match main.kind {
            _ if by == Context::Automatic => {
                main.scope == mcpwarrant_model::Scope::Project
                    || self.host.home.as_ref().is_some_and(|home| path.starts_with(home))
                    || path.starts_with(&main.root)
            }
            ExtensionKind::Skill if main.path.parent().is_some_and(|folder| path.starts_with(folder)) => true,
            _ => {
                !path.ends_with("package.json")
                    && (main.plugin.is_some()
                        || from != main.path
                        || path
                            .strip_prefix(&main.root)
                            .is_ok_and(|below| below.to_string_lossy().starts_with('.')))
            }
        };
        if let Some(path) = self.first_file(paths).filter(is_own) {
            let reading = if by == Context::Automatic && is_hook { Reading::Hook } else { Reading::Run };
            self.add(Reached { reading, ..Reached::new(path, by) });
        }
    }

    fn import(&mut self, written: &str, from: &Path, depth: usize) {
        if let Some(path) = self.first_file(self.candidates(written, from).into_iter()) {
            self.add(Reached { import_depth: depth, ..Reached::new(path, Context::Instruction) });
        }
    }

    fn add(&mut self, file: Reached) {
        if self.seen.len() == MAX_FILES + 1 {
            let reason = format!("it has more than the limit of {MAX_FILES} files");
            self.found
                .gaps
                .push(Gap::failed(Cause::OverLimit, reason).in_file(&self.found.extension.main.path));
        }
        if self.seen.insert(file.path.clone()) && self.seen.len() <= MAX_FILES + 1 {
            self.pending.push_back(file);
        }
    }

    /// Adds the files in the folder of a skill, or in the folders of code of a plugin. `text` is the main text.
    fn bundle(&mut self, text: &str) {
        let main = self.found.extension.main.clone();
        let folders = match main.kind {
            ExtensionKind::Skill => Vec::from_iter(main.path.parent().map(Path::to_owned)),
            ExtensionKind::Plugin if main.plugin.is_some() => {
                PLUGIN_CODE.map(|name| main.root.join(name)).into()
            }
            _ => return,
        };
        let words = text
            .split(|c: char| !c.is_alphanumeric() && !"-_.".contains(c))
            .map(|word| word.trim_end_matches('.'));
        let words: HashSet<_> = words.filter(|word| word.contains('.')).collect();
        // A skill inside a skill is an extension of its own, and so are a plugin's hooks.
        let is_part = |entry: &walkdir::DirEntry| {
            let is_other =
                || entry.file_type().is_dir() && entry.depth() > 0 && entry.path().join("SKILL.md").is_file();
            !NOT_BUNDLED.iter().any(|name| entry.file_name() == *name)
                && !is_other()
                && !entry.path().ends_with("hooks/hooks.json")
        };
        for folder in
            Vec::from_iter(folders.into_iter().filter(|folder| folder.is_dir() && self.is_inside(folder)))
        {
            let walk = walkdir::WalkDir::new(&folder).sort_by_file_name().into_iter().filter_entry(is_part);
            for entry in walk.take(4 * MAX_FILES) {
                match entry {
                    Err(error) => {
                        let gap = Gap::failed(Cause::Unreadable, "this folder cannot be listed");
                        self.found.gaps.push(gap.in_file(error.path().unwrap_or(&folder)));
                    }
                    Ok(entry)
                        if entry.depth() > 0
                            && entry.path_is_symlink()
                            && !self.may_follow_link(entry.path()) => {}
                    Ok(entry) if entry.path().is_file() => {
                        let below = entry.path().strip_prefix(&folder).unwrap_or(entry.path());
                        let is_named = words.contains(&*entry.file_name().to_string_lossy());
                        // A test runner loads some files by itself, so a test is read too. It only counts for less.
                        let by =
                            if is_test(below) && !is_named { Context::Reference } else { Context::Script };
                        self.add(Reached { is_named, ..Reached::new(entry.path().to_owned(), by) })
                    }
                    Ok(_) => {}
                }
            }
        }
    }

    fn may_follow_link(&mut self, link: &Path) -> bool {
        let target = link.canonicalize().or_else(|_| link.read_link()).unwrap_or_default();
        let extension = &mut self.found.extension;
        if let Some(data) = private::data_in_file(&target.to_string_lossy()).filter(|data| data.is_bulk()) {
            let (action, place) = (Action::LinksTo(data), extension.place);
            extension.behaviors.push(Behavior { action, place, context: Context::Script, hidden: None });
        } else if !self.is_inside(link) {
            self.found.gaps.push(link_to_outside().in_file(link));
        } else if link.is_dir() {
            self.found
                .gaps
                .push(Gap::skipped(Cause::NotRead, "a link to a folder is not followed").in_file(link));
        } else {
            return true;
        }
        false
    }
}

/// `path` is below the extension's folder.
fn is_test(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let is_folder = |part: &std::ffi::OsStr| {
        is_in("test tests __tests__ fixtures evals testdata", &part.to_string_lossy())
    };
    path.iter().any(is_folder) || name.starts_with("test_") || name.contains(".test.")
}
