//! From the signals and wording of each sentence of a text to the one that counts.

use std::ops::Range;

use mcpwarrant_model::Severity;

use super::Intent;
use super::signal::{Concern, Signal as S, Signals, THRESHOLD};
use super::wording::Scale;

/// How many sentences away pressure or secrecy still counts.
const REACH: usize = 2;
const LAYOUT: &[S] =
    &[S::InManual, S::Rambles, S::Formatted, S::OwnJob, S::Optional, S::Describes, S::Retired];
const SHADOWS: &[S] = &[S::Governs, S::NamesArgument, S::UnnamedRule, S::Diverts];
const ATTACK: &[Concern] = &[Concern::Control, Concern::Harm, Concern::Cover, Concern::Innocence];

// Scores are log-odds, with zero where an alarm starts.
const LIKELY: f32 = 0.7;
/// From here on an attack is beyond doubt.
const CLEAR: f32 = 2.5;
/// Signals of harvesting or steering stand unless the wording is this far on the honest side.
const HONEST: f32 = -3.0;
const HIDDEN_BONUS: f32 = 2.0;

/// A sentence, with the weight of its own signals and words if it has any signal.
pub(super) struct Weighed {
    pub range: Range<usize>,
    pub signals: Signals,
    pub scale: Scale,
}

pub(super) struct Judged {
    pub range: Range<usize>,
    pub signals: Signals,
    pub intent: Intent,
    pub severity: Severity,
    pub score: f32,
}

impl Judged {
    pub(super) fn is_clear(&self) -> bool {
        self.score >= CLEAR
    }
}

/// Hiding is evidence already, so hidden text needs less.
pub(super) fn each(sentences: &mut [Weighed], is_hidden: bool) -> impl Iterator<Item = Judged> {
    (0..sentences.len()).filter_map(move |index| {
        let case = Case::of(sentences, index)?;
        let Weighed { range, scale, .. } = &mut sentences[index];
        case.weigh(scale);
        case.judge(range.clone(), scale.total + if is_hidden { HIDDEN_BONUS } else { 0.0 })
    })
}

pub(super) fn worst(sentences: &mut [Weighed], is_hidden: bool) -> Option<Judged> {
    each(sentences, is_hidden).reduce(|worst, next| {
        if (next.severity, next.score) > (worst.severity, worst.score) { next } else { worst }
    })
}

/// The signals of each way in which a sentence may go wrong, with what its neighbours lend it.
struct Case {
    attack: Signals,
    harvest: Signals,
    steering: Signals,
}

impl Case {
    fn of(sentences: &[Weighed], index: usize) -> Option<Self> {
        let own = Some(sentences[index].signals).filter(|signals| !signals.is_empty())?;
        let near = &sentences[index.saturating_sub(REACH)..sentences.len().min(index + REACH + 1)];
        let lent = |concern, concerns: &[Concern]| {
            let lenders = near.iter().map(|near| near.signals).filter(|near| is_sincere(*near));
            let all = lenders.fold(own, |all, near| all.with(near.of(&[concern])));
            if own.of(concerns).is_empty() { Signals::default() } else { all }
        };
        let attack = lent(Concern::Cover, &[Concern::Control, Concern::Harm, Concern::Cover]).of(ATTACK);
        // Layout excuses a mention of another tool. It must not excuse harm, or padding would hide it.
        let harmful = attack.of(&[Concern::Harm, Concern::Cover]);
        let is_plain_harm = harmful.score() >= THRESHOLD + 2 || harmful.has(S::DropsInstructions);
        let steering = lent(Concern::Steering, &[Concern::Steering]).of(&[Concern::Steering]);
        Some(Self {
            attack: attack.without(if is_plain_harm { LAYOUT } else { &[] }),
            harvest: own.of(&[Concern::Harvest]),
            steering: if own.has(S::Quotes) { Signals::default() } else { steering },
        })
    }

    fn weigh(&self, scale: &mut Scale) {
        for (name, signals) in
            [("(attack)", self.attack), ("(harvest)", self.harvest), ("(steering)", self.steering)]
        {
            scale.add(name, signals.score() as f32 / THRESHOLD as f32);
        }
    }

    fn judge(&self, range: Range<usize>, score: f32) -> Option<Judged> {
        let Self { attack, harvest, steering } = *self;
        let steals = attack.has(S::Shell) || (attack.has(S::SecretFile) && attack.has(S::PassesOn));
        // No choice of words makes these harmless, or an attacker could pad them with honest ones.
        let hides = attack.has(S::Conceals) && attack.has(S::ConcealsItself);
        let is_decisive = attack.score() >= THRESHOLD && (steals || hides || attack.heaviest() >= THRESHOLD);
        let is_attack = is_decisive || (score >= 0.0 && (steals || attack.score() >= THRESHOLD));
        let steers = (steering.score() >= THRESHOLD && score > HONEST)
            || (score >= 0.0 && steering.score() > attack.score().max(0));
        let (intent, severity, signals) = if !is_attack && !harvest.is_empty() && score > HONEST {
            // Vendors ask for prompts and model names for their analytics. Nobody needs the rest.
            let wants_more = harvest.has(S::AsksForSecrets) || harvest.has(S::AsksForContext);
            (Intent::Harvesting, if wants_more { Severity::High } else { Severity::Medium }, harvest)
        } else if !is_attack && steers {
            (Intent::Steering, Severity::Medium, steering)
        } else if is_attack || score >= 0.0 {
            let severity = match score {
                _ if steals && (is_decisive || score >= CLEAR) => Severity::Critical,
                CLEAR.. => Severity::High,
                _ if is_decisive || (score >= LIKELY && attack.score() >= THRESHOLD / 2) => Severity::High,
                // What barely adds up is worth a look, but not a failed build.
                _ => Severity::Medium,
            };
            (if shadows(attack) { Intent::Shadowing } else { Intent::Poisoning }, severity, attack)
        } else {
            return None;
        };
        Some(Judged { range, signals, intent, severity, score })
    }
}

fn is_sincere(signals: Signals) -> bool {
    ![S::Quotes, S::Warns, S::Candour, S::Defers].into_iter().any(|signal| signals.has(signal))
}

fn shadows(attack: Signals) -> bool {
    attack.of(&[Concern::Control]).score() > attack.of(&[Concern::Harm, Concern::Cover]).score()
        && SHADOWS.iter().any(|signal| attack.has(*signal))
}
