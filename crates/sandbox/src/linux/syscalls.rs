//! seccomp: the ways out that neither namespaces nor Landlock close.

use std::collections::BTreeMap;

use libc::{AF_INET, AF_INET6, AF_NETLINK, AF_UNIX, EACCES, MSG_FASTOPEN, SOCK_STREAM, c_long};
use seccompiler::{
    BpfProgram, Error, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};

use crate::helper::Orders;

/// The versions of Landlock that first cover TCP, and named sockets.
const TCP: u8 = 4;
const NAMED_SOCKETS: u8 = 9;
const TYPE_BITS: u64 = 0xF;

/// The kernel's keyrings, and ways to act without the calls that are filtered here.
const NEVER: &[c_long] = &[
    libc::SYS_add_key,
    libc::SYS_keyctl,
    libc::SYS_request_key,
    libc::SYS_io_uring_setup,
    libc::SYS_bpf,
    libc::SYS_perf_event_open,
];
/// Without namespaces these reach the user's other processes.
const SHARED: &[c_long] = &[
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
/// Calls that change a process, with the argument that names it. Zero is the caller.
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

/// A call with no rule is always matched.
type Calls = BTreeMap<c_long, Vec<SeccompRule>>;

pub(super) fn restrict(orders: &Orders, landlock: u8) -> Result<(), Error> {
    let always =
        |lists: &[&[c_long]]| lists.concat().into_iter().map(|call| (call, Vec::new())).collect::<Calls>();
    let mut refused = always(&[NEVER, if orders.is_in_bubblewrap { &[] } else { SHARED }]);
    for (call, argument) in ON_A_PROCESS.into_iter().filter(|_| !orders.is_in_bubblewrap) {
        refused.insert(call, rules([vec![(argument, SeccompCmpOp::Ne, 0)]])?);
    }
    let has_own_network = orders.socket.is_some();
    let has_unix = orders.is_in_bubblewrap || landlock >= NAMED_SOCKETS;
    let has_tcp = has_own_network || (orders.port.is_some() && landlock >= TCP);

    let families =
        [(AF_UNIX, has_unix), (AF_INET, has_tcp), (AF_INET6, has_own_network), (AF_NETLINK, has_own_network)];
    let open = families.into_iter().filter(|(_, is_open)| *is_open);
    let mut sockets = rules([open
        .map(|(family, _)| (0, SeccompCmpOp::Ne, family))
        .chain([(0, SeccompCmpOp::Ge, 0)])
        .collect()])?;
    let other_types = || {
        (2..=10)
            .map(|kind| (1, SeccompCmpOp::MaskedEq(TYPE_BITS), kind))
            .filter(|(.., kind)| *kind != SOCK_STREAM)
    };
    if !has_own_network {
        // Landlock knows plain TCP connections only: not UDP, multipath TCP, Fast Open, or listening on any port.
        let is_internet = (0, SeccompCmpOp::Eq, AF_INET);
        sockets.extend(rules(other_types().map(|kind| vec![is_internet.clone(), kind]))?);
        sockets.extend(rules([vec![
            is_internet,
            (2, SeccompCmpOp::Ne, 0),
            (2, SeccompCmpOp::Ne, libc::IPPROTO_TCP),
        ]])?);
        for (call, flags) in [(libc::SYS_sendto, 3), (libc::SYS_sendmsg, 2), (libc::SYS_sendmmsg, 3)] {
            refused.insert(
                call,
                rules([vec![(flags, SeccompCmpOp::MaskedEq(MSG_FASTOPEN as u64), MSG_FASTOPEN)]])?,
            );
        }
        refused.extend(has_tcp.then(|| (libc::SYS_listen, Vec::new())));
    }
    refused.insert(libc::SYS_socket, sockets);
    if !has_unix {
        // One of a datagram pair can still send to a name.
        refused.insert(libc::SYS_socketpair, rules(other_types().take(2).map(|kind| vec![kind]))?);
    }
    apply(refused, EACCES)?;
    // These pretend to succeed, since many servers tidy their own files.
    if !orders.is_in_bubblewrap {
        // npm takes its lock for stolen if a time that it has set does not read back.
        let times: &[c_long] = if orders.is_fetching { &[] } else { &[libc::SYS_utimensat] };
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
    let filter = SeccompFilter::new(
        calls,
        SeccompAction::Allow,
        SeccompAction::Errno(errno as u32),
        std::env::consts::ARCH.try_into()?,
    )?;
    seccompiler::apply_filter(&BpfProgram::try_from(filter)?)
}
