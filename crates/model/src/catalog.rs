//! A catalog is all that a server tells a model: its instructions, tools, prompts and resources.

use std::sync::Arc;

use crate::{Node, Place, SourceId, Value};

#[derive(Clone, Debug)]
pub struct Catalog {
    source: SourceId,
    root: Arc<Node>,
}

/// A kind of definition in a catalog.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Part {
    Instructions,
    Identity,
    Tool,
    Prompt,
    Resource,
    Template,
}

impl Part {
    pub const ALL: [Self; 6] =
        [Self::Instructions, Self::Identity, Self::Tool, Self::Prompt, Self::Resource, Self::Template];
    pub const LISTS: [Self; 4] = [Self::Tool, Self::Prompt, Self::Resource, Self::Template];

    /// Returns the key of this part, which is the same in a saved catalog and in MCP messages.
    pub fn key(self) -> &'static str {
        match self {
            Self::Instructions => "instructions",
            Self::Identity => "serverInfo",
            Self::Tool => "tools",
            Self::Prompt => "prompts",
            Self::Resource => "resources",
            Self::Template => "resourceTemplates",
        }
    }

    /// Names a definition in a message, as in "tool `search`".
    pub fn label(self, name: &str) -> String {
        match self {
            Self::Instructions => "the instruction text".to_owned(),
            Self::Identity => "the server's description of itself".to_owned(),
            part => format!("{} `{}`", part.noun(), mcpwarrant_document::text::shorten(name, 80)),
        }
    }

    pub fn noun(self) -> &'static str {
        match self {
            Self::Instructions => "instructions",
            Self::Identity => "server info",
            Self::Tool => "tool",
            Self::Prompt => "prompt",
            Self::Resource => "resource",
            Self::Template => "resource template",
        }
    }
}

impl Catalog {
    /// `root` is a tool array, an object with lists, or a JSON-RPC response that holds one.
    pub fn new(source: SourceId, root: Arc<Node>) -> Self {
        Self { source, root }
    }

    pub fn body(&self) -> &Node {
        let is_response = Part::LISTS.iter().all(|part| self.root.get(part.key()).is_none());
        self.root.get("result").filter(|_| is_response).unwrap_or(&self.root)
    }

    pub fn place(&self, node: &Node) -> Place {
        Place::new(self.source, node.span)
    }

    /// Whether the catalog includes `part`. An empty list counts as included.
    pub fn has(&self, part: Part) -> bool {
        self.body().get(part.key()).is_some() || (part == Part::Tool && self.body().is_array())
    }

    /// Returns the definitions of one kind. All copies of a repeated key are read, as clients differ on which wins.
    pub fn definitions(&self, part: Part) -> impl Iterator<Item = Definition<'_>> {
        let body = self.body();
        let bare_tools = if part == Part::Tool { body.items() } else { &[] };
        let values = body.members().iter().filter(move |member| member.key == part.key());
        let nodes = values.flat_map(|member| match &member.value.value {
            Value::Array(items) => &items[..],
            Value::Null => &[],
            _ => std::slice::from_ref(&member.value),
        });
        bare_tools.iter().chain(nodes).map(move |node| Definition { part, node, source: self.source })
    }

    pub fn all_definitions(&self) -> impl Iterator<Item = Definition<'_>> {
        Part::ALL.into_iter().flat_map(|part| self.definitions(part))
    }
}

/// One tool, prompt, resource or template, or the server's instructions or identity.
#[derive(Clone, Copy, Debug)]
pub struct Definition<'a> {
    pub part: Part,
    pub node: &'a Node,
    source: SourceId,
}

/// One key or string of a definition.
#[derive(Clone, Copy, Debug)]
pub struct Field<'a> {
    pub text: &'a str,
    /// The key whose value is this string, or the array that holds it. It is empty if the field is itself a key.
    pub key: &'a str,
    /// The key of the enclosing object.
    pub parent: &'a str,
    pub is_key: bool,
    pub place: Place,
}

impl<'a> Definition<'a> {
    pub fn name(&self) -> &'a str {
        self.node.first_of(&["name", "uri", "uriTemplate"]).and_then(Node::as_text).unwrap_or_default()
    }

    pub fn description(&self) -> &'a str {
        self.node.str_at("description").or(self.node.as_str()).unwrap_or_default()
    }

    pub fn tool_name(&self) -> Option<&'a str> {
        (self.part == Part::Tool).then(|| self.name())
    }

    pub fn label(&self) -> String {
        self.part.label(self.name())
    }

    pub fn place(&self, node: &Node) -> Place {
        Place::new(self.source, node.span)
    }

    /// Visits every key and string, at any depth.
    pub fn each_field(&self, visit: &mut impl FnMut(Field<'a>)) {
        self.walk(self.node, "", "", visit);
    }

    fn walk(&self, node: &'a Node, key: &'a str, parent: &'a str, visit: &mut impl FnMut(Field<'a>)) {
        match &node.value {
            Value::String(text) => visit(Field { text, key, parent, is_key: false, place: self.place(node) }),
            Value::Array(items) => items.iter().for_each(|item| self.walk(item, key, parent, visit)),
            Value::Object(members) => {
                for member in members {
                    let place = Place::new(self.source, member.key_span);
                    visit(Field { text: &member.key, key: "", parent: key, is_key: true, place });
                    self.walk(&member.value, &member.key, key, visit);
                }
            }
            Value::Null | Value::Bool(_) | Value::Number(_) => {}
        }
    }
}
