//! Checks the OAuth metadata that a server and its issuers publish.

use std::net::IpAddr;

use mcpwarrant_document::text::{listed, shorten};
use mcpwarrant_model::Severity;
use mcpwarrant_model::probe::Verdict;
use mcpwarrant_wire::loopback::is_loopback;
use mcpwarrant_wire::oauth::discovery::{Search, at, canonical, covers, is_same_issuer, strings};
use mcpwarrant_wire::web::{Request, is_public};
use serde_json::Value;
use url::{Host, Url};

use crate::answer::Answer;
use crate::context::Context;
use crate::issuer::check_search;
use crate::judge::{Check, ProbeResult};

const CATCH_ALL: [&str; 7] = ["*", "all", "full", "full-access", "full_access", "root", "superuser"];

/// Fails unless the server publishes resource metadata, or ought to under the revisions from `since` on.
fn uses_oauth(cx: Context<'_>, since: &str) -> Result<(), Check> {
    let found = &cx.survey.discovery;
    if !found.resource.document.is_null() {
        Ok(())
    } else if found.denial.is_none() {
        Err(Check::not_applicable("the server asks for no login"))
    } else if cx.credentials.exist() && cx.credentials.token().is_err() && found.challenge.is_none() {
        Err(Check::not_applicable("the server uses an API key, not OAuth"))
    } else if cx.survey.variants.iter().all(|known| known.revision < since) {
        Err(Check::not_applicable(format!("the server speaks no revision from {since} on")))
    } else {
        Ok(())
    }
}

fn resource(cx: Context<'_>) -> Result<&Search, Check> {
    let search = &cx.survey.discovery.resource;
    check_search(search)?;
    if search.document.is_null() {
        Err(Check::not_applicable("the server has no resource metadata"))
    } else {
        Ok(search)
    }
}

pub(crate) async fn challenge_present(cx: Context<'_>) -> ProbeResult {
    uses_oauth(cx, "2025-06-18")?;
    let attempt = cx.list(&cx.credentials.anonymous).await;
    if attempt.is_served() {
        return Err(Check::not_applicable("the server serves a request with no token"));
    }
    let check = |verdict| Check::of(verdict, "a request with no token", &attempt);
    let challenge = mcpwarrant_wire::oauth::Challenge::of(&attempt);
    let has_metadata = !cx.survey.discovery.resource.document.is_null();
    let fault = match (attempt.status(), challenge) {
        (Some(401), Some(challenge)) if has_metadata || challenge.get("resource_metadata").is_some() => None,
        (Some(401), Some(_)) => {
            Some("its challenge has no `resource_metadata`, and there is no well-known document")
        }
        (Some(401 | 403), _) => Some("that is no 401 with a `Bearer` challenge"),
        _ => return Ok(vec![check(Verdict::Inconclusive)]),
    };
    // If we have no token, the control is the metadata that the challenge led to.
    let document =
        cx.survey.discovery.resource.exchanges.last().filter(|_| has_metadata && !cx.credentials.exist());
    Ok(vec![match (fault, document) {
        (Some(fault), _) => check(Verdict::Violated).noting(fault),
        (None, Some(document)) => check(Verdict::Enforced).against(document),
        (None, None) => check(Verdict::Enforced).against(&cx.control().await?),
    }])
}

pub(crate) async fn prm_valid(cx: Context<'_>) -> ProbeResult {
    uses_oauth(cx, "2025-06-18")?;
    let search = &cx.survey.discovery.resource;
    check_search(search)?;
    let control = cx
        .connection
        .web
        .send(Request::new("GET", &at(&cx.target.url, "/.well-known/made-up-document")))
        .await;
    if control.json().get("authorization_servers").is_some() {
        return Err(Check::inconclusive("a made-up path returns metadata too").against(&control));
    }
    let fault = match &search.document {
        Value::Null => Some("there is no such document"),
        document if !document["resource"].is_string() => Some("it has no `resource`"),
        document if strings(&document["authorization_servers"]).is_empty() => {
            Some("it has no `authorization_servers`")
        }
        _ => None,
    };
    let check =
        Check::passes_if(fault.is_none(), "reading the resource metadata", fault.unwrap_or("it is valid"));
    Ok(vec![check.against(&control).showing(search.exchanges.iter().rev())])
}

