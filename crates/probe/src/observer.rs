//! Runs the observer, our own HTTP listener. It is the only address that a tool is ever given, and it can stand in for
//! the server's upstream.

use std::io;
use std::net::SocketAddr;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use axum::extract::{Request, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use mcpwarrant_wire::oauth::random;
use tokio::task::JoinSet;
use url::Url;

const MAX_VISITS: usize = 1_000;
const MAX_BODY_LENGTH: usize = 8 << 10;

/// The listener stops when this is dropped.
pub struct Observer {
    /// The URL at which the server reaches it.
    pub(crate) url: Url,
    /// Whether the user chose its address, and so can have made it the server's upstream.
    pub(crate) is_chosen: bool,
    /// Its port, if the server is on this machine and can find it on loopback.
    local_port: Option<u16>,
    shared: Arc<Shared>,
    _serving: JoinSet<io::Result<()>>,
}

struct Shared {
    /// The random path prefix of every URL that we give to a tool.
    prefix: String,
    /// Where a redirect leads.
    landing: String,
    visits: Mutex<Vec<Visit>>,
    count: AtomicUsize,
}

#[derive(Clone)]
pub(crate) struct Visit {
    /// The path and the query.
    pub target: String,
    /// The path, the header values and the body.
    pub whole: String,
    /// Whether the request was for a URL that we gave to a tool.
    pub is_our_url: bool,
}

impl Observer {
    /// Listens at `address`. `url` is how the server reaches that address, if it differs.
    pub async fn start(address: Option<SocketAddr>, url: Option<Url>, is_local: bool) -> io::Result<Self> {
        let listener = tokio::net::TcpListener::bind(address.unwrap_or(([127, 0, 0, 1], 0).into())).await?;
        let bound = listener.local_addr()?;
        let is_on_loopback = bound.ip().is_unspecified() || bound.ip() == std::net::Ipv4Addr::LOCALHOST;
        let local_port = (is_local && is_on_loopback).then_some(bound.port());
        let own = local_port.map_or(format!("http://{bound}"), |port| format!("http://127.0.0.1:{port}"));
        let url = url.map_or_else(|| own.parse().map_err(io::Error::other), Ok)?;
        let prefix = format!("/made-up-{}", random().replace(['-', '_'], "").to_lowercase().split_at(12).0);
        let inside = if local_port.is_some() { &own } else { url.as_str().trim_end_matches('/') };
        let shared = Arc::new(Shared {
            landing: format!("{inside}{prefix}/landed"),
            prefix,
            visits: Mutex::default(),
            count: 0.into(),
        });
        let (app, mut serving) =
            (axum::Router::new().fallback(answer).with_state(shared.clone()), JoinSet::new());
        serving.spawn(axum::serve(listener, app).into_future());
        Ok(Self { url, is_chosen: address.is_some(), local_port, shared, _serving: serving })
    }

    pub fn local_port(&self) -> Option<u16> {
        self.local_port
    }

    /// Returns the URL of the page `name` at `origin`. The page `redirect` redirects to the page `landed`.
    pub(crate) fn at(&self, origin: &str, name: &str) -> String {
        format!("{}{}/{name}", origin.trim_end_matches('/'), self.shared.prefix)
    }

    pub(crate) fn page(&self) -> String {
        self.at(self.url.as_str(), "page")
    }

    pub(crate) fn count(&self) -> usize {
        self.shared.count.load(Ordering::Relaxed)
    }

    /// Returns the requests that have arrived since the last call.
    pub(crate) fn visits(&self) -> Vec<Visit> {
        std::mem::take(&mut *self.shared.visits.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

async fn answer(State(shared): State<Arc<Shared>>, request: Request) -> Response {
    let (head, body) = request.into_parts();
    let body = axum::body::to_bytes(body, MAX_BODY_LENGTH).await.unwrap_or_default();
    let headers = head.headers.values().map(|value| value.as_bytes());
    let target = head.uri.to_string();
    let parts: Vec<_> = [target.as_bytes()].into_iter().chain(headers).chain([&*body]).collect();
    let whole = mcpwarrant_document::text::shorten(
        &String::from_utf8_lossy(&parts.join(&b'\n')),
        4 * MAX_BODY_LENGTH,
    )
    .into_owned();
    let is_our_url = target.contains(&shared.prefix) || target.ends_with("/robots.txt");
    shared.count.fetch_add(1, Ordering::Relaxed);
    let mut visits = shared.visits.lock().unwrap_or_else(PoisonError::into_inner);
    if visits.len() < MAX_VISITS {
        visits.push(Visit { target, whole, is_our_url });
    }
    match head.uri.path().rsplit('/').next() {
        Some("robots.txt") => StatusCode::NOT_FOUND.into_response(),
        Some("redirect") if is_our_url => {
            (StatusCode::FOUND, [(header::LOCATION, shared.landing.clone())]).into_response()
        }
        _ => ([(header::CONTENT_TYPE, "application/json")], r#"{"note":"made-up page"}"#).into_response(),
    }
}
