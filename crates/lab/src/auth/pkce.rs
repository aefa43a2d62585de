//! Checks PKCE, which proves that a code is redeemed by the client that asked for it (RFC 7636).

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use sha2::{Digest, Sha256};

use super::OAuthError;
use crate::fault::{Defect, Faults};
use crate::http::Params;

#[derive(Clone)]
pub enum Challenge {
    S256(String),
    Plain(String),
    Absent,
}

impl Challenge {
    pub(super) fn read(query: &Params, faults: Faults) -> Result<Self, OAuthError> {
        let method = query.get("code_challenge_method").unwrap_or("plain");
        match (query.get("code_challenge"), method) {
            (Some(text), "S256") if is_well_formed(text) => Ok(Self::S256(text.into())),
            (Some(text), "plain") if faults.has(Defect::PkcePlain) => Ok(Self::Plain(text.into())),
            (None, _) if faults.has(Defect::PkceOptional) || faults.has(Defect::PkceDowngrade) => {
                Ok(Self::Absent)
            }
            _ => Err(OAuthError("invalid_request", "A code_challenge with the method S256 is required.")),
        }
    }

    pub fn is_met_by(&self, verifier: Option<&str>, faults: Faults) -> bool {
        match (self, verifier) {
            (Self::Absent, None) => true,
            (Self::Absent, Some(_)) => faults.has(Defect::PkceDowngrade),
            (_, None) => faults.has(Defect::VerifierOptional),
            (Self::Plain(challenge), Some(verifier)) => challenge == verifier,
            (Self::S256(challenge), Some(verifier)) => {
                let matches = *challenge == URL_SAFE_NO_PAD.encode(Sha256::digest(verifier));
                is_well_formed(verifier) && (matches || faults.has(Defect::VerifierUncompared))
            }
        }
    }
}

/// Returns whether `character` is unreserved in a URI (RFC 3986 §2.3).
pub fn is_unreserved(character: char) -> bool {
    character.is_ascii_alphanumeric() || "-._~".contains(character)
}

fn is_well_formed(text: &str) -> bool {
    (43..=128).contains(&text.len()) && text.chars().all(is_unreserved)
}
