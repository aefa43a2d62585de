//! Generates secrets, and compares them in constant time.

use std::io;

use aws_lc_rs::{constant_time, rand};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;

/// Returns 256 random bits, encoded so that they fit in a URL, a header or a cookie.
pub fn generate() -> io::Result<String> {
    let mut bytes = [0; 32];
    rand::fill(&mut bytes).map_err(io::Error::other)?;
    Ok(URL_SAFE_NO_PAD.encode(bytes))
}

pub fn matches(presented: Option<&str>, secret: &str) -> bool {
    presented.is_some_and(|text| {
        constant_time::verify_slices_are_equal(text.as_bytes(), secret.as_bytes()).is_ok()
    })
}
