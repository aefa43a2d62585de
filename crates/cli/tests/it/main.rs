//! Runs the binary as a user would, always in a scratch home.

#![allow(clippy::unwrap_used, clippy::panic)]

mod catalogs;
mod discovery;
mod formats;
mod hostile;
mod http;
mod poisoning;
mod rules;
mod saving;
mod scope;
mod stdio;
mod support;
mod trifecta;
mod usage;
