//! Serves clients over Streamable HTTP on loopback.
//!
//! If the server also speaks Streamable HTTP, each request is forwarded as it came, with its session id. For any other
//! server, the guard issues the session ids, and each session gets its own connection to the server.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Instant;

use axum::body::Body;
use axum::extract::Request;
use axum::http::{HeaderMap, Method, StatusCode};
use axum::response::{IntoResponse, Response};
use futures_util::StreamExt;
use mcpwarrant_document::limits;
use mcpwarrant_wire::http::{EVENT_STREAM, lossy};
use mcpwarrant_wire::loopback::is_loopback;

use super::Upstream;
use super::dispatch::{ConnectionId, Context, Link, Proxy, State};
use super::exchange::{Frame, Head, Reply};
use crate::engine::{ExchangeId, HttpOrigin};
use crate::headers::{Headers, SESSION, VERSION};
use crate::message::{Parsed, VERSION_KEY};
use crate::refusal::Refusal;
use crate::{digest, locked, nonce};

/// Clients seldom end their sessions, so past this number the one that has been idle longest is dropped.
const MAX_SESSIONS: usize = 64;
/// Only these and the `mcp-*` headers are forwarded. The client's credentials and cookies are meant for the guard.
const PASSED_ON: [&str; 5] = ["accept", "last-event-id", "traceparent", "tracestate", "baggage"];

/// An HTTP status, the cause of the refusal, and the next step.
type HttpRefusal = (u16, &'static str, &'static str);

pub(super) async fn serve(
    proxy: &Arc<Proxy>,
    listener: std::net::TcpListener,
    token: Option<String>,
) -> std::io::Result<bool> {
    listener.set_nonblocking(true)?;
    let (proxy, wanted) = (proxy.clone(), token.map(|token| digest(format!("Bearer {token}").as_bytes())));
    let router = axum::Router::new().fallback(async move |request: Request| {
        let admitted = admit(request.method(), request.headers(), wanted.as_deref());
        let outcome = if let Err(refused) = admitted { Err(refused) } else { handle(&proxy, request).await };
        outcome.unwrap_or_else(|(status, cause, next)| {
            let words = format!("mcpwarrant: {cause}. {next}.");
            let error = Refusal::new("ambiguous", cause, next).as_error("null", &words);
            respond(&Head::of(status), Some("application/json"), error.into())
        })
    });
    let listener = axum::serve::ListenerExt::tap_io(tokio::net::TcpListener::from_std(listener)?, |stream| {
        drop(stream.set_nodelay(true))
    });
    axum::serve(listener, router).await.map(|()| true)
}

/// Checks a request's headers. A web page can reach loopback too, by DNS rebinding or by a cross-origin request.
fn admit(method: &Method, headers: &HeaderMap, wanted: Option<&str>) -> Result<(), HttpRefusal> {
    let text = |name: &str| headers.get(name).map(|value| value.to_str().unwrap_or("?"));
    let is_local = |url: &str| url.parse().is_ok_and(|url| is_loopback(&url));
    let is_json =
        text("content-type").is_some_and(|kind| kind.to_lowercase().starts_with("application/json"));
    if !text("host").is_some_and(|host| is_local(&format!("http://{host}")))
        || !text("origin").is_none_or(is_local)
    {
        let next = "Use the address that the guard printed";
        return Err((403, "the request's host or origin is not this machine", next));
    }
    if wanted.is_some_and(|wanted| digest(text("authorization").unwrap_or_default().as_bytes()) != wanted) {
        return Err((401, "the request lacks the guard's token", "Send it as a bearer token"));
    }
    if ![Method::POST, Method::GET, Method::DELETE].contains(method) {
        return Err((405, "MCP does not use this HTTP method", "Use POST"));
    }
    if method == Method::POST && !is_json {
        return Err((415, "the body is not declared as JSON", "Send `Content-Type: application/json`"));
    }
    Ok(())
}

fn respond(head: &Head, kind: Option<&str>, body: Body) -> Response {
    let headers = head.headers.iter().map(|(name, value)| (&**name, &**value));
    let headers = headers.chain(kind.map(|kind| ("content-type", kind)));
    let response = headers.fold(Response::builder().status(head.status), |response, (name, value)| {
        response.header(name, value)
    });
    response.body(body).unwrap_or_else(|_| StatusCode::BAD_GATEWAY.into_response())
}

