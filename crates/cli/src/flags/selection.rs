//! The flags that choose servers and say how to reach them. They are resolved into a [`Selection`].

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use mcpwarrant_sandbox::HostPattern;

use crate::selection::{Choice, Model, Owner, Selection};
use crate::target::Target;

const TARGETS: &str =
    "A config, a saved catalog, a folder, `-` for stdin, a URL, `npm:NAME@VERSION` or `pypi:NAME==VERSION`";
const EVERYWHERE: &str = "every client's configs for this project, this user and this system";
const MAX_TIMEOUT_SECONDS: f64 = 86_400.0;

#[derive(clap::Args)]
#[group(skip)]
pub(crate) struct ServerFlags {
    #[arg(value_name = "TARGET", help = format!("{TARGETS} [default: {EVERYWHERE}]"))]
    targets: Vec<OsString>,

    /// The command that starts a server
    #[arg(last = true, value_name = "COMMAND")]
    command: Vec<String>,

    /// Use only the server with this name; can be repeated
    #[arg(long = "server", value_name = "NAME")]
    servers: Vec<String>,

    /// The name to give the server when the target is a URL, a command, a package or a saved catalog
    #[arg(long)]
    name: Option<String>,

    /// Use this policy [default: the nearest mcpwarrant.toml]
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,

    /// Ignore the policy, for example in a project that you do not trust
    #[arg(long, conflicts_with = "policy")]
    no_policy: bool,

    /// Start or contact configured servers and packages to list their tools; no tool is called
    #[arg(long, help_heading = "Live servers")]
    connect: bool,

    /// How long to wait for start-up and for each request
    #[arg(long, value_name = "SECONDS", default_value = "60", value_parser = seconds, help_heading = "Live servers")]
    timeout: Duration,

    /// Let sandboxed servers reach this host (`NAME` or `*.DOMAIN`, with an optional `:PORT`); can be repeated
    #[arg(long = "allow-host", value_name = "HOST", value_delimiter = ',', help_heading = "Live servers")]
    allowed_hosts: Vec<HostPattern>,

    /// Run all servers, or the named ones, without a sandbox and with your full rights
    #[arg(long, value_name = "NAME", num_args = 0..=1, require_equals = true, value_delimiter = ',', help_heading = "Live servers")]
    no_sandbox: Option<Vec<String>>,

    /// Answer yes to every question, except whether to run a server without a sandbox
    #[arg(long, short, help_heading = "Live servers")]
    yes: bool,

    /// Read a bearer token from this environment variable, and send it to the URL target
    #[arg(long, value_name = "VAR", help_heading = "Live servers")]
    token_env: Option<String>,

    /// Use the login that `login --as` stored under this name
    #[arg(long = "as", value_name = "ACTOR", conflicts_with = "token_env", help_heading = "Live servers")]
    actor: Option<String>,

    /// Pass this environment variable to the command or package target; can be repeated
    #[arg(long = "env", value_name = "VAR", help_heading = "Live servers")]
    forwarded: Vec<String>,
}

impl From<ServerFlags> for Selection {
    fn from(arguments: ServerFlags) -> Self {
        let command = Some(arguments.command).filter(|words| !words.is_empty()).map(Target::Command);
        Self {
            targets: arguments.targets.into_iter().map(Target::from).chain(command).collect(),
            servers: arguments.servers,
            name: arguments.name,
            token_variable: arguments.token_env,
            actor: arguments.actor,
            forwarded: arguments.forwarded,
            connect: arguments.connect,
            timeout: arguments.timeout,
            unconfined: arguments.no_sandbox,
            allowed_hosts: arguments.allowed_hosts,
            assume_yes: arguments.yes,
            policy: policy(arguments.policy, arguments.no_policy),
            lockfile: Choice::None,
            ..Self::default()
        }
    }
}

