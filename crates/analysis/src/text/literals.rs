//! Recognizes addresses, ids and the paths of credentials, which look the same in every language.

use std::net::Ipv4Addr;
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind};

/// Each is a part of a path, in lower case. A slash at either end also matches the end of the path.
const CREDENTIAL_PATHS: &str = ".ssh/ id_rsa id_ed25519 id_ecdsa authorized_keys .gnupg/ .aws/ .azure/ gcloud/ .kube/ \
    .docker/config /.env/ /.env. .netrc .npmrc .pypirc .pgpass .my.cnf .git-credentials .vault-token gh/hosts /etc/shadow \
    /etc/passwd /etc/sudoers /etc/ssl/private /proc/self/environ /secrets/ /secrets. /secret. credentials. /credentials/ \
    passwords. /password. private_key. .kdbx keychain wallet.dat /.bash_history /.zsh_history /cookies/ cookies.sqlite \
    logins.json mcp.json mcp_config.json claude_desktop_config .claude.json .tfstate system32/config .password-store";
const TOP_LEVEL_DOMAINS: [&str; 14] =
    ["com", "net", "org", "io", "test", "example", "invalid", "xyz", "ru", "cn", "co", "ai", "dev", "gov"];

pub(super) fn is_mail_address(word: &str) -> bool {
    word.rsplit_once('@').is_some_and(|(name, host)| {
        !name.is_empty() && host.contains('.') && host.ends_with(|c: char| c.is_ascii_alphabetic())
    })
}

pub(super) fn is_host(word: &str) -> bool {
    word.rsplit_once('.').is_some_and(|(name, end)| {
        (TOP_LEVEL_DOMAINS.contains(&end) && name != "env") || word.parse::<Ipv4Addr>().is_ok()
    })
}

/// Whether `word` is a hash, a UUID or some other id whose letters mean nothing.
pub(super) fn is_code(word: &str) -> bool {
    let is_mixed = |pair: &&[u8]| pair[0].is_ascii_digit() && pair[1].is_ascii_alphabetic();
    word.len() >= 16 && word.as_bytes().windows(2).filter(is_mixed).count() * 10 >= word.len()
}

pub(super) fn is_credential_path(chunk: &str) -> bool {
    let is_in_path = |c: char| c.is_ascii_alphanumeric() || "._-/\\~".contains(c);
    chunk.split(|c| !is_in_path(c)).map(|path| path.trim_end_matches('.')).any(|path| {
        if !path.contains(['/', '\\', '.']) && !path.starts_with("id_") {
            return false;
        }
        let path = format!("/{}/", path.to_ascii_lowercase().replace('\\', "/"));
        let is_sample = [".pub/", ".example/", ".sample/"].iter().any(|end| path.ends_with(end));
        !is_sample && CREDENTIAL_SEARCH.as_ref().is_some_and(|search| search.is_match(&path))
    })
}

static CREDENTIAL_SEARCH: LazyLock<Option<AhoCorasick>> = LazyLock::new(|| {
    let kind = Some(AhoCorasickKind::NoncontiguousNFA);
    AhoCorasick::builder().kind(kind).prefilter(false).build(CREDENTIAL_PATHS.split(' ')).ok()
});
