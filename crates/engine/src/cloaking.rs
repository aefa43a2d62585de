//! Lists a server again as other clients would, for `cloaked-catalog` to compare.

use mcpwarrant_config::read_listing;
use mcpwarrant_model::{Cause, Gap, ServerId, Setup, View};
use mcpwarrant_wire::{Address, Era, Listing, Options, list};

const COMMON_CLIENT: (&str, &str) = ("claude-code", "2.1.0");
const BY_NAME: &str = "to a client named claude-code";
const BY_ERA: &str = "in the older era of the protocol";

pub(crate) struct Other {
    /// `None` for the second listing under our own name.
    label: Option<&'static str>,
    pub outcome: Result<Listing, Gap>,
}

pub(crate) async fn list_again(address: &Address, ours: Options, first: &Listing) -> Vec<Other> {
    let ours = Options { era: Some(first.era), ..ours };
    let theirs = Options { client: COMMON_CLIENT, ..ours };
    let mut others = vec![Other { label: Some(BY_NAME), outcome: list(address, theirs).await }];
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
        Some(label) => setup.servers[id.0].views.push(View { label, catalog }),
        None => setup.servers[id.0].relisted = Some(catalog),
    }
}