/// The server flags of the commands that work on one lockfile.
#[derive(clap::Args)]
#[group(skip)]
#[command(mut_args = for_lockfile)]
pub(crate) struct LockfileFlags {
    /// Use your own servers and your own lockfile, not the project's
    #[arg(long)]
    user: bool,

    /// Use this lockfile [default: the nearest mcpwarrant.lock]
    #[arg(long, value_name = "FILE")]
    lockfile: Option<PathBuf>,

    #[command(flatten)]
    selection: ServerFlags,
}

fn for_lockfile(argument: clap::Arg) -> clap::Arg {
    match argument.get_id().as_str() {
        "targets" => argument.help(format!("{TARGETS} [default: this project's configs]")),
        "connect" => argument.help("Start a package target; other servers are listed without this flag"),
        _ => argument,
    }
}

impl From<LockfileFlags> for Selection {
    fn from(LockfileFlags { user, lockfile, selection }: LockfileFlags) -> Self {
        let owner = Some(if user { Owner::User } else { Owner::Project });
        Self { owner, lockfile: lockfile.map_or(Choice::Nearest, Choice::Named), ..selection.into() }
    }
}

/// The flags that add source code and advisories to what is checked.
#[derive(clap::Args)]
#[group(skip)]
pub(crate) struct CodeFlags {
    /// Analyse the server's code in this folder or file, or with no PATH the code of each package target; the code is not run
    #[arg(long, value_name = "PATH", num_args = 0..=1, default_missing_value = "")]
    source: Vec<OsString>,

    /// With --source, read tests, examples and vendored code too
    #[arg(long, requires = "source")]
    all_files: bool,

    /// Add advisories from an OSV file, folder or zip; can be repeated
    #[arg(long, value_name = "PATH")]
    advisories: Vec<PathBuf>,
}

impl CodeFlags {
    pub(crate) fn add_to(self, selection: &mut Selection) {
        selection.advisories = self.advisories;
        selection.code.all_files = self.all_files;
        for source in self.source {
            match Target::from(source.clone()) {
                _ if source.is_empty() => selection.code.packages = true,
                package @ Target::Package(_) => {
                    selection.code.packages = true;
                    selection.targets.push(package);
                }
                _ => selection.code.paths.push(source.into()),
            }
        }
    }
}

pub(crate) const MODEL: &str = "A model's opinion";

/// The flags that name a model.
#[derive(clap::Args)]
#[group(skip)]
pub(crate) struct ModelFlags {
    /// Ask the model at this OpenAI-compatible endpoint for a second opinion on each definition; secrets are masked
    #[arg(long, value_name = "URL", requires = "model", value_parser = endpoint, help_heading = MODEL)]
    judge: Option<url::Url>,

    /// The model's name at that endpoint
    #[arg(long, value_name = "NAME", requires = "judge", help_heading = MODEL)]
    model: Option<String>,

    /// Read the endpoint's API key from this environment variable
    #[arg(long, value_name = "VAR", requires = "judge", help_heading = MODEL)]
    judge_token_env: Option<String>,
}

impl ModelFlags {
    pub(crate) fn model(self) -> Option<Model> {
        Some(Model { url: self.judge?, name: self.model?, token_variable: self.judge_token_env })
    }
}

fn endpoint(text: &str) -> Result<url::Url, &'static str> {
    text.parse::<url::Url>()
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https"))
        .ok_or("expected a URL such as `http://localhost:11434/v1`")
}

pub(crate) fn policy(named: Option<PathBuf>, is_ignored: bool) -> Choice {
    named.map_or(if is_ignored { Choice::None } else { Choice::Nearest }, Choice::Named)
}

pub(crate) fn seconds(text: &str) -> Result<Duration, String> {
    let seconds = text.parse().ok().filter(|seconds| *seconds > 0.0 && *seconds <= MAX_TIMEOUT_SECONDS);
    seconds
        .map(Duration::from_secs_f64)
        .ok_or_else(|| format!("expected a number above 0, and at most {MAX_TIMEOUT_SECONDS}"))
}
