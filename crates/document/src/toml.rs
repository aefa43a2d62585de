//! Parses TOML. A repeated key is accepted, and recorded as an oddity.

use crate::{Member, Node, Value, limits};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::parsed::{Deviation, ParseError, Parsed};

/// The depth at which the `toml` crate refuses inline values and dotted keys.
const LIBRARY_MAX_NESTING: usize = 80;

pub(crate) fn parse(text: &str) -> Result<Parsed, ParseError> {
    let (table, errors) = DeTable::parse_recoverable(text);
    let mut deviations = Vec::new();
    for error in errors {
        let span = error.span().unwrap_or_default();
        if error.message().contains("recursion") {
            return Err(ParseError::TooDeep(LIBRARY_MAX_NESTING));
        }
        if !error.message().starts_with("duplicate key") {
            let message = error.message().lines().next().unwrap_or_default().to_owned();
            return Err(ParseError::Syntax { offset: span.start, message });
        }
        if deviations.is_empty() {
            deviations.push((Deviation::TomlDuplicate, span.into()));
        }
    }
    Ok(Parsed { root: Node::new(0..text.len(), object(table.get_ref(), text, 1)?), deviations })
}

fn object(table: &DeTable<'_>, text: &str, depth: usize) -> Result<Value, ParseError> {
    let mut members = Vec::with_capacity(table.len());
    for (key, value) in table {
        members.push(Member {
            key: key.get_ref().as_ref().into(),
            key_span: key.span().into(),
            value: node(value, text, depth)?,
        });
    }
    // The parser sorts by key, and reports should follow the file.
    members.sort_by_key(|member| member.key_span);
    Ok(Value::Object(members.into()))
}

fn node(spanned: &Spanned<DeValue<'_>>, text: &str, depth: usize) -> Result<Node, ParseError> {
    let written = text.get(spanned.span()).unwrap_or_default();
    let value = match spanned.get_ref() {
        DeValue::Array(_) | DeValue::Table(_) if depth == limits::NESTING => {
            return Err(ParseError::TooDeep(limits::NESTING));
        }
        DeValue::String(text) => Value::String(text.as_ref().into()),
        DeValue::Integer(_) | DeValue::Float(_) => Value::Number(written.into()),
        DeValue::Datetime(_) => Value::String(written.into()),
        DeValue::Boolean(flag) => Value::Bool(*flag),
        DeValue::Array(items) => {
            Value::Array(items.iter().map(|item| node(item, text, depth + 1)).collect::<Result<_, _>>()?)
        }
        DeValue::Table(table) => object(table, text, depth + 1)?,
    };
    Ok(Node::new(spanned.span(), value))
}
