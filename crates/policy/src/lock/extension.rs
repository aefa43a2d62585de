//! Defines the pin of an extension: what it declares, and each file that it can run or load.

use std::path::Path;

use jiff::civil::Date;
use mcpwarrant_document::path::relative_to;
use mcpwarrant_model::extension::{FileRole, LoadedFile, StartKind};
use mcpwarrant_model::{Extension, ExtensionKind, Redactor, Setup};
use mcpwarrant_redact::{MASK, secret};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Approval, Lockfile, Recorded, canonical, format, is_overdue};

/// The lines of a longer file are not stored, so a change to it is seen but cannot be shown.
const MAX_STORED_BYTES: usize = 32 << 10;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ExtensionPin {
    pub kind: ExtensionKind,
    pub name: String,
    /// The path of its main file, relative to the lockfile's folder or to `~`.
    pub file: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approval: Option<Approval>,
    /// The commands that its client starts, each after its event.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) runs: Vec<String>,
    /// The built-in tools that it approves in advance.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) allows: Vec<String>,
    /// Its settings that affect what is loaded or approved.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) sets: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) files: Vec<PinnedFile>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct PinnedFile {
    /// The path, relative to the folder of the main file if it is below that.
    pub path: String,
    pub digest: String,
    /// The lines of a main text or a script, with secrets masked. They serve only to show a change.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lines: Option<Vec<String>>,
}

/// An extension as it is now, with what is needed to write it into one lockfile.
pub struct ObservedExtension<'a> {
    pub extension: &'a Extension,
    pub setup: &'a Setup,
    pub redactor: &'a Redactor,
    /// Returns the name under which the lockfile records a file.
    pub name_of: Box<dyn Fn(&Path) -> String + 'a>,
}

impl ObservedExtension<'_> {
    pub fn file(&self) -> String {
        (self.name_of)(&self.extension.main.path)
    }

    fn mask(&self, text: &str) -> String {
        let certain =
            secret::find(text, secret::Context::Setting("")).into_iter().map(|found| (found.range, false));
        let possible =
            secret::possible_in_command(text).into_iter().map(|found| (found.range, found.is_unguessable));
        let mut found = Vec::from_iter(certain.chain(possible));
        found.sort_by_key(|(range, is_unguessable)| (range.start, *is_unguessable));
        let (mut masked, mut end) = (String::new(), 0);
        for (range, is_unguessable) in found {
            if range.start >= end {
                masked += &text[end..range.start];
                // A long random word may be a commit or a payload, so a change to it must show.
                let digest = canonical::digest(&text[range.clone()].into());
                masked += &if is_unguessable {
                    format!("⟦opaque#{:.12}⟧", digest.trim_start_matches("sha256:"))
                } else {
                    MASK.to_owned()
                };
            }
            end = end.max(range.end);
        }
        self.redactor.mask(&(masked + &text[end..]))
    }

    /// Returns the pin without the lines of its files, which is enough to tell whether something has changed.
    pub(crate) fn outline(&self) -> ExtensionPin {
        let Extension { main, declared, name, files, .. } = self.extension;
        // The guard's hook names a path of this machine.
        let starts = declared.starts.iter().filter(|start| start.how != StartKind::Guard);
        let settings = declared.settings.iter().map(|one| &one.setting).chain(&declared.imports);
        let file = |file: &LoadedFile| {
            let below = main.path.parent().and_then(|folder| relative_to(folder, &file.path));
            PinnedFile {
                path: below.unwrap_or_else(|| (self.name_of)(&file.path)),
                digest: file.digest.clone(),
                lines: None,
            }
        };
        ExtensionPin {
            kind: main.kind,
            name: name.clone(),
            file: self.file(),
            approval: None,
            runs: starts
                .map(|start| {
                    self.mask(&format!("{}: {}", start.event, start.text.text.replace("\r\n", "\n")))
                })
                .collect(),
            allows: declared.permissions.iter().map(|one| self.mask(&one.rule.text)).collect(),
            sets: settings.map(|word| self.mask(&word.text)).collect(),
            files: files.iter().map(file).collect(),
        }
    }

    pub(crate) fn lines_of(&self, file: &LoadedFile) -> Option<Vec<String>> {
        let text = &self.setup.source(file.source.filter(|_| file.role != FileRole::Other)?).text;
        (text.len() <= MAX_STORED_BYTES).then(|| self.mask(text).lines().map(str::to_owned).collect())
    }

    /// Whether there is anything to pin. A settings file may hold only the guard's hook, or only a secret.
    pub fn has_content(&self) -> bool {
        let pin = self.outline();
        !(pin.runs.is_empty() && pin.allows.is_empty() && pin.sets.is_empty() && pin.files.is_empty())
    }
}

