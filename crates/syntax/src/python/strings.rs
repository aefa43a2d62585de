//! Lowers strings with interpolated values, and the types that are written as strings.

use mcpwarrant_model::Span;
use ruff_python_ast::{self as ast, Expr as Node, FStringPart, InterpolatedStringElement};

use super::{Lowerer, after, span};
use crate::nodes::{at, member, name};
use crate::{Expr, Kind, Operator};

/// A type in a string is only read if it has at most this many dots.
const MAX_DOTS: usize = 8;

pub(super) enum Part<'a> {
    Fixed(Span, &'a str),
    Hole(&'a ast::InterpolatedElement),
}

/// Returns the parts of an f-string or a t-string, together with those of the strings beside it.
pub(super) fn interpolated_parts(node: &Node) -> Vec<Part<'_>> {
    let mut parts = Vec::new();
    match node {
        Node::FString(string) => {
            for piece in &string.value {
                match piece {
                    FStringPart::Literal(literal) => parts.push(Part::Fixed(span(literal), &literal.value)),
                    FStringPart::FString(inner) => parts.extend(inner.elements.iter().map(part)),
                }
            }
        }
        Node::TString(string) => parts.extend(string.value.elements().map(part)),
        _ => {}
    }
    parts
}

fn part(element: &InterpolatedStringElement) -> Part<'_> {
    match element {
        InterpolatedStringElement::Literal(literal) => Part::Fixed(span(literal), &literal.value),
        InterpolatedStringElement::Interpolation(hole) => Part::Hole(hole),
    }
}

impl<'a> Lowerer<'a> {
    pub(super) fn interpolated(&mut self, parts: Vec<Part<'a>>) -> Kind {
        let fixed = parts.iter().map(|part| if let Part::Fixed(_, text) = part { Some(*text) } else { None });
        if fixed.clone().all(|text| text.is_some()) {
            return Kind::Text(fixed.flatten().collect());
        }
        let piece = |piece: &Part<'a>| match *piece {
            Part::Fixed(here, text) => at(here, Kind::Text(text.into())),
            Part::Hole(hole) => {
                let value = self.expr(&hole.expression);
                let Some(format) = hole.format_spec.as_deref() else { return value };
                let (here, parts) = (span(format), format.elements.iter().map(part).collect());
                after(self.nested(here, |this| at(here, this.interpolated(parts))), value)
            }
        };
        Kind::Join(parts.iter().map(piece).collect())
    }

    pub(super) fn annotation(&mut self, parent: Span, node: Option<&'a Node>) -> Expr {
        let mut annotation = self.maybe(parent, node);
        unquote(&mut annotation);
        annotation
    }
}

/// Replaces each string that stands for a type, such as `"Foo | None"`, with the name in it.
fn unquote(annotation: &mut Expr) {
    match &mut annotation.kind {
        Kind::Text(text) => {
            if let Some(named) = quoted_name(annotation.span, text) {
                *annotation = named;
            }
        }
        Kind::Index(sides) => match (sides[0].last_name() == "Annotated", &mut **sides) {
            (_, [owner, _]) if owner.last_name() == "Literal" => {}
            (true, [_, Expr { kind: Kind::List(all), .. }]) => all.iter_mut().take(1).for_each(unquote),
            (_, [_, arguments]) => unquote(arguments),
        },
        Kind::Binary(Operator::Bar, sides) => sides.iter_mut().for_each(unquote),
        Kind::List(all) => all.iter_mut().for_each(unquote),
        _ => {}
    }
}

fn quoted_name(here: Span, text: &str) -> Option<Expr> {
    let mut choices = text.split('|').map(str::trim).filter(|choice| *choice != "None");
    let mut words = choices.next().filter(|_| choices.next().is_none())?.split('.');
    let is_name = |word: &str| !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || c == '_');
    if !words.clone().all(is_name) || words.clone().count() > MAX_DOTS + 1 {
        return None;
    }
    let first = name(here, words.next()?);
    Some(words.fold(first, |owner, word| member(here, owner, word)))
}
