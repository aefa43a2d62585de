//! Reports secrets that are written out in a config, a script or a definition.

use std::collections::HashSet;

use mcpwarrant_redact::secret::Basis;

use super::insecure_transport::is_this_machine;
use super::prelude::*;
use crate::exposure::reaches_production;

pub(super) static RULE: RuleInfo = RuleInfo {
    id: RuleId::new("plaintext-secret"),
    family: Family::SECRETS,
    owasp: &["MCP01"],
    severity: Severity::High,
    summary: "A secret is written in a config, a script or a definition",
    why: "files get committed, synced and shared, and any server or agent that reads files can read this one",
    fix: "replace the secret with a new one, and keep that one out of the file",
    meaning: Meaning::ENTRY.fails(Requirement::NoWrittenSecret),
    page: include_str!("plaintext_secret.md"),
};

/// This limit applies to each server or file. More findings would only cost time.
pub(super) const MAX_FINDINGS: usize = 100;
/// A setting whose name ends in one of these words says where a service is.
const HOST_NAMES: [&str; 7] = ["hostname", "server", "address", "addr", "url", "uri", "endpoint"];

pub(super) fn check(context: &Context<'_>) -> Vec<Finding> {
    let mut findings = Vec::new();
    let mut seen = HashSet::new();
    for (id, server) in context.setup.servers() {
        for leak in server.leaks().filter(|leak| !super::secret_in_uri::covers(leak)).take(MAX_FINDINGS) {
            // Several servers may share one environment file, and one catalog may repeat a value.
            let is_new = match leak.holder {
                SecretLocation::EnvFile => seen.insert((None, leak.place.source, &leak.value)),
                _ => seen.insert((Some(id), leak.place.source, &leak.value)),
            };
            if is_new {
                let finding = finding(leak, Some(&server.name)).server(id);
                findings.push(if opens_only_this_machine(leak, server) {
                    Finding { message: finding.message + ", for a service on this machine", ..finding }
                        .severity(Severity::Medium)
                } else {
                    finding
                });
            }
        }
    }
    for file in &context.setup.files {
        findings.extend(file.leaks.iter().take(MAX_FINDINGS).map(|leak| finding(leak, None)));
    }
    findings
}

fn finding(leak: &Leak, server: Option<&str>) -> Finding {
    let (kind, name) = (leak.secret.kind, leak.secret.name.as_deref());
    let owner = server.map_or("the file".to_owned(), |name| format!("`{name}`"));
    let under = name.map(|name| format!(" in `{name}`")).unwrap_or_default();
    let (mut severity, mut tool) = (Severity::High, None);
    let (message, fix) = match &leak.holder {
        SecretLocation::Config => (
            format!("{owner} holds {kind}{under}"),
            "replace the secret with a new one, and run `mcpwarrant scan --fix` to keep that out of the file"
                .to_owned(),
        ),
        SecretLocation::Default => (
            format!("{owner} has {kind} as a default{under}"),
            "delete the default, and replace the secret with a new one".to_owned(),
        ),
        SecretLocation::DeadText => (
            format!("a comment or an overridden entry holds {kind}{under}"),
            "delete it, and replace the secret with a new one".to_owned(),
        ),
        SecretLocation::EnvFile => (
            format!("the environment file of {owner} holds {kind}{under}"),
            "keep the file out of version control and readable only by you, or use a secret store".to_owned(),
        ),
        SecretLocation::Script => (
            format!("the launch script of {owner} holds {kind}{under}"),
            "have the script read it from a secret store, and replace the secret with a new one".to_owned(),
        ),
        SecretLocation::Definition { label, tool: name } => {
            tool = name.as_deref();
            let fix = "have the server's author remove it and replace the secret: every model that lists the server gets it";
            (format!("{label} of {owner} holds {kind}"), fix.to_owned())
        }
    };
    // An environment file is where clients tell people to put secrets.
    if leak.secret.confidence == Confidence::Low || leak.holder == SecretLocation::EnvFile {
        severity = Severity::Medium;
    }
    let finding = RULE.finding(leak.place, message).severity(severity).confidence(leak.secret.confidence);
    finding.tool(tool).evidence(format!("{kind}{under}")).basis(checksum(&leak.value)).fix(fix)
}

