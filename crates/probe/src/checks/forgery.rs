//! Forges tokens that have a genuine token's claims but no valid signature.

use aws_lc_rs::hmac;
use base64::prelude::{BASE64_STANDARD, Engine};
use mcpwarrant_wire::oauth::jwt::{Jwt, Key, decode, encode, unsigned};
use serde_json::Value;

/// Pairs of a check's condition and a forged token.
type Forged = Vec<(String, String)>;

fn with(object: &Value, key: &str, value: impl Into<Value>) -> Value {
    let mut object = object.clone();
    object[key] = value.into();
    object
}

pub(super) fn unsigned_forms(jwt: &Jwt) -> Forged {
    let form = |name: &str| {
        let token = unsigned(&with(&jwt.header, "alg", name), &jwt.claims) + ".";
        (format!("the token's claims under `alg: {name}`"), token)
    };
    ["none", "None", "NONE"].map(form).into()
}

/// Forges tokens with invalid signatures. `keys` is the issuer's JWK set, or null.
pub(super) fn badly_signed(token: &str, jwt: &Jwt, keys: &Value) -> Forged {
    let (signed, signature) = token.rsplit_once('.').unwrap_or_default();
    let header = signed.split('.').next().unwrap_or_default();
    // The added claim grants nothing, so that no harm is done if the token is accepted.
    let claims = encode(with(&jwt.claims, "mcpwarrant", "probe").to_string());
    let mut bytes = decode(signature).unwrap_or_default();
    let middle = bytes.len() / 2;
    bytes.get_mut(middle).into_iter().for_each(|byte| *byte ^= 1);

    let own = Key::generate(jwt.header["alg"].as_str().is_some_and(|name| name.starts_with(['R', 'P'])));
    let embedded = |key: &Key| key.sign(with(&jwt.header, "jwk", key.public_jwk()), &jwt.claims);
    let mut all = keys["keys"].as_array().into_iter().flatten();
    let published = all.find(|key| jwt.header["kid"].is_null() || key["kid"] == jwt.header["kid"]);
    let confused = published.and_then(pem).map(|pem| {
        let signed = unsigned(&with(&jwt.header, "alg", "HS256"), &jwt.claims);
        let key = hmac::Key::new(hmac::HMAC_SHA256, pem.as_bytes());
        format!("{signed}.{}", encode(hmac::sign(&key, signed.as_bytes())))
    });
    let forms = [
        ("the token with a claim added", Some(format!("{header}.{claims}.{signature}"))),
        ("the token with one bit of its signature changed", Some(format!("{signed}.{}", encode(bytes)))),
        (
            "the token signed with our own key",
            own.as_ref().and_then(|key| key.sign(jwt.header.clone(), &jwt.claims)),
        ),
        ("the token signed with a key in its own `jwk` header", own.as_ref().and_then(embedded)),
        ("the token under HS256, with the public key for a secret", confused),
    ];
    forms.into_iter().filter_map(|(condition, token)| Some((condition.to_owned(), token?))).collect()
}

/// Encodes a public RSA or P-256 key as PEM, the form that a confused library would use as an HMAC secret.
fn pem(jwk: &Value) -> Option<String> {
    const RSA: &[u8] = b"\x06\x09\x2a\x86\x48\x86\xf7\x0d\x01\x01\x01\x05\x00";
    const P256: &[u8] = b"\x06\x07\x2a\x86\x48\xce\x3d\x02\x01\x06\x08\x2a\x86\x48\xce\x3d\x03\x01\x07";
    let part = |name: &str| decode(jwk[name].as_str()?).filter(|bytes| bytes.len() <= 2048);
    let integer =
        |bytes: Vec<u8>| der(2, &[&[0][..usize::from(bytes.first() >= Some(&0x80))], &bytes].concat());
    let (algorithm, key) = match jwk["kty"].as_str()? {
        "RSA" => (RSA, der(0x30, &[integer(part("n")?), integer(part("e")?)].concat())),
        "EC" if jwk["crv"] == "P-256" => (P256, [vec![4], part("x")?, part("y")?].concat()),
        _ => return None,
    };
    let text =
        BASE64_STANDARD.encode(der(0x30, &[der(0x30, algorithm), der(3, &[vec![0], key].concat())].concat()));
    let lines: Vec<_> = text.as_bytes().chunks(64).map(String::from_utf8_lossy).collect();
    Some(format!("-----BEGIN PUBLIC KEY-----\n{}\n-----END PUBLIC KEY-----\n", lines.join("\n")))
}

fn der(tag: u8, content: &[u8]) -> Vec<u8> {
    let length: &[u8] = match (content.len() as u16).to_be_bytes() {
        [0, short @ ..0x80] => &[short],
        [0, low] => &[0x81, low],
        [high, low] => &[0x82, high, low],
    };
    [&[tag], length, content].concat()
}

#[cfg(test)]
mod tests {
    use aws_lc_rs::encoding::AsDer;
    use aws_lc_rs::signature::KeyPair;

    use super::*;

    #[test]
    fn a_published_key_is_encoded_as_a_library_would() {
        for key in [true, false].map(|is_rsa| Key::generate(is_rsa).unwrap()) {
            let expected = match &key {
                Key::Rsa(key) => BASE64_STANDARD.encode(key.public_key().as_der().unwrap().as_ref()),
                Key::Curve(key) => BASE64_STANDARD.encode(
                    AsDer::<aws_lc_rs::encoding::PublicKeyX509Der>::as_der(key.public_key())
                        .unwrap()
                        .as_ref(),
                ),
            };
            let text = pem(&key.public_jwk()).unwrap();
            assert_eq!(text.lines().filter(|line| !line.starts_with('-')).collect::<String>(), expected);
        }
    }
}
