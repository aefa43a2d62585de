//! Reads the file `NAME.keychain`, which says that the secret `NAME` is in the system's keychain.

use std::path::{Path, PathBuf};

use mcpwarrant_keychain::Item;
use mcpwarrant_model::{ServerEntry, Setup};
use serde::{Deserialize, Serialize};

use crate::files;

const VERSION: u64 = 1;
const EXTENSION: &str = "keychain";

#[derive(Serialize, Deserialize)]
pub struct Record {
    keychain_version: u64,
    pub owner: Owner,
    pub item: Item,
}

/// The config entry that a secret was taken from.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Owner {
    pub config: String,
    pub server: String,
}

impl Owner {
    pub fn of(server: &ServerEntry, setup: &Setup) -> Self {
        let path = setup.source(server.place.source).origin.path().unwrap_or(Path::new(""));
        // A link inside the project is not followed, because it could lead to another project's config.
        let in_real =
            |project: &Path| Some(crate::real_path(project).ok()?.join(path.strip_prefix(project).ok()?));
        let real = server.project.as_deref().and_then(in_real).unwrap_or_else(|| path.to_owned());
        Self { config: real.display().to_string(), server: server.name.clone() }
    }
}

impl Record {
    pub fn new(owner: Owner, item: Item) -> Self {
        Self { keychain_version: VERSION, owner, item }
    }

    /// Returns the path of the record for the secret whose plain file would be `secret`.
    pub fn path(secret: &Path) -> PathBuf {
        secret.with_added_extension(EXTENSION)
    }

    pub(super) fn is_at(path: &Path) -> bool {
        path.extension().is_some_and(|extension| extension == EXTENSION)
    }

    /// Reads the record for the secret whose plain file would be `secret`, if there is one.
    pub fn read(secret: &Path) -> Result<Option<Self>, String> {
        #[derive(Deserialize)]
        struct Header {
            keychain_version: u64,
        }
        let path = Self::path(secret);
        if !path.exists() {
            return Ok(None);
        }
        let bytes = files::read_regular(&path).map_err(|gap| gap.reason)?;
        let damaged = |error: serde_json::Error| format!("its record is damaged at line {}", error.line());
        match serde_json::from_slice::<Header>(&bytes).map_err(damaged)?.keychain_version {
            ..=VERSION => serde_json::from_slice(&bytes).map_err(damaged),
            newer => Err(format!(
                "its record has format version {newer}, and this mcpwarrant reads up to {VERSION}: upgrade mcpwarrant"
            )),
        }
    }

    pub fn text(&self) -> String {
        serde_json::to_string_pretty(self).unwrap_or_default() + "\n"
    }
}
