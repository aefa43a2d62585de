//! Turns checks into masked results and findings. Violations that have the same cause become one finding.

use std::collections::BTreeSet;

use mcpwarrant_document::text::{counted, listed};
use mcpwarrant_model::probe::{self, Note, Probe, ProbeRunInfo, Proof, Verdict};
use mcpwarrant_model::{Cause, Finding, Gap, Place, Severity, SourceId};
use mcpwarrant_wire::MODERN;

use crate::answer::Answer;
use crate::context::Context;
use crate::judge::Check;
use crate::notes;
use crate::plan::Standing;
use crate::secrets::Mask;
use crate::table::ProbeSpec;
use crate::transcript::{curl, exchanges};

#[derive(Default)]
pub struct Results {
    pub probes: Vec<Probe>,
    pub probing: ProbeRunInfo,
    pub findings: Vec<Finding>,
    pub gaps: Vec<Gap>,
    pub standings: Vec<Standing>,
}

/// Where findings point: at the server's entry, or at a line of the plan.
pub struct Anchor<'a> {
    pub place: Place,
    pub plan: Option<SourceId>,
    pub name: &'a str,
}

/// A probe with all the checks that it made.
pub(crate) struct ProbeChecks {
    pub spec: &'static ProbeSpec,
    /// Each check comes with its revision, if the probe runs in each era.
    pub checks: Vec<(Option<&'static str>, Check)>,
}

impl ProbeChecks {
    fn severity(&self, check: &Check) -> Severity {
        check.severity.unwrap_or(self.spec.info.severity)
    }

    /// Returns the check that decides the probe's verdict.
    fn worst(&self) -> Option<&Check> {
        let mut checks: Vec<_> = self.checks.iter().collect();
        // If the probe applies nowhere, the oldest revision that it ran in has the most useful reason.
        if checks.iter().all(|(_, check)| check.verdict == Verdict::NotApplicable) {
            checks.reverse();
            checks.sort_by_key(|(revision, _)| self.spec.traits.needs_modern && *revision != Some(MODERN));
        }
        checks.into_iter().map(|(_, check)| check).min_by_key(|check| {
            (check.verdict, std::cmp::Reverse(check.is_violated().then(|| self.severity(check))))
        })
    }

    fn violated_checks(&self) -> impl Iterator<Item = &Check> {
        self.checks.iter().map(|(_, check)| check).filter(|check| check.is_violated())
    }

    fn violation(&self) -> Option<&Check> {
        self.worst().filter(|check| check.is_violated())
    }

    /// Returns the checks that become findings: one for each broken rule of the plan, or else the worst.
    fn violations(&self) -> Vec<&Check> {
        let mut ruled: Vec<_> = self.violated_checks().filter(|check| check.line.is_some()).collect();
        ruled.sort_by_key(|check| check.line);
        ruled.dedup_by_key(|check| check.line);
        if ruled.is_empty() { self.violation().into_iter().collect() } else { ruled }
    }

    /// Returns the condition of `worst`. Its revision is added if another revision had a different verdict.
    fn condition(&self, worst: &Check) -> String {
        let revisions = |is_alike: bool| {
            let same = self.checks.iter().filter(|(_, check)| {
                check.condition == worst.condition && (check.verdict == worst.verdict) == is_alike
            });
            same.filter_map(|(revision, _)| *revision).next()
        };
        match (revisions(true), revisions(false)) {
            (Some(revision), Some(_)) if !worst.condition.is_empty() => {
                format!("{}, in {revision}", worst.condition)
            }
            _ => worst.condition.clone(),
        }
    }
}

pub(crate) fn results(
    cx: Context<'_>,
    judged: Vec<ProbeChecks>,
    left_over: Option<String>,
    anchor: &Anchor<'_>,
) -> Results {
    let (log, survey) = (cx.connection.web.log(), cx.survey);
    log.iter().for_each(|exchange| cx.connection.secrets.learn(exchange));
    let mask = cx.connection.secrets.mask(&cx.settings.secrets);
    let probes: Vec<_> = judged.iter().map(|one| probe(one, &mask)).collect();

    let violated: Vec<_> = judged.iter().filter(|one| one.violation().is_some()).collect();
    let cause_of = |effect: &&'static ProbeSpec| {
        let find = |id| violated.iter().map(|one| one.spec).find(|spec| spec.info.id == id);
        effect.traits.caused_by.iter().copied().find_map(find)
    };
    let root =
        |one: &ProbeChecks| std::iter::successors(Some(one.spec), cause_of).last().map(|spec| spec.info.id);
    let mut findings = Vec::new();
    for one in violated.iter().filter(|one| root(one) == Some(one.spec.info.id)) {
        let mut effects = violated.clone();
        effects.retain(|other| root(other) == root(one) && other.spec.info.id != one.spec.info.id);
        findings.extend(
            one.violations().into_iter().filter_map(|check| finding(one, check, &effects, &mask, anchor)),
        );
    }

