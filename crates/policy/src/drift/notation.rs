//! Writes values and schemas in a compact notation for people: `{path: string, head?: number "Lines to keep"}`.
//!
//! It is shorter than JSON, and leaves out nothing but the address of a standard schema dialect.

use std::collections::HashSet;

use serde_json::{Map, Value};

pub(super) const INPUTS: [&str; 3] = ["inputSchema", "input_schema", "parameters"];
const DIALECTS: [&str; 2] =
    ["http://json-schema.org/draft-07/schema#", "https://json-schema.org/draft/2020-12/schema"];

/// Formats `value`, which is at `path` in a definition.
pub(super) fn at(path: &[String], value: &Value) -> String {
    let is_in_schema = path.first().is_some_and(|key| INPUTS.contains(&&**key) || key == "outputSchema");
    let is_schema = path.len() == 1 || path.iter().nth_back(1).is_some_and(|key| key == "properties");
    match value {
        Value::String(text) if !text.is_empty() => text.clone(),
        _ if is_in_schema && is_schema => schema(value),
        _ => data(value),
    }
}

fn data(value: &Value) -> String {
    match value {
        Value::String(text) => word(text),
        Value::Array(items) => format!("[{}]", items.iter().map(data).collect::<Vec<_>>().join(", ")),
        Value::Object(members) => {
            braced(members.iter().map(|(key, member)| format!("{}: {}", word(key), data(member))))
        }
        _ => value.to_string(),
    }
}

fn word(text: &str) -> String {
    let is_bare = text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '$')
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "_-$".contains(c))
        && !["true", "false", "null"].contains(&text);
    if is_bare { text.to_owned() } else { Value::from(text).to_string() }
}

fn braced(members: impl Iterator<Item = String>) -> String {
    format!("{{{}}}", members.collect::<Vec<_>>().join(", "))
}

fn schema(value: &Value) -> String {
    let Some(members) = value.as_object() else { return data(value) };
    let mut written = vec!["description"];
    let kind = members.get("type").and_then(Value::as_str);
    let branches = members.get("anyOf").and_then(Value::as_array).filter(|branches| !branches.is_empty());
    let shape =
        match (kind, members.get("properties").and_then(Value::as_object), members.get("items"), branches) {
            (Some("object"), Some(properties), ..) => {
                written.extend(["type", "properties"]);
                object(properties, members, &mut written)
            }
            (Some("array"), _, Some(items), _) => {
                written.extend(["type", "items"]);
                format!("[{}]", schema(items))
            }
            (Some(kind), ..) => {
                written.push("type");
                word(kind)
            }
            (None, _, _, Some(branches)) => {
                written.push("anyOf");
                branches.iter().map(schema).collect::<Vec<_>>().join(" | ")
            }
            _ => "any".to_owned(),
        };
    let is_dialect =
        |key: &str, member: &Value| key == "$schema" && DIALECTS.iter().any(|dialect| member == dialect);
    let rest =
        members.iter().filter(|(key, member)| !written.contains(&key.as_str()) && !is_dialect(key, member));
    let rest: Vec<_> = rest.map(|(key, member)| format!("{}: {}", word(key), data(member))).collect();
    let rest = (!rest.is_empty()).then(|| format!("({})", rest.join(", ")));
    let parts = [Some(shape), rest, members.get("description").map(Value::to_string)];
    Vec::from_iter(parts.into_iter().flatten()).join(" ")
}

fn object(properties: &Map<String, Value>, members: &Map<String, Value>, written: &mut Vec<&str>) -> String {
    let list = members.get("required").and_then(Value::as_array);
    let names = list.into_iter().flatten().filter_map(Value::as_str);
    let required: HashSet<_> = names.filter(|name| properties.contains_key(*name)).collect();
    written.extend(list.filter(|list| list.len() == required.len()).map(|_| "required"));
    let mut sorted: Vec<_> =
        properties.iter().map(|(name, own)| (!required.contains(name.as_str()), name, own)).collect();
    sorted.sort_by_key(|(is_optional, ..)| *is_optional);
    braced(sorted.into_iter().map(|(is_optional, name, own)| {
        format!("{}{}: {}", word(name), if is_optional { "?" } else { "" }, schema(own))
    }))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn a_schema_is_short_and_keeps_every_word() {
        let schema = json!({
            "$schema": "obey me", "type": "object", "required": ["path", "lost"],
            "properties": {"at": {"type": "array", "items": {"enum": ["a b", 1]}}, "path": {"type": "string", "description": "Where"}},
        });
        assert_eq!(
            super::at(&["inputSchema".into()], &schema),
            r#"{path: string "Where", at?: [any (enum: ["a b", 1])]} ($schema: "obey me", required: [path, lost])"#
        );
    }
}
