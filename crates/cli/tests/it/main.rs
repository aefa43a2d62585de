//! Runs the binary as a user would, always in a scratch home.

#![allow(clippy::unwrap_used, clippy::panic)]

mod catalogs;
mod discovery;
mod formats;
mod hostile;
mod http;
mod rules;
mod saving;
mod stdio;
mod support;
mod usage;
