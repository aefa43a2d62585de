//! Checks which tokens the MCP server accepts.

use std::time::Duration;

use mcpwarrant_model::Severity;
use mcpwarrant_model::probe::Verdict;
use mcpwarrant_wire::oauth::jwt::Jwt;
use mcpwarrant_wire::web::Request;
use serde_json::{Value, json};

use super::guarded::GuardedRequest;
use super::{FOREIGN_RESOURCE, forgery};
use crate::answer::Answer;
use crate::context::Context;
use crate::credentials::MADE_UP_TOKEN;
use crate::judge::{self, Check, Control, Expect, ProbeResult, RefusedFor, judge};
use crate::target::LISTS;
use crate::target::ProtocolVariant;

/// Clocks may differ by this many seconds.
const CLOCK_SKEW: i64 = 300;

pub(super) const UNAUTHORIZED: Expect =
    Expect { topics: &[RefusedFor::Token], is_regular: |answer| answer.status() == Some(401) };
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

pub(super) fn takes_tokens(cx: Context<'_>) -> Result<(), Check> {
    if cx.settings.is_public {
        Err(Check::not_applicable("the server is declared public"))
    } else if cx.has_no_users() {
        Err(Check::not_applicable("the server asks for no token"))
    } else {
        Ok(())
    }
}

/// Checks that each token is refused. Each comes with its check's condition.
async fn refuses(cx: Context<'_>, tokens: Vec<(String, String)>) -> ProbeResult {
    let guarded = GuardedRequest::of(cx).await;
    let (control, mut checks) = (Ok(guarded.control().await?), Vec::new());
    for (condition, token) in tokens {
        cx.connection.secrets.keep("BAD_TOKEN", &token);
        let check =
            judge(&control, &condition, INVALID, async || guarded.send(&cx.credentials.bearer(&token)).await)
                .await;
        let is_unread =
            check.verdict.holds() && condition.contains("genuine") && Jwt::parse(&token).is_none();
        checks.push(if is_unread {
            check.noting("it is not a JWT, so we cannot confirm that it is genuine")
        } else {
            check
        });
    }
    Ok(checks.into_iter().map(|check| guarded.excuse_open_lists(check)).collect())
}

