//! Builds and checks the HTTP headers that repeat parts of a message. Decisions always rest on the body.

use base64::prelude::{BASE64_STANDARD, Engine};
use mcpwarrant_wire::mirror;
use serde_json::{Value, json};

use crate::message::{Parsed, VERSION_KEY};
use crate::refusal::Refusal;

pub(crate) const VERSION: &str = "mcp-protocol-version";
#[cfg(feature = "proxy")]
pub(crate) const SESSION: &str = "mcp-session-id";

pub(crate) type Headers = Vec<(String, String)>;

/// Returns the headers for `message`. `schema` is the called tool's input schema, if it has an `x-mcp-header`.
pub(crate) fn of(message: &Parsed, schema: Option<&Value>) -> Headers {
    let Some(method) = message.method() else { return Vec::new() };
    let text = |key| message.param(key).and_then(|node| node.as_str());
    let mut all =
        mirror::request(method, &json!({"name": text("name"), "uri": text("uri"), "taskId": text("taskId")}));
    let version = message.meta(VERSION_KEY).and_then(|version| version.as_str());
    all.extend(version.map(|version| (VERSION.to_owned(), version.to_owned())));
    let arguments = || message.written(message.param("arguments")?).parse::<Value>().ok();
    all.extend(schema.and_then(|schema| mirror::arguments(schema, &arguments()?).ok()).into_iter().flatten());
    all
}

/// Refuses headers that differ from the body. A missing header is left for the server to refuse, unless `require_all`.
pub(crate) fn check(sent: &Headers, expected: &Headers, require_all: bool) -> Result<(), Refusal> {
    for (name, wanted) in expected {
        let values = || sent.iter().filter(|(own, _)| own == name);
        let fault = match values().next() {
            None if require_all => "is missing",
            _ if values().any(|(_, value)| decoded(value) != decoded(wanted)) => "differs from the body",
            _ => continue,
        };
        let next = "List the tools again, and send headers that match the body";
        return Err(Refusal::new("header-mismatch", format!("the header `{name}` {fault}"), next));
    }
    Ok(())
}

fn decoded(value: &str) -> Option<Vec<u8>> {
    match value.trim().strip_prefix("=?base64?").and_then(|rest| rest.strip_suffix("?=")) {
        Some(encoded) => BASE64_STANDARD.decode(encoded).ok(),
        None => Some(value.trim().into()),
    }
}
