//! What the parser of each syntax returns.

use crate::{Node, Span, Value};

/// A way of saving a file that we read and some clients do not.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Deviation {
    Bom,
    Utf16,
    NotUtf8,
    Comment,
    TrailingComma,
    RawControl,
    TomlDuplicate,
}

#[derive(Debug)]
pub struct Parsed {
    pub root: Node,
    /// Only the first oddity of each kind is recorded.
    pub deviations: Vec<(Deviation, Span)>,
}

/// A parser's error. It never quotes the file, which may hold a secret on the same line.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum ParseError {
    Syntax {
        offset: usize,
        message: String,
    },
    TooDeep(usize),
    /// A phrase that names the limit, such as "larger than the limit of 100 values".
    OverLimit(String),
}

pub(crate) fn empty() -> Node {
    Node::new(0..0, Value::Null)
}
