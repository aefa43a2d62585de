//! One HTTP request to the server, and all that comes back on it.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use mcpwarrant_model::{Cause, Gap};
use mcpwarrant_wire::http::{self, EVENT_STREAM, Events};
use reqwest::{Method, Response};

use super::Route;
use super::renewal::Stream;
use crate::engine::Exchange;
use crate::headers::{Headers, SESSION};
use crate::proxy::exchange::{Head, Reply};
use crate::proxy::hub::{Context, Hub, Side};
use crate::refusal::Refusal;
use crate::{Message, locked};

/// How often in a row a stream is opened again with nothing new on it.
const MOST_RESUMES: u32 = 5;
const PASSED_BACK: [&str; 3] = ["allow", "retry-after", "cache-control"];

pub(super) struct Trip {
    pub route: Arc<Route>,
    pub hub: Arc<Hub>,
    pub method: Method,
    /// The client's exchange, if the response is passed back as it comes.
    pub exchange: Option<Exchange>,
    pub headers: Headers,
    pub message: Message,
}

/// What came of sending a message.
enum Outcome {
    /// With what to answer a request with, should it still be open.
    Sent(Head, Option<Refusal>),
    /// The server has not run it, since the session is gone. With the id of that session, if it had one.
    SessionGone(Option<String>),
}

fn head_of(response: &Response) -> Head {
    let kept = response
        .headers()
        .iter()
        .filter(|(name, _)| name.as_str().starts_with("mcp-") || PASSED_BACK.contains(&name.as_str()));
    Head {
        status: response.status().as_u16(),
        headers: kept
            .filter_map(|(name, value)| Some((name.to_string(), value.to_str().ok()?.to_owned())))
            .collect(),
    }
}

pub(super) fn is_stream(response: &Response) -> bool {
    response.status().is_success() && http::content_type(response) == EVENT_STREAM
}

fn refusal(gap: Gap) -> Refusal {
    match gap.cause {
        Cause::NeedsLogin => Refusal::new(
            "login",
            format!("the server does not let the guard in: {}", gap.reason),
            "Run `mcpwarrant login` for its URL, or give it a new token",
        ),
        Cause::OverLimit => crate::message::oversized(),
        _ => Refusal::unavailable(gap.reason),
    }
}

impl Trip {
    fn context(&self, head: Option<&Head>) -> Context {
        Context { writes_to: Some(Side::Client), exchange: self.exchange, head: head.cloned() }
    }

    fn is(&self, method: &str) -> bool {
        self.message.method.as_deref() == Some(method)
    }

    fn is_open(&self) -> bool {
        self.message
            .awaited
            .as_ref()
            .is_some_and(|key| self.hub.with(self.route.lane, |lane| lane.guard.has_open(key)) == Some(true))
    }

    fn deliver(&self, text: String, head: Option<&Head>) {
        self.hub.run(self.route.lane, &self.context(head), |guard| {
            guard.answered(text, self.message.awaited.as_deref())
        });
    }

    /// Does something to the client's response, if it is still open.
    fn to_client<T>(&self, act: impl FnOnce(&mut Reply) -> T) {
        self.hub.with(self.route.lane, |lane| {
            self.exchange.and_then(|exchange| lane.replies.get_mut(&exchange)).map(act)
        });
    }

    pub(super) async fn run(self) {
        let outcome = self.travel().await;
        let Ok(Outcome::SessionGone(lost)) = outcome else { return self.finish(outcome).await };
        // An answer or a cancellation means nothing in another session.
        if self.message.awaited.is_none() {
            return self.finish(Ok(Outcome::Sent(Head::of(202), None))).await;
        }
        let stream = match self.route.renew(lost).await {
            Ok(stream) => stream,
            Err(gap) => return self.finish(Err(gap)).await,
        };
        self.hub.with(self.route.lane, |lane| lane.guard.session_renewed());
        let again = async {
            if self.is_open() {
                self.finish(self.travel().await).await;
            }
        };
        let following = async {
            match stream {
                Stream::Followed => {}
                Stream::NotOpened => self.stand_by().await,
                Stream::Open(events) => self.follow_old_stream(*events).await,
            }
        };
        tokio::join!(again, following);
    }

    async fn finish(&self, outcome: Result<Outcome, Gap>) {
        let (head, failure) = match outcome {
            Ok(Outcome::Sent(head, failure)) => (Some(head), failure),
            Ok(Outcome::SessionGone(_)) => {
                (None, Some(Refusal::unavailable("the server has ended the session")))
            }
            Err(gap) => (None, Some(refusal(gap))),
        };
        if let Some((key, refusal)) = self.message.awaited.as_ref().zip(failure) {
            self.hub
                .run(self.route.lane, &self.context(head.as_ref()), |guard| guard.fail_one(key, &refusal));
        }
        let head = head.unwrap_or(Head::of(502));
        self.hub.with(self.route.lane, |lane| {
            lane.session.take_if(|_| {
                self.route.passes_through
                    && (head.status == 404 || (self.method == Method::DELETE && head.status < 300))
            });
            self.exchange.and_then(|exchange| lane.replies.remove(&exchange)).map(|reply| reply.finish(&head))
        });
        if self.is("notifications/initialized")
            && !self.route.passes_through
            && self.route.turn.lock().await.is_none()
        {
            self.stand_by().await;
        }
    }

