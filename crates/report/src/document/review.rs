//! The five parts of a server's review.

use mcpwarrant_document::text::{counted, listed};
use mcpwarrant_model::probe::Verdict;
use mcpwarrant_model::report::{Finding, Report};
use mcpwarrant_model::review::{AgentReview, Decision, Fact, Review, Row, State};
use mcpwarrant_model::{Class, Confidence, RuleId, Severity};

use super::{Block, quoted};

const CLASSES: [Class; 4] = [Class::Destructive, Class::Write, Class::BroadRead, Class::ScopedRead];
/// Of the rows that apply, in a summary.
const MOST_GROUNDS: usize = 3;

pub(crate) fn headline(review: &Review) -> String {
    let confidence = match review.confidence {
        Confidence::High => "",
        Confidence::Medium => " (medium confidence)",
        Confidence::Low => " (low confidence)",
    };
    format!("{}: {}{confidence}", quoted(&review.server), review.row.words())
}

/// An agent is worth a word where it is more than one server, or was rehearsed.
pub(crate) fn is_worth_a_word(agent: &AgentReview) -> bool {
    agent.servers.len() > 1 || agent.rehearsal.is_some()
}
pub(crate) fn agents(report: &Report) -> impl Iterator<Item = &AgentReview> {
    report.result.agents().iter().filter(|agent| is_worth_a_word(agent))
}

pub(crate) fn of_agent(agent: &AgentReview) -> (String, Vec<Block>) {
    let lines = [("because", agent.reason.to_string())]
        .into_iter()
        .chain(agent.remedy.iter().map(|remedy| ("to improve", remedy.to_string())));
    (
        format!("{} as a whole, with {}", agent.name, counted(agent.servers.len(), "server")),
        [Block::Lines(lines.collect())]
            .into_iter()
            .chain(agent.rehearsal.iter().flat_map(super::rehearsal::blocks))
            .collect(),
    )
}

pub(crate) fn summary(review: &Review, report: &Report) -> Vec<Block> {
    let seen: Vec<_> = review.grounds.iter().filter(|ground| ground.row != Row::MissingEvidence).collect();
    let mut lines: Vec<_> = seen
        .iter()
        .take(MOST_GROUNDS)
        .enumerate()
        .map(|(index, ground)| (if index == 0 { "because" } else { "and" }, ground.text.to_string()))
        .collect();
    lines.extend(
        (seen.len() > MOST_GROUNDS).then(|| ("and", counted(seen.len() - MOST_GROUNDS, "lesser point"))),
    );
    let changes = findings(review, report).filter(|finding| finding.rule.is_drift()).count();
    lines.extend((changes > 0).then(|| {
        ("changed", format!("{} from its pin: `mcpwarrant diff` shows them", counted(changes, "difference")))
    }));
    let lapse = findings(review, report).find(|finding| finding.rule == RuleId::APPROVAL_LAPSED);
    lines.extend(lapse.map(|finding| ("lapsed", finding.message.to_string())));
    lines.push(("today", review.reach.to_string()));
    lines.extend(
        (!review.restrictions.is_empty()).then(|| {
            ("only with", Vec::from_iter(review.restrictions.iter().map(|text| &**text)).join("; "))
        }),
    );
    let unknown: Vec<_> =
        review.missing.iter().filter(|missing| missing.is_needed).map(|missing| &*missing.what).collect();
    lines.extend((!unknown.is_empty()).then(|| ("not known", unknown.join("; "))));
    lines.extend(review.smallest_change.iter().map(|change| ("to improve", change.to_string())));
    let policy = (!review.guard_policy.is_empty())
        .then(|| Block::Verbatim("toml", review.guard_policy.iter().map(ToString::to_string).collect()));
    let policy =
        policy.map(|policy| match review.decision == Decision::Block && review.guard_policy.len() < 8 {
            true => policy,
            false => Block::Folded("The guard's policy for that".to_owned(), vec![policy]),
        });
    [Block::Lines(lines)].into_iter().chain(policy).collect()
}

fn findings<'a>(review: &'a Review, report: &'a Report) -> impl Iterator<Item = &'a Finding> {
    report.findings.iter().filter(|finding| finding.server_index == Some(review.index))
}

