//! Sends one HTTP request to the server, and delivers everything that comes back on it.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use mcpwarrant_model::{Cause, Gap};
use mcpwarrant_wire::http::{self, EVENT_STREAM, Events};
use reqwest::{Method, Response};

use super::SessionState;
use super::renewal::Stream;
use crate::engine::ExchangeId;
use crate::headers::{Headers, SESSION};
use crate::proxy::dispatch::{Context, Proxy, Side};
use crate::proxy::exchange::{Head, Reply};
use crate::refusal::Refusal;
use crate::{Message, locked};

/// A stream is reopened at most this many times in a row if nothing new arrives on it.
const MAX_RESUMES: u32 = 5;
const PASSED_BACK: [&str; 3] = ["allow", "retry-after", "cache-control"];

pub(super) struct RequestTask {
    pub shared: Arc<SessionState>,
    pub proxy: Arc<Proxy>,
    pub method: Method,
    /// The client's HTTP request, if the response is passed back as it comes.
    pub exchange: Option<ExchangeId>,
    pub headers: Headers,
    pub message: Message,
}

/// The result of sending a message.
enum SendResult {
    /// The message was sent. The refusal is the error for its request, if that is still unanswered.
    Sent(Head, Option<Refusal>),
    /// The server did not run the message, because the session with this id (if it had one) is gone.
    SessionGone(Option<String>),
}

fn head_of(response: &Response) -> Head {
    let is_kept = |name: &str| name.starts_with("mcp-") || PASSED_BACK.contains(&name);
    let kept = response.headers().iter().filter(|(name, _)| is_kept(name.as_str()));
    let headers = kept.filter_map(|(name, value)| Some((name.to_string(), value.to_str().ok()?.to_owned())));
    Head { status: response.status().as_u16(), headers: headers.collect() }
}

pub(super) fn is_stream(response: &Response) -> bool {
    response.status().is_success() && http::content_type(response) == EVENT_STREAM
}

fn refusal(gap: Gap) -> Refusal {
    match gap.cause {
        Cause::NeedsLogin => Refusal::new(
            "login",
            format!("the server refuses the guard's credentials: {}", gap.reason),
            "Run `mcpwarrant login` for its URL, or give it a new token",
        ),
        Cause::OverLimit => crate::message::oversized(),
        _ => Refusal::unavailable(gap.reason),
    }
}

impl RequestTask {
    fn context(&self, head: Option<&Head>) -> Context {
        Context { writes_to: Some(Side::Client), exchange: self.exchange, head: head.cloned() }
    }

    fn is(&self, method: &str) -> bool {
        self.message.method.as_deref() == Some(method)
    }

    fn is_open(&self) -> bool {
        self.message.awaited.as_ref().is_some_and(|key| {
            self.proxy.with(self.shared.connection, |connection| connection.guard.has_open(key)) == Some(true)
        })
    }

    fn deliver(&self, text: String, head: Option<&Head>) {
        self.proxy.run(self.shared.connection, &self.context(head), |guard| {
            guard.answered(text, self.message.awaited.as_deref())
        });
    }

    /// Runs `act` on the response to the client, if that is still open.
    fn to_client<T>(&self, act: impl FnOnce(&mut Reply) -> T) {
        self.proxy.with(self.shared.connection, |connection| {
            self.exchange.and_then(|exchange| connection.replies.get_mut(&exchange)).map(act)
        });
    }

    pub(super) async fn run(self) {
        let outcome = self.send_once().await;
        let Ok(SendResult::SessionGone(lost)) = outcome else { return self.finish(outcome).await };
        // An answer or a cancellation means nothing in another session.
        if self.message.awaited.is_none() {
            return self.finish(Ok(SendResult::Sent(Head::of(202), None))).await;
        }
        let stream = match self.shared.renew(lost).await {
            Ok(stream) => stream,
            Err(gap) => return self.finish(Err(gap)).await,
        };
        self.proxy.with(self.shared.connection, |connection| connection.guard.session_renewed());
        let again = async {
            if self.is_open() {
                self.finish(self.send_once().await).await;
            }
        };
        let following = async {
            match stream {
                Stream::Followed => {}
                Stream::NotOpened => self.follow_get_stream().await,
                Stream::Open(events) => self.follow_sse_stream(*events).await,
            }
        };
        tokio::join!(again, following);
    }

