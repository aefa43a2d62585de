//! The desk over standard input and output: both eras, no authorization, always as the default user.

use std::io::{self, BufRead, Read, Write};
use std::thread;

use serde_json::Value;
use tokio::sync::watch;

use crate::desk::message::{self, Call, Incoming, RpcError};
use crate::desk::revision::{self, Era};
use crate::desk::{Answer, Desk};
use crate::directory::Directory;
use crate::fault::{Defect, Fault, Faults};
use crate::http::Listener;
use crate::identity::Caller;
use crate::upstream::{Link, Upstream};

const MAX_LINE: usize = 256 * 1024;

/// Serves until stdin ends. Blocks.
pub fn serve_stdio(faults: &[&'static Fault]) -> io::Result<()> {
    serve(io::stdin().lock(), io::stdout().lock(), Faults::new(faults))
}

pub(crate) fn serve(mut input: impl BufRead, mut output: impl Write, faults: Faults) -> io::Result<()> {
    let mut connection =
        Connection { desk: Desk::new(faults, ask_passing_upstream), faults, negotiated: None };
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
        if let Some(reply) = connection.receive(incoming)? {
            writeln!(output, "{reply}")?;
            output.flush()?;
        }
    }
}

struct Connection {
    desk: Desk,
    faults: Faults,
    /// The legacy revision, once `initialize` has settled one.
    negotiated: Option<&'static str>,
}

impl Connection {
    fn receive(&mut self, incoming: Incoming) -> io::Result<Option<Value>> {
        let serves_batches =
            self.negotiated == Some(revision::WITH_BATCHES) || self.faults.has(Defect::BatchesServed);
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
        })
    }

    fn reply_to(&mut self, message: message::Message) -> Option<Value> {
        let answer = match message {
            Ok(call) => self.answer(&call?),
            Err(error) => Err(error),
        };
        Some(answer.map_or_else(|error| error.response(), Answer::into_message))
    }

    fn answer(&mut self, call: &Call) -> Result<Answer, RpcError> {
        if call.is_handshake() {
            self.negotiated = Some(revision::negotiate(call));
        }
        let era = match self.negotiated {
            Some(_) if !call.is_modern() => Era::Legacy,
            // A legacy client may ping before the handshake.
            None if !call.is_modern() && call.method == "ping" => Era::Legacy,
            _ => revision::check_modern(call).map(|()| Era::Modern)?,
        };
        self.desk.answer(&Caller::default_user(), era, call)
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
