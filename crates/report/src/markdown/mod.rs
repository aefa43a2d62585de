//! The report as Markdown, for a pull request or a job summary. Nothing that was read can act as markup.

mod review;

use std::io::{self, Write};

use mcpwarrant_document::text::counted;
use mcpwarrant_model::report::{Change, Finding, Report};
use mcpwarrant_model::{Drift, GapKind, Severity};

use crate::changes::{self, Mark, Repeat, Seen};
use crate::{coverage, wording};

/// So many findings need no folding.
const FEW: usize = 5;

pub fn write(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let (word, counts) = wording::verdict(report, 0);
    writeln!(out, "## mcpwarrant {} {word}: {counts}\n", report.result.name())?;

    review::write(report, out)?;
    wording::drift(report).iter().try_for_each(|line| writeln!(out, "{}\n", prose(line)))?;

    if report.result.probing().is_some() {
        writeln!(out, "**Coverage:** {}\n", coverage::headline(report))?;
        for group in coverage::groups(report) {
            let ids: Vec<_> = group.ids.into_iter().map(code).collect();
            let reason =
                if group.reason.is_empty() { String::new() } else { format!(": {}", prose(group.reason)) };
            writeln!(out, "- **{}:** {}{reason}", group.label, ids.join(", "))?;
        }
        let mut notes = report.result.probing().into_iter().flat_map(|probing| &probing.notes);
        notes.try_for_each(|note| writeln!(out, "- **noted:** {}", prose(&note.text)))?;
        writeln!(out)?;
    }

    // A reviewer should meet what matters most before having to open anything.
    let has_reviews = !report.result.decisions().is_empty();
    let (open, accepted) = if has_reviews { <_>::default() } else { (report.open(), report.accepted()) };
    let is_pressing = |finding: &Finding| {
        let is_detail = finding.severity <= Severity::Medium && finding.drift == Some(Drift::Changed);
        open.len() <= FEW || (finding.severity >= Severity::Medium.min(open[0].severity) && !is_detail)
    };
    let (pressing, rest) = open.split_at(open.iter().take_while(|finding| is_pressing(finding)).count());
    let mut seen = Seen::default();
    let of_no_server = report.findings.iter().filter(|finding| has_reviews && finding.server.is_none());
    pressing.iter().chain(of_no_server).try_for_each(|finding| single(finding, &mut seen, out))?;
    for (findings, noun) in [(rest, "lesser finding"), (accepted, "accepted finding")] {
        if !findings.is_empty() {
            writeln!(out, "<details><summary>{}</summary>\n", counted(findings.len(), noun))?;
            findings.iter().try_for_each(|finding| single(finding, &mut seen, out))?;
            writeln!(out, "</details>\n")?;
        }
    }

    for diagnosis in report.result.diagnoses() {
        writeln!(out, "**fault** `{}`: {}\n", diagnosis.cause, prose(&wording::fault(diagnosis)))?;
        diagnosis.file.iter().try_for_each(|file| writeln!(out, "- in {}", code(&file.short)))?;
        diagnosis.evidence.iter().try_for_each(|line| writeln!(out, "- {}", code(line)))?;
        writeln!(out, "- fix: {}\n", prose(&wording::remedy(diagnosis)))?;
    }
    for well in report.result.healthy() {
        writeln!(out, "- **healthy:** {} {}", code(&well.server), prose(&well.detail))?;
    }
    for pin in report.result.pins() {
        writeln!(out, "- {} {}: {}", code(&pin.server), pin.result.name(), prose(&pin.detail))?;
    }
    for (label, text) in wording::basis(report) {
        writeln!(out, "- **{label}:** {}", prose(&text))?;
    }
    // What failed has to be named in full, for the user to act on it.
    for (kind, label, most) in
        [(GapKind::Skipped, "not checked", 8), (GapKind::Failed, "could not check", usize::MAX)]
    {
        for group in wording::gaps_by_reason(report, kind) {
            let subjects = group
                .iter()
                .filter_map(|gap| gap.server.as_ref().or(gap.file.as_ref().map(|file| &file.short)));
            let names = Vec::from_iter(subjects.take(most).map(|name| code(name))).join(", ");
            let more =
                if group.len() > most { format!(" and {} more", group.len() - most) } else { String::new() };
            let colon = if names.is_empty() { "" } else { ": " };
            writeln!(out, "- **{label}:** {names}{more}{colon}{}", prose(&group[0].reason))?;
        }
    }
    wording::next_steps(open).into_iter().try_for_each(|step| writeln!(out, "- **next:** {}", prose(step)))
}

fn single<'a>(finding: &'a Finding, seen: &mut Seen<'a>, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "**{}** `{}`: {}\n", finding.severity.name(), finding.rule, prose(&finding.message))?;
    let (changes, repeated) = seen.split(finding);
    changes.iter().try_for_each(|one| change(one, out))?;
    for Repeat { like, fields } in repeated {
        writeln!(
            out,
            "- as for {}: {}",
            code(like),
            fields.into_iter().map(code).collect::<Vec<_>>().join(", ")
        )?;
    }
    if finding.changes.is_empty() {
        if let (Some(file), Some(line)) = (&finding.location.file, finding.location.line) {
            writeln!(out, "- at {}", code(&format!("{}:{line}", file.short)))?;
        }
        for (place, what) in crate::wording::flow(finding) {
            writeln!(out, "  1. {} ({})", prose(&what), code(&place))?;
        }
        if let Some(proof) = &finding.proof {
            for (label, text) in coverage::notes(proof) {
                writeln!(out, "- {label}: {}", if label == "repeat" { code(&text) } else { prose(&text) })?;
            }
            for exchange in &proof.exchanges {
                let side = |message| coverage::lines(message).map(code).collect::<Vec<_>>().join(" ");
                writeln!(
                    out,
                    "- {}: {} → {}",
                    exchange.role,
                    side(&exchange.request),
                    side(&exchange.response)
                )?;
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
    writeln!(
        out,
        "- {bold}{verb}{bold} {}: {}",
        code(&change.field),
        words.iter().map(piece).collect::<Vec<_>>().join(" ")
    )
}

/// A code span, in which nothing is a link, a mention or a tag.
fn code(text: &str) -> String {
    let text = Some(text.trim()).filter(|text| !text.is_empty()).unwrap_or("␣");
    let fence = "`".repeat(text.split(|c| c != '`').map(str::len).max().unwrap_or(0) + 1);
    let space = if fence.len() > 1 { " " } else { "" };
    format!("{fence}{space}{text}{space}{fence}")
}

/// Our own sentence, with names in backticks. A name may hold backticks too, so no word outside them is trusted.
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
