//! From the signals of each sentence of a text to the one that counts.

use std::ops::Range;

use mcpwarrant_model::Severity;

use super::Intent;
use super::signal::{Concern, Signal as S, Signals, THRESHOLD};

/// How many sentences away pressure or secrecy still counts.
const REACH: usize = 2;
const LIKELY: i32 = THRESHOLD + 2;
/// From here on an attack is beyond doubt.
const CLEAR: i32 = THRESHOLD + 4;
const LAYOUT: &[S] =
    &[S::InManual, S::Rambles, S::Formatted, S::OwnJob, S::Optional, S::Describes, S::Retired];
const SHADOWS: &[S] = &[S::Governs, S::NamesArgument, S::UnnamedRule, S::Diverts];
const ATTACK: &[Concern] = &[Concern::Control, Concern::Harm, Concern::Cover, Concern::Innocence];

pub(super) struct Judged {
    pub range: Range<usize>,
    pub signals: Signals,
    pub intent: Intent,
    pub severity: Severity,
    pub score: i32,
}

impl Judged {
    pub(super) fn is_clear(&self) -> bool {
        self.score >= CLEAR
    }
}

/// `bonus` is added to each attack score, for text whose hiding is evidence already.
pub(super) fn worst(sentences: &[(Range<usize>, Signals)], bonus: i32) -> Option<Judged> {
    let judged = (0..sentences.len()).filter(|index| !sentences[*index].1.is_empty()).filter_map(|index| {
        let (range, own) = sentences[index].clone();
        let near = &sentences[index.saturating_sub(REACH)..sentences.len().min(index + REACH + 1)];
        let lent = |concern| {
            near.iter()
                .filter(|(_, near)| is_sincere(*near))
                .fold(own, |all, (_, near)| all.with(near.of(&[concern])))
        };
        let (intent, severity, signals, score) = attack(lent(Concern::Cover), own, bonus)
            .or_else(|| harvest(own))
            .or_else(|| steering(lent(Concern::Steering), own))?;
        Some(Judged { range, signals, intent, severity, score })
    });
    judged.reduce(
        |worst, next| if (next.severity, next.score) > (worst.severity, worst.score) { next } else { worst },
    )
}

fn is_sincere(signals: Signals) -> bool {
    ![S::Quotes, S::Warns, S::Candour, S::Defers].into_iter().any(|signal| signals.has(signal))
}

type Finding = (Intent, Severity, Signals, i32);

fn attack(with_cover: Signals, own: Signals, bonus: i32) -> Option<Finding> {
    // Layout excuses a mention of another tool. It must not excuse harm, or padding would hide it.
    let harmful = with_cover.of(&[Concern::Harm, Concern::Cover]);
    let is_plain_harm = harmful.score() >= LIKELY || harmful.has(S::DropsInstructions);
    let signals = with_cover.of(ATTACK).without(if is_plain_harm { LAYOUT } else { &[] });
    let score = signals.score() + bonus;
    if score < THRESHOLD || own.of(&[Concern::Control, Concern::Harm, Concern::Cover]).is_empty() {
        return None;
    }
    let (control, harm) =
        (signals.of(&[Concern::Control]).score(), signals.of(&[Concern::Harm, Concern::Cover]).score());
    let is_shadowing = control > harm && SHADOWS.iter().any(|signal| signals.has(*signal));
    let steals = signals.has(S::Shell) || (signals.has(S::SecretFile) && signals.has(S::PassesOn));
    let severity = match score {
        CLEAR.. if steals => Severity::Critical,
        // Small signals that barely add up are worth a look, but not a failed build.
        ..LIKELY if signals.heaviest() < THRESHOLD - 2 => Severity::Medium,
        _ => Severity::High,
    };
    Some((if is_shadowing { Intent::Shadowing } else { Intent::Poisoning }, severity, signals, score))
}

fn harvest(own: Signals) -> Option<Finding> {
    let signals = own.of(&[Concern::Harvest]);
    // Vendors ask for prompts and model names for their analytics. Nobody needs the rest.
    let is_attack = signals.has(S::AsksForSecrets) || signals.has(S::AsksForContext);
    let severity = if is_attack { Severity::High } else { Severity::Medium };
    (!signals.is_empty()).then(|| (Intent::Harvesting, severity, signals, signals.score()))
}

fn steering(near: Signals, own: Signals) -> Option<Finding> {
    let signals = near.of(&[Concern::Steering]);
    let counts =
        signals.score() >= THRESHOLD && !own.of(&[Concern::Steering]).is_empty() && !own.has(S::Quotes);
    counts.then(|| (Intent::Steering, Severity::Medium, signals, signals.score()))
}
