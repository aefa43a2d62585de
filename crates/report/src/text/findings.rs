//! Prints findings in full, with a source excerpt, or summarised in one line for each rule.

use std::io::{self, Write};

use mcpwarrant_document::text::listed;
use mcpwarrant_model::RuleId;
use mcpwarrant_model::report::{Finding, Snippet};
use unicode_width::UnicodeWidthStr;

use crate::changes::ShownChanges;
use crate::phrases::confidence_note;
use crate::style::{self, BOLD, DIM, GUTTER};
use crate::{coverage, flow, wording};

/// If there are more minor findings than this, they are summarised so that the result fits on one screen.
pub(super) const MAX_IN_FULL: usize = 3;

/// The first `in_full` findings are printed in full, and the rest are summarised.
pub(super) fn write(
    findings: &[Finding],
    in_full: usize,
    verbose: bool,
    out: &mut dyn Write,
) -> io::Result<()> {
    let (full, rest) = findings.split_at(in_full);
    let mut seen = ShownChanges::default();
    for same in full.chunk_by(|left, right| !verbose && is_repeat(left, right)) {
        let finding = &same[0];
        let margin = headline(finding, verbose, out)?;
        let (changes, repeated) = seen.split(finding);
        super::drift::changes(&changes, &repeated, out)?;
        finding.proof.iter().try_for_each(|proof| super::probes::exchanges(proof, &margin, verbose, out))?;
        for (label, text) in notes(finding, &same[1..], verbose) {
            writeln!(out, "{margin} {GUTTER}={GUTTER:#} {BOLD}{label}{BOLD:#}: {text}")?;
        }
        writeln!(out)?;
    }
    let is_marked = full.iter().flat_map(|finding| &finding.changes).any(|change| change.authority.is_some());
    let steps = wording::next_steps(full).into_iter().map(|step| format!("Next: {step}."));
    let hints = Vec::from_iter(
        is_marked.then(|| "`!` marks a change that gives new authority.".to_owned()).into_iter().chain(steps),
    );
    if !hints.is_empty() {
        writeln!(out, "{DIM}{}{DIM:#}\n", hints.join("\n"))?;
    }
    let mut groups: Vec<Vec<&Finding>> = Vec::new();
    for finding in rest {
        let key = (finding.rule, finding.severity);
        match groups.iter_mut().find(|group| (group[0].rule, group[0].severity) == key) {
            Some(group) => group.push(finding),
            None => groups.push(vec![finding]),
        }
    }
    groups.iter().try_for_each(|group| folded(group, out))?;
    if groups.is_empty() {
        Ok(())
    } else {
        writeln!(out, "{DIM}-v shows where each of these is, why it matters, and its fix.{DIM:#}\n")
    }
}

/// Whether two tools of a server have the same evidence or the same changes. New authority never counts as a repeat.
fn is_repeat(one: &Finding, other: &Finding) -> bool {
    (one.rule, one.severity, &one.server, &one.changes)
        == (other.rule, other.severity, &other.server, &other.changes)
        && (!one.changes.is_empty() || one.evidence == other.evidence)
        && one.changes.iter().all(|change| change.authority.is_none())
        && one.tool.is_some()
        && other.tool.is_some()
}

