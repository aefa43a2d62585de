//! Reports advisories on the pinned release of a server's package.

use super::prelude::*;
use crate::advisories::Advisory;

pub(super) static RULE: RuleInfo = RuleInfo {
    id: RuleId::new("vulnerable-package"),
    family: Family::KNOWN_BAD,
    owasp: &["MCP04"],
    severity: Severity::High,
    summary: "A pinned release has a published vulnerability",
    why: "the fault is public, and the pin keeps its fix from arriving",
    fix: "no fixed release is known: check the advisory for one, or remove the server",
    meaning: Meaning::ENTRY.fails(Requirement::NoAdvisory),
    page: include_str!("vulnerable_package.md"),
};

pub(super) fn check(context: &Context<'_>, server: &Server) -> Vec<Finding> {
    let finding = |package: &Package| {
        let advisories = context.advisories.vulnerabilities(package);
        let is_unreachable = |advisory: &Advisory| advisory.needs_listener() && !may_listen(server);
        let worst = advisories.iter().find(|advisory| !is_unreachable(advisory)).or(advisories.first())?;
        let others = &advisories[1..];
        let (severity, remark) = match is_unreachable(worst) {
            true => (worst.severity.min(Severity::Low), " (this entry does not use the HTTP transport)"),
            false => (worst.severity, ""),
        };
        let more = if others.is_empty() { String::new() } else { format!(" and {} more", others.len()) };
        let flaw = format!("{}{more}: {}{remark}", worst.id(), worst.summary);
        let message = format!("`{}` runs `{}`, which has {flaw}", server.name, package.spec.text);
        let evidence: Vec<_> =
            advisories.iter().map(|found| format!("{}: {}", found.id(), found.summary)).collect();
        let safe = context.advisories.first_safe_version(package);
        let fix = safe.map_or(RULE.fix.to_owned(), |version| format!("pin {version} or a later release"));
        Some(
            RULE.finding(package.spec.place, message)
                .severity(severity)
                .evidence(evidence.join("; "))
                .fix(fix),
        )
    };
    server.launch.packages.iter().filter_map(finding).collect()
}

/// Whether anything in the entry may have the server open a port. A package that is only named could be run in any way.
fn may_listen(server: &Server) -> bool {
    const WORDS: [&str; 6] = ["http", "sse", "streamable", "port", "listen", "publish"];
    let names_listener =
        |text: &String| !text.contains("://") && name_words(text).iter().any(|word| WORDS.contains(&&**word));
    let arguments = server.launch.runs.iter().flat_map(|run| &run.words).chain(server.connection.words());
    let chooses_transport = |set: &&Variable| {
        let name = name_words(&set.name);
        name.iter().any(|word| matches!(&**word, "transport" | "mode"))
            && (names_listener(&set.value.text) || set.value.text.contains('$'))
            || (names_listener(&set.name) && name.iter().any(|word| matches!(&**word, "mcp" | "sse")))
            || set.name == "PORT"
    };
    server.transport() != Some(Transport::Stdio)
        || server.scope == Scope::Direct
        || arguments.into_iter().any(|word| names_listener(&word.text))
        || server.connection.settings().iter().any(|set| chooses_transport(&set))
}
