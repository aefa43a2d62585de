//! Lowers the statements of Go.

use super::Go;
use crate::grammar::branches::{Case, Subject, add_case, case_body, chain, chained, leavable, switch};
use crate::grammar::build::copy;
use crate::grammar::lower::Lower;
use crate::grammar::node::Node;
use crate::{Expr, Kind, Operator};

impl Go {
    pub(super) fn statement(&mut self, node: Node<'_>) -> Expr {
        match node.kind() {
            "block" => node.block(self.statements(node.first().parts())),
            "short_var_declaration" | "assignment_statement" | "receive_statement" => self.binding(node),
            "inc_statement" | "dec_statement" => node.step(self.expr(node.first())),
            "send_statement" => {
                let push = node.member(self.field(node, "channel"), "push");
                node.call(push, vec![self.field(node, "value")])
            }
            "if_statement" => self.initialized(node, Self::conditional),
            "for_statement" => self.for_loop(node),
            "expression_switch_statement" => {
                self.initialized(node, |go, node| leavable(go, node, |go| go.value_switch(node)))
            }
            "type_switch_statement" => {
                self.initialized(node, |go, node| leavable(go, node, |go| go.type_switch(node)))
            }
            "select_statement" => leavable(self, node, |go| go.select(node)),
            "return_statement" => node.at(Kind::Return(Box::new(match node.first() {
                values if values.exists() => self.expr(values),
                _ => node.one_or_list(self.results.iter().map(copy).collect()),
            }))),
            "break_statement" => self.leave(node),
            "continue_statement" => node.at(Kind::Continue),
            "labeled_statement" => self.expr(node.part(1)),
            _ => self.declaration(node),
        }
    }

    /// Lowers an `if` or a `switch`, which may start with a statement of its own.
    fn initialized(&mut self, node: Node<'_>, rest: fn(&mut Self, Node<'_>) -> Expr) -> Expr {
        match self.field(node, "initializer") {
            start if start.is_nothing() => rest(self, node),
            start => node.block(vec![start, rest(self, node)]),
        }
    }

    fn binding(&mut self, node: Node<'_>) -> Expr {
        let (left, declares) = (node.field("left"), node.has(":="));
        let targets = if declares { self.variables(left.parts()) } else { self.all(left) };
        let value = self.values(node.field("right"), targets.len());
        match node.one_or_list(targets) {
            target if target.is_nothing() => value,
            target if declares => node.declare(target, value),
            target => node.update(node.word("operator"), target, value),
        }
    }

    /// Lowers the values for `count` targets. A lookup, an assertion or a receive can also say whether it worked.
    pub(super) fn values(&mut self, node: Node<'_>, count: usize) -> Expr {
        let value = self.expr(node);
        let written = if node.kind() == "expression_list" { node.first() } else { node };
        let worked = match &value.kind {
            _ if count != 2 || written.kind() == "call_expression" => return value,
            Kind::Index(sides) if written.kind() == "index_expression" => {
                node.binary(Operator::In, copy(&sides[1]), copy(&sides[0]))
            }
            Kind::Index(_) => node.nothing(),
            Kind::Cast(_) if written.kind() == "type_assertion_expression" => node.nothing(),
            _ => return value,
        };
        node.list(vec![value, worked])
    }

    fn for_loop(&mut self, node: Node<'_>) -> Expr {
        let head = node.first();
        match head.kind() {
            "for_clause" => self.counting_loop(node, head, "initializer"),
            "range_clause" => {
                let target = head.list(self.variables(head.field("left").parts()));
                let items = head.call(head.named("range"), vec![self.field(head, "right")]);
                node.each(target, items, self.loop_body(node))
            }
            "block" => node.forever(self.loop_body(node)),
            _ => node.repeat(self.expr(head), self.loop_body(node)),
        }
    }

    fn value_switch(&mut self, node: Node<'_>) -> Expr {
        let subject = self.field(node, "value");
        let cases = |go: &mut Self| {
            let mut all: Vec<Case> = Vec::new();
            let mut is_open = false;
            for case in node.others() {
                let (tests, statements) = (go.all(case.field("value")), case.child("statement_list"));
                let body = case_body(go, case, statements.parts());
                add_case(&mut all, is_open, Case { tests, body });
                is_open = statements.first().kind() == "fallthrough_statement";
            }
            all
        };
        if subject.is_nothing() {
            return chain(node, chained(self, node, node.others().count(), cases));
        }
        switch(node, subject, cases(self))
    }

    fn type_switch(&mut self, node: Node<'_>) -> Expr {
        let subject = Subject::bound(node, "$subject", self.field(node, "value"));
        let alias = node.one_or_list(self.variables(node.field("alias").parts()));
        let cases = chained(self, node, node.others().count(), |go| {
            node.others().map(|case| go.type_case(case, &subject.value, &alias)).collect()
        });
        node.block(subject.before(chain(node, cases)))
    }

    fn type_case(&mut self, case: Node<'_>, subject: &Expr, alias: &Expr) -> Case {
        let types = self.every(case.fields("type"));
        let value = match &types[..] {
            [kind] if kind.name() != Some("nil") => case.cast(copy(subject), copy(kind)),
            _ => copy(subject),
        };
        let mut body = case_body(self, case, case.child("statement_list").parts());
        if let (Kind::Block(all), false) = (&mut body.kind, alias.is_nothing()) {
            all.insert(0, case.declare(copy(alias), value));
        }
        let test = |kind: Expr| match kind.name() {
            Some("nil") => case.is_null(copy(subject)),
            _ => case.binary(Operator::Is, copy(subject), kind),
        };
        Case { tests: types.into_iter().map(test).collect(), body }
    }

    fn select(&mut self, node: Node<'_>) -> Expr {
        let mut cases = chained(self, node, node.parts().count(), |go| {
            let case = |case: Node<'_>| {
                let statements = case.fields("communication").chain(case.child("statement_list").parts());
                Case { tests: vec![case.nothing()], body: case_body(go, case, statements) }
            };
            node.parts().map(case).collect()
        });
        // One of the cases always runs.
        if let [_, .., last] = &mut cases[..] {
            last.tests.clear();
        }
        chain(node, cases)
    }
}
