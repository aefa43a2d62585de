//! Faces clients over Streamable HTTP on loopback.
//!
//! Each request to a server that speaks it too is passed on as it came, with its session. For any
//! other server the sessions are ours, each with a connection of its own.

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
use mcpwarrant_wire::web::is_loopback;

use super::Upstream;
use super::exchange::{Frame, Head, Reply};
use super::hub::{Context, Hub, LaneId, Link, State};
use crate::engine::{Arrival, Exchange};
use crate::headers::{Headers, SESSION, VERSION};
use crate::message::{Parsed, VERSION_KEY};
use crate::refusal::Refusal;
use crate::{digest, locked, nonce};

/// Clients seldom end their sessions, so past this many the one that has been idle longest goes.
const MOST_SESSIONS: usize = 64;
/// The client's own credentials and cookies are for us, and not for the server.
const PASSED_ON: [&str; 5] = ["accept", "last-event-id", "traceparent", "tracestate", "baggage"];

type Refused = (u16, &'static str, &'static str);

pub(super) async fn serve(
    hub: &Arc<Hub>,
    listener: std::net::TcpListener,
    token: Option<String>,
) -> std::io::Result<bool> {
    listener.set_nonblocking(true)?;
    let (hub, wanted) = (hub.clone(), token.map(|token| digest(format!("Bearer {token}").as_bytes())));
    let router = axum::Router::new().fallback(async move |request: Request| {
        let admitted = admit(request.method(), request.headers(), wanted.as_deref());
        let outcome = if let Err(refused) = admitted { Err(refused) } else { visit(&hub, request).await };
        outcome.unwrap_or_else(|(status, cause, next)| {
            let refusal = Refusal::new("ambiguous", cause, next);
            respond(
                &Head::of(status),
                Some("application/json"),
                refusal.as_error("null", &format!("mcpwarrant: {cause}. {next}.")).into(),
            )
        })
    });
    let listener = axum::serve::ListenerExt::tap_io(tokio::net::TcpListener::from_std(listener)?, |stream| {
        drop(stream.set_nodelay(true))
    });
    axum::serve(listener, router).await.map(|()| true)
}

/// A web page can reach loopback too, under a name of its own or from its own origin.
fn admit(method: &Method, headers: &HeaderMap, wanted: Option<&str>) -> Result<(), Refused> {
    let text = |name: &str| headers.get(name).map(|value| value.to_str().unwrap_or("?"));
    let is_local = |url: &str| url.parse().is_ok_and(|url| is_loopback(&url));
    let is_json =
        text("content-type").is_some_and(|kind| kind.to_lowercase().starts_with("application/json"));
    let faults = [
        (
            !text("host").is_some_and(|host| is_local(&format!("http://{host}")))
                || !text("origin").is_none_or(is_local),
            (
                403,
                "the request's host or origin is not this machine",
                "Use the address that the guard printed",
            ),
        ),
        (
            wanted
                .is_some_and(|wanted| digest(text("authorization").unwrap_or_default().as_bytes()) != wanted),
            (401, "the request lacks the guard's token", "Send it as a bearer token"),
        ),
        (
            ![Method::POST, Method::GET, Method::DELETE].contains(method),
            (405, "MCP has no use for this method", "Use POST"),
        ),
        (
            method == Method::POST && !is_json,
            (415, "the body is not declared as JSON", "Send `Content-Type: application/json`"),
        ),
    ];
    faults.into_iter().find(|(is_so, _)| *is_so).map_or(Ok(()), |(_, refused)| Err(refused))
}

fn respond(head: &Head, kind: Option<&str>, body: Body) -> Response {
    let headers = head
        .headers
        .iter()
        .map(|(name, value)| (&**name, &**value))
        .chain(kind.map(|kind| ("content-type", kind)));
    let response = headers.fold(Response::builder().status(head.status), |response, (name, value)| {
        response.header(name, value)
    });
    response.body(body).unwrap_or_else(|_| StatusCode::BAD_GATEWAY.into_response())
}

async fn read(body: Body) -> Result<String, Refused> {
    let (mut bytes, mut chunks) = (Vec::new(), body.into_data_stream());
    while bytes.len() <= limits::BYTES
        && let Some(chunk) = chunks.next().await
    {
        bytes.extend(chunk.map_err(|_| (400, "the body was cut short", "Send it again"))?);
    }
    Ok(lossy(bytes))
}

async fn visit(hub: &Arc<Hub>, request: Request) -> Result<Response, Refused> {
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
    let visit = {
        let state = &mut *locked(&hub.state);
        if message.is_none() && state.first.outage().is_some() {
            return Err((403, "nothing passes to this server at present", "See `mcpwarrant guard status`"));
        }
        let (exchange, is_readable) = (state.next_id(), message.as_ref().is_none_or(Result::is_ok));
        let id = lane_for(hub, state, &mut reply, &parts.method, opens, is_readable)?;
        if let Some(lane) = state.lanes.get_mut(&id) {
            lane.headers =
                headers.iter().filter(|(name, _)| name == SESSION || name == VERSION).cloned().collect();
            lane.last_used = Instant::now();
            lane.replies.insert(exchange, reply);
        }
        Visit { hub: hub.clone(), lane: id, exchange }
    };
    match message {
        Some(message) => visit.post(message, headers),
        None => visit.other(parts.method),
    }

    Ok(match frames.recv().await {
        Some(Frame::Whole(head, body)) => {
            respond(&head, (!body.is_empty()).then_some("application/json"), body.into())
        }
        Some(Frame::Stream(head)) => {
            let chunks = futures_util::stream::poll_fn(move |context| {
                let _is_open = &visit;
                frames.poll_recv(context).map(|frame| {
                    if let Some(Frame::Chunk(text)) = frame { Some(Ok::<_, Infallible>(text)) } else { None }
                })
            });
            respond(&head, Some(EVENT_STREAM), Body::from_stream(chunks))
        }
        _ => return Err((404, "the session has ended", "Start a new one")),
    })
}

