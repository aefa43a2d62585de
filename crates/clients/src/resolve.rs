//! Expands an entry's references as its client would, to get something that can be started.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use mcpwarrant_model::{
    Cause, Command, Connection, Endpoint, Gap, Origin, Process, Scope, ServerEntry, Setup, Variable,
};
use mcpwarrant_redact::reference::{self, Reference, Style};
use mcpwarrant_redact::secret::{self, Context};

use crate::{Host, StartBehavior, files, known, secret_store};

/// What a server gets of our environment: what the official SDK passes, plus locale, time zone and scratch space.
const PASSED_ON: &[&str] = if cfg!(windows) {
    &[
        "APPDATA",
        "COMSPEC",
        "HOMEDRIVE",
        "HOMEPATH",
        "LOCALAPPDATA",
        "PATH",
        "PATHEXT",
        "PROCESSOR_ARCHITECTURE",
        "PROGRAMFILES",
        "SYSTEMDRIVE",
        "SYSTEMROOT",
        "TEMP",
        "TMP",
        "USERNAME",
        "USERPROFILE",
    ]
} else {
    &["HOME", "LANG", "LC_ALL", "LOGNAME", "PATH", "SHELL", "TERM", "TMPDIR", "TZ", "USER"]
};

/// Whether every server gets this variable, and not only one whose entry sets it.
pub fn is_passed_on(name: &str) -> bool {
    PASSED_ON.contains(&name)
}

const MAX_EXPANDED_BYTES: usize = 1 << 20;

/// These references are expanded if the client's dialect is not known.
const COMMON_STYLES: &[Style] = &[Style::Braced, Style::BracedEnv, Style::CurlyEnv, Style::Input];

#[derive(Clone, Copy)]
enum Folder {
    Project,
    ProjectName,
    Config,
    Home(&'static str),
    Separator,
}

const FOLDERS: &[(&str, Folder)] = &[
    ("workspaceFolder", Folder::Project),
    ("workspaceRoot", Folder::Project),
    ("workspacePath", Folder::Project),
    ("CLAUDE_PROJECT_DIR", Folder::Project),
    ("workspaceFolderBasename", Folder::ProjectName),
    ("CLAUDE_PLUGIN_ROOT", Folder::Config),
    ("PLUGIN_ROOT", Folder::Config),
    ("extensionPath", Folder::Config),
    ("__dirname", Folder::Config),
    ("userHome", Folder::Home("")),
    ("HOME", Folder::Home("")),
    ("USERPROFILE", Folder::Home("")),
    ("DESKTOP", Folder::Home("Desktop")),
    ("DOCUMENTS", Folder::Home("Documents")),
    ("DOWNLOADS", Folder::Home("Downloads")),
    ("pathSeparator", Folder::Separator),
    ("/", Folder::Separator),
];

pub struct Resolved {
    pub start: Start,
    /// The user's variables and files that went into it.
    pub borrowed: BTreeSet<String>,
    /// Values to keep out of output, should the server repeat them.
    pub secrets: Vec<String>,
}

#[derive(PartialEq, Eq)]
pub enum Start {
    Command(Process),
    Url { url: String, headers: Vec<(String, String)> },
}

pub fn resolve(server: &ServerEntry, setup: &Setup, host: &Host) -> Result<Resolved, Gap> {
    resolve_with(Resolver::new(server, setup, host))
}

/// Like [`resolve`], but with exactly the variables, working folder and expansions of the server's client.
pub fn resolve_as_client(server: &ServerEntry, setup: &Setup, host: &Host) -> Result<Resolved, Gap> {
    resolve_with(Resolver {
        start_behavior: Some(StartBehavior::of(server.client)),
        ..Resolver::new(server, setup, host)
    })
}

fn resolve_with(mut resolver: Resolver<'_>) -> Result<Resolved, Gap> {
    let start = match &resolver.server.connection {
        Connection::Command(command) => resolver.command(command)?,
        Connection::Endpoint(endpoint) => resolver.endpoint(endpoint)?,
        Connection::Described(why) => {
            return Err(Gap::skipped(Cause::Unsupported, format!("not listed: {why}")));
        }
        Connection::None => {
            return Err(Gap::skipped(Cause::Unsupported, "not listed: it is a saved catalog"));
        }
    };
    Ok(Resolved { start, borrowed: resolver.borrowed, secrets: resolver.secrets })
}

pub(crate) fn is_folder_name(name: &str) -> bool {
    name == "CLAUDE_PLUGIN_DATA" || FOLDERS.iter().any(|(known, _)| *known == name)
}

/// Expands `~` and the references that name folders, and nothing else.
pub fn expand_folders(text: &str, server: &ServerEntry, setup: &Setup, host: &Host) -> String {
    let resolver = Resolver::new(server, setup, host);
    resolver.expand_tilde(reference::replace(text, |found| resolver.folder(found.name)))
}

struct Resolver<'a> {
    server: &'a ServerEntry,
    setup: &'a Setup,
    host: &'a Host,
    /// How its client starts servers, if the server is to be started exactly as the client would start it.
    start_behavior: Option<StartBehavior>,
    /// The entry's own variables, which bridges and some clients expand for themselves.
    own: &'a [Variable],
    borrowed: BTreeSet<String>,
    secrets: Vec<String>,
    /// Bytes that references have expanded to.
    expanded: usize,
}

