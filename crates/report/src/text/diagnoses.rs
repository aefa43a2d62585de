//! Prints the faults that `doctor` found, and the healthy servers.

use std::io::{self, Write};

use mcpwarrant_model::report::{DoctorResult, Healthy};

use crate::style::{BAD, BOLD, GOOD, GUTTER};
use crate::wording;

pub(super) fn write(doctor: &DoctorResult, out: &mut dyn Write) -> io::Result<()> {
    for diagnosis in &doctor.diagnoses {
        writeln!(out, "{BAD}fault[{}]{BAD:#}{BOLD}: {}{BOLD:#}", diagnosis.cause, wording::fault(diagnosis))?;
        diagnosis.file.iter().try_for_each(|file| writeln!(out, " {GUTTER}-->{GUTTER:#} {}", file.short))?;
        diagnosis.evidence.iter().try_for_each(|line| writeln!(out, "  {GUTTER}|{GUTTER:#} {line}"))?;
        writeln!(out, "  {GUTTER}={GUTTER:#} {BOLD}fix{BOLD:#}: {}\n", wording::remedy(diagnosis))?;
    }
    for Healthy { server, detail } in &doctor.healthy {
        writeln!(out, "{GOOD}healthy{GOOD:#}: `{server}` {detail}")?;
    }
    Ok(())
}
