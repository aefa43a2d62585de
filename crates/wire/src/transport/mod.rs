//! Carries text to and from a server, over stdio, Streamable HTTP or HTTP+SSE.

mod sse;
mod stdio;
mod streamable;

use mcpwarrant_model::Process;
use serde_json::Value;
pub use stdio::{Stdio, error_line, locate, spawn};

use crate::message::Refusal;
use crate::{Options, Remote, Result, http};

pub(crate) enum Transport {
    Stdio(Box<stdio::Stdio>),
    Streamable(Box<streamable::Streamable>),
    Sse(Box<sse::Sse>),
}

pub(crate) struct Outgoing<'a> {
    pub json: Value,
    /// The method, if an answer is expected.
    pub request: Option<&'a str>,
}

pub(crate) enum Frame {
    Text(String),
    /// The last request got an HTTP error status.
    Refused(Refusal),
}

impl Transport {
    pub(crate) fn stdio(program: &Process) -> Result<Self> {
        Ok(Self::Stdio(Box::new(stdio::Stdio::start(program)?)))
    }

    pub(crate) fn http(remote: &Remote, options: Options, is_sse: bool) -> Result<Self> {
        let client = http::Client::new(remote, options.client)?;
        Ok(match is_sse {
            true => Self::Sse(Box::new(sse::Sse::new(client))),
            false => Self::Streamable(Box::new(streamable::Streamable::new(client))),
        })
    }

    pub(crate) fn kind(&self) -> mcpwarrant_model::Transport {
        match self {
            Self::Stdio(_) => mcpwarrant_model::Transport::Stdio,
            Self::Streamable(_) => mcpwarrant_model::Transport::Http,
            Self::Sse(_) => mcpwarrant_model::Transport::Sse,
        }
    }

    pub(crate) fn set_revision(&mut self, revision: Option<&'static str>, is_modern: bool) {
        if let Self::Streamable(http) = self {
            (http.revision, http.is_modern) = (revision, is_modern);
        }
    }

    /// Sets the headers that repeat the arguments of the next tool call.
    pub(crate) fn mirror(&mut self, headers: Vec<(String, String)>) {
        if let Self::Streamable(http) = self {
            http.arguments = headers;
        }
    }

    pub(crate) async fn send(&mut self, message: Outgoing<'_>) -> Result<()> {
        match self {
            Self::Stdio(stdio) => {
                stdio.send(&message.json.to_string()).await;
                Ok(())
            }
            Self::Streamable(http) => http.send(&message).await,
            Self::Sse(sse) => sse.send(&message).await,
        }
    }

    pub(crate) async fn receive(&mut self) -> Result<Frame> {
        match self {
            Self::Stdio(stdio) => stdio.receive().await.map(Frame::Text),
            Self::Streamable(http) => http.receive().await,
            Self::Sse(sse) => sse.receive().await,
        }
    }

    /// Returns the line of a process's stderr that best explains a failure.
    pub(crate) fn last_error_line(&self) -> Option<String> {
        if let Self::Stdio(stdio) = self { stdio.last_error_line() } else { None }
    }

    /// Ends the process or session politely. Dropping the transport ends it at once.
    pub(crate) async fn close(&mut self) {
        match self {
            Self::Stdio(stdio) => stdio.close().await,
            Self::Streamable(http) => http.close().await,
            Self::Sse(_) => {}
        }
    }
}
