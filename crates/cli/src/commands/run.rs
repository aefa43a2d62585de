//! `run`: starts or reaches one server with the secrets that `scan --fix` took out of its entry.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use anyhow::{Context, Result};
use mcpwarrant_clients::{Host, secret_store};
use mcpwarrant_guard::Settings;
use mcpwarrant_guard::proxy::{self, Credentials, Front, Journal, Remote, Upstream};
use mcpwarrant_model::Process;
use mcpwarrant_model::report::Outcome;

use crate::error::{Error, secret_in};
use crate::processes;

pub(crate) const REMOTE: &str = "Servers at a URL";

#[derive(clap::Args)]
#[command(
    group = clap::ArgGroup::new("server").required(true),
    after_help = "`mcpwarrant scan --fix` writes entries that start this way."
)]
pub(crate) struct Arguments {
    /// A server to reach
    #[arg(value_name = "URL", group = "server")]
    url: Option<String>,

    /// A server to start
    #[arg(last = true, value_name = "COMMAND", group = "server")]
    command: Vec<String>,

    /// Fill in each [secret:NAME] in the arguments and variables from the file NAME in this folder
    #[arg(long, value_name = "FOLDER")]
    secrets: PathBuf,

    /// Send the bearer token in this variable
    #[arg(long, value_name = "VAR", conflicts_with = "command", help_heading = REMOTE)]
    token_env: Option<String>,

    #[command(flatten)]
    remote: RemoteFlags,
}

/// The flags for a server at a URL that `guard` has too.
#[derive(clap::Args)]
#[group(skip)]
pub(crate) struct RemoteFlags {
    /// Send this header, with the value of the variable VAR or of its own name; can be repeated
    #[arg(long, value_name = "HEADER[=VAR]", requires = "url", help_heading = REMOTE)]
    header_env: Vec<String>,

    /// Speak HTTP+SSE to it from the start
    #[arg(long, requires = "url", help_heading = REMOTE)]
    sse: bool,
}

impl RemoteFlags {
    pub(crate) fn url_options(&self, token_variable: Option<String>) -> UrlOptions {
        let header = |text: &String| {
            let (header, variable) = text.split_once('=').unwrap_or((text, text));
            (header.to_owned(), variable.to_owned())
        };
        UrlOptions { headers: self.header_env.iter().map(header).collect(), token_variable, is_sse: self.sse }
    }
}

pub(crate) fn run(Arguments { url, command, secrets, token_env, remote }: Arguments) -> Result<Outcome> {
    let mut host = Host::current().context("cannot find the working directory")?;
    let is_url = url.is_some();
    let mut words = url.map_or(command, |url| vec![url]);
    fill(&secrets, &mut words, &mut host)?;
    if !is_url {
        std::process::exit(start_command(&words, &host)?);
    }
    let has_held = relay_url(&words[0], &remote.url_options(token_env), &host)?;
    Ok(if has_held { Outcome::Passed } else { Outcome::Incomplete })
}

/// Fills in each `[secret:NAME]` in `words` and in the variables of `host`, from `folder`.
pub(crate) fn fill(folder: &Path, words: &mut [String], host: &mut Host) -> Result<(), Error> {
    let folder = host.absolute(folder);
    for text in words.iter_mut().chain(host.variables.values_mut()) {
        *text = secret_store::fill(text, &folder, &mut Vec::new()).map_err(|why| Error::usage(&why))?;
    }
    Ok(())
}

/// Runs `words` with the variables of `host`, and returns its exit code. On Unix it takes the place of this
/// process, so that its client sees no difference.
pub(crate) fn start_command(words: &[String], host: &Host) -> Result<i32, Error> {
    let (name, arguments) = words.split_first().ok_or_else(|| Error::usage("name a command after `--`"))?;
    // Some clients expand `~` in a command, and not in its arguments.
    let in_home = name
        .strip_prefix("~/")
        .zip(host.home.as_ref())
        .map(|(rest, home)| home.join(rest).display().to_string());
    let process = Process {
        name: in_home.unwrap_or(name.clone()),
        arguments: Vec::new(),
        env: host.variables.clone(),
        cwd: host.cwd.clone(),
    };
    let mut command =
        Command::new(mcpwarrant_wire::locate(&process).map_err(|gap| Error::usage(&gap.reason))?);
    command.args(arguments).envs(&host.variables);
    #[cfg(unix)]
    let outcome: std::io::Result<std::process::ExitStatus> =
        Err(std::os::unix::process::CommandExt::exec(&mut command));
    #[cfg(not(unix))]
    let outcome = command.status();
    outcome
        .map(|status| status.code().unwrap_or(1))
        .map_err(|error| Error::usage(&format!("`{name}` did not start: {error}")))
}

/// How to reach a server at a URL.
#[derive(Debug, Default)]
pub(crate) struct UrlOptions {
    /// Each header, with the variable that holds its value.
    pub headers: Vec<(String, String)>,
    /// The variable that holds a bearer token.
    pub token_variable: Option<String>,
    pub is_sse: bool,
}

impl UrlOptions {
    /// The headers of `--header-env`, with their values.
    pub(crate) fn header_values(&self, host: &Host) -> Result<Vec<(String, String)>, Error> {
        let each = |(header, variable): &(String, String)| {
            let value = host.variable(variable);
            let value = value
                .ok_or_else(|| Error::usage(&format!("--header-env names `{variable}`, which is not set")))?;
            Ok((header.clone(), value.trim().to_owned()))
        };
        self.headers.iter().map(each).collect()
    }
}

/// Passes messages between our standard streams and `url`, with no rules. Tells whether the server held out.
pub(crate) fn relay_url(url: &str, url_options: &UrlOptions, host: &Host) -> Result<bool, Error> {
    let mut headers = url_options.header_values(host)?;
    let token = secret_in(url_options.token_variable.as_deref(), "--token-env", host)?;
    headers.extend(token.map(|token| ("Authorization".to_owned(), format!("Bearer {token}"))));
    // An error must not repeat them.
    let values = headers.iter().flat_map(|(_, value)| value.split(' ').next_back());
    let secrets = values.chain(mcpwarrant_redact::secret::private_parts(url)).map(str::to_owned).collect();
    let credentials = Credentials { headers, secrets };
    let remote = Remote::new(url, url_options.is_sse, move |_| Ok(credentials.clone()))
        .map_err(|why| Error::usage(&why))?;
    let name =
        url::Url::parse(url).ok().and_then(|url| url.host_str().map(str::to_owned)).unwrap_or_default();
    let running = proxy::run(
        Settings::new(&name).monitor(true),
        Upstream::Remote(Arc::new(remote)),
        Front::Stdio,
        Journal::none(),
    );
    Ok(processes::wait_for(running)??)
}
