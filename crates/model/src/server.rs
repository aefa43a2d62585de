//! Describes one server: its config entry, what it listed, and what was read of its code.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Serialize;

use crate::{Approval, Catalog, Client, Launch, Leak, Package, Place, RuleId, Severity, Word};

/// An index into [`Setup::servers`](crate::Setup::servers).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ServerId(pub usize);

/// All that is known of one server. Each part comes from one stage of a run, and a later stage changes no earlier part.
///
/// The fields of the entry can be read straight from the server, as in `server.name`.
#[derive(Debug)]
pub struct Server {
    pub entry: ServerEntry,
    pub listing: Listing,
    pub code: Option<Code>,
    /// The server's local program, with its digest. It is only computed if a lockfile needs it.
    pub program: Option<crate::Program>,
}

impl std::ops::Deref for Server {
    type Target = ServerEntry;

    fn deref(&self) -> &ServerEntry {
        &self.entry
    }
}

/// What a config or the command line says about a server.
#[derive(Debug)]
pub struct ServerEntry {
    pub name: String,
    /// The place of the server's name in a config, or the start of its saved catalog.
    pub place: Place,
    pub client: Option<&'static Client>,
    pub scope: Scope,
    /// The folder that relative paths start from, when the entry belongs to one project.
    pub project: Option<PathBuf>,
    pub plugin: Option<Plugin>,
    /// This is `None` for a saved catalog. [`Server::transport`] also knows what a live server turned out to use.
    pub declared_transport: Option<Transport>,
    pub disabled: bool,
    /// Whether the entry tries to disable the server with a field that its client ignores.
    pub meant_to_be_disabled: bool,
    pub connection: Connection,
    pub launch: Launch,
    /// The secrets in the entry, and in the files that it names.
    pub entry_leaks: Vec<Leak>,
    /// The client's settings that turn its prompts off. These are not the decisions that `approve` records.
    pub approvals: Vec<Approval>,
    pub tool_filter: ToolFilter,
    /// The OAuth scopes that the entry asks for.
    pub scopes: Option<Vec<String>>,
    /// The folders of this machine whose paths may appear in the entry.
    pub folders: Vec<MachineValue>,
    /// The startup timeout that the entry sets.
    pub start_limit: Option<std::time::Duration>,
    pub wrapper: Option<crate::guard::Wrapper>,
    pub guard: Option<crate::guard::GuardArguments>,
}

/// What a server offers, and what was seen while it ran. It is empty for a server that was not listed.
#[derive(Debug, Default)]
pub struct Listing {
    /// The variables that name the caches from which a confined launcher started it.
    pub caches: std::collections::BTreeMap<String, String>,
    pub catalog: Option<Catalog>,
    /// The secrets in the catalog.
    pub leaks: Vec<Leak>,
    pub transport: Option<Transport>,
    /// The catalogs that the server listed under other conditions, such as to another client.
    pub variants: Vec<CatalogVariant>,
    /// A second listing under our own client name. It shows what changes from one start to the next.
    pub relisted: Option<Catalog>,
    /// The machine-specific values that the server was started with. Its definitions may repeat them.
    pub machine_values: Vec<MachineValue>,
    pub started: Option<crate::Started>,
    /// The packages of the entry, each with the release that ran.
    pub packages: Vec<Package>,
}

/// The plugin or extension that provides a server.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Plugin {
    /// The id by which the client's settings enable the plugin, such as `notes@acme`.
    pub id: String,
    /// The name in the plugin's manifest.
    pub name: String,
    pub folder: PathBuf,
}

/// What was read of a server's code.
#[derive(Debug)]
pub struct Code {
    pub files: usize,
    pub handlers: usize,
    /// What each tool does whose code was followed to its end, by its name.
    pub tools: std::collections::BTreeMap<String, Conduct>,
    /// The listed tools that are not among those.
    pub not_followed: Vec<String>,
    /// The acts of each tool that a source rule reports as a flaw, with the highest severity.
    pub flaws: std::collections::BTreeMap<String, std::collections::BTreeMap<Act, Severity>>,
    /// Whether every file that may be part of the server was read as it runs, and not through a source map.
    pub is_whole: bool,
    /// Whether the catalog was extracted from the code. The running server may list more.
    pub gives_catalog: bool,
    pub dependencies: Vec<crate::Package>,
    /// A short description of each part of the code that was not read.
    pub not_read: Vec<String>,
}

/// What the code of one tool does.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Conduct {
    pub acts: std::collections::BTreeSet<Act>,
    /// The hosts that it contacts under default settings.
    pub hosts: std::collections::BTreeSet<String>,
    /// The parameters whose values reach code that was not read. An empty name stands for all of them.
    pub passed_on: std::collections::BTreeSet<String>,
}

