//! Asks the user to approve a call: legacy clients by `elicitation/create`, modern ones by an `input_required` result.

use std::collections::VecDeque;

use mcpwarrant_model::Node;
use serde_json::json;

use super::{Guard, Question, Request, Step};
use crate::decision::keep_for_conversation;
use crate::environment::OpenQuestion;
use crate::message::{Parsed, edited};
use crate::refusal::{DECLINED, Refusal, response_json};
use crate::{Answer, Verdict, locked, nonce, sandbox};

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
    targets: Vec<String>,
}

pub(super) fn remember<T>(list: &mut VecDeque<T>, item: T) {
    if list.len() == MAX_REMEMBERED {
        list.pop_front();
    }
    list.push_back(item);
}

/// The values of the form's field `remember`, with their titles.
const DURATIONS: [(&str, &str, Answer); 3] = [
    ("call", "Only this call", Answer::ThisCall),
    ("conversation", "These targets, for this conversation", Answer::Conversation),
    ("always", "These targets, always", Answer::Always),
];

fn answer_in(result: Option<&Node>) -> Answer {
    let content = result
        .filter(|result| result.str_at("action") == Some("accept"))
        .and_then(|result| result.get("content"));
    let Some(content) =
        content.filter(|content| content.get("approve").and_then(Node::as_bool) == Some(true))
    else {
        return Answer::No;
    };
    approval(content.str_at("remember"))
}

/// Returns the approval that a value of `remember` stands for.
pub(crate) fn approval(remember: Option<&str>) -> Answer {
    DURATIONS
        .iter()
        .find(|(name, ..)| remember == Some(name))
        .map_or(Answer::ThisCall, |(.., answer)| *answer)
}

fn form_for(question: &OpenQuestion) -> serde_json::Value {
    // Some clients accept a form that has no field without showing it.
    let mut fields = json!({"approve": {"type": "boolean", "title": "Allow this call"}});
    if !question.targets.is_empty() {
        fields["remember"] = json!({
            "type": "string",
            "title": "Do not ask again about",
            "description": format!("A longer approval is for {}.", question.targets_in_words()),
            "enum": DURATIONS.map(|(name, ..)| name),
            "enumNames": DURATIONS.map(|(_, title, _)| title),
        });
    }
    json!({"type": "object", "properties": fields, "required": ["approve"]})
}

impl Guard {
    /// Takes the user's yes or no to a [`Question`]. A yes is for this call only.
    pub fn answer(&mut self, ticket: &str, is_approved: bool) -> Vec<Step> {
        self.answer_with(ticket, if is_approved { Answer::ThisCall } else { Answer::No })
    }

    /// Takes the user's answer to a [`Question`], which may approve its targets for longer.
    pub fn answer_with(&mut self, ticket: &str, answer: Answer) -> Vec<Step> {
        if let Some(request) = self.asked.remove(ticket) {
            self.apply_answer(request, answer);
        }
        self.take_steps()
    }

    pub(super) fn ask(&mut self, mut request: Request, question: &OpenQuestion, concerns: &[Refusal]) {
        let Some(first) = concerns.first() else { return };
        if !self.settings.hands_over_questions && (!self.can_elicit || question.is_for_terminal) {
            let id = self.settings.machine.environment.leave_question(question);
            return self.refuse(&request, &question.refusal(first, id.as_deref()));
        }
        let targets = if first.check == sandbox::CHECK { Vec::new() } else { question.targets.clone() };
        self.log(Verdict::Asked, request.subject(), Some(&Refusal { targets, ..first.clone() }));
        request.approved.extend(concerns.iter().map(|concern| concern.check));
        request.targets = question.targets.clone();
        let (ticket, text) = (format!("{PREFIX}{}", nonce()), question.text());
        let OpenQuestion { server, name, arguments, targets, .. } = question.clone();
        if self.settings.hands_over_questions {
            self.steps.push(Step::Ask(Question {
                ticket: ticket.clone(),
                server,
                name,
                text,
                arguments,
                targets,
            }));
            return drop(self.asked.insert(ticket, request));
        }
        let params = json!({"message": format!("{text}\n\n{arguments}").trim_end(), "requestedSchema": form_for(question)});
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
        let ticket =
            Ticket { id: ticket, call: request.digest(), round, checks: request.approved.clone(), targets };
        remember(&mut locked(&self.shared).tickets, ticket);
        self.respond(response_json(&request.id.json, "result", result), exchange, None);
    }

    /// Handles a legacy client's answer to a question.
    pub(super) fn elicited(&mut self, ticket: &str, answer: &Parsed) {
        if let Some(request) = self.asked.remove(ticket) {
            self.apply_answer(request, answer_in(answer.root.get("result")));
        }
    }

    /// Removes the guard's own input from `request`. Returns the user's answer, if the question was about this call.
    pub(super) fn take_approval(&mut self, request: &mut Request) -> Option<Answer> {
        let (message, params) = (&request.message, request.message.root.get("params")?);
        let id = params.str_at("requestState").filter(|state| state.starts_with(PREFIX))?;
        let tickets = &mut locked(&self.shared).tickets;
        let ticket = tickets
            .iter()
            .position(|ticket| ticket.id == id)
            .and_then(|at| tickets.remove(at))
            .filter(|ticket| ticket.call == request.digest());
        let answer = answer_in(params.at(&["inputResponses", INPUT_KEY]));
        let own = message.rewritten(params, &ROUND, ticket.as_ref().map_or(&[], |ticket| &ticket.round));
        request.message = Parsed::new(edited(&message.text, vec![(params.span.range(), own)])).ok()?;
        let ticket = ticket?;
        (request.approved, request.targets) = (ticket.checks, ticket.targets);
        Some(answer)
    }

    /// The catalog may have changed while the user was reading, so an approved call is judged again.
    pub(super) fn apply_answer(&mut self, mut request: Request, answer: Answer) {
        // The hosts of a sandbox are no targets for the agent's other calls.
        let is_about_hosts = request.approved.pop_if(|check| *check == sandbox::CHECK).is_some();
        let sandbox = self.settings.machine.sandbox.as_ref().filter(|_| is_about_hosts);
        let of_hosts = sandbox.map(|sandbox| sandbox.answer(&std::mem::take(&mut request.targets), answer));
        let next = "Do not try it again unless they ask";
        let declined = || {
            (answer == Answer::No).then(|| Refusal {
                targets: request.targets.clone(),
                ..Refusal::new(DECLINED, "the user did not approve this call", next)
            })
        };
        let environment = &self.settings.machine.environment;
        let kept = of_hosts.unwrap_or_else(|| {
            let always =
                if answer == Answer::Always { environment.approve_always(&request.targets) } else { Ok(()) };
            always
                .and_then(|()| keep_for_conversation(answer, &request.targets, &*environment.conversation()))
        });
        let failed = kept.err().map(|why| {
            Refusal::new(
                "unavailable",
                format!("the answer cannot be kept: {why}"),
                "Fix that, and try again",
            )
        });
        match self.cut_off_refusal().or_else(declined).or(failed) {
            Some(refusal) => self.refuse(&request, &refusal),
            None => self.decide(Request { has_waited: false, ..request }),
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
