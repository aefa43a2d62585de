//! Rewrites clients' configs for `scan --fix` and `guard install`, so that each client behaves as before.
//!
//! Each new text is read again and compared with the old one. A change to an entry is dropped if the
//! entry would then mean anything else, or if its client's allow and deny lists would treat it otherwise.

pub(crate) mod preview;
pub(crate) mod program;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::fs::File;
use std::path::{Path, PathBuf};

use mcpwarrant_clients::{Admission, Host, Loader, UNSURE, read_regular};
use mcpwarrant_document::store::{self, Access};
use mcpwarrant_document::{encode_like, text_of};
use mcpwarrant_model::{Connection, Server, Setup, SourceId, Transport};

use crate::error::Error;
use crate::facts::entries;
use crate::files::shown;
use crate::selection::Selection;

/// How often one file is read again to find the changes that spoil it. More would take quadratic time.
const MAX_READINGS: usize = 64;

/// Keeps other runs from editing the configs of `selection` until the result is dropped. Take it before reading them.
pub(crate) fn lock(selection: &Selection, host: &Host) -> Result<Vec<File>, Error> {
    let setup = entries::collect(selection, host)?;
    let paths =
        setup.files.iter().filter_map(|file| setup.source(file.source).origin.path()?.canonicalize().ok());
    // Each folder is locked once, and in one order, so that two runs cannot wait for each other.
    let by_folder: BTreeMap<_, _> = paths.map(|path| (path.parent().map(Path::to_owned), path)).collect();
    Ok(by_folder.values().filter_map(|path| store::reserve(path)).collect())
}

/// What an entry starts or reaches.
#[derive(PartialEq)]
pub(crate) struct Meaning {
    name: String,
    transport: Option<Transport>,
    is_disabled: bool,
    pub is_guarded: bool,
    pub words: Vec<String>,
    /// Its variables or its headers.
    pub settings: Vec<(String, String)>,
    /// What it takes from its client's environment.
    borrowed: BTreeSet<String>,
}

