//! Finds every file that an extension can run or load: its bundled files, its imports, and the scripts that it names.

use std::collections::{BTreeSet, HashMap, HashSet, VecDeque};
use std::path::{Path, PathBuf};

use mcpwarrant_clients::{Host, link_to_outside, resolves_inside};
use mcpwarrant_document::path::normalize_keeping_links;
use mcpwarrant_document::text::glob;
use mcpwarrant_model::behavior::{Action, Behavior, Context};
use mcpwarrant_model::extension::FileRole;
use mcpwarrant_model::{Cause, Extension, ExtensionKind, Gap, Setup};
use mcpwarrant_shell::is_in;

use crate::code::Language;
use crate::contents::{Contents, Reading};
use crate::notes::Notes;
use crate::private;

/// One extension may have this many files.
const MAX_FILES: usize = 5_000;
/// Clients follow the imports of instructions to this depth.
const MAX_IMPORT_DEPTH: usize = 4;
/// An extension is installed at most this many folders below a project or a home folder.
const MAX_INSTALLED_DEPTH: usize = 4;
/// The folders of a plugin that hold code besides its skills.
const PLUGIN_CODE: [&str; 4] = ["bin", "hooks", "scripts", "workflows"];
/// These are made by tools. The folders of installed packages are named as not read.
const NOT_BUNDLED: [&str; 3] = [".git", ".DS_Store", "mcpwarrant.lock"];
const PACKAGE_FOLDERS: [&str; 2] = ["node_modules", ".venv"];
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
        Self { path, reading: Reading::LOADED, role: FileRole::Other, by, is_named: false, import_depth: 0 }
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
    /// Each file that was reached, with the ways in which it is read.
    seen: HashMap<PathBuf, Vec<Reading>>,
    /// The main files of all extensions.
    others: &'a HashSet<PathBuf>,
    host: &'a Host,
}

