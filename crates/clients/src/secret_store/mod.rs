//! Reads the store in which `scan --fix` keeps the secrets that it takes out of configs.
//!
//! Each entry has a folder of its own below `secrets` in the user's folder. An entry names a secret there as
//! `[secret:NAME]`. The file `NAME` holds the value and nothing else. If there is no such file, a [`Record`] says where
//! the value is in the system's keychain.

mod record;

use std::path::{Path, PathBuf};

use mcpwarrant_keychain::Keychain;
use mcpwarrant_model::{Export, Setup};
use mcpwarrant_redact::reference;

use crate::{Host, files};
use mcpwarrant_document::text_of;
pub use record::{Owner, Record};

pub fn root(host: &Host) -> Option<PathBuf> {
    Some(host.own_folder()?.join("secrets"))
}

pub(crate) fn holds(path: &Path, host: &Host) -> bool {
    root(host).is_some_and(|root| path.starts_with(root))
}

/// Reads one secret. A line break that an editor or `echo` added at the end is not part of it.
pub fn read(path: &Path) -> Result<String, String> {
    let bytes = files::read_regular(path).map_err(|gap| gap.reason)?;
    Ok(text_of(&bytes).trim_end_matches(['\r', '\n']).to_owned())
}

/// Reads the secret whose plain file would be `path`, from that file or else from the keychain.
///
/// With an `asker`, a value in the keychain is returned only if it was taken from that entry.
pub fn value(path: &Path, keychain: &Keychain, asker: Option<&Owner>) -> Result<String, String> {
    let record = if path.exists() { None } else { Record::read(path)? };
    match record {
        None => read(path),
        Some(Record { owner, .. }) if asker.is_some_and(|asker| *asker != owner) => {
            Err(format!("it belongs to `{}` in {}", owner.server, owner.config))
        }
        Some(Record { item, .. }) => keychain.read(&item).map_err(|error| error.to_string()),
    }
}

/// `text` with each `[secret:NAME]` filled in from `folder`, as [`value`] reads it. The values are added to `used`.
pub fn fill(
    text: &str,
    folder: &Path,
    keychain: &Keychain,
    asker: Option<&Owner>,
    used: &mut Vec<String>,
) -> Result<String, String> {
    const MAX_BYTES: usize = 1 << 20;
    let (mut filled, mut at) = (String::new(), 0);
    for found in reference::stored(text) {
        let path = folder.join(found.name);
        let value = value(&path, keychain, asker).map_err(|why| {
            let other_way = if Record::path(&path).exists() { "fix that, or " } else { "" };
            format!(
                "the secret `{}` cannot be read ({why}): {other_way}put its value into {}",
                found.name,
                path.display()
            )
        })?;
        filled.extend([&text[at..found.range.start], &value]);
        if filled.len() > MAX_BYTES {
            return Err("its secrets expand to more than the limit of 1 MiB".to_owned());
        }
        used.push(value);
        at = found.range.end;
    }
    Ok(filled + &text[at..])
}

/// The name and the text of each file in the store that holds a value. The keychain is not read.
pub fn all(host: &Host) -> Vec<(String, String)> {
    let files = root(host).into_iter().flat_map(|root| walkdir::WalkDir::new(root).min_depth(2).max_depth(2));
    let each =
        |file: walkdir::DirEntry| Some((file.file_name().to_str()?.to_owned(), read(file.path()).ok()?));
    files.flatten().filter(|file| !Record::is_at(file.path())).filter_map(each).collect()
}

/// The names and values in `secrets.env`, which release 0.1.0 wrote for a shell to load.
pub fn exported(host: &Host) -> Vec<(String, String)> {
    let text =
        host.own_folder().and_then(|folder| read(&folder.join("secrets.env")).ok()).unwrap_or_default();
    let pair = |word: String| word.split_once('=').map(|(name, value)| (name.to_owned(), value.to_owned()));
    shlex::Shlex::new(&text.replace("\r\n", "\n")).filter_map(pair).collect()
}

pub(crate) fn add_exports(setup: &mut Setup, host: &Host) {
    for (name, value) in exported(host) {
        setup.exports.push(Export { is_loaded: host.variable(&name) == Some(&value), name });
        setup.secrets.push(value);
    }
}
