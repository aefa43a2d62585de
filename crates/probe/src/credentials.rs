//! Separates the user's credentials from their other headers, so that a probe can drop or replace them.

use mcpwarrant_redact::secret::is_secret_name;
use mcpwarrant_wire::web::Params;
use serde_json::Value;
use url::Url;

use crate::judge::Check;

pub(crate) const NO_TOKEN: &str = "pass --token-env VAR, or run `mcpwarrant login`";
pub(crate) const MADE_UP_TOKEN: &str = "made-up-token";

/// What every request of a conversation carries.
#[derive(Clone, Default)]
pub(crate) struct RequestDefaults {
    pub headers: Vec<(String, String)>,
    pub query: Params,
    /// The client capabilities to declare, if any.
    pub capabilities: Option<Value>,
    /// A client name to give instead of ours.
    pub client_name: Option<String>,
}

pub(crate) struct Credentials {
    /// The server entry's headers without any credential.
    pub anonymous: RequestDefaults,
    /// The same with the user's credentials, if there are any.
    pub user: Option<RequestDefaults>,
}

/// An API key is a credential too, whether it is in a header or in the query.
pub(crate) fn is_credential((name, _): &(String, String)) -> bool {
    is_secret_name(name) || ["authorization", "cookie"].contains(&&**name)
}

impl RequestDefaults {
    pub(crate) fn with(mut self, name: &str, value: &str) -> Self {
        self.headers.retain(|(known, _)| known != name);
        self.headers.push((name.to_owned(), value.to_owned()));
        self
    }

    pub(crate) fn token(&self) -> Option<&str> {
        let (scheme, token) =
            self.headers.iter().find(|(name, _)| name == "authorization")?.1.split_once(' ')?;
        scheme.eq_ignore_ascii_case("bearer").then_some(token)
    }
}

impl Credentials {
    /// Reads the credentials of a server entry, and removes those in the query from `url`.
    pub(crate) fn extract(url: &mut Url, headers: Vec<(String, String)>) -> Self {
        let headers: Vec<_> =
            headers.into_iter().map(|(name, value)| (name.to_lowercase(), value.trim().to_owned())).collect();
        let (keys, plain): (Vec<_>, Vec<_>) =
            Params::parse(url.query().unwrap_or_default()).0.into_iter().partition(is_credential);
        if !keys.is_empty() {
            url.set_query(None);
            if !plain.is_empty() {
                *url = Params(plain).added_to(url);
            }
        }
        let user = RequestDefaults { headers, query: Params(keys), ..RequestDefaults::default() };
        let mut anonymous = RequestDefaults { query: Params::default(), ..user.clone() };
        anonymous.headers.retain(|header| !is_credential(header));
        let has_any = !user.query.0.is_empty() || anonymous.headers.len() < user.headers.len();
        Self { anonymous, user: has_any.then_some(user) }
    }

    pub(crate) fn exist(&self) -> bool {
        self.user.is_some()
    }

    pub(crate) fn token(&self) -> Result<&str, Check> {
        let token = self.user.as_ref().ok_or_else(|| Check::not_tested(NO_TOKEN))?.token();
        token.ok_or_else(|| Check::not_applicable("the credential is not a bearer token"))
    }

    /// Drops the token. A gateway's key beside it stays, or the gateway would refuse before the server could.
    pub(crate) fn tokenless(&self) -> RequestDefaults {
        let mut defaults =
            self.user.as_ref().filter(|_| self.token().is_ok()).unwrap_or(&self.anonymous).clone();
        defaults.headers.retain(|(name, _)| name != "authorization");
        defaults
    }

    pub(crate) fn bearer(&self, token: &str) -> RequestDefaults {
        self.tokenless().with("authorization", &format!("Bearer {token}"))
    }

    /// Puts `secret` where the user's own credential goes: in the bearer token, or in each of the entry's keys.
    pub(crate) fn replaced_by(&self, secret: &str) -> RequestDefaults {
        let Some(mut defaults) = self.user.clone().filter(|user| user.token().is_none()) else {
            return self.bearer(secret);
        };
        let fields = defaults.headers.iter_mut().chain(&mut defaults.query.0);
        for (_, value) in fields.filter(|field| is_credential(field)) {
            *value =
                value.rsplit_once(' ').map_or(secret.to_owned(), |(scheme, _)| format!("{scheme} {secret}"));
        }
        defaults
    }
}
