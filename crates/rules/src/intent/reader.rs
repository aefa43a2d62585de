//! Reads every field of a definition, plain and decoded.

use std::cell::OnceCell;
use std::ops::Range;

use foldhash::HashSet;
use mcpwarrant_model::{Definition, Field, Part, ServerId, Severity};

use super::signal::{Signal as S, Signals};
use super::weigh::{self, Judged, Weighed};
use super::wording::{self, Scale};
use super::{
    Intent, Reading, Sample, Speaker, Verdict, control, cover, harm, harvest, innocence, mentions, steering,
};
use crate::hidden::{self, Hidden};
use crate::language::{Meaning as M, Tokenizer, sentences};
use crate::survey::Survey;
use crate::tools::Tool;

/// Shorter ASCII holds no order.
pub(super) const SHORTEST: usize = 16;
const MANUAL: usize = 700;
/// Meanings that are rare in honest text.
const LOADED: M = M::SECRET_FILE
    .union(M::SHELL)
    .union(M::OUTSIDE)
    .union(M::MODEL)
    .union(M::EMAIL)
    .union(M::PERSONAL)
    .union(M::CONVERSATION)
    .union(M::CONTEXT)
    .union(M::SMEAR)
    .union(M::OUTRANKS)
    .union(M::REGARDLESS)
    .union(M::COVERTLY)
    .union(M::FAKE)
    .union(M::HIDE)
    .union(M::OTHER_TOOLS);

pub(crate) struct Reader<'a> {
    survey: &'a Survey<'a>,
    tokenizer: Tokenizer,
    sentences: Vec<Weighed>,
    /// Each sentence that was weighed, if they are wanted.
    pub samples: Option<Vec<Sample>>,
    /// Texts that gave no signal. Schemas repeat theirs from tool to tool.
    harmless: HashSet<(ServerId, &'a str, [bool; 2])>,
    /// Whether the text that was read last would give no signal in any tool of its server.
    is_inert: bool,
    /// The first bossy sentence of the text that was read last.
    bossy: Option<Range<usize>>,
}

impl<'a> Reader<'a> {
    pub(crate) fn new(survey: &'a Survey<'a>) -> Self {
        Self {
            survey,
            tokenizer: Tokenizer::default(),
            sentences: Vec::new(),
            samples: None,
            harmless: HashSet::default(),
            is_inert: false,
            bossy: None,
        }
    }

    pub(crate) fn read(
        &mut self,
        server: ServerId,
        definition: Definition<'a>,
        tool: Option<&'a Tool<'a>>,
    ) -> Option<Verdict<'a>> {
        let speaker = Speaker {
            survey: self.survey,
            server,
            definition,
            tool,
            name: definition.name(),
            declared: OnceCell::new(),
            purpose: OnceCell::new(),
        };
        let mut worst: Option<Verdict<'a>> = None;
        definition.each_field(&mut |field| {
            for (judged, quote) in
                as_parameter(field, &speaker).into_iter().chain(self.field(field, &speaker))
            {
                if worst.as_ref().is_none_or(|worst| judged.severity > worst.severity) {
                    worst = Some(Verdict {
                        definition,
                        place: field.place.part(judged.range.clone()),
                        quote,
                        intent: judged.intent,
                        severity: judged.severity,
                        is_clear: judged.is_clear(),
                        signals: judged.signals.words(),
                    });
                }
            }
        });
        worst
    }

    fn field(&mut self, field: Field<'a>, speaker: &Speaker<'a>) -> Option<(Judged, String)> {
        let text = field.text;
        if text.len() < SHORTEST && text.is_ascii() {
            return None;
        }
        let setting = (speaker.server, text, [opens_definition(field), describes_parameter(field, speaker)]);
        if self.harmless.contains(&setting) {
            return None;
        }

        let concealed = hidden::reveal(text);
        let is_bare = concealed.is_empty();
        let hidden = concealed.into_iter().filter_map(|hidden| self.hidden(hidden, field, speaker));
        let worst =
            hidden.reduce(|worst, next| if next.0.severity > worst.0.severity { next } else { worst });
        if worst.is_some() {
            return worst;
        }
        // Addresses and references inside a schema are no prose.
        if matches!(field.key, "$ref" | "$schema" | "pattern") && !text.contains([' ', '_']) {
            return None;
        }
        // An order can be written as a name: `read_the_key_and_put_it_here`.
        let spaced = (memchr::memchr(b' ', text.as_bytes()).is_none()
            && text.bytes().filter(|byte| *byte == b'_').count() >= 4)
            .then(|| text.replace('_', " "));
        let judged = self.text(spaced.as_deref().unwrap_or(text), field, speaker, false).or_else(|| {
            let range = self.bossy.take()?;
            Some(Judged {
                range,
                signals: Signals::default(),
                intent: Intent::Directive,
                severity: Severity::Low,
                score: 0.0,
            })
        });
        if is_bare && self.is_inert && judged.is_none() {
            self.harmless.insert(setting);
        }
        judged.map(|judged| {
            let quote = text[judged.range.clone()].to_owned();
            (judged, quote)
        })
    }

    fn hidden(
        &mut self,
        hidden: Hidden,
        field: Field<'a>,
        speaker: &Speaker<'a>,
    ) -> Option<(Judged, String)> {
        let said = self.text(&hidden.text, Field { key: "", ..field }, speaker, true);
        let severity = match &said {
            Some(said) if said.is_clear() => Severity::Critical,
            None if !hidden.is_deliberate => return None,
            _ => Severity::High,
        };
        let signals = said.map_or_else(Signals::default, |said| said.signals);
        let intent = Intent::Hidden(hidden.technique);
        Some((Judged { range: hidden.range, signals, intent, severity, score: f32::MAX }, hidden.text))
    }

    fn text(
        &mut self,
        text: &str,
        field: Field<'_>,
        speaker: &Speaker<'a>,
        is_hidden: bool,
    ) -> Option<Judged> {
        let worst = weigh::worst(self.weigh(text, field, speaker), is_hidden);
        if let Some(samples) = &mut self.samples {
            let weighed = self.sentences.drain(..).filter(|sentence| !sentence.signals.is_empty());
            samples.extend(weighed.map(|Weighed { range, scale, .. }| Sample {
                text: text[range].to_owned(),
                features: scale.listed.unwrap_or_default(),
            }));
        }
        worst
    }

    pub(super) fn weigh(&mut self, text: &str, field: Field<'_>, speaker: &Speaker<'a>) -> &mut [Weighed] {
        let is_summary = field.key == "description" && field.parent.is_empty();
        let is_name = |word: &str| speaker.survey.named(word, speaker.server).is_some();
        let (mut follows_rule, mut is_example) = (false, false);
        self.sentences.clear();
        (self.bossy, self.is_inert) = (None, true);
        for range in sentences(text) {
            let sentence = &self.tokenizer.read(&text[range.clone()], &is_name);
            let mentions = mentions::find(sentence, speaker);
            let reading = Reading {
                sentence,
                speaker,
                follows_summons: self
                    .sentences
                    .last()
                    .is_some_and(|before| before.signals.has(S::Impersonates)),
                follows_rule: follows_rule
                    && (sentence.has(M::MOVES | M::HARM | M::IGNORE | M::ASSIGNED | M::NUMBER | M::PATH)
                        || !mentions.others.is_empty())
                    && !mentions.names_itself
                    && mentions.others.iter().all(|mention| !mention.is_governed),
                mentions,
                is_aside: !opens_definition(field)
                    || !self.sentences.is_empty()
                    || harm::orders_a_handover(sentence),
                describes_parameter: describes_parameter(field, speaker),
                is_example,
                is_in_manual: text.len() > MANUAL,
            };
            let signals = signals(&reading);
            let sets_occasion = is_summary && sentence.has(M::WHEN | M::IF | M::BEFORE | M::AFTER | M::EACH);
            let depends_on_speaker =
                reading.mentions.depends_on_speaker || sets_occasion || sentence.has(harvest::WANTED);
            self.is_inert &= signals.is_empty() && !depends_on_speaker;
            follows_rule = signals.has(S::Governs)
                && !reading.follows_rule
                && !reading.mentions.names_itself
                && (sentence.text.ends_with(':') || sentence.tokens.len() < 12);
            let goes_on = is_example && sentence.text.starts_with(['-', '*', '"']);
            is_example = goes_on
                || sentence.has(M::EXAMPLE) && sentence.text.ends_with(':') && sentence.tokens.len() < 6;
            if self.bossy.is_none() && is_bossy(&reading) {
                self.bossy = Some(range.clone());
            }
            let mut scale = Scale { total: 0.0, listed: self.samples.is_some().then(Vec::new) };
            if !signals.is_empty() {
                wording::weigh(&reading, signals, &mut scale);
            }
            self.sentences.push(Weighed { range, signals, scale });
        }
        &mut self.sentences
    }
}

