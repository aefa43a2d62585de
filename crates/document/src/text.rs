//! Small functions on text that every other crate needs.

use std::fmt::Write;
use std::ops::Range;

/// Whether a terminal or an editor would act on `c`, or show nothing for it.
pub fn is_invisible(c: char) -> bool {
    c.is_control()
        || matches!(c,
            '\u{AD}' | '\u{34F}' | '\u{61C}' | '\u{115F}' | '\u{1160}' | '\u{17B4}' | '\u{17B5}'
            | '\u{180B}'..='\u{180F}' | '\u{200B}'..='\u{200F}' | '\u{2028}'..='\u{202E}'
            | '\u{2060}'..='\u{206F}' | '\u{3164}' | '\u{FE00}'..='\u{FE0F}' | '\u{FEFF}' | '\u{FFA0}'
            | '\u{FFF9}'..='\u{FFFB}' | '\u{1BCA0}'..='\u{1BCA3}' | '\u{1D173}'..='\u{1D17A}'
            | '\u{E0000}'..='\u{E0FFF}')
}

/// At most `limit` characters of `text`. The cut falls between words, so that no half of a
/// secret is left for the redactor to miss.
pub fn shorten(text: &str, limit: usize) -> std::borrow::Cow<'_, str> {
    match text.char_indices().nth(limit) {
        None => text.into(),
        Some((cut, _)) => {
            let kept = text[..cut].trim_end_matches(|c: char| c.is_ascii_graphic());
            format!("{}…", kept.trim_end()).into()
        }
    }
}

/// Finds the runs of at least `shortest` bytes that all pass `test`.
pub fn long_runs(
    text: &str,
    shortest: usize,
    test: impl Fn(u8) -> bool,
) -> impl Iterator<Item = Range<usize>> {
    let (bytes, mut end) = (text.as_bytes(), 0);
    std::iter::from_fn(move || {
        // Counting without a branch is quicker than mispredicting the end of each word.
        let mut length = 0;
        let last = end
            + bytes[end..].iter().position(|byte| {
                length = (length + 1) & usize::from(test(*byte)).wrapping_neg();
                length == shortest
            })?;
        end = last + bytes[last..].iter().take_while(|byte| test(**byte)).count();
        Some(last + 1 - shortest..end)
    })
}

/// Whether `text` matches `pattern`, in which `*` stands for any text.
pub fn glob(pattern: &str, text: &str) -> bool {
    let mut pieces = pattern.split('*');
    let Some(rest) = text.strip_prefix(pieces.next().unwrap_or_default()) else { return false };
    let Some(last) = pieces.next_back() else { return rest.is_empty() };
    pieces
        .try_fold(rest, |rest, piece| Some(rest.split_once(piece)?.1))
        .is_some_and(|rest| rest.ends_with(last))
}

pub fn hex(bytes: &[u8]) -> String {
    bytes
        .iter()
        .flat_map(|byte| [byte >> 4, byte & 15])
        .filter_map(|digit| char::from_digit(digit.into(), 16))
        .collect()
}

/// Writes a count with its noun, as in "1 tool" and "2 tools".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Lists up to `limit` names, as in "`a`, `b` and 3 more".
pub fn listed<T: AsRef<str>>(names: &[T], limit: usize) -> String {
    let mut parts: Vec<_> = names.iter().take(limit).map(|name| format!("`{}`", name.as_ref())).collect();
    if names.len() > limit {
        parts.push(format!("{} more", names.len() - limit));
    }
    match parts.split_last() {
        Some((last, rest)) if !rest.is_empty() => format!("{} and {last}", rest.join(", ")),
        _ => parts.concat(),
    }
}

/// Writes hidden characters as escapes, so that they show wherever the JSON is read.
pub fn write_json_string(text: &str, out: &mut String) {
    out.push('"');
    for c in text.chars() {
        match c {
            '"' | '\\' => out.extend(['\\', c]),
            '\n' => out.push_str("\\n"),
            _ if is_invisible(c) => {
                for unit in c.encode_utf16(&mut [0; 2]) {
                    let _ = write!(out, "\\u{unit:04x}");
                }
            }
            _ => out.push(c),
        }
    }
    out.push('"');
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shortening_leaves_no_half_word() {
        assert_eq!(shorten("keep this secretvalue", 15), "keep this…");
    }
}
