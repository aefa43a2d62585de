//! `guard` proxies one server and enforces the lockfile and the policy. Its subcommands install and manage guards.

mod answers;
mod confinement;
mod grant;
mod hook;
mod hook_files;
mod install;
mod known_secrets;
mod log;
mod logins;
mod profiles;
mod rule_files;
mod start;
mod state;
mod status;
mod undo;
mod wrap;

use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use mcpwarrant_clients::{Host, controls_agent, is_editor_settings};
use mcpwarrant_guard::disk::{Protection, StateFolder, Surroundings, agent_of_parent};
use mcpwarrant_model::report::Outcome;

use super::run::{REMOTE, RemoteFlags};
use crate::command_line::split_line;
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
    /// Rewrite a config so that each of its servers runs behind a guard and in a sandbox, and set up its client's hooks
    Install(install::Install),
    /// Remove the guards from a config, and the guard's hooks
    Uninstall(install::Configs),
    /// Show what agents have read, whether the hooks fire, and which questions wait
    Status(status::Arguments),
    /// Answer a question that a client could not ask
    Approve(answers::Approve),
    /// Let a confined server read, write or reach more, or consent to what a project's policy grants it
    Grant(grant::Arguments),
    /// Let running guards follow a change that loosens the policy or the lockfile
    Confirm(answers::Confirm),
    /// Judge one event of a client's hook, which comes on stdin
    Hook(hook::Arguments),
    /// Forget what agents have read, for example when a new conversation starts
    Clear(state::Clear),
    /// Cut a server off: block all its messages, immediately and in every client
    Cut(state::Named),
    /// Stop blocking a server that was cut off
    Resume(state::Named),
    /// Forget the catalog that a guard remembered for a server without a lockfile
    Forget(state::Named),
    /// Verify the audit log's hash chain, and summarise the log
    Log(log::Arguments),
}

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("server").required(true))]
struct Arguments {
    /// The URL of a remote server
    #[arg(value_name = "URL", group = "server", value_parser = url)]
    url: Option<String>,

    /// The command that starts a server
    #[arg(last = true, value_name = "COMMAND", group = "server")]
    command: Vec<String>,

    /// Only make decisions, for a program that carries the messages itself, such as the TypeScript package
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

    /// Confine the server even if the policy has no sandbox for it
    #[arg(long, conflicts_with_all = ["url", "embedded", "monitor"])]
    sandbox: bool,

    /// Search for the lockfile and the policy from this folder [default: the working directory]
    #[arg(long, value_name = "FOLDER")]
    project: Option<PathBuf>,

    /// The folder with your own lockfile, logins and secrets [default: mcpwarrant in XDG_CONFIG_HOME or ~/.config]
    #[arg(long, value_name = "FOLDER")]
    config_dir: Option<PathBuf>,

    /// Replace each [secret:NAME] with that secret from this folder, as `mcpwarrant run` does
    #[arg(long, value_name = "FOLDER", conflicts_with = "embedded")]
    secrets: Option<PathBuf>,

    #[command(flatten)]
    shared: Shared,

    /// How long to wait when the guard itself lists the server's tools
    #[arg(long, value_name = "SECONDS", default_value = "60", value_parser = crate::flags::selection::seconds)]
    timeout: Duration,

    /// Serve clients over HTTP on this port or loopback address, instead of over stdio
    #[arg(long, value_name = "ADDRESS", value_parser = loopback)]
    listen: Option<SocketAddr>,

    /// With --listen, serve only clients that send the bearer token in this environment variable
    #[arg(long, value_name = "VAR", requires = "listen")]
    client_token_env: Option<String>,

    /// Send the bearer token in this environment variable [default: the token from `mcpwarrant login`]
    #[arg(long, value_name = "VAR", help_heading = REMOTE)]
    token_env: Option<String>,

    /// Use the login that `login --as` stored under this name
    #[arg(long = "as", value_name = "ACTOR", conflicts_with_all = ["token_env", "command", "embedded"], help_heading = REMOTE)]
    actor: Option<String>,

    #[command(flatten)]
    remote: RemoteFlags,
}

/// The flags that `guard install` passes on to each guard.
#[derive(clap::Args)]
#[group(skip)]
struct Shared {
    /// Guards with the same agent name share a record of what the agent has read [default: MCPWARRANT_AGENT, or one agent per client process]
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,

    /// Block nothing, and only log what would have been blocked
    #[arg(long)]
    monitor: bool,

    /// Write the audit log here [default: ~/.local/state/mcpwarrant/audit.jsonl]
    #[arg(long, value_name = "FILE")]
    log: Option<PathBuf>,

