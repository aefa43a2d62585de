//! Finds secrets in text, and keeps them out of all output.
//!
//! [`secret`] searches a text for keys and passwords. [`reference`] recognises what only stands for a value, such as
//! `${TOKEN}`. A [`Redactor`] masks secrets and escapes control characters, and is the only way to make a [`SafeText`].
//!
//! This crate is internal to the `mcpwarrant` binary and has no stable interface.

mod confidence;
mod redactor;
pub mod reference;
pub mod secret;

pub use confidence::Confidence;
pub use redactor::{MASK, Redactor, SafeText};
