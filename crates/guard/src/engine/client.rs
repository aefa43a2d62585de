//! Takes the client's messages.

use std::time::{Duration, Instant};

use mcpwarrant_model::Node;

use super::calls::USES;
use super::{About, Arrival, Awaited, Exchange, Guard, Message, Request, Step, listing};
use crate::catalog::Entry;
use crate::message::{CAPABILITIES_KEY, Parsed, Unreadable, key_of};
use crate::refusal::Refusal;
use crate::{Verdict, headers, locked};

/// A client that never gets its answers must not fill our memory.
const MOST_OPEN: usize = 10_000;

impl Guard {
    pub(crate) fn arrived(&mut self, text: String, arrival: Arrival) -> Vec<Step> {
        self.parsed(Parsed::new(text), arrival)
    }

    pub(crate) fn parsed(&mut self, message: Result<Parsed, Box<Unreadable>>, arrival: Arrival) -> Vec<Step> {
        match message.map(|message| (message.id(), message)) {
            Err(unreadable) => self.unreadable(*unreadable, arrival.exchange),
            Ok((Some(id), message)) if id.is_request => {
                self.request(Request { message, id, arrival, has_waited: false, approved: Vec::new() })
            }
            Ok((Some(id), message)) if id.key.starts_with(super::asking::PREFIX) => {
                self.elicited(&id.key, &message)
            }
            Ok((_, message)) => self.notice(message, &arrival),
        }
        self.done()
    }

    fn unreadable(&mut self, Unreadable { text, refusal, ids }: Unreadable, exchange: Option<Exchange>) {
        self.log(Verdict::Refused, About::default(), Some(&refusal));
        if self.settings.only_records && !text.is_empty() && self.outage().is_none() {
            return self
                .steps
                .push(Step::ToServer(Message { exchange, ..self.plain(text.replace(['\n', '\r'], " ")) }));
        }
        let requests: Vec<_> = ids.iter().filter(|id| id.is_request).map(|id| &*id.json).collect();
        // The server waits on an answer that it will not get.
        ids.iter()
            .filter(|id| !id.is_request && !id.key.starts_with(super::asking::PREFIX))
            .for_each(|id| self.error_to_server(&id.json, &refusal));
        for id in if requests.is_empty() { vec!["null"] } else { requests } {
            self.error_to_client(id, exchange, &refusal);
        }
    }

    /// A notification, or an answer to the server.
    fn notice(&mut self, message: Parsed, arrival: &Arrival) {
        // Some servers run a call that has no id, and only keep the answer to themselves.
        let is_call = message
            .method()
            .is_some_and(|method| USES.iter().any(|(known, _)| known.eq_ignore_ascii_case(method.trim())));
        let ambiguity =
            is_call.then(|| Refusal::new("ambiguous", "a call has no id", "Send it as a request"));
        let mismatch = arrival
            .headers
            .as_ref()
            .and_then(|sent| headers::check(sent, &headers::of(&message, None), false).err());
        let fault = ambiguity.or(mismatch);
        if let Some(refusal) = &fault {
            self.log(Verdict::Refused, About { method: message.method(), ..About::default() }, Some(refusal));
        }
        if let Some(refusal) = fault.filter(|_| !self.settings.only_records).or_else(|| self.outage()) {
            return arrival
                .exchange
                .iter()
                .for_each(|exchange| self.error_to_client("null", Some(*exchange), &refusal));
        }
        let cancels = message
            .param("requestId")
            .filter(|_| message.method() == Some("notifications/cancelled"))
            .and_then(key_of);
        let was_modern = cancels.as_deref().and_then(|key| self.forget(key));
        let message = self.for_server(message, None);
        self.steps.push(Step::ToServer(Message {
            exchange: arrival.exchange,
            cancels,
            is_modern: was_modern.unwrap_or(message.is_modern),
            ..message
        }));
    }

    /// Stops waiting on a request of the client's. Tells whether it was modern, if the server had it.
    fn forget(&mut self, key: &str) -> Option<bool> {
        self.held.retain(|request| request.id.key != key);
        for (ticket, request) in self.asked.extract_if(|_, request| request.id.key == key).collect::<Vec<_>>()
        {
            self.withdraw(&ticket, &request);
        }
        self.awaited.remove(key).map(|awaited| awaited.is_modern)
    }

