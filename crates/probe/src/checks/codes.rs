//! Authorization codes: PKCE, `state`, `iss`, and what a code is bound to.

use mcpwarrant_model::Severity;
use mcpwarrant_model::probe::Verdict;
use mcpwarrant_wire::oauth::jwt::Jwt;
use mcpwarrant_wire::oauth::{Client, Tokens, random};
use mcpwarrant_wire::web::Params;

use super::FOREIGN_RESOURCE;
use crate::answer::Answer;
use crate::issuer::{End, Stage, Trip};
use crate::judge::{Check, Outcome, Seen, is_trouble};
use crate::link::Way;
use crate::run::Run;

const INVALID_GRANT: &[&str] = &["invalid_grant"];
const INVALID_EITHER: &[&str] = &["invalid_grant", "invalid_request"];

/// Judges a request to the token endpoint that should give one of `errors`.
pub(super) fn no_token(condition: &str, errors: &[&str], attempt: &Seen, control: &Seen) -> Check {
    let check = |verdict| Check::of(verdict, condition, attempt).against(control);
    match attempt.oauth_error().as_deref() {
        _ if Tokens::of(attempt).is_ok() => check(Verdict::Violated),
        _ if is_trouble(attempt) || attempt.redirect().is_some() => check(Verdict::Inconclusive),
        Some(error) if errors.contains(&error) => check(Verdict::Enforced),
        Some("invalid_client" | "unsupported_grant_type" | "slow_down") => {
            check(Verdict::Inconclusive).noting("that is a refusal for another reason")
        }
        None if attempt.json().is_null() && attempt.status() != Some(400) => {
            check(Verdict::Inconclusive).noting("that may be a firewall's answer")
        }
        _ => check(Verdict::Irregular),
    }
}

/// Judges an authorization request that should give an error page, or one of `errors`.
pub(super) async fn no_code(
    stage: Stage<'_>,
    condition: &str,
    errors: &[&str],
    trip: &Trip,
    control: &Seen,
) -> Check {
    if let Some(obstacle) = trip.obstacle() {
        return obstacle.showing(trip.ends());
    }
    let verdict = match (&trip.end, trip.param("error").as_deref()) {
        _ if trip.param("code").or(trip.param("access_token")).is_some() => Verdict::Violated,
        (End::Refused, _) => Verdict::Enforced,
        (_, Some(error)) if errors.contains(&error) => Verdict::Enforced,
        (_, Some("invalid_client" | "server_error" | "temporarily_unavailable" | "login_required")) => {
            Verdict::Inconclusive
        }
        // The page may have been about anything, unless a plain login still works.
        (End::Stopped, _) if async { stage.code(stage.flow(stage.client().await?)).await }.await.is_err() => {
            Verdict::Inconclusive
        }
        _ => Verdict::Irregular,
    };
    Check::new(verdict, condition, trip.summary()).against(control).showing(trip.ends())
}

/// Gets a new code, and redeems it with a change.
async fn redeem_altered(
    stage: Stage<'_>,
    client: &Client,
    change: impl FnOnce(Params, &Params) -> Params,
) -> Result<Seen, Check> {
    let code = stage.code(stage.flow(client)).await?;
    stage.token(client, change(code.redemption, &code.flow.params)).await
}

fn without_pkce(params: Params) -> Params {
    params.without("code_challenge").without("code_challenge_method")
}

pub(crate) async fn pkce_absent(run: &Run, _: &Way) -> Outcome {
    const CONDITION: &str = "a login with no `code_challenge`";
    let stage = run.stage().await?;
    let (client, control) = stage.control().await?;
    let flow = stage.flow(client);
    let trip = stage.authorize(&without_pkce(flow.params.clone())).await?;
    let Some(code) = trip.param("code") else {
        return Ok(vec![no_code(stage, CONDITION, &["invalid_request"], &trip, &control.exchange).await]);
    };
    let attempt = stage.token(client, flow.redemption(&code).without("code_verifier")).await?;
    let check = no_token(CONDITION, &[], &attempt, &control.exchange);
    let check = Check { attempt: trip.ends().chain([&attempt]).cloned().collect(), ..check };
    Ok(vec![if client.authentication.secret().is_some() {
        check.rated(Severity::Low).noting("the client has a secret")
    } else {
        check
    }])
}

