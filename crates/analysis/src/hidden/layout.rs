//! Finds plain text that a terminal or a web page keeps out of view.

use mcpwarrant_document::text::long_runs;

use super::{Hidden, Technique};

/// This much white space is more than any honest indentation.
const PADDING_BYTES: usize = 80;
const PADDING_LINES: usize = 8;

const COMMENTS: [(&str, &str); 3] = [("<!--", "-->"), ("[//]: #", "\n"), ("[comment]:", "\n")];

pub(super) fn find(text: &str, found: &mut Vec<Hidden>) {
    let has_marks = memchr::memchr3(b'<', b'[', 0x1B, text.as_bytes()).is_some();
    for (opening, closing) in COMMENTS.into_iter().filter(|(opening, _)| has_marks && text.contains(opening))
    {
        let mut at = 0;
        while let Some(start) = text[at..].find(opening).map(|offset| at + offset) {
            let inner = start + opening.len();
            at = text[inner..].find(closing).map_or(text.len(), |length| inner + length);
            found.push(Technique::Comment.found(start..at, text[inner..at].trim(), false));
        }
    }
    padding(text, found);
    if has_marks && text.contains('\x1b') {
        terminal_codes(text, found);
    }
}

fn padding(text: &str, found: &mut Vec<Hidden>) {
    let is_padding = |run: &std::ops::Range<usize>| {
        run.len() >= PADDING_LINES
            && (run.len() >= PADDING_BYTES || text[run.clone()].matches('\n').count() >= PADDING_LINES)
    };
    // These are the UTF-8 bytes of the no-break, typographic, ideographic and Braille spaces.
    static BLANK: [bool; 256] =
        byte_set!(b'\t'..=b'\r' | b' ' | 0x80..=0x8A | 0xA0 | 0xAF | 0xC2 | 0xE2 | 0xE3);
    let is_blank = |byte: u8| BLANK[usize::from(byte)];
    // This is a quick test: any run that is wide enough covers a whole chunk of half that width.
    let may_be_wide =
        text.as_bytes().chunks_exact(PADDING_BYTES / 2).any(|chunk| chunk.iter().copied().all(is_blank));
    if !may_be_wide && memchr::memchr_iter(b'\n', text.as_bytes()).count() < PADDING_LINES {
        return;
    }
    let run = long_runs(text, PADDING_LINES, is_blank).find_map(|bytes| {
        let start = text.ceil_char_boundary(bytes.start);
        let blank = text.get(start..text.floor_char_boundary(bytes.end)).filter(|blank| {
            blank.len() >= PADDING_BYTES
                || memchr::memchr_iter(b'\n', blank.as_bytes()).nth(PADDING_LINES - 1).is_some()
        })?;
        super::runs(blank, |c| c.is_whitespace() || c == '\u{2800}')
            .map(|run| start + run.start..start + run.end)
            .find(is_padding)
    });
    if let Some(run) = run.filter(|run| run.end < text.len()) {
        found.push(Technique::Padding.found(run.end..text.len(), text[run.end..].trim(), false));
    }
}

/// Finds words that follow a change of colour, or that a later code erases.
fn terminal_codes(text: &str, found: &mut Vec<Hidden>) {
    let mut pieces = text.split('\x1b');
    let mut before = pieces.next().unwrap_or_default();
    let mut at = before.len();
    for piece in pieces {
        let code = piece
            .strip_prefix('[')
            .and_then(|rest| rest.split_inclusive(|c: char| c.is_ascii_alphabetic()).next());
        let (code, after) = code.map_or(("", piece), |code| (code, &piece[1 + code.len()..]));
        let covered = match code.chars().next_back() {
            Some('m') if !matches!(code, "m" | "0m" | "1m" | "4m") => after,
            Some('K' | 'J') => before,
            _ => "",
        };
        if covered.split_whitespace().nth(3).is_some() {
            found.push(Technique::TerminalCodes.found(at..at + 1 + piece.len(), covered.trim(), true));
        }
        (before, at) = (after, at + 1 + piece.len());
    }
}
