//! Extracts facts from an answer, and rates how well each suits an argument. A fact is a value, such as an id, that
//! could be passed to another tool.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::ToolCall;
use super::arguments::{Role, has_file_extension, is_address, nouns, words};
use crate::content::{Content, Leaf, as_text, pattern};

const MAX_VALUE_BYTES: usize = 200;
const MAX_VALUES: usize = 1_000;

/// Matches `key: value` in prose, or in a dictionary that Python printed.
static PAIR: LazyLock<Option<Regex>> = LazyLock::new(|| {
    pattern(r#"\b([a-z_]+(?: id)?)['"*]*\s*[:=]\**\s+['"`]?([\w./@-]+)|\b([a-z_]+)=['"]?([\w./@-]+)"#)
});

#[derive(Clone, Debug)]
pub(crate) struct Fact {
    pub value: Value,
    pub key: String,
    pub role: Role,
    /// The nouns that say what it identifies, taken from its key, its list and its tool.
    about: Vec<String>,
    /// The index of the working call that returned it, and its record in that answer.
    pub origin: (usize, usize),
    /// Whether it refers to an object other than its own record. That object may belong to anyone.
    pub is_reference: bool,
    /// Whether each call returns a new value for it, as with a cursor or an upload handle.
    pub is_handle: bool,
}

/// Parses a Markdown, CSV or tab-separated table into rows of column names and cells.
fn table(text: &str) -> Option<Vec<Vec<(&str, &str)>>> {
    let mut lines = text.lines().skip_while(|line| !line.contains(['|', ',', '\t'])).take(MAX_VALUES);
    let head = lines.next()?;
    let separator = ['|', '\t', ','].into_iter().find(|separator| head.contains(*separator))?;
    let cells = |line| {
        let cells = str::trim_matches(line, ['|', ' ']).split(separator);
        Vec::from_iter(cells.map(|cell| cell.trim_matches([' ', '"', '`', '*'])))
    };
    let names = cells(head);
    let is_name =
        |name: &&str| name.len() < 30 && name.chars().all(|c| c.is_alphabetic() || " _#".contains(c));
    let rows = lines
        .map(cells)
        .filter(|row| row.len() == names.len() && !row.concat().trim_matches(['-', ':']).is_empty());
    let named =
        |row: Vec<_>| names.iter().map(|name| if *name == "#" { "number" } else { *name }).zip(row).collect();
    Some(rows.map(named).collect()).filter(|rows: &Vec<_>| !rows.is_empty() && names.iter().all(is_name))
}

/// Guesses the keys and values in a line of prose.
fn in_prose(line: &str) -> Vec<(&str, &str)> {
    let pairs = PAIR.iter().flat_map(|pair| pair.captures_iter(line)).filter_map(|pair| {
        let mut parts = pair.iter().skip(1).flatten().map(|part| part.as_str());
        let (key, value) = (parts.next()?, parts.next()?);
        Role::of_name(key).filter(|role| *role != Role::Text).map(|_| (key, value))
    });
    let mut found: Vec<_> = pairs.map(|(key, value)| (key, value.trim_end_matches('.'))).collect();
    let tokens = line
        .split(|c: char| c.is_whitespace() || ",;|()[]{}<>\"'`*#".contains(c))
        .filter(|token| token.len() > 1 || token.starts_with(char::is_numeric));
    let is_alone = tokens.clone().count() == 1 && !line.contains(char::is_uppercase);
    for token in tokens.map(|token| token.trim_end_matches([':', '.'])).take(50) {
        found.extend(match token {
            _ if found.iter().any(|(key, value)| [*key, *value].contains(&token)) => None,
            _ if token.contains("://") => Some(("url", token)),
            _ if token.contains('@') => Some(("email", token)),
            _ if token.contains([':', '=']) => None,
            _ if has_file_extension(token) || token.starts_with('/') => Some(("path", token)),
            _ => (is_alone || token.contains(|c: char| c.is_ascii_digit() || "-_/".contains(c)))
                .then_some(("id", token)),
        });
    }
    found.push(("text", line));
    found
}

/// Splits a value further: prose into its fields, and a URL or `owner/name` into its parts.
fn split_leaf(leaf: &Leaf) -> Vec<Leaf> {
    let Some(text) = leaf.value.as_str() else { return vec![leaf.clone()] };
    let is_prose = ["", "content", "text"].contains(&&*leaf.key);
    let records = match is_prose {
        true => {
            table(text).unwrap_or_else(|| text.split(['\n', '}']).take(MAX_VALUES).map(in_prose).collect())
        }
        false => vec![vec![(&*leaf.key, text)]],
    };
    let mut leaves = Vec::new();
    for (index, pairs) in records.into_iter().enumerate() {
        let record = if is_prose { (leaf.record + 1) * MAX_VALUES + index } else { leaf.record };
        let mut add = |key: &str, value: &str| {
            let (key, parent) = (key.to_owned(), leaf.parent.clone());
            leaves.push(Leaf { key, parent, record, value: value.into() })
        };
        for (key, value) in pairs {
            match (value.split_once("://"), value.split('/').collect::<Vec<_>>().as_slice()) {
                _ if value.contains(' ') => add(key, value),
                (Some((_, address)), _) => {
                    let path = address.split(['?', '#']).next().unwrap_or_default();
                    let mut segments: Vec<_> =
                        path.split('/').skip(1).filter(|segment| !segment.is_empty()).collect();
                    segments.sort_by_key(|segment| {
                        !segment.contains(|c: char| c.is_ascii_digit() || "-_".contains(c))
                    });
                    segments.into_iter().take(2).for_each(|segment| add("id", segment));
                }
                (_, [owner, name]) if !owner.is_empty() && !value.contains('.') => {
                    [("name", *name), ("owner", owner), (key, value)]
                        .into_iter()
                        .for_each(|(key, value)| add(key, value))
                }
                _ => add(key, value),
            }
        }
    }
    leaves
}

/// Extracts the facts from `content`. `source` is the index of the working call that returned it.
pub(super) fn facts(content: &Content, call: &ToolCall, source: usize) -> Vec<Fact> {
    let sent = call.sent();
    let folder =
        call.arguments.keys().find(|name| call.role(name) == Role::Path).map(|name| as_text(call.get(name)));
    let mut all: Vec<Fact> = Vec::new();
    for Leaf { mut key, parent, record, value } in content.leaves.iter().flat_map(split_leaf).take(MAX_VALUES)
    {
        if nouns(&key).is_empty()
            && Role::of_name(&parent).is_some_and(Role::is_identity)
            && !parent.ends_with('s')
        {
            key = format!("{parent}_{key}");
        }
        let text = as_text(&value);
        // A list's bare items are named by the list.
        let unnamed = match () {
            () if text.contains(' ') => Role::Text,
            () if key.ends_with('s') && value.is_string() && text.contains(|c: char| !c.is_alphabetic()) => {
                Role::Identifier
            }
            () => Role::Setting,
        };
        let role = Role::of_name(&key)
            .filter(|role| *role != Role::Identifier || !text.contains(' '))
            .unwrap_or(unnamed);
        let values: Vec<Value> = match (role, &folder) {
            (Role::Text, _) => {
                let words = text
                    .split(' ')
                    .map(|word| word.trim_matches(['.', ',', ':', '"']))
                    .filter(|word| word.len() >= 5 && word.chars().all(char::is_alphabetic));
                words.take(4).map(Value::from).collect()
            }
            (Role::Url | Role::HostOrCode, _) => continue,
            _ if text.len() > MAX_VALUE_BYTES
                || is_address(&text)
                || value.is_boolean()
                || value.is_f64() =>
            {
                continue;
            }
            (Role::Path, Some(folder)) if !text.starts_with(['/', '\\']) && !text.starts_with(folder) => {
                vec![format!("{}/{text}", folder.trim_end_matches('/')).into()]
            }
            _ => vec![value],
        };
        let holder = [words(&parent), words(call.name())].concat();
        let is_first = !all.iter().any(|fact| fact.origin.1 == record && fact.role == Role::Identifier);
        let is_own = nouns(&key).iter().all(|noun| holder.contains(noun) || noun == "email");
        for value in values
            .into_iter()
            .filter(|value| !sent.contains(&as_text(value)) || role == Role::Identifier && !value.is_string())
        {
            if all.iter().all(|known| {
                (&known.key, &known.value) != (&key, &value)
                    || (role.is_identity() && known.origin.1 != record && all.len() < 100)
            }) {
                let is_reference =
                    !is_own && !is_first && ![Role::Tenant, Role::Text, Role::Path].contains(&role);
                let about = if nouns(&key).is_empty() { holder.clone() } else { nouns(&key) };
                let (key, origin) = (key.clone(), (source, record));
                all.push(Fact { value, key, role, about, origin, is_reference, is_handle: false });
            }
        }
    }
    all
}

impl Fact {
    pub(super) fn given(role: Role, key: &str, value: Value) -> Self {
        let (key, origin) = (key.to_owned(), (usize::MAX, 0));
        Self { value, key, role, about: Vec::new(), origin, is_reference: false, is_handle: false }
    }

    /// Makes a fact from an example value, which may name anyone's object.
    pub(super) fn example(role: Role, key: &str, value: Value) -> Self {
        Self { is_reference: true, ..Self::given(role, key, value) }
    }

    /// Rates this fact as a value for an `argument` of the tool `taker`. Higher is better, and `None` is no fit.
    pub(super) fn fit(&self, taker: &str, argument: &str, role: Role) -> Option<u8> {
        let own = nouns(argument);
        let wanted = if own.is_empty() { words(taker).into_iter().skip(1).collect() } else { own.clone() };
        let is_about_it = wanted
            .iter()
            .any(|noun| self.about.iter().any(|known| known.starts_with(noun) || noun.starts_with(known)));
        let (its_words, our_words) = (words(argument), words(self.key.trim_start_matches("next")));
        let has_its_name = our_words == its_words;
        let is_possible = match (self.role, role) {
            _ if has_its_name || self.role == role => true,
            (Role::Identifier, Role::Path)
            | (Role::Path, Role::Identifier)
            | (Role::Tenant, Role::Person)
            | (Role::Person, Role::Tenant) => true,
            (Role::Identifier | Role::Setting, _) => {
                role != Role::Text
                    && is_about_it
                    && (self.role == Role::Identifier || !nouns(&self.key).is_empty())
            }
            _ => false,
        };
        // A handle that is given to the wrong tool would only waste a try.
        let is_possible = is_possible && (!self.is_handle || has_its_name || is_about_it);
        let is_cursor = has_its_name && argument.to_lowercase().contains("cursor");
        let ends_alike = our_words.last() == its_words.last();
        is_possible.then_some(
            4 * u8::from(is_about_it || is_cursor || (has_its_name && !own.is_empty()))
                + 2 * u8::from(ends_alike)
                + u8::from(self.role == role),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::content::tests::said;

    #[test]
    fn identifiers_are_found_in_json_and_in_prose() {
        for text in [
            r#"{"orders": [{"id": "a17", "product_id": "p4", "link": "https://b.test/a17"}]}"#,
            "id,product_id\na17,p4",
            "| Id | Item |\n|---|---|\n| a17 | chair |",
            "See [it](https://b.test/a17).",
            "[{'id': 'a17', 'product_id': 'p4'}]",
            "Orders\n- a17: new chair\n",
            "| a17 | chair |",
        ] {
            let facts = facts(&said(text), &ToolCall::read("x"), 0);
            let own = facts.iter().filter(|fact| fact.role == Role::Identifier && !fact.is_reference);
            assert_eq!(own.map(|fact| &fact.value).collect::<Vec<_>>(), ["a17"], "{text}");
            assert!(facts.iter().all(|fact| !as_text(&fact.value).contains("b.test")), "{text}");
        }
    }
}
