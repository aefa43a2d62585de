//! Parses Python with Ruff's parser. A method's first parameter is removed, and its uses become `this`.

mod classes;
mod expressions;
mod statements;
mod strings;

use std::collections::HashSet;

use mcpwarrant_model::Span;
use ruff_python_ast::PySourceType;
use ruff_python_parser::parse_unchecked_source;
use ruff_text_size::Ranged;

use crate::nodes::{BROKEN, Depth, at, nothing};
use crate::{Expr, Kind, Parsed, thread};

#[derive(Default)]
struct Lowerer<'a> {
    depth: Depth,
    /// The name that stands for `this`.
    receiver: Option<&'a str>,
    /// The names that the function has declared `global` or `nonlocal`.
    outer_names: HashSet<&'a str>,
}

pub fn parse(text: &str) -> Parsed {
    thread::run(text, |text| {
        let parsed = parse_unchecked_source(&text, PySourceType::Python);
        let mut lowerer = Lowerer::default();
        let root = lowerer.suite((0..text.len()).into(), parsed.suite());
        let error = parsed.errors().iter().map(|error| error.location.start().to_usize()).min();
        Parsed { root, fault: lowerer.depth.fault.or(error.map(|offset| (offset, BROKEN))) }
    })
}

/// Runs on the caller's stack, and is only for code that is known to be ordinary.
pub fn only_parse(text: &str) {
    parse_unchecked_source(text, PySourceType::Python);
}

fn span(node: &impl Ranged) -> Span {
    std::ops::Range::<usize>::from(node.range()).into()
}

/// Returns `value`. A part of the code that has no place in the tree goes before it if it calls something.
fn after(part: Expr, value: Expr) -> Expr {
    if part.has(&|inner| inner.call().is_some()) {
        at(value.span, Kind::Sequence(vec![part, value]))
    } else {
        value
    }
}

/// Returns the name that a method or an attribute has in the tree.
fn member_name(written: &str) -> &str {
    if written == "__init__" { "constructor" } else { written }
}

impl Lowerer<'_> {
    /// Lowers a node one level further down, unless that is too deep.
    fn nested(&mut self, span: Span, lower: impl FnOnce(&mut Self) -> Expr) -> Expr {
        if !self.depth.enter(span) {
            return nothing(span);
        }
        let expr = lower(self);
        self.depth.leave();
        expr
    }
}