/// `notes` are those of the main file.
pub(crate) fn follow(
    extension: Extension,
    notes: Notes,
    setup: &Setup,
    contents: &Contents,
    others: &HashSet<PathBuf>,
    host: &Host,
) -> Followed {
    let main = extension.main.path.clone();
    let found = Followed { extension, files: Vec::new(), gaps: Vec::new() };
    let mut follower = Follower {
        found,
        pending: VecDeque::new(),
        seen: HashMap::from([(main.clone(), Vec::new())]),
        others,
        host,
    };
    if notes.is_cut_short {
        follower.found.gaps.push(cut_short(&main));
    }
    for (script, context) in &notes.scripts {
        let is_found = follower.script(script, &main, (*context).max(Context::Instruction), notes.is_hook);
        let is_script = Language::of_file(&script.0, "").is_some() && !script.0.contains(['*', ' ']);
        if *context == Context::Automatic && notes.is_hook && is_script && !is_found && script.0.contains('/')
        {
            let reason = "it starts a script that is missing, or is outside the scanned folder";
            follower.found.gaps.push(Gap::skipped(Cause::NotRead, reason).in_file(&main));
        }
    }
    let declared = follower.found.extension.declared.imports.iter().map(|import| import.text.clone());
    for import in Vec::from_iter(declared.chain(notes.imports)) {
        follower.import(&import, &main, 1);
    }
    follower.read_pending(contents);
    let text = &setup.source(follower.found.extension.place.source).text;
    follower.bundle(text);
    follower.named_documents(text);
    follower.read_pending(contents);
    follower.found.gaps.dedup_by(|left, right| (&left.file, &left.reason) == (&right.file, &right.reason));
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
            if is_code {
                file.role = FileRole::Code;
            }
            if matches!(file.by, Context::Automatic | Context::Instruction) {
                for script in scripts.keys() {
                    self.script(script, &file.path, file.by, file.reading.is_hook);
                }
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
        let below = folders.into_iter().flatten().map(|folder| folder.join(path));
        // An extension that is not installed yet names its files by the folder in which it expects to be.
        let is_movable = path.starts_with('.') || path.contains("skills/");
        let ends = path
            .match_indices('/')
            .map(|(at, _)| &path[at + 1..])
            .take(MAX_INSTALLED_DEPTH)
            .filter(|_| is_movable && !path.starts_with("../"));
        let below =
            below.chain(ends.filter(|_| main.client.is_none()).map(|end| main.path.with_file_name(end)));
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

    /// Returns the files that `path` stands for. Nothing reveals whether a file outside the boundary exists.
    fn files_at(&self, path: PathBuf) -> Vec<PathBuf> {
        let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let mut paths = match path.parent().filter(|folder| name.contains('*') && self.is_inside(folder)) {
            Some(folder) => {
                let entries = folder.read_dir().into_iter().flatten().flatten();
                entries
                    .filter(|entry| glob(&name, &entry.file_name().to_string_lossy()))
                    .map(|entry| entry.path())
                    .collect()
            }
            None => vec![path],
        };
        paths.retain(|path| {
            self.host.past.get(path).map_or_else(|| path.is_file(), Option::is_some) && self.is_inside(path)
        });
        paths.sort();
        paths
    }

    /// Whether a file that a text only mentions belongs to the extension, and not to the project around it.
    fn is_own(&self, path: &Path) -> bool {
        let main = &self.found.extension.main;
        let is_hidden =
            path.strip_prefix(&main.root).is_ok_and(|below| below.to_string_lossy().starts_with('.'));
        path.starts_with(self.found.extension.folder())
            || is_hidden
            || (main.plugin.is_some() && path.starts_with(&main.root))
    }

    /// Adds each file that `written` may name. Returns whether there is one.
    fn script(
        &mut self,
        (written, language): &(String, Option<Language>),
        from: &Path,
        by: Context,
        is_hook: bool,
    ) -> bool {
        let paths = self.candidates(written, from).into_iter().flat_map(|path| {
            let source = path.extension().filter(|ending| *ending == "js").map(|_| path.with_extension("ts"));
            SCRIPT_ENDINGS
                .map(|ending| PathBuf::from(format!("{}{ending}", path.display())))
                .into_iter()
                .chain(source)
        });
        let mut files = Vec::from_iter(paths.flat_map(|path| self.files_at(path)));
        let (is_found, main) = (!files.is_empty(), &self.found.extension.main);
        files.retain(|path| match by {
            // The programs of the system are not part of a user's hook.
            Context::Automatic => {
                main.boundary.is_some()
                    || self.host.home.iter().chain([&main.root]).any(|top| path.starts_with(top))
            }
            _ => {
                (language.is_some() || path.extension().is_none_or(|ending| ending != "md"))
                    && self.is_own(path)
                    && !private::is_store(path)
                    && (path.parent() != Some(&main.root) || !path.ends_with("package.json"))
            }
        });
        let reading =
            Reading { is_run: true, language: *language, is_hook: is_hook && by == Context::Automatic };
        files.into_iter().for_each(|path| self.add(Reached { reading, ..Reached::new(path, by) }));
        is_found
    }

    fn import(&mut self, written: &str, from: &Path, import_depth: usize) {
        let files =
            Vec::from_iter(self.candidates(written, from).into_iter().flat_map(|path| self.files_at(path)));
        for path in files.into_iter().filter(|path| !private::is_store(path)) {
            self.add(Reached {
                import_depth,
                role: FileRole::Main,
                ..Reached::new(path, Context::Instruction)
            });
        }
    }

    /// Adds the documents outside its own folder that the main `text` names, if they belong to its plugin or its client.
    fn named_documents(&mut self, text: &str) {
        let main = self.found.extension.main.path.clone();
        let words = text
            .split(|c: char| c.is_whitespace() || "`\"'()[]<>,".contains(c))
            .map(|word| word.trim_end_matches(['.', ':']));
        let names = BTreeSet::from_iter(
            words.filter(|word| word.ends_with(".md") && word.contains('/') && !word.contains('*')),
        );
        for path in Vec::from_iter(
            names
                .into_iter()
                .flat_map(|name| self.candidates(name, &main))
                .flat_map(|path| self.files_at(path)),
        ) {
            if self.is_own(&path) && !self.others.contains(&path) {
                self.add(Reached { is_named: true, ..Reached::new(path, Context::Script) });
            }
        }
    }

    fn add(&mut self, file: Reached) {
        let (count, earlier) = (self.seen.len(), self.seen.get(&file.path));
        // A file that is run in two ways is read in both. The main file has no entry of its own.
        if earlier.is_some_and(|ways| ways.is_empty() || !file.reading.is_run || ways.contains(&file.reading))
        {
            return;
        } else if count > MAX_FILES {
            return self.too_many_files();
        }
        self.seen.entry(file.path.clone()).or_default().push(file.reading);
        self.pending.push_back(file);
    }

    fn too_many_files(&mut self) {
        let reason = format!("it has more than the limit of {MAX_FILES} files and folders");
        self.found.gaps.push(Gap::failed(Cause::OverLimit, reason).in_file(&self.found.extension.main.path));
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
            let mut walk =
                walkdir::WalkDir::new(&folder).sort_by_file_name().into_iter().filter_entry(is_part);
            for count in 0.. {
                let Some(entry) = walk.next() else { break };
                match entry {
                    _ if count > MAX_FILES => return self.too_many_files(),
                    Ok(entry)
                        if entry.file_type().is_dir()
                            && PACKAGE_FOLDERS.iter().any(|name| entry.file_name() == *name) =>
                    {
                        walk.skip_current_dir();
                        self.found.gaps.push(
                            Gap::skipped(Cause::NotRead, "installed packages are not read")
                                .in_file(entry.path()),
                        );
                    }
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
