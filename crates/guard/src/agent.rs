//! What a guard needs to know of the world beyond its session.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use mcpwarrant_model::Trait;

use crate::locked;

/// The two kinds of intake that make a way out dangerous.
pub(crate) const INTAKES: [Trait; 2] = [Trait::UntrustedInput, Trait::PrivateData];

pub trait Surroundings: Send + Sync {
    /// Notes that the agent has taken in that kind of content, unless it had already.
    fn take_in(&self, kind: Trait, source: &str) -> Result<(), String>;

    /// Where the agent first got it.
    fn source_of(&self, kind: Trait) -> Option<String>;

    fn is_cut_off(&self) -> bool {
        false
    }

    /// `path` with its links followed.
    fn real_path(&self, path: &Path) -> PathBuf {
        path.to_owned()
    }

    /// Whether a file at `path` would be in one of this machine's folders.
    fn has_folder_for(&self, _path: &Path) -> bool {
        false
    }

    /// Keeps the catalog that was seen first, as a lockfile.
    fn remember(&self, _lockfile: &str) -> Result<(), String> {
        Ok(())
    }
}

/// What one model has taken in. Give a clone to the guard of each of its servers.
#[derive(Clone, Debug, Default)]
pub struct Agent(Arc<Mutex<[Option<String>; 3]>>);

impl Agent {
    /// Forgets it, as when a new conversation starts.
    pub fn clear(&self) {
        *locked(&self.0) = <_>::default();
    }
}

impl Surroundings for Agent {
    fn take_in(&self, kind: Trait, source: &str) -> Result<(), String> {
        locked(&self.0)[kind as usize].get_or_insert_with(|| source.to_owned());
        Ok(())
    }

    fn source_of(&self, kind: Trait) -> Option<String> {
        locked(&self.0)[kind as usize].clone()
    }
}
