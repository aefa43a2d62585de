//! Why something does not pass, and the error that says so.

use serde_json::json;

/// Outside the range that JSON-RPC and MCP keep for themselves.
const REFUSED: i64 = -31000;
const FAILED: i64 = -31001;

/// The checks for which the protocol has a code of its own.
const CODES: [(&str, i64); 7] = [
    ("malformed", -32700),
    ("ambiguous", -32600),
    ("oversized", -32600),
    ("unknown", -32602),
    ("header-mismatch", -32020),
    ("unavailable", FAILED),
    ("timeout", FAILED),
];

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Refusal {
    pub check: &'static str,
    pub cause: String,
    pub next: String,
}

impl Refusal {
    pub(crate) fn new(check: &'static str, cause: impl Into<String>, next: impl Into<String>) -> Self {
        Self { check, cause: cause.into(), next: next.into() }
    }

    pub(crate) fn unavailable(cause: impl Into<String>) -> Self {
        Self::new("unavailable", cause, "Run `mcpwarrant doctor`, and restart the server in your client")
    }

    pub(crate) fn code(&self) -> i64 {
        CODES.iter().find(|(check, _)| *check == self.check).map_or(REFUSED, |(_, code)| *code)
    }

    pub(crate) fn words(&self, server: &str) -> String {
        format!("mcpwarrant, guarding `{server}`: {}. {}.", self.cause.trim_end_matches('.'), self.next)
    }

    /// `id` is JSON.
    pub(crate) fn as_error(&self, id: &str, words: &str) -> String {
        let error = json!({"code": self.code(), "message": words, "data": {"mcpwarrant": self.check}});
        format!(r#"{{"jsonrpc":"2.0","id":{id},"error":{error}}}"#)
    }
}
