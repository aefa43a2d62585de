//! Keeps the files that one user's guards share: what each agent has read, which servers are cut off, the catalogs that
//! were seen first, and the audit log.

pub mod audit;
mod parent;

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use mcpwarrant_document::store::{self, Access};
use mcpwarrant_model::Trait;
use mcpwarrant_policy::{Lockfile, Pin};
pub use parent::agent_of_parent;

pub use crate::agent::Environment;
use crate::agent::RISKY_READS;
pub use crate::settings::Machine;

const AGENTS: &str = "agents";
const CUT: &str = "cut";
const FIRST_SEEN: &str = "first-seen";
/// The record of an agent that has ended is deleted after this long.
const KEPT_FOR: Duration = Duration::from_secs(7 * 24 * 60 * 60);

/// The folder of the shared files. Its path depends only on the home folder, because clients pass on few variables.
#[derive(Clone)]
pub struct StateFolder(PathBuf);

/// Says where one agent first read untrusted input and private data.
#[derive(serde::Serialize)]
pub struct AgentState {
    pub agent: String,
    pub untrusted_input: Option<String>,
    pub private_data: Option<String>,
}

/// One guard's view of the folder.
pub struct OnDisk {
    reads: [PathBuf; 2],
    cut: PathBuf,
    first_seen: PathBuf,
}

/// Encodes any `name` as a file name that can be decoded again. A very long name becomes its start and a digest.
fn file_name(name: &str) -> String {
    const MAX_BYTES: usize = 255;
    const KEPT_BYTES: usize = 64;
    let encoded = |name: &str| {
        let encoded: String = url::form_urlencoded::byte_serialize(name.as_bytes()).collect();
        encoded.replace('.', "%2E").replace('*', "%2A")
    };
    let name = mcpwarrant_model::ServerEntry::name_of(name);
    let is_device =
        cfg!(windows) && ["con", "prn", "aux", "nul"].iter().any(|device| name.eq_ignore_ascii_case(device));
    match encoded(name) {
        plain if (1..=MAX_BYTES).contains(&plain.len()) && !is_device => plain,
        _ => encoded(&format!(
            "{}…{}",
            &name[..name.floor_char_boundary(KEPT_BYTES)],
            &crate::digest(name.as_bytes())[..16]
        )),
    }
}

pub(crate) fn make_folder_of(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), store::make_private_folder)
}

/// Removes a file or a folder, and returns whether it existed.
fn remove(path: &Path) -> io::Result<bool> {
    match if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) } {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
        outcome => outcome.map(|()| true),
    }
}

impl StateFolder {
    pub fn in_home(home: &Path) -> Self {
        Self(home.join(".local").join("state").join("mcpwarrant"))
    }

    pub fn join(&self, name: &str) -> PathBuf {
        self.0.join(name)
    }

    fn path_of(&self, kind: &str, name: &str) -> PathBuf {
        self.0.join(kind).join(file_name(name))
    }

    fn names(&self, kind: &str) -> Vec<String> {
        let files = self.0.join(kind).read_dir().into_iter().flatten().flatten();
        let name = |file: fs::DirEntry| {
            Some(url::form_urlencoded::parse(file.file_name().as_encoded_bytes()).next()?.0.into_owned())
        };
        let mut names: Vec<_> = files.filter_map(name).collect();
        names.sort();
        names
    }

    /// Returns the files for one guard, and deletes old records. `launch` tells apart servers that share a name.
    pub fn for_guard(&self, server: &str, launch: &str, agent: &str) -> OnDisk {
        for ended in self.names(AGENTS).iter().filter(|agent| parent::has_ended(agent)) {
            let ended = self.path_of(AGENTS, ended);
            let modified = ended.metadata().and_then(|metadata| metadata.modified());
            if modified.is_ok_and(|at| at.elapsed().is_ok_and(|age| age > KEPT_FOR)) {
                let _ = remove(&ended);
            }
        }
        OnDisk {
            reads: RISKY_READS.map(|kind| self.path_of(AGENTS, agent).join(kind.name())),
            cut: self.path_of(CUT, server),
            first_seen: self
                .path_of(FIRST_SEEN, server)
                .join(format!("{}.lock", &crate::digest(launch.as_bytes())[..16])),
        }
    }

    pub fn cut(&self, server: &str) -> io::Result<()> {
        let path = self.path_of(CUT, server);
        make_folder_of(&path).and_then(|()| fs::write(path, ""))
    }

