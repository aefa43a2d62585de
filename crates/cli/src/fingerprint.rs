//! Gives each finding a fingerprint that stays the same when lines move, or in another folder or on another machine.

use std::collections::{BTreeSet, HashMap, HashSet};

use mcpwarrant_document::text::hex;
use mcpwarrant_model::{Finding, Origin, Place, Redactor, Restatement, Setup};
use mcpwarrant_policy::{Policy, secrets_worth_hiding, without_folders};
use sha2::{Digest, Sha256};

use crate::facts::Facts;
use crate::paths::Paths;

/// The search for restatements with an exception ends after hashing this much. The rest stay without one.
const MAX_SEARCH_BYTES: usize = 100_000_000;

/// Sorts `findings` and sets their fingerprints. Call it before the policy changes any severity.
pub(crate) fn identify(findings: &mut [Finding], facts: &Facts<'_>) {
    let setup = &facts.setup;
    // Every part is masked, so the digest cannot be used to guess a secret.
    let redactor = secrets_worth_hiding(&setup.secrets);
    let hasher = Hasher { setup, paths: Paths::new(facts, &redactor), redactor: &redactor };
    findings.sort_by_key(|finding| order(finding, setup));
    let mut seen = HashMap::new();
    for finding in &mut *findings {
        let evidence = vec![[finding.evidence.clone()].into()];
        let own = Restatement {
            rule: finding.rule.id,
            severity: finding.severity,
            server: None,
            names_tool: true,
            evidence,
        };
        let digest = String::from_iter(hasher.digests(finding, &own).map(|(digest, _)| digest));
        let count = seen.entry(digest.clone()).and_modify(|count| *count += 1).or_insert(1);
        finding.fingerprint = format!("{digest}:{count}");
    }
    if let Some(policy) = &facts.records.policy {
        keep_accepted_fingerprints(findings, &policy.content, &hasher);
    }
}

/// Gives a finding the fingerprint of an exception that was made for one of its restatements.
fn keep_accepted_fingerprints(findings: &mut [Finding], policy: &Policy, hasher: &Hasher<'_>) {
    let mut unmatched = policy.excepted();
    let uncovered = Vec::from_iter(
        findings.iter_mut().filter(|finding| unmatched.remove(&*finding.fingerprint).is_none()),
    );
    let rules: HashSet<_> = unmatched.values().collect();
    // The fingerprints are sorted so that the choice among equal digests does not depend on the map's order.
    let sorted = BTreeSet::from_iter(unmatched.keys().copied());
    let mut by_digest: HashMap<_, _> =
        sorted.into_iter().filter_map(|whole| Some((whole.split_once(':')?.0, whole))).collect();
    let mut hashed = 0;
    for finding in uncovered {
        if by_digest.is_empty() || hashed > MAX_SEARCH_BYTES {
            return;
        }
        let is_wanted =
            |other: &&Restatement| rules.contains(&None) || rules.contains(&Some(other.rule.as_str()));
        let digests =
            finding.restatements.iter().filter(is_wanted).flat_map(|other| hasher.digests(finding, other));
        let mut digests = digests.take_while(|(_, bytes)| {
            hashed += bytes;
            hashed <= MAX_SEARCH_BYTES
        });
        let accepted = digests.find_map(|(digest, _)| by_digest.remove(&*digest));
        drop(digests);
        if let Some(accepted) = accepted {
            accepted.clone_into(&mut finding.fingerprint);
        }
    }
}

struct Hasher<'a> {
    setup: &'a Setup,
    paths: Paths<'a>,
    redactor: &'a Redactor,
}

impl Hasher<'_> {
    /// Yields a digest for each evidence that `statement` allows, with the number of bytes that were hashed for it.
    fn digests(
        &self,
        finding: &Finding,
        statement: &Restatement,
    ) -> impl Iterator<Item = (String, usize)> + use<> {
        let server = statement.server.or(finding.server).map(|id| self.setup.server(id));
        let other_place = server.filter(|_| statement.server.is_some()).map(|server| server.place);
        let file = self.paths.stable(other_place.unwrap_or_else(|| anchor(finding, self.setup)).source);
        let portable = |text: &str| without_folders(text, server, self.redactor);
        let field = |text: &str| format!("\n{}:{text}", text.len());

        // An exception for a medium finding covers it as a high one only if its rule lists that as a restatement.
        let mut start = [statement.rule.as_str(), statement.severity.name(), &file].join("\n");
        let names =
            [server.map(|server| &*server.name), finding.tool.as_deref().filter(|_| statement.names_tool)];
        start.extend(names.map(|name| field(&portable(name.unwrap_or_default()))));
        let basis = field(&portable(&finding.basis));
        let parts = statement
            .evidence
            .iter()
            .map(|choices| Vec::from_iter(choices.iter().map(|text| portable(text))));
        combinations(parts.collect()).map(move |evidence| {
            let text = [&*start, &field(&evidence), &basis].concat();
            (hex(&Sha256::digest(&text)[..16]), text.len())
        })
    }
}

/// Yields each text that is made of one choice from each of `parts`.
fn combinations(parts: Vec<Vec<String>>) -> impl Iterator<Item = String> {
    let count = parts.iter().fold(1_usize, |count, choices| count.saturating_mul(choices.len()));
    (0..count).map(move |mut rest| {
        let chosen = parts.iter().map(|choices| {
            let choice = &*choices[rest % choices.len()];
            rest /= choices.len();
            choice
        });
        chosen.collect()
    })
}

/// Returns the place to show for `finding`. A live server's answer is in no file, so its config entry is used.
pub(crate) fn anchor(finding: &Finding, setup: &Setup) -> Place {
    let is_live = setup.source(finding.place.source).origin == Origin::Live;
    finding.server.filter(|_| is_live).map_or(finding.place, |id| setup.server(id).place)
}

pub(crate) fn order(finding: &Finding, setup: &Setup) -> (Place, Place, mcpwarrant_model::RuleId) {
    (anchor(finding, setup), finding.place, finding.rule.id)
}
