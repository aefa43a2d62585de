//! Prints what was checked, what was not, and the last line with the result.

use std::io::{self, Write};

use mcpwarrant_document::text::{counted, listed, shorten};
use mcpwarrant_model::GapKind;
use mcpwarrant_model::report::{Gap, Outcome, Pin, PinResult, Report, Server};

use crate::style::{self, BAD, BOLD, DIM, GOOD, WARNING};
use crate::wording;

pub(super) fn servers(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let mut lines = style::columns(&report.servers.iter().map(row).collect::<Vec<_>>()).into_iter();
    let is_saved = |server: &Server| server.transport.is_none() && server.tools.is_some();
    for same_file in
        report.servers.chunk_by(|left, right| left.file == right.file || (is_saved(left) && is_saved(right)))
    {
        match &same_file[0].file {
            Some(_) if same_file[0].transport.is_none() && same_file[0].source.is_some() => {
                writeln!(out, "{BOLD}Code{BOLD:#}")?
            }
            Some(_) if is_saved(&same_file[0]) => writeln!(out, "{BOLD}Saved catalogs{BOLD:#}")?,
            Some(name) => {
                let client =
                    report.files.iter().find(|file| file.path == *name).and_then(|file| file.client_name);
                let client = client.map(|client| format!(" {DIM}({client}){DIM:#}")).unwrap_or_default();
                writeln!(out, "{BOLD}{}{BOLD:#}{client}", name.short)?;
            }
            None => writeln!(out, "{BOLD}Command line{BOLD:#}")?,
        }
        lines.by_ref().take(same_file.len()).try_for_each(|line| writeln!(out, "  {line}"))?;
    }
    if report.servers.is_empty() { Ok(()) } else { writeln!(out) }
}

fn row(server: &Server) -> [String; 4] {
    let package = server.package.as_ref().map(|package| match &package.version {
        // The start of a digest or commit is enough to recognise it.
        Some(version) => format!("{} {version:.19}", package.name),
        None => package.name.to_string(),
    });
    let address = server.url.as_deref().map(|url| url.split('?').next().unwrap_or(url));
    let source = address.or(package.as_deref()).or(server.command.as_deref()).unwrap_or_default();
    let mut state = Vec::from_iter(match &server.tools {
        _ if server.disabled => Some("switched off".to_owned()),
        tools => tools.as_ref().map(|tools| counted(tools.len(), "tool")),
    });
    if let Some(code) = &server.source {
        state.push(format!("{} and {} read", counted(code.files, "file"), counted(code.handlers, "handler")));
    }
    state.extend(server.guard.iter().map(|guard| guard.state.to_owned()));
    let is_confined = server.guard.as_ref().and_then(|guard| guard.confined);
    state.extend(
        is_confined.map(|is_confined| if is_confined { "confined" } else { "not confined" }.to_owned()),
    );
    let transport = server.transport.map_or("", |transport| transport.name());
    [server.name.to_string(), transport.to_owned(), shorten(source, 200).into_owned(), state.join("; ")]
}

pub(super) fn pins(pins: &[Pin], verbose: bool, out: &mut dyn Write) -> io::Result<()> {
    const MAX_ROUTINE_ROWS: usize = 12;
    let is_routine =
        |pin: &&Pin| pin.kind.is_some() && matches!(pin.result, PinResult::Added | PinResult::Unchanged);
    let folds = !verbose && pins.iter().filter(is_routine).count() > MAX_ROUTINE_ROWS;
    let rows = pins.iter().filter(|pin| !(folds && is_routine(pin)));
    let rows = rows.map(|pin| [pin.result.name(), &pin.server, &pin.detail].map(str::to_owned));
    let summaries = [PinResult::Added, PinResult::Unchanged].into_iter().filter_map(|result| {
        let count = pins.iter().filter(|pin| folds && is_routine(pin) && pin.result == result).count();
        (count > 0)
            .then(|| [result.name().to_owned(), counted(count, "extension"), "-v lists them".to_owned()])
    });
    let rows = rows.chain(summaries);
    style::columns(&rows.collect::<Vec<_>>()).iter().try_for_each(|line| writeln!(out, "{line}"))?;
    if pins.is_empty() { Ok(()) } else { writeln!(out) }
}

pub(super) fn basis(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let changed = wording::drift(report).into_iter().map(|line| ("changed", line));
    labelled(changed.chain(wording::basis(report)).collect(), out)
}

pub fn sandboxes(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    labelled(wording::sandboxes(report), out)
}

fn labelled(lines: Vec<(&str, String)>, out: &mut dyn Write) -> io::Result<()> {
    lines.iter().try_for_each(|(label, text)| writeln!(out, "{BOLD}{label}{BOLD:#}: {text}"))
}

/// Prints what was skipped, grouped by reason.
pub fn skipped(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    gaps(report, GapKind::Skipped, &format!("{WARNING}not checked{WARNING:#}"), out)
}

fn gaps(report: &Report, kind: GapKind, label: &str, out: &mut dyn Write) -> io::Result<()> {
    wording::gaps_by_reason(report, kind)
        .iter()
        .try_for_each(|group| writeln!(out, "{label}: {}{}", subjects(group), group[0].reason))
}

/// Prints what was requested but could not be checked.
pub fn failures(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    gaps(report, GapKind::Failed, &format!("{BAD}could not check{BAD:#}"), out)
}

fn subjects(gaps: &[&Gap]) -> String {
    match gaps {
        [Gap { server: Some(server), file: Some(file), .. }] => format!("`{server}` ({}): ", file.short),
        [Gap { server: None, file: Some(file), .. }] => format!("{}: ", file.short),
        [Gap { server: None, file: None, .. }] => String::new(),
        _ => {
            let names = gaps.iter().copied().filter_map(wording::subject);
            // Every failure is named, so that the user can act on it.
            let most = if gaps.iter().all(|gap| gap.kind == GapKind::Failed) { usize::MAX } else { 4 };
            format!("{}: ", listed(&names.collect::<Vec<_>>(), most))
        }
    }
}

/// Prints the last line. `hidden` is the number of findings that were not shown.
pub fn verdict(report: &Report, hidden: usize, out: &mut dyn Write) -> io::Result<()> {
    let (word, line) = wording::verdict(report, hidden);
    let colour = match report.outcome {
        _ if wording::passed_in_part(report) => WARNING,
        Outcome::Passed => GOOD,
        Outcome::Failed | Outcome::Incomplete => BAD,
    };
    writeln!(out, "{colour}{word}{colour:#}: {line}")
}
