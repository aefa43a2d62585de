//! Reads and writes the lines of an `.npmrc`, as npm's `ini` package does.

use std::collections::BTreeMap;

/// Parses the settings above the first section. A later line wins, and `key[]` lines are joined as npm joins lists.
pub(super) fn parse(text: &str) -> BTreeMap<String, String> {
    let lines = text.split(['\r', '\n']).map(str::trim);
    let lines = lines.filter(|line| !line.is_empty() && !line.starts_with(['#', ';']));
    let mut settings = BTreeMap::<String, String>::new();
    for line in lines.take_while(|line| !(line.starts_with('[') && line.ends_with(']'))) {
        let (key, value) = line.split_once('=').unwrap_or((line, "true"));
        let (key, value) = (unquoted(key), unquoted(value));
        if let Some(key) = key.strip_suffix("[]") {
            let list = settings.entry(key.to_owned());
            list.and_modify(|list| *list += &format!("\n\n{value}")).or_insert(value);
        } else {
            settings.insert(key, value);
        }
    }
    settings
}

pub(super) fn line(key: &str, value: &str) -> String {
    let quoted = |text: &str| match text.contains(['\r', '\n', ';', '#', '"', '\'', '\\']) {
        true => serde_json::Value::from(text).to_string(),
        false => text.to_owned(),
    };
    format!("{}={}\n", quoted(key), quoted(value))
}

/// Fills in `${NAME}` and `${NAME?}`. As in npm, a `${NAME}` that is not set stays as it is.
pub(super) fn expand(text: &str, mut variable: impl FnMut(&str) -> Option<String>) -> String {
    // A file could expand to a huge text by naming a long variable many times.
    const MAX_BYTES: usize = 1 << 20;
    let mut pieces = text.split("${");
    let mut expanded = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let filled =
            piece.split_once('}').filter(|_| !expanded.ends_with('\\') && expanded.len() < MAX_BYTES);
        let filled = filled.and_then(|(name, rest)| match name.strip_suffix('?') {
            Some(name) => Some(variable(name).unwrap_or_default() + rest),
            None => Some(variable(name)? + rest),
        });
        expanded += &filled.unwrap_or_else(|| format!("${{{piece}"));
    }
    expanded
}

fn unquoted(text: &str) -> String {
    let text = text.trim();
    if let Some(inner) = text.strip_prefix('\'').and_then(|rest| rest.strip_suffix('\'')) {
        return serde_json::from_str(inner).unwrap_or_else(|_| inner.to_owned());
    }
    if text.starts_with('"') && text.ends_with('"') {
        return serde_json::from_str(text).unwrap_or_else(|_| text.to_owned());
    }
    let (mut plain, mut chars) = (String::new(), text.chars().peekable());
    while let Some(c) = chars.next().filter(|c| !matches!(c, ';' | '#')) {
        plain.push(chars.next_if(|next| c == '\\' && matches!(next, '\\' | ';' | '#')).unwrap_or(c));
    }
    plain.trim().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn comments_quotes_and_sections_are_read_as_npm_reads_them() {
        let settings = parse("a=1\n;b=2\na = 3 ; why\r\n\"c\"='x#y'\nd[]=1\nd[]=2\ne=\\#\n[other]\nf=4");
        let pairs: Vec<_> = settings.iter().map(|(key, value)| format!("{key} {value}")).collect();
        assert_eq!(pairs, ["a 3", "c x#y", "d 1\n\n2", "e #"]);
    }

    #[test]
    fn a_value_cannot_add_a_line() {
        let value = "a\nscript-shell=b";
        assert_eq!(parse(&line("key", value)), BTreeMap::from([("key".to_owned(), value.to_owned())]));
    }

    #[test]
    fn only_a_variable_that_is_set_or_optional_is_filled_in() {
        assert_eq!(expand("${A}${B}${B?}${", |name| (name == "A").then(|| "a".to_owned())), "a${B}${");
    }
}
