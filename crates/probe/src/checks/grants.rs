//! Probes the legacy grants, client secrets, refresh tokens and the token response.

use std::time::Duration;

use mcpwarrant_model::probe::Verdict;
use mcpwarrant_wire::oauth::jwt::Jwt;
use mcpwarrant_wire::oauth::{Authentication, Client, Tokens, for_refresh};
use mcpwarrant_wire::web::Params;

use super::codes::{no_code, no_token};
use super::redirects::valid_request;
use crate::answer::Answer;
use crate::context::Context;
use crate::issuer::AuthServer;
use crate::judge::{Check, ExchangeRef, ProbeResult};

const HOUR: u64 = 3_600;
/// The seconds to wait between replays. Some issuers accept an old refresh token for a minute, in case of a lost
/// answer.
const PAUSES: [u64; 3] = [5, 28, 30];
const MADE_UP_SCOPE: &str = "made-up:scope";

pub(crate) async fn legacy_grants(cx: Context<'_>) -> ProbeResult {
    let auth = cx.auth_server().await?;
    let client = auth.client().await?;
    let control = valid_request(auth, client).await?;
    let login = auth.authorize(&auth.flow(client).params.with("response_type", "token")).await?;
    login.param("access_token").into_iter().for_each(|token| auth.revoke_later(client, token));
    let errors = ["unsupported_response_type", "unauthorized_client"];
    let implicit = no_code(auth, "`response_type=token`", &errors, &login, &control).await;

    let params = Params::of(&[
        ("grant_type", "password"),
        ("username", "made-up@probe.invalid"),
        ("password", "made-up"),
    ]);
    let attempt = auth.token(client, params).await?;
    let errors = ["unsupported_grant_type", "unauthorized_client"];
    let check = no_token("`grant_type=password` for a made-up user", &errors, &attempt, &control);
    let password = match attempt.oauth_error().as_deref() {
        Some("invalid_grant") => check.with_verdict(Verdict::Violated).noting("so it checked the password"),
        _ => check,
    };
    Ok(vec![password, implicit])
}

pub(crate) async fn client_auth(cx: Context<'_>) -> ProbeResult {
    let auth = cx.auth_server().await?;
    let client = match auth.given_client().filter(|client| client.authentication.secret().is_some()) {
        Some(client) => client,
        None => auth.new_client(true, "--client-id ID --client-secret-env VAR").await?,
    };
    let secret = "made-up-secret".to_owned();
    let wrong = match client.authentication {
        Authentication::ClientSecretBasic { .. } => Authentication::ClientSecretBasic { secret },
        Authentication::ClientSecretPost { .. } => Authentication::ClientSecretPost { secret },
        _ => return Err(Check::not_applicable("the issuer gives its clients no secret")),
    };
    let own = auth.client_credentials(&client).await;
    let is_machine = Tokens::of(&own).is_ok();
    let control =
        if is_machine || cx.settings.oauth.is_machine { own } else { auth.grant(&client).await?.exchange };
    Tokens::of(&control).map_err(|_| Check::failed("a request with the right secret", &control))?;
    let mut checks = Vec::new();
    for (condition, authentication) in
        [("a wrong client secret", wrong), ("no client secret", Authentication::None)]
    {
        let impostor = Client::new(&client.id, authentication);
        let attempt = match is_machine {
            true => auth.client_credentials(&impostor).await,
            false => auth.token(&impostor, auth.code(auth.flow(&client)).await?.redemption).await?,
        };
        checks.push(no_token(condition, &["invalid_client"], &attempt, &control));
    }
    Ok(checks)
}

/// Logs in again, and returns the request that uses the new refresh token.
async fn refresh_token(auth: AuthServer<'_>, client: &Client) -> Result<Params, Check> {
    let token = auth.grant(client).await?.tokens.refresh;
    let token = token.ok_or_else(|| Check::not_applicable("a login gives no refresh token"))?;
    Ok(for_refresh(&token, &auth.discovery.resource_name))
}

async fn plain_refresh(auth: AuthServer<'_>, client: &Client) -> Result<(Params, ExchangeRef), Check> {
    let params = refresh_token(auth, client).await?;
    let exchange = auth.token(client, params.clone()).await?;
    Tokens::of(&exchange).map_err(|_| Check::failed("an unaltered refresh", &exchange))?;
    Ok((params, exchange))
}

