use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::ValueEnum;
use mcpwarrant_engine::{Host, Judging, Selection};
use mcpwarrant_model::Severity;
use mcpwarrant_model::report::Outcome;
use mcpwarrant_report::{json, sarif, text};

use crate::output::{self, Colour};
use crate::terminal::Terminal;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// How to write the report
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,

    /// Write the report to this file
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,

    /// Exit with 1 if a finding is at least this severe
    #[arg(long, value_enum, value_name = "SEVERITY", default_value_t = Threshold::High, ignore_case = true)]
    fail_on: Threshold,

    /// Show the low and info findings too, each in full
    #[arg(long, short)]
    verbose: bool,

    /// Add advisories from an OSV file, folder or zip; can be repeated
    #[arg(long, value_name = "PATH")]
    advisories: Vec<PathBuf>,

    /// Pass even if no config is found
    #[arg(long)]
    allow_empty: bool,

    /// List each live server again as other clients would, and report differences; implies --connect
    #[arg(long, help_heading = "Live servers")]
    check_cloaking: bool,

    #[command(flatten)]
    selection: crate::selection::Arguments,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Format {
    Text,
    Json,
    Sarif,
}

#[derive(Clone, Copy, ValueEnum)]
enum Threshold {
    Critical,
    High,
    Medium,
    Low,
    Info,
    None,
}

impl Threshold {
    fn severity(self) -> Option<Severity> {
        self.to_possible_value()?.get_name().parse().ok()
    }
}

pub(crate) fn run(arguments: Arguments) -> Result<Outcome> {
    let host = Host::current().context("cannot find the working directory")?;
    let (allow_empty, check_cloaking) = (arguments.allow_empty, arguments.check_cloaking);
    let mut selection = Selection { allow_empty, check_cloaking, ..arguments.selection.into() };
    selection.connect |= check_cloaking;
    let judging = Judging { advisories: arguments.advisories, fail_on: arguments.fail_on.severity() };
    let report = mcpwarrant_engine::scan(&selection, &judging, &host, &Terminal::default())?;

    let path = arguments.output.as_deref();
    output::spare_inputs(path, &report)?;
    match arguments.format {
        Format::Text => {
            output::write(path, Colour::Used, |out| text::write(&report, arguments.verbose, out))?
        }
        Format::Json => output::write(path, Colour::Unused, |out| json::write(&report, out))?,
        Format::Sarif => output::write(path, Colour::Unused, |out| sarif::write(&report, out))?,
    }
    // Whoever reads only the log should still learn why the exit code is what it is.
    if path.is_some() || (arguments.format != Format::Text && report.outcome == Outcome::Incomplete) {
        let mut stderr = anstream::stderr();
        let _ = text::failures(&report, &mut stderr).and_then(|()| text::verdict(&report, 0, &mut stderr));
    }
    Ok(report.outcome)
}
