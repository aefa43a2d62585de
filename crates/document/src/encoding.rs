//! Turns a file's bytes into text and back. A file is UTF-8, unless a byte order mark says that it is UTF-16.

use encoding_rs::{Encoding, UTF_8, UTF_16LE};

use crate::Deviation;

/// Decodes `bytes`. Each invalid sequence becomes U+FFFD, so it cannot hide the text after it.
pub fn decode(bytes: &[u8]) -> (String, Option<Deviation>) {
    let (text, encoding, has_errors) = UTF_8.decode(bytes);
    let oddity = match Encoding::for_bom(bytes) {
        _ if encoding != UTF_8 => Some(Deviation::Utf16),
        _ if has_errors => Some(Deviation::NotUtf8),
        mark => mark.map(|_| Deviation::Bom),
    };
    (text.into_owned(), oddity)
}

/// Decodes `bytes`, for a caller that does not care how the file was saved.
pub fn text_of(bytes: &[u8]) -> String {
    decode(bytes).0
}

/// Encodes `text` as `original` is encoded. Returns `None` if `original` has invalid bytes, which an edit would lose.
pub fn encode_like(original: &[u8], text: &str) -> Option<Vec<u8>> {
    let (encoding, mark_length) = Encoding::for_bom(original).unwrap_or((UTF_8, 0));
    let (mark, body) = original.split_at(mark_length);
    encoding.decode_without_bom_handling_and_without_replacement(body)?;
    // The library does not write UTF-16.
    let unit = if encoding == UTF_16LE { u16::to_le_bytes } else { u16::to_be_bytes };
    let body: Vec<_> =
        if encoding == UTF_8 { text.into() } else { text.encode_utf16().flat_map(unit).collect() };
    Some([mark, &body].concat())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_byte_order_mark_is_honoured_and_written_back() {
        let utf16 = |unit: fn(u16) -> [u8; 2]| Vec::from_iter("\u{feff}{é}".encode_utf16().flat_map(unit));
        for (bytes, oddity) in [
            ("{é}".into(), None),
            ("\u{feff}{é}".into(), Some(Deviation::Bom)),
            (utf16(u16::to_le_bytes), Some(Deviation::Utf16)),
            (utf16(u16::to_be_bytes), Some(Deviation::Utf16)),
        ] {
            assert_eq!(decode(&bytes), ("{é}".to_owned(), oddity));
            assert_eq!(encode_like(&bytes, "{é}"), Some(bytes));
        }
    }

    #[test]
    fn a_stray_byte_hides_nothing_and_prevents_an_edit() {
        assert_eq!(decode(b"\"\xe9\", 1"), ("\"\u{fffd}\", 1".to_owned(), Some(Deviation::NotUtf8)));
        assert_eq!(encode_like(b"\"\xe9\", 1", "1"), None);
        assert_eq!(encode_like(b"\xff\xfe1\0\0", "1"), None);
    }
}