    async fn finish(&self, outcome: Result<SendResult, Gap>) {
        let (head, failure) = match outcome {
            Ok(SendResult::Sent(head, failure)) => (Some(head), failure),
            Ok(SendResult::SessionGone(_)) => {
                (None, Some(Refusal::unavailable("the server has ended the session")))
            }
            Err(gap) => (None, Some(refusal(gap))),
        };
        if let Some((key, refusal)) = self.message.awaited.as_ref().zip(failure) {
            self.proxy.run(self.shared.connection, &self.context(head.as_ref()), |guard| {
                guard.fail_one(key, &refusal)
            });
        }
        let head = head.unwrap_or(Head::of(502));
        self.proxy.with(self.shared.connection, |connection| {
            connection.session.take_if(|_| {
                self.shared.passes_through
                    && (head.status == 404 || (self.method == Method::DELETE && head.status < 300))
            });
            self.exchange
                .and_then(|exchange| connection.replies.remove(&exchange))
                .map(|reply| reply.finish(&head))
        });
        if self.is("notifications/initialized")
            && !self.shared.passes_through
            && self.shared.send_lock.lock().await.is_none()
        {
            self.follow_get_stream().await;
        }
    }

    async fn send_once(&self) -> Result<SendResult, Gap> {
        let mut send_lock = Some(self.shared.send_lock.lock().await);
        let endpoint = send_lock.as_deref().cloned().flatten();
        let session = locked(&self.shared.session).clone().filter(|_| !self.is("initialize"));
        if endpoint.is_none() && self.shared.has_closed.load(Ordering::SeqCst) && !self.is("initialize") {
            return Ok(SendResult::SessionGone(None));
        }
        // A request releases the lock early, since its answer may be slow. Other messages must arrive in order.
        send_lock.take_if(|_| {
            (self.message.awaited.is_some()
                && !self.is("initialize")
                && (endpoint.is_some() || !self.shared.remote.is_sse))
                || self.shared.passes_through
        });
        let body = (self.method == Method::POST).then_some(&*self.message.text);
        let send = async |url: Option<&url::Url>| {
            self.shared.request(self.method.clone(), url, &self.headers, body).await
        };
        let mut response = match (&endpoint, self.shared.remote.is_sse) {
            (None, true) => None,
            _ => Some(send(endpoint.as_ref()).await?),
        };
        let is_elsewhere = |response: &Response| {
            self.is("initialize") && matches!(response.status().as_u16(), 400 | 404 | 405)
        };
        let mut events = None;
        if let Some(send_lock) =
            send_lock.as_mut().filter(|_| endpoint.is_none() && response.as_ref().is_none_or(is_elsewhere))
        {
            match self.shared.open_sse_stream().await {
                Ok((stream, endpoint)) => {
                    (events, response) = (Some(stream), Some(send(Some(send_lock.insert(endpoint))).await?))
                }
                Err(gap) if response.is_none() => return Err(gap),
                Err(_) => {}
            }
        }
        let response = response.ok_or_else(|| Gap::failed(Cause::ProtocolError, "it has no endpoint"))?;
        let head = head_of(&response);
        self.adopt_session(&head);
        drop(send_lock);

        let is_old = endpoint.is_some() || events.is_some();
        if let Some(events) = events {
            let status = head.status;
            let refusal = Refusal::unavailable(format!("the server answered with HTTP status {status}"));
            if let Some(key) = self.message.awaited.as_ref().filter(|_| status >= 300) {
                self.proxy
                    .run(self.shared.connection, &self.context(None), |guard| guard.fail_one(key, &refusal));
            }
            self.follow_sse_stream(events).await;
        }
        let failure = match head.status {
            ..300 if is_old => None,
            _ if is_stream(&response) => self.follow(Events::new(response), &head).await?,
            status => {
                let body = http::body(response).await?;
                if session.is_some() && self.shared.is_session_gone(status, &body, &self.message).await {
                    return Ok(SendResult::SessionGone(session));
                }
                self.deliver(body, Some(&head));
                Some(Refusal::unavailable(format!(
                    "the server answered with HTTP status {status}, and no JSON-RPC answer"
                )))
            }
        };
        Ok(SendResult::Sent(head, failure))
    }

