//! Records what `guard install` replaced in an entry, so that `guard uninstall` can restore the same bytes.
//!
//! A record holds keys, a transport type and a program's name. It holds none of the entry's other values.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use mcpwarrant_clients::{Host, Splices, spliced};
use mcpwarrant_document::text::hex;
use mcpwarrant_model::Server;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::files::shown;

const VERSION: u64 = 1;

#[derive(Serialize, Deserialize)]
pub(super) struct Undo {
    undo_version: u64,
    /// How many bytes before our program's path the changed part of the config starts. Its length and SHA-256 follow.
    lead: usize,
    length: usize,
    digest: String,
    /// The edits that undo the change, with offsets from the start of that part.
    splices: Splices,
}

pub(super) fn path(config: &Path, server: &Server, host: &Host) -> Result<PathBuf> {
    let project = server.project.as_ref().map(|project| project.to_string_lossy());
    let digest = Sha256::digest(format!("{}\0{project:?}\0{}", config.display(), server.name));
    Ok(super::state_folder(host)?.join("undo").join(format!("{}.json", hex(&digest[..16]))))
}

impl Undo {
    /// Makes the record that undoes `splices`. `program` is our own path, as it is written in them.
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

    /// Writes the record without syncing. If it is lost, uninstalling still works but may format the entry differently.
    pub(super) fn save(&self, path: &Path, host: &Host) -> Result<()> {
        let _ = path.parent().map(mcpwarrant_document::store::make_private_folder);
        std::fs::write(path, serde_json::to_vec(self).unwrap_or_default())
            .map_err(|error| anyhow!("cannot write {}: {error}", shown(path, host)))
    }

    /// Returns the edits that restore an entry, given the offset of our program in it, unless the entry has changed since.
    pub(super) fn splices(path: &Path, text: &str, program: usize) -> Option<Splices> {
        let undo = serde_json::from_slice::<Self>(&std::fs::read(path).ok()?)
            .ok()
            .filter(|undo| undo.undo_version == VERSION)?;
        let start = program.checked_sub(undo.lead)?;
        let is_same = hex(&Sha256::digest(text.get(start..)?.get(..undo.length)?)) == undo.digest;
        let shift = |offset: usize| offset.saturating_add(start);
        let splices =
            undo.splices.into_iter().map(|(range, old)| (shift(range.start)..shift(range.end), old));
        is_same.then(|| splices.collect())
    }
}
