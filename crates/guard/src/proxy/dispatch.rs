//! Gives each event to the guard of its connection, and carries out the steps that the guard returns.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::exchange::{Head, Reply};
use super::journal::PrintLine;
use super::pipe::Pipe;
use super::process::Child;
use super::{Recorder, Upstream, remote};
use crate::engine::ExchangeId;
use crate::headers::Headers;
use crate::refusal::Refusal;
use crate::{Guard, Message, Step, locked};

/// At most this many messages wait for the client to open a stream.
const MAX_BACKLOG: usize = 256;
/// How long a server has between the signal to end and being killed.
const EXIT_TIMEOUT: Duration = Duration::from_millis(1500);

pub(super) type ConnectionId = u64;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Side {
    Client,
    Server,
}

/// Where an event comes from.
#[derive(Default)]
pub(super) struct Context {
    /// The side whose pipe this thread may write to directly.
    pub writes_to: Option<Side>,
    /// The client's HTTP request that the server is answering. `head` has the server's status and headers.
    pub exchange: Option<ExchangeId>,
    pub head: Option<Head>,
}

impl Context {
    pub(super) fn writing_to(side: Side) -> Self {
        Self { writes_to: Some(side), ..Self::default() }
    }
}

pub(super) enum Link {
    Process(Child),
    Remote(remote::Session),
    Embedded,
    /// The server is not running, for this reason.
    Down(String),
}

/// One client's session, with its guard and its link to the server.
pub(super) struct Connection {
    pub guard: Guard,
    pub link: Link,
    pub session: Option<String>,
    pub replies: HashMap<ExchangeId, Reply>,
    /// The client's `GET` stream, for messages that belong to no request.
    pub get_stream: Option<ExchangeId>,
    pub backlog: VecDeque<Message>,
    /// The headers that identify the client's session, for the guard's own messages.
    pub headers: Headers,
    pub last_used: Instant,
}

pub(super) struct State {
    /// This guard has no session. Each connection's guard is made from it.
    pub first: Guard,
    pub connections: HashMap<ConnectionId, Connection>,
    journal: Recorder,
    last_id: u64,
    pub has_failed: bool,
}

pub(super) struct Proxy {
    pub state: Mutex<State>,
    pub upstream: Upstream,
    /// It is `None` if clients connect over HTTP.
    pub stdout: Option<Arc<Pipe>>,
    pub print: PrintLine,
    pub runtime: tokio::runtime::Handle,
}

impl State {
    pub(super) fn next_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }
}

impl Proxy {
    pub(super) fn new(first: Guard, upstream: Upstream, uses_stdio: bool, journal: Recorder) -> Arc<Self> {
        let (stdout, print) = (uses_stdio.then(|| Pipe::new(std::io::stdout())), journal.print.clone());
        let state =
            Mutex::new(State { first, connections: HashMap::new(), journal, last_id: 0, has_failed: false });
        Arc::new(Self { state, upstream, stdout, print, runtime: tokio::runtime::Handle::current() })
    }

    pub(super) fn open_connection(self: &Arc<Self>, state: &mut State) -> ConnectionId {
        let (id, guard) = (state.next_id(), state.first.another_session());
        let link = self.connect(id, &guard);
        let (replies, backlog, headers) = Default::default();
        let last_used = Instant::now();
        let connection =
            Connection { guard, link, session: None, replies, get_stream: None, backlog, headers, last_used };
        state.connections.insert(id, connection);
        id
    }

    pub(super) fn connect(self: &Arc<Self>, connection: ConnectionId, guard: &Guard) -> Link {
        match &self.upstream {
            Upstream::Process(program) => Child::start(program, self, connection, guard.redactor())
                .map_or_else(Link::Down, Link::Process),
            Upstream::Confined(sandbox) => {
                Child::start(&sandbox.command(), self, connection, guard.redactor())
                    .map_or_else(Link::Down, Link::Process)
            }
            Upstream::Remote(remote) => Link::Remote(remote::Session::new(remote, self, connection)),
            Upstream::Embedded => Link::Embedded,
        }
    }

