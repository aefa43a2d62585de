//! Serves MCP over standard input and output. There is no authorization, so every call is the default user's.

use std::io::{self, BufRead, Read, Write};
use std::{iter, thread};

use serde_json::Value;
use tokio::sync::watch;

use crate::customer_api::CustomerApi;
use crate::fault::{Defect, Fault, Faults};
use crate::http::Listener;
use crate::identity::Caller;
use crate::outbox::Outbox;
use crate::service::Service;
use crate::service::message::{self, Call, Incoming, RpcError};
use crate::service::peer::Peer;
use crate::service::revision::{self, Era};
use crate::upstream::{Upstream, UpstreamClient};

const MAX_LINE: usize = 256 * 1024;

/// Serves MCP until standard input ends. This call blocks.
pub fn serve_stdio(faults: &[&'static Fault]) -> io::Result<()> {
    serve(io::stdin().lock(), io::stdout().lock(), Faults::new(faults))
}

pub(crate) fn serve(mut input: impl BufRead, mut output: impl Write, faults: Faults) -> io::Result<()> {
    let (outbox, mut feed) = Outbox::opened();
    let mut server = StdioServer {
        service: Service::new(faults, Box::new(ask_temporary_upstream))?,
        faults,
        outbox,
        negotiated: None,
    };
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
        // Messages are sent only in reaction to input, so no thread needs to watch the outbox.
        for message in server.receive(incoming)?.into_iter().chain(iter::from_fn(|| feed.try_recv().ok())) {
            writeln!(output, "{message}")?;
            output.flush()?;
        }
    }
}

struct StdioServer {
    service: Service,
    faults: Faults,
    outbox: Outbox,
    /// The legacy client, once it has sent `initialize`.
    negotiated: Option<Peer>,
}

impl StdioServer {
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
                    self.service.receive_response(peer, &response);
                }
                None
            }
        })
    }

    fn reply_to(&mut self, message: message::Message) -> Option<Value> {
        let reply = message.transpose()?.and_then(|call| {
            let peer = self.sender_of(&call)?;
            Ok(self.service.first_message(&Caller::default_user(), &peer, &call, &self.outbox))
        });
        Some(reply.unwrap_or_else(|error| error.response()))
    }

    fn sender_of(&mut self, call: &Call) -> Result<Peer, RpcError> {
        if call.is_handshake() {
            self.negotiated = Some(Peer::legacy(call, self.outbox.clone()));
        }
        match &self.negotiated {
            Some(peer) if !call.is_modern() => Ok(peer.clone()),
            // A legacy client may ping before the handshake.
            None if !call.is_modern() && call.method == "ping" => Ok(Peer::unknown(Era::Legacy)),
            _ => revision::check_modern(call).map(|()| Peer::modern(call)),
        }
    }
}

/// Starts an upstream for this one call, so that a server whose tools are only listed opens no socket.
fn ask_temporary_upstream(caller: &Caller, name: &str) -> io::Result<Value> {
    let (caller, name, sound) = (caller.clone(), name.to_owned(), Faults::new(&[]));
    let ask = async move {
        let listener = Listener::bind(0).await?;
        let link = UpstreamClient::new(listener.origin())?;
        let upstream = Upstream::new(&link, None, sound);
        let (_running, stop) = watch::channel(());
        listener.serve(sound, stop, move |request| upstream.handle(request));
        tokio::task::spawn_blocking(move || CustomerApi::new(&link, sound)?.find(&caller, &name)).await?
    };
    // The call gets its own thread, because this thread may already belong to a runtime.
    let worker = thread::Builder::new()
        .spawn(|| tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(ask))?;
    worker.join().map_err(|_| io::Error::other("the upstream failed"))?
}
