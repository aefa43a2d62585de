//! Adds grants to a server's sandbox in the text of a policy, and keeps the rest of the text as it is.

use mcpwarrant_model::sandbox::SandboxGrant;
use toml_edit::{Array, DocumentMut, Item, Key, Table, TableLike, value};

/// Returns the lines of a new table for `server`.
pub fn sandbox_table(server: &str, grants: &[SandboxGrant]) -> String {
    let mut table = Table::new();
    ["read", "write", "hosts"].into_iter().for_each(|key| table[key] = value(Array::new()));
    add_to(&mut table, grants);
    format!("[guard.{}.sandbox]\n{table}", Key::new(server).display_repr())
}

/// Returns `text` with `grants` in the table of `server`, which it makes if there is none.
pub fn add_grants(text: &str, server: &str, grants: &[SandboxGrant]) -> Result<String, &'static str> {
    let start = if text.trim().is_empty() { "version = 1\n" } else { text };
    let mut document: DocumentMut = start.parse().map_err(|_| "it is not TOML")?;
    let mut item = Some(document.as_item_mut());
    for key in ["guard", server, "sandbox"] {
        item = item.and_then(Item::as_table_like_mut).and_then(|table| table.get_mut(key));
    }
    if let Some(table) = item.and_then(Item::as_table_like_mut) {
        add_to(table, grants);
        return Ok(document.to_string());
    }
    let longer = format!("{}\n\n{}", start.trim_end(), sandbox_table(server, grants));
    longer
        .parse::<DocumentMut>()
        .map(|_| longer.clone())
        .map_err(|_| "write its guard's rules as `[guard.NAME]` tables")
}

fn add_to(table: &mut dyn TableLike, grants: &[SandboxGrant]) {
    for grant in grants {
        let list = table.entry(grant.names()[0]).or_insert(value(Array::new())).as_array_mut();
        if let Some(list) =
            list.filter(|list| list.iter().all(|known| known.as_str() != Some(&grant.value())))
        {
            list.push(grant.value());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Policy;

    #[test]
    fn a_grant_is_added_however_the_table_is_written() {
        let grant = [SandboxGrant::Write("a \"b\"".to_owned())];
        for text in [
            "",
            "# mine\n[guard.'a.b']\ndeny = ['x']",
            "[guard.'a.b'.sandbox]\nread = ['r'] # why",
            "[guard.'a.b']\nsandbox = { write = [] }",
        ] {
            let twice = add_grants(&add_grants(text, "a.b", &grant).unwrap(), "a.b", &grant).unwrap();
            let profile = Policy::parse_for_any_rules(&twice).unwrap().guard_rules("a.b").sandbox.unwrap();
            assert_eq!(profile.write, ["a \"b\""], "{twice}");
            assert_eq!(twice.matches('#').count(), text.matches('#').count());
        }
        assert!(add_grants("guard = { a = {} }", "a", &grant).is_err());
    }
}
