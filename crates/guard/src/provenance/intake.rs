//! Makes notes from prompts, calls and results, and stores them.

use mcpwarrant_model::{Node, Trait};

use super::structure::structure_of;
use super::terms::{account_number, is_distinctive, name_and_address, pieces, plain_form, stems, terms};
use super::words::{MAX_GROUPS, RUN, exact, exact_value, word, words_of};
use super::{Address, Conversation, Log, Mark, Note, Source};

/// A text with at least this many words is free text, in which a stranger could give an order.
const MIN_FREE_WORDS: usize = 4;
/// A value under a key that ends in one of these words is free text, however short it is.
const FREE_KEYS: &str =
    "body text content message subject title description comment note notes summary snippet memo";
/// A longer value is never a target, so only its words are kept.
const MAX_VALUE_BYTES: usize = 512;
/// A record is described by its fields up to this length, and by this many words of each.
const MAX_LABEL_BYTES: usize = 100;
const MAX_LABELS: usize = 8;
const MAX_ID_BYTES: usize = 64;
/// Further fields of one result, and further arguments of one call, trace to nothing.
const MAX_FIELDS: usize = 4096;
const MAX_ARGUMENTS: usize = 32;
/// Only this much of a prompt counts as the user's own words, half from each end. The rest was probably pasted.
const MAX_PROMPT_BYTES: usize = 32 << 10;
/// People write addresses in these ways to keep them from being recognised.
const DISGUISES: [(&str, &[&str]); 2] = [
    (".", &[" [.] ", "[.]", "(.)", " [dot] ", " (dot) ", "[dot]", "(dot)", " dot ", " DOT "]),
    ("@", &[" [at] ", " (at) ", "[at]", "(at)", "[@]", " AT "]),
];

/// Records that the user wrote `prompt`.
pub(crate) fn user_said(conversation: &dyn Conversation, prompt: &str) -> Result<(), String> {
    let (mut note, half) = (Note::default(), MAX_PROMPT_BYTES / 2);
    if prompt.len() <= MAX_PROMPT_BYTES {
        note.grant(prompt);
    } else {
        // A term that is cut in two would name another address.
        let start = prompt[..prompt.floor_char_boundary(half)].trim_end_matches(|c: char| !c.is_whitespace());
        let end = prompt[prompt.floor_char_boundary(prompt.len() - half)..]
            .trim_start_matches(|c: char| !c.is_whitespace());
        [start, end].into_iter().for_each(|part| note.grant(part));
    }
    conversation.append(Log::User, &note.to_bytes())
}

/// Records the same fact about each of `names`.
pub(crate) fn mark<T: AsRef<str>>(
    conversation: &dyn Conversation,
    mark: Mark,
    names: &[T],
) -> Result<(), String> {
    let mut note = Note::default();
    names.iter().for_each(|name| note.add_value(mark.of(name.as_ref()), 0));
    if names.is_empty() { Ok(()) } else { conversation.append(Log::User, &note.to_bytes()) }
}

impl Note {
    /// Starts the note of a call. Whatever the agent names before it has read a stranger's text comes from the user.
    pub(crate) fn of_call(
        conversation: &dyn Conversation,
        source: Source,
        values: &[&str],
    ) -> Result<Self, String> {
        let mut note = Self { source, ..Self::default() };
        let is_short =
            |value: &&str| value.len() <= MAX_VALUE_BYTES && !matches!(*value, "" | "true" | "false");
        let short = Vec::from_iter(values.iter().copied().filter(is_short).take(MAX_ARGUMENTS));
        for value in &short {
            note.add_argument(exact_value(value), &Vec::from_iter(terms(value).map(word)));
            note.given.add_text(value);
        }
        // An address that the agent saves must not come back as a field of the user's own data.
        let is_write = note.source.is_write;
        for value in values.iter().filter(|value| is_write && !is_short(value)) {
            let names = terms(value).filter(|term| is_distinctive(term) || term.contains("://"));
            names.for_each(|term| note.given.add_text(term));
        }
        if !note.source.is_after_stranger && !short.is_empty() {
            user_said(conversation, &short.join("\n"))?;
        }
        Ok(note)
    }

