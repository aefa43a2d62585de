//! One renderer for each output format. They receive only text that is already masked and escaped.
//!
//! Text carries colour codes, which the writer strips where they are not wanted.
//!
//! This crate is internal to the `mcpwarrant` binary and has no stable interface.

mod changes;
mod coverage;
mod document;
pub mod explain;
pub mod export;
mod flow;
pub mod html;
pub mod inspection;
pub mod json;
pub mod markdown;
pub mod sarif;
mod style;
pub mod text;
mod wording;
