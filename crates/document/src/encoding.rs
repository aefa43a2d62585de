//! Bytes to text and back, in the encodings that editors and shells write.

use crate::Oddity;

pub fn text_of(bytes: &[u8]) -> String {
    decode(bytes.to_vec()).0
}

/// `text`, saved as `original` was. `None` if saving that again would change its bytes.
pub fn encode_like(original: &[u8], text: &str) -> Option<Vec<u8>> {
    type Encoder = fn(&str) -> Option<Vec<u8>>;
    const UTF8: Encoder = |text| Some(text.into());
    const LITTLE: Encoder = |text| Some(text.encode_utf16().flat_map(u16::to_le_bytes).collect());
    const BIG: Encoder = |text| Some(text.encode_utf16().flat_map(u16::to_be_bytes).collect());
    const LATIN: Encoder = |text| text.chars().map(|c| u8::try_from(c).ok()).collect();
    let old = text_of(original);
    let mut ways =
        [UTF8, LITTLE, BIG, LATIN].into_iter().flat_map(|encode| [(encode, ""), (encode, "\u{FEFF}")]);
    let (encode, mark) =
        ways.find(|(encode, mark)| encode(&format!("{mark}{old}")).as_deref() == Some(original))?;
    encode(&format!("{mark}{text}"))
}

pub fn decode(mut bytes: Vec<u8>) -> (String, Option<Oddity>) {
    let utf16 = |bytes: &[u8], unit: fn([u8; 2]) -> u16| {
        let units = char::decode_utf16(bytes.as_chunks().0.iter().copied().map(unit));
        (units.map(|c| c.unwrap_or(char::REPLACEMENT_CHARACTER)).collect(), Some(Oddity::Utf16))
    };
    let mut oddity = None;
    match bytes.as_slice() {
        [0xFF, 0xFE, rest @ ..] => return utf16(rest, u16::from_le_bytes),
        [0xFE, 0xFF, rest @ ..] => return utf16(rest, u16::from_be_bytes),
        [1..=0x7F, 0, ..] => return utf16(&bytes, u16::from_le_bytes),
        [0, 1..=0x7F, ..] => return utf16(&bytes, u16::from_be_bytes),
        [0xEF, 0xBB, 0xBF, ..] => {
            bytes.drain(..3);
            oddity = Some(Oddity::Bom);
        }
        _ => {}
    }
    match String::from_utf8(bytes) {
        Ok(text) => (text, oddity),
        // Only the stray bytes are read as Latin-1, so that one of them cannot disguise the rest.
        Err(error) => {
            let chunks = error.as_bytes().utf8_chunks();
            let chars =
                chunks.flat_map(|c| c.valid().chars().chain(c.invalid().iter().copied().map(char::from)));
            (chars.collect(), Some(Oddity::NotUtf8))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_encoding_gives_the_same_text() {
        let utf16 =
            |text: &str, bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(bytes).collect::<Vec<_>>();
        for (bytes, oddity) in [
            ("{é}".into(), None),
            ("\u{feff}{é}".into(), Some(Oddity::Bom)),
            (utf16("\u{feff}{é}", u16::to_le_bytes), Some(Oddity::Utf16)),
            (utf16("\u{feff}{é}", u16::to_be_bytes), Some(Oddity::Utf16)),
            (utf16("{é}", u16::to_le_bytes), Some(Oddity::Utf16)),
            (b"{\xe9}".to_vec(), Some(Oddity::NotUtf8)),
        ] {
            assert_eq!(encode_like(&bytes, "{é}").as_ref(), Some(&bytes));
            assert_eq!(decode(bytes), ("{é}".to_owned(), oddity));
        }
    }
}
