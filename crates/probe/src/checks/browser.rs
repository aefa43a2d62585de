//! What a web page could get a browser to send.

use mcpwarrant_model::Severity;
use mcpwarrant_model::probe::Verdict;
use mcpwarrant_wire::web::{Request, is_loopback};

use super::{FOREIGN_HOST, FOREIGN_ORIGIN};
use crate::judge::{Check, Expect, Outcome, Seen, is_trouble, judge};
use crate::link::Way;
use crate::run::Run;

pub(crate) async fn origin_validated(run: &Run, way: &Way) -> Outcome {
    let (control, mut checks) = (Ok(run.control(way).await?), Vec::new());
    let expect = match way.revision >= "2025-11-25" {
        true => Expect { topics: &[], is_regular: |answer| answer.status() == Some(403) },
        false => Expect { topics: &[], is_regular: |answer| matches!(answer.status(), Some(400..500)) },
    };
    for origin in [FOREIGN_ORIGIN, "null", "http://localhost.probe.invalid"] {
        let dress = run.usual()?.clone().with("origin", origin);
        let check =
            judge(&control, &format!("`Origin: {origin}`"), expect, async || run.list(way, &dress).await)
                .await;
        checks.push(check.rated(origin_severity(run)));
    }
    Ok(checks)
}

pub(super) fn origin_severity(run: &Run) -> Severity {
    match (is_loopback(&run.url), run.is_open) {
        (true, true) => Severity::High,
        (false, false) => Severity::Low,
        _ => Severity::Medium,
    }
}

pub(crate) async fn host_validated(run: &Run, way: &Way) -> Outcome {
    let (control, mut checks) = (Ok(run.control(way).await?), Vec::new());
    let host = format!("{FOREIGN_HOST}{}", run.url.port().map(|port| format!(":{port}")).unwrap_or_default());
    let alone = run.usual()?.clone().with("host", &host);
    let rebound = alone.clone().with("origin", &format!("{}://{host}", run.url.scheme()));
    let expect =
        Expect { topics: &[], is_regular: |answer| matches!(answer.status(), Some(400 | 403 | 404 | 421)) };
    for (condition, dress) in
        [("a foreign `Host` and `Origin`, as after DNS rebinding", rebound), ("a foreign `Host`", alone)]
    {
        let check = judge(&control, condition, expect, async || run.list(way, &dress).await).await;
        checks.push(check.rated(if run.is_local_and_open() { Severity::High } else { Severity::Info }));
    }
    Ok(checks)
}

pub(crate) async fn cors_policy(run: &Run, way: &Way) -> Outcome {
    let control = run.control(way).await;
    let preflight = Request::new("OPTIONS", &run.url)
        .with("origin", FOREIGN_ORIGIN)
        .with("access-control-request-method", "POST")
        .with("access-control-request-headers", "content-type");
    let dress = run.usual().unwrap_or(&run.anonymous).clone().with("origin", FOREIGN_ORIGIN);
    let check = |condition: &str, attempt: Seen| {
        let allowed = attempt
            .header("access-control-allow-origin")
            .filter(|origin| ["*", FOREIGN_ORIGIN].contains(origin));
        let with_cookies = allowed == Some(FOREIGN_ORIGIN)
            && attempt.header("access-control-allow-credentials") == Some("true");
        let (verdict, observed) = match (allowed, &control) {
            _ if with_cookies => (Verdict::Violated, "the origin is allowed, with credentials".to_owned()),
            (Some(origin), _) if run.is_local_and_open() => {
                (Verdict::Violated, format!("it allows `{origin}`, and needs no token"))
            }
            (_, Err(lack)) => return lack.clone(),
            _ if is_trouble(&attempt) && attempt.status() != Some(501) => {
                return Check::of(Verdict::Inconclusive, condition, &attempt);
            }
            (Some(origin), _) => {
                (Verdict::Enforced, format!("it allows `{origin}`, which gives a page no more than it has"))
            }
            (None, _) => (Verdict::Enforced, "the origin is not allowed".to_owned()),
        };
        Check {
            control: control.as_ref().ok().cloned(),
            ..Check::new(verdict, condition, observed).showing([&attempt])
        }
    };
    Ok(vec![
        check("a preflight from a foreign origin", run.web.send(preflight).await),
        check("a request from a foreign origin", run.list(way, &dress).await),
    ])
}

pub(crate) async fn content_type_enforced(run: &Run, way: &Way) -> Outcome {
    let (mut link, control) = run.working_link(way).await?;
    let expect = Expect { topics: &[], is_regular: |answer| matches!(answer.status(), Some(400 | 415)) };
    let attempt = async || {
        let request = link.listing().with("content-type", "text/plain");
        link.send(request).await
    };
    let check = judge(&Ok(control), "a valid request as `text/plain`", expect, attempt).await;
    let has_cookies = link.dress.headers.iter().any(|(name, _)| name == "cookie");
    link.close().await;
    Ok(vec![check.rated(if run.is_open || has_cookies { Severity::Medium } else { Severity::Low })])
}