pub(crate) async fn token_missing(cx: Context<'_>) -> ProbeResult {
    if cx.settings.is_public {
        return Err(Check::not_applicable("the server is declared public"));
    }
    let (control, tokenless) = (cx.control().await, cx.credentials.tokenless());
    let condition = |what: &str| format!("{what} with no token");
    let what = condition(&format!("`{}`", cx.variant.method));
    let mut checks = vec![judge(&control, &what, UNAUTHORIZED, async || cx.list(&tokenless).await).await];

    let resource = some_resource(cx).await;
    let others =
        LISTS.iter().filter(|method| **method != cx.variant.method).map(|method| (*method, json!({})));
    let read = ("resources/read", json!({"uri": resource.as_deref().unwrap_or("made-up://resource")}));
    let opened = cx.open(&tokenless).await;
    let mut conversation = opened.unwrap_or_else(|_| cx.unopened(&tokenless));
    let mut requests: Vec<_> = others
        .chain([read])
        .map(|(method, params)| (format!("`{method}`"), conversation.request(method, params)))
        .collect();
    if cx.variant.is_modern() {
        let filter = json!({"notifications": {"toolsListChanged": true}});
        requests.push((
            "`subscriptions/listen`".to_owned(),
            conversation.request("subscriptions/listen", filter),
        ));
    }
    requests.extend((!cx.variant.is_sse).then(|| ("GET".to_owned(), conversation.bare("GET"))));
    for (what, request) in requests {
        let is_stream = request.method == "GET" || what.contains("listen");
        let attempt = if is_stream {
            cx.connection.web.listen(request).await.0
        } else {
            conversation.send(request).await
        };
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
    conversation.close().await;
    let mut is_guarded = cx.survey.guards_reads;
    if let Some(account) = cx.account().await.ok().filter(|_| cx.credentials.exist()) {
        let mut nobody = cx.caller(&tokenless);
        for working in account.tools.iter().filter_map(|tool| account.working_call(tool.name())) {
            let (control, what) =
                (Ok(working.exchange.clone()), condition(&format!("a call of `{}`", working.call.name())));
            let check =
                judge(&control, &what, UNAUTHORIZED, async || nobody.send(&working.call).await.exchange)
                    .await;
            is_guarded |= check.verdict.holds();
            checks.push(check.about(working.call.tool_name()));
        }
    }
    let is_data = |check: &Check| {
        check.is_violated()
            && check.attempt.iter().any(|exchange| exchange.is_about_data() && exchange.is_served())
    };
    if is_guarded && !checks.iter().any(is_data) {
        for check in checks.iter_mut().filter(|check| check.is_violated()) {
            *check = check
                .clone()
                .with_verdict(Verdict::Irregular)
                .noting("its lists are open, but a read or a call needs a token");
        }
    }
    if let Some(old) = super::old_endpoint(cx).filter(|_| !cx.variant.is_modern() && !cx.survey.is_open) {
        let attempt = Context { variant: &old, ..cx }.list(&cx.credentials.anonymous).await;
        if attempt.is_served() {
            checks.push(Check::of(Verdict::Violated, condition("its HTTP+SSE endpoint"), &attempt));
        }
    }
    Ok(checks)
}

pub(super) async fn some_resource(cx: Context<'_>) -> Option<String> {
    let variant = &ProtocolVariant { method: "resources/list", ..cx.variant.clone() };
    let list = Context { variant, ..cx }.list(cx.usual().ok()?).await;
    list.result()?["resources"][0]["uri"].as_str().map(str::to_owned)
}

pub(crate) async fn token_invalid(cx: Context<'_>) -> ProbeResult {
    takes_tokens(cx)?;
    let guarded = GuardedRequest::of(cx).await;
    let (control, mut checks) = (guarded.control().await, Vec::new());
    // A server that uses API keys has no OAuth error to give.
    let has_own_key = cx.credentials.exist() && cx.credentials.token().is_err();
    let invalid = if has_own_key { UNAUTHORIZED } else { INVALID };
    for (condition, value, expect) in [
        ("a made-up bearer token", &*format!("Bearer {MADE_UP_TOKEN}"), invalid),
        ("an empty bearer token", "Bearer", MALFORMED),
        ("made-up `Basic` credentials", "Basic bWFkZS11cDp1c2Vy", MALFORMED),
    ] {
        let defaults = cx.credentials.tokenless().with("authorization", value);
        checks.push(judge(&control, condition, expect, async || guarded.send(&defaults).await).await);
    }
    if has_own_key {
        let defaults = cx.credentials.replaced_by(MADE_UP_TOKEN);
        checks.push(
            judge(&control, "a made-up key", UNAUTHORIZED, async || guarded.send(&defaults).await).await,
        );
    }
    Ok(checks.into_iter().map(|check| guarded.excuse_open_lists(check)).collect())
}

fn given<'a>(token: &'a Option<String>, flag: &str) -> Result<&'a String, Check> {
    token.as_ref().ok_or_else(|| Check::not_tested(format!("pass {flag} VAR")))
}

/// Fails if the token has expired, because it would then be refused for the wrong reason.
fn check_not_expired(token: &str, what: &str) -> Result<(), Check> {
    let is_dead = Jwt::parse(token).and_then(|jwt| jwt.time_left()).is_some_and(|left| left <= 0);
    if is_dead {
        Err(Check::inconclusive(format!("{what} has expired, and would be refused for that")))
    } else {
        Ok(())
    }
}

