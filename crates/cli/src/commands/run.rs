//! `run` starts or connects to one server, with the secrets that `scan --fix` moved out of its config entry.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use mcpwarrant_clients::{Host, secret_store};
use mcpwarrant_guard::Settings;
use mcpwarrant_guard::proxy::{self, ClientTransport, Credentials, Recorder, Remote, Upstream};
use mcpwarrant_model::Process;
use mcpwarrant_model::report::Outcome;

use crate::credentials::{authorization_header, secret_in};
use crate::processes;

pub(crate) const REMOTE: &str = "Servers at a URL";

#[derive(clap::Args)]
#[command(
    group = clap::ArgGroup::new("server").required(true),
    after_help = "`mcpwarrant scan --fix` writes config entries that use this command."
)]
pub(crate) struct Arguments {
    /// The URL of a remote server
    #[arg(value_name = "URL", group = "server")]
    url: Option<String>,

    /// The command that starts a server
    #[arg(last = true, value_name = "COMMAND", group = "server")]
    command: Vec<String>,

    /// Replace each [secret:NAME] in arguments and variables with the secret NAME that is stored for this folder
    #[arg(long, value_name = "FOLDER")]
    secrets: PathBuf,

    /// Send the bearer token in this environment variable
    #[arg(long, value_name = "VAR", conflicts_with = "command", help_heading = REMOTE)]
    token_env: Option<String>,

    #[command(flatten)]
    remote: RemoteFlags,
}

/// The flags for a remote server, which `guard` shares.
#[derive(clap::Args)]
#[group(skip)]
pub(crate) struct RemoteFlags {
    /// Send this header, with the value of the environment variable VAR (or HEADER); can be repeated
    #[arg(long, value_name = "HEADER[=VAR]", requires = "url", help_heading = REMOTE)]
    header_env: Vec<String>,

    /// Use the older HTTP+SSE transport without trying Streamable HTTP first
    #[arg(long, requires = "url", help_heading = REMOTE)]
    pub sse: bool,
}

impl RemoteFlags {
    /// Returns the headers of `--header-env` with their values.
    pub(super) fn headers(&self, host: &Host) -> Result<Vec<(String, String)>> {
        let header = |text: &String| {
            let (header, variable) = text.split_once('=').unwrap_or((text, text));
            let value = host
                .variable(variable)
                .with_context(|| format!("--header-env names `{variable}`, which is not set"))?;
            Ok((header.to_owned(), value.trim().to_owned()))
        };
        self.header_env.iter().map(header).collect()
    }
}

pub(crate) fn run(arguments: Arguments, mut host: Host) -> Result<Outcome> {
    let Arguments { url, command, secrets, token_env, remote } = arguments;
    let is_url = url.is_some();
    let mut words = url.map_or(command, |url| vec![url]);
    fill(&secrets, &mut words, &mut host)?;
    if !is_url {
        std::process::exit(start_command(&words, &host)?);
    }
    relay_url(&words[0], &remote, token_env.as_deref(), &host)
}

/// Replaces each `[secret:NAME]` in `words` and in the variables of `host` with that secret from `folder`.
pub(crate) fn fill(folder: &Path, words: &mut [String], host: &mut Host) -> Result<()> {
    let (folder, keychain) = (host.absolute(folder), host.keychain());
    for text in words.iter_mut().chain(host.variables.values_mut()) {
        *text = secret_store::fill(text, &folder, &keychain, None, &mut host.filled_secrets)
            .map_err(|why| anyhow!(why))?;
    }
    Ok(())
}

/// Runs `words` with the variables of `host`, and returns its exit code. On Unix it takes the place of this
/// process, so that its client sees no difference.
fn start_command(words: &[String], host: &Host) -> Result<i32> {
    let (name, arguments) = words.split_first().context("name a command after `--`")?;
    // Some clients expand `~` in a command, and not in its arguments.
    let in_home = name.strip_prefix("~/").zip(host.home.as_ref());
    let program = in_home.map_or(name.clone(), |(rest, home)| home.join(rest).display().to_string());
    let process =
        Process { name: program, arguments: Vec::new(), env: host.variables.clone(), cwd: host.cwd.clone() };
    let mut command = Command::new(mcpwarrant_wire::locate(&process).map_err(|gap| anyhow!(gap.reason))?);
    command.args(arguments).envs(&host.variables);
    #[cfg(unix)]
    let outcome: std::io::Result<std::process::ExitStatus> =
        Err(std::os::unix::process::CommandExt::exec(&mut command));
    #[cfg(not(unix))]
    let outcome = command.status();
    Ok(outcome.with_context(|| format!("`{name}` did not start"))?.code().unwrap_or(1))
}

/// Passes messages between stdio and `url` without checking them.
fn relay_url(url: &str, flags: &RemoteFlags, token_variable: Option<&str>, host: &Host) -> Result<Outcome> {
    let mut headers = flags.headers(host)?;
    headers.extend(secret_in(token_variable, "--token-env", host)?.as_deref().map(authorization_header));
    // These values are masked in error messages.
    let values = headers.iter().flat_map(|(_, value)| value.split(' ').next_back());
    let secrets = values.chain(mcpwarrant_redact::secret::private_parts(url)).map(str::to_owned).collect();
    let credentials = Credentials { headers, secrets };
    let remote = Remote::new(url, flags.sse, move |_| Ok(credentials.clone())).map_err(|why| anyhow!(why))?;
    let name =
        url::Url::parse(url).ok().and_then(|url| url.host_str().map(str::to_owned)).unwrap_or_default();
    let (settings, upstream) = (Settings::new(&name).monitor(true), Upstream::Remote(Arc::new(remote)));
    let ended_well =
        processes::wait_for(proxy::run(settings, upstream, ClientTransport::Stdio, Recorder::none()))??;
    Ok(if ended_well { Outcome::Passed } else { Outcome::Incomplete })
}