fn lane_for(
    hub: &Arc<Hub>,
    state: &mut State,
    reply: &mut Reply,
    method: &Method,
    opens: bool,
    is_readable: bool,
) -> Result<LaneId, Refused> {
    let session =
        reply.sent.iter().find(|(name, _)| name == SESSION).map(|(_, id)| id).filter(|_| !reply.is_modern);
    let known = state.lanes.iter().find(|(_, lane)| session.is_some() && lane.session.as_ref() == session);
    // Modern clients share a connection, unless two of them use one id at once.
    let is_free = |lane: &super::hub::Lane| {
        lane.session.is_none()
            && !matches!(lane.link, Link::Down(_))
            && reply.request.as_ref().is_none_or(|key| !lane.guard.has_open(key))
    };
    let shared = state.lanes.iter().filter(|(_, lane)| is_free(lane)).map(|(id, _)| *id).min();
    match (known, shared) {
        (Some((id, _)), _) => return Ok(*id),
        _ if passes_through(hub) || opens => {}
        _ if session.is_some() => return Err((404, "there is no such session", "Start a new one")),
        _ if method != Method::POST => {
            return Err((405, "only a session has a stream or an end", "Start one with `initialize`"));
        }
        _ if !reply.is_modern && is_readable => {
            return Err((
                400,
                "the request has neither a session nor a protocol version in `_meta`",
                "Start with `initialize` or `server/discover`",
            ));
        }
        (_, Some(id)) => return Ok(id),
        (_, None) => {}
    }
    state.lanes.retain(|_, lane| {
        lane.session.is_some() || !lane.replies.is_empty() || !matches!(lane.link, Link::Down(_))
    });
    let lasting = state.lanes.iter().filter(|(_, lane)| lane.session.is_some() || !passes_through(hub));
    if lasting.clone().count() >= MOST_SESSIONS {
        let idle = lasting
            .filter(|(_, lane)| lane.replies.values().all(|reply| reply.request.is_none()))
            .min_by_key(|(_, lane)| (!lane.replies.is_empty(), lane.last_used))
            .map(|(id, _)| *id);
        state.lanes.remove(&idle.ok_or((503, "too many sessions are at work", "Try again later"))?);
    }
    let id = hub.open_lane(state);
    if let Some(lane) = state.lanes.get_mut(&id).filter(|_| opens && !passes_through(hub)) {
        reply.added.push((SESSION.to_owned(), lane.session.insert(nonce()).clone()));
    }
    Ok(id)
}

fn passes_through(hub: &Hub) -> bool {
    matches!(&hub.upstream, Upstream::Remote(remote) if !remote.is_sse)
}

/// One exchange. It is dropped when its response has been written, or the client has gone.
struct Visit {
    hub: Arc<Hub>,
    lane: LaneId,
    exchange: Exchange,
}

impl Visit {
    fn post(&self, message: Result<Parsed, Box<crate::message::Unreadable>>, headers: Headers) {
        let arrival = Arrival { exchange: Some(self.exchange), headers: Some(headers) };
        self.hub.run(self.lane, &Context::default(), |guard| guard.parsed(message, arrival));
        self.hub.with(self.lane, |lane| {
            let is_done = |reply: &Reply| {
                !reply.is_passed_on && reply.request.as_ref().is_none_or(|key| !lane.guard.has_open(key))
            };
            lane.replies
                .extract_if(|_, reply| is_done(reply) && reply.is_post)
                .for_each(|(_, reply)| reply.finish(&Head::of(202)));
        });
    }

    fn other(&self, method: Method) {
        let state = &mut *locked(&self.hub.state);
        let Some(lane) = state.lanes.get_mut(&self.lane) else { return };
        let Some(reply) = lane.replies.get_mut(&self.exchange) else { return };
        reply.is_post = false;
        match &mut lane.link {
            Link::Remote(session) if passes_through(&self.hub) => {
                session.pass_on(method, self.exchange, reply)
            }
            _ if method == Method::GET => {
                reply.stream(&Head::of(200));
                lane.standing = Some(self.exchange);
                std::mem::take(&mut lane.backlog)
                    .into_iter()
                    .for_each(|message| lane.reply(message, &Context::default()));
            }
            _ => {
                lane.replies
                    .remove(&self.exchange)
                    .into_iter()
                    .for_each(|reply| reply.finish(&Head::of(200)));
                state.lanes.remove(&self.lane);
            }
        }
    }
}

impl Drop for Visit {
    fn drop(&mut self) {
        let unanswered = self.hub.with(self.lane, |lane| {
            let reply = lane.replies.remove(&self.exchange)?;
            if let Link::Remote(session) = &mut lane.link {
                session.abort(self.exchange);
            }
            reply.request.filter(|_| reply.is_modern)
        });
        if let Some(key) = unanswered.flatten() {
            self.hub.run(self.lane, &Context::default(), |guard| guard.abandon(&key));
        }
        if passes_through(&self.hub) {
            locked(&self.hub.state)
                .lanes
                .retain(|id, lane| *id != self.lane || lane.session.is_some() || !lane.replies.is_empty());
        }
    }
}
