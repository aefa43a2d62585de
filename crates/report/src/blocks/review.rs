//! Lays out a review: its summary, architecture, findings, missing evidence and decision.

use mcpwarrant_document::text::{counted, listed};
use mcpwarrant_model::probe::Verdict;
use mcpwarrant_model::report::{Finding, Report, Tool};
use mcpwarrant_model::review::{AgentReview, Decision, Fact, Review, Row, State};
use mcpwarrant_model::{Class, RuleId, SafeText, Severity};

use super::{Block, Card, quoted, rehearsal};
use crate::phrases::{confidence_note, joined, tally};
use crate::{coverage, flow};

const CLASSES: [Class; 4] = [Class::Destructive, Class::Write, Class::BroadRead, Class::ScopedRead];
/// The number of reasons that a summary shows.
const MAX_REASONS: usize = 3;

pub(crate) fn server_card(review: &Review, report: &Report) -> Card {
    let title =
        format!("{}: {}{}", quoted(&review.server), review.row.words(), confidence_note(review.confidence));
    Card { decision: review.decision, title, body: summary(review, report) }
}

/// An agent gets a card only if it has several servers, or was rehearsed.
pub(crate) fn agent_card(agent: &AgentReview) -> Option<Card> {
    let mut lines = vec![("reason", agent.reason.to_string())];
    lines.extend(agent.remedy.iter().map(|remedy| ("to improve", remedy.to_string())));
    let mut body = vec![Block::Lines(lines)];
    body.extend(agent.rehearsal.iter().flat_map(rehearsal::blocks));
    let title = format!("{} as a whole, with {}", agent.name, counted(agent.servers.len(), "server"));
    (agent.servers.len() > 1 || agent.rehearsal.is_some()).then_some(Card {
        decision: agent.decision,
        title,
        body,
    })
}

fn summary(review: &Review, report: &Report) -> Vec<Block> {
    let mut reasons = review.grounds.iter().filter(|reason| reason.row != Row::MissingEvidence);
    let shown = reasons.by_ref().take(MAX_REASONS);
    let mut lines = Vec::from_iter(shown.map(|reason| ("reason", reason.text.to_string())));
    let more = reasons.count();
    lines.extend((more > 0).then(|| ("not shown", counted(more, "less important reason"))));
    let changes = findings(review, report).filter(|finding| finding.rule.is_drift()).count();
    lines.extend((changes > 0).then(|| {
        ("changed", format!("{} from its pin: `mcpwarrant diff` shows them", counted(changes, "difference")))
    }));
    let lapse = findings(review, report).find(|finding| finding.rule == RuleId::APPROVAL_LAPSED);
    lines.extend(lapse.map(|finding| ("lapsed", finding.message.to_string())));
    lines.push(("exposure", review.reach.to_string()));
    lines.extend(
        (!review.restrictions.is_empty()).then(|| ("restrictions", joined(&review.restrictions, "; "))),
    );
    let unknown: Vec<_> =
        review.missing.iter().filter(|missing| missing.is_needed).map(|missing| &*missing.what).collect();
    lines.extend((!unknown.is_empty()).then(|| ("missing evidence", unknown.join("; "))));
    lines.extend(review.smallest_change.iter().map(|change| ("to improve", change.to_string())));
    let policy = Block::Verbatim("toml", review.guard_policy.iter().map(ToString::to_string).collect());
    let policy = match review.guard_policy.len() {
        0 => None,
        1..8 if review.decision == Decision::Block => Some(policy),
        _ => Some(Block::Folded("The guard policy that makes this change".to_owned(), vec![policy])),
    };
    let sandbox = (!review.sandbox_policy.is_empty())
        .then(|| Block::Verbatim("toml", review.sandbox_policy.iter().map(ToString::to_string).collect()));
    lines.extend(sandbox.is_some().then(|| {
        ("sandbox", "it is not confined; `mcpwarrant guard install` proposes the profile below".to_owned())
    }));
    [Block::Lines(lines)].into_iter().chain(policy).chain(sandbox).collect()
}

fn findings<'a>(review: &'a Review, report: &'a Report) -> impl Iterator<Item = &'a Finding> {
    report.findings.iter().filter(|finding| finding.server_index == Some(review.index))
}

