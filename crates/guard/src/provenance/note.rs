//! Defines a note, and its bytes in a log.
//!
//! A note is a format byte, a byte of flags, and seven parts. Each part starts with its length as four bytes.

use super::words::{Exact, Word, WordSet, exact};

const FORMAT: u8 = 0xA1;
const PARTS: usize = 7;

/// The call that a result came from.
#[derive(Clone, Debug, Default)]
pub(crate) struct Source {
    /// The server and the tool, as in `mail/search`.
    pub name: String,
    /// Whether it is a file or a command in the project.
    pub is_local: bool,
    /// Whether it returns private data.
    pub is_private: bool,
    /// Whether it returns web pages or the project's code, which are no secret wherever the agent got the idea.
    pub is_public: bool,
    /// Whether its records are written by others, as mail and issues are.
    pub is_from_others: bool,
    /// Whether it returns a whole document, in which even the structure is the author's.
    pub is_document: bool,
    /// Whether the call changed something, so that its result describes what the agent made.
    pub is_write: bool,
    /// Whether the agent had already read a stranger's text when it made the call.
    pub is_after_stranger: bool,
}

impl Source {
    /// Describes a text of which nothing is known but where it came from.
    pub(crate) fn of_text(name: &str) -> Self {
        Self { name: name.to_owned(), is_from_others: true, is_document: true, ..Self::default() }
    }
}

/// A fact about a name, which is stored as the digest of both.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Mark {
    /// The user named this site, so its pages may be read.
    Site,
    /// The user named this page, so it may be sent data.
    Page,
    /// The user approved this target.
    Approved,
    /// This path holds something that was fetched from an address which the user did not name.
    Downloaded,
    /// The agent has read a page of this site, which may therefore be the stranger.
    Visited,
    /// The agent made this file.
    Created,
    /// The agent changed this file.
    Edited,
    /// The agent wrote this text for another agent, whose client may report it as a prompt.
    #[cfg_attr(not(feature = "proxy"), allow(dead_code, reason = "only the hook sees prompts of subagents"))]
    Delegated,
    /// A call was stopped, or asked about. It has no name.
    Stopped,
    /// The user has approved a call. It has no name.
    Resumed,
}

impl Mark {
    pub(super) fn of(self, name: &str) -> Exact {
        exact(&format!("\0{}{name}", self as u8))
    }
}

/// The digests of one prompt, answer or call.
#[derive(Clone, Default)]
pub(crate) struct Note {
    pub(super) source: Source,
    /// Whether it holds text that a stranger may have written.
    pub(super) is_untrusted: bool,
    /// Each whole value, followed by the number of the record that it is a field of.
    pub(super) values: Vec<u8>,
    /// The stem of each word in a short field, followed by the number of its record.
    pub(super) labels: Vec<u8>,
    pub(super) record_count: u16,
    pub(super) last_long_text: Option<Exact>,
    /// Each short argument of the call: its exact digest, the number of its words, and those words.
    pub(super) arguments: Vec<u8>,
    /// The words that the agent wrote in the call.
    pub(super) given: WordSet,
    /// The words of free text.
    pub(super) text: WordSet,
    /// The words of fields. For a prompt, these are the stems of its words.
    pub(super) fields: WordSet,
}

/// A note as it lies in a log.
pub(super) struct StoredNote<'a> {
    flags: u8,
    pub name: &'a str,
    values: &'a [u8],
    labels: &'a [u8],
    arguments: &'a [u8],
    pub given: &'a [u8],
    pub text: &'a [u8],
    pub fields: &'a [u8],
}

const VALUE_BYTES: usize = size_of::<Exact>() + size_of::<u16>();
const LABEL_BYTES: usize = size_of::<Word>() + size_of::<u16>();

impl Note {
    pub(super) fn add_value(&mut self, value: Exact, record: u16) {
        self.values.extend(value.into_iter().chain(record.to_le_bytes()));
    }

    pub(super) fn add_label(&mut self, stem: Word, record: u16) {
        self.labels.extend(stem.to_le_bytes().into_iter().chain(record.to_le_bytes()));
    }

