//! `replay` runs the probes of an evidence file again, and reports what has changed.

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};
use mcpwarrant_clients::Host;
use mcpwarrant_document::text::{listed, shorten};
use mcpwarrant_model::probe::{ReplayChange, Verdict};
use mcpwarrant_model::report::Outcome;
use mcpwarrant_model::{Cause, Gap, RuleId};
use mcpwarrant_probe::Results;
use mcpwarrant_probe::evidence::Evidence;

use super::probe;
use super::probe::runner::{self, ProbeJob};
use crate::files::read_named;
use crate::selection::Selection;
use crate::target::Target;

#[derive(clap::Args)]
#[command(mut_args = for_replay)]
pub(crate) struct Arguments {
    /// The file that `probe --evidence` wrote
    file: PathBuf,

    #[command(flatten)]
    probe: probe::Arguments,
}

fn for_replay(argument: clap::Arg) -> clap::Arg {
    match argument.get_id().as_str() {
        "targets" => argument
            .help("The server [default: the file's URL, if you recorded evidence for it on this machine]"),
        _ => argument,
    }
}

pub(crate) fn run(arguments: Arguments, host: &Host) -> Result<Outcome> {
    let Arguments { file, probe: probe::Arguments { reporting, selection, options } } = arguments;
    let mut selection = Selection::from(selection);
    let failed = |why: &str| anyhow!("{}: {why}", file.display());
    let text = read_named(&file, host)?;
    let evidence = Evidence::parse(&text).map_err(|why| failed(&why))?;
    if selection.targets.is_empty() && selection.servers.is_empty() {
        let url = evidence.server.url.as_deref();
        let own = url.filter(|_| runner::marker(&text, host).is_some_and(|marker| marker.exists())).ok_or_else(|| {
            let was = shorten(url.unwrap_or(&evidence.server.name), 200);
            failed(&format!("a file cannot choose what is probed, so add the server as a target. It was recorded for `{was}`"))
        })?;
        selection.targets.push(Target::Url(own.to_owned()));
    }

    let has_run = |verdict| !matches!(verdict, Verdict::NotTested | Verdict::NotApplicable);
    let ran = || evidence.probes.iter().filter(|probe| has_run(probe.verdict));
    let before = |id: RuleId| ran().filter(|probe| probe.id == id.as_str()).map(|probe| probe.verdict).min();
    for recorded in ran() {
        probe::rule_named(&recorded.id).with_context(|| file.display().to_string())?;
    }
    let wanted: Vec<_> = options.wanted()?.into_iter().filter(|id| before(*id).is_some()).collect();
    if wanted.is_empty() {
        return Err(failed("it records no probe that could be run again"));
    }
    let left_out = ran().filter(|probe| {
        probe.verdict == Verdict::Violated && wanted.iter().all(|id| id.as_str() != probe.id)
    });
    let left_out: Vec<_> = left_out.map(|probe| &probe.id).collect();
    let compare = |results: &mut Results| {
        let reason = format!("{} failed before, and --only or --skip left that out", listed(&left_out, 6));
        results.gaps.extend((!left_out.is_empty()).then(|| Gap::skipped(Cause::NotTested, reason)));
        for probe in &mut results.probes {
            probe.replay = before(probe.id)
                .filter(|_| !options.dry_run)
                .map(|before| ReplayChange::of(before, probe.verdict));
        }
        let is_missed = |probe: &&mcpwarrant_model::probe::Probe| {
            probe.verdict != Verdict::Inconclusive && probe.replay == Some(ReplayChange::NotRetested)
        };
        let missed: Vec<_> = results.probes.iter().filter(is_missed).map(|probe| probe.id).collect();
        let reason = format!("{} failed before, and could not be run now", listed(&missed, 6));
        results.gaps.extend((!missed.is_empty()).then(|| Gap::failed(Cause::NotTested, reason)));
    };
    let mut report = runner::run(ProbeJob::Replay(wanted), &selection, &options, host, compare)?;
    report.inputs.push(host.absolute(&file));
    reporting.write(&report)
}
