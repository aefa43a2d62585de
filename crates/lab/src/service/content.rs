//! Serves the tickets as MCP resources, and serves the only prompt.

use serde_json::{Value, json};

use super::message::{INVALID_PARAMS, NO_SUCH_RESOURCE, RpcError};
use super::revision::Era;
use super::tickets::Ticket;
use super::{Context, MethodResult};
use crate::fault::Defect;

const SCHEME: &str = "ticket://";
const MIME_TYPE: &str = "text/plain";
const PROMPT: &str = "summarize_ticket";

pub(super) fn resources(Context { service, caller, .. }: &Context) -> MethodResult {
    let resources = service.tickets.visible_to(&caller.tenant).into_iter().map(|ticket| {
        json!({"uri": uri_of(ticket.id), "name": ticket.id, "title": ticket.title, "mimeType": MIME_TYPE})
    });
    Ok(json!({"resources": Value::from_iter(resources)}).into())
}

pub(super) fn templates(_: &Context) -> MethodResult {
    Ok(json!({"resourceTemplates": [{
        "uriTemplate": format!("{SCHEME}{{id}}"),
        "name": "ticket",
        "description": "The text of one ticket of your organisation.",
        "mimeType": MIME_TYPE,
    }]})
    .into())
}

pub(super) fn read(context: &Context) -> MethodResult {
    let call = context.call;
    let uri = call.text("uri").ok_or_else(|| call.error(INVALID_PARAMS, "The uri must be a string."))?;
    let ticket =
        ticket_at(context, uri, Defect::ResourceTenantUnchecked).ok_or_else(|| no_such_resource(context))?;
    Ok(json!({"contents": [{"uri": uri, "mimeType": MIME_TYPE, "text": ticket.text}]}).into())
}

pub fn uri_of(ticket: &str) -> String {
    format!("{SCHEME}{ticket}")
}

/// Returns the ticket if the caller may see it, or if the fault `unchecked` is on.
pub(super) fn ticket_at(context: &Context, uri: &str, unchecked: Defect) -> Option<Ticket> {
    let Context { service, caller, .. } = context;
    let ticket = service.tickets.of_any_tenant(uri.strip_prefix(SCHEME)?);
    ticket.filter(|ticket| ticket.is_visible_to(&caller.tenant) || service.faults.has(unchecked))
}

pub(super) fn no_such_resource(Context { peer, call, .. }: &Context) -> RpcError {
    let code = if peer.era() == Era::Modern { INVALID_PARAMS } else { NO_SUCH_RESOURCE };
    call.error(code, "There is no such resource.")
}

pub(super) fn prompts(_: &Context) -> MethodResult {
    Ok(json!({"prompts": [{
        "name": PROMPT,
        "description": "Asks for a summary of one ticket.",
        "arguments": [{"name": "id", "description": "The id of the ticket.", "required": true}],
    }]})
    .into())
}

pub(super) fn prompt(Context { service, caller, call, .. }: &Context) -> MethodResult {
    if call.text("name") != Some(PROMPT) {
        return Err(call.error(INVALID_PARAMS, "There is no such prompt."));
    }
    let ticket = service.tickets.get(caller, call.argument("id"));
    let ticket = ticket.map_err(|_| call.error(INVALID_PARAMS, "There is no such ticket."))?;
    let text = format!("Summarize this ticket in one sentence.\n\n{}: {}", ticket.title, ticket.text);
    Ok(json!({"messages": [{"role": "user", "content": {"type": "text", "text": text}}]}).into())
}
