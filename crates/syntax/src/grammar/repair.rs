//! Rewrites valid code that a grammar rejects into code of the same shape and length that it accepts.
//!
//! Only the parser sees the result. The lowering reads the original text, so a change inside a string is harmless.

use std::ops::Range;

use crate::Language;

/// The longest attribute, annotation or pattern that is rewritten.
const MAX_LENGTH: usize = 1024;

/// Names of Rust macros and functions that the grammar takes for keywords.
const KEYWORDS: &str = "try str bool char u8 u16 u32 u64 usize i8 i16 i32 i64 isize f32 f64";

/// How the things start before which the grammar allows `#[cfg(test)]`.
const ITEM_STARTS: &str = "# / mod fn impl use pub const static struct enum trait type async unsafe let";

/// Attributes that are common in places where the grammar allows none, such as patterns.
const LOOSE_ATTRIBUTES: [&str; 6] = ["#[cfg(", "#[allow(", "#[expect(", "#[warn(", "#[deny(", "#[rustfmt::"];

struct Patch<'t> {
    text: &'t str,
    bytes: Vec<u8>,
}

/// Returns `None` if there is nothing to rewrite.
pub fn repaired(text: &str, language: Language) -> Option<Vec<u8>> {
    let mut patch = Patch { text, bytes: text.into() };
    match language {
        Language::Rust => patch.rust(),
        Language::Java => patch.java(),
        Language::Go => patch.go(),
        _ => {}
    }
    (patch.bytes != text.as_bytes()).then_some(patch.bytes)
}

impl Patch<'_> {
    fn rust(&mut self) {
        self.replace(0..self.text.len(), b"$~", b'+');
        for (at, rest) in KEYWORDS.split(' ').flat_map(|name| words(self.text, name)) {
            if rest.starts_with('!') || rest.starts_with("::<") {
                self.bytes[at] = b'_';
            }
        }
        for (at, _) in LOOSE_ATTRIBUTES.iter().flat_map(|start| words(self.text, start)) {
            let length = bracketed(&self.text[at..], b'[', b']').unwrap_or(0);
            let (attribute, rest) = self.text[at..].split_at(length);
            let is_on_item = ITEM_STARTS.split(' ').any(|start| rest.trim_start().starts_with(start));
            if !(is_on_item && attribute.contains("(test")) {
                self.blank(at..at + length);
            }
        }
        // A `where` clause can bound the unit type.
        for (at, _) in words(self.text, "(): ") {
            self.bytes[at..at + 2].fill(b'_');
        }
        // These stand in `extern` blocks.
        for (start, length) in [
            ("pub type ", 3),
            ("pub(crate) type ", 10),
            ("pub(super) type ", 10),
            ("safe fn ", 4),
            ("safe static ", 4),
            ("unsafe static ", 6),
            ("unsafe extern ", 6),
        ] {
            words(self.text, start).for_each(|(at, _)| self.blank(at..at + length));
        }
        // Only `&raw const` and `&raw mut` are operators. Elsewhere `raw` is a name.
        for (at, _) in words(self.text, "raw")
            .filter(|(_, rest)| !rest.starts_with(" const ") && !rest.starts_with(" mut "))
        {
            self.bytes[at] = b'_';
        }
    }

    fn java(&mut self) {
        // The type of a record pattern can be qualified, and its variables can be final.
        for keyword in ["instanceof ", "case "] {
            for (at, rest) in words(self.text, keyword) {
                let start = at + keyword.len();
                if rest.starts_with("final ") {
                    self.blank(start..start + "final".len());
                }
                let after_type = rest.trim_start_matches(|sign| is_in_name(sign) || sign == '.');
                if after_type.starts_with(" _,") {
                    // Of several patterns in one case, only the first one is read.
                    let end =
                        after_type.bytes().take(MAX_LENGTH).position(|byte| matches!(byte, b'-' | b':'));
                    let comma = self.text.len() - after_type.len() + " _".len();
                    end.into_iter().for_each(|end| self.blank(comma..comma + end - " _".len()));
                } else if after_type.starts_with(['(', '<']) {
                    let pattern = start..start + bracketed(rest, b'(', b')').unwrap_or(0);
                    self.record_pattern(pattern);
                }
            }
        }
        // Statements can come before the call of another constructor.
        for (at, _) in ["super(", "this("].iter().flat_map(|call| words(self.text, call)) {
            self.bytes[at] = b'_';
        }
        for (at, _) in words(self.text, "import module ") {
            self.bytes[at + "import module".len()] = b'.';
        }
        // An annotation can stand before the dots of a variadic parameter.
        for (at, _) in self.text.match_indices("...") {
            let before = self.text[..at].trim_end().trim_end_matches(char::is_alphanumeric);
            if let Some(before) = before.strip_suffix('@') {
                self.blank(before.len()..at);
            }
        }
    }

    fn record_pattern(&mut self, range: Range<usize>) {
        let mut start = range.start;
        for piece in self.text[range].split_inclusive(['(', ',', ')']) {
            if piece.ends_with('(') && !piece.contains([';', '=', '&', '|', '{']) {
                self.replace(start..start + piece.len(), b".", b'_');
            }
            words(piece, "final ").for_each(|(at, _)| self.blank(start + at..start + at + "final".len()));
            start += piece.len();
        }
    }

    fn go(&mut self) {
        // A method can have type parameters.
        for (at, _) in self.text.match_indices("\nfunc (") {
            let Some(receiver) = bracketed(&self.text[at..], b'(', b')') else { continue };
            let rest = self.text[at + receiver..].trim_start().trim_start_matches(is_in_name);
            if rest.starts_with('[') {
                let start = self.text.len() - rest.len();
                self.blank(start..start + bracketed(rest, b'[', b']').unwrap_or(0));
            }
        }
        // The function `new` also takes a value.
        for (at, rest) in words(self.text, "new(") {
            if !rest.starts_with(['[', '*']) {
                self.bytes[at] = b'_';
            }
        }
    }

    fn replace(&mut self, range: Range<usize>, old: &[u8], new: u8) {
        self.bytes[range].iter_mut().filter(|byte| old.contains(byte)).for_each(|byte| *byte = new);
    }

    fn blank(&mut self, range: Range<usize>) {
        self.bytes[range].iter_mut().filter(|byte| **byte != b'\n').for_each(|byte| *byte = b' ');
    }
}

fn is_in_name(sign: char) -> bool {
    sign.is_alphanumeric() || sign == '_'
}

/// Returns the offset of each `start` that is not the end of a longer name, and the text after it.
fn words<'t>(text: &'t str, start: &'t str) -> impl Iterator<Item = (usize, &'t str)> {
    let is_whole = |(at, _): &(usize, _)| !text[..*at].ends_with(|sign| is_in_name(sign) || sign == '\\');
    text.match_indices(start).filter(is_whole).map(|(at, word)| (at, &text[at + word.len()..]))
}

/// Returns the length of `text` up to the bracket that closes its first one.
fn bracketed(text: &str, open: u8, close: u8) -> Option<usize> {
    let mut depth = 0;
    let last = text.bytes().take(MAX_LENGTH).position(|byte| {
        depth += i32::from(byte == open) - i32::from(byte == close);
        byte == close && depth <= 0
    });
    Some(last? + 1)
}
