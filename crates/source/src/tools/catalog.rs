//! Writes the tools found in the code as a JSON catalog, and maps each part of it back to the code.

use std::ops::Range;

use foldhash::HashSet;
use mcpwarrant_model::Place;
use mcpwarrant_redact::secret::name_words;
use serde_json::Value as Json;

use super::{Handler, Shape};
use crate::flow::{Flow, Safety, Text, Value};
use crate::project::{Project, Site};

/// Code can use one long text or one large schema any number of times.
const MAX_BYTES: usize = 32 << 20;
const MAX_DEPTH: usize = 4;

#[derive(Default)]
pub struct Definitions {
    /// The tools, in the format of a saved catalog.
    pub json: String,
    pub tools: usize,
    /// Whether some tools were left out, because the catalog grew too large.
    pub is_cut_short: bool,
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

struct Writer<'a> {
    project: &'a Project<'a>,
    written: Definitions,
}

pub(crate) fn definitions(flow: &mut Flow<'_>) -> Definitions {
    let (mut writer, mut seen) =
        (Writer { project: flow.project, written: Definitions::default() }, HashSet::default());
    let mut tools = Vec::from_iter(
        flow.handlers.iter().copied().filter(|handler| handler.is_tool() && handler.is_listed),
    );
    // Build output repeats its source. Two tools with one name are both kept only if their descriptions differ.
    tools.sort_by_key(|tool| flow.project.unit(tool.at).file.is_built);
    let described: HashSet<_> =
        tools.iter().filter(|tool| tool.description.is_some()).map(|tool| tool.name).collect();
    writer.put("{\"tools\":[");
    for tool in tools.iter().filter(|tool| tool.description.is_some() || !described.contains(tool.name)) {
        if writer.is_full() {
            break;
        }
        if seen.insert((
            tool.name,
            tool.description.map(|text| text.shown().split_whitespace().collect::<String>()),
        )) {
            writer.put(if writer.written.tools == 0 { "" } else { "," });
            let hints = tool.annotations.map_or(Vec::new(), |annotations| {
                annotations.defaults().flat_map(|one| flow.entries(one)).collect()
            });
            writer.tool(tool, &hints);
        }
    }
    writer.put("]");
    flow.instructions.into_iter().for_each(|text| writer.member("instructions", text));
    writer.put("}");
    writer.written
}

/// Returns the protocol's name for a hint, which each language spells in its own way.
fn hint_name(written: &str) -> Option<&'static str> {
    let words = name_words(written).concat();
    let names = ["readOnlyHint", "destructiveHint", "idempotentHint", "openWorldHint"];
    names.into_iter().find(|name| name[..name.len() - 4].eq_ignore_ascii_case(words.trim_end_matches("hint")))
}

impl<'a> Writer<'a> {
    fn is_full(&mut self) -> bool {
        self.written.is_cut_short |= self.written.json.len() > MAX_BYTES;
        self.written.is_cut_short
    }

    fn put(&mut self, json: &str) {
        self.written.json += json;
    }

    fn put_from(&mut self, at: Site<'a>, json: &str) {
        self.written.origins.push((self.written.json.len(), self.project.place(at)));
        self.put(json);
    }

    fn member(&mut self, key: &str, text: &Text<'a>) {
        self.put_from(text.at, &format!(",\"{key}\":{}", Json::from(text.shown())));
    }

    fn tool(&mut self, tool: &Handler<'a>, hints: &[(&str, Value<'a>)]) {
        self.written.tools += 1;
        self.put_from(tool.at, &format!("{{\"name\":{}", Json::from(tool.name)));
        tool.description.into_iter().for_each(|text| self.member("description", text));
        let hint = |(key, value): &(&str, Value<'a>)| {
            if let Value::Bool(is_set) = value { Some((hint_name(key)?, *is_set)) } else { None }
        };
        let hints = Vec::from_iter(hints.iter().filter_map(hint));
        if !hints.is_empty() {
            self.put_from(tool.at, &format!(",\"annotations\":{}", Json::from_iter(hints)));
        }
        self.put_from(tool.at, ",\"inputSchema\":{\"type\":\"object\"");
        self.properties(tool.shape.map_or(&[], |shape| shape.fields), 0);
        self.put("}}");
    }

    fn properties(&mut self, fields: &[Shape<'a>], depth: usize) {
        self.put(",\"properties\":{");
        for (index, field) in fields.iter().enumerate() {
            if self.is_full() {
                break;
            }
            self.put(if index == 0 { "" } else { "," });
            let fallback = if field.fields.is_empty() { "string" } else { "object" };
            let kind = if field.kind.is_empty() { fallback } else { field.kind };
            let is_closed = field.safety.unread_schema == Safety::ALL.risks && kind == "string";
            let closed = if is_closed { ",\"enum\":[]" } else { "" };
            self.put_from(field.at, &format!("{}:{{\"type\":\"{kind}\"{closed}", Json::from(field.name)));
            field.description.into_iter().for_each(|text| self.member("description", text));
            if !field.fields.is_empty() && depth < MAX_DEPTH {
                self.properties(field.fields, depth + 1);
            }
            self.put("}");
        }
        self.put("}");
    }
}
