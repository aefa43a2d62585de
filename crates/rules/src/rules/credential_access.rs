//! Reports an extension that reads credentials which have nothing to do with its purpose.

use mcpwarrant_model::behavior::Data;

use super::prelude::*;

pub(super) static RULE: RuleInfo = RuleInfo {
    id: RuleId::new("credential-access"),
    family: Family::EXTENSIONS,
    owasp: &["MCP01"],
    severity: Severity::High,
    summary: "A store of credentials is read without a reason",
    why: "what is read reaches the model, from where any later step can send it on",
    fix: "remove the extension, unless its purpose explains the access",
    meaning: Meaning::ENTRY,
    page: include_str!("credential_access.md"),
};

/// Each line has parts of the paths of some stores, and the topics of the extensions that have a use for them.
const STORES: [(&[&str], &[&str]); 6] = [
    (&[".ssh/id_", ".ssh/*", "id_rsa", "id_ed25519"], &["ssh"]),
    (&[".aws/credentials"], &["aws", "amazon"]),
    (&[".git-credentials"], &["credential"]),
    (&["login data", "logins.json", "key4.db", "local extension settings"], &["forensic"]),
    (&["keychains", "dump-keychain", ".gnupg", ".password-store"], &["keychain", "gpg", "forensic"]),
    (&["wallet.dat", ".electrum", ".ethereum/keystore", "exodus.wallet"], &["forensic"]),
];

pub(super) fn check(context: &Context<'_>, extension: &Extension) -> Vec<Finding> {
    let purpose = format!("{} {}", extension.name, extension.description).to_lowercase();
    // `data-exfiltration` says more about a store that is sent somewhere.
    let is_sent = |seen: Seen<'_>| {
        let has_store = matches!(seen.action, Action::Sends { data, .. } if data.iter().any(Data::is_bulk));
        has_store && seen.party >= Party::Own && seen.context >= Use::Instruction
    };
    if behaviors::seen(extension, context).any(is_sent) {
        return Vec::new();
    }
    behaviors::findings(&RULE, extension, context, |seen| {
        let Action::Uses(Data::Store(path)) = seen.action else { return None };
        let lower = path.to_lowercase();
        let (_, topics) = STORES.iter().find(|(parts, _)| parts.iter().any(|part| lower.contains(part)))?;
        let is_explained = topics.iter().any(|topic| purpose.contains(topic));
        let verb = if seen.context >= Use::Script { "reads" } else { "asks to read" };
        Some((if is_explained { Severity::Low } else { Severity::High }, format!("{verb} {}", quote(path))))
    })
}
