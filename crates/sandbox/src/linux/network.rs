//! Creates a network namespace that has only loopback, and relays connections from there to the proxy.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, ExitCode};
use std::thread;

use nix::sched::{CloneFlags, unshare};
use rustix::net::{AddressFamily, RecvFlags, SendFlags, SocketType};

use crate::proxy::TUNNEL_OPEN;
use crate::restrictions::Restrictions;

pub(crate) fn enter_network_namespace() -> io::Result<()> {
    let (user, group) = (rustix::process::geteuid().as_raw(), rustix::process::getegid().as_raw());
    unshare(CloneFlags::CLONE_NEWUSER | CloneFlags::CLONE_NEWNET | CloneFlags::CLONE_NEWIPC)?;
    std::fs::write("/proc/self/setgroups", "deny")?;
    std::fs::write("/proc/self/uid_map", format!("{user} {user} 1"))?;
    std::fs::write("/proc/self/gid_map", format!("{group} {group} 1"))?;
    enable_loopback()
}

/// Does `ip link set lo up`. The netlink message is a header, followed by the interface's index and flags.
fn enable_loopback() -> io::Result<()> {
    let (flags, up) = ((libc::NLM_F_REQUEST | libc::NLM_F_ACK) as u16, libc::IFF_UP as u32);
    let mut message =
        [&32_u32.to_ne_bytes()[..], &libc::RTM_NEWLINK.to_ne_bytes(), &flags.to_ne_bytes()].concat();
    message.extend([0, 0, 0, 1, up, up].into_iter().flat_map(u32::to_ne_bytes));
    let socket = rustix::net::socket(AddressFamily::NETLINK, SocketType::RAW, None)?;
    rustix::net::send(&socket, &message, SendFlags::empty())?;
    let mut answer = [0; 64];
    rustix::net::recv(&socket, &mut answer, RecvFlags::empty())?;
    match i32::from_ne_bytes(answer.as_chunks().0[4]) {
        0 => Ok(()),
        code => Err(io::Error::from_raw_os_error(-code)),
    }
}

/// Runs `next` while it relays connections, and returns the exit code of `next`.
pub(crate) fn relay(restrictions: &Restrictions, next: &mut Command) -> io::Result<ExitCode> {
    if !restrictions.is_in_bubblewrap {
        enter_network_namespace()?;
    }
    let (port, socket) =
        restrictions.port.zip(restrictions.socket.clone()).ok_or(io::ErrorKind::InvalidInput)?;
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))?;
    let opened = restrictions
        .opened
        .and_then(|port| Some((TcpListener::bind((Ipv4Addr::LOCALHOST, port)).ok()?, Some(port))));
    let mut child = next.spawn()?;
    // Close our copy of stdout, so that the client notices when the server closes its own.
    let nothing = std::fs::File::open("/dev/null")?;
    rustix::stdio::dup2_stdout(&nothing)?;
    for (listener, tunnel) in [(listener, None)].into_iter().chain(opened) {
        let socket = socket.clone();
        thread::spawn(move || {
            listener.incoming().flatten().for_each(|client| drop(forward(client, &socket, tunnel)))
        });
    }
    let status = child.wait()?;
    Ok(ExitCode::from(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8))
}

/// Connects `client` to the proxy. With a `tunnel`, it connects through the proxy to that port of the real loopback.
fn forward(client: TcpStream, socket: &Path, tunnel: Option<u16>) -> io::Result<()> {
    let mut proxy = UnixStream::connect(socket)?;
    if let Some(port) = tunnel {
        write!(proxy, "CONNECT 127.0.0.1:{port} HTTP/1.1\r\n\r\n")?;
        let mut answer = [0; TUNNEL_OPEN.len()];
        proxy.read_exact(&mut answer)?;
        if answer != TUNNEL_OPEN {
            return Err(io::ErrorKind::ConnectionRefused.into());
        }
    }
    let (mut from_client, mut to_proxy) = (client.try_clone()?, proxy.try_clone()?);
    thread::Builder::new()
        .spawn(move || io::copy(&mut from_client, &mut to_proxy).and(to_proxy.shutdown(Shutdown::Write)))?;
    thread::Builder::new()
        .spawn(move || io::copy(&mut &proxy, &mut &client).and(client.shutdown(Shutdown::Both)))?;
    Ok(())
}
