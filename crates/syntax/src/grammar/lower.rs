//! Holds what every lowering does alike: the limit on nesting, operators and loops.

use super::TOO_DEEP;
use super::node::Node;
use crate::{Expr, Kind, MAX_DEPTH};

pub type Fault = Option<(usize, &'static str)>;

#[derive(Default)]
pub struct State {
    pub depth: usize,
    pub fault: Fault,
    pub exits: Exits,
}

/// Counts the `Break`s that leave the nearest loop or switch.
#[derive(Default)]
pub struct Exits {
    pub plain: usize,
    pub with_value: usize,
}

pub trait Lower: Sized {
    fn state(&mut self) -> &mut State;

    /// Lowers a node that exists. Only `expr` calls this.
    fn lower(&mut self, node: Node<'_>) -> Expr;

    /// Runs `work` some `levels` deeper. Every recursion passes through here, and ends if it is too deep.
    fn nested<T>(&mut self, node: Node<'_>, levels: usize, work: impl FnOnce(&mut Self) -> T) -> Option<T> {
        let state = self.state();
        if state.depth + levels > MAX_DEPTH {
            state.fault.get_or_insert((node.range().start, TOO_DEEP));
            return None;
        }
        state.depth += levels;
        let result = work(self);
        self.state().depth -= levels;
        Some(result)
    }

    fn deeper(&mut self, node: Node<'_>, work: impl FnOnce(&mut Self) -> Expr) -> Expr {
        self.nested(node, 1, work).unwrap_or_else(|| node.nothing())
    }

    fn expr(&mut self, node: Node<'_>) -> Expr {
        if node.exists() { self.deeper(node, |this| this.lower(node)) } else { node.nothing() }
    }

    fn field(&mut self, node: Node<'_>, name: &str) -> Expr {
        self.expr(node.field(name))
    }

    fn every<'t>(&mut self, nodes: impl Iterator<Item = Node<'t>>) -> Vec<Expr> {
        nodes.map(|node| self.expr(node)).collect()
    }

    fn all(&mut self, node: Node<'_>) -> Vec<Expr> {
        self.every(node.parts())
    }

    /// Lowers statements. The declarations of one statement are spliced in, and empty statements are dropped.
    fn statements<'t>(&mut self, nodes: impl Iterator<Item = Node<'t>>) -> Vec<Expr> {
        let mut all = Vec::new();
        for node in nodes {
            match self.expr(node) {
                Expr { kind: Kind::Nothing, .. } => {}
                Expr { kind: Kind::Sequence(parts), .. } if node.kind().ends_with("declaration") => {
                    all.extend(parts);
                }
                statement => all.push(statement),
            }
        }
        all
    }

    /// Lowers a binary operation. A chain of `+` is handled in a loop, because it can have thousands of parts.
    fn binary(&mut self, node: Node<'_>) -> Expr {
        let (mut left, mut added) = (node, Vec::new());
        while left.kind() == node.kind() && left.word("operator") == "+" {
            added.push(left.field("right"));
            left = left.field("left");
        }
        if !added.is_empty() {
            added.push(left);
            return node.at(Kind::Join(self.every(added.into_iter().rev())));
        }
        let (left, right) = (self.field(node, "left"), self.field(node, "right"));
        node.operation(node.word("operator"), left, right)
    }

    fn assignment(&mut self, node: Node<'_>) -> Expr {
        let (target, value) = (self.field(node, "left"), self.field(node, "right"));
        node.update(node.word("operator"), target, value)
    }

    fn conditional(&mut self, node: Node<'_>) -> Expr {
        let (condition, then) = (self.field(node, "condition"), self.field(node, "consequence"));
        node.branch(condition, then, self.field(node, "alternative"))
    }

    /// Runs `work` for a loop or a switch. Also returns the `Break`s that leave it.
    fn breakable<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> (T, Exits) {
        let outer = std::mem::take(&mut self.state().exits);
        let result = work(self);
        (result, std::mem::replace(&mut self.state().exits, outer))
    }

    fn leave(&mut self, node: Node<'_>) -> Expr {
        self.state().exits.plain += 1;
        node.at(Kind::Break)
    }

    fn loop_body(&mut self, node: Node<'_>) -> Expr {
        self.breakable(|this| this.field(node, "body")).0
    }

    fn while_loop(&mut self, node: Node<'_>) -> Expr {
        node.repeat(self.field(node, "condition"), self.loop_body(node))
    }

    fn do_loop(&mut self, node: Node<'_>) -> Expr {
        let body = self.loop_body(node);
        let check = node.branch(self.field(node, "condition"), node.nothing(), node.at(Kind::Break));
        node.forever(node.block(vec![body, check]))
    }

    /// Lowers a counting `for`. `head` holds its clauses, and `start` names the field of the first one.
    fn counting_loop(&mut self, node: Node<'_>, head: Node<'_>, start: &'static str) -> Expr {
        let mut parts = self.statements(head.fields(start));
        let condition = head.field("condition");
        let condition = if condition.exists() { self.expr(condition) } else { node.at(Kind::Bool(true)) };
        let mut body = vec![self.loop_body(node)];
        body.extend(self.every(head.fields("update")));
        parts.push(node.repeat(condition, node.block(body)));
        node.block(parts)
    }
}
