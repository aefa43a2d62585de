//! Writes the response to one HTTP request from the client.

use tokio::sync::mpsc;

use crate::Message;
use crate::headers::Headers;

/// A client that has fallen this far behind has stopped reading.
const MAX_QUEUED: usize = 16_384;

#[derive(Clone, Debug)]
pub(super) struct Head {
    pub status: u16,
    pub headers: Headers,
}

pub(super) enum Frame {
    Whole(Head, String),
    Stream(Head),
    Chunk(String),
}

pub(super) struct Reply {
    frames: mpsc::Sender<Frame>,
    is_streaming: bool,
    /// The headers that the client sent, to forward to the server.
    pub sent: Headers,
    /// The headers to add to the response, whatever its status.
    pub added: Headers,
    /// The key of the JSON-RPC request in the body.
    pub request: Option<String>,
    pub is_modern: bool,
    pub is_post: bool,
    /// Whether the request was forwarded, so that the server decides the HTTP status.
    pub is_passed_on: bool,
}

impl Head {
    pub(super) fn of(status: u16) -> Self {
        Self { status, headers: Vec::new() }
    }
}

impl Reply {
    pub(super) fn new(sent: Headers) -> (Self, mpsc::Receiver<Frame>) {
        let (frames, receiver) = mpsc::channel(MAX_QUEUED);
        let reply = Self {
            frames,
            is_streaming: false,
            sent,
            added: Vec::new(),
            request: None,
            is_modern: false,
            is_post: true,
            is_passed_on: false,
        };
        (reply, receiver)
    }

    fn with_added(&self, head: &Head) -> Head {
        Head { status: head.status, headers: [&head.headers[..], &self.added].concat() }
    }

    pub(super) fn stream(&mut self, head: &Head) {
        if !std::mem::replace(&mut self.is_streaming, true) {
            let _ = self.frames.try_send(Frame::Stream(self.with_added(head)));
        }
    }

    /// Sends part of an event stream. Returns false if the client is not keeping up.
    pub(super) fn chunk(&mut self, text: String) -> bool {
        self.stream(&Head::of(200));
        self.frames.try_send(Frame::Chunk(text)).is_ok()
    }

    /// Sends `message`, and returns whether more can follow. `head` has the server's own status and headers.
    pub(super) fn send(&mut self, message: Message, head: Option<&Head>) -> bool {
        if self.is_streaming || !message.is_last {
            return self.chunk(format!("event: message\ndata: {}\n\n", message.text)) && !message.is_last;
        }
        let status = match message.code {
            Some(-32700 | -32600 | -32022..=-32020) => 400,
            Some(-32601) if self.is_modern => 404,
            Some(_) if self.request.is_none() => 403,
            _ => 200,
        };
        let _ = self
            .frames
            .try_send(Frame::Whole(self.with_added(head.unwrap_or(&Head::of(status))), message.text));
        false
    }

    /// Ends the response with an empty body, unless it is already streaming.
    pub(super) fn finish(self, head: &Head) {
        if !self.is_streaming {
            let _ = self.frames.try_send(Frame::Whole(self.with_added(head), String::new()));
        }
    }
}