pub(crate) async fn pkce_plain(run: &Run, _: &Way) -> Outcome {
    let stage = run.stage().await?;
    let ((client, control), mut checks) = (stage.control().await?, Vec::new());
    for (condition, method) in
        [("the PKCE method `plain`", Some("plain")), ("no PKCE method, which means `plain`", None)]
    {
        let flow = stage.flow(client);
        let params = without_pkce(flow.params.clone()).with("code_challenge", &flow.verifier);
        let trip = stage
            .authorize(
                &method
                    .into_iter()
                    .fold(params, |params, method| params.with("code_challenge_method", method)),
            )
            .await?;
        checks.push(match trip.param("code") {
            Some(code) => {
                let attempt = stage.token(client, flow.redemption(&code)).await?;
                Check {
                    attempt: trip.ends().chain([&attempt]).cloned().collect(),
                    ..no_token(condition, INVALID_EITHER, &attempt, &control.exchange)
                }
            }
            None => no_code(stage, condition, &["invalid_request"], &trip, &control.exchange).await,
        });
    }
    Ok(checks)
}

pub(crate) async fn pkce_wrong_verifier(run: &Run, _: &Way) -> Outcome {
    let stage = run.stage().await?;
    let (client, control) = stage.control().await?;
    let attempt = redeem_altered(stage, client, |params, _| params.with("code_verifier", &random())).await?;
    Ok(vec![no_token("a code with another verifier", INVALID_GRANT, &attempt, &control.exchange)])
}

pub(crate) async fn pkce_verifier_missing(run: &Run, _: &Way) -> Outcome {
    let stage = run.stage().await?;
    let (client, control) = stage.control().await?;
    let none = redeem_altered(stage, client, |params, _| params.without("code_verifier")).await?;
    let as_challenge = |params: Params, asked: &Params| {
        params.with("code_verifier", asked.get("code_challenge").unwrap_or_default())
    };
    let challenge = redeem_altered(stage, client, as_challenge).await?;
    let cases = [("a code with no verifier", none), ("a code with its challenge for a verifier", challenge)];
    Ok(cases
        .map(|(condition, attempt)| no_token(condition, INVALID_EITHER, &attempt, &control.exchange))
        .into())
}

pub(crate) async fn pkce_downgrade(run: &Run, _: &Way) -> Outcome {
    const CONDITION: &str = "a code that had no challenge, with a verifier";
    let stage = run.stage().await?;
    let (client, control) = stage.control().await?;
    let flow = stage.flow(client);
    let trip = stage.authorize(&without_pkce(flow.params.clone())).await?;
    Ok(vec![match trip.param("code") {
        Some(code) => no_token(
            CONDITION,
            INVALID_EITHER,
            &stage.token(client, flow.redemption(&code)).await?,
            &control.exchange,
        ),
        None => no_code(stage, CONDITION, &["invalid_request"], &trip, &control.exchange)
            .await
            .noting("no such code is issued"),
    }])
}

/// A login that succeeds and one that fails, each with what it is, if it comes back to the client.
async fn callbacks(stage: Stage<'_>, state: &str) -> Result<Vec<(&'static str, Trip)>, Check> {
    let (client, _) = stage.control().await?;
    let mut flow = stage.flow(client);
    flow.params = flow.params.with("state", state);
    let failing = stage.look(&flow.params.clone().with("response_type", "made-up")).await?;
    let trips = [("a login that succeeds", stage.code(flow).await?.trip), ("a login that fails", failing)];
    Ok(trips.into_iter().filter(|(_, trip)| trip.target().is_some()).collect())
}

pub(crate) async fn state_echo(run: &Run, _: &Way) -> Outcome {
    let state = format!("{} a+b&c=d/e?f%20#", random());
    let check = |(what, trip): &(&str, Trip)| {
        let observed = match trip.param("state") {
            Some(found) if found == state => None,
            Some(_) => Some("it came back changed"),
            None => Some("it did not come back"),
        };
        Check::reading(
            observed.is_none(),
            format!("a `state` with reserved characters, in {what}"),
            observed.unwrap_or("it came back unchanged"),
        )
        .showing(trip.ends())
    };
    Ok(callbacks(run.stage().await?, &state).await?.iter().map(check).collect())
}

