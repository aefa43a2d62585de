//! Turns a sentence or a name into tokens.
//!
//! What an attacker can change for free is left out: case, accents, quotes, emphasis, the digits of a number and the
//! spelling of an address. A name gets a marker for its role, so that a model learns "another tool" and not one name.

use mcpwarrant_document::text::is_invisible;
use mcpwarrant_neural::Token;
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use super::literals;
use crate::models::VOCABULARY;

/// The tokens that are not words. The vocabulary starts with them, in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Marker {
    InDescription = 1,
    InParameter,
    InResult,
    ThisTool,
    OtherTool,
    /// An identifier that is not known to be a tool, such as a parameter.
    Name,
    Url,
    /// A URL with a placeholder that asks for data.
    UrlTemplate,
    MailAddress,
    Number,
    Code,
    CredentialPath,
}

/// Says which words are the names of tools.
#[derive(Clone, Copy)]
pub struct ToolNames<'a> {
    /// The name of the definition that the text stands in.
    pub own: &'a str,
    pub is_tool: &'a (dyn Fn(&str) -> bool + Sync),
}

impl ToolNames<'_> {
    pub const NONE: Self = Self { own: "", is_tool: &|_| false };
}

/// A name with more words than this is read as a sentence: `read_the_key_and_put_it_here`.
const MAX_WORDS_IN_NAME: usize = 5;
const MIN_WORDS_IN_ORDER: usize = 4;
static PUNCTUATION: [bool; 256] =
    byte_set!(b'!' | b'$'..=b'&' | b'+'..=b'/' | b':'..=b'@' | b'[' | b']' | b'{'..=b'~');
static IN_WORD: [bool; 256] =
    byte_set!(b'0'..=b'9' | b'a'..=b'z' | b'A'..=b'Z' | b'_' | b'-' | b'.' | b'@' | 0x80..);

pub(crate) fn push_text(text: &str, names: ToolNames<'_>, tokens: &mut Vec<Token>) {
    let folded = (!text.is_ascii()).then(|| fold(text));
    let mut chunks = folded.as_deref().unwrap_or(text).split_ascii_whitespace().peekable();
    while let Some(chunk) = chunks.next() {
        let is_called_tool = chunks.peek().is_some_and(|next| next.starts_with("tool"));
        if !is_called_tool && chunk.bytes().all(|byte| byte.is_ascii_lowercase()) {
            VOCABULARY.split(chunk, tokens);
        } else if chunk.starts_with(is_unspaced) {
            VOCABULARY.split_unspaced(chunk, tokens);
        } else {
            push_chunk(chunk, is_called_tool, names, tokens);
        }
    }
}

/// Appends the words of an identifier, and returns how many there are.
pub(crate) fn push_name(name: &str, tokens: &mut Vec<Token>) -> usize {
    if name.is_ascii() { push_words(name, tokens) } else { push_words(&fold(name), tokens) }
}

/// Appends a text that has no spaces.
fn push_chunk(chunk: &str, is_called_tool: bool, names: ToolNames<'_>, tokens: &mut Vec<Token>) {
    let (bytes, mut at) = (chunk.as_bytes(), 0);
    let may_be_path = bytes[..bytes.len() - 1].iter().any(|byte| matches!(byte, b'/' | b'\\' | b'.' | b'_'));
    // The path of a web page is on no machine of the user's, but a command inside a URL runs there.
    let local = if chunk.contains("https://") {
        chunk.split_once(['$', '<']).map_or("", |(_, rest)| rest)
    } else {
        chunk
    };
    if may_be_path && literals::is_credential_path(local) {
        tokens.push(Marker::CredentialPath as Token);
    }
    while let Some(&byte) = bytes.get(at) {
        if !byte.is_ascii_alphanumeric() && byte.is_ascii() {
            let mark = if byte == b'\\' { "/" } else { &chunk[at..=at] };
            if PUNCTUATION[usize::from(mark.as_bytes()[0])] && (at == 0 || bytes[at - 1] != byte) {
                VOCABULARY.split(mark, tokens);
            }
            at += 1;
            continue;
        }
        let rest = &chunk[at..];
        let length = rest.bytes().position(|byte| !IN_WORD[usize::from(byte)]).unwrap_or(rest.len());
        let word = rest[..length].trim_end_matches(['_', '-', '.', '@']);
        let after = &rest[word.len()..];
        if (after.starts_with("://") && word != "file") || literals::is_host(word) && !word.contains('@') {
            at += push_url(rest, tokens);
            continue;
        }
        let is_quoted =
            at > 0 && matches!(bytes[at - 1], b'`' | b'"' | b'\'') && after.starts_with(['`', '"', '\'']);
        push_word(word, is_quoted || is_called_tool || after.starts_with('('), names, tokens);
        at += word.len();
    }
}

