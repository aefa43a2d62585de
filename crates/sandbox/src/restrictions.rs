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
    pub port: Option<u16>,
    /// A port of the machine's loopback that the process may reach without the proxy.
    pub opened: Option<u16>,
    /// The proxy's Unix socket, if the sandbox has a network of its own.
    pub socket: Option<PathBuf>,
    pub is_in_bubblewrap: bool,
    pub is_fetching: bool,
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
}