    async fn travel(&self) -> Result<Outcome, Gap> {
        let mut turn = Some(self.route.turn.lock().await);
        let endpoint = turn.as_deref().cloned().flatten();
        let session = locked(&self.route.session).clone().filter(|_| !self.is("initialize"));
        if endpoint.is_none() && self.route.has_closed.load(Ordering::SeqCst) && !self.is("initialize") {
            return Ok(Outcome::SessionGone(None));
        }
        // The answer to a request may take long. Anything else must have arrived before the next is sent.
        turn.take_if(|_| {
            (self.message.awaited.is_some()
                && !self.is("initialize")
                && (endpoint.is_some() || !self.route.remote.is_sse))
                || self.route.passes_through
        });
        let body = (self.method == Method::POST).then_some(&*self.message.text);
        let send = async |url: Option<&url::Url>| {
            self.route.request(self.method.clone(), url, &self.headers, body).await
        };
        let mut response = match (&endpoint, self.route.remote.is_sse) {
            (None, true) => None,
            _ => Some(send(endpoint.as_ref()).await?),
        };
        let is_elsewhere = |response: &Response| {
            self.is("initialize") && matches!(response.status().as_u16(), 400 | 404 | 405)
        };
        let mut events = None;
        if let Some(turn) =
            turn.as_mut().filter(|_| endpoint.is_none() && response.as_ref().is_none_or(is_elsewhere))
        {
            match self.route.open_old_stream().await {
                Ok((stream, endpoint)) => {
                    (events, response) = (Some(stream), Some(send(Some(turn.insert(endpoint))).await?))
                }
                Err(gap) if response.is_none() => return Err(gap),
                Err(_) => {}
            }
        }
        let response = response.ok_or_else(|| Gap::failed(Cause::ProtocolError, "it has no endpoint"))?;
        let head = head_of(&response);
        self.adopt_session(&head);
        drop(turn);

        let is_old = endpoint.is_some() || events.is_some();
        if let Some(events) = events {
            let status = head.status;
            let refusal = Refusal::unavailable(format!("the server answered with HTTP status {status}"));
            if let Some(key) = self.message.awaited.as_ref().filter(|_| status >= 300) {
                self.hub.run(self.route.lane, &self.context(None), |guard| guard.fail_one(key, &refusal));
            }
            self.follow_old_stream(events).await;
        }
        let failure = match head.status {
            ..300 if is_old => None,
            _ if is_stream(&response) => self.follow(Events::new(response), &head).await?,
            status => {
                let body = http::body(response).await?;
                if session.is_some() && self.route.is_session_gone(status, &body, &self.message).await {
                    return Ok(Outcome::SessionGone(session));
                }
                self.deliver(body, Some(&head));
                Some(Refusal::unavailable(format!(
                    "the server answered with HTTP status {status}, and no JSON-RPC answer"
                )))
            }
        };
        Ok(Outcome::Sent(head, failure))
    }

    fn adopt_session(&self, head: &Head) {
        let named =
            |headers: &Headers| headers.iter().find(|(name, _)| name == SESSION).map(|(_, id)| id.clone());
        if !self.route.passes_through && self.is("initialize") {
            *locked(&self.route.session) = named(&head.headers);
        }
        // A session may be older than this guard.
        let session = named(&head.headers)
            .or_else(|| named(&self.headers))
            .filter(|_| self.route.passes_through && head.status < 300 && !self.message.is_modern);
        self.hub.with(self.route.lane, |lane| lane.session = lane.session.take().or(session));
    }

    async fn follow(&self, mut events: Events, head: &Head) -> Result<Option<Refusal>, Gap> {
        self.to_client(|reply| reply.stream(head));
        let (mut resumes, mut told) = (0, (None, events.retry));
        loop {
            let event = events.next().await?;
            // The client resumes by these, so they go on as they came.
            let now = (events.last_id().map(str::to_owned), events.retry);
            let id = now
                .0
                .as_ref()
                .filter(|_| now.0 != told.0)
                .map(|id| format!("id: {id}\n"))
                .unwrap_or_default();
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
                    if self.is_open() && resumes < MOST_RESUMES && !self.message.is_modern =>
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
        let headers = self
            .headers
            .iter()
            .cloned()
            .chain(last.map(|id| ("last-event-id".to_owned(), id.to_owned())))
            .collect();
        self.route.request(Method::GET, None, &headers, None).await.ok().filter(is_stream)
    }

    /// Keeps open the stream on which a legacy server sends what belongs to no request.
    async fn stand_by(&self) {
        let session = locked(&self.route.session).clone();
        let Some(mut events) = self.reopen(None).await.map(Events::new) else { return };
        loop {
            while let Ok(Some(event)) = events.next().await {
                if event.event == "message" {
                    self.deliver(event.data, None);
                }
            }
            let mut again = None;
            for attempt in 0..MOST_RESUMES {
                tokio::time::sleep(events.retry.max(Duration::from_millis(500 << attempt))).await;
                // A new session has a stream of its own.
                if *locked(&self.route.session) != session {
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

    /// All answers come on this one stream, and the session ends with it.
    async fn follow_old_stream(&self, mut events: Events) {
        while let Ok(Some(event)) = events.next().await {
            if event.event == "message" {
                self.hub.run(self.route.lane, &self.context(None), |guard| guard.server_sent(event.data));
            }
        }
        *self.route.turn.lock().await = None;
        self.route.has_closed.store(true, Ordering::SeqCst);
        // These may have run, so they are not sent again.
        self.hub.run(self.route.lane, &self.context(None), |guard| {
            guard.server_failed("the server has closed its stream")
        });
    }
}
