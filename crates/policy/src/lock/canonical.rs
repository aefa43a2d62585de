//! Puts a definition into a canonical form, so that definitions with the same meaning get the same digest.

use std::collections::BTreeMap;

use mcpwarrant_document::text::hex;
use mcpwarrant_model::{Node, Value as Written};
use serde_json::{Number, Value};
use sha2::{Digest, Sha256};

use super::LocalValues;

/// JSON Schema reads these lists as sets, so their order does not matter.
const SETS: [&str; 3] = ["required", "enum", "type"];

/// Converts `node`, which is under `key`. Keys are sorted and made portable, but values keep their local text.
pub(super) fn of(node: &Node, key: &str, local: &LocalValues<'_>) -> Value {
    match &node.value {
        Written::Null => Value::Null,
        Written::Bool(flag) => (*flag).into(),
        Written::Number(text) => number(text).map_or_else(|| text.as_str().into(), Value::Number),
        // Sorting would keep a secret or a setting that has commas from being recognised.
        Written::String(text) if key == "default" && text.contains(',') && local.portable(text) == **text => {
            sorted_list(text).unwrap_or_else(|| text.to_string()).into()
        }
        Written::String(text) => text.as_str().into(),
        Written::Array(items) => {
            let mut items: Vec<_> = items.iter().map(|item| of(item, "", local)).collect();
            if SETS.contains(&key) {
                items.sort_by_cached_key(|item| compact(&local.portable_value(item)));
            }
            items.into()
        }
        Written::Object(members) => {
            let mut by_key: BTreeMap<String, Vec<Value>> = BTreeMap::new();
            for member in members {
                let value = of(&member.value, &member.key, local);
                by_key.entry(local.portable(&member.key)).or_default().push(value);
            }
            // Clients differ on which of a repeated key counts, so each is kept.
            let mut all = BTreeMap::new();
            for (key, values) in by_key {
                let name =
                    |repeat| if repeat == 0 { key.clone() } else { format!("{key}⟦repeat {repeat}⟧") };
                all.extend(values.into_iter().rev().enumerate().map(|(repeat, value)| (name(repeat), value)));
            }
            all.into_iter().collect()
        }
    }
}

/// Parses a number, so that `1.0` and `1` are equal.
fn number(text: &str) -> Option<Number> {
    const EXACT: f64 = (1_u64 << 53) as f64;
    let number: Number = text.parse().ok()?;
    let whole =
        number.as_f64().filter(|float| number.is_f64() && float.fract() == 0.0 && float.abs() < EXACT);
    Some(whole.map_or(number, |whole| (whole as i64).into()))
}

/// Sorts a comma-separated list of names, because Python servers join a set in a different order at each start.
fn sorted_list(text: &str) -> Option<String> {
    let separator = if text.contains(", ") { ", " } else { "," };
    let mut items: Vec<_> = text.split(separator).collect();
    let is_name = |item: &&str| {
        item.contains(char::is_alphabetic)
            && item.chars().all(|c| c.is_ascii_alphanumeric() || "_-.*:".contains(c))
    };
    items.sort_unstable();
    items.iter().all(is_name).then(|| items.join(separator))
}

/// Returns the SHA-256 of `value` as compact JSON with sorted keys.
pub(super) fn digest(value: &Value) -> String {
    format!("sha256:{}", hex(&Sha256::digest(compact(value))))
}

fn compact(value: &Value) -> String {
    let mut text = String::new();
    write(value, &mut text);
    text
}

/// Writes JSON by hand, because a digest must not depend on how a library prints numbers.
fn write(value: &Value, out: &mut String) {
    let (brackets, children): (_, Vec<_>) = match value {
        Value::Array(items) => (['[', ']'], items.iter().map(|item| (None, item)).collect()),
        Value::Object(members) => {
            let sorted: BTreeMap<_, _> = members.iter().collect();
            (['{', '}'], sorted.into_iter().map(|(key, member)| (Some(key), member)).collect())
        }
        Value::Number(number) if number.is_f64() => {
            return out.push_str(&number.as_f64().unwrap_or_default().to_string());
        }
        _ => return out.push_str(&value.to_string()),
    };
    out.push(brackets[0]);
    for (index, (key, child)) in children.into_iter().enumerate() {
        if index > 0 {
            out.push(',');
        }
        if let Some(key) = key {
            out.extend([&Value::from(key.as_str()).to_string(), ":"]);
        }
        write(child, out);
    }
    out.push(brackets[1]);
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_list_of_names_is_sorted() {
        assert_eq!(sorted_list("status,id,*all").as_deref(), Some("*all,id,status"));
        for text in ["send it, then ask", "52.5,13.4", "b,a, c", "/b,/a"] {
            assert_eq!(sorted_list(text), None, "{text}");
        }
    }

    #[test]
    fn the_digest_is_of_compact_sorted_json() {
        assert_eq!(compact(&json!({"b": [1.5, "é\n"], "a": null})), r#"{"a":null,"b":[1.5,"é\n"]}"#);
        assert!(digest(&json!({})).starts_with("sha256:44136fa355b3678a"));
    }
}
