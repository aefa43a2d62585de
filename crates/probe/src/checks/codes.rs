//! Probes authorization codes: PKCE, `state`, `iss`, and what a code is bound to.

use mcpwarrant_model::Severity;
use mcpwarrant_model::probe::Verdict;
use mcpwarrant_wire::oauth::jwt::Jwt;
use mcpwarrant_wire::oauth::{Client, Tokens, random};
use mcpwarrant_wire::web::Params;

use super::FOREIGN_RESOURCE;
use crate::answer::Answer;
use crate::context::Context;
use crate::issuer::{AuthServer, Login, LoginEnd};
use crate::judge::{Check, ExchangeRef, ProbeResult, is_server_trouble};

const INVALID_GRANT: &[&str] = &["invalid_grant"];
const INVALID_EITHER: &[&str] = &["invalid_grant", "invalid_request"];

/// Judges a request to the token endpoint that should give one of `errors`.
pub(super) fn no_token(
    condition: &str,
    errors: &[&str],
    attempt: &ExchangeRef,
    control: &ExchangeRef,
) -> Check {
    let check = |verdict| Check::of(verdict, condition, attempt).against(control);
    match attempt.oauth_error().as_deref() {
        _ if Tokens::of(attempt).is_ok() => check(Verdict::Violated),
        _ if is_server_trouble(attempt) || attempt.redirect().is_some() => check(Verdict::Inconclusive),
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
    auth: AuthServer<'_>,
    condition: &str,
    errors: &[&str],
    login: &Login,
    control: &ExchangeRef,
) -> Check {
    if let Some(obstacle) = login.obstacle() {
        return obstacle.showing(login.first_and_last());
    }
    let verdict = match (&login.end, login.param("error").as_deref()) {
        _ if login.param("code").or(login.param("access_token")).is_some() => Verdict::Violated,
        (LoginEnd::ErrorPage, _) => Verdict::Enforced,
        (_, Some(error)) if errors.contains(&error) => Verdict::Enforced,
        (_, Some("invalid_client" | "server_error" | "temporarily_unavailable" | "login_required")) => {
            Verdict::Inconclusive
        }
        // We did not see the page. It counts as a refusal only if an unaltered login still works.
        (LoginEnd::UnseenPage, _)
            if async { auth.code(auth.flow(auth.client().await?)).await }.await.is_err() =>
        {
            Verdict::Inconclusive
        }
        _ => Verdict::Irregular,
    };
    login.check(verdict, condition).against(control)
}

/// Gets a new code, and redeems it with a change.
async fn redeem_altered(
    auth: AuthServer<'_>,
    client: &Client,
    change: impl FnOnce(Params, &Params) -> Params,
) -> Result<ExchangeRef, Check> {
    let code = auth.code(auth.flow(client)).await?;
    auth.token(client, change(code.redemption, &code.flow.params)).await
}

fn without_pkce(params: Params) -> Params {
    params.without("code_challenge").without("code_challenge_method")
}

pub(crate) async fn pkce_absent(cx: Context<'_>) -> ProbeResult {
    const CONDITION: &str = "a login with no `code_challenge`";
    let (auth, client, control) = cx.logged_in().await?;
    let flow = auth.flow(client);
    let login = auth.authorize(&without_pkce(flow.params.clone())).await?;
    let Some(code) = login.param("code") else {
        return Ok(vec![no_code(auth, CONDITION, &["invalid_request"], &login, &control.exchange).await]);
    };
    let attempt = auth.token(client, flow.redemption(&code).without("code_verifier")).await?;
    let check = no_token(CONDITION, &[], &attempt, &control.exchange);
    let check = Check { attempt: login.first_and_last().chain([&attempt]).cloned().collect(), ..check };
    let has_secret = client.authentication.secret().is_some();
    Ok(vec![if has_secret { check.rated(Severity::Low).noting("the client has a secret") } else { check }])
}

pub(crate) async fn pkce_plain(cx: Context<'_>) -> ProbeResult {
    let ((auth, client, control), mut checks) = (cx.logged_in().await?, Vec::new());
    for (condition, method) in
        [("the PKCE method `plain`", Some("plain")), ("no PKCE method, which means `plain`", None)]
    {
        let flow = auth.flow(client);
        let params = without_pkce(flow.params.clone()).with("code_challenge", &flow.verifier);
        let params =
            method.into_iter().fold(params, |params, method| params.with("code_challenge_method", method));
        let login = auth.authorize(&params).await?;
        checks.push(match login.param("code") {
            Some(code) => {
                let attempt = auth.token(client, flow.redemption(&code)).await?;
                Check {
                    attempt: login.first_and_last().chain([&attempt]).cloned().collect(),
                    ..no_token(condition, INVALID_EITHER, &attempt, &control.exchange)
                }
            }
            None => no_code(auth, condition, &["invalid_request"], &login, &control.exchange).await,
        });
    }
    Ok(checks)
}

pub(crate) async fn pkce_wrong_verifier(cx: Context<'_>) -> ProbeResult {
    let (auth, client, control) = cx.logged_in().await?;
    let attempt = redeem_altered(auth, client, |params, _| params.with("code_verifier", &random())).await?;
    Ok(vec![no_token("a code with another verifier", INVALID_GRANT, &attempt, &control.exchange)])
}

pub(crate) async fn pkce_verifier_missing(cx: Context<'_>) -> ProbeResult {
    let (auth, client, control) = cx.logged_in().await?;
    let none = redeem_altered(auth, client, |params, _| params.without("code_verifier")).await?;
    let as_challenge = |params: Params, asked: &Params| {
        params.with("code_verifier", asked.get("code_challenge").unwrap_or_default())
    };
    let challenge = redeem_altered(auth, client, as_challenge).await?;
    let cases = [("a code with no verifier", none), ("a code with its challenge for a verifier", challenge)];
    Ok(cases
        .map(|(condition, attempt)| no_token(condition, INVALID_EITHER, &attempt, &control.exchange))
        .into())
}

pub(crate) async fn pkce_downgrade(cx: Context<'_>) -> ProbeResult {
    const CONDITION: &str = "a code that had no challenge, with a verifier";
    let (auth, client, control) = cx.logged_in().await?;
    let flow = auth.flow(client);
    let login = auth.authorize(&without_pkce(flow.params.clone())).await?;
    let Some(code) = login.param("code") else {
        let check = no_code(auth, CONDITION, &["invalid_request"], &login, &control.exchange).await;
        return Ok(vec![check.noting("no such code is issued")]);
    };
    let attempt = auth.token(client, flow.redemption(&code)).await?;
    Ok(vec![no_token(CONDITION, INVALID_EITHER, &attempt, &control.exchange)])
}

/// Makes one login that succeeds and one that fails. Returns those that reach the client, each with a label.
async fn callbacks(auth: AuthServer<'_>, state: &str) -> Result<Vec<(&'static str, Login)>, Check> {
    let (client, _) = auth.control().await?;
    let mut flow = auth.flow(client);
    flow.params = flow.params.with("state", state);
    let failing = auth.preview(&flow.params.clone().with("response_type", "made-up")).await?;
    let logins = [("a login that succeeds", auth.code(flow).await?.login), ("a login that fails", failing)];
    Ok(logins.into_iter().filter(|(_, login)| login.target().is_some()).collect())
}

pub(crate) async fn state_echo(cx: Context<'_>) -> ProbeResult {
    let state = format!("{} a+b&c=d/e?f%20#", random());
    let check = |(what, login): &(&str, Login)| {
        let (holds, observed) = match login.param("state") {
            Some(found) if found == state => (true, "it came back unchanged"),
            Some(_) => (false, "it came back changed"),
            None => (false, "it did not come back"),
        };
        let condition = format!("a `state` with reserved characters, in {what}");
        Check::passes_if(holds, condition, observed).showing(login.first_and_last())
    };
    Ok(callbacks(cx.auth_server().await?, &state).await?.iter().map(check).collect())
}

pub(crate) async fn iss_returned(cx: Context<'_>) -> ProbeResult {
    let auth = cx.auth_server().await?;
    let is_promised = auth.issuer.metadata["authorization_response_iss_parameter_supported"] == true;
    let check = |(what, login): &(&str, Login)| {
        let (holds, severity, observed) = match login.param("iss") {
            None => (false, Severity::Low, "there is none".to_owned()),
            Some(name) if name != auth.issuer.name => {
                (false, Severity::High, format!("it is `{name}`, and not the issuer"))
            }
            Some(_) if !is_promised => {
                (false, Severity::Low, "it is sent, and the metadata does not say so".to_owned())
            }
            Some(_) => (true, Severity::Low, "it is the issuer".to_owned()),
        };
        Check::passes_if(holds, format!("reading `iss` after {what}"), observed)
            .rated(severity)
            .showing(login.first_and_last())
    };
    Ok(callbacks(auth, &random()).await?.iter().map(check).collect())
}

pub(crate) async fn code_reuse(cx: Context<'_>) -> ProbeResult {
    let (auth, client, _) = cx.logged_in().await?;
    let grant = auth.grant(client).await?;
    let attempt = auth.token(client, grant.code.redemption).await?;
    Ok(vec![no_token("a code for the second time", INVALID_GRANT, &attempt, &grant.exchange)])
}

pub(crate) async fn code_binding(cx: Context<'_>) -> ProbeResult {
    let (auth, client, control) = cx.logged_in().await?;
    let other_uri = format!("{}/other", auth.callback.uri);
    let moved = redeem_altered(auth, client, |params, _| params.with("redirect_uri", &other_uri)).await?;
    let by_other = async {
        let other = auth.other_client().await?;
        let attempt = auth.token(other, auth.code(auth.flow(client)).await?.redemption).await?;
        Ok(no_token("a code from another client", INVALID_GRANT, &attempt, &control.exchange))
    };
    Ok(vec![
        by_other.await.unwrap_or_else(|stop: Check| stop),
        no_token("a code with another `redirect_uri`", INVALID_EITHER, &moved, &control.exchange)
            .rated(Severity::Low),
    ])
}

pub(crate) async fn resource_binding(cx: Context<'_>) -> ProbeResult {
    let (auth, client, control) = cx.logged_in().await?;
    let own = &cx.survey.discovery.resource_name;
    let audiences = |token: &str| Jwt::parse(token).map(|jwt| jwt.audiences());
    let attempt = redeem_altered(auth, client, |params, _| params.with("resource", FOREIGN_RESOURCE)).await?;
    let condition = "a code for this server, redeemed for another `resource`";
    let mut check = no_token(condition, &["invalid_target", "invalid_grant"], &attempt, &control.exchange);
    if let Ok(tokens) = Tokens::of(&attempt) {
        check = match audiences(&tokens.access) {
            names @ Some(_) if names != audiences(&control.tokens.access) => {
                check.noting("it has another audience than was granted")
            }
            Some(_) => check.with_verdict(Verdict::Enforced).noting("its audience stays as it was"),
            None if cx.list(&cx.credentials.bearer(&tokens.access)).await.is_served() => check
                .with_verdict(Verdict::Irregular)
                .noting("it is still good for this server, and its audience cannot be read"),
            None => check.noting("it is not for this server"),
        };
    }
    let named = audiences(&control.tokens.access).map(|names| {
        let is_own = names.iter().any(|name| name.trim_end_matches('/') == own.trim_end_matches('/'));
        let found = format!("it is {}", mcpwarrant_document::text::listed(&names, 3));
        let (verdict, observed) = match is_own {
            true => (Verdict::Enforced, &*found),
            false if names.is_empty() => (Verdict::Violated, "it has none"),
            false => (Verdict::Irregular, &*found),
        };
        Check::new(verdict, "reading a token's audience", observed).showing([&control.exchange])
    });
    Ok([check].into_iter().chain(named).collect())
}
