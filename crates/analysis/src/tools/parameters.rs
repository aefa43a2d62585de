//! Reads the parameters of a tool from its input schema.

use mcpwarrant_model::Node;

use super::patterns;
use crate::roles::{Argument, Role};

/// If a tool is known to have a power, a parameter with this probability of the matching role is enough to use it.
const MIN_PROBABILITY: f32 = 0.1;
/// Branches such as `anyOf` are limited, because each may refer to the same large schema.
const MAX_BRANCHES: usize = 16;

/// A wrapper such as `params` holds the real parameters one level down.
const WRAPPERS: &[&str] = &["params", "args", "arguments", "input", "request", "options", "body", "data"];

#[derive(Clone, Copy, Debug)]
pub struct Parameter<'a> {
    pub name: &'a str,
    pub schema: &'a Node,
    tool: &'a str,
}

impl Parameter<'_> {
    pub fn role(&self) -> Role {
        self.argument().role()
    }

    fn argument(&self) -> Argument<'_> {
        Argument::declared(self.name, self.schema, self.tool)
    }

    /// Whether it is likely enough to have `role` for a tool to use it so.
    pub(super) fn may_be(&self, role: Role) -> bool {
        self.argument().probability_of(role) >= MIN_PROBABILITY
    }

    pub(super) fn is_wrapper(&self) -> bool {
        WRAPPERS.contains(&self.name)
    }

    /// Whether the caller may put any text in it.
    pub fn is_free(&self) -> bool {
        self.schema.first_of(&["enum", "const"]).is_none()
            && !matches!(self.schema.str_at("type"), Some("boolean" | "number" | "integer"))
            && !self.schema.str_at("pattern").is_some_and(patterns::is_restrictive)
    }
}

/// Returns the name of the free parameter that most likely has one of `roles`.
pub(super) fn free_text<'a>(parameters: &[Parameter<'a>], roles: &[Role]) -> Option<&'a str> {
    let scored = parameters.iter().filter(|found| found.is_free()).map(|found| {
        (found.name, roles.iter().map(|role| found.argument().probability_of(*role)).sum::<f32>())
    });
    // Of several sure ones, the first is usually the main one.
    let likely = scored.filter(|(_, probability)| *probability >= MIN_PROBABILITY);
    Some(likely.reduce(|best, next| if next.1 > best.1 + MIN_PROBABILITY { next } else { best })?.0)
}

/// Whether a path among `parameters` is probably on a remote service, and not on this machine.
pub(super) fn are_remote(parameters: &[Parameter<'_>]) -> bool {
    parameters.iter().any(|found| {
        matches!(found.name, "repo" | "owner" | "project_id" | "branch" | "bucket")
            || found.name.ends_with("Id")
    })
}

pub(super) fn of<'a>(tool: &'a Node, name: &'a str) -> Vec<Parameter<'a>> {
    let properties = |schema: &'a Node| {
        let members = schema.members_at("properties").iter();
        members.map(move |member| Parameter { name: &member.key, schema: &member.value, tool: name })
    };
    let Some(root) = tool.first_of(&["inputSchema", "input_schema", "parameters"]) else { return Vec::new() };
    let branches =
        ["allOf", "anyOf", "oneOf"].into_iter().filter_map(|key| root.get(key)).flat_map(Node::items);
    let referred = root.get("$ref").map(|_| root).into_iter().chain(branches).take(MAX_BRANCHES);
    let schemas = [root].into_iter().chain(referred.map(|schema| resolved(schema, tool)));
    let mut found: Vec<_> = schemas.flat_map(properties).collect();
    let wrapped: Vec<_> = found
        .iter()
        .filter(|outer| WRAPPERS.contains(&outer.name))
        .take(WRAPPERS.len())
        .flat_map(|outer| properties(resolved(outer.schema, tool)))
        .collect();
    found.extend(wrapped);
    found
}

/// Follows a `$ref` into the tool's own schema. Any other `schema` is returned as it is.
fn resolved<'a>(schema: &'a Node, tool: &'a Node) -> &'a Node {
    let steps = schema
        .str_at("$ref")
        .and_then(|target| target.strip_prefix("#/"))
        .map(|path| path.split('/').take(4));
    steps.and_then(|mut steps| steps.try_fold(tool.get("inputSchema")?, Node::get)).unwrap_or(schema)
}
