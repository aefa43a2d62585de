//! Makes untrusted text safe to print: it masks secrets, and then escapes invisible characters.

use std::fmt;
use std::ops::{Deref, Range};

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};
use mcpwarrant_document::text::{is_invisible, shorten, write_json_string};
use mcpwarrant_document::{Node, Value};
use schemars::JsonSchema;
use serde::Serialize;

use crate::secret::{self, Context, KnownSecrets};

/// The text that replaces a secret.
pub const MASK: &str = "[masked]";

/// The most characters that one piece of text may take in a report.
const MAX_TEXT_CHARS: usize = 2_000;

/// Shorter values would mask ordinary words and numbers all over a report.
const SHORTEST_SECRET: usize = 4;

/// Text with no secret and no control or invisible character. Only a [`Redactor`] makes one.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, JsonSchema)]
#[serde(transparent)]
#[schemars(inline, description = "")]
pub struct SafeText(String);

impl Deref for SafeText {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for SafeText {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// Masks the secrets that were collected, and anything else that is shaped like one.
#[derive(Debug)]
pub struct Redactor {
    known: Option<AhoCorasick>,
}

impl KnownSecrets for Redactor {
    fn ranges_in(&self, text: &str) -> impl Iterator<Item = Range<usize>> {
        self.known_ranges(text)
    }
}

impl Redactor {
    pub fn new(secrets: &[String]) -> Self {
        // A secret can come back decoded, encoded, in parts, or one line at a time.
        let decoded = secrets.iter().map(|s| percent_encoding::percent_decode_str(s).decode_utf8_lossy());
        let encoded = secrets.iter().flat_map(|secret| encodings(secret)).map(Into::into);
        let parts = secrets.iter().flat_map(|secret| parts(secret)).map(Into::into);
        let whole: Vec<_> =
            secrets.iter().map(Into::into).chain(decoded).chain(encoded).chain(parts).collect();
        let mut forms: Vec<&str> = whole.iter().flat_map(|secret| secret.lines()).map(str::trim).collect();
        forms.retain(|form| form.len() >= SHORTEST_SECRET);
        forms.sort_unstable();
        forms.dedup();
        let mut builder = AhoCorasick::builder();
        builder.kind(Some(AhoCorasickKind::NoncontiguousNFA)).match_kind(MatchKind::LeftmostLongest);
        Self { known: (!forms.is_empty()).then(|| builder.build(forms).ok()).flatten() }
    }

    pub fn clean(&self, text: &str) -> SafeText {
        let masked = self.mask(text);
        SafeText(escape(&shorten(&masked, MAX_TEXT_CHARS)))
    }

    /// The part of `text` in `window`, given `secrets` from [`Self::secret_ranges`] on all of it.
    /// A secret that the window cuts in two is still masked.
    pub fn clean_window(&self, text: &str, window: Range<usize>, secrets: &[Range<usize>]) -> SafeText {
        SafeText(escape(&mask_window(text, window, secrets)))
    }

    /// Masks `text` without shortening it, and escapes each character that could be mistaken for another.
    pub fn reveal(&self, text: &str) -> SafeText {
        let is_foreign = |c: char| matches!(c, '\u{250}'..='\u{52F}' | '\u{FF01}'..='\u{FF5E}' | '\u{1D400}'..='\u{1D7FF}');
        let mut out = String::new();
        for word in self.mask(text).split_inclusive(|c: char| c.is_whitespace() || c.is_ascii_punctuation()) {
            let is_latin = word.contains(|c: char| c.is_ascii_alphabetic());
            for c in word.chars() {
                if (c.is_whitespace() && c != ' ' && c != '\n') || (is_latin && is_foreign(c)) {
                    out.extend(c.escape_default());
                } else {
                    out.push(c);
                }
            }
        }
        SafeText(escape(&out))
    }

    /// Where the secrets that were collected are in `text`.
    pub fn known_ranges(&self, text: &str) -> impl Iterator<Item = Range<usize>> {
        self.known.iter().flat_map(move |known| known.find_iter(text)).map(|hit| hit.range())
    }

    /// Where the secrets in `text` are, in order and not overlapping.
    pub fn secret_ranges(&self, text: &str) -> Vec<Range<usize>> {
        let known = self.known_ranges(text);
        let shaped = secret::find(text, Context::Prose).into_iter().map(|secret| secret.range);
        let mut ranges: Vec<_> = known.chain(shaped).collect();
        ranges.sort_unstable_by_key(|range| range.start);
        ranges.dedup_by(|next, kept| {
            let touches = next.start <= kept.end;
            if touches {
                kept.end = kept.end.max(next.end);
            }
            touches
        });
        ranges
    }

    /// `node` as indented JSON. Hidden characters stay, as escapes, so that it can be scanned later.
    pub fn json(&self, node: &Node) -> SafeText {
        let mut out = String::new();
        self.write_json(node, 0, &mut out);
        SafeText(out)
    }

    /// Masks secrets but escapes nothing, so the result is only safe in a file format that does its own escaping.
    pub fn mask(&self, text: &str) -> String {
        mask_window(text, 0..text.len(), &self.secret_ranges(text))
    }

