//! The HTTP+SSE transport. All answers arrive on one long stream, whose first event says where to post requests.

use mcpwarrant_model::{Cause, Gap};
use reqwest::header::HeaderMap;
use url::Url;

use super::{Frame, Outgoing};
use crate::Result;
use crate::http::{self, Client, EVENT_STREAM, Events};
use crate::message::Refusal;

pub(crate) struct Sse {
    client: Client,
    stream: Option<(Events, Url)>,
    refused: Option<Refusal>,
}

impl Sse {
    pub(super) fn new(client: Client) -> Self {
        Self { client, stream: None, refused: None }
    }

    pub(super) async fn send(&mut self, message: &Outgoing<'_>) -> Result<()> {
        if self.stream.is_none() {
            self.connect().await?;
        }
        if let Some((_, endpoint)) = &self.stream {
            let response = self.client.post(endpoint, HeaderMap::new(), &message.json).await?;
            if message.request.is_some() && !response.status().is_success() {
                self.refused = Some(http::refusal(response).await);
            }
        }
        Ok(())
    }

    pub(super) async fn receive(&mut self) -> Result<Frame> {
        if let Some(refusal) = self.refused.take() {
            return Ok(Frame::Refused(refusal));
        }
        let (events, _) = self.stream.as_mut().ok_or_else(closed)?;
        next_of(events, "message").await.map(Frame::Text)
    }

    async fn connect(&mut self) -> Result<()> {
        let response = self.client.get_stream(HeaderMap::new()).await?;
        if !response.status().is_success() {
            self.refused = Some(http::refusal(response).await);
            return Ok(());
        }
        if http::content_type(&response) != EVENT_STREAM {
            let reason = "it did not answer with an event stream, so this is no MCP endpoint";
            return Err(Gap::failed(Cause::ProtocolError, reason));
        }
        let base = response.url().clone();
        let mut events = Events::new(response);
        let address = next_of(&mut events, "endpoint").await?;
        self.stream = Some((events, self.client.on_origin(&base, address.trim(), "sends its clients")?));
        Ok(())
    }
}

async fn next_of(events: &mut Events, kind: &str) -> Result<String> {
    loop {
        let event = events.next().await?.ok_or_else(closed)?;
        if event.event == kind {
            return Ok(event.data);
        }
    }
}

fn closed() -> Gap {
    Gap::failed(Cause::ProtocolError, "it closed its stream before answering")
}
