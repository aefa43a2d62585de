//! Prints the differences from the lockfile, and the edits that `--fix` would make.

use std::io::{self, Write};

use mcpwarrant_model::report::{Change, Preview};

use crate::changes::{self, Mark, Repeat};
use crate::style::{ADDED, BOLD, DIM, GUTTER, REMOVED, WARNING};

/// Uses the brackets of `git diff --word-diff`, so that the changes are readable without colour.
pub(super) fn changes(changes: &[&Change], repeated: &[Repeat<'_>], out: &mut dyn Write) -> io::Result<()> {
    for change in changes {
        let whole = changes::mark_of(change);
        let (sign, colour) = match whole {
            Mark::Added => ('+', ADDED),
            Mark::Removed => ('-', REMOVED),
            Mark::Kept => ('~', WARNING),
        };
        let flag = if change.authority.is_some() { '!' } else { ' ' };
        write!(out, " {REMOVED}{flag}{REMOVED:#}{colour}{sign}{colour:#} {BOLD}{}{BOLD:#}: ", change.field)?;
        for (mark, text) in changes::words(change) {
            match mark {
                Mark::Kept => write!(out, "{text}")?,
                _ if mark == whole => write!(out, "{colour}{text}{colour:#}")?,
                Mark::Removed => write!(out, "{REMOVED}[-{text}-]{REMOVED:#}")?,
                Mark::Added => write!(out, "{ADDED}{{+{text}+}}{ADDED:#}")?,
            }
        }
        writeln!(out)?;
    }
    for Repeat { like, fields } in repeated {
        writeln!(out, "  {DIM}= same as in `{like}`: {}{DIM:#}", fields.join(", "))?;
    }
    Ok(())
}

pub fn preview(preview: &Preview, out: &mut dyn Write) -> io::Result<()> {
    for hunk in &preview.hunks {
        writeln!(out, "{GUTTER}-->{GUTTER:#} {}:{}", hunk.file.short, hunk.line)?;
        hunk.old.iter().try_for_each(|line| writeln!(out, "{REMOVED}- {line}{REMOVED:#}"))?;
        hunk.new.iter().try_for_each(|line| writeln!(out, "{ADDED}+ {line}{ADDED:#}"))?;
    }
    if preview.hunks.is_empty() {
        writeln!(out, "There is nothing to change.")?;
    }
    preview.notes.iter().try_for_each(|note| writeln!(out, "{BOLD}note{BOLD:#}: {note}."))?;
    writeln!(out)
}
