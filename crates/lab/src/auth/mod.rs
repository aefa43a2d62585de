//! The authorization server, an OAuth proxy in front of the upstream's identity provider.
//!
//! During a login, `authorize` validates the request, `consent` gets the user's approval and identity, and
//! `token` exchanges the code for tokens. `grant` issues and revokes those tokens.

mod authorize;
mod clients;
mod consent;
mod grant;
mod jwt;
mod metadata;
mod pkce;
mod redirect;
mod registration;
mod token;

use std::io;
use std::sync::Mutex;

use authorize::Authorization;
pub use clients::{CLIENT_DOCUMENT, CONFIDENTIAL_CLIENT, MISMATCHED_DOCUMENT, PUBLIC_CLIENT};
pub use grant::{ACCESS_TOKEN_TYPE, Grant, ID_TOKEN_TYPE, now};
pub use jwt::Jwt;
use jwt::SigningKey;
use registration::Registration;
use serde_json::json;
use token::{AuthCode, RefreshToken};

use crate::fault::{Defect, Faults};
use crate::http::{HttpResult, Reply, Request};
use crate::identity::{CATCH_ALL, SCOPES};
use crate::secret;
use crate::store::Store;
use crate::upstream::UpstreamClient;

const FOREIGN_ORIGIN: &str = "https://elsewhere.invalid";
const DAY_IN_MINUTES: u64 = 24 * 60;

pub struct AuthServer {
    pub issuer: String,
    /// The MCP server's URL, which is the audience when a client names none.
    pub resource: String,
    pub upstream: UpstreamClient,
    /// The secret of the pre-registered confidential client.
    pub client_secret: String,
    pub key: SigningKey,
    faults: Faults,
    registrations: Store<Registration>,
    /// Requests that wait for consent, each with the CSRF value of its form.
    awaiting_consent: Store<(Authorization, String)>,
    /// The cookies of the browsers that have approved a client.
    browsers: Store<()>,
    approvals: Store<()>,
    /// Requests that wait for the upstream. The key is the `state` that was sent there.
    awaiting_login: Store<Authorization>,
    latest_login: Mutex<Option<Authorization>>,
    codes: Store<AuthCode>,
    refresh_tokens: Store<RefreshToken>,
    /// The ids of revoked tokens and revoked grants.
    revoked: Store<()>,
}

impl AuthServer {
    pub fn new(
        issuer: String,
        resource: String,
        upstream: UpstreamClient,
        faults: Faults,
    ) -> io::Result<Self> {
        Ok(Self {
            issuer,
            resource,
            upstream,
            client_secret: secret::generate()?,
            key: SigningKey::generate()?,
            faults,
            registrations: Store::lasting_minutes(DAY_IN_MINUTES),
            awaiting_consent: Store::lasting_minutes(10),
            browsers: Store::lasting_minutes(DAY_IN_MINUTES),
            approvals: Store::lasting_minutes(DAY_IN_MINUTES),
            awaiting_login: Store::lasting_minutes(10),
            latest_login: Mutex::default(),
            codes: Store::lasting_minutes(10),
            refresh_tokens: Store::lasting_minutes(DAY_IN_MINUTES),
            revoked: Store::lasting_minutes(DAY_IN_MINUTES),
        })
    }

    pub fn handle(&self, request: &Request) -> HttpResult {
        match (request.method(), request.path()) {
            _ if self.faults.has(Defect::Open) => Err(Reply::not_found()),
            ("GET", "/.well-known/oauth-authorization-server") => Ok(Reply::json(200, &self.metadata())),
            ("GET", "/jwks") => Ok(Reply::json(200, &json!({"keys": [self.key.jwk()]}))),
            ("GET", "/authorize") => self.authorize(request),
            ("POST", "/consent") => self.decide(request),
            ("GET", "/callback") => self.callback(&request.query),
            ("POST", "/token") => self.token(request),
            ("POST", "/revoke") => self.revoke(request),
            ("POST", "/register") => self.register(request),
            ("GET" | "DELETE", path) if let Some(id) = path.strip_prefix("/register/") => {
                self.manage_registration(request, id)
            }
            ("GET", path) if let Some(document) = self.client_document(path) => {
                Ok(Reply::json(200, &document))
            }
            _ => Err(Reply::not_found()),
        }
    }

    pub fn callback_url(&self) -> String {
        format!("{}/callback", self.issuer)
    }

    pub fn scopes(&self) -> Vec<&'static str> {
        SCOPES.into_iter().chain(self.faults.has(Defect::CatchAllScope).then_some(CATCH_ALL)).collect()
    }
}

/// An OAuth error code and its description.
#[derive(Clone, Copy)]
struct OAuthError(&'static str, &'static str);

impl From<OAuthError> for Reply {
    fn from(OAuthError(error, description): OAuthError) -> Self {
        let body = json!({"error": error, "error_description": description});
        match error {
            "invalid_client" => Self::json(401, &body).header("www-authenticate", r#"Basic realm="clients""#),
            _ => Self::json(400, &body),
        }
        .uncached()
    }
}

/// Returns `denial` as an error unless the condition `holds`.
fn require(holds: bool, denial: OAuthError) -> Result<(), OAuthError> {
    if holds { Ok(()) } else { Err(denial) }
}
