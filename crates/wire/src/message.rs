//! Parses JSON-RPC messages. Results stay raw JSON, exactly as the server wrote them.

use mcpwarrant_document::limits;
use mcpwarrant_document::text::shorten;
use mcpwarrant_model::{Cause, Gap};
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

pub(crate) const METHOD_NOT_FOUND: i64 = -32601;
pub(crate) const UNSUPPORTED_VERSION: i64 = -32022;

pub(crate) fn too_large() -> Gap {
    Gap::failed(Cause::OverLimit, format!("it sent more than the limit of {}", limits::BYTES_NAME))
}

#[derive(Deserialize)]
pub struct Message {
    #[serde(default)]
    pub id: Value,
    jsonrpc: Option<String>,
    pub method: Option<String>,
    pub result: Option<Box<RawValue>>,
    pub error: Option<Value>,
}

impl Message {
    /// Parses one message or a batch. Returns nothing if `text` is neither.
    pub fn parse(text: &str) -> Vec<Self> {
        let text = text.trim_start_matches('\u{FEFF}').trim_start();
        let parsed = match text.as_bytes().first() {
            Some(b'[') => serde_json::from_str(text),
            Some(b'{') => serde_json::from_str(text).map(|message| vec![message]),
            _ => Ok(Vec::new()),
        };
        let mut messages: Vec<Self> = parsed.unwrap_or_default();
        // A log line in JSON may have an `error` or a `method` too.
        messages.retain(|m| m.jsonrpc.is_some() || (m.result.is_some() && !m.id.is_null()));
        messages
    }

    /// Returns the id as a number. Some servers turn a numeric id into a string.
    pub fn number(&self) -> Option<u64> {
        self.id.as_u64().or_else(|| self.id.as_str()?.parse().ok())
    }
}

/// How a server refused a request: with a JSON-RPC error, an HTTP status, or both.
#[derive(Debug, Default)]
pub(crate) struct Refusal {
    pub status: Option<u16>,
    pub error: Value,
}

impl Refusal {
    pub(crate) fn code(&self) -> Option<i64> {
        self.error["code"].as_i64()
    }
}

impl std::fmt::Display for Refusal {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match (self.status, self.code()) {
            (Some(status), _) => write!(f, "HTTP status {status}")?,
            (None, Some(code)) => write!(f, "error {code}")?,
            (None, None) => write!(f, "neither a result nor an error")?,
        }
        match self.error["message"].as_str().or(self.error.as_str()) {
            Some(message) => write!(f, " ({})", shorten(message, 200)),
            None => Ok(()),
        }
    }
}
