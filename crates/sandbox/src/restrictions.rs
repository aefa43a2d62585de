//! The restrictions that a helper applies, and how they are passed to it in environment variables.

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

const RESTRICTIONS_VARIABLE: &str = "MCPWARRANT_CELL";
/// The server's variables have this prefix until the restrictions apply. Otherwise `LD_PRELOAD` would run unconfined.
pub(crate) const HELD_PREFIX: &str = "MCPWARRANT_HELD_";

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Restrictions {
    pub readable: Vec<PathBuf>,
    pub writable: Vec<PathBuf>,
    pub cwd: PathBuf,
    /// The port of the proxy.
    pub port: Option<u16>,
    /// The ports that the process may connect to without knowing of the proxy.
    pub opened: Vec<u16>,
    /// The proxy's Unix socket, if the sandbox has a network of its own.
    pub socket: Option<PathBuf>,
    pub is_in_bubblewrap: bool,
    /// Whether the helper makes namespaces, in which it can then change mounts and routes.
    pub makes_namespaces: bool,
    pub is_fetching: bool,
    /// It is `None` unless a guard runs the server.
    pub guarded: Option<Guarded>,
}

/// The further restrictions on a server that a guard runs.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Guarded {
    /// The Unix socket on which the guard gives its orders.
    pub control: PathBuf,
    /// Folders whose names are visible, although only some of their contents are granted.
    pub listable: Vec<PathBuf>,
    /// An outer path comes before those inside it.
    pub overrides: Vec<Override>,
    /// An empty file that nobody may read, which takes the place of a hidden one.
    pub closed_file: PathBuf,
    pub home: PathBuf,
    /// The symbolic links to make, each with its path below `home` and its target.
    pub links: Vec<(PathBuf, PathBuf)>,
    pub memory_mb: u32,
    /// Whether the files in `/dev/shm` are the server's, and so count as its memory.
    pub has_own_shared_memory: bool,
    pub processes: u32,
}

/// A path inside a granted folder that has other rights than the folder.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Override {
    pub path: PathBuf,
    pub rights: Rights,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Rights {
    /// Its contents can be changed, but it cannot be moved or removed.
    Fixed,
    ReadOnly,
    Hidden,
}

impl Restrictions {
    pub(crate) fn in_variables(&self, env: BTreeMap<String, String>) -> BTreeMap<String, String> {
        let held = env.into_iter().map(|(name, value)| (format!("{HELD_PREFIX}{name}"), value));
        held.chain([(RESTRICTIONS_VARIABLE.to_owned(), serde_json::to_string(self).unwrap_or_default())])
            .collect()
    }

    pub(crate) fn received() -> io::Result<Self> {
        Ok(serde_json::from_str(&std::env::var(RESTRICTIONS_VARIABLE).unwrap_or_default())?)
    }

    /// Whether the process has a `/proc` and a `/dev/shm` of its own.
    #[cfg(target_os = "linux")]
    pub(crate) fn has_own_mounts(&self) -> bool {
        self.is_in_bubblewrap || self.makes_namespaces
    }
}
