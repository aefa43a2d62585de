//! Relays the connections of a sandbox, whose network has only loopback, to the proxy.
//!
//! A relay is *transparent* if programs need not know of the proxy. Every address then leads to the relay, which
//! listens on the granted ports and asks the proxy for the host that a connection was meant for.

use std::collections::BTreeSet;
use std::io::{self, Read, Write};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, Shutdown, TcpListener, TcpStream};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::net::{AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType, ipproto, socket_with};

use super::names::Names;
use crate::control::Answer;
use crate::proxy::TUNNEL_OPEN;
use crate::restrictions::Restrictions;

const LOOPBACK_INDEX: u32 = 1;
/// A connection takes up to six file descriptors, and the supervisor needs some of the usual 1024 to count memory.
const MAX_CONNECTIONS: usize = 150;
const MAX_REFUSED: usize = 100;

/// Does `ip link set lo up`. The message has the interface's index and flags.
pub(super) fn enable_loopback() -> io::Result<()> {
    let up = libc::IFF_UP as u32;
    configure(libc::RTM_NEWLINK, 0, &[0, LOOPBACK_INDEX, up, up].map(u32::to_ne_bytes).concat())
}

/// Does `ip route add local default dev lo`, so that every IPv4 address is one of the sandbox's own.
fn own_every_address() -> io::Result<()> {
    let route = [
        libc::AF_INET as u8,
        0,
        0,
        0,
        libc::RT_TABLE_LOCAL,
        libc::RTPROT_BOOT,
        libc::RT_SCOPE_HOST,
        libc::RTN_LOCAL,
        0,
        0,
        0,
        0,
    ];
    let device =
        [&8_u16.to_ne_bytes()[..], &libc::RTA_OIF.to_ne_bytes(), &LOOPBACK_INDEX.to_ne_bytes()].concat();
    configure(libc::RTM_NEWROUTE, libc::NLM_F_CREATE, &[&route[..], &device].concat())
}

/// Sends the kernel one netlink message, and waits for its answer.
fn configure(kind: u16, flags: i32, body: &[u8]) -> io::Result<()> {
    let (length, flags) = (16 + body.len() as u32, (libc::NLM_F_REQUEST | libc::NLM_F_ACK | flags) as u16);
    let message =
        [&length.to_ne_bytes()[..], &kind.to_ne_bytes(), &flags.to_ne_bytes(), &[0; 8], body].concat();
    let socket = rustix::net::socket(AddressFamily::NETLINK, SocketType::RAW, None)?;
    rustix::net::send(&socket, &message, SendFlags::empty())?;
    let mut answer = [0; 64];
    rustix::net::recv(&socket, &mut answer, RecvFlags::empty())?;
    match i32::from_ne_bytes(answer.as_chunks().0[4]) {
        0 => Ok(()),
        code => Err(io::Error::from_raw_os_error(-code)),
    }
}

pub(super) struct Relay {
    proxy: PathBuf,
    names: Arc<Names>,
    /// The ports that it listens on.
    ports: Mutex<BTreeSet<u16>>,
    /// A socket that gets a copy of each TCP packet, if the relay is transparent.
    packets: Option<OwnedFd>,
    refused: Mutex<Answer>,
}

impl Relay {
    /// Returns `None` if the sandbox has no network of its own.
    pub(super) fn start(restrictions: &Restrictions, is_transparent: bool) -> io::Result<Option<Arc<Self>>> {
        let Some(proxy) = restrictions.socket.clone() else { return Ok(None) };
        let raw =
            || socket_with(AddressFamily::INET, SocketType::RAW, SocketFlags::CLOEXEC, Some(ipproto::TCP));
        let (packets, (names, ports, refused)) = (is_transparent.then(raw).transpose()?, Default::default());
        let relay = Arc::new(Self { proxy, names, ports, packets, refused });
        if let Some(port) = restrictions.port {
            relay.serve(TcpListener::bind((Ipv4Addr::LOCALHOST, port))?, false);
        }
        if is_transparent {
            own_every_address()?;
            relay.names.clone().serve()?;
            let own = relay.clone();
            thread::spawn(move || {
                while let Some(packets) = &own.packets {
                    let _ = poll(&mut [PollFd::new(packets, PollFlags::IN)], None);
                    own.read_packets();
                }
            });
        }
        relay.open(&restrictions.opened);
        Ok(Some(relay))
    }

