//! Registers an OAuth client with an authorization server, and authenticates as that client.

use std::path::PathBuf;
use std::rc::Rc;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use url::{Url, form_urlencoded};

use super::{Issuer, failed, jwt, random, refused};
use crate::Result;
use crate::web::{Exchange, Params, Request, Web};

const JWT_BEARER: &str = "urn:ietf:params:oauth:client-assertion-type:jwt-bearer";
const METHODS: &str = "token_endpoint_auth_methods_supported";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Client {
    pub id: String,
    pub authentication: Authentication,
    pub registration: Option<Registration>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", tag = "method")]
pub enum Authentication {
    None,
    ClientSecretBasic { secret: String },
    ClientSecretPost { secret: String },
    PrivateKeyJwt { key_file: PathBuf },
}

/// How to delete a client that we registered.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Registration {
    pub url: Url,
    pub token: String,
}

impl Authentication {
    pub fn with_secret(secret: String, issuer: &Issuer) -> Self {
        if issuer.lists(METHODS, "client_secret_post") && !issuer.lists(METHODS, "client_secret_basic") {
            Self::ClientSecretPost { secret }
        } else {
            Self::ClientSecretBasic { secret }
        }
    }

    pub fn secret(&self) -> Option<&str> {
        match self {
            Self::ClientSecretBasic { secret } | Self::ClientSecretPost { secret } => Some(secret),
            Self::None | Self::PrivateKeyJwt { .. } => None,
        }
    }
}

impl Client {
    pub fn new(id: &str, authentication: Authentication) -> Self {
        Self { id: id.to_owned(), authentication, registration: None }
    }

    /// Builds a registration request. It asks for a public client if the issuer allows those, unless `is_confidential`.
    pub fn description(issuer: &Issuer, redirect_uri: &str, is_confidential: bool) -> Value {
        let methods = &["none", "client_secret_basic", "client_secret_post"][usize::from(is_confidential)..];
        let has_refresh = issuer.metadata["grant_types_supported"].is_null()
            || issuer.lists("grant_types_supported", "refresh_token");
        json!({
            "client_name": "mcpwarrant",
            "redirect_uris": [redirect_uri],
            "grant_types": (&["authorization_code", "refresh_token"][..=usize::from(has_refresh)]),
            "response_types": ["code"],
            "token_endpoint_auth_method": methods.iter().find(|method| issuer.lists(METHODS, method)).unwrap_or(&methods[0]),
            "application_type": "native",
        })
    }

    pub fn registered(exchange: &Exchange, issuer: &Issuer) -> Result<Self> {
        let body = exchange.json();
        let id = body["client_id"].as_str().filter(|_| exchange.is_success());
        let id = id.ok_or_else(|| refused("registering a client", exchange))?;
        let secret = body["client_secret"].as_str().filter(|secret| !secret.is_empty()).map(str::to_owned);
        let authentication = match (body["token_endpoint_auth_method"].as_str(), secret) {
            (Some("none"), _) | (_, None) => Authentication::None,
            (Some("client_secret_post"), Some(secret)) => Authentication::ClientSecretPost { secret },
            (Some("client_secret_basic"), Some(secret)) => Authentication::ClientSecretBasic { secret },
            (_, Some(secret)) => Authentication::with_secret(secret, issuer),
        };
        let url = body["registration_client_uri"].as_str().and_then(|url| url.parse().ok());
        let registration = url.zip(body["registration_access_token"].as_str());
        let registration = registration.map(|(url, token)| Registration { url, token: token.to_owned() });
        Ok(Self { registration, ..Self::new(id, authentication) })
    }

    /// Deletes the client at the issuer, and returns whether that worked.
    pub async fn unregister(&self, web: &Web) -> bool {
        let Some(Registration { url, token }) = &self.registration else { return false };
        let request = Request::new("DELETE", url).with("authorization", &format!("Bearer {token}"));
        web.send(request).await.is_success()
    }

    /// Posts `params` to `endpoint`, authenticated as this client. `issuer` is the audience of a signed assertion.
    pub async fn post(&self, web: &Web, issuer: &str, endpoint: &Url, params: Params) -> Rc<Exchange> {
        let named = params.clone().with("client_id", &self.id);
        let form = |params: &Params| Request::form(endpoint, params).with("accept", "application/json");
        let request = match &self.authentication {
            Authentication::None => form(&named),
            Authentication::ClientSecretPost { secret } => form(&named.with("client_secret", secret)),
            Authentication::ClientSecretBasic { secret } => {
                let [id, secret] = [&self.id, secret]
                    .map(|part| form_urlencoded::byte_serialize(part.as_bytes()).collect::<String>());
                let encoded = BASE64_STANDARD.encode(format!("{id}:{secret}"));
                form(&named).with("authorization", &format!("Basic {encoded}"))
            }
            Authentication::PrivateKeyJwt { key_file } => match self.assertion(key_file, issuer) {
                Ok(assertion) => form(
                    &named.with("client_assertion_type", JWT_BEARER).with("client_assertion", &assertion),
                ),
                Err(gap) => return web.record(form(&named), Err(gap)),
            },
        };
        web.send(request).await
    }

    fn assertion(&self, key_file: &std::path::Path, issuer: &str) -> Result<String> {
        let unusable = |why: &str| failed(format!("the key {} cannot be used: {why}", key_file.display()));
        let text = std::fs::read_to_string(key_file).map_err(|error| unusable(&error.to_string()))?;
        let key = jwt::Key::from_pem(&text)
            .ok_or_else(|| unusable("it is not an RSA or P-256 private key in PEM format"))?;
        let now = jwt::now();
        let claims = json!({"iss": self.id, "sub": self.id, "aud": issuer, "jti": random(), "iat": now, "exp": now + 60});
        key.sign(json!({"typ": "JWT"}), &claims).ok_or_else(|| unusable("signing failed"))
    }
}
