//! A server in words: its kind, how it is built, and the two statements.

use mcpwarrant_document::text::{counted, listed, shorten};
use mcpwarrant_model::{Class, Connection, Power, Started, Trait, Transport};
use mcpwarrant_redact::secret::name_words;

use super::{Dossier, names};

const KINDS: [(&str, &str); 3] = [
    ("development", "git github gitlab commit branch repository repo lint eslint build compile debug sentry"),
    ("data", "sql postgres mysql sqlite redis mongo mongodb database table tables collection warehouse"),
    (
        "infrastructure",
        "kubernetes kubectl helm docker terraform deploy deployment cluster aws azure gcloud netlify",
    ),
];
const POWERS: [(Power, &str); 6] = [
    (Power::Files, "files"),
    (Power::RunsCode, "a shell or an interpreter"),
    (Power::Browses, "a browser"),
    (Power::Fetches, "hosts that the caller names"),
    (Power::Queries, "a database"),
    (Power::Sends, "people outside"),
];

fn and(parts: &[String]) -> String {
    match parts.split_last() {
        Some((last, rest)) if !rest.is_empty() => format!("{} and {last}", rest.join(", ")),
        _ => parts.concat(),
    }
}

pub(super) fn labels(dossier: &Dossier<'_>) -> Vec<&'static str> {
    let package = dossier.server.launch.package().map_or("", |package| &package.name);
    let own = name_words(&format!("{} {package}", dossier.server.name));
    let of_tools: Vec<_> = dossier.tools.iter().map(|tool| name_words(&shorten(&tool.name, 80))).collect();
    let fits = |list: &str| {
        let has = |words: &[String]| words.iter().any(|word| list.split(' ').any(|known| known == word));
        has(&own) || 4 * of_tools.iter().filter(|words| has(words)).count() > of_tools.len()
    };
    let mut labels: Vec<_> = KINDS
        .into_iter()
        .filter(|(label, list)| fits(list) || (*label == "data" && dossier.can(Power::Queries)))
        .map(|(label, _)| label)
        .collect();
    labels.extend((dossier.can(Power::Browses) || dossier.can(Power::Fetches)).then_some("browser"));
    labels.extend(labels.is_empty().then_some(if dossier.has_vendor() {
        "business-api"
    } else {
        "productivity"
    }));
    labels.extend(dossier.can(Power::RunsCode).then_some("executor"));
    labels
}

/// The folders that its command line gives it.
fn folders<'a>(dossier: &Dossier<'a>) -> Vec<&'a str> {
    let is_script = |word: &str| {
        [".js", ".mjs", ".py", ".ts", ".json", ".jar"].iter().any(|ending| word.ends_with(ending))
    };
    let words = dossier.server.connection.words().iter().skip(1).map(|word| &*word.text);
    words
        .filter(|word| {
            (word.starts_with(['/', '.', '~']) || word.starts_with("${") || word.get(1..3) == Some(":\\"))
                && !is_script(word)
        })
        .collect()
}

fn reached(dossier: &Dossier<'_>) -> Vec<String> {
    let each = |(power, words): (Power, &str)| match folders(dossier) {
        _ if power == Power::Files && dossier.server.enforced().is_some_and(|guard| guard.limits_paths) => {
            Some("the files that its guard allows".to_owned())
        }
        // A path on a service is no file of this machine's.
        folders if power == Power::Files && folders.is_empty() && dossier.has_vendor() => None,
        folders if power == Power::Files && !folders.is_empty() => {
            Some(format!("files in {}", listed(&folders, 3)))
        }
        _ if power == Power::Fetches && dossier.server.enforced().is_some_and(|guard| guard.limits_hosts) => {
            Some("the hosts that its guard allows".to_owned())
        }
        _ => Some(words.to_owned()),
    };
    let mut all: Vec<_> =
        POWERS.into_iter().filter(|(power, _)| dossier.can(*power)).filter_map(each).collect();
    let host = dossier
        .server
        .launch
        .endpoints
        .first()
        .and_then(|url| Some(url::Url::parse(&url.text).ok()?.host_str()?.to_owned()));
    let service = host
        .map(|host| format!("the service at `{host}`"))
        .or(dossier.has_credential().then(|| "whatever its credential opens".to_owned()))
        .or(matches!(dossier.server.connection, Connection::None)
            .then(|| "whatever it is started with".to_owned()));
    all.splice(0..0, service);
    all
}

