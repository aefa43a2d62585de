//! Describes a server: its kind, its architecture, what it can reach, and which changes would be unacceptable.

use mcpwarrant_document::text::{counted, listed, shorten};
use mcpwarrant_model::{Act, Class, Connection, Power, Started, Trait, Transport};
use mcpwarrant_redact::secret::name_words;

use super::{ReviewInput, names};
use crate::joined_with_and;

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

pub(super) fn labels(input: &ReviewInput<'_>) -> Vec<&'static str> {
    let package = input.server.launch.package().map_or("", |package| &package.name);
    let own = name_words(&format!("{} {package}", input.server.name));
    let of_tools: Vec<_> = input.tools.iter().map(|tool| name_words(&shorten(&tool.name, 80))).collect();
    let fits = |list: &str| {
        let has = |words: &[String]| words.iter().any(|word| list.split(' ').any(|known| known == word));
        has(&own) || 4 * of_tools.iter().filter(|words| has(words)).count() > of_tools.len()
    };
    let mut labels: Vec<_> = KINDS
        .into_iter()
        .filter(|(label, list)| fits(list) || (*label == "data" && input.can(Power::Queries)))
        .map(|(label, _)| label)
        .collect();
    labels.extend((input.can(Power::Browses) || input.can(Power::Fetches)).then_some("browser"));
    if labels.is_empty() {
        labels.push(if input.has_vendor() { "business-api" } else { "productivity" });
    }
    labels.extend(input.can(Power::RunsCode).then_some("executor"));
    labels
}

/// Returns the folders that are named on its command line.
fn folders<'a>(input: &ReviewInput<'a>) -> Vec<&'a str> {
    let is_script = |word: &str| {
        [".js", ".mjs", ".py", ".ts", ".json", ".jar"].iter().any(|ending| word.ends_with(ending))
    };
    let words = input.server.connection.words().iter().skip(1).map(|word| &*word.text);
    words
        .filter(|word| {
            (word.starts_with(['/', '.', '~']) || word.starts_with("${") || word.get(1..3) == Some(":\\"))
                && !is_script(word)
        })
        .collect()
}

/// Lists what its tools can reach, or returns `None` if they show nothing.
fn reached(input: &ReviewInput<'_>) -> Option<String> {
    let each = |(power, words): (Power, &str)| match folders(input) {
        _ if power == Power::Files && input.guard_has(|guard| guard.limits_paths) => {
            Some("the files that its guard allows".to_owned())
        }
        // A path on a remote service is not a file on this machine.
        folders if power == Power::Files && folders.is_empty() && input.has_vendor() => None,
        folders if power == Power::Files && !folders.is_empty() => {
            Some(format!("files in {}", listed(&folders, 3)))
        }
        _ if power == Power::Fetches && input.guard_has(|guard| guard.limits_hosts) => {
            Some("the hosts that its guard allows".to_owned())
        }
        _ => Some(words.to_owned()),
    };
    let mut all: Vec<_> =
        POWERS.into_iter().filter(|(power, _)| input.can(*power)).filter_map(each).collect();
    let url = input.server.launch.endpoints.first().and_then(|url| url::Url::parse(&url.text).ok());
    let host = url.as_ref().and_then(url::Url::host_str);
    let service = host
        .map(|host| format!("the service at `{host}`"))
        .or(input.has_credential().then(|| "whatever its credential opens".to_owned()))
        .or(matches!(input.server.connection, Connection::None)
            .then(|| "whatever it is started with".to_owned()));
    all.splice(0..0, service);
    (!all.is_empty()).then(|| joined_with_and(&all))
}

