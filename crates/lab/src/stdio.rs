//! The desk over standard input and output: both eras, no authorization, always as the default user.

use std::io::{self, BufRead, Read, Write};
use std::{iter, thread};

use serde_json::Value;
use tokio::sync::watch;

use crate::desk::Desk;
use crate::desk::message::{self, Call, Incoming, RpcError};
use crate::desk::peer::Peer;
use crate::desk::revision::{self, Era};
use crate::directory::Directory;
use crate::fault::{Defect, Fault, Faults};
use crate::http::Listener;
use crate::identity::Caller;
use crate::mailbox::Mailbox;
use crate::upstream::{Link, Upstream};

const MAX_LINE: usize = 256 * 1024;

/// Serves until stdin ends. Blocks.
pub fn serve_stdio(faults: &[&'static Fault]) -> io::Result<()> {
    serve(io::stdin().lock(), io::stdout().lock(), Faults::new(faults))
}

pub(crate) fn serve(mut input: impl BufRead, mut output: impl Write, faults: Faults) -> io::Result<()> {
    let (mailbox, mut feed) = Mailbox::opened();
    let mut connection =
        Connection { desk: Desk::new(faults, ask_passing_upstream)?, faults, mailbox, negotiated: None };
    loop {
        let mut line = Vec::new();
        if input.by_ref().take(MAX_LINE as u64).read_until(b'\n', &mut line)? == 0 {
            return Ok(());
        }
        let incoming = if line.len() == MAX_LINE && !line.ends_with(b"\n") {
            input.skip_until(b'\n')?;
            Incoming::Single(Err(RpcError::invalid_request("The line is too long.")))
        } else if line.trim_ascii().is_empty() {
            continue;
        } else {
            Incoming::parse(&line, faults)
        };
        // Only a line of input makes anything happen, so the mailbox needs no thread to watch it.
        for message in connection.receive(incoming)?.into_iter().chain(iter::from_fn(|| feed.try_recv().ok()))
        {
            writeln!(output, "{message}")?;
            output.flush()?;
        }
    }
}

struct Connection {
    desk: Desk,
    faults: Faults,
    mailbox: Mailbox,
    /// The legacy client, once it has sent `initialize`.
    negotiated: Option<Peer>,
}

impl Connection {
    fn receive(&mut self, incoming: Incoming) -> io::Result<Option<Value>> {
        let serves_batches =
            self.negotiated.as_ref().is_some_and(|peer| peer.revision == revision::WITH_BATCHES)
                || self.faults.has(Defect::BatchesServed);
        Ok(match incoming {
            Incoming::Single(Err(error))
                if error.code == message::PARSE_ERROR && self.faults.has(Defect::CrashOnMalformed) =>
            {
                return Err(io::Error::new(io::ErrorKind::InvalidData, "a line was not JSON"));
            }
            Incoming::Single(message) => self.reply_to(message),
            Incoming::Batch(messages) if serves_batches => {
                let replies: Vec<_> = messages.into_iter().filter_map(|each| self.reply_to(each)).collect();
                (!replies.is_empty()).then(|| replies.into())
            }
            Incoming::Batch(_) => Some(RpcError::no_batches().response()),
            Incoming::Response(response) => {
                if let Some(peer) = &self.negotiated {
                    self.desk.receive_response(peer, &response);
                }
                None
            }
        })
    }

    fn reply_to(&mut self, message: message::Message) -> Option<Value> {
        let reply = message.transpose()?.and_then(|call| {
            let peer = self.sender_of(&call)?;
            Ok(self.desk.first_message(&Caller::default_user(), &peer, &call, &self.mailbox))
        });
        Some(reply.unwrap_or_else(|error| error.response()))
    }

    fn sender_of(&mut self, call: &Call) -> Result<Peer, RpcError> {
        if call.is_handshake() {
            self.negotiated = Some(Peer::legacy(call, self.mailbox.clone()));
        }
        match &self.negotiated {
            Some(peer) if !call.is_modern() => Ok(peer.clone()),
            // A legacy client may ping before the handshake.
            None if !call.is_modern() && call.method == "ping" => Ok(Peer::unknown(Era::Legacy)),
            _ => revision::check_modern(call).map(|()| Peer::modern(call)),
        }
    }
}

/// Runs an upstream for one call, so that a server which is only listed opens no socket.
fn ask_passing_upstream(caller: &Caller, name: &str) -> io::Result<Value> {
    let (caller, name, sound) = (caller.clone(), name.to_owned(), Faults::new(&[]));
    let ask = async move {
        let listener = Listener::bind(0).await?;
        let link = Link::new(listener.origin())?;
        let upstream = Upstream::new(&link, None, sound);
        let (_running, stop) = watch::channel(());
        listener.serve(sound, stop, move |request| upstream.handle(request));
        tokio::task::spawn_blocking(move || Directory::built_in(&link, sound)?.find(&caller, &name)).await?
    };
    // On a thread of its own, since this one may belong to a runtime already.
    let worker = thread::Builder::new()
        .spawn(|| tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(ask))?;
    worker.join().map_err(|_| io::Error::other("the upstream failed"))?
}
