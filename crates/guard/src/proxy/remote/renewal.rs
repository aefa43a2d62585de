//! Opens a new session once the server has forgotten the client's, as a client with no guard would.

use std::time::Duration;

use mcpwarrant_model::{Cause, Gap};
use mcpwarrant_wire::http::{self, Events};
use reqwest::Method;
use serde_json::{Value, json};
use url::Url;

use super::SessionState;
use super::request::is_stream;
use crate::headers::{Headers, SESSION};
use crate::{Message, locked, nonce};

const RENEWAL_TIMEOUT: Duration = Duration::from_secs(30);
/// These messages set up a session's state. Sending one again does no harm.
const SETUP: [&str; 5] = [
    "initialize",
    "notifications/initialized",
    "logging/setLevel",
    "resources/subscribe",
    "resources/unsubscribe",
];
const MAX_SETUP_MESSAGES: usize = 256;

/// What the client has sent to set up its session, in order.
#[derive(Default)]
pub(super) struct Setup(Vec<(Headers, String)>);

/// Says where a new session gets the messages that belong to no request.
pub(super) enum Stream {
    /// Another request has renewed the session meanwhile, and follows its stream.
    Followed,
    NotOpened,
    /// The HTTP+SSE stream is open, and it carries the answers too.
    Open(Box<Events>),
}

impl Setup {
    pub(super) fn note(&mut self, message: &Message) {
        let Some(method) = message.method.as_deref().filter(|method| SETUP.contains(method)) else { return };
        if method == "initialize" {
            self.0.clear();
        }
        if self.0.len() < MAX_SETUP_MESSAGES {
            self.0.push((message.headers.clone(), message.text.clone()));
        }
    }
}

/// The protocol uses status 404 for a lost session, but many servers send 400 with a text that mentions the session.
fn says_session_is_gone(status: u16, body: &str) -> bool {
    matches!(status, 404 | 410) || (status == 400 && body.to_lowercase().contains("session"))
}

impl SessionState {
    /// Whether this response to `message` shows that the session is gone, so that the server has not run it.
    ///
    /// An error that carries the request's own id may come from the tool itself. The session then counts as gone
    /// only if a `ping` in it is refused too.
    pub(super) async fn is_session_gone(&self, status: u16, body: &str, message: &Message) -> bool {
        let id = mcpwarrant_document::parse_strict_json(body)
            .ok()
            .and_then(|answer| crate::message::key_of(answer.get("id")?));
        if !says_session_is_gone(status, body) || id.is_none() || id != message.awaited {
            return says_session_is_gone(status, body);
        }
        let ping = json!({"jsonrpc": "2.0", "id": format!("mcpwarrant-{}", nonce()), "method": "ping"});
        let is_refused = async {
            let response =
                self.request(Method::POST, None, &message.headers, Some(&ping.to_string())).await?;
            Ok::<_, Gap>(
                response.status().as_u16() == status
                    && says_session_is_gone(status, &http::body(response).await?),
            )
        };
        matches!(tokio::time::timeout(RENEWAL_TIMEOUT, is_refused).await, Ok(Ok(true)))
    }

    /// Opens a new session. `lost` is the id of the old one, or `None` for HTTP+SSE, whose session ends with its
    /// stream.
    pub(super) async fn renew(&self, lost: Option<String>) -> Result<Stream, Gap> {
        let mut endpoint = self.send_lock.lock().await;
        if *locked(&self.session) != lost || endpoint.is_some() {
            return Ok(Stream::Followed);
        }
        *locked(&self.session) = None;
        let outcome = tokio::time::timeout(RENEWAL_TIMEOUT, self.set_up_again(lost.is_none())).await;
        match outcome.unwrap_or_else(|_| Err(Gap::failed(Cause::TimedOut, "it did not answer"))) {
            Ok(None) => Ok(Stream::NotOpened),
            Ok(Some((events, url))) => {
                *endpoint = Some(url);
                Ok(Stream::Open(Box::new(events)))
            }
            Err(gap) => {
                // The next request then tries again.
                *locked(&self.session) = lost;
                let reason = format!("the server ended the session, and a new one failed: {}", gap.reason);
                Err(Gap { reason, ..gap })
            }
        }
    }

    async fn set_up_again(&self, is_sse: bool) -> Result<Option<(Events, Url)>, Gap> {
        let mut stream = if is_sse { Some(self.open_sse_stream().await?) } else { None };
        let messages = locked(&self.setup).0.clone();
        for (index, (headers, text)) in messages.iter().enumerate() {
            // The client already has its answers, so the repeated requests get the guard's own ids.
            let (mut message, id) =
                (text.parse::<Value>().unwrap_or_default(), format!("mcpwarrant-{}", nonce()));
            let is_request = message.get_mut("id").map(|old| *old = id.clone().into()).is_some();
            let url = stream.as_ref().map(|(_, url)| url);
            let response = self.request(Method::POST, url, headers, Some(&message.to_string())).await?;
            let status = response.status();
            if index == 0 {
                let session = response.headers().get(SESSION).and_then(|id| id.to_str().ok());
                *locked(&self.session) = session.map(str::to_owned);
            }
            let answer = match &mut stream {
                _ if !is_request || !status.is_success() => Value::Null,
                Some((events, _)) => answer_in(events, &id).await?,
                None if is_stream(&response) => answer_in(&mut Events::new(response), &id).await?,
                None => http::body(response).await?.parse().unwrap_or_default(),
            };
            if index == 0 && answer.get("result").is_none() {
                let reason = format!("it refused `initialize` (HTTP status {})", status.as_u16());
                return Err(Gap::failed(Cause::ProtocolError, reason));
            }
        }
        Ok(stream)
    }
}

/// Reads the stream up to the answer with `id`. Returns null if the stream ends first.
async fn answer_in(events: &mut Events, id: &str) -> Result<Value, Gap> {
    while let Some(event) = events.next().await? {
        if let Some(answer) = event.data.parse::<Value>().ok().filter(|answer| answer["id"] == id) {
            return Ok(answer);
        }
    }
    Ok(Value::Null)
}
