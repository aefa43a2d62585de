//! Picks the server for a command that works on exactly one, and gets the user's consent to contact it.

use anyhow::{Result, bail};
use mcpwarrant_clients::{Resolved, resolve};
use mcpwarrant_document::text::listed;
use mcpwarrant_model::{Cause, Connection, Gap, GapKind, Redactor, ServerId};
use mcpwarrant_sandbox::confine::{Plan, Sandboxer};

use crate::facts::{Facts, listing};
use crate::output::masked_error;
use crate::{consent, files};

/// Fails if several servers are selected, or if none is and no gap explains why. `job` is the command's name.
pub(crate) fn at_most_one(facts: &Facts<'_>, job: &str) -> Result<()> {
    let setup = &facts.setup;
    if facts.selection.targets.is_empty() && setup.gaps.iter().any(|gap| gap.cause == Cause::NothingFound) {
        bail!("{job} takes one server, and no MCP config was found: name the server, for example by its URL");
    }
    let names: Vec<_> = setup.servers.iter().map(|server| &server.name).collect();
    if names.len() > 1 {
        let has_name = facts.selection.servers.len() == 1;
        let how = if has_name { "name one config as the target" } else { "choose with --server" };
        bail!("{job} takes one server, and found {}: {how}", listed(&names, 12));
    }
    if names.is_empty() && setup.gaps.iter().all(|gap| gap.kind == GapKind::Skipped) {
        bail!("{job} takes one server, and found none");
    }
    Ok(())
}

/// Returns how to start the server, and a sandbox plan if it will run in a sandbox.
pub(crate) fn start(
    facts: &Facts<'_>,
    job: &str,
    sandboxer: &Sandboxer<'_>,
) -> Result<(Resolved, Option<Plan>)> {
    at_most_one(facts, job)?;
    let Facts { setup, selection, host, .. } = facts;
    let failed = |gap: &Gap| {
        let message = files::prefix_for(gap, host) + listing::bare_reason(gap);
        masked_error(&message, &Redactor::new(&setup.secrets))
    };
    if let Some(gap) = setup.gaps.iter().find(|gap| setup.servers.is_empty() && gap.kind == GapKind::Failed) {
        return Err(failed(gap));
    }
    let server = setup.server(ServerId(0));
    if matches!(server.connection, Connection::None) {
        bail!("{job} takes a live server, and this is a saved catalog");
    }
    let is_asked = selection.connect || !selection.names_package(server);
    let mut resolved = listing::eligible(server, is_asked, facts)
        .and_then(|()| resolve(server, setup, host))
        .map_err(|gap| failed(&gap))?;
    let secrets = [&*setup.secrets, &resolved.secrets].concat();
    let plan = consent::prepare(server, &mut resolved, sandboxer, selection, &secrets)
        .map_err(|gap| failed(&gap))?;
    Ok((resolved, plan))
}
