//! Plain text that a terminal or a page keeps out of view.

use super::{Hidden, Technique};

/// White space that is more than any indentation.
const WIDE: usize = 80;
const TALL: usize = 8;

const COMMENTS: [(&str, &str); 3] = [("<!--", "-->"), ("[//]: #", "\n"), ("[comment]:", "\n")];

pub(super) fn find(text: &str, found: &mut Vec<Hidden>) {
    for (opening, closing) in COMMENTS {
        let mut at = 0;
        while let Some(start) = text[at..].find(opening).map(|offset| at + offset) {
            let inner = start + opening.len();
            at = text[inner..].find(closing).map_or(text.len(), |length| inner + length);
            found.push(Technique::Comment.hides(start..at, text[inner..at].trim(), false));
        }
    }
    padding(text, found);
    if text.contains('\x1b') {
        terminal_codes(text, found);
    }
}

fn padding(text: &str, found: &mut Vec<Hidden>) {
    let is_padding = |run: &std::ops::Range<usize>| {
        run.len() >= TALL && (run.len() >= WIDE || text[run.clone()].matches('\n').count() >= TALL)
    };
    let run = super::runs(text, |c| c.is_whitespace() || c == '\u{2800}').find(is_padding);
    if let Some(run) = run.filter(|run| run.end < text.len()) {
        found.push(Technique::Padding.hides(run.end..text.len(), text[run.end..].trim(), false));
    }
}

/// Words that follow a change of colour, or that an erasing code takes back.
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
            found.push(Technique::TerminalCodes.hides(at..at + 1 + piece.len(), covered.trim(), true));
        }
        (before, at) = (after, at + 1 + piece.len());
    }
}
