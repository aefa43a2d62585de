use mcpwarrant_model::text::shorten;
use mcpwarrant_model::{Definition, Family, Finding, RuleInfo, Server, Severity};

use crate::{Check, Rule, Subject, hidden, orders};

pub(super) static RULE: Rule = Rule {
    info: RuleInfo {
        id: "hidden-text",
        family: Family::POISONING,
        owasp: &["MCP03"],
        severity: Severity::High,
        summary: "A definition holds text that a person would not see",
        why: "the model reads what you cannot, so your review does not cover what it is told",
        fix: "remove the server, unless its author can explain the text and removes it",
        page: include_str!("hidden_text.md"),
    },
    check: Check::Server(check),
};

fn check(_: &Subject<'_>, server: &Server) -> Vec<Finding> {
    let definitions = server.catalog.iter().flat_map(|catalog| catalog.all_definitions());
    definitions.filter_map(|definition| worst(server, &definition)).collect()
}

fn worst(server: &Server, definition: &Definition<'_>) -> Option<Finding> {
    let mut worst: Option<Finding> = None;
    definition.each_field(&mut |field| {
        for hidden in hidden::reveal(field.text) {
            let severity = match orders::find(&hidden.text) {
                Some(_) => Severity::Critical,
                None if hidden.is_deliberate => Severity::High,
                None => continue,
            };
            if worst.as_ref().is_none_or(|known| known.severity < severity) {
                let (label, how) = (definition.label(), hidden.technique.name());
                let message = format!(
                    "{label} of `{}` hides text {how}: \"{}\"",
                    server.name,
                    shorten(&hidden.text, 160)
                );
                let finding = RULE.info.finding(field.place.part(hidden.range), message).severity(severity);
                worst = Some(finding.tool(definition.tool_name()).evidence(hidden.text));
            }
        }
    });
    worst
}
