//! Keeps the files that one user's guards share: the conversations, the open questions, which servers are cut off, the
//! catalogs that were seen first, and the audit log.

pub mod audit;
mod conversations;
mod on_disk;
mod parent;
mod project;
mod questions;

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::Duration;

pub use conversations::{AgentState, StoredConversation};
use mcpwarrant_document::store;
pub use on_disk::{OnDisk, Surroundings};
pub use parent::{agent_of_parent, is_started_by};
pub use project::remotes_of;
pub use questions::{ApprovedTargets, StoredQuestion};

pub use crate::environment::Protection;
pub use crate::sandbox::{Sandbox, SandboxRefusal};
pub use crate::settings::{LOCKFILE_PART, Machine, NewRules, RuleFiles};

const AGENTS: &str = "agents";
const CUT: &str = "cut";
const FIRST_SEEN: &str = "first-seen";
/// This folder lists the tools of each running proxy.
const RUNNING: &str = "running";
/// A conversation that is not in use is deleted after this long.
const KEPT_FOR: Duration = Duration::from_secs(7 * 24 * 60 * 60);

/// The folder of the shared files. Its path depends only on the home folder, because clients pass on few variables.
#[derive(Clone)]
pub struct StateFolder(PathBuf);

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

/// Replaces a private file, so that no reader sees half of it. It is not synced, since losing it only costs a question.
fn write_at_once(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let (draft, mut options) =
        (path.with_extension(format!("draft-{}", std::process::id())), fs::File::options());
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    io::Write::write_all(&mut options.write(true).create(true).truncate(true).open(&draft)?, bytes)?;
    fs::rename(draft, path)
}

fn is_old(path: &Path) -> bool {
    path.metadata()
        .and_then(|metadata| metadata.modified())
        .is_ok_and(|at| at.elapsed().is_ok_and(|age| age > KEPT_FOR))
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

    pub fn cut_off(&self) -> Vec<String> {
        self.names(CUT)
    }

    pub fn remembered(&self) -> Vec<String> {
        self.names(FIRST_SEEN)
    }
}
