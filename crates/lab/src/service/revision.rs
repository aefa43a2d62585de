//! Lists the protocol's revisions. The "modern" era starts at 2026-07-28, and all earlier revisions are "legacy".

use serde_json::{Value, json};

use super::message::{Call, INVALID_PARAMS, RpcError, UNSUPPORTED_VERSION};

pub const MODERN: &str = "2026-07-28";
pub const WITH_TASKS: &str = "2025-11-25";
pub const WITH_ELICITATION: &str = "2025-06-18";
pub const WITH_BATCHES: &str = "2025-03-26";
/// The legacy revisions, from newest to oldest.
pub const LEGACY: [&str; 4] = [WITH_TASKS, WITH_ELICITATION, WITH_BATCHES, "2024-11-05"];

#[derive(Clone, Copy, PartialEq)]
pub enum Era {
    Legacy,
    Modern,
}

pub fn legacy(name: &str) -> Option<&'static str> {
    LEGACY.into_iter().find(|known| *known == name)
}

/// Chooses the revision for the response to `initialize`.
pub fn negotiate(handshake: &Call) -> &'static str {
    handshake.text("protocolVersion").and_then(legacy).unwrap_or(LEGACY[0])
}

/// Checks the `_meta` that every modern request must carry.
pub fn check_modern(call: &Call) -> Result<(), RpcError> {
    let missing = || call.error(INVALID_PARAMS, "_meta must hold protocolVersion and clientCapabilities.");
    let requested = call.meta("protocolVersion").and_then(Value::as_str).ok_or_else(missing)?;
    if requested != MODERN {
        let data = json!({"supported": [MODERN], "requested": requested});
        return Err(call.error(UNSUPPORTED_VERSION, "The version is not supported.").with_data(Some(data)));
    }
    call.meta("clientCapabilities").and_then(Value::as_object).map(|_| ()).ok_or_else(missing)
}
