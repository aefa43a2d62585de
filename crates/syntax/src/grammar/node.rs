//! Copies a tree-sitter tree into one array in a single pass, because its own nodes are slow to search.

use std::ops::Range;

use mcpwarrant_model::Span;

/// A grammar, with the names of its kinds and fields by their ids.
pub struct Grammar {
    pub language: tree_sitter::Language,
    kinds: Vec<(String, bool)>,
    fields: Vec<String>,
}

pub struct Tree<'t> {
    text: &'t str,
    /// What turns an offset of `text` into one of the file.
    shift: isize,
    /// The part of the file that `text` holds. A fragment has some text of its own around it.
    bounds: Range<usize>,
    /// Each node comes before its descendants. Comments and preprocessor lines are left out.
    entries: Vec<Entry>,
    /// The comments that start a line.
    comments: Vec<Span>,
    /// The offset of the first error. A hidden token that is missing, such as a line end in Go, is no error.
    pub first_error: Option<usize>,
}

struct Entry {
    kind: &'static str,
    field: &'static str,
    span: Span,
    /// The index after its last descendant.
    next: u32,
    is_named: bool,
    follows_comment: bool,
}

/// A node, or the absence of one. An absent node has no kind, text or children, and lies where its parent does.
#[derive(Clone, Copy)]
pub struct Node<'t> {
    tree: &'t Tree<'t>,
    index: u32,
    is_present: bool,
}

impl Grammar {
    pub fn new(language: tree_sitter::Language) -> Self {
        let kind = |id| {
            (language.node_kind_for_id(id).unwrap_or_default().to_owned(), language.node_kind_is_named(id))
        };
        let field = |id| language.field_name_for_id(id).unwrap_or_default().to_owned();
        let kinds = (0..language.node_kind_count() as u16).map(kind).collect();
        let fields = (0..=language.field_count() as u16).map(field).collect();
        Self { language, kinds, fields }
    }
}

impl<'t> Tree<'t> {
    pub fn new(parsed: &tree_sitter::Tree, grammar: &'static Grammar, text: &'t str) -> Self {
        let has_error = parsed.root_node().has_error();
        let entries = Vec::with_capacity(parsed.root_node().descendant_count());
        let mut tree =
            Self { text, shift: 0, bounds: 0..text.len(), entries, comments: Vec::new(), first_error: None };
        let (mut cursor, mut open, mut follows_comment) = (parsed.walk(), Vec::new(), false);
        let span_of = |node: tree_sitter::Node<'_>| {
            Span::from(node.start_byte().min(text.len())..node.end_byte().min(text.len()))
        };
        loop {
            let node = cursor.node();
            if has_error && (node.is_error() || node.is_missing()) {
                tree.first_error.get_or_insert(span_of(node).start());
            }
            let known = grammar.kinds.get(usize::from(node.kind_id()));
            let (kind, is_named) = known.map_or(("ERROR", true), |(kind, is_named)| (&**kind, *is_named));
            if node.is_extra() && known.is_some() {
                let before = text.get(..node.start_byte()).unwrap_or_default();
                let before = before.trim_end_matches([' ', '\t', '\u{feff}']);
                if kind.ends_with("comment") && (before.is_empty() || before.ends_with(['\n', '(', ','])) {
                    tree.comments.push(span_of(node));
                    follows_comment = true;
                }
            } else {
                let field = cursor.field_id().and_then(|id| grammar.fields.get(usize::from(id.get())));
                let (field, index) = (field.map_or("", |field| field), tree.entries.len());
                let (span, next) = (span_of(node), index as u32 + 1);
                tree.entries.push(Entry { kind, field, span, next, is_named, follows_comment });
                if cursor.goto_first_child() {
                    open.push(index);
                    continue;
                }
                follows_comment = false;
            }
            while !cursor.goto_next_sibling() {
                let Some(parent) = open.pop() else { return tree };
                cursor.goto_parent();
                tree.entries[parent].next = tree.entries.len() as u32;
            }
        }
    }

    /// Places a fragment, whose text holds the part `bounds` of the file after `prefix` bytes.
    pub fn placed(self, prefix: usize, bounds: Range<usize>) -> Self {
        Self { shift: bounds.start as isize - prefix as isize, bounds, ..self }
    }

    pub fn root(&self) -> Node<'_> {
        Node { tree: self, index: 0, is_present: true }
    }
}

