//! Makes the decisions for one session. `client` and `server` handle each side's messages, `calls` decides whether a
//! call may go ahead, `listing` keeps the catalog current, `asking` gets the user's approval, `rules`
//! follows changes to the policy, and `sandboxed` reports what the server's sandbox has refused.

mod asking;
mod calls;
mod client;
#[cfg(feature = "proxy")]
mod for_proxy;
mod listing;
mod rules;
mod sandboxed;
mod server;

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use mcpwarrant_model::{Part, Redactor};
use mcpwarrant_policy::secrets_worth_hiding;

#[cfg(feature = "proxy")]
pub(crate) use asking::approval;

use crate::catalog::Catalog;
use crate::headers::{self, Headers};
use crate::message::{Id, Parsed, VERSION_KEY, quoted};
use crate::provenance::{Conversation, Note};
use crate::record::Subject;
use crate::refusal::Refusal;
use crate::{Record, Settings, Verdict, locked};

/// One thing that the caller must do. Carry the steps out in order.
#[derive(Debug)]
#[non_exhaustive]
pub enum Step {
    ToServer(Message),
    ToClient(Message),
    /// Ask the user, and give the answer to [`Guard::answer`].
    Ask(Question),
    Log(Record),
}

/// One JSON-RPC message, with no line break in it.
#[derive(Debug, Default)]
#[cfg_attr(not(feature = "proxy"), allow(dead_code, reason = "only the proxy reads how to route it"))]
pub struct Message {
    pub(crate) text: String,
    /// The client's HTTP request that it belongs to.
    pub(crate) exchange: Option<ExchangeId>,
    /// Whether it is the response that ends that HTTP request.
    pub(crate) is_last: bool,
    /// The error code, if it is an error.
    pub(crate) code: Option<i64>,
    /// The key of its id, if the server must answer it.
    pub(crate) awaited: Option<String>,
    /// The key of the request that it cancels.
    pub(crate) cancels: Option<String>,
    pub(crate) method: Option<String>,
    pub(crate) is_modern: bool,
    /// The headers to send with it over HTTP.
    pub(crate) headers: Headers,
}

impl Message {
    pub fn text(&self) -> &str {
        &self.text
    }
}

/// A call that needs the user's approval.
#[derive(Clone, Debug, serde::Serialize)]
#[non_exhaustive]
pub struct Question {
    pub ticket: String,
    pub server: String,
    /// The name of the tool or the prompt.
    pub name: String,
    /// The question, which says why the call needs approval.
    pub text: String,
    /// The arguments, one on each line, with secrets masked and long values shortened.
    pub arguments: String,
    /// The addresses, people or objects that an [`Answer`](crate::Answer) for longer than this call would approve.
    pub targets: Vec<String>,
}

type Checks = Vec<&'static str>;

/// The note that a request's result will be added to, and the conversation in which the request was sent.
type PendingNote = (Note, Arc<dyn Conversation>);

/// Identifies one HTTP request from the client.
pub(crate) type ExchangeId = u64;

/// The HTTP request that a client's message came in, if it came over HTTP.
#[derive(Default)]
pub(crate) struct HttpOrigin {
    pub exchange: Option<ExchangeId>,
    pub headers: Option<Headers>,
}

/// A request from the client that has not been forwarded yet.
struct Request {
    message: Parsed,
    id: Id,
    origin: HttpOrigin,
    /// Whether it has already waited for the guard to list the catalog.
    has_waited: bool,
    /// The checks that the user has overruled for it, or is being asked to.
    approved: Checks,
    /// The targets that the user is being asked about.
    targets: Vec<String>,
}

/// A request that the server has yet to answer.
#[derive(Default)]
struct Awaited {
    /// The id as the client wrote it. It is `None` for the guard's own requests.
    id: Option<String>,
    method: String,
    name: Option<String>,
    exchange: Option<ExchangeId>,
    progress_token: Option<String>,
    limit: Option<(Instant, Duration)>,
    is_first_page: bool,
    /// How many `list_changed` notifications had arrived when it was sent.
    notices: u64,
    /// The digest that identifies the call in its next round of input, and the checks that the user overruled.
    call: Option<(String, Checks)>,
    is_modern: bool,
    output_schema: Option<crate::results::OutputSchema>,
    /// Whether it reads the page of an MCP App.
    is_page: bool,
    note: Option<PendingNote>,
    sandboxed: Option<sandboxed::SandboxedCall>,
}

/// The state that all sessions with one server share.
struct SharedState {
    /// The latest settings, which each session takes over at its next request.
    settings: Arc<Settings>,
    catalog: Catalog,
    /// The tokens of the stored login.
    #[cfg(feature = "proxy")]
    tokens: Vec<String>,
    /// Masks anything that may be a secret, in text that the guard writes.
    redactor: Arc<Redactor>,
    /// Finds the user's known secrets in messages that pass through.
    credentials: Arc<Redactor>,
    /// The digests of the secrets that the agent has written into local files.
    written: VecDeque<String>,
    calls: calls::CallRate,
    tickets: VecDeque<asking::Ticket>,
    /// The forwarded calls for which the server has asked for more input.
    rounds: VecDeque<(String, Checks)>,
    has_checked_names: bool,
    /// Each call that a confined server is working on holds a copy of this.
    open_calls: Arc<()>,
    logged_refusals: HashSet<String>,
}

