//! Describes the user's own HTTP proxy, and the hosts that are reached without it.

use std::net::IpAddr;

use ipnet::IpNet;
use url::Url;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Upstream {
    /// The proxy for plain HTTP.
    pub http: Option<Url>,
    pub https: Option<Url>,
    /// The hosts that need no proxy, written as in `NO_PROXY`.
    pub exceptions: String,
}

impl Upstream {
    /// Reads `HTTP_PROXY`, `HTTPS_PROXY`, `ALL_PROXY` and `NO_PROXY`, in upper or lower case.
    pub fn from_variables(mut variable: impl FnMut(&str) -> Option<String>) -> Self {
        let mut values = |name: &str| {
            [variable(name), variable(&name.to_lowercase())].into_iter().flatten().collect::<Vec<_>>()
        };
        let [http, https, all] = ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"]
            .map(|name| values(name).iter().find_map(|value| Self::address(value)));
        Self { http: http.or(all.clone()), https: https.or(all), exceptions: values("NO_PROXY").join(",") }
    }

    /// Parses a proxy's address, which may leave out `http://`.
    pub fn address(text: &str) -> Option<Url> {
        let text = text.trim();
        if text.contains("://") { text.parse().ok() } else { format!("http://{text}").parse().ok() }
    }

    /// Returns the proxy for `url`, if it needs one. Loopback never goes through a proxy.
    pub fn proxy_for(&self, url: &Url) -> Option<&Url> {
        let (host, port) = (url.host_str()?.trim_end_matches('.'), url.port_or_known_default()?);
        let address = host.trim_matches(['[', ']']).parse::<IpAddr>().ok();
        let is_direct = mcpwarrant_wire::loopback::is_loopback(url)
            || self.exceptions.split([',', ' ']).any(|entry| covers(entry, host, address, port));
        if url.scheme() == "http" { &self.http } else { &self.https }.as_ref().filter(|_| !is_direct)
    }
}

/// An entry is `*`, a network, or an address or a domain with an optional port. A domain covers its subdomains.
fn covers(entry: &str, host: &str, address: Option<IpAddr>, port: u16) -> bool {
    let entry = entry.to_lowercase();
    if let Ok(network) = entry.parse::<IpNet>().or_else(|_| entry.parse::<IpAddr>().map(IpNet::from)) {
        return address.is_some_and(|address| network.contains(&address));
    }
    let name = entry.strip_suffix(&format!(":{port}")).unwrap_or(&entry);
    let domain = name.trim_start_matches('*').trim_matches('.');
    name == "*" || host == domain || (address.is_none() && host.ends_with(&format!(".{domain}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_direct(exceptions: &str, url: &str) -> bool {
        let upstream = Upstream::from_variables(|name| match name {
            "https_proxy" => Some("proxy.test:3128".to_owned()),
            "no_proxy" => Some(exceptions.to_owned()),
            _ => None,
        });
        upstream.proxy_for(&url.parse().unwrap()).is_none()
    }

    #[test]
    fn an_exception_covers_only_what_it_names() {
        for entry in ["*", "a.test", ".a.test", "*.a.test", "x.test, B.A.test", "b.a.test:443"] {
            assert!(is_direct(entry, "https://b.a.test"), "{entry}");
        }
        for entry in ["", ",", ".", "c.b.a.test", "b.a", "est", "b.a.test:8443", "10.0.0.0/8"] {
            assert!(!is_direct(entry, "https://b.a.test"), "{entry}");
        }
        assert!(is_direct("10.0.0.0/8", "https://10.1.2.3") && is_direct("fd00::1", "https://[fd00::1]"));
        assert!(!is_direct("10.0.0.0/8,2.3", "https://11.1.2.3"));
    }

    #[test]
    fn each_scheme_has_its_own_proxy_and_loopback_has_none() {
        assert!(is_direct("", "http://a.test") && is_direct("", "https://127.0.0.2"));
    }
}
