//! Serves Streamable HTTP up to 2025-11-25. A handshake opens a session, which belongs to the user who opened it.

use std::io;
use std::sync::atomic::Ordering;

use serde_json::Value;

use super::{McpServer, SESSION_HEADER, VERSION_HEADER, refuse, require};
use crate::fault::Defect;
use crate::http::{HttpResult, Reply, Request};
use crate::identity::Caller;
use crate::outbox::Outbox;
use crate::service::Answer;
use crate::service::message::Call;
use crate::service::peer::Peer;
use crate::service::revision;
use crate::{secret, service};

#[derive(Clone)]
pub struct Session {
    pub owner: Caller,
    pub peer: Peer,
}

impl McpServer {
    pub(super) fn serve_legacy(&self, request: &Request, caller: &Caller, call: Option<&Call>) -> HttpResult {
        if let Some(handshake) = call.filter(|call| call.is_handshake()) {
            return self.open_session(request, caller, handshake);
        }
        let Session { peer, .. } = self.session_of(request, caller)?;
        let Some(call) = call else { return Ok(Reply::empty(202)) };
        self.require_scope(caller, service::scope_needed(call))?;
        Ok(self.legacy_reply(&self.answered_as(request, caller), &peer, call))
    }

    pub(super) fn take_response(&self, request: &Request, caller: &Caller, response: &Value) -> HttpResult {
        self.service.receive_response(&self.session_of(request, caller)?.peer, response);
        Ok(Reply::empty(202))
    }

    pub(super) fn open_stream(&self, request: &Request, caller: &Caller) -> HttpResult {
        Ok(Reply::events(&[]).followed_by(self.session_of(request, caller)?.peer.outbox.open()))
    }

    pub(super) fn end_session(&self, request: &Request, caller: &Caller) -> HttpResult {
        let session = self.session_of(request, caller)?;
        if !self.faults.has(Defect::SessionOutlivesDelete) {
            self.sessions.take(request.header(SESSION_HEADER).unwrap_or_default());
            session.peer.outbox.close();
        }
        Ok(Reply::empty(200))
    }

    /// Returns the caller's session. Another user's session gets the same error as an unknown one.
    pub(super) fn session_of(&self, request: &Request, caller: &Caller) -> HttpResult<Session> {
        self.check_legacy_version(request.header(VERSION_HEADER))?;
        request.header(SESSION_HEADER).ok_or_else(|| refuse(400, "Mcp-Session-Id is required."))?;
        let may_use =
            |session: &Session| session.owner.user == caller.user || self.faults.has(Defect::SessionUnbound);
        self.named_session(request).filter(may_use).ok_or_else(|| refuse(404, "There is no such session."))
    }

    pub(super) fn named_session(&self, request: &Request) -> Option<Session> {
        self.sessions.get(request.header(SESSION_HEADER)?)
    }

    fn open_session(&self, request: &Request, caller: &Caller, handshake: &Call) -> HttpResult {
        // A client that offers the modern revision here is answered with a legacy one.
        self.check_legacy_version(request.header(VERSION_HEADER).filter(|name| *name != revision::MODERN))?;
        let id = self.new_session_id(request)?;
        let peer = Peer::legacy(handshake, Outbox::default());
        let reply = self.legacy_reply(caller, &peer, handshake);
        self.sessions.insert(&id, Session { owner: caller.clone(), peer });
        Ok(reply.header(SESSION_HEADER, id))
    }

    fn legacy_reply(&self, caller: &Caller, peer: &Peer, call: &Call) -> Reply {
        let (stream, feed) = Outbox::opened();
        match self.service.answer(caller, peer, call, &stream) {
            Ok(Answer::Streaming(request)) => Reply::events(&[request]).followed_by(feed),
            Ok(result) => Reply::events(&[result.into_message(call)]),
            Err(error) => Reply::events(&[error.response()]),
        }
    }

    fn new_session_id(&self, request: &Request) -> io::Result<String> {
        match request.header(SESSION_HEADER) {
            Some(chosen) if self.faults.has(Defect::SessionIdAdopted) => Ok(chosen.into()),
            _ if self.faults.has(Defect::SessionIdCounted) => {
                Ok(format!("{:032}", self.sessions_opened.fetch_add(1, Ordering::Relaxed) + 1))
            }
            _ => secret::generate(),
        }
    }

    fn check_legacy_version(&self, version: Option<&str>) -> HttpResult<()> {
        let is_known = version.is_none_or(|name| revision::legacy(name).is_some());
        let is_allowed = is_known || self.faults.has(Defect::VersionUnchecked);
        require(is_allowed, 400, "The MCP-Protocol-Version is not supported.")
    }
}
