//! Parses JSON. Comments and trailing commas are accepted, and recorded as oddities.
//!
//! The parsers on crates.io either drop positions or take several times as long, and reading the
//! file is the largest fixed cost of judging a catalog.

use crate::{Member, Node, Span, Value, limits};
use compact_str::CompactString;

use crate::parsed::{Deviation, ParseError, Parsed};

type Result<T> = std::result::Result<T, ParseError>;

pub(crate) fn parse(text: &str) -> Result<Parsed> {
    let mut parser = Parser { text, ..Parser::default() };
    let root = if parser.peek()?.is_some() { parser.value(0)? } else { crate::parsed::empty() };
    if parser.peek()?.is_some() {
        return Err(parser.expected("the end of the file"));
    }
    Ok(Parsed { root, deviations: parser.deviations })
}

#[derive(Default)]
struct Parser<'a> {
    text: &'a str,
    at: usize,
    /// How many values have been read, not counting the root.
    values: usize,
    deviations: Vec<(Deviation, Span)>,
    // Children wait here until their parent closes, so that each parent allocates once.
    items: Vec<Node>,
    members: Vec<Member>,
    unescaped: String,
}

impl Parser<'_> {
    fn value(&mut self, depth: usize) -> Result<Node> {
        self.values += usize::from(depth > 0);
        if self.values > limits::VALUES {
            return Err(ParseError::OverLimit(limits::too_many_values()));
        }
        let first = self.peek()?;
        let start = self.at;
        let value = match first {
            Some(b'{' | b'[') if depth == limits::NESTING => {
                return Err(ParseError::TooDeep(limits::NESTING));
            }
            Some(b'{') => self.object(depth + 1)?,
            Some(b'[') => self.array(depth + 1)?,
            Some(b'"') => Value::String(self.string()?),
            _ => self.bare_word()?,
        };
        Ok(Node::new(start..self.at, value))
    }

    fn object(&mut self, depth: usize) -> Result<Value> {
        let first = self.members.len();
        let mut has_more = self.opens(b'}')?;
        while has_more {
            if self.peek()? != Some(b'"') {
                return Err(self.expected("a key in double quotes"));
            }
            let start = self.at;
            let key = self.string()?;
            let key_span = (start..self.at).into();
            if !self.take(b':')? {
                return Err(self.expected("`:`"));
            }
            let value = self.value(depth)?;
            self.members.push(Member { key, key_span, value });
            has_more = self.continues(b'}')?;
        }
        Ok(Value::Object(self.members.split_off(first).into()))
    }

    fn array(&mut self, depth: usize) -> Result<Value> {
        let first = self.items.len();
        let mut has_more = self.opens(b']')?;
        while has_more {
            let item = self.value(depth)?;
            self.items.push(item);
            has_more = self.continues(b']')?;
        }
        Ok(Value::Array(self.items.split_off(first).into()))
    }

    /// Skips an opening bracket, and tells whether an item follows.
    fn opens(&mut self, close: u8) -> Result<bool> {
        self.at += 1;
        Ok(!self.take(close)?)
    }

    /// Skips the comma or the bracket after an item, and tells whether another item follows.
    fn continues(&mut self, close: u8) -> Result<bool> {
        if self.take(close)? {
            return Ok(false);
        }
        if !self.take(b',')? {
            return Err(self.expected(&format!("`,` or `{}`", char::from(close))));
        }
        let comma = self.at - 1..self.at;
        let is_trailing = self.take(close)?;
        if is_trailing {
            self.note(Deviation::TrailingComma, comma.into());
        }
        Ok(!is_trailing)
    }

    fn string(&mut self) -> Result<CompactString> {
        let (text, opening) = (self.text, self.at);
        self.at += 1;
        self.unescaped.clear();
        loop {
            let rest = &text.as_bytes()[self.at..];
            let Some(length) = end_of_plain(rest) else {
                return Err(ParseError::Syntax { offset: opening, message: "a string is not closed".into() });
            };
            let plain = &text[self.at..self.at + length];
            self.at += length + 1;
            let next = match rest[length] {
                b'"' if self.unescaped.is_empty() => return Ok(plain.into()),
                b'"' => {
                    self.unescaped.push_str(plain);
                    return Ok(self.unescaped.as_str().into());
                }
                b'\n' => {
                    self.note(Deviation::RawControl, (opening..self.at - 1).into());
                    '\n'
                }
                _ => self.escape()?,
            };
            self.unescaped.push_str(plain);
            self.unescaped.push(next);
        }
    }

    /// Reads what follows a backslash.
    fn escape(&mut self) -> Result<char> {
        let unit = |at: usize| {
            let digits =
                self.text.get(at..at + 6)?.strip_prefix("\\u").filter(|digits| !digits.starts_with('+'))?;
            u16::from_str_radix(digits, 16).ok()
        };
        let (c, length) = match (self.text.as_bytes().get(self.at), unit(self.at - 1)) {
            // JavaScript writes and reads half a surrogate pair, so a client would accept one.
            (_, Some(first)) => match char::decode_utf16([first].into_iter().chain(unit(self.at + 5))).next()
            {
                Some(Ok(c)) => (c, 6 * c.len_utf16() - 1),
                _ => (char::REPLACEMENT_CHARACTER, 5),
            },
            (Some(byte @ (b'"' | b'\\' | b'/')), _) => (char::from(*byte), 1),
            (Some(b'n'), _) => ('\n', 1),
            (Some(b't'), _) => ('\t', 1),
            (Some(b'r'), _) => ('\r', 1),
            (Some(b'b'), _) => ('\u{8}', 1),
            (Some(b'f'), _) => ('\u{C}', 1),
            _ => {
                let message = r"invalid escape; write each backslash in a path as `\\`".into();
                return Err(ParseError::Syntax { offset: self.at - 1, message });
            }
        };
        self.at += length;
        Ok(c)
    }

    fn bare_word(&mut self) -> Result<Value> {
        let rest = &self.text[self.at..];
        let word = &rest
            [..rest.bytes().take_while(|byte| byte.is_ascii_alphanumeric() || b"+-.".contains(byte)).count()];
        let value = match word {
            "true" => Value::Bool(true),
            "false" => Value::Bool(false),
            "null" => Value::Null,
            _ if is_number(word) => Value::Number(word.into()),
            _ => return Err(self.expected("a value")),
        };
        self.at += word.len();
        Ok(value)
    }

    #[inline(always)]
    fn take(&mut self, wanted: u8) -> Result<bool> {
        let is_there = self.peek()? == Some(wanted);
        self.at += usize::from(is_there);
        Ok(is_there)
    }

    /// Skips white space and comments, and returns the next byte.
    #[inline(always)]
    fn peek(&mut self) -> Result<Option<u8>> {
        loop {
            match self.text.as_bytes().get(self.at) {
                Some(b' ' | b'\t' | b'\n' | b'\r') => self.at += 1,
                Some(b'/' | 0x80..) if self.skip_comment_or_space()? => {}
                next => return Ok(next.copied()),
            }
        }
    }

    /// Skips a comment or a Unicode space, which text copied from a web page often has.
    #[cold]
    fn skip_comment_or_space(&mut self) -> Result<bool> {
        let (start, rest) = (self.at, &self.text[self.at..]);
        if let Some(comment) = rest.strip_prefix("/*") {
            let unclosed = || ParseError::Syntax { offset: start, message: "a comment is not closed".into() };
            self.at += comment.find("*/").ok_or_else(unclosed)? + 4;
        } else if rest.starts_with("//") {
            self.at += rest.find(['\n', '\r']).unwrap_or(rest.len());
        } else {
            self.at += rest
                .chars()
                .next()
                .filter(|c| c.is_whitespace() || *c == '\u{FEFF}')
                .map_or(0, char::len_utf8);
            return Ok(self.at > start);
        }
        self.note(Deviation::Comment, (start..self.at).into());
        Ok(true)
    }

    fn note(&mut self, oddity: Deviation, span: Span) {
        if self.deviations.iter().all(|(seen, _)| *seen != oddity) {
            self.deviations.push((oddity, span));
        }
    }

    fn expected(&self, wanted: &str) -> ParseError {
        let ending = match self.text[self.at..].chars().next() {
            None => ", but the text ends here",
            Some('“' | '”' | '‘' | '’' | '\'') => "; JSON needs straight double quotes",
            Some('`') => "; remove the Markdown fence",
            Some(_) => "",
        };
        ParseError::Syntax { offset: self.at, message: format!("expected {wanted}{ending}") }
    }
}

