//! Plays a third party with an identity provider and a customer API. The lab reaches it through an [`UpstreamClient`].

use std::io;

use serde_json::{Value, json};
use url::Url;

use crate::fault::{Defect, Faults};
use crate::http::{HttpResult, Params, Reply, Request, client, encode, escape};
use crate::identity::{USERS, User};
use crate::secret;
use crate::store::Store;

/// The upstream sees this one client id, whichever MCP client is logging in.
const CLIENT_ID: &str = "ticket-desk-proxy";

/// Each row has the tenant, the customer's name and the plan.
const CUSTOMERS: [(&str, &str, &str); 4] = [
    ("acme", "Harbour Foundry", "premium"),
    ("acme", "Larkspur Bakery", "basic"),
    ("globex", "Meridian Ferries", "premium"),
    ("globex", "Quillon Books", "basic"),
];

pub struct Upstream {
    credential: String,
    /// The proxy's registered redirect URI. Without one, nobody can sign in.
    callback: Option<String>,
    codes: Store<User>,
    faults: Faults,
}

impl Upstream {
    pub fn new(link: &UpstreamClient, callback: Option<String>, faults: Faults) -> Self {
        Self { credential: link.credential.clone(), callback, codes: Store::lasting_minutes(5), faults }
    }

    pub fn handle(&self, request: &Request) -> HttpResult {
        match (request.method(), request.path()) {
            ("GET", "/authorize") => self.login_page(&request.query),
            ("POST", "/login") => self.login(&request.form()),
            ("POST", "/token") => self.redeem(request),
            ("GET", "/customers") => self.customers(request),
            _ => Err(Reply::not_found()),
        }
    }

    fn login_page(&self, query: &Params) -> HttpResult {
        if query.get("client_id") != Some(CLIENT_ID) || query.get("redirect_uri") != self.callback.as_deref()
        {
            return Err(Reply::error_page(400, "The client or its redirect URI is unknown."));
        }
        let state = escape(query.get("state").unwrap_or_default());
        let buttons = USERS
            .map(|User { name, .. }| {
                format!(r#"<button type="submit" name="user" value="{name}">{name}</button>"#)
            })
            .join("\n");
        let form = format!(
            r#"<form method="post" action="/login">
<input type="hidden" name="state" value="{state}">
{buttons}
</form>"#
        );
        Ok(Reply::page(200, "Sign in", &form).unframeable())
    }

    fn login(&self, form: &Params) -> HttpResult {
        let (Some(user), Some(callback)) = (form.get("user").and_then(User::named), &self.callback) else {
            return Err(Reply::error_page(400, "There is no such user."));
        };
        let code = self.codes.issue(user)?;
        let query = encode(&[("code", code.as_str()), ("state", form.get("state").unwrap_or_default())]);
        Ok(Reply::redirect(format!("{callback}?{query}")))
    }

    fn redeem(&self, request: &Request) -> HttpResult {
        self.authenticate(request)?;
        let user = request.form().get("code").and_then(|code| self.codes.take(code));
        let user = user.ok_or_else(|| Reply::json(400, &json!({"error": "invalid_grant"})))?;
        Ok(Reply::json(200, &json!({"sub": user.name})).uncached())
    }

    fn customers(&self, request: &Request) -> HttpResult {
        // With this fault the upstream accepts any token, as one that receives forwarded tokens would.
        if !self.faults.has(Defect::TokenPassedOn) {
            self.authenticate(request)?;
        }
        let wanted = request.query.get("name").unwrap_or_default().to_lowercase();
        let found: Vec<_> = CUSTOMERS
            .into_iter()
            .filter(|(tenant, ..)| request.query.get("tenant") == Some(tenant))
            .filter(|(_, name, _)| name.to_lowercase().contains(&wanted))
            .map(|(_, name, plan)| json!({"name": name, "plan": plan}))
            .collect();
        Ok(Reply::json(200, &json!({"customers": found})))
    }

    fn authenticate(&self, request: &Request) -> HttpResult<()> {
        if secret::matches(request.credentials("Bearer"), &self.credential) {
            return Ok(());
        }
        Err(Reply::text(401, "Unauthorized.").header("www-authenticate", r#"Bearer realm="upstream""#))
    }
}

/// Calls the upstream with the lab's own service credential, never with a caller's token.
#[derive(Clone)]
pub struct UpstreamClient {
    pub origin: String,
    pub credential: String,
}

impl UpstreamClient {
    pub fn new(origin: String) -> io::Result<Self> {
        Ok(Self { origin, credential: secret::generate()? })
    }

    pub fn login_url(&self, callback: &str, state: &str) -> String {
        let query = [
            ("response_type", "code"),
            ("client_id", CLIENT_ID),
            ("redirect_uri", callback),
            ("state", state),
        ];
        format!("{}/authorize?{}", self.origin, encode(&query))
    }

    /// Exchanges `code` for the user who signed in.
    pub fn redeem(&self, code: &str) -> Option<User> {
        let url = Url::parse(&format!("{}/token", self.origin)).ok()?;
        let (bearer, form) = (format!("Bearer {}", self.credential), encode(&[("code", code)]));
        let fetched = client::fetch(&url, &[("Authorization", &bearer), client::FORM], Some(&form)).ok()?;
        let answer: Value = serde_json::from_str(&fetched.body).ok().filter(|_| fetched.status == 200)?;
        User::named(answer["sub"].as_str()?)
    }
}
