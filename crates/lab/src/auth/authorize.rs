//! Validates an authorization request, and sends the result to the client's redirect URI.

use url::Url;

use super::clients::Client;
use super::grant::{Grant, TOKEN_SECONDS, now};
use super::pkce::{self, Challenge};
use super::token::AuthCode;
use super::{AuthServer, FOREIGN_ORIGIN, OAuthError, redirect, require};
use crate::fault::Defect;
use crate::http::{HttpResult, Params, Reply, Request, encode};
use crate::identity::User;

/// A request that has passed every check.
#[derive(Clone)]
pub struct Authorization {
    pub client: Client,
    pub return_to: ReturnAddress,
    pub scope: String,
    pub resource: String,
    flow: Flow,
}

/// The client's redirect URI, and the `state` to send back there.
#[derive(Clone)]
pub struct ReturnAddress {
    /// The URI exactly as the client wrote it.
    pub redirect_uri: String,
    url: Url,
    state: Option<String>,
}

#[derive(Clone)]
enum Flow {
    Code(Challenge),
    Implicit,
}

impl AuthServer {
    pub(super) fn authorize(&self, request: &Request) -> HttpResult {
        let query = &request.query;
        let refuse = |reason| Reply::error_page(400, reason);
        let bad_uri = || refuse("invalid_request: The redirect URI is not registered.");
        if query.has_repeats() {
            return Err(refuse("invalid_request: A parameter is repeated."));
        }
        let return_to = ReturnAddress::read(query).ok_or_else(bad_uri)?;
        if self.faults.has(Defect::EarlyErrorRedirect) {
            self.is_implicit(query).map_err(|denial| self.deny(&return_to, denial))?;
        }
        let client = query.get("client_id").and_then(|id| self.client(id));
        let client = client.ok_or_else(|| refuse("invalid_client: The client is unknown."))?;
        if !redirect::is_registered(&return_to.redirect_uri, &client, self.faults) {
            return Err(bad_uri());
        }

        // The redirect URI is now verified, so errors may be sent to it.
        let refuse_at_client = |denial| self.deny(&return_to, denial);
        let flow = match self.is_implicit(query).map_err(refuse_at_client)? {
            true => Flow::Implicit,
            false => Flow::Code(Challenge::read(query, self.faults).map_err(refuse_at_client)?),
        };
        let scope = self.requested_scope(query).map_err(refuse_at_client)?;
        let resource = self.requested_resource(query).map_err(refuse_at_client)?;
        self.ask_for_consent(request, Authorization { client, return_to, scope, resource, flow })
    }

    /// Answers a request that `user` has approved.
    pub(super) fn complete(&self, authorization: Authorization, user: User) -> HttpResult {
        let Authorization { client, return_to, scope, resource, flow } = authorization;
        let grant = Grant::new(user, &client.id, &scope, &resource)?;
        let Flow::Code(challenge) = flow else {
            let token = self.access_token(&grant, now(), TOKEN_SECONDS)?;
            let answer = self.answer(&return_to, &[("access_token", &token), ("token_type", "Bearer")]);
            let mut url = return_to.url;
            url.set_fragment(Some(&encode(&answer)));
            return Ok(Reply::redirect(url));
        };
        let redirect_uri = return_to.redirect_uri.clone();
        let code = self.codes.issue(AuthCode { grant, challenge, redirect_uri, spent: false })?;
        Ok(self.send_back(&return_to, &[("code", &code)]))
    }

    pub(super) fn deny(
        &self,
        return_to: &ReturnAddress,
        OAuthError(error, description): OAuthError,
    ) -> Reply {
        self.send_back(return_to, &[("error", error), ("error_description", description)])
    }

    fn is_implicit(&self, query: &Params) -> Result<bool, OAuthError> {
        let kind =
            query.get("response_type").ok_or(OAuthError("invalid_request", "response_type is required."))?;
        let implicit = kind == "token" && self.faults.has(Defect::ImplicitGrant);
        require(
            kind == "code" || implicit,
            OAuthError("unsupported_response_type", "Only code is supported."),
        )?;
        Ok(implicit)
    }

    fn send_back(&self, return_to: &ReturnAddress, params: &[(&'static str, &str)]) -> Reply {
        let mut url = return_to.url.clone();
        url.query_pairs_mut().extend_pairs(self.answer(return_to, params));
        Reply::redirect(url)
    }

    /// Adds the parameters that every response carries: the client's `state`, and `iss` (RFC 9207).
    fn answer(
        &self,
        return_to: &ReturnAddress,
        params: &[(&'static str, &str)],
    ) -> Vec<(&'static str, String)> {
        let mut answer: Vec<_> = params.iter().map(|&(name, value)| (name, value.to_owned())).collect();
        if let Some(mut state) = return_to.state.clone() {
            if self.faults.has(Defect::StateStripped) {
                state.retain(pkce::is_unreserved);
            }
            answer.push(("state", state));
        }
        let issuer = if self.faults.has(Defect::WrongIss) { FOREIGN_ORIGIN } else { &self.issuer };
        answer.push(("iss", issuer.into()));
        answer
    }
}

impl ReturnAddress {
    fn read(query: &Params) -> Option<Self> {
        let (uri, state) = (query.get("redirect_uri")?, query.get("state").map(Into::into));
        Some(Self { redirect_uri: uri.into(), url: Url::parse(uri).ok()?, state })
    }
}
