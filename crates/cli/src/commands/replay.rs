use std::path::PathBuf;

use anyhow::{Context, Result};
use mcpwarrant_engine::Host;
use mcpwarrant_model::report::Outcome;

use crate::terminal::Terminal;

#[derive(clap::Args)]
#[command(mut_args = for_replay)]
pub(crate) struct Arguments {
    /// The file that `probe --evidence` wrote
    file: PathBuf,

    #[command(flatten)]
    probe: super::probe::Arguments,
}

fn for_replay(argument: clap::Arg) -> clap::Arg {
    match argument.get_id().as_str() {
        "targets" => argument
            .help("The server [default: the file's URL, if you recorded evidence for it on this machine]"),
        _ => argument,
    }
}

pub(crate) fn run(arguments: Arguments) -> Result<Outcome> {
    let host = Host::current().context("cannot find the working directory")?;
    let (selection, options, reporting) = arguments.probe.resolve();
    reporting.write(&mcpwarrant_engine::replay(
        &arguments.file,
        &selection,
        &options,
        &host,
        &Terminal::default(),
    )?)
}
