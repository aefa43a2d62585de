//! One start of a server, watched byte by byte. It reads far more than a client would, to tell what was meant.

use std::time::{Duration, Instant};

use mcpwarrant_document::limits;
use mcpwarrant_document::text::shorten;
use mcpwarrant_model::Process;
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{ChildStderr, ChildStdin, ChildStdout};

pub(super) const NEWEST_LEGACY: &str = "2025-11-25";
const MODERN: &str = "2026-07-28";
/// How long it gets to finish a line, or to answer once its input is closed.
const MOMENT: Duration = Duration::from_millis(700);
const KEPT_LOG: usize = 32 << 10;
/// Clients hold no more than about this much.
const MOST_OUTPUT: usize = 16 << 20;
/// Only so short an output is searched for an answer in any form.
const SEARCHED: usize = 256 << 10;

#[derive(Clone, Copy)]
pub(super) enum Opening {
    Initialize(&'static str),
    /// The same, behind a `Content-Length` header.
    Framed,
    Discover,
}

#[derive(Default)]
pub(super) struct Transcript {
    pub stdout: Vec<u8>,
    log: Vec<u8>,
    pub logged_before_reply: usize,
    /// The first answer in any form, and when it came.
    pub reply: Option<(Value, Duration)>,
    pub came_after_close: bool,
    /// Its code, or 128 and the signal.
    pub exit: Option<i32>,
    /// The count of its tools, or what went wrong in listing them.
    pub tools: Option<Result<usize, String>>,
    pub answered_notification: bool,
    pub timeline: Vec<String>,
}

struct Trial {
    stdin: Option<ChildStdin>,
    stdout: Option<ChildStdout>,
    stderr: Option<ChildStderr>,
    started: Instant,
    last_read: Instant,
    seen: Transcript,
}

pub(super) async fn run(process: &Process, opening: Opening, patience: Duration) -> Transcript {
    let mut child = match mcpwarrant_wire::spawn(process) {
        Ok(child) => child,
        Err(gap) => {
            return Transcript { exit: Some(126), log: gap.reason.into_bytes(), ..Transcript::default() };
        }
    };
    let (stdin, stdout, stderr) = (child.stdin().take(), child.stdout().take(), child.stderr().take());
    let mut trial = Trial {
        stdin,
        stdout,
        stderr,
        started: Instant::now(),
        last_read: Instant::now(),
        seen: Transcript::default(),
    };
    trial.converse(opening, patience).await;
    if trial.stdout.is_none() {
        trial.read_until(MOMENT, |trial| trial.stderr.is_none()).await;
        let status = tokio::time::timeout(MOMENT, child.inner_mut().wait()).await.ok().and_then(Result::ok);
        // An exit that we asked for, by closing its input, says nothing.
        trial.seen.exit = status.filter(|_| trial.stdin.is_some()).map(|status| status.code().unwrap_or(128));
        trial.seen.exit.inspect(|code| trial.note(&format!("exited with code {code}")));
    }
    let _ = child.start_kill();
    let _ = tokio::time::timeout(MOMENT, child.inner_mut().wait()).await;
    trial.seen
}

impl Trial {
    async fn converse(&mut self, opening: Opening, patience: Duration) {
        let client = json!({"name": "mcpwarrant", "version": env!("CARGO_PKG_VERSION")});
        let hello = |revision| json!({"protocolVersion": revision, "capabilities": {}, "clientInfo": client});
        let (method, mut params) = match opening {
            Opening::Initialize(revision) => ("initialize", hello(revision)),
            Opening::Framed => ("initialize", hello(NEWEST_LEGACY)),
            Opening::Discover => (
                "server/discover",
                json!({"_meta": {
                    "io.modelcontextprotocol/protocolVersion": MODERN,
                    "io.modelcontextprotocol/clientCapabilities": {},
                    "io.modelcontextprotocol/clientInfo": client,
                }}),
            ),
        };
        let request = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).to_string();
        self.send(&match opening {
            Opening::Framed => format!("Content-Length: {}\r\n\r\n{request}", request.len()),
            _ => request + "\n",
        })
        .await;
        self.note(&format!("sent `{method}`"));

        let is_over = |trial: &Self| trial.stdout.is_none() || any_answer(&trial.seen.stdout).is_some();
        if !self.read_until(patience, is_over).await {
            self.note("no answer; closed its input");
            (self.stdin, self.seen.came_after_close) = (None, true);
            self.read_until(2 * MOMENT, is_over).await;
        }
        let Some(reply) = any_answer(&self.seen.stdout) else { return };
        self.seen.reply = Some((reply, self.last_read - self.started));
        self.note("answered");
        let has_line = self.read_until(MOMENT, |trial| trial.seen.lines().any(|line| is_answer(&line))).await;
        if !has_line || !self.seen.is_accepted() || self.stdin.is_none() || matches!(opening, Opening::Framed)
        {
            return;
        }
        if !matches!(opening, Opening::Discover) {
            self.send("{\"jsonrpc\":\"2.0\",\"method\":\"notifications/initialized\"}\n").await;
            params = json!({});
        }
        self.seen.tools = Some(self.list(params, patience).await);
        // A server that also opens a port may fail just after a good start.
        self.read_until(MOMENT / 2, |trial| trial.stdout.is_none()).await;
    }

