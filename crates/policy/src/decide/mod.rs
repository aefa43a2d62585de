//! Turns the evidence about a server into a decision. Missing evidence never counts in the server's favour.

mod agent;
mod checklist;
mod description;
mod extension;
mod missing;
mod questions;
mod reasons;
mod scopes;

pub use agent::{block_for_agent, blocks_an_agent, decide_agent, trifecta_along};
pub use extension::decide_extensions;
use mcpwarrant_document::text::{listed, shorten};
use mcpwarrant_model::guard::Enforced;
use mcpwarrant_model::probe::{Topic, Verdict};
use mcpwarrant_model::review::{Decision, Fact, Ground, Probed, Review, Row};
use mcpwarrant_model::sandbox::ProposedSandbox;
use mcpwarrant_model::{
    Act, Class, Confidence, Connection, Finding, Part, Power, Redactor, RuleId, Server, ServerId, Started,
    ToolSummary, Trait,
};

use crate::Answers;

/// Everything that a review has gathered about one server.
pub struct ReviewInput<'a> {
    pub id: ServerId,
    pub server: &'a Server,
    /// The arguments that select it on a command line.
    pub target: String,
    pub tools: &'a [ToolSummary],
    pub findings: Vec<&'a Finding>,
    /// Whether every check that the user asked for could be run.
    pub is_whole: bool,
    pub is_pinned: bool,
    pub in_production: bool,
    pub access: &'a Access,
    pub probes: &'a [(RuleId, Verdict)],
    /// The operational topics that a probe observed, each with whether the server did well.
    pub notes: &'a [(Topic, bool)],
    pub answers: &'a Answers,
    /// The profile that is proposed for it, if it can be confined and is not.
    pub proposed_sandbox: Option<ProposedSandbox>,
}

/// The credentials and scopes that a server has.
#[derive(Debug, Default)]
pub struct Access {
    /// It has a description of where each credential comes from.
    pub credentials: Vec<String>,
    /// The scopes, and a description of where they were read.
    pub scopes: Option<(Vec<String>, &'static str)>,
    pub issuer: Option<Issuer>,
}

/// A server's authorization server, as its OAuth metadata describes it.
#[derive(Debug)]
pub struct Issuer {
    pub name: String,
    pub has_pkce: bool,
    pub registration: &'static str,
    pub offered_scopes: Vec<String>,
}

impl<'a> ReviewInput<'a> {
    /// Whether its tools are known from a listing, and not only from its source code.
    fn is_listed(&self) -> bool {
        self.server.listing.catalog.is_some()
            && !self.server.code.as_ref().is_some_and(|code| code.gives_catalog)
    }

    /// Whether any of its definitions is known, even if only from its source code.
    fn knows_definitions(&self) -> bool {
        let mut definitions =
            self.server.listing.catalog.iter().flat_map(|catalog| catalog.all_definitions());
        definitions.any(|definition| Part::LISTS.contains(&definition.part))
    }

    fn is_remote(&self) -> bool {
        matches!(self.server.connection, Connection::Endpoint(_))
            || (!self.server.launch.endpoints.is_empty() && self.server.launch.package().is_some())
    }

    fn is_local(&self) -> bool {
        matches!(self.server.connection, Connection::Command(_)) && !self.is_remote()
    }

    fn has_credential(&self) -> bool {
        !self.access.credentials.is_empty()
            || self.access.issuer.is_some()
            || self.access.scopes.is_some()
            || self.answers.credential.is_some()
    }

    /// Whether it sends anything from this machine to a vendor.
    fn has_vendor(&self) -> bool {
        self.is_remote() || self.has_credential()
    }

    fn has_tenants(&self) -> bool {
        self.finding(RuleId::TENANT_ARGUMENT).is_some()
            || self.answers.tenants.unwrap_or(self.is_remote() && self.has_credential())
    }

    fn was_confined(&self) -> bool {
        matches!(self.server.listing.started, Some(Started::Confined(_)))
    }

    /// Whether its source was analysed. Code that lacks one of the listed tools may belong to another server.
    fn source_was_read(&self) -> bool {
        self.server.code.as_ref().is_some_and(|code| {
            code.is_whole
                && code.handlers > 0
                && self.tools.iter().all(|tool| code.tools.contains_key(&tool.name))
        })
    }

    /// Whether its source was analysed, and no handler and no file in another language was left out.
    fn source_was_followed(&self) -> bool {
        self.source_was_read() && self.server.code.as_ref().is_some_and(|code| code.not_read.is_empty())
    }

    /// Whether the code of a tool does `act`, and the policy has not taken the matching `powers` from that tool.
    fn code_does(&self, act: Act, powers: &[Power]) -> bool {
        self.tools.iter().any(|tool| tool.does(act) && powers.iter().any(|power| tool.powers.contains(power)))
    }

