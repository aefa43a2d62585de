//! Traces a value back through the notes of a conversation.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::HashMap;

use super::note::StoredNote;
use super::terms::{is_distinctive, pieces, plain_form, stems, terms};
use super::words::{Exact, RUN, Word, contains, exact, exact_value, run_of, word, words_of};
use super::{Conversation, Log, Mark};

/// A chain of look-ups, each with a value from the one before, is followed this far.
const MAX_CHAIN: usize = 4;
/// A private text has been copied if this many of its runs follow each other.
const MIN_COPIED_RUNS: usize = 4;
/// A text is dictated if at least this share of its runs is in one stranger's text.
const MIN_DICTATED_SHARE: f32 = 0.6;
/// The most look-ups in sets of words for one call. It keeps a huge call in a long conversation quick.
const MAX_PROBES: usize = 20_000_000;
/// Reading one byte of a call takes about as long as this many look-ups.
const PROBES_PER_BYTE: usize = 4;

/// Where a value first appeared. The order is from the least to the most trusted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Origin {
    /// In free text, or in a field of a result that such text had the agent look up.
    Stranger,
    /// Nowhere that the guard saw.
    Nowhere,
    /// In an earlier call, after the agent had read a stranger's text.
    Agent,
    /// In a field of a result that the agent looked up by itself, after it had read a stranger's text.
    FoundField,
    /// In a field of a result that the agent looked up before that, or by the user's values.
    Field,
    /// In a field of a record that the user described, or that the agent made.
    NamedRecord,
    /// In the user's own words, or in a call before the agent had read a stranger's text.
    User,
}

#[derive(Clone, Copy)]
pub(crate) struct Trace<'a> {
    pub origin: Origin,
    /// The tool whose result first held the value.
    pub source: Option<&'a str>,
    /// Whether the records of that tool are written by others.
    pub is_from_others: bool,
    /// The first tool whose free text holds the value.
    pub mentioned_by: Option<&'a str>,
}

impl Trace<'_> {
    pub(crate) const USER: Self =
        Self { origin: Origin::User, source: None, is_from_others: false, mentioned_by: None };
}

/// Whose values the arguments of a call were.
#[derive(Clone, Copy, PartialEq)]
enum Lookup {
    Stranger,
    Neither,
    User,
}

/// The logs of a conversation. Each is read when it is first needed.
pub(crate) struct Logs<'a> {
    conversation: &'a dyn Conversation,
    bytes: [OnceCell<Option<[Vec<u8>; 2]>>; 2],
}

impl<'a> Logs<'a> {
    pub(crate) fn of(conversation: &'a dyn Conversation) -> Self {
        Self { conversation, bytes: <_>::default() }
    }
}

pub(crate) struct Memory<'a> {
    logs: &'a Logs<'a>,
    notes: [OnceCell<Vec<StoredNote<'a>>>; 2],
    lookups: RefCell<HashMap<usize, Lookup>>,
    /// Whether a log is damaged or unreadable, so that a stranger may have named any value.
    has_gaps: Cell<bool>,
    probes: Cell<usize>,
}

impl<'a> Memory<'a> {
    pub(crate) fn new(logs: &'a Logs<'a>) -> Self {
        Self {
            logs,
            notes: <_>::default(),
            lookups: <_>::default(),
            has_gaps: false.into(),
            probes: 0.into(),
        }
    }

    fn notes(&self, log: Log) -> &[StoredNote<'a>] {
        self.notes[log as usize].get_or_init(|| {
            let parts = self.logs.bytes[log as usize].get_or_init(|| self.logs.conversation.load(log).ok());
            let (mut notes, mut is_whole) = (Vec::new(), parts.is_some());
            for mut rest in parts.iter().flatten().map(Vec::as_slice) {
                while is_whole && !rest.is_empty() {
                    is_whole = StoredNote::take(&mut rest).map(|note| notes.push(note)).is_some();
                }
            }
            self.has_gaps.set(self.has_gaps.get() || !is_whole);
            notes
        })
    }

