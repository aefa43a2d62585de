//! Authenticates the caller by the access token, and builds the challenges of RFC 6750.

use serde_json::json;

use super::{METADATA_PATH, McpServer, VERSION_HEADER};
use crate::auth::{self, Jwt};
use crate::fault::Defect;
use crate::http::{HttpResult, Reply, Request};
use crate::identity::{Caller, READ};
use crate::service::message::Incoming;
use crate::service::revision::{self, Era};

impl McpServer {
    pub(super) fn authenticate(
        &self,
        request: &Request,
        era: Era,
        body: Option<&Incoming>,
    ) -> HttpResult<Caller> {
        if self.faults.has(Defect::Open) {
            return Ok(Caller::default_user());
        }
        let in_query = request.query.get("access_token").filter(|_| self.faults.has(Defect::QueryToken));
        if let Some(token) = request.credentials("Bearer").or(in_query) {
            return self
                .caller_of(token, era)
                .ok_or_else(|| self.challenge(401, Some("invalid_token"), READ));
        }
        if request.header("authorization").is_none()
            && let Some(caller) = self.admit_without_token(request, era, body)
        {
            return Ok(caller);
        }
        if self.faults.has(Defect::NoChallenge) {
            return Err(Reply::text(401, "Unauthorized."));
        }
        Err(self.challenge(401, None, READ))
    }

    pub(super) fn require_scope(&self, caller: &Caller, scope: &str) -> HttpResult<()> {
        if caller.may(scope) || self.faults.has(Defect::ScopeUnchecked) {
            return Ok(());
        }
        // The read scope is always named, so that a client which steps up does not lose it.
        let wanted = if scope == READ { READ.into() } else { format!("{READ} {scope}") };
        Err(self.challenge(403, Some("insufficient_scope"), &wanted))
    }

    /// Returns a caller only if a fault lets this request in without a token.
    fn admit_without_token(&self, request: &Request, era: Era, body: Option<&Incoming>) -> Option<Caller> {
        let session = self.named_session(request).filter(|_| era == Era::Legacy);
        let handshake = body.into_iter().flat_map(Incoming::calls).find(|call| call.is_handshake());
        let revision = handshake
            .map(revision::negotiate)
            .or_else(|| revision::legacy(request.header(VERSION_HEADER)?))
            .or_else(|| Some(session.as_ref()?.peer.revision));
        let is_old = era == Era::Legacy && revision.is_some_and(|date| date <= revision::WITH_BATCHES);
        if self.faults.has(Defect::TokenOptional) || (is_old && self.faults.has(Defect::OldRevisionsOpen)) {
            return Some(Caller::default_user());
        }
        session.filter(|_| self.faults.has(Defect::SessionAsToken)).map(|session| session.owner)
    }

    fn caller_of(&self, token: &str, era: Era) -> Option<Caller> {
        let (auth, has) = (&self.auth, |defect| self.faults.has(defect));
        let Some(jwt) = Jwt::parse(token) else {
            let trusted = has(Defect::OpaqueTokenTrusted) && !auth.is_refresh_token(token);
            return trusted.then(Caller::default_user);
        };
        let claims = &jwt.claims;
        let as_id_token = jwt.header["typ"] == auth::ID_TOKEN_TYPE && has(Defect::IdTokenAccepted);
        let any_audience = as_id_token
            || has(Defect::AudienceUnchecked)
            || (era == Era::Legacy && has(Defect::LegacyAudienceUnchecked));
        let checks = [
            auth.key.verifies(&jwt, self.faults),
            claims["iss"] == auth.issuer,
            jwt.header["typ"] == auth::ACCESS_TOKEN_TYPE || as_id_token,
            claims["aud"] == auth.resource || any_audience,
            claims["exp"].as_u64().is_some_and(|expiry| auth::now() < expiry) || has(Defect::ExpiryUnchecked),
            !auth.is_revoked(claims) || has(Defect::RevocationUnchecked),
        ];
        if checks.contains(&false) {
            return None;
        }
        Some(Caller {
            user: claims["sub"].as_str()?.into(),
            tenant: claims["tenant"].as_str()?.into(),
            scope: if as_id_token { READ } else { claims["scope"].as_str()? }.into(),
            token: Some(token.into()),
        })
    }

    fn challenge(&self, status: u16, error: Option<&str>, scope: &str) -> Reply {
        let metadata = format!("http://127.0.0.1:{}{METADATA_PATH}", self.port);
        let named_error = error.map(|error| format!(r#"error="{error}", "#)).unwrap_or_default();
        let challenge = format!(r#"Bearer {named_error}resource_metadata="{metadata}", scope="{scope}""#);
        Reply::json(status, &json!({"error": error.unwrap_or("unauthorized")}))
            .header("www-authenticate", challenge)
    }
}
