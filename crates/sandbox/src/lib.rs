//! Starts a server in a sandbox, and reports which hosts and decoy credentials it tried to use.
//!
//! [`confine`] is the entry point. It fetches a server's packages from the [`registries`] that its launcher would
//! use, and then builds a sandbox `instance`: a scratch home folder with `decoys`, a `proxy`, and a set of `visible`
//! paths. The `backend` starts our own binary there as a `helper`, which applies the `restrictions` to itself and
//! then executes the server. A `supervisor` may stay beside it. [`guarded`] builds such a sandbox for a server that a
//! guard runs, from the profile in the policy.
//!
//! This crate is internal to the `mcpwarrant` binary and has no stable interface.

// Windows has no backend, so nothing there runs as a helper.
#![cfg_attr(not(unix), allow(dead_code, unused_imports, unused_variables))]

mod backend;
mod bubblewrap;
pub mod confine;
mod control;
mod decoys;
pub mod guarded;
mod helper;
pub mod installed;
mod instance;
#[cfg(target_os = "linux")]
mod linux;
mod proxy;
pub mod registries;
mod restrictions;
mod scratch;
mod seatbelt;
#[cfg(unix)]
mod supervisor;
mod upstream;
mod visible;

pub use backend::Backend;
pub use helper::run_if_helper;
pub use proxy::HostPattern;
pub use scratch::Scratch;
pub use upstream::Upstream;
pub use visible::is_readable_without_grant;
