//! What wrapping an entry took away, so that unwrapping gives back the same bytes.
//!
//! It holds keys, a type and a program's name, and none of the entry's other values.

use std::path::{Path, PathBuf};

use mcpwarrant_clients::{Host, Splices, spliced};
use mcpwarrant_document::text::hex;
use mcpwarrant_model::Server;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::error::Error;
use crate::files::shown;

const VERSION: u64 = 1;

#[derive(Serialize, Deserialize)]
pub(super) struct Undo {
    undo_version: u64,
    /// The stretch of the config that holds all the changes: how far before our program it starts, its length and its SHA-256.
    lead: usize,
    length: usize,
    digest: String,
    /// From the start of that stretch.
    splices: Splices,
}

pub(super) fn path(config: &Path, server: &Server, host: &Host) -> Result<PathBuf, Error> {
    let key = format!(
        "{}\0{:?}\0{}",
        config.display(),
        server.project.as_ref().map(|project| project.to_string_lossy()),
        server.name
    );
    Ok(super::prepare::state_folder(host)?
        .join("undo")
        .join(format!("{}.json", hex(&Sha256::digest(key)[..16]))))
}

impl Undo {
    /// `program` is ours, as it is written in `splices`.
    pub(super) fn of(text: &str, splices: &Splices, program: &str) -> Option<Self> {
        let mut splices = splices.clone();
        splices.sort_by_key(|(range, _)| (range.start, range.end));
        let (start, end) = (splices.first()?.0.start, splices.last()?.0.end);
        let (mut back, mut lead, mut at, mut was_at) = (Splices::new(), None, 0, start);
        for (range, new) in &splices {
            at += range.start.checked_sub(was_at)?;
            lead = lead.or(new.find(program).map(|inside| at + inside));
            back.push((at..at + new.len(), text.get(range.clone())?.to_owned()));
            (at, was_at) = (at + new.len(), range.end);
        }
        let stretch = spliced(
            text.get(start..end)?,
            splices.into_iter().map(|(range, new)| (range.start - start..range.end - start, new)).collect(),
        )?;
        Some(Self {
            undo_version: VERSION,
            lead: lead?,
            length: stretch.len(),
            digest: hex(&Sha256::digest(stretch)),
            splices: back,
        })
    }

    /// This does not wait for the disk. If a record is lost, the entry is still unwrapped, in our own spelling.
    pub(super) fn save(&self, path: &Path, host: &Host) -> Result<(), Error> {
        let _ = path.parent().map(mcpwarrant_document::store::make_private_folder);
        std::fs::write(path, serde_json::to_vec(self).unwrap_or_default())
            .map_err(|error| Error::usage(&format!("cannot write {}: {error}", shown(path, host))))
    }

    /// `None` if there is none, or if the entry has been changed since. Our program is written at `program`.
    pub(super) fn splices(path: &Path, text: &str, program: usize) -> Option<Splices> {
        let undo = serde_json::from_slice::<Self>(&std::fs::read(path).ok()?)
            .ok()
            .filter(|undo| undo.undo_version == VERSION)?;
        let start = program.checked_sub(undo.lead)?;
        let is_same = hex(&Sha256::digest(text.get(start..)?.get(..undo.length)?)) == undo.digest;
        is_same.then(|| {
            undo.splices
                .into_iter()
                .map(|(range, old)| (range.start.saturating_add(start)..range.end.saturating_add(start), old))
                .collect()
        })
    }
}
