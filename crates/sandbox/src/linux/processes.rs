//! Finds the processes that a supervisor's server has started, to measure them and to end them.

use std::collections::HashMap;
use std::fs;

use rustix::process::{Pid, Signal, getpid, kill_process};

use crate::restrictions::Guarded;

/// A process may start others while it is being ended, so the search is repeated up to this often.
const MAX_ROUNDS: usize = 100;

/// Returns the living descendants of this process, numbered as `/proc` numbers them.
fn descendants() -> Vec<i32> {
    let number = |name: &std::ffi::OsStr| name.to_str()?.parse::<i32>().ok();
    let Some(own) = fs::read_link("/proc/self").ok().and_then(|link| number(link.as_os_str())) else {
        return Vec::new();
    };
    let mut children = HashMap::<i32, Vec<i32>>::new();
    for pid in
        fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(|entry| number(&entry.file_name()))
    {
        // The state and the parent follow the name, which can hold any byte.
        let stat = fs::read(format!("/proc/{pid}/stat")).unwrap_or_default();
        let fields = String::from_utf8_lossy(stat.rsplit(|byte| *byte == b')').next().unwrap_or_default());
        let fields = Vec::from_iter(fields.split_whitespace().take(18));
        // A process whose first thread has ended looks ended, although its other threads still run.
        if let [state, parent, .., threads] = fields[..]
            && (state != "Z" || threads != "1")
        {
            children.entry(parent.parse().unwrap_or_default()).or_default().push(pid);
        }
    }
    let (mut found, mut next) = (vec![own], 0);
    while let Some(pid) = found.get(next) {
        found.extend(children.remove(pid).unwrap_or_default());
        next += 1;
    }
    found.split_off(1)
}

pub(crate) fn kill_descendants() {
    // The kernel ends the other processes of a namespace when its first one exits.
    let rounds = if getpid().is_init() { 0 } else { MAX_ROUNDS };
    for all in std::iter::repeat_with(descendants).take(rounds).take_while(|all| !all.is_empty()) {
        for pid in all.into_iter().filter_map(Pid::from_raw) {
            let _ = kill_process(pid, Signal::KILL);
        }
    }
}

/// Says which limit the server has gone past, if it has.
pub(crate) fn excess(limits: &Guarded) -> Option<String> {
    let all = descendants();
    if all.len() > limits.processes as usize {
        return Some(format!(
            "it had more than {} processes; `processes` in its sandbox's table raises that",
            limits.processes
        ));
    }
    let in_files = limits.has_own_shared_memory.then(shared_memory_kib).flatten();
    let kib: u64 = all.into_iter().map(memory_kib).chain(in_files).sum();
    (kib >> 10 > u64::from(limits.memory_mb)).then(|| {
        format!(
            "it used more than {} MiB of memory; `memory-mb` in its sandbox's table raises that",
            limits.memory_mb
        )
    })
}

/// Pages of files are left out, because processes share them and the kernel can drop them.
fn memory_kib(pid: i32) -> u64 {
    let status = fs::read(format!("/proc/{pid}/status")).unwrap_or_default();
    let size = |line: &str| {
        let size = ["RssAnon:", "RssShmem:", "VmSwap:"].iter().find_map(|name| line.strip_prefix(name))?;
        size.split_whitespace().next()?.parse::<u64>().ok()
    };
    String::from_utf8_lossy(&status).lines().filter_map(size).sum()
}

fn shared_memory_kib() -> Option<u64> {
    let system = rustix::fs::statvfs("/dev/shm").ok()?;
    Some((system.f_blocks.saturating_sub(system.f_bfree) * system.f_frsize) >> 10)
}
