//! Diagnoses a server that stays silent (group C), writes the wrong bytes (D) or fails the handshake (E).

use mcpwarrant_document::text::{counted, shorten};
use mcpwarrant_model::{Diagnosis, Process, Redactor};
use serde_json::Value;

use super::trial::{self, FirstRequest, NEWEST_LEGACY, Transcript, is_answer};
use super::{CHECK_ITS_SETTINGS, Health, Subject, exits, windows};

/// The capacity of a pipe on Linux.
const PIPE_BYTES: usize = 64 << 10;
const OLDER_REVISIONS: [&str; 3] = ["2025-06-18", "2025-03-26", "2024-11-05"];
/// Words in a log that show an HTTP server.
const LISTENING: [&str; 6] = [
    "listening on",
    "listening at",
    "running on http",
    "running at http",
    "started on port",
    "running on port",
];
/// Words in a log that show a server waiting for a person or a remote service.
const WAITING: [&str; 10] = [
    "authoriz",
    "sign in",
    "log in",
    "login",
    "browser",
    "[y/n]",
    "(y)",
    "password:",
    "press enter",
    "connected to remote",
];

pub(super) async fn examine(subject: &Subject<'_>, process: &Process, redactor: &Redactor) -> Health {
    let first = subject.start(process, FirstRequest::Initialize(NEWEST_LEGACY)).await;
    let verdict = match (&first.reply, first.exit) {
        (None, Some(_)) => Err(exits::explain(subject, process, &first).await),
        _ if first.reply.is_none() || first.came_after_close => {
            Err(diagnose_silence(subject, process, &first).await)
        }
        _ => diagnose_answer(subject, process, &first).await,
    };
    verdict.map_err(|diagnosis| with_evidence(diagnosis, &first, redactor))
}

impl Subject<'_> {
    pub(super) async fn start(&self, process: &Process, request_kind: FirstRequest) -> Transcript {
        trial::run(process, request_kind, self.timeout).await
    }
}

fn with_evidence(mut diagnosis: Diagnosis, first: &Transcript, redactor: &Redactor) -> Diagnosis {
    // Secrets are masked before the text is shortened, because half a secret would not be recognised.
    let [log, stdout] = [first.log(), trial::text_of(&first.stdout[..first.stdout.len().min(PIPE_BYTES)])]
        .map(|text| redactor.mask(&text));
    let mut seen = vec![format!("timeline: {}", first.timeline.join("; "))];

    seen.extend(
        (!stdout.is_empty())
            .then(|| format!("first bytes: {}", shorten(&stdout.replace(",\"", ", \""), 160))),
    );
    let telling = mcpwarrant_wire::error_line(&log);
    let last =
        log.lines().map(str::trim).rfind(|line| !line.is_empty()).filter(|last| Some(*last) != telling);
    seen.extend(telling.into_iter().chain(last).map(|line| format!("stderr: {}", shorten(line, 300))));
    diagnosis.evidence.splice(0..0, seen);
    diagnosis
}

async fn diagnose_silence(subject: &Subject<'_>, process: &Process, first: &Transcript) -> Diagnosis {
    let framed = subject.start(process, FirstRequest::Framed).await;
    if framed.is_accepted() && !framed.came_after_close {
        let diagnosis = Diagnosis::new(
            "C2",
            "it waits for a `Content-Length` header, which MCP does not have",
            "the server must read and write one JSON message a line",
        );
        return diagnosis.seen("retry: it answered at once when that header was sent");
    }
    if first.reply.is_some() {
        let fix = "the server must answer each line as it comes, and flush; for Python, set `PYTHONUNBUFFERED` to 1 under `env`";
        return Diagnosis::new("C3", "its answer comes only once its input is closed", fix);
    }
    let said = (first.log() + &String::from_utf8_lossy(&first.stdout)).to_lowercase();
    let says = |words: &[&str]| words.iter().any(|word| said.contains(word));
    let is_prompt = [": ", "? ", "> "].iter().any(|end| said.ends_with(end));
    if is_prompt || says(&WAITING) {
        return Diagnosis::new(
            "C6",
            "it is waiting for a person or for a remote service",
            "run its command once in a terminal, and sign in or answer there",
        );
    }
    if says(&LISTENING) {
        return Diagnosis::new(
            "C5",
            "it is an HTTP server, and does not read its input",
            "pass its option for stdio, or start it yourself and configure its `url`",
        );
    }
    let waited = subject.timeout.as_secs_f64();
    windows::in_log(process, &first.log(), cfg!(windows)).unwrap_or_else(|| {
        let fix = "run its command in a terminal to see what it waits for. Nothing shows that a longer limit in the client would help";
        Diagnosis::new("C0", format!("it stays alive, and did not answer within {waited} s in either framing"), fix)
    })
}

