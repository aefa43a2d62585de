use anyhow::{Context, Result};
use mcpwarrant_engine::Host;
use mcpwarrant_model::Threshold;
use mcpwarrant_model::report::Outcome;

use crate::reporting;
use crate::selection::Locked;
use crate::terminal::Terminal;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Exit with 1 only if a change is at least this severe [default: any change]
    #[arg(long, value_name = "SEVERITY", value_parser = reporting::threshold(), ignore_case = true)]
    fail_on: Option<Threshold>,

    #[command(flatten)]
    reporting: reporting::Arguments,

    #[command(flatten)]
    selection: Locked,
}

pub(crate) fn run(arguments: Arguments) -> Result<Outcome> {
    let host = Host::current().context("cannot find the working directory")?;
    let selection = arguments.selection.into();
    arguments.reporting.write(&mcpwarrant_engine::diff(
        &selection,
        arguments.fail_on,
        &host,
        &Terminal::default(),
    )?)
}
