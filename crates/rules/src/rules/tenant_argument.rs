use mcpwarrant_document::text::{listed, shorten};
use mcpwarrant_model::{
    Class, Confidence, Family, Finding, Meaning, Row, RuleId, RuleInfo, ServerId, Severity,
};

use super::shared::place_of;
use crate::tools::{Role, Tool};
use crate::{Check, Rule, Subject};

pub(super) static RULE: Rule = Rule {
    info: RuleInfo {
        id: RuleId::TENANT_ARGUMENT,
        family: Family::SCOPE,
        owasp: &["MCP07", "MCP02"],
        severity: Severity::Medium,
        summary: "An argument, not the token, names the tenant",
        why: "unless the server checks it against the token, any caller can name someone else's tenant",
        fix: "have the server take the tenant from the token, or show with two accounts that it refuses the other's",
        meaning: Meaning::CATALOG.decides(Row::TenantArgument, Severity::Medium),
        page: include_str!("tenant_argument.md"),
    },
    check: Check::Catalog(check),
};

/// An organization is more often one of the caller's own than a tenant is.
const KINDS: [(Role, &[&str], Severity, Confidence); 2] = [
    (Role::Tenant, &["tenants"], Severity::Medium, Confidence::Medium),
    (
        Role::Account,
        &["orgs", "organizations", "organisations", "companies", "whoami"],
        Severity::Low,
        Confidence::Low,
    ),
];

fn check(subject: &Subject<'_>, id: ServerId) -> Vec<Finding> {
    let tools = || subject.survey.shown(id);
    let finding = KINDS.into_iter().find_map(|(role, lists, severity, confidence)| {
        let argument = |tool: &Tool<'_>| {
            tool.parameters
                .iter()
                .find(|found| found.role == role && found.is_free())
                .map(|found| found.name.to_owned())
        };
        let takers: Vec<_> = tools().filter(|tool| argument(tool).is_some()).collect();
        let (first, name) = takers.first().and_then(|first| Some((first, argument(first)?)))?;
        // With a tool that lists the caller's own, the argument only chooses among those.
        let lists_own = |tool: &Tool<'_>| {
            tool.profile.class == Class::ScopedRead
                && lists.iter().any(|word| tool.name.to_lowercase().contains(word))
        };
        let names = listed(&takers.iter().map(|tool| shorten(tool.name, 80)).collect::<Vec<_>>(), 3);
        let message = format!(
            "`{}` lets the caller name the tenant in `{name}` of {names}",
            subject.setup.server(id).name
        );
        let finding = RULE
            .info
            .finding(place_of(first), message)
            .severity(severity)
            .confidence(confidence)
            .evidence(names);
        (!tools().any(lists_own)).then_some(finding)
    });
    finding.into_iter().collect()
}
