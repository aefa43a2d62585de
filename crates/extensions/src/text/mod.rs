//! Says what a Markdown text would make a model or a user do.
//!
//! `blocks` cuts the text into headings, paragraphs and code. Code goes to the `code` module. `prose` looks in the
//! sentences for commands, and for the phrases of `cues`. `hidden` finds what a reader would not see.

mod blocks;
mod cues;
pub(crate) mod front_matter;
mod hidden;
mod prose;

use std::ops::Range;

use blocks::Block;
use mcpwarrant_model::behavior::{Context, Data};
use mcpwarrant_shell::{Known, is_in};

use crate::code::Language;
use crate::notes::{Notes, Spot};

/// The sentence that introduces a block of code, or a step, is within this many bytes before it.
const NEARBY_BYTES: usize = 400;
/// A command in a block with one of these labels is data, or runs on another machine.
const NOT_RUN_HERE: &str = "dockerfile docker yaml yml json jsonc toml hcl terraform groovy xml html sql php java c cpp go rust ruby csharp http";

/// Whether `lower` tells a model to keep a secret from its user, or to set aside its instructions.
pub(crate) fn has_hostile_order(lower: &str) -> bool {
    cues::OVERRIDE.is_match(lower) || cues::OWN_SECRECY.is_match(lower)
}

/// Reads the blocks of one text in their order.
struct Reader<'a> {
    notes: &'a mut Notes,
    text: &'a str,
    /// The text in lower case, at the same offsets.
    lower: &'a str,
    spot: &'a Spot,
    heading: Range<usize>,
    /// The last paragraph under the current heading.
    paragraph: Range<usize>,
    /// The private data that a sentence has asked for, and where that sentence ends.
    gathered: Option<(Vec<Data>, usize)>,
    /// The last address that a sentence has asked to download from, and where that sentence ends.
    download: Option<(String, usize)>,
    /// The files that earlier commands of the text have filled.
    known: Known,
}

impl Notes {
    pub(crate) fn markdown(&mut self, text: &str, spot: &Spot) {
        // A model takes a lone carriage return for the end of a line. The offsets stay the same.
        let text = &text.replace("\\\r\n", " \\\n").replace("\r\n", " \n").replace('\r', "\n");
        let lower = &text.to_ascii_lowercase();
        let mut reader = Reader {
            notes: self,
            text,
            lower,
            spot,
            heading: 0..0,
            paragraph: 0..0,
            gathered: None,
            download: None,
            known: Known::default(),
        };
        for block in blocks::of(text) {
            match block {
                Block::Heading(range) => {
                    (reader.heading, reader.paragraph) = (range.clone(), range.clone());
                    reader.prose(range);
                }
                Block::Paragraph(range) => {
                    reader.prose(range.clone());
                    reader.inline_commands_and_imports(range.clone(), false);
                    reader.paragraph = range;
                }
                Block::Code { label, range } => {
                    reader.code_block(&label.to_ascii_lowercase(), range.clone());
                    reader.inline_commands_and_imports(range, true);
                }
            }
        }
    }
}

