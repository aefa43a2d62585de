mod install;
mod known_secrets;
mod log;
mod logins;
mod prepare;
mod state;
mod undo;
mod wrap;

use std::io::{IsTerminal, Write};
use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use mcpwarrant_clients::Host;
use mcpwarrant_model::Redactor;
use mcpwarrant_model::report::Outcome;
use prepare::Guarding;

use super::run::{REMOTE, RemoteFlags};
use crate::flags::selection::split_line;
use crate::selection::{Choice, Selection};
use crate::target::Target;

#[derive(clap::Args)]
#[command(
    args_conflicts_with_subcommands = true,
    subcommand_negates_reqs = true,
    disable_help_subcommand = true,
    subcommand_value_name = "STEP",
    subcommand_help_heading = "Steps",
    after_help = "Start with `mcpwarrant guard install`, which puts a guard in front of each server of this project."
)]
pub(crate) struct Command {
    #[command(subcommand)]
    step: Option<Step>,

    #[command(flatten)]
    arguments: Arguments,
}

#[derive(clap::Subcommand)]
enum Step {
    /// Put a guard in front of each server of a config
    Install(install::Install),
    /// Take those guards away again
    Uninstall(install::Configs),
    /// Show what each agent has taken in, and which servers are cut off
    Status(state::Status),
    /// Forget what agents have taken in, as for a new conversation
    Clear(state::Clear),
    /// Refuse every message to and from a server, at once and in every client
    Cut(state::Named),
    /// Let a server that was cut off through again
    Resume(state::Named),
    /// Forget the catalog that was remembered for a server with no lockfile
    Forget(state::Named),
    /// Verify the audit log's chain, and summarise it
    Log(log::Arguments),
}

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("server").required(true))]
struct Arguments {
    /// A server to reach
    #[arg(value_name = "URL", group = "server", value_parser = url)]
    url: Option<String>,

    /// A server to start
    #[arg(last = true, value_name = "COMMAND", group = "server")]
    command: Vec<String>,

    /// Decide for a program that has both transports itself, as the TypeScript package does
    #[arg(long, group = "server", conflicts_with = "listen")]
    embedded: bool,

    /// The server's name in the lockfile and the policy
    #[arg(long, required = true)]
    name: Option<String>,

    /// Use this lockfile [default: the nearest mcpwarrant.lock, or your own]
    #[arg(long, value_name = "FILE")]
    lockfile: Option<PathBuf>,

    /// Use this policy [default: the nearest mcpwarrant.toml]
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,

    /// Ignore the policy
    #[arg(long, conflicts_with = "policy")]
    no_policy: bool,

    /// Look for both from this folder [default: the working directory]
    #[arg(long, value_name = "FOLDER")]
    project: Option<PathBuf>,

    /// Where your own lockfile, logins and secrets are [default: mcpwarrant in XDG_CONFIG_HOME or ~/.config]
    #[arg(long, value_name = "FOLDER")]
    config_dir: Option<PathBuf>,

    /// Fill in each [secret:NAME] from this folder, as `mcpwarrant run` does
    #[arg(long, value_name = "FOLDER", conflicts_with = "embedded")]
    secrets: Option<PathBuf>,

    #[command(flatten)]
    shared: Shared,

    /// How long to wait for a listing of the guard's own
    #[arg(long, value_name = "SECONDS", default_value = "60", value_parser = crate::flags::selection::seconds)]
    timeout: Duration,

    /// Face clients over HTTP on this port or loopback address, and not over stdio
    #[arg(long, value_name = "ADDRESS", value_parser = loopback)]
    listen: Option<SocketAddr>,

    /// With --listen, serve only clients that send the bearer token in this variable
    #[arg(long, value_name = "VAR", requires = "listen")]
    client_token_env: Option<String>,

    /// Send the bearer token in this variable [default: that of `mcpwarrant login`]
    #[arg(long, value_name = "VAR", help_heading = REMOTE)]
    token_env: Option<String>,

    /// Use the login that `login --as` stored under this name
    #[arg(long = "as", value_name = "ACTOR", conflicts_with_all = ["token_env", "command", "embedded"], help_heading = REMOTE)]
    actor: Option<String>,

    #[command(flatten)]
    remote: RemoteFlags,
}

/// The flags that `install` passes on.
#[derive(clap::Args)]
#[group(skip)]
struct Shared {
    /// Share what was taken in with the guards of this name [default: MCPWARRANT_AGENT, or those that the same client started]
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,

    /// Let everything pass, and only record what would have been done
    #[arg(long)]
    monitor: bool,

