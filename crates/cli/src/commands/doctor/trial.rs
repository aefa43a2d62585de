//! Starts a server once and records its raw output. It accepts malformed answers, so that their fault can be named.

use std::time::{Duration, Instant};

use mcpwarrant_document::limits;
use mcpwarrant_document::text::shorten;
use mcpwarrant_model::Process;
use mcpwarrant_wire::paging::{Next, Pager};
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{ChildStderr, ChildStdin, ChildStdout};

pub(super) const NEWEST_LEGACY: &str = "2025-11-25";
const MODERN: &str = "2026-07-28";
/// How long a server gets to finish a line, or to answer after its input is closed.
const GRACE_PERIOD: Duration = Duration::from_millis(700);
const MAX_LOG_BYTES: usize = 32 << 10;
/// Clients buffer about this much output at most.
const MAX_OUTPUT_BYTES: usize = 16 << 20;
/// A longer output is not searched for a malformed answer.
const MAX_SEARCHED_BYTES: usize = 256 << 10;

#[derive(Clone, Copy)]
pub(super) enum FirstRequest {
    Initialize(&'static str),
    /// `initialize` with a `Content-Length` header, as in the Language Server Protocol.
    Framed,
    Discover,
}

#[derive(Default)]
pub(super) struct Transcript {
    pub stdout: Vec<u8>,
    log: Vec<u8>,
    pub logged_before_reply: usize,
    /// The first answer, even a malformed one, and how long it took.
    pub reply: Option<(Value, Duration)>,
    pub came_after_close: bool,
    /// The exit code, or 128 if a signal ended the server.
    pub exit: Option<i32>,
    /// The number of tools, or what went wrong in listing them.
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

pub(super) async fn run(process: &Process, request_kind: FirstRequest, timeout: Duration) -> Transcript {
    let mut child = match mcpwarrant_wire::spawn(process) {
        Ok(child) => child,
        Err(gap) => {
            return Transcript { exit: Some(126), log: gap.reason.into_bytes(), ..Transcript::default() };
        }
    };
    let (stdin, stdout, stderr) = (child.stdin().take(), child.stdout().take(), child.stderr().take());
    let (started, seen) = (Instant::now(), Transcript::default());
    let mut trial = Trial { stdin, stdout, stderr, started, last_read: started, seen };
    trial.converse(request_kind, timeout).await;
    if trial.stdout.is_none() {
        trial.read_until(GRACE_PERIOD, |trial| trial.stderr.is_none()).await;
        let status =
            tokio::time::timeout(GRACE_PERIOD, child.inner_mut().wait()).await.ok().and_then(Result::ok);
        // An exit after we closed the server's input is expected, so it is not recorded.
        trial.seen.exit = status.filter(|_| trial.stdin.is_some()).map(|status| status.code().unwrap_or(128));
        trial.seen.exit.inspect(|code| trial.note(&format!("exited with code {code}")));
    }
    let _ = child.start_kill();
    let _ = tokio::time::timeout(GRACE_PERIOD, child.inner_mut().wait()).await;
    trial.seen
}

impl Trial {
    async fn converse(&mut self, request_kind: FirstRequest, timeout: Duration) {
        let client = json!({"name": "mcpwarrant", "version": env!("CARGO_PKG_VERSION")});
        let hello = |revision| json!({"protocolVersion": revision, "capabilities": {}, "clientInfo": client});
        let (method, mut params) = match request_kind {
            FirstRequest::Initialize(revision) => ("initialize", hello(revision)),
            FirstRequest::Framed => ("initialize", hello(NEWEST_LEGACY)),
            FirstRequest::Discover => (
                "server/discover",
                json!({"_meta": {
                    "io.modelcontextprotocol/protocolVersion": MODERN,
                    "io.modelcontextprotocol/clientCapabilities": {},
                    "io.modelcontextprotocol/clientInfo": client,
                }}),
            ),
        };
        let request = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).to_string();
        self.send(&match request_kind {
            FirstRequest::Framed => format!("Content-Length: {}\r\n\r\n{request}", request.len()),
            _ => request + "\n",
        })
        .await;
        self.note(&format!("sent `{method}`"));