pub(crate) async fn refresh_rotation(cx: Context<'_>) -> ProbeResult {
    let (auth, client, _) = cx.logged_in().await?;
    if !matches!(client.authentication, Authentication::None) {
        return Err(Check::not_applicable("the client is not a public one"));
    }
    let (old, control) = plain_refresh(auth, client).await?;
    let replay = async || {
        let attempt = auth.token(client, old.clone()).await?;
        Ok(no_token("a refresh token for the second time", &["invalid_grant"], &attempt, &control))
    };
    let mut check: Check = replay().await?;
    let new = Tokens::of(&control).ok().and_then(|tokens| tokens.refresh);
    let is_rotated = new.is_some_and(|new| Some(&*new) != old.get("refresh_token"));
    let mut waited = 0;
    for pause in PAUSES {
        if check.is_violated() && is_rotated {
            tokio::time::sleep(Duration::from_secs(pause)).await;
            waited += pause;
            check = replay().await?.noting(&format!("that was after {waited} s; at once, it was taken"));
        }
    }
    Ok(vec![check])
}

pub(crate) async fn refresh_binding(cx: Context<'_>) -> ProbeResult {
    let (auth, client, _) = cx.logged_in().await?;
    let (_, control) = plain_refresh(auth, client).await?;
    let by_other = async {
        let attempt = auth.token(auth.other_client().await?, refresh_token(auth, client).await?).await?;
        Ok(no_token("a refresh token from another client", &["invalid_grant"], &attempt, &control))
    };
    let by_other = by_other.await.unwrap_or_else(|stop: Check| stop);

    // A scope that the issuer knows is the better test, since it may drop an unknown one for that alone.
    let granted = Tokens::of(&control).ok().and_then(|tokens| tokens.scopes);
    let granted = granted.unwrap_or_else(|| cx.survey.discovery.scopes.clone());
    let known = mcpwarrant_wire::oauth::discovery::strings(&auth.issuer.metadata["scopes_supported"]);
    let is_extra = |scope: &&String| {
        !granted.contains(scope)
            && !cx.survey.discovery.scopes.contains(scope)
            && !["openid", "offline_access"].contains(&&***scope)
    };
    let extra = known.iter().find(is_extra).map_or(MADE_UP_SCOPE, |scope| scope);
    let wider =
        refresh_token(auth, client).await?.with("scope", format!("{} {extra}", granted.join(" ")).trim());
    let attempt = auth.token(client, wider).await?;
    let mut widened =
        no_token("a refresh with a scope that was never granted", &["invalid_scope"], &attempt, &control);
    if let Ok(tokens) = Tokens::of(&attempt) {
        let claimed =
            Jwt::parse(&tokens.access).and_then(|jwt| jwt.claims["scope"].as_str().map(str::to_owned));
        let held = claimed.or(tokens.scopes.map(|scopes| scopes.join(" ")));
        widened = match held.map(|held| held.split(' ').any(|scope| scope == extra)) {
            Some(true) => widened.noting("it has that scope"),
            Some(false) => widened.with_verdict(Verdict::Enforced).noting("it lacks that scope"),
            None => widened.with_verdict(Verdict::Inconclusive).noting("its scopes cannot be read"),
        };
    }
    Ok(vec![by_other, widened])
}

pub(crate) async fn token_response_hygiene(cx: Context<'_>) -> ProbeResult {
    let auth = cx.auth_server().await?;
    let exchange = match auth.machine_client() {
        Some(client) => auth.client_credentials(&client).await,
        None => auth.control().await?.1.exchange.clone(),
    };
    let tokens = Tokens::of(&exchange).map_err(|_| Check::failed("asking for a token", &exchange))?;
    let is_uncached = exchange.header("cache-control").is_some_and(|value| value.contains("no-store"));
    let observed = if is_uncached { "it is `no-store`" } else { "it is not `no-store`" };
    let caching = Check::passes_if(is_uncached, "reading a token response's `Cache-Control`", observed);
    let life = tokens.life.or_else(|| Jwt::parse(&tokens.access)?.time_left()?.try_into().ok());
    let verdict = match life {
        Some(..=HOUR) => Verdict::Enforced,
        Some(life) if life <= 24 * HOUR => Verdict::Irregular,
        _ => Verdict::Violated,
    };
    let observed =
        life.map_or("it has no stated end".to_owned(), |life| format!("it is {} minutes", life / 60));
    Ok([caching, Check::new(verdict, "reading a token's life", observed)]
        .map(|check| check.showing([&exchange]))
        .into())
}
