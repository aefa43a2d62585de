//! The report for people: findings like a compiler's, the servers, the gaps, and a verdict.

mod findings;
mod summary;

use std::io::{self, Write};

use mcpwarrant_model::Severity;
use mcpwarrant_model::report::Report;

pub use summary::{failures, skipped, verdict};

/// `verbose` shows the low findings too, and folds nothing.
pub fn write(report: &Report, verbose: bool, out: &mut dyn Write) -> io::Result<()> {
    // Whatever fails the run must be on show.
    let least = if verbose {
        Severity::Info
    } else {
        report.fail_on.unwrap_or(Severity::Medium).min(Severity::Medium)
    };
    let (shown, hidden) =
        report.findings.split_at(report.findings.partition_point(|finding| finding.severity >= least));
    let pressing = if verbose { least } else { report.fail_on.unwrap_or(Severity::High).min(Severity::High) };
    findings::write(shown, shown.partition_point(|finding| finding.severity >= pressing), verbose, out)?;
    summary::servers(report, out)?;
    summary::checked(report, out)?;
    skipped(report, out)?;
    failures(report, out)?;
    verdict(report, hidden.len(), out)
}
