//! Lowers the patterns and switches of C#.

use super::{CSharp, value_of};
use crate::grammar::branches::{Case, Subject, add_case, case_body, chain, chained, switch};
use crate::grammar::build::copy;
use crate::grammar::lower::Lower;
use crate::grammar::node::Node;
use crate::{Expr, Kind, Operator};

impl CSharp {
    pub(super) fn is_pattern(&mut self, node: Node<'_>) -> Expr {
        let (value, pattern) = (self.field(node, "expression"), node.field("pattern"));
        if pattern.kind() == "constant_pattern" {
            return node.binary(Operator::Equal, value, self.expr(pattern.first()));
        }
        let subject = Subject::new(node, "$v", value);
        let test = self.pattern(pattern, &subject.value);
        node.one_or_sequence(subject.before(test))
    }

    /// Returns the condition under which `subject` fits a pattern. It also declares the names of the pattern.
    fn pattern(&mut self, node: Node<'_>, subject: &Expr) -> Expr {
        self.deeper(node, |csharp| match node.kind() {
            "discard" => node.at(Kind::Bool(true)),
            "parenthesized_pattern" => csharp.pattern(node.first(), subject),
            "negated_pattern" => node.not(csharp.pattern(node.first(), subject)),
            "or_pattern" => {
                let all = alternatives(node).into_iter().map(|one| csharp.pattern(one, subject));
                node.joined(Operator::Or, all.collect())
            }
            "and_pattern" => {
                node.joined(Operator::And, node.parts().map(|one| csharp.pattern(one, subject)).collect())
            }
            "relational_pattern" => {
                let sign = node.tokens().next().map_or("", Node::kind);
                node.operation(sign, copy(subject), csharp.expr(node.first()))
            }
            "type_pattern" | "declaration_pattern" if node.word("type") != "var" => {
                node.type_test(subject, csharp.field(node, "type"), node.field("name"))
            }
            "var_pattern" | "declaration_pattern" => {
                let binding = node.declare(csharp.expr(node.last()), copy(subject));
                node.sequence(vec![binding, node.at(Kind::Bool(true))])
            }
            "recursive_pattern" | "list_pattern" => csharp.compound_pattern(node, subject),
            "slice_pattern" if node.first().exists() => csharp.pattern(node.first(), subject),
            "slice_pattern" => node.at(Kind::Bool(true)),
            "constant_pattern" => node.binary(Operator::Equal, copy(subject), csharp.expr(node.first())),
            _ => node.binary(Operator::Equal, copy(subject), csharp.expr(node)),
        })
    }

    fn compound_pattern(&mut self, node: Node<'_>, subject: &Expr) -> Expr {
        let (name, kind) = (node.field("name"), self.field(node, "type"));
        let mut tests = vec![match kind.is_nothing() {
            true => {
                let binding = name.exists().then(|| node.declare(name.name(), copy(subject)));
                let test = node.not(node.is_null(copy(subject)));
                node.one_or_sequence(binding.into_iter().chain([test]).collect())
            }
            false => node.type_test(subject, kind, name),
        }];
        let positional = node.child("positional_pattern_clause").parts().map(Node::last);
        let is_list = node.kind() == "list_pattern";
        for (position, part) in positional.chain(node.others().filter(|_| is_list)).enumerate() {
            let item = if part.kind() == "slice_pattern" {
                copy(subject)
            } else {
                part.item(copy(subject), position)
            };
            tests.push(self.pattern(part, &item));
        }
        for part in node.child("property_pattern_clause").parts() {
            let path = part.first().source().split('.').take(MAX_PROPERTY_PATH);
            let property = path.fold(copy(subject), |owner, name| part.member(owner, name.trim()));
            tests.push(self.pattern(part.last(), &property));
        }
        // The length of a list is tested too.
        tests.extend(is_list.then(|| node.nothing()));
        node.joined(Operator::And, tests)
    }

    pub(super) fn switch_expression(&mut self, node: Node<'_>) -> Expr {
        let value = self.expr(node.tokens().next().unwrap_or(node.absent()));
        self.choice(node, value, &node.children("switch_expression_arm").collect::<Vec<_>>())
    }

    pub(super) fn switch_statement(&mut self, node: Node<'_>) -> Expr {
        let value = self.field(node, "value");
        self.choice(node, value, &node.field("body").parts().collect::<Vec<_>>())
    }

    fn choice(&mut self, node: Node<'_>, value: Expr, arms: &[Node<'_>]) -> Expr {
        let is_label = |one: Node<'_>| one.kind() == "constant_pattern" || !one.kind().ends_with("_pattern");
        let is_plain = |arm: &Node<'_>| {
            !arm.has("when_clause") && alternatives(pattern_of(*arm)).into_iter().all(is_label)
        };
        if arms.iter().all(is_plain) {
            return switch(node, value, self.cases(arms, None));
        }
        let subject = Subject::new(node, "$subject", value);
        let cases = chained(self, node, arms.len(), |csharp| csharp.cases(arms, Some(&subject.value)));
        node.block(subject.before(chain(node, cases)))
    }

    /// Lowers the arms of a switch. With a `subject` their tests are conditions, and otherwise they are labels.
    fn cases(&mut self, arms: &[Node<'_>], subject: Option<&Expr>) -> Vec<Case> {
        let (mut cases, mut is_open) = (Vec::new(), false);
        for &arm in arms {
            let (pattern, guard) = (pattern_of(arm), arm.child("when_clause"));
            let tests = match subject {
                _ if matches!(pattern.kind(), "" | "discard") && !guard.exists() => Vec::new(),
                Some(subject) => {
                    let mut tests = vec![self.pattern(pattern, subject)];
                    tests.extend(guard.exists().then(|| self.expr(guard)));
                    vec![arm.joined(Operator::And, tests)]
                }
                None => {
                    let label = |one: Node<'_>| match one.kind() {
                        "constant_pattern" => self.expr(one.first()),
                        _ => self.expr(one),
                    };
                    alternatives(pattern).into_iter().map(label).collect()
                }
            };
            let statements = arm.tokens().skip_while(|token| token.kind() != ":").skip(1);
            let body = if arm.has(":") { case_body(self, arm, statements) } else { self.expr(value_of(arm)) };
            add_case(&mut cases, is_open, Case { tests, body });
            is_open = arm.has(":") && !arm.after(":").exists();
        }
        cases
    }
}

/// The most names of a pattern such as `{ A.B.C: 1 }`.
const MAX_PROPERTY_PATH: usize = 16;

/// Returns the pattern of an arm or a section. The default has none.
fn pattern_of(arm: Node<'_>) -> Node<'_> {
    if arm.has("default") { arm.absent() } else { arm.first() }
}

/// Returns each side of `a or b or c`. Any other pattern is its only alternative.
fn alternatives(pattern: Node<'_>) -> Vec<Node<'_>> {
    let (mut all, mut rest) = (Vec::new(), vec![pattern]);
    while let Some(node) = rest.pop() {
        if node.kind() == "or_pattern" { rest.extend(node.parts()) } else { all.push(node) }
    }
    all.reverse();
    all
}
