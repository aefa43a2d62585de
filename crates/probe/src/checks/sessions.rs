//! The sessions of the legacy era.

use std::collections::HashSet;

use mcpwarrant_model::Severity;

use super::tokens::{MADE_UP_TOKEN, UNAUTHORIZED, guarded_control};
use crate::answer::Answer;
use crate::judge::{self, Check, Expect, Outcome, Seen, Topic, judge};
use crate::link::{Link, SESSION, Way};
use crate::run::Run;
use mcpwarrant_model::probe::Verdict;

const SAMPLE: usize = 10;
/// A random UUID shows about 120.
const LEAST_BITS: f64 = 110.0;
const MADE_UP_SESSION: &str = "made-up-session-0000-0000-000000000000";

const UNKNOWN: Expect =
    Expect { topics: &[Topic::Session], is_regular: |answer| answer.status() == Some(404) };

async fn session<'a>(run: &'a Run, way: &Way) -> Result<(Link<'a>, Seen), Check> {
    let absent = || Check::absent("it has no sessions");
    if way.is_modern() {
        return Err(absent());
    }
    Some(run.working_link(way).await?).filter(|(link, _)| link.session.is_some()).ok_or_else(absent)
}

fn has_session_header(way: &Way) -> Result<(), Check> {
    if way.is_sse { Err(Check::absent("its session is its stream")) } else { Ok(()) }
}

pub(crate) async fn session_not_auth(run: &Run, way: &Way) -> Outcome {
    session(run, way).await?.0.close().await;
    guarded_control(run, way).await?;
    let (mut link, control) = session(run, way).await?;
    let (control, own, mut checks) = (Ok(control), link.dress.clone(), Vec::new());
    for (what, dress) in [("no token", run.tokenless()), ("a made-up token", run.bearing(MADE_UP_TOKEN))] {
        link.dress = dress;
        let condition = format!("a live session id with {what}");
        let check = judge(&control, &condition, UNAUTHORIZED, async || link.list().await).await;
        checks.push(match check.attempt.first().and_then(|attempt| attempt.status()) {
            Some(400 | 404) if check.verdict.holds() => {
                Check { verdict: Verdict::Inconclusive, ..check }.noting("that may be about the session")
            }
            _ => check,
        });
        if !way.is_sse {
            let (stream, _) = run.web.listen(link.bare("GET")).await;
            checks.extend(
                stream
                    .is_stream()
                    .then(|| Check::of(Verdict::Violated, format!("GET of {condition}"), &stream)),
            );
        }
    }
    link.dress = own;
    checks.extend(judge::control(link.list().await).err());
    link.close().await;
    // A server that takes any token has another fault.
    if run.list(way, &run.bearing(MADE_UP_TOKEN)).await.is_served() {
        checks.retain(|check| !check.condition.contains("made-up"));
    }
    Ok(checks)
}

pub(crate) async fn session_fixation(run: &Run, way: &Way) -> Outcome {
    has_session_header(way)?;
    let (link, control) = session(run, way).await?;
    let dress = link.dress.clone().with(SESSION, &format!("made-up-{}", mcpwarrant_wire::oauth::random()));
    link.close().await;
    let expect = Expect { is_regular: |answer| matches!(answer.status(), Some(400 | 404)), ..UNKNOWN };
    let attempt = async || {
        let opened = Link::open(run, way, &dress).await;
        let list = Link::unopened(run, way, &dress).list().await;
        if let Ok(link) = opened {
            link.close().await;
        }
        list
    };
    Ok(vec![
        judge(&Ok(control), "a session id that we chose and sent with `initialize`", expect, attempt).await,
    ])
}

pub(crate) async fn session_entropy(run: &Run, way: &Way) -> Outcome {
    let (first, control) = session(run, way).await?;
    first.close().await;
    run.may_change_state()?;
    let mut ids = Vec::new();
    for _ in 0..SAMPLE {
        let (link, _) = session(run, way).await?;
        ids.extend(link.session.clone());
        link.close().await;
    }
    let weakness = weakness(&ids);
    let observed = weakness
        .clone()
        .unwrap_or_else(|| "they show no weakness, which a sample cannot rule out".to_owned());
    let check = Check::reading(weakness.is_none(), format!("the ids of {SAMPLE} sessions"), observed);
    Ok(vec![check.rated(if run.is_open { Severity::High } else { Severity::Medium }).showing([&control])])
}

/// `ids` are in the order of their issue.
fn weakness(ids: &[String]) -> Option<String> {
    let longest = ids.iter().map(String::len).max()?;
    let column =
        |at: usize| ids.iter().filter_map(|id| id.as_bytes().get(at).copied()).collect::<HashSet<_>>();
    let varying: Vec<_> = (0..longest).map(column).filter(|seen| seen.len() > 2).collect();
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
    } else if bits < LEAST_BITS + 40.0 && ids.is_sorted_by_key(|id| (id.len(), id)) {
        Some("they count up, as a counter or a clock does".to_owned())
    } else {
        (bits < LEAST_BITS).then(|| format!("they have room for only about {bits:.0} random bits"))
    }
}

/// Where nobody logs in, an identifier is all that guards what it names.
pub(super) fn guessable(what: &str, id: &str) -> Check {
    let bits_each = if id.bytes().all(|byte| byte.is_ascii_digit()) { 3 } else { 4 };
    let has_room = id.bytes().filter(u8::is_ascii_alphanumeric).count() * bits_each >= 64;
    let observed = if has_room {
        "it is too long to guess"
    } else {
        "it is short enough to guess, and no token is needed"
    };
    Check::reading(has_room, format!("reading {what}"), observed).rated(Severity::Medium)
}

pub(crate) async fn session_termination(run: &Run, way: &Way) -> Outcome {
    has_session_header(way)?;
    let (mut link, control) = session(run, way).await?;
    let deletion = run.web.send(link.bare("DELETE")).await;
    run.may_change_state()?;
    let (control, mut checks) = (Ok(control), Vec::new());
    if deletion.is_success() {
        checks.push(
            judge(&control, "the id of a session that was ended", UNKNOWN, async || link.list().await).await,
        );
    } else if deletion.status() != Some(405) {
        checks.push(Check::failed("ending the session", &deletion));
    }
    link.session = Some(MADE_UP_SESSION.to_owned());
    checks.push(judge(&control, "a made-up session id", UNKNOWN, async || link.list().await).await);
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
