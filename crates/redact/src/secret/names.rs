//! What the name of a variable, flag, header or parameter says about its value.

/// How likely a name is to hold a secret, from least to most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Sensitivity {
    /// It names something public, such as an id or a path.
    Public,
    /// The name gives no hint.
    Neutral,
    /// Under a name such as `KEY` or `AUTH`, a random value is a secret.
    Possible,
    /// Under a name such as `API_TOKEN`, a value is a secret unless it is made of words.
    Credential,
    /// Under a name such as `DB_PASSWORD`, a value is a secret even if it is made of words.
    Password,
}

const PASSWORDS: &[&str] = &["password", "passwd", "pass", "pwd", "passphrase", "passcode", "pw", "mnemonic"];
const CREDENTIALS: &[&str] = &[
    "token",
    "secret",
    "apikey",
    "authorization",
    "bearer",
    "credential",
    "credentials",
    "pat",
    "jwt",
    "cookie",
];
const POSSIBLE: &[&str] = &[
    "key",
    "keys",
    "auth",
    "sig",
    "signature",
    "session",
    "sessionid",
    "license",
    "secrets",
    "tokens",
    "sas",
];

/// Endings of names that are written as one word, such as `PGPASSWORD`.
const ENDINGS: &[(&str, Sensitivity)] = &[
    ("password", Sensitivity::Password),
    ("passwd", Sensitivity::Password),
    ("token", Sensitivity::Credential),
    ("secret", Sensitivity::Credential),
    ("apikey", Sensitivity::Credential),
    ("accesskey", Sensitivity::Credential),
    ("accountkey", Sensitivity::Credential),
    ("secretkey", Sensitivity::Credential),
];

const SECRET_KEYS: &[&str] = &[
    "api",
    "access",
    "secret",
    "private",
    "account",
    "master",
    "admin",
    "auth",
    "signing",
    "encryption",
    "app",
];
const PUBLIC_QUALIFIERS: &[&str] = &[
    "public",
    "pub",
    "publishable",
    "project",
    "cache",
    "partition",
    "sort",
    "primary",
    "idempotency",
    "issue",
    "space",
    "object",
    "routing",
    "site",
    "host",
    "page",
    "next",
    "continuation",
    "pagination",
    "file",
];

/// A name that ends in one of these words describes a secret, as `TOKEN_FILE` does, or names something public.
const DESCRIPTORS: &[&str] = &[
    "file",
    "path",
    "dir",
    "directory",
    "folder",
    "url",
    "uri",
    "endpoint",
    "host",
    "port",
    "id",
    "ids",
    "name",
    "mode",
    "type",
    "method",
    "env",
    "var",
    "vars",
    "header",
    "prefix",
    "scope",
    "scopes",
    "audience",
    "issuer",
    "ttl",
    "expiry",
    "timeout",
    "limit",
    "length",
    "count",
    "command",
    "cmd",
    "helper",
    "provider",
    "store",
    "source",
    "arn",
    "ref",
    "user",
    "username",
    "email",
    "region",
    "version",
    "sha",
    "sha256",
    "hash",
    "digest",
    "commit",
    "checksum",
    "integrity",
    "fingerprint",
    "thumbprint",
    "address",
    "wallet",
    "project",
    "workspace",
    "sheet",
    "spreadsheet",
    "document",
    "model",
    "description",
    "comment",
    "title",
    "sid",
    "stdin",
    "enabled",
];

/// Whether a value under this name would be a password, token or key.
pub fn is_secret_name(name: &str) -> bool {
    sensitivity(name) >= Sensitivity::Credential
}

/// Whether a random value under this name can only be a secret. A "token" may well be an identifier or a cursor.
pub(super) fn is_conclusive(name: &str) -> bool {
    const ENDINGS: [&str; 7] =
        ["secret", "apikey", "secretkey", "secretaccesskey", "privatekey", "accountkey", "authorization"];
    match sensitivity(name) {
        Sensitivity::Password => true,
        Sensitivity::Credential => {
            let joined = name_words(name).concat();
            ENDINGS.iter().any(|ending| joined.ends_with(ending))
        }
        _ => false,
    }
}

/// The words of an identifier in lower case, split at punctuation and at changes of case.
pub fn name_words(name: &str) -> Vec<String> {
    let mut words: Vec<String> = Vec::new();
    let mut previous = ' ';
    let mut chars = name.chars().peekable();
    while let Some(c) = chars.next() {
        let ends_acronym = previous.is_uppercase() && chars.peek().is_some_and(|next| next.is_lowercase());
        let starts_word =
            !previous.is_alphanumeric() || (c.is_uppercase() && (!previous.is_uppercase() || ends_acronym));
        match words.last_mut() {
            _ if !c.is_alphanumeric() => {}
            Some(word) if !starts_word => word.extend(c.to_lowercase()),
            _ => words.push(c.to_lowercase().collect()),
        }
        previous = c;
    }
    words
}

pub(super) fn sensitivity(name: &str) -> Sensitivity {
    let mut words = name_words(name);
    // `API_KEY_2` is as secret as `API_KEY`.
    words.pop_if(|word| word.bytes().all(|byte| byte.is_ascii_digit()));
    let Some(last) = words.last() else { return Sensitivity::Neutral };
    let is_switch = words.len() > 1 && matches!(words[0].as_str(), "no" | "use" | "skip" | "require" | "ask");
    if words.ends_with(&["api".into(), "hash".into()]) {
        return Sensitivity::Credential;
    }
    if is_switch || DESCRIPTORS.contains(&last.as_str()) {
        return Sensitivity::Public;
    }
    let of_word = |index: usize| {
        let before = index.checked_sub(1).map_or("", |before| words[before].as_str());
        word_sensitivity(words[index].trim_end_matches(|c: char| c.is_ascii_digit()), before)
    };
    match of_word(words.len() - 1) {
        Sensitivity::Neutral => {
            let earlier = (0..words.len() - 1).map(of_word).max().unwrap_or(Sensitivity::Neutral);
            // `DB_PASSWORD_PROD` is a secret, and `PASSWORD_POLICY` is told from it by its value.
            earlier.clamp(Sensitivity::Neutral, Sensitivity::Credential)
        }
        sensitivity => sensitivity,
    }
}

fn word_sensitivity(word: &str, before: &str) -> Sensitivity {
    match word {
        "key" | "token" if PUBLIC_QUALIFIERS.contains(&before) => Sensitivity::Public,
        "key" if SECRET_KEYS.contains(&before) => Sensitivity::Credential,
        _ if PASSWORDS.contains(&word) => Sensitivity::Password,
        _ if CREDENTIALS.contains(&word) => Sensitivity::Credential,
        _ if POSSIBLE.contains(&word) => Sensitivity::Possible,
        _ => ENDINGS
            .iter()
            .find(|(ending, _)| word.ends_with(ending))
            .map_or(Sensitivity::Neutral, |found| found.1),
    }
}
