//! Builds the headers that repeat parts of a request's body, for gateways that do not read the body.
//!
//! Revision 2026-07-28 calls this mirroring.

use std::collections::HashSet;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

const HEADER_KEYWORD: &str = "x-mcp-header";

/// Returns the `Mcp-Method` header, and `Mcp-Name` if the method names something.
pub fn request(method: &str, params: &Value) -> Vec<(String, String)> {
    let name = match method {
        "tools/call" | "prompts/get" => params["name"].as_str(),
        "resources/read" => params["uri"].as_str(),
        "tasks/get" | "tasks/update" | "tasks/cancel" => params["taskId"].as_str(),
        _ => None,
    };
    let name = name.map(|name| ("mcp-name".to_owned(), encoded(name)));
    [("mcp-method".to_owned(), method.to_owned())].into_iter().chain(name).collect()
}

/// Returns the `Mcp-Param-*` headers of a call. It fails if the tool's schema has an invalid `x-mcp-header`.
pub fn arguments(schema: &Value, arguments: &Value) -> Result<Vec<(String, String)>, String> {
    let mut marked = Vec::new();
    collect(schema, Some(arguments), &mut marked);
    let mut seen = HashSet::new();
    let header = |(property, value): (&Value, Option<&Value>)| {
        let is_token = |name: &&str| {
            !name.is_empty()
                && name.bytes().all(|c| c.is_ascii_alphanumeric() || b"!#$%&'*+-.^_`|~".contains(&c))
        };
        let is_simple = matches!(property["type"].as_str(), Some("string" | "integer" | "boolean"));
        let name = property[HEADER_KEYWORD].as_str().filter(is_token).map(str::to_lowercase);
        match (name.filter(|name| value.is_some() && is_simple && seen.insert(name.clone())), value) {
            (None, _) => {
                Some(Err(format!("the tool's `{HEADER_KEYWORD}` {} is not valid", property[HEADER_KEYWORD])))
            }
            (_, None | Some(Value::Null)) => None,
            (Some(name), Some(value)) => Some(Ok((
                format!("mcp-param-{name}"),
                value.as_str().map_or_else(|| value.to_string(), encoded),
            ))),
        }
    };
    marked.into_iter().filter_map(header).collect()
}

/// Collects each schema that has `x-mcp-header`, with the argument that it describes. The argument is `None` if the
/// schema is nested in anything but `properties`, which is not allowed.
fn collect<'a>(
    schema: &'a Value,
    argument: Option<&'a Value>,
    marked: &mut Vec<(&'a Value, Option<&'a Value>)>,
) {
    schema.as_array().into_iter().flatten().for_each(|item| collect(item, None, marked));
    for (keyword, inner) in schema.as_object().into_iter().flatten() {
        match &**keyword {
            HEADER_KEYWORD => marked.push((schema, argument)),
            "properties" => {
                for (name, property) in inner.as_object().into_iter().flatten() {
                    collect(property, argument.map(|object| &object[name]), marked);
                }
            }
            "default" | "examples" | "const" | "enum" => {}
            _ => collect(inner, None, marked),
        }
    }
}

fn encoded(value: &str) -> String {
    let is_plain = value.bytes().all(|byte| (b' '..=b'~').contains(&byte))
        && value.trim() == value
        && !(value.starts_with("=?base64?") && value.ends_with("?="));
    if is_plain { value.to_owned() } else { wrapped(value) }
}

/// Encodes a header value in the protocol's base64 form.
pub fn wrapped(value: &str) -> String {
    format!("=?base64?{}?=", BASE64_STANDARD.encode(value))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn arguments_are_mirrored_only_from_a_valid_schema() {
        let marked = |kind, name| json!({"type": kind, HEADER_KEYWORD: name});
        let schema = json!({"properties": {"a": marked("string", "A"), "b": marked("integer", "B"), "c": marked("boolean", "C")}});
        let headers = arguments(&schema, &json!({"a": " x", "b": 7})).unwrap();
        assert_eq!(
            headers,
            [("mcp-param-a".into(), "=?base64?IHg=?=".into()), ("mcp-param-b".into(), "7".into())]
        );
        for properties in [
            json!({"a": marked("number", "A")}),
            json!({"a": marked("string", "A B")}),
            json!({"a": marked("string", "A"), "b": marked("string", "a")}),
            json!({"a": {"items": marked("string", "A")}}),
        ] {
            assert!(arguments(&json!({"properties": properties}), &json!({})).is_err(), "{properties}");
        }
    }
}
