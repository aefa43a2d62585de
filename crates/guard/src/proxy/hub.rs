//! Carries out what each session's guard decides.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::exchange::{Head, Reply};
use super::journal::Tell;
use super::pipe::Pipe;
use super::process::Child;
use super::{Journal, Upstream, remote};
use crate::engine::Exchange;
use crate::headers::Headers;
use crate::refusal::Refusal;
use crate::{Guard, Message, Step, locked};

/// Messages that wait for the client to open a stream.
const LONGEST_BACKLOG: usize = 256;
/// How long a server has between the signal to end and being killed.
const LONGEST_EXIT: Duration = Duration::from_millis(1500);

pub(super) type LaneId = u64;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Side {
    Client,
    Server,
}

/// Where an event comes from.
#[derive(Default)]
pub(super) struct Context {
    /// The pipe that this thread is the one to write to.
    pub writes_to: Option<Side>,
    /// The client's exchange that the server is answering, and how it does.
    pub exchange: Option<Exchange>,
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
    /// Why there is no server.
    Down(String),
}

/// One session, from the client to the server.
pub(super) struct Lane {
    pub guard: Guard,
    pub link: Link,
    pub session: Option<String>,
    pub replies: HashMap<Exchange, Reply>,
    /// The stream for what belongs to no request.
    pub standing: Option<Exchange>,
    pub backlog: VecDeque<Message>,
    /// Those that name the client's session, for messages of our own.
    pub headers: Headers,
    pub last_used: Instant,
}

pub(super) struct State {
    /// It has no session, and each lane's guard is made from it.
    pub first: Guard,
    pub lanes: HashMap<LaneId, Lane>,
    journal: Journal,
    last_id: u64,
    pub has_failed: bool,
}

pub(super) struct Hub {
    pub state: Mutex<State>,
    pub upstream: Upstream,
    /// `None` if clients come over HTTP.
    pub stdout: Option<Arc<Pipe>>,
    pub tell: Tell,
    pub runtime: tokio::runtime::Handle,
}

impl State {
    pub(super) fn next_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }
}

impl Hub {
    pub(super) fn new(first: Guard, upstream: Upstream, uses_stdio: bool, journal: Journal) -> Arc<Self> {
        let (stdout, tell) = (uses_stdio.then(|| Pipe::new(std::io::stdout())), journal.tell.clone());
        let state =
            Mutex::new(State { first, lanes: HashMap::new(), journal, last_id: 0, has_failed: false });
        Arc::new(Self { state, upstream, stdout, tell, runtime: tokio::runtime::Handle::current() })
    }

    pub(super) fn open_lane(self: &Arc<Self>, state: &mut State) -> LaneId {
        let (id, guard) = (state.next_id(), state.first.another_session());
        let link = self.connect(id, &guard);
        let (replies, backlog, headers) = Default::default();
        state.lanes.insert(
            id,
            Lane {
                guard,
                link,
                session: None,
                replies,
                standing: None,
                backlog,
                headers,
                last_used: Instant::now(),
            },
        );
        id
    }

    pub(super) fn connect(self: &Arc<Self>, lane: LaneId, guard: &Guard) -> Link {
        match &self.upstream {
            Upstream::Process(program) => {
                Child::start(program, self, lane, guard.redactor()).map_or_else(Link::Down, Link::Process)
            }
            Upstream::Remote(remote) => Link::Remote(remote::Session::new(remote, self, lane)),
            Upstream::Embedded => Link::Embedded,
        }
    }

