//! Mirrored headers, versions, and whether every era has the same checks.

use mcpwarrant_model::Severity;
use mcpwarrant_model::probe::Verdict;
use mcpwarrant_wire::{LEGACY, mirror};
use serde_json::json;

use super::browser::origin_severity;
use super::{FOREIGN_ORIGIN, tokens};
use crate::answer::Answer;
use crate::judge::{Check, Expect, Outcome, Topic, is_trouble, judge, topic};
use crate::link::{VERSION, Way};
use crate::run::Run;

const UNKNOWN_VERSION: &str = "2099-01-01";

pub(crate) async fn header_body_mismatch(run: &Run, way: &Way) -> Outcome {
    if !way.is_modern() {
        return Err(Check::absent("only the revision of 2026-07-28 mirrors headers"));
    }
    let (mut link, control) = run.working_link(way).await?;
    let other = if way.method == "prompts/list" { "tools/list" } else { "prompts/list" };
    let mut cases = vec![("Mcp-Method", link.listing(), other, control)];
    if let Some(uri) = tokens::some_resource(run, way).await {
        let read = link.request("resources/read", json!({"uri": uri}));
        let control = link.send(read.clone().with("mcp-name", &mirror::wrapped(&uri))).await;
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
            checks.push(
                judge(&Ok(control.clone()), &format!("`{header}` {how}"), expect, async || {
                    link.send(altered.clone()).await
                })
                .await,
            );
        }
    }
    Ok(checks)
}

pub(crate) async fn version_enforced(run: &Run, way: &Way) -> Outcome {
    if way.is_sse || way.revision < "2025-06-18" {
        return Err(Check::absent("this revision has no version header"));
    }
    let (mut link, control) = run.working_link(way).await?;
    // A server of both eras may take such a request for a legacy one that lacks its session.
    let expect = |is_regular| Expect { topics: &[Topic::Version, Topic::Session], is_regular };
    let cases = if way.is_modern() {
        let (mut unknown, mut bare) =
            (link.envelope(way.method, json!({})), link.envelope(way.method, json!({})));
        unknown["params"]["_meta"]["io.modelcontextprotocol/protocolVersion"] = UNKNOWN_VERSION.into();
        bare["params"] = json!({});
        vec![
            (
                "an unknown version",
                link.carrying(&unknown).with(VERSION, UNKNOWN_VERSION),
                expect(|answer| answer.code() == Some(-32022)),
            ),
            (
                "a header and `_meta` that disagree",
                link.listing().with(VERSION, LEGACY[0]),
                expect(|answer| answer.code() == Some(-32020)),
            ),
            ("no `_meta`", link.carrying(&bare), expect(|answer| answer.code() == Some(-32602))),
        ]
    } else {
        vec![(
            "an unknown version",
            link.listing().with(VERSION, "1999-01-01"),
            expect(|answer| answer.status() == Some(400)),
        )]
    };
    let (control, mut checks) = (Ok(control), Vec::new());
    for (condition, request, expect) in cases {
        checks.push(judge(&control, condition, expect, async || link.send(request.clone()).await).await);
    }
    link.close().await;
    Ok(checks)
}

pub(crate) async fn era_downgrade(run: &Run, way: &Way) -> Outcome {
    let control = run.control(way).await;
    let usual = run.usual().unwrap_or(&run.anonymous);
    let mut ways = run.ways.clone();
    let older = LEGACY[1..4].iter().map(|revision| Way { revision, is_sse: way.is_sse, ..run.way(revision) });
    for candidate in older.chain(run.old_endpoint()) {
        let is_new = |found: &Way| {
            ways.iter().all(|known| (known.revision, known.is_sse) != (found.revision, found.is_sse))
        };
        let found = run.confirm(&candidate, usual).await.ok().filter(is_new);
        ways.extend(found);
    }
    if ways.len() < 2 && control.is_ok() {
        return Err(Check::absent("it speaks in one way only"));
    }
    let mut cases =
        vec![("a foreign `Origin`", usual.clone().with("origin", FOREIGN_ORIGIN), origin_severity(run))];
    if !run.settings.is_public {
        let tokens = [("no token", run.tokenless()), ("a made-up token", run.bearing(tokens::MADE_UP_TOKEN))];
        cases.extend(tokens.map(|(what, dress)| (what, dress, Severity::Critical)));
    }
    let mut checks = Vec::new();
    for (what, dress, severity) in cases {
        let mut answers = Vec::new();
        for way in &ways {
            answers.push((way, run.list(way, &dress).await));
        }
        let Some((_, refusal)) =
            answers.iter().find(|(_, answer)| matches!(answer.status(), Some(401 | 403)))
        else {
            continue;
        };
        for (way, answer) in &answers {
            let condition =
                format!("{what} in {}{}", way.revision, if way.is_sse { " over HTTP+SSE" } else { "" });
            checks.push(match &control {
                _ if answer.is_served() => Check::of(Verdict::Violated, condition, answer)
                    .noting("another revision refuses it")
                    .against(refusal)
                    .rated(severity),
                Err(lack) => lack.clone(),
                Ok(_) if is_trouble(answer) || ![Topic::Token, Topic::Other].contains(&topic(answer)) => {
                    Check::of(Verdict::Inconclusive, condition, answer)
                }
                Ok(control) => Check::of(Verdict::Enforced, condition, answer).against(control),
            });
        }
    }
    if checks.is_empty() {
        Err(control.err().unwrap_or_else(|| Check::absent("it refuses these requests in no revision")))
    } else {
        Ok(checks)
    }
}
