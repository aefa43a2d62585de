//! Estimates how often the parser would read each part of a text, so that it is not given one that stalls it.
//!
//! The parser tries `(a = …` as the head of an arrow function, and `a<…` as type arguments, and reads them again if
//! they are not. Nested tries take quadratic time and memory, or exponential if they go through types. The estimate
//! tells a regex from a division by the token before it, so it can be wrong.

use crate::{Language, MAX_DEPTH};

/// A text may be read this many times on average, and a short one more often.
const MAX_READINGS: usize = 16;
const FREE_BYTES: usize = 1 << 20;

/// The inside of one pair of brackets.
#[derive(Clone, Copy)]
struct Level {
    opener: u8,
    readings: usize,
    /// How many `<` are open that may start type arguments.
    angles: usize,
    /// Whether this may be a part of type arguments.
    may_be_type: bool,
}

/// Returns the offset at which the text becomes too costly, if it does.
pub fn first_excess(text: &str, language: Language) -> Option<usize> {
    let bytes = text.as_bytes();
    let mut left = FREE_BYTES.saturating_add(bytes.len().saturating_mul(MAX_READINGS));
    let (mut level, mut outer) =
        (Level { opener: 0, readings: 1, angles: 0, may_be_type: false }, Vec::new());
    let (mut at, mut is_after_value) = (0, false);
    while let Some(&byte) = bytes.get(at) {
        let (start, was_after_value) = (at, is_after_value);
        let next = bytes.get(at + 1).copied().unwrap_or(0);
        (at, is_after_value) = (at + 1, false);
        match byte {
            ..=b' ' => (at, is_after_value) = (skip(bytes, at, |byte| byte <= b' '), was_after_value),
            _ if is_in_word(byte) => {
                at = skip(bytes, at, is_in_word);
                match &bytes[start..at] {
                    b"return" | b"const" | b"let" | b"if" | b"case" | b"export" => level.angles = 0,
                    b"async" | b"await" | b"typeof" | b"yield" | b"else" => {}
                    _ => is_after_value = true,
                }
            }
            b'/' if next == b'/' => {
                (at, is_after_value) = (skip(bytes, at, |byte| byte != b'\n'), was_after_value)
            }
            b'/' if next == b'*' => {
                at = text[at + 1..].find("*/").map_or(bytes.len(), |length| at + length + 3);
                is_after_value = was_after_value;
            }
            // These are the ends of JSX elements.
            b'<' if next == b'/' => at += 1,
            b'/' if was_after_value || next == b'>' => {}
            b'/' | b'"' | b'\'' => (at, is_after_value) = (literal_end(bytes, at, byte), true),
            b'`' | b'}' if byte == b'`' || level.opener == b'`' => {
                if byte == b'}' {
                    level = outer.pop().unwrap_or(level);
                }
                (at, is_after_value) = (literal_end(bytes, at, b'`'), true);
                if bytes.get(at - 1) == Some(&b'{') {
                    level = open(level, b'`', &mut outer);
                    is_after_value = false;
                }
            }
            b'(' | b'[' | b'{' => {
                let is_key = byte == b'[' && level.opener == b'{' && !was_after_value;
                level = open(level, byte, &mut outer);
                if is_key {
                    level.leave_type();
                } else if byte == b'(' && !was_after_value && may_be_parameters(bytes, at) {
                    level.readings = level.readings.saturating_add(1);
                }
            }
            b')' | b']' | b'}' => (level, is_after_value) = (outer.pop().unwrap_or(level), true),
            b'<' | b'=' | b'&' | b'|' if next == b'=' || (next == byte && byte != b'<') => {
                (at, level.angles) = (skip(bytes, at + 1, |byte| byte == b'='), 0);
            }
            b'<' if language != Language::JavaScript => level.angles += 1,
            b'>' => level.angles = level.angles.saturating_sub(1),
            b'=' if next == b'>' => at += 1,
            b'=' | b'@' => level.leave_type(),
            b';' => level.angles = 0,
            _ => {}
        }
        match left.checked_sub(level.readings.saturating_add(level.angles).saturating_mul(at - start)) {
            Some(rest) if outer.len() <= MAX_DEPTH * 2 => left = rest,
            _ => return Some(start),
        }
    }
    None
}

impl Level {
    /// Notes that an expression starts. Inside type arguments that turn out to be none, all its tries are repeated.
    fn leave_type(&mut self) {
        if std::mem::take(&mut self.may_be_type) {
            self.readings = self.readings.saturating_mul(2);
        }
    }
}

fn open(level: Level, opener: u8, outer: &mut Vec<Level>) -> Level {
    outer.push(level);
    let readings = level.readings.saturating_add(level.angles);
    Level { opener, readings, angles: 0, may_be_type: level.may_be_type || level.angles > 0 }
}

fn is_in_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | 0x80..)
}

fn skip(bytes: &[u8], from: usize, is_skipped: impl Fn(u8) -> bool) -> usize {
    from + bytes.iter().skip(from).take_while(|byte| is_skipped(**byte)).count()
}

/// Returns whether names and commas at `from` lead to a default or to a pattern.
fn may_be_parameters(bytes: &[u8], from: usize) -> bool {
    let end = skip(bytes, from, |byte| is_in_word(byte) || byte <= b' ' || byte == b',');
    match bytes.get(end..) {
        Some([b'=', b'=' | b'>', ..]) => false,
        rest => matches!(rest, Some([b'=' | b'[' | b'{', ..])),
    }
}

/// Returns the end of a string, of a regex, or of a template's part up to its next `${`.
fn literal_end(bytes: &[u8], mut at: usize, quote: u8) -> usize {
    let mut is_in_class = false;
    while let Some(&byte) = bytes.get(at) {
        at += 1;
        match byte {
            b'\\' => at += 1,
            b'$' if quote == b'`' && bytes.get(at) == Some(&b'{') => return at + 1,
            b'\n' if quote != b'`' => break,
            b'[' | b']' if quote == b'/' => is_in_class = byte == b'[',
            _ if byte == quote && !is_in_class => break,
            _ => {}
        }
    }
    at
}
