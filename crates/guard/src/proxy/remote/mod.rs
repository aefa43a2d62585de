//! A server at a URL, over Streamable HTTP or HTTP+SSE.

mod renewal;
mod trip;

use std::collections::HashMap;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, Weak};

use mcpwarrant_model::{Cause, Gap};
use mcpwarrant_wire::http::{Client, Events};
use reqwest::header::HeaderMap;
use reqwest::{Method, Response};
use tokio::task::AbortHandle;
use url::Url;

use super::exchange::Reply;
use super::hub::{Hub, LaneId};
use crate::engine::Exchange;
use crate::headers::{Headers, SESSION};
use crate::{Message, locked};
use trip::Trip;

/// The headers that let us in, and the secrets among them.
#[derive(Clone, Default)]
pub struct Credentials {
    pub headers: Headers,
    pub secrets: Vec<String>,
}

/// Gets credentials, given those that have just been refused. It may block.
type Source = dyn Fn(Option<&Credentials>) -> Result<Credentials, String> + Send + Sync;

pub struct Remote {
    client: Client,
    pub(super) is_sse: bool,
    source: Arc<Source>,
    credentials: tokio::sync::Mutex<Option<Credentials>>,
}

impl Remote {
    pub fn new(
        url: &str,
        is_sse: bool,
        source: impl Fn(Option<&Credentials>) -> Result<Credentials, String> + Send + Sync + 'static,
    ) -> Result<Self, String> {
        let remote = mcpwarrant_wire::Remote { url: url.to_owned(), headers: Vec::new() };
        let client =
            Client::new(&remote, ("mcpwarrant", env!("CARGO_PKG_VERSION"))).map_err(|gap| gap.reason)?;
        Ok(Self { client, is_sse, source: Arc::new(source), credentials: tokio::sync::Mutex::new(None) })
    }
}

/// What the trips of one session share.
struct Route {
    remote: Arc<Remote>,
    hub: Weak<Hub>,
    lane: LaneId,
    /// Whether the client has the session, the streams and their resuming in its own hands.
    passes_through: bool,
    /// Keeps messages in order. It holds where to post, once the server has turned out to speak HTTP+SSE.
    turn: tokio::sync::Mutex<Option<Url>>,
    session: Mutex<Option<String>>,
    /// Whether the stream of HTTP+SSE has ever closed. With no endpoint in `turn`, its session is then gone.
    has_closed: AtomicBool,
    setup: Mutex<renewal::Setup>,
}

pub(super) struct Session {
    route: Arc<Route>,
    trips: Vec<(Option<String>, Option<Exchange>, AbortHandle)>,
}

impl Route {
    async fn credentials(&self, refused: Option<&Credentials>) -> Result<Credentials, Gap> {
        let mut known = self.remote.credentials.lock().await;
        if let Some(known) =
            known.as_ref().filter(|known| refused.is_none_or(|refused| refused.headers != known.headers))
        {
            return Ok(known.clone());
        }
        let (source, refused) = (self.remote.source.clone(), refused.cloned());
        let found = tokio::task::spawn_blocking(move || source(refused.as_ref()))
            .await
            .unwrap_or_else(|error| Err(error.to_string()));
        let found = found.map_err(|why| Gap::failed(Cause::NeedsLogin, why))?;
        self.hub.upgrade().inspect(|hub| locked(&hub.state).first.conceal(&found.secrets));
        Ok(known.insert(found).clone())
    }

    /// Sends one request, and again if it is refused and there are newer credentials.
    async fn request(
        &self,
        method: Method,
        url: Option<&Url>,
        headers: &Headers,
        body: Option<&str>,
    ) -> Result<Response, Gap> {
        let client = &self.remote.client;
        let attempt = async |credentials: &Credentials| {
            let accept = if body.is_some() {
                "application/json, text/event-stream"
            } else {
                mcpwarrant_wire::http::EVENT_STREAM
            };
            let session = locked(&self.session).clone().map(|id| (SESSION.to_owned(), id));
            let usual = [Some(("accept", accept)), body.map(|_| ("content-type", "application/json"))];
            let all = usual.into_iter().flatten().chain(
                session
                    .iter()
                    .chain(headers)
                    .chain(&credentials.headers)
                    .map(|(name, value)| (&**name, &**value)),
            );
            let mut map = HeaderMap::new();
            for (name, value) in all.filter_map(|(name, value)| {
                name.parse::<reqwest::header::HeaderName>().ok().zip(value.parse().ok())
            }) {
                map.insert(name, value);
            }
            client.send(method.clone(), url.unwrap_or(&client.url), map, body.map(str::to_owned)).await
        };
        let first = self.credentials(None).await?;
        match attempt(&first).await {
            Err(gap)
                if gap.cause == Cause::NeedsLogin
                    && gap.challenge.as_ref().is_some_and(|challenge| challenge.0 == 401) =>
            {
                let second = self.credentials(Some(&first)).await?;
                if second.headers == first.headers { Err(gap) } else { attempt(&second).await }
            }
            outcome => outcome,
        }
    }

