use std::path::PathBuf;

use anyhow::{Context, Result};
use mcpwarrant_engine::Host;
use mcpwarrant_model::report::Outcome;
use mcpwarrant_report::{inspection, text};

use crate::output::{self, Colour};
use crate::terminal::Terminal;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// How to write the catalog; `scan` reads the JSON
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,

    /// Write the catalog to this file
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,

    /// Show long descriptions in full
    #[arg(long, short)]
    verbose: bool,

    #[command(flatten)]
    selection: crate::selection::Arguments,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

pub(crate) fn run(arguments: Arguments) -> Result<Outcome> {
    let host = Host::current().context("cannot find the working directory")?;
    let (found, report) =
        mcpwarrant_engine::inspect(&arguments.selection.into(), &host, &Terminal::default())?;

    let path = arguments.output.as_deref();
    output::spare_inputs(path, &report)?;
    match (&found, arguments.format) {
        (Some(found), Format::Text) => {
            output::write(path, Colour::Used, |out| inspection::write(found, arguments.verbose, out))?
        }
        (Some(found), Format::Json) => {
            output::write(path, Colour::Unused, |out| writeln!(out, "{}", found.json))?
        }
        (None, _) => {}
    }
    let mut stderr = anstream::stderr();
    let _ = [text::sandboxes, text::skipped, text::failures]
        .into_iter()
        .try_for_each(|part| part(&report, &mut stderr));
    Ok(if found.is_some() { report.outcome } else { Outcome::Incomplete })
}
