//! Reviews and inventories for a terminal.

use std::io::{self, Write};

use mcpwarrant_model::report::Report;
use mcpwarrant_model::review::Decision;
use unicode_width::UnicodeWidthStr;

use crate::document::{Block, inventory, review};
use crate::style::{BAD, BOLD, DIM, GOOD, WARNING};

pub(super) fn write(report: &Report, verbose: bool, out: &mut dyn Write) -> io::Result<()> {
    let mut entry = |decision: Decision, title: &str, all: Vec<Block>| {
        let colour = match decision {
            Decision::Approve => GOOD,
            Decision::ApproveWithFixes | Decision::Undecided => WARNING,
            Decision::Block => BAD,
        };
        writeln!(out, "{colour}{}{colour:#} {title}", decision.name())?;
        blocks(&all, "  ", verbose, out).and_then(|()| writeln!(out))
    };
    for one in review::ordered(report) {
        let details = if verbose { review::details(one, report) } else { Vec::new() };
        entry(
            one.decision,
            &review::headline(one),
            review::summary(one, report).into_iter().chain(details).collect(),
        )?;
    }
    for agent in review::agents(report) {
        let (title, all) = review::of_agent(agent);
        entry(agent.decision, &title, all)?;
    }
    let table = inventory::blocks(report);
    blocks(&table, "", verbose, out)?;
    if table.is_empty() { Ok(()) } else { writeln!(out) }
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
    // A cell needs no quotes to be told from its neighbours.
    let bare = |cell: &'_ String| {
        cell.strip_prefix('`').and_then(|rest| rest.strip_suffix('`')).unwrap_or(cell).to_owned()
    };
    let all: Vec<Vec<_>> = [header.iter().map(ToString::to_string).collect()]
        .into_iter()
        .chain(rows.iter().map(|row| row.iter().map(bare).collect()))
        .collect();
    let widths: Vec<_> = (0..header.len())
        .map(|column| all.iter().map(|row| row[column].width().min(60)).max().unwrap_or(0))
        .collect();
    all.iter().enumerate().try_for_each(|(index, row)| {
        let line: String = row
            .iter()
            .zip(&widths)
            .map(|(cell, width)| format!("{cell}{:1$}  ", "", width.saturating_sub(cell.width())))
            .collect();
        let style = if index == 0 { DIM } else { anstyle::Style::new() };
        writeln!(out, "{indent}{style}{}{style:#}", line.trim_end())
    })
}
