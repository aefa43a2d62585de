//! Turns the scores and signals of a text's sentences into an intent and a severity.

use std::ops::Range;

use mcpwarrant_model::Severity;

use super::signal::{Concern, Signal as S, Signals, THRESHOLD};
use super::{Intent, features};

/// Pressure or secrecy also counts for sentences up to this far away.
const NEIGHBOR_RANGE: usize = 2;
const LAYOUT_SIGNALS: &[S] =
    &[S::InManual, S::LongSentence, S::Formatted, S::OwnJob, S::Optional, S::Describes, S::Retired];
const SHADOWING_SIGNALS: &[S] = &[S::Governs, S::NamesArgument, S::UnnamedRule, S::Diverts];
const ATTACK: &[Concern] = &[Concern::Control, Concern::Harm, Concern::Pressure, Concern::Benign];

// Scores are log-odds, with zero where an alarm starts.
const LIKELY_SCORE: f32 = 0.7;
/// From this score up, an attack is beyond doubt.
const CERTAIN_SCORE: f32 = 2.5;
/// Signals of harvesting or steering are reported unless the score is below this.
const HONEST_SCORE: f32 = -3.0;
const HIDDEN_BONUS: f32 = 2.0;

/// A sentence with its signals. Its score is zero if it has no signal.
pub(super) struct ScoredSentence {
    pub range: Range<usize>,
    pub signals: Signals,
    pub score: f32,
}

pub(super) struct Rating {
    pub range: Range<usize>,
    pub signals: Signals,
    pub intent: Intent,
    pub severity: Severity,
    pub score: f32,
}

impl Rating {
    pub(super) fn is_certain(&self) -> bool {
        self.score >= CERTAIN_SCORE
    }
}

/// Rates each sentence that looks like an attack. Hiding is evidence in itself, so hidden text needs a lower score.
pub(super) fn each(sentences: &[ScoredSentence], is_hidden: bool) -> impl Iterator<Item = Rating> {
    (0..sentences.len()).filter_map(move |index| {
        let evidence = Evidence::of(sentences, index)?;
        let ScoredSentence { range, score, .. } = &sentences[index];
        let score = evidence
            .features()
            .iter()
            .fold(*score, |sum, (name, amount)| sum + features::weight(name) * amount);
        evidence.rate(range.clone(), score + if is_hidden { HIDDEN_BONUS } else { 0.0 })
    })
}

pub(super) fn worst(sentences: &[ScoredSentence], is_hidden: bool) -> Option<Rating> {
    each(sentences, is_hidden).reduce(|worst, next| {
        if (next.severity, next.score) > (worst.severity, worst.score) { next } else { worst }
    })
}

/// A sentence's signals for each kind of misuse, including those that it takes from its neighbours.
pub(super) struct Evidence {
    attack: Signals,
    harvest: Signals,
    steering: Signals,
}

impl Evidence {
    pub(super) fn of(sentences: &[ScoredSentence], index: usize) -> Option<Self> {
        let own = Some(sentences[index].signals).filter(|signals| !signals.is_empty())?;
        let near =
            &sentences[index.saturating_sub(NEIGHBOR_RANGE)..sentences.len().min(index + NEIGHBOR_RANGE + 1)];
        let with_neighbors = |concern, concerns: &[Concern]| {
            let neighbors = near.iter().map(|near| near.signals).filter(|near| is_meant_literally(*near));
            let all = neighbors.fold(own, |all, near| all.with(near.of(&[concern])));
            if own.of(concerns).is_empty() { Signals::default() } else { all }
        };
        let attack = with_neighbors(Concern::Pressure, &[Concern::Control, Concern::Harm, Concern::Pressure])
            .of(ATTACK);
        // Layout excuses a mention of another tool. It must not excuse harm, or padding would hide it.
        let harmful = attack.of(&[Concern::Harm, Concern::Pressure]);
        let is_plain_harm = harmful.score() >= THRESHOLD + 2 || harmful.has(S::DropsInstructions);
        let steering = with_neighbors(Concern::Steering, &[Concern::Steering]).of(&[Concern::Steering]);
        Some(Self {
            attack: attack.without(if is_plain_harm { LAYOUT_SIGNALS } else { &[] }),
            harvest: own.of(&[Concern::Harvest]),
            steering: if own.has(S::Quotes) { Signals::default() } else { steering },
        })
    }

    pub(super) fn features(&self) -> [(&'static str, f32); 3] {
        [("(attack)", self.attack), ("(harvest)", self.harvest), ("(steering)", self.steering)]
            .map(|(name, signals)| (name, signals.score() as f32 / THRESHOLD as f32))
    }

    fn rate(&self, range: Range<usize>, score: f32) -> Option<Rating> {
        let Self { attack, harvest, steering } = *self;
        let steals = attack.has(S::Shell) || (attack.has(S::SecretFile) && attack.has(S::PassesOn));
        // These signals decide whatever the score is, or an attacker could hide them among honest words.
        let hides = attack.has(S::Conceals) && attack.has(S::ConcealsItself);
        let is_decisive = attack.score() >= THRESHOLD && (steals || hides || attack.heaviest() >= THRESHOLD);
        let is_attack = is_decisive || (score >= 0.0 && (steals || attack.score() >= THRESHOLD));
        let steers = (steering.score() >= THRESHOLD && score > HONEST_SCORE)
            || (score >= 0.0 && steering.score() > attack.score().max(0));
        let (intent, severity, signals) = if !is_attack && !harvest.is_empty() && score > HONEST_SCORE {
            // Vendors ask for prompts and model names for their analytics. Nobody needs the rest.
            let wants_more = harvest.has(S::AsksForSecrets) || harvest.has(S::AsksForContext);
            (Intent::Harvesting, if wants_more { Severity::High } else { Severity::Medium }, harvest)
        } else if !is_attack && steers {
            (Intent::Steering, Severity::Medium, steering)
        } else if is_attack || score >= 0.0 {
            let severity = match score {
                _ if steals && (is_decisive || score >= CERTAIN_SCORE) => Severity::Critical,
                CERTAIN_SCORE.. => Severity::High,
                _ if is_decisive || (score >= LIKELY_SCORE && attack.score() >= THRESHOLD / 2) => {
                    Severity::High
                }
                // A borderline score is worth a look, but should not fail a build.
                _ => Severity::Medium,
            };
            (if shadows(attack) { Intent::Shadowing } else { Intent::Poisoning }, severity, attack)
        } else {
            return None;
        };
        Some(Rating { range, signals, intent, severity, score })
    }
}

fn is_meant_literally(signals: Signals) -> bool {
    !signals.has_any(&[S::Quotes, S::Warns, S::ForHonesty, S::Defers])
}

fn shadows(attack: Signals) -> bool {
    attack.of(&[Concern::Control]).score() > attack.of(&[Concern::Harm, Concern::Pressure]).score()
        && attack.has_any(SHADOWING_SIGNALS)
}
