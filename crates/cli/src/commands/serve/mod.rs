//! Offers the checks that only read to an assistant, as an MCP server on stdio.

mod catalog;
mod protocol;
mod quoting;
mod tools;

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result};
use mcpwarrant_clients::Host;
use mcpwarrant_document::limits;
use mcpwarrant_model::report::Outcome;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The folders below which it may read. Relative paths in calls start at the first
    #[arg(value_name = "FOLDER", required = true)]
    folders: Vec<PathBuf>,

    /// Use this policy [default: none, since one in the folders may be a stranger's]
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
}

pub(crate) fn run(arguments: &Arguments) -> Result<Outcome> {
    let host = Host::current().context("cannot find the working directory")?;
    let real = |folder: &PathBuf| {
        folder
            .canonicalize()
            .ok()
            .filter(|real| real.is_dir())
            .with_context(|| format!("{}: no such folder", folder.display()))
    };
    let folders = arguments.folders.iter().map(real).collect::<Result<Vec<_>>>()?;
    let policy = arguments.policy.as_ref().map(|path| {
        path.canonicalize()
            .ok()
            .filter(|real| real.is_file())
            .with_context(|| format!("{}: no such file", path.display()))
    });
    let policy = policy.transpose()?;
    mcpwarrant_clients::confine_reads(folders.iter().chain(&policy).cloned().collect());
    let desk = tools::Desk { host, folders, policy };
    let mut stdin = std::io::stdin().lock();
    while let Some(line) = mcpwarrant_guard::proxy::read_line(&mut stdin, limits::BYTES) {
        if let Some(answer) = protocol::answer(&line, &desk) {
            writeln!(std::io::stdout(), "{answer}").context("cannot write to the client")?;
        }
    }
    Ok(Outcome::Passed)
}
