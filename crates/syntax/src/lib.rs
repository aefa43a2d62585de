//! Parses code, and converts ("lowers") it to one language-neutral tree. [`parse`] returns a tree of [`Expr`].
//!
//! This crate is internal to the `mcpwarrant` binary and has no stable interface.

mod grammar;
mod nodes;
mod python;
mod script;
mod thread;
mod tree;

pub use tree::{Class, Expr, Form, Function, Kind, Operator, Receiver, Slot};

/// The deepest nesting that is read. A chain of `else if` or of calls also counts as nesting.
pub const MAX_DEPTH: usize = 600;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Language {
    JavaScript,
    TypeScript,
    Tsx,
    Python,
    Go,
    Rust,
    Java,
    CSharp,
}

pub struct Parsed {
    /// A `Sequence` of the file's statements and declarations.
    pub root: Expr,
    /// The offset of the first part that could not be read, and the reason.
    pub fault: Option<(usize, &'static str)>,
}

impl Language {
    pub fn of(path: &str) -> Option<Self> {
        let (stem, ending) = path.rsplit_once('.')?;
        match ending {
            "js" | "mjs" | "cjs" | "jsx" => Some(Self::JavaScript),
            "ts" | "mts" | "cts" if !stem.ends_with(".d") => Some(Self::TypeScript),
            "tsx" => Some(Self::Tsx),
            "py" => Some(Self::Python),
            "go" => Some(Self::Go),
            "rs" => Some(Self::Rust),
            "java" => Some(Self::Java),
            "cs" => Some(Self::CSharp),
            _ => None,
        }
    }

    pub fn is_script(self) -> bool {
        matches!(self, Self::JavaScript | Self::TypeScript | Self::Tsx)
    }
}

pub fn parse(text: &str, language: Language) -> Parsed {
    match language {
        Language::Python => python::parse(text),
        _ if language.is_script() => script::parse(text, language),
        _ => grammar::parse(text, language),
    }
}

/// Runs the language's parser and does nothing else. Benchmarks compare a scan with this.
pub fn only_parse(text: &str, language: Language) {
    match language {
        Language::Python => python::only_parse(text),
        _ if language.is_script() => script::only_parse(text, language),
        _ => grammar::only_parse(text, language),
    }
}