    pub fn resume(&self, server: &str) -> io::Result<bool> {
        remove(&self.path_of(CUT, server))
    }

    pub fn forget(&self, server: &str) -> io::Result<bool> {
        remove(&self.path_of(FIRST_SEEN, server))
    }

    pub fn clear(&self, agent: &str) -> io::Result<bool> {
        remove(&self.path_of(AGENTS, agent))
    }

    pub fn cut_off(&self) -> Vec<String> {
        self.names(CUT)
    }

    pub fn remembered(&self) -> Vec<String> {
        self.names(FIRST_SEEN)
    }

    /// Returns the state of each agent that may still be running.
    pub fn agents(&self) -> Vec<AgentState> {
        let state = |agent: String| {
            let [untrusted_input, private_data] =
                RISKY_READS.map(|kind| source_in(&self.path_of(AGENTS, &agent).join(kind.name())));
            AgentState { agent, untrusted_input, private_data }
        };
        self.names(AGENTS).into_iter().filter(|agent| !parent::has_ended(agent)).map(state).collect()
    }
}

/// Returns the source recorded at `path`. To be safe, an unreadable record counts as an unknown source.
fn source_in(path: &Path) -> Option<String> {
    match fs::read_to_string(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => None,
        outcome => {
            Some(outcome.ok().filter(|source| !source.is_empty()).unwrap_or("an unknown source".to_owned()))
        }
    }
}

impl OnDisk {
    pub fn first_seen(&self) -> Result<Pin, String> {
        let unusable = |why: String| {
            format!("{}: {why}. Run `mcpwarrant guard forget` to remove it", self.first_seen.display())
        };
        match fs::read_to_string(&self.first_seen) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Pin::default()),
            Err(error) => Err(unusable(error.to_string())),
            Ok(text) => {
                let lockfile = Lockfile::parse(&text).map_err(|fault| unusable(fault.message))?;
                Ok(lockfile.pins().first().cloned().unwrap_or_default())
            }
        }
    }

    /// Deletes the first-seen pin, once a lockfile has replaced it.
    pub fn forget(&self) {
        let _ = fs::remove_file(&self.first_seen).map(|()| self.first_seen.parent().map(fs::remove_dir));
    }

    fn agent_file(&self, kind: Trait) -> &Path {
        &self.reads[usize::from(kind != RISKY_READS[0])]
    }
}

impl Environment for OnDisk {
    fn record_read(&self, kind: Trait, source: &str) -> Result<(), String> {
        let path = self.agent_file(kind);
        if path.exists() {
            return Ok(());
        }
        match make_folder_of(path).and_then(|()| File::create_new(path)?.write_all(source.as_bytes())) {
            Err(error) if !path.exists() => Err(format!("{}: {error}", path.display())),
            _ => Ok(()),
        }
    }

    fn source_of(&self, kind: Trait) -> Option<String> {
        source_in(self.agent_file(kind))
    }

    fn is_cut_off(&self) -> bool {
        self.cut.try_exists().unwrap_or(true)
    }

    /// Resolves the part of `path` that exists, and appends the rest. A dangling link counts as outside every folder.
    fn real_path(&self, path: &Path) -> PathBuf {
        let Some(known) = path.ancestors().find(|known| known.symlink_metadata().is_ok()) else {
            return path.to_owned();
        };
        let resolved = known.canonicalize().ok().zip(path.strip_prefix(known).ok());
        resolved.map_or("a link to nowhere".into(), |(real, rest)| real.join(rest))
    }

    /// A path that is directly under the root, or under no existing folder, probably belongs to a remote store.
    fn has_folder_for(&self, path: &Path) -> bool {
        // The empty path stands for the working folder, and counts only for a bare name.
        let is_bare = path.parent().is_some_and(|folder| folder.as_os_str().is_empty());
        let nearest = path.ancestors().skip(1).find(|folder| folder.is_dir());
        (is_bare || nearest.is_some_and(|folder| folder.parent().is_some()))
            && !path.to_string_lossy().contains("://")
    }

    fn remember(&self, lockfile: &str) -> Result<(), String> {
        make_folder_of(&self.first_seen)
            .and_then(|()| store::write(&self.first_seen, lockfile.as_bytes(), Access::OwnerOnly))
            .map_err(|error| format!("{}: {error}", self.first_seen.display()))
    }
}
