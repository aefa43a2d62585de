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

/// Each row has the words for a tenant, and the words in the name of a tool that lists the caller's own. An
/// organization's id often just selects one of the caller's own, so it is less serious than a tenant's id.
const KINDS: [(&[&str], &[&str], Severity, Confidence); 2] = [
    (&["tenant"], &["tenants"], Severity::Medium, Confidence::Medium),
    (
        &["orgid", "organizationid", "organisationid", "companyid"],
        &["orgs", "organizations", "organisations", "companies", "whoami"],
        Severity::Low,
        Confidence::Low,
    ),
];

pub(super) fn check(context: &Context<'_>, id: ServerId) -> Vec<Finding> {
    let tools = || context.shown(id);
    let finding = KINDS.into_iter().find_map(|(words, lists, severity, confidence)| {
        let takers: Vec<_> = tools().filter(|tool| tenant(tool, words).is_some()).collect();
        let first = takers.first()?;
        let name = tenant(first, words)?;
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

/// Returns the free argument that names a tenant with one of `words`. A workspace or a team has the same role, but is
/// nearly always one of the caller's own.
fn tenant<'a>(tool: &Tool<'a>, words: &[&str]) -> Option<&'a str> {
    let has_word = |name: &str| {
        let letters = || name.bytes().filter(u8::is_ascii_alphabetic).map(|byte| byte.to_ascii_lowercase());
        words.iter().any(|word| letters().take(word.len()).eq(word.bytes()))
    };
    let mut named = tool.parameters.iter().filter(|found| has_word(found.name) && found.is_free());
    Some(named.find(|found| found.role() == Role::Tenant)?.name)
}
