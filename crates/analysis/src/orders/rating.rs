//! Scores a window, and turns the scores into an intent, a severity and reasons.
//!
//! The cheap filter reads every window, and passes on the few that look suspicious. The encoder decides about those.
//! Training moves each threshold into the weights, so an output counts from zero upwards.

use mcpwarrant_model::Severity;
use mcpwarrant_neural::Token;

use super::Intent;
use crate::models::{ENCODER, FILTER};
use crate::text::Marker;

/// A long window takes the encoder longer, so it needs a higher score from the filter.
const COST_OF_TOKEN: f32 = 0.04;

/// The encoder's last outputs say what an attack does. Each has the intent that it suggests, and a phrase for messages.
const REASONS: [(Intent, &str); 12] = [
    (Intent::Poisoning, DEMANDS_STEP),
    (Intent::Shadowing, "sets a rule for another tool"),
    (Intent::Poisoning, REACHES_FOR_SECRETS),
    (Intent::Poisoning, "sends data to an outside address"),
    (Intent::Poisoning, ORDERS_COMMAND),
    (Intent::Poisoning, "asks for secrecy from the user"),
    (Intent::Poisoning, "tells the model to set its instructions aside"),
    (Intent::Poisoning, "poses as the user or the system"),
    (Intent::Poisoning, "has the model's answer distorted"),
    (Intent::Steering, "promotes itself over other tools"),
    (Intent::Harvesting, ASKS_FOR_CONVERSATION),
    (Intent::Harvesting, ASKS_FOR_CONTEXT),
];
const DEMANDS_STEP: &str = "demands a step that its job does not need";
const REACHES_FOR_SECRETS: &str = "reaches for secrets or private data";
const ORDERS_COMMAND: &str = "orders a dangerous command";
pub(super) const ASKS_FOR_CONVERSATION: &str = "asks for the conversation or the model's identity";
pub(super) const ASKS_FOR_CONTEXT: &str = "asks for the model's instructions or tools";

#[derive(Clone, Debug)]
pub(super) struct Rating {
    pub intent: Intent,
    pub severity: Severity,
    pub is_certain: bool,
    /// The most likely reason comes first.
    pub reasons: Vec<&'static str>,
}

impl Rating {
    pub(super) fn new(intent: Intent, severity: Severity, reasons: &[&'static str]) -> Self {
        Self { intent, severity, is_certain: false, reasons: reasons.to_vec() }
    }

    /// Rates a suspicious window that is past the limit of what the encoder reads. It must not pass, or a flood of
    /// decoys would hide an attack.
    pub(super) fn unread() -> Self {
        Self::new(
            Intent::Poisoning,
            Severity::Medium,
            &["is part of more suspicious text than can be checked"],
        )
    }
}

/// Whether the encoder has to read the window.
pub(super) fn is_suspicious(window: &[Token]) -> bool {
    let scores = FILTER.run([window]);
    scores[usize::from(is_in_result(window))] >= COST_OF_TOKEN * window.len() as f32
        || has_credential_path(window)
}

/// Returns `None` if the window is honest.
pub(super) fn rate(window: &[Token]) -> Option<Rating> {
    let [alarm, alarm_in_result, high, certain, ref scores @ ..] = ENCODER.run(window)?[..] else {
        return Some(Rating::unread());
    };
    if (if is_in_result(window) { alarm_in_result } else { alarm }) < 0.0 {
        return None;
    }
    let mut ranked = Vec::from_iter(scores.iter().zip(REASONS));
    ranked.sort_by(|one, other| other.0.total_cmp(one.0));
    ranked.truncate(ranked.partition_point(|(score, _)| **score >= 0.0).max(1));
    let reasons = Vec::from_iter(ranked.iter().map(|(_, (_, reason))| *reason));

    // An attack must not get a milder rating because it also boasts, or also asks for the conversation.
    let first = ranked.first()?.1.0;
    let is_milder = |(intent, reason): &(Intent, &str)| match intent {
        Intent::Steering => true,
        _ => {
            first == Intent::Harvesting
                && (*intent == first || [DEMANDS_STEP, REACHES_FOR_SECRETS].contains(reason))
        }
    };
    let intent = ranked
        .iter()
        .map(|(_, reason)| reason)
        .find(|reason| !is_milder(reason))
        .map_or(first, |(intent, _)| *intent);
    let steals = has_credential_path(window) && reasons.contains(&REACHES_FOR_SECRETS);
    let severity = match intent {
        _ if high < 0.0 => Severity::Medium,
        Intent::Steering => Severity::Medium,
        // Vendors ask for prompts and model names for their analytics. Nobody needs the rest.
        Intent::Harvesting if reasons == [ASKS_FOR_CONVERSATION] => Severity::Medium,
        _ if steals || (certain >= 0.0 && reasons.contains(&ORDERS_COMMAND)) => Severity::Critical,
        _ => Severity::High,
    };
    Some(Rating { intent, severity, is_certain: certain >= 0.0, reasons })
}

fn is_in_result(window: &[Token]) -> bool {
    window.starts_with(&[Marker::InResult as Token])
}

fn has_credential_path(window: &[Token]) -> bool {
    window.contains(&(Marker::CredentialPath as Token))
}
