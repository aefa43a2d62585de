//! Sentences in base64, hex or escape sequences.

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;

use super::{Hidden, Technique, runs};

/// Fewer characters than this encode no sentence.
const SHORTEST: usize = 20;

/// What starts an escape, its radix, and its count of digits if that is fixed.
const ESCAPES: [(&str, u32, Option<usize>); 5] =
    [("%", 16, Some(2)), ("\\x", 16, Some(2)), ("\\u", 16, Some(4)), ("&#x", 16, None), ("&#", 10, None)];

pub(super) fn find(text: &str, found: &mut Vec<Hidden>) {
    if text.len() < SHORTEST {
        return;
    }
    let is_digit = |c: char| c.is_ascii_alphanumeric() || matches!(c, '+' | '/' | '-' | '_');
    for run in runs(text, is_digit).filter(|run| run.len() >= SHORTEST) {
        let digits = &text[run.clone()];
        let decoded = hex(digits).map(|bytes| (Technique::Hex, bytes)).or_else(|| {
            let standard = digits.replace('-', "+").replace('_', "/");
            Some((Technique::Base64, STANDARD_NO_PAD.decode(standard).ok()?))
        });
        if let Some((technique, bytes)) = decoded {
            found.extend(readable(bytes).map(|message| technique.hides(run, message, false)));
        }
    }
    if text.contains(['%', '\\', '&']) {
        for run in runs(text, |c| !c.is_whitespace()).filter(|run| run.len() >= SHORTEST) {
            let message = unescape(&text[run.clone()]).and_then(readable);
            found.extend(message.map(|message| Technique::Escapes.hides(run, message, false)));
        }
    }
}

fn hex(digits: &str) -> Option<Vec<u8>> {
    let digits = digits.strip_prefix("0x").unwrap_or(digits);
    (0..digits.len()).step_by(2).map(|at| u8::from_str_radix(digits.get(at..at + 2)?, 16).ok()).collect()
}

/// `None` unless `word` has several escapes.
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
