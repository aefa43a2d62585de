//! Streamable HTTP up to 2025-11-25: a handshake opens a session, which belongs to the user who opened it.

use std::io;
use std::sync::atomic::Ordering;

use serde_json::Value;

use super::{McpServer, SESSION_HEADER, VERSION_HEADER, refuse};
use crate::desk::Answer;
use crate::desk::message::Call;
use crate::desk::peer::Peer;
use crate::desk::revision;
use crate::fault::Defect;
use crate::http::{Outcome, Reply, Request};
use crate::identity::Caller;
use crate::mailbox::Mailbox;
use crate::{desk, secret};

#[derive(Clone)]
pub struct Session {
    pub owner: Caller,
    pub peer: Peer,
}

impl McpServer {
    pub(super) fn serve_legacy(&self, request: &Request, caller: &Caller, call: Option<&Call>) -> Outcome {
        if let Some(handshake) = call.filter(|call| call.is_handshake()) {
            return self.open_session(request, caller, handshake);
        }
        let Session { peer, .. } = self.session_of(request, caller)?;
        let Some(call) = call else { return Ok(Reply::empty(202)) };
        self.require_scope(caller, desk::scope_needed(call))?;
        Ok(self.legacy_reply(&self.answered_as(request, caller), &peer, call))
    }

    pub(super) fn take_response(&self, request: &Request, caller: &Caller, response: &Value) -> Outcome {
        self.desk.receive_response(&self.session_of(request, caller)?.peer, response);
        Ok(Reply::empty(202))
    }

    pub(super) fn open_stream(&self, request: &Request, caller: &Caller) -> Outcome {
        Ok(Reply::events(&[]).followed_by(self.session_of(request, caller)?.peer.mailbox.open()))
    }

    pub(super) fn end_session(&self, request: &Request, caller: &Caller) -> Outcome {
        let session = self.session_of(request, caller)?;
        if !self.faults.has(Defect::SessionOutlivesDelete) {
            self.sessions.take(request.header(SESSION_HEADER).unwrap_or_default());
            session.peer.mailbox.close();
        }
        Ok(Reply::empty(200))
    }

    /// The caller's own session. Another user's is as unknown as one that never was.
    pub(super) fn session_of(&self, request: &Request, caller: &Caller) -> Outcome<Session> {
        self.check_legacy_version(request.header(VERSION_HEADER))?;
        request.header(SESSION_HEADER).ok_or_else(|| refuse(400, "Mcp-Session-Id is required."))?;
        let may_use =
            |session: &Session| session.owner.user == caller.user || self.faults.has(Defect::SessionUnbound);
        self.named_session(request).filter(may_use).ok_or_else(|| refuse(404, "There is no such session."))
    }

    pub(super) fn named_session(&self, request: &Request) -> Option<Session> {
        self.sessions.get(request.header(SESSION_HEADER)?)
    }

    fn open_session(&self, request: &Request, caller: &Caller, handshake: &Call) -> Outcome {
        // A client that offers the modern revision here is answered with a legacy one.
        self.check_legacy_version(request.header(VERSION_HEADER).filter(|name| *name != revision::MODERN))?;
        let id = self.new_session_id(request)?;
        let peer = Peer::legacy(handshake, Mailbox::default());
        let reply = self.legacy_reply(caller, &peer, handshake);
        self.sessions.insert(&id, Session { owner: caller.clone(), peer });
        Ok(reply.header(SESSION_HEADER, id))
    }

    fn legacy_reply(&self, caller: &Caller, peer: &Peer, call: &Call) -> Reply {
        let (stream, feed) = Mailbox::opened();
        match self.desk.answer(caller, peer, call, &stream) {
            Ok(Answer::Opening(request)) => Reply::events(&[request]).followed_by(feed),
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

    fn check_legacy_version(&self, version: Option<&str>) -> Outcome<()> {
        if version.is_none_or(|name| revision::legacy(name).is_some())
            || self.faults.has(Defect::VersionUnchecked)
        {
            return Ok(());
        }
        Err(refuse(400, "The MCP-Protocol-Version is not supported."))
    }
}
