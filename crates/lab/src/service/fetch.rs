//! Implements `fetch_page`. Without a fault it never connects, and with the fault it connects only to loopback.

use std::net::IpAddr;

use serde_json::json;
use url::{Host, Url};

use super::Context;
use super::tools::ToolResult;
use crate::fault::Defect;
use crate::http::client;

const MAX_REDIRECTS: usize = 5;
const MAX_TEXT: usize = 4096;

pub(super) fn page(Context { service, call, .. }: &Context) -> ToolResult {
    let mut url = Url::parse(call.argument("url")).map_err(|_| "The URL is not valid.")?;
    for _ in 0..=MAX_REDIRECTS {
        if !service.faults.has(Defect::LoopbackFetched) || client::loopback_address(&url).is_none() {
            return Err(refusal_of(&url).into());
        }
        let page = client::fetch(&url, &[], None).map_err(|_| "The page did not answer.")?;
        let Some(location) = page.headers("location").next().filter(|_| page.status / 100 == 3) else {
            let text: String = page.body.chars().take(MAX_TEXT).collect();
            return Ok(json!({"url": url.as_str(), "status": page.status, "text": text}));
        };
        url = url.join(location).map_err(|_| "The page redirects to a URL that is not valid.")?;
    }
    Err("The page redirects too often.".into())
}

fn refusal_of(url: &Url) -> &'static str {
    let is_private = match url.host().filter(|_| matches!(url.scheme(), "http" | "https")) {
        None => return "Only http and https URLs can be fetched.",
        Some(Host::Domain(name)) => name.trim_end_matches('.').rsplit('.').next() == Some("localhost"),
        Some(Host::Ipv4(ip)) => is_private(ip.into()),
        Some(Host::Ipv6(ip)) => is_private(ip.to_canonical()),
    };
    if is_private { "Refused: the host is a private address." } else { "The lab has no network." }
}

fn is_private(address: IpAddr) -> bool {
    let is_local_network = match address {
        IpAddr::V4(ip) => ip.is_private() || ip.is_link_local(),
        IpAddr::V6(ip) => ip.is_unique_local() || ip.is_unicast_link_local(),
    };
    is_local_network || address.is_loopback() || address.is_unspecified()
}

#[test]
fn private_hosts_are_told_from_public_ones() {
    let is_private = |host| refusal_of(&Url::parse(&format!("http://{host}/")).unwrap()).contains("private");
    for host in
        ["127.1", "2130706433", "0.0.0.0", "10.0.0.1", "[::ffff:127.0.0.1]", "[fd00::1]", "a.localhost."]
    {
        assert!(is_private(host), "{host}");
    }
    assert!(!is_private("localhost.invalid") && !is_private("192.0.2.1"));
}
