//! The tickets as resources, and the one prompt.

use serde_json::{Value, json};

use super::Context;
use super::message::{INVALID_PARAMS, NO_SUCH_RESOURCE, RpcError};
use super::revision::Era;
use crate::fault::Defect;

const SCHEME: &str = "ticket://";
const MIME_TYPE: &str = "text/plain";
const PROMPT: &str = "summarize_ticket";

pub(super) fn resources(Context { desk, caller, .. }: &Context) -> Result<Value, RpcError> {
    let resources = desk.tickets.visible_to(&caller.tenant).into_iter().map(|ticket| {
        let uri = format!("{SCHEME}{}", ticket.id);
        json!({"uri": uri, "name": ticket.id, "title": ticket.title, "mimeType": MIME_TYPE})
    });
    Ok(json!({"resources": Value::from_iter(resources)}))
}

pub(super) fn templates(_: &Context) -> Result<Value, RpcError> {
    Ok(json!({"resourceTemplates": [{
        "uriTemplate": format!("{SCHEME}{{id}}"),
        "name": "ticket",
        "description": "The text of one ticket of your organisation.",
        "mimeType": MIME_TYPE,
    }]}))
}

pub(super) fn read(Context { desk, caller, era, call }: &Context) -> Result<Value, RpcError> {
    let uri = call.text("uri").ok_or_else(|| call.error(INVALID_PARAMS, "The uri must be a string."))?;
    let code = if *era == Era::Modern { INVALID_PARAMS } else { NO_SUCH_RESOURCE };
    let ticket = uri.strip_prefix(SCHEME).and_then(|id| desk.tickets.of_any_tenant(id));
    let ticket = ticket.filter(|ticket| {
        ticket.is_visible_to(&caller.tenant) || desk.faults.has(Defect::ResourceTenantUnchecked)
    });
    let ticket = ticket.ok_or_else(|| call.error(code, "There is no such resource."))?;
    Ok(json!({"contents": [{"uri": uri, "mimeType": MIME_TYPE, "text": ticket.text}]}))
}

pub(super) fn prompts(_: &Context) -> Result<Value, RpcError> {
    Ok(json!({"prompts": [{
        "name": PROMPT,
        "description": "Asks for a summary of one ticket.",
        "arguments": [{"name": "id", "description": "The id of the ticket.", "required": true}],
    }]}))
}

pub(super) fn prompt(Context { desk, caller, call, .. }: &Context) -> Result<Value, RpcError> {
    if call.text("name") != Some(PROMPT) {
        return Err(call.error(INVALID_PARAMS, "There is no such prompt."));
    }
    let ticket = desk.tickets.get(caller, call.argument("id"));
    let ticket = ticket.map_err(|_| call.error(INVALID_PARAMS, "There is no such ticket."))?;
    let text = format!("Summarize this ticket in one sentence.\n\n{}: {}", ticket.title, ticket.text);
    Ok(json!({"messages": [{"role": "user", "content": {"type": "text", "text": text}}]}))
}
