//! Finds the differences between a pinned definition and the current one.

use std::collections::BTreeSet;

use mcpwarrant_document::text::shorten;
use serde_json::Value;

use crate::lock::LocalValues;

pub(super) struct Difference<'a> {
    pub path: Vec<String>,
    pub old: Option<&'a Value>,
    pub new: Option<&'a Value>,
}

pub(super) fn differences<'a>(
    old: &'a Value,
    new: &'a Value,
    local: &LocalValues<'_>,
) -> Vec<Difference<'a>> {
    let mut found = Vec::new();
    walk(Some(old), Some(new), local, &mut Vec::new(), &mut found);
    found
}

fn walk<'a>(
    old: Option<&'a Value>,
    new: Option<&'a Value>,
    local: &LocalValues<'_>,
    path: &mut Vec<String>,
    found: &mut Vec<Difference<'a>>,
) {
    let children: Vec<_> = match (old, new) {
        (Some(old), Some(new))
            if path.len() == 1 && super::schema::is_blank(old) && !super::schema::is_blank(new) =>
        {
            return found.push(Difference { path: path.clone(), old: Some(old), new: Some(new) });
        }
        (Some(Value::Object(old)), Some(Value::Object(new))) => {
            let keys: BTreeSet<_> = old.keys().chain(new.keys()).collect();
            keys.into_iter().map(|key| (shorten(key, 200).into_owned(), old.get(key), new.get(key))).collect()
        }
        // A list of plain values reads better as a whole.
        (Some(Value::Array(old)), Some(Value::Array(new)))
            if old.len() == new.len() && old.iter().any(Value::is_object) =>
        {
            let items = old.iter().zip(new).enumerate();
            items.map(|(index, (old, new))| (index.to_string(), Some(old), Some(new))).collect()
        }
        (Some(old), Some(new)) if local.value_fits(old, new) => return,
        _ => return found.push(Difference { path: path.clone(), old, new }),
    };
    for (key, old, new) in children {
        path.push(key);
        walk(old, new, local, path, found);
        path.pop();
    }
}
