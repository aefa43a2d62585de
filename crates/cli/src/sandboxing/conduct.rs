//! Says what the followed code of a server's tools means for its proposed profile.

use std::collections::BTreeSet;

use mcpwarrant_document::text::{listed, shorten};
use mcpwarrant_model::sandbox::{HostGrant, SandboxGrant, WEB_PORTS};
use mcpwarrant_model::{Act, ToolSummary};

/// Nobody would check a longer list before agreeing to it.
const MAX_HOSTS: usize = 20;

/// The acts that a profile may not cover, each with what that means for the user.
const NOTES: [(Act, &str); 4] = [
    (Act::FetchesAnyUrl, "only the granted hosts can be reached"),
    (Act::ContactsUnknownHost, "grant those that it needs"),
    (Act::RunsProcess, "they run in the same sandbox, and may need more"),
    (Act::WritesFiles, "of your folders, only the granted ones can be written"),
];

/// Returns the hosts that the code contacts. The code is untrusted, so it earns only public names.
pub(super) fn hosts(tools: &[ToolSummary]) -> Vec<HostGrant> {
    let grants = named_hosts(tools).into_iter().filter_map(|host| HostGrant::of(host, WEB_PORTS[1]));
    grants.filter(HostGrant::is_public_name).take(MAX_HOSTS).collect()
}

/// Says what the code does that `grants` may not cover.
pub(super) fn notes(tools: &[ToolSummary], grants: &[SandboxGrant]) -> Vec<String> {
    let is_granted = |name: &str| {
        let is_public = HostGrant::of(name, WEB_PORTS[1]).is_some_and(|host| host.is_public_name());
        grants.iter().any(|grant| match grant {
            SandboxGrant::Host(host) if host.is_for_any_host() => is_public,
            SandboxGrant::Host(host) => host.ports().iter().any(|port| host.covers(name, *port)),
            _ => false,
        })
    };
    let refused = named_hosts(tools).into_iter().filter(|host| !is_granted(host));
    let refused = Vec::from_iter(refused.map(|host| shorten(host, 80)));
    let of_hosts = (!refused.is_empty()).then(|| {
        format!("its code also contacts {}, which this profile does not grant", listed(&refused, 6))
    });
    let of_acts = NOTES.into_iter().filter_map(|(act, meaning)| {
        let names =
            Vec::from_iter(tools.iter().filter(|tool| tool.does(act)).map(|tool| shorten(&tool.name, 60)));
        (!names.is_empty()).then(|| format!("its code {} ({}); {meaning}", act.words(), listed(&names, 3)))
    });
    of_hosts.into_iter().chain(of_acts).collect()
}

fn named_hosts(tools: &[ToolSummary]) -> BTreeSet<&str> {
    tools.iter().flat_map(|tool| &tool.conduct.hosts).map(String::as_str).collect()
}
