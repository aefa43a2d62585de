//! The report for people: findings like a compiler's, the servers, the gaps, and a verdict.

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

/// `verbose` shows the low and the accepted findings too, and folds nothing.
pub fn write(report: &Report, verbose: bool, out: &mut dyn Write) -> io::Result<()> {
    if matches!(
        report.result,
        CommandResult::Review(..) | CommandResult::Approve(..) | CommandResult::Inventory(..)
    ) {
        review::write(report, verbose, out)?;
        summary::basis(report, out)?;
        skipped(report, out)?;
        failures(report, out)?;
        return verdict(report, usize::from(!verbose), out);
    }
    let is_probing = report.result.probing().is_some();
    if is_probing {
        probes::coverage(report, verbose, out)?;
    }
    // Whatever fails the run must be on show.
    let up_from = |usual: Severity| match report.result {
        CommandResult::Scan(..) if !verbose => report.fail_on.unwrap_or(usual).min(usual),
        _ => Severity::Info,
    };
    let count = |least| report.open().partition_point(|finding| finding.severity >= least);
    let shown = if verbose { &report.findings } else { &report.findings[..count(up_from(Severity::Medium))] };
    let in_full = match report.result {
        _ if verbose => shown.len(),
        CommandResult::Probe(..) | CommandResult::Replay(..) => {
            count(report.fail_on.unwrap_or(Severity::Medium).min(Severity::Medium))
        }
        _ => count(up_from(Severity::High)),
    };
    findings::write(shown, in_full, verbose, out)?;
    match report.result {
        CommandResult::Scan(..) => summary::servers(report, out)?,
        CommandResult::Pin(..) => summary::pins(report, out)?,
        CommandResult::Doctor(..) => diagnoses::write(report, out)?,
        _ => {}
    }
    summary::basis(report, out)?;
    skipped(report, out)?;
    failures(report, out)?;
    verdict(report, report.findings.len() - shown.len(), out)
}