    /// Gives one event to a lane's guard, and does what it says.
    pub(super) fn run(&self, id: LaneId, context: &Context, event: impl FnOnce(&mut Guard) -> Vec<Step>) {
        let mut direct = Vec::new();
        {
            let State { lanes, journal, has_failed, .. } = &mut *locked(&self.state);
            let Some(lane) = lanes.get_mut(&id) else { return };
            let mut write = |pipe: &Arc<Pipe>, side, line| {
                if context.writes_to != Some(side) {
                    return pipe.queue(line);
                }
                pipe.announce();
                direct.push((pipe.clone(), line));
                true
            };
            let (mut steps, mut is_logged) = (VecDeque::from(event(&mut lane.guard)), true);
            while let Some(step) = steps.pop_front() {
                match (step, &self.stdout) {
                    (Step::Log(record), _) => {
                        // What cannot be logged is not done.
                        if let Some(refusal) = is_logged.then(|| journal.note(record).err()).flatten() {
                            (is_logged, *has_failed) = (false, true);
                            let instead = |step| match step {
                                Step::ToClient(answer) if answer.is_last => {
                                    Some(Step::ToClient(lane.guard.withheld(answer, &refusal)))
                                }
                                _ => None,
                            };
                            steps = steps.into_iter().filter_map(instead).collect();
                            steps.extend(lane.guard.fail_all(&refusal));
                        }
                    }
                    (Step::ToServer(_), _) if !is_logged => {}
                    (step, Some(stdout)) if matches!(lane.link, Link::Embedded) => {
                        *has_failed |= !write(stdout, Side::Client, super::stdio::envelope(step));
                    }
                    (Step::ToServer(message), _) => {
                        let awaited = message.awaited.clone();
                        let why = match &mut lane.link {
                            Link::Process(child) => (!write(&child.stdin, Side::Server, message.text))
                                .then(|| "the server has stopped reading".to_owned()),
                            Link::Remote(session) => {
                                session.send(message, &mut lane.replies, &lane.headers);
                                None
                            }
                            Link::Down(why) => Some(why.clone()),
                            Link::Embedded => None,
                        };
                        if let Some((key, why)) = awaited.zip(why) {
                            *has_failed = true;
                            steps.extend(lane.guard.fail_one(&key, &Refusal::unavailable(why)));
                        }
                    }
                    (Step::ToClient(message), Some(stdout)) => {
                        *has_failed |= !write(stdout, Side::Client, message.text)
                    }
                    (Step::ToClient(message), None) => lane.reply(message, context),
                    (Step::Ask(_), _) => {}
                }
            }
        }
        direct.into_iter().for_each(|(pipe, line)| pipe.write(line));
    }

    /// Looks at a lane. Nothing may be written meanwhile.
    pub(super) fn with<T>(&self, id: LaneId, look: impl FnOnce(&mut Lane) -> T) -> Option<T> {
        locked(&self.state).lanes.get_mut(&id).map(look)
    }

    pub(super) fn tick(&self) {
        let ids: Vec<_> = locked(&self.state).lanes.keys().copied().collect();
        for id in ids {
            let end = self
                .with(id, |lane| if let Link::Process(child) = &mut lane.link { child.end() } else { None });
            end.flatten().into_iter().for_each(|why| self.lost(id, why));
            self.run(id, &Context::default(), Guard::tick);
        }
    }

    fn lost(&self, id: LaneId, why: String) {
        self.with(id, |lane| lane.link = Link::Down(why.clone()));
        let mut was_busy = false;
        self.run(id, &Context::default(), |guard| {
            was_busy = guard.is_busy();
            guard.server_failed(&why)
        });
        locked(&self.state).has_failed |= was_busy;
    }

    /// Gives each server the signal and the time that its client would.
    pub(super) fn end(&self) {
        let mut lanes = std::mem::take(&mut locked(&self.state).lanes);
        let mut children: Vec<_> = lanes
            .values_mut()
            .filter_map(|lane| if let Link::Process(child) = &mut lane.link { Some(child) } else { None })
            .collect();
        children.retain_mut(|child| cfg!(unix) && !child.has_exited());
        children.iter().for_each(|child| child.terminate());
        let started = Instant::now();
        while children.iter_mut().any(|child| !child.has_exited()) && started.elapsed() < LONGEST_EXIT {
            std::thread::sleep(Duration::from_millis(5));
        }
        drop(lanes);
        locked(&self.state).journal.finish();
    }
}

impl Lane {
    /// Sends `message` on the stream that it belongs to, or else on the next best.
    pub(super) fn reply(&mut self, message: Message, context: &Context) {
        let is_open = |exchange: &Exchange| self.replies.contains_key(exchange);
        let any = || {
            self.standing.filter(is_open).or_else(|| {
                self.replies
                    .iter()
                    .filter(|(_, reply)| reply.request.is_some() && !reply.is_modern)
                    .map(|(id, _)| *id)
                    .min()
            })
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
                !message.is_last && self.session.is_some() && self.backlog.len() < LONGEST_BACKLOG
            }));
            return;
        };
        // A call that waited for a listing gets the status with which that was refused.
        let head = context.head.as_ref().filter(|head| context.exchange == target || head.status >= 400);
        if !reply.send(message, head) {
            self.replies.remove(&exchange);
        }
    }
}
