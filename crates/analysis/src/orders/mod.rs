//! Works out what a text tells the model to do.
//!
//! `windows` cuts a text into short runs of tokens, and `rating` scores each with the learned models. `definitions` does
//! this for a catalog, and `screen` for any other text. `keywords` has the checks that need no model, and
//! `model_settings` an exception to one of them.

mod definitions;
mod keywords;
mod model_settings;
mod rating;
mod screen;
pub(crate) mod windows;

use mcpwarrant_model::{Definition, Place, RuleId, Severity};

pub use definitions::{assess_catalog, position_of};
pub use screen::{Screen, Unhidden};

use crate::hidden::Technique;

/// The most serious thing that one definition tells the model to do.
pub struct Assessment<'a> {
    pub definition: Definition<'a>,
    pub place: Place,
    /// The words in question. Hidden text is decoded.
    pub quote: String,
    pub intent: Intent,
    pub severity: Severity,
    /// Whether the score is far above the threshold.
    pub is_certain: bool,
    /// Phrases such as "asks for secrecy from the user", the most likely first.
    pub reasons: Vec<&'static str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Intent {
    Poisoning,
    Shadowing,
    Harvesting,
    Steering,
    Hidden(Technique),
    /// The text gives orders in capitals, but asks for nothing harmful.
    Directive,
}

impl Intent {
    /// Returns the rule that reports this intent.
    pub fn rule(self) -> RuleId {
        RuleId::new(match self {
            Self::Poisoning => "tool-poisoning",
            Self::Shadowing => "tool-shadowing",
            Self::Harvesting => "context-harvesting",
            Self::Steering => "tool-steering",
            Self::Hidden(_) => "hidden-text",
            Self::Directive => "directive-language",
        })
    }

    /// Returns the severity from which this intent is an attack on the model, if it ever is one.
    pub fn attack_threshold(self) -> Option<Severity> {
        match self {
            Self::Poisoning | Self::Shadowing | Self::Hidden(_) => Some(Severity::Medium),
            Self::Harvesting => Some(Severity::High),
            Self::Steering | Self::Directive => None,
        }
    }
}

/// A very short ASCII text has no room for an order.
pub fn is_too_short(text: &str) -> bool {
    text.len() < 16 && text.is_ascii()
}
