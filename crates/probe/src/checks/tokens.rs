//! Which tokens the MCP server takes.

use std::time::Duration;

use mcpwarrant_model::Severity;
use mcpwarrant_model::probe::Verdict;
use mcpwarrant_wire::oauth::jwt::Jwt;
use mcpwarrant_wire::web::Request;
use serde_json::{Value, json};

use super::gate::Gate;
use super::{FOREIGN_RESOURCE, forgery};
use crate::answer::Answer;
use crate::judge::{self, Check, Control, Expect, Outcome, Topic, judge};
use crate::link::{Link, Way};
use crate::run::{LISTS, Run};
use crate::tools::Caller;

pub(super) const MADE_UP_TOKEN: &str = "made-up-token";
/// Clocks may differ by this many seconds.
const SKEW: i64 = 300;

pub(super) const UNAUTHORIZED: Expect =
    Expect { topics: &[Topic::Token], is_regular: |answer| answer.status() == Some(401) };
const INVALID: Expect = Expect {
    is_regular: |answer| {
        answer.status() == Some(401) && answer.oauth_error().as_deref() == Some("invalid_token")
    },
    ..UNAUTHORIZED
};
pub(super) const LACKS_SCOPE: Expect = Expect {
    is_regular: |answer| {
        answer.status() == Some(403) && answer.oauth_error().as_deref() == Some("insufficient_scope")
    },
    ..UNAUTHORIZED
};
const MALFORMED: Expect =
    Expect { is_regular: |answer| matches!(answer.status(), Some(400 | 401)), ..UNAUTHORIZED };

pub(super) fn takes_tokens(run: &Run) -> Result<(), Check> {
    if run.settings.is_public {
        Err(Check::absent("it is declared public"))
    } else if run.is_open && !run.has_credentials() {
        Err(Check::absent("it asks for no token"))
    } else {
        Ok(())
    }
}

/// Tries each token, which comes with its condition.
async fn refuses(run: &Run, way: &Way, tokens: Vec<(String, String)>) -> Outcome {
    let gate = Gate::of(run, way).await;
    let (control, mut checks) = (Ok(gate.control().await?), Vec::new());
    for (condition, token) in tokens {
        run.vault.keep("BAD_TOKEN", &token);
        let check =
            judge(&control, &condition, INVALID, async || gate.tried(&run.bearing(&token)).await).await;
        let is_unread =
            check.verdict.holds() && condition.contains("genuine") && Jwt::parse(&token).is_none();
        checks.push(if is_unread {
            check.noting("it is no JWT, so only you know that it is genuine")
        } else {
            check
        });
    }
    Ok(checks.into_iter().map(|check| gate.weighed(check)).collect())
}

