//! Turns checks into masked results, and violations into findings: one for each cause.

use std::collections::BTreeSet;

use mcpwarrant_document::text::{counted, listed};
use mcpwarrant_model::probe::{self, Note, Probe, Probing, Proof, Verdict};
use mcpwarrant_model::{Cause, Finding, Gap, Place, Severity};

use crate::answer::Answer;
use crate::judge::Check;
use crate::plan::Standing;
use crate::rows::Row;
use crate::run::Run;
use crate::shown::{LONGEST_LINE, curl, exchanges};
use crate::vault::Mask;
use crate::{Anchor, Results, notes};

/// A fault, and the probes that cannot hold while it is there.
const CAUSES: [(&str, &[&str]); 10] = [
    ("command-injection", &["query-injection"]),
    ("identity-crossover", &["existence-oracle"]),
    ("query-injection", &["error-disclosure"]),
    ("token-missing", &["token-invalid", "era-downgrade", "challenge-present"]),
    (
        "token-invalid",
        &[
            "token-expired",
            "token-audience",
            "token-alg-none",
            "token-signature",
            "token-wrong-kind",
            "token-revoked",
            "scope-enforced",
        ],
    ),
    ("token-signature", &["token-alg-none"]),
    ("pkce-absent", &["pkce-downgrade"]),
    ("pkce-wrong-verifier", &["pkce-verifier-missing", "pkce-downgrade"]),
    ("redirect-exact", &["redirect-on-error"]),
    ("origin-validated", &["era-downgrade"]),
];

pub(crate) struct Judged {
    pub row: &'static Row,
    /// Each with the revision that it was made in.
    pub checks: Vec<(Option<&'static str>, Check)>,
}

impl Judged {
    fn severity(&self, check: &Check) -> Severity {
        check.severity.unwrap_or(self.row.info.severity)
    }

    /// The check that decides the probe.
    fn worst(&self) -> Option<&Check> {
        let mut checks: Vec<_> = self.checks.iter().map(|(_, check)| check).collect();
        // The oldest revision has the most telling reason.
        if checks.iter().all(|check| check.verdict == Verdict::NotApplicable) {
            checks.reverse();
            checks.sort_by_key(|check| check.observed.starts_with("only the revision"));
        }
        let checks = checks.into_iter();
        checks.min_by_key(|check| {
            (check.verdict, std::cmp::Reverse(check.is_violated().then(|| self.severity(check))))
        })
    }

    fn violation(&self) -> Option<&Check> {
        self.worst().filter(|check| check.is_violated())
    }

    /// One for each finding: the worst, or one for each broken line of the plan.
    fn violations(&self) -> Vec<&Check> {
        let mut ruled: Vec<_> = self
            .checks
            .iter()
            .map(|(_, check)| check)
            .filter(|check| check.is_violated() && check.line.is_some())
            .collect();
        ruled.sort_by_key(|check| check.line);
        ruled.dedup_by_key(|check| check.line);
        if ruled.is_empty() { self.violation().into_iter().collect() } else { ruled }
    }

