//! Says why the guard refuses something, and builds the JSON-RPC error for it.

use serde_json::json;

/// These codes are outside the range that JSON-RPC and MCP reserve.
const REFUSED: i64 = -31000;
const FAILED: i64 = -31001;

/// The check of a call that the user was asked about, and did not approve.
pub(crate) const DECLINED: &str = "declined";

/// These checks have another code than `REFUSED`, mostly because the protocol defines one.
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
    /// The stable name of the check, for the audit log and the error's `data`.
    pub check: &'static str,
    pub cause: String,
    /// What the user can do about it.
    pub next: String,
    /// The targets whose approval would remove the cause.
    pub targets: Vec<String>,
}

impl Refusal {
    pub(crate) fn new(check: &'static str, cause: impl Into<String>, next: impl Into<String>) -> Self {
        Self { check, cause: cause.into(), next: next.into(), targets: Vec::new() }
    }

    pub(crate) fn unavailable(cause: impl Into<String>) -> Self {
        Self::new("unavailable", cause, "Run `mcpwarrant doctor`, and restart the server in your client")
    }

    pub(crate) fn unrecorded(why: String) -> Self {
        Self::new(
            "unavailable",
            format!("the guard cannot record what the agent reads: {why}"),
            "Make that folder writable",
        )
    }

    pub(crate) fn cut_off(server: &str) -> Self {
        let next = format!("Run `mcpwarrant guard resume {server}` to let it through again");
        Self::new("cut-off", "this server has been cut off", next)
    }

    /// Makes a remark for the log, which refuses nothing and so has no next step.
    pub(crate) fn note(check: &'static str, cause: String) -> Self {
        Self::new(check, cause, "")
    }

    pub(crate) fn code(&self) -> i64 {
        CODES.iter().find(|(check, _)| *check == self.check).map_or(REFUSED, |(_, code)| *code)
    }

    pub(crate) fn words(&self, server: &str) -> String {
        let guarding = if server == crate::settings::BUILT_IN {
            String::new()
        } else {
            format!(", guarding `{server}`")
        };
        format!("mcpwarrant{guarding}: {}. {}.", self.cause.trim_end_matches('.'), self.next)
    }

    /// Builds the error response. `id` is the request's id as JSON.
    pub(crate) fn as_error(&self, id: &str, words: &str) -> String {
        let error = json!({"code": self.code(), "message": words, "data": {"mcpwarrant": self.check}});
        response_json(id, "error", error)
    }
}

/// Builds a JSON-RPC response. `id` and `body` are JSON, and `key` is `result` or `error`.
pub(crate) fn response_json(id: &str, key: &str, body: impl std::fmt::Display) -> String {
    format!(r#"{{"jsonrpc":"2.0","id":{id},"{key}":{body}}}"#)
}
