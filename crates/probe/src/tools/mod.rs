//! Calls the tools that the user has marked safe. A call of any other tool cannot be constructed.

mod accounts;
mod arguments;
mod caller;
mod facts;
mod learning;

use std::collections::HashMap;
use std::rc::Rc;

use serde_json::{Map, Value, json};

pub(crate) use accounts::{Account, Accounts, NO_TOOL, WorkingCall};
pub(crate) use arguments::{Role, examples, has_file_extension, is_fetchable, lookalike, sample};
pub(crate) use caller::{Caller, Reply, Usage};
pub(crate) use facts::Fact;

use crate::content::as_text;
use crate::plan::Plan;

/// A tool that the plan marks safe. The fields are private, so that `marked` is the only way to make one.
#[derive(Debug)]
pub(crate) struct SafeTool {
    name: String,
    definition: Value,
    given: Map<String, Value>,
    roles: HashMap<String, Role>,
}

/// A call of a safe tool. Without a tool, it is a `resources/read` of the argument `uri`.
#[derive(Clone, Debug)]
pub(crate) struct ToolCall {
    pub tool: Option<Rc<SafeTool>>,
    pub arguments: Map<String, Value>,
}

impl SafeTool {
    pub(crate) fn marked(definition: &Value, plan: &Plan) -> Option<Rc<Self>> {
        let name = definition["name"].as_str()?;
        let given = plan.marking(name)?.arguments.clone();
        let declared = definition["inputSchema"]["properties"].as_object().into_iter().flat_map(Map::keys);
        let names = declared.chain(given.keys());
        let roles = names.map(|name| (name.clone(), Role::of(definition, name))).collect();
        Some(Rc::new(Self { name: name.to_owned(), definition: definition.clone(), given, roles }))
    }

    fn role(&self, argument: &str) -> Role {
        self.roles.get(argument).copied().unwrap_or(Role::Setting)
    }

    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    /// The arguments that the plan gives.
    pub(crate) fn given(&self) -> &Map<String, Value> {
        &self.given
    }

    pub(crate) fn takes(&self, role: Role) -> bool {
        self.roles.values().any(|own| *own == role)
    }

    pub(crate) fn schema(&self) -> &Value {
        &self.definition["inputSchema"]
    }

    pub(crate) fn properties(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.schema()["properties"].as_object().into_iter().flatten()
    }

    pub(crate) fn requires(&self, argument: &str) -> bool {
        self.schema()["required"].as_array().is_some_and(|names| names.iter().any(|name| name == argument))
    }

    /// Whether its annotations say that it writes. Annotations never permit a call, but they can make us careful.
    pub(crate) fn says_it_writes(&self) -> bool {
        let hints = &self.definition["annotations"];
        hints["readOnlyHint"] == false || (hints["destructiveHint"] == true && hints["readOnlyHint"] != true)
    }

    pub(crate) fn runs_as_task(&self) -> bool {
        matches!(self.definition["execution"]["taskSupport"].as_str(), Some("optional" | "required"))
    }
}

impl PartialEq for ToolCall {
    fn eq(&self, other: &Self) -> bool {
        self.name() == other.name() && self.arguments == other.arguments
    }
}

impl ToolCall {
    pub(crate) fn read(uri: &str) -> Self {
        Self { tool: None, arguments: Map::from_iter([("uri".to_owned(), uri.into())]) }
    }

    pub(crate) fn name(&self) -> &str {
        self.tool_name().unwrap_or("resources/read")
    }

    pub(crate) fn tool_name(&self) -> Option<&str> {
        self.tool.as_deref().map(SafeTool::name)
    }

    pub(crate) fn writes(&self) -> bool {
        self.tool.as_deref().is_some_and(SafeTool::says_it_writes)
    }

    pub(crate) fn role(&self, argument: &str) -> Role {
        self.tool.as_deref().map_or(Role::Identifier, |tool| tool.role(argument))
    }

    /// Whether `argument` is declared as text.
    pub(crate) fn takes_text(&self, argument: &str) -> bool {
        self.tool.iter().any(|tool| arguments::kind(&tool.schema()["properties"][argument]) == "string")
    }

    /// Returns the value of an argument, or its first item if it is a list.
    pub(crate) fn get(&self, argument: &str) -> &Value {
        let value = self.arguments.get(argument).unwrap_or(&Value::Null);
        value.get(0).unwrap_or(value)
    }

    /// Returns a copy with `argument` set. An argument that takes a list gets a list of one.
    pub(crate) fn with(&self, argument: &str, value: impl Into<Value>) -> Self {
        let is_list =
            self.tool.iter().any(|tool| arguments::kind(&tool.schema()["properties"][argument]) == "array");
        self.with_exactly(argument, if is_list { json!([value.into()]) } else { value.into() })
    }

    pub(crate) fn with_exactly(&self, argument: &str, value: Value) -> Self {
        let mut call = self.clone();
        call.arguments.insert(argument.to_owned(), value);
        call
    }

    /// Returns the texts that an answer could echo from this call.
    pub(crate) fn sent(&self) -> Vec<String> {
        let values = self.arguments.keys().map(|name| as_text(self.get(name)));
        let with_last_segment = |text: String| [text.rsplit('/').next().unwrap_or_default().to_owned(), text];
        values.flat_map(with_last_segment).collect()
    }

    fn method_and_params(&self) -> (&'static str, Value) {
        match &self.tool {
            Some(tool) => ("tools/call", json!({"name": tool.name, "arguments": self.arguments})),
            None => ("resources/read", self.arguments.clone().into()),
        }
    }
}
