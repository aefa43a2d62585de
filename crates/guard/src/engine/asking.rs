//! Gets the user's approval of a call: by elicitation in the legacy era, and by a round of input in the modern.

use std::collections::VecDeque;

use mcpwarrant_model::Node;
use serde_json::json;

use super::{Guard, Message, Question, Request, Step};
use crate::message::{Parsed, edited};
use crate::refusal::Refusal;
use crate::{Verdict, locked, nonce};

/// Starts the id of each question.
pub(super) const PREFIX: &str = "mcpwarrant-ask-";
const INPUT_KEY: &str = "mcpwarrant-approval";
/// What a client sends back with the next round.
const ROUND: [&str; 2] = ["inputResponses", "requestState"];
/// A client need not ever come back.
const MOST_REMEMBERED: usize = 1024;

/// A question that went out as a round of input.
pub(super) struct Ticket {
    id: String,
    /// The digest of the call that it is about.
    call: String,
    /// The members of the server's own round that the call came with.
    round: Vec<String>,
    checks: super::Checks,
}

pub(super) fn remember<T>(list: &mut VecDeque<T>, item: T) {
    if list.len() == MOST_REMEMBERED {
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
            self.settle(request, is_approved);
        }
        self.done()
    }

    pub(super) fn ask(&mut self, mut request: Request, doubts: &[&Refusal]) {
        let Some(first) = doubts.first() else { return };
        let causes = Vec::from_iter(doubts.iter().map(|doubt| &*doubt.cause)).join("; and ");
        if !self.can_elicit && !self.settings.hands_over_questions {
            let cause = format!("{causes}. That needs the user's approval, which this client cannot ask for");
            return self.refuse(
                &request,
                &Refusal::new(first.check, cause, first.next.replacen("Or change", "Change", 1)),
            );
        }
        self.log(Verdict::Asked, request.about(), Some(first));
        request.approved.extend(doubts.iter().map(|doubt| doubt.check));
        let (ticket, redactor) = (format!("{PREFIX}{}", nonce()), self.redactor());
        let (server, name) =
            (self.settings.name.clone(), redactor.clean(request.name().unwrap_or("a resource")).to_string());
        let text = redactor
            .clean(&format!("Allow `{name}` of `{server}`? mcpwarrant asks because {causes}."))
            .to_string();
        let arguments = request
            .arguments()
            .map(|arguments| crate::arguments::shown(arguments, &redactor))
            .unwrap_or_default();
        if self.settings.hands_over_questions {
            self.steps.push(Step::Ask(Question { ticket: ticket.clone(), server, name, text, arguments }));
            return drop(self.asked.insert(ticket, request));
        }
        // Some clients accept a form that has no field without showing it.
        let field = json!({"type": "boolean", "title": "Allow this call"});
        let form = json!({"type": "object", "properties": {"approve": field}, "required": ["approve"]});
        let params = json!({"message": format!("{text}\n\n{arguments}").trim_end(), "requestedSchema": form});
        let exchange = request.arrival.exchange;
        if !request.is_modern() {
            let text =
                json!({"jsonrpc": "2.0", "id": ticket, "method": "elicitation/create", "params": params})
                    .to_string();
            self.steps.push(Step::ToClient(Message { text, exchange, ..Message::default() }));
            return drop(self.asked.insert(ticket, request));
        }
        let round = ROUND
            .iter()
            .filter_map(|key| {
                Some(format!("\"{key}\":{}", request.message.written(request.message.param(key)?)))
            })
            .collect();
        let result = json!({"resultType": "input_required", "inputRequests": {INPUT_KEY: {"method": "elicitation/create", "params": params}}, "requestState": ticket});
        remember(
            &mut locked(&self.ward).tickets,
            Ticket { id: ticket, call: request.digest(), round, checks: request.approved.clone() },
        );
        let text = format!(r#"{{"jsonrpc":"2.0","id":{},"result":{result}}}"#, request.id.json);
        self.steps.push(Step::ToClient(Message { text, exchange, is_last: true, ..Message::default() }));
    }

    /// The client's answer to a question of the legacy era.
    pub(super) fn elicited(&mut self, ticket: &str, answer: &Parsed) {
        if let Some(request) = self.asked.remove(ticket) {
            self.settle(request, approves(answer.root.get("result")));
        }
    }

    /// Takes our round out of `request`. Tells what the user said, if it answers a question about this very call.
    pub(super) fn redeem(&mut self, request: &mut Request) -> Option<bool> {
        let (message, params) = (&request.message, request.message.root.get("params")?);
        let id = params.str_at("requestState").filter(|state| state.starts_with(PREFIX))?;
        let tickets = &mut locked(&self.ward).tickets;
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
    pub(super) fn settle(&mut self, mut request: Request, is_approved: bool) {
        let declined = || {
            (!is_approved).then(|| {
                Refusal::new(
                    "declined",
                    "the user did not approve this call",
                    "Do not try it again unless they ask",
                )
            })
        };
        request.has_waited = false;
        match self.outage().or_else(declined) {
            Some(refusal) => self.refuse(&request, &refusal),
            None => self.decide(request),
        }
    }

    /// Takes a question off the user's screen.
    pub(super) fn withdraw(&mut self, ticket: &str, request: &Request) {
        if !self.settings.hands_over_questions {
            let text = json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": ticket}}).to_string();
            self.steps.push(Step::ToClient(Message {
                text,
                exchange: request.arrival.exchange,
                ..Message::default()
            }));
        }
    }
}
