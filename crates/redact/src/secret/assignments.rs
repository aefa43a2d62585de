//! Finds secrets that are named inside a string: `NAME=value`, `Name: value`, `--flag value`, `Bearer value`.
//!
//! This covers shell commands, connection strings, headers, and JSON however often it was encoded.
//! Where a value ends depends on which of those it is in.

use std::ops::Range;

use super::names::{self, Sensitivity};
use super::{Context, Secret, in_value, values};

const LONGEST_NAME: usize = 80;
const SCHEMES: [&str; 3] = ["bearer ", "basic ", "token "];
/// What follows one of these flags or keys is read by a shell.
const SCRIPTS: [&str; 8] = ["-c", "-lc", "-ic", "-ec", "-command", "command", "cmd", "headershelper"];

/// A name that may be a secret's, and the `=`, `:` or space after it.
struct Assignment<'a> {
    name: &'a str,
    start: usize,
    separator: usize,
    sensitivity: Sensitivity,
}

pub(super) fn find(text: &str, context: Context<'_>, found: &mut Vec<Secret>) {
    let mut at = 0;
    for separator in separators(text, context.is_prose()) {
        let Some(assignment) = Assignment::before(text, separator).filter(|_| separator >= at) else {
            continue;
        };
        let Assignment { name, mut sensitivity, .. } = assignment;
        if let Some(whole) = assignment.whole_argument(text, context) {
            found.extend(in_value(text, whole, name, sensitivity, context));
        }
        let Some(value) = assignment.value(text, context) else { continue };
        at = value.end.max(at);
        let is_quoted = text[..value.start].ends_with(['"', '\'']);
        let is_setting = assignment.is_variable(text) || assignment.is_in_connection_string(text);
        // After a colon, as in a sentence, a plain word is no password.
        if text.as_bytes()[separator] == b':' && !is_quoted && !context.is_prose() {
            sensitivity = sensitivity.min(Sensitivity::Credential);
        }
        let written = &text[value.clone()];
        if context.is_prose() && !is_quoted && (if is_setting { is_call(written) } else { is_code(written) })
        {
            continue;
        }
        let is_setting = is_setting || assignment.is_property(text);
        // Outside a setting, a password that a person could think of is mostly an example.
        let context = if context == Context::Data && !is_setting { Context::Prose } else { context };
        found.extend(in_value(text, value, name, sensitivity, context));
    }
}

/// Whether an unquoted value can only be a call, such as `read_key(path)`.
fn is_call(value: &str) -> bool {
    value.split_once('(').is_some_and(|(name, rest)| {
        is_code(value) && name.contains(['_', '.']) && rest.trim_end_matches([',', ';']).ends_with(')')
    })
}

/// Whether an unquoted value reads as a name, a call, a type or a field of an object.
fn is_code(value: &str) -> bool {
    let name = value.split(['(', '<', '[', '.']).next().unwrap_or_default();
    let is_name = name.len() < value.len()
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_:".contains(&byte));
    let is_expression = is_name
        && !name.is_empty()
        && (name.len() < 12 || !values::is_random(name))
        && (value.contains(['(', '<', '[']) || value.split('.').all(|part| part.len() < 20));
    value.len() < 80 && (is_expression || is_identifier(name.trim_end_matches([';', ','])))
}

/// Whether `name` is several words joined by their capitals, as `base64UrlDecode` is.
fn is_identifier(name: &str) -> bool {
    let words = names::name_words(name);
    let is_word = |word: &String| {
        let letters = word.trim_end_matches(|c: char| c.is_ascii_digit());
        letters.len() >= 2
            && letters.bytes().all(|byte| byte.is_ascii_lowercase())
            && letters.contains(['a', 'e', 'i', 'o', 'u', 'y'])
    };
    name.bytes().all(|byte| byte.is_ascii_alphanumeric())
        && name.ends_with(|c: char| c.is_ascii_lowercase())
        && (2..=name.len() / 4).contains(&words.len())
        && words.iter().all(is_word)
}

/// Finds the offsets at which a name may end. In prose, it looks only near words that could hold a secret.
fn separators(text: &str, is_prose: bool) -> Vec<usize> {
    /// Room for the quotes, spaces and scheme between a separator and its value.
    const MAX_PADDING: usize = 16;
    let bytes = text.as_bytes();
    let is_separator = |at: &usize| match bytes[*at] {
        b'=' | b':' => true,
        b' ' => bytes[at + 1..].iter().take(4).filter(|byte| !byte.is_ascii_whitespace()).count() == 4,
        _ => false,
    };
    if !is_prose {
        return (0..bytes.len()).filter(is_separator).collect();
    }
    let mut end = 0;
    let around = |word: Range<usize>| {
        word.start.saturating_sub(MAX_PADDING).max(std::mem::replace(&mut end, word.end))..word.end
    };
    values::irregular_words(text).flat_map(around).filter(is_separator).collect()
}

