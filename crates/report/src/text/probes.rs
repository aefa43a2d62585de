//! Prints the verdicts of the probes, and the requests that prove a violation.

use std::io::{self, Write};

use mcpwarrant_model::probe::{Message, Note, Proof, Verdict};
use mcpwarrant_model::report::ProbeResult;

use crate::coverage;
use crate::style::{self, BAD, BOLD, DIM, GOOD, GUTTER, WARNING};

const WIDTH: usize = 110;
const INDENT: usize = 17;
/// A larger group of probes is only counted, unless its probes were violated or need an action.
const MAX_NAMED: usize = 10;

pub(super) fn coverage(run: &ProbeResult, verbose: bool, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "{BOLD}coverage{BOLD:#}: {}", coverage::headline(run))?;
    if verbose || run.probing.is_dry_run {
        let rows = run.probes.iter().map(|probe| {
            let verdict = if verbose { coverage::label(probe) } else { "" };
            [probe.id.as_str(), verdict, &probe.reason].map(str::to_owned)
        });
        style::columns(&rows.collect::<Vec<_>>()).iter().try_for_each(|line| writeln!(out, "  {line}"))?;
        return notes(&run.probing.notes, out);
    }
    let mut last = "";
    for group in coverage::groups(&run.probes) {
        let colour = match group.verdict {
            Verdict::Violated | Verdict::Inconclusive => BAD,
            Verdict::NotTested => WARNING,
            Verdict::Enforced => GOOD,
            Verdict::Irregular | Verdict::NotApplicable => DIM,
        };
        let label = if std::mem::replace(&mut last, group.label) == group.label { "" } else { group.label };
        // Many inconclusive probes share one cause, which a long list of names would hide.
        let may_fold = group.reason.is_empty() || group.verdict == Verdict::Inconclusive;
        let names = match may_fold && group.ids.len() > MAX_NAMED && group.verdict != Verdict::Violated {
            true => format!("{} probes, which -v lists", group.ids.len()),
            false => group.ids.join(", "),
        } + if group.reason.is_empty() { "" } else { ":" };
        let mut column = INDENT;
        write!(out, "  {colour}{label:0$}{colour:#}", INDENT - 2)?;
        let names = names.split(' ').map(|word| (word, anstyle::Style::new()));
        for (word, style) in names.chain(group.reason.split_whitespace().map(|word| (word, DIM))) {
            if column + word.len() >= WIDTH && column > INDENT {
                write!(out, "\n{:1$}", "", INDENT + 2)?;
                column = INDENT + 2;
            }
            write!(out, " {style}{word}{style:#}")?;
            column += word.len() + 1;
        }
        writeln!(out)?;
    }
    notes(&run.probing.notes, out)
}

fn notes(notes: &[Note], out: &mut dyn Write) -> io::Result<()> {
    for (index, note) in notes.iter().enumerate() {
        let label = if index == 0 { "notes" } else { "" };
        writeln!(out, "  {DIM}{label:1$} {}{DIM:#}", note.text, INDENT - 2)?;
    }
    writeln!(out)
}

/// Without `verbose`, each exchange takes one line.
pub(super) fn exchanges(proof: &Proof, margin: &str, verbose: bool, out: &mut dyn Write) -> io::Result<()> {
    let mut line = |text: &str| writeln!(out, "{margin} {GUTTER}|{GUTTER:#} {text}");
    for exchange in proof.exchanges.iter().take(if verbose { usize::MAX } else { 3 }) {
        if verbose {
            line(&format!("{}:", exchange.role))?;
            for (mark, message) in [('>', &exchange.request), ('<', &exchange.response)] {
                coverage::lines(message).try_for_each(|text| line(&format!("{mark} {text}")))?;
            }
        } else {
            let (request, response) = (brief(&exchange.request), brief(&exchange.response));
            line(&format!("{}: {request} -> {response}", exchange.role))?;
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
