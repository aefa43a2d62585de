//! Lowers the C# expressions that create objects and collections.

use super::{CSharp, is_value, value_of};
use crate::grammar::build::{bare, copy};
use crate::grammar::lower::Lower;
use crate::grammar::node::Node;
use crate::{Expr, Kind};

impl CSharp {
    /// Lowers a value whose type is declared. `new(…)` takes that type.
    pub(super) fn typed(&mut self, node: Node<'_>, kind: &Expr) -> Expr {
        self.nested(node, 1, |csharp| csharp.creation(node, kind))
            .flatten()
            .unwrap_or_else(|| self.expr(node))
    }

    /// Returns `None` if `node` creates nothing. `expected` is the declared type, or `Nothing`.
    pub(super) fn creation(&mut self, node: Node<'_>, expected: &Expr) -> Option<Expr> {
        Some(match node.kind() {
            "object_creation_expression" => {
                let kind = self.field(node, "type");
                self.object(node, kind)
            }
            "implicit_object_creation_expression" => self.object(node, copy(expected)),
            "array_creation_expression"
            | "implicit_array_creation_expression"
            | "stackalloc_expression"
            | "implicit_stackalloc_expression" => {
                let item = self.expr(node.field("type").field("type"));
                let items = values(node.child("initializer_expression"));
                node.list(items.map(|one| self.typed(one, &item)).collect())
            }
            "collection_expression" => {
                let (item, parts) =
                    (item_type(node, expected), node.children("collection_element").map(Node::first));
                let values =
                    parts.map(|part| if part.kind() == "spread_element" { part } else { value_of(part) });
                node.list(values.map(|value| self.typed(value, &item)).collect())
            }
            "initializer_expression" => {
                let parts = self.initializer(node, &item_type(node, expected));
                collection(node, parts)
            }
            _ => return None,
        })
    }

    fn object(&mut self, node: Node<'_>, kind: Expr) -> Expr {
        let (list, initializer) = (node.child("argument_list"), node.child("initializer_expression"));
        let mut arguments = self.all(list);
        let mut parts = self.initializer(initializer, &item_type(node, &kind));
        if !values(initializer).all(sets_property) {
            // An argument of a collection holds its first items, unless it is a capacity or a comparer.
            let holds_items =
                |one: &Expr| !matches!(one.kind, Kind::Number(_)) && !one.owner_name().ends_with("Comparer");
            parts.splice(..0, arguments.into_iter().filter(holds_items).map(|one| list.spread(one)));
            return collection(node, parts);
        }
        if kind.is_nothing() && arguments.is_empty() {
            return node.record(kind, parts);
        }
        arguments.append(&mut parts);
        node.call(bare(kind), arguments)
    }

    /// Lowers the properties, entries or items between braces. `item` is the type of an item.
    fn initializer(&mut self, node: Node<'_>, item: &Expr) -> Vec<Expr> {
        let part = |part: Node<'_>| {
            let (left, right) = (part.field("left"), part.field("right"));
            match part.kind() {
                _ if sets_property(part) => part.pair(left.identifier(), self.expr(right)),
                "assignment_expression" if left.source().starts_with('[') => {
                    part.keyed(left.one_or_list(self.all(left)), self.typed(right, item))
                }
                "initializer_expression" if part.parts().count() == 2 => {
                    part.keyed(self.expr(part.first()), self.typed(part.last(), item))
                }
                _ => self.typed(part, item),
            }
        };
        values(node).map(part).collect()
    }

    pub(super) fn anonymous_object(&mut self, node: Node<'_>) -> Expr {
        let (mut fields, mut name) = (Vec::new(), None);
        let mut tokens = node.tokens().peekable();
        while let Some(token) = tokens.next() {
            if tokens.next_if(|next| next.kind() == "=").is_some() {
                name = Some(token.identifier());
            } else if is_value(token) {
                let value = self.expr(token);
                let key = name.take().unwrap_or(value.last_name()).into();
                fields.push(token.at(Kind::Pair(key, Box::new(value))));
            }
        }
        node.record(node.nothing(), fields)
    }

    pub(super) fn with(&mut self, node: Node<'_>) -> Expr {
        let mut fields = vec![node.spread(self.expr(node.tokens().next().unwrap_or(node.absent())))];
        for one in node.children("with_initializer") {
            fields.push(one.pair(one.first().identifier(), self.expr(value_of(one))));
        }
        node.record(node.nothing(), fields)
    }
}

fn values(list: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    list.tokens().filter(|token| is_value(*token))
}

fn sets_property(part: Node<'_>) -> bool {
    part.kind() == "assignment_expression" && part.field("left").kind() == "identifier"
}

fn collection(node: Node<'_>, parts: Vec<Expr>) -> Expr {
    match parts.iter().any(|part| matches!(part.kind, Kind::Pair(..) | Kind::Entry(_))) {
        true => node.record(node.nothing(), parts),
        false => node.list(parts),
    }
}

/// Returns the last type argument, which is the type of a collection's items or of a dictionary's values.
fn item_type(node: Node<'_>, kind: &Expr) -> Expr {
    let Kind::Index(sides) = &kind.kind else { return node.nothing() };
    match &sides[1].kind {
        Kind::List(all) => all.last().map_or_else(|| node.nothing(), copy),
        _ => copy(&sides[1]),
    }
}
