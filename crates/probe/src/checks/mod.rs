//! The probes themselves. Each entry of `table` names one function here, which sends requests and judges the answers.

pub(crate) mod access;
pub(crate) mod arguments;
pub(crate) mod browser;
pub(crate) mod codes;
pub(crate) mod disclosure;
pub(crate) mod discovery;
mod forgery;
pub(crate) mod grants;
mod guarded;
pub(crate) mod identity;
pub(crate) mod inputs;
pub(crate) mod messages;
pub(crate) mod outbound;
pub(crate) mod paths;
pub(crate) mod proxy;
pub(crate) mod redirects;
pub(crate) mod sessions;
pub(crate) mod subscriptions;
pub(crate) mod tasks;
pub(crate) mod tenants;
pub(crate) mod tokens;
pub(crate) mod transport;

use mcpwarrant_wire::oauth::discovery::at;

use crate::context::Context;
use crate::judge::{Check, ProbeResult};
use crate::target::ProtocolVariant;

/// Names under `.invalid` never resolve, and are never contacted.
const FOREIGN_HOST: &str = "probe.invalid";
const FOREIGN_ORIGIN: &str = "https://probe.invalid";
const FOREIGN_RESOURCE: &str = "https://probe.invalid/mcp";

/// Returns `checks`, or `reason` if the probe found nothing to try.
fn unless_empty(checks: Vec<Check>, reason: Check) -> ProbeResult {
    if checks.is_empty() { Err(reason) } else { Ok(checks) }
}

/// Returns the usual HTTP+SSE endpoint of revision 2024-11-05, unless the server is already probed over HTTP+SSE.
fn old_endpoint(cx: Context<'_>) -> Option<ProtocolVariant> {
    let folder = cx.target.url.path().trim_end_matches('/').rsplit_once('/').map_or("", |(folder, _)| folder);
    let url = at(&cx.target.url, &format!("{folder}/sse"));
    Some(ProtocolVariant { is_sse: true, url, ..cx.target.variant("2024-11-05") })
        .filter(|_| cx.survey.variants.iter().all(|known| !known.is_sse))
}
