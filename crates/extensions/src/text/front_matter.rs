//! Reads front matter as leniently as clients do.

use mcpwarrant_document::{Member, Node, Syntax, Value, parse};

/// Returns the front matter of `text`. If it is not valid YAML, each top-level key is read by itself.
pub(crate) fn read(text: &str) -> Node {
    if let Ok(parsed) = parse(text, Syntax::FrontMatter) {
        return parsed.root;
    }
    let head = Syntax::FrontMatter.data_in(text);
    let starts = head
        .match_indices('\n')
        .map(|(at, _)| at + 1)
        .filter(|at| head[*at..].starts_with(char::is_alphabetic));
    let starts = Vec::from_iter(starts.chain([head.trim_end_matches(['-', '\n', '\r']).len()]));
    let members = starts.windows(2).filter_map(|pair| {
        let (span, entry) = (pair[0]..pair[1], head.get(pair[0]..pair[1])?);
        let (key, rest) = entry.split_once(':')?;
        let valid = parse(entry, Syntax::Yaml)
            .ok()
            .and_then(|parsed| parsed.root.get(key).map(|value| moved(value, pair[0])));
        let value = valid.unwrap_or_else(|| Node::new(span.clone(), Value::String(rest.trim().into())));
        Some(Member { key: key.into(), key_span: (span.start..span.start + key.len()).into(), value })
    });
    Node::new(0..head.len(), Value::Object(members.collect()))
}

/// Returns a copy of `node` whose spans are `offset` bytes further on.
fn moved(node: &Node, offset: usize) -> Node {
    let shift = |span: mcpwarrant_document::Span| span.start() + offset..span.end() + offset;
    let member = |member: &Member| Member {
        key: member.key.clone(),
        key_span: shift(member.key_span).into(),
        value: moved(&member.value, offset),
    };
    let value = match &node.value {
        Value::Array(items) => Value::Array(items.iter().map(|item| moved(item, offset)).collect()),
        Value::Object(members) => Value::Object(members.iter().map(member).collect()),
        other => other.clone(),
    };
    Node::new(shift(node.span), value)
}
