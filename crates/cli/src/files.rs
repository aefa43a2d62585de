//! Reads, writes and names the user's files, with errors that say which file failed.

use std::path::Path;

use anyhow::{Context, Result, anyhow};
use mcpwarrant_clients::Host;
use mcpwarrant_document::path::relative_to;
use mcpwarrant_document::{store, text_of};
use mcpwarrant_model::Gap;

/// Returns `path` as messages show it: relative if it is below the working directory.
pub(crate) fn shown(path: &Path, host: &Host) -> String {
    relative_to(&host.cwd, path).unwrap_or_else(|| path.display().to_string())
}

/// Reads a file that the user named on the command line. It may be a pipe.
pub(crate) fn read_named(path: &Path, host: &Host) -> Result<String> {
    let bytes = mcpwarrant_clients::read_any(&host.absolute(path));
    Ok(text_of(&bytes.map_err(|gap| anyhow!("{}: {}", path.display(), gap.reason))?))
}

/// Reads a file that was found rather than named, so it must be a regular file.
pub(crate) fn read_found(path: &Path) -> Option<String> {
    mcpwarrant_clients::read_regular(path).ok().map(|bytes| text_of(&bytes))
}

/// Returns `file: ` to put before a message about `gap`, or nothing if the gap has no file.
pub(crate) fn prefix_for(gap: &Gap, host: &Host) -> String {
    gap.file.as_ref().map(|file| shown(file, host) + ": ").unwrap_or_default()
}

pub(crate) fn save(path: &Path, bytes: &[u8], access: store::Access, host: &Host) -> Result<()> {
    store::write(path, bytes, access).with_context(|| format!("cannot write {}", shown(path, host)))
}
