//! Decides which URLs may be contacted. A server chooses the URLs of a login, and could aim them at the user's own
//! network.

use std::collections::HashMap;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::{Arc, Mutex};

use mcpwarrant_model::{Cause, Gap};
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use url::{Host, Url};

use crate::Result;
use crate::loopback::is_loopback;

pub struct Reach {
    server: Url,
    /// Whether the user has named a URL's host.
    is_named: Box<dyn Fn(&Url) -> bool>,
    is_probing: bool,
    checked: PinnedResolver,
}

/// A resolver that returns the addresses that were checked, so that a second DNS lookup cannot give others.
#[derive(Clone, Default)]
pub(super) struct PinnedResolver(Arc<Mutex<HashMap<String, Vec<SocketAddr>>>>);

impl Reach {
    /// Allows public hosts over https, and the private hosts that the user has named.
    pub fn for_login(server: &Url, is_named: impl Fn(&Url) -> bool + 'static) -> Self {
        let (server, is_named) = (server.clone(), Box::new(is_named));
        Self { server, is_named, is_probing: false, checked: PinnedResolver::default() }
    }

    /// Allows only the hosts that the user has named, and loopback if the server is on loopback.
    pub fn for_probes(server: &Url, is_named: impl Fn(&Url) -> bool + 'static) -> Self {
        Self { is_probing: true, ..Self::for_login(server, is_named) }
    }

    /// Checks a URL as far as that is possible without a DNS lookup.
    pub fn check(&self, url: &Url) -> Result<()> {
        let host = url.host_str().unwrap_or_default();
        let invalid = |what: String| Err(Gap::failed(Cause::Invalid, what));
        match url.scheme() {
            "http" | "https" if !url.username().is_empty() || url.password().is_some() => {
                invalid(format!("a URL on {host} holds a user name, and was not followed"))
            }
            "http" | "https" if self.is_probing && !self.is_trusted(url) => Err(Gap::failed(
                Cause::NoConsent,
                format!("if you may test {host}, pass --authorized {host}"),
            )),
            "http" if !self.is_probing && !is_loopback(url) => {
                invalid(format!("{host} is reached over plain HTTP, and a login needs https"))
            }
            "http" | "https" => self.admit(url, &known_addresses(url)),
            scheme => invalid(format!("a `{scheme}:` URL was not followed")),
        }
    }

    /// Looks the host up and checks its addresses. Later connections use only those addresses.
    pub async fn resolve(&self, url: &Url) -> Result<()> {
        self.check(url)?;
        let Some(Host::Domain(name)) = url.host() else { return Ok(()) };
        // The first answer is kept, so that DNS rebinding cannot move a name to another address during a run.
        if self.checked.0.lock().is_ok_and(|checked| checked.get(name).is_some_and(|known| !known.is_empty()))
            && self.is_trusted(url)
        {
            return Ok(());
        }
        let mut addresses = known_addresses(url);
        if addresses.is_empty() {
            // Behind a proxy, a name may not resolve here.
            let found = tokio::net::lookup_host((name, 0)).await.into_iter().flatten();
            addresses.extend(found.map(|address| address.ip()));
        }
        self.admit(url, &addresses)?;
        if let Ok(mut checked) = self.checked.0.lock() {
            checked.insert(name.to_owned(), addresses.into_iter().map(|ip| SocketAddr::new(ip, 0)).collect());
        }
        Ok(())
    }

    pub(super) fn resolver(&self) -> PinnedResolver {
        self.checked.clone()
    }

    fn is_trusted(&self, url: &Url) -> bool {
        (self.is_named)(url)
            || (is_loopback(&self.server) && is_loopback(url))
            || (!self.is_probing && url.host() == self.server.host())
    }

    fn admit(&self, url: &Url, addresses: &[IpAddr]) -> Result<()> {
        if self.is_trusted(url) || addresses.iter().all(|address| is_public(*address)) {
            return Ok(());
        }
        let host = url.host_str().unwrap_or_default();
        let reason = format!(
            "the server leads to {host}, a private address; if you expect that, pass --allow-host {host}"
        );
        Err(Gap::failed(Cause::NoConsent, reason))
    }
}