    /// Listens on those of `ports` that are new. The proxy still decides on each connection.
    pub(super) fn open(self: &Arc<Self>, ports: &[u16]) {
        let mut known = self.ports.lock().unwrap_or_else(PoisonError::into_inner);
        for port in ports.iter().filter(|port| known.insert(**port)) {
            let addresses = [IpAddr::from(Ipv4Addr::UNSPECIFIED), Ipv6Addr::LOCALHOST.into()];
            let listeners = addresses.into_iter().flat_map(|address| TcpListener::bind((address, *port)));
            listeners.for_each(|listener| self.serve(listener, true));
        }
    }

    fn serve(self: &Arc<Self>, listener: TcpListener, opens_tunnel: bool) {
        let own = self.clone();
        thread::spawn(move || {
            for client in listener.incoming() {
                let Ok(client) = client else {
                    thread::sleep(crate::proxy::ACCEPT_PAUSE);
                    continue;
                };
                // Each connection and each of our other threads holds one reference.
                if Arc::strong_count(&own) < MAX_CONNECTIONS {
                    let own = own.clone();
                    let _ = thread::Builder::new().spawn(move || own.forward(&client, opens_tunnel));
                }
            }
        });
    }

    fn forward(&self, client: &TcpStream, opens_tunnel: bool) -> io::Result<()> {
        let mut proxy = UnixStream::connect(&self.proxy)?;
        if opens_tunnel {
            let target = client.local_addr()?;
            let address = if let IpAddr::V4(address) = target.ip() { address } else { Ipv4Addr::LOCALHOST };
            let request =
                format!("CONNECT {}:{} HTTP/1.1\r\n\r\n", self.names.host_at(address), target.port());
            let mut answer = [0; TUNNEL_OPEN.len()];
            proxy.write_all(request.as_bytes()).and_then(|()| proxy.read_exact(&mut answer))?;
            if answer != TUNNEL_OPEN {
                return Err(io::ErrorKind::ConnectionRefused.into());
            }
        }
        client.set_nodelay(true)?;
        thread::scope(|scope| {
            let send = || io::copy(&mut &*client, &mut &proxy).map(drop).and(proxy.shutdown(Shutdown::Write));
            thread::Builder::new().spawn_scoped(scope, send)?;
            io::copy(&mut &proxy, &mut &*client).and(client.shutdown(Shutdown::Both))
        })
    }

    /// Returns the hosts and ports to which a connection has failed, because nothing in the sandbox listens there.
    pub(super) fn take_refused(&self) -> Answer {
        self.read_packets();
        std::mem::take(&mut self.refused.lock().unwrap_or_else(PoisonError::into_inner))
    }

    fn read_packets(&self) {
        const MAX_AT_ONCE: usize = 1000;
        let Some(packets) = &self.packets else { return };
        let (mut refused, mut start) = (self.refused.lock().unwrap_or_else(PoisonError::into_inner), [0; 40]);
        for _ in 0..MAX_AT_ONCE {
            let Ok(_) = rustix::net::recv(packets, &mut start, RecvFlags::DONTWAIT) else { break };
            let target = refusing_port(&start).map(|(address, port)| (self.names.host_at(address), port));
            let new = target.filter(|target| refused.len() < MAX_REFUSED && !refused.contains(target));
            refused.extend(new);
        }
    }
}

/// If a packet is the kernel's answer for a closed port, returns its sender. That answer is a reset with the sequence
/// number 0 (RFC 9293, section 3.10.7.1). `start` has the headers of IPv4 and TCP, each without options.
fn refusing_port(start: &[u8; 40]) -> Option<(Ipv4Addr, u16)> {
    const RESET_AND_ACK: u8 = 0x14;
    let is_refusal = start[0] == 0x45 && start[24..28] == [0; 4] && start[33] == RESET_AND_ACK;
    is_refusal.then(|| {
        (
            Ipv4Addr::new(start[12], start[13], start[14], start[15]),
            u16::from_be_bytes([start[20], start[21]]),
        )
    })
}
