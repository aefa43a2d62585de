//! Remembers where the values of a conversation first appeared.
//!
//! `intake` turns a prompt or a result into a [`Note`], which holds digests and no content. The notes of one
//! [`Conversation`] are appended to two logs. A [`Memory`] reads them back, and traces a value to its [`Origin`].

mod address;
pub(crate) mod intake;
mod memory;
mod note;
mod structure;
mod terms;
mod words;

pub(crate) use address::Address;
use mcpwarrant_model::Trait;
pub(crate) use memory::{Logs, Memory, Origin, Trace};
pub(crate) use note::{Mark, Note, Source};
pub(crate) use terms::{is_distinctive, name_and_address, terms};

/// When a log grows past this size, it replaces the previous one. So a conversation keeps at most twice this in each.
pub(crate) const MAX_LOG_BYTES: usize = 4 << 20;

/// The logs are kept apart, so that no flood of results can push out what the user said.
#[derive(Clone, Copy)]
pub enum Log {
    User,
    Results,
}

/// The stored state of one conversation. The library keeps it in memory, and the binary keeps it in files.
pub trait Conversation: Send + Sync {
    /// Records that the agent has read this kind of content. Only the first source is kept.
    fn record_read(&self, kind: Trait, source: &str) -> Result<(), String>;

    /// Returns where the agent first read this kind of content.
    fn source_of(&self, kind: Trait) -> Option<String>;

    fn has_read(&self, kind: Trait) -> bool {
        self.source_of(kind).is_some()
    }

    fn append(&self, log: Log, note: &[u8]) -> Result<(), String>;

    /// Returns the previous and the current part of a log.
    fn load(&self, log: Log) -> Result<[Vec<u8>; 2], String>;

    /// Returns the name by which `guard approve` finds it, if it is stored in files.
    fn name(&self) -> Option<&str> {
        None
    }
}
