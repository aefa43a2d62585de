//! Recognises references such as `${TOKEN}`, in the dialect of every client and of shells.

use std::ops::Range;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reference<'a> {
    pub range: Range<usize>,
    pub style: Style,
    pub name: &'a str,
    /// The literal in `${NAME:-literal}`.
    pub default: Option<Range<usize>>,
}

impl Reference<'_> {
    /// Whether it stands for a variable's value, and for nothing else.
    pub fn is_plain_variable(&self) -> bool {
        self.name.bytes().all(is_name_byte)
            && self.style.spell(self.name).is_some_and(|spelled| spelled.len() == self.range.len())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    /// `${NAME}` and `${NAME:-default}`
    Braced,
    /// `${env:NAME}`
    BracedEnv,
    /// `{env:NAME}`
    CurlyEnv,
    /// `$NAME` and `$env:NAME`
    Bare,
    /// `%NAME%`
    Percent,
    /// `${{ secrets.NAME }}`
    Secrets,
    /// `${file:path}` and `{file:path}`
    File,
    /// `[secret:NAME]`: filled in by `mcpwarrant run` or the guard, and by no client
    Stored,
    /// `${input:id}` and `${user_config.key}`: asked of the user
    Input,
    /// `$(command)`, `{{ template }}` and whatever else something other than the client fills in
    Other,
}

impl Style {
    /// A reference to the environment variable `name`, if this style can make one.
    pub fn spell(self, name: &str) -> Option<String> {
        Some(match self {
            Self::Braced => format!("${{{name}}}"),
            Self::BracedEnv => format!("${{env:{name}}}"),
            Self::CurlyEnv => format!("{{env:{name}}}"),
            Self::Bare => format!("${name}"),
            Self::Percent => format!("%{name}%"),
            Self::Secrets => format!("${{{{ secrets.{name} }}}}"),
            Self::Stored => format!("{STORED}{name}]"),
            Self::File | Self::Input | Self::Other => return None,
        })
    }
}

/// The start of `[secret:NAME]`. It has no braces, so that it can be the default of a client's own reference.
pub(crate) const STORED: &str = "[secret:";

/// The starts of the references that end with a bracket. Longer ones come first.
const BRACKETED: [(&str, Style); 11] = [
    ("${{", Style::Secrets),
    ("${env:", Style::BracedEnv),
    ("${localEnv:", Style::BracedEnv),
    ("${file:", Style::File),
    ("${input:", Style::Input),
    ("${user_config.", Style::Input),
    ("${", Style::Braced),
    ("$(", Style::Other),
    ("{env:", Style::CurlyEnv),
    ("{file:", Style::File),
    ("{{", Style::Other),
];

/// The references in `text`, in order and not overlapping.
pub fn find(text: &str) -> Vec<Reference<'_>> {
    let mut found = Vec::new();
    let mut at = 0;
    // Looking for a closing bracket again after one search ran off the end would be quadratic.
    let mut closable = true;
    while let Some(offset) = text.as_bytes()[at..].iter().position(|byte| b"${%[".contains(byte)) {
        let start = at + offset;
        let reference = match BRACKETED.iter().find(|(opening, _)| text[start..].starts_with(opening)) {
            Some(&(opening, style)) if closable => {
                let reference = bracketed(text, start, opening, style);
                closable = reference.is_some();
                reference
            }
            _ => stored_at(text, start).or_else(|| unbracketed(text, start)),
        };
        at = reference.as_ref().map_or(start + 1, |reference| reference.range.end);
        found.extend(reference);
    }
    found
}

/// Each `[secret:NAME]` in `text`, also where it is the default of another reference.
pub fn stored(text: &str) -> impl Iterator<Item = Reference<'_>> {
    text.match_indices(STORED).filter_map(|(start, _)| stored_at(text, start))
}

/// Whether `path` is in the folder to which `scan --fix` moves secrets.
pub fn is_in_secret_store(path: &str) -> bool {
    let path = path.replace('\\', "/");
    path.contains("/mcpwarrant/secrets/") && !path.contains("/..")
}

/// `text` with each `${NAME:-default}` replaced by its default: what runs when nothing is set.
pub fn with_defaults(text: &str) -> String {
    replace(text, |found| {
        found.default.clone().filter(|default| !default.is_empty()).map(|range| &text[range])
    })
}

