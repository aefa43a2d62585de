//! Describes what a server may use while its guard confines it.

use std::fmt;
use std::net::{IpAddr, Ipv6Addr};
use std::num::NonZeroU32;
use std::str::FromStr;

use mcpwarrant_document::text::listed;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A host that is granted without a port can be reached on these.
pub const WEB_PORTS: [u16; 2] = [80, 443];
/// In a path, this stands for the project in which the client starts the server.
pub const PROJECT: &str = "${project}";
pub const LOOPBACK: &str = "localhost";

/// What a server may use while it runs. Everything else is closed to it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case", expecting = "a table such as `[guard.NAME.sandbox]`")]
pub struct SandboxProfile {
    /// The files and folders that it may read. A relative one starts at this file.
    #[serde(default, deserialize_with = "paths")]
    pub read: Vec<String>,
    /// The files and folders that it may read and change.
    #[serde(default, deserialize_with = "paths")]
    pub write: Vec<String>,
    /// The hosts that it may reach: `HOST`, `*.DOMAIN` or `*`. Without `:PORT`, the ports are 80 and 443.
    #[serde(default)]
    #[schemars(with = "Vec<String>")]
    pub hosts: Vec<HostGrant>,
    /// The most memory that its processes may use together, in MiB. The default is 4096.
    pub memory_mb: Option<NonZeroU32>,
    /// The most processes that it may have at once. The default is 256.
    pub processes: Option<NonZeroU32>,
}

fn paths<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Vec<String>, D::Error> {
    let check = |text: String| checked_path(&text).map_err(serde::de::Error::custom);
    Vec::<String>::deserialize(from)?.into_iter().map(check).collect()
}

/// Accepts a path as a profile can hold it.
pub fn checked_path(text: &str) -> Result<String, &'static str> {
    let is_plain = !text.trim().is_empty()
        && !text.contains(['*', '\0'])
        && (!text.starts_with('$') || std::path::Path::new(text).starts_with(PROJECT));
    is_plain
        .then(|| text.to_owned())
        .ok_or("expected a path such as `docs` or `~/notes`, with no `*` and no variable but `${project}`")
}

/// One item of a profile's lists.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum SandboxGrant {
    Read(String),
    Write(String),
    Host(HostGrant),
}

impl SandboxGrant {
    /// Returns the key of its list, the flag of `guard grant` for it, and its verb.
    pub fn names(&self) -> [&'static str; 3] {
        match self {
            Self::Read(_) => ["read", "--read", "read"],
            Self::Write(_) => ["write", "--write", "write"],
            Self::Host(_) => ["hosts", "--host", "reach"],
        }
    }

    /// Returns the same kind of grant for another path. A host stays as it is.
    pub fn with_path(self, path: String) -> Self {
        match self {
            Self::Read(_) => Self::Read(path),
            Self::Write(_) => Self::Write(path),
            host @ Self::Host(_) => host,
        }
    }

    pub fn value(&self) -> String {
        match self {
            Self::Read(path) | Self::Write(path) => path.clone(),
            Self::Host(host) => host.to_string(),
        }
    }
}

impl fmt::Display for SandboxGrant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} `{}`", self.names()[2], self.value())
    }
}

impl SandboxProfile {
    pub fn grants(&self) -> impl Iterator<Item = SandboxGrant> {
        let read = self.read.iter().cloned().map(SandboxGrant::Read);
        let write = self.write.iter().cloned().map(SandboxGrant::Write);
        read.chain(write).chain(self.hosts.iter().cloned().map(SandboxGrant::Host))
    }

    pub fn add(&mut self, grant: SandboxGrant) {
        match grant {
            _ if self.grants().any(|known| known == grant) => {}
            SandboxGrant::Read(path) => self.read.push(path),
            SandboxGrant::Write(path) => self.write.push(path),
            SandboxGrant::Host(host) => self.hosts.push(host),
        }
    }

