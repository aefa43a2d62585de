use anyhow::{Context, Result, ensure};
use mcpwarrant_clients::Host;
use mcpwarrant_document::text::{counted, listed};
use mcpwarrant_model::Redactor;
use mcpwarrant_model::report::{Outcome, SCHEMA_VERSION};
use serde_json::json;

use super::prepare::{state_folder, usual_log};
use crate::output::{self, Colour};

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(super) enum Format {
    Text,
    Json,
}

#[derive(clap::Args)]
pub(super) struct Status {
    /// How to write the result
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
}

#[derive(clap::Args)]
pub(super) struct Clear {
    /// Only this agent, as `guard status` names it [default: all]
    #[arg(long, value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    agent: Option<String>,
}

#[derive(clap::Args)]
pub(super) struct Named {
    /// The server, by its guard's --name
    #[arg(value_parser = clap::builder::NonEmptyStringValueParser::new())]
    server: String,
}

pub(super) fn print(lines: &[String]) -> Result<Outcome> {
    let redactor = Redactor::new(&[]);
    output::write(None, Colour::Unused, |out| {
        lines.iter().try_for_each(|line| writeln!(out, "{}", redactor.clean(line)))
    })?;
    Ok(Outcome::Passed)
}

pub(super) fn print_json(command: &str, members: serde_json::Value) -> Result<()> {
    let mut document = json!({"schema_version": SCHEMA_VERSION, "command": command});
    document
        .as_object_mut()
        .into_iter()
        .for_each(|all| all.extend(members.as_object().cloned().unwrap_or_default()));
    output::write(None, Colour::Unused, |out| writeln!(out, "{document:#}"))
}

pub(super) fn status(arguments: &Status, host: &Host) -> Result<Outcome> {
    let state = state_folder(host)?;
    let (agents, cut_off, remembered) = (state.intakes(), state.cut_off(), state.remembered());
    if arguments.format == Format::Json {
        return print_json(
            "guard status",
            json!({"agents": agents, "cut_off": cut_off, "remembered": remembered}),
        )
        .map(|()| Outcome::Passed);
    }
    let mut lines = Vec::new();
    for intake in &agents {
        let is_armed = intake.untrusted_input.is_some() && intake.private_data.is_some();
        lines.push(format!(
            "agent `{}`: {}",
            intake.agent,
            if is_armed {
                "a call with a way out needs approval"
            } else {
                "a call with a way out needs no approval yet"
            }
        ));
        let kinds = [("untrusted text", &intake.untrusted_input), ("private data", &intake.private_data)];
        lines.extend(kinds.into_iter().filter_map(|(kind, source)| {
            Some(format!("  has read {kind}, first through `{}`", source.as_ref()?))
        }));
    }
    lines
        .extend(agents.is_empty().then(|| "no agent has taken in untrusted text or private data".to_owned()));
    lines.extend((!cut_off.is_empty()).then(|| format!("cut off: {}", listed(&cut_off, 20))));
    lines.extend(
        (!remembered.is_empty())
            .then(|| format!("held to the first catalog, with no lockfile: {}", listed(&remembered, 20))),
    );
    print(&lines)
}

pub(super) fn clear(arguments: &Clear, host: &Host) -> Result<Outcome> {
    let state = state_folder(host)?;
    let agents = arguments
        .agent
        .clone()
        .map_or_else(|| state.intakes().into_iter().map(|intake| intake.agent).collect(), |one| vec![one]);
    let cleared = agents
        .iter()
        .map(|agent| state.clear(agent).map(usize::from))
        .sum::<std::io::Result<usize>>()
        .context("cannot clear it")?;
    let hint = if cleared == 0 {
        "; `mcpwarrant guard status` shows those that have taken something in"
    } else {
        ""
    };
    print(&[format!("cleared: {}{hint}", counted(cleared, "agent"))])
}

pub(super) fn cut(Named { server }: &Named, host: &Host) -> Result<Outcome> {
    state_folder(host)?.cut(server).context("cannot cut it off")?;
    // A slip in the name would leave the real server running.
    let known =
        super::log::summary(&usual_log(host)?, None).map(|summary| summary.servers).unwrap_or_default();
    let doubt = (!known.contains_key(server)).then(|| {
        let others = if known.is_empty() {
            String::new()
        } else {
            format!("; it has {}", listed(&Vec::from_iter(known.keys()), 12))
        };
        format!("warning: the usual log has no server of that name{others}")
    });
    doubt.iter().for_each(|line| super::tell(&Redactor::new(&[]).clean(line)));
    print(&[format!("`{server}` is cut off, until `mcpwarrant guard resume {server}`")])?;
    Ok(if doubt.is_some() && !known.is_empty() && !state_folder(host)?.remembered().contains(server) {
        Outcome::Failed
    } else {
        Outcome::Passed
    })
}

pub(super) fn resume(Named { server }: &Named, host: &Host) -> Result<Outcome> {
    ensure!(
        state_folder(host)?.resume(server).context("cannot let it through")?,
        "`{server}` is not cut off; `mcpwarrant guard status` shows which are"
    );
    print(&[format!("`{server}` is let through again")])
}

pub(super) fn forget(Named { server }: &Named, host: &Host) -> Result<Outcome> {
    ensure!(
        state_folder(host)?.forget(server).context("cannot forget it")?,
        "no catalog of `{server}` is remembered; `mcpwarrant guard status` shows which are"
    );
    print(&[format!("forgotten: restart `{server}`, and its guard remembers the next clean catalog")])
}
