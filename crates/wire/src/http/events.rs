//! Reads a response that is a stream of server-sent events.

use std::num::NonZeroUsize;
use std::time::Duration;

use bytes::Bytes;
use mcpwarrant_document::limits;
use reqwest::Response;
use sse_core::{MessageEvent, SseDecoder, SseEvent};

use crate::Result;
use crate::message::too_large;

pub struct Events {
    response: Response,
    decoder: SseDecoder,
    unread: Bytes,
    /// We count these ourselves, because the decoder's limit ignores comment lines.
    bytes_since_event: usize,
    /// How long the server wants us to wait before resuming.
    pub retry: Duration,
}

impl Events {
    pub fn new(response: Response) -> Self {
        let decoder = SseDecoder::with_limit(NonZeroUsize::new(limits::BYTES).unwrap_or(NonZeroUsize::MAX));
        let retry = Duration::from_millis(100);
        Self { response, decoder, unread: Bytes::new(), bytes_since_event: 0, retry }
    }

    /// Returns the next event, or `None` once the stream has ended or broken.
    pub async fn next(&mut self) -> Result<Option<MessageEvent>> {
        loop {
            match self.decoder.next(&mut self.unread) {
                Some(Ok(SseEvent::Message(event))) => {
                    self.bytes_since_event = 0;
                    return Ok(Some(event));
                }
                Some(Ok(SseEvent::Retry(millis))) => self.retry = Duration::from_millis(millis.into()),
                Some(Err(_)) => return Err(too_large()),
                None if self.bytes_since_event > limits::BYTES => return Err(too_large()),
                None => match self.response.chunk().await {
                    Ok(Some(chunk)) => {
                        self.bytes_since_event += chunk.len();
                        self.unread = chunk;
                    }
                    Ok(None) | Err(_) => return Ok(None),
                },
            }
        }
    }

    pub fn last_id(&self) -> Option<&str> {
        self.decoder.last_event_id().map(|id| &**id)
    }

    pub fn resume(&mut self, response: Response) {
        self.decoder.reconnect();
        self.response = response;
    }
}