    fn write_json(&self, node: &Node, depth: usize, out: &mut String) {
        let (brackets, children): (_, Vec<_>) = match &node.value {
            Value::Null => return out.push_str("null"),
            Value::Bool(_) | Value::Number(_) => return out.push_str(node.as_text().unwrap_or_default()),
            Value::String(text) => return write_json_string(&self.mask(text), out),
            Value::Array(items) => (['[', ']'], items.iter().map(|item| (None, item)).collect()),
            Value::Object(members) => {
                (['{', '}'], members.iter().map(|m| (Some(&m.key), &m.value)).collect())
            }
        };
        out.push(brackets[0]);
        for (index, (key, child)) in children.iter().enumerate() {
            out.push_str(if index == 0 { "\n" } else { ",\n" });
            out.extend(std::iter::repeat_n("  ", depth + 1));
            if let Some(key) = key {
                write_json_string(&self.mask(key), out);
                out.push_str(": ");
            }
            self.write_json(child, depth + 1, out);
        }
        if !children.is_empty() {
            out.push('\n');
            out.extend(std::iter::repeat_n("  ", depth));
        }
        out.push(brackets[1]);
    }
}

/// The fragments of a secret that remain once a shell has split it, a program has quoted it, or [`shorten`] has cut it.
fn parts(secret: &str) -> Vec<String> {
    const MAX_PARTS: usize = 16;
    const SHORTEST_PART: usize = 6;
    let line = Some(secret).filter(|secret| !secret.contains('\n')).unwrap_or_default();
    let cuts = line.match_indices(|c: char| !c.is_ascii_graphic());
    let cut_short = cuts.take(MAX_PARTS).map(|(at, c)| format!("{}…", line[..at + c.len()].trim_end()));
    let words = line.split(|c: char| !c.is_ascii_graphic() || "\"'`\\{}".contains(c));
    let words = words.filter(|word| word.len() >= SHORTEST_PART && !secret::is_made_of_words(word));
    words.take(MAX_PARTS).map(str::to_owned).chain(cut_short).collect()
}

/// Spells a secret as JavaScript and Python write it in JSON, and as it is written in a URL.
fn encodings(secret: &str) -> [String; 3] {
    const RESERVED: &percent_encoding::AsciiSet =
        &percent_encoding::NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
    let quoted = secret.replace('\\', r"\\").replace('"', "\\\"");
    let unit = |unit: u16| {
        u8::try_from(unit)
            .ok()
            .filter(u8::is_ascii)
            .map_or(format!("\\u{unit:04x}"), |byte| char::from(byte).into())
    };
    let ascii = if quoted.is_ascii() { String::new() } else { quoted.encode_utf16().map(unit).collect() };
    [quoted, ascii, percent_encoding::utf8_percent_encode(secret, RESERVED).to_string()]
}

fn mask_window(text: &str, window: Range<usize>, secrets: &[Range<usize>]) -> String {
    let first = secrets.partition_point(|secret| secret.end <= window.start);
    let mut out = String::new();
    let mut at = window.start;
    for secret in secrets[first..].iter().take_while(|secret| secret.start < window.end && !window.is_empty())
    {
        out.extend([text.get(at..secret.start).unwrap_or_default(), MASK]);
        at = secret.end;
    }
    out + text.get(at..window.end).unwrap_or_default()
}

fn escape(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '\n' => out.push_str("\\n"),
            '\t' => out.push(' '),
            _ if is_invisible(c) => out.extend(c.escape_unicode()),
            _ => out.push(c),
        }
    }
    out
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_known_secret_is_masked_in_each_form() {
        let redactor = Redactor::new(&["p%40ss-w0rd".to_owned()]);
        assert_eq!(&*redactor.clean("a p%40ss-w0rd b p@ss-w0rd"), "a [masked] b [masked]");
        let redactor = Redactor::new(&["a\"b é".to_owned()]);
        assert_eq!(&*redactor.clean(r#"a\"b \u00e9, a%22b%20%C3%A9"#), "[masked], [masked]");
    }

    #[test]
    fn a_window_that_cuts_a_secret_shows_none_of_it() {
        let (redactor, text) = (Redactor::new(&["hunter22".to_owned()]), "a hunter22 b");
        let secrets = redactor.secret_ranges(text);
        assert_eq!(&*redactor.clean_window(text, 0..5, &secrets), "a [masked]");
        assert_eq!(&*redactor.clean_window(text, 6..12, &secrets), "[masked] b");
    }

    #[test]
    fn a_secret_that_was_cut_or_split_before_it_was_masked_shows_no_part() {
        let redactor = Redactor::new(&["correct horse battery".to_owned(), "k7Zq2w'x9Lm4p".to_owned()]);
        assert_eq!(&*redactor.clean(&shorten("use correct horse battery", 20)), "use [masked]");
        assert_eq!(&*redactor.clean(r"'k7Zq2w'\''x9Lm4p' is correct"), r"'[masked]'\''[masked]' is correct");
    }

    #[test]
    fn terminal_escapes_and_hidden_characters_are_spelled_out() {
        assert_eq!(&*Redactor::new(&[]).clean("\x1b[2J\u{9b}\u{200b}é\n"), r"\u{1b}[2J\u{9b}\u{200b}é\n");
    }

    proptest! {
        #[test]
        fn nothing_invisible_or_secret_survives(before in any::<String>(), after in any::<String>()) {
            let clean = Redactor::new(&["hunter22".to_owned()]).clean(&format!("{before}hunter22{after}"));
            prop_assert!(!clean.contains(is_invisible) && !clean.contains("hunter22"));
        }
    }
}
