//! Decides which redirect URIs may be registered, and whether a URI matches a registered one.

use url::{Position, Url};

use super::clients::Client;
use crate::fault::{Defect, Faults};

const LOOPBACK_ORIGINS: [&str; 2] = ["http://127.0.0.1", "http://[::1]"];

pub fn may_register(uri: &str, faults: Faults) -> bool {
    let Ok(url) = Url::parse(uri) else { return false };
    let is_loopback = matches!(url.host_str(), Some("127.0.0.1" | "[::1]" | "localhost"));
    let is_protected = url.scheme() == "https" || (url.scheme() == "http" && is_loopback);
    (is_protected && url.fragment().is_none()) || faults.has(Defect::AnyRedirectRegisters)
}

/// Compares text, since parsing would make different URIs equal (OAuth 2.1 §2.3.1).
pub fn is_registered(uri: &str, client: &Client, faults: Faults) -> bool {
    // A separate probe tests clients with a metadata document, so these faults do not apply to them.
    let has = |defect| faults.has(defect) && !client.has_document;
    let given = without_loopback_port(uri);
    client.redirect_uris.iter().map(|registered| without_loopback_port(registered)).any(|registered| {
        given == registered
            || (has(Defect::RedirectPrefix) && given.starts_with(&registered))
            || (has(Defect::RedirectAnyHost) && after_origin(&given) == after_origin(&registered))
    })
}

/// A native client listens on whatever port is free (OAuth 2.1 §8.4.2).
fn without_loopback_port(uri: &str) -> String {
    let shortened = LOOPBACK_ORIGINS.iter().find_map(|origin| {
        let rest = uri.strip_prefix(origin)?.strip_prefix(':')?;
        let (port, tail) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
        port.bytes().all(|byte| byte.is_ascii_digit()).then(|| format!("{origin}{tail}"))
    });
    shortened.unwrap_or_else(|| uri.into())
}

fn after_origin(uri: &str) -> Option<String> {
    Url::parse(uri).ok().map(|url| url[Position::BeforePath..].into())
}
