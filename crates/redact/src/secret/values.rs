//! Judges a value by its appearance: whether it is random, made of words, or a placeholder.

use mcpwarrant_document::text::long_runs;

use super::names::Sensitivity;
use super::{Basis, Context, Secret};
use crate::Confidence;

/// A value that contains one of these is a placeholder.
const PLACEHOLDER_PARTS: &[&str] = &[
    "your",
    "example",
    "replace",
    "changeme",
    "placeholder",
    "redacted",
    "masked",
    "***",
    "...",
    "…",
    "•",
    "__encrypted__",
];

/// Examples are padded with these. Real values can hold them too, so what is left beside them decides.
const FILLERS: &[&str] = &["123456", "abcdef", "000000", "xxxx"];

/// These mark a placeholder only as whole words, since a random value can contain them by chance.
const PLACEHOLDER_WORDS: &[&str] = &[
    "xxx",
    "here",
    "todo",
    "tbd",
    "fixme",
    "dummy",
    "fake",
    "sample",
    "insert",
    "paste",
    "enter",
    "change",
    "none",
    "null",
    "unset",
    "undefined",
    "optional",
    "required",
];

/// Passwords that protect nothing: defaults, switches and the word itself.
const STOCK_PASSWORDS: &[&str] = &[
    "postgres", "root", "admin", "guest", "test", "mysql", "redis", "neo4j", "default", "user", "demo",
    "true", "false", "prompt", "string", "empty",
];

const AUTH_SCHEMES: &[&str] =
    &["bearer ", "basic ", "token ", "apikey ", "api-key ", "key ", "bot ", "ssws "];

/// Whether `value` is a placeholder for a real value.
pub fn is_placeholder(value: &str) -> bool {
    says_placeholder(value) || without_fillers(value).is_some_and(|rest| rest.len() < 8 || !is_random(&rest))
}

/// This is stricter than [`is_placeholder`], because real passwords are often a word followed by `123456`.
fn is_placeholder_password(value: &str) -> bool {
    says_placeholder(value)
        || without_fillers(value).is_some_and(|rest| rest.len() < 4 || is_stock_password(&rest))
}

fn says_placeholder(value: &str) -> bool {
    let lower = value.to_lowercase();
    let brackets = [('<', '>'), ('[', ']'), ('{', '}')];
    let inside = brackets.iter().find_map(|(open, close)| value.strip_prefix(*open)?.strip_suffix(*close));
    inside.is_some_and(|inside| !is_random(inside))
        || value.chars().all(|c| value.starts_with(c))
        || PLACEHOLDER_PARTS.iter().any(|part| lower.contains(part))
        || lower.split(|c: char| !c.is_alphanumeric()).any(|word| PLACEHOLDER_WORDS.contains(&word))
}

/// `value` without its rows of rising or equal characters. `None` if it has no filler.
fn without_fillers(value: &str) -> Option<String> {
    let lower = value.to_ascii_lowercase();
    FILLERS.iter().find(|filler| lower.contains(**filler))?;
    let chars: Vec<_> = value.chars().zip(lower.chars().map(u32::from)).collect();
    let goes_on = |(c, code): &(char, u32), (next, next_code): &(char, u32)| {
        (*code..=code + 1).contains(next_code) || (*c, *next) == ('9', '0')
    };
    Some(chars.chunk_by(goes_on).filter(|row| row.len() < 3).flatten().map(|(c, _)| c).collect())
}

