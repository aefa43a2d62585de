//! One session's decisions. `client` and `server` take its messages, `calls` decides what may be used,
//! `listing` keeps the catalog current, and `asking` gets the user's approval.

mod asking;
mod calls;
mod client;
mod listing;
mod server;

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use mcpwarrant_analysis::Screen;
use mcpwarrant_document::text::shorten;
use mcpwarrant_model::{Part, Redactor};
use mcpwarrant_policy::secrets_worth_hiding;

use crate::catalog::Catalog;
use crate::headers::{self, Headers};
use crate::message::{Id, Parsed, VERSION_KEY, quoted};
use crate::refusal::Refusal;
use crate::{Record, Settings, Verdict, locked};

/// What to do next. Carry them out in order.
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
pub struct Message {
    pub(crate) text: String,
    /// The client's exchange that it belongs to.
    pub(crate) exchange: Option<Exchange>,
    /// Whether it is the answer that ends that exchange.
    pub(crate) is_last: bool,
    /// The code, if it is an error.
    pub(crate) code: Option<i64>,
    /// The key of its id, if the server is to answer it.
    pub(crate) awaited: Option<String>,
    /// The key of the request that it cancels.
    pub(crate) cancels: Option<String>,
    pub(crate) method: Option<String>,
    pub(crate) is_modern: bool,
    /// Those that HTTP needs for it.
    pub(crate) headers: Headers,
}

impl Message {
    pub fn text(&self) -> &str {
        &self.text
    }
}

#[derive(Clone, Debug, serde::Serialize)]
#[non_exhaustive]
pub struct Question {
    pub ticket: String,
    pub server: String,
    /// The tool or the prompt.
    pub name: String,
    /// What is to be done, and why it needs approval.
    pub text: String,
    /// One value a line, masked, and cut short if it is long.
    pub arguments: String,
}

type Checks = Vec<&'static str>;

/// One HTTP request of the client's.
pub(crate) type Exchange = u64;

/// How a message of the client's arrived.
#[derive(Default)]
pub(crate) struct Arrival {
    pub exchange: Option<Exchange>,
    pub headers: Option<Headers>,
}

/// A request of the client's that has not gone on yet.
struct Request {
    message: Parsed,
    id: Id,
    arrival: Arrival,
    /// Whether the catalog has been listed for its sake.
    has_waited: bool,
    /// The checks that the user has overruled for it, or is being asked to.
    approved: Checks,
}

/// A request that the server has yet to answer.
#[derive(Default)]
struct Awaited {
    /// As the client wrote it. `None` for a request of our own.
    id: Option<String>,
    method: String,
    name: Option<String>,
    exchange: Option<Exchange>,
    progress_token: Option<String>,
    limit: Option<(Instant, Duration)>,
    is_first_page: bool,
    /// The count of change notices when it was sent.
    notices: u64,
    /// The digest by which its next round of input is known.
    call: Option<(String, Checks)>,
    is_modern: bool,
    output_schema: Option<crate::results::OutputSchema>,
    /// Whether it asks for the page of an app.
    is_page: bool,
}

/// What all sessions with one server share.
struct Ward {
    catalog: Catalog,
    screen: Screen,
    /// The tokens of the stored login.
    tokens: Vec<String>,
    /// For what we write: it masks whatever may be a secret.
    redactor: Arc<Redactor>,
    /// For what passes through us: it knows the user's certain secrets.
    credentials: Arc<Redactor>,
    /// The digests of the secrets that the agent has written into local files.
    written: VecDeque<String>,
    calls: calls::Rate,
    tickets: VecDeque<asking::Ticket>,
    /// The calls that were let through, and that the server wants more input for.
    rounds: VecDeque<(String, Checks)>,
    has_checked_names: bool,
}

/// Decides on each message of one session.
pub struct Guard {
    settings: Arc<Settings>,
    ward: Arc<Mutex<Ward>>,
    /// Whether the server is reached over HTTP.
    pub(crate) sends_headers: bool,
    /// The revision that `initialize` settled on.
    revision: Option<String>,
    can_elicit: bool,
    /// Whether the client renders the pages of apps.
    shows_pages: bool,
    /// The `_meta` for requests of our own, in the modern era.
    meta: Option<String>,
    awaited: HashMap<String, Awaited>,
    /// Requests that wait for a listing, and for the user.
    held: Vec<Request>,
    asked: HashMap<String, Request>,
    listings: HashMap<Part, listing::Listing>,
    /// Whether a change notice may cause a listing, which one that followed each listing would do for ever.
    follows_notices: bool,
    steps: Vec<Step>,
}

