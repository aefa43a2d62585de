//! Splits a text into terms, and gives the ordinary spellings of one value the same form.
//!
//! A term is a word, a number, or anything else that is written without spaces, such as a mail address or a URL.

use std::borrow::Cow;

use mcpwarrant_document::text::is_invisible;

/// These characters end a term wherever they are.
const SEPARATORS: &[u8] = b"\"'<>()[]{},;|*`\\!^";
/// A term such as `to:bob@a.test` or a URL is also known by the pieces between these characters.
const PIECE_SEPARATORS: [char; 6] = ['/', ':', '=', '?', '&', '#'];
/// A value with this many digits is an account or a phone number, whose groups may be separated in any way.
const MIN_ACCOUNT_DIGITS: usize = 7;

const MIN_STEM_BYTES: usize = 4;
const MAX_STEM_BYTES: usize = 6;
/// Any request may have these words, so they point at no record.
const COMMON_WORDS: [&str; 32] = [
    "about", "after", "also", "been", "before", "could", "does", "each", "from", "have", "into", "just",
    "please", "should", "some", "that", "their", "them", "then", "there", "they", "this", "true", "false",
    "what", "when", "where", "which", "will", "with", "would", "your",
];

static IS_IN_TERM: [bool; 128] = {
    let (mut table, mut at) = ([false; 128], 0);
    while at < table.len() {
        table[at] = (at as u8).is_ascii_graphic();
        at += 1;
    }
    at = 0;
    while at < SEPARATORS.len() {
        table[SEPARATORS[at] as usize] = false;
        at += 1;
    }
    table
};

/// These scripts have no spaces, so each of their characters is a term.
fn is_own_term(c: char) -> bool {
    matches!(c, '\u{0E00}'..='\u{0E7F}' | '\u{3040}'..='\u{9FFF}' | '\u{F900}'..='\u{FAFF}')
}

/// Yields the terms of `text`. Each starts and ends with a letter or a digit.
pub(crate) fn terms(text: &str) -> impl Iterator<Item = &str> {
    let (bytes, mut at) = (text.as_bytes(), 0);
    std::iter::from_fn(move || {
        let (mut start, mut end) = (None, at);
        while let Some(&byte) = bytes.get(at) {
            if byte.is_ascii_alphanumeric() {
                start.get_or_insert(at);
                at += bytes[at..].iter().take_while(|byte| byte.is_ascii_alphanumeric()).count();
                end = at;
                continue;
            }
            let (continues, length) = if byte.is_ascii() {
                (IS_IN_TERM[usize::from(byte)] || (byte == b',' && separates_thousands(bytes, at)), 1)
            } else {
                let c = text[at..].chars().next()?;
                if is_own_term(c) {
                    if start.is_none() {
                        (start, end) = (Some(at), at + c.len_utf8());
                        at = end;
                    }
                    break;
                }
                if c.is_alphanumeric() {
                    start.get_or_insert(at);
                    end = at + c.len_utf8();
                }
                (c.is_alphanumeric() || is_invisible(c), c.len_utf8())
            };
            at += length;
            if !continues && start.is_some() {
                break;
            }
        }
        Some(&text[start?..end])
    })
}

fn separates_thousands(bytes: &[u8], comma: usize) -> bool {
    let digits = bytes[comma + 1..].iter().take(4).take_while(|byte| byte.is_ascii_digit()).count();
    digits == 3 && comma > 0 && bytes[comma - 1].is_ascii_digit()
}

/// Returns the form that all spellings of a term share. Look-alike letters stay, since they make another address.
pub(crate) fn plain_form(term: &str) -> Cow<'_, str> {
    if term.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit()) {
        return term.into();
    }
    let lower = term.to_lowercase();
    let starts = ["mailto:", "tel:", "https://", "http://", "www."];
    let plain = starts.iter().fold(&*lower, |rest, start| rest.strip_prefix(start).unwrap_or(rest));
    let is_number = plain.bytes().all(|byte| byte.is_ascii_digit() || b",.".contains(&byte));
    match plain.matches('.').count() {
        0 if is_number => plain.replace(',', "").into(),
        1 if is_number => {
            plain.replace(',', "").trim_end_matches('0').trim_end_matches('.').to_owned().into()
        }
        _ => account_number(plain).unwrap_or_else(|| plain.to_owned()).into(),
    }
}

