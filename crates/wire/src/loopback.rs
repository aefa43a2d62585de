//! Recognises hosts on the loopback interface, without a DNS lookup.

use url::{Host, Url};

/// Whether the host of `url` is a loopback address, `localhost`, or a name under `.localhost` (RFC 6761).
pub fn is_loopback(url: &Url) -> bool {
    url.host().is_some_and(|host| is_loopback_host(&host))
}

pub fn is_loopback_host(host: &Host<&str>) -> bool {
    match host {
        Host::Ipv4(address) => address.is_loopback(),
        Host::Ipv6(address) => address.is_loopback(),
        Host::Domain(name) => *name == "localhost" || name.ends_with(".localhost"),
    }
}
