//! Sends the requests that a hostile web page could make a browser send.

use mcpwarrant_model::Severity;
use mcpwarrant_model::probe::Verdict;
use mcpwarrant_wire::loopback::is_loopback;
use mcpwarrant_wire::web::Request;

use super::{FOREIGN_HOST, FOREIGN_ORIGIN};
use crate::context::Context;
use crate::judge::{Check, ExchangeRef, Expect, ProbeResult, is_server_trouble, judge};

pub(crate) async fn origin_validated(cx: Context<'_>) -> ProbeResult {
    let (control, mut checks) = (Ok(cx.control().await?), Vec::new());
    let expect = match cx.variant.revision >= "2025-11-25" {
        true => Expect { topics: &[], is_regular: |answer| answer.status() == Some(403) },
        false => Expect { topics: &[], is_regular: |answer| matches!(answer.status(), Some(400..500)) },
    };
    for origin in [FOREIGN_ORIGIN, "null", "http://localhost.probe.invalid"] {
        let defaults = cx.usual()?.clone().with("origin", origin);
        let check =
            judge(&control, &format!("`Origin: {origin}`"), expect, async || cx.list(&defaults).await).await;
        checks.push(check.rated(origin_severity(cx)));
    }
    Ok(checks)
}

/// Whether any web page could use the server, through the browser of someone on this machine.
fn is_local_and_open(cx: Context<'_>) -> bool {
    cx.survey.is_open && is_loopback(&cx.target.url)
}

pub(super) fn origin_severity(cx: Context<'_>) -> Severity {
    match (is_loopback(&cx.target.url), cx.survey.is_open) {
        (true, true) => Severity::High,
        (false, false) => Severity::Low,
        _ => Severity::Medium,
    }
}

pub(crate) async fn host_validated(cx: Context<'_>) -> ProbeResult {
    let (control, mut checks) = (Ok(cx.control().await?), Vec::new());
    let host =
        format!("{FOREIGN_HOST}{}", cx.target.url.port().map(|port| format!(":{port}")).unwrap_or_default());
    let alone = cx.usual()?.clone().with("host", &host);
    let rebound = alone.clone().with("origin", &format!("{}://{host}", cx.target.url.scheme()));
    let expect =
        Expect { topics: &[], is_regular: |answer| matches!(answer.status(), Some(400 | 403 | 404 | 421)) };
    for (condition, defaults) in
        [("a foreign `Host` and `Origin`, as after DNS rebinding", rebound), ("a foreign `Host`", alone)]
    {
        let check = judge(&control, condition, expect, async || cx.list(&defaults).await).await;
        checks.push(check.rated(if is_local_and_open(cx) { Severity::High } else { Severity::Info }));
    }
    Ok(checks)
}

pub(crate) async fn cors_policy(cx: Context<'_>) -> ProbeResult {
    let control = cx.control().await;
    let preflight = Request::new("OPTIONS", &cx.target.url)
        .with("origin", FOREIGN_ORIGIN)
        .with("access-control-request-method", "POST")
        .with("access-control-request-headers", "content-type");
    let defaults = cx.usual().unwrap_or(&cx.credentials.anonymous).clone().with("origin", FOREIGN_ORIGIN);
    let check = |condition: &str, attempt: ExchangeRef| {
        let allowed = attempt
            .header("access-control-allow-origin")
            .filter(|origin| ["*", FOREIGN_ORIGIN].contains(origin));
        let with_cookies = allowed == Some(FOREIGN_ORIGIN)
            && attempt.header("access-control-allow-credentials") == Some("true");
        let (verdict, observed) = match (allowed, &control) {
            _ if with_cookies => (Verdict::Violated, "the origin is allowed, with credentials".to_owned()),
            (Some(origin), _) if is_local_and_open(cx) => {
                (Verdict::Violated, format!("it allows `{origin}`, and needs no token"))
            }
            (_, Err(reason)) => return reason.clone(),
            _ if is_server_trouble(&attempt) && attempt.status() != Some(501) => {
                return Check::of(Verdict::Inconclusive, condition, &attempt);
            }
            (Some(origin), _) => {
                (Verdict::Enforced, format!("it allows `{origin}`, but without credentials"))
            }
            (None, _) => (Verdict::Enforced, "the origin is not allowed".to_owned()),
        };
        Check::new(verdict, condition, observed).showing([&attempt]).against(control.as_ref().ok())
    };
    Ok(vec![
        check("a preflight from a foreign origin", cx.connection.web.send(preflight).await),
        check("a request from a foreign origin", cx.list(&defaults).await),
    ])
}

pub(crate) async fn content_type_enforced(cx: Context<'_>) -> ProbeResult {
    let (mut conversation, control) = cx.open_with_control().await?;
    let expect = Expect { topics: &[], is_regular: |answer| matches!(answer.status(), Some(400 | 415)) };
    let attempt = async || {
        let request = conversation.list_request().with("content-type", "text/plain");
        conversation.send(request).await
    };
    let check = judge(&Ok(control), "a valid request as `text/plain`", expect, attempt).await;
    let has_cookies = conversation.defaults.headers.iter().any(|(name, _)| name == "cookie");
    conversation.close().await;
    Ok(vec![check.rated(if cx.survey.is_open || has_cookies { Severity::Medium } else { Severity::Low })])
}
