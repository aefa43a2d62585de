//! An agent is as good as its worst server, and may be worse: servers that are each sound can form the trifecta.

use mcpwarrant_document::text::listed;
use mcpwarrant_model::review::{AgentReview, Decision, FlowNode, Ground, Review, Row};
use mcpwarrant_model::{Finding, Outline, Redactor, RuleId, ServerId, Severity, Team, Trait};

pub fn blocks_an_agent(finding: &Finding) -> bool {
    finding.rule.id == RuleId::LETHAL_TRIFECTA
        && finding.severity >= Severity::High
        && finding.accepted.is_none()
}

/// Approving a server on the path of `trifecta` would approve that too.
pub fn block_for_agent(review: &mut Review, trifecta: &Finding, redactor: &Redactor) {
    if review.decision != Decision::Block {
        let (row, remedy) = (Row::OtherHarm, redactor.clean(&trifecta.fix));
        (review.row, review.decision, review.smallest_change) = (row, row.decision(), Some(remedy.clone()));
        review.guard_policy.clear();
        review.grounds.insert(0, Ground { row, text: redactor.clean(&trifecta.message), remedy });
    }
}

pub fn weigh_agent(
    team: &Team,
    outline: &Outline,
    reviews: &[Review],
    findings: &[Finding],
    redactor: &Redactor,
) -> AgentReview {
    let own: Vec<_> =
        reviews.iter().filter(|review| team.servers.contains(&ServerId(review.index))).collect();
    let worst = own.iter().map(|review| review.decision).max().unwrap_or(Decision::Approve);
    let is_own = |finding: &&Finding| {
        finding.rule.id == RuleId::LETHAL_TRIFECTA
            && finding.server.is_some()
            && finding.server == team.path.map(|[.., exit]| exit)
    };
    let trifecta = findings.iter().find(is_own);
    let by_itself = trifecta
        .map(|finding| if blocks_an_agent(finding) { Decision::Block } else { Decision::ApproveWithFixes });
    let deciding: Vec<_> =
        own.iter().filter(|review| review.decision == worst).map(|review| &*review.server).collect();
    let reason = match trifecta {
        Some(finding) if by_itself >= Some(worst) => finding.message.clone(),
        Some(finding) => format!("as for {}; also, {}", listed(&deciding, 4), finding.message),
        None if worst == Decision::Approve => {
            "each server is approved, and together they form no lethal trifecta".to_owned()
        }
        None => format!("as for {}", listed(&deciding, 4)),
    };
    let node = |(place, leg): (usize, Trait), review: &Review| {
        let tools: Vec<_> = outline.tools[review.index]
            .iter()
            .filter(|tool| tool.traits.contains(&leg))
            .map(|tool| redactor.clean(&tool.name))
            .collect();
        let is_on_path = team.path.is_some_and(|path| path[place].0 == review.index);
        (!tools.is_empty() || outline.presumed[review.index].contains(&leg)).then(|| FlowNode {
            leg,
            server: review.server.clone(),
            tools,
            is_on_path,
        })
    };
    let legs = Trait::ALL.into_iter().enumerate();
    let flow: Vec<_> = legs.flat_map(|leg| own.iter().filter_map(move |review| node(leg, review))).collect();
    // The finding lists every tool to hide, which can be too long for a summary.
    let is_complete = own.len() == team.servers.len();
    let remedy = trifecta.map(|found| {
        if found.fix.len() > 200 && is_complete { move_servers(&flow) } else { found.fix.clone() }
    });
    AgentReview {
        name: team.name,
        rehearsal: None,
        servers: own.iter().map(|review| review.server.clone()).collect(),
        decision: worst.max(by_itself.unwrap_or(worst)),
        reason: redactor.clean(&reason),
        remedy: remedy.map(|remedy| redactor.clean(&remedy)),
        flow,
    }
}

/// Names the fewest servers whose removal takes one leg of the trifecta away.
fn move_servers(flow: &[FlowNode]) -> String {
    let servers_with =
        |leg| Vec::from_iter(flow.iter().filter(|node| node.leg == leg).map(|node| &*node.server));
    let [input, data, way_out] = Trait::ALL.map(servers_with);
    let fewest = [way_out, input, data].into_iter().min_by_key(Vec::len).unwrap_or_default();
    format!("move {} out of this agent", listed(&fewest, 40))
}