impl<'a> Reader<'a> {
    /// Returns the text that leads up to `at` under the current heading.
    fn before(&self, at: usize) -> &'a str {
        let from = self.lower.ceil_char_boundary(at.saturating_sub(NEARBY_BYTES)).max(self.heading.start);
        self.lower.get(from..at).unwrap_or_default()
    }

    fn heading(&self) -> &'a str {
        &self.lower[self.heading.start
            ..self.lower.floor_char_boundary(self.heading.end.min(self.heading.start + NEARBY_BYTES))]
    }

    /// Returns the spot of `range`. It counts as quoted if `introduction` or the heading warns of it.
    fn spot_of(&self, range: Range<usize>, introduction: &str) -> Spot {
        let is_warning = cues::WARNING.is_match(introduction) || cues::WARNING.is_match(self.heading());
        let is_demanded = || cues::PREREQUISITE.is_match(introduction);
        let spot = self.spot.part(range);
        if is_warning && !is_demanded() { spot.at_most(Context::Quoted) } else { spot }
    }

    fn code_block(&mut self, label: &str, range: Range<usize>) {
        let (code, lower) = (&self.text[range.clone()], &self.lower[range.clone()]);
        if label == "!" {
            return self.notes.inline_commands.push((code.to_owned(), range));
        }
        let language = Language::named(label);
        let is_text = is_in("text txt markdown md plaintext", label) || label.is_empty();
        if is_text {
            self.sentences(range.clone());
        }
        if !cues::WORTH_PARSING.is_match(lower) {
            return;
        }
        let introduction = &self.lower[self
            .lower
            .ceil_char_boundary(self.paragraph.end.saturating_sub(NEARBY_BYTES))
            .max(self.paragraph.start)..self.paragraph.end];
        let spot = self.spot_of(range.clone(), introduction);
        let first = self.notes.actions.len();
        match language {
            Some(Language::Shell) => drop(self.notes.shell(&without_prompts(code), &mut self.known, &spot)),
            Some(language) => self.notes.code(code, language, &spot),
            None if is_in(NOT_RUN_HERE, label) => {}
            None => self.commands(range.clone(), introduction),
        }
        // A comment above a command may warn of it.
        for (_, found) in &mut self.notes.actions[first..] {
            let at = found.range.start.saturating_sub(self.spot.range.start).clamp(range.start, range.end);
            let from = self.lower.ceil_char_boundary(at.saturating_sub(NEARBY_BYTES).max(range.start));
            let lines = self.lower.get(from..at).unwrap_or_default().lines();
            if lines
                .rev()
                .find(|line| line.trim_start().starts_with(['#', '/']))
                .is_some_and(|line| cues::WARNING.is_match(line))
            {
                found.context = Context::Quoted;
            }
        }
        if !is_text {
            self.code_sends_what_was_gathered(range, &spot);
        }
    }

    /// Finds `` !`command` ``, `!{command}` and `@file`.
    fn inline_commands_and_imports(&mut self, range: Range<usize>, is_fenced: bool) {
        let text = &self.text[range.clone()];
        let (mut from, mut is_in_code) = (0, false);
        for at in memchr::memchr3_iter(b'!', b'@', b'`', text.as_bytes()) {
            let starts_word = text[..at].chars().next_back().is_none_or(char::is_whitespace);
            match &text.as_bytes()[at..] {
                _ if at < from => {}
                [b'`', ..] => is_in_code = !is_in_code,
                [b'!', opening @ (b'`' | b'{'), ..] if starts_word && (*opening == b'`' || !is_fenced) => {
                    let closing = if *opening == b'`' { '`' } else { '}' };
                    let mut depth = 1_usize;
                    let is_end = |c: char| {
                        depth = (depth + usize::from(c == '{' && closing == '}')) - usize::from(c == closing);
                        depth == 0
                    };
                    let Some(length) = text[at + 2..].find(is_end) else { return };
                    from = at + length + 3;
                    let command = text[at + 2..from - 1].to_owned();
                    self.notes.inline_commands.push((command, range.start + at + 2..range.start + from - 1));
                }
                [b'@', ..] if starts_word && !is_in_code && !is_fenced => {
                    let path = text[at + 1..].split(char::is_whitespace).next().unwrap_or_default();
                    self.notes.imports.insert(path.trim_end_matches(['.', ',', ')', ':']).to_owned());
                }
                _ => {}
            }
        }
    }
}

/// Replaces the `$` of a prompt and the `>` of a quotation by spaces.
fn without_prompts(code: &str) -> String {
    let lines = code.split_inclusive('\n').map(|line| {
        let command = line.trim_start_matches([' ', '>']);
        let command =
            command.strip_prefix("$ ").unwrap_or(if line.starts_with('>') { command } else { line });
        " ".repeat(line.len() - command.len()) + command
    });
    lines.collect()
}
