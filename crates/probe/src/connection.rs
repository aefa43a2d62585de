//! Sends MCP requests to the server under test.
//!
//! There is one `Connection` for a run, and it logs every exchange. A `Conversation` is one MCP session on it, in one protocol
//! variant. Building a request and sending it are separate steps, so that a probe can alter it.

use std::cell::RefCell;
use std::time::Duration;

use crate::answer::Answer;
use crate::content::answers;
use crate::credentials::RequestDefaults;
use crate::judge::{Check, ExchangeRef};
use crate::secrets::Secrets;
use crate::settings::Settings;
use crate::target::{ProtocolVariant, Target};
use mcpwarrant_model::{Cause, Gap};
use mcpwarrant_wire::web::{Params, Reach, Request, Response, Stream, Web};
use mcpwarrant_wire::{LEGACY, Options, Stdio, legacy_params, mirror, modern_meta};
use serde_json::{Value, json};
use tokio::time::{Instant, timeout, timeout_at};

pub(crate) const SESSION: &str = "mcp-session-id";
pub(crate) const VERSION: &str = "mcp-protocol-version";
/// The stand-in for an HTTP method in a request that goes to a process.
pub(crate) const STDIN: &str = "STDIN";
/// How long a late answer to an earlier message may take.
const LATE_ANSWER_TIMEOUT: Duration = Duration::from_millis(150);
const MAX_SERVER_REQUESTS: usize = 16;

pub(crate) const NO_STATE: &str =
    "this probe creates or ends a client, a grant or a session: pass --allow-state";

pub(crate) struct Connection<'a> {
    pub settings: &'a Settings,
    pub target: &'a Target,
    pub web: Web,
    pub secrets: Secrets,
    /// The requests that end the sessions that the current probe has left open.
    pub cleanup_requests: RefCell<Vec<Request>>,
}

impl<'a> Connection<'a> {
    pub(crate) fn new(settings: &'a Settings, target: &'a Target, reach: Reach, secrets: Secrets) -> Self {
        let web = Web::new(reach, settings.timeout, settings.gap);
        Self { settings, target, web, secrets, cleanup_requests: RefCell::default() }
    }

    pub(crate) fn may_change_state(&self) -> Result<(), Check> {
        if self.settings.allows_state { Ok(()) } else { Err(Check::not_tested(NO_STATE)) }
    }

    pub(crate) async fn end_sessions(&self) {
        for request in self.cleanup_requests.take() {
            self.web.send(request).await;
        }
    }
}

pub(crate) struct Conversation<'a> {
    connection: &'a Connection<'a>,
    pub variant: ProtocolVariant,
    pub defaults: RequestDefaults,
    pub session: Option<String>,
    channel: Channel,
    last_id: u64,
}

/// Where answers arrive: in the response to each POST, on an HTTP+SSE stream, or on a process's stdout.
enum Channel {
    Posts,
    Events(Box<Stream>),
    Pipe(Box<Stdio>),
}

impl Channel {
    async fn next(&mut self) -> Result<String, Gap> {
        match self {
            Self::Posts => Err(closed()),
            Self::Events(stream) => stream.next().await.map(|(_, data)| data).ok_or_else(closed),
            Self::Pipe(pipe) => pipe.receive().await,
        }
    }
}

fn closed() -> Gap {
    Gap::failed(Cause::ProtocolError, "it closed its stream before answering")
}

fn late() -> Gap {
    Gap::failed(Cause::TimedOut, "it did not answer in time")
}

/// A log line in JSON may have an `error` too.
fn is_answer(text: &str) -> bool {
    answers(text).iter().any(|answer| answer.get("jsonrpc").is_some())
}

/// Puts the capabilities and the client name of `defaults` into `greeting`, under these two keys.
fn introduce(defaults: &RequestDefaults, greeting: &mut Value, capabilities: &str, identity: &str) {
    defaults.capabilities.iter().for_each(|declared| greeting[capabilities] = declared.clone());
    defaults.client_name.iter().for_each(|name| greeting[identity]["name"] = name.clone().into());
}

impl<'a> Conversation<'a> {
    /// Makes a conversation that skips the handshake.
    pub(crate) fn unopened(
        connection: &'a Connection<'a>,
        variant: &ProtocolVariant,
        defaults: &RequestDefaults,
    ) -> Self {
        let (variant, defaults) = (variant.clone(), defaults.clone());
        Self { connection, variant, defaults, session: None, channel: Channel::Posts, last_id: 0 }
    }

    /// Starts a conversation with the variant's handshake. The error is the exchange in which it was refused.
    pub(crate) async fn open(
        connection: &'a Connection<'a>,
        variant: &ProtocolVariant,
        defaults: &RequestDefaults,
    ) -> Result<Self, ExchangeRef> {
        let mut conversation = Self::unopened(connection, variant, defaults);
        if let Some(process) = &connection.target.process {
            let pipe = Stdio::start(process)
                .map_err(|gap| connection.web.record(Request::new(STDIN, &variant.url), Err(gap)))?;
            conversation.channel = Channel::Pipe(Box::new(pipe));
        } else if variant.is_sse {
            conversation.follow_endpoint().await?;
        }
        if !variant.is_modern() {
            conversation.initialize().await?;
        }
        Ok(conversation)
    }

