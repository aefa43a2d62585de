//! From evidence to a decision. What is missing never counts in a server's favour.

mod agent;
mod checklist;
mod grounds;
mod missing;
mod portrait;
pub(crate) mod questions;
mod scopes;

pub use agent::{block_for_agent, blocks_an_agent, weigh_agent};
use mcpwarrant_document::text::{listed, shorten};
use mcpwarrant_model::probe::{Topic, Verdict};
use mcpwarrant_model::review::{Decision, Fact, Ground, Probed, Review, Row};
use mcpwarrant_model::{
    Ability, Class, Confidence, Connection, Finding, Part, Power, Redactor, RuleId, Server, ServerId,
    Started, Trait,
};

use crate::Answers;

/// All that was gathered about one server.
pub struct Dossier<'a> {
    pub id: ServerId,
    pub server: &'a Server,
    /// The words that name it on a command line.
    pub target: String,
    pub tools: &'a [Ability],
    pub findings: Vec<&'a Finding>,
    /// Whether all that was asked for could be checked.
    pub is_whole: bool,
    pub is_pinned: bool,
    pub in_production: bool,
    pub access: &'a Access,
    pub probes: &'a [(RuleId, Verdict)],
    /// What the calls of a probe showed to be good, or not.
    pub notes: &'a [(Topic, bool)],
    pub answers: &'a Answers,
}

/// What a server is let in with.
#[derive(Debug, Default)]
pub struct Access {
    /// Where each credential comes from, in words.
    pub credentials: Vec<String>,
    /// With where they are known from.
    pub scopes: Option<(Vec<String>, &'static str)>,
    pub issuer: Option<Issuer>,
}

/// From its OAuth metadata.
#[derive(Debug)]
pub struct Issuer {
    pub name: String,
    pub has_pkce: bool,
    pub registration: &'static str,
    pub offered_scopes: Vec<String>,
}

impl<'a> Dossier<'a> {
    /// Whether its tools are known, and not only those that its code spells out.
    fn is_listed(&self) -> bool {
        self.server.listing.catalog.is_some()
            && !self.server.code.as_ref().is_some_and(|code| code.gives_catalog)
    }

    /// Whether anything is known of what it offers, be it only from its code.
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

    /// Whether anything leaves this machine for a vendor's.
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

    /// Code that lacks one of its tools is not shown to be its code.
    fn was_read(&self) -> bool {
        self.server.code.as_ref().is_some_and(|code| {
            code.handlers > 0 && self.tools.iter().all(|tool| code.tools.contains(&tool.name))
        })
    }

    fn holds(&self, probe: RuleId) -> bool {
        self.probes.iter().any(|(id, verdict)| *id == probe && verdict.holds())
    }

    fn noted(&self, topic: Topic) -> Option<bool> {
        self.notes.iter().find(|(known, _)| *known == topic).map(|(_, is_good)| *is_good)
    }

    fn finding(&self, rule: RuleId) -> Option<&'a Finding> {
        self.findings.iter().copied().find(|finding| finding.rule.id == rule)
    }

    fn tools_that(&self, test: impl Fn(&Ability) -> bool) -> Vec<&'a Ability> {
        self.tools.iter().filter(|tool| test(tool)).collect()
    }

    fn writers(&self) -> Vec<&'a Ability> {
        self.tools_that(|tool| tool.class >= Class::Write)
    }

    fn destroyers(&self) -> Vec<&'a Ability> {
        self.tools_that(|tool| tool.class == Class::Destructive)
    }

    fn can(&self, power: Power) -> bool {
        self.tools.iter().any(|tool| tool.powers.contains(&power))
    }

    fn has(&self, wanted: Trait) -> bool {
        self.tools.iter().any(|tool| tool.traits.contains(&wanted))
    }

    /// Its table in the policy.
    fn table(&self, kind: &str) -> String {
        format!("[{kind}.{}]", toml_edit::Key::new(&*self.server.name).display_repr())
    }
}

fn names(tools: &[&Ability]) -> String {
    listed(&tools.iter().map(|tool| shorten(&tool.name, 60)).collect::<Vec<_>>(), 3)
}

pub fn weigh(dossier: &Dossier<'_>, redactor: &Redactor) -> Review {
    let clean = |text: &str| redactor.clean(text);
    let facts = |all: Vec<(&'static str, String)>| {
        all.into_iter().map(|(topic, text)| Fact { topic, text: clean(&text) }).collect()
    };
    let held = scopes::held(dossier, redactor);
    let missing = missing::evidence(dossier, held.as_deref().unwrap_or_default(), redactor);
    let grounds = grounds::of(dossier, held.as_deref(), &missing);
    let row = grounds.first().map_or(Row::OnlyReads, |ground| ground.row);
    let (change, guard_policy) = grounds::smallest_change(dossier, &grounds).unzip();
    let mut restrictions: Vec<_> =
        grounds.iter().filter_map(|ground| ground.restriction.as_deref()).map(clean).collect();
    restrictions.dedup();
    let [claims, questions, own_questions] = questions::sorted(dossier).map(facts);
    Review {
        server: clean(&dossier.server.name),
        index: dossier.id.0,
        decision: row.decision(),
        row,
        confidence: match missing.iter().filter(|missing| missing.is_needed).count() {
            0 => Confidence::High,
            1 | 2 if dossier.is_listed() => Confidence::Medium,
            // What blocks was seen, whatever else was not.
            _ if row.decision() == Decision::Block => Confidence::Medium,
            _ => Confidence::Low,
        },
        grounds: grounds
            .iter()
            .map(|ground| Ground {
                row: ground.row,
                text: clean(&ground.text),
                remedy: clean(&ground.remedy),
            })
            .collect(),
        restrictions,
        smallest_change: change.as_deref().map(clean),
        guard_policy: guard_policy.into_iter().flatten().map(|line| clean(&line)).collect(),
        labels: portrait::labels(dossier),
        architecture: facts(portrait::architecture(dossier)),
        reach: clean(&portrait::reach(dossier)),
        unacceptable: clean(&portrait::unacceptable(dossier)),
        checklist: checklist::of(dossier, held.as_deref()),
        scopes: held,
        missing,
        claims,
        questions,
        own_questions,
        probes: dossier.probes.iter().map(|&(id, verdict)| Probed { id, verdict }).collect(),
    }
}
