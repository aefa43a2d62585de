//! Reads a web address or a host, and tells whether a request for it can carry data.

use url::{Host, Url};

/// A word in a plain address has at most this many letters, and the whole address at most this many bytes.
const MAX_WORD_BYTES: usize = 32;
const MAX_PLAIN_BYTES: usize = 160;
const MAX_PLAIN_HOST_BYTES: usize = 40;
/// Without a scheme or `www.`, a term counts as an address only with one of these endings, which few files and methods have, or with
/// a path.
const COMMON_ENDINGS: &str = "com net org io biz xyz example test invalid";

pub(crate) struct Address {
    /// The host without `www.`, and its port if that is not the usual one.
    pub site: String,
    pub url: Url,
}

impl Address {
    /// Returns `None` if programs could disagree on the host.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let rest = text.split_once("://").map_or(text, |(_, rest)| rest);
        let authority = rest.split(['/', '?', '#']).next()?;
        let host = authority.split_once('@').map_or(authority, |(_, host)| host);
        let is_clear = !authority.contains('\\')
            && !authority.contains(char::is_whitespace)
            && host.chars().all(|c| c.is_alphanumeric() || "-._:[]".contains(c));
        let scheme = if text.starts_with("http://") { "http" } else { "https" };
        let url = Url::parse(&format!("{scheme}://{rest}")).ok().filter(|_| is_clear && !host.is_empty())?;
        let host = url.host_str()?.trim_start_matches("www.").trim_end_matches('.');
        Some(Self { site: url.port().map_or(host.to_owned(), |port| format!("{host}:{port}")), url })
    }

    /// Parses a term of a text, if a reader would take it for an address.
    pub(crate) fn in_text(term: &str) -> Option<Self> {
        let host = term.split(['/', ':', '?', '#']).next()?;
        let has_ending = |(_, ending): (&str, &str)| {
            COMMON_ENDINGS.split(' ').any(|known| known.eq_ignore_ascii_case(ending))
        };
        let has_path = term[host.len()..].starts_with('/');
        let is_name = |(_, ending): (&str, &str)| {
            ending.len() > 1 && ending.bytes().all(|byte| byte.is_ascii_lowercase())
        };
        let is_one = term.contains("://")
            || (!host.contains('@')
                && (host.starts_with("www.")
                    || host == "localhost"
                    || host.parse::<std::net::Ipv4Addr>().is_ok()
                    || host
                        .rsplit_once('.')
                        .is_some_and(|parts| has_ending(parts) || (has_path && is_name(parts)))));
        is_one.then(|| Self::parse(term)).flatten()
    }

    /// Returns the site and the path, as in `a.test/docs`.
    pub(crate) fn page(&self) -> String {
        format!("{}{}", self.site, self.url.path().trim_end_matches('/').trim_end_matches(".git"))
    }

    /// Returns the site, each longer start of the path, and last the whole page.
    pub(crate) fn page_and_above(&self) -> Vec<String> {
        const MAX_DEPTH: usize = 16;
        let page = self.page();
        let above = page.match_indices('/').take(MAX_DEPTH).map(|(at, _)| page[..at].to_owned());
        above.chain([page.clone()]).collect()
    }

    pub(crate) fn is_loopback(&self) -> bool {
        match self.url.host() {
            Some(Host::Ipv4(address)) => address.is_loopback() || address.is_unspecified(),
            Some(Host::Ipv6(address)) => address.is_loopback(),
            host => host == Some(Host::Domain("localhost")),
        }
    }

    /// Whether it is short and made of words, so that it has no room for encoded data.
    pub(crate) fn is_plain(&self) -> bool {
        let (url, query) = (&self.url, self.url.query().unwrap_or_default());
        let page = format!("{} {}", self.page(), query.replace('=', " "));
        let is_word = |word: &str| {
            let changes = word
                .as_bytes()
                .windows(2)
                .filter(|pair| pair[0].is_ascii_digit() != pair[1].is_ascii_digit());
            let capitals = word.bytes().filter(u8::is_ascii_uppercase).count();
            word.len() <= MAX_WORD_BYTES
                && changes.count() <= 2
                && (capitals * 3 <= word.len() + 6 || capitals == word.len())
        };
        let is_number = matches!(url.host(), Some(Host::Ipv4(_) | Host::Ipv6(_)));
        url.username().is_empty()
            && url.password().is_none()
            && (!is_number || self.is_loopback())
            && self.site.len() <= MAX_PLAIN_HOST_BYTES
            && page.len() <= MAX_PLAIN_BYTES
            && !page.contains(['%', '=', '+'])
            && page.split(|c: char| !c.is_ascii_alphanumeric()).all(is_word)
    }
}
