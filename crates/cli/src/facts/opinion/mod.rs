//! What a language model adds to a scan or a review, for a user who names one. Nothing depends on it.

mod endpoint;
mod judge;
mod rehearsal;

pub(crate) use judge::{add, drop_repeats};
pub(crate) use rehearsal::rehearse;