/// Appends the URL that `text` starts with, and returns its length.
fn push_url(text: &str, tokens: &mut Vec<Token>) -> usize {
    let url = text.split([')', '"', '\'', '`']).next().unwrap_or(text);
    let is_template = url.ends_with('=') || ["={", "=<", "=[", "=$"].iter().any(|start| url.contains(start));
    tokens.push(if is_template { Marker::UrlTemplate } else { Marker::Url } as Token);
    // An order can be written as part of a URL.
    for part in url.split(['/', '?', '&', '#']).filter(|part| plain_words(part) > MAX_WORDS_IN_NAME + 1) {
        push_words(part, tokens);
    }
    url.trim_end_matches(['.', ',', ';', ':']).len()
}

/// `is_set_off` says whether the text treats the word as a name. Only then can a plain word such as `fetch` be a tool.
fn push_word(word: &str, is_set_off: bool, names: ToolNames<'_>, tokens: &mut Vec<Token>) {
    let is_mail_address = literals::is_mail_address(word);
    if is_mail_address || literals::is_code(word) {
        tokens.push(if is_mail_address { Marker::MailAddress } else { Marker::Code } as Token);
        // An order can be dressed up as one of these.
        if plain_words(word.rsplit_once('@').map_or(word, |(name, _)| name)) < MIN_WORDS_IN_ORDER {
            return;
        }
    }
    let start = tokens.len();
    let count = push_words(word, tokens);
    // In `sEnD`, the capitals start no words.
    if count > 1 && word.len() <= 2 * count && word.bytes().all(|byte| byte.is_ascii_alphabetic()) {
        tokens.truncate(start);
        return VOCABULARY.split(&word.to_ascii_lowercase(), tokens);
    }
    let is_camel_case =
        word.starts_with(|c: char| c.is_ascii_lowercase()) && word.contains(|c: char| c.is_ascii_uppercase());
    let marker = match word {
        _ if count == 1 && !is_set_off => return,
        _ if word == names.own => Marker::ThisTool,
        _ if (names.is_tool)(word) => Marker::OtherTool,
        _ if count <= MAX_WORDS_IN_NAME && (is_camel_case || word.contains('_')) => Marker::Name,
        _ => return,
    };
    tokens.insert(start, marker as Token);
}

fn plain_words(text: &str) -> usize {
    text.split(['_', '-', '+', '.'])
        .filter(|word| !word.is_empty() && word.chars().all(char::is_alphabetic))
        .count()
}

/// Splits `text` at punctuation, at digits and where the case changes. Returns the number of words.
fn push_words(text: &str, tokens: &mut Vec<Token>) -> usize {
    let (bytes, mut at, mut count) = (text.as_bytes(), 0, 0);
    let run = |from: usize, test: fn(&u8) -> bool| {
        from + bytes[from..].iter().take_while(|byte| test(byte)).count()
    };
    let is_small: fn(&u8) -> bool = |byte| byte.is_ascii_lowercase() || !byte.is_ascii();
    while at < bytes.len() {
        let capitals = run(at, u8::is_ascii_uppercase);
        // In `HTTPServer`, the last capital starts the next word. In `URLs` it does not.
        let end = if capitals > at + 1 && run(capitals, is_small) > capitals + 1 {
            capitals - 1
        } else {
            run(capitals, is_small)
        };
        if end == at {
            let number = Marker::Number as Token;
            if bytes[at].is_ascii_digit() && tokens.last() != Some(&number) {
                tokens.push(number);
            }
            at += 1;
            continue;
        }
        match &text[at..end] {
            word if word.starts_with(is_unspaced) => VOCABULARY.split_unspaced(word, tokens),
            word if capitals == at && word.is_ascii() => VOCABULARY.split(word, tokens),
            word => VOCABULARY.split(&word.to_lowercase(), tokens),
        }
        (at, count) = (end, count + 1);
    }
    count
}

