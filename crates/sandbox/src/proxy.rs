//! The HTTP proxy that is a sandbox's only way to the network. It records every host, and connects to the allowed ones.

use std::collections::BTreeSet;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::Path;
use std::str::FromStr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use base64::Engine;
use mcpwarrant_model::sandbox::{HostGrant, WEB_PORTS, address_of};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use url::Url;

use crate::Upstream;

pub(crate) const TUNNEL_OPEN: &[u8] = b"HTTP/1.1 200 OK\r\n\r\n";
const BLOCKED: &[u8] = b"HTTP/1.1 403 Blocked by mcpwarrant\r\ncontent-length: 0\r\n\r\n";
const UNREACHABLE: &[u8] = b"HTTP/1.1 502 Host unreachable\r\ncontent-length: 0\r\n\r\n";
const MAX_HEAD_BYTES: u64 = 64 << 10;
const MAX_CONNECTIONS: usize = 200;
/// Accepting a connection fails while no file descriptor is free, and is tried again after this long.
pub(crate) const ACCEPT_PAUSE: std::time::Duration = std::time::Duration::from_millis(50);
/// The limit keeps a server from filling our memory with host names.
const MAX_HOSTS: usize = 100;

/// A pattern for allowed hosts: `HOST` or `*.DOMAIN`, with an optional `:PORT`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HostPattern {
    host: String,
    port: Option<u16>,
}

impl FromStr for HostPattern {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        // A scheme with no default port keeps `:80` as it is written.
        let url = Url::parse(&format!("any://{text}")).ok();
        let url = url.filter(|url| url.path().is_empty() && !text.contains(['@', '?', '#']));
        url.and_then(|url| Some(Self { host: url.host_str()?.to_lowercase(), port: url.port() }))
            .filter(|Self { host, .. }| !host.trim_start_matches("*.").contains('*') && host != "*.")
            .ok_or("expected a host such as `api.example.com`, `*.example.com` or `localhost:8080`")
    }
}

impl std::fmt::Display for HostPattern {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.host)?;
        self.port.iter().try_for_each(|port| write!(f, ":{port}"))
    }
}

impl HostPattern {
    /// Returns a pattern that matches exactly the host and port of a URL.
    pub fn of_url(text: &str) -> Option<Self> {
        let url = Url::parse(text.trim()).ok()?;
        Some(Self {
            host: url.host_str().filter(|host| !host.contains('*'))?.to_owned(),
            port: Some(url.port_or_known_default()?),
        })
    }

    pub fn covers(&self, host: &str, port: u16) -> bool {
        self.host.strip_prefix('*').map_or(self.host == host, |domain| host.ends_with(domain))
            && self.port.is_none_or(|own| own == port)
    }
}

/// The proxy stops when this value is dropped.
pub(crate) struct Proxy {
    state: Arc<ProxyState>,
    listeners: JoinSet<()>,
}

struct ProxyState {
    allowed: Vec<HostPattern>,
    /// The hosts of a guarded server, which can change while it runs.
    granted: Mutex<Vec<HostGrant>>,
    /// The hosts that were refused since they were last taken.
    refused: Mutex<BTreeSet<HostGrant>>,
    upstream: Upstream,
    /// Each host that was requested, and whether it was allowed.
    seen: Mutex<BTreeSet<(String, bool)>>,
}

/// How the proxy connects to a host that is allowed.
enum Route<'a> {
    ByName,
    /// The name was looked up once, and these addresses were checked.
    To(Vec<SocketAddr>),
    /// The connection goes through the user's own proxy.
    Through(&'a Url),
}

/// Serves each connection of a listener, a bounded number at a time.
macro_rules! serve_each {
    ($proxy:expr, $listener:expr, $method:ident) => {{
        let (state, listener) = ($proxy.state.clone(), $listener);
        $proxy.listeners.spawn(async move {
            let mut open = JoinSet::new();
            loop {
                let Ok((client, _)) = listener.accept().await else {
                    tokio::time::sleep(ACCEPT_PAUSE).await;
                    continue;
                };
                while open.try_join_next().is_some() {}
                if open.len() < MAX_CONNECTIONS {
                    open.spawn(state.clone().$method(client));
                }
            }
        });
    }};
}