    /// Log the arguments of calls with secrets masked, instead of only their digests
    #[arg(long)]
    log_arguments: bool,

    /// Run this command without a shell on drift and on each refusal; it gets the log line on stdin
    #[arg(long, value_name = "COMMAND", value_parser = alert)]
    alert: Option<String>,
}

fn url(text: &str) -> Result<String, &'static str> {
    matches!(Target::from(std::ffi::OsString::from(text)), Target::Url(_))
        .then(|| text.to_owned())
        .ok_or("expected a URL, or a step such as `install`; a command goes after `--`")
}

fn alert(text: &str) -> Result<String, &'static str> {
    let is_for_a_shell = |word: &String| word.starts_with(['>', '<', '|', '&', ';']);
    let words = split_line(text).filter(|words| !words.is_empty() && !words.iter().any(is_for_a_shell));
    words
        .map(|_| text.to_owned())
        .ok_or("expected a program and its arguments; for a pipe or a redirection, write `sh -c '…'`")
}

fn loopback(text: &str) -> Result<SocketAddr, &'static str> {
    let port = text.strip_prefix("localhost:").unwrap_or(text).parse();
    let port = port.map(|port| SocketAddr::from((Ipv4Addr::LOCALHOST, port)));
    port.or(text.parse::<SocketAddr>().map_err(drop))
        .ok()
        .filter(|address| address.ip().is_loopback())
        .ok_or("expected a port, or a loopback address such as `127.0.0.1:8080`")
}

pub(crate) fn run(command: Command, host: Host) -> Result<Outcome> {
    match command.step {
        None => start::run(command.arguments, host),
        Some(Step::Install(arguments)) => install::install(arguments, &host),
        Some(Step::Uninstall(arguments)) => install::uninstall(arguments, &host),
        Some(Step::Status(arguments)) => status::run(&arguments, &host),
        Some(Step::Approve(arguments)) => answers::approve(&arguments, &host),
        Some(Step::Confirm(arguments)) => answers::confirm(&arguments, &host),
        Some(Step::Grant(arguments)) => grant::run(arguments, host),
        Some(Step::Hook(arguments)) => hook::run(arguments, host),
        Some(Step::Clear(arguments)) => state::clear(&arguments, &host),
        Some(Step::Cut(arguments)) => state::cut(&arguments, &host),
        Some(Step::Resume(arguments)) => state::resume(&arguments, &host),
        Some(Step::Forget(arguments)) => state::forget(&arguments, &host),
        Some(Step::Log(arguments)) => log::run(&arguments, &host),
    }
}

fn state_folder(host: &Host) -> Result<StateFolder> {
    host.home.as_deref().map(StateFolder::in_home).context("there is no home folder for the guard's state")
}

fn default_log(host: &Host) -> Result<PathBuf> {
    Ok(state_folder(host)?.join("audit.jsonl"))
}

impl Shared {
    fn log_path(&self, host: &Host) -> Result<PathBuf> {
        self.log.as_deref().map_or_else(|| default_log(host), |path| Ok(host.absolute(path)))
    }

    /// Describes the place of a guard for the project of `host`. No agent may change `own_files`, or this program.
    fn surroundings(&self, mut own_files: Vec<PathBuf>, host: &Host) -> Result<Surroundings> {
        let agent =
            self.agent.as_deref().or(host.variable("MCPWARRANT_AGENT")).filter(|name| !name.is_empty());
        let (top, own_host) = (host.project_root(), host.clone());
        own_files.extend(std::env::current_exe());
        Ok(Surroundings {
            state: state_folder(host)?,
            agent: agent.map_or_else(agent_of_parent, str::to_owned),
            project: top.canonicalize().unwrap_or(top.to_owned()),
            own_folder: host.own_folder().context("there is no home folder for the guard's settings")?,
            own_files,
            client_files: Arc::new(move |path, with_contents| {
                let protection =
                    if is_editor_settings(path) { Protection::EditorSettings } else { Protection::Settings };
                controls_agent(path, with_contents, &own_host).then_some(protection)
            }),
        })
    }

    /// Returns the words of `--alert` with the program's full path, since a client may start the guard anywhere.
    fn alert_command(&self, host: &Host) -> Result<Vec<String>> {
        let mut words = self.alert.as_deref().and_then(split_line).unwrap_or_default();
        if let Some(program) = words.first_mut() {
            let path = which::which_in(&*program, host.variable("PATH"), &host.cwd).ok();
            let path = path.with_context(|| format!("--alert: there is no program `{program}`"))?;
            *program = host.absolute(&path).to_string_lossy().into_owned();
        }
        Ok(words)
    }
}
