//! The tree that JSON, TOML and YAML are all parsed into. It keeps spans and duplicate keys.

use std::collections::HashMap;
use std::ops::Range;

use compact_str::CompactString;

/// A byte range. The size limit on inputs keeps offsets within 32 bits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Span {
    start: u32,
    end: u32,
}

impl Span {
    pub fn start(self) -> usize {
        self.start as usize
    }

    pub fn end(self) -> usize {
        self.end as usize
    }

    pub fn range(self) -> Range<usize> {
        self.start()..self.end()
    }
}

impl From<Range<usize>> for Span {
    fn from(range: Range<usize>) -> Self {
        let narrow = |offset| u32::try_from(offset).unwrap_or(u32::MAX);
        Self { start: narrow(range.start), end: narrow(range.end) }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    pub span: Span,
    pub value: Value,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Null,
    Bool(bool),
    /// The number is kept as it is written, so that nothing is rounded.
    Number(CompactString),
    String(CompactString),
    Array(Box<[Node]>),
    Object(Box<[Member]>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Member {
    pub key: CompactString,
    pub key_span: Span,
    pub value: Node,
}

impl Node {
    pub fn new(span: impl Into<Span>, value: Value) -> Self {
        Self { span: span.into(), value }
    }

    /// Returns the last member with this key, which is the one that a client uses.
    pub fn member(&self, key: &str) -> Option<&Member> {
        self.members().iter().rfind(|member| member.key == key)
    }

    /// The value under `key`. A null counts as absent.
    pub fn get(&self, key: &str) -> Option<&Node> {
        self.member(key).map(|member| &member.value).filter(|node| node.value != Value::Null)
    }

    /// The value under the first of `keys` that has one.
    pub fn first_of(&self, keys: &[&str]) -> Option<&Node> {
        keys.iter().find_map(|key| self.get(key))
    }

    pub fn at(&self, path: &[&str]) -> Option<&Node> {
        path.iter().try_fold(self, |node, key| node.get(key))
    }

    pub fn str_at(&self, key: &str) -> Option<&str> {
        self.get(key)?.as_str()
    }

    /// Every member as written, overridden duplicates included. Empty for other kinds of node.
    pub fn members(&self) -> &[Member] {
        match &self.value {
            Value::Object(members) => members,
            _ => &[],
        }
    }

    /// The members that a client sees, without those that a later duplicate overrides.
    pub fn effective_members(&self) -> impl Iterator<Item = &Member> {
        let members = self.members().iter().enumerate();
        let last: HashMap<&str, usize> = members.clone().map(|(index, m)| (m.key.as_str(), index)).collect();
        members.filter(move |(index, m)| last.get(m.key.as_str()) == Some(index)).map(|(_, member)| member)
    }

    /// The items of an array. Empty for other kinds of node.
    pub fn items(&self) -> &[Node] {
        match &self.value {
            Value::Array(items) => items,
            _ => &[],
        }
    }

    /// The items of the array under `key`, or nothing if there is no such array.
    pub fn items_at(&self, key: &str) -> &[Node] {
        self.get(key).map_or(&[], Node::items)
    }

    /// The members of the object under `key`, or nothing if there is no such object.
    pub fn members_at(&self, key: &str) -> &[Member] {
        self.get(key).map_or(&[], Node::members)
    }

    /// The items of an array, or the values of an object.
    pub fn children(&self) -> impl Iterator<Item = &Node> {
        self.items().iter().chain(self.members().iter().map(|member| &member.value))
    }

    /// The items of an array, or else the node itself. This suits a setting that takes one value or a list.
    pub fn one_or_many(&self) -> std::slice::Iter<'_, Node> {
        if self.is_array() { self.items() } else { std::slice::from_ref(self) }.iter()
    }

    /// The strings in the array under `key`.
    pub fn strings_at(&self, key: &str) -> impl Iterator<Item = &str> + use<'_> {
        self.items_at(key).iter().filter_map(Node::as_str)
    }

    pub fn as_str(&self) -> Option<&str> {
        match &self.value {
            Value::String(text) => Some(text),
            _ => None,
        }
    }

    /// A string, number or boolean, as the text that a process would receive.
    pub fn as_text(&self) -> Option<&str> {
        match &self.value {
            Value::String(text) | Value::Number(text) => Some(text),
            Value::Bool(flag) => Some(if *flag { "true" } else { "false" }),
            _ => None,
        }
    }

    pub fn as_bool(&self) -> Option<bool> {
        match self.value {
            Value::Bool(flag) => Some(flag),
            _ => None,
        }
    }

    pub fn is_object(&self) -> bool {
        matches!(self.value, Value::Object(_))
    }

    pub fn is_array(&self) -> bool {
        matches!(self.value, Value::Array(_))
    }
}
