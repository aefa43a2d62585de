//! Finds the recipients in a value, and checks them against the allowed ones.

use mcpwarrant_analysis::Role;
use mcpwarrant_document::text::glob;

use super::{Value, is_url};
use crate::Settings;

/// An account under one of these keys gets nothing.
const SENDER_KEYS: [&str; 2] = ["from", "sender"];

/// Says why the value is refused, if it is.
pub(super) fn fault(value: Value<'_>, settings: &Settings) -> Option<String> {
    let allowed = settings.rules.recipients.as_deref()?;
    let key = value.key.to_lowercase();
    let is_sender = value.role == Role::Account && SENDER_KEYS.iter().any(|start| key.starts_with(start));
    // Whatever its argument is called, a tool that changes something may write to a mail address that it is given.
    let may_be_written_to = (value.writes || value.is_way_out) && !value.role.is_prose() && !is_sender;
    let is_foreign = if value.role == Role::Recipient {
        value.text.matches('"').count() % 2 == 1
            || entries(value.text).any(|entry| !is_day(entry) && !is_allowed(entry, allowed))
    } else {
        let unquoted = value.text.replace("\"@", "_@");
        let words = unquoted.split(|c: char| c.is_whitespace() || ",;:=?&<>()[]\"'".contains(c));
        let mut addresses = words.filter(|word| is_mail_address(word));
        may_be_written_to && !is_url(value.text) && addresses.any(|word| !is_allowed(word, allowed))
    };
    is_foreign.then(|| "names a recipient that is not allowed".to_owned())
}

/// Splits a list of recipients. A comma inside quotes is part of a name, as in `"Doe, Bob" <bob@a.test>`.
fn entries(text: &str) -> impl Iterator<Item = &str> {
    let mut is_quoted = false;
    let ends_entry = move |c: char| {
        is_quoted ^= c == '"';
        matches!(c, '\n' | '\r') || (!is_quoted && matches!(c, ',' | ';'))
    };
    text.split(ends_entry).map(str::trim).filter(|entry| !entry.is_empty())
}

fn is_allowed(entry: &str, allowed: &[String]) -> bool {
    let matches = |address: &str| {
        let address = address.strip_prefix("mailto:").unwrap_or(address).to_lowercase();
        address.matches('@').count() <= 1
            && !address.contains(['%', '!', ' ', '"', ',', ';'])
            && allowed.iter().any(|pattern| glob(&pattern.to_lowercase(), &address))
    };
    match entry.strip_suffix('>').and_then(|rest| rest.split_once('<')) {
        Some((name, address)) => {
            matches(address) && (!name.contains('@') || matches(name.trim_matches([' ', '"'])))
        }
        None => matches(entry) || allowed.iter().any(|name| name == entry),
    }
}

/// A package with its version, such as `left-pad@1.3.0`, ends in a digit.
pub(crate) fn is_mail_address(word: &str) -> bool {
    word.split_once('@').is_some_and(|(name, host)| {
        let ending = host.trim_end_matches('.').rsplit_once('.').map_or("", |(_, ending)| ending);
        !name.is_empty()
            && !name.contains('/')
            && !host.contains('/')
            && ending.len() > 1
            && ending.starts_with(char::is_alphabetic)
    })
}

/// An argument named `to` can also be the end of a date range.
pub(crate) fn is_day(entry: &str) -> bool {
    entry.get(..10).is_some_and(|day| day.parse::<jiff::civil::Date>().is_ok()) && !entry.contains('@')
}
