//! Delivers the server's own requests and notifications to the streams that a client has open.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use serde_json::Value;
use tokio::sync::mpsc;

use crate::store::{lock, push_bounded};

const MAX_STREAMS: usize = 8;
const MAX_UNREAD: usize = 64;

/// The reading end of a stream. It ends when its outbox is closed, or when the outbox's last clone is dropped.
pub type Receiver = mpsc::Receiver<Value>;

#[derive(Clone, Default)]
pub struct Outbox(Arc<Mutex<VecDeque<mpsc::Sender<Value>>>>);

impl Outbox {
    /// Creates an outbox with one open stream.
    pub fn opened() -> (Self, Receiver) {
        let outbox = Self::default();
        let feed = outbox.open();
        (outbox, feed)
    }

    pub fn open(&self) -> Receiver {
        let (stream, feed) = mpsc::channel(MAX_UNREAD);
        let mut streams = lock(&self.0);
        streams.retain(|stream| !stream.is_closed());
        push_bounded(&mut streams, stream, MAX_STREAMS);
        feed
    }

    /// Sends the message to the newest stream that has room. If there is none, the message is lost.
    pub fn post(&self, message: &Value) {
        let _delivered = lock(&self.0).iter().rev().any(|stream| stream.try_send(message.clone()).is_ok());
    }

    pub fn close(&self) {
        lock(&self.0).clear();
    }

    pub fn has_reader(&self) -> bool {
        lock(&self.0).iter().any(|stream| !stream.is_closed())
    }
}

impl PartialEq for Outbox {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}
