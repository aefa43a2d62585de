//! Reads and writes lines on a pipe.

use std::io::{BufRead, Read, Write};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Condvar, Mutex, mpsc};

use mcpwarrant_document::limits;

use crate::locked;

/// This much of the end of an oversized line is kept, because the message's id may be there.
const TAIL: usize = 256;

/// Reads the next line that is not blank. A line over `limit` loses its middle, but stays over the limit.
pub fn read_line(reader: &mut impl BufRead, limit: usize) -> Option<String> {
    let mut line = Vec::new();
    while line.trim_ascii().is_empty() {
        line.clear();
        reader
            .by_ref()
            .take(limit as u64 + 2)
            .read_until(b'\n', &mut line)
            .ok()
            .filter(|length| *length > 0)?;
    }
    let kept = line.len();
    while kept > limit
        && !line.ends_with(b"\n")
        && reader.by_ref().take(1 << 20).read_until(b'\n', &mut line).is_ok_and(|length| length > 0)
    {
        line.drain(kept..line.len().saturating_sub(TAIL).max(kept));
    }
    line.truncate(line.trim_ascii_end().len());
    if line.starts_with("\u{FEFF}".as_bytes()) {
        line.drain(..3);
    }
    Some(mcpwarrant_wire::http::lossy(line))
}

/// The writing end of a pipe. One thread writes directly, and so blocks when the reader is slow. All other threads
/// queue their lines. Otherwise two peers that are both blocked on writing would deadlock through the guard.
pub(super) struct Pipe {
    shared: Arc<PipeState>,
    /// Sending `None` closes the pipe.
    queue: mpsc::Sender<Option<String>>,
    /// How many lines are announced and not yet written.
    announced: AtomicUsize,
}

struct PipeState {
    writer: Mutex<Option<Box<dyn Write + Send>>>,
    queued_bytes: Mutex<usize>,
    drained: Condvar,
}

impl PipeState {
    fn write(&self, mut line: String) {
        line.push('\n');
        // The error is ignored, because a peer that has gone is noticed when its output ends.
        let _ = locked(&self.writer)
            .as_mut()
            .map(|writer| writer.write_all(line.as_bytes()).and_then(|()| writer.flush()));
    }
}

impl Pipe {
    pub(super) fn new(writer: impl Write + Send + 'static) -> Arc<Self> {
        let shared = Arc::new(PipeState {
            writer: Mutex::new(Some(Box::new(writer))),
            queued_bytes: Mutex::new(0),
            drained: Condvar::new(),
        });
        let (queue, lines) = mpsc::channel::<Option<String>>();
        let own = shared.clone();
        std::thread::spawn(move || {
            for line in lines {
                let length = line.as_ref().map_or(0, String::len);
                match line {
                    Some(line) => own.write(line),
                    None => *locked(&own.writer) = None,
                }
                *locked(&own.queued_bytes) -= length;
                own.drained.notify_all();
            }
        });
        Arc::new(Self { shared, queue, announced: AtomicUsize::new(0) })
    }

    /// Says that `write` will be called, so that the pipe does not count as drained meanwhile.
    pub(super) fn announce(&self) {
        self.announced.fetch_add(1, Ordering::SeqCst);
    }

    pub(super) fn write(&self, line: String) {
        let drained = self.shared.drained.wait_while(locked(&self.shared.queued_bytes), |bytes| *bytes > 0);
        drop(drained);
        self.shared.write(line);
        self.announced.fetch_sub(1, Ordering::SeqCst);
    }

    /// Queues `line`. Returns false if the queue is full.
    pub(super) fn queue(&self, line: String) -> bool {
        let mut bytes = locked(&self.shared.queued_bytes);
        let has_room = *bytes <= limits::BYTES;
        if has_room {
            *bytes += line.len();
            let _ = self.queue.send(Some(line));
        }
        has_room
    }

    pub(super) fn is_drained(&self) -> bool {
        *locked(&self.shared.queued_bytes) == 0 && self.announced.load(Ordering::SeqCst) == 0
    }

    pub(super) fn close(&self) {
        let _ = self.queue.send(None);
    }
}