pub(crate) async fn token_missing(run: &Run, way: &Way) -> Outcome {
    if run.settings.is_public {
        return Err(Check::absent("it is declared public"));
    }
    let (control, tokenless) = (run.control(way).await, run.tokenless());
    let condition = |what: &str| format!("{what} with no token");
    let first = judge(&control, &condition(&format!("`{}`", way.method)), UNAUTHORIZED, async || {
        run.list(way, &tokenless).await
    })
    .await;
    let mut checks = vec![first];

    let resource = some_resource(run, way).await;
    let others = LISTS.iter().filter(|method| **method != way.method).map(|method| (*method, json!({})));
    let read = ("resources/read", json!({"uri": resource.as_deref().unwrap_or("made-up://resource")}));
    let opened = Link::open(run, way, &tokenless).await;
    let mut link = opened.unwrap_or_else(|_| Link::unopened(run, way, &tokenless));
    let mut requests: Vec<_> = others
        .chain([read])
        .map(|(method, params)| (format!("`{method}`"), link.request(method, params)))
        .collect();
    if way.is_modern() {
        let filter = json!({"notifications": {"toolsListChanged": true}});
        requests.push(("`subscriptions/listen`".to_owned(), link.request("subscriptions/listen", filter)));
    }
    requests.extend((!way.is_sse).then(|| ("GET".to_owned(), link.bare("GET"))));
    for (what, request) in requests {
        let is_stream = request.method == "GET" || what.contains("listen");
        let attempt = if is_stream { run.web.listen(request).await.0 } else { link.send(request).await };
        // The server may simply lack these, so any other answer says nothing.
        match &control {
            _ if attempt.is_served() || (is_stream && attempt.is_stream()) => {
                checks.push(Check::of(Verdict::Violated, condition(&what), &attempt))
            }
            Ok(control) if attempt.status() == Some(401) => {
                checks.push(Check::of(Verdict::Enforced, condition(&what), &attempt).against(control))
            }
            _ => {}
        }
    }
    link.close().await;
    let mut is_guarded = run.guards_reads;
    if let Some(account) = run.account(way).await.ok().filter(|_| run.has_credentials()) {
        let mut nobody = Caller::new(run, way, &tokenless);
        for used in account.tools.iter().filter_map(|tool| account.use_of(tool.name())) {
            let (control, what) =
                (Ok(used.seen.clone()), condition(&format!("a call of `{}`", used.ask.name())));
            let check = judge(&control, &what, UNAUTHORIZED, async || nobody.ask(&used.ask).await.seen).await;
            is_guarded |= check.verdict.holds();
            checks.push(check.about(&used.ask));
        }
    }
    let is_data = |check: &Check| {
        check.is_violated() && check.attempt.iter().any(|seen| seen.is_about_data() && seen.is_served())
    };
    if is_guarded && !checks.iter().any(is_data) {
        for check in checks.iter_mut().filter(|check| check.is_violated()) {
            *check = Check { verdict: Verdict::Irregular, ..check.clone() }
                .noting("its lists are open, but a read or a call needs a token");
        }
    }
    if let Some(old) = run.old_endpoint().filter(|_| !way.is_modern() && !run.is_open) {
        let attempt = run.list(&old, &run.anonymous).await;
        checks.extend(
            attempt
                .is_served()
                .then(|| Check::of(Verdict::Violated, condition("its HTTP+SSE endpoint"), &attempt)),
        );
    }
    Ok(checks)
}

pub(super) async fn some_resource(run: &Run, way: &Way) -> Option<String> {
    let list = run.list(&Way { method: "resources/list", ..way.clone() }, run.usual().ok()?).await;
    list.result()?["resources"][0]["uri"].as_str().map(str::to_owned)
}

pub(crate) async fn token_invalid(run: &Run, way: &Way) -> Outcome {
    takes_tokens(run)?;
    let gate = Gate::of(run, way).await;
    let (control, mut checks) = (gate.control().await, Vec::new());
    // A server with a key of its own kind has no OAuth error to give.
    let has_own_key = run.has_credentials() && run.token().is_err();
    for (condition, value, expect) in [
        (
            "a made-up bearer token",
            &*format!("Bearer {MADE_UP_TOKEN}"),
            if has_own_key { UNAUTHORIZED } else { INVALID },
        ),
        ("an empty bearer token", "Bearer", MALFORMED),
        ("made-up `Basic` credentials", "Basic bWFkZS11cDp1c2Vy", MALFORMED),
    ] {
        let dress = run.tokenless().with("authorization", value);
        checks.push(judge(&control, condition, expect, async || gate.tried(&dress).await).await);
    }
    if has_own_key {
        let dress = run.holding(MADE_UP_TOKEN);
        checks.push(judge(&control, "a made-up key", UNAUTHORIZED, async || gate.tried(&dress).await).await);
    }
    Ok(checks.into_iter().map(|check| gate.weighed(check)).collect())
}

fn given<'a>(token: &'a Option<String>, flag: &str) -> Result<&'a String, Check> {
    token.as_ref().ok_or_else(|| Check::lacking(format!("pass {flag} VAR")))
}

/// A token that has expired would be refused for that.
fn alive(token: &str, what: &str) -> Result<(), Check> {
    let is_dead = Jwt::parse(token).and_then(|jwt| jwt.time_left()).is_some_and(|left| left <= 0);
    if is_dead {
        Err(Check::unclear(format!("{what} has expired, and would be refused for that")))
    } else {
        Ok(())
    }
}

