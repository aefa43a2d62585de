//! Lists the commands of a launch that download from npm or PyPI, each with the flags and variables that it gets.
//!
//! The readers of wrappers and launchers tell a [`Trace`] what they see. Only [`downloads`] makes one, so
//! reading a config pays nothing for it.

use std::path::{Path, PathBuf};

use mcpwarrant_model::{Cause, Ecosystem, Gap, Package, Place, Process, SourceId, Variable, Word};

use super::options::Options;
use super::{Analysis, Dialect, Environment, program_name, script, shell};
use crate::{Host, files};
use mcpwarrant_document::text_of;

const MAX_DOWNLOADS: usize = 32;
const MAX_FILES: usize = 32;
const MAX_COMMANDS: usize = 4096;
/// The limit on the names and values of all the variables that a launch sets.
const MAX_ASSIGNED_BYTES: usize = 1 << 16;
/// The ends of the names of the files that choose a registry.
const SETTINGS_FILES: [&str; 3] = ["npmrc", "uv.toml", "pip.conf"];
/// The starts of the names of the variables that choose a registry.
const SETTINGS_VARIABLES: [&str; 3] = ["npm_config_", "uv_", "pip_"];

/// One command that downloads packages.
#[derive(Clone, Debug)]
pub struct Download {
    pub launcher: Launcher,
    /// The program, as it is written.
    pub program: String,
    /// The launcher's own flags with their values, and none of the server's.
    pub flags: Vec<(String, Option<String>)>,
    pub packages: Vec<Package>,
    pub environment: Environment,
    /// The scripts and environment files that were read on the way to it.
    pub files: Vec<PathBuf>,
    /// What ran before it that may choose a registry in a way that we cannot follow.
    pub unknown_step: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Launcher {
    /// `npx` and `npm exec`.
    Npx,
    /// `npm install`, pnpm, Yarn, Bun and Deno.
    OtherNpm,
    /// `uvx` and `uv tool`.
    Uvx,
    UvRun,
    UvPip,
    Pip,
    Pipx,
}

/// The downloads of `process`, outermost first. Those in a container or on another host are left out.
pub fn downloads(process: &Process, host: &Host) -> Result<Vec<Download>, Gap> {
    let mut analysis = Analysis::default();
    let variables = process.env.iter().map(|(name, text)| Variable { name: name.clone(), value: word(text) });
    analysis.environment(&variables.collect::<Vec<_>>());
    analysis.trace = Some(Trace { environment: Environment::of_process(process, host), ..Trace::default() });
    let words = [&process.name].into_iter().chain(&process.arguments);
    analysis.command(&words.map(|text| word(text)).collect::<Vec<_>>());
    match analysis.trace {
        Some(trace) if !trace.is_over_limit => Ok(trace.downloads),
        _ => Err(Gap::failed(
            Cause::OverLimit,
            format!(
                "its launch has more than the limit of {MAX_COMMANDS} commands, or {MAX_DOWNLOADS} that download"
            ),
        )),
    }
}

/// Makes a word with no real place, since no finding points at it.
fn word(text: &str) -> Word {
    Word::new(text, Place::new(SourceId(0), 0..0))
}

/// What the commands that were read so far have done.
#[derive(Default)]
pub(super) struct Trace {
    pub environment: Environment,
    downloads: Vec<Download>,
    program: String,
    /// Flags that stand apart from the others, as before a subcommand.
    flags: Vec<(String, Option<String>)>,
    /// Whether the packages that turn up belong to the last download.
    takes_packages: bool,
    files: Vec<PathBuf>,
    unknown_step: Option<String>,
    commands: usize,
    assigned_bytes: usize,
    is_over_limit: bool,
    shell: Shell,
}

#[derive(Clone, Copy, Default)]
struct Shell {
    is_running: bool,
    /// Whether `set -a` has made the shell export every variable.
    exports_all: bool,
    /// How many `if` and `case` blocks are open.
    open_blocks: usize,
    /// Whether the last command was a test, as in `[ -n "$A" ] && export B=c`.
    follows_test: bool,
}

impl Trace {
    pub(super) fn start_command(&mut self, program: &str, arguments: &[Word]) {
        (self.program, self.takes_packages) = (program.to_owned(), false);
        self.flags.clear();
        let sets = |pair: &[Word]| matches!(&*pair[0].text, "config" | "c") && pair[1].text == "set";
        let is_set = arguments.first().is_some_and(|verb| verb.text == "set");
        let name = program_name(program);
        if ["npm", "pnpm", "yarn", "pip"].contains(&&*name) && (is_set || arguments.windows(2).any(sets)) {
            self.cannot_follow(format!("it runs `{name} config set`"));
        }
    }

