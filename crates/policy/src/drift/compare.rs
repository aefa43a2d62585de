//! Walks a pinned definition beside the present one.

use std::collections::BTreeSet;

use mcpwarrant_document::text::shorten;
use serde_json::Value;

use crate::lock::Here;

pub(super) struct Difference<'a> {
    pub path: Vec<String>,
    pub old: Option<&'a Value>,
    pub new: Option<&'a Value>,
}

pub(crate) fn is_same(old: &Value, new: &Value, here: &Here<'_>) -> bool {
    match (old, new) {
        (Value::String(old), Value::String(new)) => here.fits(old, new),
        (Value::Array(old), Value::Array(new)) => {
            old.len() == new.len() && old.iter().zip(new).all(|(old, new)| is_same(old, new, here))
        }
        (Value::Object(old), Value::Object(new)) => {
            old.len() == new.len()
                && old.iter().all(|(key, old)| new.get(key).is_some_and(|new| is_same(old, new, here)))
        }
        _ => old == new,
    }
}

pub(super) fn differences<'a>(old: &'a Value, new: &'a Value, here: &Here<'_>) -> Vec<Difference<'a>> {
    let mut found = Vec::new();
    walk(Some(old), Some(new), here, &mut Vec::new(), &mut found);
    found
}

fn walk<'a>(
    old: Option<&'a Value>,
    new: Option<&'a Value>,
    here: &Here<'_>,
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
            old.iter()
                .zip(new)
                .enumerate()
                .map(|(index, (old, new))| (index.to_string(), Some(old), Some(new)))
                .collect()
        }
        (Some(old), Some(new)) if is_same(old, new, here) => return,
        _ => return found.push(Difference { path: path.clone(), old, new }),
    };
    for (key, old, new) in children {
        path.push(key);
        walk(old, new, here, path, found);
        path.pop();
    }
}
