//! Says where a server is, and how we introduce ourselves to it.

use std::time::Duration;

use mcpwarrant_model::Process;
use serde_json::{Value, json};

use crate::message::METHOD_NOT_FOUND;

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
    /// The time limit for start-up, and for each request.
    pub timeout: Duration,
    /// The name and version that we give as our own.
    pub client: (&'static str, &'static str),
    pub capabilities: &'static [Capability],
    /// The only era to try. Without it, the newest that the server speaks is used.
    pub era: Option<Era>,
}

impl Options {
    pub fn new(timeout: Duration) -> Self {
        let client = ("mcpwarrant", env!("CARGO_PKG_VERSION"));
        Self { timeout, client, capabilities: Capability::ALL, era: None }
    }
}

/// A group of protocol revisions that begin a conversation in the same way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Era {
    /// The revisions up to 2025-11-25, which begin with `initialize`.
    Legacy,
    Modern,
}

/// A client capability. A listing declares them all, because some servers offer more tools to a client that has them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Capability {
    Roots,
    Elicitation,
    Sampling,
    /// The extension for the pages of MCP Apps.
    Apps,
}

impl Capability {
    pub const ALL: &[Self] = &[Self::Roots, Self::Elicitation, Self::Sampling, Self::Apps];
}

pub(crate) fn declaration(capabilities: &[Capability]) -> Value {
    let member = |capability: &Capability| match capability {
        Capability::Roots => ("roots", json!({"listChanged": true})),
        Capability::Elicitation => ("elicitation", json!({"form": {}, "url": {}})),
        Capability::Sampling => ("sampling", json!({})),
        Capability::Apps => (
            "extensions",
            json!({"io.modelcontextprotocol/ui": {"mimeTypes": ["text/html;profile=mcp-app"]}}),
        ),
    };
    capabilities.iter().map(member).collect()
}

/// Returns the result or error that declines a request from the server. It tells the server nothing.
pub(crate) fn declined(method: &str) -> Result<Value, Value> {
    match method {
        "ping" => Ok(json!({})),
        "roots/list" => Ok(json!({"roots": []})),
        "elicitation/create" => Ok(json!({"action": "decline"})),
        "sampling/createMessage" => Err(json!({"code": -1, "message": "The user declined"})),
        _ => Err(json!({"code": METHOD_NOT_FOUND, "message": "Method not found"})),
    }
}
