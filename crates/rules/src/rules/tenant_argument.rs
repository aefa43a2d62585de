//! Reports tools that let the caller choose the tenant.

use mcpwarrant_analysis::Role;

use super::prelude::*;

pub(super) static RULE: RuleInfo = RuleInfo {
    id: RuleId::TENANT_ARGUMENT,
    family: Family::SCOPE,
    owasp: &["MCP07", "MCP02"],
    severity: Severity::Medium,
    summary: "The tenant is chosen by an argument instead of the token",
    why: "unless the server checks it against the token, any caller can name someone else's tenant",
    fix: "have the server take the tenant from the token, or show with two accounts that it refuses the other's",
    meaning: Meaning::CATALOG.decides(Row::TenantArgument, Severity::Medium),
    page: include_str!("tenant_argument.md"),
};

/// An organization's id often just selects one of the caller's own, so it is less serious than a tenant's id.
const KINDS: [(Role, &[&str], Severity, Confidence); 2] = [
    (Role::Tenant, &["tenants"], Severity::Medium, Confidence::Medium),
    (
        Role::Account,
        &["orgs", "organizations", "organisations", "companies", "whoami"],
        Severity::Low,
        Confidence::Low,
    ),
];

pub(super) fn check(context: &Context<'_>, id: ServerId) -> Vec<Finding> {
    let tools = || context.shown(id);
    let finding = KINDS.into_iter().find_map(|(role, lists, severity, confidence)| {
        let takers: Vec<_> = tools().filter(|tool| tool.free_text(role).is_some()).collect();
        let first = takers.first()?;
        let name = first.free_text(role)?;
        // If a tool lists the caller's own tenants, the argument only chooses among those.
        let lists_own = |tool: &Tool<'_>| {
            tool.profile.class == Class::ScopedRead
                && lists.iter().any(|word| tool.name.to_lowercase().contains(word))
        };
        let names = tool_names(&takers, 3);
        let message =
            format!("`{}` lets the caller name the tenant in `{name}` of {names}", context.name(id));
        let finding =
            RULE.finding(place_of(first), message).severity(severity).confidence(confidence).evidence(names);
        (!tools().any(lists_own)).then_some(finding)
    });
    finding.into_iter().collect()
}
