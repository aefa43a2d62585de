//! Sends messages that are not valid JSON-RPC, or that two parsers could read differently.

use mcpwarrant_model::Severity;
use mcpwarrant_model::probe::Verdict;
use mcpwarrant_wire::web::Request;
use serde_json::{Value, json};

use crate::answer::Answer;
use crate::connection::Conversation;
use crate::context::Context;
use crate::judge::{Check, ExchangeRef, ProbeResult};

const NOT_VALID: &[i64] = &[-32700, -32600, -32602];

/// Each case has a condition, the member to replace, its new JSON (empty to remove it), and the correct error codes.
const BROKEN: [(&str, &str, &str, &[i64]); 7] = [
    ("`jsonrpc` 1.0", "jsonrpc", r#""1.0""#, NOT_VALID),
    ("no `jsonrpc`", "jsonrpc", "", NOT_VALID),
    ("a null `id`", "id", "null", NOT_VALID),
    ("an object for `id`", "id", "{}", NOT_VALID),
    ("a number for `method`", "method", "7", NOT_VALID),
    ("a number for `params`", "params", "7", NOT_VALID),
    ("an unknown method", "method", r#""made-up/method""#, &[-32601]),
];

pub(super) fn cut_off(conversation: &mut Conversation<'_>) -> Request {
    let mut request = conversation.list_request();
    request.body.pop();
    request
}

pub(crate) async fn jsonrpc_malformed(cx: Context<'_>) -> ProbeResult {
    let (mut conversation, control) = cx.open_with_control().await?;
    let mut cases = vec![
        ("JSON that is cut off", cut_off(&mut conversation), NOT_VALID),
        ("a bare number", Request { body: "7".to_owned(), ..conversation.list_request() }, NOT_VALID),
    ];
    for (condition, key, value, codes) in BROKEN {
        let mut message = conversation.envelope(cx.variant.method, json!({}));
        match value.parse::<Value>() {
            Ok(value) => message[key] = value,
            Err(_) => drop(message.as_object_mut().and_then(|members| members.remove(key))),
        }
        cases.push((condition, conversation.request_for(&message), codes));
    }
    let mut checks = Vec::new();
    for (condition, request, codes) in cases {
        let (mut attempt, mut after) = conversation.send_unanswerable(request.clone()).await;
        // A gateway can fail once for reasons of its own.
        if attempt.status() >= Some(500) && after.is_served() {
            (attempt, after) = conversation.send_unanswerable(request).await;
        }
        let verdict = match attempt.status() {
            _ if !after.is_served() => {
                checks.push(judge_crash(condition, &attempt, &after).against(&control));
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
    conversation.close().await;
    Ok(checks)
}

/// Judges an attempt after which a valid request failed.
fn judge_crash(condition: &str, attempt: &ExchangeRef, after: &ExchangeRef) -> Check {
    use mcpwarrant_model::Cause::{Exited, Unreachable};
    let is_dead = after.response.as_ref().is_err_and(|gap| matches!(gap.cause, Exited | Unreachable));
    let check =
        Check::of(if is_dead { Verdict::Violated } else { Verdict::Inconclusive }, condition, attempt);
    check
        .noting(&format!("then a valid request failed: {}", after.summary()))
        .showing([after])
        .rated(Severity::High)
}

pub(crate) async fn jsonrpc_ambiguous(cx: Context<'_>) -> ProbeResult {
    let mut checks = if cx.survey.is_open { Vec::new() } else { bypasses(cx).await };
    let (mut conversation, control) = match cx.open_with_control().await {
        Ok(working) => working,
        Err(stop) => return Ok([checks, vec![stop]].concat()),
    };
    let request = batch(&mut conversation);
    let (attempt, after) = conversation.send_unanswerable(request).await;
    conversation.close().await;
    let verdict = match attempt.status() {
        _ if cx.variant.revision < "2025-06-18" => Verdict::NotApplicable,
        _ if attempt.is_served() => Verdict::Violated,
        _ if !after.is_served() || crate::judge::is_server_trouble(&attempt) => Verdict::Inconclusive,
        Some(0 | 400) if attempt.code() == Some(-32600) => Verdict::Enforced,
        _ => Verdict::Irregular,
    };
    checks.push(Check::of(verdict, "a batch of two requests", &attempt).against(&control));
    Ok(checks)
}

fn batch(conversation: &mut Conversation<'_>) -> Request {
    let method = conversation.variant.method;
    let both = json!([conversation.envelope(method, json!({})), conversation.envelope(method, json!({}))]);
    conversation.request_for(&both)
}

/// Sends messages without a token that get past a filter which reads only the first `method`, or none.
async fn bypasses(cx: Context<'_>) -> Vec<Check> {
    let usual = cx.usual().unwrap_or(&cx.credentials.anonymous);
    let mut conversation = cx.open(usual).await.unwrap_or_else(|_| cx.unopened(usual));
    conversation.defaults = cx.credentials.tokenless();
    let mut checks = Vec::new();
    // If the session alone is enough, that is another probe's finding.
    if !conversation.list().await.is_served() {
        let (single, harmless) =
            (conversation.list_request(), if cx.variant.is_modern() { "server/discover" } else { "ping" });
        let doubled =
            Request { body: single.body.replacen('{', &format!(r#"{{"method":"{harmless}","#), 1), ..single };
        for (condition, request) in [
            ("a batch with no token", batch(&mut conversation)),
            ("two `method` keys with no token", doubled),
        ] {
            let (attempt, _) = conversation.send_unanswerable(request).await;
            let list = cx.variant.method.trim_end_matches("/list");
            // A list that was cut off no longer parses.
            let is_listed = attempt.result().map_or(attempt.is_served(), |result| result[list].is_array());
            checks.extend(
                is_listed
                    .then(|| Check::of(Verdict::Violated, condition, &attempt).rated(Severity::Critical)),
            );
        }
    }
    conversation.defaults = usual.clone();
    conversation.close().await;
    checks
}
