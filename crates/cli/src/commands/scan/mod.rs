//! `scan` runs every rule. It can also fix findings, accept them, or report only those that are new.

mod accept;
mod fix;
mod since;

use std::path::PathBuf;

use accept::AcceptFlags;
use anyhow::{Result, bail};
use mcpwarrant_clients::Host;
use mcpwarrant_model::report::{CommandResult, Outcome, Report, ScanResult, Since};
use mcpwarrant_model::{Setup, Threshold};

use crate::facts::{Facts, code, listing, opinion, pins};
use crate::flags::reporting::{self, ReportFlags};
use crate::flags::selection::{CodeFlags, ModelFlags, ServerFlags};
use crate::judge::{MustBePinned, judge};
use crate::publish::{self, FailOn};
use crate::rewrite::preview::Confirmation;
use crate::selection::{Choice, Selection};
use crate::target::Target;
use crate::{records, rewrite};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    #[command(flatten)]
    reporting: ReportFlags,

    /// Exit with 1 if a finding is at least this severe [default: the policy's, or high]
    #[arg(long, value_name = "SEVERITY", value_parser = reporting::threshold(), ignore_case = true)]
    fail_on: Option<Threshold>,

    #[command(flatten)]
    code: CodeFlags,

    /// Pass even if no config is found
    #[arg(long)]
    allow_empty: bool,

    /// Report only what is new since this git revision
    #[arg(long, value_name = "REF", conflicts_with_all = ["accept", "fix", "judge"])]
    since: Option<String>,

    /// Compare every server with this lockfile [default: the nearest mcpwarrant.lock, and your own]
    #[arg(long, value_name = "FILE")]
    lockfile: Option<PathBuf>,

    /// List each live server again while posing as other clients, and report any difference; implies --connect
    #[arg(long, help_heading = "Live servers")]
    check_cloaking: bool,

    #[command(flatten)]
    selection: ServerFlags,

    #[command(flatten)]
    judge: ModelFlags,

    /// Give unpinned packages an exact version, and move secrets out of configs; shows each change first
    #[arg(long, help_heading = "Acting on findings")]
    fix: bool,

    /// With --fix, only show the changes
    #[arg(long, requires = "fix", help_heading = "Acting on findings")]
    dry_run: bool,

    #[command(flatten)]
    accept: AcceptFlags,
}

pub(crate) fn run(arguments: Arguments, host: &Host) -> Result<Outcome> {
    let Arguments { allow_empty, check_cloaking, .. } = arguments;
    let lockfile = arguments.lockfile.map_or(Choice::Nearest, Choice::Named);
    let mut selection =
        Selection { extensions: true, allow_empty, check_cloaking, lockfile, ..arguments.selection.into() };
    selection.connect |= check_cloaking;
    selection.judge = arguments.judge.model();
    arguments.code.add_to(&mut selection);
    let (asks, uses_stdout) = (!selection.assume_yes, arguments.reporting.is_plain());
    let action = match arguments.since {
        Some(revision) => Action::Since(revision),
        None if arguments.accept.reason.is_some() => Action::Accept(arguments.accept),
        None if arguments.fix => {
            Action::Fix(Confirmation { is_dry_run: arguments.dry_run, asks, uses_stdout })
        }
        None => Action::Report,
    };
    let (report, setup) = scan(&selection, arguments.fail_on, &action, host)?;
    // The process is about to end, and freeing a large catalog piece by piece would only delay that.
    std::mem::forget(setup);
    arguments.reporting.write(&report)
}

/// What to do with the findings.
pub(super) enum Action {
    Report,
    /// Reports only what this git revision did not have.
    Since(String),
    Accept(AcceptFlags),
    Fix(Confirmation),
}

/// Returns the report, and the setup that it was made from.
pub(super) fn scan(
    selection: &Selection,
    fail_on: Option<Threshold>,
    action: &Action,
    host: &Host,
) -> Result<(Report, Setup)> {
    if !matches!(action, Action::Report) && selection.targets.contains(&Target::Stdin) {
        bail!("--since, --accept and --fix need a file, not standard input");
    }
    // Load the vocabulary on another thread while a large target is read.
    if selection.targets.iter().any(|target| target.is_large(host)) {
        mcpwarrant_rules::load_vocabulary();
    }
    let revision =
        if let Action::Since(name) = action { Some(since::Revision::find(name, host)?) } else { None };
    let mut first_pass = selection.clone();
    // `--accept` creates the policy if it is missing, so the first pass must not try to read it.
    if matches!(action, Action::Accept(_))
        && records::policy_path(selection, host).is_some_and(|path| !path.exists())
    {
        first_pass.policy = Choice::None;
    }
    let _lock = matches!(action, Action::Fix(_)).then(|| rewrite::lock(selection, host)).transpose()?;
    // The stages after the listing: code, then a model's opinion, then what the lockfile compares.
    let add_later_stages = |facts| anyhow::Ok(pins::add(opinion::add(code::add(facts)?)?, false));
    let facts = Facts::read(&first_pass, host)?;
    let listings = listing::list_servers(&facts, selection.connect)?;
    let mut facts = add_later_stages(listings.add_to(facts))?;
    let mut judged = judge(&facts, Some(MustBePinned::Configured));

    let since = revision.map(|revision| revision.keep_new(&mut judged, &facts, &listings)).transpose()?;
    let mut fixed = Vec::new();
    match action {
        Action::Accept(flags) => accept::write(flags, &judged.findings, &facts, selection)?,
        Action::Fix(confirmation) => fixed = fix::run(&judged.findings, &facts, *confirmation)?,
        Action::Report | Action::Since(_) => {}
    }
    // If a file was changed, read and judge again, so that the report shows the result. No server is started again.
    if matches!(action, Action::Accept(_)) || !fixed.is_empty() {
        let again = Facts::read(selection, host)?.with_secrets(facts.setup.secrets.iter().cloned());
        facts = add_later_stages(listings.reuse_for(again, &facts, |_, _| true))?;
        judged = judge(&facts, Some(MustBePinned::Configured));
    }
    let report = publish::report(&facts, &judged, FailOn::flag_or_policy(fail_on, &facts), |publisher| {
        CommandResult::Scan(ScanResult {
            since: since.map(|(name, earlier)| Since { revision: publisher.redactor.clean(&name), earlier }),
            fixed: fixed.iter().map(|path| publisher.paths.of(path)).collect(),
        })
    });
    Ok((report, facts.setup))
}
