//! JSON, with comments and trailing commas noted instead of refused.

use jsonc_parser::errors::ParseErrorKind;
use jsonc_parser::tokens::Token;
use jsonc_parser::{ParseStringErrorKind, Scanner, ScannerOptions};
use mcpwarrant_model::{Member, Node, Span, Value, limits};

use super::{Oddity, ParseError, Parsed};

const STRICT: ScannerOptions = ScannerOptions {
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

pub(super) fn parse(text: &str) -> Result<Parsed, ParseError> {
    Parser::run(text).or_else(|error| mend_surrogates(text).map_or(Err(error), |mended| Parser::run(&mended)))
}

/// JavaScript writes and reads half a surrogate pair, so a client would accept what the scanner
/// refuses. The replacement has the same length, which keeps every offset.
fn mend_surrogates(text: &str) -> Option<String> {
    let unit = |at: usize| u16::from_str_radix(text.get(at..at + 6)?.strip_prefix("\\u")?, 16).ok();
    let mut mended: Option<String> = None;
    let mut at = 0;
    while let Some(offset) = text.as_bytes().get(at..).and_then(|rest| rest.iter().position(|b| *b == b'\\'))
    {
        at += offset;
        at += match (unit(at), unit(at + 6)) {
            (Some(0xD800..=0xDBFF), Some(0xDC00..=0xDFFF)) => 12,
            (Some(0xD800..=0xDFFF), _) => {
                mended.get_or_insert_with(|| text.to_owned()).replace_range(at..at + 6, "\\ufffd");
                6
            }
            _ => 2,
        };
    }
    mended
}

struct Parser<'a> {
    scanner: Scanner<'a>,
    oddities: Vec<(Oddity, Span)>,
    // Children wait here until their parent closes, so that each parent allocates once.
    items: Vec<Node>,
    members: Vec<Member>,
}

impl<'a> Parser<'a> {
    fn run(text: &'a str) -> Result<Parsed, ParseError> {
        let scanner = Scanner::new(text, &STRICT);
        let mut parser = Self { scanner, oddities: Vec::new(), items: Vec::new(), members: Vec::new() };
        let root = match parser.next()? {
            None => super::empty(),
            first => parser.value(first, 0)?,
        };
        match parser.next()? {
            None => Ok(Parsed { root, oddities: parser.oddities }),
            extra => Err(parser.expected("the end of the file", extra.as_ref())),
        }
    }

    fn value(&mut self, token: Option<Token<'a>>, depth: usize) -> Result<Node, ParseError> {
        let start = self.scanner.token_start();
        let value = match token {
            Some(Token::OpenBrace | Token::OpenBracket) if depth == limits::NESTING => {
                return Err(ParseError::TooDeep);
            }
            Some(Token::OpenBrace) => self.object(depth + 1)?,
            Some(Token::OpenBracket) => self.array(depth + 1)?,
            Some(Token::String(text)) => {
                // A string that borrows from the file has no escapes, so its line break is a raw one.
                if matches!(&text, std::borrow::Cow::Borrowed(raw) if raw.contains('\n')) {
                    self.note(Oddity::RawControl, self.span());
                }
                Value::String(text.into())
            }
            Some(Token::Number(text)) => Value::Number(text.into()),
            Some(Token::Boolean(flag)) => Value::Bool(flag),
            Some(Token::Null) => Value::Null,
            other => return Err(self.expected("a value", other.as_ref())),
        };
        Ok(Node::new(start..self.scanner.token_end(), value))
    }

    fn object(&mut self, depth: usize) -> Result<Value, ParseError> {
        let first = self.members.len();
        let mut token = self.next()?;
        while token != Some(Token::CloseBrace) {
            let key_span = self.span();
            let Some(Token::String(key)) = token else {
                return Err(self.expected("a key in double quotes", token.as_ref()));
            };
            match self.next()? {
                Some(Token::Colon) => {}
                other => return Err(self.expected("`:`", other.as_ref())),
            }
            let start = self.next()?;
            let value = self.value(start, depth)?;
            self.members.push(Member { key: key.into(), key_span, value });
            token = self.after_item(&Token::CloseBrace, "`,` or `}`")?;
        }
        Ok(Value::Object(self.members.drain(first..).collect()))
    }

    fn array(&mut self, depth: usize) -> Result<Value, ParseError> {
        let first = self.items.len();
        let mut token = self.next()?;
        while token != Some(Token::CloseBracket) {
            let item = self.value(token, depth)?;
            self.items.push(item);
            token = self.after_item(&Token::CloseBracket, "`,` or `]`")?;
        }
        Ok(Value::Array(self.items.drain(first..).collect()))
    }

    /// The first token of the next item, or `close`.
    fn after_item(&mut self, close: &Token<'a>, wanted: &str) -> Result<Option<Token<'a>>, ParseError> {
        match self.next()? {
            Some(Token::Comma) => {
                let comma = self.span();
                let token = self.next()?;
                if token.as_ref() == Some(close) {
                    self.note(Oddity::TrailingComma, comma);
                }
                Ok(token)
            }
            token if token.as_ref() == Some(close) => Ok(token),
            other => Err(self.expected(wanted, other.as_ref())),
        }
    }

    fn next(&mut self) -> Result<Option<Token<'a>>, ParseError> {
        loop {
            match self.scanner.scan() {
                Ok(Some(Token::CommentLine(_) | Token::CommentBlock(_))) => {
                    self.note(Oddity::Comment, self.span())
                }
                Ok(token) => return Ok(token),
                Err(error) => {
                    return Err(ParseError::Syntax {
                        offset: error.range().start,
                        message: describe(error.kind()),
                    });
                }
            }
        }
    }

    fn span(&self) -> Span {
        (self.scanner.token_start()..self.scanner.token_end()).into()
    }

    fn note(&mut self, oddity: Oddity, span: Span) {
        if self.oddities.iter().all(|(seen, _)| *seen != oddity) {
            self.oddities.push((oddity, span));
        }
    }

    fn expected(&self, wanted: &str, found: Option<&Token<'_>>) -> ParseError {
        let ending = if found.is_none() { ", but the text ends here" } else { "" };
        ParseError::Syntax {
            offset: self.scanner.token_start(),
            message: format!("expected {wanted}{ending}"),
        }
    }
}

fn describe(kind: &ParseErrorKind) -> String {
    match kind {
        ParseErrorKind::String(ParseStringErrorKind::UnterminatedStringLiteral) => {
            "a string is not closed".into()
        }
        ParseErrorKind::String(_) => r"invalid escape; write each backslash in a path as `\\`".into(),
        ParseErrorKind::UnexpectedToken => {
            "unexpected character; check for curly quotes or a stray symbol".into()
        }
        other => other.to_string().to_lowercase(),
    }
}
