//! Gives the training code the exact tokens that the product's models read.

use anyhow::{Result, anyhow};
use mcpwarrant_analysis::Argument;
use mcpwarrant_analysis::inputs::{Position, ToolNames, each_window, is_too_short, position_of, tool_fields};
use mcpwarrant_document::{Syntax, parse};
use mcpwarrant_model::{Catalog, Part, SourceId};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// `tools` are the names of the other tools of the same server.
#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Request {
    /// Asks for the windows of a text. `position` is `d` for a description, `p` for a parameter, or else a result.
    Text { text: String, position: char, own: String, tools: Vec<String> },
    /// Asks for the windows of all the texts of a tool.
    Definition { tool: Value, tools: Vec<String> },
    /// Asks for the fields that a tool is classified by.
    Tool(Value),
    /// Asks for the fields that an argument's role is told from.
    Argument { name: String, kind: String, description: String, tool: String },
}

/// A window or a field. The first two values are the bytes of the text that a window comes from.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Tokens(pub usize, pub usize, pub Vec<u16>);

pub fn answer(request: &Request) -> Result<Vec<Tokens>> {
    let mut found = Vec::new();
    let mut read = |text: &str, position, own: &str, tools: &[String]| {
        let names = ToolNames { own, is_tool: &|name| tools.iter().any(|tool| tool == name) };
        each_window(text, position, names, |window| {
            found.push(Tokens(window.range.start, window.range.end, window.tokens.to_vec()));
        });
    };
    let field = |tokens| Tokens(0, 0, tokens);
    match request {
        Request::Text { text, position: 'd', own, tools } => read(text, Position::Description, own, tools),
        Request::Text { text, position: 'p', own, tools } => read(text, Position::Parameter, own, tools),
        Request::Text { text, .. } => read(text, Position::Result, "", &[]),
        Request::Definition { tool, tools } => {
            for definition in catalog(tool)?.definitions(Part::Tool) {
                definition.each_field(&mut |field| {
                    if !is_too_short(field.text) {
                        read(field.text, position_of(field, definition), definition.name(), tools);
                    }
                });
            }
        }
        Request::Tool(tool) => {
            found.extend(catalog(tool)?.definitions(Part::Tool).flat_map(tool_fields).map(field))
        }
        Request::Argument { name, kind, description, tool } => {
            found.extend(Argument { name, kind, description, format: "", tool }.fields().map(field));
        }
    }
    Ok(found)
}

fn catalog(tool: &Value) -> Result<Catalog> {
    let parsed = parse(&json!([tool]).to_string(), Syntax::Json)
        .map_err(|error| anyhow!("a tool is {}", error.reason))?;
    Ok(Catalog::new(SourceId(0), parsed.root.into()))
}