    /// Whether it allows what `grant` does. The paths of both must be absolute.
    pub fn includes(&self, grant: &SandboxGrant) -> bool {
        let is_in = |path: &str, all: &[String]| {
            all.iter().any(|folder| std::path::Path::new(path).starts_with(folder))
        };
        match grant {
            SandboxGrant::Read(path) => is_in(path, &self.read) || is_in(path, &self.write),
            SandboxGrant::Write(path) => is_in(path, &self.write),
            SandboxGrant::Host(host) => self.hosts.iter().any(|own| own.includes(host)),
        }
    }

    /// Whether the server can reach only hosts that are named.
    pub fn limits_hosts(&self) -> bool {
        !self.hosts.iter().any(HostGrant::is_for_any_host)
    }

    /// Says what the server can do, as in "read `docs`, write nothing, and reach no host".
    pub fn words(&self) -> String {
        let list = |all: &[String], none: &str| match all {
            [] => none.to_owned(),
            _ => listed(all, usize::MAX),
        };
        let named =
            Vec::from_iter(self.hosts.iter().filter(|host| !host.is_for_any_host()).map(ToString::to_string));
        let hosts = match (self.limits_hosts(), named.is_empty()) {
            (true, _) => list(&named, "no host"),
            (false, true) => "any public host".to_owned(),
            (false, false) => format!("any public host and {}", listed(&named, usize::MAX)),
        };
        let read = Vec::from_iter(
            self.read.iter().filter(|path| !self.write.contains(path)).chain(&self.write).cloned(),
        );
        let read = list(&read, "none of your files");
        format!("read {read}; write {}; and reach {hosts}", list(&self.write, "none of your files"))
    }
}

/// The profile that is proposed for a server.
#[derive(Clone, Debug)]
pub struct ProposedSandbox {
    /// The grants, as the policy should spell them.
    pub grants: Vec<SandboxGrant>,
    /// Each note says something that the server's code does, and that the grants may not cover.
    pub notes: Vec<String>,
}

/// A host that a server may reach: `HOST`, `*.DOMAIN` or `*`, with an optional `:PORT`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct HostGrant {
    host: String,
    port: Option<u16>,
}

impl HostGrant {
    /// Returns the narrowest grant that covers `host` on `port`, if `host` is a plain name or an address.
    pub fn of(host: &str, port: u16) -> Option<Self> {
        let host = normal_host(host).filter(|host| !host.contains('*'))?;
        let port = Some(port).filter(|port| host == LOOPBACK || !WEB_PORTS.contains(port));
        (port != Some(0)).then_some(Self { host, port })
    }

    pub fn ports(&self) -> &[u16] {
        self.port.as_ref().map_or(&WEB_PORTS, std::slice::from_ref)
    }

    pub fn covers(&self, host: &str, port: u16) -> bool {
        let fits = |host: String| match self.host.strip_prefix('*') {
            Some(domain) => host != LOOPBACK && host.ends_with(domain),
            None => self.host == host,
        };
        self.ports().contains(&port) && normal_host(host).is_some_and(fits)
    }

    /// Whether it covers all that `other` does. `other` must have no wildcard.
    pub fn includes(&self, other: &Self) -> bool {
        other.ports().iter().all(|port| self.covers(&other.host, *port))
    }

    pub fn is_for_any_host(&self) -> bool {
        self.host == "*"
    }

    pub fn is_loopback(&self) -> bool {
        self.host == LOOPBACK
    }

    /// Whether it is a name of the public DNS on the web's ports. Only a look-up shows where such a name leads.
    pub fn is_public_name(&self) -> bool {
        const PRIVATE_ENDINGS: [&str; 12] = [
            "localhost",
            "localdomain",
            "local",
            "internal",
            "intranet",
            "private",
            "lan",
            "home",
            "corp",
            "arpa",
            "svc",
            "consul",
        ];
        // A last label that starts with a digit is part of an address in another spelling, such as `127.1`.
        let is_public = |ending: &str| {
            ending.starts_with(|first: char| first.is_ascii_alphabetic())
                && !PRIVATE_ENDINGS.contains(&ending)
        };
        self.port.is_none()
            && !self.host.contains(['*', '['])
            && self.host.rsplit_once('.').is_some_and(|(_, ending)| is_public(ending))
    }

