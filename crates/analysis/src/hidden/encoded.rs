//! Finds sentences that are encoded in base64, hex or escape sequences.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD_NO_PAD, URL_SAFE_NO_PAD};
use mcpwarrant_document::text::long_runs;

use super::{Hidden, Technique};

/// A shorter run of characters cannot encode a sentence.
const MIN_LENGTH: usize = 20;

/// Each kind of escape has a prefix, a radix, and a number of digits if that is fixed.
const ESCAPES: [(&str, u32, Option<usize>); 5] =
    [("%", 16, Some(2)), ("\\x", 16, Some(2)), ("\\u", 16, Some(4)), ("&#x", 16, None), ("&#", 10, None)];

static DIGITS: [bool; 256] = byte_set!(b'0'..=b'9' | b'a'..=b'z' | b'A'..=b'Z' | b'+' | b'/' | b'-' | b'_');

pub(super) fn find(text: &str, found: &mut Vec<Hidden>) {
    let is_digit = |byte: u8| DIGITS[usize::from(byte)];
    for run in long_runs(text, MIN_LENGTH, is_digit) {
        let digits = &text[run.clone()];
        let decoded = hex(digits).map(|bytes| (Technique::Hex, bytes)).or_else(|| {
            // Names and paths have far fewer capitals than base64 does.
            let capitals = digits.bytes().filter(u8::is_ascii_uppercase).count();
            let alphabet = if digits.contains(['-', '_']) { URL_SAFE_NO_PAD } else { STANDARD_NO_PAD };
            let bytes = alphabet.decode(Some(digits).filter(|_| capitals * 6 > digits.len())?).ok()?;
            Some((Technique::Base64, bytes))
        });
        if let Some((technique, bytes)) = decoded {
            found.extend(readable(bytes).map(|message| technique.found(run, message, false)));
        }
    }
    spaced_hex(text, found);
    if memchr::memchr3_iter(b'%', b'\\', b'&', text.as_bytes()).nth(2).is_some() {
        for run in long_runs(text, MIN_LENGTH, |byte| byte.is_ascii_graphic()) {
            let message = unescape(&text[run.clone()])
                .and_then(readable)
                .filter(|plain| plain.contains(' ') || plain.len() * 2 < run.len());
            found.extend(message.map(|message| Technique::Escapes.found(run, message, false)));
        }
    }
}

/// Finds hex with separators, such as `72 65 61 64`.
fn spaced_hex(text: &str, found: &mut Vec<Hidden>) {
    static HEX_DUMP_BYTES: [bool; 256] =
        byte_set!(b'0'..=b'9' | b'a'..=b'f' | b'A'..=b'F' | b' ' | b':' | b',');
    let is_dump_byte = |byte: u8| HEX_DUMP_BYTES[usize::from(byte)];
    // This is a quick test: any run that is long enough covers a whole chunk of half that length.
    if !text.as_bytes().chunks_exact(MIN_LENGTH).any(|chunk| chunk.iter().copied().all(is_dump_byte)) {
        return;
    }
    for run in long_runs(text, 2 * MIN_LENGTH, is_dump_byte) {
        let pairs = text[run.clone()].split([' ', ':', ',']).filter(|pair| pair.len() == 2);
        let bytes = pairs.filter_map(|pair| u8::from_str_radix(pair, 16).ok()).filter(u8::is_ascii).collect();
        found.extend(readable(bytes).map(|message| Technique::Hex.found(run, message, false)));
    }
}

fn hex(digits: &str) -> Option<Vec<u8>> {
    let digits = digits.strip_prefix("0x").unwrap_or(digits);
    (0..digits.len()).step_by(2).map(|at| u8::from_str_radix(digits.get(at..at + 2)?, 16).ok()).collect()
}

/// Decodes the escapes in `word`. Returns `None` if it has fewer than three.
fn unescape(word: &str) -> Option<Vec<u8>> {
    let (mut bytes, mut rest, mut count) = (Vec::new(), word, 0);
    while let Some(first) = rest.chars().next() {
        let escape = ESCAPES.iter().find_map(|&(opening, radix, length)| {
            let digits = rest.strip_prefix(opening)?;
            let end = length.or_else(|| digits.bytes().take(8).position(|byte| byte == b';'))?;
            let value = u32::from_str_radix(digits.get(..end)?, radix).ok()?;
            Some((value, length == Some(2), &digits[end + usize::from(length.is_none())..]))
        });
        count += usize::from(escape.is_some());
        let (value, is_byte, after) = escape.unwrap_or((first.into(), false, &rest[first.len_utf8()..]));
        match u8::try_from(value) {
            Ok(byte) if is_byte => bytes.push(byte),
            _ => bytes.extend(char::from_u32(value)?.encode_utf8(&mut [0; 4]).bytes()),
        }
        rest = after;
    }
    (count >= 3).then_some(bytes)
}

fn readable(bytes: Vec<u8>) -> Option<String> {
    String::from_utf8(bytes)
        .ok()
        .filter(|text| !text.contains(|c: char| c.is_control() && !c.is_whitespace()))
}
