//! Writes the tools found in the code as a JSON catalog, and maps each part of it back to the code.

use std::ops::Range;

use foldhash::HashSet;
use mcpwarrant_model::Place;
use serde_json::Value;

use super::{Parameter, Tool};
use crate::project::Project;
use crate::scopes::ExprRef;
use crate::syntax::Kind;

#[derive(Default)]
pub struct Definitions {
    /// The tools, in the format of a saved catalog.
    pub json: String,
    pub tools: usize,
    pub names: Vec<String>,
    /// Each entry has an offset in the JSON, and the code that the part starting there came from.
    origins: Vec<(usize, Place)>,
}

impl Definitions {
    /// Returns the code that this range of the JSON came from.
    pub fn origin(&self, range: Range<usize>) -> Option<Place> {
        let after = self.origins.partition_point(|(start, _)| *start <= range.start);
        self.origins.get(after.saturating_sub(1)).map(|(_, place)| *place)
    }
}

struct Writer<'p, 'a> {
    project: &'p Project<'a>,
    written: Definitions,
}

pub(crate) fn definitions<'a>(project: &Project<'a>, tools: &[Tool<'a>]) -> Definitions {
    let (mut writer, mut seen) = (Writer { project, written: Definitions::default() }, HashSet::default());
    writer.put("{\"tools\":[");
    // Build output repeats its source. Two tools with one name are both kept only if their descriptions differ.
    let words = |tool: &Tool<'a>| {
        tool.description.as_ref().map(|(text, _)| text.split_whitespace().collect::<String>())
    };
    let described: HashSet<_> =
        tools.iter().filter(|tool| tool.description.is_some()).map(|tool| &tool.name).collect();
    let named = tools.iter().filter(|tool| {
        !tool.name.is_empty() && (tool.description.is_some() || !described.contains(&tool.name))
    });
    for tool in named.filter(|tool| seen.insert((&tool.name, words(tool)))) {
        writer.put(if writer.written.tools == 0 { "" } else { "," });
        writer.tool(tool);
    }
    writer.put("]");
    let is_server = |name: &str| name.ends_with("Server") || name == "FastMCP";
    let servers = project.units.iter().flat_map(|unit| &unit.nodes).filter_map(|node| {
        Some((node.at, node.at.expr.call().filter(|(callee, _)| is_server(callee.last_name()))?.1))
    });
    let mut options = servers.flat_map(|(at, arguments)| {
        arguments.iter().map(move |argument| project.plain(at.to(argument))).chain([at])
    });
    let with_text = |at: ExprRef<'a>| Some((project.text(at)?, at));
    if let Some((text, at)) =
        options.find_map(|options| with_text(options.field("instructions Instructions")?))
    {
        writer.member("instructions", &text, project.plain(at));
    }
    writer.put("}");
    writer.written
}

impl<'a> Writer<'_, 'a> {
    fn put(&mut self, json: &str) {
        self.written.json += json;
    }

    fn put_from(&mut self, at: ExprRef<'a>, json: &str) {
        self.written.origins.push((self.written.json.len(), self.project.place(at)));
        self.put(json);
    }

    fn member(&mut self, key: &str, text: &str, at: ExprRef<'a>) {
        self.put_from(at, &format!(",\"{key}\":{}", Value::from(text)));
    }

    fn tool(&mut self, tool: &Tool<'a>) {
        self.written.tools += 1;
        self.written.names.push(tool.name.clone());
        self.put_from(tool.at, &format!("{{\"name\":{}", Value::from(&*tool.name)));
        tool.description.iter().for_each(|(text, at)| self.member("description", text, *at));
        if let Some(at) = tool.annotations {
            let hint = |(key, value): (&str, &crate::syntax::Expr)| match value.kind {
                Kind::Bool(is_set) if key.ends_with("Hint") => {
                    Some((key.get(..1)?.to_lowercase() + &key[1..], is_set))
                }
                _ => None,
            };
            let hints: Value = at.expr.pairs().filter_map(hint).collect();
            self.put_from(at, &format!(",\"annotations\":{hints}"));
        }
        self.put_from(tool.at, ",\"inputSchema\":{\"type\":\"object\"");
        self.properties(&tool.parameters);
        self.put("}}");
    }

    fn properties(&mut self, parameters: &[Parameter<'a>]) {
        self.put(",\"properties\":{");
        for (index, parameter) in parameters.iter().enumerate() {
            self.put(if index == 0 { "" } else { "," });
            let fallback = if parameter.fields.is_empty() { "string" } else { "object" };
            let kind = if parameter.kind.is_empty() { fallback } else { parameter.kind };
            let closed = if parameter.is_constrained && kind == "string" { ",\"enum\":[]" } else { "" };
            let name = Value::from(&*parameter.name);
            self.put_from(parameter.at, &format!("{name}:{{\"type\":\"{kind}\"{closed}"));
            parameter.description.iter().for_each(|(text, at)| self.member("description", text, *at));
            if !parameter.fields.is_empty() {
                self.properties(&parameter.fields);
            }
            self.put("}");
        }
        self.put("}");
    }
}