    /// The deciding condition, with its revision if it differs between revisions.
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
    run: &Run,
    judged: Vec<Judged>,
    left_over: Option<String>,
    anchor: &Anchor<'_>,
) -> Results {
    let log = run.web.log();
    log.iter().for_each(|exchange| run.vault.learn(exchange));
    let mask = run.vault.mask(&run.settings.secrets);
    let probes: Vec<_> = judged.iter().map(|one| probe(one, &mask)).collect();

    let violated: Vec<_> = judged.iter().filter(|one| one.violation().is_some()).collect();
    let root = |one: &Judged| {
        let cause_of = |id: &&str| {
            let is_violated = |cause: &str| violated.iter().any(|other| other.row.info.id.as_str() == cause);
            CAUSES
                .iter()
                .find(|(cause, effects)| effects.contains(id) && is_violated(cause))
                .map(|(cause, _)| *cause)
        };
        std::iter::successors(Some(one.row.info.id.as_str()), cause_of).last()
    };
    let findings =
        violated.iter().filter(|one| root(one) == Some(one.row.info.id.as_str())).flat_map(|one| {
            let effects = violated
                .iter()
                .filter(|other| root(other) == root(one) && other.row.info.id != one.row.info.id);
            let effects: Vec<_> = effects.copied().collect();
            Vec::from_iter(
                one.violations().into_iter().filter_map(|check| finding(one, check, &effects, &mask, anchor)),
            )
        });

    let unclear: Vec<_> =
        probes.iter().filter(|probe| probe.verdict == Verdict::Inconclusive).map(|probe| probe.id).collect();
    let unclear = (!unclear.is_empty()).then(|| {
        Gap::failed(
            Cause::Inconclusive,
            format!("{} proved nothing: {}", counted(unclear.len(), "probe"), listed(&unclear, 3)),
        )
    });
    let missed = run.missed.iter().map(|(revision, refusal)| {
        let reason = format!("it was not probed in {revision}, which it may speak: {}", refusal.summary());
        Gap::failed(Cause::Inconclusive, &*mask.text(&reason, LONGEST_LINE))
    });
    let not_public = (run.settings.is_public && !run.is_open && run.discovery.denial.is_some()).then(|| {
        Gap::failed(
            Cause::NotTested,
            "--public leaves the token probes out, yet it refuses a request with no token",
        )
    });
    let untested = notes::untested(run)
        .into_iter()
        .map(|gap| Gap { reason: mask.text(&gap.reason, LONGEST_LINE).to_string(), ..gap });
    let note = |(topic, is_good, text): (_, _, String)| Note {
        topic,
        is_good,
        text: mask.text(&text, LONGEST_LINE),
    };
    let notes = notes::notes(run).into_iter().map(note).collect();
    let left_behind = left_over.map(|what| mask.text(&what, LONGEST_LINE));
    let revisions = run.ways.iter().map(|way| way.revision).collect();
    Results {
        findings: findings.collect(),
        gaps: unclear.into_iter().chain(missed).chain(not_public).chain(untested).collect(),
        standings: Vec::new(),
        probing: Probing {
            revisions,
            requests: log.len(),
            is_dry_run: run.settings.is_dry_run,
            left_behind,
            notes,
        },
        probes,
    }
}

pub(crate) fn recording(run: &Run, standings: Result<Vec<Standing>, Check>) -> Results {
    let mask = run.vault.mask(&run.settings.secrets);
    let masked = |gap: Gap| Gap { reason: mask.text(&gap.reason, LONGEST_LINE).to_string(), ..gap };
    match standings {
        Ok(mut standings) => Results {
            standings: {
                let all = standings.iter_mut().flat_map(|standing| &mut standing.rules);
                all.for_each(|(_, names)| names.retain(|name| *mask.text(name, LONGEST_LINE) == **name));
                standings
            },
            gaps: notes::untested(run).into_iter().map(masked).collect(),
            ..Results::default()
        },
        Err(check) => Results {
            gaps: vec![masked(Gap::failed(Cause::Inconclusive, check.observed))],
            ..Results::default()
        },
    }
}

fn probe(judged: &Judged, mask: &Mask) -> Probe {
    let check = |(revision, check): &(Option<&'static str>, Check)| probe::Check {
        revision: *revision,
        condition: mask.text(&check.condition, LONGEST_LINE),
        verdict: check.verdict,
        observed: mask.text(&check.observed, LONGEST_LINE),
        exchanges: exchanges(check, mask),
    };
    let reason = judged.worst().map(|worst| match judged.condition(worst) {
        condition if condition.is_empty() => worst.observed.clone(),
        condition => format!("{condition}: {}", worst.observed),
    });
    Probe {
        id: judged.row.info.id,
        verdict: judged.worst().map_or(Verdict::NotApplicable, |worst| worst.verdict),
        reason: mask.text(&reason.unwrap_or_default(), LONGEST_LINE),
        replay: None,
        checks: judged.checks.iter().map(check).collect(),
    }
}

fn finding(
    judged: &Judged,
    check: &Check,
    effects: &[&Judged],
    mask: &Mask,
    anchor: &Anchor<'_>,
) -> Option<Finding> {
    let row = judged.row;
    let severities =
        effects.iter().filter_map(|one| Some(one.severity(one.violation()?))).chain([judged.severity(check)]);
    let alike = judged
        .checks
        .iter()
        .map(|(_, other)| other)
        .filter(|other| other.is_violated() && other.line == check.line);
    let tools = Vec::from_iter(alike.filter_map(|other| other.tool.as_deref()).collect::<BTreeSet<_>>());
    let proof = Proof {
        condition: mask.text(&judged.condition(check), LONGEST_LINE),
        expected: row.expected,
        observed: mask.text(&check.observed, LONGEST_LINE),
        clause: row.clause,
        curl: check.attempt.first().and_then(|exchange| curl(&exchange.request, mask)),
        exchanges: exchanges(check, mask),
        also: effects.iter().map(|effect| effect.row.info.id).collect(),
    };
    let (initial, rest) = row.info.summary.split_at_checked(1)?;
    let place = anchor.plan.zip(check.line).map_or(anchor.place, |(plan, line)| Place::new(plan, line));
    let through = if tools.is_empty() || check.line.is_some() {
        String::new()
    } else {
        format!(", through {}", listed(&tools, 6))
    };
    let finding =
        row.info.finding(place, format!("`{}`: {}{rest}{through}", anchor.name, initial.to_lowercase()));
    Some(Finding {
        proof: Some(Box::new(proof)),
        tool: check.tool.clone(),
        // An exception for one tool must not cover the next.
        basis: tools.join(" "),
        ..finding.severity(severities.max()?).evidence(&*mask.text(&check.condition, LONGEST_LINE))
    })
}