impl Proxy {
    pub(crate) fn new(allowed: Vec<HostPattern>, upstream: Upstream) -> Self {
        let (granted, refused, seen) = Default::default();
        Self {
            state: Arc::new(ProxyState { allowed, granted, refused, upstream, seen }),
            listeners: JoinSet::new(),
        }
    }

    pub(crate) fn grant(&self, hosts: &[HostGrant]) {
        *locked(&self.state.granted) = hosts.to_vec();
    }

    pub(crate) fn note_refused(&self, host: HostGrant) {
        self.state.note_refused(host);
    }

    pub(crate) fn take_refused(&self) -> BTreeSet<HostGrant> {
        std::mem::take(&mut locked(&self.state.refused))
    }

    pub(crate) fn allows_any_host(&self) -> bool {
        !self.state.allowed.is_empty()
    }

    #[cfg(unix)]
    pub(crate) fn listen_at(&mut self, requests: &Path, names: &Path) -> io::Result<()> {
        serve_each!(self, tokio::net::UnixListener::bind(requests)?, request);
        serve_each!(self, tokio::net::UnixListener::bind(names)?, look_up);
        Ok(())
    }

    #[cfg(not(unix))]
    pub(crate) fn listen_at(&mut self, _: &Path, _: &Path) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub(crate) fn listen_on_loopback(&mut self) -> io::Result<u16> {
        let listener = std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        listener.set_nonblocking(true)?;
        let port = listener.local_addr()?.port();
        serve_each!(self, TcpListener::from_std(listener)?, request);
        Ok(port)
    }

    /// Returns the hosts that were allowed, and the hosts that were blocked.
    pub(crate) fn hosts(&self) -> (Vec<String>, Vec<String>) {
        let seen = locked(&self.state.seen);
        let hosts = |allowed| seen.iter().filter(move |(_, is_allowed)| *is_allowed == allowed);
        [true, false].map(|allowed| hosts(allowed).map(|(host, _)| host.clone()).collect()).into()
    }
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Whether `grant` lets a server reach `address`, to which its host's name has led. Anyone can point a name at this
/// machine or at a cloud's metadata service.
fn admits(grant: &HostGrant, address: IpAddr) -> bool {
    let is_link_local = match address.to_canonical() {
        IpAddr::V4(address) => address.is_link_local(),
        IpAddr::V6(address) => address.is_unicast_link_local(),
    };
    let is_local =
        is_link_local || address.to_canonical().is_loopback() || address.to_canonical().is_unspecified();
    grant.is_one_service()
        || mcpwarrant_wire::web::is_public(address)
        || (!is_local && !grant.is_for_any_host())
}

impl ProxyState {
    fn note_refused(&self, host: HostGrant) {
        let mut refused = locked(&self.refused);
        if refused.len() < MAX_HOSTS {
            refused.insert(host);
        }
    }

    /// Returns `None` if `url` is refused.
    async fn route(&self, url: &Url, host: &str, port: u16) -> Option<Route<'_>> {
        let proxy = self.upstream.proxy_for(url);
        if self.allowed.iter().any(|pattern| pattern.covers(host, port)) {
            return Some(proxy.map_or(Route::ByName, Route::Through));
        }
        let grants =
            Vec::from_iter(locked(&self.granted).iter().filter(|grant| grant.covers(host, port)).cloned());
        let is_admitted = |address| grants.iter().any(|grant| admits(grant, address));
        // A database's protocol would not pass through the user's proxy.
        if let Some(proxy) = proxy.filter(|_| !grants.is_empty() && WEB_PORTS.contains(&port)) {
            return address_of(host).is_none_or(is_admitted).then_some(Route::Through(proxy));
        }
        let found: Vec<SocketAddr> = match grants.first()?.is_loopback() {
            true => vec![(Ipv4Addr::LOCALHOST, port).into(), (Ipv6Addr::LOCALHOST, port).into()],
            false => tokio::net::lookup_host(format!("{host}:{port}")).await.into_iter().flatten().collect(),
        };
        let admitted = Vec::from_iter(found.iter().copied().filter(|address| is_admitted(address.ip())));
        (found.is_empty() || !admitted.is_empty()).then_some(Route::To(admitted))
    }

