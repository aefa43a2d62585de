//! Finds the user's D-Bus session bus.

use std::ffi::OsStr;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::{SocketAddr, UnixStream};
use std::path::Path;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, percent_encode};
use rustix::process::geteuid;

use crate::Keychain;

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

/// Returns the addresses to try: those from the variables, the one that an item recorded, and the standard one.
pub(super) fn addresses(keychain: &Keychain, recorded: Option<&str>) -> Vec<String> {
    let in_folder = |folder: &Path| {
        format!("unix:path={}", percent_encode(folder.join("bus").as_os_str().as_bytes(), ESCAPED))
    };
    let root = keychain.root.as_deref().unwrap_or(Path::new("/"));
    let standard = root.join(format!("run/user/{}", geteuid().as_raw()));
    let named = keychain.bus.iter().flat_map(|list| list.split(';')).map(str::to_owned);
    let others = [
        keychain.runtime_folder.as_deref().map(in_folder),
        recorded.map(str::to_owned),
        Some(in_folder(&standard)),
    ];
    let mut addresses = Vec::new();
    for address in named.chain(others.into_iter().flatten()) {
        if !addresses.contains(&address) {
            addresses.push(address);
        }
    }
    addresses
}

/// Connects to a bus that this user runs. Another user could listen at the address of a session that has ended.
pub(super) fn connect(address: &str) -> Option<UnixStream> {
    let stream = UnixStream::connect_addr(&socket(address)?).ok()?;
    (rustix::net::sockopt::socket_peercred(&stream).ok()?.uid == geteuid()).then_some(stream)
}

/// Accepts only a local socket. Other kinds of D-Bus address name a host, or a program to run.
fn socket(address: &str) -> Option<SocketAddr> {
    address.strip_prefix("unix:")?.split(',').find_map(|pair| {
        let (key, value) = pair.split_once('=')?;
        let value: Vec<u8> = percent_decode_str(value).collect();
        match key {
            "path" => SocketAddr::from_pathname(OsStr::from_bytes(&value)).ok(),
            "abstract" => SocketAddr::from_abstract_name(value).ok(),
            _ => None,
        }
    })
}

#[cfg(test)]
#[allow(clippy::unwrap_used)]
mod tests {
    use super::*;

    #[test]
    fn only_a_local_socket_is_an_address() {
        assert_eq!(socket("unix:guid=1,path=/a%20b").unwrap().as_pathname(), Some(Path::new("/a b")));
        assert_eq!(socket("unix:abstract=bus,guid=1").unwrap().as_abstract_name(), Some(&b"bus"[..]));
        for address in ["unixexec:path=/bin/sh", "tcp:host=bus.test,port=1", "autolaunch:", "unix:", ""] {
            assert!(socket(address).is_none(), "{address}");
        }
    }

    #[test]
    fn the_standard_socket_is_tried_last_and_below_the_root() {
        let keychain = Keychain {
            root: Some("/a,b".into()),
            bus: Some("unix:path=/one;unix:path=/two/bus".to_owned()),
            runtime_folder: Some("/two".into()),
            ..Keychain::default()
        };
        let standard = format!("unix:path=/a%2Cb/run/user/{}/bus", geteuid().as_raw());
        assert_eq!(
            addresses(&keychain, Some("unix:path=/three")),
            ["unix:path=/one", "unix:path=/two/bus", "unix:path=/three", &standard]
        );
    }
}