    fn passed(&self, probe: RuleId) -> bool {
        self.probes.iter().any(|(id, verdict)| *id == probe && verdict.holds())
    }

    fn observed(&self, topic: Topic) -> Option<bool> {
        self.notes.iter().find(|(known, _)| *known == topic).map(|(_, is_good)| *is_good)
    }

    fn finding(&self, rule: RuleId) -> Option<&'a Finding> {
        self.findings.iter().copied().find(|finding| finding.rule.id == rule)
    }

    fn tools_that(&self, test: impl Fn(&ToolSummary) -> bool) -> Vec<&'a ToolSummary> {
        self.tools.iter().filter(|tool| test(tool)).collect()
    }

    fn tools_with(&self, wanted: Trait) -> Vec<&'a ToolSummary> {
        self.tools_that(|tool| tool.traits.contains(&wanted))
    }

    /// Whether its guard enforces the limit that `limits` reads.
    fn guard_has(&self, limits: impl Fn(&Enforced) -> bool) -> bool {
        self.server.enforced().is_some_and(limits)
    }

    /// Whether a probe ran into a rate limit, or its guard sets one.
    fn was_seen_limited(&self) -> bool {
        self.observed(Topic::RateLimits) == Some(true) || self.guard_has(|guard| guard.limits_rate)
    }

    fn write_tools(&self) -> Vec<&'a ToolSummary> {
        self.tools_that(|tool| tool.class >= Class::Write)
    }

    fn destructive_tools(&self) -> Vec<&'a ToolSummary> {
        self.tools_that(|tool| tool.class == Class::Destructive)
    }

    fn can(&self, power: Power) -> bool {
        self.tools.iter().any(|tool| tool.powers.contains(&power))
    }

    fn has(&self, wanted: Trait) -> bool {
        self.tools.iter().any(|tool| tool.traits.contains(&wanted))
    }

    /// Returns the header of its table in the policy, such as `[guard.notes]`.
    fn table(&self, kind: &str) -> String {
        format!("[{kind}.{}]", toml_edit::Key::new(&*self.server.name).display_repr())
    }
}

fn names(tools: &[&ToolSummary]) -> String {
    listed(&tools.iter().map(|tool| shorten(&tool.name, 60)).collect::<Vec<_>>(), 3)
}

pub fn weigh(input: &ReviewInput<'_>, redactor: &Redactor) -> Review {
    let clean = |text: &str| redactor.clean(text);
    let facts = |all: Vec<(&'static str, String)>| {
        all.into_iter().map(|(topic, text)| Fact { topic, text: clean(&text) }).collect()
    };
    let held = scopes::held(input, redactor);
    let missing = missing::evidence(input, held.as_deref().unwrap_or_default(), redactor);
    let reasons = reasons::of(input, held.as_deref(), &missing);
    let row = reasons.first().map_or(Row::OnlyReads, |reason| reason.row);
    let (change, guard_policy) = reasons::smallest_change(input, &reasons).unzip();
    let mut restrictions: Vec<_> =
        reasons.iter().filter_map(|reason| reason.restriction.as_deref()).map(clean).collect();
    restrictions.dedup();
    let published = |reason: &reasons::Reason<'_>| Ground {
        row: reason.row,
        text: clean(&reason.text),
        remedy: clean(&reason.remedy),
    };
    let [claims, questions, own_questions] = questions::sorted(input).map(facts);
    let sandbox_policy = input.proposed_sandbox.iter().flat_map(|proposed| {
        let table = crate::sandbox_table(&input.server.name, &proposed.grants);
        let notes = proposed.notes.iter().map(|note| clean(&format!("# {note}")));
        Vec::from_iter(table.lines().map(clean).chain(notes))
    });
    Review {
        server: clean(&input.server.name),
        index: input.id.0,
        decision: row.decision(),
        row,
        confidence: match missing.iter().filter(|missing| missing.is_needed).count() {
            0 => Confidence::High,
            1 | 2 if input.is_listed() => Confidence::Medium,
            // The reason for a block was observed, whatever else is missing.
            _ if row.decision() == Decision::Block => Confidence::Medium,
            _ => Confidence::Low,
        },
        grounds: reasons.iter().map(published).collect(),
        restrictions,
        smallest_change: change.as_deref().map(clean),
        guard_policy: guard_policy.into_iter().flatten().map(|line| clean(&line)).collect(),
        sandbox_policy: sandbox_policy.collect(),
        labels: description::labels(input),
        architecture: facts(description::architecture(input)),
        reach: clean(&description::reach(input)),
        unacceptable: clean(&description::unacceptable(input)),
        checklist: checklist::of(input, held.as_deref()),
        scopes: held,
        missing,
        claims,
        questions,
        own_questions,
        probes: input.probes.iter().map(|&(id, verdict)| Probed { id, verdict }).collect(),
    }
}
