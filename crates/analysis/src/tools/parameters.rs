//! Reads the parameters of a tool from its input schema.

use mcpwarrant_model::Node;

use crate::roles::{Role, is_url_switch};

/// Each word of a description is compared with the parameters, so more would take quadratic time.
const MAX_PARAMETERS: usize = 256;
/// Branches such as `anyOf` are limited, because each may refer to the same large schema.
const MAX_BRANCHES: usize = 16;

/// A wrapper such as `params` holds the real parameters one level down.
const WRAPPERS: &[&str] = &["params", "args", "arguments", "input", "request", "options", "body", "data"];

#[derive(Clone, Copy, Debug)]
pub struct Parameter<'a> {
    pub name: &'a str,
    pub schema: &'a Node,
    pub role: Role,
}

impl Parameter<'_> {
    /// Whether the caller may put any text in it.
    pub fn is_free(&self) -> bool {
        let is_anchored =
            |pattern: &str| pattern.starts_with('^') && pattern.contains(r"\.") && !pattern.contains(".*\\.");
        self.schema.first_of(&["enum", "const"]).is_none()
            && !self.schema.str_at("pattern").is_some_and(is_anchored)
            && !(self.name == "code" && is_short_code(self.schema))
            && (is_url_switch(self.name)
                || !matches!(self.schema.str_at("type"), Some("boolean" | "number" | "integer")))
    }
}

pub(super) fn free_text<'a>(parameters: &[Parameter<'a>], role: Role) -> Option<&'a str> {
    Some(parameters.iter().find(|found| found.role == role && found.is_free())?.name)
}

/// Whether a path among `parameters` is probably on a remote service, and not on this machine.
pub(super) fn are_remote(parameters: &[Parameter<'_>]) -> bool {
    parameters.iter().any(|found| {
        matches!(found.name, "repo" | "owner" | "project_id" | "branch" | "bucket")
            || found.name.ends_with("Id")
    })
}

/// Whether a parameter named `code` holds something like a country code, and not a program.
fn is_short_code(schema: &Node) -> bool {
    const KINDS: &[&str] =
        &["project", "country", "language", "currency", "status", "error", "promo", "stock"];
    let limit = schema.get("maxLength").and_then(Node::as_text).and_then(|text| text.parse::<u64>().ok());
    let mut words = schema.str_at("description").unwrap_or_default().split(' ').take(3);
    limit.is_some_and(|limit| limit <= 32)
        || words.any(|word| KINDS.iter().any(|kind| word.eq_ignore_ascii_case(kind)))
}

pub(super) fn of(tool: &Node) -> Vec<Parameter<'_>> {
    fn properties(schema: &Node) -> impl Iterator<Item = Parameter<'_>> {
        let members = schema.get("properties").map_or(&[][..], Node::members).iter();
        members.map(|member| Parameter {
            name: &member.key,
            schema: &member.value,
            role: Role::of_parameter(&member.key),
        })
    }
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
    if found.len() > MAX_PARAMETERS {
        // Keep one free parameter of each role first, so that filler parameters cannot push it out.
        let mut seen = foldhash::HashSet::default();
        found.sort_by_cached_key(|found| !(found.is_free() && seen.insert(found.role as u8)));
        found.truncate(MAX_PARAMETERS);
    }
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
