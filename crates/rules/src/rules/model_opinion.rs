//! Describes the findings of `--judge`. A language model makes them, so this rule has no check.

use super::prelude::*;

pub static MODEL_OPINION: RuleInfo = RuleInfo {
    id: RuleId::new("model-opinion"),
    family: Family::POISONING,
    owasp: &["MCP03"],
    severity: Severity::Medium,
    summary: "The model of --judge takes a definition for an attack",
    why: "a model can notice wording that the rules miss, and it can be wrong",
    fix: "read the quoted words in their definition, and hide the tool if they work against you",
    meaning: Meaning::REQUESTED,
    page: include_str!("model_opinion.md"),
};
