//! Uses Landlock to limit the files, sockets and processes that a process can reach.

use std::path::Path;

use landlock::{
    ABI, Access, AccessFs, AccessNet, LandlockStatus, NetPort, Ruleset, RulesetAttr, RulesetCreatedAttr,
    RulesetError, RulesetStatus, Scope, path_beneath_rules,
};

use crate::restrictions::Restrictions;

const NEWEST: ABI = ABI::V9;
const DEVICES: [&str; 4] = ["/dev/null", "/dev/zero", "/dev/random", "/dev/urandom"];
const SHARED_MEMORY: &str = "/dev/shm";
/// Runtimes read these to learn about the machine. They reveal nothing about other processes.
const SYSTEM_INFO: [&str; 11] = [
    "/proc/filesystems",
    "/proc/sys/vm/overcommit_memory",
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

pub(super) fn restrict(restrictions: &Restrictions) -> Result<u8, RulesetError> {
    let (all, read) = (AccessFs::from_all(NEWEST), AccessFs::from_read(NEWEST));
    let mut ruleset = Ruleset::default().handle_access(all)?.scope(Scope::from_all(NEWEST))?;
    let port = restrictions.port.filter(|_| restrictions.socket.is_none());
    if port.is_some() {
        ruleset = ruleset.handle_access(AccessNet::from_all(NEWEST))?;
    }
    // Inside bubblewrap the mounts decide what is visible. Landlock only blocks the sockets in visible folders.
    let has_own_proc = restrictions.makes_namespaces
        && std::fs::read_link("/proc/self")
            .is_ok_and(|own| own == Path::new(&std::process::id().to_string()));
    let (readable, writable): (&[&str], Vec<&str>) = match restrictions.is_in_bubblewrap {
        true => (&["/"], vec!["/tmp", "/dev", "/proc", "/var/run/nscd"]),
        false => {
            let own = [("/proc", has_own_proc), (SHARED_MEMORY, restrictions.makes_namespaces)];
            (
                &SYSTEM_INFO,
                own.into_iter().filter_map(|(path, is_own)| is_own.then_some(path)).chain(DEVICES).collect(),
            )
        }
    };
    // Semaphores are files there. If it is the machine's own, its names cannot be listed.
    let for_semaphores = AccessFs::MakeReg
        | AccessFs::ReadFile
        | AccessFs::WriteFile
        | AccessFs::Truncate
        | AccessFs::RemoveFile;
    let listable = restrictions.guarded.iter().flat_map(|guarded| &guarded.listable);
    let paths = |own: &[&str], given: &[std::path::PathBuf]| {
        own.iter().map(|path| Path::new(path).to_owned()).chain(given.iter().cloned()).collect::<Vec<_>>()
    };
    let ports = port.into_iter().chain(restrictions.opened.iter().copied().filter(|_| port.is_some()));
    let status = ruleset
        .create()?
        .add_rules(path_beneath_rules(paths(readable, &restrictions.readable), read))?
        .add_rules(path_beneath_rules(paths(&writable, &restrictions.writable), all))?
        .add_rules(path_beneath_rules([SHARED_MEMORY], for_semaphores))?
        .add_rules(path_beneath_rules(listable, AccessFs::ReadDir))?
        .add_rules(ports.map(|port| Ok::<_, RulesetError>(NetPort::new(port, AccessNet::ConnectTcp))))?
        .restrict_self()?;
    Ok(match status.landlock {
        LandlockStatus::Available { effective_abi, .. } if status.ruleset != RulesetStatus::NotEnforced => {
            effective_abi as u8
        }
        _ => 0,
    })
}
