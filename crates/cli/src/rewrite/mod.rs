//! Rewrites clients' configs for `scan --fix` and `guard install`, so that each client behaves as before.
//!
//! Each new text is read again and compared with the old one. A change to an entry is dropped if the
//! entry would then mean anything else, or if its client's allow and deny lists would treat it otherwise.

pub(crate) mod preview;
pub(crate) mod program;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use mcpwarrant_clients::{AllowLists, CANNOT_EDIT, Host, Loader, read_regular};
use mcpwarrant_document::store::{self, Access};
use mcpwarrant_document::{encode_like, text_of};
use mcpwarrant_model::{Connection, Server, Setup, SourceId, Transport};

use crate::facts::entries;
use crate::files::{self, shown};
use crate::selection::Selection;

/// How often one file is parsed again to find the changes that break it. Without a limit this takes quadratic time.
const MAX_READINGS: usize = 64;

/// Keeps other runs from editing the configs of `selection` until the result is dropped. Take it before reading them.
pub(crate) fn lock(selection: &Selection, host: &Host) -> Result<Vec<File>> {
    let setup = entries::collect(selection, host)?;
    let paths =
        setup.files.iter().filter_map(|file| setup.source(file.source).origin.path()?.canonicalize().ok());
    // Each folder is locked once, and in one order, so that two runs cannot wait for each other.
    let by_folder: BTreeMap<_, _> = paths.map(|path| (path.parent().map(Path::to_owned), path)).collect();
    Ok(by_folder.values().filter_map(|path| store::reserve(path)).collect())
}

/// What an entry starts or connects to. It is compared before and after a rewrite.
#[derive(PartialEq)]
pub(crate) struct EntryEffect {
    name: String,
    transport: Option<Transport>,
    is_disabled: bool,
    pub is_guarded: bool,
    pub words: Vec<String>,
    /// The entry's variables or headers.
    pub settings: Vec<(String, String)>,
    /// What the entry takes from its client's environment.
    borrowed: BTreeSet<String>,
}

impl EntryEffect {
    fn of(server: &Server) -> Self {
        let connection = &server.connection;
        let settings = connection.settings().iter();
        Self {
            name: server.name.clone(),
            transport: server.transport(),
            is_disabled: server.disabled,
            is_guarded: server.guard.is_some(),
            words: connection.words().iter().map(|word| word.text.clone()).collect(),
            settings: settings.map(|set| (set.name.clone(), set.value.text.clone())).collect(),
            borrowed: match connection {
                Connection::Command(command) => command.forwarded.iter().cloned().collect(),
                Connection::Endpoint(endpoint) => endpoint
                    .headers_from_env
                    .iter()
                    .map(|(header, prefix, name)| format!("{header}: {prefix}{name}"))
                    .collect(),
                Connection::Described(_) | Connection::None => BTreeSet::new(),
            },
        }
    }
}

/// A planned change to one config entry.
pub(crate) trait Change: Sized {
    fn server(&self) -> &Server;

    /// Returns the text of the config at `path` after `changes`, or `None` if they cannot be applied.
    fn text(changes: &[&Self], path: &Path, setup: &Setup, host: &Host) -> Option<String>;

    /// Removes the intended difference from `old` and `new`, so that any difference that remains is a mistake.
    fn remove_intended_change(&self, old: &mut EntryEffect, new: &mut EntryEffect);

    /// Whether the client's allow and deny lists have to treat the entry as before.
    fn must_keep_admission(&self) -> bool {
        true
    }
}

/// One config's new text.
pub(crate) struct Rewrite<C> {
    source: SourceId,
    pub path: PathBuf,
    pub changes: Vec<C>,
    original: Vec<u8>,
    text: String,
    bytes: Vec<u8>,
}

impl<C> Rewrite<C> {
    pub(crate) fn save(&self, host: &Host) -> Result<()> {
        // Clients ignore our lock, so one may have saved the file while the user was reading the preview.
        if read_regular(&self.path).ok().as_ref() != Some(&self.original) {
            let path = shown(&self.path, host);
            bail!("{path} has just changed, and is left as it is: run again");
        }
        files::save(&self.path, &self.bytes, Access::AsBefore, host)
    }
}

pub(crate) fn left_alone(server: &Server, why: &str) -> String {
    format!("`{}` is left as it is: {why}", server.name)
}

/// Returns the new text of each config that `changes` touch. Each change that cannot be made adds a line to `notes`.
pub(crate) fn plan<C: Change>(
    changes: Vec<C>,
    setup: &Setup,
    host: &Host,
    notes: &mut Vec<String>,
) -> Vec<Rewrite<C>> {
    let mut by_file: BTreeMap<SourceId, Vec<C>> = BTreeMap::new();
    changes.into_iter().for_each(|change| by_file.entry(change.server().source()).or_default().push(change));
    let (mut rewrites, mut seen, mut admission) = (Vec::new(), HashSet::new(), AllowLists::new(host));
    for (source, changes) in by_file {
        // Two clients may share one file through a link.
        let Some(path) =
            setup.source(source).origin.path().filter(|path| seen.insert(path.canonicalize().ok()))
        else {
            continue;
        };
        let old = read_again(path, &setup.source(source).text, host);
        let mut check = RewriteCheck {
            path,
            setup,
            host,
            old: &old,
            admission: &mut admission,
            readings: 0,
            failed: HashMap::new(),
        };
        let outcome = editable(path, &setup.source(source).text).and_then(|original| {
            let text = check.apply_what_works(&changes).ok_or(CANNOT_EDIT)?;
            Ok((
                encode_like(&original, &text).ok_or(
                    "its file is not valid UTF-8 or UTF-16, so it could not be written back exactly",
                )?,
                original,
                text,
            ))
        });
        let mut kept = Vec::new();
        for (index, change) in changes.into_iter().enumerate() {
            match check.failed.get(&index).map(String::as_str).or(outcome.as_ref().err().copied()) {
                Some(why) => notes.push(left_alone(change.server(), why)),
                None => kept.push(change),
            }
        }
        if let Ok((bytes, original, text)) = outcome {
            rewrites.push(Rewrite { source, path: path.to_owned(), changes: kept, original, text, bytes });
        }
    }
    rewrites
}

