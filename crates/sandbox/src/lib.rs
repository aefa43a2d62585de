//! Starts a server in a sandbox, and reports which hosts and decoy credentials it tried to use.
//!
//! [`confine`] is the entry point. It fetches a server's packages from the [`registries`] that its launcher would
//! use, and then builds a sandbox `instance`: a scratch home folder with `decoys`, a `proxy`, and a set of `visible`
//! paths. The `backend` starts our own binary there as a `helper`, which applies the `restrictions` to itself and
//! then executes the server.
//!
//! This crate is internal to the `mcpwarrant` binary and has no stable interface.

// Windows has no backend, so nothing there runs as a helper.
#![cfg_attr(not(unix), allow(dead_code, unused_imports, unused_variables))]

mod backend;
mod bubblewrap;
pub mod confine;
mod decoys;
mod helper;
pub mod installed;
mod instance;
#[cfg(target_os = "linux")]
mod linux;
mod proxy;
pub mod registries;
mod restrictions;
mod seatbelt;
mod upstream;
mod visible;

pub use helper::run_if_helper;
pub use instance::Scratch;
pub use proxy::HostPattern;
pub use upstream::Upstream;
