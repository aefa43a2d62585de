//! Tells which tools have a power through a flaw that a source rule reports, so that one cause stays one finding.

use mcpwarrant_analysis::{Powers, Tool};
use mcpwarrant_model::{Act, Server, Severity};

/// Whether a source rule's finding on `act` says all that there is to say about that power of `tool`.
/// A low finding does not stand for a power that the definition states.
pub(crate) fn is_reported(server: &Server, tool: &Tool<'_>, act: Act) -> bool {
    let severity = server.code.as_ref().and_then(|code| code.flaws.get(tool.name)?.get(&act));
    severity.is_some_and(|severity| *severity >= Severity::Medium || is_unstated(tool, act))
}

/// Whether `tool` has the power of `act` only through a reported flaw.
pub(crate) fn is_only_flaw(server: &Server, tool: &Tool<'_>, act: Act) -> bool {
    is_unstated(tool, act) && is_reported(server, tool, act)
}

fn is_unstated(tool: &Tool<'_>, act: Act) -> bool {
    match act {
        Act::RunsAnyCommand => tool.unstated_powers.contains(Powers::RUNS_CODE),
        Act::FetchesAnyUrl => tool.unstated_powers.contains(Powers::FETCHES),
        _ => false,
    }
}