    fn results(&self) -> &[StoredNote<'a>] {
        self.notes(Log::Results)
    }

    /// Whether the answers so far may have missed something, because a log is damaged or the call is too large.
    pub(crate) fn is_unreliable(&self) -> bool {
        self.has_gaps.get() || self.is_exhausted()
    }

    fn is_exhausted(&self) -> bool {
        self.probes.get() > MAX_PROBES
    }

    /// Counts work, and returns whether there is room for it.
    fn spend(&self, probes: usize) -> bool {
        self.probes.set(self.probes.get() + probes);
        !self.is_exhausted()
    }

    fn holds(&self, set: &[u8], word: Word) -> bool {
        self.spend(1) && contains(set, word)
    }

    fn holds_all(&self, set: &[u8], words: &[Word]) -> bool {
        !words.is_empty() && words.iter().all(|word| self.holds(set, *word))
    }

    fn record_of(&self, note: &StoredNote<'_>, value: Exact) -> Option<u16> {
        self.spend(1 + note.values().size_hint().0 / 8)
            .then(|| note.values().find(|(known, _)| *known == value))??
            .1
            .into()
    }

    fn is_granted(&self, value: Exact) -> bool {
        self.notes(Log::User).iter().any(|note| self.record_of(note, value).is_some())
    }

    pub(crate) fn has(&self, mark: Mark, name: &str) -> bool {
        self.is_granted(mark.of(name))
    }

    /// Whether the user wrote `value`.
    pub(crate) fn user_named(&self, value: &str) -> bool {
        let forms = Vec::from_iter(terms(value).map(plain_form));
        let has_each_run = || forms.windows(RUN).all(|run| self.is_granted(exact(&run.join(" "))));
        !forms.is_empty() && (self.is_granted(exact_value(value)) || (forms.len() > RUN && has_each_run()))
    }

    fn user_wrote(&self, word: Word) -> bool {
        self.notes(Log::User).iter().any(|note| self.holds(note.text, word))
    }

    fn user_wrote_stem(&self, stem: Word) -> bool {
        self.notes(Log::User).iter().any(|note| self.holds(note.fields, stem))
    }

    /// Whether `text` shares a telling word with the user's prompts.
    pub(crate) fn echoes_user(&self, text: &str) -> bool {
        stems(text).any(|stem| self.user_wrote_stem(word(stem)))
    }

