//! Holds the texts that a run has read, and refers to places in them.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use crate::{Node, Span};

/// An index into [`Setup::sources`](crate::Setup::sources).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SourceId(pub usize);

/// A text that was read and decoded to UTF-8. `root` is its parsed tree, if it has a structure.
#[derive(Debug)]
pub struct Source {
    pub origin: Origin,
    pub text: String,
    pub root: Option<Arc<Node>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Origin {
    File(PathBuf),
    Stdin,
    /// A URL or command that the user typed.
    Arguments,
    /// The answer of a running server.
    Live,
}

impl Origin {
    pub fn path(&self) -> Option<&std::path::Path> {
        if let Self::File(path) = self { Some(path) } else { None }
    }
}

/// The place in a [`Source`] where a key or a value is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Place {
    pub source: SourceId,
    /// The whole key or value, as written.
    pub span: Span,
    /// A part of the value. The offsets count in the decoded value, without quotes and escapes.
    pub part: Option<Span>,
}

impl Place {
    pub fn new(source: SourceId, span: impl Into<Span>) -> Self {
        Self { source, span: span.into(), part: None }
    }

    /// Narrows the place to `range`, which counts from the start of the current part.
    pub fn part(self, range: Range<usize>) -> Self {
        let base = self.part.map_or(0, Span::start);
        Self { part: Some((base + range.start..base + range.end).into()), ..self }
    }

    /// Returns the byte range of this place in the source `text`. `value` is the decoded value of the span.
    /// If the part cannot be located in the written form, the range of the whole span is returned.
    pub fn written_range(self, text: &str, value: &str) -> Range<usize> {
        let whole = self.span.range();
        let narrowed = self.part.and_then(|part| {
            let (written, wanted) = (text.get(whole.clone())?, value.get(part.range())?);
            if let Some(inner) = written.strip_prefix('"').filter(|inner| !inner.starts_with("\"\""))
                && let Some(range) = align_escaped(inner, value, part.range())
            {
                return Some(range.start + 1..range.end + 1);
            }
            let start = written.find(value).map(|at| at + part.start()).or_else(|| written.find(wanted))?;
            Some(start..start + wanted.len())
        });
        narrowed.map_or(whole.clone(), |range| whole.start + range.start..whole.start + range.end)
    }
}

/// Finds where `part` of the decoded `value` is in `written`, the inside of a double-quoted string.
fn align_escaped(written: &str, value: &str, part: Range<usize>) -> Option<Range<usize>> {
    let (mut at, mut start) = (0, 0);
    for (offset, c) in value.get(..part.end)?.char_indices() {
        if offset == part.start {
            start = at;
        }
        at += match written.as_bytes().get(at..)? {
            [b'\\', b'u', ..] => 6 * c.len_utf16(),
            [b'\\', b'U', ..] => 10,
            [b'\\', b'x', ..] => 4,
            // An escaped line break decodes to nothing or to a space, so the offsets would no longer match.
            [b'\\', b'\r' | b'\n', ..] => return None,
            [b'\\', ..] => 2,
            _ if written.get(at..)?.starts_with(c) => c.len_utf8(),
            _ => return None,
        };
    }
    written.get(start..at).map(|_| start..at)
}

/// A string from a config, with the place that it came from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Word {
    pub text: String,
    pub place: Place,
}

impl Word {
    pub fn new(text: impl Into<String>, place: Place) -> Self {
        Self { text: text.into(), place }
    }

    pub fn slice(&self, range: Range<usize>) -> Self {
        Self::new(self.text.get(range.clone()).unwrap_or_default(), self.place.part(range))
    }

    /// Returns the rest of the string, from byte `start` on.
    pub fn tail(&self, start: usize) -> Self {
        self.slice(start..self.text.len())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn written<'a>(text: &'a str, value: &str, part: &str) -> &'a str {
        let start = value.rfind(part).unwrap();
        let place = Place::new(SourceId(0), 0..text.len()).part(start..start + part.len());
        &text[place.written_range(text, value)]
    }

    #[test]
    fn a_part_is_found_behind_escapes() {
        assert_eq!(written(r#""a\n\u00e9\ud83d\ude00 k\u0065y z""#, "a\né😀 key z", "key"), r"k\u0065y");
        assert_eq!(written(r"'C:\dir key'", r"C:\dir key", "key"), "key");
        assert_eq!(written("one\n  two", "one two", "two"), "two");
    }

    #[test]
    fn a_part_that_cannot_be_lined_up_is_the_whole_value() {
        assert_eq!(written("'it''s'", "it's", "t's"), "'it''s'");
    }
}
