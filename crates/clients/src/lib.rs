//! Finds and reads MCP client configs and saved catalogs. Nothing here starts or contacts a server.
//!
//! A [`Loader`] fills a [`Setup`](mcpwarrant_model::Setup). It finds files (`discover`, `plugins`),
//! parses each (`document`), tells whose it is (`locations`, `clients`),
//! finds its entries (`layout`, `manifests`), reads each
//! (`entry`, `launch`, `leaks`) and applies the settings around them (`settings`, `approvals`). To connect,
//! [`resolve`] expands an entry's references as its client would.
//!
//! This crate is internal to the `mcpwarrant` binary and has no stable interface.

mod admission;
mod approvals;
mod catalog;
mod clients;
mod direct;
mod discover;
mod edit;
mod entry;
mod files;
mod habits;
mod host;
mod launch;
mod layout;
mod leaks;
mod linked;
mod loader;
mod locals;
mod locations;
mod manifests;
mod pattern;
mod plugins;
mod quirks;
mod resolve;
pub mod secret_store;
mod settings;
mod wrapping;

pub use admission::Admission;
pub use catalog::{attach_listing, read_listing};
pub use direct::Direct;
pub use edit::{
    Edit, Editor, Splices, UNSURE, Unwrapped, has_own_credential, keeping_line_ends, replace, spliced,
    would_expand,
};
pub use files::{
    are_reads_confined, confine_reads, is_readable, open, read_any, read_regular, require_regular,
};
pub use habits::Habits;
pub use host::{Host, leads_into, real_path};
pub use launch::{Assigned, Download, Environment, Launcher, downloads};
pub use loader::Loader;
pub use locals::{folders, local_program, started_with};
pub use resolve::{Resolved, Start, expand_folders, is_passed_on, resolve, resolve_as_client};