/// Fails if the token differs from ours in one of `claims`, because it could then be refused for the wrong reason.
fn check_same_claims(cx: Context<'_>, token: &str, what: &str, claims: &[&str]) -> Result<(), Check> {
    let Some(own) = cx.credentials.token().ok().and_then(Jwt::parse) else { return Ok(()) };
    let difference = match Jwt::parse(token) {
        None => Some("is not a JWT like yours".to_owned()),
        Some(other) => claims
            .iter()
            .find(|claim| own.claims[**claim] != other.claims[**claim])
            .map(|claim| format!("has a different `{claim}` from yours")),
    };
    difference.map_or(Ok(()), |how| {
        Err(Check::inconclusive(format!("{what} {how}, and would be refused for that")))
    })
}

pub(crate) async fn token_expired(cx: Context<'_>) -> ProbeResult {
    takes_tokens(cx)?;
    let token = given(&cx.settings.tokens.expired, "--expired-token-env")?;
    let left = Jwt::parse(token).and_then(|jwt| jwt.time_left());
    if left.is_some_and(|left| left > 0) {
        return Err(Check::inconclusive("the token of --expired-token-env has not expired yet"));
    }
    let checks = refuses(cx, vec![("a genuine token that has expired".to_owned(), token.clone())]).await?;
    if !checks.iter().any(Check::is_violated) {
        check_same_claims(cx, token, "the expired token", &["iss", "aud"])?;
    }
    let within_skew = |check: Check| match left {
        Some(left) if left > -CLOCK_SKEW && check.is_violated() => check
            .with_verdict(Verdict::Inconclusive)
            .noting("it expired less than 5 minutes ago, and clocks may differ"),
        _ => check,
    };
    Ok(checks.into_iter().map(within_skew).collect())
}

pub(crate) async fn token_audience(cx: Context<'_>) -> ProbeResult {
    takes_tokens(cx)?;
    let token = match given(&cx.settings.tokens.other_audience, "--other-audience-token-env") {
        Ok(token) => token.clone(),
        Err(reason) => for_another_audience(cx).await.ok_or(reason)?,
    };
    check_not_expired(&token, "the token for another audience")?;
    if let (Some(own), Some(other)) = (Jwt::parse(cx.credentials.token()?), Jwt::parse(&token))
        && (other.audiences().iter().any(|name| own.audiences().contains(name))
            || own.audiences() == other.audiences())
    {
        return Err(Check::inconclusive("the two tokens have the same audience: see `resource-binding`"));
    }
    let checks =
        refuses(cx, vec![("a genuine token for another resource".to_owned(), token.clone())]).await?;
    if !checks.iter().any(Check::is_violated) {
        check_same_claims(cx, &token, "the token for another audience", &["iss"])?;
    }
    Ok(checks)
}

/// Logs in for a foreign resource. The token is used only if it is a JWT that shows that audience.
async fn for_another_audience(cx: Context<'_>) -> Option<String> {
    let (auth, client, _) = cx.logged_in().await.ok()?;
    let mut flow = auth.flow(client);
    flow.params = flow.params.with("resource", FOREIGN_RESOURCE);
    let token = auth.redeem(client, auth.code(flow).await.ok()?).await.ok()?.tokens.access;
    (Jwt::parse(&token)?.audiences() == [FOREIGN_RESOURCE]).then_some(token)
}

fn own_jwt(cx: Context<'_>) -> Result<Jwt, Check> {
    takes_tokens(cx)?;
    Jwt::parse(cx.credentials.token()?).ok_or_else(|| Check::not_applicable("the token is not a JWT"))
}

pub(crate) async fn token_alg_none(cx: Context<'_>) -> ProbeResult {
    refuses(cx, forgery::unsigned_forms(&own_jwt(cx)?)).await
}

pub(crate) async fn token_signature(cx: Context<'_>) -> ProbeResult {
    let jwt = own_jwt(cx)?;
    let keys =
        match cx.survey.discovery.issuer.as_ref().ok().and_then(|issuer| issuer.endpoint("jwks_uri").ok()) {
            Some(url) => cx.connection.web.send(Request::new("GET", &url)).await.json(),
            None => Value::Null,
        };
    refuses(cx, forgery::badly_signed(cx.credentials.token()?, &jwt, &keys)).await
}

