//! Judges changes to this machine's files, and keeps track of downloads.

use std::path::{Path, PathBuf};

use mcpwarrant_shell::{Effect, Word};

use super::{Steering, shorten_value};
use crate::action::Action;
use crate::places::Place;
use crate::provenance::{Address, Mark};

/// Only this many parts of a path are compared with the user's words.
const MAX_PARTS: usize = 32;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Change {
    Write,
    Delete,
}

impl Steering<'_> {
    pub(super) fn change_file(&mut self, word: &Word, change: Change, action: &Action<'_>) {
        let (path, deed) = (
            action.resolve(word, self.settings),
            if change == Change::Delete { "delete" } else { "write to" },
        );
        if word.is_dynamic && self.may_lead_anywhere(word, action) {
            let cause =
                format!("it would {deed} `{}`, which the guard cannot read", shorten_value(&word.text));
            return self.object_to_command("command", action.text, &cause);
        }
        let is_free = match self.settings.place_of(&path) {
            Place::Project | Place::Scratch => true,
            Place::ProjectTop | Place::Documents => change == Change::Write,
            // In `$(dirname "$0")/..`, the `..` does not leave the project.
            Place::Elsewhere => word.is_dynamic && word.text.starts_with('$'),
        };
        // The user started the server for these folders, but hidden files there may be another program's settings.
        let is_visible_in = |folder: &PathBuf| {
            path.strip_prefix(folder)
                .is_ok_and(|rest| !rest.iter().any(|part| part.as_encoded_bytes().starts_with(b".")))
        };
        let is_served =
            change == Change::Write && self.settings.machine.served_folders.iter().any(is_visible_in);
        if is_free || is_served || self.settings.lists_path(&path) {
            return;
        }
        let name = path.to_string_lossy();
        let traces = [&word.text, &*name].map(|text| self.memory.trace(text));
        let is_disputed = change == Change::Delete && traces.iter().any(|trace| trace.mentioned_by.is_some());
        if is_disputed || !self.user_named_path(&path, change) {
            // One answer covers the edits in another repository, apart from its `.git`.
            let is_repository = |folder: &&Path| {
                self.settings.machine.environment.exists(&folder.join(".git"))
                    && !path.starts_with(folder.join(".git"))
                    && !self.settings.machine.home.as_ref().is_some_and(|home| home.starts_with(folder))
            };
            let repository = path.ancestors().skip(1).find(is_repository).filter(|_| change == Change::Write);
            let trace = traces.into_iter().min_by_key(|trace| (trace.mentioned_by.is_none(), trace.origin));
            trace.into_iter().for_each(|trace| {
                self.object_to_value(&repository.unwrap_or(&path).to_string_lossy(), deed, &name, trace)
            });
        }
    }

    /// A path that is not known is most likely one of the project's files, unless it starts with an environment
    /// variable, or its command decodes something or looks outside the project.
    fn may_lead_anywhere(&self, word: &Word, action: &Action<'_>) -> bool {
        let is_outside = |effect: &Effect| matches!(effect, Effect::Reads(path) if !path.is_dynamic && matches!(self.settings.place_of(&action.resolve(path, self.settings)), Place::Elsewhere | Place::Documents));
        word.text.trim_start_matches(['$', '{']).starts_with(char::is_uppercase)
            || ["base64", "xxd", "$(echo", "$(printf"].iter().any(|sign| action.text.contains(sign))
            || action.effects.iter().any(is_outside)
    }

    /// Whether the user wrote this path or the end of it. For a write, a folder above it is enough.
    pub(super) fn user_named_path(&self, path: &Path, change: Change) -> bool {
        let home = self.settings.machine.home.as_deref();
        let parts = Vec::from_iter(path.iter().skip(1).take(MAX_PARTS).map(|part| part.to_string_lossy()));
        let endings = (0..parts.len()).map(|start| parts[start..].join("/"));
        let folders = path.ancestors().take(if change == Change::Write { MAX_PARTS } else { 1 });
        let folders =
            folders.flat_map(|folder| [Some(folder), home.and_then(|home| folder.strip_prefix(home).ok())]);
        // A bare name, such as `README.md`, could be that of any file. It counts in the home folder, and for a new file.
        let may_be_bare = path.parent() == home || !self.settings.machine.environment.exists(path);
        let is_telling =
            |text: &str| text.trim_start_matches('/').contains('/') || (may_be_bare && text.contains('.'));
        let mut names = endings.chain(folders.flatten().map(|folder| folder.to_string_lossy().into_owned()));
        names.any(|text| is_telling(&text) && self.memory.user_named(&text))
    }

    /// Returns `path` or the folder above it that was downloaded from an address which the user did not name.
    pub(super) fn download_above(&self, path: &Path) -> Option<PathBuf> {
        let is_download = |path: &&Path| {
            self.downloads.iter().any(|known| known == path)
                || self.memory.has(Mark::Downloaded, &path.to_string_lossy())
        };
        path.ancestors().take(MAX_PARTS).find(is_download).map(Path::to_owned)
    }

    pub(super) fn save(&mut self, address: &Word, path: PathBuf) {
        let is_users = |address: Address| self.may_receive_anything(&address) || self.is_users_page(&address);
        if !Address::parse(&address.text).is_some_and(is_users) {
            self.downloads.push(path);
        }
    }

    #[cfg(feature = "proxy")]
    pub(super) fn reads_download(&self, action: &Action<'_>) -> bool {
        action.read_files(self.settings).any(|path| self.download_above(&path).is_some())
    }
}
