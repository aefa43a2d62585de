//! Extracts the values from the answer to a call or a read, whether it is JSON, JSON inside text, or prose.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use mcpwarrant_wire::web::Exchange;
use regex::Regex;
use serde_json::Value;

const MAX_LEAVES: usize = 5_000;
/// The parser's own depth limit is not enough, because it starts again for JSON inside a string.
const MAX_DEPTH: usize = 64;
/// A longer text is taken to be data, even if it has the words of a refusal.
const MAX_REFUSAL_BYTES: usize = 300;
/// What replaces an echo of our own input.
const ECHO: &str = "\n";
/// The members of a result that describe the message rather than its content.
const METADATA_KEYS: [&str; 8] =
    ["_meta", "type", "mimeType", "annotations", "isError", "resultType", "ttlMs", "cacheScope"];

pub(crate) fn pattern(text: &str) -> Option<Regex> {
    let pattern = Regex::new(&format!("(?i-u){text}"));
    debug_assert!(pattern.is_ok(), "{pattern:?}");
    pattern.ok()
}

pub(crate) fn find<'a>(pattern: &Option<Regex>, text: &'a str) -> Option<&'a str> {
    Some(pattern.as_ref()?.find(text)?.as_str())
}

static REFUSAL: LazyLock<Option<Regex>> = LazyLock::new(|| {
    pattern(
        r"not[ _-]?found|no such|could ?n[o']t find|does ?n[o']t exist|(?:access|permission)[ _]denied|forbidden|unauthori[sz]ed|not[ _](?:allowed|permitted|authori[sz]ed|yours)|no access|^[ -/:-@]*(?:error|unknown|invalid|failed|denied|cannot|could not)\b",
    )
});

/// One value of an answer.
#[derive(Clone, Debug)]
pub(crate) struct Leaf {
    /// The name of the value. It is empty for prose.
    pub key: String,
    /// The key of the object or list that it is in.
    pub parent: String,
    /// A number that all values of one list item share.
    pub record: usize,
    pub value: Value,
}

#[derive(Debug, Default)]
pub(crate) struct Content {
    pub leaves: Vec<Leaf>,
    /// All the values, one per line.
    pub text: String,
    records: usize,
    depth: usize,
}

/// Parses the JSON-RPC results and errors in one document, a batch, or one document per line.
pub(crate) fn answers(text: &str) -> Vec<Value> {
    let documents = serde_json::Deserializer::from_str(text.trim_start_matches('\u{FEFF}')).into_iter();
    let messages = documents.map_while(Result::ok).flat_map(|document| match document {
        Value::Array(batch) => batch,
        single => vec![single],
    });
    // A gateway's own refusal may have a `result` too.
    let is_answer = |message: &Value| {
        let has = |key| message.get(key).is_some();
        has("error") || (has("result") && (has("id") || has("jsonrpc")))
    };
    messages.filter(is_answer).collect()
}

pub(crate) fn as_text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

impl Content {
    pub(crate) fn of(exchange: &Exchange) -> Self {
        let mut content = Self::default();
        match answers(exchange.body()).into_iter().next() {
            Some(answer) if answer["error"].is_null() => content.unwrap(&answer["result"]),
            Some(answer) if answer["error"].is_object() => {
                ["message", "data"].into_iter().for_each(|key| content.add("", "", 0, &answer["error"][key]));
            }
            // A long answer is cut off, and then no longer parses.
            _ => content.add("", "", 0, &exchange.body().replace("\\n", "\n").replace("\\\"", "\"").into()),
        }
        content
    }

    fn unwrap(&mut self, wrapper: &Value) {
        wrapper.as_array().into_iter().flatten().for_each(|item| self.unwrap(item));
        for (key, value) in
            wrapper.as_object().into_iter().flatten().filter(|(key, _)| !METADATA_KEYS.contains(&&***key))
        {
            match &**key {
                "content" | "contents" | "resource" => self.unwrap(value),
                "text" | "structuredContent" => self.add("", "", 0, value),
                _ => self.add(key, "", 0, value),
            }
        }
    }

    fn add(&mut self, key: &str, parent: &str, record: usize, value: &Value) {
        let inner =
            value.as_str().filter(|text| text.trim_start().starts_with(['{', '['])).map(str::parse::<Value>);
        self.depth += 1;
        match value {
            _ if self.leaves.len() >= MAX_LEAVES || self.depth > MAX_DEPTH => {}
            _ if let Some(Ok(inner)) = inner => self.add(key, parent, record, &inner),
            Value::Null => {}
            Value::Array(items) => items
                .iter()
                .for_each(|item| self.add(key, parent, if item.is_object() { 0 } else { record }, item)),
            Value::Object(members) => {
                self.records += 1;
                let record = if record == 0 { self.records } else { record };
                members.iter().for_each(|(name, member)| self.add(name, key, record, member));
            }
            Value::String(text) if text.trim().is_empty() => {}
            _ => {
                self.text.extend([&as_text(value), "\n"]);
                // SDKs wrap a bare return value in `result`.
                let key = if key == "result" { "" } else { key };
                let (key, parent) = (key.to_owned(), parent.to_owned());
                self.leaves.push(Leaf { key, parent, record, value: value.clone() });
            }
        }
        self.depth -= 1;
    }

