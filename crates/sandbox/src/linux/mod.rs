//! The walls that Linux lets a process put up around itself.

mod files;
mod network;
mod syscalls;
mod watch;

use std::io;

pub(crate) use network::{leave_the_network, relay};
use rustix::thread::{CapabilitySet, CapabilitySets};
pub(crate) use watch::ReadWatch;

use crate::helper::Orders;

/// Returns the version of Landlock, which is 0 if bubblewrap has to do without it.
pub(crate) fn restrict(orders: &Orders) -> io::Result<u8> {
    // With no new privileges, not even root gets its capabilities back.
    rustix::thread::set_no_new_privs(true)?;
    let none = CapabilitySet::empty();
    rustix::thread::set_capabilities(
        None,
        CapabilitySets { effective: none, permitted: none, inheritable: none },
    )?;
    let version = files::restrict(orders).map_err(io::Error::other)?;
    if version == 0 && !orders.is_in_bubblewrap {
        return Err(io::Error::other("Landlock did not take effect"));
    }
    syscalls::restrict(orders, version).map_err(io::Error::other)?;
    Ok(version)
}