    /// The client has closed the exchange of a request, which in the modern era cancels it.
    pub(crate) fn abandon(&mut self, key: &str) -> Vec<Step> {
        self.cancel_at_server(key);
        self.forget(key);
        self.done()
    }

    fn request(&mut self, mut request: Request) {
        if let Some(refusal) = self.outage() {
            return self.refuse(&request, &refusal);
        }
        let method = request.method();
        let use_of = USES.iter().find(|(known, _)| known.eq_ignore_ascii_case(method.trim()));
        let faults = [
            (self.has_open(&request.id.key), "its id is that of a request that is still open"),
            (
                self.awaited.len() + self.held.len() + self.asked.len() >= MOST_OPEN,
                "too many requests are open",
            ),
            (use_of.is_some_and(|(known, _)| *known != method), "its method is misspelled"),
        ];
        let ambiguity = faults
            .into_iter()
            .find(|(is_so, _)| *is_so)
            .map(|(_, cause)| Refusal::new("ambiguous", cause, "Restart the server in your client"));
        if let Some(refusal) = ambiguity.or_else(|| self.check_headers(&request, None).err()) {
            return self.object(request, &refusal);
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
        if use_of.is_none() {
            return self.pass_on(request, None);
        }
        match self.redeem(&mut request) {
            Some(is_approved) => self.settle(request, is_approved),
            None => self.decide(request),
        }
    }

    fn note_capabilities(&mut self, capabilities: Option<&Node>) {
        self.can_elicit = shows_forms(capabilities);
        self.shows_pages =
            capabilities.and_then(|all| all.get("extensions")?.get("io.modelcontextprotocol/ui")).is_some();
    }

    pub(super) fn check_headers(
        &self,
        request: &Request,
        schema: Option<&serde_json::Value>,
    ) -> Result<(), Refusal> {
        let Some(sent) = &request.arrival.headers else { return Ok(()) };
        headers::check(
            sent,
            &headers::of(&request.message, schema),
            request.is_modern() && !self.sends_headers,
        )
    }

    /// Refuses it, or while monitoring only says so.
    pub(super) fn object(&mut self, request: Request, refusal: &Refusal) {
        if !self.settings.only_records {
            return self.refuse(&request, refusal);
        }
        self.log(Verdict::Refused, request.about(), Some(refusal));
        self.pass_on(request, None);
    }

    pub(super) fn refuse(&mut self, request: &Request, refusal: &Refusal) {
        self.log(Verdict::Refused, request.about(), Some(refusal));
        self.error_to_client(&request.id.json, request.arrival.exchange, refusal);
    }

    pub(super) fn pass_on(&mut self, request: Request, entry: Option<&Entry>) {
        let method = request.method();
        let limit =
            self.settings.rules.timeout.filter(|_| method == "tools/call" && !self.settings.only_records);
        let awaited = Awaited {
            method: method.to_owned(),
            name: request.name().map(str::to_owned),
            exchange: request.arrival.exchange,
            progress_token: request.message.meta("progressToken").and_then(key_of),
            limit: limit.map(|seconds| (Instant::now(), Duration::from_secs(seconds.get().into()))),
            is_first_page: request.message.param("cursor").is_none(),
            notices: listing::part_of(method).map_or(0, |part| locked(&self.ward).catalog.list(part).notices),
            call: request.is_modern().then(|| (request.digest(), request.approved.clone())),
            is_modern: request.is_modern(),
            output_schema: entry.and_then(|entry| entry.output_schema.clone()),
            is_page: method == "resources/read"
                && request
                    .arguments()
                    .and_then(|uri| uri.as_str())
                    .is_some_and(|uri| uri.starts_with(crate::results::PAGE_SCHEME)),
            id: Some(request.id.json),
        };
        self.awaited.insert(request.id.key, awaited);
        self.steps.push(Step::ToServer(Message {
            exchange: request.arrival.exchange,
            ..self.for_server(request.message, entry.and_then(|entry| entry.schema.as_ref()))
        }));
    }
}

/// An empty capability stands for forms.
fn shows_forms(capabilities: Option<&Node>) -> bool {
    capabilities
        .and_then(|all| all.get("elicitation"))
        .is_some_and(|modes| modes.get("form").is_some() || modes.get("url").is_none())
}