impl<'a> Assignment<'a> {
    fn before(text: &'a str, separator: usize) -> Option<Self> {
        let bytes = text.as_bytes();
        let is_space = bytes[separator] == b' ';
        let padding =
            bytes[..separator].iter().rev().take(8).take_while(|byte| b" \"'\\".contains(byte)).count();
        let end = if is_space { separator } else { separator - padding };
        let is_name = |byte: &&u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-' | b'.');
        let start = end - bytes[..end].iter().rev().take(LONGEST_NAME).take_while(is_name).count();
        let name = text.get(start..end).filter(|name| name.len() >= 2)?;
        if is_space && !name.starts_with("--") {
            let header = Self { name: "Authorization", start, separator, sensitivity: Sensitivity::Possible };
            return matches!(name, "Bearer" | "Basic").then_some(header);
        }
        // `${TOKEN:-default}` and `[secret:NAME]` are references, and `scheme://` starts a URL.
        let is_reference = text[..start].ends_with("${") && !text[separator..].starts_with(":-");
        if is_reference
            || text[..=separator].ends_with(crate::reference::STORED)
            || text[separator..].starts_with("://")
        {
            return None;
        }
        // A Java property is written `-Dname=value`.
        let name = name.strip_prefix("-D").unwrap_or(name);
        let sensitivity = names::sensitivity(name);
        (sensitivity >= Sensitivity::Possible).then_some(Self { name, start, separator, sensitivity })
    }

    fn has_equals_sign(&self, text: &str) -> bool {
        text.as_bytes()[self.separator] == b'='
    }

    /// Whether it is `NAME=value`, as a shell or an environment file has it.
    fn is_variable(&self, text: &str) -> bool {
        self.has_equals_sign(text)
            && self.start + self.name.len() == self.separator
            && !self.name.contains(char::is_lowercase)
    }

    /// Whether it is `name=value` at the start of a line, as a file of properties has it.
    fn is_property(&self, text: &str) -> bool {
        self.has_equals_sign(text)
            && self.start + self.name.len() == self.separator
            && text[..self.start].ends_with('\n')
    }

    /// Whether it is one of several `Key=value` pairs with semicolons between them, as ODBC and JDBC have.
    fn is_in_connection_string(&self, text: &str) -> bool {
        const MAX_DISTANCE: usize = 200;
        // In `A=1; DB_PASSWORD=x serve`, the semicolon is a shell's.
        if !self.has_equals_sign(text)
            || !["password", "pwd"].iter().any(|key| self.name.eq_ignore_ascii_case(key))
        {
            return false;
        }
        let before = &text[text.floor_char_boundary(self.start.saturating_sub(MAX_DISTANCE))..self.start];
        let follows_pair =
            before.strip_suffix(' ').unwrap_or(before).strip_suffix(';').is_some_and(|before| {
                let pair = before.rsplit([';', '\n']).next().unwrap_or_default();
                pair.contains("://") || pair.split_once('=').is_some_and(|(key, _)| !key.ends_with(' '))
            });
        let after = &text[self.separator..text.floor_char_boundary(self.separator + MAX_DISTANCE)];
        let precedes_pair =
            after.split_once(';').and_then(|(value, rest)| Some((value, rest.split_once('=')?.0)));
        let precedes_pair = precedes_pair.is_some_and(|(value, key)| {
            !value.contains('\n')
                && !key.is_empty()
                && key.chars().all(|c| c.is_ascii_alphabetic() || c == ' ')
        });
        follows_pair || precedes_pair
    }

    /// An argument such as `--password=…` or `DB_PASSWORD=…` has one value, which runs to its end whatever is in it.
    fn whole_argument(&self, text: &str, context: Context<'_>) -> Option<Range<usize>> {
        let (Context::Setting(holder) | Context::Declared(holder)) = context else { return None };
        let value =
            text.get(self.separator + 1..).filter(|_| self.start == 0 && self.has_equals_sign(text))?;
        let is_quoted = ['"', '\'']
            .iter()
            .any(|quote| value.len() > 1 && value.starts_with(*quote) && value.ends_with(*quote));
        let is_command =
            value.contains('\n') || [" -", " /", " ./", " && "].iter().any(|word| value.contains(word));
        let is_script = SCRIPTS.iter().any(|script| script.eq_ignore_ascii_case(holder));
        let is_whole = matches!(holder, "-e" | "--env")
            || !(is_script || is_command || self.is_in_connection_string(text));
        (is_whole && !is_quoted).then_some(self.separator + 1..text.len())
    }