    /// Gives one event to a connection's guard, and carries out its steps.
    pub(super) fn run(
        &self,
        id: ConnectionId,
        context: &Context,
        event: impl FnOnce(&mut Guard) -> Vec<Step>,
    ) {
        let mut direct = Vec::new();
        {
            let State { connections, journal, has_failed, .. } = &mut *locked(&self.state);
            let Some(connection) = connections.get_mut(&id) else { return };
            let mut write = |pipe: &Arc<Pipe>, side, line| {
                if context.writes_to != Some(side) {
                    return pipe.queue(line);
                }
                pipe.announce();
                direct.push((pipe.clone(), line));
                true
            };
            let (mut steps, mut is_logged) = (VecDeque::from(event(&mut connection.guard)), true);
            while let Some(step) = steps.pop_front() {
                match (step, &self.stdout) {
                    (Step::Log(record), _) => {
                        // If a decision cannot be logged, it is not carried out.
                        if let Some(refusal) = is_logged.then(|| journal.note(record).err()).flatten() {
                            (is_logged, *has_failed) = (false, true);
                            let instead = |step| match step {
                                Step::ToClient(answer) if answer.is_last => {
                                    Some(Step::ToClient(connection.guard.withheld(answer, &refusal)))
                                }
                                _ => None,
                            };
                            steps = steps.into_iter().filter_map(instead).collect();
                            steps.extend(connection.guard.fail_all(&refusal));
                        }
                    }
                    (Step::ToServer(_), _) if !is_logged => {}
                    (step, Some(stdout)) if matches!(connection.link, Link::Embedded) => {
                        *has_failed |= !write(stdout, Side::Client, super::stdio::envelope(step));
                    }
                    (Step::ToServer(message), _) => {
                        let awaited = message.awaited.clone();
                        let why = match &mut connection.link {
                            Link::Process(child) => (!write(&child.stdin, Side::Server, message.text))
                                .then(|| "the server has stopped reading".to_owned()),
                            Link::Remote(session) => {
                                session.send(message, &mut connection.replies, &connection.headers);
                                None
                            }
                            Link::Down(why) => Some(why.clone()),
                            Link::Embedded => None,
                        };
                        if let Some((key, why)) = awaited.zip(why) {
                            *has_failed = true;
                            steps.extend(connection.guard.fail_one(&key, &Refusal::unavailable(why)));
                        }
                    }
                    (Step::ToClient(message), Some(stdout)) => {
                        *has_failed |= !write(stdout, Side::Client, message.text)
                    }
                    (Step::ToClient(message), None) => connection.reply(message, context),
                    (Step::Ask(_), _) => {}
                }
            }
        }
        direct.into_iter().for_each(|(pipe, line)| pipe.write(line));
    }

    /// Runs `look` on a connection while the state is locked, so `look` must not write to a pipe.
    pub(super) fn with<T>(&self, id: ConnectionId, look: impl FnOnce(&mut Connection) -> T) -> Option<T> {
        locked(&self.state).connections.get_mut(&id).map(look)
    }

    pub(super) fn tick(&self) {
        let ids: Vec<_> = locked(&self.state).connections.keys().copied().collect();
        for id in ids {
            let end = |connection: &mut Connection| {
                let (why, log) = connection.child()?.end()?;
                Some(connection.guard.explain_exit(why, &log))
            };
            if let Some(why) = self.with(id, end).flatten() {
                self.lost(id, why);
            }
            self.run(id, &Context::default(), Guard::tick);
        }
    }

    fn lost(&self, id: ConnectionId, why: String) {
        self.with(id, |connection| connection.link = Link::Down(why.clone()));
        let mut was_busy = false;
        self.run(id, &Context::default(), |guard| {
            was_busy = guard.is_busy();
            guard.server_failed(&why)
        });
        locked(&self.state).has_failed |= was_busy;
    }

    /// Stops each server as a client would: it sends SIGTERM, waits a moment, and then kills it.
    pub(super) fn end(&self) {
        let ids: Vec<_> = locked(&self.state).connections.keys().copied().collect();
        ids.into_iter().for_each(|id| self.run(id, &Context::default(), Guard::log_last_refusals));
        let mut connections = std::mem::take(&mut locked(&self.state).connections);
        let mut children: Vec<_> = connections.values_mut().filter_map(Connection::child).collect();
        children.retain_mut(|child| cfg!(unix) && !child.has_exited());
        match &self.upstream {
            // The signal would reach only the sandbox's outermost process, which kills the server at once.
            Upstream::Confined(sandbox) => sandbox.stop(),
            _ => children.iter().for_each(|child| child.terminate()),
        }
        let started = Instant::now();
        while children.iter_mut().any(|child| !child.has_exited()) && started.elapsed() < EXIT_TIMEOUT {
            std::thread::sleep(Duration::from_millis(5));
        }
        drop(connections);
        locked(&self.state).journal.finish();
    }
}

impl Connection {
    /// Returns the server's process, if the server is one.
    pub(super) fn child(&mut self) -> Option<&mut Child> {
        if let Link::Process(child) = &mut self.link { Some(child) } else { None }
    }

    /// Sends `message` on the stream that it belongs to, or on another open stream if that one is closed.
    pub(super) fn reply(&mut self, message: Message, context: &Context) {
        let is_open = |exchange: &ExchangeId| self.replies.contains_key(exchange);
        let any = || {
            let legacy = self.replies.iter().filter(|(_, reply)| reply.request.is_some() && !reply.is_modern);
            self.get_stream.filter(is_open).or_else(|| legacy.map(|(id, _)| *id).min())
        };
        let target = message
            .exchange
            .filter(is_open)
            .or(context.exchange.filter(is_open))
            .or_else(|| any().filter(|_| !message.is_last));
        let Some((exchange, reply)) =
            target.and_then(|exchange| Some((exchange, self.replies.get_mut(&exchange)?)))
        else {
            self.backlog.extend(Some(message).filter(|message| {
                !message.is_last && self.session.is_some() && self.backlog.len() < MAX_BACKLOG
            }));
            return;
        };
        // If a call waited for a listing that the server refused, the call gets that HTTP status.
        let head = context.head.as_ref().filter(|head| context.exchange == target || head.status >= 400);
        if !reply.send(message, head) {
            self.replies.remove(&exchange);
        }
    }
}
