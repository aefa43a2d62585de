use std::path::PathBuf;

use anyhow::{Context, Result};
use mcpwarrant_engine::{Host, HostPattern, ProbeOptions};
use mcpwarrant_model::report::Outcome;

use crate::output::{self, Colour};
use crate::terminal::Terminal;

#[derive(clap::Args)]
#[command(mut_args = super::probe::for_probe)]
pub(crate) struct Arguments {
    /// The file to write
    #[arg(long, value_name = "FILE", default_value = "mcpwarrant-plan.toml")]
    plan: PathBuf,

    /// Also record what each actor sees and may call today; in a plan that exists, that updates its rules
    #[arg(long)]
    record: bool,

    /// You may test this host; --record needs it for each but loopback
    #[arg(long, value_name = "HOST", value_delimiter = ',')]
    authorized: Vec<HostPattern>,

    #[command(flatten)]
    accounts: super::probe::Accounts,

    #[command(flatten)]
    selection: crate::selection::Arguments,
}

pub(crate) fn run(arguments: Arguments) -> Result<Outcome> {
    let host = Host::current().context("cannot find the working directory")?;
    let Arguments { plan, record, authorized, accounts, selection } = arguments;
    let options = ProbeOptions { authorized, ..accounts.into() };
    let lines = mcpwarrant_engine::probe_init(
        &plan,
        record,
        &selection.into(),
        &options,
        &host,
        &Terminal::default(),
    )?;
    output::write(None, Colour::Unused, |out| lines.iter().try_for_each(|line| writeln!(out, "{line}")))?;
    Ok(Outcome::Passed)
}
