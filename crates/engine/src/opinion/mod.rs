//! What a language model adds to a scan or a review, for a user who names one. Nothing depends on it.

mod endpoint;
mod judge;
mod rehearsal;

pub(crate) use judge::{MODEL_OPINION, ask_judge, drop_repeats};
pub(crate) use rehearsal::rehearse;

/// A model behind an OpenAI-compatible endpoint.
#[derive(Clone, Debug)]
pub struct Model {
    pub url: url::Url,
    pub name: String,
    /// The variable that holds its key.
    pub token_variable: Option<String>,
}
