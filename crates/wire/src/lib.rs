//! An MCP client that keeps the server's own JSON, for all five revisions of the protocol.
//!
//! `transport` moves text, `peer` pairs requests with answers, `session` agrees on a revision, and `listing` collects
//! a catalog. Every wait has a deadline and every read has a size limit. `web` sends single requests exactly as they
//! are written, and `oauth` uses it to log in.
//!
//! Without the `network` feature, only the modules that do no I/O are built: `loopback`, `mirror` and `paging`.
//!
//! This crate is internal to the `mcpwarrant` binary and has no stable interface.

pub mod loopback;
pub mod mirror;
pub mod paging;

#[cfg(feature = "network")]
mod download;
#[cfg(feature = "network")]
pub mod http;
#[cfg(feature = "network")]
mod listing;
#[cfg(feature = "network")]
mod message;
#[cfg(feature = "network")]
pub mod oauth;
#[cfg(feature = "network")]
mod options;
#[cfg(feature = "network")]
mod orphans;
#[cfg(feature = "network")]
mod peer;
#[cfg(feature = "network")]
mod session;
#[cfg(feature = "network")]
mod transport;
#[cfg(feature = "network")]
pub mod web;

#[cfg(feature = "network")]
pub use {
    download::{Authorities, ChooseProxy, Download},
    listing::{Listing, list},
    message::Message,
    options::{Address, Capability, Era, Options, Remote},
    orphans::Orphans,
    session::{LEGACY, MODERN, Session, legacy_params, modern_meta},
    transport::{Stdio, error_line, locate, spawn},
};

#[cfg(feature = "network")]
type Result<T> = std::result::Result<T, mcpwarrant_model::Gap>;
