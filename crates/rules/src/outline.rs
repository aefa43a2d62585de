//! Hands what is known of tools and agents on to a review.

use mcpwarrant_model::{Ability, Outline, Power, Setup, Team};

use crate::rules::trifecta_path;
use crate::survey::Survey;
use crate::tools::{Powers, Role, Tool, are_remote};
use crate::{Advisories, Subject, agents, known, stakes};

const POWERS: [(Powers, Power); 6] = [
    (Powers::RUNS_CODE, Power::RunsCode),
    (Powers::WRITES_FILES, Power::Files),
    (Powers::FETCHES, Power::Fetches),
    (Powers::BROWSES, Power::Browses),
    (Powers::QUERIES.union(Powers::WRITES_SQL), Power::Queries),
    (Powers::SENDS, Power::Sends),
];

pub fn outline(setup: &Setup, advisories: &Advisories) -> Outline {
    let survey = Survey::new(setup);
    let subject =
        Subject { setup, advisories, survey: &survey, agents: agents::of(setup), verdicts: Vec::new() };
    let team = |agent: &agents::Agent| Team {
        name: agent.name,
        servers: agent.servers.clone(),
        path: trifecta_path(&subject, agent),
    };
    Outline {
        tools: setup.servers().map(|(id, _)| survey.shown(id).map(ability).collect()).collect(),
        in_production: setup.servers.iter().map(stakes::reaches_production).collect(),
        presumed: setup.servers.iter().map(|server| known::traits(server).to_vec()).collect(),
        agents: subject.agents.iter().map(team).collect(),
    }
}

fn ability(tool: &Tool<'_>) -> Ability {
    let takes_a_path =
        tool.parameters.iter().any(|parameter| parameter.role == Role::Path) && !are_remote(&tool.parameters);
    let has = |(bits, power): &(Powers, Power)| {
        tool.powers.intersects(*bits) || (*power == Power::Files && takes_a_path)
    };
    let has_key =
        tool.parameters.iter().any(|parameter| parameter.name.to_lowercase().starts_with("idempotency"));
    Ability {
        name: tool.name.to_owned(),
        class: tool.profile.class,
        traits: tool.profile.traits.clone(),
        powers: POWERS.into_iter().filter(has).map(|(_, power)| power).collect(),
        is_idempotent: has_key || tool.hint("idempotentHint") == Some(true),
    }
}
