//! Asks the user to approve a call: legacy clients by `elicitation/create`, modern ones by an `input_required` result.

use std::collections::VecDeque;

use mcpwarrant_model::Node;
use serde_json::json;

use super::{Guard, Question, Request, Step};
use crate::message::{Parsed, edited};
use crate::refusal::{Refusal, response_json};
use crate::{Verdict, locked, nonce};

/// The id of each question starts with this.
pub(super) const PREFIX: &str = "mcpwarrant-ask-";
const INPUT_KEY: &str = "mcpwarrant-approval";
/// A client sends these parameters when it repeats a call with the input that was asked for.
const ROUND: [&str; 2] = ["inputResponses", "requestState"];
/// A client may never answer, so the oldest items are dropped past this number.
const MAX_REMEMBERED: usize = 1024;

/// A question that was sent as an `input_required` result.
pub(super) struct Ticket {
    id: String,
    /// The digest of the call that it is about.
    call: String,
    /// The `ROUND` parameters that the call had for the server itself, as JSON members.
    round: Vec<String>,
    checks: super::Checks,
}

pub(super) fn remember<T>(list: &mut VecDeque<T>, item: T) {
    if list.len() == MAX_REMEMBERED {
        list.pop_front();
    }
    list.push_back(item);
}

fn approves(result: Option<&Node>) -> bool {
    result.is_some_and(|result| {
        result.str_at("action") == Some("accept")
            && result.at(&["content", "approve"]).and_then(Node::as_bool) == Some(true)
    })
}

impl Guard {
    /// Takes the user's answer to a [`Question`].
    pub fn answer(&mut self, ticket: &str, is_approved: bool) -> Vec<Step> {
        if let Some(request) = self.asked.remove(ticket) {
            self.apply_answer(request, is_approved);
        }
        self.take_steps()
    }

    pub(super) fn ask(&mut self, mut request: Request, concerns: &[&Refusal]) {
        let Some(first) = concerns.first() else { return };
        let causes = Vec::from_iter(concerns.iter().map(|concern| &*concern.cause)).join("; and ");
        if !self.can_elicit && !self.settings.hands_over_questions {
            let cause = format!("{causes}. That needs the user's approval, which this client cannot ask for");
            return self.refuse(&request, &Refusal::new(first.check, cause, &first.next));
        }
        self.log(Verdict::Asked, request.subject(), Some(first));
        request.approved.extend(concerns.iter().map(|concern| concern.check));
        let (ticket, redactor) = (format!("{PREFIX}{}", nonce()), self.redactor());
        let server = self.settings.name.clone();
        let name = redactor.clean(request.name().unwrap_or("a resource")).to_string();
        let text = format!("Allow `{name}` of `{server}`? mcpwarrant asks because {causes}.");
        let text = redactor.clean(&text).to_string();
        let arguments =
            request.arguments().map(|all| crate::arguments::for_prompt(all, &redactor)).unwrap_or_default();
        if self.settings.hands_over_questions {
            self.steps.push(Step::Ask(Question { ticket: ticket.clone(), server, name, text, arguments }));
            return drop(self.asked.insert(ticket, request));
        }
        // Some clients accept a form that has no field without showing it.
        let field = json!({"type": "boolean", "title": "Allow this call"});
        let form = json!({"type": "object", "properties": {"approve": field}, "required": ["approve"]});
        let params = json!({"message": format!("{text}\n\n{arguments}").trim_end(), "requestedSchema": form});
        let exchange = request.origin.exchange;
        if !request.is_modern() {
            let form =
                json!({"jsonrpc": "2.0", "id": ticket, "method": "elicitation/create", "params": params});
            self.notify(form.to_string(), exchange);
            return drop(self.asked.insert(ticket, request));
        }
        let message = &request.message;
        let member = |key: &&str| Some(format!("\"{key}\":{}", message.written(message.param(key)?)));
        let round = ROUND.iter().filter_map(member).collect();
        let inputs = json!({INPUT_KEY: {"method": "elicitation/create", "params": params}});
        let result = json!({"resultType": "input_required", "inputRequests": inputs, "requestState": ticket});
        let ticket = Ticket { id: ticket, call: request.digest(), round, checks: request.approved.clone() };
        remember(&mut locked(&self.shared).tickets, ticket);
        self.respond(response_json(&request.id.json, "result", result), exchange, None);
    }

    /// Handles a legacy client's answer to a question.
    pub(super) fn elicited(&mut self, ticket: &str, answer: &Parsed) {
        if let Some(request) = self.asked.remove(ticket) {
            self.apply_answer(request, approves(answer.root.get("result")));
        }
    }

    /// Removes the guard's own input from `request`. Returns the user's answer, if the question was about this call.
    pub(super) fn take_approval(&mut self, request: &mut Request) -> Option<bool> {
        let (message, params) = (&request.message, request.message.root.get("params")?);
        let id = params.str_at("requestState").filter(|state| state.starts_with(PREFIX))?;
        let tickets = &mut locked(&self.shared).tickets;
        let ticket = tickets
            .iter()
            .position(|ticket| ticket.id == id)
            .and_then(|at| tickets.remove(at))
            .filter(|ticket| ticket.call == request.digest());
        let is_approved = approves(params.at(&["inputResponses", INPUT_KEY]));
        let own = message.rewritten(params, &ROUND, ticket.as_ref().map_or(&[], |ticket| &ticket.round));
        request.message = Parsed::new(edited(&message.text, vec![(params.span.range(), own)])).ok()?;
        request.approved = ticket?.checks;
        Some(is_approved)
    }

    /// The catalog may have changed while the user was reading, so an approved call is judged again.
    pub(super) fn apply_answer(&mut self, mut request: Request, is_approved: bool) {
        let next = "Do not try it again unless they ask";
        let declined =
            || (!is_approved).then(|| Refusal::new("declined", "the user did not approve this call", next));
        request.has_waited = false;
        match self.cut_off_refusal().or_else(declined) {
            Some(refusal) => self.refuse(&request, &refusal),
            None => self.decide(request),
        }
    }

    /// Takes a question off the user's screen.
    pub(super) fn withdraw(&mut self, ticket: &str, request: &Request) {
        if !self.settings.hands_over_questions {
            let params = json!({"requestId": ticket});
            let cancel = json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": params});
            self.notify(cancel.to_string(), request.origin.exchange);
        }
    }
}
