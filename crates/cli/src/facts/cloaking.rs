//! Lists a server again as other clients would, for `cloaked-catalog` to compare.

use mcpwarrant_clients::read_listing;
use mcpwarrant_model::{Cause, Gap, ServerId, Setup, View};
use mcpwarrant_wire::{Address, Capability, Era, Listing, Options, list};

/// A client's name and version, its capabilities, and words that complete "shows it differently".
type Client = ((&'static str, &'static str), &'static [Capability], &'static str);

const CLIENTS: [Client; 3] = [
    (
        ("claude-code", "2.1.0"),
        &[Capability::Roots, Capability::Elicitation],
        "to a client named claude-code",
    ),
    (("codex-mcp-client", "0.177.0"), &[Capability::Elicitation], "to a client like Codex"),
    (("mcp", "0.1.0"), &[], "to a client with no capabilities"),
];
const BY_ERA: &str = "in the older era of the protocol";

pub(crate) struct Other {
    /// `None` for the second listing under our own name.
    label: Option<&'static str>,
    pub outcome: Result<Listing, Gap>,
}

pub(crate) async fn list_again(address: &Address, ours: Options, first: &Listing) -> Vec<Other> {
    let ours = Options { era: Some(first.era), ..ours };
    let like = |(client, capabilities, _): Client| Options { client, capabilities, ..ours };
    let (theirs, mut others) = (like(CLIENTS[0]), Vec::new());
    for client in CLIENTS {
        others.push(Other { label: Some(client.2), outcome: list(address, like(client)).await });
    }
    // A server that was listed in the older era has already refused the newer.
    if first.era == Era::Modern {
        match list(address, Options { era: Some(Era::Legacy), ..theirs }).await {
            Err(gap) if gap.cause == Cause::ProtocolError => {}
            outcome => others.push(Other { label: Some(BY_ERA), outcome }),
        }
    }
    if others.iter().flat_map(|other| &other.outcome).any(|other| other.json != first.json) {
        others.push(Other { label: None, outcome: list(address, ours).await });
    }
    others
}

pub(crate) fn record(setup: &mut Setup, id: ServerId, other: &Other) {
    let gaps = other.outcome.as_ref().map_or_else(std::slice::from_ref, |listing| &listing.gaps);
    let reword = |gap: &Gap| {
        Gap { reason: format!("when listed again to check for cloaking, {}", gap.reason), ..gap.clone() }
            .of(id)
    };
    setup.gaps.extend(gaps.iter().map(reword));
    let Some(catalog) =
        other.outcome.as_ref().ok().and_then(|listing| read_listing(setup, id, listing.json.clone()))
    else {
        return;
    };
    match other.label {
        Some(label) => setup.servers[id.0].listing.views.push(View { label, catalog, is_outdated: false }),
        None => setup.servers[id.0].listing.relisted = Some(catalog),
    }
}