/// Returns the bytes of a config that was read as `text`, or the reason why it must not be edited.
fn editable(path: &Path, text: &str) -> Result<Vec<u8>, &'static str> {
    let original = read_regular(path).ok().filter(|bytes| text_of(bytes) == text);
    let original = original.ok_or("it is not a plain file, or it has just changed")?;
    match path.metadata() {
        Ok(metadata) if metadata.permissions().readonly() => Err("its file is read-only"),
        // Saving replaces the file, so its other hard links would keep the old content.
        #[cfg(unix)]
        Ok(metadata) if std::os::unix::fs::MetadataExt::nlink(&metadata) > 1 => {
            Err("its file has a hard link, which an edit would break; use a symbolic link instead")
        }
        _ => Ok(original),
    }
}

/// Parses `text` as if it were the config at `path`.
pub(crate) fn read_again(path: &Path, text: &str, host: &Host) -> Setup {
    let host = Host { past: BTreeMap::from([(path.to_owned(), Some(text.into()))]), ..host.clone() };
    let mut loader = Loader::new(&host);
    loader.file(path, None);
    let mut setup = loader.finish();
    setup.retain_servers(|server| server.source() == SourceId(0));
    setup
}

/// Tries changes on one config, in memory.
struct RewriteCheck<'a, 'h> {
    path: &'a Path,
    setup: &'a Setup,
    host: &'a Host,
    old: &'a Setup,
    admission: &'a mut AllowLists<'h>,
    readings: usize,
    /// The reason why each failed change cannot be made, by the index of the change.
    failed: HashMap<usize, String>,
}

impl RewriteCheck<'_, '_> {
    /// Returns the text after all the changes that can be made, or `None` if none can.
    fn apply_what_works<C: Change>(&mut self, changes: &[C]) -> Option<String> {
        let all: Vec<_> = changes.iter().enumerate().collect();
        self.bisect(&all).or_else(|| {
            let rest: Vec<_> =
                all.iter().filter(|(index, _)| !self.failed.contains_key(index)).copied().collect();
            self.attempt(Some(&rest[..]).filter(|rest| !rest.is_empty())?)
        })
    }

    /// Returns the text if all of `changes` can be made. Otherwise it finds the ones that cannot, by bisection.
    fn bisect<C: Change>(&mut self, changes: &[(usize, &C)]) -> Option<String> {
        let (may_read_again, known) = (self.readings < MAX_READINGS, self.failed.len());
        let text = may_read_again.then(|| self.attempt(changes)).flatten();
        if text.is_none() && (!may_read_again || (changes.len() == 1 && self.failed.len() == known)) {
            self.failed.extend(changes.iter().map(|(index, _)| (*index, CANNOT_EDIT.to_owned())));
        } else if text.is_none() {
            let rest: Vec<_> =
                changes.iter().filter(|(index, _)| !self.failed.contains_key(index)).copied().collect();
            rest.chunks(rest.len().div_ceil(2).max(1)).for_each(|half| drop(self.bisect(half)));
        }
        text
    }

    /// Applies `changes` and checks the result. A change that is clearly at fault is added to `failed`.
    fn attempt<C: Change>(&mut self, changes: &[(usize, &C)]) -> Option<String> {
        self.readings += 1;
        let all: Vec<_> = changes.iter().map(|(_, change)| *change).collect();
        let text = C::text(&all, self.path, self.setup, self.host)?;
        let new = read_again(self.path, &text, self.host);
        let mut by_entry: HashMap<_, _> =
            changes.iter().map(|(index, change)| (change.server().place.span, (*index, *change))).collect();
        if new.servers.len() != self.old.servers.len() {
            return None;
        }
        let mut is_sound = true;
        for (before, after) in self.old.servers.iter().zip(&new.servers) {
            let (mut old, mut new) = (EntryEffect::of(before), EntryEffect::of(after));
            let Some((index, change)) = by_entry.remove(&before.place.span) else {
                is_sound &= old == new;
                continue;
            };
            change.remove_intended_change(&mut old, &mut new);
            let list = change.must_keep_admission().then(|| self.admission.file_that_objects(before, after));
            let why = list.flatten().map(|file| {
                format!("its client matches the entry's text against the lists in {}, which may treat the new text differently", shown(&file, self.host))
            });
            let why = why.or_else(|| (old != new).then(|| CANNOT_EDIT.to_owned()));
            is_sound &= why.is_none();
            self.failed.extend(why.map(|why| (index, why)));
        }
        (is_sound && by_entry.is_empty()).then_some(text)
    }
}
