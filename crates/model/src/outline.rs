//! Holds what the rules found out about tools and agents. A review bases its decision on it.

use crate::{Act, Class, Conduct, Power, ServerId, Trait};

#[derive(Debug, Default)]
pub struct AgentOverview {
    /// The tools that the client shows to the model. This list and the next two are indexed by [`ServerId`].
    pub tools: Vec<Vec<ToolSummary>>,
    /// Whether the server's entry points at a production system.
    pub in_production: Vec<bool>,
    /// The traits that are assumed for a well-known server whose tools were not listed.
    pub presumed: Vec<Vec<Trait>>,
    pub agents: Vec<AgentServers>,
}

#[derive(Debug)]
pub struct ToolSummary {
    pub name: String,
    pub class: Class,
    pub traits: Vec<Trait>,
    pub powers: Vec<Power>,
    pub is_idempotent: bool,
    /// The class that its definition and the policy give it.
    pub stated_class: Class,
    /// Those of its powers that only its code shows.
    pub unstated_powers: Vec<Power>,
    /// What its code does. It is empty if the code was not followed.
    pub conduct: Conduct,
}

impl ToolSummary {
    pub fn does(&self, act: Act) -> bool {
        self.conduct.acts.contains(&act)
    }
}

/// The servers of one agent, whose tools one model sees together.
#[derive(Debug)]
pub struct AgentServers {
    pub name: &'static str,
    pub servers: Vec<ServerId>,
    /// The shortest path of the lethal trifecta, as one server for each trait in [`Trait::ALL`].
    pub path: Option<[ServerId; 3]>,
}
