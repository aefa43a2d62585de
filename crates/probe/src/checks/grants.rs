//! The other grants, client secrets, refresh tokens and the token response.

use std::time::Duration;

use mcpwarrant_model::probe::Verdict;
use mcpwarrant_wire::oauth::jwt::Jwt;
use mcpwarrant_wire::oauth::{Authentication, Client, Tokens, for_refresh};
use mcpwarrant_wire::web::Params;

use super::codes::{no_code, no_token};
use super::redirects::proceeds;
use crate::answer::Answer;
use crate::issuer::Stage;
use crate::judge::{Check, Outcome, Seen};
use crate::link::Way;
use crate::run::Run;

const HOUR: u64 = 3_600;
/// Some issuers take an old refresh token for up to a minute, in case the answer was lost.
const PAUSES: [u64; 3] = [5, 28, 30];
const MADE_UP_SCOPE: &str = "made-up:scope";

pub(crate) async fn legacy_grants(run: &Run, _: &Way) -> Outcome {
    let stage = run.stage().await?;
    let client = stage.client().await?;
    let control = proceeds(stage, client).await?;
    let trip = stage.authorize(&stage.flow(client).params.with("response_type", "token")).await?;
    trip.param("access_token").into_iter().for_each(|token| stage.revoke_later(client, token));
    let implicit = no_code(
        stage,
        "`response_type=token`",
        &["unsupported_response_type", "unauthorized_client"],
        &trip,
        &control,
    )
    .await;

    let params = Params::of(&[
        ("grant_type", "password"),
        ("username", "made-up@probe.invalid"),
        ("password", "made-up"),
    ]);
    let attempt = stage.token(client, params).await?;
    let check = no_token(
        "`grant_type=password` for a made-up user",
        &["unsupported_grant_type", "unauthorized_client"],
        &attempt,
        &control,
    );
    let password = match attempt.oauth_error().as_deref() {
        Some("invalid_grant") => {
            Check { verdict: Verdict::Violated, ..check }.noting("so it checked the password")
        }
        _ => check,
    };
    Ok(vec![password, implicit])
}

pub(crate) async fn client_auth(run: &Run, _: &Way) -> Outcome {
    let stage = run.stage().await?;
    let client = match stage.given_client().filter(|client| client.authentication.secret().is_some()) {
        Some(client) => client,
        None => stage.new_client(true, "--client-id ID --client-secret-env VAR").await?,
    };
    let secret = "made-up-secret".to_owned();
    let wrong = match client.authentication {
        Authentication::ClientSecretBasic { .. } => Authentication::ClientSecretBasic { secret },
        Authentication::ClientSecretPost { .. } => Authentication::ClientSecretPost { secret },
        _ => return Err(Check::absent("the issuer gives its clients no secret")),
    };
    let own = stage.for_itself(&client).await;
    let is_machine = Tokens::of(&own).is_ok();
    let control =
        if is_machine || run.settings.oauth.is_machine { own } else { stage.grant(&client).await?.exchange };
    Tokens::of(&control).map_err(|_| Check::failed("the right secret", &control))?;
    let mut checks = Vec::new();
    for (condition, authentication) in
        [("a wrong client secret", wrong), ("no client secret", Authentication::None)]
    {
        let impostor = Client::new(&client.id, authentication);
        let attempt = match is_machine {
            true => stage.for_itself(&impostor).await,
            false => stage.token(&impostor, stage.code(stage.flow(&client)).await?.redemption).await?,
        };
        checks.push(no_token(condition, &["invalid_client"], &attempt, &control));
    }
    Ok(checks)
}

/// That of a new grant.
async fn refresh_token(stage: Stage<'_>, client: &Client) -> Result<Params, Check> {
    let token = stage
        .grant(client)
        .await?
        .tokens
        .refresh
        .ok_or_else(|| Check::absent("a login gives no refresh token"))?;
    Ok(for_refresh(&token, &stage.run.discovery.resource_name))
}

