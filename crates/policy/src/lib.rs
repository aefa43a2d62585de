//! What people have decided: the policy, the lockfile, how servers differ from it, and the review's decision. Nothing here does I/O.
//!
//! This crate is internal to the `mcpwarrant` binary and has no stable interface.

mod decide;
mod drift;
mod lock;
mod policy;

pub use decide::{Access, Dossier, Issuer, block_for_agent, blocks_an_agent, weigh, weigh_agent};
pub use drift::{drift, not_pinned};
pub use lock::{
    Approval, LAPSED, Lockfile, Observed, ObservedCatalog, Pin, Recorded, Standing, is_overdue,
    lockfile_schema, secrets_worth_hiding, without_folders,
};
use mcpwarrant_model::RuleInfo;
pub use policy::{Answers, Coverage, GuardRules, NewException, Orders, Policy, add_exception, policy_schema};

pub static RULES: &[&RuleInfo] = &[
    &drift::CATALOG,
    &drift::LAUNCH,
    &drift::SCOPES,
    &drift::NOT_PINNED,
    &policy::DENIED,
    &policy::STALE,
    &LAPSED,
];

/// Why a policy or a lockfile cannot be used.
#[derive(Debug, PartialEq, Eq)]
pub struct Fault {
    pub line: usize,
    pub message: String,
}

impl Fault {
    fn at(text: &str, offset: usize, message: impl Into<String>) -> Self {
        Self {
            line: text[..text.floor_char_boundary(offset)].matches('\n').count() + 1,
            message: message.into(),
        }
    }

    fn too_new(text: &str, key: &str, found: u64, known: u64) -> Self {
        let message = format!(
            "it has format version {found}, and this mcpwarrant reads up to {known}: upgrade mcpwarrant"
        );
        Self::at(text, text.find(key).unwrap_or(0), message)
    }
}
