//! What we tell a server that we can do, and how we decline when it then asks.
//!
//! Servers offer some tools only to a client that declares a capability, so a listing declares them too.

use serde_json::{Value, json};

use crate::message::METHOD_NOT_FOUND;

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

/// The result or the error with which a server's request is declined. It gives the server nothing.
pub(crate) fn declined(method: &str) -> Result<Value, Value> {
    match method {
        "ping" => Ok(json!({})),
        "roots/list" => Ok(json!({"roots": []})),
        "elicitation/create" => Ok(json!({"action": "decline"})),
        "sampling/createMessage" => Err(json!({"code": -1, "message": "The user declined"})),
        _ => Err(json!({"code": METHOD_NOT_FOUND, "message": "Method not found"})),
    }
}
