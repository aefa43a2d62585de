//! Finds private keys, in whatever layout a file, a diff, a log or a program gives them.
//!
//! A key is a series of lines in base64. Anything short may stand between two lines, such as a line
//! number, a diff's sign or a quote. A marker beside the lines, or their first bytes, show that the key is private.

use std::ops::Range;

use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};

use super::{Basis, Secret, values};
use crate::Confidence;
use mcpwarrant_document::text::long_runs;

pub const PRIVATE_KEY: &str = "a private key";
const SHORTEST_LINE: usize = 30;
const SHORTEST_KEY: usize = 60;
const LONGEST_GAP: usize = 400;
/// An encrypted or a PGP key has header lines before its first line of base64.
const MAX_HEADER_LINES: usize = 6;
const PUTTY: &str = "Private-Lines:";

/// A line such as `-----BEGIN RSA PRIVATE KEY-----`.
struct Marker {
    range: Range<usize>,
    opens: bool,
    is_private: bool,
}

pub(super) fn has_marker(text: &str) -> bool {
    text.len() >= SHORTEST_KEY && (text.contains("PRIVATE KEY") || text.contains(PUTTY))
}

/// Whether `word` is the start of a private key in base64: in DER, in OpenSSH's format, or as a whole PEM file.
pub(super) fn starts_key(word: &str) -> bool {
    let length = word.len().min(56) / 4 * 4;
    let bytes = word
        .get(..length)
        .filter(|head| head.starts_with('M') || head.starts_with("b3Bl") || head.starts_with("LS0t"))
        .and_then(|head| BASE64_STANDARD_NO_PAD.decode(head).ok())
        .unwrap_or_default();
    // Of all that DER encodes, only a private key is a sequence that starts with the version 0 or 1.
    let version = match &bytes[..] {
        [0x30, 0x82, _, _, rest @ ..] | [0x30, 0x81, _, rest @ ..] | [0x30, _, rest @ ..] => rest,
        _ => &[],
    };
    matches!(version, [2, 1, 0, 2 | 0x30, ..] | [2, 1, 1, 4, ..])
        || bytes.starts_with(b"openssh-key-v1")
        || (bytes.starts_with(b"-----BEGIN") && bytes.windows(7).any(|word| word == b"PRIVATE"))
}

pub(super) fn find(text: &str, found: &mut Vec<Secret>) {
    let markers = markers(text);
    let next_marker = |at: usize| markers.partition_point(|marker| marker.range.start < at);
    let mut lines = base64_lines(text).peekable();
    while let Some(first) = lines.next() {
        let (before, mut end, mut length) = (next_marker(first.start), first.end, first.len());
        while let Some(line) =
            lines.next_if(|line| next_marker(line.start) == before && is_near(text.get(end..line.start), 2))
        {
            (end, length) = (line.end, length + line.len());
        }
        let opening = before.checked_sub(1).map(|index| &markers[index]).filter(|marker| {
            marker.opens
                && marker.is_private
                && is_near(text.get(marker.range.end..first.start), MAX_HEADER_LINES)
        });
        // A short last line and PGP's checksum may come before the end.
        let closing = markers.get(before).filter(|marker| {
            !marker.opens && marker.is_private && is_near(text.get(end..marker.range.start), 3)
        });
        // Code that names a marker may have one hash beside it.
        let needed = if length > first.len() { 1 } else { 2 };
        let is_marked = opening.iter().chain(&closing).count() >= needed
            || opening.is_some_and(|marker| text[marker.range.end..first.start].trim().is_empty());
        let unescaped = text[first.clone()].trim_start_matches("\\n");
        if length >= SHORTEST_KEY && (is_marked || starts_key(unescaped)) {
            let start = opening.map_or(first.start, |marker| marker.range.end);
            let end = closing.map_or_else(|| end + last_line(&text[end..]), |marker| marker.range.start);
            found.push(Secret::new(start..end, PRIVATE_KEY, Confidence::High, Basis::Format));
        }
    }
}

