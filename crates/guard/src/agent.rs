//! Gives a guard the state that lies outside its session, such as what the agent has already read.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use mcpwarrant_model::Trait;

use crate::locked;

/// Once an agent has read both of these kinds of content, a call that sends data out completes the lethal trifecta.
pub(crate) const RISKY_READS: [Trait; 2] = [Trait::UntrustedInput, Trait::PrivateData];

/// The state that guards share. The library keeps it in memory, and the binary keeps it in files.
pub trait Environment: Send + Sync {
    /// Records that the agent has read this kind of content. Only the first source is kept.
    fn record_read(&self, kind: Trait, source: &str) -> Result<(), String>;

    /// Returns where the agent first read this kind of content.
    fn source_of(&self, kind: Trait) -> Option<String>;

    fn is_cut_off(&self) -> bool {
        false
    }

    /// Resolves the symbolic links in `path`.
    fn real_path(&self, path: &Path) -> PathBuf {
        path.to_owned()
    }

    /// Whether a file at `path` would be in one of this machine's folders.
    fn has_folder_for(&self, _path: &Path) -> bool {
        false
    }

    /// Stores the catalog that the guard saw first, in the format of a lockfile.
    fn remember(&self, _lockfile: &str) -> Result<(), String> {
        Ok(())
    }
}

/// Records what one model has read. Give a clone to the guard of each of its servers.
#[derive(Clone, Debug, Default)]
pub struct Agent(Arc<Mutex<[Option<String>; 3]>>);

impl Agent {
    /// Forgets what the model has read. Call it when a new conversation starts.
    pub fn clear(&self) {
        *locked(&self.0) = <_>::default();
    }
}

impl Environment for Agent {
    fn record_read(&self, kind: Trait, source: &str) -> Result<(), String> {
        locked(&self.0)[kind as usize].get_or_insert_with(|| source.to_owned());
        Ok(())
    }

    fn source_of(&self, kind: Trait) -> Option<String> {
        locked(&self.0)[kind as usize].clone()
    }
}
