//! The three ways in which text travels to and from a server.

pub(crate) mod events;
pub(crate) mod http;
mod sse;
mod stdio;
mod streamable;

use serde_json::Value;
pub use stdio::{Stdio, locate, spawn, telling_line};

use crate::message::Refusal;
use crate::{Options, Process, Remote, Result};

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
    /// HTTP refused the last request.
    Refused(Refusal),
}

impl Transport {
    pub(crate) fn stdio(program: &Process) -> Result<Self> {
        Ok(Self::Stdio(Box::new(stdio::Stdio::start(program)?)))
    }

    pub(crate) fn streamable(remote: &Remote, options: Options) -> Result<Self> {
        Ok(Self::Streamable(Box::new(streamable::Streamable::new(http::Client::new(
            remote,
            options.client,
        )?))))
    }

    pub(crate) fn sse(remote: &Remote, options: Options) -> Result<Self> {
        Ok(Self::Sse(Box::new(sse::Sse::new(http::Client::new(remote, options.client)?))))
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

    /// The most telling line of a process's log.
    pub(crate) fn last_words(&self) -> Option<String> {
        if let Self::Stdio(stdio) = self { stdio.last_words() } else { None }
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
