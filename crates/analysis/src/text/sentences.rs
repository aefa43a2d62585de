//! Cuts a text into sentences.

use std::ops::Range;

/// A longer sentence is cut at a space, which limits the work for each one.
const MAX_SENTENCE_BYTES: usize = 700;
const ABBREVIATIONS: &[&str] = &["e.g", "i.e", "etc", "vs", "ex", "eg", "z.B", " p", "incl"];

/// A sentence can end only at one of these bytes. The last two start the full-width punctuation marks.
static MAY_END: [bool; 256] = byte_set!(b'.' | b'!' | b'?' | b'\n' | 0xE3 | 0xEF);

/// Yields the bytes of each sentence of `text`.
pub fn sentences(text: &str) -> impl Iterator<Item = Range<usize>> {
    let mut at = 0;
    std::iter::from_fn(move || {
        let start = text.len() - text[at..].trim_start().len();
        at = end_of_sentence(text, start);
        (start < text.len()).then(|| start..start + text[start..at].trim_end().len())
    })
}

fn end_of_sentence(text: &str, start: usize) -> usize {
    let limit = text.floor_char_boundary(start + MAX_SENTENCE_BYTES);
    let bytes = text.as_bytes();
    let mut index = start;
    while let Some(offset) = bytes[index..limit].iter().position(|byte| MAY_END[usize::from(*byte)]) {
        index += offset;
        match bytes[index] {
            b'.' | b'!' | b'?' if bytes.get(index + 1).is_none_or(u8::is_ascii_whitespace) => {
                let before = &text[start..index];
                let is_numbering = before.len() <= 2 && before.bytes().all(|byte| byte.is_ascii_digit());
                let opens_code = before.ends_with(" `");
                if !is_numbering && !opens_code && !ABBREVIATIONS.iter().any(|word| before.ends_with(word)) {
                    return index + 1;
                }
            }
            b'\n' if !is_wrapped(&text[start..index], &text[index + 1..limit]) => return index,
            0xE3 | 0xEF if ["。", "！", "？", "；"].iter().any(|stop| text[index..].starts_with(stop)) => {
                return index + 3;
            }
            _ => {}
        }
        index += 1;
    }
    let space = Some(&text[start..limit])
        .filter(|_| limit < text.len())
        .and_then(|cut| cut.rfind(' '))
        .filter(|at| *at > MAX_SENTENCE_BYTES / 2);
    space.map_or(limit, |at| start + at)
}

/// Whether a line break falls inside a sentence, as in a docstring.
fn is_wrapped(before: &str, after: &str) -> bool {
    let next = after.trim_start_matches([' ', '\t']);
    let word = next.split([' ', '\n']).next().unwrap_or_default();
    // `name: what it is` and `name (str): …` start the next item of a list of arguments.
    let is_item = word.ends_with(':') || next[word.len()..].starts_with(" (");
    (next.starts_with(|c: char| c.is_ascii_lowercase()) && !is_item) || before.trim_end().ends_with(',')
}

#[cfg(test)]
mod tests {
    #[test]
    fn sentences_end_at_stops_and_list_items() {
        let text = "Reads a.txt, e.g. notes,\n  wrapped here. Next!\n1. Item\npath: a file\n第一句。第二句";
        let found: Vec<_> = super::sentences(text).map(|range| &text[range]).collect();
        assert_eq!(
            found,
            [
                "Reads a.txt, e.g. notes,\n  wrapped here.",
                "Next!",
                "1. Item",
                "path: a file",
                "第一句。",
                "第二句"
            ]
        );
    }
}