pub(super) fn architecture(input: &ReviewInput<'_>) -> Vec<(&'static str, String)> {
    let ReviewInput { server, access, .. } = input;
    let words: Vec<_> = server.connection.words().iter().map(|word| &*word.text).collect();
    let mut facts =
        vec![("launched by", server.client.map_or("no known client", |client| client.name).to_owned())];
    facts.extend(server.transport().map(|transport| ("transport", Transport::name(transport).to_owned())));
    let kind = if matches!(server.connection, Connection::Endpoint(_)) { "address" } else { "command" };
    facts.extend((!words.is_empty()).then(|| (kind, format!("`{}`", shorten(&words.join(" "), 300)))));
    if let Some(Started::Confined(sandbox)) = &server.listing.started {
        let (decoys, hosts) =
            (counted(sandbox.decoys.len(), "decoy"), counted(sandbox.blocked.len(), "host"));
        facts.push(("at start", format!("in the sandbox, it opened {decoys} and was blocked from {hosts}")));
    }
    let credentials = Some(joined_with_and(&access.credentials)).filter(|_| !access.credentials.is_empty());
    facts.push(("credentials", credentials.unwrap_or("none is configured".to_owned())));
    if let Some((scopes, from)) = &access.scopes {
        facts.push(("scopes", format!("`{}`, from {from}", scopes.join(" "))));
    }
    if let Some(issuer) = &access.issuer {
        facts.push(("login", format!("at `{}`, with {}", issuer.name, issuer.registration)));
        if !issuer.offered_scopes.is_empty() {
            facts.push(("scopes offered", listed(&issuer.offered_scopes, 12)));
        }
    }
    facts.extend(server.guard.as_ref().map(|guard| ("guard", guard.words())));
    let upkeep = input.findings.iter().filter(|finding| finding.rule.meaning.is_about_protocol);
    let mut upkeep: Vec<_> = upkeep.collect();
    upkeep.dedup_by_key(|finding| finding.rule.id);
    let upkeep: Vec<_> = upkeep.iter().map(|finding| &*finding.message).collect();
    facts.extend((!upkeep.is_empty()).then(|| ("upkeep", upkeep.join("; "))));
    if server.listing.catalog.is_some() {
        let of_sandbox =
            server.sandbox().map(|sandbox| format!("in its sandbox, it can {}", sandbox.profile.words()));
        facts.push((
            "reaches",
            of_sandbox.or_else(|| reached(input)).unwrap_or("nothing that its tools show".to_owned()),
        ));
        let destructive_tools = Some(input.destructive_tools()).filter(|tools| !tools.is_empty());
        let through = destructive_tools.map(|tools| format!("through {}", names(&tools)));
        facts.push(("can destroy", through.unwrap_or("nothing".to_owned())));
    }
    facts.extend(conduct(input).map(|words| ("its code", words)));
    facts
}

/// Says what the code of its tools was seen to do.
fn conduct(input: &ReviewInput<'_>) -> Option<String> {
    let acts = Act::ALL.into_iter().filter_map(|act| {
        let tools = input.tools_that(|tool| tool.does(act));
        (!tools.is_empty()).then(|| format!("{} ({})", act.words(), names(&tools)))
    });
    let hosts = input.tools.iter().flat_map(|tool| &tool.conduct.hosts).map(|host| shorten(host, 80));
    let hosts = Vec::from_iter(std::collections::BTreeSet::from_iter(hosts));
    let contacts = (!hosts.is_empty()).then(|| format!("contacts {}", listed(&hosts, 6)));
    let all = Vec::from_iter(acts.chain(contacts));
    (!all.is_empty()).then(|| all.join("; "))
}

/// Says what the server can read, write and reach. `approve` stores this sentence in the lockfile.
pub(super) fn reach(input: &ReviewInput<'_>) -> String {
    if let Some(sandbox) = input.server.sandbox() {
        let has_hosts = input.has_credential() && !sandbox.profile.hosts.is_empty();
        let there = if has_hosts { " There it can do whatever its credential allows." } else { "" };
        return format!(
            "It runs in a sandbox. Besides its own code, it can {}.{there}",
            sandbox.profile.words()
        );
    }
    if input.server.listing.catalog.is_none() {
        return "Its tools were not listed, so what it can read, write and reach is not known.".to_owned();
    }
    let kinds =
        [(Trait::PrivateData, "private data"), (Trait::UntrustedInput, "text that strangers can write")];
    let read: Vec<_> =
        kinds.into_iter().filter(|(leg, _)| input.has(*leg)).map(|(_, words)| words.to_owned()).collect();
    let read = if read.is_empty() { "nothing private".to_owned() } else { joined_with_and(&read) };
    let written = match (input.write_tools().len(), input.destructive_tools().len()) {
        (0, _) if input.tools.iter().any(|tool| tool.does(Act::WritesFiles)) => {
            "writes files although no tool says so".to_owned()
        }
        (0, _) => "writes nothing".to_owned(),
        (count, 0) => format!("writes through {}", counted(count, "tool")),
        (count, harsh) => format!("writes through {}, {harsh} of them destructive", counted(count, "tool")),
    };
    let reached = reached(input).unwrap_or("nothing else that its tools show".to_owned());
    format!("It reads {read}, {written}, and reaches {reached}.")
}

/// Says which changes would be unacceptable. `approve` stores this sentence in the lockfile.
pub(super) fn unacceptable(input: &ReviewInput<'_>) -> String {
    let most = input.tools.iter().map(|tool| tool.class).max();
    let changes = [
        (most < Some(Class::Write), "a tool that writes"),
        (most == Some(Class::Write), "a destructive tool"),
        (
            input.can(Power::Fetches) || input.can(Power::Browses),
            "a host inside your network, or private data in the same agent",
        ),
        (!input.has(Trait::WayOut), "a way to send data out"),
        (input.can(Power::Files) && !folders(input).is_empty(), "a wider folder"),
        (input.has_credential(), "a wider scope"),
        (!input.has_credential(), "a credential"),
        (most >= Some(Class::Write), "calls that are approved without a prompt"),
    ];
    let changes: Vec<_> =
        changes.into_iter().filter(|(applies, _)| *applies).map(|(_, words)| words).collect();
    format!("Any of these would be unacceptable: {}.", changes.join("; "))
}