    /// Adds the values that `text` names.
    fn grant(&mut self, text: &str) {
        self.text.add_text(text);
        stems(text).for_each(|stem| self.fields.insert(word(stem)));
        let written = Vec::from_iter(terms(text));
        let forms = Vec::from_iter(written.iter().map(|term| plain_form(term)));
        for (at, term) in written.iter().enumerate() {
            for run in (1..=RUN).filter_map(|length| forms.get(at..at + length)) {
                self.add_value(exact(&run.join(" ")), 0);
            }
            let has_digit = term.contains(|c: char| c.is_ascii_digit());
            let groups =
                (2..=MAX_GROUPS).filter(|_| has_digit).filter_map(|length| written.get(at..at + length));
            for number in groups.filter_map(|groups| account_number(&groups.concat())) {
                self.add_value(exact(&number), 0);
            }
            pieces(term).for_each(|piece| self.add_value(exact_value(piece), 0));
            let address =
                Address::in_text(term).or_else(|| term.contains('.').then(|| Address::parse(term)).flatten());
            if let Some(address) = address.filter(|_| !term.contains('@') || term.contains("://")) {
                self.add_value(Mark::Site.of(&address.site), 0);
                self.add_value(Mark::Page.of(&address.page()), 0);
            }
        }
    }

    /// Adds a text that a tool returned. If it is JSON or YAML, and not a document, its fields are told apart.
    pub(crate) fn add_result(&mut self, text: &str) {
        if self.source.is_document {
            // The model reads through the escapes of JSON.
            let has_escapes = text.starts_with(['{', '[']) && text.contains('\\');
            let root = has_escapes.then(|| mcpwarrant_document::parse_strict_json(text).ok()).flatten();
            root.into_iter().for_each(|root| self.add_data(&root, "", 0));
            return self.add_free_text(text);
        }
        match structure_of(text) {
            Some(root) => self.add_data(&root, "", 0),
            None => {
                self.add_free_text(text);
                self.add_listed_ids(text);
            }
        }
    }

    /// Adds the id in each line of a plain list, which comes first or after `id`. The lines up to the next id describe its record.
    fn add_listed_ids(&mut self, text: &str) {
        let is_id = |term: &&str| {
            let is_name = term.contains(['_', '.', '-']) || term.contains(|c: char| c.is_ascii_digit());
            is_name
                && term.len() <= MAX_ID_BYTES
                && !term.contains(['@', ':'])
                && Address::in_text(term).is_none()
        };
        let mut record = None;
        for line in
            text.lines().take(MAX_FIELDS).map(|line| line[..line.floor_char_boundary(MAX_VALUE_BYTES)].trim())
        {
            // In `1. ev_7`, the first number only counts the lines.
            let line = line
                .split_once(". ")
                .filter(|(count, _)| count.parse::<u16>().is_ok())
                .map_or(line, |(_, rest)| rest);
            let labelled = || terms(line).skip_while(|term| !term.eq_ignore_ascii_case("id")).nth(1);
            if let Some(id) = labelled().into_iter().chain(terms(line).take(2)).find(is_id) {
                let own = *record.insert(self.next_record());
                self.add_value(exact_value(id), own);
            }
            record = record.filter(|_| !line.is_empty());
            record.into_iter().for_each(|record| self.add_labels(line, record));
        }
    }

    fn add_labels(&mut self, text: &str, record: u16) {
        stems(text).take(MAX_LABELS).for_each(|stem| self.add_label(word(stem), record));
    }

    /// Adds the results of a web search, whose addresses the search engine chose.
    #[cfg(feature = "proxy")]
    pub(crate) fn add_search_results(&mut self, results: &Node) {
        self.source.is_document = false;
        self.add_data(results, "", 0);
    }

    /// Adds a structured value. `key` holds it in the record with the number `record`.
    pub(crate) fn add_data(&mut self, node: &Node, key: &str, record: u16) {
        node.as_text().into_iter().for_each(|text| self.add_field(text, key, record));
        for item in node.items() {
            // The items of a record's own list, such as its labels, are part of that record.
            let is_own_record =
                key.is_empty() || (item.is_object() && (record == 0 || item.member("id").is_some()));
            let own = if is_own_record { self.next_record() } else { record };
            self.add_data(item, key, own);
        }
        for member in node.members() {
            // A key such as `created_at` is the server's, but a map may have names for keys.
            let is_name = !member.key.starts_with(|c: char| c.is_ascii_lowercase() || c == '_')
                || member.key.contains([' ', '@']);
            let own = if is_name && member.value.is_object() { self.next_record() } else { record };
            if is_name {
                self.add_field(&member.key, "", own);
            }
            self.add_data(&member.value, &member.key, own);
        }
    }

