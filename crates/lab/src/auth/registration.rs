//! Registers clients dynamically (RFC 7591), and reads or deletes a registration (RFC 7592).

use serde::Deserialize;
use serde_json::{Value, json};

use super::clients::{AUTH_METHODS, Client};
use super::{AuthServer, OAuthError, redirect, require};
use crate::http::{HttpResult, Reply, Request};
use crate::secret;

const MAX_METADATA: usize = 8 * 1024;

#[derive(Clone)]
pub struct Registration {
    pub client: Client,
    auth_method: String,
    access_token: String,
}

#[derive(Deserialize)]
struct Metadata {
    client_name: Option<String>,
    #[serde(default)]
    redirect_uris: Vec<String>,
    token_endpoint_auth_method: Option<String>,
}

impl AuthServer {
    pub(super) fn register(&self, request: &Request) -> HttpResult {
        let invalid = OAuthError("invalid_client_metadata", "The client metadata cannot be used.");
        require(request.body.len() <= MAX_METADATA, invalid)?;
        let Metadata { client_name, redirect_uris, token_endpoint_auth_method } =
            serde_json::from_slice(&request.body).map_err(|_| invalid)?;
        let auth_method = token_endpoint_auth_method.unwrap_or_else(|| "client_secret_basic".into());
        require(AUTH_METHODS.contains(&auth_method.as_str()), invalid)?;
        require(
            !redirect_uris.is_empty()
                && redirect_uris.iter().all(|uri| redirect::may_register(uri, self.faults)),
            OAuthError("invalid_redirect_uri", "A redirect URI must be https, or http on loopback."),
        )?;

        let client = Client {
            id: secret::generate()?,
            name: client_name.unwrap_or_else(|| "Unnamed client".into()),
            redirect_uris,
            secret: (auth_method != "none").then(secret::generate).transpose()?,
            has_document: false,
        };
        let registration = Registration { client, auth_method, access_token: secret::generate()? };
        self.registrations.insert(&registration.client.id, registration.clone());
        Ok(Reply::json(201, &self.describe(&registration)).uncached())
    }

    pub(super) fn manage_registration(&self, request: &Request, id: &str) -> HttpResult {
        let token = request.credentials("Bearer");
        let Some(registration) =
            self.registrations.get(id).filter(|entry| secret::matches(token, &entry.access_token))
        else {
            return Err(Reply::empty(401).header("www-authenticate", r#"Bearer error="invalid_token""#));
        };
        if request.method() == "GET" {
            return Ok(Reply::json(200, &self.describe(&registration)).uncached());
        }
        self.registrations.take(id);
        Ok(Reply::empty(204))
    }

    fn describe(&self, Registration { client, auth_method, access_token }: &Registration) -> Value {
        let mut description = json!({
            "client_id": client.id,
            "client_name": client.name,
            "redirect_uris": client.redirect_uris,
            "grant_types": ["authorization_code", "refresh_token"],
            "response_types": ["code"],
            "token_endpoint_auth_method": auth_method,
            "registration_client_uri": format!("{}/register/{}", self.issuer, client.id),
            "registration_access_token": access_token,
        });
        if let Some(secret) = &client.secret {
            description["client_secret"] = json!(secret);
            description["client_secret_expires_at"] = json!(0);
        }
        description
    }
}
