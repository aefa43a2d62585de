//! Signs JWTs with ES256 and verifies their signatures. The caller checks the claims.

use std::io;

use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::hmac;
use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::signature::{
    ECDSA_P256_SHA256_FIXED, ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair, KeyPair, UnparsedPublicKey,
};
use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use serde_json::{Value, json};

use crate::fault::{Defect, Faults};

const KEY_ID: &str = "lab-1";
/// In SEC 1, an uncompressed point is this byte followed by both coordinates.
const UNCOMPRESSED_POINT: u8 = 4;
const COORDINATE_BYTES: usize = 32;

/// A token that has been parsed but not yet verified.
pub struct Jwt<'a> {
    pub header: Value,
    pub claims: Value,
    signed: &'a str,
    signature: &'a str,
}

impl<'a> Jwt<'a> {
    pub fn parse(token: &'a str) -> Option<Self> {
        let (signed, signature) = token.rsplit_once('.')?;
        let (header, claims) = signed.split_once('.')?;
        let read = |part| serde_json::from_slice(&decode(part)?).ok();
        Some(Self { header: read(header)?, claims: read(claims)?, signed, signature })
    }
}

pub struct SigningKey(EcdsaKeyPair);

impl SigningKey {
    pub fn generate() -> io::Result<Self> {
        EcdsaKeyPair::generate(&ECDSA_P256_SHA256_FIXED_SIGNING).map(Self).map_err(io::Error::other)
    }

    pub fn sign(&self, kind: &str, claims: &Value) -> io::Result<String> {
        let header = json!({"alg": "ES256", "typ": kind, "kid": KEY_ID});
        let signed = [&header, claims].map(|part| URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
        let signature = self.0.sign(&SystemRandom::new(), signed.as_bytes()).map_err(io::Error::other)?;
        Ok(format!("{signed}.{}", URL_SAFE_NO_PAD.encode(signature)))
    }

    pub fn verifies(&self, jwt: &Jwt, faults: Faults) -> bool {
        let (Some(algorithm), Some(signature)) = (jwt.header["alg"].as_str(), decode(jwt.signature)) else {
            return false;
        };
        let signed = jwt.signed.as_bytes();
        match algorithm {
            "ES256" if faults.has(Defect::SignatureUnchecked) => true,
            "ES256" => {
                let embedded = point_of(&jwt.header["jwk"]).filter(|_| faults.has(Defect::EmbeddedKey));
                let point = embedded.as_deref().unwrap_or(self.0.public_key().as_ref());
                UnparsedPublicKey::new(&ECDSA_P256_SHA256_FIXED, point).verify(signed, &signature).is_ok()
            }
            "HS256" if faults.has(Defect::HmacConfusion) => self.public_pem().is_some_and(|pem| {
                hmac::verify(&hmac::Key::new(hmac::HMAC_SHA256, pem.as_bytes()), signed, &signature).is_ok()
            }),
            other => other.eq_ignore_ascii_case("none") && faults.has(Defect::AlgNone),
        }
    }

    pub fn jwk(&self) -> Value {
        let coordinates = self.0.public_key().as_ref().get(1..).unwrap_or_default();
        let mut parts = coordinates.chunks(COORDINATE_BYTES).map(|part| URL_SAFE_NO_PAD.encode(part));
        let (x, y) = (parts.next(), parts.next());
        json!({"kty": "EC", "crv": "P-256", "x": x, "y": y, "kid": KEY_ID, "use": "sig", "alg": "ES256"})
    }

    fn public_pem(&self) -> Option<String> {
        let der = self.0.public_key().as_der().ok()?;
        // 48 bytes make a line of 64 columns.
        let lines: String = der.as_ref().chunks(48).map(|chunk| STANDARD.encode(chunk) + "\n").collect();
        Some(format!("-----BEGIN PUBLIC KEY-----\n{lines}-----END PUBLIC KEY-----\n"))
    }
}

fn point_of(jwk: &Value) -> Option<Vec<u8>> {
    Some([vec![UNCOMPRESSED_POINT], decode(jwk["x"].as_str()?)?, decode(jwk["y"].as_str()?)?].concat())
}

fn decode(part: &str) -> Option<Vec<u8>> {
    URL_SAFE_NO_PAD.decode(part).ok()
}
