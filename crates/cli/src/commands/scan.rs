use std::path::PathBuf;

use anyhow::{Context, Result};
use mcpwarrant_engine::{Accepting, Action, Choice, Host, Judging, Selection};
use mcpwarrant_model::Threshold;
use mcpwarrant_model::report::Outcome;

use crate::reporting;
use crate::terminal::{Fixing, Terminal};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    #[command(flatten)]
    reporting: reporting::Arguments,

    /// Exit with 1 if a finding is at least this severe [default: the policy's, or high]
    #[arg(long, value_name = "SEVERITY", value_parser = reporting::threshold(), ignore_case = true)]
    fail_on: Option<Threshold>,

    #[command(flatten)]
    code: crate::selection::Code,

    /// Add advisories from an OSV file, folder or zip; can be repeated
    #[arg(long, value_name = "PATH")]
    advisories: Vec<PathBuf>,

    /// Pass even if no config is found
    #[arg(long)]
    allow_empty: bool,

    /// Report only what is new since this git revision
    #[arg(long, value_name = "REF", conflicts_with_all = ["accept", "fix"])]
    #[arg(conflicts_with = "judge")]
    since: Option<String>,

    /// Hold every server against this lockfile [default: the nearest mcpwarrant.lock, and your own]
    #[arg(long, value_name = "FILE")]
    lockfile: Option<PathBuf>,

    /// List each live server again as other clients would, and report differences; implies --connect
    #[arg(long, help_heading = "Live servers")]
    check_cloaking: bool,

    #[command(flatten)]
    selection: crate::selection::Arguments,

    #[command(flatten)]
    judge: crate::selection::Judge,

    /// Pin floating packages, and move secrets out of configs; shows each change first
    #[arg(long, help_heading = "Acting on findings")]
    fix: bool,

    /// With --fix, only show the changes
    #[arg(long, requires = "fix", help_heading = "Acting on findings")]
    dry_run: bool,

    /// Write an exception for this finding into the policy; can be repeated
    #[arg(long, value_name = "FINGERPRINT", requires = "reason", conflicts_with_all = ["fix", "no_policy"], help_heading = "Acting on findings")]
    accept: Vec<String>,

    /// Why the finding is acceptable
    #[arg(long, value_name = "TEXT", requires = "accept", help_heading = "Acting on findings")]
    reason: Option<String>,

    /// The last day on which the exception holds
    #[arg(long, value_name = "YYYY-MM-DD", requires = "accept", help_heading = "Acting on findings")]
    expires: Option<String>,
}

pub(crate) fn run(arguments: Arguments) -> Result<Outcome> {
    let host = Host::current().context("cannot find the working directory")?;
    let Arguments { allow_empty, check_cloaking, expires, .. } = arguments;
    let lockfile = arguments.lockfile.map_or(Choice::Nearest, Choice::Named);
    let mut selection = Selection { allow_empty, check_cloaking, lockfile, ..arguments.selection.into() };
    selection.connect |= check_cloaking;
    selection.judge = arguments.judge.model();
    arguments.code.add_to(&mut selection);
    let judging = Judging { advisories: arguments.advisories, fail_on: arguments.fail_on };
    let action = match (arguments.since, arguments.reason) {
        (Some(revision), _) => Action::Since(revision),
        (_, Some(reason)) => Action::Accept(Accepting { fingerprints: arguments.accept, reason, expires }),
        _ if arguments.fix => Action::Fix,
        _ => Action::Report,
    };
    let fixing = Fixing {
        is_dry: arguments.dry_run,
        asks: !selection.assume_yes,
        uses_stdout: arguments.reporting.is_plain(),
    };
    let report = mcpwarrant_engine::scan(&selection, &judging, &action, &host, &Terminal::fixing(fixing))?;
    arguments.reporting.write(&report)
}
