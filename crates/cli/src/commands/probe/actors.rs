//! The plan of a run: that of a file, what flags add to it, and each actor's token.

use std::path::Path;

use mcpwarrant_clients::Host;
use mcpwarrant_model::{Gap, Origin, Source, SourceId};
use mcpwarrant_probe::Settings;
use mcpwarrant_probe::plan::{Actor, Kind, Mistake, Plan};
use url::Url;

use super::ProbeOptions;
use crate::credentials;
use crate::error::{Error, secret_in};
use crate::facts::Facts;
use crate::selection::Selection;

pub(super) fn read(path: &Path, host: &Host) -> Result<String, Error> {
    let bytes = mcpwarrant_clients::read_any(&host.absolute(path));
    let bytes = bytes.map_err(|gap| Error::usage(&format!("{}: {}", path.display(), gap.reason)))?;
    Ok(mcpwarrant_document::text_of(&bytes))
}

/// With the tools that flags mark as safe.
pub(super) fn parse(text: &str, path: &Path, options: &ProbeOptions, host: &Host) -> Result<Plan, Error> {
    let checked = Plan::parse(text).and_then(|mut plan| {
        options.safe_tools.iter().for_each(|name| plan.mark_safe(name));
        plan.check_calls().map(|()| plan)
    });
    checked.map_err(|Mistake(at, what)| {
        let line = text[..text.floor_char_boundary(at)].matches('\n').count() + 1;
        Error::usage(&format!("{}, line {line}: {what}", crate::files::shown(path, host)))
    })
}

/// The plan of `--plan`, or of flags alone. Findings can point into its file.
pub(super) fn load(options: &ProbeOptions, facts: &mut Facts<'_>) -> Result<(Plan, Option<SourceId>), Error> {
    let host = facts.host;
    let Some(path) = &options.plan else {
        let mut plan = parse("", Path::new(""), options, host)?;
        if let Some(other) = options.other_user() {
            plan.actors = vec![Actor::named(first_name(facts.selection, &other), None, None), other];
        }
        return Ok((plan, None));
    };
    let text = read(path, host)?;
    let plan = parse(&text, path, options, host)?;
    Ok((
        plan,
        Some(facts.setup.add_source(Source { origin: Origin::File(host.absolute(path)), text, root: None })),
    ))
}

pub(super) fn first_name<'a>(selection: &'a Selection, other: &Actor) -> &'a str {
    selection
        .actor
        .as_deref()
        .filter(|name| *name != other.name() && Actor::named(name, None, None).kind() == Kind::User)
        .unwrap_or("user A")
}

/// Gives each actor its token. Returns that of the first user, unless flags have named the one who asks.
pub(super) async fn admit(
    settings: &mut Settings,
    url: &Url,
    selection: &Selection,
    host: &Host,
) -> Result<Option<String>, Gap> {
    let unusable = |error: Error| Gap::failed(mcpwarrant_model::Cause::NeedsLogin, error.to_string());
    for actor in &mut settings.plan.actors {
        let what = format!("the token variable of `{}`", actor.name());
        actor.token = secret_in(actor.token_env.as_deref(), &what, host).map_err(unusable)?;
        // Renewing a login is a request too.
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
