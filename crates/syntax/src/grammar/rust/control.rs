//! Lowers the blocks, branches and loops of Rust.

use super::Rust;
use super::items::{attributed, is_item};
use super::patterns::{alternatives, is_constant};
use crate::grammar::branches::{Case, Subject, chain, chained, leavable, leave_with, switch, with_result};
use crate::grammar::build::copy;
use crate::grammar::lower::Lower;
use crate::grammar::node::Node;
use crate::{Expr, Kind, Operator};

impl Rust {
    pub(super) fn control(&mut self, node: Node<'_>) -> Expr {
        match node.kind() {
            "block" if node.first().kind() == "label" => leavable(self, node, |rust| rust.block(node)),
            "block" => self.block(node),
            "let_declaration" => self.binding(node),
            "let_condition" => self.let_condition(node),
            "let_chain" => node.joined(Operator::And, self.all(node)),
            "if_expression" => scoped(node, self.conditional(node)),
            "while_expression" => scoped(node, self.while_loop(node)),
            "match_expression" => self.matching(node),
            "for_expression" => {
                let (target, items) = (self.target(node.field("pattern")), self.field(node, "value"));
                node.each(target, items, self.loop_body(node))
            }
            "loop_expression" => match self.breakable(|rust| rust.field(node, "body")) {
                (body, exits) if exits.with_value == 0 => node.forever(body),
                (body, _) => with_result(node, node.forever(body)),
            },
            "break_expression" => match node.parts().find(|part| part.kind() != "label") {
                Some(value) => {
                    let value = self.expr(value);
                    leave_with(self, node, value)
                }
                None => self.leave(node),
            },
            "continue_expression" => node.at(Kind::Continue),
            "return_expression" => node.returning(self.expr(node.first())),
            "yield_expression" => node.at(Kind::Yield(Box::new(self.expr(node.first())))),
            "ERROR" => node.sequence(self.all(node)),
            _ => node.nothing(),
        }
    }

    /// Lowers the body of a function or a closure.
    pub(super) fn body(&mut self, node: Node<'_>) -> Expr {
        let mut body = self.loop_body(node);
        return_value(&mut body);
        body
    }

    fn block(&mut self, node: Node<'_>) -> Expr {
        // Items are visible in the whole block, so they come first.
        let (mut all, mut statements, mut has_tail) = (Vec::new(), Vec::new(), false);
        for (part, attributes) in attributed(node) {
            if is_item(part) {
                self.nested(part, 2, |rust| rust.item(part, &attributes, &mut all));
            } else if part.kind() == "empty_statement" {
                has_tail = false;
            } else if part.kind() != "label" {
                has_tail = !part.source().ends_with(';');
                statements.push(self.expr(part));
            }
        }
        all.append(&mut statements);
        if !has_tail && all.last().is_some_and(has_value) {
            all.push(node.nothing());
        }
        node.block(all)
    }

    fn binding(&mut self, node: Node<'_>) -> Expr {
        if node.field("alternative").exists() {
            return node.branch(self.let_condition(node), node.nothing(), self.field(node, "alternative"));
        }
        let (target, kind) = (self.target(node.field("pattern")), self.field(node, "type"));
        let target = if target.is_nothing() { node.named("_") } else { target };
        node.declare_typed(target, kind, self.field(node, "value"))
    }

    fn let_condition(&mut self, node: Node<'_>) -> Expr {
        let (pattern, subject) = (node.field("pattern"), node.named("$v"));
        let value = node.cast(self.field(node, "value"), self.field(node, "type"));
        let mut parts = vec![node.declare(copy(&subject), value)];
        parts.extend(self.bind(pattern, &subject));
        parts.push(self.test(pattern, &subject).unwrap_or_else(|| node.at(Kind::Bool(true))));
        node.sequence(parts)
    }

