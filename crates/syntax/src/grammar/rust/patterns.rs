//! Splits a Rust pattern into the names that it binds and the condition that it tests.

use super::Rust;
use crate::grammar::build::copy;
use crate::grammar::lower::Lower;
use crate::grammar::node::Node;
use crate::{Expr, Kind, Operator};

impl Rust {
    /// Declares the names of a pattern, if it has any.
    pub(super) fn bind(&mut self, pattern: Node<'_>, subject: &Expr) -> Option<Expr> {
        let target = self.target(pattern);
        (!target.is_nothing()).then(|| pattern.declare(target, copy(subject)))
    }

    /// Returns the target that binds the names of a pattern, or `Nothing` if it has none.
    pub(super) fn target(&mut self, node: Node<'_>) -> Expr {
        self.deeper(node, |rust| match node.kind() {
            "identifier" if !is_constant(node) && node.source() != "None" => node.name(),
            "mut_pattern" | "ref_pattern" | "reference_pattern" => rust.target(node.last()),
            "captured_pattern" if node.last().kind() == "remaining_field_pattern" => {
                node.spread(node.first().name())
            }
            "captured_pattern" => node.first().name(),
            "or_pattern" => {
                let mut targets = alternatives(node).into_iter().map(|one| rust.target(one));
                targets.find(|target| !target.is_nothing()).unwrap_or_else(|| node.nothing())
            }
            "remaining_field_pattern" => node.spread(node.nothing()),
            "tuple_struct_pattern" | "tuple_pattern" | "slice_pattern" => {
                let mut items: Vec<_> = items(node).map(|item| rust.target(item)).collect();
                let binds = |item: &Expr| item.has(&|part| part.name().is_some());
                match &items[..] {
                    all if !all.iter().any(binds) => node.nothing(),
                    [_] if wraps(node) => items.remove(0),
                    _ => node.list(items),
                }
            }
            "struct_pattern" => {
                let field = |field: Node<'_>| {
                    let (name, pattern) = (field.field("name"), field.field("pattern"));
                    let target = if pattern.exists() { rust.target(pattern) } else { name.name() };
                    (!target.is_nothing()).then(|| field.pair(name.identifier(), target))
                };
                let fields: Vec<_> = node.children("field_pattern").filter_map(field).collect();
                if fields.is_empty() { node.nothing() } else { node.record(node.nothing(), fields) }
            }
            _ => node.nothing(),
        })
    }

    /// Returns the condition under which `subject` fits a pattern, or `None` if it always does.
    pub(super) fn test(&mut self, node: Node<'_>, subject: &Expr) -> Option<Expr> {
        let tests = self.nested(node, 1, |rust| rust.tests(node, subject))?;
        (!tests.is_empty()).then(|| node.joined(Operator::And, tests))
    }

    fn tests(&mut self, node: Node<'_>, subject: &Expr) -> Vec<Expr> {
        let mut tests = Vec::new();
        match node.kind() {
            _ if is_constant(node) || node.source() == "None" => {
                tests.push(node.binary(Operator::Equal, copy(subject), self.expr(node)));
            }
            "mut_pattern" | "ref_pattern" | "reference_pattern" | "captured_pattern" => {
                tests.extend(self.test(node.last(), subject));
            }
            "or_pattern" => {
                let all: Option<_> =
                    alternatives(node).into_iter().map(|one| self.test(one, subject)).collect();
                tests.extend(all.map(|all| node.joined(Operator::Or, all)));
            }
            "range_pattern" => {
                let (start, end) = (node.field("left"), node.field("right"));
                let below = if node.has("..") { "<" } else { "<=" };
                for (sign, bound) in
                    [(">=", start), (below, end)].into_iter().filter(|(_, bound)| bound.exists())
                {
                    tests.push(node.operation(sign, copy(subject), self.expr(bound)));
                }
            }
            "tuple_struct_pattern" | "tuple_pattern" | "slice_pattern" => {
                match node.word("type") {
                    "Err" => {
                        let is_certain = items(node).all(|item| self.test(item, subject).is_none());
                        let unknown = (!is_certain).then(|| node.nothing());
                        return [node.is_null(copy(subject))].into_iter().chain(unknown).collect();
                    }
                    "Some" | "Ok" => tests.push(node.not(node.is_null(copy(subject)))),
                    _ if node.kind() == "tuple_pattern" => {}
                    _ => tests.push(node.nothing()),
                }
                let is_whole = wraps(node) && items(node).count() == 1;
                let fixed = items(node).take_while(|item| !item.source().ends_with(".."));
                for (position, item) in fixed.enumerate() {
                    let part = if is_whole { copy(subject) } else { item.item(copy(subject), position) };
                    tests.extend(self.test(item, &part));
                }
            }
            "struct_pattern" => {
                tests.push(node.nothing());
                for field in node.children("field_pattern") {
                    let part = field.member(copy(subject), field.field("name").identifier());
                    tests.extend(self.test(field.field("pattern"), &part));
                }
            }
            "macro_invocation" | "const_block" | "generic_pattern" => tests.push(node.at(Kind::Nothing)),
            _ => {}
        }
        tests
    }
}

/// Returns whether a pattern with one item stands for that item.
fn wraps(node: Node<'_>) -> bool {
    node.kind() == "tuple_struct_pattern" || (node.kind() == "tuple_pattern" && !node.has(","))
}

/// Returns the patterns in a list of them. The grammar gives `_` no name.
pub(super) fn items(node: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    node.tokens().filter(|item| item.role().is_empty() && (item.is_named() || item.kind() == "_"))
}

/// Returns each side of `a | b | c`. Any other pattern is its only alternative.
pub(super) fn alternatives(pattern: Node<'_>) -> Vec<Node<'_>> {
    let (mut all, mut rest) = (Vec::new(), vec![pattern]);
    while let Some(node) = rest.pop() {
        if node.kind() == "or_pattern" { rest.extend(items(node)) } else { all.push(node) }
    }
    all.reverse();
    all
}

/// Returns whether a pattern is a literal or a path. By convention, a name with a capital binds nothing.
pub(super) fn is_constant(pattern: Node<'_>) -> bool {
    match pattern.kind() {
        "identifier" => pattern.source().starts_with(char::is_uppercase) && pattern.source() != "None",
        kind => kind == "scoped_identifier" || kind.ends_with("_literal"),
    }
}