async fn diagnose_answer(subject: &Subject<'_>, process: &Process, first: &Transcript) -> Health {
    let (reply, took) = first.reply.clone().unwrap_or_default();
    if let Some(diagnosis) = wrong_bytes(first) {
        return Err(diagnosis);
    }
    if reply["id"] != 1 || (reply["error"].is_null() && !reply["result"]["protocolVersion"].is_string()) {
        return Err(Diagnosis::new(
            "E5",
            "its answer has another `id` than the request, or the wrong shape",
            "the server must echo the `id` with its type, and return a `protocolVersion`",
        ));
    }
    if !first.is_accepted() {
        return diagnose_refusal(subject, process).await;
    }
    if first.exit.is_some() {
        return Err(exits::explain(subject, process, first).await);
    }
    let listed = first.tools.clone().unwrap_or(Ok(0));
    let tools =
        listed.map_err(|why| Diagnosis::new("E6", format!("`tools/list` {why}"), CHECK_ITS_SETTINGS))?;
    if first.answered_notification {
        return Err(Diagnosis::new(
            "E4",
            "it answers `notifications/initialized` with an error",
            "the server must never answer a message that has no `id`",
        ));
    }
    if took > subject.start_behavior.limit(subject.server, subject.host) {
        return Err(diagnose_slow_start(subject, process, took).await);
    }
    if first.logged_before_reply > PIPE_BYTES {
        let summary = format!(
            "it logs {} KiB before it answers, so it blocks in a client that does not read stderr",
            first.logged_before_reply >> 10
        );
        return Err(Diagnosis::new("C4", summary, "lower its log level"));
    }
    if subject.start_behavior.is_modern && subject.start(process, FirstRequest::Discover).await.exit.is_some()
    {
        let fix = "upgrade the server; meanwhile, start Claude Code with `MCP_PROTOCOL_NEGOTIATION=legacy`";
        let summary = "it exits on `server/discover`, which newer clients send first";
        return Err(Diagnosis::new("E2", summary, fix).seen("retry: it exited on `server/discover`"));
    }
    Ok(format!("answered in {:.1} s, {}", took.as_secs_f64(), counted(tools, "tool")))
}

fn wrong_bytes(seen: &Transcript) -> Option<Diagnosis> {
    let bytes = &seen.stdout[..memchr::memrchr(b'\n', &seen.stdout).map_or(seen.stdout.len(), |at| at + 1)];
    let raw_lines = || bytes.split_inclusive(|byte| *byte == b'\n').zip(seen.lines());
    let stray = raw_lines()
        .find(|(raw, line)| !raw.trim_ascii().is_empty() && line.get("jsonrpc").is_none() && !is_answer(line))
        .map(|(raw, _)| String::from_utf8_lossy(raw));
    let starts_as_json =
        bytes.trim_ascii_start().starts_with(b"{") && serde_json::from_slice::<Value>(&seen.stdout).is_ok();
    let (cause, summary, fix) = if bytes.starts_with(b"Content-Length:") {
        ("D2", "its answers carry a `Content-Length` header", "the server must write one JSON message a line")
    } else if bytes.starts_with(b"\xEF\xBB\xBF") {
        ("D3", "its output starts with a byte order mark", "the server must write UTF-8 without one")
    } else if bytes.contains(&0) || std::str::from_utf8(bytes).is_err() {
        (
            "D4",
            "its output is UTF-16 or in a local code page",
            "make it write UTF-8: drop a PowerShell pipe, or for Python set `PYTHONUTF8` to 1",
        )
    } else if starts_as_json && !seen.lines().any(|line| is_answer(&line)) {
        (
            "D5",
            "its answer spans several lines, or has no line end",
            "the server must write each message as one line, and end it",
        )
    } else {
        let fix = match stray.as_deref().or((!seen.lines().any(|line| is_answer(&line))).then_some(""))? {
            line if line.contains("dotenv") || line.contains("injected env") => {
                "set `DOTENV_CONFIG_QUIET` to true under `env`"
            }
            line if line.starts_with("> ") => "start it with `npm run --silent`",
            _ => "the server must log to stderr",
        };
        ("D1", "it writes text to stdout that is not a message, which some clients refuse", fix)
    };
    Some(Diagnosis::new(cause, summary, fix))
}

async fn diagnose_refusal(subject: &Subject<'_>, process: &Process) -> Health {
    let modern = subject.start(process, FirstRequest::Discover).await;
    if let (true, Some(Ok(tools))) = (modern.works(), &modern.tools) {
        if subject.start_behavior.is_modern {
            return Ok(format!("speaks only the newest revision, {}", counted(*tools, "tool")));
        }
        let summary = format!(
            "it speaks only the newest revision, and {} is not known to support it",
            subject.client()
        );
        let fix = "upgrade the client, or run an older release of the server";
        return Err(Diagnosis::new("E3", summary, fix).seen("retry: `server/discover` worked"));
    }
    for revision in OLDER_REVISIONS {
        if subject.start(process, FirstRequest::Initialize(revision)).await.is_accepted() {
            let summary = "it refuses a newer revision instead of offering its own";
            return Err(Diagnosis::new("E1", summary, "upgrade the server")
                .seen(format!("retry: it accepted {revision}")));
        }
    }
    Err(Diagnosis::new("E0", "it refuses `initialize` in every revision", "act on the error in its answer"))
}

async fn diagnose_slow_start(
    subject: &Subject<'_>,
    process: &Process,
    took: std::time::Duration,
) -> Diagnosis {
    let limit = subject.start_behavior.limit(subject.server, subject.host);
    let again =
        subject.start(process, FirstRequest::Initialize(NEWEST_LEGACY)).await.reply.map(|(_, took)| took);
    let summary = format!(
        "it answers correctly after {:.1} s, and {} waits {} s",
        took.as_secs_f64(),
        subject.client(),
        limit.as_secs_f64()
    );
    let fix = match (again.filter(|again| *again <= limit), subject.start_behavior.longer_limit(subject.server, 2 * took.as_secs() + 5)) {
        (Some(_), _) => "the first start was a download or a build, and is now done. Pin its version so that it stays installed".to_owned(),
        (None, Some(longer)) => longer,
        (None, None) => "install it beforehand, and start it without a launcher: this client's limit cannot be raised".to_owned(),
    };
    let retry = again
        .map_or("no answer".to_owned(), |again| format!("it answered after {:.1} s", again.as_secs_f64()));
    Diagnosis::new("C1", summary, fix).seen(format!("retry: {retry}"))
}
