//! Lines to and from a pipe.

use std::io::{BufRead, Read, Write};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Condvar, Mutex, PoisonError, mpsc};

use mcpwarrant_document::limits;

use crate::locked;

/// What is kept of the end of a line that is too long, where its id may be.
const TAIL: usize = 256;

/// `None` at the end. A line past the limit comes without its middle, and is still past it.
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

/// One thread writes to it directly, and so feels it when the reader is slow. All others only queue,
/// or two peers that each wait to write would hold each other up through us.
pub(super) struct Pipe {
    shared: Arc<Shared>,
    /// `None` closes it.
    queue: mpsc::Sender<Option<String>>,
    /// How many lines are announced and not yet written.
    announced: AtomicUsize,
}

struct Shared {
    writer: Mutex<Option<Box<dyn Write + Send>>>,
    queued_bytes: Mutex<usize>,
    drained: Condvar,
}

impl Shared {
    fn write(&self, mut line: String) {
        line.push('\n');
        // A reader that has gone shows as the end of what it writes.
        let _ = locked(&self.writer)
            .as_mut()
            .map(|writer| writer.write_all(line.as_bytes()).and_then(|()| writer.flush()));
    }
}

impl Pipe {
    pub(super) fn new(writer: impl Write + Send + 'static) -> Arc<Self> {
        let shared = Arc::new(Shared {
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
        drop(
            self.shared
                .drained
                .wait_while(locked(&self.shared.queued_bytes), |bytes| *bytes > 0)
                .unwrap_or_else(PoisonError::into_inner),
        );
        self.shared.write(line);
        self.announced.fetch_sub(1, Ordering::SeqCst);
    }

    /// Tells whether there was room.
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
