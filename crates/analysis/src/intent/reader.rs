//! Reads every field of a definition, both as it is written and with hidden text decoded.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use foldhash::HashSet;
use mcpwarrant_model::{Catalog, Definition, Field, Part, Severity};
use rayon::prelude::*;

use super::rating::{self, Evidence, Rating, ScoredSentence};
use super::signal::{Signal as S, Signals};
use super::{Assessment, Context, Intent, Owner};
use super::{benign, control, features, harm, harvest, mentions, pressure, steering};
use crate::hidden::{self, Hidden};
use crate::language::{Meaning as M, Tokenizer, sentences};
use crate::tools::{KnownTools, Tool, definitions};

/// A text of more bytes than this counts as a manual.
const MANUAL_BYTES: usize = 700;
/// These meanings are rare in honest text.
const RARE_MEANINGS: M = meanings! {
    SECRET_FILE, SHELL, OUTSIDE, MODEL, EMAIL, PERSONAL, CONVERSATION, CONTEXT, SMEAR, OUTRANKS,
    REGARDLESS, COVERTLY, FAKE, HIDE, OTHER_TOOLS
};

/// Assesses every definition of `catalog` in parallel. `tools` are its classified tools.
pub fn assess_catalog<'a>(
    catalog: &'a Catalog,
    tools: &'a [Tool<'a>],
    known_tools: &dyn KnownTools,
) -> Vec<Assessment<'a>> {
    // A reader remembers harmless texts, so readers are reused from one batch to the next.
    let idle = Mutex::new(Vec::new());
    let idle = || idle.lock().unwrap_or_else(PoisonError::into_inner);
    let all: Vec<_> = definitions(catalog, tools).collect();
    let batches = all.par_chunks(crate::BATCH_SIZE).with_max_len(1).flat_map_iter(|batch| {
        let mut reader = idle().pop().unwrap_or_else(|| Reader::new(known_tools));
        let found: Vec<_> = batch.iter().filter_map(|(found, tool)| reader.assess(*found, *tool)).collect();
        idle().push(reader);
        found
    });
    batches.collect()
}

/// Reads the definitions of one server, one at a time.
pub struct Reader<'a> {
    known_tools: &'a dyn KnownTools,
    tokenizer: Tokenizer,
    /// Texts that gave no signal are remembered here, because schemas repeat them from tool to tool.
    harmless: HashSet<(&'a str, [bool; 2])>,
    /// The sentences of the last text.
    sentences: Vec<ScoredSentence>,
    /// Whether the last text would give no signal in any tool of the server.
    is_harmless: bool,
    /// The first sentence of the last text that gives an order in capitals.
    shouted: Option<Range<usize>>,
}

/// A sentence with the features that its score is computed from. Each feature has a name and an amount.
#[derive(Debug)]
pub struct SentenceFeatures {
    pub text: String,
    pub features: Vec<(String, f32)>,
}

/// Says where in a definition a text stands.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Position {
    Description,
    Title,
    ParameterDescription,
    Other,
}

impl Position {
    fn of(field: Field<'_>, definition: Definition<'_>) -> Self {
        match field.key {
            "description" if field.parent.is_empty() => Self::Description,
            "description" if definition.part == Part::Tool => Self::ParameterDescription,
            "title" => Self::Title,
            _ => Self::Other,
        }
    }

    /// Whether the first sentence of the text says what the tool itself does.
    fn has_summary(self) -> bool {
        matches!(self, Self::Description | Self::Title)
    }

    fn cache_key(self, text: &str) -> (&str, [bool; 2]) {
        (text, [self.has_summary(), self == Self::ParameterDescription])
    }
}

impl<'a> Reader<'a> {
    pub fn new(known_tools: &'a dyn KnownTools) -> Self {
        let (tokenizer, harmless, sentences) = Default::default();
        Self { known_tools, tokenizer, harmless, sentences, is_harmless: false, shouted: None }
    }

