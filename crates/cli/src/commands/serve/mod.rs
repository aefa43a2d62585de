//! `serve` is an MCP server on stdio that offers `scan`, `review` and `explain` to an assistant. It only reads.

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
    /// The folders that the server may read; relative paths in tool calls start at the first one
    #[arg(value_name = "FOLDER", required = true)]
    folders: Vec<PathBuf>,

    /// Use this policy [default: none, because a policy found in the folders may not be yours]
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
}

pub(crate) fn run(arguments: &Arguments, host: Host) -> Result<Outcome> {
    let real = |folder: &PathBuf| {
        let real = folder.canonicalize().ok().filter(|real| real.is_dir());
        real.with_context(|| format!("{}: no such folder", folder.display()))
    };
    let folders = arguments.folders.iter().map(real).collect::<Result<Vec<_>>>()?;
    let policy = arguments.policy.as_ref().map(|path| {
        let real = path.canonicalize().ok().filter(|real| real.is_file());
        real.with_context(|| format!("{}: no such file", path.display()))
    });
    let policy = policy.transpose()?;
    mcpwarrant_clients::confine_reads(folders.iter().chain(&policy).cloned().collect());
    let tools = tools::Tools { host, folders, policy };
    let mut stdin = std::io::stdin().lock();
    while let Some(line) = mcpwarrant_guard::proxy::read_line(&mut stdin, limits::BYTES) {
        if let Some(answer) = protocol::answer(&line, &tools) {
            writeln!(std::io::stdout(), "{answer}").context("cannot write to the client")?;
        }
    }
    Ok(Outcome::Passed)
}
