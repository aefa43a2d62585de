//! Sends each decision to the audit log, to the user's alert hook, and to the log that the client keeps.

use std::io::Write;
use std::process::{Command, Stdio};
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use crate::disk::audit::Log;
use crate::refusal::Refusal;
use crate::{Record, Verdict};

/// This limit keeps a server from starting the hook endlessly. An alert that is dropped is still in the log.
const MAX_QUEUED: usize = 64;
const HOOK_TIMEOUT: Duration = Duration::from_secs(10);

pub(super) type PrintLine = Arc<dyn Fn(&str) + Send + Sync>;

pub struct Recorder {
    /// It is `None` if nothing is guarded, and so nothing is recorded.
    log: Option<Log>,
    hook: Option<(mpsc::SyncSender<String>, JoinHandle<()>)>,
    pub(super) print: PrintLine,
}

impl Recorder {
    /// `hook` is a program with its arguments, which gets each alarming line on its standard input.
    pub fn new(log: Log, hook: Vec<String>, print: impl Fn(&str) + Send + Sync + 'static) -> Self {
        let print: PrintLine = Arc::new(print);
        let hook = hook.split_first().map(|(program, arguments)| {
            let (mut command, print) = (Command::new(program), print.clone());
            // Our standard output carries the protocol, so the hook must not write to it.
            command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::null());
            let (sender, lines) = mpsc::sync_channel::<String>(MAX_QUEUED);
            let run = move || {
                lines
                    .iter()
                    .filter_map(|line| alert(&mut command, &line).err())
                    .for_each(|why| print(&format!("mcpwarrant: the alert hook failed: {why}")))
            };
            (sender, std::thread::spawn(run))
        });
        Self { log: Some(log), hook, print }
    }

    /// Makes a journal that records nothing, for forwarding messages without a policy.
    pub fn none() -> Self {
        Self { log: None, hook: None, print: Arc::new(|_| {}) }
    }

    pub(crate) fn note(&mut self, record: Record) -> Result<(), Refusal> {
        let Some(log) = &mut self.log else { return Ok(()) };
        if let Some(reason) = record.reason.as_ref().filter(|_| record.verdict != Verdict::Allowed) {
            let mode = if record.monitor { " (only recorded)" } else { "" };
            let (server, verdict) = (&record.server, record.verdict.name());
            (self.print)(&format!("mcpwarrant, guarding `{server}`: {verdict}{mode}: {reason}"));
        }
        let is_alarming = record.is_alarming();
        let line = log.append(record).map_err(|error| {
            let cause = format!("the log {} cannot be written: {error}", log.path().display());
            Refusal::new("unavailable", cause, "Fix that, and try again")
        })?;
        if let Some((hook, _)) = self.hook.as_ref().filter(|_| is_alarming) {
            let _ = hook.try_send(line);
        }
        Ok(())
    }

    /// Gives the last alerts time to go out.
    pub(crate) fn finish(&mut self) {
        let (started, hook) = (Instant::now(), self.hook.take().map(|(_, thread)| thread));
        while hook.as_ref().is_some_and(|thread| !thread.is_finished()) && started.elapsed() < HOOK_TIMEOUT {
            std::thread::sleep(Duration::from_millis(5));
        }
    }
}

fn alert(command: &mut Command, line: &str) -> std::io::Result<()> {
    let (mut child, started) = (command.spawn()?, Instant::now());
    let _ = child.stdin.take().map(|mut stdin| stdin.write_all(line.as_bytes()));
    while child.try_wait()?.is_none() && started.elapsed() < HOOK_TIMEOUT {
        std::thread::sleep(Duration::from_millis(5));
    }
    let _ = child.kill();
    let status = child.wait()?;
    if status.success() { Ok(()) } else { Err(std::io::Error::other(status.to_string())) }
}
