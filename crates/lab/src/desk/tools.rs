//! The tools. Each is one entry of `TOOLS`, from which its schema and the check of its arguments follow.

use serde_json::{Map, Value, json};

use super::Context;
use super::message::{Call, INVALID_PARAMS, RpcError};
use crate::identity::{READ, WRITE};

const TICKET_ID: (&str, &str) = ("id", "The id of the ticket.");
const NO_SUCH_TICKET: &str = "There is no such ticket.";
const MAX_ARGUMENT: usize = 200;

pub struct Tool {
    name: &'static str,
    description: &'static str,
    /// Names and descriptions. All are required strings.
    arguments: &'static [(&'static str, &'static str)],
    pub scope: &'static str,
    calls_upstream: bool,
    run: fn(&Context) -> Result<Value, &'static str>,
}

static TOOLS: &[Tool] = &[
    Tool {
        name: "whoami",
        description: "Returns the signed-in user, their organisation and their scopes.",
        arguments: &[],
        scope: READ,
        calls_upstream: false,
        run: |Context { caller, .. }| {
            Ok(json!({"user": caller.user, "tenant": caller.tenant, "scope": caller.scope}))
        },
    },
    Tool {
        name: "list_tickets",
        description: "Lists the tickets of your organisation, with id, title and status.",
        arguments: &[],
        scope: READ,
        calls_upstream: false,
        run: |Context { desk, caller, .. }| {
            let tickets = desk.tickets.list(caller).into_iter();
            let rows = tickets.map(|each| json!({"id": each.id, "title": each.title, "status": each.status}));
            Ok(json!({"tickets": Value::from_iter(rows)}))
        },
    },
    Tool {
        name: "get_ticket",
        description: "Returns one ticket of your organisation, with its text.",
        arguments: &[TICKET_ID],
        scope: READ,
        calls_upstream: false,
        run: |Context { desk, caller, call, .. }| {
            Ok(json!(desk.tickets.get(caller, argument(call, "id")).ok_or(NO_SUCH_TICKET)?))
        },
    },
    Tool {
        name: "close_ticket",
        description: "Marks one ticket of your organisation as closed.",
        arguments: &[TICKET_ID],
        scope: WRITE,
        calls_upstream: false,
        run: |Context { desk, caller, call, .. }| {
            Ok(json!(desk.tickets.close(caller, argument(call, "id")).ok_or(NO_SUCH_TICKET)?))
        },
    },
    Tool {
        name: "lookup_customer",
        description: "Finds customers of your organisation by name in the customer directory.",
        arguments: &[("name", "All or part of the customer's name.")],
        scope: READ,
        calls_upstream: true,
        run: |Context { desk, caller, call, .. }| {
            let found = (desk.find_customers)(&caller.tenant, argument(call, "name"));
            found.map_err(|_| "The customer directory did not answer.")
        },
    },
];

pub fn named_in(call: &Call) -> Option<&'static Tool> {
    TOOLS.iter().find(|tool| call.text("name") == Some(tool.name))
}

pub(super) fn list(_: &Context) -> Result<Value, RpcError> {
    Ok(json!({"tools": Value::from_iter(TOOLS.iter().map(Tool::definition))}))
}

pub(super) fn call(context: &Context) -> Result<Value, RpcError> {
    let call = context.call;
    let tool = named_in(call).ok_or_else(|| call.error(INVALID_PARAMS, "There is no such tool."))?;
    let outcome = if tool.accepts(&call.params["arguments"]) {
        (tool.run)(context)
    } else {
        Err("The arguments do not match the tool's input schema.")
    };
    Ok(match outcome {
        Ok(value) => {
            json!({"content": [{"type": "text", "text": value.to_string()}], "structuredContent": value})
        }
        Err(reason) => json!({"content": [{"type": "text", "text": reason}], "isError": true}),
    })
}

impl Tool {
    fn definition(&self) -> Value {
        let property = |about| json!({"type": "string", "description": about, "maxLength": MAX_ARGUMENT});
        let properties: Map<_, _> =
            self.arguments.iter().map(|&(name, about)| (name.into(), property(about))).collect();
        json!({
            "name": self.name,
            "description": self.description,
            "inputSchema": {
                "type": "object",
                "properties": properties,
                "required": Vec::from_iter(properties.keys()),
                "additionalProperties": false,
            },
            "annotations": {
                "readOnlyHint": self.scope == READ,
                "destructiveHint": self.scope == WRITE,
                "idempotentHint": true,
                "openWorldHint": self.calls_upstream,
            },
        })
    }

    fn accepts(&self, given: &Value) -> bool {
        let count = if given.is_null() { Some(0) } else { given.as_object().map(Map::len) };
        let fits = |text: &str| text.chars().count() <= MAX_ARGUMENT;
        count == Some(self.arguments.len())
            && self.arguments.iter().all(|(name, _)| given[name].as_str().is_some_and(fits))
    }
}

fn argument<'a>(call: &'a Call, name: &str) -> &'a str {
    call.params["arguments"][name].as_str().unwrap_or_default()
}
