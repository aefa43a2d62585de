//! The ticket service answers MCP methods, whichever transport carried them. Each method is a row of `METHODS`.

mod attachments;
mod catalog;
mod content;
mod drafts;
mod fetch;
pub mod message;
pub mod peer;
mod rating;
mod request_state;
pub mod revision;
mod search;
mod subscriptions;
mod tasks;
mod tickets;
mod tools;
mod words;

use std::io;

use drafts::Draft;
use message::{Call, INVALID_PARAMS, NO_SUCH_METHOD, RpcError, response_to};
use peer::{Peer, TASKS_EXTENSION};
use rating::PendingForms;
use request_state::StateKey;
use revision::Era;
use serde_json::{Value, json};
use subscriptions::Subscriptions;
use tasks::Task;
use tickets::Tickets;
pub use tools::{mirrored_arguments, scope_needed};

use crate::fault::{Defect, Faults};
use crate::identity::Caller;
use crate::outbox::Outbox;
use crate::store::Store;

const INSTRUCTIONS: &str = "A support desk. It lists, reads and closes the tickets of your organisation.";

const PUBLIC_TTL_MS: u64 = 60_000;
const BOTH: &[Era] = &[Era::Legacy, Era::Modern];

/// Says who may be served a cached copy of a result in the modern era.
#[derive(Clone, Copy, PartialEq)]
enum CacheScope {
    Nobody,
    SameUser,
    Anybody,
}

pub type MethodResult = Result<Answer, RpcError>;
type Handler = fn(&Context) -> MethodResult;

/// Each row has the method's name, the eras that have it, who may reuse its result, and its handler.
const METHODS: &[(&str, &[Era], CacheScope, Handler)] = &[
    ("initialize", &[Era::Legacy], CacheScope::Nobody, initialize),
    ("ping", &[Era::Legacy], CacheScope::Nobody, |_| Ok(json!({}).into())),
    ("server/discover", &[Era::Modern], CacheScope::SameUser, discover),
    ("tools/list", BOTH, CacheScope::SameUser, tools::list),
    ("tools/call", BOTH, CacheScope::Nobody, tools::call),
    ("resources/list", BOTH, CacheScope::SameUser, content::resources),
    ("resources/templates/list", BOTH, CacheScope::Anybody, content::templates),
    ("resources/read", BOTH, CacheScope::SameUser, content::read),
    ("prompts/list", BOTH, CacheScope::Anybody, content::prompts),
    ("prompts/get", BOTH, CacheScope::Nobody, content::prompt),
    ("resources/subscribe", &[Era::Legacy], CacheScope::Nobody, subscriptions::subscribe),
    ("resources/unsubscribe", &[Era::Legacy], CacheScope::Nobody, subscriptions::unsubscribe),
    ("subscriptions/listen", &[Era::Modern], CacheScope::Nobody, subscriptions::listen),
    ("tasks/get", BOTH, CacheScope::Nobody, tasks::get),
    ("tasks/cancel", BOTH, CacheScope::Nobody, tasks::cancel),
    ("tasks/result", &[Era::Legacy], CacheScope::Nobody, tasks::result),
    ("tasks/list", &[Era::Legacy], CacheScope::Nobody, tasks::list),
    ("tasks/update", &[Era::Modern], CacheScope::Nobody, tasks::update),
];

/// Finds the customers of the caller's tenant by name.
type CustomerSearch = dyn Fn(&Caller, &str) -> io::Result<Value> + Send + Sync;

pub struct Service {
    faults: Faults,
    tickets: Tickets,
    drafts: Store<Draft>,
    tasks: Store<Task>,
    subscriptions: Subscriptions,
    pending_forms: PendingForms,
    state_key: StateKey,
    find_customers: Box<CustomerSearch>,
}

pub enum Answer {
    Result(Value),
    /// The server first sends this notification or request. The call stays open, and later messages go to its stream.
    Streaming(Value),
}

impl Answer {
    pub fn into_message(self, call: &Call) -> Value {
        match self {
            Self::Result(result) => response_to(&call.id, result),
            Self::Streaming(message) => message,
        }
    }
}

