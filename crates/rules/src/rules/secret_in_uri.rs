//! Reports credentials in a server's URL, in its resource URIs or in its URI templates.

use mcpwarrant_redact::reference;
use mcpwarrant_redact::secret::query_parameters;

use super::plaintext_secret::MAX_FINDINGS;
use super::prelude::*;

pub(super) static RULE: RuleInfo = RuleInfo {
    id: RuleId::new("secret-in-uri"),
    family: Family::SECRETS,
    owasp: &["MCP01"],
    severity: Severity::High,
    summary: "A credential travels in a URL",
    why: "URLs end up in logs, proxies, error messages and the model's context",
    fix: "send it in a header, or use the server's OAuth login",
    meaning: Meaning::ENTRY
        .decides(Row::BrokenAuthorization, Severity::Medium)
        .fails(Requirement::NoWrittenSecret),
    page: include_str!("secret_in_uri.md"),
};

/// Whether this rule reports `leak`, so that `plaintext-secret` need not.
pub(super) fn covers(leak: &Leak) -> bool {
    leak.secret.in_url && matches!(leak.holder, SecretLocation::Definition { .. })
}

pub(super) fn check(_: &Context<'_>, server: &Server) -> Vec<Finding> {
    let endpoints =
        server.launch.endpoints.iter().take(MAX_FINDINGS).filter_map(|url| in_endpoint(server, url));
    let definitions = server.leaks().filter(|leak| covers(leak)).take(MAX_FINDINGS).filter_map(|leak| {
        let SecretLocation::Definition { label, tool } = &leak.holder else { return None };
        let message = format!("{label} of `{}` has {} in a URI", server.name, leak.secret.kind);
        let fix = "have the server's author remove it from the URI and replace the secret";
        let finding = RULE.finding(leak.place, message).confidence(leak.secret.confidence);
        Some(finding.tool(tool.as_deref()).evidence(format!("{} in {label}", leak.secret.kind)).fix(fix))
    });
    endpoints.chain(definitions).chain(in_templates(server)).collect()
}

fn in_endpoint(server: &Server, url: &Word) -> Option<Finding> {
    let message = format!("`{}` sends a credential in its URL", server.name);
    let is_here = |leak: &&Leak| (leak.place.source, leak.place.span) == (url.place.source, url.place.span);
    if let Some(leak) = server.leaks().filter(is_here).find(|leak| leak.secret.in_url) {
        // `plaintext-secret` already fails the run. This adds that moving the value to a variable would not be enough.
        return Some(RULE.finding(leak.place, message).severity(Severity::Low).evidence(&url.text));
    }
    let (_, value) = query_parameters(&url.text).find(|(name, value)| {
        is_secret_name(name) && !reference::find(&url.text[value.clone()]).is_empty()
    })?;
    Some(RULE.finding(url.place.part(value), message).severity(Severity::Medium).evidence(&url.text))
}

/// A template such as `db://{user}:{password}@host` has the model put a secret into a URI.
fn in_templates(server: &Server) -> impl Iterator<Item = Finding> {
    let templates = server.listing.catalog.iter().flat_map(|catalog| catalog.definitions(Part::Template));
    templates.filter_map(|template| {
        let node = template.node.get("uriTemplate")?;
        let expressions = node.as_str()?.split('{').skip(1).filter_map(|rest| rest.split('}').next());
        let variable = expressions
            .flat_map(|names| names.trim_start_matches(['?', '&', '+', '#', '/', ';']).split(','))
            .find(|name| is_secret_name(name) && !matches!(*name, "key" | "token"))?;
        let message = format!("{} of `{}` takes `{variable}` in its URI", template.label(), server.name);
        let finding = RULE.finding(template.place(node), message).severity(Severity::Medium);
        Some(
            finding.evidence(node.as_str()?).fix("have the server take the credential from its own settings"),
        )
    })
}
