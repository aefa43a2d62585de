//! What the probes covered, and the proof of a broken boundary.

use std::io::{self, Write};

use mcpwarrant_model::probe::{Message, Proof, Replayed, Verdict};
use mcpwarrant_model::report::Report;

use crate::coverage;
use crate::style::{self, BAD, BOLD, DIM, GOOD, GUTTER, WARNING};

const WIDTH: usize = 110;
const INDENT: usize = 17;
/// Of those that need no action of their own.
const MOST_NAMED: usize = 10;

pub(super) fn coverage(report: &Report, verbose: bool, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "{BOLD}coverage{BOLD:#}: {}", coverage::headline(report))?;
    if verbose || report.result.probing().is_some_and(|probing| probing.is_dry_run) {
        let rows = report.result.probes().iter().map(|probe| {
            let news = probe.replay.filter(|news| Replayed::NEWS.contains(news));
            let verdict = if verbose { news.map_or(probe.verdict.words(), Replayed::words) } else { "" };
            [probe.id.as_str(), verdict, &probe.reason].map(str::to_owned)
        });
        style::columns(&rows.collect::<Vec<_>>()).iter().try_for_each(|line| writeln!(out, "  {line}"))?;
        return notes(report, out);
    }
    let mut last = "";
    for group in coverage::groups(report) {
        let colour = match group.verdict {
            Verdict::Violated | Verdict::Inconclusive => BAD,
            Verdict::NotTested => WARNING,
            Verdict::Enforced => GOOD,
            Verdict::Irregular | Verdict::NotApplicable => DIM,
        };
        let label = if std::mem::replace(&mut last, group.label) == group.label { "" } else { group.label };
        // So many that prove nothing have one cause, which their names would bury.
        let may_fold = group.reason.is_empty() || group.verdict == Verdict::Inconclusive;
        let names = match may_fold && group.ids.len() > MOST_NAMED && group.verdict != Verdict::Violated {
            true => format!("{} probes, which -v lists", group.ids.len()),
            false => group.ids.join(", "),
        } + if group.reason.is_empty() { "" } else { ":" };
        let mut column = INDENT;
        write!(out, "  {colour}{label:0$}{colour:#}", INDENT - 2)?;
        for (word, style) in names
            .split(' ')
            .map(|word| (word, anstyle::Style::new()))
            .chain(group.reason.split_whitespace().map(|word| (word, DIM)))
        {
            if column + word.len() >= WIDTH && column > INDENT {
                write!(out, "\n{:1$}", "", INDENT + 2)?;
                column = INDENT + 2;
            }
            write!(out, " {style}{word}{style:#}")?;
            column += word.len() + 1;
        }
        writeln!(out)?;
    }
    notes(report, out)
}

fn notes(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    for (index, note) in report.result.probing().into_iter().flat_map(|probing| &probing.notes).enumerate() {
        writeln!(
            out,
            "  {DIM}{:2$} {}{DIM:#}",
            if index == 0 { "noted" } else { "" },
            note.text,
            INDENT - 2
        )?;
    }
    writeln!(out)
}

/// Without `verbose`, a line for each exchange.
pub(super) fn exchanges(proof: &Proof, margin: &str, verbose: bool, out: &mut dyn Write) -> io::Result<()> {
    let mut line = |text: &str| writeln!(out, "{margin} {GUTTER}|{GUTTER:#} {text}");
    for exchange in proof.exchanges.iter().take(if verbose { usize::MAX } else { 3 }) {
        if verbose {
            line(&format!("{}:", exchange.role))?;
            for (mark, message) in [('>', &exchange.request), ('<', &exchange.response)] {
                coverage::lines(message).try_for_each(|text| line(&format!("{mark} {text}")))?;
            }
        } else {
            line(&format!(
                "{}: {} -> {}",
                exchange.role,
                brief(&exchange.request),
                brief(&exchange.response)
            ))?;
        }
    }
    Ok(())
}

fn brief(message: &Message) -> String {
    let start = message.line.split('?').next().unwrap_or_default();
    let body = if start.contains(' ') && !start.starts_with("HTTP") { "" } else { &message.body };
    let cut = if body.chars().nth(70).is_some() { "…" } else { "" };
    format!("{start} {body:.70}{cut}").trim().to_owned()
}