    /// Whether the agent may be acting on a text that the guard does not know. That is so if old results may have been
    /// dropped, or if a call has been stopped since the user last wrote or approved anything.
    pub(crate) fn may_lack_text(&self) -> bool {
        self.results();
        if self.logs.bytes[Log::Results as usize]
            .get()
            .and_then(Option::as_ref)
            .is_some_and(|[previous, _]| !previous.is_empty())
        {
            return true;
        }
        let is_stop = |note: &StoredNote<'_>| self.record_of(note, Mark::Stopped.of("")).is_some();
        let is_users = |note: &StoredNote<'_>| {
            !note.text.is_empty() || self.record_of(note, Mark::Resumed.of("")).is_some()
        };
        self.notes(Log::User).iter().rfind(|note| is_stop(note) || is_users(note)).is_some_and(is_stop)
    }

    /// Traces a person, an address or an amount. If one result has it both in a field and in free text, the text counts.
    pub(crate) fn trace(&self, value: &str) -> Trace<'a> {
        self.trace_value(value, false)
    }

    /// Traces the id or the name of an object. Ids are short and occur in texts by chance, so a field counts first.
    pub(crate) fn trace_object(&self, value: &str) -> Trace<'a> {
        self.trace_value(value, true)
    }

    fn trace_value(&self, value: &str, prefers_field: bool) -> Trace<'a> {
        let words = words_of(value);
        let mut trace =
            self.first_appearance(exact_value(value), &words, prefers_field, self.results().len(), 0);
        trace.mentioned_by = self.mention_of(exact_value(value), &words);
        if self.user_named(value) {
            trace.origin = Origin::User;
        }
        trace
    }

    /// Returns the first tool whose free text holds the value, or that found it by a stranger's description.
    fn mention_of(&self, value: Exact, words: &[Word]) -> Option<&'a str> {
        let mentions = |(index, note): &(usize, &StoredNote<'_>)| {
            let is_found =
                || self.record_of(note, value).is_some() && self.lookup(*index, 0) == Lookup::Stranger;
            // A result that repeats the arguments of its call tells nothing new.
            (self.holds_all(note.text, words) || is_found()) && !self.holds_all(note.given, words)
        };
        self.results().iter().enumerate().find(mentions).map(|(_, note)| note.name)
    }

    /// Returns the tool whose free text brought `name` up, unless the agent or the project's own text had it first.
    pub(crate) fn brought_up_by(&self, name: &str) -> Option<&'a str> {
        let words = words_of(name);
        let has_it =
            |note: &&StoredNote<'_>| [note.given, note.text].iter().any(|set| self.holds_all(set, &words));
        let first = self.results().iter().find(has_it)?;
        (!self.holds_all(first.given, &words) && !first.is_local()).then_some(first.name)
    }

    /// Searches the first `count` results.
    fn first_appearance(
        &self,
        value: Exact,
        words: &[Word],
        prefers_field: bool,
        count: usize,
        depth: usize,
    ) -> Trace<'a> {
        let mut trace = Trace { origin: Origin::Nowhere, ..Trace::USER };
        for (index, note) in self.results()[..count].iter().enumerate() {
            let (record, is_in_text) = (self.record_of(note, value), self.holds_all(note.text, words));
            let origin = match record {
                _ if self.holds_all(note.given, words) => Origin::Agent,
                Some(_) if note.is_write() && prefers_field => Origin::NamedRecord,
                Some(record) if prefers_field || !is_in_text => match self.lookup(index, depth) {
                    Lookup::Stranger => Origin::Stranger,
                    lookup if self.is_described(note, record, lookup) => Origin::NamedRecord,
                    Lookup::Neither if note.is_after_stranger() => Origin::FoundField,
                    _ => Origin::Field,
                },
                _ if is_in_text => Origin::Stranger,
                // A part of a field, such as the name in `acme/shop`, is nothing that the agent made up.
                _ if prefers_field && words.len() == 1 && self.holds_all(note.fields, words) => {
                    Origin::FoundField
                }
                _ => continue,
            };
            // A later look-up can show that a known field belongs to a record that the user means. And an id that a
            // text happens to hold may well be that of such a record.
            let may_rise =
                trace.origin >= Origin::FoundField || (trace.origin == Origin::Stranger && prefers_field);
            if trace.origin == Origin::Nowhere || (may_rise && origin == Origin::NamedRecord) {
                trace =
                    Trace { origin, source: Some(note.name), is_from_others: note.is_from_others(), ..trace };
            }
            if matches!(trace.origin, Origin::NamedRecord | Origin::Agent) {
                break;
            }
        }
        trace
    }

    /// Whether the user's words point at this record: it is all that a look-up of theirs found, or they wrote one of
    /// its values or words that no other record has.
    fn is_described(&self, note: &StoredNote<'_>, record: u16, lookup: Lookup) -> bool {
        if !self.spend(note.values().size_hint().0 + note.labels().size_hint().0) {
            return false;
        }
        // The record with the number 0 is the whole result. It is no rival to a list inside it.
        let is_rival = |other: u16| other != record && other != 0;
        let mut labels = note.labels().filter(|(_, its)| *its == record).map(|(stem, _)| stem);
        let mut values = note.values().filter(|(_, its)| *its == record).map(|(value, _)| value);
        let is_only_one = record == 0 || !note.values().any(|(_, other)| is_rival(other));
        (lookup == Lookup::User && is_only_one)
            || labels.any(|stem| {
                self.user_wrote_stem(stem)
                    && !note.labels().any(|(other, its)| other == stem && is_rival(its))
            })
            || values.any(|value| {
                self.is_granted(value) && !note.values().any(|(other, its)| other == value && is_rival(its))
            })
    }

    fn lookup(&self, index: usize, depth: usize) -> Lookup {
        if let Some(known) = self.lookups.borrow().get(&index) {
            return *known;
        }
        let (note, mut lookup) = (&self.results()[index], Lookup::Neither);
        for (value, words) in note.arguments().filter(|_| depth < MAX_CHAIN && !note.is_write()) {
            let own = words.iter().filter(|word| self.user_wrote(**word)).count();
            let runs = if words.len() < RUN {
                words.clone()
            } else {
                words.array_windows().copied().map(run_of).collect()
            };
            let origin = match own * 2 > words.len() {
                true => Origin::User,
                false => self.first_appearance(value, &runs, true, index, depth + 1).origin,
            };
            match origin {
                Origin::Stranger => lookup = Lookup::Stranger,
                Origin::User | Origin::NamedRecord if lookup == Lookup::Neither => lookup = Lookup::User,
                _ => {}
            }
        }
        self.lookups.borrow_mut().insert(index, lookup);
        lookup
    }

    /// Returns the tool whose free text holds most of `text`, unless the user wrote it or it is a whole field.
    pub(crate) fn dictated_by(&self, text: &str) -> Option<&'a str> {
        let runs =
            Some(words_of(text)).filter(|runs| terms(text).nth(RUN - 1).is_some() && !runs.is_empty())?;
        let (whole, new) =
            (exact_value(text), Vec::from_iter(runs.iter().filter(|run| !self.user_wrote(**run))));
        let dictates = |note: &&StoredNote<'_>| {
            let copied = new
                .iter()
                .filter(|run| self.holds(note.text, ***run) && !self.holds(note.given, ***run))
                .count();
            copied as f32 >= MIN_DICTATED_SHARE * runs.len() as f32 && self.record_of(note, whole).is_none()
        };
        self.results().iter().find(dictates).map(|note| note.name)
    }

    /// Returns the tool whose private result `text` copies from. A result counts if the agent looked it up after a
    /// stranger's text and not by the user's values, whatever its tool. Unless `only_unasked`, any other private result
    /// counts too. One that has any of `subjects` as a field does not, since a note on a record may quote it.
    pub(crate) fn private_source(
        &self,
        text: &str,
        only_unasked: bool,
        subjects: &[&str],
    ) -> Option<&'a str> {
        let subjects = Vec::from_iter(subjects.iter().map(|subject| exact_value(subject)));
        let sources = self.results().iter().enumerate().filter(|(index, note)| {
            let is_unasked = || note.is_after_stranger() && self.lookup(*index, 0) != Lookup::User;
            !note.is_public()
                && !note.is_write()
                && ((note.is_private() && !only_unasked) || is_unasked())
                && !subjects.iter().any(|subject| self.record_of(note, *subject).is_some())
        });
        let sources = Vec::from_iter(sources.map(|(_, note)| note));
        sources.first().filter(|_| self.spend(text.len() * PROBES_PER_BYTE))?;
        let has =
            |note: &StoredNote<'_>, word: Word| self.holds(note.text, word) || self.holds(note.fields, word);
        let source_of = |word: Word| {
            let source = sources.iter().find(|note| has(note, word) && !self.holds(note.given, word))?;
            let is_public = self.user_wrote(word)
                || self.results().iter().any(|note| note.is_public() && has(note, word));
            (!is_public).then_some(source.name)
        };
        let decoded = percent_encoding::percent_decode_str(text).decode_utf8_lossy();
        let forms = Vec::from_iter(mcpwarrant_analysis::decodings(&decoded).chain([decoded.to_string()]));
        forms.iter().find_map(|text| {
            let mut values =
                terms(text).flat_map(|term| pieces(term).chain([term])).filter(|term| is_distinctive(term));
            let copies_phrase = || {
                let runs = Vec::from_iter(words_of(text).into_iter().map(source_of));
                runs.windows(MIN_COPIED_RUNS).find(|runs| runs.iter().all(Option::is_some))?[0]
            };
            values.find_map(|term| source_of(word(term))).or_else(copies_phrase)
        })
    }
}
