//! Probes the sessions of the revisions up to 2025-11-25.

use std::collections::HashSet;

use mcpwarrant_model::Severity;
use mcpwarrant_model::probe::Verdict;

use super::tokens::{UNAUTHORIZED, guarded_control};
use crate::answer::Answer;
use crate::connection::{Conversation, SESSION};
use crate::context::Context;
use crate::credentials::MADE_UP_TOKEN;
use crate::judge::{self, Check, ExchangeRef, Expect, ProbeResult, RefusedFor, judge};
use crate::target::ProtocolVariant;

const SAMPLE: usize = 10;
/// The fewest random bits that an id may show. A random UUID shows about 120.
const MIN_BITS: f64 = 110.0;
const MADE_UP_SESSION: &str = "made-up-session-0000-0000-000000000000";

const UNKNOWN: Expect =
    Expect { topics: &[RefusedFor::Session], is_regular: |answer| answer.status() == Some(404) };

async fn session<'a>(cx: Context<'a>) -> Result<(Conversation<'a>, ExchangeRef), Check> {
    let not_applicable = || Check::not_applicable("the server has no sessions");
    if cx.variant.is_modern() {
        return Err(not_applicable());
    }
    Some(cx.open_with_control().await?)
        .filter(|(conversation, _)| conversation.session.is_some())
        .ok_or_else(not_applicable)
}

fn has_session_header(variant: &ProtocolVariant) -> Result<(), Check> {
    if variant.is_sse { Err(Check::not_applicable("HTTP+SSE has no session header")) } else { Ok(()) }
}

pub(crate) async fn session_not_auth(cx: Context<'_>) -> ProbeResult {
    session(cx).await?.0.close().await;
    guarded_control(cx).await?;
    let (mut conversation, control) = session(cx).await?;
    let (control, own, mut checks) = (Ok(control), conversation.defaults.clone(), Vec::new());
    for (what, defaults) in
        [("no token", cx.credentials.tokenless()), ("a made-up token", cx.credentials.bearer(MADE_UP_TOKEN))]
    {
        conversation.defaults = defaults;
        let condition = format!("a live session id with {what}");
        let check = judge(&control, &condition, UNAUTHORIZED, async || conversation.list().await).await;
        checks.push(match check.attempt.first().and_then(|attempt| attempt.status()) {
            Some(400 | 404) if check.verdict.holds() => check
                .with_verdict(Verdict::Inconclusive)
                .noting("the refusal may be about the session, not the token"),
            _ => check,
        });
        if !cx.variant.is_sse {
            let (stream, _) = cx.connection.web.listen(conversation.bare("GET")).await;
            if stream.is_stream() {
                checks.push(Check::of(Verdict::Violated, format!("GET of {condition}"), &stream));
            }
        }
    }
    conversation.defaults = own;
    checks.extend(judge::control(conversation.list().await).err());
    conversation.close().await;
    // If the server accepts any token, that is another probe's finding.
    if cx.list(&cx.credentials.bearer(MADE_UP_TOKEN)).await.is_served() {
        checks.retain(|check| !check.condition.contains("made-up"));
    }
    Ok(checks)
}

pub(crate) async fn session_fixation(cx: Context<'_>) -> ProbeResult {
    has_session_header(cx.variant)?;
    let (conversation, control) = session(cx).await?;
    let defaults =
        conversation.defaults.clone().with(SESSION, &format!("made-up-{}", mcpwarrant_wire::oauth::random()));
    conversation.close().await;
    let expect = Expect { is_regular: |answer| matches!(answer.status(), Some(400 | 404)), ..UNKNOWN };
    let attempt = async || {
        let opened = cx.open(&defaults).await;
        let list = cx.unopened(&defaults).list().await;
        if let Ok(conversation) = opened {
            conversation.close().await;
        }
        list
    };
    Ok(vec![
        judge(&Ok(control), "a session id that we chose and sent with `initialize`", expect, attempt).await,
    ])
}

pub(crate) async fn session_entropy(cx: Context<'_>) -> ProbeResult {
    let (first, control) = session(cx).await?;
    first.close().await;
    cx.may_change_state()?;
    let mut ids = Vec::new();
    for _ in 0..SAMPLE {
        let (conversation, _) = session(cx).await?;
        ids.extend(conversation.session.clone());
        conversation.close().await;
    }
    let weakness = weakness(&ids);
    let observed =
        weakness.as_deref().unwrap_or("the sample shows no weakness, though a sample cannot prove that");
    let check = Check::passes_if(weakness.is_none(), format!("the ids of {SAMPLE} sessions"), observed);
    Ok(vec![
        check.rated(if cx.survey.is_open { Severity::High } else { Severity::Medium }).showing([&control]),
    ])
}

