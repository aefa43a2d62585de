//! A test target on loopback: an MCP server for support tickets, its authorization server, and a third-party
//! upstream behind both. It is secure until a [`Fault`] is switched on, so a probe can be seen to pass and to fail.
//!
//! `service` answers MCP messages, and `mcp` (HTTP) and `stdio` transport them. `auth` issues the tokens that
//! `mcp` checks, after the user has signed in at `upstream`. `browser` plays that user.
//!
//! This crate is internal to the `mcpwarrant` binary and has no stable interface.

mod auth;
mod browser;
mod customer_api;
mod fault;
mod http;
mod identity;
mod mcp;
mod outbox;
mod secret;
mod service;
mod stdio;
mod store;
#[cfg(test)]
mod tests;
mod upstream;

use std::io;
use std::sync::Arc;

use auth::{AuthServer, Grant};
pub use browser::sign_in;
use customer_api::CustomerApi;
use fault::Faults;
pub use fault::{FAULTS, Fault};
use http::Listener;
use identity::{ALICE, BOB, READ, SCOPES};
use mcp::McpServer;
use serde::Serialize;
use service::Service;
pub use stdio::serve_stdio;
use tokio::sync::watch;
use upstream::{Upstream, UpstreamClient};

const PRINTED_TOKEN_SECONDS: u64 = 50 * 60;
const HOUR: u64 = 60 * 60;

/// A running lab. Dropping it stops the listeners.
pub struct Lab {
    pub facts: Facts,
    _running: watch::Sender<()>,
}

/// The URLs, tokens and client credentials that someone needs to probe the lab.
#[derive(Serialize)]
pub struct Facts {
    /// The MCP endpoint.
    pub url: String,
    pub issuer: String,
    pub upstream: String,
    /// Alice's token, with both scopes. The valid tokens here last 50 minutes.
    pub token: String,
    /// Bob's token. Bob belongs to another tenant.
    pub other_token: String,
    /// A token of Alice's that expired an hour ago.
    pub expired_token: String,
    pub other_audience_token: String,
    /// A token of Alice's that has only the scope `tickets:read`.
    pub narrow_token: String,
    /// A public client that redirects to `http://127.0.0.1/callback`, on any port.
    pub client_id: String,
    /// A confidential client with the same redirect URI. It may also use `client_credentials`.
    pub confidential_client_id: String,
    pub client_secret: String,
    pub client_metadata_url: String,
    /// A client document whose `client_id` is not its URL.
    pub mismatched_metadata_url: String,
}

impl Lab {
    /// Starts the listeners on the current runtime. `port` is the MCP server's, and 0 means any.
    ///
    /// `upstream_api` must be an http URL on loopback. If it is given, `lookup_customer` does not call the built-in
    /// upstream, and sends `GET <upstream_api>/customers?tenant=…&name=…` instead.
    pub async fn start(port: u16, faults: &[&'static Fault], upstream_api: Option<&str>) -> io::Result<Self> {
        let faults = Faults::new(faults);
        let mcp_listener = Listener::bind(port).await?;
        let auth_listener = Listener::bind(0).await?;
        let upstream_listener = Listener::bind(0).await?;

        let url = format!("{}{}", mcp_listener.origin(), mcp::PATH);
        let link = UpstreamClient::new(upstream_listener.origin())?;
        let auth = Arc::new(AuthServer::new(auth_listener.origin(), url, link.clone(), faults)?);
        let facts = Facts::of(&auth)?;
        let upstream = Upstream::new(&link, Some(auth.callback_url()), faults);
        let customer_api = match upstream_api {
            // An outside observer must not get the built-in credential, which also redeems logins.
            Some(base) => CustomerApi::new(&UpstreamClient::new(base.into())?, faults)?,
            None => CustomerApi::new(&link, faults)?,
        };
        let service = Service::new(faults, Box::new(move |caller, name| customer_api.find(caller, name)))?;
        let server = McpServer::new(mcp_listener.port(), service, Arc::clone(&auth), faults);

        let (running, stop) = watch::channel(());
        mcp_listener.serve(faults, stop.clone(), move |request| server.handle(request));
        auth_listener.serve(faults, stop.clone(), move |request| auth.handle(request));
        upstream_listener.serve(faults, stop, move |request| upstream.handle(request));
        Ok(Self { facts, _running: running })
    }
}

impl Facts {
    fn of(auth: &AuthServer) -> io::Result<Self> {
        let (url, issuer) = (&auth.resource, &auth.issuer);
        let (all, now) = (&SCOPES.join(" "), auth::now());
        let token = |user, scope: &str, resource: &str, issued| {
            let grant = Grant::new(user, auth::PUBLIC_CLIENT, scope, resource)?;
            auth.access_token(&grant, issued, PRINTED_TOKEN_SECONDS)
        };
        Ok(Self {
            url: url.clone(),
            issuer: issuer.clone(),
            upstream: auth.upstream.origin.clone(),
            token: token(ALICE, all, url, now)?,
            other_token: token(BOB, all, url, now)?,
            expired_token: token(ALICE, all, url, now.saturating_sub(HOUR + PRINTED_TOKEN_SECONDS))?,
            other_audience_token: token(ALICE, all, "https://billing.invalid/mcp", now)?,
            narrow_token: token(ALICE, READ, url, now)?,
            client_id: auth::PUBLIC_CLIENT.into(),
            confidential_client_id: auth::CONFIDENTIAL_CLIENT.into(),
            client_secret: auth.client_secret.clone(),
            client_metadata_url: format!("{issuer}{}", auth::CLIENT_DOCUMENT),
            mismatched_metadata_url: format!("{issuer}{}", auth::MISMATCHED_DOCUMENT),
        })
    }
}
