//! Writes a result to stdout, or to a file as a whole or not at all.

use std::io::{self, Write};
use std::path::Path;

use anstream::{AutoStream, ColorChoice};
use anyhow::{Context, Result, bail};
use mcpwarrant_document::store::{self, Access};
use mcpwarrant_model::report::Report;

/// Whether a result has colour codes, which cost time to strip.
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
        // The reader has what it wanted, as with `| head`.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome.context("cannot write the result"),
    }
}

/// A slip such as `scan --output .mcp.json` must not cost the user that file.
pub(crate) fn spare_inputs(path: Option<&Path>, report: &Report) -> Result<()> {
    let Some((path, real)) = path.and_then(|path| Some((path, path.canonicalize().ok()?))) else {
        return Ok(());
    };
    if report.inputs.iter().any(|input| input.canonicalize().is_ok_and(|input| input == real)) {
        bail!("--output would overwrite {}, which is one of the files that were read", path.display());
    }
    Ok(())
}