/// The secret in `value`, which holds no reference, given what its name says.
pub(super) fn judge(value: &str, sensitivity: Sensitivity, context: Context<'_>) -> Option<Secret> {
    let (mut bare, prose) = (value.trim(), context.is_prose());
    let scheme =
        AUTH_SCHEMES.iter().find(|s| bare.get(..s.len()).is_some_and(|head| head.eq_ignore_ascii_case(s)));
    if let Some(scheme) = scheme {
        bare = bare[scheme.len()..].trim_start();
    }
    let sensitivity = if scheme.is_some() { sensitivity.max(Sensitivity::Credential) } else { sensitivity };
    let one_word = bare.bytes().all(|byte| byte.is_ascii_graphic());
    let looks_human_made = || {
        let is_mixed = bare.contains(|c: char| c.is_ascii_digit()) && bare.contains(char::is_alphabetic);
        let names_itself = ["pass", "secret", "test"].iter().any(|word| bare.to_lowercase().contains(word));
        let is_phrase = bare.matches(' ').count() >= 3
            && bare.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b' ');
        context == Context::Data && bare.len() >= 8 && (is_mixed || is_phrase) && !names_itself
    };
    let (kind, confidence) = match sensitivity {
        Sensitivity::Public => return None,
        Sensitivity::Neutral if !prose && is_bare_token(bare) => {
            ("a value that looks like a token", Confidence::Low)
        }
        Sensitivity::Possible if one_word && bare.len() >= 16 && is_random(bare) => {
            ("a key", Confidence::Medium)
        }
        Sensitivity::Credential if prose && (bare.len() < 16 || !is_random(bare)) => return None,
        Sensitivity::Credential if one_word && bare.len() >= 8 && !is_made_of_words(bare) => {
            (super::CREDENTIAL, Confidence::High)
        }
        Sensitivity::Password
            if prose && (bare.len() < 10 || !one_word || !is_random(bare)) && !looks_human_made() =>
        {
            return None;
        }
        Sensitivity::Password if bare.len() >= 4 && !is_stock_password(bare) => {
            ("a password", if is_made_of_words(bare) { Confidence::Medium } else { Confidence::High })
        }
        _ => return None,
    };
    let (basis, is_example) = match sensitivity {
        Sensitivity::Password => (Basis::Password, is_placeholder_password(bare)),
        _ => (Basis::Name, is_placeholder(bare)),
    };
    let start = value.trim_end().len() - bare.len();
    (!is_example && !is_location(bare))
        .then(|| Secret::new(start..start + bare.len(), kind, confidence, basis))
}

/// Whether letters and digits alternate as they do in generated values, and not in names.
pub(super) fn is_random(value: &str) -> bool {
    is_uuid(value) || (!is_made_of_words(value) && change_rate(value) >= 0.15)
}

/// The few words of a prose text that could hold a secret.
pub(super) fn irregular_words(text: &str) -> impl Iterator<Item = std::ops::Range<usize>> {
    long_runs(text, 10, |byte| byte.is_ascii_graphic()).filter(|run| {
        let word = &text[run.clone()];
        let is_unusual =
            |byte: u8| byte.is_ascii_digit() | byte.is_ascii_uppercase() | (byte == b'@') | (byte == b'=');
        if word.len() < 20
            && word
                .bytes()
                .skip(1)
                .fold(!word.starts_with(['@', '=']), |plain, byte| plain & !is_unusual(byte))
        {
            return false;
        }
        let is_long = |length| long_runs(word, length, |byte| byte.is_ascii_alphanumeric()).next().is_some();
        let has_digits = word.bytes().filter(u8::is_ascii_digit).nth(1).is_some();
        word.contains(['@', '='])
            || (has_digits && !word.starts_with('#'))
            || is_long(20)
            || change_rate(word) >= 0.15
    })
}

/// Whether `value` is random enough to be a token even without a name. Hashes and ids are mostly hexadecimal.
pub(super) fn is_bare_token(value: &str) -> bool {
    let has = |class: fn(&u8) -> bool| value.as_bytes().iter().any(class);
    (32..=512).contains(&value.len())
        && value.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-' | b'='))
        && !value.trim_end_matches('=').contains('=')
        && !value.starts_with('-')
        && !value.starts_with("0x")
        && has(u8::is_ascii_lowercase)
        && has(u8::is_ascii_uppercase)
        && has(u8::is_ascii_digit)
        && change_rate(value) >= 0.27
}

