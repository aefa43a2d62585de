//! Puts secrets into the system's keychain, both new ones and those that are in files of the secret store.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use mcpwarrant_clients::Host;
use mcpwarrant_clients::secret_store::{self, Owner, Record};
use mcpwarrant_document::store::Access;
use mcpwarrant_model::{Connection, Scope, Server};
use mcpwarrant_redact::reference::{self, Style};

use super::store::Folder;
use crate::facts::Facts;
use crate::{files, output, terminal};

/// Returns each file of the secret store that only mcpwarrant reads, with the entry that it belongs to.
pub(super) fn movable_files(facts: &Facts<'_>) -> BTreeMap<PathBuf, Owner> {
    let mut movable = BTreeMap::new();
    for (_, server) in facts.setup.servers().filter(|(_, server)| server.secret_folder().is_some()) {
        let Some(folder) = Folder::of(server, &facts.setup, facts.host) else { continue };
        for path in filled_in_names(server).into_iter().map(|name| folder.path.join(name)) {
            // A link or a record that cannot be read is the user's to look after.
            let is_plain = path.symlink_metadata().is_ok_and(|metadata| metadata.is_file());
            let Ok(record) = Record::read(&path) else { continue };
            // A project's entry could name another entry's folder, and must not become the owner of its secrets.
            let is_own = record
                .map_or(folder.is_named_for_entry || server.scope != Scope::Project, |record| {
                    record.owner == folder.owner
                });
            if is_plain && is_own && secret_store::read(&path).is_ok_and(|value| !value.is_empty()) {
                movable.entry(path).or_insert_with(|| folder.owner.clone());
            }
        }
    }
    movable
}

/// Returns the name in each `[secret:NAME]` of the entry, or none if its client may read the same files.
fn filled_in_names(server: &Server) -> Vec<&str> {
    let connection = &server.connection;
    let texts = || connection.words().iter().chain(connection.settings().iter().map(|set| &set.value));
    let reads_files =
        texts().flat_map(|word| reference::find(&word.text)).any(|found| found.style == Style::File)
            || matches!(connection, Connection::Command(command) if !command.stored_names.is_empty());
    let names = texts().flat_map(|word| reference::stored(&word.text)).map(|found| found.name);
    names.filter(|_| !reads_files).collect()
}

/// Moves the value of the file `path` to the keychain, and removes the item that it replaces.
pub(super) fn move_file(path: &Path, owner: &Owner, host: &Host) -> Result<()> {
    let (Ok(value), Ok(replaced)) = (secret_store::read(path), Record::read(path)) else { return Ok(()) };
    if !store(path, &value, owner, host)? {
        return Ok(());
    }
    if let Some(Err(error)) = replaced.map(|record| host.keychain().remove(&record.item)) {
        warn(&format!("the old value of {} stays in the keychain, since {error}", files::shown(path, host)));
    }
    std::fs::remove_file(path).with_context(|| format!("cannot remove {}", files::shown(path, host)))
}

/// Stores `value` as the secret whose plain file would be `path`. Returns whether the keychain took it.
pub(super) fn store(path: &Path, value: &str, owner: &Owner, host: &Host) -> Result<bool> {
    let (keychain, name) = (host.keychain(), path.file_name().unwrap_or_default());
    let item = match keychain.store(&format!("{} of {}", name.display(), owner.server), value, None) {
        Ok(item) => item,
        Err(error) => {
            warn(&format!("a secret is kept in the file {}, since {error}", files::shown(path, host)));
            return Ok(false);
        }
    };
    let record = Record::new(owner.clone(), item);
    // Nothing could find the item without its record.
    files::save(&Record::path(path), record.text().as_bytes(), Access::OwnerOnly, host)
        .inspect_err(|_| drop(keychain.remove(&record.item)))?;
    Ok(true)
}

fn warn(text: &str) {
    terminal::tell(&format!("warning: {}", output::clean(text)));
}
