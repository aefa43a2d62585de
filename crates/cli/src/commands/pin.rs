use anyhow::{Context, Result};
use mcpwarrant_engine::{Host, Pinning};
use mcpwarrant_model::report::Outcome;

use crate::selection::Locked;
use crate::terminal::Terminal;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Pin a server even if a definition is poisoned, or it opened a decoy credential
    #[arg(long)]
    force: bool,

    /// Also pin the digest of each server's local script or program
    #[arg(long)]
    digest_program: bool,

    #[command(flatten)]
    reporting: crate::reporting::Arguments,

    #[command(flatten)]
    selection: Locked,
}

pub(crate) fn run(arguments: Arguments) -> Result<Outcome> {
    let host = Host::current().context("cannot find the working directory")?;
    let pinning = Pinning { force: arguments.force, digest_programs: arguments.digest_program };
    arguments.reporting.write(&mcpwarrant_engine::pin(
        &arguments.selection.into(),
        pinning,
        &host,
        &Terminal::default(),
    )?)
}
