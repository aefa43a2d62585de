//! Loads the probe plan, adds what the flags say, and gets a token for each actor (each test user).

use std::path::Path;

use anyhow::{Result, anyhow};
use mcpwarrant_clients::Host;
use mcpwarrant_model::{Gap, Origin, Source, SourceId};
use mcpwarrant_probe::Settings;
use mcpwarrant_probe::plan::{Actor, Kind, Plan, PlanError};
use url::Url;

use super::ProbeOptions;
use crate::credentials::{self, secret_in};
use crate::facts::Facts;
use crate::files::{self, read_named};
use crate::selection::Selection;

/// Parses a plan, and marks the tools of `--safe-tool` as safe.
pub(super) fn parse(text: &str, path: &Path, options: &ProbeOptions, host: &Host) -> Result<Plan> {
    let checked = Plan::parse(text).and_then(|mut plan| {
        options.accounts.safe_tools.iter().for_each(|name| plan.mark_safe(name));
        plan.check_calls().map(|()| plan)
    });
    checked.map_err(|PlanError(at, what)| {
        let line = mcpwarrant_document::Position::START.advance(text, at).line;
        anyhow!("{}, line {line}: {what}", files::shown(path, host))
    })
}

/// Returns the plan of `--plan` or of the flags alone, and the plan's file so that findings can point into it.
pub(super) fn load(options: &ProbeOptions, facts: &mut Facts<'_>) -> Result<(Plan, Option<SourceId>)> {
    let host = facts.host;
    let Some(path) = &options.plan else {
        let mut plan = parse("", Path::new(""), options, host)?;
        if let Some(other) = options.accounts.other_user() {
            plan.actors = vec![Actor::named(first_name(facts.selection, &other), None, None), other];
        }
        return Ok((plan, None));
    };
    let text = read_named(path, host)?;
    let plan = parse(&text, path, options, host)?;
    let source = Source { origin: Origin::File(host.absolute(path)), text, root: None };
    Ok((plan, Some(facts.setup.add_source(source))))
}

pub(super) fn first_name<'a>(selection: &'a Selection, other: &Actor) -> &'a str {
    let is_usable =
        |name: &&str| *name != other.name() && Actor::named(name, None, None).kind() == Kind::User;
    selection.actor.as_deref().filter(is_usable).unwrap_or("user A")
}

/// Gives each actor its token. Returns the first user's token, unless `--token-env` or `--as` chose the main user.
pub(super) async fn load_tokens(
    settings: &mut Settings,
    url: &Url,
    selection: &Selection,
    host: &Host,
) -> Result<Option<String>, Gap> {
    let unusable = |error: anyhow::Error| Gap::failed(mcpwarrant_model::Cause::NeedsLogin, error.to_string());
    for actor in &mut settings.plan.actors {
        let what = format!("the token variable of `{}`", actor.name());
        actor.token = secret_in(actor.token_env.as_deref(), &what, host).map_err(unusable)?;
        // A dry run sends nothing, and renewing a login would send a request.
        if let Some(login) = actor.login.as_ref().filter(|_| !settings.is_dry_run) {
            let named = Selection { actor: Some(login.clone()), ..selection.clone() };
            let bearer = credentials::bearer(url.as_str(), &[], None, &named, host).await?;
            settings.secrets.extend(bearer.iter().flat_map(|bearer| bearer.secrets.clone()));
            actor.token = bearer.map(|bearer| bearer.login.access_token);
        }
        settings.secrets.extend(actor.token.clone());
    }
    let token_of = |kind| settings.plan.first_of(kind).and_then(|actor| actor.token.clone());
    let (first, expired, narrow) = (token_of(Kind::User), token_of(Kind::Expired), token_of(Kind::Narrow));
    settings.tokens.expired = settings.tokens.expired.take().or(expired);
    settings.tokens.narrow = settings.tokens.narrow.take().or(narrow);
    Ok(first.filter(|_| selection.token_variable.is_none() && selection.actor.is_none()))
}
