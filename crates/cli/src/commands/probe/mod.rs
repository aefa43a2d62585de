//! `probe` tests whether one live server enforces its boundaries.

mod actors;
mod canaries;
mod init;
mod options;
pub(super) mod runner;

use anyhow::{Context, Result};
use mcpwarrant_clients::Host;
use mcpwarrant_document::text::{counted, listed, shorten};
use mcpwarrant_model::probe::Verdict;
use mcpwarrant_model::report::Outcome;
use mcpwarrant_model::{Cause, Gap, RuleId, RuleInfo};
use mcpwarrant_probe::Results;
use options::ProbeOptions;
use runner::ProbeJob;

use crate::flags::reporting::ReportFlags;
use crate::flags::selection::ServerFlags;

#[derive(clap::Args)]
#[command(
    args_conflicts_with_subcommands = true,
    disable_help_subcommand = true,
    subcommand_value_name = "STEP",
    subcommand_help_heading = "Steps"
)]
pub(crate) struct Command {
    #[command(subcommand)]
    step: Option<Step>,

    #[command(flatten)]
    arguments: Arguments,
}

#[derive(clap::Subcommand)]
enum Step {
    /// Write a test plan from a server's catalog, with its users, safe tools and access rules
    Init(init::Arguments),
}

#[derive(clap::Args)]
#[group(skip)]
#[command(mut_args = for_probe)]
pub(super) struct Arguments {
    #[command(flatten)]
    pub reporting: ReportFlags,

    #[command(flatten)]
    pub selection: ServerFlags,

    #[command(flatten)]
    pub options: ProbeOptions,
}

fn for_probe(argument: clap::Arg) -> clap::Arg {
    match argument.get_id().as_str() {
        "targets" => argument.help("A URL, a config with --server, or a package with --connect"),
        "connect" => argument.help("Start a package target"),
        "verbose" => argument.help("Show each probe's reason, and each finding's exchanges and fingerprint"),
        _ => argument,
    }
}

pub(crate) fn run(Command { step, arguments }: Command, host: &Host) -> Result<Outcome> {
    if let Some(Step::Init(arguments)) = step {
        return init::run(arguments, host);
    }
    let Arguments { reporting, selection, options } = arguments;
    let job = ProbeJob::Probe(options.wanted()?);
    let mut report =
        runner::run(job, &selection.into(), &options, host, |results| add_gaps(results, &options))?;
    report.inputs.extend(options.evidence);
    reporting.write(&report)
}

/// Adds gaps for the probes that did not run.
fn add_gaps(results: &mut Results, options: &ProbeOptions) {
    // A user who names a probe, or names two users and a safe tool, expects a verdict. Giving none is a failure.
    let has_two = options.accounts.other_user().is_some() && !options.accounts.safe_tools.is_empty();
    let is_asked = |id: RuleId| {
        options.only.iter().any(|name| name == id.as_str()) || (has_two && id == RuleId::IDENTITY_CROSSOVER)
    };
    let untested = results.probes.iter().filter(|probe| probe.verdict == Verdict::NotTested);
    let missed: Vec<_> = untested.map(|probe| probe.id).filter(|id| is_asked(*id)).collect();
    if !missed.is_empty() && !options.dry_run {
        results
            .gaps
            .push(Gap::failed(Cause::NotTested, format!("{} could not be tested", listed(&missed, 6))));
    }
    let left_out = mcpwarrant_probe::rules().count() - results.probes.len();
    let reason = format!("{} left out by --only or --skip", counted(left_out, "probe"));
    results.gaps.extend((left_out > 0).then(|| Gap::skipped(Cause::NotTested, reason)));
}

/// Looks up a probe that an evidence file names.
pub(super) fn rule_named(id: &str) -> Result<&'static RuleInfo> {
    let rule = mcpwarrant_probe::rules().find(|rule| rule.id.as_str() == id);
    rule.with_context(|| format!("it has the probe `{}`, which this mcpwarrant lacks", shorten(id, 80)))
}
