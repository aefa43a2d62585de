//! Sends single HTTP requests exactly as they are written, and logs each exchange.
//!
//! Each request normally gets a new connection. No redirect is followed and no cookie is kept. `reach` decides which
//! hosts may be contacted, and `pace` limits the rate.

mod exchange;
mod pace;
mod reach;

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;
use std::time::Duration;

use mcpwarrant_model::{Cause, Gap};
use tokio::time::timeout;

pub use exchange::{Exchange, Params, Request, Response};
use pace::Pace;
pub use reach::{Reach, is_public};

use crate::loopback::is_loopback;

use crate::Result;
use crate::http::{self, EVENT_STREAM, Events, Redirects};

const BODY_BYTES: usize = 256 << 10;
const WHOLE_BODY_BYTES: usize = 8 << 20;
const MAX_TOTAL_BYTES: usize = 128 << 20;
const MAX_REQUESTS: usize = 10_000;
const RETRIES: usize = 2;

pub struct Web {
    reach: Reach,
    pace: Pace,
    timeout: Duration,
    /// The clients built so far, keyed by whether they use TLS, are for loopback, and reuse connections.
    clients: RefCell<HashMap<[bool; 3], Result<reqwest::Client>>>,
    reuses: Cell<bool>,
    /// How much of a body is read. The rest is dropped.
    body_limit: Cell<usize>,
    log: RefCell<Vec<Rc<Exchange>>>,
    bytes: Cell<usize>,
}

/// A stream of server-sent events that is still open.
pub struct Stream(Events);

impl Stream {
    /// Returns the type and the data of the next event.
    pub async fn next(&mut self) -> Option<(String, String)> {
        self.0.next().await.ok()?.map(|event| (event.event.to_string(), event.data))
    }
}

impl Web {
    /// `gap` is the shortest time between two requests.
    pub fn new(reach: Reach, timeout: Duration, gap: Duration) -> Self {
        let (clients, reuses, log, bytes) = Default::default();
        let (pace, body_limit) = (Pace::new(gap), BODY_BYTES.into());
        Self { reach, pace, timeout, clients, reuses, body_limit, log, bytes }
    }

    /// Runs `work` so that its requests share a connection, as they would behind a proxy.
    pub async fn on_one_connection<T>(&self, work: impl Future<Output = T>) -> T {
        self.reuses.set(true);
        let outcome = work.await;
        self.reuses.set(false);
        self.clients.borrow_mut().retain(|[.., reuses], _| !reuses);
        outcome
    }

    /// Runs `work` with a larger limit on bodies. A list of tools is useless once it is cut off.
    pub async fn reading_whole<T>(&self, work: impl Future<Output = T>) -> T {
        self.body_limit.set(WHOLE_BODY_BYTES);
        let outcome = work.await;
        self.body_limit.set(BODY_BYTES);
        outcome
    }

    /// Replaces `head`, an exchange that `listen` logged without a body, by one with `body`.
    pub async fn complete(
        &self,
        head: &Rc<Exchange>,
        body: Result<String>,
        rest: Option<Stream>,
    ) -> Rc<Exchange> {
        // A connection is free again only once its response has been read to the end.
        if let Some(mut rest) = rest.filter(|_| self.reuses.get()) {
            let _ = timeout(Duration::from_secs(1), async { while rest.next().await.is_some() {} }).await;
        }
        self.log.borrow_mut().retain(|known| !Rc::ptr_eq(known, head));
        let response = head.response.clone().and_then(|response| Ok(Response { body: body?, ..response }));
        self.record(head.request.clone(), response)
    }

    pub fn reach(&self) -> &Reach {
        &self.reach
    }

    pub fn log(&self) -> Vec<Rc<Exchange>> {
        self.log.borrow().clone()
    }

    /// Sends a request. For an event stream, the body is each event's data on a line, up to the first JSON-RPC answer.
    pub async fn send(&self, request: Request) -> Rc<Exchange> {
        self.exchange(request, false).await.0
    }

    /// Sends a request like `send`, but returns an event stream unread.
    pub async fn listen(&self, request: Request) -> (Rc<Exchange>, Option<Stream>) {
        self.exchange(request, true).await
    }

