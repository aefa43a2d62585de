//! Implements the token endpoint, with one function for each grant type.

use std::mem;

use serde_json::{Value, json};

use super::clients::{CONFIDENTIAL_CLIENT, Client};
use super::grant::{Grant, TOKEN_SECONDS, now};
use super::pkce::Challenge;
use super::{AuthServer, OAuthError, require};
use crate::fault::Defect;
use crate::http::{HttpResult, Params, Reply, Request};
use crate::identity::{ALICE, User};

/// The user that `client_credentials` tokens act as.
const SERVICE_ACCOUNT: User = User { name: CONFIDENTIAL_CLIENT, tenant: ALICE.tenant };
const INVALID_GRANT: OAuthError =
    OAuthError("invalid_grant", "The grant is invalid, used, expired or revoked.");

/// An authorization code. Like a refresh token it is kept after use, so that a replay can be detected.
#[derive(Clone)]
pub struct AuthCode {
    pub grant: Grant,
    pub challenge: Challenge,
    pub redirect_uri: String,
    pub spent: bool,
}

#[derive(Clone)]
pub struct RefreshToken {
    pub grant: Grant,
    spent: bool,
}

impl AuthServer {
    pub(super) fn token(&self, request: &Request) -> HttpResult {
        let form = &request.form();
        require(!form.has_repeats(), OAuthError("invalid_request", "A parameter is repeated."))?;
        let client = &self.authenticate_client(request, form)?;
        let tokens = match form.get("grant_type") {
            Some("authorization_code") => self.redeem_code(client, form),
            Some("refresh_token") => self.refresh(client, form),
            Some("client_credentials") => self.client_credentials(client, form),
            // Nobody has a password, so every attempt is a wrong one.
            Some("password") if self.faults.has(Defect::PasswordGrant) => Err(INVALID_GRANT.into()),
            Some(_) => Err(OAuthError("unsupported_grant_type", "The grant type is not supported.").into()),
            None => Err(OAuthError("invalid_request", "grant_type is required.").into()),
        }?;
        let reply = Reply::json(200, &tokens);
        Ok(if self.faults.has(Defect::TokensCacheable) { reply } else { reply.uncached() })
    }

    fn redeem_code(&self, client: &Client, form: &Params) -> HttpResult<Value> {
        let key = form.get("code").ok_or(OAuthError("invalid_request", "code is required."))?;
        let AuthCode { grant, challenge, redirect_uri, .. } = self.codes.get(key).ok_or(INVALID_GRANT)?;
        let is_bound =
            grant.client_id == client.id && form.get("redirect_uri").is_none_or(|uri| uri == redirect_uri);
        require(is_bound || self.faults.has(Defect::CodeUnbound), INVALID_GRANT)?;
        require(challenge.is_met_by(form.get("code_verifier"), self.faults), INVALID_GRANT)?;
        let grant = self.as_requested(grant, client, form)?;
        if !self.faults.has(Defect::CodeReusable) {
            self.refuse_replay(&grant, self.codes.update(key, |code| mem::replace(&mut code.spent, true)))?;
        }

        let mut tokens = self.bearer(&grant)?;
        tokens["id_token"] = json!(self.id_token(&grant)?);
        tokens["refresh_token"] = json!(self.refresh_tokens.issue(RefreshToken { grant, spent: false })?);
        Ok(tokens)
    }

    fn refresh(&self, client: &Client, form: &Params) -> HttpResult<Value> {
        let key =
            form.get("refresh_token").ok_or(OAuthError("invalid_request", "refresh_token is required."))?;
        let grant = self.refresh_tokens.get(key).ok_or(INVALID_GRANT)?.grant;
        require(!self.revoked.contains(&grant.id), INVALID_GRANT)?;
        require(grant.client_id == client.id || self.faults.has(Defect::RefreshUnbound), INVALID_GRANT)?;
        let scope = form.get("scope").unwrap_or(&grant.scope);
        let is_granted = scope.split(' ').all(|asked| grant.scope.split(' ').any(|held| held == asked));
        let is_allowed = is_granted || self.faults.has(Defect::RefreshWidens);
        require(is_allowed, OAuthError("invalid_scope", "A scope was never granted."))?;
        let narrowed = Grant { scope: scope.into(), ..self.as_requested(grant.clone(), client, form)? };

        let successor = if self.faults.has(Defect::RefreshReusable) {
            key.into()
        } else {
            let was_spent = self.refresh_tokens.update(key, |token| mem::replace(&mut token.spent, true));
            self.refuse_replay(&grant, was_spent)?;
            self.refresh_tokens.issue(RefreshToken { grant, spent: false })?
        };
        let mut tokens = self.bearer(&narrowed)?;
        tokens["refresh_token"] = json!(successor);
        Ok(tokens)
    }

    fn client_credentials(&self, client: &Client, form: &Params) -> HttpResult<Value> {
        // Registration is open, so a registered client must not reach tickets without a person.
        let denial = OAuthError("unauthorized_client", "The client may not use this grant type.");
        require(client.id == CONFIDENTIAL_CLIENT, denial)?;
        let (scope, resource) = (self.requested_scope(form)?, self.requested_resource(form)?);
        self.bearer(&Grant::new(SERVICE_ACCOUNT, &client.id, &scope, &resource)?)
    }

    /// Applies the request's client and resource to the grant. Without a fault, both are unchanged.
    fn as_requested(&self, grant: Grant, client: &Client, form: &Params) -> Result<Grant, OAuthError> {
        let resource = form.get("resource").unwrap_or(&grant.resource);
        let is_allowed = resource == grant.resource || self.faults.has(Defect::ResourceUnbound);
        require(is_allowed, OAuthError("invalid_target", "The grant is for another resource."))?;
        Ok(Grant { resource: resource.into(), client_id: client.id.clone(), ..grant })
    }

    /// A second use means that two parties hold the secret, so the grant ends (OAuth 2.1 §4.1.3, §4.3.1).
    fn refuse_replay(&self, grant: &Grant, was_spent: Option<bool>) -> Result<(), OAuthError> {
        if was_spent == Some(true) {
            self.revoked.insert(&grant.id, ());
        }
        require(was_spent == Some(false), INVALID_GRANT)
    }

    fn bearer(&self, grant: &Grant) -> HttpResult<Value> {
        Ok(json!({
            "access_token": self.access_token(grant, now(), TOKEN_SECONDS)?,
            "token_type": "Bearer",
            "expires_in": TOKEN_SECONDS,
            "scope": grant.scope,
        }))
    }
}
