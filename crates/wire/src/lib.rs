//! An MCP client that keeps the server's own JSON, for all five revisions of the protocol.
//!
//! `transport` moves text, `peer` pairs requests with answers, `session` finds the era and opens
//! it, and `listing` collects a catalog. Every wait has a deadline and every read a limit.
//! `web` sends single requests exactly as they are written, and `oauth` logs in with them.
//!
//! This crate is internal to the `mcpwarrant` binary and has no stable interface.

mod capabilities;
mod download;
mod listing;
mod message;
pub mod mirror;
pub mod oauth;
mod orphans;
mod peer;
mod session;
mod transport;
pub mod web;

use std::time::Duration;

use mcpwarrant_document::limits;
use mcpwarrant_model::{Cause, Gap, Process};

pub use capabilities::Capability;
pub use download::{Authorities, ChooseProxy, Download};
/// For a proxy, which sends what its client wrote.
pub mod http {
    pub use crate::transport::events::Events;
    pub use crate::transport::http::{Client, EVENT_STREAM, body, content_type, header, lossy};
}

pub use listing::{Listing, list};
/// For the fuzzer.
#[doc(hidden)]
pub use message::Message;
pub use orphans::Orphans;
pub use session::{LEGACY, MODERN, Session, legacy_params, modern_meta};
pub use transport::{Stdio, locate, spawn, telling_line};

pub enum Address {
    Process(Process),
    /// Streamable HTTP is tried first, then HTTP+SSE.
    Http(Remote),
    /// HTTP+SSE is tried first, then Streamable HTTP.
    Sse(Remote),
}

pub struct Remote {
    pub url: String,
    pub headers: Vec<(String, String)>,
}

#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// For start-up, and for each request.
    pub timeout: Duration,
    /// The name and version that we give as our own.
    pub client: (&'static str, &'static str),
    pub capabilities: &'static [Capability],
    /// Keeps to one era. Without it, the newest that the server speaks is used.
    pub era: Option<Era>,
}

impl Options {
    pub fn new(timeout: Duration) -> Self {
        Self {
            timeout,
            client: ("mcpwarrant", env!("CARGO_PKG_VERSION")),
            capabilities: Capability::ALL,
            era: None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Era {
    /// Opens with `initialize`: the revisions up to 2025-11-25.
    Legacy,
    Modern,
}

type Result<T> = std::result::Result<T, Gap>;

fn too_large() -> Gap {
    Gap::failed(Cause::OverLimit, format!("it sent more than the limit of {}", limits::BYTES_NAME))
}
