use std::path::PathBuf;

use anyhow::Result;
use mcpwarrant_clients::Host;
use mcpwarrant_model::report::Outcome;

use super::wrap;
use crate::flags::selection::{join_line, split_line};
use crate::selection::{Choice, Owner, Selection};
use crate::target::Target;
use crate::terminal::{Fixing, Terminal};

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

    /// Show the changes, and make none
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

    /// Have the guards use this lockfile [default: the nearest mcpwarrant.lock, or your own]
    #[arg(long, value_name = "FILE")]
    lockfile: Option<PathBuf>,

    /// Have them use this policy [default: the nearest mcpwarrant.toml, or that in your home folder]
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,

    /// Have them use none
    #[arg(long, conflicts_with = "policy")]
    no_policy: bool,

    #[command(flatten)]
    shared: super::Shared,
}

impl Configs {
    fn split(self) -> (Selection, Terminal) {
        let selection = Selection {
            targets: self.targets.into_iter().map(Target::Path).collect(),
            servers: self.servers,
            assume_yes: self.yes,
            owner: Some(if self.user { Owner::User } else { Owner::Project }),
            ..Selection::default()
        };
        (selection, Terminal::fixing(Fixing { is_dry: self.dry_run, asks: !self.yes, uses_stdout: true }))
    }
}

fn outcome(is_whole: bool) -> Outcome {
    if is_whole { Outcome::Passed } else { Outcome::Incomplete }
}

pub(super) fn install(
    Install { configs, lockfile, policy, no_policy, shared }: Install,
    host: &Host,
) -> Result<Outcome> {
    let (mut selection, terminal) = configs.split();
    selection.policy = crate::flags::selection::policy(policy, no_policy);
    selection.lockfile = lockfile.map_or(Choice::Nearest, Choice::Named);
    selection.owner.take_if(|_| !selection.targets.is_empty());
    let hook = shared
        .alert
        .as_deref()
        .and_then(split_line)
        .map(|words| super::prepare::hook(words, host))
        .transpose()?;
    let hook = hook.as_deref().map(join_line).transpose()?;
    let flags = [
        shared.agent.map(|name| format!("--agent={name}")),
        shared.monitor.then(|| "--monitor".to_owned()),
        shared.log.map(|path| format!("--log={}", host.absolute(&path).display())),
        shared.log_arguments.then(|| "--log-arguments".to_owned()),
        hook.map(|command| format!("--alert={command}")),
    ];
    Ok(outcome(wrap::install(&selection, &Vec::from_iter(flags.into_iter().flatten()), host, &terminal)?))
}

pub(super) fn uninstall(configs: Configs, host: &Host) -> Result<Outcome> {
    let (selection, terminal) = configs.split();
    Ok(outcome(wrap::uninstall(&selection, host, &terminal)?))
}