impl Meaning {
    fn of(server: &Server) -> Self {
        let connection = &server.connection;
        Self {
            name: server.name.clone(),
            transport: server.transport(),
            is_disabled: server.disabled,
            is_guarded: server.guard.is_some(),
            words: connection.words().iter().map(|word| word.text.clone()).collect(),
            settings: connection
                .settings()
                .iter()
                .map(|set| (set.name.clone(), set.value.text.clone()))
                .collect(),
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

/// What is to change in one entry.
pub(crate) trait Change: Sized {
    fn server(&self) -> &Server;

    /// The text of the config at `path` after `changes`. `None` if it cannot be made.
    fn text(changes: &[&Self], path: &Path, setup: &Setup, host: &Host) -> Option<String>;

    /// Takes the intended difference out of the entry's old and new meaning.
    fn remove_intended_change(&self, old: &mut Meaning, new: &mut Meaning);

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
    pub(crate) fn save(&self, host: &Host) -> Result<(), Error> {
        // A client takes no lock of ours, and may have saved it while the user was reading.
        if read_regular(&self.path).ok().as_ref() != Some(&self.original) {
            let path = shown(&self.path, host);
            return Err(Error::usage(&format!("{path} has just changed, and is left as it is: run again")));
        }
        crate::files::save(&self.path, &self.bytes, Access::AsBefore, host)
    }
}

pub(crate) fn left_alone(server: &Server, why: &str) -> String {
    format!("`{}` is left as it is: {why}", server.name)
}

/// The new text of each config that `changes` are about. `notes` gets one for each change that cannot be made.
pub(crate) fn plan<C: Change>(
    changes: Vec<C>,
    setup: &Setup,
    host: &Host,
    notes: &mut Vec<String>,
) -> Vec<Rewrite<C>> {
    let mut by_file: BTreeMap<SourceId, Vec<C>> = BTreeMap::new();
    changes.into_iter().for_each(|change| by_file.entry(change.server().source()).or_default().push(change));
    let (mut rewrites, mut seen, mut admission) = (Vec::new(), HashSet::new(), Admission::new(host));
    for (source, changes) in by_file {
        // Two clients may share one file through a link.
        let Some(path) =
            setup.source(source).origin.path().filter(|path| seen.insert(path.canonicalize().ok()))
        else {
            continue;
        };
        let old = read_again(path, &setup.source(source).text, host);
        let mut trial = Trial {
            path,
            setup,
            host,
            old: &old,
            admission: &mut admission,
            readings: 0,
            failed: HashMap::new(),
        };
        let outcome = editable(path, &setup.source(source).text).and_then(|original| {
            let text = trial.settle(&changes).ok_or(UNSURE)?;
            Ok((encode_like(&original, &text).ok_or("it mixes encodings")?, original, text))
        });
        let mut kept = Vec::new();
        for (index, change) in changes.into_iter().enumerate() {
            match trial.failed.get(&index).map(String::as_str).or(outcome.as_ref().err().copied()) {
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

/// The bytes of a config that was read as `text`.
fn editable(path: &Path, text: &str) -> Result<Vec<u8>, &'static str> {
    let original = read_regular(path).ok().filter(|bytes| text_of(bytes) == text);
    let original = original.ok_or("it is not a plain file, or it has just changed")?;
    match path.metadata() {
        Ok(metadata) if metadata.permissions().readonly() => Err("its file is read-only"),
        // A new file takes the place of the old one, and the other names would keep the old content.
        #[cfg(unix)]
        Ok(metadata) if std::os::unix::fs::MetadataExt::nlink(&metadata) > 1 => {
            Err("its file has a hard link, which an edit would break; use a symbolic link instead")
        }
        _ => Ok(original),
    }
}

/// The servers that the config at `path` would have with this text.
pub(crate) fn read_again(path: &Path, text: &str, host: &Host) -> Setup {
    let host = Host { past: BTreeMap::from([(path.to_owned(), Some(text.into()))]), ..host.clone() };
    let mut loader = Loader::new(&host);
    loader.file(path, None);
    let mut setup = loader.finish();
    setup.retain_servers(|server| server.source() == SourceId(0));
    setup
}

/// Tries changes on one config, in memory.
struct Trial<'a, 'h> {
    path: &'a Path,
    setup: &'a Setup,
    host: &'a Host,
    old: &'a Setup,
    admission: &'a mut Admission<'h>,
    readings: usize,
    /// Why a change cannot be made, by its index.
    failed: HashMap<usize, String>,
}

impl Trial<'_, '_> {
    /// The text after all the changes that can be made. `None` if there is none.
    fn settle<C: Change>(&mut self, changes: &[C]) -> Option<String> {
        let all: Vec<_> = changes.iter().enumerate().collect();
        self.sift(&all).or_else(|| {
            let rest: Vec<_> =
                all.iter().filter(|(index, _)| !self.failed.contains_key(index)).copied().collect();
            self.attempt(Some(&rest[..]).filter(|rest| !rest.is_empty())?)
        })
    }

    /// The text if all of `changes` can be made. Otherwise it finds those that cannot, by halving.
    fn sift<C: Change>(&mut self, changes: &[(usize, &C)]) -> Option<String> {
        let (may_read_again, known) = (self.readings < MAX_READINGS, self.failed.len());
        let text = may_read_again.then(|| self.attempt(changes)).flatten();
        if text.is_none() && (!may_read_again || (changes.len() == 1 && self.failed.len() == known)) {
            self.failed.extend(changes.iter().map(|(index, _)| (*index, UNSURE.to_owned())));
        } else if text.is_none() {
            let rest: Vec<_> =
                changes.iter().filter(|(index, _)| !self.failed.contains_key(index)).copied().collect();
            rest.chunks(rest.len().div_ceil(2).max(1)).for_each(|half| drop(self.sift(half)));
        }
        text
    }

    /// A change that is itself at fault is noted in `failed`.
    fn attempt<C: Change>(&mut self, changes: &[(usize, &C)]) -> Option<String> {
        self.readings += 1;
        let text = C::text(
            &Vec::from_iter(changes.iter().map(|(_, change)| *change)),
            self.path,
            self.setup,
            self.host,
        )?;
        let new = read_again(self.path, &text, self.host);
        let mut by_entry: HashMap<_, _> =
            changes.iter().map(|(index, change)| (change.server().place.span, (*index, *change))).collect();
        let mut is_sound = new.servers.len() == self.old.servers.len();
        for (before, after) in
            self.old.servers.iter().zip(&new.servers).filter(|_| new.servers.len() == self.old.servers.len())
        {
            let (mut old, mut new) = (Meaning::of(before), Meaning::of(after));
            let Some((index, change)) = by_entry.remove(&before.place.span) else {
                is_sound &= old == new;
                continue;
            };
            change.remove_intended_change(&mut old, &mut new);
            let list = change
                .must_keep_admission()
                .then(|| self.admission.file_that_objects(before, after))
                .flatten();
            let why = list.map(|file| {
                format!("its client holds the entry as written against the lists in {}, which may treat the new one otherwise", shown(&file, self.host))
            });
            let why = why.or_else(|| (old != new).then(|| UNSURE.to_owned()));
            is_sound &= why.is_none();
            self.failed.extend(why.map(|why| (index, why)));
        }
        (is_sound && by_entry.is_empty()).then_some(text)
    }
}
