//! Writes a plan for people to finish, and records in it who can do what today.

use toml_edit::{Array, DocumentMut, Item, Value};

use super::{Actor, THE_REST};

/// A tool of the catalog. Its texts are fit to show.
pub struct Proposal {
    pub name: String,
    pub class: &'static str,
    pub is_read: bool,
    pub is_safe: bool,
    pub arguments: Vec<String>,
}

/// What one actor was seen to get: the keys of its rules, each with its names.
pub struct Standing {
    pub actor: String,
    pub rules: Vec<(String, Vec<String>)>,
}

const HEAD: &str = r#"# A plan for `mcpwarrant probe TARGET --plan FILE`. It never holds a token.
version = 1

# Identifiers of objects that every user may see, and tools that return only such objects.
shared = []

# Actors. Each user has a `login` (a name of `mcpwarrant login --as`) or a `token-env` (a variable).
# The first two of different tenants are tried against each other. Any actor can have rules:
#   visible-tools, hidden-tools, and the same for resources and prompts; "*" hides all the rest
#   allowed-calls, denied-calls: "NAME", or { tool = "NAME", arguments = { id = "7" } }
# `mcpwarrant probe init TARGET --record` fills in what holds today.
"#;
const SECOND_USER: &str = r#"
# [[actor]]
# name = "bob"
# token-env = "BOB_TOKEN"
# tenant = "globex"             # learned, if a safe tool tells it
# markers = ["Globex payroll"]  # text that only this user's data holds; learned too
"#;
const OUTSIDERS: &str = r#"
[[actor]]
name = "invalid"  # sends a made-up token

# [[actor]]
# name = "expired"  # or "narrow", for a token that lacks a scope
# token-env = "EXPIRED_TOKEN"
"#;
const TOOLS: &str = r#"
# Tools. Only one with `safe = true` is ever called: many times, as each actor, and with odd arguments.
# These seem to read, by the server's own words. Mark those that you know to change nothing.
# Arguments are learned from other results; `arguments = { id = "7" }` gives them where that fails.
"#;

pub fn draft(users: &[Actor], tools: &[Proposal]) -> String {
    let line = |key: &str, text: &str| format!("{key} = {}\n", Value::from(text));
    let mut text = HEAD.to_owned();
    for user in users {
        text += &format!("\n[[actor]]\n{}", line("name", user.name()));
        text.extend(user.login.iter().map(|name| line("login", name)));
        text.extend(user.token_env.iter().map(|name| line("token-env", name)));
    }
    text += if users.len() < 2 { SECOND_USER } else { "" };
    text += "\n[[actor]]\nname = \"anonymous\"  # sends no token\n";
    text += if users.is_empty() { "" } else { OUTSIDERS };
    text += TOOLS;
    let (proposed, others): (Vec<_>, Vec<_>) = tools.iter().partition(|tool| tool.is_read || tool.is_safe);
    for Proposal { name, class, is_safe, arguments, .. } in proposed {
        let takes = if arguments.is_empty() { "no arguments".to_owned() } else { arguments.join(", ") };
        text += &format!("\n[[tool]]  # {class}; takes {takes}\n{}safe = {is_safe}\n", line("name", name));
    }
    text += if others.is_empty() { "" } else { "\n# Not proposed, since they seem to change something:\n" };
    text.extend(others.iter().map(|tool| format!("#   {} ({})\n", tool.name, tool.class)));
    text
}

/// Replaces the rules of each actor, and keeps the rest of `text`, with the calls that give their own arguments.
pub fn record(text: &str, standings: &[Standing]) -> Option<String> {
    let mut document: DocumentMut = text.parse().ok()?;
    for table in document.get_mut("actor")?.as_array_of_tables_mut()?.iter_mut() {
        let name = table.get("name")?.as_str()?.to_owned();
        let rules =
            standings.iter().filter(|standing| standing.actor == name).flat_map(|standing| &standing.rules);
        for (key, names) in rules {
            let is_own = |value: &&Value| {
                value.is_inline_table()
                    || (key.starts_with("hidden") && !names.is_empty() && value.as_str() != Some(THE_REST))
            };
            let kept = table.get(key).and_then(Item::as_array).into_iter().flatten().filter(is_own).cloned();
            let is_visible_now = |value: &Value| {
                let visible = standings
                    .iter()
                    .filter(|standing| standing.actor == name)
                    .flat_map(|standing| &standing.rules);
                let mut visible = visible
                    .filter(|(other, _)| *other == key.replace("hidden", "visible"))
                    .flat_map(|(_, names)| names);
                visible.any(|name| value.as_str() == Some(name))
            };
            let mut list: Array =
                kept.filter(|value| !is_visible_now(value)).chain(names.iter().map(Value::from)).collect();
            // One a line, so that a broken rule and a changed one each have their own.
            if list.len() > 1 {
                list.iter_mut().for_each(|value| *value.decor_mut() = toml_edit::Decor::new("\n  ", ""));
                list.set_trailing("\n");
                list.set_trailing_comma(true);
            }
            if list.is_empty() {
                table.remove(key);
            } else {
                table[key] = Item::Value(list.into());
            }
        }
    }
    Some(document.to_string())
}
