//! What `doctor` found.

use std::io::{self, Write};

use mcpwarrant_model::report::Report;

use crate::style::{BAD, BOLD, GOOD, GUTTER};
use crate::wording;

pub(super) fn write(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    for diagnosis in report.result.diagnoses() {
        writeln!(out, "{BAD}fault[{}]{BAD:#}{BOLD}: {}{BOLD:#}", diagnosis.cause, wording::fault(diagnosis))?;
        diagnosis.file.iter().try_for_each(|file| writeln!(out, " {GUTTER}-->{GUTTER:#} {}", file.short))?;
        diagnosis.evidence.iter().try_for_each(|line| writeln!(out, "  {GUTTER}|{GUTTER:#} {line}"))?;
        writeln!(out, "  {GUTTER}={GUTTER:#} {BOLD}fix{BOLD:#}: {}\n", wording::remedy(diagnosis))?;
    }
    report
        .result
        .healthy()
        .iter()
        .try_for_each(|well| writeln!(out, "{GOOD}healthy{GOOD:#}: `{}` {}", well.server, well.detail))
}