    async fn list(&mut self, mut params: Value, patience: Duration) -> Result<usize, String> {
        let (mut count, mut read) = (0, 0);
        for id in (2..).take(limits::PAGES) {
            self.send(&format!(
                "{}\n",
                json!({"jsonrpc": "2.0", "id": id, "method": "tools/list", "params": params})
            ))
            .await;
            let deadline = Instant::now() + patience;
            let page = loop {
                let end = |trial: &Self| memchr::memchr(b'\n', &trial.seen.stdout[read..]);
                self.read_until(deadline.saturating_duration_since(Instant::now()), |trial| {
                    trial.stdout.is_none() || end(trial).is_some()
                })
                .await;
                let length = end(self).ok_or("got no answer")?;
                let message: Value =
                    serde_json::from_slice(&self.seen.stdout[read..read + length]).unwrap_or_default();
                read += length + 1;
                self.seen.answered_notification |= is_answer(&message) && message["id"].is_null();
                if is_answer(&message) && message["id"] == id {
                    break message;
                }
            };
            let has_none = id == 2
                && page["error"]["code"] == -32601
                && self
                    .seen
                    .reply
                    .as_ref()
                    .is_some_and(|(reply, _)| reply["result"]["capabilities"]["tools"].is_null());
            let tools = page["result"]["tools"].as_array().map(Vec::len).or(has_none.then_some(0));
            count += tools.ok_or_else(|| {
                format!("was answered with {}", shorten(&page.get("error").unwrap_or(&page).to_string(), 200))
            })?;
            match &page["result"]["nextCursor"] {
                Value::Null => return Ok(count),
                cursor => params["cursor"] = cursor.clone(),
            }
        }
        Err("never stops sending pages".to_owned())
    }

    async fn send(&mut self, text: &str) {
        if let Some(stdin) = &mut self.stdin {
            let _ = tokio::time::timeout(MOMENT, stdin.write_all(text.as_bytes())).await;
        }
    }

    fn note(&mut self, event: &str) {
        self.seen.timeline.push(format!("{:.1} s {event}", self.started.elapsed().as_secs_f64()));
    }

    /// Drains both outputs without a pause. Tells whether `is_done` came true in time.
    async fn read_until(&mut self, patience: Duration, is_done: impl Fn(&Self) -> bool) -> bool {
        async fn read(pipe: &mut Option<impl AsyncReadExt + Unpin>, into: &mut Vec<u8>) -> usize {
            let Some(open) = pipe else { return std::future::pending().await };
            into.reserve(64 << 10);
            let length = open.read_buf(into).await.unwrap_or(0);
            pipe.take_if(|_| length == 0 || into.len() > MOST_OUTPUT);
            length
        }
        let deadline = tokio::time::Instant::now() + patience;
        while !is_done(self) {
            let Self { stdout, stderr, seen, .. } = self;
            loop {
                tokio::select! {
                    biased;
                    () = tokio::time::sleep_until(deadline) => return false,
                    _ = read(stdout, &mut seen.stdout) => break self.last_read = Instant::now(),
                    length = read(stderr, &mut seen.log) => {
                        seen.logged_before_reply += if seen.reply.is_none() { length } else { 0 };
                        seen.trim_log();
                        if length == 0 {
                            break;
                        }
                    }
                }
            }
        }
        true
    }
}

impl Transcript {
    /// Only whole lines are dropped, so that no secret is cut in two.
    fn trim_log(&mut self) {
        if let Some(excess) = self.log.len().checked_sub(KEPT_LOG) {
            self.log
                .drain(..memchr::memchr(b'\n', &self.log[excess..]).map_or(self.log.len(), |at| excess + at));
        }
    }

    pub(super) fn log(&self) -> String {
        text_of(&self.log)
    }

    /// Each whole line as a client would parse it. Null if it is no JSON.
    pub(super) fn lines(&self) -> impl Iterator<Item = Value> {
        self.stdout
            .split_inclusive(|byte| *byte == b'\n')
            .filter(|line| line.ends_with(b"\n"))
            .map(|line| serde_json::from_slice(line).unwrap_or_default())
    }

    pub(super) fn is_accepted(&self) -> bool {
        self.reply.as_ref().is_some_and(|(reply, _)| reply["result"].is_object() && reply["id"] == 1)
    }

    pub(super) fn works(&self) -> bool {
        matches!(self.tools, Some(Ok(_))) && self.exit.is_none()
    }
}

/// UTF-16 would put a NUL between the letters of a secret, and so get it past the mask.
pub(super) fn text_of(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).replace('\0', "")
}

pub(super) fn is_answer(message: &Value) -> bool {
    (message.get("result").is_some() || message.get("error").is_some())
        && (message.get("jsonrpc").is_some() || message.get("id").is_some())
}

/// An answer behind any prefix, over several lines, or in UTF-16 or a code page.
fn any_answer(bytes: &[u8]) -> Option<Value> {
    const MOST_STARTS: usize = 200;
    let text = text_of(Some(bytes).filter(|bytes| bytes.len() <= SEARCHED).unwrap_or_default());
    let mut starts = text.match_indices('{').map(|(at, _)| at).take(MOST_STARTS);
    let near = starts.find_map(|at| {
        serde_json::Deserializer::from_str(&text[at..]).into_iter::<Value>().next()?.ok().filter(is_answer)
    });
    near.or_else(|| {
        serde_json::from_slice(bytes.strip_suffix(b"\n")?.rsplit(|byte| *byte == b'\n').next()?)
            .ok()
            .filter(is_answer)
    })
}
