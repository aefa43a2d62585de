//! Renders the report as Markdown, for a pull request or a job summary. Untrusted text cannot act as markup.

mod review;

use std::io::{self, Write};

use mcpwarrant_document::text::counted;
use mcpwarrant_model::report::{Change, CommandResult, Finding, Report};
use mcpwarrant_model::{Drift, GapKind, Severity};

use crate::changes::{self, Mark, Repeat, ShownChanges};
use crate::{coverage, flow, wording};

/// Up to this many findings are all shown without a collapsed section.
const MAX_UNFOLDED: usize = 5;

pub fn write(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let (word, counts) = wording::verdict(report, 0);
    writeln!(out, "## mcpwarrant {} {word}: {counts}\n", report.result.name())?;

    review::write(report, out)?;
    wording::drift(report).iter().try_for_each(|line| writeln!(out, "{}\n", prose(line)))?;

    if let CommandResult::Probe(run) | CommandResult::Replay(run) = &report.result {
        writeln!(out, "**Coverage:** {}\n", coverage::headline(run))?;
        for group in coverage::groups(&run.probes) {
            let ids: Vec<_> = group.ids.into_iter().map(code).collect();
            let reason =
                if group.reason.is_empty() { String::new() } else { format!(": {}", prose(group.reason)) };
            writeln!(out, "- **{}:** {}{reason}", group.label, ids.join(", "))?;
        }
        run.probing.notes.iter().try_for_each(|note| writeln!(out, "- **note:** {}", prose(&note.text)))?;
        writeln!(out)?;
    }

    // The most important findings come first, outside any collapsed section.
    let has_reviews = !report.result.decisions().is_empty();
    let (open, accepted) = if has_reviews { <_>::default() } else { (report.open(), report.accepted()) };
    let is_important = |finding: &Finding| {
        let is_detail = finding.severity <= Severity::Medium && finding.drift == Some(Drift::Changed);
        open.len() <= MAX_UNFOLDED
            || (finding.severity >= Severity::Medium.min(open[0].severity) && !is_detail)
    };
    let (important, rest) = open.split_at(open.iter().take_while(|finding| is_important(finding)).count());
    let mut seen = ShownChanges::default();
    let of_no_server = report.findings.iter().filter(|finding| has_reviews && finding.server.is_none());
    important.iter().chain(of_no_server).try_for_each(|finding| write_finding(finding, &mut seen, out))?;
    for (findings, noun) in [(rest, "less important finding"), (accepted, "accepted finding")] {
        if !findings.is_empty() {
            writeln!(out, "<details><summary>{}</summary>\n", counted(findings.len(), noun))?;
            findings.iter().try_for_each(|finding| write_finding(finding, &mut seen, out))?;
            writeln!(out, "</details>\n")?;
        }
    }

    for diagnosis in report.result.diagnoses() {
        writeln!(out, "**fault** `{}`: {}\n", diagnosis.cause, prose(&wording::fault(diagnosis)))?;
        diagnosis.file.iter().try_for_each(|file| writeln!(out, "- in {}", code(&file.short)))?;
        diagnosis.evidence.iter().try_for_each(|line| writeln!(out, "- {}", code(line)))?;
        writeln!(out, "- fix: {}\n", prose(&wording::remedy(diagnosis)))?;
    }
    match &report.result {
        CommandResult::Doctor(doctor) => doctor.healthy.iter().try_for_each(|one| {
            writeln!(out, "- **healthy:** {} {}", code(&one.server), prose(&one.detail))
        })?,
        CommandResult::Pin(pins) => pins.iter().try_for_each(|pin| {
            writeln!(out, "- {} {}: {}", code(&pin.server), pin.result.name(), prose(&pin.detail))
        })?,
        _ => {}
    }
    for (label, text) in wording::basis(report) {
        writeln!(out, "- **{label}:** {}", prose(&text))?;
    }
    // Every failure is named, so that the user can act on it.
    for (kind, label, most) in
        [(GapKind::Skipped, "not checked", 8), (GapKind::Failed, "could not check", usize::MAX)]
    {
        for group in wording::gaps_by_reason(report, kind) {
            let subjects = group.iter().copied().filter_map(wording::subject);
            let names = Vec::from_iter(subjects.take(most).map(code)).join(", ");
            let more =
                if group.len() > most { format!(" and {} more", group.len() - most) } else { String::new() };
            let colon = if names.is_empty() { "" } else { ": " };
            writeln!(out, "- **{label}:** {names}{more}{colon}{}", prose(&group[0].reason))?;
        }
    }
    wording::next_steps(open).into_iter().try_for_each(|step| writeln!(out, "- **next:** {}", prose(step)))
}