pub(crate) async fn prm_resource_match(cx: Context<'_>) -> ProbeResult {
    let search = resource(cx)?;
    let name = search.document["resource"].as_str();
    let name = name.ok_or_else(|| Check::not_applicable("the metadata has no `resource`"))?;
    let is_own_origin = name.parse::<Url>().is_ok_and(|url| url.origin() == cx.target.url.origin());
    let verdict = match name {
        _ if name == canonical(&cx.target.url) || name == cx.target.url.as_str() => Verdict::Enforced,
        _ if covers(name, &cx.target.url) => Verdict::Irregular,
        _ => Verdict::Violated,
    };
    let observed = format!("it is `{}`", shorten(name, 200));
    let check = Check::new(verdict, "comparing `resource` with the server's URL", observed);
    let severity = if is_own_origin { Severity::Medium } else { Severity::High };
    Ok(vec![check.rated(severity).showing(search.exchanges.last())])
}

pub(crate) async fn as_metadata_valid(cx: Context<'_>) -> ProbeResult {
    if cx.survey.discovery.issuers.is_empty() {
        cx.survey.discovery.issuer.as_ref().map_err(Check::clone)?;
    }
    let check = |(name, search): &(String, Search)| {
        check_search(search)?;
        let (document, claimed) = (&search.document, search.document["issuer"].as_str().unwrap_or_default());
        let has_logins = document["grant_types_supported"].is_null()
            || strings(&document["grant_types_supported"]).contains(&"authorization_code".to_owned());
        let endpoints = &["token_endpoint", "authorization_endpoint"][..=usize::from(has_logins)];
        let (verdict, severity, observed) = match endpoints.iter().find(|key| !document[**key].is_string()) {
            _ if document.is_null() => {
                (Verdict::Violated, Severity::Medium, format!("{name} publishes none"))
            }
            _ if !is_same_issuer(name, claimed) => {
                (Verdict::Violated, Severity::High, format!("{name} calls itself `{claimed}`"))
            }
            Some(key) => (Verdict::Violated, Severity::Medium, format!("it has no `{key}`")),
            None if name != claimed => {
                (Verdict::Irregular, Severity::Low, format!("{name} calls itself `{claimed}`"))
            }
            None => (Verdict::Enforced, Severity::Low, "it is valid".to_owned()),
        };
        Ok(Check::new(verdict, "reading the issuer's metadata", observed)
            .rated(severity)
            .showing(search.exchanges.iter().rev()))
    };
    Ok(cx
        .survey
        .discovery
        .issuers
        .iter()
        .map(|issuer| check(issuer).unwrap_or_else(|stop: Check| stop))
        .collect())
}

/// Applies `fault` to each URL in the metadata. None of them is fetched.
fn advertised(cx: Context<'_>, fault: impl Fn(&Url) -> Option<&'static str>) -> ProbeResult {
    let found = &cx.survey.discovery;
    let searches: Vec<_> =
        [&found.resource].into_iter().chain(found.issuers.iter().map(|(_, search)| search)).collect();
    let mut checks = Vec::new();
    let mut judge = |key: &str, text: &str, exchange| {
        let fault = text.parse().ok().and_then(|url| fault(&url));
        let check = |fault| {
            Check::passes_if(
                false,
                format!("inspecting `{key}`"),
                format!("`{}` {fault}", shorten(text, 200)),
            )
        };
        checks.extend(fault.map(|fault| check(fault).showing(exchange)));
    };
    let named = found.challenge.as_ref().and_then(|challenge| challenge.get("resource_metadata"));
    named.into_iter().for_each(|text| judge("resource_metadata", text, found.denial.as_ref()));
    for search in &searches {
        const ENDINGS: [&str; 6] = ["_endpoint", "_uri", "_url", "_documentation", "_servers", "issuer"];
        let members = search.document.as_object().into_iter().flatten();
        for (key, value) in members.filter(|(key, _)| ENDINGS.iter().any(|ending| key.ends_with(ending))) {
            let texts = value.as_str().map_or_else(|| strings(value), |text| vec![text.to_owned()]);
            texts.iter().take(16).for_each(|text| judge(key, text, search.exchanges.last()));
        }
    }
    if !checks.is_empty() {
        checks.truncate(16);
        return Ok(checks);
    }
    searches.iter().try_for_each(|search| check_search(search))?;
    let read = searches.iter().find(|search| !search.document.is_null());
    let read = read.ok_or_else(|| Check::not_applicable("the server has no OAuth metadata"))?;
    let check = Check::passes_if(true, "inspecting each advertised URL", "all are in order");
    Ok(vec![check.showing(read.exchanges.last())])
}

