//! A finding with its snippet, or several of one rule in a line each.

use std::io::{self, Write};

use mcpwarrant_model::report::{Finding, Snippet};
use mcpwarrant_model::{Confidence, Severity};
use unicode_width::UnicodeWidthStr;

use crate::style::{self, BOLD, GUTTER};

/// From this many findings of one rule on, those below high share a block.
const FOLDED_FROM: usize = 3;

pub(super) fn write(findings: &[Finding], may_fold: bool, out: &mut dyn Write) -> io::Result<()> {
    for same_severity in findings.chunk_by(|left, right| left.severity == right.severity) {
        if !may_fold || same_severity[0].severity >= Severity::High {
            same_severity.iter().try_for_each(|finding| single(finding, out))?;
            continue;
        }
        let mut by_rule: Vec<Vec<&Finding>> = Vec::new();
        for finding in same_severity {
            match by_rule.iter_mut().find(|group| group[0].rule == finding.rule) {
                Some(group) => group.push(finding),
                None => by_rule.push(vec![finding]),
            }
        }
        for group in by_rule {
            if group.len() >= FOLDED_FROM {
                folded(&group, out)?;
            } else {
                group.into_iter().try_for_each(|finding| single(finding, out))?;
            }
        }
    }
    Ok(())
}

fn single(finding: &Finding, out: &mut dyn Write) -> io::Result<()> {
    let doubt = match finding.confidence {
        Confidence::High => String::new(),
        confidence => format!(" ({} confidence)", confidence.name()),
    };
    heading(finding, &format!("{}{doubt}", finding.message), out)?;
    let number = finding.snippet.as_ref().and_then(|snippet| snippet.line).map(|line| line.to_string());
    let margin = " ".repeat(number.as_ref().map_or(1, String::len));
    writeln!(out, "{margin}{GUTTER}-->{GUTTER:#} {}", place(finding))?;
    if let Some(Snippet { before, focus, after, is_cut, .. }) = &finding.snippet {
        let [start, end] = is_cut.map(|is_cut| if is_cut { "…" } else { "" });
        let colour = style::of(finding.severity);
        writeln!(
            out,
            "{GUTTER}{} |{GUTTER:#} {start}{before}{focus}{after}{end}",
            number.as_ref().unwrap_or(&margin)
        )?;
        let (indent, marks) = (" ".repeat(start.width() + before.width()), "^".repeat(focus.width().max(1)));
        writeln!(out, "{margin} {GUTTER}|{GUTTER:#} {indent}{colour}{marks}{colour:#}")?;
    }
    notes(finding, &finding.fix, &margin, out)
}

fn folded(group: &[&Finding], out: &mut dyn Write) -> io::Result<()> {
    let first = group[0];
    heading(first, &format!("{} ({} findings)", first.info.summary, group.len()), out)?;
    let rows: Vec<_> = group.iter().map(|finding| [position(finding), finding.message.to_string()]).collect();
    for line in style::columns(&rows) {
        writeln!(out, " {GUTTER}-->{GUTTER:#} {line}")?;
    }
    let is_shared = group.iter().all(|finding| finding.fix == first.fix);
    let fix = if is_shared {
        first.fix.to_string()
    } else {
        format!("{}; -v gives the fix for each", first.info.fix)
    };
    notes(first, &fix, " ", out)
}

fn heading(finding: &Finding, words: &str, out: &mut dyn Write) -> io::Result<()> {
    let colour = style::of(finding.severity);
    writeln!(out, "{colour}{}[{}]{colour:#}{BOLD}: {words}{BOLD:#}", finding.severity.name(), finding.rule)
}

fn notes(finding: &Finding, fix: &str, margin: &str, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "{margin} {GUTTER}={GUTTER:#} {BOLD}why{BOLD:#}: {}", finding.info.why)?;
    writeln!(out, "{margin} {GUTTER}={GUTTER:#} {BOLD}fix{BOLD:#}: {fix}\n")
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
