use std::collections::HashSet;

use mcpwarrant_model::{Confidence, Family, Finding, Holder, Leak, RuleInfo, Severity};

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
                findings.push(finding(leak, Some(&server.name)).server(id));
            }
        }
    }
    for file in &subject.setup.files {
        findings.extend(file.leaks.iter().take(MOST).map(|leak| finding(leak, None)));
    }
    findings
}

fn finding(leak: &Leak, server: Option<&str>) -> Finding {
    let (kind, name) = (leak.secret.kind, leak.secret.name.as_deref());
    let owner = server.map_or("the file".to_owned(), |name| format!("`{name}`"));
    let under = name.map(|name| format!(" in `{name}`")).unwrap_or_default();
    let (mut severity, mut tool) = (Severity::High, None);
    let (message, fix) = match &leak.holder {
        Holder::Config => (
            format!("{owner} holds {kind}{under}"),
            "replace the secret with a new one, and run `mcpwarrant scan --fix` to keep that out of the file"
                .to_owned(),
        ),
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