fn write_finding<'a>(
    finding: &'a Finding,
    seen: &mut ShownChanges<'a>,
    out: &mut dyn Write,
) -> io::Result<()> {
    writeln!(out, "**{}** `{}`: {}\n", finding.severity.name(), finding.rule, prose(&finding.message))?;
    let (changes, repeated) = seen.split(finding);
    changes.iter().try_for_each(|one| change(one, out))?;
    for Repeat { like, fields } in repeated {
        let fields = Vec::from_iter(fields.into_iter().map(code)).join(", ");
        writeln!(out, "- same as in {}: {fields}", code(like))?;
    }
    if finding.changes.is_empty() {
        if let (Some(file), Some(line)) = (&finding.location.file, finding.location.line) {
            writeln!(out, "- at {}", code(&format!("{}:{line}", file.short)))?;
        }
        for (place, what) in flow::steps(finding) {
            writeln!(out, "  1. {} ({})", prose(&what), code(&place))?;
        }
        if let Some(proof) = &finding.proof {
            for (label, text) in coverage::notes(proof) {
                writeln!(
                    out,
                    "- {label}: {}",
                    if label == "reproduce" { code(&text) } else { prose(&text) }
                )?;
            }
            for exchange in &proof.exchanges {
                let side = |message| coverage::lines(message).map(code).collect::<Vec<_>>().join(" ");
                let (request, response) = (side(&exchange.request), side(&exchange.response));
                writeln!(out, "- {}: {request} → {response}", exchange.role)?;
            }
        } else if !finding.evidence.is_empty() && !finding.message.contains(&*finding.evidence) {
            writeln!(out, "- evidence: {}", code(&finding.evidence))?;
        }
        writeln!(out, "- why: {}\n- fix: {}", prose(finding.info.why), prose(&finding.fix))?;
    }
    if let Some(accepted) = &finding.accepted {
        let until = accepted.expires.as_ref().map(|day| format!(" until {day}")).unwrap_or_default();
        writeln!(out, "- accepted{until}: {}", code(&accepted.reason))?;
    }
    writeln!(out)
}

fn change(change: &Change, out: &mut dyn Write) -> io::Result<()> {
    let (whole, words) = (changes::mark_of(change), changes::words(change));
    let piece = |(mark, text): &(Mark, String)| match mark {
        _ if *mark == whole => code(text),
        Mark::Removed => format!("<del>{}</del>", code(text)),
        _ => format!("<ins>{}</ins>", code(text)),
    };
    let verb = match whole {
        Mark::Added => "added",
        Mark::Removed => "removed",
        Mark::Kept => "changed",
    };
    let bold = if change.authority.is_some() { "**" } else { "" };
    let text = Vec::from_iter(words.iter().map(piece)).join(" ");
    writeln!(out, "- {bold}{verb}{bold} {}: {text}", code(&change.field))
}

/// Returns a code span, in which nothing becomes a link, a mention or a tag.
fn code(text: &str) -> String {
    let text = Some(text.trim()).filter(|text| !text.is_empty()).unwrap_or("␣");
    let fence = "`".repeat(text.split(|c| c != '`').map(str::len).max().unwrap_or(0) + 1);
    let space = if fence.len() > 1 { " " } else { "" };
    format!("{fence}{space}{text}{space}{fence}")
}

/// Renders one of our own sentences. A name in it may contain backticks, so unusual words outside them are quoted too.
fn prose(text: &str) -> String {
    with_spans(text, code)
}

fn with_spans(text: &str, code: fn(&str) -> String) -> String {
    let is_plain = |word: &str| {
        let inner = word.trim_matches(['(', ')', ',', '.', ';', ':']);
        inner.chars().all(|c| c.is_alphanumeric() || matches!(c, '-' | '\'' | '…'))
    };
    let mut parts: Vec<String> = Vec::new();
    for (index, part) in text.split('`').enumerate() {
        let words = part.split(' ').map(|word| {
            let bare = word.trim_end_matches([',', '.', ';', ':']);
            if is_plain(word) { word.to_owned() } else { code(bare) + &word[bare.len()..] }
        });
        let part = if index % 2 == 1 { code(part) } else { words.collect::<Vec<_>>().join(" ") };
        // Two spans that touch would read as one longer fence.
        if part.starts_with('`') && parts.last().is_some_and(|last| last.ends_with('`')) {
            parts.push(" ".to_owned());
        }
        parts.extend(Some(part).filter(|part| !part.is_empty()));
    }
    parts.concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_break_out_of_its_span() {
        assert_eq!(prose("tool `a` of `b` is new (write)"), "tool `a` of `b` is new (write)");
        assert_eq!(prose("tool `a`<b>@all` www.x.test"), "tool `a` `<b>@all` `www.x.test`");
        assert_eq!(code("a `` b`"), "``` a `` b` ```");
    }
}
