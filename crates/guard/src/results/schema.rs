//! Finds the values of a structured result that the tool's `outputSchema` constrains.
//!
//! A client checks a result against that schema, and drops the whole result if a mask does not fit it.

use std::collections::HashSet;
use std::sync::Arc;

use mcpwarrant_model::Node;
use serde_json::Value;

use super::MASK;

/// The keywords that a string may no longer meet once part of it is masked.
const CONSTRAINTS: [&str; 7] =
    ["format", "pattern", "enum", "const", "minLength", "maxLength", "contentEncoding"];
const ALTERNATIVES: [&str; 3] = ["allOf", "anyOf", "oneOf"];
/// At most this many schemas are followed for one value, because references can form a cycle.
const MAX_SCHEMAS: usize = 64;

#[derive(Clone, Debug)]
pub(crate) struct OutputSchema(Arc<Value>);

impl OutputSchema {
    /// Parses the schema. Returns `None` if it constrains no string.
    pub(crate) fn of(json: &str) -> Option<Self> {
        CONSTRAINTS.iter().find(|keyword| json.contains(*keyword))?;
        json.parse().ok().map(Arc::new).map(Self)
    }

    fn collect<'a>(&self, node: &'a Node, schemas: Vec<&Value>, fixed: &mut HashSet<&'a str>) {
        let schemas = self.with_alternatives(schemas);
        let has = |keywords: &[&str]| {
            schemas.iter().any(|schema| keywords.iter().any(|key| schema.get(key).is_some()))
        };
        if schemas.is_empty() {
            return;
        }
        fixed.extend(node.as_str().filter(|text| schemas.iter().any(|schema| may_break(schema, text))));
        for (index, item) in node.items().iter().enumerate() {
            let inner = schemas.iter().flat_map(|schema| {
                let listed =
                    schema.get("prefixItems").or(schema.get("items")).and_then(|list| list.get(index));
                listed.or(schema.get("items"))
            });
            self.collect(item, inner.collect(), fixed);
        }
        for member in node.members() {
            fixed.extend(Some(&*member.key).filter(|_| has(&["propertyNames", "patternProperties"])));
            let inner = schemas.iter().flat_map(|schema| {
                let own = schema["properties"].get(&*member.key).or(schema.get("additionalProperties"));
                own.into_iter()
                    .chain(schema["patternProperties"].as_object().into_iter().flat_map(|all| all.values()))
            });
            self.collect(&member.value, inner.take(MAX_SCHEMAS).collect(), fixed);
        }
    }

    /// Adds each schema that one of `schemas` refers to or is made of.
    fn with_alternatives<'s>(&'s self, mut schemas: Vec<&'s Value>) -> Vec<&'s Value> {
        let mut next = 0;
        while let Some(schema) = schemas.get(next).copied() {
            let named = schema["$ref"].as_str().and_then(|name| self.0.pointer(name.strip_prefix('#')?));
            let parts = ALTERNATIVES.iter().filter_map(|key| schema[key].as_array()).flatten();
            let branches = ["then", "else"].into_iter().filter_map(|key| schema.get(key));
            let room = MAX_SCHEMAS.saturating_sub(schemas.len());
            schemas.extend(named.into_iter().chain(parts).chain(branches).take(room));
            next += 1;
        }
        schemas
    }
}

/// Whether `text` may no longer meet `schema` once part of it is masked.
fn may_break(schema: &Value, text: &str) -> bool {
    // A mask is less than three times as long as the shortest secret.
    let (shortest, longest) = (MASK.len() as u64, 3 * text.len() as u64);
    CONSTRAINTS.iter().any(|keyword| match (*keyword, schema.get(keyword)) {
        (_, None) => false,
        ("minLength", Some(least)) => least.as_u64().is_none_or(|least| least > shortest),
        ("maxLength", Some(most)) => most.as_u64().is_none_or(|most| most < longest),
        _ => true,
    })
}

/// Returns the strings in the `structuredContent` of `result` that any of `schemas` constrains.
pub(crate) fn constrained_values<'a>(result: &'a Node, schemas: &[OutputSchema]) -> HashSet<&'a str> {
    let mut fixed = HashSet::new();
    // A finished task has the tool's result inside its own.
    if let Some(content) = result.get("structuredContent").or(result.at(&["result", "structuredContent"])) {
        schemas.iter().for_each(|schema| schema.collect(content, vec![&schema.0], &mut fixed));
    }
    fixed
}
