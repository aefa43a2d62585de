//! Decodes names, numbers, strings and doc comments.

use compact_str::CompactString;

use super::node::Node;
use crate::{Expr, Kind};

impl<'t> Node<'t> {
    /// Returns a name without the prefix that lets it be a keyword.
    pub fn identifier(self) -> &'t str {
        let name = self.source();
        name.strip_prefix("r#").or(name.strip_prefix('@')).unwrap_or(name)
    }

    /// Lowers an integer. A leading zero makes it octal if `has_octal` is set.
    pub fn integer(self, has_octal: bool) -> Expr {
        let written = self.source();
        let (radix, rest) = match written.as_bytes() {
            [b'0', b'x' | b'X', rest @ ..] => (16, rest),
            [b'0', b'b' | b'B', rest @ ..] => (2, rest),
            [b'0', b'o' | b'O', rest @ ..] => (8, rest),
            all @ [b'0', ..] if has_octal => (8, all),
            all => (10, all),
        };
        let digits = rest.iter().filter(|byte| **byte != b'_');
        let mut digits = digits.map_while(|byte| char::from(*byte).to_digit(radix));
        let value =
            digits.try_fold(0i32, |sum, digit| sum.checked_mul(radix as i32)?.checked_add(digit as i32));
        self.at(Kind::Number(value))
    }

    /// Returns the text between the first and the last `quote`.
    pub fn between(self, quote: char) -> &'t str {
        let rest = self.source().split_once(quote).map_or("", |(_, rest)| rest);
        rest.rsplit_once(quote).map_or(rest, |(inside, _)| inside)
    }

    /// Lowers a string or a character with escapes.
    pub fn quoted(self, quote: char) -> Expr {
        self.text(unescaped(self.between(quote)))
    }

    /// Returns the `///` and `/**` comments before this node.
    pub fn doc(self) -> Expr {
        self.doc_of(|comment| comment.starts_with("///") || comment.starts_with("/**"))
    }

    pub fn doc_of(self, is_doc: impl Fn(&str) -> bool) -> Expr {
        let comments: Vec<_> = self.comments().filter(|(_, comment)| is_doc(comment)).collect();
        let (Some((last, _)), Some((first, _))) = (comments.first(), comments.last()) else {
            return self.nothing();
        };
        let mut text = String::new();
        for (_, comment) in comments.iter().rev() {
            let (inside, mark) = match comment.strip_prefix("/*") {
                Some(rest) => (rest.strip_suffix("*/").unwrap_or(rest), '*'),
                None => (*comment, '/'),
            };
            for line in inside.lines() {
                let line = line.trim().trim_start_matches(mark);
                text.extend([line.strip_prefix(' ').unwrap_or(line), "\n"]);
            }
        }
        Expr { span: (first.start..last.end).into(), kind: Kind::Text(text.trim().into()) }
    }
}

/// Returns the width of the spaces and tabs that start a line.
pub fn indent_of(line: &str) -> usize {
    line.len() - line.trim_start_matches([' ', '\t']).len()
}

/// Removes up to `width` spaces or tabs after each line break.
pub fn dedented(text: &str, width: usize) -> String {
    let mut lines = text.split('\n').map(|line| line.strip_suffix('\r').unwrap_or(line));
    let mut result = lines.next().unwrap_or_default().to_owned();
    lines.for_each(|line| result.extend(["\n", &line[indent_of(line).min(width)..]]));
    result
}

/// Decodes the escapes of all four languages. An unknown one keeps its backslash.
pub fn unescaped(written: &str) -> CompactString {
    if !written.contains('\\') {
        return written.into();
    }
    let (mut text, mut rest) = (CompactString::default(), written);
    let mut high_surrogate = None;
    while let Some((before, after)) = rest.split_once('\\') {
        text.push_str(before);
        let high = high_surrogate.take().filter(|_| before.is_empty());
        if let Some((code, tail)) = character_code(after) {
            match (high, code) {
                (_, 0xD800..0xDC00) => high_surrogate = Some(code),
                (Some(high), 0xDC00..0xE000) => {
                    text.extend(char::from_u32(0x10000 + ((high - 0xD800) << 10) + (code - 0xDC00)));
                }
                _ => text.extend(char::from_u32(code)),
            }
            rest = tail;
            continue;
        }
        let mut characters = after.chars();
        let sign = characters.next().unwrap_or('\\');
        rest = characters.as_str();
        match sign {
            'n' => text.push('\n'),
            'r' => text.push('\r'),
            't' => text.push('\t'),
            's' => text.push(' '),
            'a' => text.push('\x07'),
            'b' => text.push('\x08'),
            'v' => text.push('\x0b'),
            'f' => text.push('\x0c'),
            'e' => text.push('\x1b'),
            '\r' | '\n' => rest = rest.trim_start(),
            '\\' | '"' | '\'' => text.push(sign),
            _ => text.extend(['\\', sign]),
        }
    }
    text + rest
}

/// Reads the number that follows a backslash, and returns it with the rest of the text.
fn character_code(escape: &str) -> Option<(u32, &str)> {
    let (rest, radix, most) = match escape.as_bytes() {
        [b'u', b'{', ..] => (&escape[2..], 16, 6),
        [b'u', ..] => (&escape[1..], 16, 4),
        [b'U', ..] => (&escape[1..], 16, 8),
        [b'x', ..] => (&escape[1..], 16, 2),
        _ => (escape, 8, 3),
    };
    let count = rest.chars().take(most).take_while(|digit| digit.is_digit(radix)).count();
    let (digits, rest) = rest.split_at(count);
    let rest = if escape.starts_with("u{") { rest.strip_prefix('}')? } else { rest };
    Some((u32::from_str_radix(digits, radix).ok()?, rest))
}