impl<'t> Node<'t> {
    fn entry(self) -> &'t Entry {
        &self.tree.entries[self.index as usize]
    }

    pub fn absent(self) -> Self {
        Self { is_present: false, ..self }
    }

    pub fn exists(self) -> bool {
        self.is_present
    }

    pub fn or(self, other: Self) -> Self {
        if self.is_present { self } else { other }
    }

    pub fn kind(self) -> &'static str {
        if self.is_present { self.entry().kind } else { "" }
    }

    /// Returns the name of the field that holds this node in its parent.
    pub fn role(self) -> &'static str {
        self.entry().field
    }

    pub fn is_named(self) -> bool {
        self.entry().is_named
    }

    pub fn source(self) -> &'t str {
        if self.is_present { self.source_to(self) } else { "" }
    }

    /// Returns the text from the start of this node to the end of `last`.
    pub fn source_to(self, last: Self) -> &'t str {
        self.tree.text.get(self.entry().span.start()..last.entry().span.end()).unwrap_or_default()
    }

    /// Returns the offsets of this node in the file.
    pub fn range(self) -> Range<usize> {
        let (span, Tree { shift, bounds, .. }) = (self.entry().span, self.tree);
        let in_file = |offset: usize| offset.saturating_add_signed(*shift).max(bounds.start).min(bounds.end);
        in_file(span.start())..in_file(span.end())
    }

    /// Returns all children, with keywords and punctuation.
    pub fn tokens(self) -> impl Iterator<Item = Self> {
        let (mut index, end) = (self.index + 1, if self.is_present { self.entry().next } else { 0 });
        std::iter::from_fn(move || {
            let child = (index < end).then_some(Self { index, ..self })?;
            index = child.entry().next;
            Some(child)
        })
    }

    /// Returns the named children.
    pub fn parts(self) -> impl Iterator<Item = Self> {
        self.tokens().filter(|child| child.is_named())
    }

    /// Returns the named children that are in no field.
    pub fn others(self) -> impl Iterator<Item = Self> {
        self.parts().filter(|child| child.role().is_empty())
    }

    pub fn fields(self, name: &'static str) -> impl Iterator<Item = Self> {
        self.parts().filter(move |child| child.role() == name)
    }

    pub fn children(self, kind: &'static str) -> impl Iterator<Item = Self> {
        self.tokens().filter(move |child| child.kind() == kind)
    }

    pub fn field(self, name: &str) -> Self {
        self.tokens().find(|child| child.role() == name).unwrap_or(self.absent())
    }

    pub fn child(self, kind: &'static str) -> Self {
        self.children(kind).next().unwrap_or(self.absent())
    }

    pub fn has(self, kind: &'static str) -> bool {
        self.child(kind).exists()
    }

    pub fn part(self, position: usize) -> Self {
        self.parts().nth(position).unwrap_or(self.absent())
    }

    pub fn first(self) -> Self {
        self.part(0)
    }

    pub fn last(self) -> Self {
        self.parts().last().unwrap_or(self.absent())
    }

    /// Returns the first named child after the token `sign`.
    pub fn after(self, sign: &str) -> Self {
        let mut rest = self.tokens().skip_while(|token| token.kind() != sign).skip(1);
        rest.find(|token| token.is_named() || token.kind() == "this").unwrap_or(self.absent())
    }

    /// Returns the source text of a field.
    pub fn word(self, name: &str) -> &'t str {
        self.field(name).source()
    }

    /// Returns the comments between this node and the token before it, with their offsets, from the last one back.
    pub fn comments(self) -> impl Iterator<Item = (Range<usize>, &'t str)> {
        let (tree, entry) = (self.tree, self.entry());
        let all = if entry.follows_comment && self.is_present { &tree.comments[..] } else { &[] };
        let before = &all[..all.partition_point(|comment| comment.start() < entry.span.start())];
        let mut end = entry.span.start();
        before.iter().rev().map_while(move |comment| {
            let gap = tree.text.get(comment.end()..std::mem::replace(&mut end, comment.start()))?;
            let start = comment.start().saturating_add_signed(tree.shift);
            let text = tree.text.get(comment.range())?;
            gap.trim_start().is_empty().then_some((start..start + text.len(), text))
        })
    }
}
