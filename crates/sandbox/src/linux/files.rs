//! Landlock: which files, sockets and processes are within reach.

use std::path::Path;

use landlock::{
    ABI, Access, AccessFs, AccessNet, LandlockStatus, NetPort, Ruleset, RulesetAttr, RulesetCreatedAttr,
    RulesetError, RulesetStatus, Scope, path_beneath_rules,
};

use crate::helper::Orders;

const NEWEST: ABI = ABI::V9;
const DEVICES: [&str; 4] = ["/dev/null", "/dev/zero", "/dev/random", "/dev/urandom"];
/// What runtimes ask about the machine, and nothing of other processes.
const FACTS: [&str; 9] = [
    "/proc/self",
    "/proc/cpuinfo",
    "/proc/loadavg",
    "/proc/meminfo",
    "/proc/stat",
    "/proc/uptime",
    "/proc/version",
    "/sys/fs/cgroup",
    "/sys/kernel/mm",
];

pub(super) fn restrict(orders: &Orders) -> Result<u8, RulesetError> {
    let (all, read) = (AccessFs::from_all(NEWEST), AccessFs::from_read(NEWEST));
    let mut ruleset = Ruleset::default().handle_access(all)?.scope(Scope::from_all(NEWEST))?;
    let port = orders.port.filter(|_| orders.socket.is_none());
    if port.is_some() {
        ruleset = ruleset.handle_access(AccessNet::from_all(NEWEST))?;
    }
    // Inside bubblewrap the mounts decide, and this only closes the sockets in folders that are shown.
    let (readable, writable): (&[&str], &[&str]) = match orders.is_in_bubblewrap {
        true => (&["/"], &["/tmp", "/dev", "/proc", "/var/run/nscd"]),
        false => (&FACTS, &DEVICES),
    };
    let paths = |own: &[&str], given: &[std::path::PathBuf]| {
        own.iter().map(|path| Path::new(path).to_owned()).chain(given.iter().cloned()).collect::<Vec<_>>()
    };
    let status = ruleset
        .create()?
        .add_rules(path_beneath_rules(paths(readable, &orders.readable), read))?
        .add_rules(path_beneath_rules(paths(writable, &orders.writable), all))?
        .add_rules(
            port.into_iter()
                .chain(port.and(orders.opened))
                .map(|port| Ok::<_, RulesetError>(NetPort::new(port, AccessNet::ConnectTcp))),
        )?
        .restrict_self()?;
    Ok(match status.landlock {
        LandlockStatus::Available { effective_abi, .. } if status.ruleset != RulesetStatus::NotEnforced => {
            effective_abi as u8
        }
        _ => 0,
    })
}