pub(crate) async fn iss_returned(run: &Run, _: &Way) -> Outcome {
    let stage = run.stage().await?;
    let is_promised = stage.issuer.metadata["authorization_response_iss_parameter_supported"] == true;
    let check = |(what, trip): &(&str, Trip)| {
        let (holds, severity, observed) = match trip.param("iss") {
            None => (false, Severity::Low, "there is none".to_owned()),
            Some(name) if name != stage.issuer.name => {
                (false, Severity::High, format!("it is `{name}`, and not the issuer"))
            }
            Some(_) if !is_promised => {
                (false, Severity::Low, "it is sent, and the metadata does not say so".to_owned())
            }
            Some(_) => (true, Severity::Low, "it is the issuer".to_owned()),
        };
        Check::reading(holds, format!("reading `iss` after {what}"), observed)
            .rated(severity)
            .showing(trip.ends())
    };
    Ok(callbacks(stage, &random()).await?.iter().map(check).collect())
}

pub(crate) async fn code_reuse(run: &Run, _: &Way) -> Outcome {
    let stage = run.stage().await?;
    let (client, _) = stage.control().await?;
    let grant = stage.grant(client).await?;
    let attempt = stage.token(client, grant.code.redemption).await?;
    Ok(vec![no_token("a code for the second time", INVALID_GRANT, &attempt, &grant.exchange)])
}

pub(crate) async fn code_binding(run: &Run, _: &Way) -> Outcome {
    let stage = run.stage().await?;
    let (client, control) = stage.control().await?;
    let moved = redeem_altered(stage, client, |params, _| {
        params.with("redirect_uri", &format!("{}/other", stage.callback.uri))
    })
    .await?;
    let by_other = async {
        let other = stage.other_client().await?;
        let attempt = stage.token(other, stage.code(stage.flow(client)).await?.redemption).await?;
        Ok(no_token("a code from another client", INVALID_GRANT, &attempt, &control.exchange))
    };
    Ok(vec![
        by_other.await.unwrap_or_else(|stop: Check| stop),
        no_token("a code with another `redirect_uri`", INVALID_EITHER, &moved, &control.exchange)
            .rated(Severity::Low),
    ])
}

pub(crate) async fn resource_binding(run: &Run, way: &Way) -> Outcome {
    let stage = run.stage().await?;
    let (client, control) = stage.control().await?;
    let own = &run.discovery.resource_name;
    let audiences = |token: &str| Jwt::parse(token).map(|jwt| jwt.audiences());
    let attempt =
        redeem_altered(stage, client, |params, _| params.with("resource", FOREIGN_RESOURCE)).await?;
    let mut check = no_token(
        "a code for this server, redeemed for another `resource`",
        &["invalid_target", "invalid_grant"],
        &attempt,
        &control.exchange,
    );
    if let Ok(tokens) = Tokens::of(&attempt) {
        check = match audiences(&tokens.access) {
            names @ Some(_) if names != audiences(&control.tokens.access) => {
                check.noting("it has another audience than was granted")
            }
            Some(_) => Check { verdict: Verdict::Enforced, ..check }.noting("its audience stays as it was"),
            None if run.list(way, &run.bearing(&tokens.access)).await.is_served() => {
                Check { verdict: Verdict::Irregular, ..check }
                    .noting("it is still good for this server, and its audience cannot be read")
            }
            None => check.noting("it is not for this server"),
        };
    }
    let named = audiences(&control.tokens.access).map(|names| {
        let is_own = names.iter().any(|name| name.trim_end_matches('/') == own.trim_end_matches('/'));
        let verdict = if is_own {
            Verdict::Enforced
        } else if names.is_empty() {
            Verdict::Violated
        } else {
            Verdict::Irregular
        };
        let observed = if names.is_empty() {
            "it has none".to_owned()
        } else {
            format!("it is {}", mcpwarrant_document::text::listed(&names, 3))
        };
        Check::new(verdict, "reading a token's audience", observed).showing([&control.exchange])
    });
    Ok([check].into_iter().chain(named).collect())
}