    /// Whether it names one service, which may then be on this machine whatever its name is.
    pub fn is_one_service(&self) -> bool {
        !self.host.contains('*')
            && (self.port.is_some() || self.is_loopback() || address_of(&self.host).is_some())
    }
}

pub fn address_of(host: &str) -> Option<IpAddr> {
    host.trim_matches(['[', ']']).parse().ok()
}

/// Spells each host in one way. The usual addresses of this machine become [`LOOPBACK`].
fn normal_host(host: &str) -> Option<String> {
    let host = host.trim_end_matches('.').to_ascii_lowercase();
    if ["127.0.0.1", "0.0.0.0"].contains(&&*host) {
        return Some(LOOPBACK.to_owned());
    }
    if let Some(inner) = host.strip_prefix('[') {
        let address: Ipv6Addr = inner.strip_suffix(']')?.parse().ok()?;
        return Some(if address.is_loopback() { LOOPBACK.to_owned() } else { format!("[{address}]") });
    }
    let is_label = |label: &str| {
        label.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
            && !label.is_empty()
            && !label.starts_with('-')
    };
    let is_name = host.len() < 256 && host.strip_prefix("*.").unwrap_or(&host).split('.').all(is_label);
    (is_name || host == "*").then_some(host)
}

impl FromStr for HostGrant {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim();
        let parts = match text.rsplit_once(':').filter(|_| !text.ends_with(']')) {
            Some((host, port)) => port.parse().ok().filter(|port| *port > 0).map(|port| (host, Some(port))),
            None => Some((text, None)),
        };
        parts.and_then(|(host, port)| Some(Self { host: normal_host(host)?, port })).ok_or(
            "expected a host with no scheme and no path, such as `api.example.com`, `*.example.com` or `localhost:5432`",
        )
    }
}

impl TryFrom<String> for HostGrant {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl From<HostGrant> for String {
    fn from(host: HostGrant) -> Self {
        host.to_string()
    }
}

impl fmt::Display for HostGrant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.host)?;
        self.port.iter().try_for_each(|port| write!(f, ":{port}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_or_a_private_name_is_not_a_public_name() {
        let is_public = |text: &str| text.parse::<HostGrant>().unwrap().is_public_name();
        assert!(is_public("api.a.test") && is_public("internal.a.test"));
        let others = "localhost a.localhost 127.1 0x7f.0x1 2130706433 10.0.0.1 169.254.169.254 [fd00::1] \
            metadata metadata.google.internal printer.local. a.test:8080 *.a.test";
        assert_eq!(others.split(' ').find(|text| is_public(text)), None);
    }

    #[test]
    fn a_grant_covers_only_the_hosts_and_ports_that_it_names() {
        let covers = |grant: &str, host, port| grant.parse::<HostGrant>().unwrap().covers(host, port);
        assert!(
            covers("A.test", "a.test.", 443)
                && covers("*.a.test", "b.a.test", 80)
                && covers("*", "a.test", 443)
        );
        assert!(covers("127.0.0.1:5432", "localhost", 5432) && covers("localhost:1", "[::1]", 1));
        assert!(
            !covers("a.test", "a.test", 22)
                && !covers("*.a.test", "ba.test", 80)
                && !covers("*", "localhost", 80)
        );
        assert!(!covers("localhost:5432", "localhost", 5433) && !covers("localhost:1", "127.0.0.2", 1));
        for text in
            ["", "https://a.test", "a.test/b", "a*.test", "a@b.test", "a.test:0", "a.test:x", "--yes", "::1"]
        {
            assert!(text.parse::<HostGrant>().is_err(), "{text}");
        }
    }
}