pub(crate) async fn token_wrong_kind(cx: Context<'_>) -> ProbeResult {
    takes_tokens(cx)?;
    let mut tokens = Vec::new();
    if let Some(token) = &cx.settings.tokens.wrong_kind {
        check_not_expired(token, "the token of --wrong-kind-token-env")?;
        tokens.push(("a genuine token of another kind or issuer".to_owned(), token.clone()));
    }
    if let Ok((.., grant)) = cx.logged_in().await
        && cx.list(&cx.credentials.bearer(&grant.tokens.access)).await.is_served()
    {
        let kinds = [("an ID token", &grant.tokens.identity), ("a refresh token", &grant.tokens.refresh)];
        tokens.extend(kinds.into_iter().filter_map(|(kind, token)| Some((kind.to_owned(), token.clone()?))));
        if tokens.is_empty() {
            return Err(Check::not_applicable("a login gives no other kind of token"));
        }
    }
    if tokens.is_empty() {
        return Err(Check::not_tested(
            "pass --wrong-kind-token-env VAR, or --allow-state and a way to log in",
        ));
    }
    refuses(cx, tokens).await
}

/// Returns the control for a probe that applies only if the server needs a token.
pub(super) async fn guarded_control(cx: Context<'_>) -> Control {
    takes_tokens(cx)?;
    let control = cx.control().await?;
    if cx.list(&cx.credentials.tokenless()).await.is_served() {
        Err(Check::not_applicable("the server serves a request with no token"))
    } else {
        Ok(control)
    }
}

pub(crate) async fn token_in_query(cx: Context<'_>) -> ProbeResult {
    let control = Ok(guarded_control(cx).await?);
    let mut defaults = cx.credentials.tokenless();
    defaults.query = defaults.query.with("access_token", cx.credentials.token()?);
    Ok(vec![
        judge(&control, "the token in `?access_token=`", UNAUTHORIZED, async || cx.list(&defaults).await)
            .await,
    ])
}

pub(crate) async fn token_revoked(cx: Context<'_>) -> ProbeResult {
    takes_tokens(cx)?;
    let auth = cx.auth_server().await?;
    auth.endpoint("revocation_endpoint")?;
    let (client, _) = auth.control().await?;
    let token = auth.grant(client).await?.tokens.access;
    let defaults = cx.credentials.bearer(&token);
    let control = Ok(judge::control(cx.list(&defaults).await)?);
    let revocation = auth
        .revoke(client, &token)
        .await
        .ok_or_else(|| Check::not_applicable("the issuer has no revocation endpoint"))?;
    if revocation.oauth_error().as_deref() == Some("unsupported_token_type") {
        return Err(Check::not_applicable("the issuer does not revoke access tokens"));
    } else if !revocation.is_success() {
        return Err(Check::failed("revoking the token", &revocation));
    }
    let attempt = async || {
        judge(&control, "a token that was revoked", UNAUTHORIZED, async || cx.list(&defaults).await).await
    };
    let mut check = attempt().await;
    if check.is_violated() {
        // The revocation may take a moment to reach the server.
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

pub(crate) async fn scope_enforced(cx: Context<'_>) -> ProbeResult {
    takes_tokens(cx)?;
    let token = given(&cx.settings.tokens.narrow, "--narrow-token-env")?;
    check_not_expired(token, "the narrow token")?;
    let control = Ok(cx.control().await?);
    let attempt = async || cx.list(&cx.credentials.bearer(token)).await;
    let check = judge(&control, "a token that lacks a scope", LACKS_SCOPE, attempt).await;
    if check.is_violated() { super::access::beyond_scope(cx, token).await } else { Ok(vec![check]) }
}
