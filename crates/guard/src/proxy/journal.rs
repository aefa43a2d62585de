//! Where each decision goes: the log, the user's hook, and a line for whoever reads the client's log.

use std::io::Write;
use std::process::{Command, Stdio};
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use crate::disk::audit::Log;
use crate::refusal::Refusal;
use crate::{Record, Verdict};

/// A server must not be able to start the hook without end. What is dropped is still in the log.
const MOST_WAITING: usize = 64;
const LONGEST_HOOK: Duration = Duration::from_secs(10);

pub(super) type Tell = Arc<dyn Fn(&str) + Send + Sync>;

pub struct Journal {
    /// `None` if nothing is guarded, and so nothing is recorded.
    log: Option<Log>,
    hook: Option<(mpsc::SyncSender<String>, JoinHandle<()>)>,
    pub(super) tell: Tell,
}

impl Journal {
    /// `hook` is a program with its arguments, which gets each alarming line on its standard input.
    pub fn new(log: Log, hook: Vec<String>, tell: impl Fn(&str) + Send + Sync + 'static) -> Self {
        let tell: Tell = Arc::new(tell);
        let hook = hook.split_first().map(|(program, arguments)| {
            let (mut command, tell) = (Command::new(program), tell.clone());
            // Our standard output is the protocol.
            command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::null());
            let (sender, lines) = mpsc::sync_channel::<String>(MOST_WAITING);
            let run = move || {
                lines
                    .iter()
                    .filter_map(|line| alert(&mut command, &line).err())
                    .for_each(|why| tell(&format!("mcpwarrant: the alert hook failed: {why}")))
            };
            (sender, std::thread::spawn(run))
        });
        Self { log: Some(log), hook, tell }
    }

    /// For passing messages on with no rules.
    pub fn none() -> Self {
        Self { log: None, hook: None, tell: Arc::new(|_| {}) }
    }

    pub(super) fn note(&mut self, record: Record) -> Result<(), Refusal> {
        let Some(log) = &mut self.log else { return Ok(()) };
        if let Some(reason) = record.reason.as_ref().filter(|_| record.verdict != Verdict::Allowed) {
            let mode = if record.monitor { " (only recorded)" } else { "" };
            (self.tell)(&format!(
                "mcpwarrant, guarding `{}`: {}{mode}: {reason}",
                record.server,
                record.verdict.name()
            ));
        }
        let is_alarming = record.is_alarming();
        let line = log.append(record).map_err(|error| {
            Refusal::new(
                "unavailable",
                format!("the log {} cannot be written: {error}", log.path().display()),
                "Mend that, and try again",
            )
        })?;
        if let Some((hook, _)) = self.hook.as_ref().filter(|_| is_alarming) {
            let _ = hook.try_send(line);
        }
        Ok(())
    }

    /// Gives the last alerts time to go out.
    pub(super) fn finish(&mut self) {
        let (started, hook) = (Instant::now(), self.hook.take().map(|(_, thread)| thread));
        while hook.as_ref().is_some_and(|thread| !thread.is_finished()) && started.elapsed() < LONGEST_HOOK {
            std::thread::sleep(Duration::from_millis(5));
        }
    }
}

fn alert(command: &mut Command, line: &str) -> std::io::Result<()> {
    let (mut child, started) = (command.spawn()?, Instant::now());
    let _ = child.stdin.take().map(|mut stdin| stdin.write_all(line.as_bytes()));
    while child.try_wait()?.is_none() && started.elapsed() < LONGEST_HOOK {
        std::thread::sleep(Duration::from_millis(5));
    }
    let _ = child.kill();
    let status = child.wait()?;
    if status.success() { Ok(()) } else { Err(std::io::Error::other(status.to_string())) }
}
