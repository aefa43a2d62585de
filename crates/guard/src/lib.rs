//! Enforces a lockfile and a policy on an MCP session.
//!
//! A [`Guard`] takes each message of a session as text, and returns [`Step`]s: what to send to
//! whom, what to ask the user, and what to log. It does no I/O, so it fits any transport.
//!
//! ```
//! use mcpwarrant_guard::{Guard, Settings, Step};
//!
//! let settings = Settings::new("notes").policy("[guard.notes]\nread-only = true")?;
//! let mut guard = Guard::new(settings);
//! guard.client_sent(r#"{"jsonrpc":"2.0","id":1,"method":"tools/list"}"#);
//! let tools = r#"[{"name":"get_note"},{"name":"delete_note"}]"#;
//! for step in guard.server_sent(format!(r#"{{"jsonrpc":"2.0","id":1,"result":{{"tools":{tools}}}}}"#)) {
//!     if let Step::ToClient(message) = step {
//!         assert!(message.text().contains("get_note") && !message.text().contains("delete_note"));
//!     }
//! }
//! # Ok::<(), mcpwarrant_guard::Invalid>(())
//! ```
//!
//! Everything that this page lists is stable. The `proxy` feature adds hidden modules for the `mcpwarrant` binary.

mod action;
mod agent;
mod arguments;
mod catalog;
mod decision;
#[cfg(feature = "proxy")]
#[doc(hidden)]
pub mod disk;
mod engine;
mod environment;
mod headers;
#[cfg(feature = "proxy")]
#[doc(hidden)]
pub mod hook;
mod message;
mod outgoing;
mod places;
mod protected;
mod provenance;
#[cfg(feature = "proxy")]
#[doc(hidden)]
pub mod proxy;
mod question;
mod record;
mod refusal;
mod results;
mod sandbox;
mod settings;
mod steering;

pub use agent::Agent;
pub use decision::Answer;
pub use engine::{Guard, Message, Question, Step};
pub use record::{Record, Verdict};
pub use settings::{Invalid, Settings};

/// Locks `mutex` even if it is poisoned. No holder of our locks panics, and carrying on would be better than hanging.
fn locked<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

fn digest(bytes: &[u8]) -> String {
    mcpwarrant_document::text::hex(&<sha2::Sha256 as sha2::Digest>::digest(bytes))
}

/// Returns random text that no server can guess.
fn nonce() -> String {
    let mut bytes = [0; 16];
    if getrandom::fill(&mut bytes).is_err() {
        // With a predictable nonce, a server could forge the user's approval.
        std::process::abort();
    }
    mcpwarrant_document::text::hex(&bytes)
}
