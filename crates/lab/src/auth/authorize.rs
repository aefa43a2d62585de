//! The two ends of an authorization request: checking it, and answering it at the client's redirect URI.

use url::Url;

use super::clients::Client;
use super::grant::{Grant, TOKEN_SECONDS, now};
use super::pkce::{self, Challenge};
use super::token::Code;
use super::{Authority, Denial, FOREIGN_ORIGIN, redirect, require};
use crate::fault::Defect;
use crate::http::{Outcome, Params, Reply, Request, encode};
use crate::identity::User;

/// A request that has passed every check.
#[derive(Clone)]
pub struct Authorization {
    pub client: Client,
    pub way_back: WayBack,
    pub scope: String,
    pub resource: String,
    flow: Flow,
}

/// Where the answer goes.
#[derive(Clone)]
pub struct WayBack {
    /// As the client wrote it.
    pub redirect_uri: String,
    url: Url,
    state: Option<String>,
}

#[derive(Clone)]
enum Flow {
    Code(Challenge),
    Implicit,
}

impl Authority {
    pub(super) fn authorize(&self, request: &Request) -> Outcome {
        let query = &request.query;
        let refuse = |reason| Reply::error_page(400, reason);
        let bad_uri = || refuse("invalid_request: The redirect URI is not registered.");
        if query.has_repeats() {
            return Err(refuse("invalid_request: A parameter is repeated."));
        }
        let way_back = WayBack::read(query).ok_or_else(bad_uri)?;
        if self.faults.has(Defect::EarlyErrorRedirect) {
            self.is_implicit(query).map_err(|denial| self.deny(&way_back, denial))?;
        }
        let client = query.get("client_id").and_then(|id| self.client(id));
        let client = client.ok_or_else(|| refuse("invalid_client: The client is unknown."))?;
        if !redirect::is_registered(&way_back.redirect_uri, &client, self.faults) {
            return Err(bad_uri());
        }

        // Only now may an error go to the redirect URI.
        let authorization = self
            .read_request(query, client, way_back.clone())
            .map_err(|denial| self.deny(&way_back, denial))?;
        self.seek_consent(request, authorization)
    }

    /// Answers a request that `user` has approved.
    pub(super) fn complete(&self, authorization: Authorization, user: User) -> Outcome {
        let Authorization { client, way_back, scope, resource, flow } = authorization;
        let grant = Grant::new(user, &client.id, &scope, &resource)?;
        let Flow::Code(challenge) = flow else {
            let token = self.access_token(&grant, now(), TOKEN_SECONDS)?;
            let answer = self.answer(&way_back, &[("access_token", &token), ("token_type", "Bearer")]);
            let mut url = way_back.url;
            url.set_fragment(Some(&encode(&answer)));
            return Ok(Reply::redirect(url));
        };
        let redirect_uri = way_back.redirect_uri.clone();
        let code = self.codes.issue(Code { grant, challenge, redirect_uri, spent: false })?;
        Ok(self.send_back(&way_back, &[("code", &code)]))
    }

    pub(super) fn deny(&self, way_back: &WayBack, Denial(error, description): Denial) -> Reply {
        self.send_back(way_back, &[("error", error), ("error_description", description)])
    }

    fn read_request(
        &self,
        query: &Params,
        client: Client,
        way_back: WayBack,
    ) -> Result<Authorization, Denial> {
        let flow = if self.is_implicit(query)? {
            Flow::Implicit
        } else {
            Flow::Code(Challenge::read(query, self.faults)?)
        };
        let (scope, resource) = (self.requested_scope(query)?, self.requested_resource(query)?);
        Ok(Authorization { client, way_back, scope, resource, flow })
    }

    fn is_implicit(&self, query: &Params) -> Result<bool, Denial> {
        let kind =
            query.get("response_type").ok_or(Denial("invalid_request", "response_type is required."))?;
        let implicit = kind == "token" && self.faults.has(Defect::ImplicitGrant);
        require(kind == "code" || implicit, Denial("unsupported_response_type", "Only code is supported."))?;
        Ok(implicit)
    }

    fn send_back(&self, way_back: &WayBack, params: &[(&'static str, &str)]) -> Reply {
        let mut url = way_back.url.clone();
        url.query_pairs_mut().extend_pairs(self.answer(way_back, params));
        Reply::redirect(url)
    }

    /// Adds what every answer carries: the client's `state`, and `iss` (RFC 9207).
    fn answer(&self, way_back: &WayBack, params: &[(&'static str, &str)]) -> Vec<(&'static str, String)> {
        let mut answer: Vec<_> = params.iter().map(|&(name, value)| (name, value.to_owned())).collect();
        if let Some(mut state) = way_back.state.clone() {
            if self.faults.has(Defect::StateStripped) {
                state.retain(pkce::is_unreserved);
            }
            answer.push(("state", state));
        }
        answer.push((
            "iss",
            if self.faults.has(Defect::WrongIss) { FOREIGN_ORIGIN } else { &self.issuer }.into(),
        ));
        answer
    }
}

impl WayBack {
    fn read(query: &Params) -> Option<Self> {
        let uri = query.get("redirect_uri")?;
        Some(Self {
            redirect_uri: uri.into(),
            url: Url::parse(uri).ok()?,
            state: query.get("state").map(Into::into),
        })
    }
}
