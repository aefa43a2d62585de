//! Summarizes the tools and agents of a setup for a review.

use mcpwarrant_analysis::{Powers, Tool};
use mcpwarrant_model::{AgentOverview, AgentServers, Power, Server, Setup, ToolSummary};

use crate::context::{Context, Tools};
use crate::rules::trifecta_path;
use crate::{Advisories, agents, exposure, known};

const POWERS: [(Powers, Power); 6] = [
    (Powers::RUNS_CODE, Power::RunsCode),
    (Powers::WRITES_FILES, Power::Files),
    (Powers::FETCHES, Power::Fetches),
    (Powers::BROWSES, Power::Browses),
    (Powers::QUERIES.union(Powers::WRITES_SQL), Power::Queries),
    (Powers::SENDS, Power::Sends),
];

pub fn outline(setup: &Setup, advisories: &Advisories) -> AgentOverview {
    let tools = Tools::new(setup);
    let context = Context::new(setup, advisories, &tools);
    let team = |agent: &agents::Agent| AgentServers {
        name: agent.name,
        servers: agent.servers.clone(),
        path: trifecta_path(&context, agent),
    };
    AgentOverview {
        tools: setup
            .servers()
            .map(|(id, server)| context.shown(id).map(|tool| ability(tool, server)).collect())
            .collect(),
        in_production: setup.servers.iter().map(exposure::reaches_production).collect(),
        presumed: setup.servers.iter().map(|server| known::traits(server).to_vec()).collect(),
        agents: context.agents.iter().map(team).collect(),
    }
}

fn ability(tool: &Tool<'_>, server: &Server) -> ToolSummary {
    let named = |powers: Powers| {
        let has = |(bits, power): &(Powers, Power)| {
            powers.intersects(*bits) || (*power == Power::Files && tool.takes_local_path())
        };
        Vec::from_iter(POWERS.into_iter().filter(has).map(|(_, power)| power))
    };
    let powers = named(tool.powers);
    let stated = if tool.unstated_powers.is_empty() {
        powers.clone()
    } else {
        named(tool.powers - tool.unstated_powers)
    };
    let has_key =
        tool.parameters.iter().any(|parameter| parameter.name.to_lowercase().starts_with("idempotency"));
    ToolSummary {
        name: tool.name.to_owned(),
        class: tool.profile.class,
        traits: tool.profile.traits.clone(),
        stated_class: tool.profile.stated().class,
        unstated_powers: powers.iter().copied().filter(|power| !stated.contains(power)).collect(),
        powers,
        conduct: server.code.as_ref().and_then(|code| code.tools.get(tool.name)).cloned().unwrap_or_default(),
        is_idempotent: has_key || tool.hint("idempotentHint") == Some(true),
    }
}
