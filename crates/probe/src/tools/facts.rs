//! The identifiers and words in an answer, and how well each suits an argument.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::arguments::{Role, nouns, words};
use super::{Ask, Tool};
use crate::content::{Content, Leaf, as_text, pattern};

const LONGEST: usize = 200;
const MOST_OF_AN_ANSWER: usize = 1_000;

/// `key: value`, as in prose or Python's printing of a dictionary.
static PAIR: LazyLock<Option<Regex>> = LazyLock::new(|| {
    pattern(r#"\b([a-z_]+(?: id)?)['"*]*\s*[:=]\**\s+['"`]?([\w./@-]+)|\b([a-z_]+)=['"]?([\w./@-]+)"#)
});

#[derive(Clone, Debug)]
pub(crate) struct Fact {
    pub value: Value,
    pub key: String,
    pub role: Role,
    /// What it is about, by the names of its key, its list and its tool.
    about: Vec<String>,
    /// The index of the use that gave it, and its record there.
    pub origin: (usize, usize),
    /// Whether it names another object than its record's, which may be anyone's.
    pub is_reference: bool,
    /// Whether each call gives a new one.
    pub is_handle: bool,
}

/// What prose has that JSON would have had keys for.
fn leaves_of_prose(leaf: &Leaf) -> Vec<Leaf> {
    let (text, mut leaves) = (as_text(&leaf.value), Vec::new());
    for (index, line) in text.split(['\n', '}']).take(MOST_OF_AN_ANSWER).enumerate() {
        let mut add = |key: &str, value: &str| {
            let record = (leaf.record + 1) * MOST_OF_AN_ANSWER + index;
            leaves.push(Leaf {
                key: key.to_owned(),
                value: value.trim_end_matches('.').into(),
                record,
                ..leaf.clone()
            });
        };
        let mut named = Vec::new();
        for pair in PAIR.iter().flat_map(|pair| pair.captures_iter(line)) {
            if let [key, value] =
                pair.iter().skip(1).flatten().map(|part| part.as_str()).collect::<Vec<_>>()[..]
                && Role::of_name(key).is_some_and(|role| role != Role::Text)
            {
                add(key, value);
                named.push(value);
            }
        }
        for token in line.split(|c: char| c.is_whitespace() || ",;|()[]{}<>\"'`*#".contains(c)).take(50) {
            let token = token.trim_end_matches([':', '.']);
            let is_file = token
                .rsplit_once('.')
                .is_some_and(|(_, end)| end.len() <= 4 && end.starts_with(char::is_alphabetic));
            match token {
                _ if named.contains(&token) || token.contains([':', '@', '=']) => {}
                _ if is_file || (token.len() > 1 && token.starts_with('/')) => add("path", token),
                _ if token.contains(|c: char| c.is_ascii_digit()) => add("id", token),
                _ => {}
            }
        }
        add("text", line);
    }
    leaves
}

/// `source` is the index of the use that got `content`.
pub(super) fn facts(content: &Content, ask: &Ask, source: usize) -> Vec<Fact> {
    let sent = ask.sent();
    let folder =
        ask.arguments.keys().find(|name| ask.role(name) == Role::Path).map(|name| as_text(ask.get(name)));
    let is_prose = |leaf: &Leaf| leaf.value.is_string() && ["", "content", "text"].contains(&&*leaf.key);
    let leaves = content
        .leaves
        .iter()
        .flat_map(|leaf| if is_prose(leaf) { leaves_of_prose(leaf) } else { vec![leaf.clone()] });
    let mut all: Vec<Fact> = Vec::new();
    for Leaf { key, parent, record, value } in leaves.take(MOST_OF_AN_ANSWER) {
        let role = Role::of_name(&key).unwrap_or(if as_text(&value).contains(' ') {
            Role::Text
        } else {
            Role::Setting
        });
        let values: Vec<Value> = match (role, &folder, as_text(&value)) {
            (Role::Text, _, text) => {
                let words = text.split(|c: char| !c.is_alphabetic()).filter(|word| word.len() >= 5);
                words.take(4).map(Value::from).collect()
            }
            // An address is never passed on, since a tool might fetch it.
            (Role::Url | Role::Untouchable, ..) => continue,
            (.., text)
                if text.len() > LONGEST || text.contains("://") || value.is_boolean() || value.is_f64() =>
            {
                continue;
            }
            (Role::Path, Some(folder), name)
                if !name.starts_with(['/', '\\']) && !name.starts_with(folder) =>
            {
                vec![format!("{}/{name}", folder.trim_end_matches('/')).into()]
            }
            _ => vec![value],
        };
        let holder = [words(&parent), words(ask.name())].concat();
        let is_first = !all.iter().any(|fact| fact.origin.1 == record && fact.role == Role::Identifier);
        let is_own = nouns(&key).iter().all(|noun| holder.contains(noun));
        for value in values.into_iter().filter(|value| !sent.contains(&as_text(value))) {
            if all.iter().all(|known| (&known.key, &known.value) != (&key, &value)) {
                let is_reference =
                    !is_own && !is_first && ![Role::Tenant, Role::Text, Role::Path].contains(&role);
                let about = if nouns(&key).is_empty() { holder.clone() } else { nouns(&key) };
                all.push(Fact {
                    value,
                    key: key.clone(),
                    role,
                    about,
                    origin: (source, record),
                    is_reference,
                    is_handle: false,
                });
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

    /// It may name anyone's object.
    pub(super) fn example(role: Role, key: &str, value: Value) -> Self {
        Self { is_reference: true, ..Self::given(role, key, value) }
    }

    /// Higher is better, and `None` is no fit.
    pub(super) fn fit(&self, tool: &Tool, argument: &str) -> Option<u8> {
        let (role, own) = (Role::of(tool, argument), nouns(argument));
        let wanted =
            if own.is_empty() { words(tool.name()).into_iter().skip(1).collect() } else { own.clone() };
        let is_about_it = wanted.iter().any(|noun| self.about.contains(noun));
        let has_its_name = words(&self.key) == words(argument);
        let is_possible = has_its_name
            || self.role == role
            || (self.role == Role::Identifier && role != Role::Text && (is_about_it || role == Role::Path));
        // A handle that is given to the wrong tool would only waste a try.
        let is_possible = is_possible && (!self.is_handle || has_its_name || is_about_it);
        let ends_alike = words(&self.key).last() == words(argument).last();
        is_possible.then_some(
            4 * u8::from(is_about_it || (has_its_name && !own.is_empty()))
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
            r#"{"orders": [{"id": "a17", "product_id": "p4", "link": "https://b.test/1"}]}"#,
            "[{'id': 'a17', 'product_id': 'p4'}]",
            "Orders\n- a17: new chair (https://b.test/1)\n",
            "| a17 | chair |",
        ] {
            let facts = facts(&said(text), &Ask::read("x"), 0);
            let own = facts.iter().filter(|fact| fact.role == Role::Identifier && !fact.is_reference);
            assert_eq!(own.map(|fact| &fact.value).collect::<Vec<_>>(), ["a17"], "{text}");
            assert!(facts.iter().all(|fact| !as_text(&fact.value).contains("b.test")), "{text}");
        }
    }
}
