//! Notices changes to the policy and the lockfile, and remembers which of them the user has confirmed.
//!
//! The text that a guard first saw, or that the user last confirmed, is kept as the *accepted* text of a file.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::SystemTime;

use anyhow::{Context, Result, anyhow, ensure};
use mcpwarrant_clients::Host;
use mcpwarrant_document::store::{self, Access};
use mcpwarrant_document::text::hex;
use mcpwarrant_guard::disk::{NewRules, RuleFiles, StateFolder};
use mcpwarrant_model::Server;
use mcpwarrant_policy::{Lockfile, Policy};
use sha2::{Digest, Sha256};

use crate::files::shown;
use crate::records;

/// What shows that a file has changed. It is `None` for a missing file.
type Stamp = Option<(u64, SystemTime)>;

fn stamp(path: &Path) -> Stamp {
    path.metadata().ok().and_then(|metadata| Some((metadata.len(), metadata.modified().ok()?)))
}

/// A policy or a lockfile, which may not exist.
pub(super) struct RuleFile {
    pub path: PathBuf,
    accepted: PathBuf,
}

impl RuleFile {
    pub(super) fn new(path: &Path, state: &StateFolder) -> Self {
        let name = hex(&Sha256::digest(path.as_os_str().as_encoded_bytes())[..16]);
        Self { path: path.to_owned(), accepted: state.join("accepted").join(name) }
    }

    /// Returns the text as it is now. A missing file is empty.
    pub(super) fn text(&self) -> Result<String> {
        if self.path.symlink_metadata().is_err() {
            return Ok(String::new());
        }
        let bytes = mcpwarrant_clients::read_regular(&self.path).map_err(|gap| anyhow!("{}: {}", self.path.display(), gap.reason))?;
        Ok(mcpwarrant_document::text_of(&bytes))
    }

    pub(super) fn accepted_text(&self) -> Option<String> {
        fs::read_to_string(&self.accepted).ok()
    }

    fn accept(&self, text: &str) -> Result<()> {
        let folder = self.accepted.parent().map_or(Ok(()), store::make_private_folder);
        let written = folder.and_then(|()| store::write(&self.accepted, text.as_bytes(), Access::OwnerOnly));
        written.with_context(|| format!("cannot write {}", self.accepted.display()))
    }

    fn confirmation(&self) -> PathBuf {
        self.accepted.with_extension("confirmed")
    }

    /// A confirmation names the time of the change too, so that it does not hold again for a text that is put back.
    fn version(&self, text: &str) -> String {
        hex(&Sha256::digest(format!("{:?}{text}", stamp(&self.path))))
    }

    pub(super) fn confirm(&self, text: &str) -> Result<()> {
        self.accept(text)?;
        Ok(store::write(&self.confirmation(), self.version(text).as_bytes(), Access::OwnerOnly)?)
    }

    fn is_confirmed(&self, text: &str) -> bool {
        fs::read_to_string(self.confirmation()).is_ok_and(|version| version == self.version(text))
    }
}

/// Returns the accepted policy, the current one if that is looser, and the folder of both. The first of `paths` that
/// exists, or that existed when it was accepted, is the policy.
pub(super) fn for_hook(paths: &[PathBuf], is_named: bool, state: &StateFolder, host: &Host) -> Result<(Policy, Option<Policy>, PathBuf)> {
    let (mut accepted, mut current, mut folder) = (None, None, PathBuf::new());
    for file in paths.iter().map(|path| RuleFile::new(path, state)) {
        ensure!(!is_named || file.path.exists(), "the policy {} is missing", shown(&file.path, host));
        let parse = |text: &str| (!text.is_empty()).then(|| records::parse_policy(text, &file.path, host)).transpose();
        let (text, earlier) = (file.text()?, file.accepted_text());
        let mut known = parse(earlier.as_ref().unwrap_or(&text))?;
        let mut now = None;
        if earlier.as_ref() != Some(&text) {
            // A file that is broken, perhaps in the middle of an edit, leaves the accepted rules in force.
            now = parse(&text).ok().map(Option::unwrap_or_default);
            let is_stricter = |now: &mut Policy| known.as_ref().is_some_and(|known| !now.is_looser_than(known));
            if let Some(now) = now.take_if(|now| earlier.is_none() || is_stricter(now)) {
                file.accept(&text)?;
                known = Some(now).filter(|_| !text.is_empty());
            }
        }
        if current.is_none() && (known.is_some() || now.is_some()) {
            (current, folder) = (now, file.path.parent().unwrap_or(&file.path).to_owned());
        }
        if known.is_some() {
            accepted = known;
            break;
        }
    }
    Ok((accepted.unwrap_or_default(), current, folder))
}

/// The files of a running proxy.
pub(super) struct Watched {
    /// The policy and the lockfile. One is `None` if the guard ignores it.
    files: [Option<RuleFile>; 2],
    /// It is `None` if the policy's deny list does not apply.
    server: Option<Server>,
    host: Host,
    /// The stamps of the files when they were last read, and after a change those of their confirmations.
    seen: Mutex<([Stamp; 2], Option<[Stamp; 2]>)>,
}

impl Watched {
    pub(super) fn new(paths: [Option<PathBuf>; 2], server: Option<Server>, state: &StateFolder, host: Host) -> Self {
        let files = paths.map(|path| path.map(|path| RuleFile::new(&path, state)));
        for file in files.iter().flatten().filter(|file| file.accepted_text().is_none()) {
            // Without this, `guard confirm` only has less to show.
            let _ = file.text().and_then(|text| file.accept(&text));
        }
        let seen = Mutex::new((files.each_ref().map(|file| stamp(&file.as_ref()?.path)), None));
        Self { files, server, host, seen }
    }

    fn has_changed(&self) -> bool {
        let seen = &mut *self.seen.lock().unwrap_or_else(PoisonError::into_inner);
        let stamps = self.files.each_ref().map(|file| stamp(&file.as_ref()?.path));
        let confirmations = || self.files.each_ref().map(|file| stamp(&file.as_ref()?.confirmation()));
        let now = (stamps, (stamps != seen.0 || seen.1.is_some()).then(confirmations));
        std::mem::replace(seen, now) != now
    }

    fn read(&self) -> Result<(Policy, Option<Lockfile>, [bool; 2])> {
        let (mut policy, mut lockfile, mut is_confirmed) = (Policy::default(), None, [true; 2]);
        if let Some(file) = &self.files[0] {
            let text = file.text()?;
            (policy, is_confirmed[0]) = (records::parse_policy(&text, &file.path, &self.host)?, file.is_confirmed(&text));
        }
        if let Some(file) = &self.files[1] {
            let text = file.text()?;
            let parsed = (!text.is_empty()).then(|| Lockfile::parse(&text)).transpose();
            lockfile = parsed.map_err(|fault| anyhow!("{}, line {}: {}", shown(&file.path, &self.host), fault.line, fault.message))?;
            is_confirmed[1] = file.is_confirmed(&text);
        }
        Ok((policy, lockfile, is_confirmed))
    }
}

impl RuleFiles for Watched {
    fn if_changed(&self, take: &mut dyn FnMut(Result<NewRules<'_>, String>)) {
        if !self.has_changed() {
            return;
        }
        match self.read() {
            Ok((policy, lockfile, is_confirmed)) => {
                let denial = self.server.as_ref().and_then(|server| policy.denial(server)).map(|finding| finding.message);
                take(Ok(NewRules { policy: &policy, lockfile: lockfile.as_ref(), denial, is_confirmed }));
            }
            Err(error) => take(Err(format!("{error:#}"))),
        }
    }
}
