//! Runs tree-sitter within a deadline.

use std::ops::ControlFlow;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use tree_sitter::{ParseOptions, ParseState, Parser};

use super::node::{Grammar, Tree};
use super::repair::repaired;
use crate::Language;

static GO: LazyLock<Grammar> = LazyLock::new(|| Grammar::new(tree_sitter_go::LANGUAGE.into()));
static RUST: LazyLock<Grammar> = LazyLock::new(|| Grammar::new(tree_sitter_rust::LANGUAGE.into()));
static JAVA: LazyLock<Grammar> = LazyLock::new(|| Grammar::new(tree_sitter_java::LANGUAGE.into()));
static CSHARP: LazyLock<Grammar> = LazyLock::new(|| Grammar::new(tree_sitter_c_sharp::LANGUAGE.into()));

pub struct Reader {
    parser: Parser,
    grammar: &'static Grammar,
    /// Recovery from errors can take quadratic time, so a file and all its fragments share one deadline.
    deadline: Instant,
}

impl Reader {
    pub fn new(language: Language, length: usize) -> Self {
        let grammar: &Grammar = match language {
            Language::Rust => &RUST,
            Language::Java => &JAVA,
            Language::CSharp => &CSHARP,
            _ => &GO,
        };
        let mut parser = Parser::new();
        // A parser without a language returns no tree, which is reported as a fault.
        let _ = parser.set_language(&grammar.language);
        let deadline = Instant::now() + Duration::from_millis(10_000 + length as u64 / 50);
        Self { parser, grammar, deadline }
    }

    pub fn is_late(&self) -> bool {
        Instant::now() >= self.deadline
    }

    /// Parses a whole file. Returns `None` if that takes too long.
    pub fn file<'t>(&mut self, text: &'t str, language: Language) -> Option<Tree<'t>> {
        let tree = Tree::new(&self.run(text.as_bytes(), false)?, self.grammar, text);
        let Some(error) = tree.first_error else { return Some(tree) };
        let second = repaired(text, language).and_then(|bytes| self.run(&bytes, false));
        let second = second.map(|parsed| Tree::new(&parsed, self.grammar, text));
        Some(second.filter(|second| second.first_error.is_none_or(|offset| offset > error)).unwrap_or(tree))
    }

    /// Parses a part of a file again. Returns `None` if it has an error.
    pub fn fragment<'t>(&mut self, text: &'t str) -> Option<Tree<'t>> {
        let tree = self.run(text.as_bytes(), true).filter(|tree| !tree.root_node().has_error())?;
        Some(Tree::new(&tree, self.grammar, text))
    }

    pub fn run(&mut self, text: &[u8], stops_at_error: bool) -> Option<tree_sitter::Tree> {
        let deadline = self.deadline;
        let mut watch = |state: &ParseState| {
            let stops = (stops_at_error && state.has_error()) || Instant::now() >= deadline;
            if stops { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        // The grammar of Go needs a line break after the last declaration.
        let mut read = |at: usize, _| match text.get(at..) {
            Some([]) => b"\n",
            rest => rest.unwrap_or_default(),
        };
        let options = ParseOptions::new().progress_callback(&mut watch);
        let tree = self.parser.parse_with_options(&mut read, None, Some(options));
        if tree.is_none() {
            self.parser.reset();
        }
        tree
    }
}
