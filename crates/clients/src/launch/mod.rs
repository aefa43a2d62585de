//! Analyses a server's command to find what it downloads, contacts and exposes.
//!
//! Each known program has a reader in [`PROGRAMS`]. A wrapper's reader finds the inner command and
//! starts again; a launcher's records the package and hands the rest to [`Analysis::server`].

mod bridges;
mod container;
mod downloads;
mod environment;
mod flags;
mod grants;
mod npm;
mod options;
mod python;
mod runtimes;
mod script;
mod shell;
#[cfg(test)]
mod tests;
mod wrappers;

use std::collections::HashMap;
use std::path::Path;

pub(crate) use container::image;
pub use downloads::{Download, Launcher, downloads};
pub use environment::{Assigned, Environment};
pub use grants::holds_credentials;
use mcpwarrant_model::{Connection, Ecosystem, Launch, Package, Run, Variable, Word};
use mcpwarrant_redact::reference;
pub(crate) use shell::{Dialect, split_arguments};

use crate::Host;

type ProgramReader = fn(&mut Analysis, &[Word]);

const PROGRAMS: &[(&[&str], ProgramReader)] = &[
    (&["npx", "npx-cli.js"], npm::npx),
    (&["npm", "npm-cli.js"], npm::npm),
    (&["pnpx", "pnx", "bunx"], npm::dlx),
    (&["pnpm", "yarn", "bun"], npm::package_manager),
    (&["node", "nodejs"], npm::node),
    (&["uvx"], python::uvx),
    (&["uv"], python::uv),
    (&["pipx"], python::pipx),
    (&["pip"], python::pip),
    (&["python", "pythonw", "py"], python::python),
    (&["docker", "podman", "nerdctl", "finch"], container::engine),
    (&["deno"], runtimes::deno),
    (&["go"], runtimes::go),
    (&["dnx"], runtimes::dnx),
    (&["dotnet"], runtimes::dotnet),
    (&["sh", "bash", "zsh", "dash", "ash", "ksh", "fish"], wrappers::posix_shell),
    (&["cmd"], wrappers::cmd),
    (&["powershell", "pwsh"], wrappers::powershell),
    (&["wsl"], wrappers::wsl),
    (&["env", "cross-env"], wrappers::env),
    (&["ssh"], wrappers::ssh),
    (&["nix-shell"], wrappers::nix_shell),
    (wrappers::PREFIXES, wrappers::prefix),
];

/// Variables that change where packages come from.
const REGISTRY_VARIABLES: &[&str] = &[
    "NPM_CONFIG_REGISTRY",
    "PIP_INDEX_URL",
    "PIP_EXTRA_INDEX_URL",
    "UV_INDEX",
    "UV_INDEX_URL",
    "UV_DEFAULT_INDEX",
    "UV_EXTRA_INDEX_URL",
];
const TLS_OFF: &[(&str, &str)] =
    &[("NODE_TLS_REJECT_UNAUTHORIZED", "0"), ("PYTHONHTTPSVERIFY", "0"), ("NPM_CONFIG_STRICT_SSL", "false")];

/// Arguments with which a launcher runs more than its package.
const EXTRA_CODE_MARKERS: [&str; 5] = ["$(", "`", "--node-options", "--with-requirements", "--with-editable"];

/// Wrappers can be nested without end, so the depth is limited.
const MAX_DEPTH: usize = 16;
/// How many words of a command are kept, and how far a search through its words or packages goes.
const MAX_WORDS: usize = 16;
const MAX_PACKAGES: usize = 256;
/// A longer value is data, and putting it into each of many words would multiply it.
const LONGEST_VARIABLE: usize = 512;

#[derive(Default)]
pub(crate) struct Analysis {
    pub launch: Launch,
    /// Files that may be launch scripts, with their dialect if the command gives it.
    pub scripts: Vec<(Word, Option<Dialect>)>,
    pub env_files: Vec<Word>,
    /// Whether a limit kept part of the launch from being read.
    pub is_cut_short: bool,
    variables: HashMap<String, String>,
    /// The spellings of the user's home folder.
    homes: Vec<String>,
    /// Paths are not this machine's inside a container or on another host.
    elsewhere: bool,
    depth: usize,
    own_runs: usize,
    trace: Option<downloads::Trace>,
}

impl Analysis {
    pub(crate) fn new(host: &Host) -> Self {
        let named = host.variable("HOME").map(str::to_owned);
        let homes = host.home.iter().map(|home| home.to_string_lossy().into_owned()).chain(named);
        Self { homes: homes.map(|home| grants::comparable(&home)).collect(), ..Self::default() }
    }

    pub(crate) fn of(connection: &Connection, host: &Host) -> Self {
        let mut analysis = Self::new(host);
        analysis.connection(connection);
        analysis
    }

    pub(crate) fn connection(&mut self, connection: &Connection) {
        match connection {
            Connection::Command(command) => {
                self.environment(&command.env);
                self.command(&command.words);
            }
            Connection::Endpoint(endpoint) => {
                self.environment(&endpoint.env);
                self.launch.endpoints.push(self.substitute(&endpoint.url));
            }
            Connection::Described(_) | Connection::None => {}
        }
    }