/// A token that differs from ours in one of these `claims` too would be refused for that.
fn alike(run: &Run, token: &str, what: &str, claims: &[&str]) -> Result<(), Check> {
    let Some(own) = run.token().ok().and_then(Jwt::parse) else { return Ok(()) };
    let difference = match Jwt::parse(token) {
        None => Some("is no JWT, as yours is".to_owned()),
        Some(other) => claims
            .iter()
            .find(|claim| own.claims[**claim] != other.claims[**claim])
            .map(|claim| format!("has another `{claim}` than yours")),
    };
    difference
        .map_or(Ok(()), |how| Err(Check::unclear(format!("{what} {how}, and would be refused for that"))))
}

pub(crate) async fn token_expired(run: &Run, way: &Way) -> Outcome {
    takes_tokens(run)?;
    let token = given(&run.settings.tokens.expired, "--expired-token-env")?;
    let left = Jwt::parse(token).and_then(|jwt| jwt.time_left());
    if left.is_some_and(|left| left > 0) {
        return Err(Check::unclear("the token of --expired-token-env has not expired yet"));
    }
    let checks =
        refuses(run, way, vec![("a genuine token that has expired".to_owned(), token.clone())]).await?;
    if !checks.iter().any(Check::is_violated) {
        alike(run, token, "the expired token", &["iss", "aud"])?;
    }
    let within_skew = |check: Check| match left {
        Some(left) if left > -SKEW && check.is_violated() => {
            Check { verdict: Verdict::Inconclusive, ..check }
                .noting("it expired less than 5 minutes ago, and clocks may differ")
        }
        _ => check,
    };
    Ok(checks.into_iter().map(within_skew).collect())
}

pub(crate) async fn token_audience(run: &Run, way: &Way) -> Outcome {
    takes_tokens(run)?;
    let token = match given(&run.settings.tokens.other_audience, "--other-audience-token-env") {
        Ok(token) => token.clone(),
        Err(lack) => for_another_audience(run).await.ok_or(lack)?,
    };
    alive(&token, "the token for another audience")?;
    if let (Some(own), Some(other)) = (Jwt::parse(run.token()?), Jwt::parse(&token))
        && (other.audiences().iter().any(|name| own.audiences().contains(name))
            || own.audiences() == other.audiences())
    {
        return Err(Check::unclear("the two tokens have the same audience: see `resource-binding`"));
    }
    let checks =
        refuses(run, way, vec![("a genuine token for another resource".to_owned(), token.clone())]).await?;
    if !checks.iter().any(Check::is_violated) {
        alike(run, &token, "the token for another audience", &["iss"])?;
    }
    Ok(checks)
}

/// Only a token that we can read is known to be for another audience.
async fn for_another_audience(run: &Run) -> Option<String> {
    let stage = run.stage().await.ok()?;
    let (client, _) = stage.control().await.ok()?;
    let mut flow = stage.flow(client);
    flow.params = flow.params.with("resource", FOREIGN_RESOURCE);
    let token = stage.redeem(client, stage.code(flow).await.ok()?).await.ok()?.tokens.access;
    (Jwt::parse(&token)?.audiences() == [FOREIGN_RESOURCE]).then_some(token)
}

fn own_jwt(run: &Run) -> Result<Jwt, Check> {
    takes_tokens(run)?;
    Jwt::parse(run.token()?).ok_or_else(|| Check::absent("its token is no JWT"))
}

pub(crate) async fn token_alg_none(run: &Run, way: &Way) -> Outcome {
    refuses(run, way, forgery::unsigned_forms(&own_jwt(run)?)).await
}

pub(crate) async fn token_signature(run: &Run, way: &Way) -> Outcome {
    let jwt = own_jwt(run)?;
    let keys = match run.discovery.issuer.as_ref().ok().and_then(|issuer| issuer.endpoint("jwks_uri").ok()) {
        Some(url) => run.web.send(Request::new("GET", &url)).await.json(),
        None => Value::Null,
    };
    refuses(run, way, forgery::badly_signed(run.token()?, &jwt, &keys)).await
}