    let inconclusive: Vec<_> =
        probes.iter().filter(|probe| probe.verdict == Verdict::Inconclusive).map(|probe| probe.id).collect();
    let mut gaps = Vec::new();
    if !inconclusive.is_empty() {
        let reason =
            format!("{} proved nothing: {}", counted(inconclusive.len(), "probe"), listed(&inconclusive, 3));
        gaps.push(Gap::failed(Cause::Inconclusive, reason));
    }
    for (revision, refusal) in &survey.missed {
        let reason = format!("it was not probed in {revision}, which it may speak: {}", refusal.summary());
        gaps.push(Gap::failed(Cause::Inconclusive, &*mask.line(&reason)));
    }
    if cx.settings.is_public && !survey.is_open && survey.discovery.denial.is_some() {
        let reason = "--public leaves the token probes out, but the server refuses a request with no token";
        gaps.push(Gap::failed(Cause::NotTested, reason));
    }
    gaps.extend(untested_tools(cx, &mask));
    let note = |(topic, is_good, text): (_, _, String)| Note { topic, is_good, text: mask.line(&text) };
    let probing = ProbeRunInfo {
        revisions: survey.variants.iter().map(|variant| variant.revision).collect(),
        requests: log.len(),
        is_dry_run: cx.settings.is_dry_run,
        left_behind: left_over.map(|what| mask.line(&what)),
        notes: notes::notes(cx).into_iter().map(note).collect(),
    };
    Results { probes, probing, findings, gaps, standings: Vec::new() }
}

/// Makes the results of `probe init --record`. A name that holds a secret is left out.
pub(crate) fn recording(cx: Context<'_>, standings: Result<Vec<Standing>, Check>) -> Results {
    let mask = cx.connection.secrets.mask(&cx.settings.secrets);
    let (mut standings, gaps) = match standings {
        Ok(standings) => (standings, untested_tools(cx, &mask)),
        Err(check) => (Vec::new(), vec![Gap::failed(Cause::Inconclusive, &*mask.line(&check.observed))]),
    };
    for (_, names) in standings.iter_mut().flat_map(|standing| &mut standing.rules) {
        names.retain(|name| *mask.line(name) == **name);
    }
    Results { standings, gaps, ..Results::default() }
}

fn untested_tools(cx: Context<'_>, mask: &Mask) -> Vec<Gap> {
    let masked = |gap: Gap| Gap { reason: mask.line(&gap.reason).to_string(), ..gap };
    notes::untested(cx).into_iter().map(masked).collect()
}

fn probe(judged: &ProbeChecks, mask: &Mask) -> Probe {
    let check = |(revision, check): &(Option<&'static str>, Check)| probe::Check {
        revision: *revision,
        condition: mask.line(&check.condition),
        verdict: check.verdict,
        observed: mask.line(&check.observed),
        exchanges: exchanges(check, mask),
    };
    let reason = judged.worst().map(|worst| match judged.condition(worst) {
        condition if condition.is_empty() => worst.observed.clone(),
        condition => format!("{condition}: {}", worst.observed),
    });
    Probe {
        id: judged.spec.info.id,
        verdict: judged.worst().map_or(Verdict::NotApplicable, |worst| worst.verdict),
        reason: mask.line(&reason.unwrap_or_default()),
        replay: None,
        checks: judged.checks.iter().map(check).collect(),
    }
}

fn finding(
    judged: &ProbeChecks,
    check: &Check,
    effects: &[&ProbeChecks],
    mask: &Mask,
    anchor: &Anchor<'_>,
) -> Option<Finding> {
    let spec = judged.spec;
    let severities =
        effects.iter().filter_map(|one| Some(one.severity(one.violation()?))).chain([judged.severity(check)]);
    let alike = judged.violated_checks().filter(|other| other.line == check.line);
    let tools = Vec::from_iter(alike.filter_map(|other| other.tool.as_deref()).collect::<BTreeSet<_>>());
    let proof = Proof {
        condition: mask.line(&judged.condition(check)),
        expected: spec.expected,
        observed: mask.line(&check.observed),
        clause: spec.clause,
        curl: check.attempt.first().and_then(|exchange| curl(&exchange.request, mask)),
        exchanges: exchanges(check, mask),
        also: effects.iter().map(|effect| effect.spec.info.id).collect(),
    };
    let (initial, rest) = spec.info.summary.split_at_checked(1)?;
    let place = anchor.plan.zip(check.line).map_or(anchor.place, |(plan, line)| Place::new(plan, line));
    let names_tools = !tools.is_empty() && check.line.is_none();
    let through = if names_tools { format!(", through {}", listed(&tools, 6)) } else { String::new() };
    let finding =
        spec.info.finding(place, format!("`{}`: {}{rest}{through}", anchor.name, initial.to_lowercase()));
    Some(Finding {
        proof: Some(Box::new(proof)),
        tool: check.tool.clone(),
        // An exception for one tool must not cover the next.
        basis: tools.join(" "),
        ..finding.severity(severities.max()?).evidence(&*mask.line(&check.condition))
    })
}
