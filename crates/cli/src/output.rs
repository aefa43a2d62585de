//! Writes a result to stdout, or to a file as a whole or not at all.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use anstream::{AutoStream, ColorChoice};
use anyhow::{Context, Result, bail};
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
    let Some(path) = path else {
        let choice = AutoStream::choice(&io::stdout());
        return match through(io::stdout().lock(), colour, choice, render) {
            // The reader has what it wanted, as with `| head`.
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            outcome => outcome.context("cannot write the result"),
        };
    };
    to_file(path, |file| through(file, colour, ColorChoice::Never, render))
        .with_context(|| format!("cannot write {}", path.display()))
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

fn through<S>(
    stream: S,
    colour: Colour,
    choice: ColorChoice,
    render: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()>
where
    S: anstream::stream::RawStream + anstream::stream::AsLockedWrite,
{
    let mut bytes = Vec::new();
    render(&mut bytes)?;
    let mut stream = match (colour, choice) {
        (Colour::Unused, _) => stream,
        (Colour::Used, ColorChoice::Never) => {
            bytes = anstream::adapter::strip_bytes(&bytes).into_vec();
            stream
        }
        (Colour::Used, _) => return AutoStream::new(stream, choice).write_all(&bytes),
    };
    stream.write_all(&bytes)?;
    stream.flush()
}

fn to_file(path: &Path, write: impl FnOnce(File) -> io::Result<()>) -> io::Result<()> {
    // A device or a pipe cannot be replaced.
    if path.metadata().is_ok_and(|metadata| !metadata.is_file()) {
        return write(File::create(path)?);
    }
    let real = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let folder = real.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    folder.metadata()?;
    let draft = tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?;
    if let Ok(metadata) = fs::metadata(&real) {
        draft.as_file().set_permissions(metadata.permissions())?;
    }
    write(draft.as_file().try_clone()?)?;
    draft.persist(real).map(drop).map_err(|error| error.error)
}
