//! Adds and removes the fields of one entry, keeping the layout of its file.

use std::ops::Range;

use mcpwarrant_model::{Member, Node};

use super::Splices;
use mcpwarrant_document::Syntax;

pub(super) const TYPES: [&str; 3] = ["type", "transportType", "transport"];
pub(super) const HEADERS: [&str; 2] = ["headers", "http_headers"];
pub(super) const VARIABLES: [&str; 3] = ["env", "envs", "environment"];

/// The member that has the command or the URL, and the object that it is in.
pub(super) struct Fields<'a> {
    pub text: &'a str,
    pub syntax: Syntax,
    pub line_end: &'static str,
    pub object: &'a Node,
    pub launch: &'a Member,
}

/// Quotes `word` in a way that JSON, TOML and YAML all read alike.
pub(super) fn quoted(word: &str) -> String {
    let mut text = String::new();
    mcpwarrant_document::text::write_json_string(word, &mut text);
    text
}

impl<'a> Fields<'a> {
    pub(super) fn first_of(&self, keys: &[&str]) -> Option<&'a Member> {
        keys.iter().find_map(|key| self.object.member(key))
    }

    /// Returns the list of arguments. If `command` is a list, that is it, and it starts with the program.
    pub(super) fn arguments(&self) -> Option<&'a Node> {
        Some(&self.launch.value).filter(|value| value.is_array()).or(self.object.get("args"))
    }

    pub(super) fn written(&self, node: &Node) -> &'a str {
        &self.text[node.span.range()]
    }

    pub(super) fn name(&self, key: &str) -> String {
        let is_plain = key.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
        if self.syntax == Syntax::Json || !is_plain { quoted(key) } else { key.to_owned() }
    }

    pub(super) fn key(&self, key: &str) -> String {
        self.name(key) + if self.syntax == Syntax::Toml { " = " } else { ": " }
    }

    /// Returns the text before `at` on its line, or only the end of it if the line is very long.
    fn line_before(&self, at: usize) -> &'a str {
        const MAX_INDENT: usize = 256;
        let near = &self.text[self.text.floor_char_boundary(at.saturating_sub(MAX_INDENT))..at];
        near.rsplit('\n').next().unwrap_or_default()
    }

    pub(super) fn between_members(&self) -> String {
        let (end, before) = (self.line_end, self.line_before(self.launch.key_span.start()));
        match self.syntax {
            Syntax::Json if before.trim().is_empty() => format!(",{end}{before}"),
            Syntax::Toml if before.trim().is_empty() => format!("{end}{before}"),
            Syntax::Yaml | Syntax::FrontMatter if !self.written(self.object).starts_with('{') => {
                format!("{end}{}", " ".repeat(before.len()))
            }
            _ => ", ".to_owned(),
        }
    }

    /// What to put between two items that go before `item`.
    pub(super) fn between_items(&self, item: &Node) -> String {
        match (self.line_end, self.line_before(item.span.start())) {
            (end, before) if before.trim() == "-" => format!("{end}{before}"),
            (end, before) if before.trim().is_empty() => format!(",{end}{before}"),
            _ => ", ".to_owned(),
        }
    }

    /// Inserts `words`, which are already quoted, at the start of `list`.
    pub(super) fn before_first(&self, list: &Node, words: &[String]) -> (Range<usize>, String) {
        let Some(first) = list.items().first() else {
            return (list.span.range(), format!("[{}]", words.join(", ")));
        };
        let (at, between) = (first.span.start(), self.between_items(first));
        (at..at, words.iter().map(|word| format!("{word}{between}")).collect())
    }

    /// Removes some members of `object`, which must keep at least one. Comments between members stay.
    pub(super) fn remove(&self, object: &Node, is_removed: impl Fn(&Member) -> bool) -> Splices {
        let (members, mut splices) = (object.members(), Splices::new());
        let last_kept = members.iter().rposition(|member| !is_removed(member)).unwrap_or(0);
        for (index, member) in members.iter().enumerate().filter(|(_, member)| is_removed(member)) {
            let own = member.key_span.start()..member.value.span.end();
            if !self.written(object).starts_with('{') {
                splices.extend(self.lines_of(member, members.get(index + 1)));
                continue;
            }
            // Its comma is after it, unless no member is left there.
            let gap = match (members.get(index + 1), index.checked_sub(1)) {
                (Some(next), _) if index < last_kept => own.end..next.key_span.start(),
                (_, Some(previous)) => members[previous].value.span.end()..own.start,
                _ => own.end..own.end,
            };
            let rest = self.text.get(gap.clone()).unwrap_or_default().replacen(',', "", 1);
            let comments = if rest.trim().is_empty() { String::new() } else { rest };
            splices.push((own.start.min(gap.start)..own.end.max(gap.end), comments));
        }
        splices
    }

    /// Removes the lines of a member in TOML, or in a block of YAML.
    fn lines_of(&self, member: &Member, next: Option<&Member>) -> Splices {
        let (key, before) = (member.key_span, self.line_before(member.key_span.start()));
        let line_to = |end: usize| {
            let end = self.text[..end].trim_end().len();
            (
                key.start() - before.len()
                    ..self.text[end..].find('\n').map_or(self.text.len(), |at| end + at + 1),
                String::new(),
            )
        };
        let inner = member.value.members();
        match (before.trim(), next) {
            // A table of TOML has a line for its name, and one for each member.
            (start, _) if start.starts_with('[') => inner
                .iter()
                .flat_map(|member| self.lines_of(member, None))
                .chain([line_to(key.end())])
                .collect(),
            ("-", Some(next)) => vec![(key.start()..next.key_span.start(), String::new())],
            _ => vec![line_to(last_byte(&member.value, self))],
        }
    }
}

/// Where a value ends. The span of a block of YAML may reach to the next key.
fn last_byte(node: &Node, fields: &Fields<'_>) -> usize {
    let last = node.items().last().or(node.members().last().map(|member| &member.value));
    let is_block = !fields.written(node).starts_with(['[', '{']);
    last.filter(|_| is_block).map_or(node.span.end(), |last| last_byte(last, fields))
}
