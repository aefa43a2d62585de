//! The targets and flags that every command with a target shares.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use mcpwarrant_sandbox::HostPattern;

use crate::selection::{Choice, Model, Owner, Selection};
use crate::target::Target;

const TARGETS: &str =
    "A config, a saved catalog, a folder, `-`, a URL, `npm:NAME@VERSION` or `pypi:NAME==VERSION`";
const EVERYWHERE: &str = "every client's configs for this project, this user and this system";
const LONGEST_TIMEOUT: f64 = 86_400.0;

#[derive(clap::Args)]
#[group(skip)]
pub(crate) struct Arguments {
    #[arg(value_name = "TARGET", help = format!("{TARGETS} [default: {EVERYWHERE}]"))]
    targets: Vec<OsString>,

    /// A server to start
    #[arg(last = true, value_name = "COMMAND")]
    command: Vec<String>,

    /// Keep only the server of this name; can be repeated
    #[arg(long = "server", value_name = "NAME")]
    servers: Vec<String>,

    /// Name the server of a URL, a command, a package or a saved catalog
    #[arg(long)]
    name: Option<String>,

    /// Use this policy [default: the nearest mcpwarrant.toml]
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,

    /// Ignore the policy, as for a stranger's project
    #[arg(long, conflicts_with = "policy")]
    no_policy: bool,

    /// Start or contact the servers of configs and packages, and list their tools; none is called
    #[arg(long, help_heading = "Live servers")]
    connect: bool,

    /// How long to wait for start-up and for each request
    #[arg(long, value_name = "SECONDS", default_value = "60", value_parser = seconds, help_heading = "Live servers")]
    timeout: Duration,

    /// Let confined servers reach this host: `NAME`, `*.DOMAIN` or either with `:PORT`; can be repeated
    #[arg(long = "allow-host", value_name = "HOST", value_delimiter = ',', help_heading = "Live servers")]
    allowed_hosts: Vec<HostPattern>,

    /// Run servers unconfined, with your full rights: all, or those named
    #[arg(long, value_name = "NAME", num_args = 0..=1, require_equals = true, value_delimiter = ',', help_heading = "Live servers")]
    no_sandbox: Option<Vec<String>>,

    /// Answer yes to every question but whether to run a server unconfined
    #[arg(long, short, help_heading = "Live servers")]
    yes: bool,

    /// Send the bearer token in this variable to the URL target
    #[arg(long, value_name = "VAR", help_heading = "Live servers")]
    token_env: Option<String>,

    /// Use the login that `login --as` stored under this name
    #[arg(long = "as", value_name = "ACTOR", conflicts_with = "token_env", help_heading = "Live servers")]
    actor: Option<String>,

    /// Pass this variable on to the command or package target; can be repeated
    #[arg(long = "env", value_name = "VAR", help_heading = "Live servers")]
    forwarded: Vec<String>,
}

impl From<Arguments> for Selection {
    fn from(arguments: Arguments) -> Self {
        let command = Some(arguments.command).filter(|words| !words.is_empty()).map(Target::Command);
        Self {
            targets: arguments.targets.into_iter().map(Target::from).chain(command).collect(),
            servers: arguments.servers,
            name: arguments.name,
            token_variable: arguments.token_env,
            actor: arguments.actor,
            forwarded: arguments.forwarded,
            reading: <_>::default(),
            allow_empty: false,
            check_cloaking: false,
            connect: arguments.connect,
            timeout: arguments.timeout,
            unconfined: arguments.no_sandbox,
            allowed_hosts: arguments.allowed_hosts,
            assume_yes: arguments.yes,
            policy: policy(arguments.policy, arguments.no_policy),
            lockfile: Choice::None,
            judge: None,
            owner: None,
        }
    }
}

/// The same, for the commands that work on one lockfile.
#[derive(clap::Args)]
#[group(skip)]
#[command(mut_args = for_lockfile)]
pub(crate) struct Locked {
    /// Use your own servers and your own lockfile, not the project's
    #[arg(long)]
    user: bool,

