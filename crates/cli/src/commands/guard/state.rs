//! The subcommands that change what guards remember: `clear`, `cut`, `resume` and `forget`.

use anyhow::{Context, Result, ensure};
use mcpwarrant_clients::Host;
use mcpwarrant_document::text::{counted, listed};
use mcpwarrant_model::report::{Outcome, SCHEMA_VERSION};
use serde_json::json;

use super::{default_log, state_folder};
use crate::{output, terminal};

#[derive(clap::Args)]
pub(super) struct Clear {
    /// Clear only this agent, by the name that `guard status` shows [default: all]
    #[arg(long, value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    agent: Option<String>,
}

#[derive(clap::Args)]
pub(super) struct Named {
    /// The server's name, as given to its guard with --name
    #[arg(value_parser = clap::builder::NonEmptyStringValueParser::new())]
    server: String,
}

pub(super) fn print(lines: &[String]) -> Result<Outcome> {
    output::print_lines(lines.iter().map(|line| output::clean(line)))
}

pub(super) fn print_json(command: &str, members: serde_json::Value) -> Result<Outcome> {
    let mut document = json!({"schema_version": SCHEMA_VERSION, "command": command});
    for (key, value) in members.as_object().into_iter().flatten() {
        document[key] = value.clone();
    }
    output::print_lines([format!("{document:#}")])
}

pub(super) fn clear(arguments: &Clear, host: &Host) -> Result<Outcome> {
    let state = state_folder(host)?;
    let agents = match &arguments.agent {
        Some(agent) => vec![agent.clone()],
        None => state.agents().into_iter().map(|intake| intake.agent).collect(),
    };
    let mut cleared = 0;
    for agent in &agents {
        cleared += usize::from(state.clear(agent).context("cannot clear the agent's state")?);
    }
    let hint = if cleared == 0 { "; `mcpwarrant guard status` shows the known agents" } else { "" };
    print(&[format!("cleared: {}{hint}", counted(cleared, "agent"))])
}

pub(super) fn cut(Named { server }: &Named, host: &Host) -> Result<Outcome> {
    state_folder(host)?.cut(server).context("cannot cut the server off")?;
    // A typo in the name would leave the real server running, so the name is looked up in the log.
    let known =
        super::log::summary(&default_log(host)?, None).map(|summary| summary.servers).unwrap_or_default();
    let is_unknown = !known.contains_key(server);
    if is_unknown {
        let names = listed(&Vec::from_iter(known.keys()), 12);
        let others = if known.is_empty() { String::new() } else { format!("; it has {names}") };
        terminal::tell(&output::clean(&format!(
            "warning: the default log has no server of that name{others}"
        )));
    }
    print(&[format!("`{server}` is cut off, until `mcpwarrant guard resume {server}`")])?;
    let is_typo = is_unknown && !known.is_empty() && !state_folder(host)?.remembered().contains(server);
    Ok(if is_typo { Outcome::Failed } else { Outcome::Passed })
}

pub(super) fn resume(Named { server }: &Named, host: &Host) -> Result<Outcome> {
    let was_cut_off = state_folder(host)?.resume(server).context("cannot resume the server")?;
    ensure!(was_cut_off, "`{server}` is not cut off; `mcpwarrant guard status` shows which are");
    print(&[format!("`{server}` is let through again")])
}

pub(super) fn forget(Named { server }: &Named, host: &Host) -> Result<Outcome> {
    ensure!(
        state_folder(host)?.forget(server).context("cannot forget the catalog")?,
        "no catalog of `{server}` is remembered; `mcpwarrant guard status` shows which are"
    );
    print(&[format!("forgotten: restart `{server}`, and its guard remembers the next clean catalog")])
}