/// Whether `value` is made of words and short numbers, as `lm-studio` and `MY_TOKEN_2` are.
pub fn is_made_of_words(value: &str) -> bool {
    !is_uuid(value)
        && value.split(|c: char| !c.is_alphanumeric()).all(|part| {
            let letters = part.trim_end_matches(|c: char| c.is_ascii_digit());
            let capitals = letters.chars().filter(|c| c.is_uppercase()).count();
            let cased_like_words =
                capitals == letters.chars().count() || capitals * 4 <= letters.len().max(4);
            let short = letters.len() <= if capitals > 1 && capitals < letters.len() { 32 } else { 19 };
            part.len() - letters.len() <= 4
                && letters.chars().all(char::is_alphabetic)
                && cased_like_words
                && short
        })
}

/// How often neighbouring characters differ in class. A capital that starts a word does not count.
fn change_rate(value: &str) -> f32 {
    let class = |byte: u8| (byte.is_ascii_digit(), byte.is_ascii_uppercase());
    let pairs = value.as_bytes().windows(2).filter(|pair| pair.iter().all(u8::is_ascii_alphanumeric));
    let changes = pairs.filter(|pair| {
        class(pair[0]) != class(pair[1]) && !(pair[0].is_ascii_uppercase() && pair[1].is_ascii_lowercase())
    });
    changes.count() as f32 / value.len().max(1) as f32
}

fn is_uuid(value: &str) -> bool {
    value.split('-').map(str::len).eq([8, 4, 4, 4, 12])
        && value.bytes().all(|b| b == b'-' || b.is_ascii_hexdigit())
}

/// Whether `value` is a default or the word itself, and so protects nothing.
pub fn is_stock_password(value: &str) -> bool {
    let lower = value.to_lowercase();
    let names_itself = ["pass", "secret", "pwd"].iter().any(|word| lower.contains(word));
    STOCK_PASSWORDS.contains(&lower.as_str())
        || (names_itself && is_made_of_words(value) && !value.contains(|c: char| c.is_ascii_digit()))
}

/// Whether a password of words has a word that a placeholder such as `my_db_password` would not have.
pub(super) fn has_uncommon_word(value: &str) -> bool {
    const COMMON: [&str; 16] = [
        "password", "passwd", "secret", "pass", "pwd", "database", "secure", "strong", "super", "some",
        "local", "db", "my", "the", "top", "very",
    ];
    let rest =
        COMMON.iter().chain(STOCK_PASSWORDS).fold(value.to_lowercase(), |rest, word| rest.replace(word, ""));
    value.bytes().all(|byte| byte.is_ascii_alphabetic() || b"_-".contains(&byte))
        && value.contains(char::is_lowercase)
        && rest.matches(char::is_alphabetic).count() >= 5
        && !says_placeholder(value)
}

/// Whether `value` is a path, a URL, a flag or JSON. It then says where a secret is kept, or is the next argument.
pub(super) fn is_location(value: &str) -> bool {
    const PREFIXES: &[&str] =
        &["./", "../", "~/", "~\\", ".\\", "--", "{\"", "[\"", "\\\\", "arn:", "@/", "`"];
    const EXTENSIONS: &[&str] = &[".json", ".pem", ".key", ".txt", ".p12", ".p8", ".env", ".yaml", ".yml"];
    // A base64 value can start with a slash too, but no part of it reads as a folder's name.
    let is_path = value.strip_prefix('/').is_some_and(|rest| {
        let first = rest.split('/').next().unwrap_or_default();
        rest.contains('.')
            || (first.len() >= 3 && is_made_of_words(first) && !first.chars().skip(1).any(char::is_uppercase))
    });
    is_path
        || value.contains("://")
        || matches!(value.as_bytes(), [_, b':', b'\\' | b'/', ..])
        || PREFIXES.iter().any(|prefix| value.starts_with(prefix))
        || EXTENSIONS.iter().any(|extension| value.ends_with(extension))
}
