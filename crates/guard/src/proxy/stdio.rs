//! Faces the client over our own standard input and output.

use std::io::{self, Write};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use mcpwarrant_document::limits;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::Upstream;
use super::hub::{Context, Hub, Lane, LaneId, Link, Side};
use super::pipe::read_line;
use crate::message::Parsed;
use crate::refusal::Refusal;
use crate::{Guard, Step, locked};

/// How long answers are waited for once the client has closed its end, as long as it still reads ours.
/// Only Unix tells whether it does.
const LAST_ANSWERS: Duration = Duration::from_secs(if cfg!(unix) { 60 * 60 } else { 60 });
/// How long a server gets to end by itself.
const GRACE: Duration = Duration::from_secs(3);
/// How long a guard that cannot start waits for a request to answer with the reason.
const FIRST_REQUEST: Duration = Duration::from_secs(5);

/// A line from the program that embeds us.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Envelope {
    FromClient(Box<RawValue>),
    FromServer(Box<RawValue>),
    Answer { ticket: String, approved: bool },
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

fn unwrap(line: &str, guard: &mut Guard) -> Vec<Step> {
    match serde_json::from_str(line) {
        Ok(Envelope::FromClient(message)) => guard.client_sent(message.get()),
        Ok(Envelope::FromServer(message)) => guard.server_sent(message.get()),
        Ok(Envelope::Answer { ticket, approved }) => guard.answer(&ticket, approved),
        Ok(Envelope::ServerFailed(cause)) => guard.server_failed(&cause),
        Err(_) => guard.server_failed("an envelope is too large, or not valid"),
    }
}

pub(super) async fn serve(hub: &Arc<Hub>) -> io::Result<bool> {
    let lane = hub.open_lane(&mut locked(&hub.state));
    let (own, (reading, has_ended)) = (hub.clone(), tokio::sync::oneshot::channel::<()>());
    std::thread::spawn(move || {
        let mut stdin = io::BufReader::with_capacity(64 << 10, io::stdin());
        while let Some(line) = read_line(&mut stdin, limits::BYTES) {
            take(&own, lane, line);
        }
        drop(reading);
    });
    let _ = has_ended.await;
    wind_down(hub, lane).await;
    Ok(!locked(&hub.state).has_failed)
}

fn take(hub: &Arc<Hub>, lane: LaneId, line: String) {
    if matches!(hub.upstream, Upstream::Embedded) {
        return hub.run(lane, &Context::writing_to(Side::Client), |guard| unwrap(&line, guard));
    }
    let message = Parsed::new(line);
    // Some old servers exit when they are asked in the new way, and the client then asks in the old.
    if message.as_ref().is_ok_and(|message| message.method() == Some("initialize")) {
        let own = hub.clone();
        let restart = move |session: &mut Lane| {
            if matches!(session.link, Link::Down(_)) {
                session.link = own.connect(lane, &session.guard);
            }
        };
        let own = hub.clone();
        let _ = hub.runtime.block_on(hub.runtime.spawn(async move { own.with(lane, restart) }));
    }
    hub.run(lane, &Context::writing_to(Side::Server), |guard| guard.parsed(message, <_>::default()));
}

async fn wind_down(hub: &Hub, lane: LaneId) {
    let until = async |limit: Duration, is_done: &dyn Fn(&mut Lane) -> bool| {
        let started = Instant::now();
        while hub.with(lane, is_done) == Some(false) && started.elapsed() < limit {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    if !matches!(hub.upstream, Upstream::Embedded) {
        until(LAST_ANSWERS, &|lane| !lane.guard.is_waiting().0 || has_client_gone()).await;
        hub.with(lane, |lane| {
            if let Link::Process(child) = &lane.link {
                child.stdin.close();
            }
        });
        until(LAST_ANSWERS, &|lane| !lane.guard.is_waiting().1 || has_client_gone()).await;
    }
    hub.run(lane, &Context::default(), |guard| {
        guard.fail_all(&Refusal::new("unavailable", "the client has closed the session", "Start it again"))
    });
    until(GRACE, &|lane| if let Link::Process(child) = &mut lane.link { child.is_finished() } else { true })
        .await;
    if let Some(ending) = hub
        .with(lane, |lane| if let Link::Remote(session) = &lane.link { Some(session.end()) } else { None })
        .flatten()
    {
        let _ = tokio::time::timeout(GRACE, ending).await;
    }
    until(LAST_ANSWERS, &|_| hub.stdout.as_ref().is_none_or(|stdout| stdout.is_drained())).await;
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

/// For a guard that cannot start. Clients show an error in an answer, and bury one in the log.
pub fn refuse_all(server: &str, cause: &str, is_embedded: bool) {
    let (sender, lines) = mpsc::sync_channel(0);
    std::thread::spawn(move || {
        std::iter::from_fn(|| read_line(&mut io::stdin().lock(), limits::BYTES))
            .try_for_each(|line| sender.send(line))
    });
    let refusal = Refusal::new(
        "unavailable",
        format!("the guard cannot start: {cause}"),
        "Mend that, and restart the server",
    );
    let mut patience = FIRST_REQUEST;
    while let Ok(line) = lines.recv_timeout(patience) {
        let line = match serde_json::from_str(&line) {
            Ok(Envelope::FromClient(message)) if is_embedded => message.get().to_owned(),
            _ => line,
        };
        let Some((id, message)) = Parsed::new(line).ok().and_then(|message| Some((message.id()?, message)))
        else {
            continue;
        };
        let text = refusal.as_error(&id.json, &refusal.words(server));
        let _ = writeln!(
            io::stdout(),
            "{}",
            if is_embedded {
                envelope(Step::ToClient(crate::Message { text, ..<_>::default() }))
            } else {
                text
            }
        );
        // After an error to this, a client asks in the old way.
        patience = if message.method() == Some("server/discover") {
            FIRST_REQUEST
        } else {
            Duration::from_millis(100)
        };
    }
}