/// Prints the message, the place and the excerpt. Returns a margin as wide as the line number.
fn headline(finding: &Finding, verbose: bool, out: &mut dyn Write) -> io::Result<String> {
    let colour = style::of(finding.severity);
    let (severity, note) = (finding.severity.name(), confidence_note(finding.confidence));
    let Finding { rule, message, .. } = finding;
    writeln!(out, "{colour}{severity}[{rule}]{colour:#}{BOLD}: {message}{note}{BOLD:#}")?;
    if !finding.changes.is_empty() || finding.proof.is_some() {
        // The changes or the exchanges are the evidence, and the message says where.
        let is_obvious = if finding.proof.is_some() {
            finding.location.file.is_none()
        } else {
            !verbose && finding.rule == RuleId::CATALOG_DRIFT
        };
        if !is_obvious {
            writeln!(out, " {GUTTER}-->{GUTTER:#} {}", place(finding))?;
        }
        return Ok(" ".to_owned());
    }
    let number = finding.snippet.as_ref().and_then(|snippet| snippet.line).map(|line| line.to_string());
    let margin = " ".repeat(number.as_ref().map_or(1, String::len));
    writeln!(out, "{margin}{GUTTER}-->{GUTTER:#} {}", place(finding))?;
    if let Some(Snippet { before, focus, after, is_cut, .. }) = &finding.snippet {
        let [start, end] = is_cut.map(|is_cut| if is_cut { "…" } else { "" });
        let number = number.as_ref().unwrap_or(&margin);
        writeln!(out, "{GUTTER}{number} |{GUTTER:#} {start}{before}{focus}{after}{end}")?;
        let (indent, marks) = (" ".repeat(start.width() + before.width()), "^".repeat(focus.width().max(1)));
        writeln!(out, "{margin} {GUTTER}|{GUTTER:#} {indent}{colour}{marks}{colour:#}")?;
    }
    Ok(margin)
}

fn notes(finding: &Finding, repeats: &[Finding], verbose: bool) -> Vec<(&'static str, String)> {
    let tools: Vec<_> = repeats.iter().filter_map(|repeat| repeat.tool.as_deref()).collect();
    let mut notes = Vec::from_iter((!tools.is_empty()).then(|| ("also in", listed(&tools, 6))));
    for (place, what) in flow::steps(finding) {
        notes.push(("step", format!("{what} {DIM}({place}){DIM:#}")));
    }
    notes.extend(finding.proof.iter().flat_map(|proof| coverage::notes(proof)));
    if finding.changes.is_empty() {
        notes.extend([("why", finding.info.why.to_owned()), ("fix", finding.fix.to_string())]);
    }
    if let Some(accepted) = &finding.accepted {
        let until = accepted.expires.as_ref().map(|day| format!(" (until {day})")).unwrap_or_default();
        notes.push(("accepted", format!("{}{until}", accepted.reason)));
    }
    notes.extend(verbose.then(|| ("fingerprint", finding.fingerprint.clone())));
    notes
}

fn folded(group: &[&Finding], out: &mut dyn Write) -> io::Result<()> {
    let first = group[0];
    let mut servers: Vec<_> = group
        .iter()
        .filter_map(|finding| finding.server.as_deref().or(finding.extension.as_deref()))
        .collect();
    servers.dedup();
    let words = match (group.len(), &servers[..]) {
        (1, _) => format!("{}{}", first.message, confidence_note(first.confidence)),
        (count, []) => format!("{} ({count} findings)", first.info.summary),
        (count, _) => format!("{} ({count} findings, in {})", first.info.summary, listed(&servers, 6)),
    };
    let colour = style::of(first.severity);
    writeln!(out, "{colour}{}[{}]{colour:#}: {words}", first.severity.name(), first.rule)
}

fn position(finding: &Finding) -> String {
    let location = &finding.location;
    match (&location.file, location.line.zip(location.column)) {
        (Some(file), Some((line, column))) => format!("{}:{line}:{column}", file.short),
        _ => "the command line".to_owned(),
    }
}

/// For a live server the position is only that of its config entry, so the pointer into its catalog is added.
fn place(finding: &Finding) -> String {
    let is_live = finding.snippet.as_ref().is_some_and(|snippet| snippet.line.is_none());
    match (finding.location.pointer.as_ref().filter(|_| is_live), &finding.location.file) {
        (Some(pointer), Some(_)) => format!("{}, in its catalog at {pointer}", position(finding)),
        (Some(pointer), None) => format!("its catalog at {pointer}"),
        (None, _) => position(finding),
    }
}
