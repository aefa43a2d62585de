//! One conversation with the server, in one way of speaking. Its requests can be altered before they are sent.

use std::time::Duration;

use mcpwarrant_model::{Cause, Gap};
use mcpwarrant_wire::web::{Params, Request, Response, Stream};
use mcpwarrant_wire::{LEGACY, MODERN, Options, Stdio, legacy_params, mirror, modern_meta};
use serde_json::{Value, json};
use tokio::time::{Instant, timeout, timeout_at};
use url::Url;

use crate::answer::{self, Answer};
use crate::judge::Seen;
use crate::run::Run;

pub(crate) const SESSION: &str = "mcp-session-id";
pub(crate) const VERSION: &str = "mcp-protocol-version";
/// The method of a request that goes to a process.
pub(crate) const STDIN: &str = "STDIN";
/// How long a late answer to an earlier message may take.
const GRACE: Duration = Duration::from_millis(150);
const MOST_ASKED: usize = 16;

#[derive(Clone, Debug)]
pub(crate) struct Way {
    pub revision: &'static str,
    pub is_sse: bool,
    pub url: Url,
    /// The list that it offers.
    pub method: &'static str,
}

/// What every request of a conversation carries.
#[derive(Clone, Default)]
pub(crate) struct Dress {
    pub headers: Vec<(String, String)>,
    pub query: Params,
    /// The client's capabilities, where it declares any.
    pub offers: Option<Value>,
    /// The client's name, where it is not ours.
    pub alias: Option<String>,
}

pub(crate) struct Link<'a> {
    run: &'a Run,
    pub way: Way,
    pub dress: Dress,
    pub session: Option<String>,
    channel: Channel,
    last_id: u64,
}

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
    answer::answers(text).iter().any(|answer| answer.get("jsonrpc").is_some())
}

impl Way {
    pub(crate) fn is_modern(&self) -> bool {
        self.revision == MODERN
    }
}

impl Dress {
    pub(crate) fn with(mut self, name: &str, value: &str) -> Self {
        self.headers.retain(|(known, _)| known != name);
        self.headers.push((name.to_owned(), value.to_owned()));
        self
    }

    pub(crate) fn token(&self) -> Option<&str> {
        let (scheme, token) =
            self.headers.iter().find(|(name, _)| name == "authorization")?.1.split_once(' ')?;
        scheme.eq_ignore_ascii_case("bearer").then_some(token)
    }

    /// Changes the client's two members of `greeting`.
    fn introduce(&self, greeting: &mut Value, capabilities: &str, identity: &str) {
        self.offers.iter().for_each(|offers| greeting[capabilities] = offers.clone());
        self.alias.iter().for_each(|alias| greeting[identity]["name"] = alias.clone().into());
    }

    fn request(&self, method: &'static str, url: &Url) -> Request {
        let url = if self.query.0.is_empty() { url.clone() } else { self.query.added_to(url) };
        Request { headers: self.headers.clone(), ..Request::new(method, &url) }
    }
}

impl<'a> Link<'a> {
    /// For a request that skips the opening.
    pub(crate) fn unopened(run: &'a Run, way: &Way, dress: &Dress) -> Self {
        Self {
            run,
            way: way.clone(),
            dress: dress.clone(),
            session: None,
            channel: Channel::Posts,
            last_id: 0,
        }
    }

    /// The error is the exchange in which it was refused.
    pub(crate) async fn open(run: &'a Run, way: &Way, dress: &Dress) -> Result<Self, Seen> {
        let mut link = Self::unopened(run, way, dress);
        if let Some(process) = &run.process {
            let pipe = Stdio::start(process)
                .map_err(|gap| run.web.record(Request::new(STDIN, &way.url), Err(gap)))?;
            link.channel = Channel::Pipe(Box::new(pipe));
        } else if way.is_sse {
            link.follow_endpoint().await?;
        }
        if !way.is_modern() {
            link.initialize().await?;
        }
        Ok(link)
    }

    async fn follow_endpoint(&mut self) -> Result<(), Seen> {
        let (exchange, stream) = self.run.web.listen(self.bare("GET")).await;
        let mut stream = stream.filter(|_| exchange.is_success()).ok_or_else(|| exchange.clone())?;
        let event = timeout(self.run.settings.timeout.min(Duration::from_secs(5)), stream.next())
            .await
            .ok()
            .flatten();
        let endpoint = event
            .filter(|(kind, _)| kind == "endpoint")
            .and_then(|(_, data)| self.way.url.join(data.trim()).ok());
        let endpoint = endpoint.filter(|url| url.origin() == self.way.url.origin()).ok_or(exchange)?;
        let values = Params::in_url(&endpoint).0.into_iter().map(|(_, value)| value);
        let segments = endpoint
            .path()
            .split('/')
            .filter(|segment| !self.way.url.path().contains(segment))
            .map(str::to_owned);
        self.session = values.chain(segments.filter(|segment| segment.len() > 12)).max_by_key(String::len);
        self.session.iter().for_each(|id| self.run.vault.keep_if_room("SESSION", id));
        (self.way.url, self.channel) = (endpoint, Channel::Events(Box::new(stream)));
        Ok(())
    }

