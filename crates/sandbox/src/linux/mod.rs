//! Applies the restrictions that Linux lets an unprivileged process put on itself.

mod files;
mod mounts;
mod names;
mod network;
mod processes;
mod syscalls;
mod watch;

use std::io;
use std::sync::Arc;

use nix::sched::{CloneFlags, unshare};
pub(crate) use processes::{excess, kill_descendants};
use rustix::process::{Resource, Rlimit, Signal, getpid};
use rustix::thread::{CapabilitySet, CapabilitySets};
pub(crate) use watch::ReadWatch;

use crate::control::{Answer, Order};
use crate::restrictions::Restrictions;

/// The kernel's own limit counts threads, so it only backs up the supervisor's count of processes.
const THREADS_PER_PROCESS: u64 = 16;

/// Restricts this process. Returns the version of Landlock, or 0 if it is unavailable inside bubblewrap.
pub(crate) fn restrict(restrictions: &Restrictions) -> io::Result<u8> {
    // With `no_new_privs` set, not even root can regain its capabilities.
    rustix::thread::set_no_new_privs(true)?;
    let none = CapabilitySet::empty();
    let sets = CapabilitySets { effective: none, permitted: none, inheritable: none };
    rustix::thread::set_capabilities(None, sets)?;
    // Without a user namespace, the kernel would count all of the user's threads.
    if let Some(guarded) = restrictions.guarded.as_ref().filter(|_| restrictions.has_own_mounts()) {
        let own = u64::from(guarded.processes) * THREADS_PER_PROCESS;
        let most =
            Some(rustix::process::getrlimit(Resource::Nproc).maximum.map_or(own, |most| most.min(own)));
        rustix::process::setrlimit(Resource::Nproc, Rlimit { current: most, maximum: most })?;
    }
    let version = files::restrict(restrictions).map_err(io::Error::other)?;
    if version == 0 && !restrictions.is_in_bubblewrap {
        return Err(io::Error::other("Landlock did not take effect"));
    }
    syscalls::restrict(restrictions, version).map_err(io::Error::other)?;
    Ok(version)
}

/// Enters new namespaces, with only loopback for a network. With `for_child`, they are meant for the next child, which
/// becomes the first process of a namespace of processes.
pub(crate) fn enter_namespaces(for_child: bool) -> io::Result<()> {
    let (user, group) = (rustix::process::geteuid().as_raw(), rustix::process::getegid().as_raw());
    let kinds = CloneFlags::CLONE_NEWUSER
        | CloneFlags::CLONE_NEWNS
        | CloneFlags::CLONE_NEWNET
        | CloneFlags::CLONE_NEWIPC;
    unshare(if for_child { kinds | CloneFlags::CLONE_NEWPID } else { kinds })?;
    std::fs::write("/proc/self/setgroups", "deny")?;
    std::fs::write("/proc/self/uid_map", format!("{user} {user} 1"))?;
    std::fs::write("/proc/self/gid_map", format!("{group} {group} 1"))?;
    network::enable_loopback()?;
    if for_child {
        // A program that is executed keeps only its ambient capabilities.
        let needed = [
            CapabilitySet::SYS_ADMIN,
            CapabilitySet::NET_ADMIN,
            CapabilitySet::NET_RAW,
            CapabilitySet::NET_BIND_SERVICE,
        ];
        let own = rustix::thread::capabilities(None)?;
        rustix::thread::set_capabilities(
            None,
            CapabilitySets { inheritable: needed.into_iter().collect(), ..own },
        )?;
        needed
            .into_iter()
            .try_for_each(|one| rustix::thread::configure_capability_in_ambient_set(one, true))?;
    }
    Ok(())
}

/// What a supervisor keeps running in the namespaces of its sandbox, as far as it has any.
pub(crate) struct Namespaces {
    relay: Option<Arc<network::Relay>>,
    overrides: Option<Arc<mounts::Overrides>>,
}

impl Namespaces {
    /// It must be called before this process starts a thread.
    pub(crate) fn set_up(restrictions: &Restrictions) -> io::Result<Self> {
        match (restrictions.is_in_bubblewrap, restrictions.makes_namespaces) {
            (true, true) => enter_namespaces(false)?,
            (false, true) => mounts::mount_own_folders()?,
            (_, false) => rustix::process::set_child_subreaper(Some(getpid()))?,
        }
        // All processes of a namespace end with its first one. Otherwise we must live to end them.
        if getpid().is_init() {
            rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?;
        }
        let guarded = restrictions.guarded.as_ref().filter(|_| restrictions.makes_namespaces);
        Ok(Self {
            overrides: guarded.map(mounts::Overrides::keep).transpose()?,
            relay: network::Relay::start(restrictions, guarded.is_some())?,
        })
    }

    pub(crate) fn follow(&self, order: &Order) -> Answer {
        self.overrides.iter().for_each(|overrides| overrides.add(&order.overrides));
        let Some(relay) = &self.relay else { return Answer::new() };
        relay.open(&order.ports);
        relay.take_refused()
    }
}
