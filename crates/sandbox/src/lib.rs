//! Starts a process confined, and says what it tried.
//!
//! A [`Cell`] has a scratch home with `decoys` and a `proxy`. It turns a command into one that starts our own
//! binary as a `helper`, inside the `backend`'s walls, which then becomes the server. `view` says what it may read.
//!
//! This crate is internal to the `mcpwarrant` binary and has no stable interface.

// Windows has no backend, so nothing there runs as a helper.
#![cfg_attr(not(unix), allow(dead_code, unused_imports, unused_variables))]

mod backend;
mod bubblewrap;
mod cell;
pub mod confine;
mod decoys;
mod helper;
pub mod installed;
#[cfg(target_os = "linux")]
mod linux;
mod proxy;
pub mod registries;
mod seatbelt;
mod upstream;
mod view;

pub use backend::Backend;
pub use cell::{Cell, Purpose, Scratch, Terms};
pub use helper::{REACHED, run_if_helper};
pub use proxy::HostPattern;
pub use upstream::Upstream;
pub use view::View;