/// Whether it is a password, and each host that the entry names beside it is this machine.
fn opens_only_this_machine(leak: &Leak, server: &Server) -> bool {
    let connection = &server.connection;
    let texts = || connection.words().iter().chain(connection.settings().iter().map(|set| &set.value));
    let Some(own) = texts().find(|word| word.place.span == leak.place.span) else { return false };
    if let (Connection::Endpoint(endpoint), true) = (connection, own.text.starts_with("Basic ")) {
        return is_local_address(&endpoint.url.text) && !reaches_production(server);
    }
    if leak.secret.basis != Basis::Password {
        return false;
    }
    let is_host_name = |name: &str| {
        name_words(name).last().is_some_and(|word| HOST_NAMES.contains(&&**word) || word.ends_with("host"))
    };
    let in_pairs = |text: &'_ str| {
        let pairs = text.split([';', ' ', '\n']).filter_map(|pair| pair.split_once('='));
        pairs
            .filter(|(name, _)| is_host_name(name))
            .map(|(_, host)| is_local_address(host))
            .collect::<Vec<_>>()
    };
    let after_login = own.text.split_once(&format!(":{}@", leak.value)).map(|(_, rest)| rest);
    let mut hosts = match after_login.or(own.text.contains("://").then_some(&own.text)) {
        Some(address) => vec![is_local_address(address)],
        None => in_pairs(&own.text),
    };
    if hosts.is_empty() {
        // `DB_PASSWORD` belongs with `DB_HOST`, and `PGPASSWORD` with `PGHOST`.
        let service = |name: &str| name_words(name).split_last().and_then(|(_, rest)| rest.first().cloned());
        let own_service =
            connection.settings().iter().find(|set| set.value == *own).map(|set| service(&set.name));
        let is_its_host =
            |name: &str| is_host_name(name) && own_service.as_ref().is_none_or(|own| *own == service(name));
        let variables = connection.settings().iter().filter(|set| is_its_host(&set.name));
        let flags = connection
            .words()
            .windows(2)
            .filter(|pair| pair[0].text.starts_with('-') && is_host_name(&pair[0].text));
        let values = variables.map(|set| &set.value).chain(flags.map(|pair| &pair[1]));
        hosts.extend(values.map(|host| is_local_address(&host.text)));
        hosts.extend(connection.words().iter().flat_map(|word| in_pairs(&word.text)));
    }
    !hosts.is_empty() && hosts.iter().all(|is_local| *is_local) && !reaches_production(server)
}

/// `address` is one or more hosts, perhaps with a scheme, a login, ports or a path.
fn is_local_address(address: &str) -> bool {
    let rest = address.split_once("://").filter(|(scheme, _)| !scheme.contains(['/', '?']));
    let authority = rest.map_or(address, |(_, rest)| rest).split(['/', '?', ';', '\\', ' ']).next();
    let hosts = authority.and_then(|authority| authority.rsplit('@').next()).unwrap_or_default();
    // SQL Server writes a port after a comma.
    let mut hosts =
        hosts.split(',').enumerate().filter(|(at, host)| *at == 0 || host.parse::<u16>().is_err());
    hosts.all(|(_, host)| {
        let url = url::Url::parse(&format!("http://{host}"));
        url.is_ok_and(|url| url.host().is_some_and(|host| is_this_machine(&host)))
    })
}

/// Returns a checksum that changes with the secret, but has too few bits to confirm a guess.
fn checksum(secret: &str) -> String {
    let sum = secret.bytes().fold(0, |sum: u32, byte| (sum * 257 + u32::from(byte)) % 65_521);
    (if secret.len() < 20 { sum % 251 } else { sum }).to_string()
}

pub(super) fn in_extension(_: &Context<'_>, extension: &Extension) -> Vec<Finding> {
    let advise = |leak: &Leak| match finding(leak, None) {
        found if leak.holder == SecretLocation::Config => found.fix(RULE.fix),
        found => found,
    };
    extension.main.leaks.iter().take(MAX_FINDINGS).map(advise).collect()
}
