//! Reports servers that are given far more of the host than they need.

use super::prelude::*;

pub(super) static RULE: RuleInfo = RuleInfo {
    id: RuleId::new("broad-host-access"),
    family: Family::SCOPE,
    owasp: &["MCP02"],
    severity: Severity::High,
    summary: "A server is given a whole disk, a home folder, your keys or control of the host",
    why: "one injected instruction can then reach your keys, your browser data and every project",
    fix: "give it only the folders that the work needs",
    meaning: Meaning::ENTRY,
    page: include_str!("broad_host_access.md"),
};

pub(super) fn check(_: &Context<'_>, server: &Server) -> Vec<Finding> {
    let mut grants: Vec<_> = server.launch.grants.iter().collect();
    grants.sort_by_key(|grant| grant.reach);
    let Some(widest) = grants.first() else { return Vec::new() };
    let words: Vec<_> = grants.iter().map(|grant| grant.word.text.as_str()).collect();
    let mut reaches: Vec<_> = grants.iter().map(|grant| describe(grant.reach)).collect();
    reaches.dedup();
    let (what, mut fixes): (Vec<_>, Vec<_>) = reaches.into_iter().unzip();
    fixes.dedup();
    let is_minor = |grant: &&Grant| grant.reach == Reach::HostNetwork || is_its_own_login(grant, server);
    let severity = if grants.iter().all(is_minor) { Severity::Medium } else { Severity::High };
    let finding =
        RULE.finding(widest.word.place, format!("`{}` is given {}", server.name, what.join(", and ")));
    vec![finding.severity(severity).evidence(words.join(" ")).fix(fixes.join("; "))]
}

/// A server for AWS needs `~/.aws`, though a narrower credential would do.
fn is_its_own_login(grant: &Grant, server: &Server) -> bool {
    const SERVICES: [(&str, &[&str]); 5] = [
        (".aws", &["aws"]),
        (".azure", &["azure"]),
        (".kube", &["kube", "k8s"]),
        ("gcloud", &["gcloud", "gcp", "google", "bigquery"]),
        (".ssh", &["ssh"]),
    ];
    let package = server.launch.package().map(|package| package.name.to_lowercase()).unwrap_or_default();
    let is_for = |(folder, words): &(&str, &[&str])| {
        grant.word.text.contains(folder) && words.iter().any(|word| package.contains(word))
    };
    grant.reach == Reach::Credentials && SERVICES.iter().any(is_for)
}

fn describe(reach: Reach) -> (&'static str, &'static str) {
    match reach {
        Reach::EngineSocket => {
            ("the container engine's socket", "remove the socket, which is root on the host")
        }
        Reach::Privileged => ("a privileged container", "remove the privilege"),
        Reach::Disk => ("a whole disk", RULE.fix),
        Reach::Home => ("a whole home folder", RULE.fix),
        Reach::Credentials => {
            ("a folder of keys or logins", "give it one narrow credential, and not the folder")
        }
        Reach::System => ("the system's own files", RULE.fix),
        Reach::HostNamespace => ("the host's processes or users", "leave the container its own namespaces"),
        Reach::HostNetwork => {
            ("the host's network", "use the default network, and `host.docker.internal` for the host")
        }
    }
}
