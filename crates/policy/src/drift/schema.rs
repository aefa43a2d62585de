//! Decides whether a change to an input schema lets a caller pass more than before.

use serde_json::Value;

use super::compare::Difference;

const NEW_ARGUMENT: &str = "takes a new argument";
const LOOSER: &str = "has a looser schema";

/// The members of these keywords are named schemas, so a member called `pattern` is not a keyword.
const MAPS: [&str; 4] = ["properties", "patternProperties", "$defs", "definitions"];
/// The values of these keywords are data, and not schemas.
const DATA: [&str; 4] = ["default", "examples", "const", "enum"];

/// Whether `schema` has no constraints, and so accepts anything. Some servers used to send such schemas.
pub(super) fn is_blank(schema: &Value) -> bool {
    schema.as_object().is_some_and(|members| members.keys().all(|key| key == "$schema"))
}

/// Says how `difference` loosens a schema, if it does. Its path starts with the key that holds the `present` schema.
pub(super) fn loosening(difference: &Difference<'_>, present: &Value) -> Option<&'static str> {
    let Difference { path, old, new } = difference;
    let (mut keyword, mut is_member) = ("", false);
    for key in &path[1..] {
        is_member = !is_member && MAPS.contains(&keyword);
        if DATA.contains(&keyword) {
            break;
        }
        keyword = if is_member { "" } else { key };
    }
    if is_member && old.is_none() {
        return (path[path.len() - 2] == "properties").then_some(NEW_ARGUMENT);
    }

    if path.len() == 1 && old.is_none() {
        return present["properties"].as_object().filter(|own| !own.is_empty()).map(|_| NEW_ARGUMENT);
    }
    if path.len() == 1 && old.is_some_and(is_blank) {
        return None;
    }

    let number = |value: &Option<&Value>| value.and_then(Value::as_f64);
    let is_looser = match keyword {
        "properties" if old.is_none() => {
            return new.and_then(Value::as_object).filter(|new| !new.is_empty()).map(|_| NEW_ARGUMENT);
        }
        "" if is_member => new.is_some(),
        "" | "properties" | "items" | "pattern" | "format" | "const" | "$ref" | "not" | "allOf"
        | "multipleOf" | "propertyNames" => old.is_some(),
        "additionalProperties" | "unevaluatedProperties" => {
            old.is_some_and(|old| old != true) && new.is_none_or(|new| new != false)
        }
        "enum" | "type" | "anyOf" | "oneOf" => {
            old.is_some() && (new.is_none() || missing_from(*old, *new).next().is_some())
        }
        "required" => {
            let owner = path[1..path.len() - 1]
                .iter()
                .try_fold(present, |value, key| value.get(key).or(value.get(key.parse::<usize>().ok()?)));
            // An argument that was removed has not become optional.
            missing_from(*new, *old).any(|name| {
                owner.is_none_or(|owner| !owner["properties"][name.as_str().unwrap_or_default()].is_null())
            })
        }
        "maximum" | "exclusiveMaximum" | "maxLength" | "maxItems" => {
            old.is_some() && (new.is_none() || number(new) > number(old))
        }
        "minimum" | "exclusiveMinimum" | "minLength" | "minItems" => number(new) < number(old),
        "default" => return old.map(|_| "has another default"),
        _ => false,
    };
    is_looser.then_some(if keyword.ends_with("Properties") { "allows undeclared arguments" } else { LOOSER })
}

/// Yields the items of `list` that `known` lacks. A single value counts as a list of one.
fn missing_from<'a>(known: Option<&'a Value>, list: Option<&'a Value>) -> impl Iterator<Item = &'a Value> {
    let items = |value: Option<&'a Value>| {
        value.map_or(&[][..], |value| value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice))
    };
    let known: std::collections::HashSet<_> = items(known).iter().collect();
    items(list).iter().filter(move |item| !known.contains(item))
}
