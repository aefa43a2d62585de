//! Handles the messages that the client sends.

use std::time::{Duration, Instant};

use mcpwarrant_model::Node;

use super::calls::CHECKED_METHODS;
use super::{Awaited, ExchangeId, Guard, HttpOrigin, Message, Request, Step, Subject, listing};
use crate::catalog::Entry;
use crate::message::{CAPABILITIES_KEY, Parsed, Unreadable, key_of};
use crate::refusal::Refusal;
use crate::{Verdict, headers, locked};

/// This limit keeps unanswered requests from filling the guard's memory.
const MAX_OPEN: usize = 10_000;

impl Guard {
    pub(crate) fn parsed(
        &mut self,
        message: Result<Parsed, Box<Unreadable>>,
        origin: HttpOrigin,
    ) -> Vec<Step> {
        match message.map(|message| (message.id(), message)) {
            Err(unreadable) => self.unreadable(*unreadable, origin.exchange),
            Ok((Some(id), message)) if id.is_request => self.request(Request {
                message,
                id,
                origin,
                has_waited: false,
                approved: Vec::new(),
                targets: Vec::new(),
            }),
            Ok((Some(id), message)) if id.key.starts_with(super::asking::PREFIX) => {
                self.elicited(&id.key, &message)
            }
            Ok((_, message)) => self.notification(message, &origin),
        }
        self.take_steps()
    }

    fn unreadable(&mut self, Unreadable { text, refusal, ids }: Unreadable, exchange: Option<ExchangeId>) {
        self.log(Verdict::Refused, Subject::default(), Some(&refusal));
        if self.settings.is_monitoring && !text.is_empty() && self.cut_off_refusal().is_none() {
            let message = self.plain(text.replace(['\n', '\r'], " "));
            return self.steps.push(Step::ToServer(Message { exchange, ..message }));
        }
        let requests: Vec<_> = ids.iter().filter(|id| id.is_request).map(|id| &*id.json).collect();
        // If the message was an answer, the server would otherwise wait for it for ever.
        ids.iter()
            .filter(|id| !id.is_request && !id.key.starts_with(super::asking::PREFIX))
            .for_each(|id| self.error_to_server(&id.json, &refusal));
        for id in if requests.is_empty() { vec!["null"] } else { requests } {
            self.error_to_client(id, exchange, &refusal);
        }
    }

    /// Handles a notification, or an answer to the server.
    fn notification(&mut self, message: Parsed, origin: &HttpOrigin) {
        // Some servers run a call that has no id, and merely send no answer.
        let is_call = message.method().and_then(checked_method).is_some();
        let ambiguity =
            is_call.then(|| Refusal::new("ambiguous", "a call has no id", "Send it as a request"));
        let sent = origin.headers.as_ref();
        let mismatch = sent.and_then(|sent| headers::check(sent, &headers::of(&message, None), false).err());
        let fault = ambiguity.or(mismatch);
        if let Some(refusal) = &fault {
            self.log(
                Verdict::Refused,
                Subject { method: message.method(), ..Subject::default() },
                Some(refusal),
            );
        }
        if let Some(refusal) =
            fault.filter(|_| !self.settings.is_monitoring).or_else(|| self.cut_off_refusal())
        {
            if origin.exchange.is_some() {
                self.error_to_client("null", origin.exchange, &refusal);
            }
            return;
        }
        let cancels = message
            .param("requestId")
            .filter(|_| message.method() == Some("notifications/cancelled"))
            .and_then(key_of);
        let was_modern = cancels.as_deref().and_then(|key| self.forget(key));
        let message = self.for_server(message, None);
        let is_modern = was_modern.unwrap_or(message.is_modern);
        self.steps.push(Step::ToServer(Message { exchange: origin.exchange, cancels, is_modern, ..message }));
    }

    /// Drops a request of the client's. If it had been forwarded, returns whether it used the modern protocol.
    pub(super) fn forget(&mut self, key: &str) -> Option<bool> {
        self.held.retain(|request| request.id.key != key);
        for (ticket, request) in self.asked.extract_if(|_, request| request.id.key == key).collect::<Vec<_>>()
        {
            self.withdraw(&ticket, &request);
        }
        self.awaited.remove(key).map(|awaited| awaited.is_modern)
    }