/// Replaces each reference in `text` for which `value_of` returns a value, and leaves the others as written.
pub fn replace<T: AsRef<str>>(text: &str, value_of: impl Fn(&Reference<'_>) -> Option<T>) -> String {
    let (mut result, mut at) = (String::new(), 0);
    for reference in find(text) {
        if let Some(value) = value_of(&reference) {
            result.extend([&text[at..reference.range.start], value.as_ref()]);
            at = reference.range.end;
        }
    }
    result + &text[at..]
}

fn bracketed<'a>(text: &'a str, start: usize, opening: &str, style: Style) -> Option<Reference<'a>> {
    let (open, close) = if opening == "$(" { (b'(', b')') } else { (b'{', b'}') };
    let mut depth = 0_usize;
    let length = text[start..].bytes().position(|byte| {
        depth += usize::from(byte == open);
        depth -= usize::from(byte == close);
        byte == close && depth == 0
    })?;
    let inner = start + opening.len()..start + length;
    let mut name = text.get(inner.clone())?.trim_end_matches('}');
    let mut default = None;
    if matches!(style, Style::Braced | Style::BracedEnv)
        && let Some(cut) = name.find(":-").or_else(|| name.find(":="))
    {
        default = Some(inner.start + cut + 2..inner.end);
        name = &name[..cut];
    }
    let name = name.trim();
    let (style, name) = match (style, name.strip_prefix("secrets.")) {
        (Style::Secrets, Some(name)) => (style, name),
        (Style::Secrets, None) => (Style::Input, name),
        (Style::Braced, _) if name != "/" && !name.bytes().all(is_name_byte) => (Style::Other, name),
        _ => (style, name),
    };
    Some(Reference { range: start..start + length + 1, style, name, default })
}

fn stored_at(text: &str, start: usize) -> Option<Reference<'_>> {
    let rest = text[start..].strip_prefix(STORED)?;
    let (name, after) = rest.split_at(rest.bytes().take_while(|byte| is_name_byte(*byte)).count());
    let range = start..start + STORED.len() + name.len() + 1;
    (!name.is_empty() && !name.contains(char::is_lowercase) && after.starts_with(']')).then_some(Reference {
        range,
        style: Style::Stored,
        name,
        default: None,
    })
}

fn unbracketed(text: &str, start: usize) -> Option<Reference<'_>> {
    let rest = &text[start..];
    let powershell = rest.get(..5).is_some_and(|opening| opening.eq_ignore_ascii_case("$env:"));
    let opening = if powershell { 5 } else { 1 };
    let length = rest[opening..].bytes().take_while(|byte| is_name_byte(*byte)).count();
    let name = &rest[opening..opening + length];
    // Passwords hold `$` and URLs hold `%`, so only what is spelled like a variable counts.
    let one_case = !name.contains(char::is_lowercase) || !name.contains(char::is_uppercase);
    let starts_word = text[..start].chars().next_back().is_none_or(|c| " \t\n\"'=:/\\,;(@".contains(c));
    if !name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_') || !starts_word {
        return None;
    }
    let (style, end) = match rest.as_bytes().first() {
        Some(b'$') if one_case || powershell => (Style::Bare, opening + length),
        Some(b'%') if length > 2 && rest[1 + length..].starts_with('%') => (Style::Percent, length + 2),
        _ => return None,
    };
    Some(Reference { range: start..start + end, style, name, default: None })
}

fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_dialect_is_read() {
        for (text, style, name) in [
            ("${A_B}", Style::Braced, "A_B"),
            ("${A:-x}", Style::Braced, "A"),
            ("${env:A}", Style::BracedEnv, "A"),
            ("{env:A}", Style::CurlyEnv, "A"),
            ("[secret:A]", Style::Stored, "A"),
            ("$HOME", Style::Bare, "HOME"),
            ("$env:UserProfile", Style::Bare, "UserProfile"),
            ("%APPDATA%", Style::Percent, "APPDATA"),
            ("${{ secrets.A }}", Style::Secrets, "A"),
            ("{file:~/a}", Style::File, "~/a"),
            ("${input:my-id}", Style::Input, "my-id"),
            ("$(pass show $(id))", Style::Other, "pass show $(id)"),
            ("${process.env.A}", Style::Other, "process.env.A"),
        ] {
            let found = find(text);
            assert_eq!(found.len(), 1, "{text}");
            assert_eq!((found[0].style, found[0].name, found[0].range.len()), (style, name, text.len()));
        }
    }

    #[test]
    fn passwords_and_encoded_urls_hold_no_reference() {
        for text in ["pa$WORD", "$aB3dEf", "a%C3%A9", "100% sure", "${unclosed", r#"{"a":1}"#] {
            assert_eq!(find(text), [], "{text}");
        }
    }

    #[test]
    fn defaults_stand_in_for_references() {
        assert_eq!(with_defaults("${U:-http://h}/mcp/${V}"), "http://h/mcp/${V}");
    }
}
