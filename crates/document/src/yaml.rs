//! Parses YAML, and expands its aliases and merge keys. A copied value keeps the span of its anchor.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use crate::{Member, Node, Value, limits};
use granit_parser::{ErrorKind, Event, Parser, ScalarStyle, ScanError};

use crate::parsed::{ParseError, Parsed};

pub(crate) fn parse(text: &str) -> Result<Parsed, ParseError> {
    let mut builder = Builder::default();
    for event in Parser::new_from_str(text) {
        let (event, span) = event.map_err(|error| syntax_error(&error))?;
        builder.accept(event, span.byte_range().unwrap_or_default())?;
    }
    builder.documents.retain(|document| document.value != Value::Null);
    let root = match builder.documents.len() {
        0 | 1 => builder.documents.pop().unwrap_or_else(crate::parsed::empty),
        // Servers in a later document must not go unseen.
        _ => {
            let members = builder.documents.iter().flat_map(|document| document.members().iter().cloned());
            Node::new(0..text.len(), Value::Object(merge_documents(members)))
        }
    };
    Ok(Parsed { root, deviations: Vec::new() })
}

/// Where documents share a key, their lists or maps are joined, so that none erases another.
fn merge_documents(members: impl Iterator<Item = Member>) -> Box<[Member]> {
    let mut members: Vec<_> = members.collect();
    members.sort_by(|left, right| left.key.cmp(&right.key));
    let join = |same: &[Member]| {
        let items: Box<_> = same.iter().flat_map(|member| member.value.items()).cloned().collect();
        let inner: Box<_> = same.iter().flat_map(|member| member.value.members()).cloned().collect();
        let mut first = same[0].clone();
        if !items.is_empty() {
            first.value.value = Value::Array(items);
        } else if !inner.is_empty() {
            first.value.value = Value::Object(inner);
        }
        first
    };
    members.chunk_by(|left, right| left.key == right.key).map(join).collect()
}

#[derive(Default)]
struct Builder {
    open: Vec<OpenCollection>,
    anchors: HashMap<usize, Node>,
    documents: Vec<Node>,
    copied_bytes: usize,
}

struct OpenCollection {
    start: usize,
    anchor: usize,
    /// In a mapping, keys and values alternate.
    children: Vec<Node>,
}

impl Builder {
    fn accept(&mut self, event: Event<'_>, span: Range<usize>) -> Result<(), ParseError> {
        match event {
            Event::Scalar { value, style, anchor_id, .. } => {
                self.finish(Node::new(span, scalar(&value, style)), anchor_id)
            }
            Event::SequenceStart { anchor_id, .. } | Event::MappingStart { anchor_id, .. } => {
                self.open.push(OpenCollection { start: span.start, anchor: anchor_id, children: Vec::new() });
                if self.open.len() > limits::NESTING {
                    Err(ParseError::TooDeep(limits::NESTING))
                } else {
                    Ok(())
                }
            }
            Event::SequenceEnd { .. } => self.close(span.end, |children| Value::Array(children.into())),
            Event::MappingEnd { .. } => self.close(span.end, mapping),
            Event::Alias { anchor_id, .. } => {
                let node = match self.anchors.get(&anchor_id) {
                    Some(anchored) => copy(anchored, self.open.len(), &mut self.copied_bytes)?,
                    None => Node::new(span, Value::Null),
                };
                self.finish(node, 0)
            }
            _ => Ok(()),
        }
    }

    fn close(&mut self, end: usize, build: fn(Vec<Node>) -> Value) -> Result<(), ParseError> {
        let Some(open) = self.open.pop() else { return Ok(()) };
        self.finish(Node::new(open.start..end.max(open.start), build(open.children)), open.anchor)
    }

    fn finish(&mut self, node: Node, anchor: usize) -> Result<(), ParseError> {
        if anchor != 0 {
            self.anchors.insert(anchor, copy(&node, 0, &mut self.copied_bytes)?);
        }
        self.open.last_mut().map_or(&mut self.documents, |open| &mut open.children).push(node);
        Ok(())
    }
}

/// Clones `node` if that stays within the limits: a few aliases can describe gigabytes.
fn copy(node: &Node, depth: usize, spent: &mut usize) -> Result<Node, ParseError> {
    fn add_size(node: &Node, depth: usize, spent: &mut usize) -> Result<(), ParseError> {
        *spent += size_of::<Member>() + node.as_str().map_or(0, str::len);
        *spent += node.members().iter().map(|member| member.key.len()).sum::<usize>();
        if depth > limits::NESTING {
            return Err(ParseError::TooDeep(limits::NESTING));
        }
        if *spent > limits::BYTES {
            let reason =
                format!("larger than the limit of {} once its aliases are expanded", limits::BYTES_NAME);
            return Err(ParseError::OverLimit(reason));
        }
        node.children().try_for_each(|child| add_size(child, depth + 1, spent))
    }
    add_size(node, depth, spent).map(|()| node.clone())
}

fn scalar(text: &str, style: ScalarStyle) -> Value {
    match (style, text) {
        (ScalarStyle::Plain { .. }, "" | "~" | "null" | "Null" | "NULL") => Value::Null,
        (ScalarStyle::Plain { .. }, "true" | "True" | "TRUE") => Value::Bool(true),
        (ScalarStyle::Plain { .. }, "false" | "False" | "FALSE") => Value::Bool(false),
        _ => Value::String(text.into()),
    }
}

fn mapping(children: Vec<Node>) -> Value {
    let (mut members, mut bases) = (Vec::new(), Vec::new());
    let mut children = children.into_iter();
    while let (Some(key), Some(value)) = (children.next(), children.next()) {
        match key.as_text().unwrap_or_default() {
            "<<" if value.is_array() => bases.extend_from_slice(value.items()),
            "<<" => bases.push(value),
            name => members.push(Member { key: name.into(), key_span: key.span, value }),
        }
    }
    if !bases.is_empty() {
        let mut taken: HashSet<_> = members.iter().map(|member| member.key.clone()).collect();
        let inherited = bases.iter().flat_map(Node::effective_members);
        members.extend(inherited.filter(|member| taken.insert(member.key.clone())).cloned());
    }
    Value::Object(members.into())
}

fn syntax_error(error: &ScanError) -> ParseError {
    match error.kind() {
        ErrorKind::RecursionLimitExceeded => ParseError::TooDeep(limits::NESTING),
        _ => ParseError::Syntax { offset: error.marker().byte_offset().unwrap_or(0), message: error.info() },
    }
}
