//! Decides on an agent. It gets its worst server's decision, or a worse one if its servers form the lethal trifecta.

use std::cmp::Reverse;

use mcpwarrant_document::text::listed;
use mcpwarrant_model::review::{AgentReview, Decision, FlowNode, Ground, Review, Row};
use mcpwarrant_model::{AgentOverview, AgentServers, Finding, Redactor, RuleId, ServerId, Severity, Trait};

pub fn blocks_an_agent(finding: &Finding) -> bool {
    finding.rule.id == RuleId::LETHAL_TRIFECTA
        && finding.severity >= Severity::High
        && finding.accepted.is_none()
}

/// Blocks a server that is part of `trifecta`, because approving the server would approve the trifecta too.
pub fn block_for_agent(review: &mut Review, trifecta: &Finding, redactor: &Redactor) {
    if review.decision != Decision::Block {
        let (row, remedy) = (Row::OtherHarm, redactor.clean(&trifecta.fix));
        (review.row, review.decision, review.smallest_change) = (row, row.decision(), Some(remedy.clone()));
        review.guard_policy.clear();
        review.grounds.insert(0, Ground { row, text: redactor.clean(&trifecta.message), remedy });
    }
}

pub fn decide_agent(
    team: &AgentServers,
    outline: &AgentOverview,
    reviews: &[Review],
    findings: &[Finding],
    redactor: &Redactor,
) -> AgentReview {
    let own: Vec<_> =
        reviews.iter().filter(|review| team.servers.contains(&ServerId(review.index))).collect();
    let worst = own.iter().map(|review| review.decision).max().unwrap_or(Decision::Approve);
    let trifecta = team.path.and_then(|path| trifecta_along(path, findings));
    let by_itself = trifecta
        .map(|finding| if blocks_an_agent(finding) { Decision::Block } else { Decision::ApproveWithFixes });
    let deciding: Vec<_> =
        own.iter().filter(|review| review.decision == worst).map(|review| &*review.server).collect();
    let reason = match trifecta {
        Some(finding) if by_itself >= Some(worst) => finding.message.clone(),
        Some(finding) => {
            format!("the decision follows from {}; also, {}", listed(&deciding, 4), finding.message)
        }
        None if worst == Decision::Approve => {
            "each server is approved, and together they form no lethal trifecta".to_owned()
        }
        None => format!("the decision follows from {}", listed(&deciding, 4)),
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

/// Finds the trifecta finding for `path`. Two agents whose paths read alike share one finding, so one that only ends at
/// the same server will do.
pub fn trifecta_along(path: [ServerId; 3], findings: &[Finding]) -> Option<&Finding> {
    findings
        .iter()
        .filter(|finding| finding.trifecta_servers.is_some_and(|[.., exit]| exit == path[2]))
        .min_by_key(|finding| {
            Reverse((finding.trifecta_servers == Some(path), blocks_an_agent(finding), finding.severity))
        })
}

/// Names the fewest servers whose removal takes one leg of the trifecta away.
fn move_servers(flow: &[FlowNode]) -> String {
    let servers_with =
        |leg| Vec::from_iter(flow.iter().filter(|node| node.leg == leg).map(|node| &*node.server));
    let [input, data, way_out] = Trait::ALL.map(servers_with);
    let fewest = [way_out, input, data].into_iter().min_by_key(Vec::len).unwrap_or_default();
    format!("move {} out of this agent", listed(&fewest, 40))
}

#[cfg(test)]
mod tests {
    use mcpwarrant_model::{Place, RuleInfo, SourceId};

    use super::*;

    #[test]
    fn agents_that_share_a_way_out_each_get_their_own_trifecta() {
        static RULE: RuleInfo = RuleInfo { id: RuleId::LETHAL_TRIFECTA, ..crate::LAPSED };
        let path = |first| [first, first, 9].map(ServerId);
        let findings = [(0, Severity::Medium), (1, Severity::High)].map(|(first, severity)| Finding {
            trifecta_servers: Some(path(first)),
            ..RULE.finding(Place::new(SourceId(0), 0..0), "").severity(severity)
        });
        let severities = [0, 1, 2].map(|first| trifecta_along(path(first), &findings).unwrap().severity);
        assert_eq!(severities, [Severity::Medium, Severity::High, Severity::High]);
    }
}
