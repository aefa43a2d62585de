//! Renders a report in each output format. The renderers receive only text that is already masked and escaped.
//!
//! The text format contains colour codes. The caller's writer strips them where they are not wanted.
//!
//! This crate is internal to the `mcpwarrant` binary and has no stable interface.

mod blocks;
mod changes;
mod coverage;
pub mod explain;
pub mod export;
mod flow;
pub mod html;
pub mod inspection;
pub mod json;
pub mod markdown;
mod phrases;
pub mod sarif;
mod style;
pub mod text;
mod wording;