/// What a record is about.
#[derive(Clone, Copy, Default)]
struct About<'a> {
    method: Option<&'a str>,
    name: Option<&'a str>,
    arguments: Option<&'a str>,
}

impl Guard {
    pub fn new(settings: Settings) -> Self {
        let (redactor, credentials) = redactors(&settings, &[]);
        let ward = Ward {
            catalog: Catalog::new(&settings),
            screen: Screen::default(),
            tokens: Vec::new(),
            redactor,
            credentials,
            written: VecDeque::new(),
            calls: calls::Rate::default(),
            tickets: VecDeque::new(),
            rounds: VecDeque::new(),
            has_checked_names: false,
        };
        Self::with(Arc::new(settings), Arc::new(Mutex::new(ward)))
    }

    fn with(settings: Arc<Settings>, ward: Arc<Mutex<Ward>>) -> Self {
        Self {
            settings,
            ward,
            sends_headers: false,
            revision: None,
            can_elicit: false,
            shows_pages: false,
            meta: None,
            awaited: HashMap::new(),
            held: Vec::new(),
            asked: HashMap::new(),
            listings: HashMap::new(),
            follows_notices: false,
            steps: Vec::new(),
        }
    }

    /// A guard for one more session with the same server. The two share the catalog and the limits.
    pub fn another_session(&self) -> Self {
        Self { sends_headers: self.sends_headers, ..Self::with(self.settings.clone(), self.ward.clone()) }
    }

    pub fn client_sent(&mut self, message: impl Into<String>) -> Vec<Step> {
        self.arrived(message.into(), Arrival::default())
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
        if let Some(refusal) = self.is_busy().then(|| self.outage()).flatten() {
            return self.fail_all(&refusal);
        }
        let late = self.awaited.iter().filter_map(|(key, awaited)| {
            let (_, limit) = awaited.limit.filter(|(sent, limit)| sent.elapsed() > *limit)?;
            let next = if awaited.id.is_some() {
                format!("Try again, or raise {}", self.settings.key("timeout"))
            } else {
                "Run `mcpwarrant doctor`".to_owned()
            };
            Some((
                key.clone(),
                Refusal::new(
                    "timeout",
                    format!("it did not answer `{}` within {} s", awaited.method, limit.as_secs_f64()),
                    next,
                ),
            ))
        });
        for (key, refusal) in late.collect::<Vec<_>>() {
            self.cancel_at_server(&key);
            self.fail(&key, &refusal);
        }
        self.done()
    }

    fn done(&mut self) -> Vec<Step> {
        std::mem::take(&mut self.steps)
    }

    pub(crate) fn is_busy(&self) -> bool {
        !self.awaited.is_empty() || !self.held.is_empty() || !self.asked.is_empty()
    }

    /// Whether a request may yet go to the server, and whether an answer may yet come from it.
    pub(crate) fn is_waiting(&self) -> (bool, bool) {
        (
            !self.held.is_empty(),
            self.awaited
                .values()
                .any(|awaited| awaited.id.is_some() && awaited.method != "subscriptions/listen"),
        )
    }

    pub(crate) fn has_open(&self, key: &str) -> bool {
        self.awaited.contains_key(key)
            || self.held.iter().chain(self.asked.values()).any(|request| request.id.key == key)
    }

    pub(crate) fn conceal(&self, tokens: &[String]) {
        let ward = &mut *locked(&self.ward);
        ward.tokens.extend_from_slice(tokens);
        (ward.redactor, ward.credentials) = redactors(&self.settings, &ward.tokens);
    }

    /// The server may have restarted, so its lists are no longer known to be current.
    pub(crate) fn session_renewed(&self) {
        let catalog = &mut locked(&self.ward).catalog;
        Part::ALL.into_iter().for_each(|part| catalog.list(part).seen = None);
    }

    pub(crate) fn redactor(&self) -> Arc<Redactor> {
        locked(&self.ward).redactor.clone()
    }

    /// Why no message may pass at all. This holds while monitoring too.
    pub(crate) fn outage(&self) -> Option<Refusal> {
        let resume =
            || format!("Run `mcpwarrant guard resume {}` to let it through again", self.settings.name);
        let is_cut_off = self.settings.machine.surroundings.is_cut_off();
        is_cut_off.then(|| Refusal::new("cut-off", "this server has been cut off", resume()))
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
        self.done()
    }

