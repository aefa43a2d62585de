//! The stdio transport. The server is a child process, and each message is one line.

use std::io::ErrorKind;
use std::path::PathBuf;
use std::process::{ExitStatus, Stdio as Pipe};
use std::time::Duration;

use mcpwarrant_document::limits;
use mcpwarrant_document::text::shorten;
use mcpwarrant_model::{Cause, Gap, Process};
use process_wrap::tokio::{ChildWrapper, CommandWrap, KillOnDrop};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{ChildStderr, ChildStdin, ChildStdout};
use tokio::sync::watch;
use tokio::time::timeout;

use crate::message::too_large;
use crate::{Result, http};

/// How much of the end of a process's stderr is kept.
const LOG_BYTES: usize = 16 << 10;
/// How long a process gets to exit after its stdin is closed, and again after `SIGTERM`.
const EXIT_TIMEOUT: Duration = Duration::from_millis(500);
/// The file extensions of programs. `which` relies on `PATHEXT`, but a client that starts the guard does not pass that
/// on.
const EXTENSIONS: &[&str] = if cfg!(windows) { &["", ".com", ".exe", ".bat", ".cmd"] } else { &[""] };

pub struct Stdio {
    child: Box<dyn ChildWrapper>,
    stdin: Option<ChildStdin>,
    stdout: BufReader<ChildStdout>,
    /// The part of a line that has arrived. It survives a cancelled read.
    line: Vec<u8>,
    log: watch::Receiver<Vec<u8>>,
}

impl Stdio {
    pub fn start(program: &Process) -> Result<Self> {
        let mut child = spawn(program)?;
        let (Some(stdout), Some(stderr)) = (child.stdout().take(), child.stderr().take()) else {
            return Err(not_started(program, "its output could not be opened"));
        };
        let (writer, log) = watch::channel(Vec::new());
        tokio::spawn(drain(stderr, writer));
        let stdout = BufReader::with_capacity(64 << 10, stdout);
        Ok(Self { stdin: child.stdin().take(), child, stdout, line: Vec::new(), log })
    }

    pub async fn send(&mut self, line: &str) {
        if let Some(stdin) = &mut self.stdin {
            // A closed pipe means that it has exited, which the next read reports with the reason.
            let _ = stdin.write_all(format!("{line}\n").as_bytes()).await;
        }
    }

    pub async fn receive(&mut self) -> Result<String> {
        let room = (limits::BYTES + 1).saturating_sub(self.line.len());
        let _ = (&mut self.stdout).take(room as u64).read_until(b'\n', &mut self.line).await;
        match std::mem::take(&mut self.line) {
            line if line.is_empty() => Err(self.exited().await),
            line if line.len() > limits::BYTES => Err(too_large()),
            line => Ok(http::lossy(line)),
        }
    }

    pub(super) fn last_error_line(&self) -> Option<String> {
        let log = String::from_utf8_lossy(&self.log.borrow()).into_owned();
        error_line(&log).map(|line| shorten(line, 300).into_owned())
    }

    pub async fn close(&mut self) {
        self.stdin = None;
        if self.wait().await.is_none() {
            #[cfg(unix)]
            let _ = self.child.signal(rustix::process::Signal::TERM.as_raw());
            self.wait().await;
        }
    }

    /// Waits only for the process that we started. The wrapper's own `wait` would block on its whole group.
    async fn wait(&mut self) -> Option<ExitStatus> {
        timeout(EXIT_TIMEOUT, self.child.inner_mut().wait()).await.ok()?.ok()
    }

    async fn exited(&mut self) -> Gap {
        let how = match self.wait().await {
            Some(status) => status
                .code()
                .map_or(format!("was ended by {status}"), |code| format!("exited with code {code}")),
            None => "closed its output".to_owned(),
        };
        let _ = timeout(EXIT_TIMEOUT, self.log.wait_for(|_| false)).await;
        let said = self.last_error_line().map(|words| format!(": {words}")).unwrap_or_default();
        Gap::failed(Cause::Exited, format!("it {how} before answering{said}"))
    }
}

impl Drop for Stdio {
    fn drop(&mut self) {
        let _ = self.child.start_kill();
    }
}

