//! Reads JSON, TOML, YAML and front matter into one kind of tree, and writes files safely.
//!
//! [`parse`] turns a text into a [`Node`]. Each node has the [`Span`] of the bytes that it came from, so a caller can
//! point at a value, or replace it and keep the layout around it. [`store`] writes a file whole or not at all.
//!
//! This crate is internal to the `mcpwarrant` binary and has no stable interface.

mod encoding;
mod json;
pub mod limits;
mod node;
mod parse;
mod parsed;
pub mod path;
mod position;
pub mod store;
pub mod text;
mod toml;
mod yaml;

pub use encoding::{decode, encode_like, text_of};
pub use node::{Member, Node, Span, Value};
pub use parse::{Error, Syntax, parse, parse_strict_json};
pub use parsed::{Deviation, Parsed};
pub use position::Position;