    pub(crate) fn fail_one(&mut self, key: &str, refusal: &Refusal) -> Vec<Step> {
        self.fail(key, refusal);
        self.done()
    }

    /// Answers a request in the place of the server.
    fn fail(&mut self, key: &str, refusal: &Refusal) {
        let Some(awaited) = self.awaited.remove(key) else { return };
        self.log(Verdict::Failed, awaited.about(), Some(refusal));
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
        let is_modern = awaited.is_modern;
        self.steps.push(Step::ToServer(Message {
            cancels: Some(key.to_owned()),
            is_modern,
            ..self.plain(text)
        }));
    }

    /// A message that is no request.
    fn plain(&self, text: String) -> Message {
        let headers = self
            .revision
            .iter()
            .filter(|_| self.sends_headers)
            .map(|revision| (headers::VERSION.to_owned(), revision.clone()));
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

    fn error_to_client(&mut self, id: &str, exchange: Option<Exchange>, refusal: &Refusal) {
        let text = refusal.as_error(id, &self.redactor().clean(&refusal.words(&self.settings.name)));
        self.steps.push(Step::ToClient(Message {
            text,
            exchange,
            is_last: true,
            code: Some(refusal.code()),
            ..Message::default()
        }));
    }

    fn error_to_server(&mut self, id: &str, refusal: &Refusal) {
        self.steps
            .push(Step::ToServer(self.plain(refusal.as_error(id, &refusal.words(&self.settings.name)))));
    }

    /// The error that takes the place of an answer which may not go out after all.
    pub(crate) fn withheld(&self, answer: Message, refusal: &Refusal) -> Message {
        let id = Parsed::new(answer.text)
            .ok()
            .and_then(|answer| answer.id())
            .map_or("null".to_owned(), |id| id.json);
        Message {
            text: refusal.as_error(&id, &refusal.words(&self.settings.name)),
            code: Some(refusal.code()),
            ..answer
        }
    }

    fn log(&mut self, verdict: Verdict, about: About<'_>, why: Option<&Refusal>) {
        let redactor = self.redactor();
        let clean = |text: &str| redactor.clean(&shorten(&redactor.mask(text), 500)).to_string();
        // A secret that is encoded cannot be masked in place.
        let loggable = |text: &str| match mcpwarrant_document::parse_strict_json(&redactor.mask(text)) {
            Ok(masked) if crate::outgoing::secret(&masked, &redactor, false, &self.settings).is_none() => {
                redactor.clean(text).to_string()
            }
            _ => mcpwarrant_redact::MASK.to_owned(),
        };
        let is_enforced = matches!(verdict, Verdict::Allowed | Verdict::Failed | Verdict::Noted)
            || why.is_some_and(|why| why.check == "cut-off");
        self.steps.push(Step::Log(Record {
            monitor: self.settings.only_records && !is_enforced,
            method: about.method.map(clean),
            name: about.name.map(clean),
            check: why.map(|why| why.check.to_owned()),
            reason: why.map(|why| clean(&why.cause)),
            arguments_sha256: about.arguments.map(|text| crate::digest(text.as_bytes())),
            arguments: about.arguments.filter(|_| self.settings.machine.logs_arguments).map(loggable),
            ..Record::new(&self.settings.name, verdict)
        }));
    }
}

/// The one for what we write, and the one for what passes through us.
fn redactors(settings: &Settings, tokens: &[String]) -> (Arc<Redactor>, Arc<Redactor>) {
    let credentials = [&settings.machine.credentials, tokens].concat();
    let all = [&credentials[..], &settings.machine.secrets].concat();
    (Arc::new(secrets_worth_hiding(&all)), Arc::new(secrets_worth_hiding(&credentials)))
}

impl Awaited {
    fn about(&self) -> About<'_> {
        About { method: Some(&self.method), name: self.name.as_deref(), arguments: None }
    }
}

impl Request {
    fn method(&self) -> &str {
        self.message.method().unwrap_or_default()
    }

    fn name(&self) -> Option<&str> {
        self.message.param("name")?.as_str()
    }

    /// What it sends out: its arguments, or the address of a resource.
    fn arguments(&self) -> Option<&mcpwarrant_model::Node> {
        self.message.param(if self.method().starts_with("resources/") { "uri" } else { "arguments" })
    }

    fn about(&self) -> About<'_> {
        About {
            method: Some(self.method()),
            name: self.name(),
            arguments: self.arguments().map(|node| self.message.written(node)),
        }
    }

    fn is_modern(&self) -> bool {
        self.message.meta(VERSION_KEY).is_some()
    }
}
