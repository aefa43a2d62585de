//! Tells what an argument is for. The rules, the guard, the probes and the review of code all ask here.

use mcpwarrant_model::Node;
use mcpwarrant_neural::{Token, softmax};

use crate::models::ARGUMENTS;
use crate::text::{ToolNames, push_name, push_text};

/// Only the start of a name or a description is read.
const MAX_NAME_BYTES: usize = 80;
const MAX_DESCRIPTION_BYTES: usize = 100;
/// A role that is less likely than this is unknown.
const MIN_PROBABILITY: f32 = 0.5;
/// A target that is overlooked goes unchecked, so less is enough for one.
const MIN_TARGET_PROBABILITY: f32 = 0.3;

/// These keys only say what form a value has. In `{"to": [{"address": …}]}` the outer key says what it is for.
const FORM_KEYS: [&str; 10] =
    ["address", "addresses", "id", "ids", "items", "list", "number", "value", "values", "emailAddress"];
const MAX_FORM_KEYS: usize = 2;

/// What an argument is for. The order is that of the model's outputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    /// A URL, or a host on a network.
    Address,
    /// Who gets a message, an invitation or a payment.
    Recipient,
    /// A user or customer who is looked up, or in whose name the tool acts.
    Account,
    /// An organization or a workspace.
    Tenant,
    Path,
    /// A shell command, or a program's code.
    Command,
    /// A database query, as in SQL.
    Statement,
    /// Words or a pattern to search for.
    Query,
    /// Free content, such as a message or the text of a file.
    Text,
    /// The id or name of any other object.
    Identifier,
    /// A flag, a choice, an amount or a date.
    Setting,
    Unknown,
}

/// What is known about an argument. Everything but its name may be empty.
#[derive(Clone, Copy, Debug, Default)]
pub struct Argument<'a> {
    pub name: &'a str,
    /// The JSON type of its value, or `enum`.
    pub kind: &'a str,
    pub description: &'a str,
    /// The `format` in its schema.
    pub format: &'a str,
    /// The name of its tool.
    pub tool: &'a str,
}

impl<'a> Argument<'a> {
    pub fn named(name: &'a str) -> Self {
        Self { name, ..Self::default() }
    }

    pub fn declared(name: &'a str, schema: &'a Node, tool: &'a str) -> Self {
        let text = |key| schema.str_at(key).unwrap_or_default();
        let kind = if schema.get("enum").is_some() { "enum" } else { text("type") };
        Self { name, kind, description: text("description"), format: text("format"), tool }
    }

    pub fn role(self) -> Role {
        let least = |role: Role| if role.is_target() { MIN_TARGET_PROBABILITY } else { MIN_PROBABILITY };
        let likely = Role::KNOWN
            .into_iter()
            .zip(self.probabilities())
            .filter(|(role, probability)| *probability >= least(*role));
        let best = likely.max_by(|a, b| a.0.is_target().cmp(&b.0.is_target()).then(a.1.total_cmp(&b.1)));
        best.map_or(Role::Unknown, |(role, _)| role)
    }

    /// Returns how likely it is that the argument has `role`.
    pub fn probability_of(self, role: Role) -> f32 {
        self.probabilities().get(role as usize).copied().unwrap_or(0.0)
    }

    fn probabilities(self) -> Vec<f32> {
        if matches!(self.format, "uri" | "url" | "iri" | "hostname" | "ipv4" | "ipv6") {
            return Role::KNOWN.map(|role| f32::from(role == Role::Address)).into();
        }
        let mut scores = ARGUMENTS.run(self.fields().each_ref().map(Vec::as_slice));
        scores.truncate(Role::KNOWN.len());
        softmax(&mut scores);
        scores
    }

    /// Returns what the model reads: the name, its last word with the type, the description and the tool's name.
    pub fn fields(self) -> [Vec<Token>; 4] {
        let start = |text: &'a str, bytes| &text[..text.floor_char_boundary(bytes)];
        let mut fields: [Vec<Token>; 4] = Default::default();
        let [name, ending, description, tool] = &mut fields;
        push_name(start(self.name, MAX_NAME_BYTES), name);
        ending.extend(name.last());
        push_name(start(self.kind, MAX_NAME_BYTES), ending);
        push_text(start(self.description, MAX_DESCRIPTION_BYTES), ToolNames::NONE, description);
        push_name(start(self.tool, MAX_NAME_BYTES), tool);
        fields
    }
}

impl Role {
    /// Returns the role of the value that `keys` lead to in a call of `tool`. The outermost key comes first, and
    /// `schema` is the tool's input schema.
    pub fn in_call(tool: &str, schema: Option<&Node>, keys: &[&str]) -> Self {
        let role_at = |depth: usize| {
            let name = keys[depth];
            let declared = schema
                .and_then(|root| keys[..=depth].iter().try_fold(root, |outer, key| property(outer, key)));
            declared
                .map_or(Argument { tool, ..Argument::named(name) }, |schema| {
                    Argument::declared(name, schema, tool)
                })
                .role()
        };
        let is_form = |key: &str| FORM_KEYS.iter().any(|form| key.eq_ignore_ascii_case(form));
        let forms = keys.iter().rev().take(MAX_FORM_KEYS).take_while(|key| is_form(key)).count();
        let outer = keys.len().checked_sub(forms + 1).filter(|_| forms > 0).map(role_at);
        outer
            .filter(|role| role.is_target())
            .or_else(|| keys.len().checked_sub(1).map(role_at))
            .unwrap_or(Self::Unknown)
    }

    /// Whether an argument with this role says where a call goes.
    pub fn is_target(self) -> bool {
        matches!(self, Self::Address | Self::Recipient | Self::Path)
    }

    /// Whether an argument with this role holds words, in which a slash or an address means nothing to the tool.
    pub fn is_prose(self) -> bool {
        matches!(self, Self::Text | Self::Query | Self::Statement)
    }

    const KNOWN: [Self; 11] = [
        Self::Address,
        Self::Recipient,
        Self::Account,
        Self::Tenant,
        Self::Path,
        Self::Command,
        Self::Statement,
        Self::Query,
        Self::Text,
        Self::Identifier,
        Self::Setting,
    ];
}

/// Returns the schema of the member `key` of an object, of an array's objects, or of an optional object.
fn property<'a>(schema: &'a Node, key: &str) -> Option<&'a Node> {
    let choices = [schema].into_iter().chain(schema.items_at("anyOf")).chain(schema.items_at("oneOf"));
    choices.take(8).find_map(|choice| choice.get("items").unwrap_or(choice).at(&["properties", key]))
}
