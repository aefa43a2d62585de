//! Splits shell text into commands and words, well enough to read it. Nothing is expanded.

use std::iter::Peekable;
use std::path::Path;
use std::str::CharIndices;

use mcpwarrant_model::Word;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Dialect {
    Posix,
    Cmd,
    PowerShell,
}

impl Dialect {
    /// Guesses the dialect of a command line. In a Windows path, a backslash is not an escape.
    pub(super) fn of_line(text: &str) -> Self {
        if text.contains(":\\") || text.contains(".\\") { Self::Cmd } else { Self::Posix }
    }

    pub(crate) fn of_script(path: &Path, text: &str) -> Option<Self> {
        let first_line = text.lines().next().filter(|line| line.starts_with("#!")).unwrap_or_default();
        let names_shell =
            first_line.split_whitespace().any(|word| word.ends_with("sh") && !word.ends_with("pwsh"));
        match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("sh" | "bash" | "zsh" | "command") => Some(Self::Posix),
            Some("cmd" | "bat") => Some(Self::Cmd),
            Some("ps1") => Some(Self::PowerShell),
            _ => names_shell.then_some(Self::Posix),
        }
    }

    fn escape(self) -> char {
        match self {
            Self::Posix => '\\',
            Self::Cmd => '^',
            Self::PowerShell => '`',
        }
    }
}

#[derive(Default)]
pub(super) struct Command {
    pub words: Vec<Word>,
    /// Whether it reads what the command before it writes.
    pub piped: bool,
}

pub(crate) fn split_arguments(line: &Word) -> Vec<Word> {
    split(line, Dialect::of_line(&line.text)).into_iter().flat_map(|command| command.words).collect()
}

pub(super) fn split(line: &Word, dialect: Dialect) -> Vec<Command> {
    let mut splitter = Splitter { line, dialect, chars: line.text.char_indices().peekable() };
    let (mut commands, mut current) = (Vec::new(), Command::default());
    while let Some(&(at, c)) = splitter.chars.peek() {
        let rest = &line.text[at..];
        let groups = matches!(c, '(' | ')') && dialect == Dialect::Posix;
        if c == '#' && dialect != Dialect::Cmd {
            while splitter.chars.next_if(|(_, c)| *c != '\n').is_some() {}
        } else if c == '\n' || c == '|' || c == '&' || (c == ';' && dialect != Dialect::Cmd) || groups {
            splitter.chars.next();
            let piped = c == '|' && splitter.chars.next_if(|(_, c)| *c == '|').is_none();
            if !current.words.is_empty() {
                commands.push(std::mem::take(&mut current));
            }
            current.piped |= piped;
        } else if c.is_whitespace() {
            splitter.chars.next();
        } else if let Some(length) = redirection(rest) {
            splitter.chars.nth(length - 1);
            while splitter.chars.next_if(|(_, c)| *c == ' ').is_some() {}
            let target = splitter.word();
            // `curl URL > file` saves a download just as `-o file` does.
            if rest.starts_with('>') {
                current.words.extend(target.map(|file| Word::new(format!(">{}", file.text), file.place)));
            }
        } else {
            current.words.extend(splitter.word());
        }
    }
    commands.extend(Some(current).filter(|last| !last.words.is_empty()));
    commands
}

/// The length of the operator that `text` starts with, such as `2>&` or `>>`.
fn redirection(text: &str) -> Option<usize> {
    let rest = text.strip_prefix(|c: char| c.is_ascii_digit()).unwrap_or(text);
    let is_operator = rest.starts_with(['>', '<']) && !rest.starts_with("<(");
    is_operator.then(|| text.len() - rest.trim_start_matches(['>', '<', '&']).len())
}

struct Splitter<'a> {
    line: &'a Word,
    dialect: Dialect,
    chars: Peekable<CharIndices<'a>>,
}

impl Splitter<'_> {
    /// Reads one word. Returns `None` if there is only a line continuation.
    fn word(&mut self) -> Option<Word> {
        let start = self.chars.peek()?.0;
        let (mut text, mut quote, mut depth) = (String::new(), None, 0_usize);
        while let Some(&(_, c)) = self.chars.peek() {
            let ends = c.is_whitespace()
                || matches!(c, '|' | '&')
                || (matches!(c, ';' | ')') && self.dialect != Dialect::Cmd);
            if ends
                && quote.is_none()
                && depth == 0
                && self.chars.peek().is_some_and(|(at, _)| *at > start || c != ')')
            {
                break;
            }
            self.chars.next();
            match c {
                // A substitution stays whole, quotes and all, to be split in its turn.
                '(' if depth > 0 || quote.is_none() || text.ends_with('$') => depth += 1,
                ')' if depth > 0 => depth -= 1,
                _ if depth > 0 => {}
                _ if quote == Some(c) => {
                    quote = None;
                    continue;
                }
                '"' | '\'' if quote.is_none() && (c == '"' || self.dialect != Dialect::Cmd) => {
                    quote = Some(c);
                    continue;
                }
                _ if c == self.dialect.escape() && quote != Some('\'') => {
                    self.escaped(c, quote.is_some(), &mut text);
                    continue;
                }
                _ => {}
            }
            text.push(c);
        }
        let end = self.chars.peek().map_or(self.line.text.len(), |(at, _)| *at);
        let written = &self.line.text[start..end];
        let range = written.find(&text).map_or(start..end, |at| start + at..start + at + text.len());
        (!text.is_empty() || written.contains(['"', '\'']))
            .then(|| Word::new(text, self.line.place.part(range)))
    }

    fn escaped(&mut self, escape: char, quoted: bool, text: &mut String) {
        self.chars.next_if(|(_, c)| *c == '\r');
        match self.chars.next_if(|(_, c)| c.is_whitespace() || "\"'$`\\&|;()<>".contains(*c)) {
            Some((_, '\n')) => {}
            Some((_, c)) if !quoted || !c.is_whitespace() => text.push(c),
            // The escape character is kept, since people write `pkg@^1.2` and `C:\dir` without meaning an escape.
            other => text.extend([escape].into_iter().chain(other.map(|(_, c)| c))),
        }
    }
}
