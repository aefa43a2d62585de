//! Reports servers, registries and downloads that are reached without TLS.

use mcpwarrant_redact::reference;
use mcpwarrant_wire::loopback::is_loopback_host;
use url::{Host, Url};

use super::prelude::*;

pub(super) static RULE: RuleInfo = RuleInfo {
    id: RuleId::new("insecure-transport"),
    family: Family::UNPINNED,
    owasp: &["MCP07", "MCP01"],
    severity: Severity::High,
    summary: "A server or registry is reached without encryption",
    why: "anyone on the network path can read the traffic and change what comes back",
    fix: "use `https://`, or reach it through a tunnel that ends on this machine",
    meaning: Meaning::ENTRY.fails(Requirement::Encrypted),
    page: include_str!("insecure_transport.md"),
};

pub(super) fn check(_: &Context<'_>, server: &Server) -> Vec<Finding> {
    let launch = &server.launch;
    let endpoints = launch.endpoints.iter().map(|url| (url, "talks to"));
    let registries = launch.registries.iter().map(|url| (url, "installs from"));
    let packages = launch.packages.iter().map(|package| (&package.spec, "is downloaded from"));
    let finding = |(url, verb): (&Word, &str)| {
        let message = format!("`{}` {verb} `{}` without encryption", server.name, exposed_host(&url.text)?);
        Some(RULE.finding(url.place, message).evidence(&url.text))
    };
    endpoints.chain(registries).chain(packages).filter_map(finding).collect()
}

/// Returns the host of an unencrypted URL whose traffic leaves this machine.
fn exposed_host(written: &str) -> Option<String> {
    let text = reference::with_defaults(written.trim());
    // Clients normalize `http:/host` and `http://%68ost` as a browser would.
    let text = Url::parse(&text).ok().filter(|_| !text.contains(['$', '{'])).map_or(text, String::from);
    let (scheme, rest) = text.split_once("://")?;
    if !["http", "ws", "git", "git+http"].iter().any(|plain| plain.eq_ignore_ascii_case(scheme)) {
        return None;
    }
    let authority = rest.split(['/', '?', '#', '\\']).next()?.rsplit('@').next()?;
    // The port may be a variable, which a URL parser would reject.
    let host = if authority.starts_with('[') {
        authority.split_inclusive(']').next()
    } else {
        authority.split(':').next()
    }?;
    if host.contains(['$', '{', '%', '<']) {
        return None;
    }
    (!is_this_machine(&Url::parse(&format!("http://{host}")).ok()?.host()?)).then(|| host.to_owned())
}

pub(super) fn is_this_machine(host: &Host<&str>) -> bool {
    match host {
        Host::Ipv4(address) => address.is_unspecified() || is_loopback_host(host),
        Host::Ipv6(address) => address.is_unspecified() || address.to_canonical().is_loopback(),
        Host::Domain(name) => {
            let name = name.trim_end_matches('.');
            matches!(name, "host.docker.internal" | "host.containers.internal")
                || is_loopback_host(&Host::Domain(name))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::exposed_host;

    #[test]
    fn only_plain_traffic_that_leaves_the_machine_counts() {
        for (url, host) in [
            ("HTTP://10.0.0.8:${PORT}/mcp", Some("10.0.0.8")),
            ("ws://localhost.example.test", Some("localhost.example.test")),
            ("http://127.0.0.1@example.test/", Some("example.test")),
            ("${URL:-http://example.test/mcp}", Some("example.test")),
            ("ht\ttp:/%78.test/mcp", Some("x.test")),
            ("http://127.8.0.1:80", None),
            ("http://[::1]:80/mcp", None),
            ("http://app.localhost/", None),
            ("http://${HOST}/mcp", None),
            ("https://example.test/?next=http://a.test", None),
        ] {
            assert_eq!(exposed_host(url).as_deref(), host, "{url}");
        }
    }
}
