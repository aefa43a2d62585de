//! Changes values in a config's text and nothing around them. Each result is parsed again, and checked.

mod codex;
mod wrap;

use std::collections::BTreeMap;

pub use codex::{Forwarding, forward_in_codex};
use mcpwarrant_model::{Node, Place, Source, Span, Value};
pub use wrap::{Splices, spliced, unwrap, wrap};

use crate::document::{self, Syntax};

/// `new` in the place of `old`, which is all or part of one value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Edit {
    pub place: Place,
    pub old: String,
    pub new: String,
}

impl Edit {
    /// Whether `old` is written at its place, and does not come from a variable or a script.
    pub fn fits(&self, source: &Source) -> bool {
        let value = source.root.as_deref().and_then(|root| value_at(root, self.place.span));
        value.is_some_and(|value| value.get(self.range(value)) == Some(&self.old))
    }

    fn range(&self, value: &str) -> std::ops::Range<usize> {
        self.place.part.map_or(0..value.len(), Span::range)
    }
}

/// The text of `source` after `edits`, which must fit. `None` if it would then mean anything else.
pub fn replace(source: &Source, edits: &[Edit]) -> Option<String> {
    let root = source.root.as_deref()?;
    let mut by_value: BTreeMap<Span, BTreeMap<usize, &Edit>> = BTreeMap::new();
    for edit in edits {
        by_value.entry(edit.place.span).or_default().insert(edit.place.part.map_or(0, Span::start), edit);
    }
    let mut wanted = BTreeMap::new();
    let mut in_place = Vec::new();
    for (span, edits) in by_value {
        let value = value_at(root, span)?;
        wanted.insert(span, splice(value, edits.values().map(|edit| (edit.range(value), edit.new.clone())))?);
        in_place.extend(edits.values().map(|edit| {
            let place = Place { part: Some(edit.range(value).into()), ..edit.place };
            (place.written_range(&source.text, value), edit.new.clone())
        }));
    }
    // A bare YAML value or a number cannot hold every reference, and a quoted string can, in each syntax.
    let quoted = wanted.iter().map(|(span, value)| {
        let mut text = String::new();
        mcpwarrant_model::text::write_json_string(value, &mut text);
        (span.range(), text)
    });
    let syntax = Syntax::of(source.origin.path(), &source.text);
    let is_right =
        |text: &String| document::parse(text, syntax).is_ok_and(|new| means(&new.root, root, &wanted));
    splice(&source.text, in_place.into_iter())
        .filter(is_right)
        .or_else(|| splice(&source.text, quoted).filter(is_right))
}

/// `new`, with Windows line ends if `old` has them. The TOML editor drops them.
pub fn keeping_line_ends(old: &str, new: &str) -> String {
    if old.contains("\r\n") { new.replace("\r\n", "\n").replace('\n', "\r\n") } else { new.to_owned() }
}

/// `None` if the ranges overlap.
fn splice(text: &str, parts: impl Iterator<Item = (std::ops::Range<usize>, String)>) -> Option<String> {
    let (mut result, mut at) = (String::new(), 0);
    for (range, new) in parts {
        result.extend([text.get(at..range.start)?, &new]);
        at = range.end;
    }
    Some(result + text.get(at..)?)
}

fn children(node: &Node) -> impl Iterator<Item = (&str, &Node)> {
    let items = node.items().iter().map(|item| ("", item));
    items.chain(node.members().iter().map(|member| (&*member.key, &member.value)))
}

fn value_at(node: &Node, span: Span) -> Option<&str> {
    node.as_text()
        .filter(|_| node.span == span)
        .or_else(|| children(node).find_map(|(_, child)| value_at(child, span)))
}

/// Whether `new` is `old` with the `wanted` values.
fn means(new: &Node, old: &Node, wanted: &BTreeMap<Span, String>) -> bool {
    match (&old.value, wanted.get(&old.span)) {
        (Value::Array(_) | Value::Object(_), _) => {
            children(new).count() == children(old).count()
                && children(new)
                    .zip(children(old))
                    .all(|(new, old)| new.0 == old.0 && means(new.1, old.1, wanted))
        }
        (_, Some(value)) => new.as_str() == Some(value),
        (value, None) => new.value == *value,
    }
}
