//! Messages that the server sends on its own, and the streams that carry them.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use serde_json::Value;
use tokio::sync::mpsc;

use crate::store::{lock, push_bounded};

const MAX_STREAMS: usize = 8;
const MAX_UNREAD: usize = 64;

/// Ends when its mailbox is closed, or when the last clone of that is dropped.
pub type Feed = mpsc::Receiver<Value>;

#[derive(Clone, Default)]
pub struct Mailbox(Arc<Mutex<VecDeque<mpsc::Sender<Value>>>>);

impl Mailbox {
    /// A new mailbox with one stream.
    pub fn opened() -> (Self, Feed) {
        let mailbox = Self::default();
        let feed = mailbox.open();
        (mailbox, feed)
    }

    pub fn open(&self) -> Feed {
        let (stream, feed) = mpsc::channel(MAX_UNREAD);
        let mut streams = lock(&self.0);
        streams.retain(|stream| !stream.is_closed());
        push_bounded(&mut streams, stream, MAX_STREAMS);
        feed
    }

    /// A message goes to one stream only, the newest that has room. If there is none, it is lost.
    pub fn post(&self, message: &Value) {
        let _delivered = lock(&self.0).iter().rev().any(|stream| stream.try_send(message.clone()).is_ok());
    }

    pub fn close(&self) {
        lock(&self.0).clear();
    }

    pub fn is_read(&self) -> bool {
        lock(&self.0).iter().any(|stream| !stream.is_closed())
    }
}

impl PartialEq for Mailbox {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}