        let is_over = |trial: &Self| trial.stdout.is_none() || any_answer(&trial.seen.stdout).is_some();
        if !self.read_until(timeout, is_over).await {
            self.note("no answer; closed its input");
            (self.stdin, self.seen.came_after_close) = (None, true);
            self.read_until(2 * GRACE_PERIOD, is_over).await;
        }
        let Some(reply) = any_answer(&self.seen.stdout) else { return };
        self.seen.reply = Some((reply, self.last_read - self.started));
        self.note("answered");
        let has_line =
            self.read_until(GRACE_PERIOD, |trial| trial.seen.lines().any(|line| is_answer(&line))).await;
        if !has_line
            || !self.seen.is_accepted()
            || self.stdin.is_none()
            || matches!(request_kind, FirstRequest::Framed)
        {
            return;
        }
        if !matches!(request_kind, FirstRequest::Discover) {
            self.send("{\"jsonrpc\":\"2.0\",\"method\":\"notifications/initialized\"}\n").await;
            params = json!({});
        }
        self.seen.tools = Some(self.list(params, timeout).await);
        // A server that also opens a port may fail just after a good start.
        self.read_until(GRACE_PERIOD / 2, |trial| trial.stdout.is_none()).await;
    }

    async fn list(&mut self, mut params: Value, timeout: Duration) -> Result<usize, String> {
        let (mut count, mut read) = (0, 0);
        let mut pager = Pager::allowing_repeats(limits::PAGES);
        for id in 2.. {
            self.send(&format!(
                "{}\n",
                json!({"jsonrpc": "2.0", "id": id, "method": "tools/list", "params": params})
            ))
            .await;
            let deadline = Instant::now() + timeout;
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
            let cursor = Some(page["result"]["nextCursor"].clone()).filter(|cursor| !cursor.is_null());
            match pager.advance(cursor, count) {
                Next::Page(cursor) => params["cursor"] = cursor,
                Next::Done => return Ok(count),
                Next::TooManyItems | Next::RepeatedCursor | Next::TooManyPages => break,
            }
        }
        Err("never stops sending pages".to_owned())
    }

    async fn send(&mut self, text: &str) {
        if let Some(stdin) = &mut self.stdin {
            let _ = tokio::time::timeout(GRACE_PERIOD, stdin.write_all(text.as_bytes())).await;
        }
    }

    fn note(&mut self, event: &str) {
        self.seen.timeline.push(format!("{:.1} s {event}", self.started.elapsed().as_secs_f64()));
    }

    /// Reads stdout and stderr until `is_done` holds or time runs out, and returns whether `is_done` held.
    async fn read_until(&mut self, timeout: Duration, is_done: impl Fn(&Self) -> bool) -> bool {
        async fn read(pipe: &mut Option<impl AsyncReadExt + Unpin>, into: &mut Vec<u8>) -> usize {
            let Some(open) = pipe else { return std::future::pending().await };
            into.reserve(64 << 10);
            let length = open.read_buf(into).await.unwrap_or(0);
            pipe.take_if(|_| length == 0 || into.len() > MAX_OUTPUT_BYTES);
            length
        }
        let deadline = tokio::time::Instant::now() + timeout;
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
        if let Some(excess) = self.log.len().checked_sub(MAX_LOG_BYTES) {
            self.log
                .drain(..memchr::memchr(b'\n', &self.log[excess..]).map_or(self.log.len(), |at| excess + at));
        }
    }

    pub(super) fn log(&self) -> String {
        text_of(&self.log)
    }

    /// Parses each complete line as a client would. A line that is not JSON becomes `null`.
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

/// Decodes `bytes` and drops NULs, which UTF-16 puts between the letters of a secret so that it escapes masking.
pub(super) fn text_of(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).replace('\0', "")
}

pub(super) fn is_answer(message: &Value) -> bool {
    (message.get("result").is_some() || message.get("error").is_some())
        && (message.get("jsonrpc").is_some() || message.get("id").is_some())
}

/// Finds an answer even if it follows other text, spans several lines, or is in UTF-16 or a code page.
fn any_answer(bytes: &[u8]) -> Option<Value> {
    const MAX_STARTS: usize = 200;
    let text = text_of(Some(bytes).filter(|bytes| bytes.len() <= MAX_SEARCHED_BYTES).unwrap_or_default());
    let mut starts = text.match_indices('{').map(|(at, _)| at).take(MAX_STARTS);
    let near = starts.find_map(|at| {
        serde_json::Deserializer::from_str(&text[at..]).into_iter::<Value>().next()?.ok().filter(is_answer)
    });
    near.or_else(|| {
        serde_json::from_slice(bytes.strip_suffix(b"\n")?.rsplit(|byte| *byte == b'\n').next()?)
            .ok()
            .filter(is_answer)
    })
}
