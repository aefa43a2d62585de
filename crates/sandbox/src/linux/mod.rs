//! Applies the restrictions that Linux lets an unprivileged process put on itself.

mod files;
mod network;
mod syscalls;
mod watch;

use std::io;

pub(crate) use network::{enter_network_namespace, relay};
use rustix::thread::{CapabilitySet, CapabilitySets};
pub(crate) use watch::ReadWatch;

use crate::restrictions::Restrictions;

/// Restricts this process. Returns the version of Landlock, or 0 if it is unavailable inside bubblewrap.
pub(crate) fn restrict(restrictions: &Restrictions) -> io::Result<u8> {
    // With `no_new_privs` set, not even root can regain its capabilities.
    rustix::thread::set_no_new_privs(true)?;
    let none = CapabilitySet::empty();
    let sets = CapabilitySets { effective: none, permitted: none, inheritable: none };
    rustix::thread::set_capabilities(None, sets)?;
    let version = files::restrict(restrictions).map_err(io::Error::other)?;
    if version == 0 && !restrictions.is_in_bubblewrap {
        return Err(io::Error::other("Landlock did not take effect"));
    }
    syscalls::restrict(restrictions, version).map_err(io::Error::other)?;
    Ok(version)
}
