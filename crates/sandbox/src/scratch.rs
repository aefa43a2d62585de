//! The temporary folders of a sandbox.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::installed::expand;
use crate::instance::text;

/// The path of a Unix socket can be about 100 bytes long, so a longer folder cannot hold our sockets.
const MAX_OWN_FOLDER_BYTES: usize = 85;
/// This file is locked while its sandbox is in use, and holds the path of the sandbox's root.
const LOCK: &str = "lock";

/// The folders are removed when this value is dropped.
pub struct Scratch {
    root: PathBuf,
    /// The folder for our own files, which the process can read but not write.
    ours: PathBuf,
    _lock: Option<File>,
}

impl Scratch {
    /// With `own_files`, our own files are kept below that folder, and not beside those of the process.
    pub(crate) fn new(own_files: Option<&Path>) -> io::Result<Self> {
        let make_in = |folder: &Path, prefix: &str| {
            let mut builder = tempfile::Builder::new();
            #[cfg(unix)]
            builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
            builder.prefix(prefix).tempdir_in(folder)?.keep().canonicalize()
        };
        let root = make_in(&std::env::temp_dir(), "mcpwarrant-")?;
        let mut scratch = Self { ours: root.join("ours"), root, _lock: None };
        if let Some(folder) = own_files.filter(|folder| folder.as_os_str().len() <= MAX_OWN_FOLDER_BYTES) {
            mcpwarrant_document::store::make_private_folder(folder)?;
            remove_abandoned(folder);
            scratch.ours = make_in(folder, "")?;
            let lock = File::create(scratch.ours(LOCK))?;
            lock.lock()?;
            fs::write(scratch.ours(LOCK), text(&scratch.root))?;
            scratch._lock = Some(lock);
        }
        [scratch.home(), scratch.temporary_folder(), scratch.ours.clone()]
            .iter()
            .try_for_each(fs::create_dir_all)?;
        Ok(scratch)
    }

    pub(crate) fn home(&self) -> PathBuf {
        self.root.join("home")
    }

    pub(crate) fn temporary_folder(&self) -> PathBuf {
        self.root.join("tmp")
    }

    pub(crate) fn ours(&self, name: &str) -> PathBuf {
        self.ours.join(name)
    }

    /// Replaces the scratch paths in `json` with the real ones, so that it is the same after every start.
    pub(crate) fn with_real_paths(&self, json: &str, home: &Path, temporary: &Path) -> String {
        let in_json =
            |path: &Path| serde_json::Value::from(text(path)).to_string().trim_matches('"').to_owned();
        json.replace(&in_json(&self.home()), &in_json(home))
            .replace(&in_json(&self.temporary_folder()), &in_json(temporary))
    }
}

/// Removes the folders of guards that were killed.
fn remove_abandoned(folder: &Path) {
    for ours in expand(folder, "*") {
        let root = PathBuf::from(fs::read_to_string(ours.join(LOCK)).unwrap_or_default());
        let is_scratch =
            root.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"mcpwarrant-"));
        if is_scratch && File::open(ours.join(LOCK)).is_ok_and(|lock| lock.try_lock().is_ok()) {
            drop(Scratch { root, ours, _lock: None });
        }
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.ours);
        // A server may have removed our permissions on its folders, or nested them deeper than we can open.
        if fs::remove_dir_all(&self.root).is_err()
            && cfg!(unix)
            && self.root.is_dir()
            && !self.root.is_symlink()
        {
            let script = r#"chmod -R u+rwx "$0"; rm -rf "$0""#;
            let _ =
                Command::new("/bin/sh").args(["-c", script]).arg(&self.root).stderr(Stdio::null()).status();
        }
    }
}