/// Finds the first quote, backslash or line break.
fn end_of_plain(bytes: &[u8]) -> Option<usize> {
    // Most strings are keys, for which starting a vector search costs more than it saves.
    let (head, tail) = bytes.split_at(bytes.len().min(16));
    let near = head.iter().position(|byte| matches!(byte, b'"' | b'\\' | b'\n'));
    near.or_else(|| Some(head.len() + memchr::memchr3(b'"', b'\\', b'\n', tail)?))
}

fn is_number(word: &str) -> bool {
    let is_digits = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    let unsigned = word.strip_prefix('-').unwrap_or(word);
    let (decimal, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
    let (whole, fraction) = decimal.split_once('.').unwrap_or((decimal, "0"));
    let has_leading_zero = whole.len() > 1 && whole.starts_with('0');
    is_digits(whole)
        && !has_leading_zero
        && is_digits(fraction)
        && is_digits(exponent.strip_prefix(['+', '-']).unwrap_or(exponent))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn as_serde(node: &Node) -> serde_json::Value {
        match &node.value {
            Value::Null => serde_json::Value::Null,
            Value::Bool(flag) => (*flag).into(),
            Value::Number(text) => text.parse().unwrap_or_default(),
            Value::String(text) => text.as_str().into(),
            Value::Array(items) => items.iter().map(as_serde).collect(),
            Value::Object(members) => {
                members.iter().map(|member| (member.key.as_str(), as_serde(&member.value))).collect()
            }
        }
    }

    const SCALAR: &str = r#"(true|null|-?[0-9]{1,2}(\.[0-9]?)?([eE][+-]?[0-9]?)?|"([a é😀]|\\[nt"\\/bfx]|\\u(00e9|0000|12|d83d\\ude00)){0,14}")"#;

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(2_000))]

        #[test]
        fn it_agrees_with_serde_json(items in prop::collection::vec(SCALAR, 4), shape in 0..4_usize) {
            let [a, b, c, d] = &items[..] else { unreachable!() };
            let text = &[a.clone(), format!("[{a}, {b}]"), format!("{{\"k\" :[{a}],\n{b}:{c}}}"), format!("[{c} {d}]")][shape];
            prop_assert_eq!(parse(text).ok().map(|parsed| as_serde(&parsed.root)), text.parse::<serde_json::Value>().ok());
        }

        #[test]
        fn any_text_is_read_or_refused(text in r#"([\[\]{}",:/*\\u \n1a]|é|\u{a0}){0,24}"#) {
            let span = parse(&text).map(|parsed| parsed.root.span.range()).unwrap_or_default();
            prop_assert!(text.get(span).is_some());
        }
    }
}