    fn value(&self, text: &str, context: Context<'_>) -> Option<Range<usize>> {
        let separator = self.separator;
        let is_default = text[separator..].starts_with(":-");
        let rest = &text[separator + 1 + usize::from(is_default)..];
        // `NAME= command` assigns nothing, while `name = value` does.
        let is_spaced = !text[separator..].starts_with("= ") || text[..separator].ends_with(' ');
        let rest = if is_spaced { rest.trim_start_matches(' ') } else { rest };
        let escaped = rest.trim_start_matches('\\');
        if let Some(value) = escaped.strip_prefix(['"', '\'']) {
            let start = text.len() - value.len();
            let length = quoted_length(value, escaped.as_bytes()[0], rest.len() - escaped.len());
            return (!value.starts_with("{\\") && !value.starts_with("{\"")).then_some(start..start + length);
        }
        let is_password = self.sensitivity == Sensitivity::Password && self.has_equals_sign(text);
        if ["--", "$(", "${"].iter().any(|start| rest.starts_with(start))
            || (rest.starts_with(['{', '[', '<']) && !is_password)
        {
            return None;
        }
        let up_to = |from: usize, ends: &dyn Fn(char) -> bool| {
            rest[from..].find(ends).map_or(rest.len(), |at| from + at)
        };
        let start = text.len() - rest.len();
        if is_password && rest.starts_with('{') {
            let length = braced_length(rest);
            // In a connection string the braces are quotes. Elsewhere they mark a template's field, or are part of the
            // value.
            let quotes = usize::from(self.is_in_connection_string(text) && rest[..length].ends_with('}'));
            return Some(start + quotes..start + length - quotes);
        }
        let length = if is_password && self.is_in_connection_string(text) {
            up_to(0, &|c| matches!(c, ';' | '"' | '\r' | '\n'))
        } else if is_password
            && context.is_prose()
            && self.is_variable(text)
            && !text[..self.start].ends_with(['"', '\'', '`', '?', '&'])
        {
            up_to(0, &char::is_whitespace)
        } else {
            let has_scheme =
                |scheme: &&str| rest.get(..scheme.len()).is_some_and(|s| s.eq_ignore_ascii_case(scheme));
            let scheme = SCHEMES.into_iter().find(has_scheme).map_or(0, str::len);
            // In YAML, a password runs to the next space.
            let is_yaml = self.sensitivity == Sensitivity::Password && text[separator..].starts_with(": ");
            let marks = if is_yaml { "\"`" } else { "\"'`;&,|)" };
            scheme + word_length(&rest[scheme..], &|c| marks.contains(c) || (is_default && c == '}'))
        };
        Some(start..start + length)
    }
}

/// The length of a value up to its closing quote. `backslashes` stood before the opening one, as in JSON that is itself in a string.
fn quoted_length(value: &str, quote: u8, backslashes: usize) -> usize {
    let (bytes, mut at) = (value.as_bytes(), 0);
    while let Some(offset) = memchr::memchr2(quote, b'\n', &bytes[at..]) {
        let end = at + offset;
        let before = bytes[..end].iter().rev().take_while(|byte| **byte == b'\\').count();
        let rest = &bytes[end..];
        at = match quote {
            _ if rest[0] == b'\n' => return end,
            // A shell writes a quote inside quotes as `'\''`, and a connection string writes it twice.
            b'\'' if rest.starts_with(br"'\''") => end + 4,
            _ if rest.get(1) == Some(&quote) && end > 0 => end + 2,
            b'"' if before % (2 * backslashes + 2) != backslashes => end + 1,
            b'\'' if before == 1 && rest.get(1).is_some_and(u8::is_ascii_alphanumeric) => end + 1,
            _ => return end - before.min(backslashes),
        };
    }
    value.len()
}

/// The length of `{value}`, in which ODBC writes a closing brace twice.
fn braced_length(value: &str) -> usize {
    let mut at = 0;
    while let Some(offset) = value[at..].find(['}', '\n']) {
        at += offset + 1;
        if !value[at - 1..].starts_with("}}") {
            return at - usize::from(value[..at].ends_with('\n'));
        }
        at += 1;
    }
    value.len()
}

/// The length of a shell's word, in which a backslash escapes a space or a mark.
fn word_length(text: &str, is_mark: &dyn Fn(char) -> bool) -> usize {
    let mut chars = text.char_indices().peekable();
    while let Some((at, c)) = chars.next() {
        // Before a quote or a letter, a backslash is the escape of a string that the text is in.
        let escapes = c == '\\'
            && chars
                .next_if(|(_, next)| *next == ' ' || (next.is_ascii_punctuation() && *next != '"'))
                .is_some();
        if !escapes && (c == '\\' || c.is_whitespace() || is_mark(c)) {
            return at;
        }
    }
    text.len()
}
