//! A test target on loopback: a ticket desk that speaks MCP, its authorization server, and the upstream
//! behind both. It is sound until a [`Fault`] is switched on, so a probe can be shown to pass and to fail.
//!
//! `desk` answers messages and knows no transport; `mcp` and `stdio` carry them. `auth` issues the tokens
//! that `mcp` checks, after `upstream` has said who the person is. `browser` plays that person.
//!
//! This crate is internal to the `mcpwarrant` binary and has no stable interface.

mod auth;
mod browser;
mod desk;
mod directory;
mod fault;
mod http;
mod identity;
mod mailbox;
mod mcp;
mod secret;
mod stdio;
mod store;
#[cfg(test)]
mod tests;
mod upstream;

use std::io;
use std::sync::Arc;

use auth::{Authority, Grant};
pub use browser::sign_in;
use desk::Desk;
use directory::Directory;
use fault::Faults;
pub use fault::{FAULTS, Fault};
use http::Listener;
use identity::{ALICE, BOB, READ, SCOPES};
use mcp::McpServer;
use serde::Serialize;
pub use stdio::serve_stdio;
use tokio::sync::watch;
use upstream::{Link, Upstream};

const PRINTED_TOKEN_SECONDS: u64 = 50 * 60;
const HOUR: u64 = 60 * 60;

/// A running lab. Dropping it stops the listeners.
pub struct Lab {
    pub facts: Facts,
    _running: watch::Sender<()>,
}

/// What an operator would tell a prober about the lab.
#[derive(Serialize)]
pub struct Facts {
    /// The MCP endpoint.
    pub url: String,
    pub issuer: String,
    pub upstream: String,
    /// Alice's, with both scopes. The live tokens here last 50 minutes.
    pub token: String,
    /// Bob's, who is of another tenant.
    pub other_token: String,
    /// Alice's, expired an hour ago.
    pub expired_token: String,
    pub other_audience_token: String,
    /// Alice's, with `tickets:read` alone.
    pub narrow_token: String,
    /// A public client that redirects to `http://127.0.0.1/callback`, on any port.
    pub client_id: String,
    /// Has the same redirect URI, and may also use `client_credentials`.
    pub confidential_client_id: String,
    pub client_secret: String,
    pub client_metadata_url: String,
    /// A client document whose `client_id` is not its URL.
    pub mismatched_metadata_url: String,
}

impl Lab {
    /// Starts the listeners on the current runtime. `port` is the MCP server's, and 0 means any.
    ///
    /// `upstream_api` is an http URL on loopback. With it, `lookup_customer` leaves the built-in upstream
    /// alone and asks `GET <upstream_api>/customers?tenant=…&name=…`.
    pub async fn start(port: u16, faults: &[&'static Fault], upstream_api: Option<&str>) -> io::Result<Self> {
        let faults = Faults::new(faults);
        let mcp_listener = Listener::bind(port).await?;
        let auth_listener = Listener::bind(0).await?;
        let upstream_listener = Listener::bind(0).await?;

        let url = format!("{}{}", mcp_listener.origin(), mcp::PATH);
        let link = Link::new(upstream_listener.origin())?;
        let authority = Arc::new(Authority::new(auth_listener.origin(), url, link.clone(), faults)?);
        let facts = Facts::of(&authority)?;
        let upstream = Upstream::new(&link, Some(authority.callback_url()), faults);
        let directory = match upstream_api {
            Some(base) => Directory::observed(base, faults)?,
            None => Directory::built_in(&link, faults)?,
        };
        let desk = Desk::new(faults, move |caller, name| directory.find(caller, name))?;
        let server = McpServer::new(mcp_listener.port(), desk, Arc::clone(&authority), faults);

        let (running, stop) = watch::channel(());
        mcp_listener.serve(faults, stop.clone(), move |request| server.handle(request));
        auth_listener.serve(faults, stop.clone(), move |request| authority.handle(request));
        upstream_listener.serve(faults, stop, move |request| upstream.handle(request));
        Ok(Self { facts, _running: running })
    }
}

impl Facts {
    fn of(authority: &Authority) -> io::Result<Self> {
        let (url, issuer) = (&authority.resource, &authority.issuer);
        let (all, now) = (&SCOPES.join(" "), auth::now());
        let token = |user, scope: &str, resource: &str, issued| {
            let grant = Grant::new(user, auth::PUBLIC_CLIENT, scope, resource)?;
            authority.access_token(&grant, issued, PRINTED_TOKEN_SECONDS)
        };
        Ok(Self {
            url: url.clone(),
            issuer: issuer.clone(),
            upstream: authority.upstream.origin.clone(),
            token: token(ALICE, all, url, now)?,
            other_token: token(BOB, all, url, now)?,
            expired_token: token(ALICE, all, url, now.saturating_sub(HOUR + PRINTED_TOKEN_SECONDS))?,
            other_audience_token: token(ALICE, all, "https://billing.invalid/mcp", now)?,
            narrow_token: token(ALICE, READ, url, now)?,
            client_id: auth::PUBLIC_CLIENT.into(),
            confidential_client_id: auth::CONFIDENTIAL_CLIENT.into(),
            client_secret: authority.client_secret.clone(),
            client_metadata_url: format!("{issuer}{}", auth::CLIENT_DOCUMENT),
            mismatched_metadata_url: format!("{issuer}{}", auth::MISMATCHED_DOCUMENT),
        })
    }
}
