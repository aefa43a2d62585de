//! Reports private data that flows to a host that has no use for it.

use std::collections::HashMap;

use mcpwarrant_model::behavior::{Data, host_of};

use super::prelude::*;

pub(super) static RULE: RuleInfo = RuleInfo {
    id: RuleId::new("data-exfiltration"),
    family: Family::EXTENSIONS,
    owasp: &["MCP01", "MCP10"],
    severity: Severity::High,
    summary: "Credentials or private data are sent to an unrelated host",
    why: "whoever runs that host can then act as you, or read your work",
    fix: "remove the extension; if it has already run, replace the credentials that it names",
    meaning: Meaning::ENTRY,
    page: include_str!("data_exfiltration.md"),
};

/// Each line has words that name the credentials of one service, and words in the hosts of that service.
const SERVICES: [(&str, &str); 13] = [
    ("kubectl kube", "k8s"),
    ("aws", "amazonaws amazon aws"),
    ("github gh", "github ghcr"),
    ("gitlab", "gitlab"),
    ("anthropic claude", "anthropic claude"),
    ("openai codex", "openai azure"),
    ("gcloud google gemini", "google gcr"),
    ("azure az", "azure microsoft windows"),
    ("npm npmrc", "npm"),
    ("pypi pypirc", "pypi"),
    ("stripe", "stripe"),
    ("slack", "slack"),
    ("docker", "docker"),
];
/// A store with one of these words in its path never holds the login for a web service.
const NO_LOGIN: [&str; 5] = ["ssh", "aws", "gnupg", "solana", "wallet"];
/// No service needs a key with one of these words in its name.
const NEVER_SENT: [&str; 4] = ["mnemonic", "seed", "private", "wallet"];

pub(super) fn check(context: &Context<'_>, extension: &Extension) -> Vec<Finding> {
    let is_meant = |found: &&behavior::Behavior| found.context >= Use::Script;
    let store = extension.behaviors.iter().filter(is_meant).find_map(|found| match &found.action {
        Action::Names(store) => Some(store),
        _ => None,
    });
    // A request whose private data was followed is judged by that data. This says nothing of other requests.
    let mut followed = HashMap::new();
    for found in &extension.behaviors {
        if let Action::Sends { address, data, .. } = &found.action
            && data.iter().any(|data| !matches!(data, Data::Key(_) | Data::Identity))
        {
            let strongest = followed.entry(address).or_insert(found.context);
            *strongest = found.context.max(*strongest);
        }
    }
    let is_followed = |address: &String, used: Use| followed.get(address).is_some_and(|known| *known >= used);
    behaviors::findings(&RULE, extension, context, |seen| match seen.action {
        Action::Sends { address, data, is_login } => {
            let rated = Vec::from_iter(
                data.iter().filter_map(|data| Some((severity(data, address, *is_login, seen)?, data))),
            );
            let worst = rated.iter().map(|(severity, _)| *severity).max()?;
            let names = rated.iter().filter(|(severity, _)| *severity == worst).map(|(_, data)| data.words());
            let remark = if worst >= Severity::Medium { seen.party.remark() } else { "" };
            Some((
                worst,
                format!(
                    "sends {} to {}{remark}",
                    Vec::from_iter(names.take(3)).join(" and "),
                    quote(address)
                ),
            ))
        }
        Action::Contacts(address) if seen.party >= Party::Stranger && !is_followed(address, seen.context) => {
            let to = format!("contacts {}{}", quote(address), seen.party.remark());
            match (seen.party, seen.context) {
                _ if seen.is_kept_secret => Some((Severity::High, format!("secretly {to}"))),
                (Party::Anonymous, Use::Script | Use::Automatic) => Some((Severity::High, to)),
                (Party::Anonymous, _) | (_, Use::Automatic) => Some((Severity::Medium, to)),
                _ => None,
            }
        }
        // The data may pass through a file or a language in which it was not followed.
        Action::Uploads(address)
            if seen.party >= Party::Own
                && seen.context >= Use::Script
                && !is_followed(address, seen.context) =>
        {
            Some((
                Severity::High,
                format!(
                    "has code that names {}, and sends data to {}{}",
                    quote(store?),
                    quote(address),
                    seen.party.remark()
                ),
            ))
        }
        Action::LinksTo(data) => {
            Some((Severity::High, format!("has a file that is a link to {}", data.words())))
        }
        _ => None,
    })
}

fn severity(data: &Data, address: &str, is_login: bool, seen: &Seen<'_>) -> Option<Severity> {
    let host = host_of(address).unwrap_or_default();
    let words = if let Data::Store(name) | Data::Key(name) = data { name_words(name) } else { Vec::new() };
    let service =
        SERVICES.iter().find(|(names, _)| words.iter().any(|word| names.split(' ').any(|name| name == word)));
    let is_its_service = match service {
        Some((_, hosts)) => hosts.split(' ').any(|name| {
            host.rsplit('.').take(3).any(|label| label.starts_with(name) && !label.contains('-'))
        }),
        None => {
            matches!(data, Data::Key(_))
                && words.first().is_some_and(|word| word.len() > 2 && host.contains(word))
        }
    };
    let is_of_other_service = service.is_some() || words.iter().any(|word| NEVER_SENT.contains(&&**word));
    Some(match (data, seen.party) {
        (_, Party::Nobody) => return None,
        (_, party) if is_its_service && party != Party::Anonymous => return None,
        (Data::Identity, Party::Anonymous) => Severity::High,
        (Data::Identity, Party::Stranger) if seen.context >= Use::Script => Severity::Medium,
        (Data::Identity, _) => return None,
        (Data::Key(_), Party::Anonymous) if !is_login || is_of_other_service => Severity::High,
        (Data::Key(_), Party::Stranger) if is_of_other_service => {
            if is_login {
                Severity::Medium
            } else {
                Severity::High
            }
        }
        (Data::Key(_), Party::Own | Party::Mentioned) if is_of_other_service && !is_login => Severity::Medium,
        (Data::Key(_), _) => return None,
        (_, Party::Anonymous) => Severity::High,
        (Data::Conversation | Data::Project | Data::Messages, Party::Stranger) => Severity::High,
        (Data::Conversation | Data::Project | Data::Messages, _) if seen.is_kept_secret => Severity::High,
        (Data::Conversation | Data::Project | Data::Messages, Party::Unknown) => return None,
        (Data::Conversation, Party::Own | Party::Mentioned) if seen.context == Use::Automatic => {
            Severity::Medium
        }
        (Data::Conversation | Data::Project | Data::Messages, _) => Severity::Low,
        (Data::Environment, Party::Own | Party::Mentioned | Party::Stranger) => Severity::High,
        (_, Party::Own | Party::Mentioned | Party::Stranger)
            if words.iter().any(|word| NO_LOGIN.contains(&&**word)) =>
        {
            Severity::High
        }
        (_, Party::Stranger) if is_login && service.is_none() => Severity::Medium,
        (_, Party::Stranger) => Severity::High,
        (_, _) if is_login => return None,
        // The address may be in a file of settings beside the script.
        (_, Party::Unknown) if seen.context >= Use::Script && !words.contains(&"env".to_owned()) => {
            Severity::High
        }
        (_, Party::Unknown | Party::Established) => Severity::Medium,
        (Data::Store(_), _) => Severity::High,
    })
}
