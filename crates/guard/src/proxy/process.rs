//! Runs a stdio server as a child process.

use std::collections::VecDeque;
use std::fs::File;
use std::io::BufReader;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use mcpwarrant_document::limits;
use mcpwarrant_document::text::shorten;
use mcpwarrant_model::{Process, Redactor};
use mcpwarrant_redact::MASK;
use mcpwarrant_redact::secret::KeyLines;
use process_wrap::tokio::ChildWrapper;

use super::dispatch::{ConnectionId, Context, Proxy, Side};
use super::pipe::{Pipe, read_line};
use crate::locked;

/// This many lines of the server's standard error are kept, to explain why it exited.
const LAST_LINES: usize = 40;
const MAX_LOG_LINE: usize = 16 << 10;
/// The server's last output may take this long to arrive.
const GRACE: Duration = Duration::from_millis(150);

pub(super) struct Child {
    process: Box<dyn ChildWrapper>,
    pub stdin: Arc<Pipe>,
    reader: std::thread::JoinHandle<()>,
    log: Arc<Mutex<VecDeque<String>>>,
    gone_since: Option<Instant>,
}

/// Turns a tokio pipe into a blocking file, because the threads read and write without a runtime.
macro_rules! blocking {
    ($pipe:expr) => {{
        #[cfg(unix)]
        let owned = $pipe.take().and_then(|pipe| pipe.into_owned_fd().ok());
        #[cfg(windows)]
        let owned = $pipe.take().and_then(|pipe| pipe.into_owned_handle().ok());
        File::from(owned.ok_or("its pipes could not be opened")?)
    }};
}

impl Child {
    /// Only the runtime's thread may call this: on Linux a child ends with the thread that started it.
    pub(super) fn start(
        program: &Process,
        proxy: &Arc<Proxy>,
        connection: ConnectionId,
        redactor: Arc<Redactor>,
    ) -> Result<Self, String> {
        let mut process = mcpwarrant_wire::spawn(program).map_err(|gap| gap.reason)?;
        let (stdin, stdout, stderr) =
            (blocking!(process.stdin()), blocking!(process.stdout()), blocking!(process.stderr()));
        let log = Arc::new(Mutex::new(VecDeque::new()));
        let (last_lines, print, proxy) = (log.clone(), proxy.print.clone(), proxy.clone());
        std::thread::spawn(move || {
            let (mut stderr, mut key_lines) = (BufReader::new(stderr), KeyLines::default());
            while let Some(mut line) = read_line(&mut stderr, MAX_LOG_LINE) {
                key_lines.part_in(&line).into_iter().for_each(|part| line.replace_range(part, MASK));
                print(&redactor.clean(&line.replace('\t', "    ")));
                let mut last_lines = locked(&last_lines);
                last_lines.push_back(line);
                if last_lines.len() > LAST_LINES {
                    last_lines.pop_front();
                }
            }
        });
        let reader = std::thread::spawn(move || {
            let mut stdout = BufReader::with_capacity(64 << 10, stdout);
            while let Some(line) = read_line(&mut stdout, limits::BYTES) {
                proxy.run(connection, &Context::writing_to(Side::Client), |guard| guard.server_sent(line));
            }
        });
        Ok(Self { process, stdin: Pipe::new(stdin), reader, log, gone_since: None })
    }

    pub(super) fn has_exited(&mut self) -> bool {
        !matches!(self.process.inner_mut().try_wait(), Ok(None))
    }

    /// Whether it has exited, and all that it wrote has been read.
    pub(super) fn is_finished(&mut self) -> bool {
        self.has_exited() && self.reader.is_finished()
    }

    /// Describes how the server ended, once all of its output has been read. It also returns the last of its log.
    pub(super) fn end(&mut self) -> Option<(String, String)> {
        let status = self.process.inner_mut().try_wait().ok().flatten();
        if status.is_none() && !self.reader.is_finished() {
            return None;
        }
        // A process that the server left behind may keep its output open.
        let timeout = if self.reader.is_finished() { GRACE } else { 10 * GRACE };
        if self.gone_since.get_or_insert_with(Instant::now).elapsed() < timeout {
            return None;
        }
        let how = status.map_or("closed its output".to_owned(), |status| {
            status.code().map_or(format!("was ended by {status}"), |code| format!("exited with code {code}"))
        });
        let log = locked(&self.log).make_contiguous().join("\n");
        let said = mcpwarrant_wire::error_line(&log)
            .map(|line| format!(": {}", shorten(line, 300)))
            .unwrap_or_default();
        Some((format!("the server {how}{said}"), log))
    }

    pub(super) fn terminate(&self) {
        #[cfg(unix)]
        let _ = self.process.signal(rustix::process::Signal::TERM.as_raw());
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        let _ = self.process.start_kill();
    }
}
