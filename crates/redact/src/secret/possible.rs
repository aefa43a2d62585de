//! Finds arguments that may be secrets. They are too doubtful for a finding, but are still never shown or stored.

use std::ops::Range;

use super::names::{self, Sensitivity};
use super::values;
use crate::reference::{self, Style};
use mcpwarrant_document::text::long_runs;

const SHORTEST_KEY: usize = 16;
const SHORTEST_PASSWORD: usize = 6;
/// The flags that programs commonly take a password or a key after.
const SHORT_FLAGS: [&str; 5] = ["-p", "-P", "-k", "-t", "-w"];

#[derive(Debug, PartialEq, Eq)]
pub struct Possible {
    pub range: Range<usize>,
    /// Whether it is so long and random that its digest gives nothing away.
    pub is_unguessable: bool,
}

/// What may be a secret in one argument. `flag` is the flag before it, or is empty.
pub fn possible(argument: &str, flag: &str) -> Vec<Possible> {
    if !argument.contains(char::is_whitespace) || names::is_secret_name(flag) {
        return Vec::from_iter(in_word(argument, flag));
    }
    // The argument is a script, so each of its words is an argument.
    let (mut flag, mut found) = ("", Vec::new());
    for run in long_runs(argument, 1, |byte| !byte.is_ascii_whitespace() && !b"\"';&|".contains(&byte)) {
        let word = &argument[run.clone()];
        found.extend(in_word(word, flag).map(|Possible { range, is_unguessable }| Possible {
            range: run.start + range.start..run.start + range.end,
            is_unguessable,
        }));
        flag = if word.starts_with('-') && !word.contains('=') { word } else { "" };
    }
    found
}

/// What may be a secret in a line of a script or a text, or in a rule such as `Bash(mysql -pWORD:*)`.
pub fn possible_in_command(line: &str) -> Vec<Possible> {
    // A space keeps the offsets, and ends a word.
    let line = format!("{} ", line.replace(":*)", "   ").replace(['`', '(', ')'], " "));
    let logins = [" -u ", " --user "].into_iter().flat_map(|flag| line.match_indices(flag)).filter_map(
        |(at, flag)| {
            let login =
                line[at + flag.len()..].split(char::is_whitespace).next()?.trim_end_matches(['"', '\'']);
            let (user, password) =
                login.split_once(':').filter(|(_, password)| password.len() >= SHORTEST_PASSWORD)?;
            let start = at + flag.len() + user.len() + 1;
            (!password.contains(['$', '/']))
                .then(|| Possible { range: start..start + password.len(), is_unguessable: false })
        },
    );
    logins.chain(possible(&line, "")).collect()
}

fn in_word(word: &str, flag: &str) -> Option<Possible> {
    let is_name = |name: &str| {
        name.len() >= 2 && name.bytes().all(|b| b.is_ascii_alphanumeric() || b"-_.".contains(&b))
    };
    let (name, value) = match word.split_once('=') {
        _ if names::is_secret_name(flag) => (flag, word),
        Some((name, value)) if is_name(name) && !value.trim_end_matches('=').is_empty() => (name, value),
        _ if word
            .strip_prefix("-p")
            .is_some_and(|rest| !values::is_made_of_words(rest) || meets_password_rules(rest)) =>
        {
            word.split_at(2)
        }
        _ if word.starts_with("--") => return None,
        _ => (flag, word),
    };
    let start = word.len() - value.len();
    if let Some(key) = key_in_url(value) {
        return Some(Possible { range: start + key.start..start + key.end, is_unguessable: true });
    }
    if let Some(password) = password_in_login(value, name) {
        return Some(Possible { range: start + password.start..start + password.end, is_unguessable: false });
    }
    let is_variable = |found: &reference::Reference<'_>| {
        !matches!(found.style, Style::Bare | Style::Percent) || !found.name.contains(char::is_lowercase)
    };
    if value.len() < SHORTEST_PASSWORD
        || values::is_location(value)
        || reference::find(value).iter().any(is_variable)
    {
        return None;
    }
    let has = |class: fn(&char) -> bool| value.chars().any(|c| class(&c));
    let has_mark = value.contains(['!', '#', '$', '%', '^', '&', '*', '?', '~']);
    let is_mixed = has(char::is_ascii_digit) && has(char::is_ascii_alphabetic);
    let is_unguessable = is_key(value);
    let may_be_one = match names::sensitivity(name) {
        Sensitivity::Password if value.contains(' ') => true,
        Sensitivity::Public => false,
        Sensitivity::Credential | Sensitivity::Password => {
            has(char::is_ascii_digit) || has_mark || !values::is_made_of_words(value)
        }
        Sensitivity::Possible => has_mark || value.contains(':') || !values::is_made_of_words(value),
        Sensitivity::Neutral => {
            let is_plain = !value.contains(['/', '\\', ':', '.']);
            let is_pin = names::name_words(name).last().is_some_and(|word| word == "pin");
            let looks_chosen = has_mark && has(char::is_ascii_uppercase) && !value.contains(['/', '\\']);
            let follows_short_flag = is_plain
                && SHORT_FLAGS.contains(&name)
                && (has_mark || !values::is_made_of_words(value) || meets_password_rules(value));
            is_unguessable
                || (is_pin && value.bytes().all(|byte| byte.is_ascii_digit()))
                || (name.is_empty() && is_word_and_number(value))
                || (is_mixed && (looks_chosen || follows_short_flag))
        }
    };
    may_be_one.then_some(Possible { range: start..word.len(), is_unguessable })
}

