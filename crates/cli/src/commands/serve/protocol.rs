//! Answers JSON-RPC requests in both the legacy and the modern protocol. No state is kept between requests.

use mcpwarrant_document::limits;
use mcpwarrant_wire::{LEGACY, MODERN};
use serde_json::{Value, json};

use super::catalog;
use super::tools::Tools;

const PREFIX: &str = "io.modelcontextprotocol/";
const CACHEABLE: [&str; 3] = ["server/discover", "tools/list", "prompts/list"];

fn error(code: i64, message: &str) -> Value {
    json!({"code": code, "message": message})
}

/// Returns the response to one line, or `None` if the line is a notification or a response.
pub(super) fn answer(line: &str, tools: &Tools) -> Option<Value> {
    let request = Some(line)
        .filter(|line| line.len() <= limits::BYTES && limits::check_json(line).is_ok())
        .and_then(|line| line.parse::<Value>().ok());
    let (id, outcome) = match &request {
        None => {
            let message =
                format!("This is not JSON of at most {} and {} values.", limits::BYTES_NAME, limits::VALUES);
            (&Value::Null, Err(error(-32700, &message)))
        }
        Some(request) => match (request["method"].as_str(), &request["id"]) {
            (Some(_), Value::Null) => return None,
            (Some(method), id) => (id, respond(method, &request["params"], tools)),
            (None, _) if request.get("result").or(request.get("error")).is_some() => return None,
            (None, id) => (id, Err(error(-32600, "This is not one JSON-RPC request."))),
        },
    };
    Some(match outcome {
        Ok(result) => json!({"jsonrpc": "2.0", "id": id, "result": result}),
        Err(error) => json!({"jsonrpc": "2.0", "id": id, "error": error}),
    })
}

fn respond(method: &str, params: &Value, tools: &Tools) -> Result<Value, Value> {
    let revision = params["_meta"][format!("{PREFIX}protocolVersion")].as_str();
    if let Some(other) = revision.filter(|revision| *revision != MODERN) {
        return Err(
            json!({"code": -32022, "message": "This protocol version is not supported.", "data": {"supported": [MODERN], "requested": other}}),
        );
    }
    let identity = json!({"name": "mcpwarrant", "version": env!("CARGO_PKG_VERSION")});
    let (capabilities, name) =
        (json!({"tools": {}, "prompts": {}}), params["name"].as_str().unwrap_or_default());
    let mut result = match (method, revision) {
        ("initialize", _) => {
            let revision =
                LEGACY.into_iter().find(|known| params["protocolVersion"] == *known).unwrap_or(LEGACY[0]);
            json!({"protocolVersion": revision, "capabilities": capabilities, "serverInfo": identity, "instructions": catalog::INSTRUCTIONS})
        }
        ("server/discover", Some(_)) => {
            json!({"supportedVersions": [MODERN], "capabilities": capabilities, "instructions": catalog::INSTRUCTIONS})
        }
        ("server/discover", None) => return Err(error(-32602, "`_meta` lacks the protocol version.")),
        ("ping", None) => json!({}),
        ("tools/list", _) => json!({"tools": catalog::tools()}),
        ("prompts/list", _) => json!({"prompts": [catalog::prompt()]}),
        ("tools/call", _) => {
            tools.call(name, &params["arguments"]).ok_or(error(-32602, "There is no such tool."))?
        }
        ("prompts/get", _) => catalog::walk_through(name, &params["arguments"])
            .ok_or(error(-32602, "There is no such prompt."))?,
        _ => return Err(error(-32601, "There is no such method.")),
    };
    if revision.is_some() {
        result["resultType"] = "complete".into();
        result["_meta"] = json!({format!("{PREFIX}serverInfo"): identity});
        if CACHEABLE.contains(&method) {
            (result["ttlMs"], result["cacheScope"]) = (0.into(), "private".into());
        }
    }
    Ok(result)
}