/// Follows a key through texts that each hold one line of it, as a log or a list of lines does.
#[derive(Debug, Default)]
pub struct KeyLines {
    /// How many more lines may pass without a line of the key. It is 0 outside a key.
    lines_left: usize,
    has_begun: bool,
}

impl KeyLines {
    /// The part of `line` that belongs to a key which an earlier line opened.
    pub fn part_in(&mut self, line: &str) -> Option<Range<usize>> {
        if line.contains("PRIVATE KEY") || line.contains(PUTTY) {
            let is_open = markers(line).last().is_some_and(|marker| marker.opens && marker.is_private);
            *self = Self { lines_left: if is_open { MAX_HEADER_LINES } else { 0 }, has_begun: false };
            return None;
        }
        self.lines_left = self.lines_left.checked_sub(1)?;
        if let Some(range) = base64_lines(line).last() {
            *self = Self { lines_left: MAX_HEADER_LINES, has_begun: true };
            return Some(range);
        }
        let last = long_runs(line, 4, is_base64).last()?;
        let word = &line[last.clone()];
        (self.has_begun && (word.ends_with('=') || values::is_random(word))).then_some(last)
    }
}

/// A backslash belongs to a line, since JSON may escape each slash in it.
fn is_base64(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/' | b'=' | b'\\')
}

fn base64_lines(text: &str) -> impl Iterator<Item = Range<usize>> {
    long_runs(text, SHORTEST_LINE, is_base64).filter_map(|run| {
        // In `NAME=MIIE…` the name is no part of the key.
        let word = text[run.clone()].trim_end_matches('\\');
        let name = word[..word.len().min(SHORTEST_LINE)].find('=').map_or(0, |at| at + 1);
        let line = &word[name..];
        let has_both_cases = line.contains(char::is_lowercase) && line.contains(char::is_uppercase);
        (has_both_cases && values::is_random(line)).then(|| run.start + name..run.start + word.len())
    })
}

/// How much of `rest` is a short last line of a key that has no closing marker.
fn last_line(rest: &str) -> usize {
    let line = rest.trim_start_matches(['\r', '\n']);
    let length = line.bytes().take_while(|byte| is_base64(*byte)).count();
    let is_part = line[..length].ends_with('=') || values::is_random(&line[..length]);
    if is_part { rest.len() - line.len() + length } else { 0 }
}

fn is_near(gap: Option<&str>, max_line_breaks: usize) -> bool {
    gap.is_some_and(|gap| gap.len() <= LONGEST_GAP && gap.matches('\n').count() <= max_line_breaks)
}

/// Finds the markers, in the order in which the text has them.
fn markers(text: &str) -> Vec<Marker> {
    const LONGEST_LABEL: usize = 48;
    let dashed =
        ["BEGIN ", "END "].into_iter().flat_map(|word| text.match_indices(word)).filter_map(|(at, word)| {
            let before = text[..at].strip_suffix(' ').unwrap_or(&text[..at]).strip_suffix("----")?;
            let label = &text[at..text.floor_char_boundary(at + LONGEST_LABEL)];
            let length = label.find("----")?;
            let end = at + length + 4;
            Some(Marker {
                range: before.strip_suffix('-').unwrap_or(before).len()
                    ..end + usize::from(text[end..].starts_with('-')),
                opens: word == "BEGIN ",
                is_private: label[..length].contains("PRIVATE KEY"),
            })
        });
    let putty = [(PUTTY, true), ("Private-MAC:", false)].into_iter().flat_map(|(word, opens)| {
        text.match_indices(word).map(move |(at, _)| Marker {
            range: at..at + word.len(),
            opens,
            is_private: true,
        })
    });
    let mut markers: Vec<_> = dashed.chain(putty).collect();
    markers.sort_by_key(|marker| marker.range.start);
    markers
}