    fn matching(&mut self, node: Node<'_>) -> Expr {
        let (value, arms) = (self.field(node, "value"), node.field("body"));
        let count = arms.parts().count();
        let is_plain = |(position, arm): (usize, Node<'_>)| {
            let (head, pattern) = (arm.field("pattern"), pattern_of(arm));
            let takes_rest = position + 1 == count && matches!(pattern.kind(), "_" | "identifier");
            !head.field("condition").exists()
                && ((takes_rest && pattern.source() != "None")
                    || alternatives(pattern).into_iter().all(is_constant))
        };
        // A `Break` would leave a `Switch`, but in Rust it leaves the loop around the match.
        if !arms.parts().enumerate().all(is_plain) || breaks(arms) {
            let subject = Subject::new(node, "$subject", value);
            let cases = chained(self, node, count, |rust| {
                let arm = |(position, arm)| rust.arm(arm, &subject.value, position + 1 == count);
                arms.parts().enumerate().map(arm).collect()
            });
            return node.block(subject.before(chain(node, cases)));
        }
        let rest = pattern_of(arms.last());
        if rest.kind() != "identifier" || is_constant(rest) {
            let cases = arms.parts().map(|arm| self.labelled_arm(arm, &value)).collect();
            return switch(node, value, cases);
        }
        let subject = Subject::new(node, "$subject", value);
        let cases = arms.parts().map(|arm| self.labelled_arm(arm, &subject.value)).collect();
        let whole = switch(node, copy(&subject.value), cases);
        node.block(subject.before(whole))
    }

    fn labelled_arm(&mut self, arm: Node<'_>, subject: &Expr) -> Case {
        let pattern = pattern_of(arm);
        let tests = self.every(alternatives(pattern).into_iter().filter(|label| is_constant(*label)));
        let binding = self.bind(pattern, subject);
        Case { tests, body: after(arm, binding, self.field(arm, "value")) }
    }

    fn arm(&mut self, arm: Node<'_>, subject: &Expr, is_last: bool) -> Case {
        let (pattern, guard) = (pattern_of(arm), arm.field("pattern").field("condition"));
        let (binding, test) = (self.bind(pattern, subject), self.test(pattern, subject));
        let body = self.field(arm, "value");
        if !guard.exists() {
            // A match covers every value, so its last arm needs no test.
            let test = (!is_last).then(|| test.unwrap_or_else(|| arm.at(Kind::Bool(true))));
            return Case { tests: test.into_iter().collect(), body: after(arm, binding, body) };
        }
        let test = arm.joined(Operator::And, test.into_iter().chain([self.expr(guard)]).collect());
        Case { tests: vec![arm.one_or_sequence(binding.into_iter().chain([test]).collect())], body }
    }
}

pub(super) fn pattern_of(arm: Node<'_>) -> Node<'_> {
    arm.field("pattern").tokens().next().unwrap_or(arm.absent())
}

/// Returns whether a `break` in `node` leaves it.
fn breaks(node: Node<'_>) -> bool {
    let mut rest = vec![node];
    while let Some(node) = rest.pop() {
        match node.kind() {
            "break_expression" => return true,
            "loop_expression" | "while_expression" | "for_expression" | "closure_expression"
            | "token_tree" => {}
            _ => rest.extend(node.parts()),
        }
    }
    false
}

fn after(node: Node<'_>, binding: Option<Expr>, body: Expr) -> Expr {
    match binding {
        Some(binding) => node.block(vec![binding, body]),
        None => body,
    }
}

/// Ends the names that the condition of an `if` or a `while` declares.
fn scoped(node: Node<'_>, whole: Expr) -> Expr {
    if node.field("condition").kind().starts_with("let_") { node.block(vec![whole]) } else { whole }
}

fn has_value(expr: &Expr) -> bool {
    use Kind::{Assign, Break, Continue, Loop, Nothing, Return, Throw};
    !matches!(expr.kind, Nothing | Return(_) | Throw(_) | Break | Continue | Loop(_) | Assign { .. })
}

/// Turns the value of `expr` into a `Return`, in each of its branches.
fn return_value(expr: &mut Expr) {
    let has_value = has_value(expr);
    match &mut expr.kind {
        Kind::Block(all) => {
            let has_tail = all.pop_if(|last| last.is_nothing()).is_none();
            all.last_mut().filter(|_| has_tail).into_iter().for_each(return_value);
        }
        Kind::If(parts) => parts[1..].iter_mut().for_each(return_value),
        Kind::Switch(parts) => parts.iter_mut().skip(2).step_by(2).for_each(return_value),
        kind if has_value => {
            let value = Expr { span: expr.span, kind: std::mem::replace(kind, Kind::Nothing) };
            *kind = Kind::Return(Box::new(value));
        }
        _ => {}
    }
}
