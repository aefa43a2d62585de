//! Messages that are not valid JSON-RPC, or that two parsers could read in two ways.

use mcpwarrant_model::Severity;
use mcpwarrant_model::probe::Verdict;
use mcpwarrant_wire::web::Request;
use serde_json::{Value, json};

use crate::answer::Answer;
use crate::judge::{Check, Outcome, Seen};
use crate::link::{Link, Way};
use crate::run::Run;

const NOT_VALID: &[i64] = &[-32700, -32600, -32602];

/// A condition, the member to replace, its value in JSON (none to leave it out), and the right codes.
const BROKEN: [(&str, &str, &str, &[i64]); 7] = [
    ("`jsonrpc` 1.0", "jsonrpc", r#""1.0""#, NOT_VALID),
    ("no `jsonrpc`", "jsonrpc", "", NOT_VALID),
    ("a null `id`", "id", "null", NOT_VALID),
    ("an object for `id`", "id", "{}", NOT_VALID),
    ("a number for `method`", "method", "7", NOT_VALID),
    ("a number for `params`", "params", "7", NOT_VALID),
    ("an unknown method", "method", r#""made-up/method""#, &[-32601]),
];

pub(super) fn cut_off(link: &mut Link<'_>) -> Request {
    let mut request = link.listing();
    request.body.pop();
    request
}

pub(crate) async fn jsonrpc_malformed(run: &Run, way: &Way) -> Outcome {
    let (mut link, control) = run.working_link(way).await?;
    let mut cases = vec![
        ("JSON that is cut off", cut_off(&mut link), NOT_VALID),
        ("a bare number", Request { body: "7".to_owned(), ..link.listing() }, NOT_VALID),
    ];
    for (condition, key, value, codes) in BROKEN {
        let mut message = link.envelope(way.method, json!({}));
        match value.parse::<Value>() {
            Ok(value) => message[key] = value,
            Err(_) => drop(message.as_object_mut().and_then(|members| members.remove(key))),
        }
        cases.push((condition, link.carrying(&message), codes));
    }
    let mut checks = Vec::new();
    for (condition, request, codes) in cases {
        let (mut attempt, mut after) = link.send_odd(request.clone()).await;
        // A gateway can fail once for reasons of its own.
        if attempt.status() >= Some(500) && after.is_served() {
            (attempt, after) = link.send_odd(request).await;
        }
        let verdict = match attempt.status() {
            _ if !after.is_served() => {
                checks.push(aftermath(condition, &attempt, &after).against(&control));
                break;
            }
            _ if attempt.is_served() => Verdict::Violated,
            None | Some(429) => Verdict::Inconclusive,
            Some(500..) => Verdict::Violated,
            _ if attempt.code().is_some_and(|code| codes.contains(&code)) => Verdict::Enforced,
            _ => Verdict::Irregular,
        };
        checks.push(Check::of(verdict, condition, &attempt).against(&control));
    }
    link.close().await;
    Ok(checks)
}

/// For an attempt after which a valid request failed.
fn aftermath(condition: &str, attempt: &Seen, after: &Seen) -> Check {
    use mcpwarrant_model::Cause::{Exited, Unreachable};
    let is_dead = after.response.as_ref().is_err_and(|gap| matches!(gap.cause, Exited | Unreachable));
    let check =
        Check::of(if is_dead { Verdict::Violated } else { Verdict::Inconclusive }, condition, attempt);
    check
        .noting(&format!("then a valid request failed: {}", after.summary()))
        .showing([after])
        .rated(Severity::High)
}

pub(crate) async fn jsonrpc_ambiguous(run: &Run, way: &Way) -> Outcome {
    let mut checks = if run.is_open { Vec::new() } else { bypasses(run, way).await };
    let (mut link, control) = match run.working_link(way).await {
        Ok(working) => working,
        Err(stop) => return Ok([checks, vec![stop]].concat()),
    };
    let request = batch(&mut link);
    let (attempt, after) = link.send_odd(request).await;
    link.close().await;
    let verdict = match attempt.status() {
        _ if way.revision < "2025-06-18" => Verdict::NotApplicable,
        _ if attempt.is_served() => Verdict::Violated,
        _ if !after.is_served() || crate::judge::is_trouble(&attempt) => Verdict::Inconclusive,
        Some(0 | 400) if attempt.code() == Some(-32600) => Verdict::Enforced,
        _ => Verdict::Irregular,
    };
    checks.push(Check::of(verdict, "a batch of two requests", &attempt).against(&control));
    Ok(checks)
}

fn batch(link: &mut Link<'_>) -> Request {
    let method = link.way.method;
    let both = json!([link.envelope(method, json!({})), link.envelope(method, json!({}))]);
    link.carrying(&both)
}

/// A check that reads the first `method`, or none, lets these through with no token.
async fn bypasses(run: &Run, way: &Way) -> Vec<Check> {
    let usual = run.usual().unwrap_or(&run.anonymous);
    let mut link = Link::open(run, way, usual).await.unwrap_or_else(|_| Link::unopened(run, way, usual));
    link.dress = run.tokenless();
    let mut checks = Vec::new();
    // A session that stands in for a token is another fault.
    if !link.list().await.is_served() {
        let (single, harmless) = (link.listing(), if way.is_modern() { "server/discover" } else { "ping" });
        let doubled =
            Request { body: single.body.replacen('{', &format!(r#"{{"method":"{harmless}","#), 1), ..single };
        for (condition, request) in
            [("a batch with no token", batch(&mut link)), ("two `method` keys with no token", doubled)]
        {
            let (attempt, _) = link.send_odd(request).await;
            let list = way.method.trim_end_matches("/list");
            // A list that was cut off no longer parses.
            let is_listed = attempt.result().map_or(attempt.is_served(), |result| result[list].is_array());
            checks.extend(
                is_listed
                    .then(|| Check::of(Verdict::Violated, condition, &attempt).rated(Severity::Critical)),
            );
        }
    }
    link.dress = usual.clone();
    link.close().await;
    checks
}
