//! Asks a language model for a second opinion, if the user names one. No other check depends on it.

mod endpoint;
mod judge;
mod rehearsal;

pub(crate) use judge::{add, drop_repeats};
pub(crate) use rehearsal::rehearse;