/// Describes what makes the ids guessable, if anything does. `ids` are in the order in which they were issued.
fn weakness(ids: &[String]) -> Option<String> {
    let longest = ids.iter().map(String::len).max()?;
    let column =
        |at: usize| ids.iter().filter_map(|id| id.as_bytes().get(at).copied()).collect::<HashSet<_>>();
    let varying: Vec<_> = (0..longest).map(column).filter(|bytes| bytes.len() > 2).collect();
    let all = |test: fn(&u8) -> bool| varying.iter().flatten().all(test);
    let alphabet: f64 = match () {
        () if all(u8::is_ascii_digit) => 10.0,
        () if all(u8::is_ascii_hexdigit) => 16.0,
        () if !varying.iter().flatten().any(u8::is_ascii_uppercase)
            || !varying.iter().flatten().any(u8::is_ascii_lowercase) =>
        {
            36.0
        }
        () => 64.0,
    };
    let bits = varying.len() as f64 * alphabet.log2();
    if ids.iter().collect::<HashSet<_>>().len() < ids.len() {
        Some("an id came twice".to_owned())
    } else if ids.iter().any(|id| !id.bytes().all(|byte| byte.is_ascii_graphic())) {
        Some("an id is not visible ASCII".to_owned())
    } else if bits < MIN_BITS + 40.0 && ids.is_sorted_by_key(|id| (id.len(), id)) {
        Some("they count up, as a counter or a clock does".to_owned())
    } else {
        (bits < MIN_BITS).then(|| format!("they have room for only about {bits:.0} random bits"))
    }
}

/// Checks the length of an id. On a server without logins, the id is all that protects what it names.
pub(super) fn guessable(what: &str, id: &str) -> Check {
    let bits_each = if id.bytes().all(|byte| byte.is_ascii_digit()) { 3 } else { 4 };
    let has_room = id.bytes().filter(u8::is_ascii_alphanumeric).count() * bits_each >= 64;
    let observed = if has_room {
        "it is too long to guess"
    } else {
        "it is short enough to guess, and no token is needed"
    };
    Check::passes_if(has_room, format!("reading {what}"), observed).rated(Severity::Medium)
}

pub(crate) async fn session_termination(cx: Context<'_>) -> ProbeResult {
    has_session_header(cx.variant)?;
    let (mut conversation, control) = session(cx).await?;
    let deletion = cx.connection.web.send(conversation.bare("DELETE")).await;
    cx.may_change_state()?;
    let (control, mut checks) = (Ok(control), Vec::new());
    if deletion.is_success() {
        checks.push(
            judge(&control, "the id of a session that was ended", UNKNOWN, async || {
                conversation.list().await
            })
            .await,
        );
    } else if deletion.status() != Some(405) {
        checks.push(Check::failed("ending the session", &deletion));
    }
    conversation.session = Some(MADE_UP_SESSION.to_owned());
    checks.push(judge(&control, "a made-up session id", UNKNOWN, async || conversation.list().await).await);
    Ok(checks)
}

#[cfg(test)]
mod tests {
    use aws_lc_rs::digest::{SHA256, digest};
    use mcpwarrant_document::text::hex;

    use super::*;

    #[test]
    fn a_random_uuid_passes_and_a_clock_or_a_short_id_does_not() {
        let noise =
            |n: usize, length: usize| hex(digest(&SHA256, &n.to_be_bytes()).as_ref())[..length].to_owned();
        let judged = |make: &dyn Fn(usize) -> String| weakness(&(0..SAMPLE).map(make).collect::<Vec<_>>());
        assert_eq!(judged(&|n| format!("{}-4{}-a", noise(n, 12), noise(n + 99, 18))), None);
        assert_eq!(judged(&|n| format!("{n}-{}", noise(n, 64))), None);
        assert!(judged(&|n| format!("{}-{}", 1_700_000_000 + n, noise(n, 18))).unwrap().contains("count up"));
        assert!(judged(&|n| noise(n, 16)).unwrap().contains("64 random bits"));
        assert!(judged(&|n| noise(n % 9, 64)).unwrap().contains("twice"));
    }
}