    fn adopt_session(&self, head: &Head) {
        let named =
            |headers: &Headers| headers.iter().find(|(name, _)| name == SESSION).map(|(_, id)| id.clone());
        if !self.shared.passes_through && self.is("initialize") {
            *locked(&self.shared.session) = named(&head.headers);
        }
        // A session may be older than this guard.
        let session = named(&head.headers)
            .or_else(|| named(&self.headers))
            .filter(|_| self.shared.passes_through && head.status < 300 && !self.message.is_modern);
        self.proxy.with(self.shared.connection, |connection| {
            connection.session = connection.session.take().or(session)
        });
    }

    async fn follow(&self, mut events: Events, head: &Head) -> Result<Option<Refusal>, Gap> {
        self.to_client(|reply| reply.stream(head));
        let (mut resumes, mut told) = (0, (None, events.retry));
        loop {
            let event = events.next().await?;
            // The client needs `id` and `retry` to resume the stream, so they are forwarded unchanged.
            let now = (events.last_id().map(str::to_owned), events.retry);
            let new_id = now.0.as_ref().filter(|_| now.0 != told.0);
            let id = new_id.map(|id| format!("id: {id}\n")).unwrap_or_default();
            let retry =
                if now.1 != told.1 { format!("retry: {}\n", now.1.as_millis()) } else { Default::default() };
            let data = event.as_ref().filter(|event| event.event == "message" && !event.data.is_empty());
            if !id.is_empty() || !retry.is_empty() {
                let end = if data.is_some() { "" } else { "data: \n\n" };
                self.to_client(|reply| reply.chunk(format!("{id}{retry}{end}")));
                resumes = 0;
            }
            told = now;
            match (data.is_some(), event, &told.0) {
                (true, Some(event), _) => self.deliver(event.data, None),
                (_, Some(_), _) => {}
                (_, None, Some(_)) if self.exchange.is_some() && !self.message.is_modern => return Ok(None),
                (_, None, Some(last))
                    if self.is_open() && resumes < MAX_RESUMES && !self.message.is_modern =>
                {
                    resumes += 1;
                    tokio::time::sleep(events.retry).await;
                    let Some(response) = self.reopen(Some(last)).await else { break };
                    events.resume(response);
                }
                (_, None, _) => break,
            }
            if self.message.awaited.is_some() && !self.is_open() {
                break;
            }
        }
        Ok(Some(Refusal::unavailable("the server closed its stream before answering")))
    }

    async fn reopen(&self, last: Option<&str>) -> Option<Response> {
        let mut headers = self.headers.clone();
        headers.extend(last.map(|id| ("last-event-id".to_owned(), id.to_owned())));
        self.shared.request(Method::GET, None, &headers, None).await.ok().filter(is_stream)
    }

    /// Keeps open the `GET` stream on which a legacy server sends messages that belong to no request.
    async fn follow_get_stream(&self) {
        let session = locked(&self.shared.session).clone();
        let Some(mut events) = self.reopen(None).await.map(Events::new) else { return };
        loop {
            while let Ok(Some(event)) = events.next().await {
                if event.event == "message" {
                    self.deliver(event.data, None);
                }
            }
            let mut again = None;
            for attempt in 0..MAX_RESUMES {
                tokio::time::sleep(events.retry.max(Duration::from_millis(500 << attempt))).await;
                // A new session has a stream of its own.
                if *locked(&self.shared.session) != session {
                    return;
                }
                again = self.reopen(events.last_id()).await;
                if again.is_some() {
                    break;
                }
            }
            let Some(response) = again else { return };
            events.resume(response);
        }
    }

    /// Reads the HTTP+SSE stream. All answers come on it, and the session ends when it closes.
    async fn follow_sse_stream(&self, mut events: Events) {
        while let Ok(Some(event)) = events.next().await {
            if event.event == "message" {
                self.proxy
                    .run(self.shared.connection, &self.context(None), |guard| guard.server_sent(event.data));
            }
        }
        *self.shared.send_lock.lock().await = None;
        self.shared.has_closed.store(true, Ordering::SeqCst);
        // The open requests may have run, so they fail instead of being sent again.
        self.proxy.run(self.shared.connection, &self.context(None), |guard| {
            guard.server_failed("the server has closed its stream")
        });
    }
}