impl Conduct {
    /// Adds what another handler of the same tool does.
    pub fn add(&mut self, other: Self) {
        self.acts.extend(other.acts);
        self.hosts.extend(other.hosts);
        self.passed_on.extend(other.passed_on);
    }
}

/// Something that a tool's code was seen to do. A library that it calls may do more.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Act {
    RunsProcess,
    /// It runs a command or code of the caller's choice, by design or through a flaw.
    RunsAnyCommand,
    /// It sends a whole statement of the caller's to a database.
    RunsAnyQuery,
    ReadsFiles,
    WritesFiles,
    /// It requests a host of the caller's choice.
    FetchesAnyUrl,
    /// It requests a host that the code does not spell out.
    ContactsUnknownHost,
}

impl Act {
    pub const ALL: [Self; 7] = [
        Self::RunsProcess,
        Self::RunsAnyCommand,
        Self::RunsAnyQuery,
        Self::ReadsFiles,
        Self::WritesFiles,
        Self::FetchesAnyUrl,
        Self::ContactsUnknownHost,
    ];

    /// Returns the act that the source rule `rule` reports as a flaw.
    pub fn reported_by(rule: RuleId) -> Option<Self> {
        match rule.as_str() {
            "argument-to-shell" | "argument-to-code" => Some(Self::RunsAnyCommand),
            "argument-to-url" => Some(Self::FetchesAnyUrl),
            _ => None,
        }
    }

    /// Describes the act with the code as its subject.
    pub fn words(self) -> &'static str {
        match self {
            Self::RunsProcess => "starts other programs",
            Self::RunsAnyCommand => "runs a command or code of the caller's choice",
            Self::RunsAnyQuery => "sends the caller's whole statement to a database",
            Self::ReadsFiles => "reads files",
            Self::WritesFiles => "writes files",
            Self::FetchesAnyUrl => "requests a host of the caller's choice",
            Self::ContactsUnknownHost => "contacts hosts that it does not spell out",
        }
    }
}

/// A value that differs from machine to machine.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MachineValue {
    /// The name is `cwd`, `home`, `timezone`, a relative path, or a variable such as `$TOKEN`.
    pub name: String,
    pub value: String,
    pub kind: MachineValueKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum MachineValueKind {
    Zone,
    /// A folder whose path may appear in the entry.
    Folder,
    /// A folder that is known only once the server has started.
    StartFolder,
    Setting,
}

/// The catalog that a server lists under other conditions, such as to another client.
#[derive(Debug)]
pub struct CatalogVariant {
    /// Describes the conditions in a finding's message, as in "right after it starts".
    pub label: &'static str,
    pub catalog: Catalog,
    /// Whether the server later announced a change. A harmless difference is then not reported.
    pub is_outdated: bool,
}

impl Server {
    pub fn new(entry: ServerEntry) -> Self {
        Self { entry, listing: Listing::default(), code: None, program: None }
    }

    pub fn transport(&self) -> Option<Transport> {
        self.listing.transport.or(self.declared_transport)
    }

    /// Returns the secrets in the server's entry and in its catalog.
    pub fn leaks(&self) -> impl Iterator<Item = &Leak> + Clone {
        self.entry_leaks.iter().chain(&self.listing.leaks)
    }

    /// Returns the values that would be different on another machine.
    pub fn machine_values(&self) -> impl Iterator<Item = &MachineValue> {
        self.folders.iter().chain(&self.listing.machine_values)
    }

    /// Returns the server's packages. If it was started, they include the releases that ran.
    pub fn packages(&self) -> &[Package] {
        if self.listing.packages.is_empty() { &self.launch.packages } else { &self.listing.packages }
    }

    /// Returns the outermost package that is downloaded to start the server.
    pub fn package(&self) -> Option<&Package> {
        self.packages().iter().find(|package| !package.extra)
    }
}

impl ServerEntry {
    pub fn new(name: &str, place: Place, scope: Scope) -> Self {
        Self {
            name: Self::name_of(name).to_owned(),
            place,
            client: None,
            scope,
            project: None,
            plugin: None,
            declared_transport: None,
            disabled: false,
            meant_to_be_disabled: false,
            connection: Connection::None,
            launch: Launch::default(),
            entry_leaks: Vec::new(),
            approvals: Vec::new(),
            tool_filter: ToolFilter::default(),
            scopes: None,
            folders: Vec::new(),
            start_limit: None,
            wrapper: None,
            guard: None,
        }
    }