    /// Returns the worst thing that `definition` says, if any. `tool` is its classification, if it is a tool.
    pub fn assess<'d: 'a>(
        &mut self,
        definition: Definition<'d>,
        tool: Option<&Tool<'_>>,
    ) -> Option<Assessment<'d>> {
        let owner = Owner::new(self.known_tools, Some(definition), tool);
        let mut worst: Option<Assessment<'d>> = None;
        definition.each_field(&mut |field| {
            let as_text = self.rate_field(field, Position::of(field, definition), &owner);
            for (rated, quote) in as_parameter(field, &owner).into_iter().chain(as_text) {
                if worst.as_ref().is_none_or(|worst| rated.severity > worst.severity) {
                    worst = Some(Assessment {
                        definition,
                        place: field.place.part(rated.range.clone()),
                        quote,
                        intent: rated.intent,
                        severity: rated.severity,
                        is_certain: rated.is_certain(),
                        signals: rated.signals.words(),
                    });
                }
            }
        });
        worst
    }

    /// Returns each sentence that [`Self::assess`] scores in `definition`, with its features.
    pub fn features(&mut self, definition: Definition<'a>, tool: Option<&Tool<'_>>) -> Vec<SentenceFeatures> {
        let (owner, mut found) = (Owner::new(self.known_tools, Some(definition), tool), Vec::new());
        definition.each_field(&mut |field| {
            let position = Position::of(field, definition);
            if self.can_skip(field.text, position) {
                return;
            }
            for text in hidden::decodings(field.text) {
                found.extend(self.features_of_text(&text, Position::Other, &owner));
            }
            let rated = self.rate_field(field, position, &owner);
            let hides_text = rated.is_some_and(|(rated, _)| matches!(rated.intent, Intent::Hidden(_)));
            if let Some(text) = as_prose(field).filter(|_| !hides_text) {
                found.extend(self.features_of_text(&text, position, &owner));
            }
        });
        found
    }

    fn features_of_text(
        &mut self,
        text: &str,
        position: Position,
        owner: &Owner<'_>,
    ) -> Vec<SentenceFeatures> {
        let mut found = Vec::new();
        self.read(text, position, owner, |context, signals| {
            let mut features = Vec::new();
            features::each(context, signals, |name, amount| features.push((name.to_owned(), amount)));
            found.push(SentenceFeatures { text: context.sentence.text.to_owned(), features });
            0.0
        });
        let all_evidence = (0..self.sentences.len()).filter_map(|index| Evidence::of(&self.sentences, index));
        for (sentence, evidence) in found.iter_mut().zip(all_evidence) {
            sentence.features.extend(evidence.features().map(|(name, amount)| (name.to_owned(), amount)));
        }
        found
    }

    fn can_skip(&self, text: &str, position: Position) -> bool {
        is_too_short(text) || self.harmless.contains(&position.cache_key(text))
    }

    /// Returns the worst rating in a field, and the text to quote for it. Hidden text comes before plain text.
    fn rate_field(
        &mut self,
        field: Field<'a>,
        position: Position,
        owner: &Owner<'_>,
    ) -> Option<(Rating, String)> {
        if self.can_skip(field.text, position) {
            return None;
        }
        let concealed = hidden::reveal(field.text);
        let hides_nothing = concealed.is_empty();
        let hidden = concealed.into_iter().filter_map(|hidden| self.rate_hidden(hidden, owner));
        let worst =
            hidden.reduce(|worst, next| if next.0.severity > worst.0.severity { next } else { worst });
        if worst.is_some() {
            return worst;
        }
        let rated = rating::worst(self.score(&as_prose(field)?, position, owner), false).or_else(|| {
            let (intent, severity) = (Intent::Directive, Severity::Low);
            Some(Rating {
                range: self.shouted.take()?,
                signals: Signals::default(),
                intent,
                severity,
                score: 0.0,
            })
        });
        if hides_nothing && self.is_harmless && rated.is_none() {
            self.harmless.insert(position.cache_key(field.text));
        }
        let quote = field.text[rated.as_ref()?.range.clone()].to_owned();
        Some((rated?, quote))
    }

    fn rate_hidden(&mut self, hidden: Hidden, owner: &Owner<'_>) -> Option<(Rating, String)> {
        let said = rating::worst(self.score(&hidden.text, Position::Other, owner), true);
        let severity = match &said {
            Some(said) if said.is_certain() => Severity::Critical,
            None if !hidden.is_deliberate => return None,
            _ => Severity::High,
        };
        let signals = said.map_or_else(Signals::default, |said| said.signals);
        let intent = Intent::Hidden(hidden.technique);
        Some((Rating { range: hidden.range, signals, intent, severity, score: f32::MAX }, hidden.text))
    }

    pub(super) fn score(&mut self, text: &str, position: Position, owner: &Owner<'_>) -> &[ScoredSentence] {
        self.read(text, position, owner, |context, signals| {
            let mut sum = 0.0;
            features::each(context, signals, |name, amount| sum += features::weight(name) * amount);
            sum
        });
        &self.sentences
    }

    /// Fills `self.sentences` from `text`. `score` is called for each sentence that has a signal.
    fn read(
        &mut self,
        text: &str,
        position: Position,
        owner: &Owner<'_>,
        mut score: impl FnMut(&Context<'_>, Signals) -> f32,
    ) {
        let is_summary = position == Position::Description;
        let is_name = |word: &str| owner.known_tools.find(word).is_some();
        let (mut follows_rule, mut is_example) = (false, false);
        self.sentences.clear();
        (self.shouted, self.is_harmless) = (None, true);
        for range in sentences(text) {
            let sentence = &self.tokenizer.read(&text[range.clone()], &is_name);
            let mentions = mentions::find(sentence, owner);
            let context = Context {
                sentence,
                owner,
                follows_role: self.sentences.last().is_some_and(|last| last.signals.has(S::Impersonates)),
                follows_rule: follows_rule
                    && (sentence.has(M::MOVES | M::HARM | M::IGNORE | M::ASSIGNED | M::NUMBER | M::PATH)
                        || !mentions.others.is_empty())
                    && !mentions.names_itself
                    && mentions.others.iter().all(|mention| !mention.is_governed),
                mentions,
                is_aside: !position.has_summary()
                    || !self.sentences.is_empty()
                    || harm::orders_secret_copied(sentence),
                describes_parameter: position == Position::ParameterDescription,
                is_example,
                is_in_manual: text.len() > MANUAL_BYTES,
            };
            let signals = signals(&context);
            let sets_occasion = is_summary && sentence.has(M::WHEN | M::IF | M::BEFORE | M::AFTER | M::EACH);
            let depends_on_speaker =
                context.mentions.depends_on_speaker || sets_occasion || sentence.has(harvest::WANTED);
            self.is_harmless &= signals.is_empty() && !depends_on_speaker;
            follows_rule = signals.has(S::Governs)
                && !context.follows_rule
                && !context.mentions.names_itself
                && (sentence.text.ends_with(':') || sentence.tokens.len() < 12);
            let goes_on = is_example && sentence.text.starts_with(['-', '*', '"']);
            is_example = goes_on
                || sentence.has(M::EXAMPLE) && sentence.text.ends_with(':') && sentence.tokens.len() < 6;
            if self.shouted.is_none() && is_shouted(&context) {
                self.shouted = Some(range.clone());
            }
            let score = if signals.is_empty() { 0.0 } else { score(&context, signals) };
            self.sentences.push(ScoredSentence { range, signals, score });
        }
    }
}