/// Decides on each message of one session.
pub struct Guard {
    settings: Arc<Settings>,
    shared: Arc<Mutex<SharedState>>,
    /// Whether the server is reached over HTTP.
    pub(crate) sends_headers: bool,
    /// The revision that `initialize` settled on.
    revision: Option<String>,
    can_elicit: bool,
    /// Whether the client renders the pages of apps.
    shows_apps: bool,
    /// The `_meta` for the guard's own requests, if the client uses the modern, stateless protocol.
    meta: Option<String>,
    awaited: HashMap<String, Awaited>,
    /// The requests that wait for the guard to list the catalog.
    held: Vec<Request>,
    /// The requests that wait for the user's approval, by ticket.
    asked: HashMap<String, Request>,
    listings: HashMap<Part, listing::Listing>,
    /// Whether a `list_changed` may start a listing. Each client request allows one, which prevents an endless loop.
    follows_notices: bool,
    steps: Vec<Step>,
}

impl Guard {
    pub fn new(settings: Settings) -> Self {
        let (redactor, credentials) = redactors(&settings, &[]);
        let settings = Arc::new(settings);
        let shared = SharedState {
            settings: settings.clone(),
            catalog: Catalog::new(&settings),
            #[cfg(feature = "proxy")]
            tokens: Vec::new(),
            redactor,
            credentials,
            written: VecDeque::new(),
            calls: calls::CallRate::default(),
            tickets: VecDeque::new(),
            rounds: VecDeque::new(),
            has_checked_names: false,
            open_calls: Arc::new(()),
            logged_refusals: HashSet::new(),
        };
        Self::with(settings, Arc::new(Mutex::new(shared)))
    }

    fn with(settings: Arc<Settings>, shared: Arc<Mutex<SharedState>>) -> Self {
        Self {
            settings,
            shared,
            sends_headers: false,
            revision: None,
            can_elicit: false,
            shows_apps: false,
            meta: None,
            awaited: HashMap::new(),
            held: Vec::new(),
            asked: HashMap::new(),
            listings: HashMap::new(),
            follows_notices: false,
            steps: Vec::new(),
        }
    }

    /// Makes a guard for another session with the same server. The two share the catalog and the rate limit.
    pub fn another_session(&self) -> Self {
        Self { sends_headers: self.sends_headers, ..Self::with(self.settings.clone(), self.shared.clone()) }
    }

    pub fn client_sent(&mut self, message: impl Into<String>) -> Vec<Step> {
        self.parsed(Parsed::new(message.into()), HttpOrigin::default())
    }

    pub fn server_sent(&mut self, message: impl Into<String>) -> Vec<Step> {
        self.answered(message.into(), None)
    }

    /// Answers each open request with an error. `cause` says what became of the server.
    pub fn server_failed(&mut self, cause: &str) -> Vec<Step> {
        self.fail_all(&Refusal::unavailable(cause))
    }

    /// Ends the requests that have run out of time. Call it a few times a second.
    pub fn tick(&mut self) -> Vec<Step> {
        self.follow_rules();
        self.look_at_sandbox(true);
        if let Some(refusal) = self.is_busy().then(|| self.cut_off_refusal()).flatten() {
            return self.fail_all(&refusal);
        }
        let late = self.awaited.iter().filter_map(|(key, awaited)| {
            let (_, limit) = awaited.limit.filter(|(sent, limit)| sent.elapsed() > *limit)?;
            let next = match awaited.id {
                Some(_) => format!("Try again, or raise {}", self.settings.key("timeout")),
                None => "Run `mcpwarrant doctor`".to_owned(),
            };
            let cause = format!("it did not answer `{}` within {} s", awaited.method, limit.as_secs_f64());
            Some((key.clone(), Refusal::new("timeout", cause, next)))
        });
        for (key, refusal) in late.collect::<Vec<_>>() {
            self.cancel_at_server(&key);
            self.fail(&key, &refusal);
        }
        self.take_steps()
    }

    fn take_steps(&mut self) -> Vec<Step> {
        std::mem::take(&mut self.steps)
    }

    pub(crate) fn is_busy(&self) -> bool {
        !self.awaited.is_empty() || !self.held.is_empty() || !self.asked.is_empty()
    }

    pub(crate) fn has_open(&self, key: &str) -> bool {
        self.awaited.contains_key(key)
            || self.held.iter().chain(self.asked.values()).any(|request| request.id.key == key)
    }

    pub(crate) fn redactor(&self) -> Arc<Redactor> {
        locked(&self.shared).redactor.clone()
    }

    /// Returns a refusal if the user has cut the server off. This applies in monitor mode too.
    pub(crate) fn cut_off_refusal(&self) -> Option<Refusal> {
        self.settings.machine.environment.is_cut_off().then(|| Refusal::cut_off(&self.settings.name))
    }

