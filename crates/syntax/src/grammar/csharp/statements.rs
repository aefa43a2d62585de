//! Lowers the statements of C#.

use super::{CSharp, is_value, value_of};
use crate::grammar::branches::leavable;
use crate::grammar::build::copy;
use crate::grammar::lower::Lower;
use crate::grammar::node::Node;
use crate::{Expr, Kind};

impl CSharp {
    pub(super) fn statement(&mut self, node: Node<'_>) -> Expr {
        match node.kind() {
            "block" => node.block(self.hoisted(node.parts())),
            "local_declaration_statement" => self.expr(node.last()),
            "variable_declaration" => {
                let kind = self.field(node, "type");
                let variable = |one: Node<'_>| {
                    one.declare_typed(
                        one.field("name").name(),
                        copy(&kind),
                        self.typed(one.after("="), &kind),
                    )
                };
                node.one_or_sequence(node.children("variable_declarator").map(variable).collect())
            }
            "local_function_statement" => {
                node.declare_function(self.function(node, node.field("name").identifier()))
            }
            "return_statement" => node.returning(self.result(value_of(node))),
            "yield_statement" if node.has("break") => node.returning(node.nothing()),
            "yield_statement" => node.at(Kind::Yield(Box::new(self.expr(value_of(node))))),
            "break_statement" => self.leave(node),
            "continue_statement" => node.at(Kind::Continue),
            "while_statement" => self.while_loop(node),
            "do_statement" => self.do_loop(node),
            "for_statement" => self.counting_loop(node, node, "initializer"),
            "foreach_statement" => {
                node.each(self.field(node, "left"), self.field(node, "right"), self.loop_body(node))
            }
            "switch_statement" => leavable(self, node, |csharp| csharp.switch_statement(node)),
            "try_statement" => {
                let parts = self.every(node.fields("body").chain(node.children("catch_clause")));
                node.attempt(parts, self.expr(node.child("finally_clause")))
            }
            "catch_declaration" if node.field("name").exists() => {
                node.declare(node.field("name").name(), node.cast(node.nothing(), self.field(node, "type")))
            }
            "catch_clause" | "using_statement" | "fixed_statement" | "lock_statement" | "ERROR" => {
                node.block(self.statements(node.tokens().filter(|token| is_value(*token))))
            }
            _ => node.nothing(),
        }
    }

    /// Lowers statements. Local functions come first, because they can be called before they are declared.
    pub(super) fn hoisted<'t>(&mut self, nodes: impl Iterator<Item = Node<'t>>) -> Vec<Expr> {
        let (functions, rest): (Vec<_>, Vec<_>) =
            nodes.partition(|node| node.kind() == "local_function_statement");
        self.statements(functions.into_iter().chain(rest))
    }
}
