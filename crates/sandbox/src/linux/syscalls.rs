//! Uses seccomp to block the system calls that neither namespaces nor Landlock restrict.

use std::collections::BTreeMap;

use libc::{AF_INET, AF_INET6, AF_NETLINK, AF_UNIX, EACCES, MSG_FASTOPEN, SOCK_STREAM, c_long};
use seccompiler::{
    BpfProgram, Error, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};

use crate::restrictions::Restrictions;

/// The first versions of Landlock that can restrict TCP, and named Unix sockets.
const TCP: u8 = 4;
const NAMED_SOCKETS: u8 = 9;
const TYPE_BITS: u64 = 0xF;

/// These calls reach the kernel's keyrings, or can bypass this filter.
const ALWAYS_BLOCKED: &[c_long] = &[
    libc::SYS_add_key,
    libc::SYS_keyctl,
    libc::SYS_request_key,
    libc::SYS_io_uring_setup,
    libc::SYS_bpf,
    libc::SYS_perf_event_open,
];
/// Without namespaces, these calls can affect the user's other processes.
const CROSS_PROCESS: &[c_long] = &[
    libc::SYS_shmget,
    libc::SYS_shmat,
    libc::SYS_shmctl,
    libc::SYS_msgget,
    libc::SYS_msgsnd,
    libc::SYS_msgrcv,
    libc::SYS_msgctl,
    libc::SYS_semget,
    libc::SYS_semop,
    libc::SYS_semtimedop,
    libc::SYS_semctl,
    libc::SYS_mq_open,
    libc::SYS_mq_unlink,
    libc::SYS_setpriority,
    libc::SYS_ioprio_set,
];
/// These calls change a process. Each comes with the index of its pid argument, where 0 means the caller.
const ON_A_PROCESS: [(c_long, u8); 4] = [
    (libc::SYS_prlimit64, 0),
    (libc::SYS_sched_setaffinity, 0),
    (libc::SYS_sched_setscheduler, 0),
    (libc::SYS_sched_setattr, 0),
];
/// Landlock does not guard a file's mode, owner, times or attributes. The numbers are those of the newer `*at` calls.
const METADATA: &[c_long] = &[
    libc::SYS_fchmod,
    libc::SYS_fchmodat,
    libc::SYS_fchown,
    libc::SYS_fchownat,
    libc::SYS_setxattr,
    libc::SYS_lsetxattr,
    libc::SYS_fsetxattr,
    libc::SYS_removexattr,
    libc::SYS_lremovexattr,
    libc::SYS_fremovexattr,
    452,
    463,
    466,
    469,
];
#[cfg(target_arch = "x86_64")]
const OLDER_METADATA: &[c_long] = &[
    libc::SYS_chmod,
    libc::SYS_chown,
    libc::SYS_lchown,
    libc::SYS_utime,
    libc::SYS_utimes,
    libc::SYS_futimesat,
];
#[cfg(not(target_arch = "x86_64"))]
const OLDER_METADATA: &[c_long] = &[];

/// Maps each call to its rules. A call with no rules always matches.
type Calls = BTreeMap<c_long, Vec<SeccompRule>>;

pub(super) fn restrict(restrictions: &Restrictions, landlock: u8) -> Result<(), Error> {
    let always =
        |lists: &[&[c_long]]| lists.concat().into_iter().map(|call| (call, Vec::new())).collect::<Calls>();
    let mut refused =
        always(&[ALWAYS_BLOCKED, if restrictions.is_in_bubblewrap { &[] } else { CROSS_PROCESS }]);
    for (call, argument) in ON_A_PROCESS.into_iter().filter(|_| !restrictions.is_in_bubblewrap) {
        refused.insert(call, rules([vec![(argument, SeccompCmpOp::Ne, 0)]])?);
    }
    let has_own_network = restrictions.socket.is_some();
    let has_unix = restrictions.is_in_bubblewrap || landlock >= NAMED_SOCKETS;
    let has_tcp = has_own_network || (restrictions.port.is_some() && landlock >= TCP);

    let families =
        [(AF_UNIX, has_unix), (AF_INET, has_tcp), (AF_INET6, has_own_network), (AF_NETLINK, has_own_network)];
    let open = families.into_iter().filter(|(_, is_open)| *is_open);
    let other_family = open.map(|(family, _)| (0, SeccompCmpOp::Ne, family));
    let mut sockets = rules([other_family.chain([(0, SeccompCmpOp::Ge, 0)]).collect()])?;
    let other_types = || {
        (2..=10)
            .map(|kind| (1, SeccompCmpOp::MaskedEq(TYPE_BITS), kind))
            .filter(|(.., kind)| *kind != SOCK_STREAM)
    };
    if !has_own_network {
        // Landlock restricts only plain TCP connections, so block UDP, multipath TCP, Fast Open and listening here.
        let is_internet = (0, SeccompCmpOp::Eq, AF_INET);
        sockets.extend(rules(other_types().map(|kind| vec![is_internet.clone(), kind]))?);
        let is_not_protocol = |protocol| (2, SeccompCmpOp::Ne, protocol);
        sockets.extend(rules([vec![is_internet, is_not_protocol(0), is_not_protocol(libc::IPPROTO_TCP)]])?);
        for (call, flags) in [(libc::SYS_sendto, 3), (libc::SYS_sendmsg, 2), (libc::SYS_sendmmsg, 3)] {
            let is_fast_open = (flags, SeccompCmpOp::MaskedEq(MSG_FASTOPEN as u64), MSG_FASTOPEN);
            refused.insert(call, rules([vec![is_fast_open]])?);
        }
        refused.extend(has_tcp.then(|| (libc::SYS_listen, Vec::new())));
    }
    refused.insert(libc::SYS_socket, sockets);
    if !has_unix {
        // A socket of a datagram pair could still send to a named socket.
        refused.insert(libc::SYS_socketpair, rules(other_types().take(2).map(|kind| vec![kind]))?);
    }
    apply(refused, EACCES)?;
    // These calls report success and do nothing, because many servers set the mode or times of their own files.
    if !restrictions.is_in_bubblewrap {
        // npm considers its lock compromised if a file time that it has set does not read back.
        let times: &[c_long] = if restrictions.is_fetching { &[] } else { &[libc::SYS_utimensat] };
        apply(always(&[METADATA, OLDER_METADATA, times]), 0)?;
    }
    Ok(())
}

/// Each rule is a list of conditions on arguments, which must all hold.
fn rules(all: impl IntoIterator<Item = Vec<(u8, SeccompCmpOp, i32)>>) -> Result<Vec<SeccompRule>, Error> {
    let condition = |(index, test, value): (u8, SeccompCmpOp, i32)| {
        SeccompCondition::new(index, SeccompCmpArgLen::Dword, test, value as u64)
    };
    let rule = |conditions: Vec<_>| {
        Ok(SeccompRule::new(conditions.into_iter().map(condition).collect::<Result<_, _>>()?)?)
    };
    all.into_iter().map(rule).collect()
}

fn apply(mut calls: Calls, errno: i32) -> Result<(), Error> {
    // The same calls have other numbers in the x32 interface.
    if cfg!(target_arch = "x86_64") {
        let aliases: Vec<_> =
            calls.keys().copied().chain(512..548).map(|call| (call | 0x4000_0000, Vec::new())).collect();
        calls.extend(aliases);
    }
    let (refusal, architecture) = (SeccompAction::Errno(errno as u32), std::env::consts::ARCH.try_into()?);
    let filter = SeccompFilter::new(calls, SeccompAction::Allow, refusal, architecture)?;
    seccompiler::apply_filter(&BpfProgram::try_from(filter)?)
}
