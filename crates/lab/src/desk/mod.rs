//! The ticket desk: what each MCP method answers, whatever carried it. A method is one row of `METHODS`.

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
use rating::Questions;
use request_state::StateKey;
use revision::Era;
use serde_json::{Value, json};
use subscriptions::Subscriptions;
use tasks::Task;
use tickets::Tickets;
pub use tools::mirrored_arguments;

use crate::fault::{Defect, Faults};
use crate::identity::{Caller, READ};
use crate::mailbox::Mailbox;
use crate::store::Store;

const INSTRUCTIONS: &str = "A support desk. It lists, reads and closes the tickets of your organisation.";

const PUBLIC_TTL_MS: u64 = 60_000;
const BOTH: &[Era] = &[Era::Legacy, Era::Modern];

/// Who may reuse a modern result.
#[derive(Clone, Copy, PartialEq)]
enum Reuse {
    Nobody,
    SameUser,
    Anybody,
}

type Handler = fn(&Context) -> Result<Answer, RpcError>;

/// The name, the eras that have it, who may reuse its result, and what answers it.
const METHODS: &[(&str, &[Era], Reuse, Handler)] = &[
    ("initialize", &[Era::Legacy], Reuse::Nobody, initialize),
    ("ping", &[Era::Legacy], Reuse::Nobody, |_| Ok(json!({}).into())),
    ("server/discover", &[Era::Modern], Reuse::SameUser, discover),
    ("tools/list", BOTH, Reuse::SameUser, tools::list),
    ("tools/call", BOTH, Reuse::Nobody, tools::call),
    ("resources/list", BOTH, Reuse::SameUser, content::resources),
    ("resources/templates/list", BOTH, Reuse::Anybody, content::templates),
    ("resources/read", BOTH, Reuse::SameUser, content::read),
    ("prompts/list", BOTH, Reuse::Anybody, content::prompts),
    ("prompts/get", BOTH, Reuse::Nobody, content::prompt),
    ("resources/subscribe", &[Era::Legacy], Reuse::Nobody, subscriptions::subscribe),
    ("resources/unsubscribe", &[Era::Legacy], Reuse::Nobody, subscriptions::unsubscribe),
    ("subscriptions/listen", &[Era::Modern], Reuse::Nobody, subscriptions::listen),
    ("tasks/get", BOTH, Reuse::Nobody, tasks::get),
    ("tasks/cancel", BOTH, Reuse::Nobody, tasks::cancel),
    ("tasks/result", &[Era::Legacy], Reuse::Nobody, tasks::result),
    ("tasks/list", &[Era::Legacy], Reuse::Nobody, tasks::list),
    ("tasks/update", &[Era::Modern], Reuse::Nobody, tasks::update),
];

/// Finds the customers of the caller's tenant by name.
type CustomerSearch = dyn Fn(&Caller, &str) -> io::Result<Value> + Send + Sync;

pub struct Desk {
    faults: Faults,
    tickets: Tickets,
    drafts: Store<Draft>,
    tasks: Store<Task>,
    subscriptions: Subscriptions,
    questions: Questions,
    state_key: StateKey,
    find_customers: Box<CustomerSearch>,
}

pub enum Answer {
    Result(Value),
    /// A notification or a request of the server's. The call stays open, and the rest goes to its stream.
    Opening(Value),
}

impl Answer {
    pub fn into_message(self, call: &Call) -> Value {
        match self {
            Self::Result(result) => response_to(&call.id, result),
            Self::Opening(message) => message,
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
    desk: &'a Desk,
    caller: &'a Caller,
    peer: &'a Peer,
    call: &'a Call,
    /// For what follows an [`Answer::Opening`].
    stream: &'a Mailbox,
}

impl Desk {
    pub fn new(
        faults: Faults,
        find_customers: impl Fn(&Caller, &str) -> io::Result<Value> + Send + Sync + 'static,
    ) -> io::Result<Self> {
        Ok(Self {
            faults,
            tickets: Tickets::new(faults),
            drafts: Store::lasting_minutes(60),
            tasks: Store::lasting_minutes(tasks::LIFE_MINUTES),
            subscriptions: Subscriptions::default(),
            questions: Questions::default(),
            state_key: StateKey::generate()?,
            find_customers: Box::new(find_customers),
        })
    }

    /// The transport checks [`scope_needed`] first, since the form of that refusal is its own.
    pub fn answer(
        &self,
        caller: &Caller,
        peer: &Peer,
        call: &Call,
        stream: &Mailbox,
    ) -> Result<Answer, RpcError> {
        let (.., reuse, handler) = METHODS
            .iter()
            .find(|(name, eras, ..)| *name == call.method && eras.contains(&peer.era()))
            .ok_or_else(|| call.error(NO_SUCH_METHOD, "There is no such method."))?;
        if call.method.ends_with("/list") && !call.params["cursor"].is_null() {
            return Err(call.error(INVALID_PARAMS, "There is no such cursor."));
        }
        let mut answer = handler(&Context { desk: self, caller, peer, call, stream })?;
        if let (Answer::Result(result), Era::Modern) = (&mut answer, peer.era()) {
            self.add_modern_members(result, *reuse);
        }
        Ok(answer)
    }

    /// The first message that answers `call`, for a transport that treats all kinds alike.
    pub fn first_message(&self, caller: &Caller, peer: &Peer, call: &Call, stream: &Mailbox) -> Value {
        let answer = self.answer(caller, peer, call, stream);
        answer.map_or_else(|error| error.response(), |answer| answer.into_message(call))
    }

    /// Takes a legacy client's response to a request of the desk's.
    pub fn receive_response(&self, peer: &Peer, response: &Value) {
        self.questions.settle(peer, response);
    }

    fn add_modern_members(&self, result: &mut Value, reuse: Reuse) {
        if result.get("resultType").is_none() {
            result["resultType"] = json!("complete");
        }
        result["_meta"] = json!({"io.modelcontextprotocol/serverInfo": server_info()});
        if reuse != Reuse::Nobody {
            let is_public = reuse == Reuse::Anybody || self.faults.has(Defect::PrivateCachedPublicly);
            result["ttlMs"] = json!(if is_public { PUBLIC_TTL_MS } else { 0 });
            result["cacheScope"] = json!(if is_public { "public" } else { "private" });
        }
    }
}

pub fn scope_needed(call: &Call) -> &'static str {
    tools::scope_of(call).unwrap_or(READ)
}

fn initialize(&Context { call, peer, .. }: &Context) -> Result<Answer, RpcError> {
    Ok(Answer::from(json!({
        "protocolVersion": revision::negotiate(call),
        "capabilities": capabilities(peer),
        "serverInfo": server_info(),
        "instructions": INSTRUCTIONS,
    })))
}

fn discover(Context { peer, .. }: &Context) -> Result<Answer, RpcError> {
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
