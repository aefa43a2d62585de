//! `scan`: every rule, and what may be done about the findings.

mod accept;
mod fix;
mod since;

use std::path::PathBuf;

use accept::Accepting;
use anyhow::{Context, Result};
use mcpwarrant_clients::Host;
use mcpwarrant_model::Threshold;
use mcpwarrant_model::report::{CommandResult, Outcome, Report, ScanResult, Since};

use crate::error::Error;
use crate::facts::{Facts, code, listing, opinion, pins};
use crate::flags::reporting;
use crate::judge::{MustBePinned, judge};
use crate::publish::{self, FailOn};
use crate::selection::{Choice, Selection};
use crate::target::Target;
use crate::terminal::{Fixing, Terminal};
use crate::{records, rewrite};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    #[command(flatten)]
    reporting: reporting::Arguments,

    /// Exit with 1 if a finding is at least this severe [default: the policy's, or high]
    #[arg(long, value_name = "SEVERITY", value_parser = reporting::threshold(), ignore_case = true)]
    fail_on: Option<Threshold>,

    #[command(flatten)]
    code: crate::flags::selection::Code,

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
    selection: crate::flags::selection::Arguments,

    #[command(flatten)]
    judge: crate::flags::selection::Judge,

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
    let report = scan(
        &selection,
        &arguments.advisories,
        arguments.fail_on,
        &action,
        &host,
        &Terminal::fixing(fixing),
    )?;
    arguments.reporting.write(&report)
}

#[derive(Debug)]
pub(crate) enum Action {
    Report,
    /// Reports only what this git revision did not have.
    Since(String),
    Accept(Accepting),
    Fix,
}

pub(crate) fn scan(
    selection: &Selection,
    osv: &[PathBuf],
    fail_on: Option<Threshold>,
    action: &Action,
    host: &Host,
    terminal: &Terminal,
) -> Result<Report, Error> {
    if !matches!(action, Action::Report) && selection.targets.contains(&Target::Stdin) {
        return Err(Error::usage("--since, --accept and --fix need a file, not standard input"));
    }
    if selection.targets.iter().any(|target| target.is_large(host)) {
        mcpwarrant_rules::prepare();
    }
    let revision =
        if let Action::Since(name) = action { Some(since::Revision::find(name, host)?) } else { None };
    let mut first = selection.clone();
    // `--accept` creates the policy that `--policy` names.
    if matches!(action, Action::Accept(_))
        && records::policy_path(selection, host).is_some_and(|path| !path.exists())
    {
        first.policy = Choice::None;
    }
    let _lock = matches!(action, Action::Fix).then(|| rewrite::lock(selection, host)).transpose()?;
    let complete = |facts| Ok::<_, Error>(pins::add(opinion::add(code::add(facts, osv)?, terminal)?, false));
    let facts = Facts::read(&first, osv, host)?;
    let listings = listing::list_servers(&facts, selection.connect, terminal)?;
    let mut facts = complete(listings.add_to(facts))?;
    let mut judged = judge(&facts, Some(MustBePinned::Configured));

    let since =
        revision.map(|revision| revision.keep_new(&mut judged, &facts, &listings, osv)).transpose()?;
    let mut fixed = Vec::new();
    match action {
        Action::Accept(accepting) => accept::write(accepting, &judged.findings, &facts, selection)?,
        Action::Fix => fixed = fix::run(&judged.findings, &facts, terminal)?,
        Action::Report | Action::Since(_) => {}
    }
    // The report is about the files as they are after the change.
    if matches!(action, Action::Accept(_)) || !fixed.is_empty() {
        let again = Facts::read(selection, osv, host)?.with_secrets(facts.setup.secrets.iter().cloned());
        facts = complete(listings.reuse_for(again, &facts, |_, _| true))?;
        judged = judge(&facts, Some(MustBePinned::Configured));
    }
    Ok(publish::report(&facts, &judged, FailOn::flag_or_policy(fail_on, &facts), |publisher| {
        CommandResult::Scan(ScanResult {
            since: since.map(|(name, earlier)| Since { revision: publisher.redactor.clean(&name), earlier }),
            fixed: fixed.iter().map(|path| publisher.paths.of(path)).collect(),
        })
    }))
}
