//! Reads JSON Web Tokens without verifying them, and signs our own.

use std::time::{SystemTime, UNIX_EPOCH};

use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::rsa::KeySize;
use aws_lc_rs::signature::{
    ECDSA_P256_SHA256_FIXED_SIGNING as ES256, EcdsaKeyPair, KeyPair, RSA_PKCS1_SHA256, RsaKeyPair,
};
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::{Value, json};

/// A decoded token. Its signature is not checked.
pub struct Jwt {
    pub header: Value,
    pub claims: Value,
}

pub enum Key {
    Curve(EcdsaKeyPair),
    Rsa(RsaKeyPair),
}

impl Jwt {
    pub fn parse(token: &str) -> Option<Self> {
        let [header, claims, _] = token.split('.').collect::<Vec<_>>()[..] else { return None };
        let object =
            |part: &str| serde_json::from_slice::<Value>(&decode(part)?).ok().filter(Value::is_object);
        Some(Self { header: object(header)?, claims: object(claims)? })
    }

    pub fn audiences(&self) -> Vec<String> {
        let claim = &self.claims["aud"];
        claim.as_str().map_or_else(|| super::discovery::strings(claim), |only| vec![only.to_owned()])
    }

    /// Returns the seconds until the token expires, which are negative once it has.
    pub fn time_left(&self) -> Option<i64> {
        Some((self.claims["exp"].as_f64()? - now() as f64) as i64)
    }
}

impl Key {
    pub fn generate(is_rsa: bool) -> Option<Self> {
        if is_rsa {
            RsaKeyPair::generate(KeySize::Rsa2048).ok().map(Self::Rsa)
        } else {
            EcdsaKeyPair::generate(&ES256).ok().map(Self::Curve)
        }
    }

    pub(super) fn from_pem(text: &str) -> Option<Self> {
        let body = text.lines().skip_while(|line| !line.contains("PRIVATE KEY")).skip(1);
        let der = BASE64_STANDARD
            .decode(body.take_while(|line| !line.starts_with('-')).map(str::trim).collect::<String>())
            .ok()?;
        let rsa = || RsaKeyPair::from_pkcs8(&der).or_else(|_| RsaKeyPair::from_der(&der)).ok().map(Self::Rsa);
        EcdsaKeyPair::from_private_key_der(&ES256, &der).ok().map(Self::Curve).or_else(rsa)
    }

    /// Signs a token. `header` must be an object, and its `alg` is set to this key's algorithm.
    pub fn sign(&self, mut header: Value, claims: &Value) -> Option<String> {
        let algorithm = if matches!(self, Self::Rsa(_)) { "RS256" } else { "ES256" };
        header.as_object_mut()?.insert("alg".to_owned(), algorithm.into());
        let signed = unsigned(&header, claims);
        let signature = match self {
            Self::Curve(key) => key.sign(&SystemRandom::new(), signed.as_bytes()).ok()?.as_ref().to_vec(),
            Self::Rsa(key) => {
                let mut signature = vec![0; key.public_modulus_len()];
                key.sign(&RSA_PKCS1_SHA256, &SystemRandom::new(), signed.as_bytes(), &mut signature).ok()?;
                signature
            }
        };
        Some(format!("{signed}.{}", encode(signature)))
    }

    pub fn public_jwk(&self) -> Value {
        match self {
            Self::Curve(key) => {
                let (x, y) = key.public_key().as_ref()[1..].split_at(32);
                json!({"kty": "EC", "crv": "P-256", "x": encode(x), "y": encode(y)})
            }
            Self::Rsa(key) => {
                let (n, e) = (key.public_key().modulus(), key.public_key().exponent());
                let (n, e) = (n.big_endian_without_leading_zero(), e.big_endian_without_leading_zero());
                json!({"kty": "RSA", "n": encode(n), "e": encode(e)})
            }
        }
    }
}

/// Encodes the header and the claims, which are the two parts that a signature covers.
pub fn unsigned(header: &Value, claims: &Value) -> String {
    format!("{}.{}", encode(header.to_string()), encode(claims.to_string()))
}

pub fn encode(bytes: impl AsRef<[u8]>) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(bytes)
}

pub fn decode(text: &str) -> Option<Vec<u8>> {
    BASE64_URL_SAFE_NO_PAD.decode(text.trim_end_matches('=')).ok()
}

/// Returns the current time in seconds since 1970.
pub fn now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |time| time.as_secs())
}