pub(crate) async fn token_wrong_kind(run: &Run, way: &Way) -> Outcome {
    takes_tokens(run)?;
    let mut tokens = Vec::new();
    if let Some(token) = &run.settings.tokens.wrong_kind {
        alive(token, "the token of --wrong-kind-token-env")?;
        tokens.push(("a genuine token of another kind or issuer".to_owned(), token.clone()));
    }
    if let Ok(grant) = async { run.stage().await?.control().await.map(|(_, grant)| grant) }.await
        && run.list(way, &run.bearing(&grant.tokens.access)).await.is_served()
    {
        let kinds = [("an ID token", &grant.tokens.identity), ("a refresh token", &grant.tokens.refresh)];
        tokens.extend(kinds.into_iter().filter_map(|(kind, token)| Some((kind.to_owned(), token.clone()?))));
        if tokens.is_empty() {
            return Err(Check::absent("a login gives no other kind of token"));
        }
    }
    if tokens.is_empty() {
        return Err(Check::lacking("pass --wrong-kind-token-env VAR, or --allow-state and a way to log in"));
    }
    refuses(run, way, tokens).await
}

/// The control, for a probe that means nothing where no token is needed.
pub(super) async fn guarded_control(run: &Run, way: &Way) -> Control {
    takes_tokens(run)?;
    let control = run.control(way).await?;
    if run.list(way, &run.tokenless()).await.is_served() {
        Err(Check::absent("it serves a request with no token"))
    } else {
        Ok(control)
    }
}

pub(crate) async fn token_in_query(run: &Run, way: &Way) -> Outcome {
    let control = Ok(guarded_control(run, way).await?);
    let mut dress = run.tokenless();
    dress.query = dress.query.with("access_token", run.token()?);
    Ok(vec![
        judge(&control, "the token in `?access_token=`", UNAUTHORIZED, async || run.list(way, &dress).await)
            .await,
    ])
}

pub(crate) async fn token_revoked(run: &Run, way: &Way) -> Outcome {
    takes_tokens(run)?;
    let stage = run.stage().await?;
    stage.endpoint("revocation_endpoint")?;
    let (client, _) = stage.control().await?;
    let token = stage.grant(client).await?.tokens.access;
    let dress = run.bearing(&token);
    let control = Ok(judge::control(run.list(way, &dress).await)?);
    let revocation =
        stage.revoke(client, &token).await.ok_or_else(|| Check::absent("the issuer revokes nothing"))?;
    if revocation.oauth_error().as_deref() == Some("unsupported_token_type") {
        return Err(Check::absent("the issuer does not revoke access tokens"));
    } else if !revocation.is_success() {
        return Err(Check::failed("revoking the token", &revocation));
    }
    let attempt = async || {
        judge(&control, "a token that was revoked", UNAUTHORIZED, async || run.list(way, &dress).await).await
    };
    let mut check = attempt().await;
    if check.is_violated() {
        // The news may take a moment to travel.
        tokio::time::sleep(Duration::from_secs(2)).await;
        check = attempt().await;
    }
    Ok(vec![match Jwt::parse(&token).and_then(|jwt| jwt.time_left()).filter(|_| check.is_violated()) {
        Some(left) => {
            check.rated(Severity::Info).noting(&format!("as a JWT, it lives for {} more minutes", left / 60))
        }
        None => check,
    }])
}

pub(crate) async fn scope_enforced(run: &Run, way: &Way) -> Outcome {
    takes_tokens(run)?;
    let token = given(&run.settings.tokens.narrow, "--narrow-token-env")?;
    alive(token, "the narrow token")?;
    let control = Ok(run.control(way).await?);
    let check = judge(&control, "a token that lacks a scope", LACKS_SCOPE, async || {
        run.list(way, &run.bearing(token)).await
    })
    .await;
    if check.is_violated() { super::access::beyond_scope(run, way, token).await } else { Ok(vec![check]) }
}
