//! Lowers the statements and patterns of Java.

use super::Java;
use crate::grammar::branches::{
    Case, Subject, add_case, case_body, chain, chained, leavable, leave_with, switch,
};
use crate::grammar::build::copy;
use crate::grammar::lower::Lower;
use crate::grammar::node::Node;
use crate::{Expr, Kind, Operator};

impl Java {
    pub(super) fn statement(&mut self, node: Node<'_>) -> Expr {
        match node.kind() {
            "block" | "constructor_body" => node.block(self.statements(node.parts())),
            "local_variable_declaration" => {
                let kind = self.field(node, "type");
                let variable = |one: Node<'_>| {
                    one.declare_typed(
                        one.field("name").name(),
                        declared_type(one, &kind),
                        self.field(one, "value"),
                    )
                };
                node.one_or_sequence(node.fields("declarator").map(variable).collect())
            }
            "resource" if node.field("value").exists() => node.declare_typed(
                node.field("name").name(),
                self.field(node, "type"),
                self.field(node, "value"),
            ),
            "explicit_constructor_invocation" => {
                node.delegate(node.word("constructor"), self.all(node.field("arguments")))
            }
            "return_statement" => node.returning(self.expr(node.first())),
            "throw_statement" => node.throw(self.expr(node.first())),
            "break_statement" => self.leave(node),
            "continue_statement" => node.at(Kind::Continue),
            "yield_statement" => {
                let value = self.expr(node.first());
                leave_with(self, node, value)
            }
            "while_statement" => self.while_loop(node),
            "do_statement" => self.do_loop(node),
            "for_statement" => self.counting_loop(node, node, "init"),
            "enhanced_for_statement" => {
                node.each(node.field("name").name(), self.field(node, "value"), self.loop_body(node))
            }
            "switch_expression" => leavable(self, node, |java| java.switch(node)),
            "try_statement" | "try_with_resources_statement" => self.attempt(node),
            "catch_clause" => {
                let parameter = node.first();
                let kind = self.expr(parameter.child("catch_type").first());
                let error =
                    parameter.declare(parameter.field("name").name(), node.cast(node.nothing(), kind));
                node.block(vec![error, self.field(node, "body")])
            }
            "labeled_statement" if node.part(1).kind() == "block" => {
                leavable(self, node, |java| java.expr(node.part(1)))
            }
            "labeled_statement" => self.expr(node.part(1)),
            // Assertions are off unless the launcher turns them on, so they check nothing.
            "synchronized_statement" | "assert_statement" | "ERROR" => {
                node.sequence(self.statements(node.parts()))
            }
            _ => self.declaration(node),
        }
    }

    fn attempt(&mut self, node: Node<'_>) -> Expr {
        let (mut resources, mut body) =
            (self.statements(node.field("resources").parts()), self.field(node, "body"));
        if !resources.is_empty() {
            resources.push(body);
            body = node.block(resources);
        }
        let mut parts = vec![body];
        parts.extend(self.every(node.children("catch_clause")));
        node.attempt(parts, self.expr(node.child("finally_clause")))
    }

    fn switch(&mut self, node: Node<'_>) -> Expr {
        let (value, groups) = (self.field(node, "condition"), node.field("body"));
        let mut labels = groups.parts().flat_map(|group| group.children("switch_label"));
        if !labels.any(|label| label.has("pattern") || label.has("guard")) {
            return switch(node, value, self.cases(groups, None));
        }
        let subject = Subject::new(node, "$subject", value);
        let cases =
            chained(self, node, groups.parts().count(), |java| java.cases(groups, Some(&subject.value)));
        node.block(subject.before(chain(node, cases)))
    }

    /// Lowers the cases of a switch. With a `subject` their tests are conditions, and otherwise they are labels.
    fn cases(&mut self, groups: Node<'_>, subject: Option<&Expr>) -> Vec<Case> {
        let (mut cases, mut is_open) = (Vec::new(), false);
        for group in groups.parts() {
            let labels = || group.children("switch_label");
            let mut tests = Vec::new();
            if !labels().any(|label| label.tokens().any(|token| token.source() == "default")) {
                labels().for_each(|label| self.label(label, subject, &mut tests));
            }
            let body = case_body(self, group, group.parts().filter(|part| part.kind() != "switch_label"));
            add_case(&mut cases, is_open, Case { tests, body });
            is_open = group.last().kind() == "switch_label";
        }
        cases
    }

    fn label(&mut self, label: Node<'_>, subject: Option<&Expr>, tests: &mut Vec<Expr>) {
        let Some(subject) = subject else { return tests.extend(self.all(label)) };
        let test = |part: Node<'_>| match part.kind() {
            "guard" => None,
            "pattern" => Some(self.pattern(part.first(), subject)),
            _ => Some(part.binary(Operator::Equal, copy(subject), self.expr(part))),
        };
        let test = label.joined(Operator::Or, label.parts().filter_map(test).collect());
        let guard = self.every(label.children("guard"));
        tests.push(label.joined(Operator::And, [test].into_iter().chain(guard).collect()));
    }

    pub(super) fn instance_test(&mut self, node: Node<'_>) -> Expr {
        let (value, pattern, name) = (self.field(node, "left"), node.field("pattern"), node.field("name"));
        if !pattern.exists() && !name.exists() {
            return node.binary(Operator::Is, value, self.field(node, "right"));
        }
        let subject = Subject::new(node, "$v", value);
        let test = match pattern.exists() {
            true => self.pattern(pattern, &subject.value),
            false => node.type_test(&subject.value, self.field(node, "right"), name),
        };
        node.one_or_sequence(subject.before(test))
    }

    fn pattern(&mut self, node: Node<'_>, subject: &Expr) -> Expr {
        self.deeper(node, |java| match (node.kind(), java.expr(node.first())) {
            ("record_pattern", kind) => {
                let mut tests = vec![node.binary(Operator::Is, copy(subject), kind)];
                for (position, part) in node.last().parts().enumerate() {
                    tests.push(java.pattern(part, &part.item(copy(subject), position)));
                }
                node.joined(Operator::And, tests)
            }
            (_, kind) if kind.is_nothing() || !node.part(1).exists() => node
                .sequence(vec![node.declare(node.last().name(), copy(subject)), node.at(Kind::Bool(true))]),
            (_, kind) => node.type_test(subject, kind, node.last()),
        })
    }
}

/// Returns the type of one variable in a declaration. Brackets after its name make it an array.
pub(super) fn declared_type(variable: Node<'_>, kind: &Expr) -> Expr {
    if variable.field("dimensions").exists() { variable.array_of(copy(kind)) } else { copy(kind) }
}
