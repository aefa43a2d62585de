//! Checks queries in SQL and in other languages. They are known by their text, whichever call sends them.

use mcpwarrant_analysis::{Argument, Role};
use mcpwarrant_model::Act;

use super::purpose::Job;
use super::{Hole, Sink};
use crate::flow::{Args, Flow, Risks, Text, Value};
use crate::has_word;
use crate::project::Site;

/// The word that a statement starts with, and the words of which one has to follow.
const STATEMENTS: [(&str, &str); 9] = [
    ("SELECT", "FROM"),
    ("WITH", "SELECT RETURN"),
    ("INSERT REPLACE", "INTO"),
    ("UPDATE", "SET"),
    ("DELETE", "FROM"),
    (
        "CREATE DROP ALTER TRUNCATE",
        "TABLE INDEX VIEW DATABASE SCHEMA USER ROLE EXTENSION FUNCTION TRIGGER CONSTRAINT",
    ),
    ("GRANT REVOKE", "ON TO"),
    ("MATCH MERGE UNWIND", "RETURN SET DELETE CREATE MERGE WHERE"),
    ("PRAGMA DESCRIBE DESC SHOW EXPLAIN USE CALL EXEC EXECUTE SET VACUUM ANALYZE COPY ATTACH", ""),
];
/// The commands after a `|` in KQL, DQL, SPL, ES|QL and Flux.
const STAGES: &str = "take where filter summarize project limit fields fieldsAdd sort stats extend count getschema sample top search eval table keep";
/// A query is passed under one of these names.
const KEYS: &str = "query sql statement Query Sql Statement QueryString q cypher csl CommandText";
const SQL_CATALOGS: [&str; 3] = ["sqlite_master", "sqlite_schema", "information_schema"];

/// Returns the kind of query that `text` is. Unless the call `is_query`, only keywords in capitals count.
fn language_of(text: &Text<'_>, is_query: bool) -> Option<Sink> {
    let shown = text.shown();
    // This is an LDAP filter.
    if shown.starts_with("(&(") || shown.starts_with("(|(") {
        return Some(Sink::Query);
    }
    let shown = shown[..shown.floor_char_boundary(4_000)].trim_start_matches([' ', '\n', '\t', '(', '…']);
    let written = if is_query { shown.to_uppercase() } else { shown.to_owned() };
    let mut words = written.split(|one: char| !one.is_alphanumeric()).filter(|word| !word.is_empty());
    let first = words.next().filter(|first| written.starts_with(first));
    let statement = first.and_then(|first| STATEMENTS.iter().find(|(starts, _)| has_word(starts, first)));
    if let Some((starts, _)) = statement
        .filter(|(_, later)| (later.is_empty() && is_query) || words.any(|word| has_word(later, word)))
    {
        return Some(if starts.starts_with("MATCH") { Sink::Query } else { Sink::Sql });
    }
    let is_stage = |stage: &str| {
        has_word(
            STAGES,
            stage.trim_start_matches(['>', ' ']).split([' ', '(', '\n']).next().unwrap_or_default(),
        )
    };
    let is_command =
        is_query && [".show ", ".create ", ".drop "].iter().any(|start| shown.starts_with(start));
    (shown.split('|').skip(1).any(is_stage) && !shown.contains("|--") && !shown.contains("| --")
        || is_command)
        .then_some(Sink::Query)
}

impl<'a> Flow<'a> {
    /// Checks the arguments of a call. `is_query` is set if its name is that of a query method.
    pub(super) fn check_query_call(&mut self, name: &str, args: Args<'a>, is_query: bool, at: Site<'a>) {
        if !args.all().any(|value| self.is_tainted(value))
            || ["Error", "Exception", "Content", "Result"].iter().any(|word| name.contains(word))
        {
            return;
        }
        let mut named = Vec::from_iter(args.keyword(KEYS));
        for value in args.all() {
            let mut records = Vec::new();
            self.search(value, &mut |inner| {
                records.extend(inner.object());
                false
            });
            for key in KEYS.split(' ').chain(is_query.then_some("text")) {
                named.extend(records.iter().filter_map(|id| self.objects[*id].fields.get(key)));
            }
        }
        let lower = name.to_lowercase();
        let says_query = ["query", "sql", "execute", "prepare"].iter().any(|word| lower.contains(word));
        // The values after the text of a query are bound to it.
        for value in args.values.iter().take(3) {
            let looks_up_table =
                value.fixed().is_some_and(|text| SQL_CATALOGS.iter().any(|table| text.contains(table)));
            if looks_up_table {
                // A name that is looked up in the database's own catalog can only be one of its tables.
                let bound = Vec::from_iter(args.all().flat_map(|value| self.taints(value)));
                self.facts.extend(bound.into_iter().map(|taint| {
                    crate::flow::safety::Fact::new(taint.subject, crate::flow::Safety::of(Risks::QUERY))
                }));
            }
            if self.check_query(*value, is_query || says_query, at) {
                return;
            }
            if says_query
                && value.options().filter_map(Value::bare).any(|taint| self.is_statement(taint.name()))
            {
                self.act(Act::RunsAnyQuery);
            }
        }
        for value in named {
            if !self.check_query(value, is_query || says_query, at)
                && is_query
                && value.bare().is_some_and(|taint| self.is_statement(taint.name()))
            {
                self.act(Act::RunsAnyQuery);
            }
        }
    }

    fn is_statement(&self, name: &str) -> bool {
        match Argument::named(name.rsplit('.').next().unwrap_or_default()).role() {
            Role::Statement => true,
            Role::Query => self.is_job(Job::Query),
            _ => false,
        }
    }

    /// Returns whether `value` is a query.
    pub(super) fn check_query(&mut self, value: Value<'a>, is_query: bool, at: Site<'a>) -> bool {
        let queries = Vec::from_iter(
            self.texts(value).into_iter().filter_map(|text| Some((text, language_of(text, is_query)?))),
        );
        for (text, sink) in &queries {
            let holes = Hole::all(text, "'\"`");
            // A whole statement of the caller's may be explained, or wrapped to limit its rows.
            let is_whole = |hole: &Hole<'a>| {
                let before = hole.text_before().trim_end().to_uppercase();
                let starts = before.is_empty()
                    || before.ends_with(['(', ')', ';'])
                    || before.starts_with("EXPLAIN")
                    || before.ends_with(" AS");
                hole.quote.is_none() && starts && self.is_statement(hole.taint.name())
            };
            if holes.iter().any(is_whole) {
                self.act(Act::RunsAnyQuery);
                continue;
            }
            for hole in holes {
                let safety = self.safety(hole.taint);
                let is_closed = match hole.quote {
                    Some(quote) => safety.lacks(quote.encode_utf8(&mut [0; 4])),
                    None if hole.text_before().ends_with('[') => safety.lacks("]"),
                    None => *sink == Sink::Query && safety.risks.contains(Risks::CODE),
                };
                if !is_closed && self.is_open_to(hole.taint, Risks::QUERY) {
                    self.hit(*sink, Risks::QUERY, hole.taint, hole.taint.built.unwrap_or(at), at, None);
                }
            }
        }
        !queries.is_empty()
    }
}
