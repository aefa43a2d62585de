//! Why a server does not start or connect.

use std::path::PathBuf;

use crate::ServerId;

/// Its strings may hold secrets and control characters.
#[derive(Clone, Debug, Default)]
pub struct Diagnosis {
    pub server: Option<ServerId>,
    /// For a fault of a whole config.
    pub file: Option<PathBuf>,
    /// A letter for the group, and a number. `docs/doctor.md` lists them.
    pub cause: &'static str,
    pub summary: String,
    pub evidence: Vec<String>,
    pub fix: String,
    /// Whether the fix gives the server more than it has.
    pub widens: bool,
}

impl Diagnosis {
    pub fn new(cause: &'static str, summary: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { cause, summary: summary.into(), fix: fix.into(), ..Self::default() }
    }

    pub fn seen(mut self, evidence: impl Into<String>) -> Self {
        self.evidence.push(evidence.into());
        self
    }

    pub fn widening(self) -> Self {
        Self { widens: true, ..self }
    }
}
