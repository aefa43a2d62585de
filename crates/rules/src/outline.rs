//! Summarizes the tools and agents of a setup for a review.

use mcpwarrant_analysis::{Powers, Tool};
use mcpwarrant_model::{AgentOverview, AgentServers, Power, Setup, ToolSummary};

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
        tools: setup.servers().map(|(id, _)| context.shown(id).map(ability).collect()).collect(),
        in_production: setup.servers.iter().map(exposure::reaches_production).collect(),
        presumed: setup.servers.iter().map(|server| known::traits(server).to_vec()).collect(),
        agents: context.agents.iter().map(team).collect(),
    }
}

fn ability(tool: &Tool<'_>) -> ToolSummary {
    let has = |(bits, power): &(Powers, Power)| {
        tool.powers.intersects(*bits) || (*power == Power::Files && tool.takes_local_path())
    };
    let has_key =
        tool.parameters.iter().any(|parameter| parameter.name.to_lowercase().starts_with("idempotency"));
    ToolSummary {
        name: tool.name.to_owned(),
        class: tool.profile.class,
        traits: tool.profile.traits.clone(),
        powers: POWERS.into_iter().filter(has).map(|(_, power)| power).collect(),
        is_idempotent: has_key || tool.hint("idempotentHint") == Some(true),
    }
}