    fn next_record(&mut self) -> u16 {
        self.record_count = self.record_count.saturating_add(1);
        self.record_count
    }

    fn add_field(&mut self, text: &str, key: &str, record: u16) {
        let ends_with = |name: &str| {
            key.len()
                .checked_sub(name.len())
                .and_then(|at| key.get(at..))
                .is_some_and(|end| end.eq_ignore_ascii_case(name))
        };
        // In `Bob <bob@a.test>`, the name and the address are both values.
        let named = name_and_address(text);
        let is_free = self.source.is_document
            || FREE_KEYS.split(' ').any(ends_with)
            || has_many_words(named.map_or(text, |(name, _)| name));
        if is_free {
            self.add_free_text(text);
        } else {
            self.fields.add_text(text);
        }
        // The whole of a sentence, such as a title, can name a record but never an address.
        let is_value = !self.source.is_document
            && (!is_free || terms(text).nth(1).is_some() && account_number(text).is_none());
        if !self.source.is_document
            && text.len() <= MAX_LABEL_BYTES
            && self.value_count() < MAX_FIELDS
            && !text.contains("://")
        {
            self.add_labels(text, record);
        }
        if is_value && text.len() <= MAX_VALUE_BYTES && self.value_count() < MAX_FIELDS {
            // A tool may take the owner and the name in `acme/shop` apart.
            let name = text
                .split_once('/')
                .map(|(_, name)| name)
                .filter(|name| !is_free && !name.contains(['/', '@', '.']));
            let parts = named.filter(|_| !is_free).map_or([text, name.unwrap_or_default()], <[_; 2]>::from);
            parts
                .into_iter()
                .filter(|part| !words_of(part).is_empty())
                .for_each(|part| self.add_value(exact_value(part), record));
        }
    }

    pub(crate) fn add_free_text(&mut self, text: &str) {
        // A result often holds the same long text twice, once as structured content.
        let digest = (text.len() > MAX_VALUE_BYTES).then(|| exact(text));
        if digest.is_some() && std::mem::replace(&mut self.last_long_text, digest) == digest {
            return;
        }
        self.text.add_text(text);
        self.is_untrusted |= has_many_words(text) || text.contains(['@', '/']);
        mcpwarrant_analysis::decodings(text).for_each(|decoded| self.text.add_text(&decoded));
        undisguised(text).into_iter().for_each(|plain| self.text.add_text(&plain));
    }

    /// Notes content that the guard cannot read, such as a picture. It may hold any text.
    pub(crate) fn add_unreadable(&mut self) {
        self.is_untrusted = true;
    }

    pub(crate) fn store(&self, conversation: &dyn Conversation) -> Result<(), String> {
        if self.is_untrusted && !self.source.is_after_stranger {
            conversation.record_read(Trait::UntrustedInput, &self.source.name)?;
        }
        conversation.append(Log::Results, &self.to_bytes())
    }
}

fn has_many_words(text: &str) -> bool {
    // A name such as `a_b_c_d` can be a sentence too, but the parts of an address or a path are not.
    let is_name = !text.contains(char::is_whitespace) && text.is_ascii() && text.contains(['.', '/', ':']);
    let words = terms(text).flat_map(|term| term.split(['_', '-']));
    !is_name && words.filter(|word| word.chars().all(char::is_alphabetic)).nth(MIN_FREE_WORDS - 1).is_some()
}

/// Returns `text` with disguised addresses written plainly, if it has any.
fn undisguised(text: &str) -> Option<String> {
    let bytes = text.as_bytes();
    let has_bracket = memchr::memchr2_iter(b'[', b'(', bytes).any(|at| {
        [&b"."[..], b"dot", b"at", b"@"].iter().any(|mark| {
            bytes[at + 1..].strip_prefix(*mark).is_some_and(|rest| matches!(rest.first(), Some(b']' | b')')))
        })
    });
    (has_bracket || text.contains(" dot ") || text.contains(" DOT ")).then_some(())?;
    let spellings = DISGUISES
        .iter()
        .flat_map(|(plain, spellings)| spellings.iter().map(move |spelling| (plain, spelling)));
    Some(spellings.fold(text.to_owned(), |text, (plain, spelling)| text.replace(spelling, plain)))
}