    pub(crate) fn command(&mut self, words: &[Word]) {
        let [program, arguments @ ..] = words else { return };
        if self.depth == MAX_DEPTH {
            self.is_cut_short = true;
            return;
        }
        self.depth += 1;
        let name = program_name(&self.substitute(program).text);
        // `./start.cmd` and `go.bat` are the user's own scripts, whatever they are called.
        let is_own = program.text.ends_with(".bat")
            || (program.text.starts_with(['.'])
                && program.text.ends_with(".cmd")
                && !program.text.contains(".bin"));
        let before = self.found_count();
        self.traced(|trace| trace.start_command(&program.text, arguments));
        match reader_of(&name).filter(|_| !is_own) {
            Some(read) => {
                if program.text.starts_with("./") {
                    self.script_file(program, None);
                }
                read(self, arguments);
            }
            None => {
                if program.text.contains(['/', '\\'])
                    || Dialect::of_script(Path::new(&program.text), "").is_some()
                {
                    self.script_file(program, None);
                }
                self.server(&name, arguments);
            }
        }
        self.depth -= 1;
        let is_relative = program.text.contains(['/', '\\'])
            && !program.text.starts_with(['/', '~', '$', '%'])
            && !program.text.contains(':');
        let brings_code =
            arguments.iter().any(|word| EXTRA_CODE_MARKERS.iter().any(|mark| word.text.contains(mark)));
        let is_own = !self.elsewhere && (is_relative || brings_code || self.found_count() == before);
        self.own_runs += usize::from(is_own);
        self.launch.runs.push(Run { words: words.iter().take(MAX_WORDS).cloned().collect(), is_own });
    }

    /// Counts the packages, endpoints and local programs found so far. If a command adds none, it is the server itself.
    fn found_count(&self) -> usize {
        self.launch.packages.len() + self.launch.endpoints.len() + self.own_runs
    }

    pub(crate) fn environment(&mut self, variables: &[Variable]) {
        for Variable { name, value } in variables {
            let upper = name.to_uppercase();
            if REGISTRY_VARIABLES.contains(&upper.as_str()) {
                self.launch.registries.push(value.clone());
            }
            let is_check = ["SSL_VERIFY", "VERIFY_SSL", "TLS_VERIFY", "VERIFY_TLS"]
                .iter()
                .any(|end| upper.ends_with(end));
            let is_off = is_check
                && !["SKIP", "NO_", "DISABLE"].iter().any(|word| upper.contains(word))
                && value.text.eq_ignore_ascii_case("false");
            if is_off || TLS_OFF.contains(&(&upper, &value.text)) {
                self.launch.unverified_tls.push(Word::new(format!("{name}={}", value.text), value.place));
            }
            self.variable_grants(name, value);
            let value = self.substitute(value).text;
            if value.len() <= LONGEST_VARIABLE {
                self.variables.insert(name.clone(), value);
            }
        }
    }

    /// Runs `read` on a command that is not the server, such as a helper.
    pub(crate) fn beside(&mut self, read: impl FnOnce(&mut Self)) {
        let first = self.launch.packages.len();
        read(self);
        self.launch.packages[first..].iter_mut().for_each(|package| package.extra = true);
    }

    /// Runs `read` on a command whose paths are not this machine's.
    pub(crate) fn in_container(&mut self, read: impl FnOnce(&mut Self)) {
        let was_elsewhere = std::mem::replace(&mut self.elsewhere, true);
        read(self);
        self.elsewhere = was_elsewhere;
    }

    fn note_unknown(&mut self, options: &options::Options<'_>) {
        self.launch.unknown_flag =
            self.launch.unknown_flag.take().or(options.unknown.first().copied().cloned());
    }

    /// Reads the arguments of the program or package `name`, which may turn out to be a bridge or a wrapper.
    fn server(&mut self, name: &str, arguments: &[Word]) {
        let inner =
            arguments.iter().position(|word| word.text == "--").map(|dashes| &arguments[dashes + 1..]);
        let inner = inner.filter(|inner| inner.first().is_some_and(|program| is_known(&program.text)));
        match (bridges::reader_of(name), inner) {
            (Some(read), _) => read(self, arguments),
            (None, Some(inner)) => self.command(inner),
            (None, None) if name == "cross-env" => wrappers::env(self, arguments),
            (None, None) if name == "envmcp" => wrappers::prefix(self, arguments),
            (None, None) => self.server_arguments(arguments),
        }
    }

    /// Records what `spec` names, if it is a download, and returns the package's name.
    fn package(&mut self, spec: &Word, parse: fn(&Word) -> Option<Package>, extra: bool) -> String {
        if self.launch.packages.len() >= MAX_PACKAGES {
            self.is_cut_short = true;
            return String::new();
        }
        let (own, default) = (self.substitute(spec), reference::with_defaults(&spec.text));
        // Some clients ignore the entry's own variables, and then run the default.
        if default != spec.text && default != own.text {
            self.launch.packages.extend(
                parse(&Word::new(default, spec.place)).map(|package| Package { extra: true, ..package }),
            );
        }
        let Some(package) = parse(&own) else { return String::new() };
        let name = package.name.clone();
        self.traced(|trace| trace.add_package(&package));
        // A bundle repeats its command for each platform.
        if self.launch.packages.iter().rev().take(MAX_WORDS).all(|known| known.spec != package.spec) {
            self.launch.packages.push(Package { extra, ..package });
        }
        name
    }