    async fn initialize(&mut self) -> Result<(), Seen> {
        let mut params = legacy_params(plain_client());
        params["protocolVersion"] = self.way.revision.into();
        self.dress.introduce(&mut params, "capabilities", "clientInfo");
        let request = self.request("initialize", params).without(VERSION);
        let exchange = self.send(request).await;
        let result = exchange.result().ok_or_else(|| exchange.clone())?;
        self.way.revision =
            LEGACY.into_iter().find(|known| result["protocolVersion"] == *known).unwrap_or(self.way.revision);
        if let Some(session) = exchange.header(SESSION) {
            self.session = Some(session.to_owned());
        }
        let notice = self.carrying(&json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
        self.deliver(&notice).await;
        Ok(())
    }

    pub(crate) fn envelope(&mut self, method: &str, mut params: Value) -> Value {
        self.last_id += 1;
        if self.way.is_modern() {
            params["_meta"] = modern_meta(plain_client());
            let keys =
                ["clientCapabilities", "clientInfo"].map(|key| format!("io.modelcontextprotocol/{key}"));
            self.dress.introduce(&mut params["_meta"], &keys[0], &keys[1]);
        }
        json!({"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params})
    }

    pub(crate) fn request(&mut self, method: &str, params: Value) -> Request {
        let envelope = self.envelope(method, params);
        self.carrying(&envelope)
    }

    pub(crate) fn listing(&mut self) -> Request {
        self.request(self.way.method, json!({}))
    }

    /// With the headers that go with `message`.
    pub(crate) fn carrying(&self, message: &Value) -> Request {
        if self.run.process.is_some() {
            return Request { body: message.to_string(), ..Request::new(STDIN, &self.way.url) };
        }
        let mut request = Request { body: message.to_string(), ..self.bare("POST") }
            .with("content-type", "application/json")
            .with("accept", "application/json, text/event-stream");
        if self.way.is_modern() {
            let method = message["method"].as_str().unwrap_or(self.way.method);
            request.headers.extend(mirror::request(method, &message["params"]));
        }
        request
    }

    /// With no body.
    pub(crate) fn bare(&self, method: &'static str) -> Request {
        let mut request = self.dress.request(method, &self.way.url).with("accept", "text/event-stream");
        if !self.way.is_sse {
            request = self.session.iter().fold(request, |request, session| request.with(SESSION, session));
            if self.way.revision >= "2025-06-18" {
                request = request.with(VERSION, self.way.revision);
            }
        }
        request
    }

    pub(crate) async fn list(&mut self) -> Seen {
        let request = self.listing();
        self.send(request).await
    }

    pub(crate) async fn send(&mut self, request: Request) -> Seen {
        if let Some(whole) = self.deliver(&request).await {
            return whole;
        }
        let answer = self.next_answer(Instant::now() + self.run.settings.timeout).await;
        self.record(request, answer)
    }

    /// Sends a request, and declines each that the server makes in the meantime. Returns those too.
    pub(crate) async fn converse(&mut self, request: Request) -> (Seen, Vec<Value>) {
        let (web, mut asked) = (&self.run.web, Vec::new());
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
        let deadline = Instant::now() + self.run.settings.timeout;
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
                self.deliver(&self.carrying(&json!({"jsonrpc": "2.0", "id": message["id"], key: value})))
                    .await;
                asked.extend((method != "ping" && asked.len() < MOST_ASKED).then_some(message));
            } else if is_answer(&text) {
                break Ok(text);
            }
        };
        (
            if let Some(head) = head {
                web.complete(&head, body, own_stream).await
            } else {
                self.record(request, body)
            },
            asked,
        )
    }

    /// The stream on which a legacy server says what nobody asked for. Over HTTP+SSE it is the only one.
    pub(crate) async fn notices(&mut self) -> Option<Stream> {
        match std::mem::replace(&mut self.channel, Channel::Posts) {
            Channel::Events(stream) => Some(*stream),
            Channel::Posts => self.run.web.listen(self.bare("GET")).await.1,
            Channel::Pipe(_) => None,
        }
    }

    /// Sends what may never be answered, then a valid request. Returns both exchanges.
    pub(crate) async fn send_odd(&mut self, request: Request) -> (Seen, Seen) {
        if let Some(whole) = self.deliver(&request).await {
            return (whole, self.list().await);
        }
        let fence = self.listing();
        let mut after = self.deliver(&fence).await;
        let (mut body, mut deadline) = (String::new(), Instant::now() + self.run.settings.timeout);
        while after.is_none() || body.is_empty() {
            match self.next_answer(deadline).await {
                Ok(text) if answer::answers(&text).iter().all(|answer| answer["id"] != self.last_id) => {
                    body = text
                }
                answer if after.is_none() => {
                    (after, deadline) = (Some(self.record(fence.clone(), answer)), Instant::now() + GRACE);
                }
                _ => break,
            }
        }
        let attempt = self.record(request, Ok(body));
        (attempt.clone(), after.unwrap_or(attempt))
    }

    /// `None` if the answer is still to come over the channel.
    async fn deliver(&mut self, request: &Request) -> Option<Seen> {
        match &mut self.channel {
            Channel::Posts => Some(self.run.web.send(request.clone()).await),
            Channel::Events(_) => {
                Some(self.run.web.send(request.clone()).await).filter(|exchange| !exchange.is_success())
            }
            Channel::Pipe(pipe) => {
                let _ = timeout(self.run.settings.timeout, pipe.send(&request.body)).await;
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

    fn record(&self, request: Request, body: Result<String, Gap>) -> Seen {
        self.run.web.record(request, body.map(|body| Response { body, ..Response::default() }))
    }

    /// The request that would end its session.
    pub(crate) fn farewell(&self) -> Option<Request> {
        (matches!(self.channel, Channel::Posts) && !self.way.is_sse && self.session.is_some())
            .then(|| self.bare("DELETE"))
    }

    /// Ends its session, which is ours to clean up.
    pub(crate) async fn close(mut self) {
        if let Some(request) = self.farewell() {
            self.run.web.send(request).await;
        } else if let Channel::Pipe(pipe) = &mut self.channel {
            pipe.close().await;
        }
    }
}

/// A probe declares a capability only where it tests one.
fn plain_client() -> Options {
    Options { capabilities: &[], ..Options::new(Duration::ZERO) }
}