    fn note(&self, host: String, is_allowed: bool) {
        let mut seen = locked(&self.seen);
        if seen.len() < MAX_HOSTS {
            seen.insert((host, is_allowed));
        }
    }

    async fn request(self: Arc<Self>, client: impl AsyncRead + AsyncWrite + Unpin) -> io::Result<()> {
        let mut client = BufReader::new(client);
        let head = read_head(&mut client).await?;
        let (first, headers) = head.split_once('\n').unwrap_or_default();
        let [method, target, version] = first.split_whitespace().collect::<Vec<_>>()[..] else {
            return Ok(());
        };
        let is_tunnel = method == "CONNECT";
        let url = Url::parse(&if is_tunnel { format!("https://{target}") } else { target.to_owned() })
            .map_err(io::Error::other)?;
        let host = url.host_str().filter(|host| host.len() < 256);
        let Some((host, port)) = host.zip(url.port_or_known_default()) else { return Ok(()) };

        let route = self.route(&url, host, port).await;
        let name = if WEB_PORTS.contains(&port) { host.to_owned() } else { format!("{host}:{port}") };
        self.note(name, route.is_some());
        let Some(route) = route else {
            HostGrant::of(host, port).into_iter().for_each(|host| self.note_refused(host));
            return client.write_all(BLOCKED).await;
        };
        let proxy = if let Route::Through(proxy) = route { Some(proxy) } else { None };
        let Ok(mut server) = connect(host, port, route, is_tunnel).await else {
            return client.write_all(UNREACHABLE).await;
        };
        server.get_ref().set_nodelay(true)?;
        if is_tunnel {
            client.write_all(TUNNEL_OPEN).await?;
        } else {
            // The next request may be for another host, so it has to come on a connection of its own.
            let is_ours = |line: &&str| {
                ["connection:", "proxy-"].iter().any(|start| line.to_lowercase().starts_with(start))
            };
            let kept: String = headers.split_inclusive('\n').filter(|line| !is_ours(line)).collect();
            let path = &url[url::Position::BeforePath..url::Position::AfterQuery];
            let origin = proxy.map(|_| url.origin().ascii_serialization()).unwrap_or_default();
            let login = proxy.map(login_header).unwrap_or_default();
            let head = format!("{method} {origin}{path} {version}\r\nconnection: close\r\n{login}{kept}");
            server.write_all(head.as_bytes()).await?;
        }
        tokio::io::copy_bidirectional(&mut client, &mut server).await.map(drop)
    }

    /// Handles a request to glibc's name cache (nscd), and records its host. The answer is always "not found".
    async fn look_up(self: Arc<Self>, mut client: impl AsyncRead + AsyncWrite + Unpin) -> io::Result<()> {
        const BY_NAME: [u32; 3] = [4, 5, 14];
        let mut header = [0; 12];
        client.read_exact(&mut header).await?;
        let [_, kind, length] = [0, 1, 2].map(|index| u32::from_ne_bytes(header.as_chunks().0[index]));
        let mut name = String::new();
        (&mut client).take(length.min(256).into()).read_to_string(&mut name).await?;
        let name = name.trim_end_matches(['\0', '.']).to_lowercase();
        if BY_NAME.contains(&kind) && name.contains('.') {
            HostGrant::of(&name, 443)
                .filter(|host| !locked(&self.granted).iter().any(|grant| grant.includes(host)))
                .into_iter()
                .for_each(|host| self.note_refused(host));
            self.note(name, false);
            // Without an answer, glibc would stop asking. The words mean version 2, not found, and no addresses.
            let words: &[i32] = if kind == 14 { &[2, 0, 0, 0, 0, 1] } else { &[2, 0, 0, 0, -1, -1, 0, 1] };
            client.write_all(&words.iter().flat_map(|word| word.to_ne_bytes()).collect::<Vec<_>>()).await?;
        }
        Ok(())
    }
}

