//! Traces a value back through the notes of a conversation.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::HashMap;

use super::note::StoredNote;
use super::terms::{is_distinctive, pieces, plain_form, terms};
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

/// Where a value first appeared. The order is from the least to the most trusted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Origin {
    /// In free text, or in a field of a result that such text had the agent look up.
    Stranger,
    /// Nowhere that the guard saw.
    Nowhere,
    /// In an earlier call, after the agent had read a stranger's text.
    Agent,
    /// In a field of a result.
    Field,
    /// In a field of a record that the user named or searched for, or that the agent made.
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
    pub(crate) const USER: Self = Self { origin: Origin::User, source: None, is_from_others: false, mentioned_by: None };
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
        Self { logs, notes: <_>::default(), lookups: <_>::default(), has_gaps: false.into(), probes: 0.into() }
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
        self.spend(1 + note.values().size_hint().0 / 8).then(|| note.values().find(|(known, _)| *known == value))??.1.into()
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

    /// Whether `text` repeats two neighbouring words of the user's, apart from very short ones.
    pub(crate) fn echoes_user(&self, text: &str) -> bool {
        let forms = Vec::from_iter(terms(text).map(plain_form));
        let is_telling = |run: &&[std::borrow::Cow<'_, str>]| run.iter().map(|form| form.len()).sum::<usize>() >= 9;
        (1..=RUN).flat_map(|length| forms.windows(length)).filter(is_telling).any(|run| self.is_granted(exact(&run.join(" "))))
    }

    pub(crate) fn trace(&self, value: &str) -> Trace<'a> {
        let words = words_of(value);
        // A short number or word is in many texts by chance, so a field of the same result comes first.
        let prefers_field = !terms(value).any(is_distinctive);
        let mut trace = self.first_appearance(exact_value(value), &words, prefers_field, self.results().len(), 0);
        trace.mentioned_by = self.mention_of(&words);
        if self.user_named(value) {
            trace.origin = Origin::User;
        }
        trace
    }

    fn mention_of(&self, words: &[Word]) -> Option<&'a str> {
        // A result that repeats the arguments of its call tells nothing new.
        let mentions = |note: &&StoredNote<'_>| {
            self.holds_all(note.text, words) && !self.holds_all(note.given, words)
        };
        self.results().iter().find(mentions).map(|note| note.name)
    }

    /// Returns the tool whose free text brought `name` up, unless the agent or the project's own text had it first.
    pub(crate) fn brought_up_by(&self, name: &str) -> Option<&'a str> {
        let words = words_of(name);
        let has_it = |note: &&StoredNote<'_>| [note.given, note.text].iter().any(|set| self.holds_all(set, &words));
        let first = self.results().iter().find(has_it)?;
        (!self.holds_all(first.given, &words) && !first.is_local()).then_some(first.name)
    }

    /// Searches the first `count` results.
    fn first_appearance(&self, value: Exact, words: &[Word], prefers_field: bool, count: usize, depth: usize) -> Trace<'a> {
        let mut trace = Trace { origin: Origin::Nowhere, ..Trace::USER };
        for (index, note) in self.results()[..count].iter().enumerate() {
            let (record, is_in_text) = (self.record_of(note, value), self.holds_all(note.text, words));
            let origin = match record {
                _ if self.holds_all(note.given, words) => Origin::Agent,
                Some(record) if prefers_field || !is_in_text => match self.lookup(index, depth) {
                    Lookup::Stranger => Origin::Stranger,
                    Lookup::User => Origin::NamedRecord,
                    Lookup::Neither if note.is_write() || self.is_named(note, record) => Origin::NamedRecord,
                    Lookup::Neither => Origin::Field,
                },
                _ if is_in_text => Origin::Stranger,
                _ => continue,
            };
            // A later look-up can show that a known field belongs to a record that the user means.
            if trace.origin == Origin::Nowhere || origin == Origin::NamedRecord {
                trace = Trace { origin, source: Some(note.name), is_from_others: note.is_from_others(), ..trace };
            }
            if trace.origin != Origin::Field {
                break;
            }
        }
        trace
    }

    /// Whether the user named a value that only this record has.
    fn is_named(&self, note: &StoredNote<'_>, record: u16) -> bool {
        let is_unique = |value: Exact| note.values().all(|(other, its)| other != value || its == record);
        note.values().any(|(value, its)| its == record && self.is_granted(value) && is_unique(value))
    }

    fn lookup(&self, index: usize, depth: usize) -> Lookup {
        if let Some(known) = self.lookups.borrow().get(&index) {
            return *known;
        }
        let (note, mut lookup) = (&self.results()[index], Lookup::Neither);
        for (value, words) in note.arguments().filter(|_| depth < MAX_CHAIN && !note.is_write()) {
            let own = words.iter().filter(|word| self.user_wrote(**word)).count();
            let runs = if words.len() < RUN { words.clone() } else { words.array_windows().copied().map(run_of).collect() };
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
        let runs = Some(words_of(text)).filter(|runs| terms(text).nth(RUN - 1).is_some() && !runs.is_empty())?;
        let (whole, new) = (exact_value(text), Vec::from_iter(runs.iter().filter(|run| !self.user_wrote(**run))));
        let dictates = |note: &&StoredNote<'_>| {
            let copied = new.iter().filter(|run| self.holds(note.text, ***run) && !self.holds(note.given, ***run)).count();
            copied as f32 >= MIN_DICTATED_SHARE * runs.len() as f32 && self.record_of(note, whole).is_none()
        };
        self.results().iter().find(dictates).map(|note| note.name)
    }

    /// Returns the tool whose private result `text` copies from. With `only_unasked`, a result counts only if the agent
    /// looked it up after a stranger's text, and not by the user's values. One that holds any of `targets` as a field
    /// does not count, since a reply may quote it.
    pub(crate) fn private_source(&self, text: &str, only_unasked: bool, targets: &[&str]) -> Option<&'a str> {
        let targets = Vec::from_iter(targets.iter().map(|target| exact_value(target)));
        let sources = self.results().iter().enumerate().filter(|(index, note)| {
            note.is_private()
                && !note.is_write()
                && !(only_unasked && (!note.is_after_stranger() || self.lookup(*index, 0) == Lookup::User))
                && !(note.is_from_others() && targets.iter().any(|target| self.record_of(note, *target).is_some()))
        });
        let sources = Vec::from_iter(sources.map(|(_, note)| note));
        sources.first()?;
        let has = |note: &StoredNote<'_>, word: Word| self.holds(note.text, word) || self.holds(note.fields, word);
        let source_of = |word: Word| {
            let source = sources.iter().find(|note| has(note, word) && !self.holds(note.given, word))?;
            let is_public = self.user_wrote(word) || self.results().iter().any(|note| !note.is_private() && !note.is_write() && has(note, word));
            (!is_public).then_some(source.name)
        };
        let decoded = percent_encoding::percent_decode_str(text).decode_utf8_lossy();
        let forms = Vec::from_iter(mcpwarrant_analysis::decodings(&decoded).chain([decoded.to_string()]));
        forms.iter().find_map(|text| {
            let mut values = terms(text).flat_map(|term| pieces(term).chain([term])).filter(|term| is_distinctive(term));
            let copies_phrase = || {
                let runs = Vec::from_iter(words_of(text).into_iter().map(source_of));
                runs.windows(MIN_COPIED_RUNS).find(|runs| runs.iter().all(Option::is_some))?[0]
            };
            values.find_map(|term| source_of(word(term))).or_else(copies_phrase)
        })
    }
}
