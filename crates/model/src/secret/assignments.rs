//! Named values inside a string: `NAME=value`, `Name: value`, `--flag value`, `Bearer value`.
//!
//! This covers shell commands, connection strings, headers, and JSON however often it was encoded.

use std::ops::Range;

use super::names::{self, Sensitivity};
use super::{Secret, in_value, values};

const LONGEST_NAME: usize = 80;
const SCHEMES: [&str; 3] = ["bearer ", "basic ", "token "];

pub(super) fn find(text: &str, prose: bool, found: &mut Vec<Secret>) {
    let bytes = text.as_bytes();
    let mut at = 0;
    for separator in separators(text, prose) {
        if separator < at {
            continue;
        }
        let Some((name, sensitivity)) = name_before(text, separator) else { continue };
        if let Some(value) = value_after(text, separator) {
            at = value.end.max(at);
            // After a colon or a space, as in a sentence, a plain word is no password.
            let quoted = text[..value.start].ends_with(['"', '\'']);
            let in_sentence = bytes[separator] == b':' && !quoted;
            let sensitivity =
                if in_sentence && !prose { sensitivity.min(Sensitivity::Credential) } else { sensitivity };
            found.extend(in_value(text, value, name, sensitivity, prose));
        }
    }
}

/// Where a name may end. In prose, only the neighbourhood of an irregular word is worth a look.
fn separators(text: &str, prose: bool) -> Vec<usize> {
    /// Room for the quotes, spaces and scheme between a separator and its value.
    const LEAD: usize = 16;
    let bytes = text.as_bytes();
    let is_separator = |at: &usize| match bytes[*at] {
        b'=' | b':' => true,
        b' ' => bytes[at + 1..].iter().take(4).filter(|byte| !byte.is_ascii_whitespace()).count() == 4,
        _ => false,
    };
    if !prose {
        return (0..bytes.len()).filter(is_separator).collect();
    }
    let mut end = 0;
    let around = |word: Range<usize>| {
        word.start.saturating_sub(LEAD).max(std::mem::replace(&mut end, word.end))..word.end
    };
    values::irregular_words(text).flat_map(around).filter(is_separator).collect()
}

fn name_before(text: &str, separator: usize) -> Option<(&str, Sensitivity)> {
    let bytes = text.as_bytes();
    let is_space = bytes[separator] == b' ';
    let padding = bytes[..separator].iter().rev().take(8).take_while(|byte| b" \"'\\".contains(byte)).count();
    let end = if is_space { separator } else { separator - padding };
    let is_name = |byte: &&u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-' | b'.');
    let length = bytes[..end].iter().rev().take(LONGEST_NAME).take_while(is_name).count();
    let name = text.get(end - length..end).filter(|name| name.len() >= 2)?;
    if is_space && !name.starts_with("--") {
        return matches!(name, "Bearer" | "Basic").then_some(("Authorization", Sensitivity::Possible));
    }
    // `${TOKEN:-default}` is judged as a reference, and `scheme://` as a URL.
    if text[..end - length].ends_with("${") && !text[separator..].starts_with(":-")
        || text[separator..].starts_with("://")
    {
        return None;
    }
    // A Java property is written `-Dname=value`.
    let name = name.strip_prefix("-D").unwrap_or(name);
    let sensitivity = names::sensitivity(name);
    (sensitivity >= Sensitivity::Possible).then_some((name, sensitivity))
}

fn value_after(text: &str, separator: usize) -> Option<Range<usize>> {
    let is_default = text[separator..].starts_with(":-");
    let rest = &text[separator + 1 + usize::from(is_default)..];
    // `NAME= command` assigns nothing, while `name = value` does.
    let spaced = !text[separator..].starts_with("= ") || text[..separator].ends_with(' ');
    let unpadded = rest.trim_start_matches(if spaced { &[' ', '\\'][..] } else { &['\\'] });
    let quote = unpadded.chars().next().filter(|c| matches!(c, '"' | '\''));
    let value = &unpadded[quote.map_or(0, char::len_utf8)..];
    if value.starts_with(['{', '[', '<']) || (quote.is_none() && value.starts_with("--")) {
        return None;
    }
    let length = match quote {
        Some(quote) => value[..value.find([quote, '\n']).unwrap_or(value.len())].trim_end_matches('\\').len(),
        None if value.starts_with("$(") || value.starts_with("${") => return None,
        None => {
            let has_scheme =
                |scheme: &&str| value.get(..scheme.len()).is_some_and(|s| s.eq_ignore_ascii_case(scheme));
            let skipped = SCHEMES.into_iter().find(has_scheme).map_or(0, str::len);
            let ends = |c: char| c.is_whitespace() || "\"'`\\;&,|)".contains(c) || (is_default && c == '}');
            value[skipped..].find(ends).map_or(value.len(), |length| skipped + length)
        }
    };
    let start = text.len() - value.len();
    Some(start..start + length)
}
