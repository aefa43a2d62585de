//! Answers the DNS queries of a sandbox with made-up addresses, so that a later connection shows which name was meant.
//! No query leaves the sandbox.

use std::io;
use std::net::{Ipv4Addr, UdpSocket};
use std::sync::{Arc, Mutex, PoisonError};

/// The addresses must look public, because many servers refuse private ones. No host on the internet has these.
const FIRST_ADDRESS: u32 = u32::from_be_bytes([11, 255, 0, 1]);
const MAX_NAMES: usize = 20_000;
const HEADER_BYTES: usize = 12;
/// The type and class of a query for an IPv4 address.
const ADDRESS_QUERY: [u8; 4] = [0, 1, 0, 1];

/// Each name that was asked for. Its index gives its address.
#[derive(Default)]
pub(super) struct Names(Mutex<Vec<String>>);

impl Names {
    /// The sandbox has no `resolv.conf`, so programs ask the name server on loopback.
    pub(super) fn serve(self: Arc<Self>) -> io::Result<()> {
        let socket = UdpSocket::bind((Ipv4Addr::LOCALHOST, 53))?;
        std::thread::spawn(move || {
            let mut query = [0; 512];
            while let Ok((length, sender)) = socket.recv_from(&mut query) {
                let _ = self.answer(&query[..length]).map(|answer| socket.send_to(&answer, sender));
            }
        });
        Ok(())
    }

    /// Returns the name that `address` stands for, or else the address itself.
    pub(super) fn host_at(&self, address: Ipv4Addr) -> String {
        let names = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let name = address.to_bits().checked_sub(FIRST_ADDRESS).and_then(|index| names.get(index as usize));
        name.map_or_else(|| address.to_string(), String::clone)
    }

    fn address_of(&self, name: String) -> Option<Ipv4Addr> {
        if name == "localhost" || name.ends_with(".localhost") {
            return Some(Ipv4Addr::LOCALHOST);
        }
        let mut names = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let index = names.iter().position(|known| *known == name).unwrap_or(names.len());
        if index == names.len() && index < MAX_NAMES {
            names.push(name);
        }
        (index < MAX_NAMES).then(|| Ipv4Addr::from_bits(FIRST_ADDRESS + index as u32))
    }

    /// Builds the answer as in RFC 1035, section 4.1. A query of another type gets no records.
    fn answer(&self, query: &[u8]) -> Option<Vec<u8>> {
        let (mut at, mut labels) = (HEADER_BYTES, Vec::new());
        while let length @ 1.. = usize::from(*query.get(at)?) {
            let label = query.get(at + 1..at + 1 + length)?;
            label.iter().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(byte)).then_some(())?;
            labels.push(String::from_utf8_lossy(label).to_lowercase());
            at += 1 + length;
        }
        let question = query.get(HEADER_BYTES..at + 5)?;
        let address = question.ends_with(&ADDRESS_QUERY).then(|| self.address_of(labels.join("."))).flatten();
        let header = [query[0], query[1], 0x81, 0x80, 0, 1, 0, address.is_some().into(), 0, 0, 0, 0];
        let mut answer = [&header, question].concat();
        if let Some(address) = address {
            let (same_name, one_hour, length) = ([0xC0, HEADER_BYTES as u8], 3600_u32.to_be_bytes(), [0, 4]);
            answer.extend([&same_name[..], &ADDRESS_QUERY, &one_hour, &length, &address.octets()].concat());
        }
        Some(answer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_leads_back_to_its_name_and_a_cut_query_gets_no_answer() {
        let names = Names::default();
        let query = [&[7; HEADER_BYTES][..], b"\x02DB\x04test\x00", &ADDRESS_QUERY].concat();
        let address = Ipv4Addr::from(*names.answer(&query).unwrap().last_chunk::<4>().unwrap());
        assert_eq!(
            (names.host_at(address), names.host_at(Ipv4Addr::LOCALHOST)),
            ("db.test".into(), "127.0.0.1".into())
        );
        assert!((0..query.len()).all(|length| names.answer(&query[..length]).is_none()));
    }
}
