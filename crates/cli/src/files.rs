//! Names and writes the files of the user.

use std::path::Path;

use mcpwarrant_clients::Host;
use mcpwarrant_document::store;

use crate::error::Error;

/// A path as messages show it: relative if it is below the working directory.
pub(crate) fn shown(path: &Path, host: &Host) -> String {
    match path.strip_prefix(&host.cwd) {
        Ok(below) => below.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/"),
        Err(_) => path.display().to_string(),
    }
}

pub(crate) fn save(path: &Path, bytes: &[u8], access: store::Access, host: &Host) -> Result<(), Error> {
    store::write(path, bytes, access)
        .map_err(|error| Error::usage(&format!("cannot write {}: {error}", shown(path, host))))
}