async fn plain_refresh(stage: Stage<'_>, client: &Client) -> Result<(Params, Seen), Check> {
    let params = refresh_token(stage, client).await?;
    let exchange = stage.token(client, params.clone()).await?;
    Tokens::of(&exchange).map_err(|_| Check::failed("a plain refresh", &exchange))?;
    Ok((params, exchange))
}

pub(crate) async fn refresh_rotation(run: &Run, _: &Way) -> Outcome {
    let stage = run.stage().await?;
    let (client, _) = stage.control().await?;
    if !matches!(client.authentication, Authentication::None) {
        return Err(Check::absent("the client is not a public one"));
    }
    let (old, control) = plain_refresh(stage, client).await?;
    let replay = async || {
        Ok(no_token(
            "a refresh token for the second time",
            &["invalid_grant"],
            &stage.token(client, old.clone()).await?,
            &control,
        ))
    };
    let mut check: Check = replay().await?;
    let is_rotated = Tokens::of(&control)
        .ok()
        .and_then(|tokens| tokens.refresh)
        .is_some_and(|new| Some(&*new) != old.get("refresh_token"));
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

pub(crate) async fn refresh_binding(run: &Run, _: &Way) -> Outcome {
    let stage = run.stage().await?;
    let (client, _) = stage.control().await?;
    let (_, control) = plain_refresh(stage, client).await?;
    let by_other = async {
        let attempt = stage.token(stage.other_client().await?, refresh_token(stage, client).await?).await?;
        Ok(no_token("a refresh token from another client", &["invalid_grant"], &attempt, &control))
    };
    let by_other = by_other.await.unwrap_or_else(|stop: Check| stop);

    // A scope that the issuer knows is the better test, since it may drop an unknown one for that alone.
    let granted = Tokens::of(&control)
        .ok()
        .and_then(|tokens| tokens.scopes)
        .unwrap_or_else(|| run.discovery.scopes.clone());
    let known = mcpwarrant_wire::oauth::discovery::strings(&stage.issuer.metadata["scopes_supported"]);
    let is_extra = |scope: &&String| {
        !granted.contains(scope)
            && !run.discovery.scopes.contains(scope)
            && !["openid", "offline_access"].contains(&&***scope)
    };
    let extra = known.iter().find(is_extra).map_or(MADE_UP_SCOPE, |scope| scope);
    let wider =
        refresh_token(stage, client).await?.with("scope", format!("{} {extra}", granted.join(" ")).trim());
    let attempt = stage.token(client, wider).await?;
    let mut widened =
        no_token("a refresh with a scope that was never granted", &["invalid_scope"], &attempt, &control);
    if let Ok(tokens) = Tokens::of(&attempt) {
        let claimed =
            Jwt::parse(&tokens.access).and_then(|jwt| jwt.claims["scope"].as_str().map(str::to_owned));
        let held = claimed.or(tokens.scopes.map(|scopes| scopes.join(" ")));
        widened = match held.map(|held| held.split(' ').any(|scope| scope == extra)) {
            Some(true) => widened.noting("it has that scope"),
            Some(false) => Check { verdict: Verdict::Enforced, ..widened }.noting("it lacks that scope"),
            None => Check { verdict: Verdict::Inconclusive, ..widened }.noting("its scopes cannot be read"),
        };
    }
    Ok(vec![by_other, widened])
}

pub(crate) async fn token_response_hygiene(run: &Run, _: &Way) -> Outcome {
    let stage = run.stage().await?;
    let exchange = match stage.given_client().filter(|_| run.settings.oauth.is_machine) {
        Some(client) => stage.for_itself(&client).await,
        None => stage.control().await?.1.exchange.clone(),
    };
    let tokens = Tokens::of(&exchange).map_err(|_| Check::failed("asking for a token", &exchange))?;
    let is_uncached = exchange.header("cache-control").is_some_and(|value| value.contains("no-store"));
    let caching = Check::reading(
        is_uncached,
        "reading a token response's `Cache-Control`",
        if is_uncached { "it is `no-store`" } else { "it is not `no-store`" },
    );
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
