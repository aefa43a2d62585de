//! The ticket desk: what each MCP method answers, whatever carried it. A method is one row of `METHODS`.

mod attachments;
mod catalog;
mod content;
mod drafts;
mod fetch;
pub mod message;
pub mod revision;
mod search;
mod tickets;
mod tools;
mod words;

use std::io;

use drafts::Draft;
use message::{Call, INVALID_PARAMS, NO_SUCH_METHOD, RpcError};
use revision::Era;
use serde_json::{Map, Value, json};
use tickets::Tickets;
pub use tools::mirrored_arguments;

use crate::fault::{Defect, Faults};
use crate::identity::{Caller, READ};
use crate::store::Store;

const INSTRUCTIONS: &str = "A support desk. It lists, reads and closes the tickets of your organisation.";
const LIST_CHANGES: [&str; 3] = ["toolsListChanged", "promptsListChanged", "resourcesListChanged"];

const PUBLIC_TTL_MS: u64 = 60_000;
const BOTH: &[Era] = &[Era::Legacy, Era::Modern];

/// Who may reuse a modern result.
#[derive(Clone, Copy, PartialEq)]
enum Reuse {
    Nobody,
    SameUser,
    Anybody,
}

type Handler = fn(&Context) -> Result<Value, RpcError>;

/// The name, the eras that have it, who may reuse its result, and what answers it.
const METHODS: &[(&str, &[Era], Reuse, Handler)] = &[
    ("initialize", &[Era::Legacy], Reuse::Nobody, initialize),
    ("ping", &[Era::Legacy], Reuse::Nobody, |_| Ok(json!({}))),
    ("server/discover", &[Era::Modern], Reuse::SameUser, discover),
    ("tools/list", BOTH, Reuse::SameUser, tools::list),
    ("tools/call", BOTH, Reuse::Nobody, tools::call),
    ("resources/list", BOTH, Reuse::SameUser, content::resources),
    ("resources/templates/list", BOTH, Reuse::Anybody, content::templates),
    ("resources/read", BOTH, Reuse::SameUser, content::read),
    ("prompts/list", BOTH, Reuse::Anybody, content::prompts),
    ("prompts/get", BOTH, Reuse::Nobody, content::prompt),
];

/// Finds the customers of the caller's tenant by name.
type CustomerSearch = dyn Fn(&Caller, &str) -> io::Result<Value> + Send + Sync;

pub struct Desk {
    faults: Faults,
    tickets: Tickets,
    drafts: Store<Draft>,
    find_customers: Box<CustomerSearch>,
}

pub enum Answer {
    Response(Value),
    /// The notification that opens a subscription. The request itself stays open.
    Subscribed(Value),
}

impl Answer {
    pub fn into_message(self) -> Value {
        let (Self::Response(message) | Self::Subscribed(message)) = self;
        message
    }
}

/// Everything that a method may depend on.
struct Context<'a> {
    desk: &'a Desk,
    caller: &'a Caller,
    era: Era,
    call: &'a Call,
}

impl Desk {
    pub fn new(
        faults: Faults,
        find_customers: impl Fn(&Caller, &str) -> io::Result<Value> + Send + Sync + 'static,
    ) -> Self {
        Self {
            faults,
            tickets: Tickets::new(faults),
            drafts: Store::lasting_minutes(60),
            find_customers: Box::new(find_customers),
        }
    }

    /// The transport checks [`scope_needed`] first, since the form of that refusal is its own.
    pub fn answer(&self, caller: &Caller, era: Era, call: &Call) -> Result<Answer, RpcError> {
        if era == Era::Modern && call.method == "subscriptions/listen" {
            return Ok(Answer::Subscribed(acknowledge(call)));
        }
        let (.., reuse, handler) = METHODS
            .iter()
            .find(|(name, eras, ..)| *name == call.method && eras.contains(&era))
            .ok_or_else(|| call.error(NO_SUCH_METHOD, "There is no such method."))?;
        if call.method.ends_with("/list") && !call.params["cursor"].is_null() {
            return Err(call.error(INVALID_PARAMS, "There is no such cursor."));
        }
        let mut result = handler(&Context { desk: self, caller, era, call })?;
        if era == Era::Modern {
            result["resultType"] = json!("complete");
            result["_meta"] = json!({"io.modelcontextprotocol/serverInfo": server_info()});
            if *reuse != Reuse::Nobody {
                let is_public = *reuse == Reuse::Anybody || self.faults.has(Defect::PrivateCachedPublicly);
                result["ttlMs"] = json!(if is_public { PUBLIC_TTL_MS } else { 0 });
                result["cacheScope"] = json!(if is_public { "public" } else { "private" });
            }
        }
        Ok(Answer::Response(json!({"jsonrpc": "2.0", "id": call.id, "result": result})))
    }
}

pub fn scope_needed(call: &Call) -> &'static str {
    tools::scope_of(call).unwrap_or(READ)
}

fn initialize(&Context { call, .. }: &Context) -> Result<Value, RpcError> {
    Ok(json!({
        "protocolVersion": revision::negotiate(call),
        "capabilities": capabilities(),
        "serverInfo": server_info(),
        "instructions": INSTRUCTIONS,
    }))
}

fn discover(_: &Context) -> Result<Value, RpcError> {
    Ok(json!({
        "supportedVersions": [revision::MODERN],
        "capabilities": capabilities(),
        "instructions": INSTRUCTIONS,
    }))
}

/// The lists never change, so a promise to announce changes is kept by saying nothing.
fn acknowledge(call: &Call) -> Value {
    let wanted = LIST_CHANGES.into_iter().filter(|kind| call.params["notifications"][kind] == true);
    let accepted: Map<_, _> = wanted.map(|kind| (kind.into(), json!(true))).collect();
    json!({
        "jsonrpc": "2.0",
        "method": "notifications/subscriptions/acknowledged",
        "params": {"notifications": accepted, "_meta": {"io.modelcontextprotocol/subscriptionId": call.id}},
    })
}

fn capabilities() -> Value {
    let list = json!({"listChanged": true});
    json!({"tools": list, "resources": list, "prompts": list})
}

fn server_info() -> Value {
    json!({"name": "ticket-desk", "version": env!("CARGO_PKG_VERSION")})
}
