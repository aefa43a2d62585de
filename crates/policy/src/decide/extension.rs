//! Decides about extensions. They have no credential and no catalog, so only their findings count.

use mcpwarrant_model::review::Decision;
use mcpwarrant_model::{Finding, Setup, Severity};

/// Returns the decision about each extension of `setup`, in their order.
pub fn decide_extensions(setup: &Setup, findings: &[Finding]) -> Vec<Decision> {
    let by_reading = |is_whole| if is_whole { Decision::Approve } else { Decision::Undecided };
    let mut decisions =
        Vec::from_iter(setup.extensions.iter().map(|extension| by_reading(extension.is_whole)));
    for finding in
        findings.iter().filter(|finding| finding.accepted.is_none() && !finding.rule.meaning.is_about_records)
    {
        let least = match finding.severity {
            Severity::Critical | Severity::High => Decision::Block,
            Severity::Medium => Decision::ApproveWithFixes,
            _ => continue,
        };
        if let Some(decision) = finding.extension.and_then(|id| decisions.get_mut(id.0)) {
            *decision = least.max(*decision);
        }
    }
    decisions
}
