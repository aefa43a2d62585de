//! Prints reviews and inventories for a terminal.

use std::io::{self, Write};

use mcpwarrant_model::report::Report;
use mcpwarrant_model::review::Decision;
use unicode_width::UnicodeWidthStr;

use crate::blocks::{Block, Card, extensions, inventory, review};
use crate::style::{BAD, BOLD, DIM, GOOD, WARNING, padded};

pub(super) fn write(report: &Report, verbose: bool, out: &mut dyn Write) -> io::Result<()> {
    let servers = review::ordered(report).into_iter().map(|server| {
        let mut card = review::server_card(server, report);
        card.body.extend(if verbose { review::details(server, report) } else { Vec::new() });
        card
    });
    let agents = report.result.agents().iter().filter_map(review::agent_card);
    for Card { decision, title, body } in servers.chain(agents).chain(extensions::cards(report, verbose)) {
        let colour = match decision {
            Decision::Approve => GOOD,
            Decision::ApproveWithFixes | Decision::Undecided => WARNING,
            Decision::Block => BAD,
        };
        writeln!(out, "{colour}{}{colour:#} {title}", decision.name())?;
        blocks(&body, "  ", verbose, out)?;
        writeln!(out)?;
    }
    let table = inventory::blocks(report);
    blocks(&table, "", verbose, out)?;
    if table.is_empty() { Ok(()) } else { writeln!(out) }
}

pub(super) fn extension_facts(report: &Report, verbose: bool, out: &mut dyn Write) -> io::Result<()> {
    let facts = extensions::facts(report, verbose);
    blocks(&facts, "", verbose, out)?;
    if facts.is_empty() { Ok(()) } else { writeln!(out) }
}

fn blocks(all: &[Block], indent: &str, verbose: bool, out: &mut dyn Write) -> io::Result<()> {
    all.iter().try_for_each(|block| match block {
        Block::Heading(title) => writeln!(out, "\n{indent}{BOLD}{title}{BOLD:#}"),
        Block::Lines(lines) => lines.iter().try_for_each(|(label, text)| match label.is_empty() {
            true => writeln!(out, "{indent}{text}"),
            false => writeln!(out, "{indent}{DIM}{label}:{DIM:#} {text}"),
        }),
        Block::Table(header, rows) => table(header, rows, indent, out),
        Block::Verbatim(_, lines) => {
            lines.iter().try_for_each(|line| writeln!(out, "{}", format!("{indent}    {line}").trim_end()))
        }
        Block::Folded(title, inner) if verbose => writeln!(out, "{indent}{title}")
            .and_then(|()| blocks(inner, &format!("{indent}  "), verbose, out)),
        Block::Folded(..) => Ok(()),
    })
}

fn table(header: &[&str], rows: &[Vec<String>], indent: &str, out: &mut dyn Write) -> io::Result<()> {
    // The columns already separate the cells, so their backticks are dropped.
    let bare = |cell: &'_ String| {
        cell.strip_prefix('`').and_then(|rest| rest.strip_suffix('`')).unwrap_or(cell).to_owned()
    };
    let mut all: Vec<Vec<_>> = vec![header.iter().map(ToString::to_string).collect()];
    all.extend(rows.iter().map(|row| row.iter().map(bare).collect()));
    let widths: Vec<_> = (0..header.len())
        .map(|column| all.iter().map(|row| row[column].width().min(60)).max().unwrap_or(0))
        .collect();
    all.iter().enumerate().try_for_each(|(index, row)| {
        let line: String = row.iter().zip(&widths).map(|(cell, width)| padded(cell, *width) + "  ").collect();
        let style = if index == 0 { DIM } else { anstyle::Style::new() };
        writeln!(out, "{indent}{style}{}{style:#}", line.trim_end())
    })
}
