//! Tests from outside that a server and its authorization server enforce their boundaries.
//!
//! A probe sends a *control*, which is a valid request that must succeed, and an *attempt*, which is the same request
//! with one thing wrong. Comparing the two gives a `Check`. The modules form layers, from the bottom:
//!
//! 1. `settings`, `plan` and `target` are fixed for a run. `content`, `answer` and `judge` interpret responses.
//! 2. `connection` sends MCP requests with some `credentials`, and `secrets` remembers what must be masked.
//! 3. `survey`, `issuer` and `tools` learn how the server speaks, how to log in, and how to call its safe tools.
//! 4. `context` offers all of that to the functions in `checks`. `table` lists them, one entry for each probe.
//! 5. `run` runs the table, and `publish` turns the checks into masked results and findings.
//!
//! This crate is internal to the `mcpwarrant` binary and has no stable interface.

mod answer;
mod checks;
mod connection;
mod content;
mod context;
mod credentials;
pub mod evidence;
mod html;
mod issuer;
mod judge;
mod marker;
mod notes;
mod observer;
pub mod plan;
mod publish;
mod run;
mod secrets;
mod settings;
mod survey;
mod table;
mod target;
mod tools;
mod transcript;

pub use checks::outbound::LOOPBACK;
pub use marker::Marker;
pub use observer::Observer;
pub use publish::{Anchor, Results};
pub use run::{Progress, probe};
pub use settings::{LoginMethod, OAuth, Settings, Subject, Tokens};

pub fn rules() -> impl Iterator<Item = &'static mcpwarrant_model::RuleInfo> {
    table::all().map(|spec| &spec.info)
}
