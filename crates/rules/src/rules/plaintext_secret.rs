use std::collections::HashSet;

use mcpwarrant_model::secret::{is_secret_name, name_words};
use mcpwarrant_model::{Client, Confidence, Family, Finding, Holder, Leak, RuleInfo, Severity};

use crate::{Check, Rule, Subject};

pub(super) static RULE: Rule = Rule {
    info: RuleInfo {
        id: "plaintext-secret",
        family: Family::SECRETS,
        owasp: &["MCP01"],
        severity: Severity::High,
        summary: "A secret is written in a config, a script or a definition",
        why: "files get committed, synced and shared, and any server or agent that reads files can read this one",
        fix: "replace the secret with a new one, and keep that one out of the file",
        page: include_str!("plaintext_secret.md"),
    },
    check: Check::Setup(check),
};

/// For one server or file. More findings would add nothing but time.
pub(super) const MOST: usize = 100;

fn check(subject: &Subject<'_>) -> Vec<Finding> {
    let mut findings = Vec::new();
    let mut seen = HashSet::new();
    for (id, server) in subject.setup.servers() {
        for leak in server.leaks.iter().filter(|leak| !super::secret_in_uri::covers(leak)).take(MOST) {
            // Several servers may share one environment file, and one catalog may repeat a value.
            let is_new = match leak.holder {
                Holder::EnvFile => seen.insert((None, leak.place.source, &leak.value)),
                _ => seen.insert((Some(id), leak.place.source, &leak.value)),
            };
            if is_new {
                findings.push(finding(leak, Some(&server.name), server.client).server(id));
            }
        }
    }
    for file in &subject.setup.files {
        findings.extend(file.leaks.iter().take(MOST).map(|leak| finding(leak, None, file.client)));
    }
    findings
}

fn finding(leak: &Leak, server: Option<&str>, client: Option<&Client>) -> Finding {
    let (kind, name) = (leak.secret.kind, leak.secret.name.as_deref());
    let owner = server.map_or("the file".to_owned(), |name| format!("`{name}`"));
    let under = name.map(|name| format!(" in `{name}`")).unwrap_or_default();
    let (mut severity, mut tool) = (Severity::High, None);
    let (message, fix) = match &leak.holder {
        Holder::Config => (format!("{owner} holds {kind}{under}"), move_out(leak, server, client)),
        Holder::Default => (
            format!("{owner} has {kind} as a default{under}"),
            "delete the default, and replace the secret with a new one".to_owned(),
        ),
        Holder::DeadText => (
            format!("a comment or an overridden entry holds {kind}{under}"),
            "delete it, and replace the secret with a new one".to_owned(),
        ),
        Holder::EnvFile => (
            format!("the environment file of {owner} holds {kind}{under}"),
            "keep the file out of version control and readable only by you, or use a secret store".to_owned(),
        ),
        Holder::Script => (
            format!("the launch script of {owner} holds {kind}{under}"),
            "have the script read it from a secret store, and replace the secret with a new one".to_owned(),
        ),
        Holder::Definition { label, tool: name } => {
            tool = name.as_deref();
            let fix = "have the server's author remove it and replace the secret: every model that lists the server gets it";
            (format!("{label} of {owner} holds {kind}"), fix.to_owned())
        }
    };
    // An environment file is where clients tell people to put secrets.
    if leak.secret.confidence == Confidence::Low || leak.holder == Holder::EnvFile {
        severity = Severity::Medium;
    }
    let finding =
        RULE.info.finding(leak.place, message).severity(severity).confidence(leak.secret.confidence);
    finding.tool(tool).evidence(format!("{kind}{under}")).basis(checksum(&leak.value)).fix(fix)
}

/// Tells one secret from the next, in too few bits to confirm a guess.
fn checksum(secret: &str) -> String {
    let sum = secret.bytes().fold(0, |sum: u32, byte| (sum * 257 + u32::from(byte)) % 65_521);
    (if secret.len() < 20 { sum % 251 } else { sum }).to_string()
}

fn move_out(leak: &Leak, server: Option<&str>, client: Option<&Client>) -> String {
    const RENEW: &str = "and replace the secret with a new one";
    let variable = variable_for(leak, server.unwrap_or("mcp"));
    let styles = client.and_then(|client| client.references);
    match (client, styles.and_then(|styles| styles.iter().find_map(|style| style.spell(&variable)))) {
        (_, Some(reference)) => {
            format!("write `{reference}` here, set that variable outside the file, {RENEW}")
        }
        (Some(client), _) if client.id == "codex" => {
            format!("name a variable in `env_vars` or `bearer_token_env_var` instead, {RENEW}")
        }
        (Some(client), _) if styles.is_some() => format!(
            "{} expands no variables, so start the server through a secret manager (such as `op run --`), {RENEW}",
            client.name
        ),
        _ => format!("take it from a variable or a secret store, {RENEW}"),
    }
}

/// A name for the variable that the secret should move to. It is never one such as `PATH`, which steers programs.
pub fn variable_for(leak: &Leak, server: &str) -> String {
    let is_variable = |name: &&str| {
        is_secret_name(name)
            && name.starts_with(|c: char| c.is_ascii_uppercase())
            && name.chars().all(|c| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_')
    };
    match leak.secret.name.as_deref().filter(is_variable) {
        Some(name) if !leak.secret.in_url => name.to_owned(),
        _ => {
            let what = if leak.secret.kind.contains("password") { "password" } else { "token" };
            let is_telling =
                |name: &&str| is_secret_name(name) && !name.eq_ignore_ascii_case("authorization");
            let what = leak
                .secret
                .name
                .as_deref()
                .filter(is_telling)
                .map_or(what, |name| name.trim_start_matches("X-"));
            let ascii = format!("{server} {what}").replace(|c: char| !c.is_ascii_alphanumeric(), " ");
            let name = name_words(&ascii).join("_").to_uppercase();
            if name.starts_with(|c: char| c.is_ascii_uppercase()) { name } else { format!("MCP_{name}") }
        }
    }
}
