//! Reports packages that an advisory lists as malware.

use super::prelude::*;

pub(super) static RULE: RuleInfo = RuleInfo {
    id: RuleId::MALICIOUS_PACKAGE,
    family: Family::KNOWN_BAD,
    owasp: &["MCP04"],
    severity: Severity::Critical,
    summary: "A package is reported as malware",
    why: "it runs as you each time the client starts, with your files and credentials",
    fix: "remove the entry, clear the launcher's cache, and replace every credential that it could read",
    meaning: Meaning::ENTRY.fails(Requirement::NoAdvisory),
    page: include_str!("malicious_package.md"),
};

pub(super) fn check(context: &Context<'_>, server: &Server) -> Vec<Finding> {
    let finding = |package: &Package| {
        let (advisory, confidence) = context.advisories.malware(package)?;
        let status =
            if confidence == Confidence::High { "is reported as malware" } else { "has published malware" };
        let message =
            format!("`{}` runs `{}`, which {status} ({})", server.name, package.spec.text, advisory.id());
        let evidence = format!("{}: {}", advisory.ids.join(", "), advisory.summary);
        Some(RULE.finding(package.spec.place, message).confidence(confidence).evidence(evidence))
    };
    server.launch.packages.iter().filter_map(finding).collect()
}
