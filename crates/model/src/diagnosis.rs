//! Describes why a server does not start or connect.

use std::path::PathBuf;

use crate::ServerId;

/// A fault that `doctor` found. Its strings are not masked yet, so they may hold secrets and control characters.
#[derive(Clone, Debug, Default)]
pub struct Diagnosis {
    pub server: Option<ServerId>,
    /// The config file, if the fault is in the file as a whole.
    pub file: Option<PathBuf>,
    /// The code of the cause, such as `B3`. `docs/doctor.md` lists the codes.
    pub cause: &'static str,
    pub summary: String,
    pub evidence: Vec<String>,
    pub fix: String,
    /// Whether the fix gives the server more access than it has now.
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
