//! Keeps a conversation in memory, for programs that use the guard as a library.

use std::sync::{Arc, Mutex};

use mcpwarrant_model::Trait;

use crate::environment::Environment;
use crate::locked;
use crate::provenance::{Conversation, Log, MAX_LOG_BYTES, intake};

/// Records what one model has been told and has read. Give a clone to the guard of each of its servers.
#[derive(Clone, Debug, Default)]
pub struct Agent(Arc<Mutex<State>>);

#[derive(Debug, Default)]
struct State {
    reads: [Option<String>; 3],
    logs: [[Vec<u8>; 2]; 2],
    always_approved: Vec<String>,
}

impl Agent {
    /// Tells the guards what the user wrote. A call to an address, a person or an object that it names needs no approval.
    pub fn user_said(&self, prompt: &str) {
        // Nothing can go wrong in memory.
        let _ = intake::user_said(self, prompt);
    }

    /// Forgets what the model has been told and has read. Call it when a new conversation starts.
    pub fn clear(&self) {
        let state = &mut *locked(&self.0);
        (state.reads, state.logs) = <_>::default();
    }
}

impl Environment for Agent {
    fn conversation(&self) -> Arc<dyn Conversation> {
        Arc::new(self.clone())
    }

    fn always_approved(&self) -> Vec<String> {
        locked(&self.0).always_approved.clone()
    }

    fn approve_always(&self, targets: &[String]) -> Result<(), String> {
        locked(&self.0).always_approved.extend_from_slice(targets);
        Ok(())
    }
}

impl Conversation for Agent {
    fn record_read(&self, kind: Trait, source: &str) -> Result<(), String> {
        locked(&self.0).reads[kind as usize].get_or_insert_with(|| source.to_owned());
        Ok(())
    }

    fn source_of(&self, kind: Trait) -> Option<String> {
        locked(&self.0).reads[kind as usize].clone()
    }

    fn append(&self, log: Log, note: &[u8]) -> Result<(), String> {
        let [previous, current] = &mut locked(&self.0).logs[log as usize];
        if current.len() > MAX_LOG_BYTES {
            *previous = std::mem::take(current);
        }
        current.extend_from_slice(note);
        Ok(())
    }

    fn load(&self, log: Log) -> Result<[Vec<u8>; 2], String> {
        Ok(locked(&self.0).logs[log as usize].clone())
    }
}