    async fn follow_endpoint(&mut self) -> Result<(), ExchangeRef> {
        let (exchange, stream) = self.connection.web.listen(self.bare("GET")).await;
        let mut stream = stream.filter(|_| exchange.is_success()).ok_or_else(|| exchange.clone())?;
        let limit = self.connection.settings.timeout.min(Duration::from_secs(5));
        let event = timeout(limit, stream.next()).await.ok().flatten();
        let endpoint = event
            .filter(|(kind, _)| kind == "endpoint")
            .and_then(|(_, data)| self.variant.url.join(data.trim()).ok());
        let endpoint = endpoint.filter(|url| url.origin() == self.variant.url.origin()).ok_or(exchange)?;
        let values = Params::in_url(&endpoint).0.into_iter().map(|(_, value)| value);
        let added = endpoint
            .path()
            .split('/')
            .filter(|part| part.len() > 12 && !self.variant.url.path().contains(part));
        self.session = values.chain(added.map(str::to_owned)).max_by_key(String::len);
        self.session.iter().for_each(|id| self.connection.secrets.keep_if_room("SESSION", id));
        (self.variant.url, self.channel) = (endpoint, Channel::Events(Box::new(stream)));
        Ok(())
    }

    async fn initialize(&mut self) -> Result<(), ExchangeRef> {
        let mut params = legacy_params(plain_client());
        params["protocolVersion"] = self.variant.revision.into();
        introduce(&self.defaults, &mut params, "capabilities", "clientInfo");
        let request = self.request("initialize", params).without(VERSION);
        let exchange = self.send(request).await;
        let result = exchange.result().ok_or_else(|| exchange.clone())?;
        self.variant.revision = LEGACY
            .into_iter()
            .find(|known| result["protocolVersion"] == *known)
            .unwrap_or(self.variant.revision);
        if let Some(session) = exchange.header(SESSION) {
            self.session = Some(session.to_owned());
        }
        let notice = self.request_for(&json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
        self.deliver(&notice).await;
        Ok(())
    }

    pub(crate) fn envelope(&mut self, method: &str, mut params: Value) -> Value {
        self.last_id += 1;
        if self.variant.is_modern() {
            params["_meta"] = modern_meta(plain_client());
            let keys =
                ["clientCapabilities", "clientInfo"].map(|key| format!("io.modelcontextprotocol/{key}"));
            introduce(&self.defaults, &mut params["_meta"], &keys[0], &keys[1]);
        }
        json!({"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params})
    }

    pub(crate) fn request(&mut self, method: &str, params: Value) -> Request {
        let envelope = self.envelope(method, params);
        self.request_for(&envelope)
    }

    pub(crate) fn list_request(&mut self) -> Request {
        self.request(self.variant.method, json!({}))
    }

    /// Builds the request that carries `message`, with the headers that go with it.
    pub(crate) fn request_for(&self, message: &Value) -> Request {
        if self.connection.target.process.is_some() {
            return Request { body: message.to_string(), ..Request::new(STDIN, &self.variant.url) };
        }
        let mut request = Request { body: message.to_string(), ..self.bare("POST") }
            .with("content-type", "application/json")
            .with("accept", "application/json, text/event-stream");
        if self.variant.is_modern() {
            let method = message["method"].as_str().unwrap_or(self.variant.method);
            request.headers.extend(mirror::request(method, &message["params"]));
        }
        request
    }

    /// Builds a request with the conversation's headers and no body.
    pub(crate) fn bare(&self, method: &'static str) -> Request {
        let RequestDefaults { headers, query, .. } = &self.defaults;
        let url =
            if query.0.is_empty() { self.variant.url.clone() } else { query.added_to(&self.variant.url) };
        let mut request = Request { headers: headers.clone(), ..Request::new(method, &url) }
            .with("accept", "text/event-stream");
        if !self.variant.is_sse {
            request = self.session.iter().fold(request, |request, session| request.with(SESSION, session));
            if self.variant.revision >= "2025-06-18" {
                request = request.with(VERSION, self.variant.revision);
            }
        }
        request
    }

    pub(crate) async fn list(&mut self) -> ExchangeRef {
        let request = self.list_request();
        self.send(request).await
    }

    pub(crate) async fn send(&mut self, request: Request) -> ExchangeRef {
        if let Some(whole) = self.deliver(&request).await {
            return whole;
        }
        let answer = self.next_answer(Instant::now() + self.connection.settings.timeout).await;
        self.record(request, answer)
    }

    /// Sends a request, and declines each request that the server makes meanwhile. Returns those requests too.
    pub(crate) async fn send_and_decline(&mut self, request: Request) -> (ExchangeRef, Vec<Value>) {
        let (web, mut asked) = (&self.connection.web, Vec::new());
        let (head, mut own_stream) = match self.channel {
            Channel::Posts => match web.listen(request.clone()).await {
                (whole, None) => return (whole, asked),
                (head, stream) => (Some(head), stream),
            },
            _ => match self.deliver(&request).await {
                Some(whole) => return (whole, asked),
                None => (None, None),
            },
        };
        let deadline = Instant::now() + self.connection.settings.timeout;
        let body = loop {
            let next = async {
                match &mut own_stream {
                    Some(stream) => stream.next().await.map(|(_, data)| data).ok_or_else(closed),
                    None => self.channel.next().await,
                }
            };
            let text = match timeout_at(deadline, next).await {
                Ok(Ok(text)) if Instant::now() < deadline => text,
                Ok(Err(gap)) => break Err(gap),
                _ => break Err(late()),
            };
            let message: Value = text.parse().unwrap_or_default();
            if let Some(method) = message["method"].as_str().filter(|_| !message["id"].is_null()) {
                let (key, value) = match method {
                    "ping" => ("result", json!({})),
                    "roots/list" => ("result", json!({"roots": []})),
                    "elicitation/create" => ("result", json!({"action": "decline"})),
                    _ => ("error", json!({"code": -32601, "message": "declined"})),
                };
                self.deliver(&self.request_for(&json!({"jsonrpc": "2.0", "id": message["id"], key: value})))
                    .await;
                asked.extend((method != "ping" && asked.len() < MAX_SERVER_REQUESTS).then_some(message));
            } else if is_answer(&text) {
                break Ok(text);
            }
        };
        match head {
            Some(head) => (web.complete(&head, body, own_stream).await, asked),
            None => (self.record(request, body), asked),
        }
    }

    /// Returns the stream on which a legacy server sends notifications. Over HTTP+SSE it also carries the answers, so
    /// the conversation cannot go on afterwards.
    pub(crate) async fn notifications(&mut self) -> Option<Stream> {
        match std::mem::replace(&mut self.channel, Channel::Posts) {
            Channel::Events(stream) => Some(*stream),
            Channel::Posts => self.connection.web.listen(self.bare("GET")).await.1,
            Channel::Pipe(_) => None,
        }
    }

    /// Sends a request that may never be answered, followed by a valid one. Returns both exchanges.
    pub(crate) async fn send_unanswerable(&mut self, request: Request) -> (ExchangeRef, ExchangeRef) {
        if let Some(whole) = self.deliver(&request).await {
            return (whole, self.list().await);
        }
        let fence = self.list_request();
        let mut after = self.deliver(&fence).await;
        let (mut body, mut deadline) = (String::new(), Instant::now() + self.connection.settings.timeout);
        while after.is_none() || body.is_empty() {
            match self.next_answer(deadline).await {
                Ok(text) if answers(&text).iter().all(|answer| answer["id"] != self.last_id) => body = text,
                answer if after.is_none() => {
                    (after, deadline) =
                        (Some(self.record(fence.clone(), answer)), Instant::now() + LATE_ANSWER_TIMEOUT);
                }
                _ => break,
            }
        }
        let attempt = self.record(request, Ok(body));
        (attempt.clone(), after.unwrap_or(attempt))
    }

    /// Sends a request. Returns `None` if the answer will arrive on the channel instead.
    async fn deliver(&mut self, request: &Request) -> Option<ExchangeRef> {
        match &mut self.channel {
            Channel::Posts => Some(self.connection.web.send(request.clone()).await),
            Channel::Events(_) => Some(self.connection.web.send(request.clone()).await)
                .filter(|exchange| !exchange.is_success()),
            Channel::Pipe(pipe) => {
                let _ = timeout(self.connection.settings.timeout, pipe.send(&request.body)).await;
                None
            }
        }
    }

    async fn next_answer(&mut self, deadline: Instant) -> Result<String, Gap> {
        while Instant::now() < deadline {
            let Ok(text) = timeout_at(deadline, self.channel.next()).await else { break };
            if let Some(text) = Some(text?).filter(|text| is_answer(text)) {
                return Ok(text);
            }
        }
        Err(late())
    }

    fn record(&self, request: Request, body: Result<String, Gap>) -> ExchangeRef {
        self.connection.web.record(request, body.map(|body| Response { body, ..Response::default() }))
    }

    /// Returns the request that ends the session, if there is a session to end.
    pub(crate) fn cleanup_request(&self) -> Option<Request> {
        (matches!(self.channel, Channel::Posts) && !self.variant.is_sse && self.session.is_some())
            .then(|| self.bare("DELETE"))
    }

    /// Ends the session or the process.
    pub(crate) async fn close(mut self) {
        if let Some(request) = self.cleanup_request() {
            self.connection.web.send(request).await;
        } else if let Channel::Pipe(pipe) = &mut self.channel {
            pipe.close().await;
        }
    }
}

/// A probe declares a capability only where it tests one.
fn plain_client() -> Options {
    Options { capabilities: &[], ..Options::new(Duration::ZERO) }
}
