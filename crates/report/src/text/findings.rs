//! A finding with its snippet, or many in a line for each rule.

use std::io::{self, Write};

use mcpwarrant_document::text::listed;
use mcpwarrant_model::Confidence;
use mcpwarrant_model::RuleId;
use mcpwarrant_model::report::{Finding, Snippet};
use unicode_width::UnicodeWidthStr;

use crate::changes::Seen;
use crate::style::{self, BOLD, DIM, GUTTER};

/// More findings below high than this would push an honest setup's verdict off the screen.
const MOST_IN_FULL: usize = 3;

/// `in_full` counts the findings, from the first, that are never folded.
pub(super) fn write(
    findings: &[Finding],
    in_full: usize,
    verbose: bool,
    out: &mut dyn Write,
) -> io::Result<()> {
    let in_full = if findings.len() - in_full <= MOST_IN_FULL { findings.len() } else { in_full };
    let (full, rest) = findings.split_at(in_full);
    let mut seen = Seen::default();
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
    let steps = crate::wording::next_steps(full).into_iter().map(|step| format!("Next: {step}."));
    let hints =
        Vec::from_iter(is_marked.then(|| "`!` marks new authority.".to_owned()).into_iter().chain(steps));
    if !hints.is_empty() {
        writeln!(out, "{DIM}{}{DIM:#}\n", hints.join("\n"))?;
    }
    let mut groups: Vec<Vec<&Finding>> = Vec::new();
    for finding in rest {
        match groups
            .iter_mut()
            .find(|group| (group[0].rule, group[0].severity) == (finding.rule, finding.severity))
        {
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

/// The same words, or the same changes, in another tool of the same server. New authority is never folded.
fn is_repeat(one: &Finding, other: &Finding) -> bool {
    (one.rule, one.severity, &one.server, &one.changes)
        == (other.rule, other.severity, &other.server, &other.changes)
        && (!one.changes.is_empty() || one.evidence == other.evidence)
        && one.changes.iter().all(|change| change.authority.is_none())
        && one.tool.is_some()
        && other.tool.is_some()
}

/// The message, the place and the snippet. Returns the margin that the line number takes.
fn headline(finding: &Finding, verbose: bool, out: &mut dyn Write) -> io::Result<String> {
    let colour = style::of(finding.severity);
    let (severity, doubt) = (finding.severity.name(), doubt(finding));
    writeln!(
        out,
        "{colour}{severity}[{}]{colour:#}{BOLD}: {}{doubt}{BOLD:#}",
        finding.rule, finding.message
    )?;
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
        writeln!(
            out,
            "{GUTTER}{} |{GUTTER:#} {start}{before}{focus}{after}{end}",
            number.as_ref().unwrap_or(&margin)
        )?;
        let (indent, marks) = (" ".repeat(start.width() + before.width()), "^".repeat(focus.width().max(1)));
        writeln!(out, "{margin} {GUTTER}|{GUTTER:#} {indent}{colour}{marks}{colour:#}")?;
    }
    Ok(margin)
}

fn notes(finding: &Finding, repeats: &[Finding], verbose: bool) -> Vec<(&'static str, String)> {
    let tools: Vec<_> = repeats.iter().filter_map(|repeat| repeat.tool.as_deref()).collect();
    let mut notes = Vec::from_iter((!tools.is_empty()).then(|| ("also in", listed(&tools, 6))));
    notes.extend(
        crate::wording::flow(finding)
            .into_iter()
            .map(|(place, what)| ("step", format!("{what} {DIM}({place}){DIM:#}"))),
    );
    notes.extend(finding.proof.iter().flat_map(|proof| crate::coverage::notes(proof)));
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
    let mut servers: Vec<_> = group.iter().filter_map(|finding| finding.server.as_deref()).collect();
    servers.dedup();
    let words = match (group.len(), &servers[..]) {
        (1, _) => format!("{}{}", first.message, doubt(first)),
        (count, []) => format!("{} ({count} findings)", first.info.summary),
        (count, _) => format!("{} ({count} findings, in {})", first.info.summary, listed(&servers, 6)),
    };
    let colour = style::of(first.severity);
    writeln!(out, "{colour}{}[{}]{colour:#}: {words}", first.severity.name(), first.rule)
}

fn doubt(finding: &Finding) -> String {
    match finding.confidence {
        Confidence::High => String::new(),
        confidence => format!(" ({} confidence)", confidence.name()),
    }
}

fn position(finding: &Finding) -> String {
    let location = &finding.location;
    match (&location.file, location.line.zip(location.column)) {
        (Some(file), Some((line, column))) => format!("{}:{line}:{column}", file.short),
        _ => "the command line".to_owned(),
    }
}

/// For what a live server said, the position is its entry's, so the pointer is added.
fn place(finding: &Finding) -> String {
    let is_live = finding.snippet.as_ref().is_some_and(|snippet| snippet.line.is_none());
    match (finding.location.pointer.as_ref().filter(|_| is_live), &finding.location.file) {
        (Some(pointer), Some(_)) => format!("{}, in its catalog at {pointer}", position(finding)),
        (Some(pointer), None) => format!("its catalog at {pointer}"),
        (None, _) => position(finding),
    }
}