    fn request(&mut self, mut request: Request) {
        self.follow_rules();
        let denial = self
            .settings
            .denial
            .as_ref()
            .map(|why| Refusal::new("denied", why, "Change the policy, or use another server"));
        if let Some(refusal) = self.cut_off_refusal().or(denial) {
            return self.refuse(&request, &refusal);
        }
        let method = request.method();
        let checked = checked_method(method);
        let open = self.awaited.len() + self.held.len() + self.asked.len();
        let faults = [
            (self.has_open(&request.id.key), "the request has the id of another that is still open"),
            (open >= MAX_OPEN, "too many requests are open"),
            (checked.is_some_and(|known| known != method), "the request's method is misspelled"),
        ];
        let fault = faults.into_iter().find(|(applies, _)| *applies);
        let ambiguity =
            fault.map(|(_, cause)| Refusal::new("ambiguous", cause, "Restart the server in your client"));
        if let Some(refusal) = ambiguity.or_else(|| self.check_headers(&request, None).err()) {
            return self.refuse_or_log(request, &refusal);
        }

        if method == "initialize" {
            self.note_capabilities(request.message.param("capabilities"));
            self.meta = None;
        }
        if let Some(meta) = request.message.param("_meta").filter(|_| request.is_modern()) {
            self.note_capabilities(meta.get(CAPABILITIES_KEY));
            self.meta = Some(request.message.rewritten(meta, &["progressToken"], &[]));
        }
        self.follows_notices = true;
        if checked.is_none() {
            return self.forward(request, None);
        }
        match self.take_approval(&mut request) {
            Some(answer) => self.apply_answer(request, answer),
            None => self.decide(request),
        }
    }

    fn note_capabilities(&mut self, capabilities: Option<&Node>) {
        self.can_elicit = shows_forms(capabilities);
        self.shows_apps =
            capabilities.and_then(|all| all.get("extensions")?.get("io.modelcontextprotocol/ui")).is_some();
    }

    pub(super) fn check_headers(
        &self,
        request: &Request,
        schema: Option<&serde_json::Value>,
    ) -> Result<(), Refusal> {
        let Some(sent) = &request.origin.headers else { return Ok(()) };
        // A server that is not reached over HTTP never sees the headers, so it cannot miss one.
        let require_all = request.is_modern() && !self.sends_headers;
        headers::check(sent, &headers::of(&request.message, schema), require_all)
    }

    /// Refuses `request`. In monitor mode, it logs the refusal and forwards the request anyway.
    pub(super) fn refuse_or_log(&mut self, request: Request, refusal: &Refusal) {
        if !self.settings.is_monitoring {
            return self.refuse(&request, refusal);
        }
        self.log(Verdict::Refused, request.subject(), Some(refusal));
        self.forward(request, None);
    }

    pub(super) fn refuse(&mut self, request: &Request, refusal: &Refusal) {
        self.log(Verdict::Refused, request.subject(), Some(refusal));
        self.error_to_client(&request.id.json, request.origin.exchange, refusal);
    }

    pub(super) fn forward(&mut self, request: Request, entry: Option<&Entry>) {
        let method = request.method();
        let limit =
            self.settings.rules.timeout.filter(|_| method == "tools/call" && !self.settings.is_monitoring);
        let uri = request.arguments().filter(|_| method == "resources/read").and_then(Node::as_str);
        let awaited = Awaited {
            method: method.to_owned(),
            name: request.name().map(str::to_owned),
            exchange: request.origin.exchange,
            progress_token: request.message.meta("progressToken").and_then(key_of),
            limit: limit.map(|seconds| (Instant::now(), Duration::from_secs(seconds.get().into()))),
            is_first_page: request.message.param("cursor").is_none(),
            notices: listing::part_of(method)
                .map_or(0, |part| locked(&self.shared).catalog.list(part).notices),
            call: request.is_modern().then(|| (request.digest(), request.approved.clone())),
            is_modern: request.is_modern(),
            output_schema: entry.and_then(|entry| entry.output_schema.clone()),
            is_page: uri.is_some_and(|uri| uri.starts_with(crate::results::PAGE_SCHEME)),
            note: None,
            sandboxed: None,
            id: Some(request.id.json),
        };
        self.awaited.insert(request.id.key, awaited);
        self.steps.push(Step::ToServer(Message {
            exchange: request.origin.exchange,
            ..self.for_server(request.message, entry.and_then(|entry| entry.schema.as_ref()))
        }));
    }
}

/// Returns the checked method that a lax server could take `method` for.
fn checked_method(method: &str) -> Option<&'static str> {
    CHECKED_METHODS.iter().map(|(known, _)| *known).find(|known| known.eq_ignore_ascii_case(method.trim()))
}

/// Whether the client can show an elicitation form. An empty `elicitation` capability means that it can.
fn shows_forms(capabilities: Option<&Node>) -> bool {
    capabilities
        .and_then(|all| all.get("elicitation"))
        .is_some_and(|modes| modes.get("form").is_some() || modes.get("url").is_none())
}