    /// The stream of HTTP+SSE, and where to post.
    async fn open_old_stream(&self) -> Result<(Events, Url), Gap> {
        let broken = |what: &str| Gap::failed(Cause::ProtocolError, format!("the server {what}"));
        let response = Some(self.request(Method::GET, None, &Vec::new(), None).await?)
            .filter(trip::is_stream)
            .ok_or_else(|| broken("has no event stream there"))?;
        let (base, mut events) = (response.url().clone(), Events::new(response));
        let first = events
            .next()
            .await?
            .filter(|event| event.event == "endpoint")
            .ok_or_else(|| broken("does not say where to post"))?;
        Ok((events, self.remote.client.on_origin(&base, first.data.trim(), "sends its clients")?))
    }
}

impl Session {
    pub(super) fn new(remote: &Arc<Remote>, hub: &Arc<Hub>, lane: LaneId) -> Self {
        let passes_through = hub.stdout.is_none() && !remote.is_sse;
        let route = Route {
            remote: remote.clone(),
            hub: Arc::downgrade(hub),
            lane,
            passes_through,
            turn: <_>::default(),
            session: <_>::default(),
            has_closed: <_>::default(),
            setup: <_>::default(),
        };
        Self { route: Arc::new(route), trips: Vec::new() }
    }

    /// `own` are the headers that name the client's session.
    pub(super) fn send(&mut self, message: Message, replies: &mut HashMap<Exchange, Reply>, own: &Headers) {
        // In the modern era a request is cancelled by closing its stream, and in no other way.
        if message.cancels.is_some() && message.is_modern {
            return self
                .trips
                .iter()
                .filter(|(key, ..)| *key == message.cancels)
                .for_each(|(.., trip)| trip.abort());
        }
        locked(&self.route.setup).note(&message);
        let exchange = message.exchange.filter(|_| self.route.passes_through);
        let headers = match exchange.and_then(|exchange| replies.get_mut(&exchange)) {
            Some(reply) => {
                reply.is_passed_on = true;
                reply.sent.clone()
            }
            None if self.route.passes_through => [&own[..], &message.headers].concat(),
            None => message.headers.clone(),
        };
        self.start(Method::POST, exchange, headers, message);
    }

    pub(super) fn pass_on(&mut self, method: Method, exchange: Exchange, reply: &mut Reply) {
        reply.is_passed_on = true;
        self.start(method, Some(exchange), reply.sent.clone(), Message::default());
    }

    fn start(&mut self, method: Method, exchange: Option<Exchange>, headers: Headers, message: Message) {
        let Some(hub) = self.route.hub.upgrade() else { return };
        self.trips.retain(|(.., trip)| !trip.is_finished());
        let (key, runtime) = (message.awaited.clone(), hub.runtime.clone());
        let trip = Trip { route: self.route.clone(), hub, method, exchange, headers, message };
        self.trips.push((key, exchange, runtime.spawn(trip.run()).abort_handle()));
    }

    pub(super) fn abort(&mut self, exchange: Exchange) {
        self.trips.iter().filter(|(_, own, _)| *own == Some(exchange)).for_each(|(.., trip)| trip.abort());
    }

    pub(super) fn end(&self) -> impl Future<Output = ()> + use<> {
        let route = self.route.clone();
        async move {
            drop(route.turn.lock().await);
            let has_session = locked(&route.session).is_some();
            if has_session {
                let _ = route.request(Method::DELETE, None, &Vec::new(), None).await;
            }
        }
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.trips.iter().for_each(|(.., trip)| trip.abort());
    }
}