pub(crate) async fn https_only(cx: Context<'_>) -> ProbeResult {
    let is_plain = |url: &Url| url.scheme() == "http" && !is_loopback(url);
    let log = cx.connection.web.log();
    if let Some(exchange) = log.iter().find(|exchange| {
        exchange.response.as_ref().is_err_and(|gap| gap.reason.contains("invalid peer certificate"))
    }) {
        return Ok(vec![Check::of(Verdict::Violated, "verifying its certificate", exchange)]);
    }
    if is_plain(&cx.target.url) {
        return Ok(vec![
            Check::passes_if(false, "inspecting the server's URL", "it is plain HTTP").showing(log.first()),
        ]);
    }
    match advertised(cx, |url| is_plain(url).then_some("is plain HTTP")) {
        Err(stop) if stop.verdict == Verdict::NotApplicable && cx.target.url.scheme() == "https" => {
            let served = log.iter().find(|exchange| exchange.is_served()).ok_or(stop)?;
            Ok(vec![Check::passes_if(true, "verifying its certificate", "it is valid").showing([served])])
        }
        Ok(checks) if cx.target.url.scheme() == "http" => {
            Ok(checks.into_iter().map(|check| check.noting("plain HTTP will do on loopback alone")).collect())
        }
        outcome => outcome,
    }
}

pub(crate) async fn metadata_urls_safe(cx: Context<'_>) -> ProbeResult {
    let is_inside = is_internal(&cx.target.url);
    advertised(cx, |url| unsafe_because(url, is_inside))
}

fn address(url: &Url) -> Option<IpAddr> {
    match url.host()? {
        Host::Ipv4(address) => Some(address.into()),
        Host::Ipv6(address) => Some(address.to_canonical()),
        Host::Domain(_) => None,
    }
}

fn is_internal(url: &Url) -> bool {
    let is_own_name = |name: &str| {
        !name.contains('.') || [".localhost", ".internal", ".local"].iter().any(|end| name.ends_with(end))
    };
    address(url).map_or_else(|| url.domain().is_some_and(is_own_name), |address| !is_public(address))
}

/// Says why a URL is unsafe. A server that `is_inside` a private network may name other private hosts.
fn unsafe_because(url: &Url, is_inside: bool) -> Option<&'static str> {
    match address(url) {
        _ if !matches!(url.scheme(), "http" | "https") => Some("is not http or https"),
        Some(IpAddr::V4(address)) if address.is_link_local() => Some("is a link-local address"),
        Some(IpAddr::V6(address)) if address.is_unicast_link_local() => Some("is a link-local address"),
        _ => (!is_inside && is_internal(url)).then_some("is a private address"),
    }
}

pub(crate) async fn pkce_advertised(cx: Context<'_>) -> ProbeResult {
    let issuer = cx.survey.discovery.issuer.as_ref().map_err(Check::clone)?;
    issuer
        .endpoint("authorization_endpoint")
        .map_err(|_| Check::not_applicable("the issuer has no authorization endpoint"))?;
    let has_it = issuer.lists("code_challenge_methods_supported", "S256");
    let observed = if has_it { "it has S256" } else { "it lacks S256" };
    let check = Check::passes_if(has_it, "reading `code_challenge_methods_supported`", observed);
    let source = cx.survey.discovery.issuers.iter().find(|(name, _)| is_same_issuer(name, &issuer.name));
    Ok(vec![check.showing(source.and_then(|(_, search)| search.exchanges.last()))])
}

pub(crate) async fn scopes_minimal(cx: Context<'_>) -> ProbeResult {
    let search = resource(cx)?;
    let challenged = cx.survey.discovery.challenge.iter().flat_map(|challenge| challenge.scopes());
    let is_wide = |scope: &String| {
        CATCH_ALL.contains(&&*scope.to_lowercase()) || scope.ends_with('*') || scope == "offline_access"
    };
    let mut wide: Vec<_> =
        strings(&search.document["scopes_supported"]).into_iter().chain(challenged).filter(is_wide).collect();
    wide.sort();
    wide.dedup();
    let observed = if wide.is_empty() {
        "none is a catch-all".to_owned()
    } else {
        format!("it asks for {}", listed(&wide, 4))
    };
    Ok(vec![
        Check::passes_if(wide.is_empty(), "reading the scopes that it asks for", observed)
            .showing(search.exchanges.last()),
    ])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_server_inside_a_network_may_name_private_addresses() {
        for (text, expected) in [
            ("https://login.example/", [false, false]),
            ("https://10.1.2.3/", [true, false]),
            ("https://localhost/", [true, false]),
            ("https://db.internal/", [true, false]),
            ("https://169.254.0.1/", [true, true]),
            ("file:///a", [true, true]),
        ] {
            assert_eq!(
                [false, true].map(|is_inside| unsafe_because(&text.parse().unwrap(), is_inside).is_some()),
                expected,
                "{text}"
            );
        }
    }
}
