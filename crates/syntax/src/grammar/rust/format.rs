//! Fills the holes of Rust's format strings.

use std::collections::HashMap;

use super::Rust;
use crate::grammar::build::copy;
use crate::grammar::node::Node;
use crate::{Expr, Kind};

impl Rust {
    /// Lowers a format string and its arguments to a `Join`.
    pub(super) fn format(&mut self, node: Node<'_>, pieces: &[&[Node<'_>]]) -> Expr {
        let all = pieces.iter().map(|piece| self.keyword_argument(piece).unwrap_or_else(|| node.nothing()));
        let (mut values, mut names) = (Vec::new(), HashMap::new());
        for value in all {
            values.push(match value.kind {
                Kind::Pair(name, value) => {
                    names.insert(name, values.len());
                    *value
                }
                _ => value,
            });
        }
        let Some(Expr { span, kind: Kind::Text(template) }) = values.first_mut().map(take_text) else {
            return node.at(Kind::Join(values));
        };
        let at = |kind| Expr { span, kind };
        let (mut parts, mut text, mut rest, mut next) = (Vec::new(), String::new(), &*template, 1..);
        while let Some((before, tail)) = rest.find(['{', '}']).map(|brace| rest.split_at(brace)) {
            text.push_str(before);
            if tail.starts_with("{{") || tail.starts_with('}') {
                text.push_str(&tail[..1]);
                rest = tail[1..].strip_prefix(&tail[..1]).unwrap_or(&tail[1..]);
                continue;
            }
            let hole;
            (hole, rest) = tail[1..].split_once('}').unwrap_or_default();
            let (name, style) = hole.split_once(':').unwrap_or((hole, ""));
            // A precision of `.*` takes an argument of its own.
            if style.contains(".*") {
                next.next();
            }
            let position = match name.trim() {
                "" => next.next(),
                name => name
                    .parse()
                    .ok()
                    .map(|number: usize| number.saturating_add(1))
                    .or(names.get(name).copied()),
            };
            parts.extend((!text.is_empty()).then(|| at(Kind::Text(std::mem::take(&mut text).into()))));
            parts.push(match position {
                // The first use takes the argument, and leaves a copy for any other.
                Some(position) => values.get_mut(position).map_or(at(Kind::Nothing), |value| {
                    let spare = copy(value);
                    std::mem::replace(value, spare)
                }),
                None => at(Kind::Name(if name == "self" { "this" } else { name.trim() }.into())),
            });
        }
        text.push_str(rest);
        parts.extend((!text.is_empty()).then(|| at(Kind::Text(text.into()))));
        node.at(Kind::Join(parts))
    }

    /// Lowers what a logging macro prints. Fields such as `name = %value` can come before the format string.
    pub(super) fn log_message(&mut self, node: Node<'_>, pieces: &[&[Node<'_>]]) -> Expr {
        let is_template =
            |piece: &&[Node<'_>]| matches!(piece, [one] if one.kind().ends_with("string_literal"));
        let (fields, message) = pieces.split_at(pieces.iter().position(is_template).unwrap_or(pieces.len()));
        let mut whole = self.format(node, message);
        for field in fields {
            let start =
                field.iter().position(|token| matches!(token.kind(), "=" | ":")).map_or(0, |at| at + 1);
            let value = match &field[start..] {
                [sigil, value @ ..] if matches!(sigil.kind(), "%" | "?") => value,
                value => value,
            };
            if let Kind::Join(parts) = &mut whole.kind {
                parts.extend(self.argument(value));
            }
        }
        whole
    }
}

/// Takes a `Text` out of its place. Any other expression stays, and the result is `Nothing`.
fn take_text(value: &mut Expr) -> Expr {
    let nothing = Expr { span: value.span, kind: Kind::Nothing };
    if value.text().is_some() { std::mem::replace(value, nothing) } else { nothing }
}
