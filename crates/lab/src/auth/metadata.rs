//! Builds the authorization server's metadata document (RFC 8414).

use serde_json::{Value, json};

use super::clients::AUTH_METHODS;
use super::{AuthServer, FOREIGN_ORIGIN};
use crate::fault::Defect;

/// Each row has a fault, the member that it sets, and the wrong value.
const WRONG_MEMBERS: [(Defect, &str, &str); 3] = [
    (Defect::ForeignIssuer, "issuer", FOREIGN_ORIGIN),
    (Defect::PlainHttpEndpoint, "introspection_endpoint", "http://elsewhere.invalid/introspect"),
    (Defect::ScriptUrl, "service_documentation", "javascript:void(0)"),
];

/// Each row has a fault, the list that it extends, and the item that it adds.
const EXTRA_ITEMS: [(Defect, &str, &str); 3] = [
    (Defect::PasswordGrant, "grant_types_supported", "password"),
    (Defect::ImplicitGrant, "grant_types_supported", "implicit"),
    (Defect::ImplicitGrant, "response_types_supported", "token"),
];

impl AuthServer {
    pub(super) fn metadata(&self) -> Value {
        let issuer = &self.issuer;
        let mut document = json!({
            "issuer": issuer,
            "authorization_endpoint": format!("{issuer}/authorize"),
            "token_endpoint": format!("{issuer}/token"),
            "registration_endpoint": format!("{issuer}/register"),
            "revocation_endpoint": format!("{issuer}/revoke"),
            "jwks_uri": format!("{issuer}/jwks"),
            "scopes_supported": self.scopes(),
            "response_types_supported": ["code"],
            "grant_types_supported": ["authorization_code", "refresh_token", "client_credentials"],
            "token_endpoint_auth_methods_supported": AUTH_METHODS,
            "revocation_endpoint_auth_methods_supported": AUTH_METHODS,
            "authorization_response_iss_parameter_supported": true,
            "client_id_metadata_document_supported": true,
        });
        if !self.faults.has(Defect::PkceUnadvertised) {
            document["code_challenge_methods_supported"] = json!(["S256"]);
        }
        for (_, member, value) in WRONG_MEMBERS.iter().filter(|row| self.faults.has(row.0)) {
            document[member] = json!(value);
        }
        for (_, member, item) in EXTRA_ITEMS.iter().filter(|row| self.faults.has(row.0)) {
            if let Some(list) = document[member].as_array_mut() {
                list.push(json!(item));
            }
        }
        document
    }
}