    /// Write the audit log here [default: ~/.local/state/mcpwarrant/audit.jsonl]
    #[arg(long, value_name = "FILE")]
    log: Option<PathBuf>,

    /// Log arguments, masked, and not only their digests
    #[arg(long)]
    log_arguments: bool,

    /// Run this, with no shell, on drift and on each refusal, with the log's line on its standard input
    #[arg(long, value_name = "COMMAND", value_parser = hook)]
    alert: Option<String>,
}

fn url(text: &str) -> Result<String, &'static str> {
    matches!(Target::from(std::ffi::OsString::from(text)), Target::Url(_))
        .then(|| text.to_owned())
        .ok_or("expected a URL, or a step such as `install`; a command goes after `--`")
}

fn hook(text: &str) -> Result<String, &'static str> {
    let is_for_a_shell = |word: &String| word.starts_with(['>', '<', '|', '&', ';']);
    let words = split_line(text).filter(|words| !words.is_empty() && !words.iter().any(is_for_a_shell));
    words
        .map(|_| text.to_owned())
        .ok_or("expected a program and its arguments; for a pipe or a redirection, write `sh -c '…'`")
}

fn loopback(text: &str) -> Result<SocketAddr, &'static str> {
    let port = text
        .strip_prefix("localhost:")
        .unwrap_or(text)
        .parse()
        .map(|port| SocketAddr::from((Ipv4Addr::LOCALHOST, port)));
    port.or(text.parse::<SocketAddr>().map_err(drop))
        .ok()
        .filter(|address| address.ip().is_loopback())
        .ok_or("expected a port, or a loopback address such as `127.0.0.1:8080`")
}

fn tell(line: &str) {
    let _ = writeln!(std::io::stderr(), "{line}");
}

pub(crate) fn run(command: Command) -> Result<Outcome> {
    let host = Host::current().context("cannot find the working directory")?;
    match command.step {
        None => stand_guard(command.arguments, host),
        Some(Step::Install(arguments)) => install::install(arguments, &host),
        Some(Step::Uninstall(arguments)) => install::uninstall(arguments, &host),
        Some(Step::Status(arguments)) => state::status(&arguments, &host),
        Some(Step::Clear(arguments)) => state::clear(&arguments, &host),
        Some(Step::Cut(arguments)) => state::cut(&arguments, &host),
        Some(Step::Resume(arguments)) => state::resume(&arguments, &host),
        Some(Step::Forget(arguments)) => state::forget(&arguments, &host),
        Some(Step::Log(arguments)) => log::run(&arguments, &host),
    }
}

fn stand_guard(arguments: Arguments, mut host: Host) -> Result<Outcome> {
    let Arguments { shared, name, listen, embedded, mut url, mut command, .. } = arguments;
    host.config_dir = arguments.config_dir.map(|folder| host.absolute(&folder));
    let words = if url.is_some() { url.as_mut_slice() } else { &mut command };
    let filled = arguments.secrets.map_or(Ok(()), |folder| super::run::fill(&folder, words, &mut host));
    let (host, command) = (&host, Some(command).filter(|words| !words.is_empty()).map(Target::Command));
    let selection = Selection {
        targets: url.map(Target::Url).or(command).into_iter().collect(),
        name: name.clone(),
        token_variable: arguments.token_env,
        actor: arguments.actor,
        timeout: arguments.timeout,
        policy: crate::flags::selection::policy(arguments.policy, arguments.no_policy),
        lockfile: arguments.lockfile.map_or(Choice::Nearest, Choice::Named),
        ..Selection::default()
    };
    let guarding = Guarding {
        project: arguments.project,
        agent: shared.agent,
        only_records: shared.monitor,
        log: shared.log,
        logs_arguments: shared.log_arguments,
        url_options: arguments.remote.url_options(None),
        listen,
        client_token_variable: arguments.client_token_env,
    };
    let redactor = Redactor::new(&[]);
    let hook = prepare::hook(shared.alert.as_deref().and_then(split_line).unwrap_or_default(), host);
    let (hook, prepared) = filled
        .and(hook)
        .and_then(|hook| Ok((hook, prepare::prepare(&selection, &guarding, host)?)))
        .inspect_err(|error| {
            if listen.is_none() && !std::io::stdin().is_terminal() {
                mcpwarrant_guard::proxy::refuse_all(
                    &redactor.clean(&name.unwrap_or_default()),
                    &error.to_string(),
                    embedded,
                );
            }
        })?;
    prepared.greeting.iter().for_each(|line| tell(&redactor.clean(line)));
    let has_held = prepared.run(hook, tell)?;
    Ok(if has_held { Outcome::Passed } else { Outcome::Incomplete })
}