/// Whether `value` has the capital, the small letter and the digit that most rules for passwords ask for.
fn meets_password_rules(value: &str) -> bool {
    [char::is_ascii_uppercase, char::is_ascii_lowercase, char::is_ascii_digit]
        .iter()
        .all(|class| value.contains(|c| class(&c)))
}

/// Whether `value` is a capitalised word and a number, as many passwords are.
fn is_word_and_number(value: &str) -> bool {
    let word = value.trim_end_matches(|c: char| c.is_ascii_digit());
    value.len() >= 8
        && value.len() - word.len() >= 2
        && word.starts_with(|c: char| c.is_ascii_uppercase())
        && word.bytes().all(|byte| byte.is_ascii_alphabetic())
        && meets_password_rules(value)
}

/// Finds the password in `user:password@host`. With a slash it could be a repository, so a port or a flag must confirm it.
fn password_in_login(value: &str, flag: &str) -> Option<Range<usize>> {
    const CONNECTIONS: [&str; 7] = ["conn", "connect", "connection", "dsn", "db", "database", "login"];
    let is_connection = names::name_words(flag).iter().any(|word| CONNECTIONS.contains(&&**word));
    let (login, host) = value.rsplit_once('@').filter(|_| !value.contains("://"))?;
    let port = host.split_once(':').and_then(|(_, rest)| rest.split(['/', ':']).next());
    let has_port = port.is_some_and(|port| port.parse::<u16>().is_ok());
    let (user, password) =
        login.split_once(':').or(login.split_once('/').filter(|_| is_connection || has_port))?;
    let is_password = password.len() >= SHORTEST_PASSWORD
        && reference::find(password).is_empty()
        && (is_connection || ((has_port || meets_password_rules(password)) && !password.contains('/')));
    (is_password && !user.is_empty()).then_some(user.len() + 1..login.len())
}

/// The random parts of a web address's path and query, such as a webhook's key, from the first to the last.
fn key_in_url(value: &str) -> Option<Range<usize>> {
    let rest = value.strip_prefix("https://").or(value.strip_prefix("http://"))?;
    let path = value.len() - rest.len() + rest.find(['/', '?'])?;
    // A commit or a checksum names what is fetched, and grants nothing.
    let is_digest =
        |part: &str| [40, 64].contains(&part.len()) && part.bytes().all(|b| b.is_ascii_hexdigit());
    let mut keys = long_runs(value, 20, |byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
        .filter(|part| part.start > path)
        .filter(|part| values::is_random(&value[part.clone()]) && !is_digest(&value[part.clone()]));
    let first = keys.next()?;
    Some(first.start..keys.last().map_or(first.end, |last| last.end))
}

/// Whether `value` has a long random part, and is not the name of a file.
fn is_key(value: &str) -> bool {
    let is_file = value.contains(['/', '\\']) && value.contains('.');
    let mut parts = long_runs(value, SHORTEST_KEY, |byte| byte.is_ascii_alphanumeric());
    let is_generated =
        |part: &str| values::is_random(part) || (!values::is_made_of_words(part) && part.len() >= 24);
    !is_file
        && (parts.any(|part| is_generated(&value[part]))
            || (value.len() >= 20 && values::is_random(value) && !value.contains(['.', ':', '@'])))
}
