//! Lowers the interpolated and raw strings of C#.

use super::{CSharp, is_value};
use crate::grammar::literals::{dedented, indent_of, unescaped};
use crate::grammar::lower::Lower;
use crate::grammar::node::Node;
use crate::{Expr, Kind};

impl CSharp {
    pub(super) fn string(&mut self, node: Node<'_>) -> Expr {
        let (written, start) = (node.source(), node.range().start);
        let (prefix, rest) = written.split_at(written.find('"').unwrap_or(0));
        let is_verbatim = prefix.contains('@');
        let is_raw = !is_verbatim && rest.starts_with("\"\"\"");
        let quotes = if is_raw { rest.len() - rest.trim_start_matches('"').len() } else { 1 };
        let mut from = prefix.len() + quotes;
        let mut end = written.strip_suffix("u8").unwrap_or(written).len().saturating_sub(quotes);
        // A raw string of several lines loses its first and last line, and the indentation of the last one.
        let lines = written.get(from..end).and_then(|inside| inside.rsplit_once('\n'));
        let indent =
            lines.filter(|(_, last)| is_raw && last.trim().is_empty()).map(|(_, last)| indent_of(last));
        end -= indent.map_or(0, |width| width + 1);
        let mut is_first = true;
        let mut fixed = |from: usize, to: usize| {
            let piece = written.get(from..to).unwrap_or_default();
            let text = match indent {
                Some(width) if std::mem::take(&mut is_first) => {
                    dedented(piece, width).split_once('\n').map_or("", |(_, rest)| rest).into()
                }
                Some(width) => dedented(piece, width).into(),
                None if is_raw => piece.into(),
                None => match piece.replace("{{", "{").replace("}}", "}") {
                    piece if is_verbatim => piece.replace("\"\"", "\"").into(),
                    piece => unescaped(&piece),
                },
            };
            let range = if piece.is_empty() { start..start } else { start + from..start + to };
            Expr { span: range.into(), kind: Kind::Text(text) }
        };
        if !node.has("interpolation") {
            return node.at(fixed(from, end).kind);
        }
        let mut parts = Vec::new();
        for hole in node.children("interpolation") {
            // The grammar can count spaces before the brace as a part of the hole.
            let brace = hole.range().start - start + hole.source().find('{').unwrap_or(0);
            parts.push(fixed(from, brace));
            let value = hole.tokens().find(|part| is_value(*part) && part.kind() != "interpolation_brace");
            parts.push(self.expr(value.unwrap_or(hole.absent())));
            from = hole.range().end - start;
        }
        parts.push(fixed(from, end));
        parts.retain(|part| part.text() != Some(""));
        node.at(Kind::Join(parts))
    }
}
