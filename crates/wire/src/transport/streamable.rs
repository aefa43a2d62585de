//! The Streamable HTTP transport. Each message is one POST, which is answered with JSON or a stream of events.

use std::time::Duration;

use mcpwarrant_model::{Cause, Gap};
use reqwest::Method;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};

use super::{Frame, Outgoing};
use crate::http::{self, Client, EVENT_STREAM, Events};
use crate::{Result, mirror};

const SESSION: &str = "mcp-session-id";
/// How often the stream of one answer is resumed after it breaks.
const MAX_RESUMES: usize = 100;

pub(crate) struct Streamable {
    client: Client,
    pub(super) revision: Option<&'static str>,
    pub(super) is_modern: bool,
    pub(super) arguments: Vec<(String, String)>,
    session: Option<HeaderValue>,
    pending: Pending,
}

/// What is left to read of the answer to the last request.
enum Pending {
    Whole(Frame),
    Stream { events: Box<Events>, resumes: usize },
    Nothing { content_type: String },
}

impl Streamable {
    pub(super) fn new(client: Client) -> Self {
        let pending = Pending::Nothing { content_type: String::new() };
        Self { client, revision: None, is_modern: false, arguments: Vec::new(), session: None, pending }
    }

    pub(super) async fn send(&mut self, message: &Outgoing<'_>) -> Result<()> {
        let mut headers = self.headers();
        if let Some(method) = message.request.filter(|_| self.is_modern) {
            let arguments = self.arguments.iter().filter(|_| method == "tools/call").cloned();
            let mirrored = mirror::request(method, &message.json["params"]).into_iter().chain(arguments);
            headers.extend(
                mirrored.filter_map(|(name, value)| name.parse::<HeaderName>().ok().zip(value.parse().ok())),
            );
        }
        let response = self.client.post(&self.client.url, headers, &message.json).await?;
        if message.request == Some("initialize") {
            self.session = response.headers().get(SESSION).cloned();
        }
        if message.request.is_some() {
            self.pending = match http::content_type(&response) {
                _ if !response.status().is_success() => {
                    Pending::Whole(Frame::Refused(http::refusal(response).await))
                }
                kind if kind == EVENT_STREAM => {
                    Pending::Stream { events: Box::new(Events::new(response)), resumes: 0 }
                }
                kind if kind == "text/html" => Pending::Nothing { content_type: kind },
                _ => Pending::Whole(Frame::Text(http::body(response).await?)),
            };
        }
        Ok(())
    }

    pub(super) async fn receive(&mut self) -> Result<Frame> {
        let mut headers = self.headers();
        while let Pending::Stream { events, resumes } = &mut self.pending {
            match events.next().await? {
                Some(event) if event.event == "message" => return Ok(Frame::Text(event.data)),
                Some(_) => continue,
                None => *resumes += 1,
            }
            let last_id = events.last_id().and_then(|id| id.parse().ok());
            let Some(last_id) = last_id.filter(|_| !self.is_modern && *resumes <= MAX_RESUMES) else {
                break;
            };
            headers.insert("last-event-id", last_id);
            tokio::time::sleep(events.retry).await;
            match self.client.get_stream(headers.clone()).await? {
                response if response.status().is_success() => events.resume(response),
                _ => break,
            }
        }
        let reason =
            match std::mem::replace(&mut self.pending, Pending::Nothing { content_type: String::new() }) {
                Pending::Whole(frame) => return Ok(frame),
                Pending::Stream { .. } => "it closed its stream before answering".to_owned(),
                Pending::Nothing { content_type } if content_type.is_empty() => {
                    "its response holds no JSON-RPC answer".to_owned()
                }
                Pending::Nothing { content_type } => {
                    format!("it answered with {content_type}, so this is no MCP endpoint")
                }
            };
        Err(Gap::failed(Cause::ProtocolError, reason))
    }

    pub(super) async fn close(&mut self) {
        if self.session.is_some() {
            let ending = self.client.send(Method::DELETE, &self.client.url, self.headers(), None);
            let _ = tokio::time::timeout(Duration::from_secs(1), ending).await;
        }
    }

    fn headers(&self) -> HeaderMap {
        let mut headers = HeaderMap::new();
        if let Some(revision) = self.revision {
            headers.insert("mcp-protocol-version", HeaderValue::from_static(revision));
        }
        if let Some(session) = &self.session {
            headers.insert(SESSION, session.clone());
        }
        headers
    }
}
