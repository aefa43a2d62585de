//! Writes files atomically: if the process is killed, a file has either its old content or its new content.
//!
//! On Linux the new bytes go to a file with no name, which vanishes if the process dies. Elsewhere they go to a
//! temporary file, called a draft. It is locked while its writer runs, and the next writer removes unlocked drafts.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

const DRAFT_PREFIX: &str = ".mcpwarrant-draft-";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    /// Keep the permissions of the file that is replaced. A new file gets the default ones.
    AsBefore,
    OwnerOnly,
}

/// Replaces the content of `path` atomically. If it is a link, the target is written and the link stays.
pub fn write(path: &Path, bytes: &[u8], access: Access) -> io::Result<()> {
    // A device or a pipe cannot be replaced.
    if path.metadata().is_ok_and(|metadata| !metadata.is_file()) {
        return File::create(path)?.write_all(bytes);
    }
    let real = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let folder = real.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    folder.metadata()?;
    let before = fs::metadata(&real).ok();
    // A draft starts as private, since the file that it replaces may be.
    let is_private = before.is_some() || access == Access::OwnerOnly;
    let fill = |mut file: &File| {
        let _ = file.try_lock();
        file.write_all(bytes)?;
        if let Some(before) = before.as_ref().filter(|_| access == Access::AsBefore) {
            #[cfg(unix)]
            {
                use std::os::unix::fs::{MetadataExt, fchown};
                // Only root may do this, and only root needs to.
                let _ = fchown(file, Some(before.uid()), Some(before.gid()));
            }
            file.set_permissions(before.permissions())?;
        }
        file.sync_all()
    };
    let mut drafts = tempfile::Builder::new();
    drafts.prefix(DRAFT_PREFIX);
    if let Some(file) = unnamed::create(folder, is_private) {
        fill(&file)?;
        if before.is_some() || unnamed::link(&file, &real).is_err() {
            remove_drafts(folder, DRAFT_PREFIX);
            drafts.make_in(folder, |draft| unnamed::link(&file, draft))?.persist(&real)?;
        }
    } else {
        remove_drafts(folder, DRAFT_PREFIX);
        let draft = if is_private {
            drafts.tempfile_in(folder)?
        } else {
            drafts.make_in(folder, |path| File::create_new(path))?
        };
        fill(draft.as_file())?;
        draft.persist(&real)?;
    }
    // A secret's new copy must be on the disk before its old one goes. Windows cannot open a folder.
    let _ = File::open(folder).and_then(|folder| folder.sync_all());
    Ok(())
}

/// Removes the files in `folder` whose names start with `prefix`, and whose writers are gone.
pub fn remove_drafts(folder: &Path, prefix: &str) {
    for entry in folder.read_dir().into_iter().flatten().flatten() {
        let is_draft = entry.file_name().to_string_lossy().starts_with(prefix)
            && entry.file_type().is_ok_and(|kind| kind.is_file());
        if is_draft && File::open(entry.path()).is_ok_and(|draft| draft.try_lock().is_ok()) {
            let _ = fs::remove_file(entry.path());
        }
    }
}

/// Makes `folder` and those above it, so that only their owner can enter the new ones.
pub fn make_private_folder(folder: &Path) -> io::Result<()> {
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder)
}

#[cfg(target_os = "linux")]
mod unnamed {
    use std::fs::File;
    use std::os::fd::AsRawFd;
    use std::path::Path;

    use rustix::fs::{AtFlags, CWD, Mode, OFlags};

    /// Returns `None` if the file system has no unnamed files, or if `/proc` is missing, which is needed to name one.
    pub(super) fn create(folder: &Path, is_private: bool) -> Option<File> {
        let mode = Mode::from_raw_mode(if is_private { 0o600 } else { 0o666 });
        let file = File::from(
            rustix::fs::open(folder, OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC, mode).ok()?,
        );
        Path::new(&handle(&file)).exists().then_some(file)
    }

    pub(super) fn link(file: &File, name: &Path) -> std::io::Result<()> {
        Ok(rustix::fs::linkat(CWD, handle(file), CWD, name, AtFlags::SYMLINK_FOLLOW)?)
    }

    fn handle(file: &File) -> String {
        format!("/proc/self/fd/{}", file.as_raw_fd())
    }
}

#[cfg(not(target_os = "linux"))]
mod unnamed {
    use std::fs::File;
    use std::path::Path;

    pub(super) fn create(_: &Path, _: bool) -> Option<File> {
        None
    }

    pub(super) fn link(_: &File, _: &Path) -> std::io::Result<()> {
        Err(std::io::ErrorKind::Unsupported.into())
    }
}

/// Locks the folder of `path` against other runs until the result is dropped. Returns `None` if that is not possible.
pub fn reserve(path: &Path) -> Option<File> {
    let lock = lockable(path.parent()?).ok()?;
    lock.lock().ok().map(|()| lock)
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
