//! Writes a draft plan for the user to finish, and records in a plan what each actor can do now.

use toml_edit::{Array, DocumentMut, Item, Value};

use super::Actor;

const OPPOSITES: [(&str, &str); 4] =
    [("visible", "hidden"), ("hidden", "visible"), ("allowed", "denied"), ("denied", "allowed")];

/// A tool that the draft mentions. Its texts are already masked and escaped.
pub struct Proposal {
    pub name: String,
    pub class: &'static str,
    pub is_read: bool,
    pub is_safe: bool,
    pub arguments: Vec<String>,
}

/// What one actor can see and call now, as plan keys such as `visible-tools` with their names.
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

/// Updates each actor's rules to what was observed. Rules and comments that still hold stay as they are written.
pub fn record(text: &str, standings: &[Standing]) -> Option<String> {
    let mut document: DocumentMut = text.parse().ok()?;
    for table in document.get_mut("actor")?.as_array_of_tables_mut()?.iter_mut() {
        let Some(standing) =
            standings.iter().find(|standing| table["name"].as_str() == Some(&standing.actor))
        else {
            continue;
        };
        for (key, names) in &standing.rules {
            let (side, noun) = key.split_once('-')?;
            let opposite = format!("{}-{noun}", OPPOSITES.iter().find(|(own, _)| *own == side)?.1);
            let is_refuted = |name: &str| match side {
                "visible" => names.iter().all(|seen| seen != name),
                _ => standing
                    .rules
                    .iter()
                    .any(|(key, names)| *key == opposite && names.iter().any(|seen| seen == name)),
            };
            if !names.is_empty() && !table.contains_key(key) {
                table[key] = Item::Value(Array::new().into());
            }
            let Some(list) = table.get_mut(key).and_then(Item::as_array_mut) else { continue };
            list.retain(|value| !value.as_str().is_some_and(is_refuted));
            let new: Vec<_> =
                names.iter().filter(|name| list.iter().all(|value| value.as_str() != Some(name))).collect();
            // Each name gets its own line, so that findings and diffs can point at it.
            let is_long = list.len() + new.len() > 1;
            for name in new {
                let before = list.trailing().as_str().unwrap_or_default().trim_end().to_owned();
                list.push_formatted(
                    Value::from(name).decorated(if is_long { before + "\n  " } else { before }, ""),
                );
                list.set_trailing(if is_long { "\n" } else { "" });
                list.set_trailing_comma(is_long);
            }
        }
    }
    Some(document.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn recording_keeps_what_it_did_not_measure() {
        let text = "[[actor]]\nname = 'a'\n# never\ndenied-calls = [\n  'export', # why\n  'list',\n]\n";
        let rules = [("allowed-calls", "list"), ("denied-calls", "touch")]
            .map(|(key, name)| (key.to_owned(), vec![name.to_owned()]));
        let recorded = record(text, &[Standing { actor: "a".to_owned(), rules: rules.into() }]).unwrap();
        assert!(
            recorded.contains("# never\ndenied-calls = [\n  'export',")
                && recorded.ends_with("\"touch\",\n]\nallowed-calls = [\"list\"]\n"),
            "{recorded}"
        );
    }
}
