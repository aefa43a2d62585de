//! Codex expands no references, but has keys that name a variable to pass on.

use toml_edit::{Array, DocumentMut, InlineTable, Item, TableLike, Value};

/// A literal value of a server that is to come from a variable.
#[derive(Clone, Debug)]
pub struct Forwarding {
    pub server: String,
    /// The header that holds it. Otherwise it is in `env`, under the variable's own name.
    pub header: Option<String>,
    pub is_bearer: bool,
    pub variable: String,
}

pub fn forward_in_codex(text: &str, forwardings: &[Forwarding]) -> Option<String> {
    let mut document: DocumentMut = text.parse().ok()?;
    for Forwarding { server, header, is_bearer, variable } in forwardings {
        let entry = document.get_mut("mcp_servers")?.get_mut(server)?;
        let has_lines = entry.is_table();
        let entry = entry.as_table_like_mut()?;
        let (table, key) = header.as_ref().map_or(("env", variable), |header| ("http_headers", header));
        let comments = take(entry, table, key)?;
        let added = match header {
            None => {
                let names = entry.entry("env_vars").or_insert(Array::new().into()).as_array_mut()?;
                if names.iter().all(|name| name.as_str() != Some(variable)) {
                    names.push(variable);
                }
                "env_vars"
            }
            Some(_) if *is_bearer && !entry.contains_key("bearer_token_env_var") => {
                entry.insert("bearer_token_env_var", variable.into());
                "bearer_token_env_var"
            }
            Some(_) if *is_bearer => return None,
            Some(header) => {
                let headers = entry.entry("env_http_headers").or_insert(InlineTable::new().into());
                headers.as_table_like_mut()?.insert(header, variable.into());
                "env_http_headers"
            }
        };
        if has_lines && !comments.is_empty() {
            let mut key = entry.key_mut(added)?;
            let before = key.leaf_decor().prefix().and_then(|prefix| prefix.as_str()).unwrap_or_default();
            let prefix = format!("{comments}{before}");
            key.leaf_decor_mut().set_prefix(prefix);
        }
    }
    let new = super::keeping_line_ends(text, &document.to_string());
    let is_kept = |line: &str| !line.trim_start().starts_with('#') || new.contains(line.trim());
    (text.lines().all(is_kept) && new.parse::<DocumentMut>().is_ok()).then_some(new)
}

/// Removes a value, and returns the comments that were above and beside it.
fn take(entry: &mut dyn TableLike, table: &str, key: &str) -> Option<String> {
    let table = entry.get_mut(table)?.as_table_like_mut()?;
    let above = table.key(key)?.leaf_decor().prefix().cloned();
    let value = table.remove(key);
    let beside = value.as_ref().and_then(Item::as_value).map(Value::decor).and_then(|decor| decor.suffix());
    let lines =
        above.iter().chain(beside).filter_map(|text| text.as_str()).flat_map(str::lines).map(str::trim);
    Some(lines.filter(|line| line.starts_with('#')).map(|line| format!("{line}\n")).collect())
}
