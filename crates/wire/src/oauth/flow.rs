//! Builds the requests of three OAuth grants: authorization code with PKCE, refresh token, and client credentials.

use aws_lc_rs::digest::{SHA256, digest};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use mcpwarrant_document::text::shorten;
use url::Url;

use super::{Issuer, failed, random, refused};
use crate::Result;
use crate::web::{Exchange, Params};

/// One authorization request, with the PKCE verifier that redeems its code.
#[derive(Clone, Debug)]
pub struct Flow {
    /// The query of the authorization request.
    pub params: Params,
    pub verifier: String,
}

#[derive(Clone, Debug)]
pub struct Tokens {
    pub access: String,
    pub refresh: Option<String>,
    pub identity: Option<String>,
    /// The lifetime of the access token, in seconds.
    pub life: Option<u64>,
    /// The granted scopes. It is `None` if they are the requested ones.
    pub scopes: Option<Vec<String>>,
}

impl Flow {
    pub fn new(client: &str, redirect_uri: &str, resource: &str, scopes: &[String]) -> Self {
        let verifier = random();
        let params = Params::of(&[
            ("response_type", "code"),
            ("client_id", client),
            ("redirect_uri", redirect_uri),
            ("resource", resource),
            ("state", &random()),
            ("code_challenge_method", "S256"),
            ("code_challenge", &BASE64_URL_SAFE_NO_PAD.encode(digest(&SHA256, verifier.as_bytes()))),
        ]);
        Self { params: with_scopes(params, scopes), verifier }
    }

    /// Returns the authorization code, after checking that the callback belongs to this request and this issuer.
    pub fn code(&self, callback: &Url, issuer: &Issuer) -> Result<String> {
        let found = Params::in_url(callback);
        if ["code", "error"].iter().all(|name| found.get(name).is_none()) {
            return Err(failed("the login ended on a page, with no code"));
        }
        if found.get("state") != self.params.get("state") {
            return Err(failed("the answer does not carry this login's `state`, so it may be forged"));
        }
        let is_promised = issuer.metadata["authorization_response_iss_parameter_supported"] == true;
        if found.get("iss").map_or(is_promised, |name| name != issuer.name) {
            return Err(failed(format!(
                "the answer does not name {} in `iss`, so it may be another issuer's",
                issuer.name
            )));
        }
        let words: Vec<_> =
            ["error", "error_description"].iter().filter_map(|name| found.get(name)).collect();
        match found.get("code") {
            Some(code) if words.is_empty() => Ok(code.to_owned()),
            _ => Err(failed(format!("the login was refused ({})", shorten(&words.join(": "), 200)))),
        }
    }

    pub fn redemption(&self, code: &str) -> Params {
        let own = Params::of(&[
            ("grant_type", "authorization_code"),
            ("code", code),
            ("code_verifier", &self.verifier),
        ]);
        let repeated =
            ["redirect_uri", "resource"].into_iter().filter_map(|name| Some((name, self.params.get(name)?)));
        repeated.fold(own, |params, (name, value)| params.with(name, value))
    }
}

pub fn for_refresh(token: &str, resource: &str) -> Params {
    Params::of(&[("grant_type", "refresh_token"), ("refresh_token", token), ("resource", resource)])
}

pub fn for_client(resource: &str, scopes: &[String]) -> Params {
    with_scopes(Params::of(&[("grant_type", "client_credentials"), ("resource", resource)]), scopes)
}

fn with_scopes(params: Params, scopes: &[String]) -> Params {
    if scopes.is_empty() { params } else { params.with("scope", &scopes.join(" ")) }
}

impl Tokens {
    pub fn of(exchange: &Exchange) -> Result<Self> {
        let body = exchange.json();
        let text = |key: &str| body[key].as_str().filter(|text| !text.is_empty()).map(str::to_owned);
        let access = text("access_token").filter(|_| exchange.is_success());
        Ok(Self {
            access: access.ok_or_else(|| refused("asking for a token", exchange))?,
            refresh: text("refresh_token"),
            identity: text("id_token"),
            life: body["expires_in"].as_u64().or_else(|| text("expires_in")?.parse().ok()),
            scopes: text("scope").map(|scopes| scopes.split_whitespace().map(str::to_owned).collect()),
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_callback_must_carry_our_state_and_the_issuers_name() {
        let flow = Flow::new("c", "http://127.0.0.1/", "r", &[]);
        let code = |query: &str, is_promised: bool| {
            let metadata = json!({"authorization_response_iss_parameter_supported": is_promised});
            let url =
                format!("http://127.0.0.1/?{}", query.replace("OURS", flow.params.get("state").unwrap()));
            flow.code(&url.parse().unwrap(), &Issuer { name: "https://a.test".to_owned(), metadata })
                .map_err(|gap| gap.reason)
        };
        assert_eq!(code("code=1&state=OURS&iss=https%3A%2F%2Fa.test", true).unwrap(), "1");
        assert_eq!(code("code=1&state=OURS", false).unwrap(), "1");
        for (query, is_promised) in
            [("code=1", false), ("code=1&state=OURS", true), ("code=1&state=OURS&iss=https://a.test/", false)]
        {
            assert!(code(query, is_promised).is_err(), "{query}");
        }
        assert!(!code("error=call-this-number&state=OURS&iss=other", false).unwrap_err().contains("number"));
    }
}