    /// Returns the words that mark the answer as a refusal, such as "not found". A result can have them too.
    pub(crate) fn refusal(&self) -> Option<&str> {
        self.leaves.iter().find_map(|Leaf { key, value, .. }| match (&**key, value) {
            ("ok" | "success" | "found" | "exists", Value::Bool(false)) => Some("no success"),
            (
                "" | "error" | "errors" | "status" | "code" | "message" | "detail" | "reason",
                Value::String(text),
            ) if text.len() <= MAX_REFUSAL_BYTES && text.trim().lines().count() == 1 => {
                find(&REFUSAL, text).or(key.starts_with("error").then_some("error"))
            }
            _ => None,
        })
    }

    pub(crate) fn reads_as_refusal(&self) -> bool {
        // A refusal has few values, but they often appear twice: as text and as structured content.
        self.leaves.len() <= 8 && self.refusal().is_some()
    }

    /// Whether the answer is a refusal, or an exception that was returned as text.
    pub(crate) fn reads_as_error(&self) -> bool {
        self.reads_as_refusal()
            || self.text.split([' ', ':']).next().is_some_and(|first| {
                ["Error", "Traceback", "Exception"].iter().any(|end| first.ends_with(end))
            })
    }

    /// Splits the values into short phrases for comparison, leaving out any echo of what was `sent`.
    pub(crate) fn phrases(&self, sent: &[String]) -> BTreeSet<String> {
        let mut text = self.text.clone();
        let mut sent: Vec<_> = sent.iter().filter(|value| !value.is_empty()).collect();
        sent.sort_by_key(|value| std::cmp::Reverse(value.len()));
        for value in sent {
            let quoted = Value::from(&**value).to_string();
            for form in [value, &quoted[1..quoted.len() - 1]] {
                text = without(&text, form);
            }
        }
        let pieces = text.split(|c: char| c.is_control() || ",;|()[]{}<>\"'`*=".contains(c));
        let pieces = pieces.flat_map(|piece| piece.split(": ")).flat_map(|piece| piece.split(" - "));
        pieces
            .map(|piece| piece.trim_matches(|c: char| !c.is_alphanumeric()))
            .filter(|piece| !piece.is_empty())
            .map(str::to_owned)
            .collect()
    }
}

/// Returns each position at which `part` occurs in `text` as whole words.
fn places<'a>(text: &'a str, part: &'a str) -> impl Iterator<Item = usize> {
    let joins = |one: Option<char>, other: Option<char>| {
        one.zip(other).is_some_and(|(a, b)| a.is_alphanumeric() && b.is_alphanumeric())
    };
    text.match_indices(part).map(|(at, _)| at).filter(move |at| {
        !joins(text[..*at].chars().next_back(), part.chars().next())
            && !joins(part.chars().next_back(), text[at + part.len()..].chars().next())
    })
}

pub(crate) fn holds(text: &str, part: &str) -> bool {
    !part.is_empty() && places(text, part).next().is_some()
}

fn without(text: &str, part: &str) -> String {
    let (mut rest, mut from) = (String::new(), 0);
    for at in places(text, part) {
        rest.extend([&text[from..at], ECHO]);
        from = at + part.len();
    }
    rest + &text[from..]
}

#[cfg(test)]
pub(crate) mod tests {
    use mcpwarrant_wire::web::{Request, Response};
    use serde_json::json;

    use super::*;

    pub(crate) fn answered(status: u16, body: &str) -> std::rc::Rc<Exchange> {
        let request = Request::new("POST", &"http://127.0.0.1/".parse().unwrap());
        Exchange { request, response: Ok(Response { status, headers: Vec::new(), body: body.to_owned() }) }
            .into()
    }

    pub(crate) fn said(text: &str) -> Content {
        let answer = json!({"id": 1, "result": {"content": [{"type": "text", "text": text}]}});
        Content::of(&answered(200, &answer.to_string()))
    }

    #[test]
    fn a_refusal_inside_a_result_is_told_from_data_that_speaks_of_one() {
        for (text, is_refusal) in [
            (r#"{"error": "not_found", "id": "T-1"}"#, true),
            (r#"{"ok": false}"#, true),
            ("Ticket T-1 was not found", true),
            ("Error: no", true),
            (r#"{"id": "T-1", "subject": "Page not found", "error": null}"#, false),
            ("T-1: Login failed", false),
            ("T-1: Page not found\nT-2: Printer jam", false),
        ] {
            assert_eq!(said(text).reads_as_refusal(), is_refusal, "{text}");
        }
    }

    #[test]
    fn an_echo_is_no_content() {
        let phrases =
            said(r#"{"asked": "T-1", "note": "T-12 follows T-1: Printer jam"}"#).phrases(&["T-1".to_owned()]);
        assert_eq!(Vec::from_iter(phrases), ["Printer jam", "T-12 follows"]);
    }
}
