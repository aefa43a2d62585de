//! Sorts out the findings of the source rules: which repeat another, and which tools they are about.

use std::collections::{BTreeMap, HashMap, HashSet};

use mcpwarrant_model::{Act, Finding, Severity, SourceId};

/// Drops the findings in `bundles` that the sources have too. Only a bundle that has more or worse ones keeps its own,
/// since a minifier changes the names that would tell them apart.
pub(super) fn drop_repeats(findings: &mut Vec<Finding>, bundles: &HashSet<SourceId>) {
    let kind = |finding: &Finding| (finding.rule.id, finding.tool.clone(), finding.severity);
    let bundle_of = |finding: &Finding| Some(finding.place.source).filter(|source| bundles.contains(source));
    let mut counts = HashMap::<_, usize>::new();
    for finding in &*findings {
        *counts.entry((bundle_of(finding), kind(finding))).or_default() += 1;
    }
    findings.retain(|finding| {
        let count = |bundle| counts.get(&(bundle, kind(finding)));
        bundle_of(finding).is_none_or(|bundle| count(Some(bundle)) > count(None))
    });
}

/// Returns the acts of each tool that `findings` report, with the highest severity.
pub(super) fn flaws(findings: &[Finding]) -> BTreeMap<String, BTreeMap<Act, Severity>> {
    let mut flaws = BTreeMap::<_, BTreeMap<_, _>>::new();
    for finding in findings {
        let Some(act) = Act::reported_by(finding.rule.id) else { continue };
        // Tools that share a flaw share its finding, whose basis names them all.
        for tool in finding.basis.split_whitespace().chain(finding.tool.as_deref()) {
            let severity = flaws.entry(tool.to_owned()).or_default().entry(act).or_insert(finding.severity);
            *severity = finding.severity.max(*severity);
        }
    }
    flaws
}
