//! Finds the addresses in a value, and checks them against the allowed hosts.

use std::net::IpAddr;

use mcpwarrant_analysis::Role;
use mcpwarrant_document::text::shorten;
use url::Url;

use super::{Value, is_url};
use crate::Settings;

/// This is enough of a URL in a text to hold its host and the start of its path.
const MAX_URL_BYTES: usize = 512;
/// In a text, these characters may close a link or the sentence around it.
const CLOSING_MARKS: [char; 15] =
    ['"', '\'', '`', ')', ']', '}', '*', '_', '~', '|', ',', ';', '!', '.', '。'];

/// Says why the value is refused, if it is.
pub(super) fn fault(value: Value<'_>, settings: &Settings) -> Option<String> {
    if !settings.rules.limits_hosts() {
        return None;
    }
    let (text, role) = (value.text.trim(), value.role);
    let is_address =
        |item: &&str| is_url(item) || (role == Role::Address && !is_route(item) && !is_inline_picture(item));
    let whole = value.items().map(str::trim).filter(is_address);
    let may_lead_out = value.is_way_out || !role.is_prose();
    let inside = may_lead_out.then(|| links(text)).into_iter().flatten();
    let words = text.split(|c: char| c.is_whitespace() || "=,\"'".contains(c));
    let bare = words
        .filter(|_| {
            matches!(role, Role::Command | Role::Unknown | Role::Setting | Role::Identifier | Role::Tenant)
        })
        .filter_map(bare_host);
    let is_checked_as_path =
        |address: &str| settings.rules.paths.is_some() && address.starts_with("file:") && !role.is_prose();
    whole
        .chain(inside)
        .chain(bare)
        .filter(|address| !is_checked_as_path(address))
        .find_map(|address| check(address, settings))
}

/// Whether `text` is only the path of a URL, as in `/v1/users`.
fn is_route(text: &str) -> bool {
    text.strip_prefix('/')
        .is_some_and(|rest| !rest.starts_with(['/', '\\']) && !rest.contains(char::is_control))
}

/// Other `data:` URLs, such as pages and SVG, can load from any host.
fn is_inline_picture(text: &str) -> bool {
    let kind = text.strip_prefix("data:image/").and_then(|rest| rest.split_once(";base64,"));
    kind.is_some_and(|(kind, data)| {
        ["png", "jpeg", "gif", "webp"].contains(&kind) && !data.contains([',', '\n', '.'])
    })
}

/// Yields what a mail program or a chat would show as a link.
fn links(text: &str) -> impl Iterator<Item = &str> {
    let with_scheme = text
        .match_indices("://")
        .map(|(at, _)| text[..at].trim_end_matches(|c: char| c.is_ascii_alphanumeric()).len());
    let without = ["](//", "=\"//", "='//"].into_iter().flat_map(|mark| text.match_indices(mark));
    let with_www = text
        .as_bytes()
        .windows(4)
        .enumerate()
        .filter(|(_, start)| start.eq_ignore_ascii_case(b"www."))
        .map(|(at, _)| at);
    let with_www =
        with_www.filter(|at| !text[..*at].ends_with(|c: char| c.is_alphanumeric() || "/.@-".contains(c)));
    with_scheme.chain(without.map(|(at, mark)| at + mark.len())).chain(with_www).map(|start| {
        let head = &text[start..text.floor_char_boundary(start + MAX_URL_BYTES)];
        let word = head.split(|c: char| c.is_whitespace() || "<>".contains(c)).next().unwrap_or_default();
        without_markup(word.trim_end_matches(|c| CLOSING_MARKS.contains(&c) || c == ':'))
    })
}

/// Cuts a link at the markup that follows its host, unless some reader could take that for more of the host.
fn without_markup(link: &str) -> &str {
    let start = link.find("://").map_or(0, |at| at + 3);
    let end = link[start..].find(['/', '?', '#']).map_or(link.len(), |at| start + at);
    let cut = link[start..end].find(|c| c != '.' && CLOSING_MARKS.contains(&c)).map(|at| start + at);
    let is_harmless = |rest: &str| rest.is_ascii() && !rest.contains(['@', '.', '%']);
    cut.filter(|at| is_harmless(&link[*at..end])).map_or(link, |at| &link[..at])
}

/// Returns the host of a word that cannot be a file's name: `a.test:8443`, `192.0.2.1` or `git@a.test:b`.
fn bare_host(word: &str) -> Option<&str> {
    let authority = word.split('/').next()?;
    let (user, rest) = authority.split_once('@').map_or((None, authority), |(user, rest)| (Some(user), rest));
    let (host, port) = rest.split_once(':').map_or((rest, None), |(host, port)| (host, Some(port)));
    // A file with a line number has only one dot, as in `main.rs:12`, or an ending that no domain has.
    let is_file =
        [".ts", ".tsx", ".js", ".jsx", ".mjs", ".go", ".rb"].iter().any(|ending| host.ends_with(ending));
    let is_name = host.matches('.').count() > usize::from(user.is_none())
        && host.ends_with(char::is_alphabetic)
        && !is_file;
    match port {
        Some(port) if port.parse::<u16>().is_ok() && (is_name || host == "localhost") => Some(rest),
        Some(_) if user.is_some() && is_name => Some(host),
        _ => host.parse::<IpAddr>().is_ok().then_some(rest),
    }
}

fn check(address: &str, settings: &Settings) -> Option<String> {
    let whole = if address.contains("://") { address.to_owned() } else { format!("https://{address}") };
    let after_scheme = whole.split_once("://").map_or("", |(_, rest)| rest);
    let authority = after_scheme.split(['/', '?', '#']).next().unwrap_or_default();
    // If the authority has other characters, parsers disagree on where the host ends.
    let is_plain = (1..=260).contains(&authority.len())
        && authority.chars().all(|c| c.is_ascii_alphanumeric() || "-._:[]".contains(c));
    match Url::parse(&whole) {
        Ok(url) if is_plain && settings.rules.allows_url(url.as_str()) => None,
        Ok(url) if is_plain => {
            Some(format!("has a URL at `{}` that is not allowed", shorten(url.host_str()?, 100)))
        }
        _ => Some("has a URL whose host is ambiguous".to_owned()),
    }
}