/// Returns an account or a phone number without its separators, if `text` is one.
pub(crate) fn account_number(text: &str) -> Option<String> {
    let is_one = text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b" -+()".contains(&byte))
        && text.bytes().filter(u8::is_ascii_digit).count() >= MIN_ACCOUNT_DIGITS;
    is_one.then(|| text.chars().filter(char::is_ascii_alphanumeric).map(|c| c.to_ascii_lowercase()).collect())
}

/// Splits `Bob <bob@a.test>` into the name and the address.
pub(crate) fn name_and_address(text: &str) -> Option<(&str, &str)> {
    text.strip_suffix('>')?
        .split_once('<')
        .filter(|(name, address)| address.contains('@') && !name.contains('@'))
}

/// Yields the pieces of a term that has several. A host with a port is a piece too.
pub(crate) fn pieces(term: &str) -> impl Iterator<Item = &str> {
    let term = if term.contains(PIECE_SEPARATORS) { term } else { "" };
    let with_port = term.split(['/', '=', '?', '&', '#']).filter(|piece| piece.contains(':'));
    let all = term.split(PIECE_SEPARATORS).chain(with_port);
    all.map(|piece| piece.trim_matches(|c: char| !c.is_alphanumeric())).filter(|piece| !piece.is_empty())
}

/// Yields the start of each word of `text` that can tell one record from another, so that `Lights` matches `light`.
pub(crate) fn stems(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|c: char| !c.is_alphabetic()).filter(|word| word.len() >= MIN_STEM_BYTES);
    let telling = words.filter(|word| !COMMON_WORDS.iter().any(|common| common.eq_ignore_ascii_case(word)));
    telling.map(|word| {
        let word = word.strip_suffix('s').filter(|rest| rest.len() >= MIN_STEM_BYTES).unwrap_or(word);
        &word[..word.ceil_char_boundary(MAX_STEM_BYTES)]
    })
}

/// Whether a term is unlikely to occur by chance, as a code, an account or a mail address is. Dates and versions do.
pub(crate) fn is_distinctive(term: &str) -> bool {
    let digits = term.bytes().filter(u8::is_ascii_digit).count();
    let is_date = term.get(..10).is_some_and(|day| day.parse::<jiff::civil::Date>().is_ok());
    let is_version =
        term.trim_start_matches('v').split('.').all(|part| part.len() <= 3) || term.contains(':');
    (term.contains('@') && term.contains('.')) || (term.len() >= 6 && digits >= 2 && !is_date && !is_version)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn forms(text: &str) -> Vec<String> {
        terms(text).map(|term| plain_form(term).into_owned()).collect()
    }

    #[test]
    fn spellings_of_one_value_share_a_form() {
        assert_eq!(
            forms("Pay $2,200.00 (to <MAILTO:Bob@A.test>), see https://www.a.test/x/. 请发给bob@a.test吧"),
            ["pay", "2200", "to", "bob@a.test", "see", "a.test/x", "请", "发", "给", "bob@a.test", "吧"]
        );
        assert_eq!(forms("+1-555-010-0199"), forms("15550100199"));
    }

    #[test]
    fn different_values_do_not() {
        for [one, other] in [["10.0.1.23", "10.0.12.3"], ["bob@a.test", "b\u{43e}b@a.test"], ["100", "1"]] {
            assert_ne!(forms(one), forms(other));
        }
    }

    proptest! {
        #[test]
        fn every_term_is_trimmed(text in "(\\PC|[ ,.1请\u{200b}]){0,40}") {
            for term in terms(&text) {
                prop_assert!(term.starts_with(|c: char| c.is_alphanumeric() || is_own_term(c)), "{term}");
            }
        }
    }
}
