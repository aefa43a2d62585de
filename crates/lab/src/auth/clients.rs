//! Looks up and authenticates OAuth clients. A client is pre-registered, registers itself, or has a metadata document.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use super::{AuthServer, FOREIGN_ORIGIN, OAuthError, require};
use crate::fault::Defect;
use crate::http::{Params, Request};
use crate::secret;

pub const PUBLIC_CLIENT: &str = "lab-public";
pub const CONFIDENTIAL_CLIENT: &str = "lab-confidential";
pub const CLIENT_DOCUMENT: &str = "/clients/correct.json";
pub const MISMATCHED_DOCUMENT: &str = "/clients/mismatched.json";
pub const AUTH_METHODS: [&str; 3] = ["none", "client_secret_basic", "client_secret_post"];

const REDIRECT_URI: &str = "http://127.0.0.1/callback";

#[derive(Clone)]
pub struct Client {
    pub id: String,
    pub name: String,
    pub redirect_uris: Vec<String>,
    pub secret: Option<String>,
    pub has_document: bool,
}

impl AuthServer {
    pub(super) fn client(&self, id: &str) -> Option<Client> {
        let preregistered = |name: &str, secret| Client {
            id: id.into(),
            name: name.into(),
            redirect_uris: vec![REDIRECT_URI.into()],
            secret,
            has_document: false,
        };
        match id {
            PUBLIC_CLIENT => Some(preregistered("Public lab client", None)),
            CONFIDENTIAL_CLIENT => {
                Some(preregistered("Confidential lab client", Some(self.client_secret.clone())))
            }
            _ => self.registrations.get(id).map(|entry| entry.client).or_else(|| self.client_at(id)),
        }
    }

    pub(super) fn client_document(&self, path: &str) -> Option<Value> {
        let origin = match path {
            CLIENT_DOCUMENT => &self.issuer,
            MISMATCHED_DOCUMENT => FOREIGN_ORIGIN,
            _ => return None,
        };
        Some(json!({
            "client_id": format!("{origin}{path}"),
            "client_name": "Lab client with a metadata document",
            "redirect_uris": [REDIRECT_URI],
            "grant_types": ["authorization_code", "refresh_token"],
            "response_types": ["code"],
            "token_endpoint_auth_method": "none",
        }))
    }

    pub(super) fn authenticate_client(&self, request: &Request, form: &Params) -> Result<Client, OAuthError> {
        let unknown = OAuthError("invalid_client", "The client could not be authenticated.");
        let basic =
            request.credentials("Basic").map(|text| basic_credentials(text).ok_or(unknown)).transpose()?;
        let (id, presented) = match &basic {
            Some((id, secret)) => (Some(id.as_str()), Some(secret.as_str())),
            None => (form.get("client_id"), form.get("client_secret")),
        };
        require(form.get("client_id").is_none_or(|named| Some(named) == id), unknown)?;
        let client = id.and_then(|id| self.client(id)).ok_or(unknown)?;
        let proven = client.secret.as_ref().is_none_or(|expected| secret::matches(presented, expected));
        require(proven || self.faults.has(Defect::SecretUnchecked), unknown)?;
        Ok(client)
    }

    /// Accepts only the lab's own metadata documents, so that no client id can make the lab fetch a URL.
    fn client_at(&self, url: &str) -> Option<Client> {
        let document = self.client_document(url.strip_prefix(&self.issuer)?)?;
        if document["client_id"] != url && !self.faults.has(Defect::DocumentIdUnchecked) {
            return None;
        }
        Some(Client {
            id: url.into(),
            name: document["client_name"].as_str()?.into(),
            redirect_uris: serde_json::from_value(document["redirect_uris"].clone()).ok()?,
            secret: None,
            has_document: true,
        })
    }
}

/// Both parts are form-encoded before they are joined (OAuth 2.1 §2.4.1).
fn basic_credentials(encoded: &str) -> Option<(String, String)> {
    let pair = String::from_utf8(STANDARD.decode(encoded).ok()?).ok()?;
    let (id, secret) = pair.split_once(':')?;
    let decode = |part: &str| percent_decode_str(&part.replace('+', " ")).decode_utf8_lossy().into_owned();
    Some((decode(id), decode(secret)))
}
