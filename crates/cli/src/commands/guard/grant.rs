//! `guard grant` adds to a server's sandbox, and records the user's consent to what a project's policy grants.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use mcpwarrant_clients::Host;
use mcpwarrant_model::Redactor;
use mcpwarrant_model::report::Outcome;
use mcpwarrant_model::sandbox::{HostGrant, PROJECT, SandboxGrant, checked_path};

use super::profiles::PolicyChange;
use super::state::print;
use super::{answers, state_folder};
use crate::facts::{Facts, guards};
use crate::files::shown;
use crate::sandboxing::grants::SandboxTable;
use crate::selection::{Choice, Selection};
use crate::{output, records, terminal};

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// The server's name, as given to its guard with --name
    #[arg(value_parser = clap::builder::NonEmptyStringValueParser::new())]
    server: String,

    /// Let it read this file or folder; can be repeated
    #[arg(long, value_name = "PATH", value_parser = checked_path)]
    read: Vec<String>,

    /// Let it read and change this file or folder; can be repeated
    #[arg(long, value_name = "PATH", value_parser = checked_path)]
    write: Vec<String>,

    /// Let it reach this host (`NAME`, `*.DOMAIN` or `*`, with an optional `:PORT`); can be repeated
    #[arg(long = "host", value_name = "HOST")]
    hosts: Vec<HostGrant>,

    /// Change this policy [default: the one that the server's guard uses]
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,

    /// The folder with your own settings, if the server's guard names one
    #[arg(long, value_name = "FOLDER")]
    config_dir: Option<PathBuf>,

    /// Do not ask for confirmation
    #[arg(long, short)]
    yes: bool,
}

pub(super) fn run(arguments: Arguments, mut host: Host) -> Result<Outcome> {
    host.config_dir = arguments.config_dir.as_ref().map(|folder| host.absolute(folder));
    let table = table_for(&arguments, &host)?;
    let spelled = |written: &String| {
        let path = Path::new(written);
        if path.starts_with("~") || path.starts_with(PROJECT) {
            written.clone()
        } else {
            table.spelling(&host.absolute(path))
        }
    };
    let read = arguments.read.iter().map(spelled).map(SandboxGrant::Read);
    let write = arguments.write.iter().map(spelled).map(SandboxGrant::Write);
    let new =
        Vec::from_iter(read.chain(write).chain(arguments.hosts.iter().cloned().map(SandboxGrant::Host)));

    let (name, file) = (&table.server, shown(&table.policy, &host));
    let mut change = PolicyChange::read(&table.policy, &host)?;
    let profile = records::parse_policy(&change.old, &table.policy, &host)?.guard_rules(name).sandbox;
    let grants = match (new.is_empty(), &profile) {
        (true, None) => {
            bail!("{file} has no sandbox for `{name}`; name what to grant with --read, --write or --host")
        }
        // A guard that is running takes no host without consent.
        (true, Some(profile)) => {
            let mut table = table.clone();
            table.is_shared = true;
            table.resolve(profile).waiting
        }
        (false, _) => new.clone(),
    };
    if grants.is_empty() {
        return print(&[format!("every grant for `{name}` in {file} is in force")]);
    }
    answers::require_own_terminal(&state_folder(&host)?)?;
    let mut lines = vec![format!("With {file}, `{name}` could:")];
    lines.extend(grants.iter().map(|grant| format!("  {}", table.describe(grant))));
    lines.extend(
        profile
            .is_none()
            .then(|| "It has no sandbox there yet, so all else will be closed to it.".to_owned()),
    );
    if !arguments.yes {
        ensure!(
            terminal::can_ask(),
            "only the user can grant that, so run this in a terminal, or pass --yes in a script"
        );
        let lines = Vec::from_iter(lines.iter().map(|line| output::clean_in_full(line, &Redactor::new(&[]))));
        if !terminal::confirm(&lines, "Allow it?") {
            return Ok(Outcome::Failed);
        }
    }
    table.consent(&grants)?;
    if !new.is_empty() {
        change.add(name, &new, &host)?;
        change.save(&host)?;
    }
    let is_at_once = profile.is_some() && grants.iter().all(|grant| matches!(grant, SandboxGrant::Host(_)));
    let when = if is_at_once { "that applies at once" } else { "restart it in your client" };
    print(&[format!(
        "`{name}` may now {}; {when}",
        Vec::from_iter(grants.iter().map(|grant| table.describe(grant))).join(", ")
    )])
}

fn table_for(arguments: &Arguments, host: &Host) -> Result<SandboxTable> {
    let name = &arguments.server;
    if let Some(policy) = &arguments.policy {
        return Ok(SandboxTable::new(name, &host.absolute(policy), host));
    }
    let selection =
        Selection { allow_empty: true, policy: Choice::None, lockfile: Choice::None, ..Selection::default() };
    let setup = Facts::read(&selection, host)?.setup;
    let named =
        setup.servers.iter().filter(|server| server.guard.as_ref().is_some_and(|guard| guard.name == *name));
    let mut tables = Vec::from_iter(named.filter_map(|server| guards::table_of(server, &setup, host)));
    tables.dedup_by(|a, b| a.policy == b.policy);
    ensure!(tables.len() < 2, "several policies have a server `{name}`; name one with --policy");
    let nearest = || {
        let path = records::policy_path(&Selection::default(), host)?;
        let policy = records::parse_policy(&crate::files::read_found(&path)?, &path, host).ok()?;
        policy.has_own_sandbox(name).then(|| SandboxTable::new(name, &path, host))
    };
    tables.pop().or_else(nearest).with_context(|| {
        format!("no guard here has the name `{name}`; `mcpwarrant guard status` shows the guarded servers")
    })
}