impl Resolve for PinnedResolver {
    fn resolve(&self, name: Name) -> Resolving {
        let checked = self.0.lock().ok().and_then(|all| all.get(name.as_str()).cloned());
        Box::pin(async move {
            let addresses = match checked {
                Some(none) if none.is_empty() => return Err("its host name does not resolve".into()),
                Some(addresses) => addresses,
                // Only the user's own proxy is looked up unchecked.
                None => tokio::net::lookup_host((name.as_str(), 0)).await?.collect(),
            };
            Ok(Box::new(addresses.into_iter()) as Addrs)
        })
    }
}

fn known_addresses(url: &Url) -> Vec<IpAddr> {
    match url.host() {
        Some(Host::Ipv4(address)) => vec![address.into()],
        Some(Host::Ipv6(address)) => vec![address.into()],
        Some(Host::Domain(_)) if is_loopback(url) => {
            vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()]
        }
        _ => Vec::new(),
    }
}

pub fn is_public(address: IpAddr) -> bool {
    let inner =
        |high: u16, low: u16| is_public(Ipv4Addr::from(u32::from(high) << 16 | u32::from(low)).into());
    match address.to_canonical() {
        IpAddr::V4(address) => !matches!(
            address.octets(),
            [0 | 10 | 127 | 224.., ..]
                | [100, 64..128, ..]
                | [169, 254, ..]
                | [172, 16..32, ..]
                | [192, 168, ..]
                | [192, 0, 0, _]
                | [198, 18..20, ..]
        ),
        IpAddr::V6(address) => match address.segments() {
            // NAT64 and 6to4 carry an IPv4 address.
            [0x64, 0xFF9B, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => inner(high, low),
            [0x2001, 0, ..] => false,
            [first, ..] => (0x2000..0x4000).contains(&first),
        },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn url(text: &str) -> Url {
        text.parse().unwrap()
    }

    #[test]
    fn a_public_server_cannot_lead_into_the_users_network() {
        let reach = Reach::for_login(&url("https://mcp.test/"), |url| url.host_str() == Some("10.0.0.9"));
        for text in ["https://login.test/", "https://10.0.0.9/", "https://[2001:db8::1]/"] {
            assert!(reach.check(&url(text)).is_ok(), "{text}");
        }
        for text in [
            "http://login.test/",
            "http://127.0.0.1:81/",
            "https://a.localhost/",
            "https://0x7f.1/",
            "https://10.0.0.8/",
            "https://169.254.0.1/",
            "https://100.64.0.1/",
            "https://0.0.0.0/",
            "https://[::ffff:192.168.0.1]/",
            "https://[64:ff9b::a00:1]/",
            "https://[fd00::1]/",
            "https://me@login.test/",
            "javascript:alert(1)",
            "file:///etc/hosts",
        ] {
            assert!(reach.check(&url(text)).is_err(), "{text}");
        }
    }

    #[test]
    fn a_name_is_refused_if_any_of_its_addresses_is_private() {
        let reach = Reach::for_login(&url("https://mcp.test/"), |_| false);
        let [public, private] = ["203.0.113.7", "192.168.1.1"].map(|text| text.parse().unwrap());
        assert!(reach.admit(&url("https://login.test/"), &[public]).is_ok());
        assert!(reach.admit(&url("https://login.test/"), &[public, private]).is_err());
        assert!(reach.admit(&url("https://mcp.test/token"), &[private]).is_ok());
    }

    #[test]
    fn probes_go_only_where_the_user_has_said() {
        let remote = Reach::for_probes(&url("https://mcp.test/"), |url| url.host_str() == Some("mcp.test"));
        let local = Reach::for_probes(&url("http://localhost:81/"), |_| false);
        let passes = |text| [&remote, &local].map(|reach| reach.check(&url(text)).is_ok());
        assert_eq!(passes("https://mcp.test/a"), [true, false]);
        assert_eq!(passes("http://127.0.0.1:82/"), [false, true]);
        assert_eq!(passes("https://login.test/"), [false, false]);
    }
}
