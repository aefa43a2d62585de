//! The one server of a job that takes only one, once the user has agreed to contact it.

use mcpwarrant_clients::{Resolved, resolve};
use mcpwarrant_document::text::listed;
use mcpwarrant_model::{Cause, Connection, Gap, GapKind, Redactor, ServerId};
use mcpwarrant_sandbox::confine::{Plan, Walls};

use crate::consent;
use crate::error::Error;
use crate::facts::{Facts, listing};
use crate::terminal::Terminal;

/// `Ok` with no server means that a gap says why there is none.
pub(crate) fn at_most_one(facts: &Facts<'_>, job: &str) -> Result<(), Error> {
    let setup = &facts.setup;
    if facts.selection.targets.is_empty() && setup.gaps.iter().any(|gap| gap.cause == Cause::NothingFound) {
        return Err(Error::usage(&format!(
            "{job} takes one server, and no MCP config was found: name it, as by its URL"
        )));
    }
    let names: Vec<_> = setup.servers.iter().map(|server| &server.name).collect();
    if names.len() > 1 {
        let how = if facts.selection.servers.len() == 1 {
            "name one config as the target"
        } else {
            "choose with --server"
        };
        return Err(Error::usage(&format!(
            "{job} takes one server, and found {}: {how}",
            listed(&names, 12)
        )));
    }
    if names.is_empty() && setup.gaps.iter().all(|gap| gap.kind == GapKind::Skipped) {
        return Err(Error::usage(&format!("{job} takes one server, and found none")));
    }
    Ok(())
}

/// How to start it, and its plan if it is to be confined.
pub(crate) fn start(
    facts: &Facts<'_>,
    job: &str,
    walls: &Walls<'_>,
    terminal: &Terminal,
) -> Result<(Resolved, Option<Plan>), Error> {
    at_most_one(facts, job)?;
    let Facts { setup, selection, host, .. } = facts;
    let failed = |gap: &Gap| {
        let reason = gap.reason.trim_start_matches("tools ").trim_start_matches("not listed: ");
        let file = gap
            .file
            .as_ref()
            .map(|path| format!("{}: ", crate::files::shown(path, host)))
            .unwrap_or_default();
        Error::Usage(Redactor::new(&setup.secrets).clean(&format!("{file}{reason}")))
    };
    if let Some(gap) = setup.gaps.iter().find(|gap| setup.servers.is_empty() && gap.kind == GapKind::Failed) {
        return Err(failed(gap));
    }
    let server = setup.server(ServerId(0));
    if matches!(server.connection, Connection::None) {
        return Err(Error::usage(&format!("{job} takes a live server, and this is a saved catalog")));
    }
    let is_asked = selection.connect || !selection.names_package(server);
    let mut resolved = listing::eligible(server, is_asked, facts)
        .and_then(|()| resolve(server, setup, host))
        .map_err(|gap| failed(&gap))?;
    let secrets = [&*setup.secrets, &resolved.secrets].concat();
    let plan = consent::prepare(server, &mut resolved, walls, selection, &secrets, terminal)
        .map_err(|gap| failed(&gap))?;
    Ok((resolved, plan))
}
