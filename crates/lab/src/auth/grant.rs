//! Issues and revokes tokens. A [`Grant`] is the access that a user gave to a client.

use std::io;
use std::time::{SystemTime, UNIX_EPOCH};

use serde_json::{Value, json};
use url::Url;

use super::{AuthServer, Jwt, OAuthError, require};
use crate::http::{HttpResult, Params, Reply, Request};
use crate::identity::{READ, User};
use crate::secret;

pub const ACCESS_TOKEN_TYPE: &str = "at+jwt";
pub const ID_TOKEN_TYPE: &str = "JWT";
pub const TOKEN_SECONDS: u64 = 10 * 60;

/// Clients often ask for these scopes. They get an ID token and a refresh token whether they ask or not.
const IGNORED_SCOPES: [&str; 2] = ["openid", "offline_access"];

#[derive(Clone)]
pub struct Grant {
    /// Every token carries this id as `sid`, so that all tokens of a grant can be revoked at once.
    pub id: String,
    pub user: User,
    pub client_id: String,
    pub scope: String,
    pub resource: String,
}

impl Grant {
    pub fn new(user: User, client_id: &str, scope: &str, resource: &str) -> io::Result<Self> {
        let id = secret::generate()?;
        Ok(Self { id, user, client_id: client_id.into(), scope: scope.into(), resource: resource.into() })
    }
}

/// Returns the seconds since the Unix epoch.
pub fn now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs()
}

impl AuthServer {
    /// Signs an access token in the format of RFC 9068.
    pub fn access_token(&self, grant: &Grant, issued: u64, seconds: u64) -> io::Result<String> {
        let mut claims = self.claims(grant, &grant.resource, issued, seconds)?;
        claims["client_id"] = json!(grant.client_id);
        claims["scope"] = json!(grant.scope);
        self.key.sign(ACCESS_TOKEN_TYPE, &claims)
    }

    pub fn is_revoked(&self, claims: &Value) -> bool {
        ["jti", "sid"].iter().filter_map(|name| claims[name].as_str()).any(|id| self.revoked.contains(id))
    }

    pub fn is_refresh_token(&self, token: &str) -> bool {
        self.refresh_tokens.contains(token)
    }

    pub(super) fn id_token(&self, grant: &Grant) -> io::Result<String> {
        self.key.sign(ID_TOKEN_TYPE, &self.claims(grant, &grant.client_id, now(), TOKEN_SECONDS)?)
    }

    /// Revokes a token (RFC 7009). Revoking a refresh token ends its whole grant. An unknown token is not an error.
    pub(super) fn revoke(&self, request: &Request) -> HttpResult {
        let form = request.form();
        let client = self.authenticate_client(request, &form)?;
        let token = form.get("token").ok_or(OAuthError("invalid_request", "token is required."))?;
        if let Some((id, owner)) = self.id_and_owner(token) {
            require(owner == client.id, OAuthError("invalid_grant", "The token is another client's."))?;
            self.revoked.insert(&id, ());
        }
        Ok(Reply::empty(200))
    }

    pub(super) fn requested_scope(&self, params: &Params) -> Result<String, OAuthError> {
        let asked = params.get("scope").unwrap_or_default().split_whitespace();
        let asked: Vec<_> = asked.filter(|scope| !IGNORED_SCOPES.contains(scope)).collect();
        let mut scopes = self.scopes();
        let are_known = asked.iter().all(|scope| scopes.contains(scope));
        require(are_known, OAuthError("invalid_scope", "A scope is unknown."))?;
        scopes.retain(|scope| asked.contains(scope));
        Ok(if scopes.is_empty() { READ.into() } else { scopes.join(" ") })
    }

    /// Reads `resource` (RFC 8707). Any resource is allowed, so that a probe can get a token for another audience.
    pub(super) fn requested_resource(&self, params: &Params) -> Result<String, OAuthError> {
        let resource = params.get("resource").unwrap_or(&self.resource);
        let is_absolute = Url::parse(resource).is_ok_and(|url| url.fragment().is_none());
        require(is_absolute, OAuthError("invalid_target", "The resource must be an absolute URL."))?;
        Ok(resource.into())
    }

    fn id_and_owner(&self, token: &str) -> Option<(String, String)> {
        if let Some(refresh) = self.refresh_tokens.get(token) {
            return Some((refresh.grant.id, refresh.grant.client_id));
        }
        let claims = Jwt::parse(token).filter(|jwt| self.key.verifies(jwt, self.faults))?.claims;
        Some((claims["jti"].as_str()?.into(), claims["client_id"].as_str()?.into()))
    }

    fn claims(&self, grant: &Grant, audience: &str, issued: u64, seconds: u64) -> io::Result<Value> {
        Ok(json!({
            "iss": self.issuer,
            "sub": grant.user.name,
            "aud": audience,
            "iat": issued,
            "exp": issued + seconds,
            "jti": secret::generate()?,
            "sid": grant.id,
            "tenant": grant.user.tenant,
        }))
    }
}
