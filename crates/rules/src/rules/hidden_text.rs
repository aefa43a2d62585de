//! Reports text in a definition or an extension that the model reads but a person does not see.

use mcpwarrant_analysis::{Assessment, Intent};

use super::prelude::*;

pub(super) static RULE: RuleInfo = RuleInfo {
    id: RuleId::new("hidden-text"),
    family: Family::POISONING,
    owasp: &["MCP03"],
    severity: Severity::High,
    summary: "A definition or a file holds text that a person would not see",
    why: "the model reads what you cannot, so your review does not cover what it is told",
    fix: "remove the server, unless its author can explain the text and removes it",
    meaning: common::ATTACK,
    page: include_str!("hidden_text.md"),
};

pub(super) fn check(context: &Context<'_>, server: ServerId) -> Vec<Finding> {
    let finding = |assessed: &Assessment<'_>| {
        let Intent::Hidden(technique) = assessed.intent else { return None };
        let (label, name) = (assessed.definition.label(), context.name(server));
        let aim = (!assessed.reasons.is_empty()).then(|| format!(" that {}", common::reasons(assessed)));
        let (how, aim, quote) = (technique.name(), aim.unwrap_or_default(), shorten(&assessed.quote, 200));
        let message = format!("{label} of `{name}` hides text {how}{aim}: \"{quote}\"");
        Some(common::for_assessment(&RULE, assessed, message))
    };
    context.assessments[server.0].iter().filter_map(finding).collect()
}

pub(super) fn in_extension(context: &Context<'_>, extension: &Extension) -> Vec<Finding> {
    let found = behaviors::findings(&RULE, extension, context, |seen| {
        let Action::Hides(text) = seen.action else { return None };
        Some((Severity::High, format!("has the text {}", quote(text))))
    });
    found
        .into_iter()
        .map(|finding| {
            finding.fix("remove the extension, unless its author can explain the text and removes it")
        })
        .collect()
}
