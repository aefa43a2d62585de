//! The HTTP headers that repeat a message. They are made from its body, and never decide anything.

use base64::prelude::{BASE64_STANDARD, Engine};
use mcpwarrant_wire::mirror;
use serde_json::{Value, json};

use crate::message::{Parsed, VERSION_KEY};
use crate::refusal::Refusal;

pub(crate) const VERSION: &str = "mcp-protocol-version";
pub(crate) const SESSION: &str = "mcp-session-id";

pub(crate) type Headers = Vec<(String, String)>;

/// `schema` is that of the tool that is called, if it marks any argument.
pub(crate) fn of(message: &Parsed, schema: Option<&Value>) -> Headers {
    let Some(method) = message.method() else { return Vec::new() };
    let text = |key| message.param(key).and_then(|node| node.as_str());
    let mut all =
        mirror::request(method, &json!({"name": text("name"), "uri": text("uri"), "taskId": text("taskId")}));
    all.extend(
        message
            .meta(VERSION_KEY)
            .and_then(|version| version.as_str())
            .map(|version| (VERSION.to_owned(), version.to_owned())),
    );
    let arguments = || message.written(message.param("arguments")?).parse::<Value>().ok();
    all.extend(schema.and_then(|schema| mirror::arguments(schema, &arguments()?).ok()).into_iter().flatten());
    all
}

/// A header that is missing is for the server to miss, unless it would never see any.
pub(crate) fn check(sent: &Headers, expected: &Headers, must_be_whole: bool) -> Result<(), Refusal> {
    for (name, wanted) in expected {
        let values = || sent.iter().filter(|(own, _)| own == name);
        let fault = match values().next() {
            None if must_be_whole => "is missing",
            _ if values().any(|(_, value)| unwrapped(value) != unwrapped(wanted)) => "differs from the body",
            _ => continue,
        };
        return Err(Refusal::new(
            "header-mismatch",
            format!("the header `{name}` {fault}"),
            "List the tools again, and send headers that repeat the body",
        ));
    }
    Ok(())
}

fn unwrapped(value: &str) -> Option<Vec<u8>> {
    match value.trim().strip_prefix("=?base64?").and_then(|rest| rest.strip_suffix("?=")) {
        Some(encoded) => BASE64_STANDARD.decode(encoded).ok(),
        None => Some(value.trim().into()),
    }
}