    pub(super) fn value_count(&self) -> usize {
        self.values.len() / VALUE_BYTES
    }

    pub(super) fn add_argument(&mut self, value: Exact, words: &[Word]) {
        let words = &words[..words.len().min(u8::MAX.into())];
        self.arguments.extend(value.into_iter().chain([words.len() as u8]));
        self.arguments.extend(words.iter().flat_map(|word| word.to_le_bytes()));
    }

    pub(super) fn to_bytes(&self) -> Vec<u8> {
        let Source {
            name, is_local, is_private, is_from_others, is_write, is_after_stranger, is_public, ..
        } = &self.source;
        let flags = [is_local, is_private, is_from_others, is_write, is_after_stranger, is_public];
        let mut bytes = vec![FORMAT, flags.into_iter().rev().fold(0, |all, flag| all << 1 | u8::from(*flag))];
        let parts: [&[u8]; PARTS] = [
            name.as_bytes(),
            &self.values,
            &self.labels,
            &self.arguments,
            self.given.bytes(),
            self.text.bytes(),
            self.fields.bytes(),
        ];
        bytes.reserve(parts.iter().map(|part| part.len() + size_of::<u32>()).sum());
        for part in parts {
            bytes.extend((part.len() as u32).to_le_bytes());
            bytes.extend_from_slice(part);
        }
        bytes
    }
}

impl<'a> StoredNote<'a> {
    /// Takes the first note off `log`. Returns `None` if it is damaged.
    pub(super) fn take(log: &mut &'a [u8]) -> Option<Self> {
        let [FORMAT, flags] = *log.split_off(..2)? else { return None };
        let mut parts = [&[][..]; PARTS];
        for part in &mut parts {
            let length = u32::from_le_bytes(log.split_off(..size_of::<u32>())?.try_into().ok()?);
            *part = log.split_off(..length as usize)?;
        }
        let [name, values, labels, arguments, given, text, fields] = parts;
        Some(Self {
            flags,
            name: std::str::from_utf8(name).ok()?,
            values,
            labels,
            arguments,
            given,
            text,
            fields,
        })
    }

    pub(super) fn is_local(&self) -> bool {
        self.flags & 1 != 0
    }

    pub(super) fn is_private(&self) -> bool {
        self.flags & 2 != 0
    }

    pub(super) fn is_from_others(&self) -> bool {
        self.flags & 4 != 0
    }

    pub(super) fn is_write(&self) -> bool {
        self.flags & 8 != 0
    }

    pub(super) fn is_after_stranger(&self) -> bool {
        self.flags & 16 != 0
    }

    pub(super) fn is_public(&self) -> bool {
        self.flags & 32 != 0
    }

    /// Yields each value with the number of its record.
    pub(super) fn values(&self) -> impl Iterator<Item = (Exact, u16)> + use<'a> {
        let values = self.values.as_chunks::<VALUE_BYTES>().0.iter();
        values.map(|&[ref value @ .., low, high]| (*value, u16::from_le_bytes([low, high])))
    }

    /// Yields each stem with the number of its record.
    pub(super) fn labels(&self) -> impl Iterator<Item = (Word, u16)> + use<'a> {
        let labels = self.labels.as_chunks::<LABEL_BYTES>().0.iter();
        labels
            .map(|&[ref stem @ .., low, high]| (Word::from_le_bytes(*stem), u16::from_le_bytes([low, high])))
    }

    pub(super) fn arguments(&self) -> impl Iterator<Item = (Exact, Vec<Word>)> + use<'a> {
        let mut rest = self.arguments;
        std::iter::from_fn(move || {
            let value = rest.split_off(..size_of::<Exact>())?.try_into().ok()?;
            let count = usize::from(*rest.split_off_first()?);
            let words = rest.split_off(..count * size_of::<Word>())?.as_chunks().0;
            Some((value, words.iter().copied().map(Word::from_le_bytes).collect()))
        })
    }
}
