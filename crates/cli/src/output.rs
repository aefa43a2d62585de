//! Writes a result to stdout or to a file. A file is written completely or not at all.

use std::fmt::Display;
use std::io::{self, Write};
use std::path::Path;

use anstream::{AutoStream, ColorChoice};
use anyhow::{Context, Result, anyhow, bail};
use mcpwarrant_document::store::{self, Access};
use mcpwarrant_model::report::{Outcome, Report};
use mcpwarrant_model::{Redactor, SafeText};

/// Whether a result contains colour codes. Stripping them takes time, so it is skipped when there are none.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Colour {
    Used,
    Unused,
}

pub(crate) fn write(
    path: Option<&Path>,
    colour: Colour,
    render: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<()> {
    let mut bytes = Vec::new();
    render(&mut bytes)?;
    let choice = if path.is_some() { ColorChoice::Never } else { AutoStream::choice(&io::stdout()) };
    if (colour, choice) == (Colour::Used, ColorChoice::Never) {
        bytes = anstream::adapter::strip_bytes(&bytes).into_vec();
    }
    if let Some(path) = path {
        return store::write(path, &bytes, Access::AsBefore)
            .with_context(|| format!("cannot write {}", path.display()));
    }
    let mut stdout: Box<dyn Write> = match (colour, choice) {
        (Colour::Unused, _) | (_, ColorChoice::Never) => Box::new(io::stdout().lock()),
        (Colour::Used, _) => Box::new(AutoStream::new(io::stdout().lock(), choice)),
    };
    match stdout.write_all(&bytes).and_then(|()| stdout.flush()) {
        // The reader closed the pipe on purpose, as `| head` does.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome.context("cannot write the result"),
    }
}

/// Fails if `path` is one of the report's inputs, so that `scan --output .mcp.json` cannot destroy that file.
pub(crate) fn refuse_to_overwrite_input(path: Option<&Path>, report: &Report) -> Result<()> {
    let Some((path, real)) = path.and_then(|path| Some((path, path.canonicalize().ok()?))) else {
        return Ok(());
    };
    if report.inputs.iter().any(|input| input.canonicalize().is_ok_and(|input| input == real)) {
        bail!("--output would overwrite {}, which is one of the files that were read", path.display());
    }
    Ok(())
}

/// Prints `lines` to stdout as they are.
pub(crate) fn print_lines(lines: impl IntoIterator<Item = impl Display>) -> Result<Outcome> {
    write(None, Colour::Unused, |out| lines.into_iter().try_for_each(|line| writeln!(out, "{line}")))?;
    Ok(Outcome::Passed)
}

/// Masks every secret in `text` that can be recognised by its form, and escapes control characters.
pub(crate) fn clean(text: &str) -> SafeText {
    Redactor::new(&[]).clean(text)
}

/// Masks and escapes `text` without shortening it.
pub(crate) fn clean_in_full(text: &str, redactor: &Redactor) -> SafeText {
    redactor.clean_window(text, 0..text.len(), &redactor.secret_ranges(text))
}

/// Makes an error from `text` in which the secrets that only `redactor` knows are masked too.
pub(crate) fn masked_error(text: &str, redactor: &Redactor) -> anyhow::Error {
    anyhow!("{}", redactor.clean(text))
}