    /// Shortens a very long server name, because every finding repeats it.
    pub fn name_of(written: &str) -> &str {
        const MAX_NAME_BYTES: usize = 256;
        &written[..written.floor_char_boundary(MAX_NAME_BYTES)]
    }

    pub fn source(&self) -> crate::SourceId {
        self.place.source
    }

    /// Returns the folder of the stored secrets that are filled in when the server starts.
    pub fn secret_folder(&self) -> Option<&str> {
        self.wrapper.as_ref()?.secrets.as_deref()
    }

    /// Returns what the server's guard enforces, if it has one and its policy is known.
    pub fn enforced(&self) -> Option<&crate::guard::Enforced> {
        self.guard.as_ref()?.enforced.as_ref()
    }

    /// Returns the sandbox in which its guard runs it.
    pub fn sandbox(&self) -> Option<&crate::guard::EnforcedSandbox> {
        self.enforced()?.sandbox.as_ref()
    }

    /// Whether its guard confines it. It is `None` unless a working guard starts it directly on this machine.
    pub fn is_confined(&self) -> Option<bool> {
        let is_local = matches!(self.connection, Connection::Command(_)) && !self.launch.in_container;
        let is_known =
            self.guard.as_ref().is_some_and(|guard| guard.enforced.is_some() || guard.only_records);
        (is_local && is_known).then(|| self.sandbox().is_some())
    }

    /// Whether the client calls some tool of this server without asking the user.
    pub fn is_unprompted(&self) -> bool {
        self.approvals.iter().any(|approval| approval.covers != crate::Approved::ProjectServers)
    }
}

/// Whose config defines a server. A project's config may have been written by someone else.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Scope {
    Project,
    User,
    System,
    /// The server was named on the command line, as a URL, a command, a package or a saved catalog.
    Direct,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Transport {
    Stdio,
    Http,
    Sse,
    Ws,
}

impl Transport {
    pub fn name(self) -> &'static str {
        match self {
            Self::Stdio => "stdio",
            Self::Http => "http",
            Self::Sse => "sse",
            Self::Ws => "ws",
        }
    }
}

/// How to reach a server. Variable references are not expanded yet.
#[derive(Debug)]
pub enum Connection {
    Command(Command),
    Endpoint(Endpoint),
    /// The file describes the server without saying how to start it. The text says why.
    Described(&'static str),
    /// A saved catalog.
    None,
}

impl Connection {
    /// Returns the words of the command, or the URL as the only word.
    pub fn words(&self) -> &[Word] {
        match self {
            Self::Command(command) => &command.words,
            Self::Endpoint(endpoint) => std::slice::from_ref(&endpoint.url),
            Self::Described(_) | Self::None => &[],
        }
    }

    /// Returns the environment variables of a command, or the headers of a URL.
    pub fn settings(&self) -> &[Variable] {
        match self {
            Self::Command(command) => &command.env,
            Self::Endpoint(endpoint) => &endpoint.headers,
            Self::Described(_) | Self::None => &[],
        }
    }
}

#[derive(Debug, Default)]
pub struct Command {
    /// The program, then its arguments.
    pub words: Vec<Word>,
    pub env: Vec<Variable>,
    /// Values from the entry's `envFile`, which `env` overrides.
    pub env_from_file: Vec<Variable>,
    /// The names in an `envFile` that `--fix` wrote, which count as the entry's own variables.
    pub stored_names: Vec<String>,
    /// The names of the variables that are passed on from the user's environment.
    pub forwarded: Vec<String>,
    pub cwd: Option<Word>,
}

#[derive(Debug)]
pub struct Endpoint {
    pub url: Word,
    pub headers: Vec<Variable>,
    /// Each item is a header's name, the prefix of its value, and the variable that holds the rest of the value.
    pub headers_from_env: Vec<(String, &'static str, String)>,
    /// The variables that the entry defines for use in its own references.
    pub env: Vec<Variable>,
}

/// An environment variable or a header.
#[derive(Clone, Debug)]
pub struct Variable {
    pub name: String,
    pub value: Word,
}

/// The tools that a client's config hides from the model.
#[derive(Debug, Default)]
pub struct ToolFilter {
    pub only: Option<Vec<String>>,
    pub except: Vec<String>,
}

impl ToolFilter {
    pub fn shows(&self, tool: &str) -> bool {
        let names = |list: &[String]| list.iter().any(|name| mcpwarrant_document::text::glob(name, tool));
        self.only.as_deref().is_none_or(names) && !names(&self.except)
    }

    pub fn hides_all(&self) -> bool {
        self.only.as_ref().is_some_and(Vec::is_empty) || self.except.iter().any(|name| name == "*")
    }
}
