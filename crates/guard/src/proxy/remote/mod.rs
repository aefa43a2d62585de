//! Talks to a server at a URL, over Streamable HTTP or the older HTTP+SSE.

mod renewal;
mod request;

use std::collections::HashMap;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, Weak};

use mcpwarrant_model::{Cause, Gap};
use mcpwarrant_wire::http::{Client, Events};
use reqwest::header::{HeaderMap, HeaderName};
use reqwest::{Method, Response};
use tokio::task::AbortHandle;
use url::Url;

use super::dispatch::{ConnectionId, Proxy};
use super::exchange::Reply;
use crate::engine::ExchangeId;
use crate::headers::{Headers, SESSION};
use crate::{Message, locked};
use request::RequestTask;

/// The headers that authenticate the guard to the server, and the secrets in them.
#[derive(Clone, Default)]
pub struct Credentials {
    pub headers: Headers,
    pub secrets: Vec<String>,
}

/// Supplies credentials. Its argument is the credentials that the server has just refused, if any. It may block.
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

/// The state that all requests of one session share.
struct SessionState {
    remote: Arc<Remote>,
    proxy: Weak<Proxy>,
    connection: ConnectionId,
    /// Whether the client itself manages the session, opens the streams and resumes them.
    passes_through: bool,
    /// Holding this lock keeps messages in order. For an HTTP+SSE server, it contains the URL to post to.
    send_lock: tokio::sync::Mutex<Option<Url>>,
    session: Mutex<Option<String>>,
    /// Whether the HTTP+SSE stream has ever closed. If `send_lock` also has no URL, the session is gone.
    has_closed: AtomicBool,
    setup: Mutex<renewal::Setup>,
}

pub(super) struct Session {
    shared: Arc<SessionState>,
    tasks: Vec<(Option<String>, Option<ExchangeId>, AbortHandle)>,
}

impl SessionState {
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
        self.proxy.upgrade().inspect(|proxy| locked(&proxy.state).first.add_secrets(&found.secrets));
        Ok(known.insert(found).clone())
    }

    /// Sends one request. If the server answers 401 and there are newer credentials, it sends the request again.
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
            let added = session.iter().chain(headers).chain(&credentials.headers);
            let mut map = HeaderMap::new();
            for (name, value) in
                usual.into_iter().flatten().chain(added.map(|(name, value)| (&**name, &**value)))
            {
                if let (Ok(name), Ok(value)) = (name.parse::<HeaderName>(), value.parse()) {
                    map.insert(name, value);
                }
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

    /// Opens the HTTP+SSE stream, and returns it with the URL to post to.
    async fn open_sse_stream(&self) -> Result<(Events, Url), Gap> {
        let broken = |what: &str| Gap::failed(Cause::ProtocolError, format!("the server {what}"));
        let response = Some(self.request(Method::GET, None, &Vec::new(), None).await?)
            .filter(request::is_stream)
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
    pub(super) fn new(remote: &Arc<Remote>, proxy: &Arc<Proxy>, connection: ConnectionId) -> Self {
        let passes_through = proxy.stdout.is_none() && !remote.is_sse;
        let shared = SessionState {
            remote: remote.clone(),
            proxy: Arc::downgrade(proxy),
            connection,
            passes_through,
            send_lock: <_>::default(),
            session: <_>::default(),
            has_closed: <_>::default(),
            setup: <_>::default(),
        };
        Self { shared: Arc::new(shared), tasks: Vec::new() }
    }

    /// Sends `message` to the server. `own` are the headers that identify the client's session.
    pub(super) fn send(&mut self, message: Message, replies: &mut HashMap<ExchangeId, Reply>, own: &Headers) {
        // In the modern protocol, the only way to cancel a request is to close its stream.
        if message.cancels.is_some() && message.is_modern {
            let cancelled = self.tasks.iter().filter(|(key, ..)| *key == message.cancels);
            return cancelled.for_each(|(.., task)| task.abort());
        }
        locked(&self.shared.setup).note(&message);
        let exchange = message.exchange.filter(|_| self.shared.passes_through);
        let headers = match exchange.and_then(|exchange| replies.get_mut(&exchange)) {
            Some(reply) => {
                reply.is_passed_on = true;
                reply.sent.clone()
            }
            None if self.shared.passes_through => [&own[..], &message.headers].concat(),
            None => message.headers.clone(),
        };
        self.start(Method::POST, exchange, headers, message);
    }

    pub(super) fn pass_on(&mut self, method: Method, exchange: ExchangeId, reply: &mut Reply) {
        reply.is_passed_on = true;
        self.start(method, Some(exchange), reply.sent.clone(), Message::default());
    }

    fn start(&mut self, method: Method, exchange: Option<ExchangeId>, headers: Headers, message: Message) {
        let Some(proxy) = self.shared.proxy.upgrade() else { return };
        self.tasks.retain(|(.., task)| !task.is_finished());
        let (key, runtime) = (message.awaited.clone(), proxy.runtime.clone());
        let task = RequestTask { shared: self.shared.clone(), proxy, method, exchange, headers, message };
        self.tasks.push((key, exchange, runtime.spawn(task.run()).abort_handle()));
    }

    pub(super) fn abort(&mut self, exchange: ExchangeId) {
        self.tasks.iter().filter(|(_, own, _)| *own == Some(exchange)).for_each(|(.., task)| task.abort());
    }

    pub(super) fn end(&self) -> impl Future<Output = ()> + use<> {
        let shared = self.shared.clone();
        async move {
            drop(shared.send_lock.lock().await);
            let has_session = locked(&shared.session).is_some();
            if has_session {
                let _ = shared.request(Method::DELETE, None, &Vec::new(), None).await;
            }
        }
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.tasks.iter().for_each(|(.., task)| task.abort());
    }
}