/// Starts `program` with three pipes. `start_kill` ends its whole group.
pub fn spawn(program: &Process) -> Result<Box<dyn ChildWrapper>> {
    let mut command = CommandWrap::with_new(locate(program)?, |command| {
        command.args(&program.arguments).env_clear().envs(&program.env).current_dir(&program.cwd);
        command.stdin(Pipe::piped()).stdout(Pipe::piped()).stderr(Pipe::piped());
    });
    command.wrap(KillOnDrop);
    // A session of its own also keeps it from writing to our terminal through `/dev/tty`.
    #[cfg(unix)]
    command.wrap(process_wrap::tokio::ProcessSession);
    #[cfg(target_os = "linux")]
    command.wrap(process_wrap::tokio::PropagateThreadDeath::default());
    #[cfg(windows)]
    command.wrap(process_wrap::tokio::JobObject);

    command.spawn().map_err(|error| match error.kind() {
        ErrorKind::NotFound => not_started(program, "its interpreter was not found"),
        _ => not_started(program, &error.to_string()),
    })
}

fn not_started(program: &Process, why: &str) -> Gap {
    Gap::failed(Cause::DidNotStart, format!("`{}` did not start: {why}", program.name))
}

pub fn locate(program: &Process) -> Result<PathBuf> {
    if !program.cwd.is_dir() {
        let why = format!("its working folder {} does not exist", program.cwd.display());
        return Err(not_started(program, &why));
    }
    let path = program.env.iter().find(|(name, _)| name.eq_ignore_ascii_case("PATH")).map(|(_, value)| value);
    let find = |ending| which::which_in(format!("{}{ending}", program.name), path, &program.cwd).ok();
    EXTENSIONS.iter().find_map(find).ok_or_else(|| {
        let why = match (program.name.contains(['/', '\\']), program.cwd.join(&program.name).exists()) {
            (true, true) => "it is not executable",
            (true, false) => "there is no such file",
            (false, _) => "it is not on the PATH",
        };
        not_started(program, why)
    })
}

/// Keeps reading stderr, because a process blocks once that pipe is full. Only whole lines are dropped from the log, so
/// that no secret is cut in two and then missed by masking.
async fn drain(mut stderr: ChildStderr, log: watch::Sender<Vec<u8>>) {
    let mut chunk = vec![0; LOG_BYTES];
    while let Ok(length @ 1..) = stderr.read(&mut chunk).await {
        log.send_modify(|log| {
            log.extend(&chunk[..length]);
            if let Some(excess) = log.len().checked_sub(LOG_BYTES) {
                let line_end = log[excess..].iter().position(|byte| *byte == b'\n');
                log.drain(..line_end.map_or(log.len(), |at| excess + at));
            }
        });
    }
}

/// Picks the line of a log that names the error, skipping stack frames and advice.
pub fn error_line(log: &str) -> Option<&str> {
    const SKIPPED: &[&str] = &["at ", "throw ", "raise ", "File \"", "npm error code", "Node.js v", "}", "^"];
    let mut lines = log
        .lines()
        .map(str::trim)
        .filter(|line| !line.is_empty() && !SKIPPED.iter().any(|f| line.starts_with(f)));
    let first_of_npm = lines.clone().find(|line| line.starts_with("npm error"));
    let last_error =
        lines.clone().rfind(|line| line.contains("Error") || line.to_lowercase().contains("error:"));
    first_of_npm.or(last_error).or(lines.next_back())
}

#[cfg(test)]
mod tests {
    use super::error_line;

    #[test]
    fn the_error_is_picked_from_a_log() {
        for (log, line) in [
            (
                "a.js:1\n  throw new Error(x)\n  ^\nError: no KEY\n  at main (a.js)\n\nNode.js v20\n",
                "Error: no KEY",
            ),
            ("Traceback:\n  File \"a.py\"\n    raise KeyError(k)\nKeyError: 'KEY'\n", "KeyError: 'KEY'"),
            (
                "npm error code E404\nnpm error 404 Not Found\nnpm error A log is in x\n",
                "npm error 404 Not Found",
            ),
            ("starting\nset KEY first\n", "set KEY first"),
        ] {
            assert_eq!(error_line(log), Some(line));
        }
    }
}
