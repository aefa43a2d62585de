//! Reads files, within the size limit and only from the folders that may be read.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use mcpwarrant_document::limits;
use mcpwarrant_model::{Cause, Gap};

/// The only folders that may be read. This is global, so that no caller can forget to pass it on.
static CONFINED_TO: OnceLock<Vec<PathBuf>> = OnceLock::new();

/// A forbidden file and a missing file get this same message, so that it does not reveal which files exist.
pub(crate) const OUTSIDE_ALLOWED_FOLDERS: &str = "it is not below the folders that may be read";

/// From now on, nothing outside `folders` is read. They must have no links in them.
pub fn confine_reads(folders: Vec<PathBuf>) {
    let _ = CONFINED_TO.set(folders);
}

pub fn are_reads_confined() -> bool {
    CONFINED_TO.get().is_some()
}

pub fn is_readable(path: &Path) -> bool {
    CONFINED_TO.get().is_none_or(|folders| {
        path.canonicalize().is_ok_and(|real| folders.iter().any(|folder| real.starts_with(folder)))
    })
}

/// Every file that a scan or a review reads is opened here.
pub fn open(path: &Path) -> io::Result<File> {
    if is_readable(path) { File::open(path) } else { Err(io::ErrorKind::NotFound.into()) }
}

/// Fails unless `path` is a regular file, because reading a pipe or a device could block for ever.
pub fn require_regular(path: &Path) -> io::Result<&Path> {
    if path.metadata()?.is_file() { Ok(path) } else { Err(io::Error::other("not a regular file")) }
}

pub fn read_regular(path: &Path) -> Result<Vec<u8>, Gap> {
    read_any(require_regular(path).map_err(unreadable)?)
}

/// Reads whatever the user named, `<(command)` included.
pub fn read_any(path: &Path) -> Result<Vec<u8>, Gap> {
    let file = open(path).map_err(unreadable)?;
    match file.metadata().map_or(0, |metadata| metadata.len()) {
        size if size > limits::BYTES as u64 => Err(too_large()),
        size => read_limited(file, size as usize),
    }
}

pub(crate) fn read_limited(reader: impl Read, expected: usize) -> Result<Vec<u8>, Gap> {
    let mut bytes = Vec::with_capacity(expected + 1);
    reader.take(limits::BYTES as u64 + 1).read_to_end(&mut bytes).map_err(unreadable)?;
    if bytes.len() > limits::BYTES { Err(too_large()) } else { Ok(bytes) }
}

/// Reads enough of a file to tell a script from a binary.
pub(crate) fn first_line(path: &Path) -> String {
    let mut bytes = Vec::new();
    let _ = require_regular(path).and_then(open).and_then(|file| file.take(256).read_to_end(&mut bytes));
    String::from_utf8_lossy(&bytes).trim_start_matches('\u{FEFF}').to_owned()
}

/// A bundle is a zip archive with its manifest at the top. Other bytes pass through.
pub(crate) fn unpack_bundle(bytes: Vec<u8>) -> Result<Vec<u8>, Gap> {
    if !bytes.starts_with(b"PK\x03\x04") {
        return Ok(bytes);
    }
    let invalid = |error| Gap::failed(Cause::Invalid, format!("not a bundle with a manifest.json: {error}"));
    let mut archive = zip::ZipArchive::new(io::Cursor::new(bytes)).map_err(invalid)?;
    read_limited(archive.by_name("manifest.json").map_err(invalid)?, 0)
}

pub(crate) fn unreadable(error: io::Error) -> Gap {
    let reason = match error.kind() {
        io::ErrorKind::NotFound if are_reads_confined() => OUTSIDE_ALLOWED_FOLDERS.to_owned(),
        io::ErrorKind::NotFound => "no such file or folder".to_owned(),
        io::ErrorKind::PermissionDenied => "permission denied".to_owned(),
        io::ErrorKind::Other => error.to_string(),
        _ => format!("cannot be read: {error}"),
    };
    Gap::failed(Cause::Unreadable, reason)
}

pub fn link_to_outside() -> Gap {
    Gap::skipped(Cause::OutsideTarget, "not read: it links outside the folder")
}

pub(crate) fn broken_link() -> Gap {
    Gap::skipped(Cause::Unreadable, "the link leads nowhere")
}

fn too_large() -> Gap {
    Gap::failed(Cause::OverLimit, format!("larger than the limit of {}", limits::BYTES_NAME))
}