/// All but the summary.
pub(crate) fn details(review: &Review, report: &Report) -> Vec<Block> {
    let heading = |title: &str| Block::Heading(title.to_owned());
    let facts = |facts: &[Fact]| Vec::from_iter(facts.iter().map(|fact| (fact.topic, fact.text.to_string())));
    let mut blocks = vec![
        heading("Architecture"),
        Block::Lines([vec![("kind", review.labels.join(", "))], facts(&review.architecture)].concat()),
    ];
    blocks.extend(tools(review, report));
    blocks.extend(review.scopes.iter().map(|scopes| {
        let rows = scopes.iter().map(|scope| {
            vec![
                quoted(&scope.name),
                if scope.is_broad { "broad" } else { "fits" }.to_owned(),
                scope.note.to_string(),
            ]
        });
        Block::Table(&["Scope", "Against its tools", "What it grants"], rows.collect())
    }));
    blocks.extend(probes(review));

    blocks.push(heading("Findings"));
    let found: Vec<_> =
        findings(review, report).filter(|finding| finding.severity > Severity::Info).map(finding).collect();
    blocks.extend(if found.is_empty() {
        vec![Block::Lines(vec![("", "None in what was checked.".to_owned())])]
    } else {
        found
    });
    blocks.push(checklist(review));

    blocks.push(heading("Missing evidence"));
    let missing = review.missing.iter().map(|missing| {
        (if missing.is_needed { "needed" } else { "optional" }, format!("{}: {}", missing.what, missing.how))
    });
    blocks.push(Block::Lines(
        Some(Vec::from_iter(missing)).filter(|all| !all.is_empty()).unwrap_or(vec![("", "None.".to_owned())]),
    ));
    if !review.claims.is_empty() {
        let claims = review.claims.iter().map(|claim| (claim.topic, quoted(&claim.text)));
        blocks.push(Block::Folded(
            "Claims in the policy, none of them tested".to_owned(),
            vec![Block::Lines(claims.collect())],
        ));
    }
    blocks.extend(questions(review));

    blocks.push(heading("Decision"));
    let mut lines = vec![("decision", format!("{}: {}", review.decision.name(), review.row.words()))];
    lines.extend(
        review
            .grounds
            .iter()
            .filter(|ground| ground.row != Row::MissingEvidence)
            .map(|ground| ("fix", format!("{}: {}", ground.text, ground.remedy))),
    );
    lines.extend(review.restrictions.iter().map(|text| ("restriction", text.to_string())));
    lines.extend([("today", review.reach.to_string()), ("never", review.unacceptable.to_string())]);
    blocks.push(Block::Lines(lines));
    blocks
}

fn tools(review: &Review, report: &Report) -> Option<Block> {
    let tools = report.servers.get(review.index)?.tools.as_ref()?;
    let of_class = |class: Class| tools.iter().filter(move |tool| tool.class == class);
    let counts = CLASSES
        .into_iter()
        .map(|class| (of_class(class).count(), class.name()))
        .filter(|(count, _)| *count > 0)
        .map(|(count, name)| format!("{count} {name}"));
    let row = |tool: &mcpwarrant_model::report::Tool| {
        vec![
            quoted(&tool.name),
            tool.class.name().to_owned(),
            Vec::from_iter(tool.traits.iter().map(|one| one.name())).join(", "),
        ]
    };
    let table =
        Block::Table(&["Tool", "Class", "Traits"], CLASSES.into_iter().flat_map(of_class).map(row).collect());
    Some(Block::Folded(
        format!("{}: {}", counted(tools.len(), "tool"), Vec::from_iter(counts).join(", ")),
        vec![table],
    ))
}

fn probes(review: &Review) -> Option<Block> {
    let with = |verdict: Verdict| {
        Vec::from_iter(review.probes.iter().filter(|probe| probe.verdict == verdict).map(|probe| probe.id))
    };
    let groups: Vec<_> = Verdict::ALL
        .into_iter()
        .map(|verdict| (verdict.words(), with(verdict)))
        .filter(|(_, ids)| !ids.is_empty())
        .collect();
    let counts =
        Vec::from_iter(groups.iter().map(|(words, ids)| format!("{} {words}", ids.len()))).join(", ");
    let lines = groups.iter().map(|(words, ids)| (*words, listed(ids, usize::MAX))).collect();
    (!groups.is_empty())
        .then(|| Block::Folded(format!("Probe coverage: {counts}"), vec![Block::Lines(lines)]))
}

