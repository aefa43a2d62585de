//! Builds a `Switch` or a chain of `If` from the cases of a switch or a match.

use super::build::copy;
use super::lower::{Exits, Lower};
use super::node::Node;
use crate::{Expr, Kind, Operator};

/// The longest chain of `If`. A longer one is split in halves, either of which may run.
const MAX_CHAIN: usize = 96;

/// The variable that carries a value out of a loop or a switch.
const RESULT: &str = "$result";

/// A case. Its tests are labels or conditions, any of which selects it. The default has none.
pub struct Case {
    pub tests: Vec<Expr>,
    pub body: Expr,
}

/// A value that is tested several times.
pub struct Subject {
    /// An expression that can be copied for each test.
    pub value: Expr,
    binding: Option<Expr>,
}

impl Subject {
    /// Binds `value` to `name`. A variable or a field is used as it is, so that the tests narrow it.
    pub fn new(node: Node<'_>, name: &str, value: Expr) -> Self {
        let mut root = &value;
        while let Kind::Member(owner, _) = &root.kind {
            root = owner;
        }
        if root.name().is_some() && !copy(&value).is_nothing() {
            return Self { value, binding: None };
        }
        Self::bound(node, name, value)
    }

    pub fn bound(node: Node<'_>, name: &str, value: Expr) -> Self {
        Self { value: node.named(name), binding: Some(node.declare(node.named(name), value)) }
    }

    /// Returns the binding, if there is one, and then `rest`.
    pub fn before(self, rest: Expr) -> Vec<Expr> {
        self.binding.into_iter().chain([rest]).collect()
    }
}

/// Lowers the `count` cases of a chain as deep as the chain will nest them.
pub fn chained<L: Lower>(
    lower: &mut L,
    node: Node<'_>,
    count: usize,
    cases: impl FnOnce(&mut L) -> Vec<Case>,
) -> Vec<Case> {
    lower.nested(node, count.min(MAX_CHAIN), cases).unwrap_or_default()
}

/// Adds a case. If the one before it is `is_open`, which means that it has no statements, the two are merged.
pub fn add_case(cases: &mut Vec<Case>, is_open: bool, mut case: Case) {
    if let Some(mut before) = cases.pop_if(|_| is_open) {
        if before.tests.is_empty() || case.tests.is_empty() {
            before.tests.clear();
        } else {
            before.tests.append(&mut case.tests);
        }
        case.tests = before.tests;
    }
    cases.push(case);
}

pub fn switch(node: Node<'_>, subject: Expr, cases: Vec<Case>) -> Expr {
    let cases = cases.into_iter().flat_map(|Case { tests, body }| {
        let span = tests.first().map_or(body.span, |label| label.span);
        [Expr { span, kind: Kind::List(tests) }, body]
    });
    node.at(Kind::Switch([subject].into_iter().chain(cases).collect()))
}

pub fn chain(node: Node<'_>, mut cases: Vec<Case>) -> Expr {
    let default = cases.iter().position(|case| case.tests.is_empty()).map(|at| cases.remove(at).body);
    chain_to(node, cases, default.unwrap_or_else(|| node.nothing()))
}

fn chain_to(node: Node<'_>, mut cases: Vec<Case>, default: Expr) -> Expr {
    if cases.len() > MAX_CHAIN {
        let rest = cases.split_off(cases.len() / 2);
        let first = chain_to(node, cases, node.nothing());
        return node.branch(node.nothing(), first, chain_to(node, rest, default));
    }
    let link = |rest, case: Case| node.branch(node.joined(Operator::Or, case.tests), case.body, rest);
    cases.into_iter().rev().fold(default, link)
}

/// Returns a `Break` that gives its loop or switch a value.
pub fn leave_with(lower: &mut impl Lower, node: Node<'_>, value: Expr) -> Expr {
    lower.state().exits.with_value += 1;
    node.sequence(vec![node.assign(node.named(RESULT), value), node.at(Kind::Break)])
}

/// Returns `whole` with the value that `leave_with` gives it.
pub fn with_result(node: Node<'_>, whole: Expr) -> Expr {
    node.block(vec![node.declare(node.named(RESULT), node.nothing()), whole, node.named(RESULT)])
}

/// Lowers the body of a case without the `break` or `yield` that it ends with.
pub fn case_body<'t>(lower: &mut impl Lower, node: Node<'t>, all: impl Iterator<Item = Node<'t>>) -> Expr {
    let mut body = node.block(lower.statements(all));
    drop_last_break(&mut body, &mut lower.state().exits);
    body
}

fn drop_last_break(expr: &mut Expr, exits: &mut Exits) {
    match &mut expr.kind {
        Kind::Block(all) => match all.pop_if(|last| matches!(last.kind, Kind::Break)) {
            Some(_) => exits.plain = exits.plain.saturating_sub(1),
            None => all.last_mut().into_iter().for_each(|last| drop_last_break(last, exits)),
        },
        Kind::Sequence(all) => {
            if let [first, Expr { kind: Kind::Break, .. }] = &mut all[..]
                && let Kind::Assign { sides, .. } = &mut first.kind
            {
                *expr = std::mem::replace(&mut sides[1], Expr { span: expr.span, kind: Kind::Nothing });
                exits.with_value = exits.with_value.saturating_sub(1);
            }
        }
        _ => {}
    }
}

/// Lowers a statement that a `break` can leave. If one does, the statement becomes the only case of a `Switch`.
pub fn leavable<L: Lower>(lower: &mut L, node: Node<'_>, whole: impl FnOnce(&mut L) -> Expr) -> Expr {
    let (mut whole, exits) = lower.breakable(whole);
    if exits.with_value > 0 {
        whole = node.assign(node.named(RESULT), whole);
    }
    if exits.plain + exits.with_value > 0 && !matches!(whole.kind, Kind::Switch(_)) {
        whole = switch(node, node.nothing(), vec![Case { tests: Vec::new(), body: whole }]);
    }
    if exits.with_value > 0 { with_result(node, whole) } else { whole }
}
