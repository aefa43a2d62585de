//! Notices changes to the policy and the lockfile, and remembers which of them the user has confirmed.
//!
//! The text that a guard first saw, or that the user last confirmed, is kept as the *accepted* text of a file.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::SystemTime;

use anyhow::{Context, Result, anyhow};
use mcpwarrant_clients::Host;
use mcpwarrant_document::store::{self, Access};
use mcpwarrant_document::text::hex;
use mcpwarrant_guard::disk::{LOCKFILE_PART, NewRules, RuleFiles, StateFolder};
use mcpwarrant_model::Server;
use mcpwarrant_policy::{Lockfile, Policy};
use sha2::{Digest, Sha256};

use crate::files::shown;
use crate::records;

const WAITING: &str = "waiting";

/// What shows that a file has changed. It is `None` for a missing file.
pub(super) type Stamp = Option<(u64, SystemTime)>;

pub(super) fn stamp(path: &Path) -> Stamp {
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
        let bytes = mcpwarrant_clients::read_regular(&self.path)
            .map_err(|gap| anyhow!("{}: {}", self.path.display(), gap.reason))?;
        Ok(mcpwarrant_document::text_of(&bytes))
    }

    pub(super) fn accepted_text(&self) -> Option<String> {
        fs::read_to_string(&self.accepted).ok()
    }

    /// Returns the accepted text. If there is none yet, `first` becomes it.
    fn accepted_or(&self, first: &str) -> Result<String> {
        self.accepted_text().map_or_else(|| self.accept(first).map(|()| first.to_owned()), Ok)
    }

    fn accept(&self, text: &str) -> Result<()> {
        let folder = self.accepted.parent().map_or(Ok(()), store::make_private_folder);
        let written = folder.and_then(|()| store::write(&self.accepted, text.as_bytes(), Access::OwnerOnly));
        written.with_context(|| format!("cannot write {}", self.accepted.display()))
    }

    /// Says why the guards cannot use the file as it is now, if they cannot.
    pub(super) fn fault(&self, host: &Host) -> Option<String> {
        let check = |text: String| match self.is_lockfile() {
            true => self.lockfile_in(&text, host).map(drop),
            false => records::parse_policy(&text, &self.path, host).map(drop),
        };
        self.text().and_then(check).err().map(|error| format!("{error:#}"))
    }

    pub(super) fn is_lockfile(&self) -> bool {
        self.path.extension().is_some_and(|ending| ending == "lock" || ending == "json")
    }

    pub(super) fn lockfile_in(&self, text: &str, host: &Host) -> Result<Option<Lockfile>> {
        let parsed = (!text.is_empty()).then(|| Lockfile::parse(text)).transpose();
        parsed.map_err(|fault| anyhow!("{}, line {}: {}", shown(&self.path, host), fault.line, fault.message))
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
        let _ = fs::remove_file(self.accepted.with_extension(WAITING));
        Ok(store::write(&self.confirmation(), self.version(text).as_bytes(), Access::OwnerOnly)?)
    }

    /// Records that a proxy holds back a part of the file. It may be the accepted text, if a stricter one came between.
    fn note_waiting(&self) {
        let _ = self.text().map(|text| fs::write(self.accepted.with_extension(WAITING), self.version(&text)));
    }

    pub(super) fn is_waiting(&self) -> bool {
        let version = fs::read_to_string(self.accepted.with_extension(WAITING));
        version.is_ok_and(|version| self.text().is_ok_and(|text| version == self.version(&text)))
    }

    fn is_confirmed(&self, text: &str) -> bool {
        fs::read_to_string(self.confirmation()).is_ok_and(|version| version == self.version(text))
    }
}

/// The policy for a hook.
#[derive(Default)]
pub(super) struct HookPolicy {
    pub accepted: Policy,
    /// The policy as it is now, if that is looser.
    pub unconfirmed: Option<Policy>,
    pub folder: PathBuf,
}

impl HookPolicy {
    /// Puts `file` in the place of this policy, as far as it is accepted. Without `is_users`, it may be a stranger's, and
    /// so must be confirmed even when it is first seen.
    pub(super) fn followed_by(mut self, file: &RuleFile, is_users: bool, host: &Host) -> Result<Self> {
        let parse = |text: &str| records::parse_policy(text, &file.path, host);
        let text = file.text()?;
        let earlier = file.accepted_or(if is_users { &text } else { "" })?;
        if !earlier.is_empty() || !text.is_empty() {
            self.folder = file.path.parent().unwrap_or(&file.path).to_owned();
        }
        if !earlier.is_empty() {
            (self.accepted, self.unconfirmed) = (parse(&earlier)?, None);
        }
        // A file that is broken, perhaps in the middle of an edit, leaves the accepted rules in force.
        match (text != earlier).then(|| parse(&text).ok()).flatten() {
            Some(now) if now.is_looser_than(&self.accepted) => self.unconfirmed = Some(now),
            Some(now) => {
                file.accept(&text)?;
                self.accepted = now;
            }
            None => {}
        }
        Ok(self)
    }
}

/// Whether a project has a remote repository, through which others can have written its files.
pub(super) fn is_shared(project: &Path) -> bool {
    !mcpwarrant_guard::disk::remotes_of(project).is_empty()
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
    pub(super) fn new(
        paths: [Option<PathBuf>; 2],
        server: Option<Server>,
        state: &StateFolder,
        host: Host,
    ) -> Self {
        let files = paths.map(|path| path.map(|path| RuleFile::new(&path, state)));
        // The proxy follows the files as they are at its start. This only records what `guard confirm` compares with.
        for (file, is_users) in files.iter().zip([!is_shared(host.project_root()), true]) {
            let _ = file
                .as_ref()
                .map(|file| file.accepted_or(&file.text().ok().filter(|_| is_users).unwrap_or_default()));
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
            (policy, is_confirmed[0]) =
                (records::parse_policy(&text, &file.path, &self.host)?, file.is_confirmed(&text));
        }
        if let Some(file) = &self.files[1] {
            let text = file.text()?;
            lockfile = file.lockfile_in(&text, &self.host)?;
            is_confirmed[1] = file.is_confirmed(&text);
        }
        Ok((policy, lockfile, is_confirmed))
    }
}

impl RuleFiles for Watched {
    fn if_changed(&self, take: &mut dyn FnMut(Result<NewRules<'_>, String>) -> Vec<&'static str>) {
        if !self.has_changed() {
            return;
        }
        match self.read() {
            Ok((policy, lockfile, [is_policy_confirmed, is_lockfile_confirmed])) => {
                let denial = self
                    .server
                    .as_ref()
                    .and_then(|server| policy.denial(server))
                    .map(|finding| finding.message);
                let waiting = take(Ok(NewRules {
                    policy: &policy,
                    lockfile: lockfile.as_ref(),
                    denial,
                    is_policy_confirmed,
                    is_lockfile_confirmed,
                }));
                let waits =
                    [waiting.iter().any(|part| *part != LOCKFILE_PART), waiting.contains(&LOCKFILE_PART)];
                self.files
                    .iter()
                    .zip(waits)
                    .filter_map(|(file, waits)| file.as_ref().filter(|_| waits))
                    .for_each(RuleFile::note_waiting);
            }
            Err(error) => drop(take(Err(format!("{error:#}")))),
        }
    }
}
