//! Groups servers into agents. An agent is a set of servers whose tools one model sees together.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use mcpwarrant_model::{Scope, Server, ServerId, Setup, SourceId};

/// The servers of one client in one project, or those that were named together on the command line.
pub(crate) struct Agent {
    pub name: &'static str,
    pub servers: Vec<ServerId>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Owner {
    Client(&'static str),
    CommandLine,
    /// The server is in a file that belongs to no known client.
    File(SourceId),
    /// The server is only described, as in a registry entry, and no agent uses it yet.
    Alone(ServerId),
}

fn owner(id: ServerId, server: &Server) -> Owner {
    match server.client {
        Some(client) if !client.is_agent => Owner::Alone(id),
        Some(client) => Owner::Client(client.id),
        None if server.scope == Scope::Direct => Owner::CommandLine,
        None => Owner::File(server.place.source),
    }
}

fn project(server: &Server) -> Option<&Path> {
    server.project.as_deref().filter(|_| server.client.is_some())
}

/// Servers with the same name both run if they come from different plugins.
fn plugin(server: &Server) -> Option<&str> {
    server.plugin.as_ref().map(|plugin| &*plugin.id)
}

pub(crate) fn of(setup: &Setup) -> Vec<Agent> {
    let mut by_owner: BTreeMap<Owner, BTreeMap<Option<&Path>, Vec<ServerId>>> = BTreeMap::new();
    for (id, server) in setup.servers() {
        by_owner.entry(owner(id, server)).or_default().entry(project(server)).or_default().push(id);
    }
    let mut agents = Vec::new();
    for mut by_project in by_owner.into_values() {
        // The user's and the system's servers are there in every project.
        let everywhere = by_project.remove(&None).unwrap_or_default();
        let managed: Vec<_> = everywhere.iter().filter(|id| is_managed(setup, **id)).collect();
        if !managed.is_empty() {
            agents.extend(merge(setup, managed.into_iter()));
            continue;
        }
        // A user's private entry for a project takes precedence over the project's own file.
        let is_shared = |id: &ServerId| setup.server(*id).scope == Scope::Project;
        by_project.values_mut().for_each(|own| own.sort_by_key(is_shared));
        let is_in_project = by_project.values().flatten().any(is_shared);
        let own = by_project.values().map(Vec::as_slice).chain((!is_in_project).then_some(&[][..]));
        agents.extend(own.filter_map(|own| merge(setup, own.iter().chain(&everywhere))));
    }
    agents
}

/// Returns each entry that its client ignores, paired with the different entry that it uses instead.
pub fn replaced(setup: &Setup) -> Vec<(ServerId, ServerId)> {
    let agents = of(setup);
    let used: HashSet<_> = agents.iter().flat_map(|agent| &agent.servers).collect();
    let texts = |server: &'_ Server| {
        server.connection.words().iter().map(|word| word.text.clone()).collect::<Vec<_>>()
    };
    let winner = |(id, server): (ServerId, &Server)| {
        let mut rivals =
            setup.servers().filter(|(other, rival)| used.contains(other) && rival.client == server.client);
        let (other, _) = rivals.find(|(other, rival)| {
            is_managed(setup, *other) || (rival.name == server.name && texts(rival) != texts(server))
        })?;
        Some((id, other))
    };
    setup.servers().filter(|(id, server)| !used.contains(id) && !server.disabled).filter_map(winner).collect()
}

/// Whether the server is in `managed-mcp.json`. Claude Code then reads no other config.
fn is_managed(setup: &Setup, id: ServerId) -> bool {
    let path = setup.source(setup.server(id).place.source).origin.path();
    setup.server(id).scope == Scope::System && path.is_some_and(|path| path.ends_with("managed-mcp.json"))
}

/// Makes an agent from `ids`. If several entries of a client share a name, the first, most local one counts.
fn merge<'a>(setup: &Setup, ids: impl Iterator<Item = &'a ServerId>) -> Option<Agent> {
    let mut names = HashSet::new();
    let mut counts = |server: &'_ Server| {
        (names.insert((server.name.clone(), plugin(server).map(str::to_owned))) || server.client.is_none())
            && !server.disabled
    };
    let servers: Vec<_> = ids.copied().filter(|id| counts(setup.server(*id))).collect();
    let client = setup.server(*servers.first()?).client;
    Some(Agent { name: client.map_or("the agent", |client| client.name), servers })
}

/// Whether some agent has both servers.
pub(crate) fn are_together(setup: &Setup, left: ServerId, right: ServerId) -> bool {
    let (one, other) = (setup.server(left), setup.server(right));
    let in_one_project = project(one).zip(project(other)).is_none_or(|(left, right)| left == right);
    let one_replaces_other = one.client.is_some() && one.name == other.name && plugin(one) == plugin(other);
    let both_run = !one.disabled && !other.disabled && !one_replaces_other;
    left == right || (owner(left, one) == owner(right, other) && in_one_project && both_run)
}
