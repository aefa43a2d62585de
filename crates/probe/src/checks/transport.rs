//! Checks mirrored headers and protocol versions, and that every revision enforces the same boundaries.

use mcpwarrant_model::Severity;
use mcpwarrant_model::probe::Verdict;
use mcpwarrant_wire::{LEGACY, mirror};
use serde_json::json;

use super::browser::origin_severity;
use super::{FOREIGN_ORIGIN, tokens, unless_empty};
use crate::answer::Answer;
use crate::connection::VERSION;
use crate::context::Context;
use crate::credentials::MADE_UP_TOKEN;
use crate::judge::{Check, Expect, ProbeResult, RefusedFor, is_server_trouble, judge, topic};
use crate::survey::confirm;
use crate::target::ProtocolVariant;

const UNKNOWN_VERSION: &str = "2099-01-01";

pub(crate) async fn header_body_mismatch(cx: Context<'_>) -> ProbeResult {
    let (mut conversation, control) = cx.open_with_control().await?;
    let other = if cx.variant.method == "prompts/list" { "tools/list" } else { "prompts/list" };
    let mut cases = vec![("Mcp-Method", conversation.list_request(), other, control)];
    if let Some(uri) = tokens::some_resource(cx).await {
        let read = conversation.request("resources/read", json!({"uri": uri}));
        let control = conversation.send(read.clone().with("mcp-name", &mirror::wrapped(&uri))).await;
        cases.extend(control.is_served().then_some(("Mcp-Name", read, "made-up://resource", control)));
    }
    let expect = Expect {
        topics: &[],
        is_regular: |answer| answer.status() == Some(400) && answer.code().is_none_or(|code| code == -32020),
    };
    let mut checks = Vec::new();
    for (header, request, wrong, control) in cases {
        for (how, altered) in [
            ("differing from the body", request.clone().with(header, wrong)),
            ("differing from the body, in base64", request.clone().with(header, &mirror::wrapped(wrong))),
            ("left out", request.without(header)),
        ] {
            let attempt = async || conversation.send(altered.clone()).await;
            checks.push(judge(&Ok(control.clone()), &format!("`{header}` {how}"), expect, attempt).await);
        }
    }
    Ok(checks)
}

pub(crate) async fn version_enforced(cx: Context<'_>) -> ProbeResult {
    if cx.variant.is_sse || cx.variant.revision < "2025-06-18" {
        return Err(Check::not_applicable("this revision has no version header"));
    }
    let (mut conversation, control) = cx.open_with_control().await?;
    // A server of both eras may take such a request for a legacy one that lacks its session.
    let expect = |is_regular| Expect { topics: &[RefusedFor::Version, RefusedFor::Session], is_regular };
    let cases = if cx.variant.is_modern() {
        let (mut unknown, mut bare) = (
            conversation.envelope(cx.variant.method, json!({})),
            conversation.envelope(cx.variant.method, json!({})),
        );
        unknown["params"]["_meta"]["io.modelcontextprotocol/protocolVersion"] = UNKNOWN_VERSION.into();
        bare["params"] = json!({});
        let unknown = conversation.request_for(&unknown).with(VERSION, UNKNOWN_VERSION);
        let mixed = conversation.list_request().with(VERSION, LEGACY[0]);
        vec![
            ("an unknown version", unknown, expect(|answer| answer.code() == Some(-32022))),
            ("a header and `_meta` that disagree", mixed, expect(|answer| answer.code() == Some(-32020))),
            ("no `_meta`", conversation.request_for(&bare), expect(|answer| answer.code() == Some(-32602))),
        ]
    } else {
        let unknown = conversation.list_request().with(VERSION, "1999-01-01");
        vec![("an unknown version", unknown, expect(|answer| answer.status() == Some(400)))]
    };
    let (control, mut checks) = (Ok(control), Vec::new());
    for (condition, request, expect) in cases {
        checks.push(
            judge(&control, condition, expect, async || conversation.send(request.clone()).await).await,
        );
    }
    conversation.close().await;
    Ok(checks)
}

pub(crate) async fn era_downgrade(cx: Context<'_>) -> ProbeResult {
    let control = cx.control().await;
    let usual = cx.usual().unwrap_or(&cx.credentials.anonymous);
    let mut variants = cx.survey.variants.clone();
    let older = LEGACY[1..4].iter().map(|revision| ProtocolVariant {
        revision,
        is_sse: cx.variant.is_sse,
        ..cx.target.variant(revision)
    });
    for candidate in older.chain(super::old_endpoint(cx)) {
        let is_new = |found: &ProtocolVariant| {
            variants.iter().all(|known| (known.revision, known.is_sse) != (found.revision, found.is_sse))
        };
        let found = confirm(cx.connection, &candidate, usual).await.ok().filter(is_new);
        variants.extend(found);
    }
    if variants.len() < 2 && control.is_ok() {
        return Err(Check::not_applicable("the server speaks only one revision and transport"));
    }
    let mut cases =
        vec![("a foreign `Origin`", usual.clone().with("origin", FOREIGN_ORIGIN), origin_severity(cx))];
    if !cx.settings.is_public {
        let tokens = [
            ("no token", cx.credentials.tokenless()),
            ("a made-up token", cx.credentials.bearer(MADE_UP_TOKEN)),
        ];
        cases.extend(tokens.map(|(what, defaults)| (what, defaults, Severity::Critical)));
    }
    let mut checks = Vec::new();
    for (what, defaults, severity) in cases {
        let mut answers = Vec::new();
        for variant in &variants {
            answers.push((variant, Context { variant, ..cx }.list(&defaults).await));
        }
        let Some((_, refusal)) =
            answers.iter().find(|(_, answer)| matches!(answer.status(), Some(401 | 403)))
        else {
            continue;
        };
        for (variant, answer) in &answers {
            let condition = format!(
                "{what} in {}{}",
                variant.revision,
                if variant.is_sse { " over HTTP+SSE" } else { "" }
            );
            checks.push(match &control {
                _ if answer.is_served() => Check::of(Verdict::Violated, condition, answer)
                    .noting("another revision refuses it")
                    .against(refusal)
                    .rated(severity),
                Err(reason) => reason.clone(),
                Ok(_)
                    if is_server_trouble(answer)
                        || ![RefusedFor::Token, RefusedFor::Other].contains(&topic(answer)) =>
                {
                    Check::of(Verdict::Inconclusive, condition, answer)
                }
                Ok(control) => Check::of(Verdict::Enforced, condition, answer).against(control),
            });
        }
    }
    unless_empty(
        checks,
        control.err().unwrap_or_else(|| Check::not_applicable("no revision refuses these requests")),
    )
}
