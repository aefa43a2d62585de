//! The OAuth client. Each step takes its parameters as plain data, so that a probe can alter any one of them.

mod browser;
mod challenge;
mod client;
pub mod discovery;
mod flow;
pub mod jwt;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use mcpwarrant_document::text::shorten;
use mcpwarrant_model::{Cause, Gap};

pub use browser::{Callback, open_browser};
pub use challenge::Challenge;
pub use client::{Authentication, Client, Registration};
pub use discovery::Issuer;
pub use flow::{Flow, Tokens, for_client, for_refresh};

use crate::web::Exchange;

/// Returns 256 random bits, as 43 characters that are safe in a URL.
pub fn random() -> String {
    let mut bytes = [0; 32];
    // This cannot fail: the library ends the process if the system has no randomness.
    let _ = aws_lc_rs::rand::fill(&mut bytes);
    BASE64_URL_SAFE_NO_PAD.encode(bytes)
}

fn failed(reason: impl Into<String>) -> Gap {
    Gap::failed(Cause::NeedsLogin, reason)
}

/// Describes why a step of the login failed.
fn refused(step: &str, exchange: &Exchange) -> Gap {
    let status = match &exchange.response {
        Ok(response) => response.status,
        Err(gap) => return Gap { reason: format!("{step} failed: {}", gap.reason), ..gap.clone() },
    };
    let body = exchange.json();
    let words: Vec<_> = ["error", "error_description"].iter().filter_map(|key| body[key].as_str()).collect();
    let words =
        if words.is_empty() { String::new() } else { format!(" ({})", shorten(&words.join(": "), 200)) };
    failed(format!("{step} failed with HTTP status {status}{words}"))
}
