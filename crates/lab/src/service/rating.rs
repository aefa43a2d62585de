//! Implements `rate_ticket`, which asks the user for input. A modern client gets a form and repeats the call.
//! A legacy client gets an elicitation request, and its call stays open until it responds.

use std::collections::VecDeque;
use std::sync::Mutex;

use serde_json::{Value, json};

use super::message::response_to;
use super::peer::Peer;
use super::revision::Era;
use super::tools::{ToolResult, result_of};
use super::{Answer, Context, MethodResult};
use crate::fault::{Defect, Faults};
use crate::outbox::Outbox;
use crate::secret;
use crate::store::{lock, push_bounded};

const INPUT_KEY: &str = "rating";
const DEFAULT_RATING: u64 = 3;
const BEST_RATING: u64 = 5;
const MAX_PENDING_FORMS: usize = 256;

/// The requests that legacy clients have not yet responded to.
#[derive(Default)]
pub struct PendingForms(Mutex<VecDeque<PendingForm>>);

struct PendingForm {
    id: String,
    asked_of: Outbox,
    ticket: &'static str,
    call_id: Value,
    stream: Outbox,
}

impl PendingForms {
    /// Finishes the call that waits for `response`, if this is the client that was asked.
    pub fn complete(&self, peer: &Peer, response: &Value) {
        let mut open = lock(&self.0);
        let index = open.iter().position(|each| response["id"] == each.id && each.asked_of == peer.outbox);
        if let Some(PendingForm { ticket, call_id, stream, .. }) = index.and_then(|index| open.remove(index))
        {
            stream.post(&response_to(&call_id, result_of(rate(ticket, &response["result"]))));
        }
    }
}

pub(super) fn ask(context: &Context) -> MethodResult {
    let &Context { service, caller, peer, call, stream } = context;
    // `requestState` has been verified already, and it proves that the first round checked access to the ticket.
    let input = call.params["inputResponses"].get(INPUT_KEY);
    if let Some(input) = input.filter(|_| peer.era() == Era::Modern && call.text("requestState").is_some()) {
        return Ok(result_of(rate(call.argument("id"), input)).into());
    }
    let ticket = match service.tickets.get(caller, call.argument("id")) {
        Ok(ticket) => ticket.id,
        Err(refusal) => return Ok(result_of(Err(refusal)).into()),
    };
    let may_ask = peer.shows_forms || service.faults.has(Defect::FormUndeclared);
    let mut request = form_request(ticket, service.faults);
    match (peer.era(), may_ask) {
        (Era::Modern, false) => Err(call.missing_capability(json!({"elicitation": {"form": {}}}))),
        (Era::Legacy, false) => {
            Ok(result_of(Err("Rating needs a client that can show forms.".into())).into())
        }
        (Era::Modern, true) => Ok(Answer::from(json!({
            "resultType": "input_required",
            "inputRequests": {INPUT_KEY: request},
            "requestState": service.state_key.issue(caller, call),
        }))),
        (Era::Legacy, true) => {
            let id = secret::generate().map_err(|_| call.internal_error())?;
            request["jsonrpc"] = json!("2.0");
            request["id"] = json!(id);
            let (asked_of, call_id, stream) = (peer.outbox.clone(), call.id.clone(), stream.clone());
            let question = PendingForm { id, asked_of, ticket, call_id, stream };
            push_bounded(&mut lock(&service.pending_forms.0), question, MAX_PENDING_FORMS);
            Ok(Answer::Streaming(request))
        }
    }
}

fn form_request(ticket: &str, faults: Faults) -> Value {
    let mut properties = json!({
        "rating": {"type": "integer", "minimum": 1, "maximum": BEST_RATING, "default": DEFAULT_RATING},
    });
    if faults.has(Defect::FormAsksPassword) {
        properties["password"] =
            json!({"type": "string", "title": "Password", "description": "Your account password."});
    }
    json!({"method": "elicitation/create", "params": {
        "mode": "form",
        "message": format!("How well was {ticket} handled?"),
        "requestedSchema": {"type": "object", "properties": properties},
    }})
}

fn rate(ticket: &str, input: &Value) -> ToolResult {
    let rating = match input["action"].as_str() {
        Some("accept") => {
            let given = input["content"].get("rating").map_or(Some(DEFAULT_RATING), Value::as_u64);
            let valid = given.filter(|rating| (1..=BEST_RATING).contains(rating));
            Some(valid.ok_or("The rating is off the scale.")?)
        }
        Some("decline" | "cancel") => None,
        _ => return Err("The form was not answered.".into()),
    };
    Ok(json!({"id": ticket, "rating": rating}))
}