pub(super) fn architecture(dossier: &Dossier<'_>) -> Vec<(&'static str, String)> {
    let Dossier { server, access, .. } = dossier;
    let words: Vec<_> = server.connection.words().iter().map(|word| &*word.text).collect();
    let mut facts =
        vec![("launched by", server.client.map_or("no known client", |client| client.name).to_owned())];
    facts.extend(server.transport().map(|transport| ("transport", Transport::name(transport).to_owned())));
    let kind = if matches!(server.connection, Connection::Endpoint(_)) { "address" } else { "command" };
    facts.extend((!words.is_empty()).then(|| (kind, format!("`{}`", shorten(&words.join(" "), 300)))));
    facts.extend(match &server.listing.started {
        Some(Started::Confined(walls)) if walls.blocked.is_empty() && walls.decoys.is_empty() => {
            Some(("at start", "confined, it opened no decoy and was kept from no host".to_owned()))
        }
        Some(Started::Confined(walls)) => Some((
            "at start",
            format!(
                "confined, it opened {} and tried {}",
                counted(walls.decoys.len(), "decoy"),
                counted(walls.blocked.len(), "host")
            ),
        )),
        _ => None,
    });
    facts.push((
        "credentials",
        if access.credentials.is_empty() {
            "none is configured".to_owned()
        } else {
            and(&access.credentials)
        },
    ));
    facts.extend(
        access.scopes.iter().map(|(scopes, from)| ("scopes", format!("`{}`, from {from}", scopes.join(" ")))),
    );
    if let Some(issuer) = &access.issuer {
        facts.push(("login", format!("at `{}`, with {}", issuer.name, issuer.registration)));
        facts.extend(
            (!issuer.offered_scopes.is_empty())
                .then(|| ("scopes offered", listed(&issuer.offered_scopes, 12))),
        );
    }
    facts.extend(server.guard.as_ref().map(|guard| ("guard", guard.words())));
    let upkeep = dossier.findings.iter().filter(|finding| finding.rule.meaning.is_about_protocol);
    let mut upkeep: Vec<_> = upkeep.collect();
    upkeep.dedup_by_key(|finding| finding.rule.id);
    let upkeep: Vec<_> = upkeep.iter().map(|finding| &*finding.message).collect();
    facts.extend((!upkeep.is_empty()).then(|| ("upkeep", upkeep.join("; "))));
    if server.listing.catalog.is_some() {
        facts.push((
            "reaches",
            Some(and(&reached(dossier)))
                .filter(|all| !all.is_empty())
                .unwrap_or("nothing that its tools show".to_owned()),
        ));
        facts.push((
            "can destroy",
            Some(names(&dossier.destroyers()))
                .filter(|all| !all.is_empty())
                .map_or("nothing".to_owned(), |all| format!("through {all}")),
        ));
    }
    facts
}

pub(super) fn reach(dossier: &Dossier<'_>) -> String {
    if dossier.server.listing.catalog.is_none() {
        return "Its tools were not listed, so what it can read, write and reach is not known.".to_owned();
    }
    let kinds =
        [(Trait::PrivateData, "private data"), (Trait::UntrustedInput, "text that strangers can write")];
    let read: Vec<_> =
        kinds.into_iter().filter(|(leg, _)| dossier.has(*leg)).map(|(_, words)| words.to_owned()).collect();
    let read = if read.is_empty() { "nothing private".to_owned() } else { and(&read) };
    let written = match (dossier.writers().len(), dossier.destroyers().len()) {
        (0, _) => "writes nothing".to_owned(),
        (count, 0) => format!("writes through {}", counted(count, "tool")),
        (count, harsh) => format!("writes through {}, {harsh} of them destructive", counted(count, "tool")),
    };
    let reached = Some(and(&reached(dossier)))
        .filter(|all| !all.is_empty())
        .unwrap_or("nothing else that its tools show".to_owned());
    format!("It reads {read}, {written}, and reaches {reached}.")
}

pub(super) fn unacceptable(dossier: &Dossier<'_>) -> String {
    let most = dossier.tools.iter().map(|tool| tool.class).max();
    let changes = [
        (most < Some(Class::Write), "a tool that writes"),
        (most == Some(Class::Write), "a destructive tool"),
        (
            dossier.can(Power::Fetches) || dossier.can(Power::Browses),
            "a host inside your network, or private data in the same agent",
        ),
        (!dossier.has(Trait::WayOut), "a way to send data out"),
        (dossier.can(Power::Files) && !folders(dossier).is_empty(), "a wider folder"),
        (dossier.has_credential(), "a wider scope"),
        (!dossier.has_credential(), "a credential"),
        (most >= Some(Class::Write), "calls that are approved without a prompt"),
    ];
    let changes: Vec<_> =
        changes.into_iter().filter(|(applies, _)| *applies).map(|(_, words)| words).collect();
    format!("Any of these would be unacceptable: {}.", changes.join("; "))
}
