//! A blocking HTTP client that connects only to loopback addresses.

use std::io::{self, Read, Write};
use std::net::{IpAddr, Ipv4Addr, SocketAddr, TcpStream};
use std::time::Duration;

use url::{Host, Position, Url};

pub const FORM: (&str, &str) = ("Content-Type", "application/x-www-form-urlencoded");

const MAX_RESPONSE: u64 = 1024 * 1024;
const TIMEOUT: Duration = Duration::from_secs(10);

pub struct HttpResponse {
    pub status: u16,
    head: String,
    pub body: String,
}

impl HttpResponse {
    pub fn headers(&self, name: &str) -> impl Iterator<Item = &str> {
        let fields = self.head.lines().skip(1).filter_map(|line| line.split_once(':'));
        fields.filter(move |(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value.trim())
    }
}

/// Returns the address of `url` if it is plain http on a loopback IP or `localhost`. Names are never resolved.
pub fn loopback_address(url: &Url) -> Option<SocketAddr> {
    let ip: IpAddr = match url.host()? {
        Host::Ipv4(ip) => ip.into(),
        Host::Ipv6(ip) => ip.into(),
        Host::Domain("localhost") => Ipv4Addr::LOCALHOST.into(),
        Host::Domain(_) => return None,
    };
    (url.scheme() == "http" && ip.is_loopback()).then_some(SocketAddr::new(ip, url.port_or_known_default()?))
}

/// Sends a POST if there is a `body`, and a GET otherwise.
pub fn fetch(url: &Url, headers: &[(&str, &str)], body: Option<&str>) -> io::Result<HttpResponse> {
    let address = loopback_address(url).ok_or_else(|| io::Error::other("not http on a loopback IP"))?;
    let method = if body.is_some() { "POST" } else { "GET" };
    let target = &url[Position::BeforePath..Position::AfterQuery];
    let host = &url[Position::BeforeHost..Position::AfterPort];
    let fields: String = headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
    let body = body.unwrap_or_default();
    let length = body.len();
    // HTTP/1.0 rules out chunks, and the response ends where the connection does.
    let request = format!(
        "{method} {target} HTTP/1.0\r\nHost: {host}\r\nContent-Length: {length}\r\n{fields}\r\n{body}"
    );

    let mut socket = TcpStream::connect_timeout(&address, TIMEOUT)?;
    socket.set_read_timeout(Some(TIMEOUT))?;
    socket.set_write_timeout(Some(TIMEOUT))?;
    socket.write_all(request.as_bytes())?;
    let mut response = Vec::new();
    socket.take(MAX_RESPONSE).read_to_end(&mut response)?;
    parse(&String::from_utf8_lossy(&response)).ok_or_else(|| io::Error::other("not an HTTP response"))
}

fn parse(response: &str) -> Option<HttpResponse> {
    let (head, body) = response.split_once("\r\n\r\n")?;
    let status = head.split_whitespace().nth(1)?.parse().ok()?;
    Some(HttpResponse { status, head: head.into(), body: body.into() })
}
