//! Pairs requests with answers, and deals with whatever else a server sends meanwhile.

use std::collections::VecDeque;
use std::time::Duration;

use mcpwarrant_document::limits;
use mcpwarrant_document::text::shorten;
use mcpwarrant_model::{Cause, Gap};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::capabilities::declined;
use crate::message::{Message, Refusal};
use crate::transport::{Frame, Outgoing, Transport};
use crate::{Result, too_large};

/// Lines and notifications that answer nothing, from which on a server is flooding.
const MOST_STRAYS: usize = 100_000;

pub(crate) type Answer = std::result::Result<Box<RawValue>, Refusal>;

pub(crate) struct Peer {
    pub transport: Transport,
    /// Whether the server has announced a change of its lists, or has got an answer that they may depend on.
    pub may_have_changed: bool,
    last_id: u64,
    inbox: VecDeque<Message>,
    bytes: usize,
    values: usize,
    strays: usize,
    /// The last thing that it sent that was no message, which often says why it is stuck.
    noise: Option<String>,
}

impl Peer {
    pub(crate) fn new(transport: Transport) -> Self {
        Self {
            transport,
            may_have_changed: false,
            last_id: 0,
            inbox: VecDeque::new(),
            bytes: 0,
            values: 0,
            strays: 0,
            noise: None,
        }
    }

    pub(crate) async fn request(&mut self, method: &str, params: Value, timeout: Duration) -> Result<Answer> {
        let exchange = async {
            let id = self.ask(method, params).await?;
            loop {
                let (answered, answer) = self.next_answer().await?;
                if answered.is_none_or(|answered| answered == id) {
                    return Ok(answer);
                }
            }
        };
        let outcome = tokio::time::timeout(timeout, exchange).await;
        outcome.unwrap_or_else(|_| Err(self.silence(method, timeout)))
    }

    /// Sends a request without waiting for its answer, and returns its id.
    pub(crate) async fn ask(&mut self, method: &str, params: Value) -> Result<u64> {
        self.last_id += 1;
        let json = json!({"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params});
        self.transport.send(Outgoing { json, request: Some(method) }).await?;
        Ok(self.last_id)
    }

    pub(crate) async fn notify(&mut self, method: &str, timeout: Duration) -> Result<()> {
        let sending = self
            .transport
            .send(Outgoing { json: json!({"jsonrpc": "2.0", "method": method}), request: None });
        let outcome = tokio::time::timeout(timeout, sending).await;
        outcome.unwrap_or_else(|_| Err(self.silence(method, timeout)))
    }

    /// The next answer, with its id. Errors from below JSON-RPC have none.
    pub(crate) async fn next_answer(&mut self) -> Result<(Option<u64>, Answer)> {
        loop {
            let Some(message) = self.inbox.pop_front() else {
                match self.transport.receive().await? {
                    Frame::Text(text) => self.take_in(&text)?,
                    Frame::Refused(refusal) => return Ok((None, Err(refusal))),
                }
                continue;
            };
            self.count_stray()?;
            let id = message.number();
            self.may_have_changed |= message
                .method
                .as_deref()
                .is_some_and(|method| method.ends_with("/list_changed") || method == "roots/list");
            match (message.method, message.result) {
                (Some(_), _) if message.id.is_null() => {}
                (Some(method), _) => self.decline(&method, message.id).await?,
                (None, _) if id.is_none() && !message.id.is_null() => {}
                (None, Some(result)) => return Ok((id, Ok(result))),
                (None, None) => {
                    return Ok((id, Err(Refusal { status: None, error: message.error.unwrap_or_default() })));
                }
            }
        }
    }

    fn take_in(&mut self, text: &str) -> Result<()> {
        self.bytes += text.len();
        if self.bytes > limits::BYTES {
            return Err(too_large());
        }
        self.values += limits::values_in(text);
        if self.values > limits::VALUES {
            return Err(Gap::failed(Cause::OverLimit, format!("what it sent is {}", limits::too_dense())));
        }
        self.inbox = Message::parse(text).into();
        if self.inbox.is_empty() {
            self.count_stray()?;
            if !text.trim().is_empty() {
                self.noise = Some(shorten(text.trim(), 200).into_owned());
            }
        }
        Ok(())
    }

    fn count_stray(&mut self) -> Result<()> {
        self.strays += 1;
        if self.strays > MOST_STRAYS {
            let reason = format!("it sent more than the limit of {MOST_STRAYS} messages without answering");
            return Err(Gap::failed(Cause::OverLimit, reason));
        }
        Ok(())
    }

    /// A server may wait for ever on a request of its own.
    async fn decline(&mut self, method: &str, id: Value) -> Result<()> {
        let json = match declined(method) {
            Ok(result) => json!({"jsonrpc": "2.0", "id": id, "result": result}),
            Err(error) => json!({"jsonrpc": "2.0", "id": id, "error": error}),
        };
        self.transport.send(Outgoing { json, request: None }).await
    }

    fn silence(&self, method: &str, timeout: Duration) -> Gap {
        let said = self.noise.clone().or_else(|| self.transport.last_words());
        let said = said.map(|words| format!("; it last said: {words}")).unwrap_or_default();
        Gap::failed(
            Cause::TimedOut,
            format!("it did not answer `{method}` within {} s{said}", timeout.as_secs_f64()),
        )
    }
}
