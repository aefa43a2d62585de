//! The report for a terminal: findings in the style of a compiler, then the servers, the gaps and the result.

mod diagnoses;
mod drift;
mod findings;
mod probes;
mod review;
mod summary;

use std::io::{self, Write};

use mcpwarrant_model::Severity;
use mcpwarrant_model::report::{CommandResult, Report};

pub use drift::preview;
pub use summary::{failures, sandboxes, skipped, verdict};

/// `verbose` also shows the low and the accepted findings, and prints all of them in full.
pub fn write(report: &Report, verbose: bool, out: &mut dyn Write) -> io::Result<()> {
    review::extension_facts(report, verbose, out)?;
    let hidden = match &report.result {
        CommandResult::Review(..) | CommandResult::Approve(..) | CommandResult::Inventory(..) => {
            review::write(report, verbose, out)?;
            usize::from(!verbose)
        }
        CommandResult::Probe(run) | CommandResult::Replay(run) => {
            probes::coverage(run, verbose, out)?;
            write_findings(report, verbose, out)?
        }
        _ => write_findings(report, verbose, out)?,
    };
    match &report.result {
        CommandResult::Scan(..) => summary::servers(report, out)?,
        CommandResult::Pin(pins) => summary::pins(pins, verbose, out)?,
        CommandResult::Doctor(doctor) => diagnoses::write(doctor, out)?,
        _ => {}
    }
    summary::basis(report, out)?;
    skipped(report, out)?;
    failures(report, out)?;
    verdict(report, hidden, out)
}

/// Returns the number of findings that are not shown.
fn write_findings(report: &Report, verbose: bool, out: &mut dyn Write) -> io::Result<usize> {
    // Every finding that fails the run must be shown.
    let threshold = |usual: Severity| match report.result {
        CommandResult::Scan(..) if !verbose => report.fail_on.unwrap_or(usual).min(usual),
        _ => Severity::Info,
    };
    let count = |least| report.open().partition_point(|finding| finding.severity >= least);
    let shown =
        if verbose { &report.findings } else { &report.findings[..count(threshold(Severity::Medium))] };
    let in_full = match report.result {
        _ if verbose => shown.len(),
        CommandResult::Probe(..) | CommandResult::Replay(..) => {
            count(report.fail_on.unwrap_or(Severity::Medium).min(Severity::Medium))
        }
        _ => count(threshold(Severity::High)),
    };
    // With many extensions, their table needs the room.
    let has_room =
        report.extensions.len() <= findings::MAX_IN_FULL && shown.len() - in_full <= findings::MAX_IN_FULL;
    findings::write(shown, if has_room { shown.len() } else { in_full }, verbose, out)?;
    Ok(report.findings.len() - shown.len())
}
