//! Gives each finding a fingerprint that stays the same when lines move, or in another folder or on another machine.

use std::collections::HashMap;

use mcpwarrant_document::text::hex;
use mcpwarrant_model::{Finding, Origin, Place, Setup};
use sha2::{Digest, Sha256};

use crate::facts::Facts;
use crate::paths::Paths;

/// Sorts `findings` and sets their fingerprints. Call it before the policy changes any severity.
pub(crate) fn identify(findings: &mut [Finding], facts: &Facts<'_>) {
    let setup = &facts.setup;
    // Every part is masked, so the digest cannot be used to guess a secret.
    let redactor = mcpwarrant_policy::secrets_worth_hiding(&setup.secrets);
    let paths = Paths::new(facts, &redactor);
    findings.sort_by_key(|finding| order(finding, setup));
    let mut seen = HashMap::new();
    for finding in findings {
        let server = finding.server.map(|id| setup.server(id));
        let file = paths.stable(anchor(finding, setup).source);
        let names =
            [server.map(|server| &*server.name), finding.tool.as_deref()].map(Option::unwrap_or_default);
        // An exception for a medium finding must not cover the same one once it is high.
        let mut hasher =
            Sha256::new_with_prefix([finding.rule.id.as_str(), finding.severity.name(), &file].join("\n"));
        for text in names.into_iter().chain([&*finding.evidence, &finding.basis]) {
            let text = mcpwarrant_policy::without_folders(text, server, &redactor);
            hasher.update(format!("\n{}:{text}", text.len()));
        }
        let digest = hex(&hasher.finalize()[..16]);
        let count = seen.entry(digest.clone()).and_modify(|count| *count += 1).or_insert(1);
        finding.fingerprint = format!("{digest}:{count}");
    }
}

/// Returns the place to show for `finding`. A live server's answer is in no file, so its config entry is used.
pub(crate) fn anchor(finding: &Finding, setup: &Setup) -> Place {
    let is_live = setup.source(finding.place.source).origin == Origin::Live;
    finding.server.filter(|_| is_live).map_or(finding.place, |id| setup.server(id).place)
}

pub(crate) fn order(finding: &Finding, setup: &Setup) -> (Place, Place, mcpwarrant_model::RuleId) {
    (anchor(finding, setup), finding.place, finding.rule.id)
}