/// Returns every part of the review except the summary.
pub(crate) fn details(review: &Review, report: &Report) -> Vec<Block> {
    let heading = |title: &str| Block::Heading(title.to_owned());
    let mut blocks = vec![
        heading("Architecture"),
        Block::Lines([vec![("kind", review.labels.join(", "))], facts(&review.architecture)].concat()),
    ];
    blocks.extend(tools(review, report));
    blocks.extend(review.scopes.iter().map(|scopes| {
        let rows = scopes.iter().map(|scope| {
            let breadth = if scope.is_broad { "broad" } else { "fits" };
            vec![quoted(&scope.name), breadth.to_owned(), scope.note.to_string()]
        });
        Block::Table(&["Scope", "Compared with its tools", "What it grants"], rows.collect())
    }));
    blocks.extend(probes(review));

    blocks.push(heading("Findings"));
    let found: Vec<_> =
        findings(review, report).filter(|finding| finding.severity > Severity::Info).map(finding).collect();
    blocks.extend(found.is_empty().then(|| Block::Lines(vec![("", "None in what was checked.".to_owned())])));
    blocks.extend(found);
    blocks.push(checklist(review));

    blocks.push(heading("Missing evidence"));
    let missing = review.missing.iter().map(|missing| {
        (if missing.is_needed { "needed" } else { "optional" }, format!("{}: {}", missing.what, missing.how))
    });
    let none = review.missing.is_empty().then(|| ("", "None.".to_owned()));
    blocks.push(Block::Lines(missing.chain(none).collect()));
    if !review.claims.is_empty() {
        let claims = review.claims.iter().map(|claim| (claim.topic, quoted(&claim.text)));
        blocks.push(Block::Folded(
            "Untested claims in the policy".to_owned(),
            vec![Block::Lines(claims.collect())],
        ));
    }
    blocks.extend(questions(review));

    blocks.push(heading("Decision"));
    let mut lines = vec![("decision", format!("{}: {}", review.decision.name(), review.row.words()))];
    let reasons = review.grounds.iter().filter(|reason| reason.row != Row::MissingEvidence);
    lines.extend(reasons.map(|reason| ("fix", format!("{}: {}", reason.text, reason.remedy))));
    lines.extend(review.restrictions.iter().map(|text| ("restriction", text.to_string())));
    lines.extend([
        ("exposure", review.reach.to_string()),
        ("unacceptable change", review.unacceptable.to_string()),
    ]);
    blocks.push(Block::Lines(lines));
    blocks
}

fn facts(facts: &[Fact]) -> Vec<(&'static str, String)> {
    facts.iter().map(|fact| (fact.topic, fact.text.to_string())).collect()
}

fn tools(review: &Review, report: &Report) -> Option<Block> {
    let tools = report.servers.get(review.index)?.tools.as_ref()?;
    let of_class = |class: Class| tools.iter().filter(move |tool| tool.class == class);
    let counts = tally(tools.iter().map(|tool| tool.class), &CLASSES, Class::name);
    let row = |tool: &Tool| {
        let traits = Vec::from_iter(tool.traits.iter().map(|one| one.name())).join(", ");
        vec![
            quoted(&tool.name),
            tool.class.name().to_owned() + if tool.guess { " (a guess)" } else { "" },
            traits,
        ]
    };
    let table =
        Block::Table(&["Tool", "Class", "Traits"], CLASSES.into_iter().flat_map(of_class).map(row).collect());
    Some(Block::Folded(format!("{}: {counts}", counted(tools.len(), "tool")), vec![table]))
}

fn probes(review: &Review) -> Option<Block> {
    let line = |verdict: Verdict| {
        let ids = Vec::from_iter(
            review.probes.iter().filter(|probe| probe.verdict == verdict).map(|probe| probe.id),
        );
        (!ids.is_empty()).then(|| (verdict.words(), listed(&ids, usize::MAX)))
    };
    let lines = Block::Lines(Verdict::ALL.into_iter().filter_map(line).collect());
    let counts = tally(review.probes.iter().map(|probe| probe.verdict), &Verdict::ALL, Verdict::words);
    (!review.probes.is_empty()).then(|| Block::Folded(format!("Probe coverage: {counts}"), vec![lines]))
}

