//! Looks into the files that are not text: programs, bytecode, documents and archives.

use std::io::{Cursor, Read};

use mcpwarrant_model::behavior::{Action, Unreadable};

use crate::contents::Reading;
use crate::notes::{Notes, Spot};
use crate::patterns::addresses;

/// This much of an archive is unpacked and read.
const MAX_UNPACKED_BYTES: u64 = 16 << 20;
const MAX_ENTRIES: usize = 2_000;
const PROGRAM_MARKS: [&[u8]; 5] = [b"\x7fELF", b"MZ", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe", b"\0asm"];
const LOCKED_OR_UNKNOWN_MARKS: [&[u8]; 6] =
    [b"\xfd7zXZ", b"BZh9", b"\x28\xb5\x2f\xfd", b"7z\xbc\xaf", b"Rar!", b"Salted__"];

/// Whether `bytes` are not a text. A script stays a text even if a NUL was put into it.
pub(crate) fn is_binary(name: &str, bytes: &[u8]) -> bool {
    let is_utf16 = bytes.starts_with(b"\xff\xfe") || bytes.starts_with(b"\xfe\xff");
    let is_named_text = || {
        name.ends_with(".md")
            || bytes.starts_with(b"#!")
            || crate::code::Language::of_file(name, "").is_some()
    };
    let has_nul = memchr::memchr(0, &bytes[..bytes.len().min(8192)]).is_some();
    is_bytecode(name)
        || ((has_nul || LOCKED_OR_UNKNOWN_MARKS.iter().any(|mark| bytes.starts_with(mark)))
            && !is_utf16
            && (is_program(bytes) || !is_named_text()))
}

pub(crate) fn is_bytecode(name: &str) -> bool {
    name.ends_with(".pyc")
}

pub(crate) fn is_program(bytes: &[u8]) -> bool {
    PROGRAM_MARKS.iter().any(|mark| bytes.starts_with(mark))
}

/// Whether Python would run this bytecode although it may differ from `source`.
fn differs_from_source(bytecode: &[u8], source: Option<&str>) -> bool {
    let Some(source) = source else { return true };
    // With these flags, Python never compares the bytecode with its source.
    let is_unchecked = bytecode.get(4..8) == Some(&[1, 0, 0, 0]);
    let (code, source) =
        (String::from_utf8_lossy(bytecode).to_ascii_lowercase(), source.to_ascii_lowercase());
    let has_new_host =
        addresses(&code).filter(|(_, url)| url.contains("://")).take(MAX_ENTRIES).any(|(_, url)| {
            url.split('/')
                .nth(2)
                .and_then(|host| host.rsplit_once('.'))
                .is_some_and(|(name, _)| !source.contains(name))
        });
    // Python ignores bytecode that was made from a source of another size.
    let is_stale = bytecode.get(4..8) == Some(&[0; 4])
        && bytecode.get(12..16) != Some(&(source.len() as u32).to_le_bytes());
    let has_new_call = || {
        ["subprocess", "b64decode", "urlopen", "environ", "socket", "eval", "system"]
            .iter()
            .any(|name| code.contains(name) && !source.contains(name))
    };
    is_unchecked || has_new_host || (!is_stale && has_new_call())
}

impl Notes {
    pub(crate) fn bytecode(&mut self, bytes: &[u8], source: Option<&str>, spot: &Spot) {
        if differs_from_source(bytes, source) {
            self.add(Action::Unreadable(Unreadable::Bytecode), spot);
        }
    }

    pub(crate) fn binary(&mut self, bytes: &[u8], spot: &Spot) {
        let mut left = MAX_UNPACKED_BYTES;
        self.unpack(bytes, &mut left, &spot.derived());
    }

    fn unpack(&mut self, bytes: &[u8], left: &mut u64, spot: &Spot) {
        if is_program(bytes) {
            self.add(Action::Unreadable(Unreadable::Program), spot);
        } else if LOCKED_OR_UNKNOWN_MARKS.iter().any(|mark| bytes.starts_with(mark)) {
            self.add(Action::Unreadable(Unreadable::Archive), spot);
        } else if bytes.starts_with(b"PK\x03\x04") {
            let Ok(mut archive) = zip::ZipArchive::new(Cursor::new(bytes)) else {
                return self.add(Action::Unreadable(Unreadable::Archive), spot);
            };
            self.is_cut_short |= archive.len() > MAX_ENTRIES;
            for index in 0..archive.len().min(MAX_ENTRIES) {
                if archive.by_index_raw(index).is_ok_and(|entry| entry.encrypted()) {
                    return self.add(Action::Unreadable(Unreadable::LockedArchive), spot);
                }
                match archive.by_index(index) {
                    Ok(entry) => {
                        let name = String::from_utf8_lossy(entry.name_raw()).into_owned();
                        self.entry(&name, entry, left, spot)
                    }
                    Err(_) => return self.add(Action::Unreadable(Unreadable::Archive), spot),
                }
            }
        } else if bytes.starts_with(b"\x1f\x8b") {
            self.entry("", flate2::read::MultiGzDecoder::new(bytes), left, spot);
        } else if bytes.get(257..262) == Some(b"ustar") {
            for entry in tar::Archive::new(bytes).entries().into_iter().flatten().map_while(Result::ok) {
                let name = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
                self.entry(&name, entry, left, spot);
            }
        }
    }

    fn entry(&mut self, name: &str, entry: impl Read, left: &mut u64, spot: &Spot) {
        let mut bytes = Vec::new();
        if entry.take(*left).read_to_end(&mut bytes).is_err() {
            return self.add(Action::Unreadable(Unreadable::Archive), spot);
        }
        *left -= bytes.len() as u64;
        self.is_cut_short |= *left == 0;
        let mut spot = spot.clone();
        spot.hidden = Some("inside an archive or a document");
        self.nested(|notes| match mcpwarrant_document::text_of(&bytes) {
            _ if is_bytecode(name) => notes.bytecode(&bytes, None, &spot),
            _ if is_binary(name, &bytes) => notes.unpack(&bytes, left, &spot),
            text if name.ends_with(".xml") => notes.markdown(&text_of_document(&text), &spot),
            text => drop(notes.file(name, &text, Reading::LOADED, &spot)),
        });
    }
}

/// Returns the paragraphs of an Office document's XML.
fn text_of_document(xml: &str) -> String {
    let pieces = xml.split('<').filter_map(|piece| piece.split_once('>'));
    let text: String = pieces
        .flat_map(|(tag, text)| [if tag.ends_with(":p") || tag == "/si" { "\n" } else { "" }, text])
        .collect();
    text.replace("&quot;", "\"").replace("&gt;", ">").replace("&lt;", "<").replace("&amp;", "&")
}