impl ExtensionPin {
    pub fn selector(&self) -> String {
        format!("{}:{}", self.kind.name(), self.name)
    }

    fn digest(&self) -> String {
        let mut files = Vec::from_iter(self.files.iter().map(|file| (&file.path, &file.digest)));
        files.sort();
        canonical::digest(
            &json!({"runs": self.runs, "allows": self.allows, "sets": self.sets, "files": files}),
        )
    }

    /// Says why the approval no longer holds, judging by the lockfile and the date.
    pub fn lapse(&self, today: Date) -> Option<&'static str> {
        let approval = self.approval.as_ref()?;
        let is_changed = (approval.bound_to != self.digest()).then_some("a change was pinned after it");
        is_changed.or(is_overdue(&approval.reviewed, today).then_some("it is a year old"))
    }
}

impl Lockfile {
    /// Returns `None` if extensions were never pinned in this lockfile.
    pub fn extensions(&self) -> Option<&[ExtensionPin]> {
        self.extensions.as_deref()
    }

    /// The pins are sorted when the lockfile is read, and stay so.
    pub fn extension(&self, file: &str) -> Option<&ExtensionPin> {
        let pins = self.extensions()?;
        pins.get(pins.binary_search_by(|pin| pin.file.as_str().cmp(file)).ok()?)
    }

    /// From now on, an extension that is not in this lockfile is reported.
    pub fn cover_extensions(&mut self) -> &mut Vec<ExtensionPin> {
        self.lockfile_version = format::VERSION;
        self.extensions.get_or_insert_default()
    }

    /// Pins `now` as it is. With `approval`, that is bound to it.
    pub fn record_extension(&mut self, now: &ObservedExtension<'_>, approval: Option<&Approval>) -> Recorded {
        let mut new = now.outline();
        new.files
            .iter_mut()
            .zip(&now.extension.files)
            .for_each(|(pinned, file)| pinned.lines = now.lines_of(file));
        new.files.sort_by(|left, right| left.path.cmp(&right.path));
        let pins = self.cover_extensions();
        let place = pins.binary_search_by(|pin| pin.file.cmp(&new.file));
        let (old, bound_to) = (place.ok().map(|index| pins.remove(index)), new.digest());
        let recorded = match &old {
            None => Recorded::Added,
            Some(old) if old.digest() == bound_to => Recorded::Unchanged,
            Some(_) => Recorded::Updated,
        };
        let earlier = old.and_then(|old| old.approval);
        let first_day =
            earlier.as_ref().filter(|old| old.bound_to == bound_to).map(|old| old.approved.clone());
        let renewed = approval.map(|given| Approval {
            approved: first_day.unwrap_or(given.approved.clone()),
            bound_to,
            ..given.clone()
        });
        new.approval = renewed.or(earlier);
        pins.insert(place.unwrap_or_else(|index| index), new);
        recorded
    }

    pub fn remove_extensions(&mut self, is_gone: impl Fn(&ExtensionPin) -> bool) -> Vec<ExtensionPin> {
        self.extensions
            .iter_mut()
            .flat_map(|pins| Vec::from_iter(pins.extract_if(.., |pin| is_gone(pin))))
            .collect()
    }
}