pub(crate) fn finding(finding: &Finding) -> Block {
    let place = finding.location.file.as_ref().zip(finding.location.line);
    let mut lines =
        Vec::from_iter(place.map(|(file, line)| ("at", quoted(&format!("{}:{line}", file.short)))));
    lines.extend(flow::steps(finding).into_iter().map(|(place, what)| ("step", format!("{what} ({place})"))));
    if !finding.evidence.is_empty() && finding.changes.is_empty() {
        lines.push(("evidence", quoted(&finding.evidence)));
    }
    let side = |text: &Option<SafeText>| text.as_deref().map_or("nothing".to_owned(), quoted);
    for change in &finding.changes {
        let (field, old, new) = (quoted(&change.field), side(&change.old), side(&change.new));
        lines.push(("changed", format!("{field} from {old} to {new}")));
    }
    lines.extend(finding.proof.iter().flat_map(|proof| coverage::notes(proof)));
    lines.extend([("why", finding.info.why.to_owned()), ("fix", finding.fix.to_string())]);
    lines.extend(finding.accepted.iter().map(|accepted| ("accepted", quoted(&accepted.reason))));
    let exchanges = finding.proof.iter().flat_map(|proof| &proof.exchanges).map(|exchange| {
        let sides = coverage::lines(&exchange.request).chain([""]).chain(coverage::lines(&exchange.response));
        let title = format!("# {}", exchange.role);
        Block::Verbatim("http", [title].into_iter().chain(sides.map(str::to_owned)).collect())
    });
    Block::Folded(
        format!("{} `{}`: {}", finding.severity.name(), finding.rule, finding.message),
        [Block::Lines(lines)].into_iter().chain(exchanges).collect(),
    )
}

fn checklist(review: &Review) -> Block {
    let count = |state: State| {
        format!("{} {}", review.checklist.iter().filter(|item| item.state == state).count(), state.name())
    };
    let rows = review.checklist.iter().map(|item| {
        let basis = if item.is_claimed { ", as claimed" } else { "" };
        vec![item.part.to_owned(), item.text.to_owned(), item.state.name().to_owned() + basis]
    });
    let title = format!("Checklist: {}", [State::Met, State::Failed, State::Unknown].map(count).join(", "));
    Block::Folded(title, vec![Block::Table(&["Part", "Item", "State"], rows.collect())])
}

fn questions(review: &Review) -> Vec<Block> {
    let server = &review.server;
    let opening =
        format!("We are reviewing the MCP server \"{server}\" for use with an agent. Could you tell us:");
    let mut letter = vec!["Hello,".to_owned(), String::new(), opening, String::new()];
    for (number, Fact { topic, text }) in (1..).zip(&review.questions) {
        letter.push(format!("{number}. {text} [{topic}]"));
    }
    letter.extend([String::new(), "Thank you.".to_owned()]);
    let lists = [
        (review.questions.len(), "for the vendor, ready to send", Block::Verbatim("text", letter)),
        (review.own_questions.len(), "for you", Block::Lines(facts(&review.own_questions))),
    ];
    let folded =
        |(count, whom, block)| Block::Folded(format!("{} {whom}", counted(count, "question")), vec![block]);
    lists.into_iter().filter(|(count, ..)| *count > 0).map(folded).collect()
}

/// Counts the decisions for the report's last line.
pub(crate) fn counts(report: &Report) -> String {
    let kinds = [Decision::Block, Decision::Undecided, Decision::ApproveWithFixes, Decision::Approve];
    let name = |decision| ["approved", "approved with fixes", "undecided", "blocked"][decision as usize];
    let of_servers = report.result.decisions().iter().map(|review| review.decision);
    let counts =
        tally(of_servers.chain(report.extensions.iter().filter_map(|one| one.decision)), &kinds, name);
    if counts.is_empty() { "no server was reviewed".to_owned() } else { counts }
}

/// Returns the reviews with the worst one first.
pub(crate) fn ordered(report: &Report) -> Vec<&Review> {
    let mut all: Vec<_> = report.result.decisions().iter().collect();
    all.sort_by_key(|review| review.row);
    all
}