    fn script_file(&mut self, path: &Word, dialect: Option<Dialect>) {
        if !self.elsewhere {
            self.scripts.push((self.substitute(path), dialect));
            self.follow_script(path, dialect);
        }
    }

    /// `word` with the variables that the entry itself sets, and with defaults for the others.
    fn substitute(&self, word: &Word) -> Word {
        let text = reference::replace(&word.text, |found| self.variables.get(found.name));
        Word::new(reference::with_defaults(&text).trim(), word.place)
    }
}

/// A `command` with spaces is a path that has them, or a whole command line.
pub(crate) fn split_command(line: &Word) -> Vec<Word> {
    let text = line.text.trim_end();
    let first = text.split_whitespace().next().unwrap_or_default();
    if first == text.trim_start() || Path::new(text).is_file() {
        return vec![Word::new(text.trim_matches([' ', '"']), line.place)];
    }
    let is_path = first.contains(['/', '\\']) && !first.starts_with(['"', '\'']);
    if is_path && !is_known(first) {
        let ends_program = |&(end, _): &(usize, &str)| {
            let (before, after) = text.split_at(end);
            let has_extension =
                [".exe", ".cmd", ".bat", ".sh", ".py", ".js"].iter().any(|e| before.ends_with(e));
            is_known(before) || has_extension || (after.starts_with(" -") && !after.starts_with(" - "))
        };
        let end =
            text.match_indices(' ').take(MAX_WORDS).find(ends_program).map_or(text.len(), |(end, _)| end);
        return [vec![line.slice(0..end)], split_arguments(&line.tail(end))].concat();
    }
    if shell::split(line, Dialect::of_line(text)).len() > 1 || script::is_assignment(first) {
        return vec![Word::new("sh", line.place), Word::new("-c", line.place), line.clone()];
    }
    split_arguments(line)
}

/// Whether `version` names one release and no other.
pub(crate) fn is_exact(ecosystem: Ecosystem, version: &str) -> bool {
    let bare = version.trim_start_matches(['=', 'v']);
    let release = bare.split(['-', '+']).next().unwrap_or_default();
    let is_number = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    let is_full = release.split('.').count() >= 3 && release.split('.').all(is_number);
    let is_hex = |least| version.len() >= least && version.bytes().all(|byte| byte.is_ascii_hexdigit());
    let is_single = !version.contains([' ', '*', '|', ',', '<', '>', '$']);
    match ecosystem {
        Ecosystem::Git => is_hex(40),
        Ecosystem::Go => is_full || is_hex(12),
        Ecosystem::Pypi => is_single && bare.starts_with(|c: char| c.is_ascii_digit()),
        Ecosystem::Oci => version.starts_with("sha256:") || is_full,
        _ => is_single && is_full,
    }
}

/// Returns `None` if the name is empty, or is known only at run time.
fn package(ecosystem: Ecosystem, name: &str, version: Option<&str>, spec: &Word) -> Option<Package> {
    let version = version.filter(|version| !version.is_empty());
    let is_reference = reference::find(name).first().is_some_and(|found| found.range.start == 0);
    (!name.is_empty() && !is_reference).then(|| Package {
        ecosystem,
        name: name.to_owned(),
        version: version.map(str::to_owned),
        pinned: version.is_some_and(|version| is_exact(ecosystem, version)),
        extra: false,
        spec: spec.clone(),
        ran: None,
        own_copy: None,
    })
}

/// The base name in lower case, without a Windows extension or Python's version.
pub(crate) fn program_name(program: &str) -> String {
    let name = program.rsplit(['/', '\\']).next().unwrap_or_default().trim_start_matches('@').to_lowercase();
    let name =
        [".exe", ".cmd", ".bat", ".ps1"].iter().find_map(|end| name.strip_suffix(end)).unwrap_or(&name);
    let unversioned = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    if matches!(unversioned, "python" | "pip") { unversioned } else { name }.to_owned()
}

fn reader_of(name: &str) -> Option<ProgramReader> {
    PROGRAMS.iter().find(|(names, _)| names.contains(&name)).map(|(_, read)| *read)
}

pub(crate) fn is_known(program: &str) -> bool {
    let name = program_name(program);
    reader_of(&name).or(bridges::reader_of(&name)).is_some()
}

fn is_url(text: &str) -> bool {
    let scheme = text.split_once("://").map(|(scheme, _)| scheme.to_lowercase());
    matches!(scheme.as_deref(), Some("http" | "https" | "ws" | "wss"))
}

fn is_local_path(text: &str) -> bool {
    text.starts_with(['.', '/', '~', '\\', '$', '%'])
        || text.starts_with("file:")
        || matches!(text.as_bytes(), [_, b':', b'\\' | b'/', ..])
}
