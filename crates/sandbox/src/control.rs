//! The connection between a guard and the supervisor of each of its sandboxes. The guard sends one order on a line,
//! and the supervisor answers on a line when it has carried the order out. It sends one more answer when it ends.

use std::io::{self, BufRead, BufReader, Read, Write};
#[cfg(not(unix))]
use std::net::{TcpListener as Listener, TcpStream as Stream};
#[cfg(unix)]
use std::os::unix::net::{UnixListener as Listener, UnixStream as Stream};
use std::path::Path;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::restrictions::Override;

const ANSWER_TIMEOUT: Duration = Duration::from_millis(500);
const MAX_LINE_BYTES: u64 = 1 << 20;

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Order {
    /// The ports of all the hosts that are granted now.
    pub ports: Vec<u16>,
    /// The protected paths that have appeared since the sandbox was made.
    pub overrides: Vec<Override>,
    /// Whether to ask the server to end.
    pub stops: bool,
}

/// Each host and port to which the server could not connect, since the last answer.
pub(crate) type Answer = Vec<(String, u16)>;

pub(crate) struct Channel(BufReader<Stream>);

impl Channel {
    #[cfg(unix)]
    pub(crate) fn connect(path: &Path) -> io::Result<Self> {
        Stream::connect(path).map(BufReader::new).map(Self)
    }

    #[cfg(unix)]
    pub(crate) fn try_clone(&self) -> io::Result<Self> {
        self.0.get_ref().try_clone().map(BufReader::new).map(Self)
    }

    pub(crate) fn send(&mut self, message: &impl Serialize) -> io::Result<()> {
        self.0.get_mut().write_all((serde_json::to_string(message)? + "\n").as_bytes())
    }

    pub(crate) fn receive<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        let mut line = String::new();
        self.0.by_ref().take(MAX_LINE_BYTES).read_line(&mut line)?;
        Ok(serde_json::from_str(&line)?)
    }
}

/// The guard's side.
pub(crate) struct Supervisors {
    listener: Listener,
    /// Each channel, with the number of answers that it still owes.
    channels: Vec<(Channel, usize)>,
    /// How many supervisors have been started and have not connected. Any further connection is a server's.
    expected: usize,
}

impl Supervisors {
    pub(crate) fn listen_at(path: &Path) -> io::Result<Self> {
        #[cfg(unix)]
        let listener = Listener::bind(path)?;
        #[cfg(not(unix))]
        let listener: Listener = Err(io::ErrorKind::Unsupported)?;
        listener.set_nonblocking(true)?;
        Ok(Self { listener, channels: Vec::new(), expected: 0 })
    }

    pub(crate) fn expect_one(&mut self) {
        self.expected += 1;
    }

    /// Gives `order` to each supervisor, and returns their answers. A late answer is returned by a later call.
    pub(crate) fn give(&mut self, order: &Order) -> Answer {
        while self.expected > 0
            && let Ok((stream, _)) = self.listener.accept()
        {
            let _ = stream.set_nonblocking(false);
            let _ = stream
                .set_read_timeout(Some(ANSWER_TIMEOUT))
                .and(stream.set_write_timeout(Some(ANSWER_TIMEOUT)));
            self.channels.push((Channel(BufReader::new(stream)), 0));
            self.expected -= 1;
        }
        let mut all = Answer::new();
        self.channels.retain_mut(|(channel, owed)| {
            let mut exchange = || {
                channel.send(order)?;
                *owed += 1;
                while *owed > 0 {
                    all.extend(channel.receive::<Answer>()?);
                    *owed -= 1;
                }
                io::Result::Ok(())
            };
            // A supervisor ends its server when the channel closes, so one that is only slow is kept.
            let is_open = exchange().err().is_none_or(|error| error.kind() == io::ErrorKind::WouldBlock);
            while !is_open && let Ok(last) = channel.receive::<Answer>() {
                all.extend(last);
            }
            is_open
        });
        all
    }
}
