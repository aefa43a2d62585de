//! The flags of `guard install` and `guard uninstall`. The `wrap` module edits the configs.

use std::path::PathBuf;

use anyhow::Result;
use mcpwarrant_clients::Host;
use mcpwarrant_model::report::Outcome;

use super::wrap;
use crate::command_line::join_line;
use crate::rewrite::preview::Confirmation;
use crate::selection::{Choice, Owner, Selection};
use crate::target::Target;

/// How long a server gets to answer when it is listed for its profile.
const LISTING_TIMEOUT: std::time::Duration = std::time::Duration::from_secs(20);

#[derive(clap::Args)]
#[group(skip)]
pub(super) struct Configs {
    /// A client's config, or a folder [default: this project's configs]
    #[arg(value_name = "TARGET")]
    targets: Vec<PathBuf>,

    /// Change your own configs, not the project's
    #[arg(long)]
    user: bool,

    /// Change only the server of this name; can be repeated
    #[arg(long = "server", value_name = "NAME")]
    servers: Vec<String>,

    /// Change the hooks of this client; can be repeated [default: each client whose config is changed, unless --server is given]
    #[arg(long = "client", value_name = "ID", value_parser = super::hook_files::client_ids())]
    clients: Vec<String>,

    /// Leave the clients' hooks as they are
    #[arg(long, conflicts_with = "clients")]
    no_hooks: bool,

    /// Show the changes without making them
    #[arg(long)]
    dry_run: bool,

    /// Make the changes without asking
    #[arg(long, short)]
    yes: bool,
}

#[derive(clap::Args)]
pub(super) struct Install {
    #[command(flatten)]
    configs: Configs,

    /// The lockfile for the guards to use [default: the nearest mcpwarrant.lock, or your own]
    #[arg(long, value_name = "FILE")]
    lockfile: Option<PathBuf>,

    /// The policy for the guards to use [default: the nearest mcpwarrant.toml, or the one in your home folder]
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,

    /// Make the guards ignore any policy
    #[arg(long, conflicts_with = "policy")]
    no_policy: bool,

    /// Let all servers, or the named ones, run without a sandbox and with your full rights
    #[arg(long, value_name = "NAME", num_args = 0..=1, require_equals = true, value_delimiter = ',')]
    no_sandbox: Option<Vec<String>>,

    #[command(flatten)]
    shared: super::Shared,
}

impl Configs {
    /// The last part lists the clients that are named for hooks. It is `None` if no hook is to be changed.
    fn split(self) -> (Selection, Confirmation, Option<Vec<String>>) {
        let selection = Selection {
            targets: self.targets.into_iter().map(Target::Path).collect(),
            servers: self.servers,
            assume_yes: self.yes,
            owner: Some(if self.user { Owner::User } else { Owner::Project }),
            ..Selection::default()
        };
        let confirmation = Confirmation { is_dry_run: self.dry_run, asks: !self.yes, uses_stdout: true };
        (selection, confirmation, (!self.no_hooks).then_some(self.clients))
    }
}

pub(super) fn install(arguments: Install, host: &Host) -> Result<Outcome> {
    let Install { configs, lockfile, policy, no_policy, no_sandbox, shared } = arguments;
    let (mut selection, confirmation, clients) = configs.split();
    selection.policy = crate::flags::selection::policy(policy, no_policy);
    selection.lockfile = lockfile.map_or(Choice::Nearest, Choice::Named);
    (selection.unconfined, selection.timeout) = (no_sandbox, LISTING_TIMEOUT);
    selection.owner.take_if(|_| !selection.targets.is_empty());
    let alert = join_line(&shared.alert_command(host)?)?;
    let flags = [
        shared.agent.map(|name| format!("--agent={name}")),
        shared.monitor.then(|| "--monitor".to_owned()),
        shared.log.map(|path| format!("--log={}", host.absolute(&path).display())),
        shared.log_arguments.then(|| "--log-arguments".to_owned()),
        shared.alert.map(|_| format!("--alert={alert}")),
    ];
    wrap::install(
        &selection,
        &Vec::from_iter(flags.into_iter().flatten()),
        clients.as_deref(),
        confirmation,
        host,
    )
}

pub(super) fn uninstall(configs: Configs, host: &Host) -> Result<Outcome> {
    let (selection, confirmation, clients) = configs.split();
    wrap::uninstall(&selection, clients.as_deref(), confirmation, host)
}
