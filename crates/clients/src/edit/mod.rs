//! Changes values in a config's text and nothing around them. Each result is parsed again, and checked.

mod fields;
mod obstacles;
mod unwrap;
mod wrap;

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use fields::Fields;
use mcpwarrant_model::{Member, Node, Place, ServerEntry, Source, Span, Value};
pub use obstacles::{has_own_credential, would_expand};
pub use unwrap::Unwrapped;

use mcpwarrant_document::{self as document, Syntax};

/// `new` in the place of `old`, which is all or part of one value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Edit {
    pub place: Place,
    pub old: String,
    pub new: String,
}

pub const CANNOT_EDIT: &str = "it is written in a way that cannot be edited safely";

/// New text for ranges of a config.
pub type Splices = Vec<(Range<usize>, String)>;

/// Replaces ranges of `text`. Returns `None` if they overlap.
pub fn spliced(text: &str, mut splices: Splices) -> Option<String> {
    splices.sort_by_key(|(range, _)| (range.start, range.end));
    splice(text, splices.into_iter())
}

/// One config, indexed so that editing all its entries takes linear time.
pub struct Editor<'a> {
    source: &'a Source,
    syntax: Syntax,
    line_end: &'static str,
    values: HashMap<Span, &'a str>,
    /// Maps the span of a member's value, or of that value's first item, to the object and the member.
    holders: HashMap<Span, (&'a Node, &'a Member)>,
}

impl<'a> Editor<'a> {
    pub fn new(source: &'a Source) -> Self {
        let mut editor = Self {
            source,
            syntax: Syntax::of(source.origin.path(), &source.text),
            line_end: if source.text.contains("\r\n") { "\r\n" } else { "\n" },
            values: HashMap::new(),
            holders: HashMap::new(),
        };
        source.root.as_deref().into_iter().for_each(|root| editor.index(root));
        editor
    }

    fn index(&mut self, node: &'a Node) {
        self.values.extend(node.as_text().map(|text| (node.span, text)));
        for member in node.members() {
            for value in member.value.items().first().into_iter().chain([&member.value]) {
                if value.as_text().is_some() {
                    self.holders.entry(value.span).or_insert((node, member));
                }
            }
        }
        children(node).for_each(|(_, child)| self.index(child));
    }

    /// Whether the old text of `edit` is written at its place, and does not come from a variable or a script.
    pub fn fits(&self, edit: &Edit) -> bool {
        self.values.get(&edit.place.span).is_some_and(|value| value.get(edit.range(value)) == Some(&edit.old))
    }

    fn fields_of(&self, server: &ServerEntry) -> Result<Fields<'a>, &'static str> {
        let words = server.wrapper.as_ref().map_or(server.connection.words(), |wrapper| &wrapper.words);
        let first = words.first().ok_or("its entry does not say how it starts")?;
        let (object, launch) = *self.holders.get(&first.place.span).ok_or(CANNOT_EDIT)?;
        Ok(Fields { text: &self.source.text, syntax: self.syntax, line_end: self.line_end, object, launch })
    }
}

impl Edit {
    fn range(&self, value: &str) -> Range<usize> {
        self.place.part.map_or(0..value.len(), Span::range)
    }
}

/// Applies `edits`, which must fit, to `source`. Returns `None` if anything else in the file would change its meaning.
pub fn replace(source: &Source, edits: &[Edit]) -> Option<String> {
    let (root, editor) = (source.root.as_deref()?, Editor::new(source));
    let mut by_value: BTreeMap<Span, BTreeMap<usize, &Edit>> = BTreeMap::new();
    for edit in edits {
        by_value.entry(edit.place.span).or_default().insert(edit.place.part.map_or(0, Span::start), edit);
    }
    let mut wanted = BTreeMap::new();
    let mut in_place = Vec::new();
    for (span, edits) in by_value {
        let value = *editor.values.get(&span)?;
        wanted.insert(span, splice(value, edits.values().map(|edit| (edit.range(value), edit.new.clone())))?);
        in_place.extend(edits.values().map(|edit| {
            let place = Place { part: Some(edit.range(value).into()), ..edit.place };
            (place.written_range(&source.text, value), edit.new.clone())
        }));
    }
    // A bare YAML value or a number cannot hold every reference, and a quoted string can, in each syntax.
    let quoted = wanted.iter().map(|(span, value)| (span.range(), fields::quoted(value)));
    let is_right = |text: &String| {
        document::parse(text, editor.syntax).is_ok_and(|new| equals_with_changes(&new.root, root, &wanted))
    };
    splice(&source.text, in_place.into_iter())
        .filter(is_right)
        .or_else(|| splice(&source.text, quoted).filter(is_right))
}

/// `new`, with Windows line ends if `old` has them. The TOML editor drops them.
pub fn keeping_line_ends(old: &str, new: &str) -> String {
    if old.contains("\r\n") { new.replace("\r\n", "\n").replace('\n', "\r\n") } else { new.to_owned() }
}

/// Replaces ranges of `text`. Returns `None` if they overlap.
fn splice(text: &str, parts: impl Iterator<Item = (Range<usize>, String)>) -> Option<String> {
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

/// Whether `new` is `old` with the `wanted` values.
fn equals_with_changes(new: &Node, old: &Node, wanted: &BTreeMap<Span, String>) -> bool {
    match (&old.value, wanted.get(&old.span)) {
        (Value::Array(_) | Value::Object(_), _) => {
            children(new).count() == children(old).count()
                && children(new)
                    .zip(children(old))
                    .all(|(new, old)| new.0 == old.0 && equals_with_changes(new.1, old.1, wanted))
        }
        (_, Some(value)) => new.as_str() == Some(value),
        (value, None) => new.value == *value,
    }
}
