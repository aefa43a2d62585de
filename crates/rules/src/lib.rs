//! The static rules. Each is a pure function from what was collected to findings.
//!
//! One rule is one file in `rules/`, with its `explain` page beside it and a line in [`RULES`].
//!
//! This crate is internal to the `mcpwarrant` binary and has no stable interface.

mod advisories;
mod hidden;
mod known;
mod orders;
mod rules;

use mcpwarrant_model::{Family, Finding, RuleInfo, Server, Setup, Severity};

pub use advisories::{Advisories, BUILT_IN_DATE};
use rules::RULES;

struct Rule {
    info: RuleInfo,
    check: Check,
}

enum Check {
    /// Runs once for each server, and its findings belong to that server.
    Server(fn(&Subject<'_>, &Server) -> Vec<Finding>),
    /// Runs once, to compare servers or to look at whole files.
    Setup(fn(&Subject<'_>) -> Vec<Finding>),
}

/// What the rules may look at.
struct Subject<'a> {
    setup: &'a Setup,
    advisories: &'a Advisories,
}

pub fn all() -> impl Iterator<Item = &'static RuleInfo> {
    RULES.iter().map(|rule| &rule.info)
}

pub fn check(setup: &Setup, advisories: &Advisories) -> Vec<Finding> {
    let subject = Subject { setup, advisories };
    let mut findings = Vec::new();
    for rule in RULES {
        match rule.check {
            Check::Setup(check) => findings.extend(check(&subject)),
            Check::Server(check) => {
                for (id, server) in setup.servers() {
                    let found = check(&subject, server).into_iter();
                    findings.extend(found.map(|finding| ease_if_disabled(finding, server).server(id)));
                }
            }
        }
    }
    findings
}

/// Whether starting `server` could run a release that is reported as malware.
pub fn is_malicious(server: &Server, advisories: &Advisories) -> bool {
    server.launch.packages.iter().any(|package| advisories.malware(package).is_some())
}

/// How a server would start matters little while it cannot. Its secrets and malware still do.
fn ease_if_disabled(finding: Finding, server: &Server) -> Finding {
    if !server.disabled || ![Family::SCOPE, Family::UNPINNED].contains(&finding.rule.family) {
        return finding;
    }
    let message = format!("{} (it is switched off)", finding.message);
    Finding { message, severity: finding.severity.min(Severity::Low), ..finding }
}
