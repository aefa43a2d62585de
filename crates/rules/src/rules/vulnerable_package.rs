use mcpwarrant_model::{Family, Finding, Package, RuleInfo, Server, Severity};

use crate::{Check, Rule, Subject};

pub(super) static RULE: Rule = Rule {
    info: RuleInfo {
        id: "vulnerable-package",
        family: Family::KNOWN_BAD,
        owasp: &["MCP04"],
        severity: Severity::High,
        summary: "A pinned release has a published vulnerability",
        why: "the fault is public, and the pin keeps its fix from arriving",
        fix: "no fixed release is known: check the advisory for one, or remove the server",
        page: include_str!("vulnerable_package.md"),
    },
    check: Check::Server(check),
};

fn check(subject: &Subject<'_>, server: &Server) -> Vec<Finding> {
    let finding = |package: &Package| {
        let advisories = subject.advisories.vulnerabilities(package);
        let (worst, others) = advisories.split_first()?;
        let more = if others.is_empty() { String::new() } else { format!(" and {} more", others.len()) };
        let message = format!(
            "`{}` runs `{}`, which has {}{more}: {}",
            server.name,
            package.spec.text,
            worst.id(),
            worst.summary
        );
        let evidence: Vec<_> =
            advisories.iter().map(|found| format!("{}: {}", found.id(), found.summary)).collect();
        let safe = subject.advisories.first_safe_version(package);
        let fix =
            safe.map_or(RULE.info.fix.to_owned(), |version| format!("pin {version} or a later release"));
        Some(
            RULE.info
                .finding(package.spec.place, message)
                .severity(worst.severity)
                .evidence(evidence.join("; "))
                .fix(fix),
        )
    };
    server.launch.packages.iter().filter_map(finding).collect()
}
