use mcpwarrant_model::{Family, Finding, Reach, RuleInfo, Server, Severity};

use crate::{Check, Rule, Subject};

pub(super) static RULE: Rule = Rule {
    info: RuleInfo {
        id: "broad-host-access",
        family: Family::SCOPE,
        owasp: &["MCP02"],
        severity: Severity::High,
        summary: "A server is given a whole disk, a home folder or control of the host",
        why: "one injected instruction can then reach your keys, your browser data and every project",
        fix: "give it only the folders that the work needs",
        page: include_str!("broad_host_access.md"),
    },
    check: Check::Server(check),
};

fn check(_: &Subject<'_>, server: &Server) -> Vec<Finding> {
    let mut grants: Vec<_> = server.launch.grants.iter().collect();
    grants.sort_by_key(|grant| grant.reach);
    let Some(widest) = grants.first() else { return Vec::new() };
    let words: Vec<_> = grants.iter().map(|grant| grant.word.text.as_str()).collect();
    let mut reaches: Vec<_> = grants.iter().map(|grant| describe(grant.reach)).collect();
    reaches.dedup();
    let (what, mut fixes): (Vec<_>, Vec<_>) = reaches.into_iter().unzip();
    fixes.dedup();
    let severity = if widest.reach == Reach::HostNetwork { Severity::Medium } else { Severity::High };
    let finding =
        RULE.info.finding(widest.word.place, format!("`{}` is given {}", server.name, what.join(", and ")));
    vec![finding.severity(severity).evidence(words.join(" ")).fix(fixes.join("; "))]
}

fn describe(reach: Reach) -> (&'static str, &'static str) {
    match reach {
        Reach::EngineSocket => {
            ("the container engine's socket", "remove the socket, which is root on the host")
        }
        Reach::Privileged => ("a privileged container", "remove the privilege"),
        Reach::Disk => ("a whole disk", RULE.info.fix),
        Reach::Home => ("a whole home folder", RULE.info.fix),
        Reach::HostNamespace => ("the host's processes or users", "leave the container its own namespaces"),
        Reach::HostNetwork => {
            ("the host's network", "use the default network, and `host.docker.internal` for the host")
        }
    }
}