async fn read(body: Body) -> Result<String, HttpRefusal> {
    let (mut bytes, mut chunks) = (Vec::new(), body.into_data_stream());
    while bytes.len() <= limits::BYTES
        && let Some(chunk) = chunks.next().await
    {
        bytes.extend(chunk.map_err(|_| (400, "the body was cut short", "Send it again"))?);
    }
    Ok(lossy(bytes))
}

async fn handle(proxy: &Arc<Proxy>, request: Request) -> Result<Response, HttpRefusal> {
    let (parts, body) = request.into_parts();
    let passed_on = parts
        .headers
        .iter()
        .filter(|(name, _)| name.as_str().starts_with("mcp-") || PASSED_ON.contains(&name.as_str()));
    let headers: Headers = passed_on
        .map(|(name, value)| (name.to_string(), String::from_utf8_lossy(value.as_bytes()).into_owned()))
        .collect();
    let message = if parts.method == Method::POST { Some(Parsed::new(read(body).await?)) } else { None };
    let parsed = message.as_ref().and_then(|message| message.as_ref().ok());

    let (mut reply, mut frames) = Reply::new(headers.clone());
    reply.request = parsed.and_then(Parsed::id).filter(|id| id.is_request).map(|id| id.key);
    reply.is_modern = parsed.is_some_and(|message| message.meta(VERSION_KEY).is_some());
    let opens = parsed.is_some_and(|message| message.method() == Some("initialize"));
    let handle = {
        let state = &mut *locked(&proxy.state);
        if message.is_none() && state.first.cut_off_refusal().is_some() {
            return Err((403, "this server has been cut off", "See `mcpwarrant guard status`"));
        }
        let (exchange, is_readable) = (state.next_id(), message.as_ref().is_none_or(Result::is_ok));
        let id = connection_for(proxy, state, &mut reply, &parts.method, opens, is_readable)?;
        if let Some(connection) = state.connections.get_mut(&id) {
            connection.headers =
                headers.iter().filter(|(name, _)| name == SESSION || name == VERSION).cloned().collect();
            connection.last_used = Instant::now();
            connection.replies.insert(exchange, reply);
        }
        OpenExchange { proxy: proxy.clone(), connection: id, exchange }
    };
    match message {
        Some(message) => handle.post(message, headers),
        None => handle.other(parts.method),
    }

    Ok(match frames.recv().await {
        Some(Frame::Whole(head, body)) => {
            respond(&head, (!body.is_empty()).then_some("application/json"), body.into())
        }
        Some(Frame::Stream(head)) => {
            let chunks = futures_util::stream::poll_fn(move |context| {
                let _is_open = &handle;
                frames.poll_recv(context).map(|frame| {
                    if let Some(Frame::Chunk(text)) = frame { Some(Ok::<_, Infallible>(text)) } else { None }
                })
            });
            respond(&head, Some(EVENT_STREAM), Body::from_stream(chunks))
        }
        _ => return Err((404, "the session has ended", "Start a new one")),
    })
}

