//! Puts a [`Guard`] between a client and a server.
//!
//! `hub` carries out the guard's steps. On the client's side are `stdio` and `listen`, and on the
//! server's `process` and `remote`. Pipes have threads of their own, since each hop through a runtime
//! would cost as much as all the checks.

mod exchange;
mod hub;
mod journal;
mod listen;
mod pipe;
mod process;
mod remote;
mod stdio;

use std::sync::Arc;
use std::time::Duration;

pub use journal::Journal;
use mcpwarrant_model::Process;
pub use pipe::read_line;
pub use remote::{Credentials, Remote};
pub use stdio::refuse_all;

use crate::{Guard, Settings};
use hub::Hub;

const TICK: Duration = Duration::from_millis(200);

pub enum Upstream {
    Process(Process),
    Remote(Arc<Remote>),
    /// The program that started us has both transports, and sends us each message in an envelope.
    Embedded,
}

pub enum Front {
    Stdio,
    /// With the bearer token that a client must send.
    Http(std::net::TcpListener, Option<String>),
}

/// Runs until the client has gone. Tells whether the server and the log held out.
pub async fn run(
    settings: Settings,
    upstream: Upstream,
    front: Front,
    journal: Journal,
) -> std::io::Result<bool> {
    let mut guard = Guard::new(settings.hand_over_questions(matches!(upstream, Upstream::Embedded)));
    guard.sends_headers = matches!(&upstream, Upstream::Remote(remote) if !remote.is_sse);
    let hub = Hub::new(guard, upstream, matches!(front, Front::Stdio), journal);
    // A signal drops this future, and the servers must end with it.
    let _ending = Ending(hub.clone());
    let ticking = async {
        loop {
            tokio::time::sleep(TICK).await;
            hub.tick();
        }
    };
    let serving = async {
        match front {
            Front::Stdio => stdio::serve(&hub).await,
            Front::Http(listener, token) => listen::serve(&hub, listener, token).await,
        }
    };
    tokio::select! {
        outcome = serving => outcome,
        outcome = ticking => outcome,
    }
}

struct Ending(Arc<Hub>);

impl Drop for Ending {
    fn drop(&mut self) {
        self.0.end();
    }
}
