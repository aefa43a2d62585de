//! Writes a file as a whole or not at all, whenever the process is ended.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use crate::{Error, Host};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    /// That of the file that is replaced, or the usual for a new one.
    AsBefore,
    OwnerOnly,
}

/// A link is followed, so that it stays a link.
pub fn write(path: &Path, bytes: &[u8], access: Access) -> io::Result<()> {
    // A device or a pipe cannot be replaced.
    if path.metadata().is_ok_and(|metadata| !metadata.is_file()) {
        return File::create(path)?.write_all(bytes);
    }
    let real = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let folder = real.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    folder.metadata()?;
    let before = fs::metadata(&real).ok();
    let mut builder = tempfile::Builder::new();
    builder.prefix(".mcpwarrant-");
    // A draft starts as private, since the file that it replaces may be.
    let mut draft = match (&before, access) {
        (None, Access::AsBefore) => builder.make_in(folder, |path| File::create_new(path))?,
        _ => builder.tempfile_in(folder)?,
    };
    draft.write_all(bytes)?;
    if let Some(before) = before.filter(|_| access == Access::AsBefore) {
        #[cfg(unix)]
        {
            use std::os::unix::fs::{MetadataExt, fchown};
            // Only root may do this, and only root needs to.
            let _ = fchown(draft.as_file(), Some(before.uid()), Some(before.gid()));
        }
        draft.as_file().set_permissions(before.permissions())?;
    }
    draft.as_file().sync_all()?;
    draft.persist(&real).map_err(|error| error.error)?;
    // A secret's new copy must be on the disk before its old one goes. Windows cannot open a folder.
    let _ = File::open(folder).and_then(|folder| folder.sync_all());
    Ok(())
}

pub(crate) fn save(path: &Path, bytes: &[u8], access: Access, host: &Host) -> Result<(), Error> {
    write(path, bytes, access).map_err(|error| {
        Error::usage(&format!("cannot write {}: {error}", crate::records::shown(path, host)))
    })
}

/// Keeps other runs from changing the files beside `path` until it is dropped, where the system can.
pub(crate) fn reserve(path: &Path) -> Option<File> {
    let turn = lockable(path.parent()?).ok()?;
    turn.lock().ok().map(|()| turn)
}

#[cfg(not(windows))]
fn lockable(folder: &Path) -> io::Result<File> {
    File::open(folder)
}

/// Windows cannot lock a folder, so an empty file among the user's temporary ones stands for it.
#[cfg(windows)]
fn lockable(folder: &Path) -> io::Result<File> {
    use sha2::{Digest, Sha256};
    let digest = Sha256::digest(folder.canonicalize()?.as_os_str().as_encoded_bytes());
    let name: String = digest.iter().take(8).map(|byte| format!("{byte:02x}")).collect();
    let path = std::env::temp_dir().join(format!("mcpwarrant-{name}.lock"));
    File::options().write(true).create(true).truncate(false).open(path)
}
