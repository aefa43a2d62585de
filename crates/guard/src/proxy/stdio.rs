//! Serves one client over the guard's own standard input and output.

use std::io::{self, Write};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use mcpwarrant_document::limits;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::Upstream;
use super::dispatch::{Connection, ConnectionId, Context, Link, Proxy, Side};
use super::pipe::read_line;
use super::process::Child;
use crate::engine::approval;
use crate::message::Parsed;
use crate::refusal::Refusal;
use crate::{Guard, Step, locked};

/// After the client closes its output, the guard waits this long for the last answers, provided that the client still
/// reads. Only Unix can tell whether it does, so other systems wait less.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(if cfg!(unix) { 60 * 60 } else { 60 });
/// How long a server gets to end by itself.
const GRACE: Duration = Duration::from_secs(3);
/// How long a guard that cannot start waits for a request to answer with the reason.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(5);

/// A line from the program that embeds us.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Envelope {
    FromClient(Box<RawValue>),
    FromServer(Box<RawValue>),
    Answer { ticket: String, approved: bool, remember: Option<String> },
    UserSaid(String),
    ServerFailed(String),
}

pub(super) fn envelope(step: Step) -> String {
    match step {
        Step::ToServer(message) => format!("{{\"to_server\":{}}}", message.text),
        Step::ToClient(message) => format!("{{\"to_client\":{}}}", message.text),
        Step::Ask(question) => serde_json::json!({"ask": question}).to_string(),
        Step::Log(record) => serde_json::json!({"log": record}).to_string(),
    }
}

fn open_envelope(line: &str, guard: &mut Guard) -> Vec<Step> {
    match serde_json::from_str(line) {
        Ok(Envelope::FromClient(message)) => guard.client_sent(message.get()),
        Ok(Envelope::FromServer(message)) => guard.server_sent(message.get()),
        Ok(Envelope::Answer { ticket, approved: false, .. }) => guard.answer(&ticket, false),
        Ok(Envelope::Answer { ticket, remember, .. }) => {
            guard.answer_with(&ticket, approval(remember.as_deref()))
        }
        Ok(Envelope::UserSaid(prompt)) => guard.user_said(&prompt),
        Ok(Envelope::ServerFailed(cause)) => guard.server_failed(&cause),
        Err(_) => guard.server_failed("an envelope is too large, or not valid"),
    }
}

pub(super) async fn serve(proxy: &Arc<Proxy>) -> io::Result<bool> {
    let connection = proxy.open_connection(&mut locked(&proxy.state));
    let (own, (reading, has_ended)) = (proxy.clone(), tokio::sync::oneshot::channel::<()>());
    std::thread::spawn(move || {
        let mut stdin = io::BufReader::with_capacity(64 << 10, io::stdin());
        while let Some(line) = read_line(&mut stdin, limits::BYTES) {
            handle_line(&own, connection, line);
        }
        drop(reading);
    });
    let _ = has_ended.await;
    shut_down(proxy, connection).await;
    Ok(!locked(&proxy.state).has_failed)
}

fn handle_line(proxy: &Arc<Proxy>, connection: ConnectionId, line: String) {
    if matches!(proxy.upstream, Upstream::Embedded) {
        return proxy
            .run(connection, &Context::writing_to(Side::Client), |guard| open_envelope(&line, guard));
    }
    let message = Parsed::new(line);
    // Some legacy servers exit on `server/discover`. The client then sends `initialize`, so restart the server.
    if message.as_ref().is_ok_and(|message| message.method() == Some("initialize")) {
        let own = proxy.clone();
        let restart = move |session: &mut Connection| {
            if matches!(session.link, Link::Down(_)) {
                session.link = own.connect(connection, &session.guard);
            }
        };
        let own = proxy.clone();
        let _ = proxy.runtime.block_on(proxy.runtime.spawn(async move { own.with(connection, restart) }));
    }
    proxy.run(connection, &Context::writing_to(Side::Server), |guard| guard.parsed(message, <_>::default()));
}

async fn shut_down(proxy: &Proxy, connection: ConnectionId) {
    let until = async |limit: Duration, is_done: &dyn Fn(&mut Connection) -> bool| {
        let started = Instant::now();
        while proxy.with(connection, is_done) == Some(false) && started.elapsed() < limit {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    if !matches!(proxy.upstream, Upstream::Embedded) {
        until(DRAIN_TIMEOUT, &|connection| !connection.guard.has_held_requests() || has_client_gone()).await;
        proxy.with(connection, |connection| connection.child().map(|child| child.stdin.close()));
        until(DRAIN_TIMEOUT, &|connection| !connection.guard.awaits_answers() || has_client_gone()).await;
    }
    proxy.run(connection, &Context::default(), |guard| {
        guard.fail_all(&Refusal::new("unavailable", "the client has closed the session", "Start it again"))
    });
    until(GRACE, &|connection| connection.child().is_none_or(Child::is_finished)).await;
    if let Some(ending) = proxy
        .with(connection, |connection| {
            if let Link::Remote(session) = &connection.link { Some(session.end()) } else { None }
        })
        .flatten()
    {
        let _ = tokio::time::timeout(GRACE, ending).await;
    }
    until(DRAIN_TIMEOUT, &|_| proxy.stdout.as_ref().is_none_or(|stdout| stdout.is_drained())).await;
}

/// Whether nobody reads our standard output any more.
#[cfg(unix)]
fn has_client_gone() -> bool {
    use rustix::event::{PollFd, PollFlags, Timespec, poll};
    let stdout = io::stdout();
    let mut watched = [PollFd::new(&stdout, PollFlags::empty())];
    poll(&mut watched, Some(&Timespec::default())).is_ok()
        && watched[0].revents().intersects(PollFlags::ERR | PollFlags::HUP)
}

#[cfg(not(unix))]
fn has_client_gone() -> bool {
    false
}

/// Answers each request with the reason why the guard cannot start. Clients show such errors, but bury log lines.
pub fn refuse_all(server: &str, cause: &str, is_embedded: bool) {
    let (sender, lines) = mpsc::sync_channel(0);
    std::thread::spawn(move || {
        std::iter::from_fn(|| read_line(&mut io::stdin().lock(), limits::BYTES))
            .try_for_each(|line| sender.send(line))
    });
    let cause = format!("the guard cannot start: {cause}");
    let refusal = Refusal::new("unavailable", cause, "Fix that, and restart the server");
    let mut timeout = REQUEST_TIMEOUT;
    while let Ok(line) = lines.recv_timeout(timeout) {
        let line = match serde_json::from_str(&line) {
            Ok(Envelope::FromClient(message)) if is_embedded => message.get().to_owned(),
            _ => line,
        };
        let Some((id, message)) = Parsed::new(line).ok().and_then(|message| Some((message.id()?, message)))
        else {
            continue;
        };
        let mut text = refusal.as_error(&id.json, &refusal.words(server));
        if is_embedded {
            text = envelope(Step::ToClient(crate::Message { text, ..<_>::default() }));
        }
        let _ = writeln!(io::stdout(), "{text}");
        // After `server/discover` fails, a client tries `initialize`.
        timeout = if message.method() == Some("server/discover") {
            REQUEST_TIMEOUT
        } else {
            Duration::from_millis(100)
        };
    }
}
