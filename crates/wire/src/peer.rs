//! Pairs requests with their answers, and handles whatever else a server sends in between.

use std::collections::VecDeque;
use std::time::Duration;

use mcpwarrant_document::limits;
use mcpwarrant_document::text::shorten;
use mcpwarrant_model::{Cause, Gap};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::Result;
use crate::message::{Message, Refusal, too_large};
use crate::options::declined;
use crate::transport::{Frame, Outgoing, Transport};

/// A server that sends more messages and other lines than this is flooding us.
const MAX_MESSAGES: usize = 100_000;

pub(crate) type Answer = std::result::Result<Box<RawValue>, Refusal>;

pub(crate) struct Peer {
    pub transport: Transport,
    /// Whether its lists may have changed: it has announced a change, or has asked for our roots.
    pub may_have_changed: bool,
    last_id: u64,
    inbox: VecDeque<Message>,
    bytes: usize,
    values: usize,
    messages: usize,
    /// The last line that it sent that was not JSON-RPC. Such a line often says why a server is stuck.
    last_stray_line: Option<String>,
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
            messages: 0,
            last_stray_line: None,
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
        outcome.unwrap_or_else(|_| Err(self.timed_out(method, timeout)))
    }

    /// Sends a request without waiting for its answer, and returns its id.
    pub(crate) async fn ask(&mut self, method: &str, params: Value) -> Result<u64> {
        self.last_id += 1;
        let json = json!({"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params});
        self.transport.send(Outgoing { json, request: Some(method) }).await?;
        Ok(self.last_id)
    }

    pub(crate) async fn notify(&mut self, method: &str, timeout: Duration) -> Result<()> {
        let json = json!({"jsonrpc": "2.0", "method": method});
        let sending = self.transport.send(Outgoing { json, request: None });
        let outcome = tokio::time::timeout(timeout, sending).await;
        outcome.unwrap_or_else(|_| Err(self.timed_out(method, timeout)))
    }

    /// Returns the next answer with its id. An HTTP error has no id.
    pub(crate) async fn next_answer(&mut self) -> Result<(Option<u64>, Answer)> {
        loop {
            let Some(message) = self.inbox.pop_front() else {
                match self.transport.receive().await? {
                    Frame::Text(text) => self.parse_into_inbox(&text)?,
                    Frame::Refused(refusal) => return Ok((None, Err(refusal))),
                }
                continue;
            };
            self.count_message()?;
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

    fn parse_into_inbox(&mut self, text: &str) -> Result<()> {
        self.bytes += text.len();
        if self.bytes > limits::BYTES {
            return Err(too_large());
        }
        self.values += limits::values_in(text);
        if self.values > limits::VALUES {
            return Err(Gap::failed(
                Cause::OverLimit,
                format!("what it sent is {}", limits::too_many_values()),
            ));
        }
        self.inbox = Message::parse(text).into();
        if self.inbox.is_empty() {
            self.count_message()?;
            if !text.trim().is_empty() {
                self.last_stray_line = Some(shorten(text.trim(), 200).into_owned());
            }
        }
        Ok(())
    }

    fn count_message(&mut self) -> Result<()> {
        self.messages += 1;
        if self.messages > MAX_MESSAGES {
            let reason = format!("it sent more than the limit of {MAX_MESSAGES} messages without answering");
            return Err(Gap::failed(Cause::OverLimit, reason));
        }
        Ok(())
    }

    /// Declines a request from the server, which might otherwise wait for ever.
    async fn decline(&mut self, method: &str, id: Value) -> Result<()> {
        let json = match declined(method) {
            Ok(result) => json!({"jsonrpc": "2.0", "id": id, "result": result}),
            Err(error) => json!({"jsonrpc": "2.0", "id": id, "error": error}),
        };
        self.transport.send(Outgoing { json, request: None }).await
    }

    fn timed_out(&self, method: &str, timeout: Duration) -> Gap {
        let said = self.last_stray_line.clone().or_else(|| self.transport.last_error_line());
        let said = said.map(|words| format!("; it last said: {words}")).unwrap_or_default();
        Gap::failed(
            Cause::TimedOut,
            format!("it did not answer `{method}` within {} s{said}", timeout.as_secs_f64()),
        )
    }
}
