//! Holds what people have decided about servers, and applies it. Nothing here does I/O.
//!
//! A [`Policy`] says what a team allows, and a [`Lockfile`] records what each server was when it was reviewed.
//! [`drift()`] reports how a server differs from its pin, and [`weigh`] turns a review's evidence into a decision.
//!
//! This crate is internal to the `mcpwarrant` binary and has no stable interface.

mod decide;
mod drift;
mod file;
mod lock;

pub use decide::{
    Access, Issuer, ReviewInput, block_for_agent, blocks_an_agent, decide_agent, decide_extensions,
    trifecta_along, weigh,
};
pub use drift::extension::{extension_drift, extension_not_pinned};
pub use drift::{drift, not_pinned};
pub use file::{
    Answers, Coverage, GuardRules, NewException, Orders, Policy, add_exception, add_grants, policy_schema,
    sandbox_table,
};
pub use lock::{
    Approval, ExtensionPin, LAPSED, Lockfile, Observed, ObservedCatalog, ObservedExtension, Pin, Recorded,
    Standing, is_overdue, lockfile_schema, secrets_worth_hiding, without_folders,
};
use mcpwarrant_model::RuleInfo;

pub static RULES: &[&RuleInfo] = &[
    &drift::CATALOG,
    &drift::LAUNCH,
    &drift::SCOPES,
    &drift::NOT_PINNED,
    &drift::extension::DRIFT,
    &drift::extension::NOT_PINNED,
    &file::DENIED,
    &file::STALE,
    &LAPSED,
];

/// Joins `parts` as "a, b and c".
fn joined_with_and<T: std::borrow::Borrow<str>>(parts: &[T]) -> String {
    match parts.split_last() {
        Some((last, rest)) if !rest.is_empty() => format!("{} and {}", rest.join(", "), last.borrow()),
        _ => parts.concat(),
    }
}

/// The reason why a policy or a lockfile cannot be used.
#[derive(Debug, PartialEq, Eq)]
pub struct Fault {
    pub line: usize,
    pub message: String,
}

impl Fault {
    fn at(text: &str, offset: usize, message: impl Into<String>) -> Self {
        let line = mcpwarrant_document::Position::START.advance(text, offset).line;
        Self { line, message: message.into() }
    }

    fn too_new(text: &str, key: &str, found: u64, known: u64) -> Self {
        let message = format!(
            "it has format version {found}, and this mcpwarrant reads up to {known}: upgrade mcpwarrant"
        );
        Self::at(text, text.find(key).unwrap_or(0), message)
    }
}
