//! `replay`: runs the probes of an evidence file again, and says what has changed.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use mcpwarrant_clients::Host;
use mcpwarrant_document::text::{listed, shorten};
use mcpwarrant_model::probe::{Replayed, Verdict};
use mcpwarrant_model::report::{Outcome, Report};
use mcpwarrant_model::{Cause, Gap, RuleId};
use mcpwarrant_probe::Results;
use mcpwarrant_probe::evidence::Evidence;

use super::probe::options::ProbeOptions;
use super::probe::runner::{self, ProbeJob};
use crate::error::Error;
use crate::selection::Selection;
use crate::target::Target;
use crate::terminal::Terminal;

#[derive(clap::Args)]
#[command(mut_args = for_replay)]
pub(crate) struct Arguments {
    /// The file that `probe --evidence` wrote
    file: PathBuf,

    #[command(flatten)]
    probe: super::probe::Arguments,
}

fn for_replay(argument: clap::Arg) -> clap::Arg {
    match argument.get_id().as_str() {
        "targets" => argument
            .help("The server [default: the file's URL, if you recorded evidence for it on this machine]"),
        _ => argument,
    }
}

pub(crate) fn run(arguments: Arguments) -> Result<Outcome> {
    let host = Host::current().context("cannot find the working directory")?;
    let (selection, options, reporting) = arguments.probe.resolve();
    reporting.write(&replay(&arguments.file, &selection, &options, &host, &Terminal::default())?)
}

fn replay(
    file: &Path,
    selection: &Selection,
    options: &ProbeOptions,
    host: &Host,
    terminal: &Terminal,
) -> Result<Report, Error> {
    let failed = |why: &str| Error::usage(&format!("{}: {why}", file.display()));
    let evidence = mcpwarrant_clients::read_any(&host.absolute(file)).map_err(|gap| failed(&gap.reason))?;
    let text = mcpwarrant_document::text_of(&evidence);
    let evidence = Evidence::parse(&text).map_err(|why| failed(&why))?;
    let mut selection = selection.clone();
    if selection.targets.is_empty() && selection.servers.is_empty() {
        let url = evidence.server.url.as_deref();
        let own = url.filter(|_| runner::marker(&text, host).is_some_and(|marker| marker.exists())).ok_or_else(|| {
            let was = shorten(url.unwrap_or(&evidence.server.name), 200);
            failed(&format!("a file cannot choose what is probed, so name the server after it. It was recorded for `{was}`"))
        })?;
        selection.targets.push(Target::Url(own.to_owned()));
    }

    let ran = || {
        evidence
            .probes
            .iter()
            .filter(|probe| !matches!(probe.verdict, Verdict::NotTested | Verdict::NotApplicable))
    };
    let before = |id: RuleId| ran().filter(|probe| probe.id == id.as_str()).map(|probe| probe.verdict).min();
    if let Some(unknown) =
        ran().find(|probe| mcpwarrant_probe::rules().all(|rule| rule.id.as_str() != probe.id))
    {
        return Err(failed(&format!(
            "it has the probe `{}`, which this mcpwarrant lacks",
            shorten(&unknown.id, 80)
        )));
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
                .filter(|_| !options.is_dry_run)
                .map(|before| Replayed::of(before, probe.verdict));
        }
        let is_missed = |probe: &&mcpwarrant_model::probe::Probe| {
            probe.verdict != Verdict::Inconclusive && probe.replay == Some(Replayed::NotRetested)
        };
        let missed: Vec<_> = results.probes.iter().filter(is_missed).map(|probe| probe.id).collect();
        let reason = format!("{} failed before, and could not be run now", listed(&missed, 6));
        results.gaps.extend((!missed.is_empty()).then(|| Gap::failed(Cause::NotTested, reason)));
    };
    let mut report = runner::run(
        ProbeJob { is_replay: true, wanted, recorded: None },
        &selection,
        options,
        host,
        terminal,
        compare,
    )?;
    report.inputs.push(host.absolute(file));
    Ok(report)
}
