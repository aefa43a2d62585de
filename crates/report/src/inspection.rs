//! Prints one server's catalog for `inspect`.

use std::io::{self, Write};

use mcpwarrant_document::text::counted;
use mcpwarrant_model::report::{Entry, Inspection};
use mcpwarrant_model::{Class, Part, SafeText};

use crate::style::{BAD, BOLD, DIM, GOOD, GUTTER, WARNING};

/// Without `verbose`, a long text is cut to this many lines.
const MAX_LINES: usize = 2;

pub fn write(inspection: &Inspection, verbose: bool, out: &mut dyn Write) -> io::Result<()> {
    let revision = inspection.protocol_version.as_ref().map(|revision| format!("protocol {revision}"));
    let facts: Vec<_> = inspection.identity.iter().map(SafeText::to_string).chain(revision).collect();
    let facts = if facts.is_empty() { String::new() } else { format!(" ({})", facts.join(", ")) };
    writeln!(out, "{BOLD}{}{BOLD:#}{facts}", inspection.name)?;
    if !inspection.instructions.is_empty() {
        writeln!(out, "\n{GUTTER}instructions{GUTTER:#}")?;
        paragraph(&inspection.instructions, verbose, out)?;
    }
    for (part, entries) in
        inspection.lists.iter().filter(|(part, entries)| *part == Part::Tool || !entries.is_empty())
    {
        writeln!(out, "\n{GUTTER}{}{GUTTER:#}", counted(entries.len(), part.noun()))?;
        entries.iter().try_for_each(|found| entry(*part, found, verbose, out))?;
    }
    Ok(())
}

fn entry(part: Part, entry: &Entry, verbose: bool, out: &mut dyn Write) -> io::Result<()> {
    write!(out, "  {BOLD}{}{BOLD:#}", entry.name)?;
    if matches!(part, Part::Tool | Part::Prompt) {
        write!(out, "({})", entry.arguments.iter().map(|name| &**name).collect::<Vec<_>>().join(", "))?;
    }
    writeln!(out)?;
    if let Some((class, traits, reason)) = &entry.profile {
        let colour = match class {
            Class::Destructive => BAD,
            Class::Write => WARNING,
            Class::ScopedRead | Class::BroadRead => GOOD,
        };
        let traits: String = traits.iter().map(|found| format!(", {}", found.name())).collect();
        writeln!(out, "      {colour}{}{colour:#}{traits}{DIM}: {reason}{DIM:#}", class.name())?;
    }
    paragraph(&entry.description, verbose, out)
}

fn paragraph(lines: &[SafeText], verbose: bool, out: &mut dyn Write) -> io::Result<()> {
    let lines: Vec<_> = lines.iter().filter(|line| !line.is_empty()).collect();
    let shown = if verbose || lines.len() <= MAX_LINES + 1 { lines.len() } else { MAX_LINES };
    lines[..shown].iter().try_for_each(|line| writeln!(out, "      {}", line.trim_start()))?;
    if shown < lines.len() {
        writeln!(out, "      {DIM}(-v shows {} more lines){DIM:#}", lines.len() - shown)?;
    }
    Ok(())
}
