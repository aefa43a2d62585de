//! The one server of a job that takes only one, once the user has agreed to contact it.

use mcpwarrant_clients::{Resolved, resolve};
use mcpwarrant_document::text::listed;
use mcpwarrant_model::{Cause, Connection, Gap, GapKind, Redactor, ServerId};

use crate::confine::{Plan, Walls};
use crate::examination::Examination;
use crate::{Error, Operator, connect, consent};

/// `Ok` with no server means that a gap says why there is none.
pub(crate) fn at_most_one(examination: &Examination<'_>, job: &str) -> Result<(), Error> {
    let setup = &examination.setup;
    if examination.selection.targets.is_empty()
        && setup.gaps.iter().any(|gap| gap.cause == Cause::NothingFound)
    {
        return Err(Error::usage(&format!(
            "{job} takes one server, and no MCP config was found: name it, as by its URL"
        )));
    }
    let names: Vec<_> = setup.servers.iter().map(|server| &server.name).collect();
    if names.len() > 1 {
        let how = if examination.selection.servers.len() == 1 {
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
    examination: &mut Examination<'_>,
    job: &str,
    walls: &Walls<'_>,
    operator: &dyn Operator,
) -> Result<(Resolved, Option<Plan>), Error> {
    at_most_one(examination, job)?;
    let Examination { setup, selection, host, .. } = &*examination;
    let failed = |gap: &Gap| {
        let reason = gap.reason.trim_start_matches("tools ").trim_start_matches("not listed: ");
        let file = gap
            .file
            .as_ref()
            .map(|path| format!("{}: ", crate::records::shown(path, host)))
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
    let is_asked = selection.connect || !connect::is_package(server, selection);
    let mut resolved = connect::eligible(server, is_asked, examination)
        .and_then(|()| resolve(server, setup, host))
        .map_err(|gap| failed(&gap))?;
    let secrets = [&*setup.secrets, &resolved.secrets].concat();
    let plan =
        consent::prepare(server, &mut resolved, walls, &secrets, operator).map_err(|gap| failed(&gap))?;
    examination.setup.secrets.extend(resolved.secrets.iter().cloned());
    Ok((resolved, plan))
}
