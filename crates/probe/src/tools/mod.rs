//! Calls of the tools that a person has marked safe. No other call can be put together.

mod accounts;
mod arguments;
mod caller;
mod facts;
mod learning;

use std::collections::HashMap;
use std::rc::Rc;

use serde_json::{Map, Value, json};

pub(crate) use accounts::{Account, Accounts, NO_TOOL, Use};
pub(crate) use arguments::{Role, examples, is_fetchable, lookalike, sample};
pub(crate) use caller::{Caller, Reply, Usage};
pub(crate) use facts::Fact;

use crate::content::as_text;
use crate::plan::Plan;

/// Its fields are private, so that only `marked` makes one.
#[derive(Debug)]
pub(crate) struct Tool {
    name: String,
    definition: Value,
    given: Map<String, Value>,
    roles: HashMap<String, Role>,
}

/// A call, or the read of a resource, whose one argument is `uri`.
#[derive(Clone, Debug)]
pub(crate) struct Ask {
    pub tool: Option<Rc<Tool>>,
    pub arguments: Map<String, Value>,
}

impl Tool {
    pub(crate) fn marked(definition: &Value, plan: &Plan) -> Option<Rc<Self>> {
        let name = definition["name"].as_str()?;
        let given = plan.marking(name)?.arguments.clone();
        let names = definition["inputSchema"]["properties"]
            .as_object()
            .into_iter()
            .flat_map(Map::keys)
            .chain(given.keys());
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

    /// A server's word is no permission, but it is a warning.
    pub(crate) fn admits_to_writing(&self) -> bool {
        let hints = &self.definition["annotations"];
        hints["readOnlyHint"] == false || (hints["destructiveHint"] == true && hints["readOnlyHint"] != true)
    }

    pub(crate) fn runs_as_task(&self) -> bool {
        matches!(self.definition["execution"]["taskSupport"].as_str(), Some("optional" | "required"))
    }
}

impl Ask {
    pub(crate) fn read(uri: &str) -> Self {
        Self { tool: None, arguments: Map::from_iter([("uri".to_owned(), uri.into())]) }
    }

    pub(crate) fn name(&self) -> &str {
        self.tool.as_deref().map_or("resources/read", Tool::name)
    }

    pub(crate) fn writes(&self) -> bool {
        self.tool.as_deref().is_some_and(Tool::admits_to_writing)
    }

    pub(crate) fn role(&self, argument: &str) -> Role {
        self.tool.as_deref().map_or(Role::Identifier, |tool| tool.role(argument))
    }

    /// Whether `argument` is declared as text.
    pub(crate) fn takes_text(&self, argument: &str) -> bool {
        self.tool.iter().any(|tool| arguments::kind(&tool.schema()["properties"][argument]) == "string")
    }

    /// Of a list, the first.
    pub(crate) fn get(&self, argument: &str) -> &Value {
        let value = self.arguments.get(argument).unwrap_or(&Value::Null);
        value.get(0).unwrap_or(value)
    }

    /// An argument that takes a list gets a list of one.
    pub(crate) fn with(&self, argument: &str, value: impl Into<Value>) -> Self {
        let is_list =
            self.tool.iter().any(|tool| arguments::kind(&tool.schema()["properties"][argument]) == "array");
        self.with_exactly(argument, if is_list { json!([value.into()]) } else { value.into() })
    }

    pub(crate) fn with_exactly(&self, argument: &str, value: Value) -> Self {
        let mut ask = self.clone();
        ask.arguments.insert(argument.to_owned(), value);
        ask
    }

    /// What an answer could echo.
    pub(crate) fn sent(&self) -> Vec<String> {
        let values = self.arguments.keys().map(|name| as_text(self.get(name)));
        let ends = |text: String| [text.rsplit('/').next().unwrap_or_default().to_owned(), text];
        values.flat_map(ends).collect()
    }

    fn method_and_params(&self) -> (&'static str, Value) {
        match &self.tool {
            Some(tool) => ("tools/call", json!({"name": tool.name, "arguments": self.arguments})),
            None => ("resources/read", self.arguments.clone().into()),
        }
    }
}
