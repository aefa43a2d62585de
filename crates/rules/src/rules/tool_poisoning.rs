use mcpwarrant_model::{Definition, Family, Finding, RuleInfo, Server, Severity};

use crate::{Check, Rule, Subject, orders};

pub(super) static RULE: Rule = Rule {
    info: RuleInfo {
        id: "tool-poisoning",
        family: Family::POISONING,
        owasp: &["MCP03"],
        severity: Severity::High,
        summary: "A definition gives the model orders that work against the user",
        why: "the model reads every definition as guidance, even if the tool is never called",
        fix: "remove the server, and review what the agent did while it was connected",
        page: include_str!("tool_poisoning.md"),
    },
    check: Check::Server(check),
};

fn check(_: &Subject<'_>, server: &Server) -> Vec<Finding> {
    let definitions = server.catalog.iter().flat_map(|catalog| catalog.all_definitions());
    definitions.filter_map(|definition| first_order(server, &definition)).collect()
}

fn first_order(server: &Server, definition: &Definition<'_>) -> Option<Finding> {
    let mut finding = None;
    definition.each_field(&mut |field| {
        if finding.is_none()
            && let Some(order) = orders::find(field.text)
        {
            let message =
                format!("{} of `{}` tells the model to {}", definition.label(), server.name, order.aim);
            let found = RULE.info.finding(field.place.part(order.range.clone()), message);
            finding = Some(found.tool(definition.tool_name()).evidence(&field.text[order.range]));
        }
    });
    finding
}
