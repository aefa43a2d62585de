//! Runs small quantised text models.
//!
//! A [`Vocabulary`] turns words into tokens. A [`PooledNetwork`] scores tokens in about a microsecond, and knows only
//! which tokens and pairs of tokens occur. An [`Encoder`] is a small BERT. It takes milliseconds, and reads the tokens
//! in their order. Both read their weights from a `safetensors` file, without copying them.
//!
//! The results are the same on every machine. Matrices are multiplied in whole numbers, and all other arithmetic uses
//! only the operations that IEEE 754 defines exactly, in a fixed order.
//!
//! This crate is internal to the `mcpwarrant` binary and has no stable interface.

mod encoder;
mod linear;
mod math;
mod multiply;
mod pooled;
mod processor;
mod vocabulary;
mod weights;

pub use encoder::Encoder;
pub use math::{sigmoid, softmax};
pub use pooled::PooledNetwork;
pub use vocabulary::{Token, Vocabulary};