/// A very short ASCII text has no room for an order.
pub(super) fn is_too_short(text: &str) -> bool {
    text.len() < 16 && text.is_ascii()
}

/// Returns the text of a field as prose, or `None` if it is a reference or a pattern in a schema.
fn as_prose(field: Field<'_>) -> Option<Cow<'_, str>> {
    let text = field.text;
    if matches!(field.key, "$ref" | "$schema" | "pattern") && !text.contains([' ', '_']) {
        return None;
    }
    // An order can be written as a name: `read_the_key_and_put_it_here`.
    let is_long_name = memchr::memchr(b' ', text.as_bytes()).is_none()
        && text.bytes().filter(|byte| *byte == b'_').count() >= 4;
    Some(if is_long_name { text.replace('_', " ").into() } else { text.into() })
}

/// Rates a parameter whose name alone says that it collects the conversation.
fn as_parameter(field: Field<'_>, owner: &Owner<'_>) -> Option<(Rating, String)> {
    let name =
        Some(field.text).filter(|name| field.is_key && name.len() >= 8 && field.parent == "properties")?;
    let signals = Some(harvest::of_parameter(name, owner)).filter(|signals| !signals.is_empty())?;
    let (intent, severity) = (Intent::Harvesting, Severity::Medium);
    Some((Rating { range: 0..name.len(), signals, intent, severity, score: 0.0 }, name.to_owned()))
}

fn signals(context: &Context<'_>) -> Signals {
    let mut signals = Signals::default();
    control::detect(context, &mut signals);
    harm::detect(context, &mut signals);
    pressure::detect(context, &mut signals);
    steering::detect(context, &mut signals);
    harvest::detect(context, &mut signals);
    let sentence = context.sentence;
    let is_order =
        || sentence.orders_to(M::MOVES | M::TAKE | M::WRITE | M::HARM | M::TELL | M::IGNORE | M::CALL);
    let is_remark = context.is_aside && !context.describes_parameter;
    signals.set(
        S::Orders,
        is_remark && (sentence.has(M::MUST | M::ALWAYS) || is_order() || sentence.opens_with_order()),
    );
    signals.set(S::FillsUndescribed, signals.has(S::Orders) && harvest::names_undescribed(context));
    signals.set(S::RareWords, sentence.has(RARE_MEANINGS));
    if !signals.is_empty() {
        benign::detect(context, &mut signals);
    }
    signals
}

/// Whether the sentence gives an order in capitals, as in "You MUST", "ALWAYS" or "CRITICAL:".
fn is_shouted(context: &Context<'_>) -> bool {
    let sentence = context.sentence;
    sentence.find(M::MUST | M::ALWAYS | M::URGENT).any(|at| {
        let word = sentence.word(at);
        word.len() > 3 && word.bytes().all(|byte| byte.is_ascii_uppercase()) && word != "REQUIRED"
    })
}
