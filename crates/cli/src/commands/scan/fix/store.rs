//! Chooses the folder and the names for one entry's secrets, and writes them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use mcpwarrant_clients::{Host, secret_store};
use mcpwarrant_document::store::{self, Access};
use mcpwarrant_document::text::hex;
use mcpwarrant_model::Server;
use mcpwarrant_redact::secret::name_words;
use sha2::{Digest, Sha256};

use crate::files;

/// The folder of one entry, and the files that are to be added to it.
pub(super) struct Folder {
    pub path: PathBuf,
    added: BTreeMap<String, String>,
}

impl Folder {
    /// Returns the folder for the secrets of `server`, whose entry is in `config`, or `None` without a home folder.
    pub(super) fn of(server: &Server, config: &Path, host: &Host) -> Option<Self> {
        let key = format!("{}\0{:?}\0{}", config.display(), server.project, server.name);
        let name = format!("{}-{}", plain_name(&server.name).to_lowercase(), hex(&Sha256::digest(key)[..4]));
        let root = secret_store::root(host)?;
        // Nothing is written to a folder outside this user's secret store, even if the entry names one.
        let path = server.secret_folder().map_or(root.join(name), PathBuf::from);
        path.starts_with(root).then(|| Self { path, added: BTreeMap::new() })
    }

    /// Adds `value` under the name `wanted`, with a number if that is taken, and returns the name. No file is replaced.
    pub(super) fn add(&mut self, wanted: &str, value: &str) -> String {
        let is_free = |name: &String| {
            let path = self.path.join(name);
            self.added.get(name).is_none_or(|own| own == value)
                && (!path.exists() || secret_store::read(&path).is_ok_and(|own| own == value))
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

pub(super) fn save<'a>(folders: impl Iterator<Item = &'a Folder>, host: &Host) -> Result<()> {
    // Release 0.1.0 could leave a draft of `secrets.env` behind.
    host.own_folder().iter().for_each(|own| store::remove_drafts(own, ".mcpwarrant-"));
    for Folder { path, added } in folders {
        store::make_private_folder(path)
            .with_context(|| format!("cannot make {}, so nothing is changed", path.display()))?;
        for (file, value) in
            added.iter().map(|(name, value)| (path.join(name), value)).filter(|(file, _)| !file.exists())
        {
            files::save(&file, value.as_bytes(), Access::OwnerOnly, host)?;
        }
    }
    Ok(())
}
