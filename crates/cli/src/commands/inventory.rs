use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::builder::EnumValueParser;
use mcpwarrant_engine::{Choice, Host, Selection, Stocktaking};
use mcpwarrant_model::report::Outcome;

use crate::reporting::Format;
use crate::terminal::Terminal;

#[derive(clap::Args)]
#[command(mut_arg("format", |flag| flag.value_parser(EnumValueParser::<Format>::new())))]
#[command(mut_arg("verbose", |flag| flag.hide(true)))]
pub(crate) struct Arguments {
    /// Add the JSON of these inventories; with no target, list only those
    #[arg(long, value_name = "FILE", num_args = 1..)]
    merge: Vec<PathBuf>,

    /// Name this machine or repository [default: the project's folder]
    #[arg(long, value_name = "NAME")]
    origin: Option<String>,

    /// Take approvals from this lockfile [default: the nearest mcpwarrant.lock, and your own]
    #[arg(long, value_name = "FILE")]
    lockfile: Option<PathBuf>,

    #[command(flatten)]
    reporting: crate::reporting::Arguments,

    #[command(flatten)]
    selection: crate::selection::Arguments,
}

pub(crate) fn run(arguments: Arguments) -> Result<Outcome> {
    let host = Host::current().context("cannot find the working directory")?;
    let lockfile = arguments.lockfile.map_or(Choice::Nearest, Choice::Named);
    // A machine with no server has an inventory too.
    let selection = Selection { lockfile, allow_empty: true, ..arguments.selection.into() };
    let stocktaking = Stocktaking { origin: arguments.origin, merged: arguments.merge };
    arguments.reporting.write(&mcpwarrant_engine::inventory(
        &selection,
        &stocktaking,
        &host,
        &Terminal::default(),
    )?)
}
