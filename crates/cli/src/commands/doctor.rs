use anyhow::{Context, Result};
use mcpwarrant_engine::Host;
use mcpwarrant_model::report::Outcome;

use crate::terminal::Terminal;

#[derive(clap::Args)]
#[command(mut_args = for_doctor)]
pub(crate) struct Arguments {
    #[command(flatten)]
    reporting: crate::reporting::Arguments,

    #[command(flatten)]
    selection: crate::selection::Arguments,
}

fn for_doctor(argument: clap::Arg) -> clap::Arg {
    match argument.get_id().as_str() {
        // Past the usual limit of a client, so that slow can be told from never.
        "timeout" => argument.default_value("90").help("How long each trial waits for an answer"),
        "no_sandbox" => argument.help("Start servers unconfined without asking: all, or those named"),

        "connect" | "allowed_hosts" => argument.hide(true),
        _ => argument,
    }
}

pub(crate) fn run(arguments: Arguments) -> Result<Outcome> {
    let host = Host::current().context("cannot find the working directory")?;
    arguments.reporting.write(&mcpwarrant_engine::doctor(
        &arguments.selection.into(),
        &host,
        &Terminal::default(),
    )?)
}
