//! Finds and reads MCP client configs and saved catalogs. Nothing here starts or contacts a server.
//!
//! A [`Loader`] fills a [`Setup`](mcpwarrant_model::Setup). It finds files (`discover`), decides which client each
//! belongs to (`locations`), finds the entries in it (`layout`) and reads each entry (`entry`, `launch`, `leaks`).
//! Everything that is particular to one client is in that client's [`ClientProfile`], which has its own file in `known`.
//! `extensions` finds the skills, hooks and plugins of each client, and reads what their settings declare.
//! [`resolve`] expands an entry's references as its client would, and an [`Editor`] changes entries in place.
//!
//! This crate is internal to the `mcpwarrant` binary and has no stable interface.

mod admission;
mod catalog;
mod discover;
mod edit;
mod entry;
mod extensions;
mod files;
mod hooks;
mod host;
mod known;
mod launch;
mod layout;
mod leaks;
mod loader;
mod loader_api;
mod local_values;
mod locations;
mod pattern;
mod plugins;
mod problems;
mod profile;
mod resolve;
mod search;
pub mod secret_store;
mod settings;
mod start_behavior;
mod wrapping;

pub use admission::AllowLists;
pub use catalog::{attach_listing, read_listing};
pub use edit::{
    CANNOT_EDIT, Edit, Editor, Splices, Unwrapped, has_own_credential, keeping_line_ends, replace, spliced,
    would_expand,
};
pub use extensions::{declared, declared_in_text};
pub use files::{
    are_reads_confined, confine_reads, is_readable, link_to_outside, open, read_any, read_regular,
    require_regular,
};
pub use hooks::{HookSetup, with_hooks};
pub use host::{Host, real_path, resolves_inside};
pub use known::{client_with_id, profile};
pub use launch::{Assigned, Download, Environment, Launcher, downloads, holds_credentials};
pub use leaks::{conceal, secrets_in};
pub use loader::{Direct, Loader};
pub use local_values::{folders, local_program, started_with};
pub use locations::{client_file_names, controls_agent, is_editor_settings};
pub use profile::ClientProfile;
pub use resolve::{Resolved, Start, expand_folders, is_passed_on, resolve, resolve_as_client};
pub use start_behavior::StartBehavior;
