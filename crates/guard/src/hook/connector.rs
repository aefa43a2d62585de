//! Describes an MCP tool that no proxy guards. A hook sees no definition, so it goes by the name and the arguments.

use mcpwarrant_analysis::classify_tools;
use mcpwarrant_model::{Catalog, Node, Part, SourceId, Value};
use serde_json::json;

use crate::Settings;
use crate::catalog::Entry;
use crate::refusal::Refusal;

/// This stands for a server whose name cannot be told from its tool's.
const UNNAMED_SERVER: &str = "mcp";

/// Splits the name under which a client offers a tool. `named` is the server, if the event has it apart, and `known`
/// are the servers in the policy.
pub(super) fn server_and_tool<'a>(
    name: &'a str,
    named: Option<&'a str>,
    known: &[&'a str],
) -> (&'a str, &'a str) {
    let name =
        ["mcp__", "mcp_", "MCP:", "@"].iter().find_map(|start| name.strip_prefix(start)).unwrap_or(name);
    // Codex writes each dash in a server's name as an underscore.
    let after = |server: &'a str| {
        let start =
            name.get(..server.len()).filter(|start| start.replace('-', "_") == server.replace('-', "_"))?;
        let tool = name[start.len()..].strip_prefix(['_', '-', '/'])?;
        Some((server, tool.strip_prefix('_').unwrap_or(tool)))
    };
    let by_policy = || known.iter().filter_map(|server| after(server)).max_by_key(|(server, _)| server.len());
    let by_separator = || name.rsplit_once("__").or(name.split_once('/'));
    match named {
        Some(server) => after(server).or_else(by_separator).unwrap_or((server, name)),
        None => by_policy().or_else(by_separator).unwrap_or((UNNAMED_SERVER, name)),
    }
}

/// Returns the name by which a proxy announces this tool.
pub(super) fn full_name(server: &str, tool: &str) -> String {
    if server == UNNAMED_SERVER { tool.to_owned() } else { format!("{server}{tool}") }
}

pub(super) fn entry(tool: &str, arguments: &Node, settings: &Settings) -> Result<Entry, Refusal> {
    const MAX_PARAMETERS: usize = 64;
    let schema = |value: &Node| match value.value {
        Value::Array(_) => json!({"type": "array", "items": {"type": "string"}}),
        Value::Object(_) => json!({"type": "object"}),
        Value::Number(_) => json!({"type": "number"}),
        _ if value.as_bool().is_some() => json!({"type": "boolean"}),
        _ => json!({"type": "string"}),
    };
    let members = arguments.members().iter().take(MAX_PARAMETERS);
    let properties =
        serde_json::Map::from_iter(members.map(|member| (member.key.to_string(), schema(&member.value))));
    let text =
        json!({"tools": [{"name": tool, "inputSchema": {"type": "object", "properties": properties}}]})
            .to_string();
    let catalog = Catalog::new(
        SourceId(0),
        mcpwarrant_document::parse_strict_json(&text).map_err(Refusal::unavailable)?.into(),
    );
    let (tools, definition) =
        (classify_tools(&catalog, &settings.corrections), catalog.definitions(Part::Tool).next());
    let definition = definition.ok_or_else(|| Refusal::unavailable("the event names no tool"))?;
    Ok(Entry::new(&definition, tools.first(), None, &settings.rules.tools(), settings))
}
