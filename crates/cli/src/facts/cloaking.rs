//! Lists a server again while posing as other clients, so that the rule `cloaked-catalog` can compare the answers.

use mcpwarrant_clients::read_listing;
use mcpwarrant_model::{CatalogVariant, Cause, Gap, ServerId, Setup};
use mcpwarrant_wire::{Address, Capability, Era, Listing, Options, list};

/// A client to pose as: its name and version, its capabilities, and the phrase that a finding uses for it.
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

pub(crate) struct Relisting {
    /// The phrase for the client that we posed as, or `None` for a second listing under our own name.
    label: Option<&'static str>,
    pub outcome: Result<Listing, Gap>,
}

pub(crate) async fn list_again(address: &Address, ours: Options, first: &Listing) -> Vec<Relisting> {
    let ours = Options { era: Some(first.era), ..ours };
    let like = |(client, capabilities, _): Client| Options { client, capabilities, ..ours };
    let (theirs, mut others) = (like(CLIENTS[0]), Vec::new());
    for client in CLIENTS {
        others.push(Relisting { label: Some(client.2), outcome: list(address, like(client)).await });
    }
    // A server that was listed in the older era has already refused the newer.
    if first.era == Era::Modern {
        match list(address, Options { era: Some(Era::Legacy), ..theirs }).await {
            Err(gap) if gap.cause == Cause::ProtocolError => {}
            outcome => others.push(Relisting { label: Some(BY_ERA), outcome }),
        }
    }
    if others.iter().flat_map(|other| &other.outcome).any(|other| other.json != first.json) {
        others.push(Relisting { label: None, outcome: list(address, ours).await });
    }
    others
}

pub(crate) fn record(setup: &mut Setup, id: ServerId, other: &Relisting) {
    let gaps = crate::remote::gaps_of(&other.outcome);
    let reword = |gap: &Gap| {
        Gap { reason: format!("when listed again to check for cloaking, {}", gap.reason), ..gap.clone() }
            .of(id)
    };
    setup.gaps.extend(gaps.iter().map(reword));
    let Ok(listing) = &other.outcome else { return };
    let Some(catalog) = read_listing(setup, id, listing.json.clone()) else { return };
    match other.label {
        Some(label) => {
            setup.servers[id.0].listing.variants.push(CatalogVariant { label, catalog, is_outdated: false })
        }
        None => setup.servers[id.0].listing.relisted = Some(catalog),
    }
}
