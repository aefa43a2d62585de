//! Builds the nodes that the lowerings of JavaScript and Python share.

use mcpwarrant_model::Span;

use crate::{Expr, Kind, MAX_DEPTH, Operator, Parsed, Slot};

pub const BROKEN: &str = "does not parse";
pub const TOO_DEEP: &str = "is nested too deeply";
/// A longer chain of `and` or `or` is split in halves, so that it stays shallow.
const MAX_CHAIN: usize = 16;

/// Counts how deep a lowering is, and remembers where it first had to stop.
#[derive(Default)]
pub struct Depth {
    levels: usize,
    pub fault: Option<(usize, &'static str)>,
}

impl Depth {
    /// Goes one level down. Returns `false`, and stays where it is, if that would be too deep.
    pub fn enter(&mut self, span: Span) -> bool {
        if self.levels >= MAX_DEPTH {
            self.fault.get_or_insert((span.start(), TOO_DEEP));
            return false;
        }
        self.levels += 1;
        true
    }

    pub fn leave(&mut self) {
        self.levels -= 1;
    }
}

/// Returns the result for a file of which nothing was read.
pub fn unread(offset: usize, reason: &'static str) -> Parsed {
    Parsed { root: at(Span::default(), Kind::Sequence(Vec::new())), fault: Some((offset, reason)) }
}

pub fn at(span: Span, kind: Kind) -> Expr {
    Expr { span, kind }
}

pub fn nothing(span: Span) -> Expr {
    at(span, Kind::Nothing)
}

pub fn name(span: Span, name: &str) -> Expr {
    at(span, Kind::Name(name.into()))
}

pub fn member(span: Span, owner: Expr, name: &str) -> Expr {
    at(span, Kind::Member(Box::new(owner), name.into()))
}

pub fn import(span: Span, module: &str) -> Expr {
    at(span, Kind::Import(module.into()))
}

pub fn assign(span: Span, target: Expr, value: Expr, declares: bool) -> Expr {
    at(span, Kind::Assign { sides: Box::new([target, value]), declares })
}

pub fn spread(span: Span, value: Expr) -> Expr {
    at(span, Kind::Spread(Box::new(value)))
}

pub fn binary(operator: Operator, left: Expr, right: Expr) -> Kind {
    Kind::Binary(operator, Box::new([left, right]))
}

pub fn not(span: Span, kind: Kind) -> Kind {
    Kind::Not(Box::new(at(span, kind)))
}

pub fn slot(target: Expr, annotation: Expr, value: Expr) -> Slot {
    Slot { target, annotation, value, decorators: Vec::new(), is_static: false }
}

/// Returns the only one of `all`, or else their `Sequence`.
pub fn sequence(span: Span, all: Vec<Expr>) -> Expr {
    match <[Expr; 1]>::try_from(all) {
        Ok([only]) => only,
        Err(all) => at(span, Kind::Sequence(all)),
    }
}

/// Lowers `-operand`, `+operand` or `~operand`.
pub fn signed(span: Span, operand: Expr, is_minus: bool) -> Kind {
    match operand.kind {
        Kind::Number(value) => Kind::Number(value.filter(|_| is_minus).and_then(i32::checked_neg)),
        _ => Kind::Sequence(vec![operand, at(span, Kind::Number(None))]),
    }
}

/// Joins `operands` with an operator for which their grouping does not matter.
pub fn chain(operator: Operator, mut operands: Vec<Expr>) -> Expr {
    let join = |left: Expr, right: Expr| {
        at((left.span.start()..right.span.end()).into(), binary(operator, left, right))
    };
    if operands.len() > MAX_CHAIN {
        let later = operands.split_off(operands.len() / 2);
        return join(chain(operator, operands), chain(operator, later));
    }
    operands.into_iter().reduce(join).unwrap_or(nothing(Span::default()))
}

/// Repeats an expression that is needed twice. A part that could have an effect becomes `Nothing`.
pub fn repeat(expr: &Expr) -> Expr {
    let kind = match &expr.kind {
        Kind::Null => Kind::Null,
        Kind::Name(name) => Kind::Name(name.clone()),
        Kind::Text(text) => Kind::Text(text.clone()),
        Kind::Number(value) => Kind::Number(*value),
        Kind::Bool(value) => Kind::Bool(*value),
        Kind::Member(owner, name) => Kind::Member(Box::new(repeat(owner)), name.clone()),
        Kind::Index(sides) => Kind::Index(Box::new(sides.each_ref().map(repeat))),
        _ => Kind::Nothing,
    };
    at(expr.span, kind)
}