    /// The name of the program whose arguments are being read.
    pub(super) fn program_name(&self) -> String {
        program_name(&self.program)
    }

    pub(super) fn cannot_follow(&mut self, step: String) {
        self.unknown_step.get_or_insert(step);
    }

    pub(super) fn add_flags(&mut self, options: &Options<'_>) {
        for (name, value) in &options.flags {
            // What cannot be expanded stays as it is written, and is then no valid address or path.
            let value = value.as_ref().map(|value| self.value(&value.text).unwrap_or(value.text.clone()));
            self.flags.push(((*name).to_owned(), value));
        }
    }

    pub(super) fn add_download(&mut self, launcher: Launcher) {
        self.is_over_limit |= self.downloads.len() == MAX_DOWNLOADS;
        self.takes_packages = !self.is_over_limit;
        if self.takes_packages {
            self.downloads.push(Download {
                launcher,
                program: self.program.clone(),
                flags: std::mem::take(&mut self.flags),
                packages: Vec::new(),
                environment: self.environment.clone(),
                files: self.files.clone(),
                unknown_step: self.unknown_step.clone(),
            });
        }
    }

    pub(super) fn add_package(&mut self, package: &Package) {
        use Ecosystem::{Git, Npm, Pypi, Url};
        if self.takes_packages && matches!(package.ecosystem, Npm | Pypi | Git | Url) {
            self.downloads.last_mut().into_iter().for_each(|last| last.packages.push(package.clone()));
        }
    }

    /// Takes in the `NAME=value` words at the start of `words`.
    pub(super) fn assign(&mut self, words: &[Word]) {
        for (name, value) in words.iter().map_while(|word| word.text.split_once('=')) {
            self.set(name, self.value(value), true);
        }
    }

    fn set(&mut self, name: &str, text: Option<String>, exports: bool) {
        self.assigned_bytes += name.len() + text.as_ref().map_or(0, String::len);
        if self.assigned_bytes > MAX_ASSIGNED_BYTES {
            return self.cannot_follow("it sets more than the limit of 64 KiB of variables".to_owned());
        }
        self.environment.set(name, text, exports || self.shell.exports_all);
    }

    pub(super) fn change_folder(&mut self, folder: &str) {
        self.environment.cwd = self.path(folder);
    }

    /// Follows one command of a shell, if it changes the shell itself.
    pub(super) fn follow_builtin(&mut self, command: &[Word], dialect: Dialect) {
        let first = command.first().map_or("", |word| &word.text);
        let is_certain = self.shell.open_blocks == 0 && !self.shell.follows_test;
        self.shell.follows_test = matches!(first, "[" | "[[" | "test");
        self.shell.open_blocks += usize::from(matches!(first, "if" | "case"));
        self.shell.open_blocks = self.shell.open_blocks.saturating_sub(matches!(first, "fi" | "esac").into());

        let words = script::without_keywords(command);
        let Some((program, arguments)) = words.split_first() else { return };
        let (assigned, exports) = match (&*program.text, arguments) {
            _ if words.iter().all(|word| script::is_assignment(&word.text)) => (words, false),
            ("export", _) => (arguments, true),
            ("set", _) if dialect == Dialect::Cmd => (arguments, true),
            ("declare" | "local" | "readonly", _) => {
                (arguments, arguments.iter().any(|word| word.text == "-x"))
            }
            ("set", [flag, ..])
                if flag.text.contains('a') || arguments.iter().any(|w| w.text == "allexport") =>
            {
                return self.shell.exports_all = flag.text.starts_with('-');
            }
            ("unset", _) if is_certain => {
                return arguments.iter().for_each(|name| self.environment.unset(&name.text));
            }
            ("unset", _) => return arguments.iter().for_each(|name| self.set(&name.text, None, false)),
            ("cd" | "pushd", [.., folder]) if is_certain => return self.change_folder(&folder.text),
            ("cd" | "pushd" | "popd", _) => return self.environment.cwd = None,
            ("source" | ".", [file, ..]) => return self.load_variables(&file.text, false, is_certain),
            ("echo" | "printf" | "cat" | "cp" | "mv" | "ln" | "tee" | "sed", _) => {
                let names = |end: &&str| arguments.iter().any(|word| word.text.ends_with(end));
                let file = SETTINGS_FILES.into_iter().find(names);
                return file
                    .into_iter()
                    .for_each(|file| self.cannot_follow(format!("it may write its {file}")));
            }
            _ => return,
        };
        for word in assigned {
            match script::assignment(word) {
                Some(Variable { name, value }) => {
                    self.set(&name, self.value(&value.text).filter(|_| is_certain), exports)
                }
                None if exports => self.environment.export(&word.text),
                None => {}
            }
        }
    }