impl From<Value> for Answer {
    fn from(result: Value) -> Self {
        Self::Result(result)
    }
}

/// Everything that a method may depend on.
struct Context<'a> {
    service: &'a Service,
    caller: &'a Caller,
    peer: &'a Peer,
    call: &'a Call,
    /// The stream for the messages that follow an [`Answer::Streaming`].
    stream: &'a Outbox,
}

impl Service {
    pub fn new(faults: Faults, find_customers: Box<CustomerSearch>) -> io::Result<Self> {
        Ok(Self {
            faults,
            tickets: Tickets::new(faults),
            drafts: Store::lasting_minutes(60),
            tasks: Store::lasting_minutes(tasks::TTL_MINUTES),
            subscriptions: Subscriptions::default(),
            pending_forms: PendingForms::default(),
            state_key: StateKey::generate()?,
            find_customers,
        })
    }

    /// Answers `call`. The transport must check [`scope_needed`] first, because each transport refuses in its own way.
    pub fn answer(&self, caller: &Caller, peer: &Peer, call: &Call, stream: &Outbox) -> MethodResult {
        let (.., reuse, handler) = METHODS
            .iter()
            .find(|(name, eras, ..)| *name == call.method && eras.contains(&peer.era()))
            .ok_or_else(|| call.error(NO_SUCH_METHOD, "There is no such method."))?;
        if call.method.ends_with("/list") && !call.params["cursor"].is_null() {
            return Err(call.error(INVALID_PARAMS, "There is no such cursor."));
        }
        let mut answer = handler(&Context { service: self, caller, peer, call, stream })?;
        if let (Answer::Result(result), Era::Modern) = (&mut answer, peer.era()) {
            self.add_modern_members(result, *reuse);
        }
        Ok(answer)
    }

    /// Returns the first message that answers `call`, whether it is a result, an error or the start of a stream.
    pub fn first_message(&self, caller: &Caller, peer: &Peer, call: &Call, stream: &Outbox) -> Value {
        let answer = self.answer(caller, peer, call, stream);
        answer.map_or_else(|error| error.response(), |answer| answer.into_message(call))
    }

    /// Handles a legacy client's response to a request that the server sent.
    pub fn receive_response(&self, peer: &Peer, response: &Value) {
        self.pending_forms.complete(peer, response);
    }

    fn add_modern_members(&self, result: &mut Value, reuse: CacheScope) {
        if result.get("resultType").is_none() {
            result["resultType"] = json!("complete");
        }
        result["_meta"] = json!({"io.modelcontextprotocol/serverInfo": server_info()});
        if reuse != CacheScope::Nobody {
            let is_public = reuse == CacheScope::Anybody || self.faults.has(Defect::PrivateCachedPublicly);
            result["ttlMs"] = json!(if is_public { PUBLIC_TTL_MS } else { 0 });
            result["cacheScope"] = json!(if is_public { "public" } else { "private" });
        }
    }
}

fn initialize(&Context { call, peer, .. }: &Context) -> MethodResult {
    Ok(Answer::from(json!({
        "protocolVersion": revision::negotiate(call),
        "capabilities": capabilities(peer),
        "serverInfo": server_info(),
        "instructions": INSTRUCTIONS,
    })))
}

fn discover(Context { peer, .. }: &Context) -> MethodResult {
    Ok(Answer::from(json!({
        "supportedVersions": [revision::MODERN],
        "capabilities": capabilities(peer),
        "instructions": INSTRUCTIONS,
    })))
}

fn capabilities(peer: &Peer) -> Value {
    let list = json!({"listChanged": true});
    let mut offered =
        json!({"tools": list, "resources": {"listChanged": true, "subscribe": true}, "prompts": list});
    if peer.era() == Era::Modern {
        offered["extensions"] = json!({TASKS_EXTENSION: {}});
    } else if peer.knows_tasks {
        offered["tasks"] = json!({"list": {}, "cancel": {}, "requests": {"tools": {"call": {}}}});
    }
    offered
}

fn server_info() -> Value {
    json!({"name": "ticket-desk", "version": env!("CARGO_PKG_VERSION")})
}
