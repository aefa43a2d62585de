//! Serves revision 2026-07-28, which has no sessions, and in which the headers repeat parts of the body.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value;

use super::{McpServer, VERSION_HEADER, refusal};
use crate::fault::Defect;
use crate::http::{HttpResult, Reply, Request};
use crate::identity::Caller;
use crate::outbox::Outbox;
use crate::service::message::{Call, HEADER_MISMATCH, MISSING_CAPABILITY, NO_SUCH_METHOD, RpcError};
use crate::service::peer::Peer;
use crate::service::revision;
use crate::service::{self, Answer};

/// Each row has a method and the parameter that the `Mcp-Name` header must repeat.
const NAMED_BY: [(&str, &str); 6] = [
    ("tools/call", "name"),
    ("prompts/get", "name"),
    ("resources/read", "uri"),
    ("tasks/get", "taskId"),
    ("tasks/update", "taskId"),
    ("tasks/cancel", "taskId"),
];

impl McpServer {
    pub(super) fn serve_modern(&self, request: &Request, caller: &Caller, call: &Call) -> HttpResult {
        if !self.faults.has(Defect::VersionUnchecked) {
            check_version(request, call).map_err(|error| refusal(400, &error))?;
        }
        if !self.faults.has(Defect::MirrorsUnchecked) {
            check_mirrors(request, call).map_err(|error| refusal(400, &error))?;
        }
        if !self.faults.has(Defect::ParamHeaderUnchecked) {
            check_param_headers(request, call).map_err(|error| refusal(400, &error))?;
        }
        self.require_scope(caller, service::scope_needed(call))?;
        let (stream, feed) = Outbox::opened();
        Ok(
            match self.service.answer(&self.answered_as(request, caller), &Peer::modern(call), call, &stream)
            {
                Ok(Answer::Streaming(notice)) => Reply::events(&[notice]).followed_by(feed),
                Ok(result) => Reply::json(200, &result.into_message(call)),
                Err(error) => refusal(status_of(&error), &error),
            },
        )
    }
}

fn status_of(error: &RpcError) -> u16 {
    match error.code {
        NO_SUCH_METHOD => 404,
        MISSING_CAPABILITY => 400,
        _ => 200,
    }
}

fn check_version(request: &Request, call: &Call) -> Result<(), RpcError> {
    let in_body = call.meta("protocolVersion").and_then(Value::as_str);
    if in_body.is_some() && in_body != request.header(VERSION_HEADER) {
        return Err(call.error(HEADER_MISMATCH, "MCP-Protocol-Version does not match the body."));
    }
    revision::check_modern(call)
}

fn check_mirrors(request: &Request, call: &Call) -> Result<(), RpcError> {
    if request.header("mcp-method") != Some(&call.method) {
        return Err(call.error(HEADER_MISMATCH, "Mcp-Method does not match the body."));
    }
    if let Some((_, parameter)) = NAMED_BY.iter().find(|(method, _)| *method == call.method)
        && request.header("mcp-name").and_then(decode).as_deref() != call.text(parameter)
    {
        return Err(call.error(HEADER_MISMATCH, "Mcp-Name does not match the body."));
    }
    Ok(())
}

fn check_param_headers(request: &Request, call: &Call) -> Result<(), RpcError> {
    let matches = |(name, argument): (&str, &Value)| {
        let header = request.header(&format!("mcp-param-{name}"));
        match argument {
            Value::Null => header.is_none(),
            Value::String(text) => header.and_then(decode).as_ref() == Some(text),
            // The tool refuses any other type, and says why.
            _ => true,
        }
    };
    if service::mirrored_arguments(call).all(matches) {
        return Ok(());
    }
    Err(call.error(HEADER_MISMATCH, "An Mcp-Param header does not match the body."))
}

fn decode(value: &str) -> Option<String> {
    match value.strip_prefix("=?base64?").and_then(|rest| rest.strip_suffix("?=")) {
        Some(encoded) => String::from_utf8(STANDARD.decode(encoded).ok()?).ok(),
        None => Some(value.into()),
    }
}