    /// Use this lockfile [default: the nearest mcpwarrant.lock]
    #[arg(long, value_name = "FILE")]
    lockfile: Option<PathBuf>,

    #[command(flatten)]
    selection: Arguments,
}

fn for_lockfile(argument: clap::Arg) -> clap::Arg {
    match argument.get_id().as_str() {
        "targets" => argument.help(format!("{TARGETS} [default: this project's configs]")),
        "connect" => argument.help("Start a package target; all other servers are listed anyway"),
        _ => argument,
    }
}

impl From<Locked> for Selection {
    fn from(Locked { user, lockfile, selection }: Locked) -> Self {
        let owner = Some(if user { Owner::User } else { Owner::Project });
        Self { owner, lockfile: lockfile.map_or(Choice::Nearest, Choice::Named), ..selection.into() }
    }
}

/// The flags that add a server's code.
#[derive(clap::Args)]
#[group(skip)]
pub(crate) struct Code {
    /// Review the server code in this folder or file, or with no path that of the package targets; none is run
    #[arg(long, value_name = "PATH", num_args = 0..=1, default_missing_value = "")]
    source: Vec<OsString>,

    /// With --source, read tests, examples and vendored code too
    #[arg(long, requires = "source")]
    all_files: bool,
}

impl Code {
    pub(crate) fn add_to(self, selection: &mut Selection) {
        selection.reading.all_files = self.all_files;
        for source in self.source {
            match Target::from(source.clone()) {
                _ if source.is_empty() => selection.reading.packages = true,
                package @ Target::Package(_) => {
                    selection.reading.packages = true;
                    selection.targets.push(package);
                }
                _ => selection.reading.paths.push(source.into()),
            }
        }
    }
}

const MODEL: &str = "A model's opinion";

/// The flags that name a model.
#[derive(clap::Args)]
#[group(skip)]
pub(crate) struct Judge {
    /// Send the definitions, masked, to this OpenAI-compatible endpoint for a second opinion
    #[arg(long, value_name = "URL", requires = "model", value_parser = endpoint, help_heading = MODEL)]
    judge: Option<url::Url>,

    /// The model's name at that endpoint
    #[arg(long, value_name = "NAME", requires = "judge", help_heading = MODEL)]
    model: Option<String>,

    /// Send it the key in this variable
    #[arg(long, value_name = "VAR", requires = "judge", help_heading = MODEL)]
    judge_token_env: Option<String>,
}

impl Judge {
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
    let seconds = text.parse().ok().filter(|seconds| *seconds > 0.0 && *seconds <= LONGEST_TIMEOUT);
    seconds
        .map(Duration::from_secs_f64)
        .ok_or_else(|| format!("expected a number above 0, and at most {LONGEST_TIMEOUT}"))
}

/// Splits a command line as a Unix shell would, except that on Windows a backslash is part of a path.
pub(crate) fn split_line(line: &str) -> Option<Vec<String>> {
    if !cfg!(windows) {
        return shlex::split(line);
    }
    // No argument can hold a NUL, so it can stand in for the backslash.
    let words = shlex::split(&line.replace('\\', "\0"))?;
    Some(words.iter().map(|word| word.replace('\0', "\\")).collect())
}

/// What `split_line` reads as `words`.
pub(crate) fn join_line(words: &[String]) -> Result<String, shlex::QuoteError> {
    if !cfg!(windows) {
        return shlex::try_join(words.iter().map(String::as_str));
    }
    Ok(Vec::from_iter(words.iter().map(|word| format!("'{}'", word.replace('\'', r#"'"'"'"#)))).join(" "))
}

#[cfg(test)]
mod tests {
    use super::{join_line, split_line};

    #[test]
    fn a_joined_line_splits_into_the_same_words() {
        let words = [r"C:\Program Files\a.exe", r"\\host\b\", "it's", "\"$c\"", ""].map(str::to_owned);
        assert_eq!(split_line(&join_line(&words).unwrap()).unwrap(), words);
    }
}