    pub(crate) fn fail_all(&mut self, refusal: &Refusal) -> Vec<Step> {
        for (ticket, request) in std::mem::take(&mut self.asked) {
            self.withdraw(&ticket, &request);
            self.refuse(&request, refusal);
        }
        for key in self.awaited.keys().cloned().collect::<Vec<_>>() {
            if refusal.check == "cut-off" {
                self.cancel_at_server(&key);
            }
            self.fail(&key, refusal);
        }
        self.take_steps()
    }

    /// Answers a request with an error on the server's behalf.
    fn fail(&mut self, key: &str, refusal: &Refusal) {
        let Some(awaited) = self.awaited.remove(key) else { return };
        self.log(Verdict::Failed, awaited.subject(), Some(refusal));
        match &awaited.id {
            Some(id) => self.error_to_client(id, awaited.exchange, refusal),
            None => self.listing_failed(&awaited, Err(refusal)),
        }
    }

    fn cancel_at_server(&mut self, key: &str) {
        let Some(awaited) = self.awaited.get(key) else { return };
        let id = awaited.id.clone().unwrap_or_else(|| quoted(key));
        let text = format!(
            r#"{{"jsonrpc":"2.0","method":"notifications/cancelled","params":{{"requestId":{id}}}}}"#
        );
        let (cancels, is_modern) = (Some(key.to_owned()), awaited.is_modern);
        self.steps.push(Step::ToServer(Message { cancels, is_modern, ..self.plain(text) }));
    }

    /// Makes a message for the server that expects no answer.
    fn plain(&self, text: String) -> Message {
        let revision = self.revision.iter().filter(|_| self.sends_headers);
        let headers = revision.map(|revision| (headers::VERSION.to_owned(), revision.clone()));
        Message { text, headers: headers.collect(), ..Message::default() }
    }

    fn for_server(&self, message: Parsed, schema: Option<&serde_json::Value>) -> Message {
        let is_modern = message.meta(VERSION_KEY).is_some();
        let mirrored = (is_modern && self.sends_headers).then(|| headers::of(&message, schema));
        let (method, awaited) =
            (message.method().map(str::to_owned), message.id().filter(|id| id.is_request).map(|id| id.key));
        let plain = self.plain(message.text);
        Message { method, awaited, is_modern, headers: mirrored.unwrap_or(plain.headers), ..plain }
    }

    fn error_to_client(&mut self, id: &str, exchange: Option<ExchangeId>, refusal: &Refusal) {
        let text = refusal.as_error(id, &self.redactor().clean(&refusal.words(&self.settings.name)));
        self.respond(text, exchange, Some(refusal.code()));
    }

    /// Sends the client a response, which ends its exchange. `code` is the error code, if it is an error.
    fn respond(&mut self, text: String, exchange: Option<ExchangeId>, code: Option<i64>) {
        self.steps.push(Step::ToClient(Message {
            text,
            exchange,
            is_last: true,
            code,
            ..Message::default()
        }));
    }

    /// Sends the client a notification or a request.
    fn notify(&mut self, text: String, exchange: Option<ExchangeId>) {
        self.steps.push(Step::ToClient(Message { text, exchange, ..Message::default() }));
    }

    fn error_to_server(&mut self, id: &str, refusal: &Refusal) {
        self.steps
            .push(Step::ToServer(self.plain(refusal.as_error(id, &refusal.words(&self.settings.name)))));
    }

    fn log(&mut self, verdict: Verdict, subject: Subject<'_>, why: Option<&Refusal>) {
        self.steps.push(Step::Log(Record::of(verdict, subject, why, &self.redactor(), &self.settings)));
    }
}

/// Returns the `redactor` and the `credentials` of [`SharedState`].
fn redactors(settings: &Settings, tokens: &[String]) -> (Arc<Redactor>, Arc<Redactor>) {
    let credentials = [&settings.machine.credentials, tokens].concat();
    let all = [&credentials[..], &settings.machine.secrets].concat();
    (Arc::new(secrets_worth_hiding(&all)), Arc::new(secrets_worth_hiding(&credentials)))
}

impl Awaited {
    fn subject(&self) -> Subject<'_> {
        Subject { method: Some(&self.method), name: self.name.as_deref(), arguments: None }
    }
}

impl Request {
    fn method(&self) -> &str {
        self.message.method().unwrap_or_default()
    }

    fn name(&self) -> Option<&str> {
        self.message.param("name")?.as_str()
    }

    /// Returns the data that the request sends: its arguments, or the URI of a resource.
    fn arguments(&self) -> Option<&mcpwarrant_model::Node> {
        self.message.param(if self.method().starts_with("resources/") { "uri" } else { "arguments" })
    }

    fn subject(&self) -> Subject<'_> {
        let arguments = self.arguments().map(|node| self.message.written(node));
        Subject { method: Some(self.method()), name: self.name(), arguments }
    }

    fn is_modern(&self) -> bool {
        self.message.meta(VERSION_KEY).is_some()
    }
}
