//! Single HTTP requests, sent as they are written: as a rule each on a new connection, with no redirect
//! followed and no cookie kept. All are guarded, paced, bounded and recorded.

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
pub use reach::{Reach, is_loopback, is_public};

use crate::Result;
use crate::transport::events::Events;
use crate::transport::http::{self, EVENT_STREAM};

const BODY_BYTES: usize = 256 << 10;
const WHOLE_BODY_BYTES: usize = 8 << 20;
const BYTES_IN_ALL: usize = 128 << 20;
const MOST_REQUESTS: usize = 10_000;
const RETRIES: usize = 2;

pub struct Web {
    reach: Reach,
    pace: Pace,
    timeout: Duration,
    /// With and without TLS, a proxy and reuse. Loading the system's roots takes time, and fails where there are none.
    clients: RefCell<HashMap<[bool; 3], Result<reqwest::Client>>>,
    reuses: Cell<bool>,
    /// The rest of a longer body is not read.
    longest_body: Cell<usize>,
    log: RefCell<Vec<Rc<Exchange>>>,
    bytes: Cell<usize>,
}

/// A response that goes on.
pub struct Stream(Events);

impl Stream {
    /// The kind and the data of the next event.
    pub async fn next(&mut self) -> Option<(String, String)> {
        self.0.next().await.ok()?.map(|event| (event.event.to_string(), event.data))
    }
}

impl Web {
    /// `gap` is the least time between two requests.
    pub fn new(reach: Reach, timeout: Duration, gap: Duration) -> Self {
        let (clients, reuses, log, bytes) = Default::default();
        Self {
            reach,
            pace: Pace::new(gap),
            timeout,
            clients,
            reuses,
            longest_body: BODY_BYTES.into(),
            log,
            bytes,
        }
    }

    /// The requests of `work` share a connection, as they would behind a proxy.
    pub async fn on_one_connection<T>(&self, work: impl Future<Output = T>) -> T {
        self.reuses.set(true);
        let outcome = work.await;
        self.reuses.set(false);
        self.clients.borrow_mut().retain(|[.., reuses], _| !reuses);
        outcome
    }

    /// For a catalog, which is of no use once it is cut off.
    pub async fn reading_whole<T>(&self, work: impl Future<Output = T>) -> T {
        self.longest_body.set(WHOLE_BODY_BYTES);
        let outcome = work.await;
        self.longest_body.set(BODY_BYTES);
        outcome
    }

    /// Gives the `head` that `listen` returned its body.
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
        self.record(
            head.request.clone(),
            head.response.clone().and_then(|response| Ok(Response { body: body?, ..response })),
        )
    }

    pub fn reach(&self) -> &Reach {
        &self.reach
    }

    pub fn log(&self) -> Vec<Rc<Exchange>> {
        self.log.borrow().clone()
    }

    /// The body of a stream of events is their data, a line each, up to the first JSON-RPC answer.
    pub async fn send(&self, request: Request) -> Rc<Exchange> {
        self.exchange(request, false).await.0
    }

    /// The same, but a stream of events is left open.
    pub async fn listen(&self, request: Request) -> (Rc<Exchange>, Option<Stream>) {
        self.exchange(request, true).await
    }

    pub fn record(&self, request: Request, mut response: Result<Response>) -> Rc<Exchange> {
        if let Ok(response) = &mut response {
            response.body.truncate(response.body.floor_char_boundary(self.longest_body.get()));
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
                    self.pace.note_silence(&request.url);
                }
                (self.record(request, Err(gap)), None)
            }
        }
    }

    async fn once(&self, request: &Request, keeps_open: bool) -> Result<(Response, Option<Stream>)> {
        if self.log.borrow().len() >= MOST_REQUESTS || self.bytes.get() > BYTES_IN_ALL {
            let limit = format!("{MOST_REQUESTS} requests or {} MiB", BYTES_IN_ALL >> 20);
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
            read(builder.send().await.map_err(http::unreachable)?, keeps_open, self.longest_body.get()).await
        };
        timeout(self.timeout, work).await.unwrap_or_else(|_| {
            Err(Gap::failed(
                Cause::TimedOut,
                format!("it did not answer within {} s", self.timeout.as_secs_f64()),
            ))
        })
    }

    fn client(&self, url: &url::Url) -> Result<reqwest::Client> {
        let kind @ [has_tls, is_local, reuses] =
            [url.scheme() == "https", is_loopback(url), self.reuses.get()];
        let build = || {
            let builder = reqwest::Client::builder()
                .user_agent(concat!("mcpwarrant/", env!("CARGO_PKG_VERSION")))
                .redirect(reqwest::redirect::Policy::none())
                .retry(reqwest::retry::never())
                .pool_max_idle_per_host(reuses.into())
                // In HTTP/2 a `Host` header would not replace the true one.
                .http1_only()
                .dns_resolver(self.reach.resolver());
            let builder = if has_tls { builder } else { builder.tls_certs_only([]) };
            (if is_local { builder.no_proxy() } else { builder }).build().map_err(http::unreachable)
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
