//! Parses JSON, JSONC, TOML and YAML into one tree, however the file was saved.

use std::path::Path;

use crate::parsed::{ParseError, Parsed};
use crate::{Node, Position, json, limits, toml, yaml};

/// Why a text could not be parsed. It never quotes the text.
#[derive(Debug)]
pub struct Error {
    /// A phrase such as "invalid JSON at line 2, column 7: expected a value".
    pub reason: String,
    /// Whether the text is too large or too deep, as opposed to invalid.
    pub is_over_limit: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Syntax {
    Json,
    Toml,
    Yaml,
    /// YAML between `---` lines at the top of a Markdown file.
    FrontMatter,
}

impl Syntax {
    pub fn of(path: Option<&Path>, text: &str) -> Self {
        let extension = path.and_then(Path::extension).map(|extension| extension.to_ascii_lowercase());
        match extension.as_ref().and_then(|extension| extension.to_str()) {
            Some("json" | "jsonc" | "code-workspace") => Self::Json,
            Some("toml") => Self::Toml,
            Some("yaml" | "yml") => Self::Yaml,
            Some("md" | "mdc" | "mdx" | "markdown") => Self::FrontMatter,
            _ => Self::sniff(text),
        }
    }

    /// The part of `text` that is parsed.
    pub fn data_in(self, text: &str) -> &str {
        if self == Self::FrontMatter { front_matter(text) } else { text }
    }

    fn sniff(text: &str) -> Self {
        let mut lines = text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
        let first = lines.next().unwrap_or("{");
        let is_table = first.trim_start_matches('[').starts_with(char::is_alphabetic);
        let assigns =
            first.find('=').is_some_and(|equals| first.find(':').is_none_or(|colon| equals < colon));
        match first.as_bytes() {
            [b'[', ..] if is_table => Self::Toml,
            [b'{' | b'[' | b'/', ..] => Self::Json,
            _ if assigns => Self::Toml,
            _ => Self::Yaml,
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Json => "JSON",
            Self::Toml => "TOML",
            Self::Yaml | Self::FrontMatter => "YAML",
        }
    }
}

/// An empty file parses to null.
pub fn parse(text: &str, syntax: Syntax) -> Result<Parsed, Error> {
    let bounded = |text| limits::check_toml_or_yaml(text).map(|()| text).map_err(ParseError::OverLimit);
    let parsed = match syntax {
        Syntax::Json => json::parse(text),
        Syntax::Toml => bounded(text).and_then(toml::parse),
        Syntax::Yaml => bounded(text).and_then(yaml::parse),
        Syntax::FrontMatter => bounded(front_matter(text)).and_then(yaml::parse),
    };
    parsed.map_err(|error| {
        let is_over_limit = !matches!(error, ParseError::Syntax { .. });
        let reason = match error {
            ParseError::Syntax { offset, message } => {
                let Position { line, column, .. } = Position::START.advance(text, offset);
                format!("invalid {} at line {line}, column {column}: {message}", syntax.name())
            }
            ParseError::TooDeep(limit) => format!("nested deeper than the limit of {limit}"),
            ParseError::OverLimit(reason) => reason,
        };
        Error { reason, is_over_limit }
    })
}

/// Parses standard JSON, refusing comments and trailing commas. The error is a phrase like [`Error::reason`].
pub fn parse_strict_json(text: &str) -> Result<Node, String> {
    let root = parse(text, Syntax::Json).map_err(|error| error.reason)?.root;
    let strict = serde_json::from_str::<serde::de::IgnoredAny>(text);
    strict
        .map(|_| root)
        .map_err(|error| format!("invalid JSON at line {}, column {}", error.line(), error.column()))
}

fn front_matter(text: &str) -> &str {
    let end = text.strip_prefix("---").and_then(|rest| rest.find("\n---"));
    end.map_or("", |end| &text[..end + "---\n".len()])
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn each_syntax_gives_the_same_values_with_exact_spans() {
        for text in [
            "// é\r\n{\"s\": {\"a\": [\"x\", \"é y\",],},}",
            "# é\r\n[s]\r\na = ['x', \"é y\"]\r\n",
            "# é\r\nbase: &b\r\n  a: [x, \"é y\"]\r\ns:\r\n  <<: *b\r\n",
        ] {
            let root = parse(text, Syntax::of(None, text)).unwrap().root;
            let items = root.at(&["s", "a"]).unwrap().items();
            assert_eq!(items.iter().map(|item| item.as_str().unwrap()).collect::<Vec<_>>(), ["x", "é y"]);
            assert_eq!(&text[items[1].span.range()], "\"é y\"");
        }
    }

    #[test]
    fn an_error_gives_the_place_and_none_of_the_text() {
        let error = parse("{\n \"k\": \"hunter22\", \"c\": \"C:\\Users\"}", Syntax::Json).unwrap_err();
        assert!(
            error.reason.starts_with("invalid JSON at line 2, column 27: invalid escape"),
            "{}",
            error.reason
        );
        for (text, syntax) in [("k = hunter22 x", Syntax::Toml), ("k: *hunter22", Syntax::Yaml)] {
            assert!(!parse(text, syntax).unwrap_err().reason.contains("hunter22"));
        }
    }

    #[test]
    fn half_a_surrogate_pair_costs_one_character() {
        let root = parse(r#"["a\ud83d", "\\ud83d", "\ud83d\ude00"]"#, Syntax::Json).unwrap().root;
        let texts: Vec<_> = root.items().iter().filter_map(Node::as_str).collect();
        assert_eq!(texts, ["a\u{fffd}", r"\ud83d", "😀"]);
    }

    #[test]
    fn nesting_is_accepted_up_to_the_limit() {
        let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
        for syntax in [Syntax::Json, Syntax::Yaml] {
            assert!(parse(&nested(limits::NESTING), syntax).is_ok());
            assert!(parse(&nested(limits::NESTING + 1), syntax).unwrap_err().is_over_limit);
        }
        assert!(parse(&format!("a = {}", nested(100_000)), Syntax::Toml).is_err());
        assert!(parse(&format!("{}b = 1", "a.".repeat(100_000)), Syntax::Toml).is_err());
    }

    #[test]
    fn an_alias_bomb_is_refused() {
        let level = |n: usize| format!("a{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(9));
        let text = "a0: &a0 x\n".to_owned() + &(1..12).map(level).collect::<String>();
        assert!(parse(&text, Syntax::Yaml).unwrap_err().is_over_limit);
    }

    proptest! {
        #[test]
        fn no_text_makes_a_parser_panic(text in r#"([\[\]{}:,="'#\n\\&*<-]|é|a|1| |//|\\ud83d){0,40}"#) {
            for syntax in [Syntax::Json, Syntax::Toml, Syntax::Yaml, Syntax::FrontMatter] {
                if let Ok(parsed) = parse(&text, syntax) {
                    prop_assert!(parsed.root.span.end() <= text.len());
                }
            }
        }
    }
}
