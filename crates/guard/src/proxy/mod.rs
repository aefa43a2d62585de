//! Puts a [`Guard`] between a client and a server.
//!
//! `dispatch` carries out the guard's steps. `stdio` and `listen` talk to the client, and `process` and `remote` talk
//! to the server. Pipes have their own threads, because each hop through the runtime would cost as much as all checks.

mod dispatch;
mod exchange;
mod journal;
mod listen;
mod pipe;
mod process;
mod remote;
mod stdio;

use std::sync::Arc;
use std::time::Duration;

pub use journal::Recorder;
use mcpwarrant_model::Process;
pub use pipe::read_line;
pub use remote::{Credentials, Remote};
pub use stdio::refuse_all;

use crate::{Guard, Settings};
use dispatch::Proxy;

const TICK: Duration = Duration::from_millis(200);

/// Says how the guard reaches the server.
pub enum Upstream {
    Process(Process),
    /// The server is a process that this sandbox confines.
    Confined(Arc<dyn crate::sandbox::Sandbox>),
    Remote(Arc<Remote>),
    /// The program that started us has both transports, and sends us each message in an envelope.
    Embedded,
}

/// Says how clients reach the guard.
pub enum ClientTransport {
    Stdio,
    /// Clients connect to this listener, and must send the bearer token if there is one.
    Http(std::net::TcpListener, Option<String>),
}

/// Runs until the client has gone. Returns false if the server or the audit log failed.
pub async fn run(
    settings: Settings,
    upstream: Upstream,
    front: ClientTransport,
    journal: Recorder,
) -> std::io::Result<bool> {
    let mut guard = Guard::new(settings.hand_over_questions(matches!(upstream, Upstream::Embedded)));
    guard.sends_headers = matches!(&upstream, Upstream::Remote(remote) if !remote.is_sse);
    let proxy = Proxy::new(guard, upstream, matches!(front, ClientTransport::Stdio), journal);
    // A signal drops this future, and the servers must end with it.
    let _ending = StopOnDrop(proxy.clone());
    let ticking = async {
        loop {
            tokio::time::sleep(TICK).await;
            proxy.tick();
        }
    };
    let serving = async {
        match front {
            ClientTransport::Stdio => stdio::serve(&proxy).await,
            ClientTransport::Http(listener, token) => listen::serve(&proxy, listener, token).await,
        }
    };
    tokio::select! {
        outcome = serving => outcome,
        outcome = ticking => outcome,
    }
}

struct StopOnDrop(Arc<Proxy>);

impl Drop for StopOnDrop {
    fn drop(&mut self) {
        self.0.end();
    }
}
