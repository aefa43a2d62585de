//! Reports advisories on the dependencies that a server's code has locked.

use super::prelude::*;

pub(super) static RULE: RuleInfo = RuleInfo {
    id: RuleId::new("vulnerable-dependency"),
    family: Family::KNOWN_BAD,
    owasp: &["MCP04"],
    severity: Severity::Medium,
    summary: "A locked dependency has a published vulnerability, or is malware",
    why: "it runs as part of the server, and the lock keeps its fix from arriving",
    fix: "no fixed release is known: check the advisory for one, or replace the dependency",
    meaning: Meaning::CODE.fails(Requirement::NoAdvisory),
    page: include_str!("vulnerable_dependency.md"),
};

pub(super) fn check(context: &Context<'_>, server: &Server, code: &Code) -> Vec<Finding> {
    let finding = |package: &Package| {
        let (malware, advisories) =
            (context.advisories.malware(package), context.advisories.vulnerabilities(package));
        let worst = malware.map(|(report, _)| report).or(advisories.first().copied())?;
        let more =
            if advisories.len() > 1 { format!(" and {} more", advisories.len() - 1) } else { String::new() };
        let what = if malware.is_some() {
            format!("is malware, by {}", worst.id())
        } else {
            format!("has {}{more}: {}", worst.id(), worst.summary)
        };
        let safe = context.advisories.first_safe_version(package);
        let finding = RULE.finding(
            package.spec.place,
            format!("`{}` depends on `{}`, which {what}", server.name, package.spec.text),
        );
        // Whether the server uses the faulty part is not known.
        let severity =
            if malware.is_some() { Severity::Critical } else { worst.severity.min(Severity::Medium) };
        let fix = safe.map_or(RULE.fix.to_owned(), |version| format!("lock {version} or a later release"));
        Some(finding.severity(severity).evidence(format!("{}: {}", package.spec.text, worst.id())).fix(fix))
    };
    code.dependencies.iter().filter_map(finding).collect()
}