impl<'a> Resolver<'a> {
    fn new(server: &'a ServerEntry, setup: &'a Setup, host: &'a Host) -> Self {
        Self {
            server,
            setup,
            host,
            start_behavior: None,
            own: &[],
            borrowed: BTreeSet::new(),
            secrets: Vec::new(),
            expanded: 0,
        }
    }

    /// Whether an entry in the user's config refers to files in the current project.
    fn reaches_into_project(&self) -> bool {
        let Connection::Command(command) = &self.server.connection else { return false };
        let is_project_folder = |found: &Reference<'_>| {
            FOLDERS.iter().any(|(name, folder)| *name == found.name && matches!(folder, Folder::Project))
        };
        let mut words =
            command.words.iter().chain(&command.cwd).chain(command.env.iter().map(|set| &set.value));
        let names_project = words.any(|word| {
            word.text == "."
                || word.text.starts_with("./")
                || reference::find(&word.text).iter().any(is_project_folder)
        });
        let is_in_project = |set: &Variable| {
            self.setup
                .source(set.value.place.source)
                .origin
                .path()
                .is_some_and(|path| path.starts_with(&self.host.cwd))
        };
        self.server.project.is_none()
            && self.host.home.as_ref() != Some(&self.host.cwd)
            && (names_project || command.env_from_file.iter().any(is_in_project))
    }

    fn command(&mut self, command: &'a Command) -> Result<Start, Gap> {
        let passed = PASSED_ON
            .iter()
            .filter_map(|name| Some((name.to_string(), self.host.variable(name)?.to_owned())));
        let env: BTreeMap<_, _> = self
            .start_behavior
            .map_or_else(|| passed.collect(), |start_behavior| start_behavior.environment(self.host));
        let mut own = Vec::new();
        for name in &command.forwarded {
            own.push((name, self.required(name)?));
        }
        for variable in &command.env_from_file {
            own.push((&variable.name, variable.value.text.clone()));
        }
        for variable in &command.env {
            own.push((&variable.name, self.expand(&variable.value.text, &variable.name)?));
        }

        self.own = &command.env;
        let mut words = Vec::new();
        for word in &command.words {
            let expanded = self.expand(&word.text, words.last().map_or("", String::as_str))?;
            words.push(self.expand_tilde(expanded));
        }
        // `python -m` and `npx` prefer code in the working folder, and the current folder may be an untrusted project.
        let is_anywhere = self.server.project.is_none()
            && self.server.scope != Scope::Direct
            && !self.reaches_into_project();
        let mut cwd = self.host.home.clone().filter(|_| is_anywhere).unwrap_or_else(|| self.project());
        if let Some(start_behavior) = self.start_behavior {
            cwd = if start_behavior.is_desktop { "/".into() } else { self.project() };
        }
        if let Some(folder) = command
            .cwd
            .as_ref()
            .filter(|_| !self.start_behavior.is_some_and(|start_behavior| start_behavior.is_desktop))
        {
            let expanded = self.expand(&folder.text, "cwd")?;
            cwd.push(self.expand_tilde(expanded));
        }
        let mut words = words.into_iter();
        let mut process =
            Process { name: words.next().unwrap_or_default(), arguments: words.collect(), env, cwd };
        for (name, value) in own {
            process.set_variable(name, value);
        }
        Ok(Start::Command(process))
    }

    fn endpoint(&mut self, endpoint: &'a Endpoint) -> Result<Start, Gap> {
        self.own = &endpoint.env;
        let mut headers = Vec::new();
        for header in &endpoint.headers {
            headers.push((header.name.clone(), self.expand(&header.value.text, &header.name)?));
        }
        for (header, prefix, variable) in &endpoint.headers_from_env {
            let value = self.required(variable)?;
            headers.push((header.clone(), format!("{prefix}{}", value.trim())));
            self.secrets.push(value);
        }
        Ok(Start::Url { url: self.expand(endpoint.url.text.trim(), "")?, headers })
    }

    /// Replaces the references in `text` that its client knows. `name` is the key or the flag that holds the text.
    fn expand(&mut self, text: &str, name: &str) -> Result<String, Gap> {
        if self.server.scope == Scope::Direct {
            return Ok(text.to_owned());
        }
        let mut expanded = String::new();
        let mut at = 0;
        for found in reference::find(text) {
            if let Some(value) = self.value_of(&found, text)? {
                self.expanded += value.len();
                if self.expanded > MAX_EXPANDED_BYTES {
                    return Err(Gap::failed(
                        Cause::OverLimit,
                        "its references expand to more than the limit of 1 MiB",
                    ));
                }
                if secret::is_secret_name(name) || matches!(found.style, Style::File) {
                    self.secrets.push(value.clone());
                }
                expanded.extend([&text[at..found.range.start], &value]);
                at = found.range.end;
            }
        }
        expanded.push_str(&text[at..]);
        if let Some(folder) = self.server.secret_folder() {
            let names =
                reference::stored(&expanded).map(|found| format!("the stored secret `{}`", found.name));
            self.borrowed.extend(names);
            // A project's entry may be a stranger's, and could name the folder of any other entry.
            let asker = (self.server.scope == Scope::Project)
                .then(|| secret_store::Owner::of(self.server, self.setup));
            let (folder, keychain) = (Path::new(folder), self.host.keychain());
            expanded = secret_store::fill(&expanded, folder, &keychain, asker.as_ref(), &mut self.secrets)
                .map_err(|why| Gap::failed(Cause::NeedsInput, format!("not listed: {why}")))?;
        }
        let found = secret::find(&expanded, Context::Setting(name));
        self.secrets.extend(found.into_iter().map(|secret| expanded[secret.range].to_owned()));
        Ok(expanded)
    }

    /// Returns `None` if the client would leave the reference as text.
    fn value_of(&mut self, found: &Reference<'_>, text: &str) -> Result<Option<String>, Gap> {
        let (name, written) = (found.name, &text[found.range.clone()]);
        let styles = self.server.client.and_then(|client| client.references).unwrap_or(COMMON_STYLES);
        if let Some(folder) = self.folder(name).filter(|_| {
            found.style == Style::Braced && (self.start_behavior.is_none() || self.knows_folder(name, styles))
        }) {
            if matches!(self.server.connection, Connection::Endpoint(_)) {
                self.borrowed.insert(written.to_owned());
            }
            return Ok(Some(folder));
        }
        if found.style == Style::Input {
            return Err(Gap::failed(
                Cause::NeedsInput,
                format!("not listed: its client asks for `{written}`"),
            ));
        }
        if !styles.contains(&found.style) {
            return Ok(None);
        }
        if found.style == Style::File {
            return self.file(name).map(Some);
        }
        let own = self
            .own
            .iter()
            .find(|variable| variable.name == name)
            .map(|variable| variable.value.text.as_str());
        let own = own.filter(|value| reference::find(value).is_empty());
        let value = own.map(str::to_owned).or_else(|| self.borrow(name));
        match (value, found.default.clone()) {
            (Some(value), None) => Ok(Some(value)),
            (value, Some(default)) => {
                Ok(Some(value.filter(|v| !v.is_empty()).unwrap_or_else(|| text[default].into())))
            }
            // These may be meant for a shell that the entry starts.
            (None, None) if matches!(found.style, Style::Bare | Style::Percent) => Ok(None),
            (None, None) => Err(not_set(name)),
        }
    }

    /// Whether the server's client expands the folder reference `name`.
    fn knows_folder(&self, name: &str, styles: &[Style]) -> bool {
        !styles.is_empty() && name.starts_with(known::profile(self.server.client).folder_reference_prefix)
    }

    fn required(&mut self, name: &str) -> Result<String, Gap> {
        self.borrow(name).ok_or_else(|| not_set(name))
    }

    fn borrow(&mut self, name: &str) -> Option<String> {
        let value = self.host.variable(name)?.to_owned();
        self.borrowed.insert(format!("${name}"));
        if Host::holds_secret(name, &value) {
            self.secrets.push(value.clone());
        }
        self.secrets.extend(
            secret::find(&value, Context::Setting(name)).into_iter().map(|s| value[s.range].to_owned()),
        );
        Some(value)
    }

    fn file(&mut self, name: &str) -> Result<String, Gap> {
        let path =
            self.config_folder().unwrap_or_else(|| self.project()).join(self.expand_tilde(name.to_owned()));
        let unreadable =
            |gap: Gap| Gap::failed(Cause::NeedsInput, format!("not listed: `{name}`: {}", gap.reason));
        let bytes = files::read_regular(&path).map_err(unreadable)?;
        self.borrowed.insert(format!("the file {}", path.display()));
        Ok(String::from_utf8_lossy(&bytes).trim().to_owned())
    }

    fn folder(&self, name: &str) -> Option<String> {
        let path = match FOLDERS.iter().find(|(known, _)| *known == name)?.1 {
            Folder::Project => self.project(),
            Folder::ProjectName => self.project().file_name()?.into(),
            Folder::Config => self.config_folder()?,
            Folder::Home("") => self.host.home.clone()?,
            Folder::Home(below) => self.host.home.as_ref()?.join(below),
            Folder::Separator => std::path::MAIN_SEPARATOR_STR.into(),
        };
        Some(path.to_string_lossy().into_owned())
    }

    fn project(&self) -> PathBuf {
        self.server.project.as_ref().unwrap_or(&self.host.cwd).clone()
    }

    fn config_folder(&self) -> Option<PathBuf> {
        let Origin::File(path) = &self.setup.source(self.server.place.source).origin else { return None };
        let named = self.server.plugin.as_ref().map(|plugin| plugin.folder.clone());
        named.or_else(|| crate::plugins::folder_of_manifest(path).or(path.parent()).map(Path::to_owned))
    }

    fn expand_tilde(&self, text: String) -> String {
        match (
            text.strip_prefix('~')
                .filter(|_| self.start_behavior.is_none_or(|start_behavior| start_behavior.expands_tilde)),
            &self.host.home,
        ) {
            (Some(rest), Some(home)) if rest.is_empty() || rest.starts_with(['/', '\\']) => {
                format!("{}{rest}", home.display())
            }
            _ => text,
        }
    }
}

/// A missing variable is a failure, because the server would often start with fewer tools and so look clean.
fn not_set(name: &str) -> Gap {
    let is_value = !secret::find(name, Context::Setting("key")).is_empty();
    let what = if is_value {
        "a variable whose name looks like a secret's value".to_owned()
    } else {
        format!("the variable `{name}`")
    };
    Gap::failed(Cause::NeedsInput, format!("not listed: it needs {what}, which is not set"))
}