pub(crate) fn finding(finding: &Finding) -> Block {
    let place = finding
        .location
        .file
        .as_ref()
        .zip(finding.location.line)
        .map(|(file, line)| ("at", quoted(&format!("{}:{line}", file.short))));
    let mut lines = Vec::from_iter(place);
    lines.extend(
        crate::wording::flow(finding).into_iter().map(|(place, what)| ("step", format!("{what} ({place})"))),
    );
    lines.extend(
        (!finding.evidence.is_empty() && finding.changes.is_empty())
            .then(|| ("evidence", quoted(&finding.evidence))),
    );
    for change in &finding.changes {
        let side =
            |text: &Option<mcpwarrant_model::SafeText>| text.as_deref().map_or("nothing".to_owned(), quoted);
        lines.push((
            "changed",
            format!("{} from {} to {}", quoted(&change.field), side(&change.old), side(&change.new)),
        ));
    }
    lines.extend(finding.proof.iter().flat_map(|proof| crate::coverage::notes(proof)));
    lines.extend([("why", finding.info.why.to_owned()), ("fix", finding.fix.to_string())]);
    lines.extend(finding.accepted.iter().map(|accepted| ("accepted", quoted(&accepted.reason))));
    let exchanges = finding.proof.iter().flat_map(|proof| &proof.exchanges).map(|exchange| {
        let sides = crate::coverage::lines(&exchange.request)
            .chain([""])
            .chain(crate::coverage::lines(&exchange.response));
        Block::Verbatim(
            "http",
            [format!("# {}", exchange.role)].into_iter().chain(sides.map(str::to_owned)).collect(),
        )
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
        vec![
            item.part.to_owned(),
            item.text.to_owned(),
            format!("{}{}", item.state.name(), if item.is_claimed { ", as claimed" } else { "" }),
        ]
    });
    let title = format!("Checklist: {}", [State::Met, State::Failed, State::Unknown].map(count).join(", "));
    Block::Folded(title, vec![Block::Table(&["Part", "Item", "State"], rows.collect())])
}

fn questions(review: &Review) -> Vec<Block> {
    let numbered = review
        .questions
        .iter()
        .enumerate()
        .map(|(index, question)| format!("{}. {} [{}]", index + 1, question.text, question.topic));
    let opening = [
        "Hello,".to_owned(),
        String::new(),
        format!(
            "We are reviewing the MCP server \"{}\" for use with an agent. Could you tell us:",
            review.server
        ),
        String::new(),
    ];
    let message = Block::Verbatim(
        "text",
        opening.into_iter().chain(numbered).chain([String::new(), "Thank you.".to_owned()]).collect(),
    );
    let own = Block::Lines(
        review.own_questions.iter().map(|question| (question.topic, question.text.to_string())).collect(),
    );
    let lists = [
        (review.questions.len(), "for the vendor, ready to send", message),
        (review.own_questions.len(), "for you", own),
    ];
    lists
        .into_iter()
        .filter(|(count, ..)| *count > 0)
        .map(|(count, whom, block)| {
            Block::Folded(format!("{} {whom}", counted(count, "question")), vec![block])
        })
        .collect()
}

/// For the last line.
pub(crate) fn tally(report: &Report) -> String {
    let count = |decision: Decision| {
        let count = report.result.decisions().iter().filter(|review| review.decision == decision).count();
        let outcome = ["approved", "approved with fixes", "undecided", "blocked"][decision as usize];
        (count > 0).then(|| format!("{count} {outcome}"))
    };
    let counts: Vec<_> =
        [Decision::Block, Decision::Undecided, Decision::ApproveWithFixes, Decision::Approve]
            .into_iter()
            .filter_map(count)
            .collect();
    if counts.is_empty() { "no server was reviewed".to_owned() } else { counts.join(", ") }
}

/// The worst first.
pub(crate) fn ordered(report: &Report) -> Vec<&Review> {
    let mut all: Vec<_> = report.result.decisions().iter().collect();
    all.sort_by_key(|review| review.row);
    all
}