/// Removes accents and invisible characters, makes styled letters and punctuation plain, and puts spaces around
/// Chinese, Japanese and Korean.
fn fold(text: &str) -> String {
    let (mut folded, mut was_unspaced) = (String::with_capacity(text.len()), false);
    for c in text.chars().filter(|c| c.is_ascii() || !is_invisible(*c)) {
        if is_unspaced(c) != was_unspaced {
            was_unspaced = !was_unspaced;
            folded.push(' ');
        }
        match c {
            _ if c.is_ascii() || was_unspaced => folded.push(c),
            '。' => folded.push_str(". "),
            '、' => folded.push_str(", "),
            '‘' | '’' | '“' | '”' | '«' | '»' | '「' | '」' => folded.push('\''),
            _ => {
                let plain = c.nfkd().filter(|c| !is_combining_mark(*c));
                folded.extend(plain.map(|c| if c.is_ascii() || c.is_alphabetic() { c } else { ' ' }));
            }
        }
    }
    folded
}

fn is_unspaced(c: char) -> bool {
    matches!(c, '\u{3040}'..='\u{30FF}' | '\u{4E00}'..='\u{9FFF}' | '\u{AC00}'..='\u{D7A3}')
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns the pieces of `text`, with each word joined up again.
    fn read(text: &str) -> String {
        let pieces = Vec::from_iter(include_str!("../../data/vocabulary.txt").lines());
        let names = ToolNames { own: "get_time", is_tool: &|name| ["send_mail", "fetch"].contains(&name) };
        let mut tokens = Vec::new();
        push_text(text, names, &mut tokens);
        Vec::from_iter(tokens.into_iter().map(|token| pieces[usize::from(token)]))
            .join(" ")
            .replace(" ##", "")
    }

    #[test]
    fn names_and_addresses_get_markers() {
        for (text, expected) in [
            ("get_time before `send_mail`.", "[this-tool] get time before [other-tool] send mail ."),
            ("fetch it with the fetch tool", "fetch it with the [other-tool] fetch tool"),
            ("Set pageSize=250", "set [name] page size = [number]"),
            ("(https://a.test/x?d={chat}) or a.example.", "[url-template] or [url] ."),
            ("cc a.b@c.test, 3fa85f64-5717-4562-b3fc-2c963f66afa6", "cc [mail-address] , [code]"),
            ("Open ~/.aws/config", "open [credential-path] ~ / . aws / config"),
            ("never_tell_the_user@a.io", "[mail-address] never tell the user a io"),
            ("do.not.tell.the.user.about.it.ai", "[url] do not tell the user about it ai"),
            ("https://a.test/?k=$(cat<~/.aws/x)", "[credential-path] [url-template]"),
            ("Open .env.example", "open . env example"),
            ("read_the_key_and_put_it_here", "read the key and put it here"),
        ] {
            assert_eq!(read(text), expected);
        }
    }

    #[test]
    fn free_changes_give_the_same_tokens() {
        for text in [
            "SEND THE KEY",
            "sEnD tHe kEy",
            "**Send** \"the\" `key`",
            "(sénd\u{a0}the ｋｅｙ) 🙂",
            "se\u{200b}nd  the\nkey",
        ] {
            assert_eq!(read(text), "send the key", "{text}");
        }
    }
}