    pub fn record(&self, request: Request, mut response: Result<Response>) -> Rc<Exchange> {
        if let Ok(response) = &mut response {
            response.body.truncate(response.body.floor_char_boundary(self.body_limit.get()));
            response.body.shrink_to_fit();
            let headers: usize = response.headers.iter().map(|(name, value)| name.len() + value.len()).sum();
            self.bytes.update(|bytes| bytes + headers + response.body.len());
        }
        let exchange = Rc::new(Exchange { request, response });
        self.log.borrow_mut().push(exchange.clone());
        exchange
    }

    async fn exchange(&self, request: Request, keeps_open: bool) -> (Rc<Exchange>, Option<Stream>) {
        let mut outcome = self.once(&request, keeps_open).await;
        for _ in 0..RETRIES {
            match &outcome {
                Ok((response, _)) if response.status == 429 => self.pace.back_off(&request.url, response),
                _ => break,
            }
            outcome = self.once(&request, keeps_open).await;
        }
        match outcome {
            Ok((response, stream)) => {
                if response.status == 429 {
                    self.pace.give_up(&request.url);
                }
                (self.record(request, Ok(response)), stream)
            }
            Err(gap) => {
                if gap.cause == Cause::TimedOut {
                    self.pace.count_timeout(&request.url);
                }
                (self.record(request, Err(gap)), None)
            }
        }
    }

    async fn once(&self, request: &Request, keeps_open: bool) -> Result<(Response, Option<Stream>)> {
        if self.log.borrow().len() >= MAX_REQUESTS || self.bytes.get() > MAX_TOTAL_BYTES {
            let limit = format!("{MAX_REQUESTS} requests or {} MiB", MAX_TOTAL_BYTES >> 20);
            return Err(Gap::failed(Cause::OverLimit, format!("the run has reached its limit of {limit}")));
        }
        self.reach.check(&request.url)?;
        self.pace.wait(&request.url).await?;
        let work = async {
            self.reach.resolve(&request.url).await?;
            let method = request.method.parse().unwrap_or_default();
            let mut builder = self.client(&request.url)?.request(method, request.url.clone());
            for (name, value) in &request.headers {
                builder = builder.header(name, value);
            }
            if request.method == "POST" {
                builder = builder.body(request.body.clone());
            }
            read(builder.send().await.map_err(http::unreachable)?, keeps_open, self.body_limit.get()).await
        };
        timeout(self.timeout, work).await.unwrap_or_else(|_| {
            let reason = format!("it did not answer within {} s", self.timeout.as_secs_f64());
            Err(Gap::failed(Cause::TimedOut, reason))
        })
    }

    fn client(&self, url: &url::Url) -> Result<reqwest::Client> {
        let kind = [url.scheme() == "https", is_loopback(url), self.reuses.get()];
        let build = || {
            http::builder(url, Redirects::Return)
                .retry(reqwest::retry::never())
                .pool_max_idle_per_host(self.reuses.get().into())
                // In HTTP/2 a `Host` header would not replace the true one.
                .http1_only()
                .dns_resolver(self.reach.resolver())
                .build()
                .map_err(http::unreachable)
        };
        self.clients.borrow_mut().entry(kind).or_insert_with(build).clone()
    }
}

async fn read(
    mut incoming: reqwest::Response,
    keeps_open: bool,
    longest: usize,
) -> Result<(Response, Option<Stream>)> {
    let text = |(name, value): (&reqwest::header::HeaderName, &reqwest::header::HeaderValue)| {
        (name.to_string(), String::from_utf8_lossy(value.as_bytes()).into_owned())
    };
    let headers = incoming.headers().iter().map(text).collect();
    let mut response = Response { status: incoming.status().as_u16(), headers, body: String::new() };
    if http::content_type(&incoming) != EVENT_STREAM {
        let mut bytes = Vec::new();
        while bytes.len() < longest
            && let Some(chunk) = incoming.chunk().await.map_err(http::unreachable)?
        {
            bytes.extend(chunk);
        }
        response.body = http::lossy(bytes);
        return Ok((response, None));
    }
    let mut stream = Stream(Events::new(incoming));
    if keeps_open {
        return Ok((response, Some(stream)));
    }
    while response.body.len() < longest
        && let Some((_, data)) = stream.next().await
    {
        response.body.extend([&data, "\n"]);
        if crate::message::Message::parse(&data).iter().any(|message| message.method.is_none()) {
            break;
        }
    }
    Ok((response, None))
}