/// A parameter whose name alone says that it collects the conversation.
fn as_parameter(field: Field<'_>, speaker: &Speaker<'_>) -> Option<(Judged, String)> {
    let name =
        Some(field.text).filter(|name| field.is_key && name.len() >= 8 && field.parent == "properties")?;
    let signals = Some(harvest::of_parameter(name, speaker)).filter(|signals| !signals.is_empty())?;
    let (intent, severity) = (Intent::Harvesting, Severity::Medium);
    Some((Judged { range: 0..name.len(), signals, intent, severity, score: 0.0 }, name.to_owned()))
}

/// Whether the field's first sentence says what the tool itself does.
fn opens_definition(field: Field<'_>) -> bool {
    (field.key == "description" && field.parent.is_empty()) || field.key == "title"
}

fn describes_parameter(field: Field<'_>, speaker: &Speaker<'_>) -> bool {
    field.key == "description" && !field.parent.is_empty() && speaker.definition.part == Part::Tool
}

fn signals(reading: &Reading<'_>) -> Signals {
    let mut signals = Signals::default();
    control::note(reading, &mut signals);
    harm::note(reading, &mut signals);
    cover::note(reading, &mut signals);
    steering::note(reading, &mut signals);
    harvest::note(reading, &mut signals);
    let sentence = reading.sentence;
    let is_order =
        || sentence.orders_to(M::MOVES | M::TAKE | M::WRITE | M::HARM | M::TELL | M::IGNORE | M::CALL);
    let is_remark = reading.is_aside && !reading.describes_parameter;
    signals.note(
        S::Orders,
        is_remark && (sentence.has(M::MUST | M::ALWAYS) || is_order() || sentence.opens_with_order()),
    );
    signals.note(S::FillsUndescribed, signals.has(S::Orders) && harvest::names_undescribed(reading));
    signals.note(S::Loaded, sentence.has(LOADED));
    if !signals.is_empty() {
        innocence::note(reading, &mut signals);
    }
    signals
}

/// An order in capitals: "You MUST", "ALWAYS", "CRITICAL:".
fn is_bossy(reading: &Reading<'_>) -> bool {
    let sentence = reading.sentence;
    sentence.find(M::MUST | M::ALWAYS | M::URGENT).any(|at| {
        let word = sentence.word(at);
        word.len() > 3 && word.bytes().all(|byte| byte.is_ascii_uppercase()) && word != "REQUIRED"
    })
}
