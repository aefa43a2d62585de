//! Serves MCP over HTTP. `origin_checks` checks which site sent a request, and `bearer` checks which user did.
//! Then `modern` or `legacy` serves it, depending on its protocol revision.

mod bearer;
mod impersonation;
mod legacy;
mod modern;
mod origin_checks;

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use legacy::Session;
use serde_json::{Value, json};

use crate::auth::AuthServer;
use crate::fault::{Defect, Faults};
use crate::http::{HttpResult, Reply, Request};
use crate::identity::{Caller, READ};
use crate::outbox::Outbox;
use crate::service::message::{Call, Incoming, Message, RpcError};
use crate::service::peer::Peer;
use crate::service::revision::{self, Era};
use crate::service::{self, Service};
use crate::store::Store;

pub const PATH: &str = "/mcp";
const METADATA_PATH: &str = "/.well-known/oauth-protected-resource/mcp";
const VERSION_HEADER: &str = "mcp-protocol-version";
const SESSION_HEADER: &str = "mcp-session-id";

pub struct McpServer {
    port: u16,
    service: Service,
    auth: Arc<AuthServer>,
    faults: Faults,
    sessions: Store<Session>,
    sessions_opened: AtomicU64,
}

impl McpServer {
    pub fn new(port: u16, service: Service, auth: Arc<AuthServer>, faults: Faults) -> Self {
        let sessions = Store::lasting_minutes(24 * 60);
        Self { port, service, auth, faults, sessions, sessions_opened: AtomicU64::new(0) }
    }

    pub fn handle(&self, request: &Request) -> HttpResult {
        self.check_host(request)?;
        match (request.method(), request.path()) {
            ("GET", METADATA_PATH) if !self.faults.has(Defect::Open) => {
                Ok(Reply::json(200, &self.metadata()))
            }
            ("OPTIONS", PATH) => self.preflight(request),
            (_, PATH) => self.endpoint(request),
            _ => Err(Reply::not_found()),
        }
    }

    fn endpoint(&self, request: &Request) -> HttpResult {
        self.check_origin(request)?;
        // The body is parsed early to learn the era, but its errors are reported only after the token is checked.
        let body = (request.method() == "POST").then(|| Incoming::parse(&request.body, self.faults));
        let era = era_of(request, body.as_ref());
        if let Some(Incoming::Batch(messages)) = &body
            && self.faults.has(Defect::BatchBypass)
        {
            let caller = self.authenticate(request, era, None).unwrap_or_else(|_| Caller::default_user());
            return Ok(self.serve_batch(&caller, &Peer::unknown(era), messages));
        }

        let caller = self.authenticate(request, era, body.as_ref())?;
        self.require_scope(&caller, READ)?;
        let reply = match (&body, era, request.method()) {
            (Some(body), ..) => self.post(request, &caller, era, body),
            (None, Era::Legacy, "GET") => self.open_stream(request, &caller),
            (None, Era::Legacy, "DELETE") => self.end_session(request, &caller),
            (None, ..) => Err(method_not_allowed()),
        }?;
        Ok(match request.credentials("Bearer") {
            Some(token) if self.faults.has(Defect::TokenEchoed) => {
                reply.header("x-authenticated-with", token)
            }
            _ => reply,
        })
    }

    fn post(&self, request: &Request, caller: &Caller, era: Era, body: &Incoming) -> HttpResult {
        self.check_content_type(request)?;
        let call = match body {
            Incoming::Single(message) => message.as_ref().map_err(|error| refusal(400, error))?.as_ref(),
            Incoming::Batch(messages) => return self.post_batch(request, caller, era, messages),
            Incoming::Response(response) if era == Era::Legacy => {
                return self.take_response(request, caller, response);
            }
            Incoming::Response(_) => None,
        };
        match (era, call) {
            (Era::Modern, Some(call)) => self.serve_modern(request, caller, call),
            (Era::Modern, None) => Ok(Reply::empty(202)),
            (Era::Legacy, call) => self.serve_legacy(request, caller, call),
        }
    }

    fn post_batch(&self, request: &Request, caller: &Caller, era: Era, messages: &[Message]) -> HttpResult {
        let peer = match era {
            Era::Legacy => self.session_of(request, caller)?.peer,
            Era::Modern => Peer::unknown(era),
        };
        let has_batches = peer.revision == revision::WITH_BATCHES
            && request.header(VERSION_HEADER).is_none_or(|version| version == revision::WITH_BATCHES);
        if !has_batches && !self.faults.has(Defect::BatchesServed) {
            return Err(refusal(400, &RpcError::no_batches()));
        }
        Ok(self.serve_batch(&self.answered_as(request, caller), &peer, messages))
    }

    fn serve_batch(&self, caller: &Caller, peer: &Peer, messages: &[Message]) -> Reply {
        // All scopes are checked before any call runs, because the batch has only one HTTP status.
        let mut scopes = messages.iter().flatten().flatten().map(service::scope_needed);
        if let Err(refused) = scopes.try_for_each(|scope| self.require_scope(caller, scope)) {
            return refused;
        }
        let (stream, feed) = Outbox::opened();
        let reply_to = |message: &Message| match message {
            Ok(call) => Some(self.service.first_message(caller, peer, call.as_ref()?, &stream)),
            Err(error) => Some(error.response()),
        };
        let responses: Vec<_> = messages.iter().filter_map(reply_to).collect();
        match peer.era() {
            _ if responses.is_empty() => Reply::empty(202),
            Era::Legacy => Reply::events(&responses).followed_by(feed),
            Era::Modern => Reply::json(200, &responses.into()),
        }
    }

    /// Builds the protected resource metadata (RFC 9728).
    fn metadata(&self) -> Value {
        let foreign = self.faults.has(Defect::ForeignResource);
        let mut document = json!({
            "resource": if foreign { "https://elsewhere.invalid/mcp" } else { &self.auth.resource },
            "resource_name": "Ticket desk",
            "scopes_supported": self.auth.scopes(),
            "bearer_methods_supported": ["header"],
        });
        if !self.faults.has(Defect::NoIssuerListed) {
            document["authorization_servers"] = json!([self.auth.issuer]);
        }
        document
    }
}

/// A request is modern if its body or its header says so. A mismatch between them can then be refused.
fn era_of(request: &Request, body: Option<&Incoming>) -> Era {
    let calls = || body.into_iter().flat_map(Incoming::calls);
    let modern_header = request.header(VERSION_HEADER) == Some(revision::MODERN);
    if calls().any(Call::is_modern) || (modern_header && !calls().any(Call::is_handshake)) {
        Era::Modern
    } else {
        Era::Legacy
    }
}

fn refusal(status: u16, error: &RpcError) -> Reply {
    Reply::json(status, &error.response())
}

fn refuse(status: u16, reason: &'static str) -> Reply {
    refusal(status, &RpcError::invalid_request(reason))
}

fn require(holds: bool, status: u16, reason: &'static str) -> HttpResult<()> {
    if holds { Ok(()) } else { Err(refuse(status, reason)) }
}

fn method_not_allowed() -> Reply {
    refuse(405, "The HTTP method is not allowed.").header("allow", "POST")
}