fn connection_for(
    proxy: &Arc<Proxy>,
    state: &mut State,
    reply: &mut Reply,
    method: &Method,
    opens: bool,
    is_readable: bool,
) -> Result<ConnectionId, HttpRefusal> {
    let session =
        reply.sent.iter().find(|(name, _)| name == SESSION).map(|(_, id)| id).filter(|_| !reply.is_modern);
    let known = state
        .connections
        .iter()
        .find(|(_, connection)| session.is_some() && connection.session.as_ref() == session);
    // Modern clients share a connection, unless two of them use one id at once.
    let is_free = |connection: &super::dispatch::Connection| {
        connection.session.is_none()
            && !matches!(connection.link, Link::Down(_))
            && reply.request.as_ref().is_none_or(|key| !connection.guard.has_open(key))
    };
    let shared =
        state.connections.iter().filter(|(_, connection)| is_free(connection)).map(|(id, _)| *id).min();
    match (known, shared) {
        (Some((id, _)), _) => return Ok(*id),
        _ if passes_through(proxy) || opens => {}
        _ if session.is_some() => return Err((404, "there is no such session", "Start a new one")),
        _ if method != Method::POST => {
            return Err((405, "GET and DELETE need a session", "Start one with `initialize`"));
        }
        _ if !reply.is_modern && is_readable => {
            let cause = "the request has neither a session nor a protocol version in `_meta`";
            return Err((400, cause, "Start with `initialize` or `server/discover`"));
        }
        (_, Some(id)) => return Ok(id),
        (_, None) => {}
    }
    state.connections.retain(|_, connection| {
        connection.session.is_some()
            || !connection.replies.is_empty()
            || !matches!(connection.link, Link::Down(_))
    });
    let lasting = state
        .connections
        .iter()
        .filter(|(_, connection)| connection.session.is_some() || !passes_through(proxy));
    if lasting.clone().count() >= MAX_SESSIONS {
        let idle = lasting
            .filter(|(_, connection)| connection.replies.values().all(|reply| reply.request.is_none()))
            .min_by_key(|(_, connection)| (!connection.replies.is_empty(), connection.last_used))
            .map(|(id, _)| *id);
        state.connections.remove(&idle.ok_or((503, "too many sessions are busy", "Try again later"))?);
    }
    let id = proxy.open_connection(state);
    if let Some(connection) = state.connections.get_mut(&id).filter(|_| opens && !passes_through(proxy)) {
        reply.added.push((SESSION.to_owned(), connection.session.insert(nonce()).clone()));
    }
    Ok(id)
}

fn passes_through(proxy: &Proxy) -> bool {
    matches!(&proxy.upstream, Upstream::Remote(remote) if !remote.is_sse)
}

/// One HTTP request in progress. It is dropped when its response has been written, or the client has gone.
struct OpenExchange {
    proxy: Arc<Proxy>,
    connection: ConnectionId,
    exchange: ExchangeId,
}

impl OpenExchange {
    fn post(&self, message: Result<Parsed, Box<crate::message::Unreadable>>, headers: Headers) {
        let origin = HttpOrigin { exchange: Some(self.exchange), headers: Some(headers) };
        self.proxy.run(self.connection, &Context::default(), |guard| guard.parsed(message, origin));
        self.proxy.with(self.connection, |connection| {
            let is_done = |reply: &Reply| {
                !reply.is_passed_on
                    && reply.request.as_ref().is_none_or(|key| !connection.guard.has_open(key))
            };
            connection
                .replies
                .extract_if(|_, reply| is_done(reply) && reply.is_post)
                .for_each(|(_, reply)| reply.finish(&Head::of(202)));
        });
    }

    fn other(&self, method: Method) {
        let state = &mut *locked(&self.proxy.state);
        let Some(connection) = state.connections.get_mut(&self.connection) else { return };
        let Some(reply) = connection.replies.get_mut(&self.exchange) else { return };
        reply.is_post = false;
        match &mut connection.link {
            Link::Remote(session) if passes_through(&self.proxy) => {
                session.pass_on(method, self.exchange, reply)
            }
            _ if method == Method::GET => {
                reply.stream(&Head::of(200));
                connection.get_stream = Some(self.exchange);
                for message in std::mem::take(&mut connection.backlog) {
                    connection.reply(message, &Context::default());
                }
            }
            _ => {
                if let Some(reply) = connection.replies.remove(&self.exchange) {
                    reply.finish(&Head::of(200));
                }
                state.connections.remove(&self.connection);
            }
        }
    }
}

impl Drop for OpenExchange {
    fn drop(&mut self) {
        let unanswered = self.proxy.with(self.connection, |connection| {
            let reply = connection.replies.remove(&self.exchange)?;
            if let Link::Remote(session) = &mut connection.link {
                session.abort(self.exchange);
            }
            reply.request.filter(|_| reply.is_modern)
        });
        if let Some(key) = unanswered.flatten() {
            self.proxy.run(self.connection, &Context::default(), |guard| guard.abandon(&key));
        }
        if passes_through(&self.proxy) {
            locked(&self.proxy.state).connections.retain(|id, connection| {
                *id != self.connection || connection.session.is_some() || !connection.replies.is_empty()
            });
        }
    }
}