    /// Takes in the assignments of a profile or an environment file. Its commands are not followed.
    pub(super) fn load_variables(&mut self, file: &str, exports: bool, is_certain: bool) {
        let Some(path) = self.path(file) else {
            return self.cannot_follow(format!("it reads variables from `{file}`"));
        };
        let text = if path.exists() { self.read(&path) } else { None };
        for line in text.iter().flat_map(|text| text.lines()) {
            for (index, command) in shell::split(&word(line), Dialect::Posix).iter().enumerate() {
                // An indented or a later command may depend on a condition.
                let is_certain = is_certain && index == 0 && !line.starts_with(char::is_whitespace);
                let words = script::without_keywords(&command.words);
                let is_export = words.first().is_some_and(|first| first.text == "export");
                for Variable { name, value } in words[is_export.into()..].iter().map_while(script::assignment)
                {
                    let lower = name.to_lowercase();
                    if is_certain || SETTINGS_VARIABLES.iter().any(|start| lower.starts_with(start)) {
                        let text = self.environment.expand(&value.text).filter(|_| is_certain);
                        self.set(&name, text, exports || is_export);
                    }
                }
            }
        }
    }

    fn value(&self, text: &str) -> Option<String> {
        if self.shell.is_running { self.environment.expand(text) } else { Some(text.to_owned()) }
    }

    fn path(&self, written: &str) -> Option<PathBuf> {
        let path = PathBuf::from(self.environment.expand(written)?);
        if path.is_absolute() { Some(path) } else { Some(self.environment.cwd.as_ref()?.join(path)) }
    }

    fn read(&mut self, path: &Path) -> Option<String> {
        let bytes = (self.files.len() < MAX_FILES).then(|| files::read_regular(path).ok()).flatten();
        match bytes {
            Some(_) => self.files.push(path.to_owned()),
            None => self.cannot_follow(format!("{} could not be read", path.display())),
        }
        bytes.map(|bytes| text_of(&bytes))
    }
}

impl Analysis {
    pub(super) fn traced(&mut self, note: impl FnOnce(&mut Trace)) {
        if let Some(trace) = self.trace.as_mut().filter(|_| !self.elsewhere) {
            note(trace);
        }
    }

    /// Notes that `launcher` runs, with `options` as its flags.
    pub(super) fn download(&mut self, launcher: Launcher, options: &Options<'_>) {
        self.traced(|trace| {
            trace.add_flags(options);
            trace.add_download(launcher);
        });
    }

    /// Runs `read` on a child process, whose variables and working folder end with it.
    pub(super) fn in_child(&mut self, read: impl FnOnce(&mut Self)) {
        if let Some(trace) = &mut self.trace {
            trace.commands += 1;
            trace.is_over_limit |= trace.commands > MAX_COMMANDS;
            if trace.is_over_limit {
                return;
            }
        }
        let before = self.trace.as_ref().map(|trace| (trace.environment.clone(), trace.shell));
        read(self);
        if let (Some(trace), Some(before)) = (&mut self.trace, before) {
            (trace.environment, trace.shell) = before;
        }
    }

    pub(super) fn start_shell(&mut self) {
        self.traced(|trace| trace.shell = Shell { is_running: true, ..Shell::default() });
    }

    /// Reads a launch script at the point where it runs, since what ran before it matters.
    pub(super) fn follow_script(&mut self, name: &Word, dialect: Option<Dialect>) {
        let Some(trace) = &mut self.trace else { return };
        let Some(path) = trace.path(&name.text).filter(|path| path.is_file()) else { return };
        let Some(dialect) = dialect.or_else(|| Dialect::of_script(&path, &files::first_line(&path))) else {
            return;
        };
        let Some(text) = trace.read(&path) else { return };
        // This is how a script finds its own folder.
        let folder = path.parent().unwrap_or(&path).to_string_lossy();
        let text = text.replace("$(dirname \"$0\")", &folder).replace("$(dirname $0)", &folder);
        let program = trace.program.clone();
        self.in_child(|child| child.shell(&word(&text), dialect));
        self.traced(|trace| trace.start_command(&program, &[]));
    }
}