/// Connects to the host. Through the user's proxy, a plain HTTP request needs no tunnel.
async fn connect(
    host: &str,
    port: u16,
    route: Route<'_>,
    is_tunnel: bool,
) -> io::Result<BufReader<TcpStream>> {
    let proxy = match route {
        Route::ByName => return TcpStream::connect(format!("{host}:{port}")).await.map(BufReader::new),
        Route::To(addresses) => return TcpStream::connect(&*addresses).await.map(BufReader::new),
        Route::Through(proxy) => proxy,
    };
    // Only HTTP proxies are supported. Any other kind would be sent its login unencrypted.
    if proxy.scheme() != "http" {
        return Err(io::ErrorKind::Unsupported.into());
    }
    let address = format!("{}:{}", proxy.host_str().unwrap_or_default(), proxy.port().unwrap_or(80));
    let mut stream = BufReader::new(TcpStream::connect(address).await?);
    if is_tunnel {
        let head =
            format!("CONNECT {host}:{port} HTTP/1.1\r\nhost: {host}:{port}\r\n{}\r\n", login_header(proxy));
        stream.write_all(head.as_bytes()).await?;
        if read_head(&mut stream).await?.split(' ').nth(1) != Some("200") {
            return Err(io::ErrorKind::ConnectionRefused.into());
        }
    }
    Ok(stream)
}

/// Returns the header line for the login in a proxy's URL, or an empty string if it has no login.
fn login_header(proxy: &Url) -> String {
    let Some(password) = proxy.password() else { return String::new() };
    let pair: Vec<_> =
        percent_encoding::percent_decode_str(&format!("{}:{password}", proxy.username())).collect();
    format!("proxy-authorization: Basic {}\r\n", base64::engine::general_purpose::STANDARD.encode(pair))
}

async fn read_head(stream: &mut BufReader<impl AsyncRead + Unpin>) -> io::Result<String> {
    let (mut head, mut limited) = (String::new(), stream.take(MAX_HEAD_BYTES));
    while !head.ends_with("\r\n\r\n") && !head.ends_with("\n\n") {
        if limited.read_line(&mut head).await? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    Ok(head)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_covers_only_what_it_names() {
        let covers = |pattern: &str, host, port| pattern.parse::<HostPattern>().unwrap().covers(host, port);
        assert!(
            covers("A.test", "a.test", 81)
                && covers("*.a.test:80", "b.a.test", 80)
                && covers("[::1]:1", "[::1]", 1)
        );
        assert!(
            !covers("a.test", "ba.test", 80)
                && !covers("*.a.test", "ba.test", 80)
                && !covers("a.test:80", "a.test", 443)
        );
        for text in ["", "*", "https://a.test", "a.test/b", "a*.test", "a@b.test"] {
            assert!(text.parse::<HostPattern>().is_err(), "{text}");
        }
    }

    #[test]
    fn a_name_cannot_lead_to_this_machine_unless_its_port_is_granted() {
        let admits = |grant: &str, address: &str| admits(&grant.parse().unwrap(), address.parse().unwrap());
        for address in ["127.0.0.1", "::ffff:127.0.0.1", "0.0.0.0", "169.254.169.254", "fe80::1"] {
            assert!(
                !admits("a.test", address) && !admits("*.a.test:81", address) && !admits("*", address),
                "{address}"
            );
        }
        assert!(admits("a.test:5432", "127.0.0.1") && admits("a.test", "10.0.0.1") && admits("*", "8.8.8.8"));
        assert!(!admits("*", "10.0.0.1"));
    }

    #[test]
    fn the_password_of_a_proxy_may_have_any_mark() {
        let header = login_header(&"http://me:a&b+%40@proxy.test".parse().unwrap());
        assert!(header.contains(&base64::engine::general_purpose::STANDARD.encode("me:a&b+@")), "{header}");
    }
}
