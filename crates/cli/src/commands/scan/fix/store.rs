//! Chooses the folder and the names for one entry's secrets, and writes them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use mcpwarrant_clients::Host;
use mcpwarrant_clients::secret_store::{self, Owner, Record};
use mcpwarrant_document::store::{self, Access};
use mcpwarrant_document::text::hex;
use mcpwarrant_keychain::Keychain;
use mcpwarrant_model::{Server, Setup};
use mcpwarrant_redact::secret::name_words;
use sha2::{Digest, Sha256};

use super::keychain;
use crate::files;

/// The folder of one entry, and the secrets that are to be added to it.
pub(super) struct Folder {
    pub path: PathBuf,
    pub owner: Owner,
    /// This is false if the entry names a folder that was made for another entry, or before it was moved or renamed.
    pub is_named_for_entry: bool,
    /// Whether the client reads the added secrets itself, so that they must be files.
    pub is_read_by_client: bool,
    keychain: Keychain,
    added: BTreeMap<String, String>,
}

impl Folder {
    /// Returns the folder for the secrets of `server`, or `None` without a home folder.
    pub(super) fn of(server: &Server, setup: &Setup, host: &Host) -> Option<Self> {
        let config = setup.source(server.source()).origin.path().unwrap_or(Path::new(""));
        let key = format!("{}\0{:?}\0{}", config.display(), server.project, server.name);
        let name = format!("{}-{}", plain_name(&server.name).to_lowercase(), hex(&Sha256::digest(key)[..4]));
        let root = secret_store::root(host)?;
        // Nothing is written to a folder outside this user's secret store, even if the entry names one.
        let path = server.secret_folder().map_or(root.join(&name), PathBuf::from);
        path.starts_with(&root).then(|| Self {
            is_named_for_entry: path == root.join(name),
            path,
            owner: Owner::of(server, setup),
            is_read_by_client: false,
            keychain: host.keychain(),
            added: BTreeMap::new(),
        })
    }

    /// Adds `value` under the name `wanted`, with a number if that is taken, and returns the name. Nothing is replaced.
    pub(super) fn add(&mut self, wanted: &str, value: &str) -> String {
        let is_free = |name: &String| {
            let path = self.path.join(name);
            let stored = || match self.is_read_by_client {
                true => secret_store::read(&path),
                false => secret_store::value(&path, &self.keychain, Some(&self.owner)),
            };
            self.added.get(name).is_none_or(|own| own == value)
                && (!is_stored(&path) || stored().is_ok_and(|own| own == value))
        };
        let mut names =
            [wanted.to_owned()].into_iter().chain((2..).map(|number| format!("{wanted}_{number}")));
        let name = names.find(is_free).unwrap_or_default();
        self.added.insert(name.clone(), value.to_owned());
        name
    }
}

/// Turns `text` into a name such as `API_KEY`, for a secret or its file.
pub(super) fn plain_name(text: &str) -> String {
    const MAX_LENGTH: usize = 48;
    let mut name =
        name_words(&text.replace(|c: char| !c.is_ascii_alphanumeric(), " ")).join("_").to_uppercase();
    name.truncate(MAX_LENGTH);
    if name.is_empty() { "SERVER".to_owned() } else { name }
}

/// Stores the added secrets. With `has_keychain`, those that mcpwarrant fills in go there.
pub(super) fn save<'a>(
    folders: impl Iterator<Item = &'a Folder>,
    has_keychain: bool,
    host: &Host,
) -> Result<()> {
    // Release 0.1.0 could leave a draft of `secrets.env` behind.
    host.own_folder().iter().for_each(|own| store::remove_drafts(own, ".mcpwarrant-"));
    for Folder { path, added, owner, is_read_by_client, .. } in folders {
        store::make_private_folder(path)
            .with_context(|| format!("cannot make {}, so nothing is changed", path.display()))?;
        for (file, value) in
            added.iter().map(|(name, value)| (path.join(name), value)).filter(|(file, _)| !is_stored(file))
        {
            let is_in_keychain =
                has_keychain && !is_read_by_client && keychain::store(&file, value, owner, host)?;
            if !is_in_keychain {
                files::save(&file, value.as_bytes(), Access::OwnerOnly, host)?;
            }
        }
    }
    Ok(())
}

fn is_stored(path: &Path) -> bool {
    path.exists() || Record::path(path).exists()
}
