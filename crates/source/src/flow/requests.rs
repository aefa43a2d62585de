//! Calls each handler as the SDK would, with arguments that the caller controls.

use foldhash::{HashMap, HashSet};

use super::Flow;
use super::choices::Outcome;
use super::objects::Object;
use super::sinks::Effects;
use super::value::{Args, FrameId, ObjectId, Value};
use crate::has_word;
use crate::library::Offer;
use crate::project::Site;
use crate::tools::{Handler, Role, role_of};

/// The most steps for one request.
const MAX_STEPS: usize = 400_000;

/// The request that is running.
#[derive(Default)]
pub(super) struct Request<'a> {
    pub is_running: bool,
    /// Whether it goes to a handler that serves all tools.
    pub is_dispatching: bool,
    pub number: usize,
    pub handler: Option<usize>,
    pub first_frame: FrameId,
    /// The name of the requested tool. It is empty while we find out which names the handler knows.
    pub name: &'a str,
    name_value: Value<'a>,
    method: &'a str,
    /// The names that the handler has compared the requested one with.
    pub asked: Vec<&'a str>,
    /// Whether the handler has recognised the name.
    pub is_matched: bool,
    /// Whether the arguments went to a function that is not known.
    is_lost: bool,
    pub is_cut_short: bool,
    /// The objects as they were before a caller's value was put into them.
    pub saved: Vec<(ObjectId, Object<'a>)>,
    pub effects: Effects<'a>,
    /// How often a caller's value has been put into a variable that outlives the request.
    pub stores: usize,
    /// The keys of the calls that have been made.
    pub made_calls: HashSet<usize>,
    /// How often each function has run, and how many steps that took.
    pub spent: HashMap<usize, (usize, usize)>,
}

impl<'a> Flow<'a> {
    pub(crate) fn follow_handlers(&mut self) {
        let mut next = self.follow_from(0);
        self.follow_dispatchers();
        next = self.follow_from(next);
        self.add_lost_tools();
        self.follow_from(next);
    }

    /// Follows each handler from `first` on that serves one thing. Returns the index after the last.
    fn follow_from(&mut self, mut next: usize) -> usize {
        while let Some(handler) = self.handlers.get(next).copied() {
            if let Some(function) =
                handler.function.filter(|_| !matches!(handler.offer, Offer::AnyTool | Offer::ToolList))
            {
                let request = self
                    .send(
                        Request { handler: Some(next), name: handler.name, ..Request::default() },
                        handler,
                        function,
                    )
                    .1;
                self.handlers[next].followed = (!request.is_cut_short
                    && function.options().any(|option| option.closure().is_some()))
                .then_some(request.effects);
            }
            next += 1;
        }
        next
    }

    fn follow_dispatchers(&mut self) {
        let shared = |flow: &Self, offer| {
            Vec::from_iter(
                flow.handlers
                    .iter()
                    .filter(|handler| handler.offer == offer)
                    .filter_map(|handler| Some((*handler, handler.function?))),
            )
        };
        let (dispatchers, mut listed) = (shared(self, Offer::AnyTool), Vec::new());
        for (handler, function) in shared(self, Offer::ToolList) {
            let result = self
                .send(
                    Request { is_dispatching: true, method: "tools/list", ..Request::default() },
                    handler,
                    function,
                )
                .0;
            self.read_list(result, handler.at, 0, &mut listed);
        }
        let mut seen = HashSet::default();
        listed.retain(|tool| seen.insert((tool.name, self.project.unit(tool.at).file.is_built)));
        let mut asked = Vec::new();
        for (handler, function) in &dispatchers {
            let request = Request { is_dispatching: true, name_value: Value::ToolName, ..Request::default() };
            let (known, request) = (self.hits.len(), self.send(request, *handler, *function).1);
            self.hits.truncate(known);
            self.seen_hits.clear();
            asked.push(request.asked);
        }
        // Default settings may keep some tools out of the list.
        let known: HashSet<_> = listed.iter().map(|tool| tool.name).collect();
        let unlisted: HashSet<_> =
            asked.iter().flatten().copied().filter(|name| !known.contains(name)).collect();
        if !dispatchers.is_empty() && (listed.is_empty() || !unlisted.is_empty()) {
            let written = self
                .written_definitions()
                .into_iter()
                .filter(|tool| known.is_empty() || unlisted.contains(tool.name));
            listed.extend(
                written.filter(|tool| seen.insert((tool.name, self.project.unit(tool.at).file.is_built))),
            );
        }
        self.tool_names.extend(listed.iter().map(|tool| tool.name).chain(asked.iter().flatten().copied()));
        let (mut served, mut done) = (HashSet::default(), HashSet::default());
        for ((dispatcher, function), asked) in dispatchers.into_iter().zip(asked) {
            let is_built = |at: Site<'a>| self.project.unit(at).file.is_built;
            let mut tools = Vec::from_iter(
                listed.iter().copied().filter(|tool| is_built(tool.at) == is_built(dispatcher.at)),
            );
            let mut seen: HashSet<_> = tools
                .iter()
                .map(|tool| tool.name)
                .chain(self.handlers.iter().filter(|known| known.followed.is_some()).map(|known| known.name))
                .collect();
            let (has_no_list, is_only) = (tools.is_empty(), tools.len() == 1 && asked.is_empty());
            let unlisted = asked.into_iter().filter(|name| !name.contains([' ', '/']) && seen.insert(name));
            tools.extend(unlisted.map(|name| Handler {
                name,
                is_listed: has_no_list,
                ..Handler::new(Offer::Tool, dispatcher.at)
            }));
            tools.extend(tools.is_empty().then(|| Handler::new(Offer::Tool, dispatcher.at)));
            // A server that is made once for each transport has the same handler each time.
            let key = function.closure().map_or(0, |closure| closure.at.key());
            for tool in tools {
                if done.contains(&(key, tool.name)) {
                    continue;
                }
                let is_enforced = self.project.unit(dispatcher.at).library.validates_for_dispatcher
                    && dispatcher.name.is_empty();
                let shape = tool.shape.map(|shape| {
                    if is_enforced { shape } else { &*self.arena.alloc(self.unenforced(shape)) }
                });
                let (index, first_hit) = (self.handlers.len(), self.hits.len());
                self.handlers.push(tool);
                let name_value =
                    if tool.name.is_empty() { Value::Unknown } else { self.fixed(tool.name, tool.at) };
                let request = Request {
                    is_dispatching: true,
                    handler: Some(index),
                    name: tool.name,
                    name_value,
                    ..Request::default()
                };
                let request = self.send(request, Handler { shape, ..dispatcher }, function).1;
                if request.is_matched || is_only || tool.name.is_empty() {
                    served.insert(tool.name);
                    done.extend((!request.is_lost).then_some((key, tool.name)));
                    self.handlers[index].followed =
                        (!request.is_lost && !request.is_cut_short).then_some(request.effects);
                } else {
                    // What was reached on the way belongs to no one tool.
                    self.hits[first_hit..].iter_mut().for_each(|hit| hit.handler = None);
                    self.handlers[index].is_listed &= !has_no_list;
                }
            }
        }
        self.handlers.extend(listed.into_iter().filter(|tool| !served.contains(tool.name)));
    }

    /// Collects the definitions in the result of a handler that lists tools.
    fn read_list(&mut self, result: Value<'a>, at: Site<'a>, depth: usize, tools: &mut Vec<Handler<'a>>) {
        for option in result.options().filter(|_| depth < 5) {
            if self.is_list(option) {
                for item in self.items(option).into_iter().flat_map(Value::options) {
                    let mut tool = Handler::new(Offer::Tool, at);
                    self.read_value(&mut tool, item, 0);
                    tools.extend((!tool.name.is_empty()).then_some(Handler { function: None, ..tool }));
                }
            } else {
                let given = option.outside().and_then(|made| made.args).map_or(&[][..], |args| args.values);
                let named = self
                    .entries(option)
                    .into_iter()
                    .filter(|(name, _)| has_word("tools Tools result Result", name))
                    .map(|(_, value)| value);
                Vec::from_iter(named.chain(given.iter().copied()))
                    .into_iter()
                    .for_each(|inner| self.read_list(inner, at, depth + 1, tools));
            }
        }
    }

    /// Runs `work` as a request, and undoes what it stores of a caller's values.
    fn as_request<T: Default>(
        &mut self,
        request: Request<'a>,
        at: Site<'a>,
        work: impl FnOnce(&mut Self) -> T,
    ) -> (T, Request<'a>) {
        self.requests += 1;
        let request =
            Request { is_running: true, number: self.requests, first_frame: self.frames.len(), ..request };
        self.at_top_level(at.file, |flow| {
            flow.request = request;
            let mut result = T::default();
            let (branch, is_finished) = flow.within_steps(MAX_STEPS, |flow| {
                flow.in_branch(Outcome::default(), &[], |flow| {
                    result = work(flow);
                    Value::Unknown
                })
            });
            let mut request = std::mem::take(&mut flow.request);
            request.is_cut_short |= !is_finished;
            for (id, object) in std::mem::take(&mut request.saved).into_iter().rev() {
                flow.objects[id] = object;
            }
            // A client that one tool has set up is there for the next.
            for change in branch.changes {
                if let Some(value) = change.value.filter(|value| {
                    value
                        .options()
                        .any(|option| flow.class_of(option).is_some() || option.outside().is_some())
                        && !flow.is_tainted(*value)
                }) {
                    flow.frames[change.frame].names.set(change.name, value);
                }
            }
            (result, request)
        })
    }

    /// Runs a validator by itself. What it reaches is not reported.
    pub(crate) fn on_trial<T: Default>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let (known, at) =
            (self.hits.len(), Site { file: self.file, expr: self.project.units[self.file].root });
        let result = self.as_request(Request::default(), at, work).0;
        self.hits.truncate(known);
        result
    }

    fn send(
        &mut self,
        request: Request<'a>,
        handler: Handler<'a>,
        function: Value<'a>,
    ) -> (Value<'a>, Request<'a>) {
        let at = function.options().find_map(Value::closure).map_or(handler.at, |closure| closure.at);
        let (result, request) = self.as_request(request, at, |flow| {
            flow.fork_on(function, |flow, function| {
                let Some(closure) = function.closure() else { return Value::Unknown };
                let args = flow.arguments_for(&handler, closure);
                // What looked like the handler may only make it.
                let result = flow.enter(closure, args, None);
                match result.options().find_map(Value::closure) {
                    Some(made) if handler.offer == Offer::Tool => {
                        let args = flow.arguments_for(&handler, made);
                        flow.enter(made, args, None)
                    }
                    _ => result,
                }
            })
        });
        self.unfinished.extend(request.is_cut_short.then_some(at));
        (result, request)
    }

    pub(super) fn requested_name(&self) -> Value<'a> {
        self.request.name_value
    }

    pub(super) fn requested_method(&self, at: Site<'a>) -> Value<'a> {
        self.fixed(if self.request.method.is_empty() { "tools/call" } else { self.request.method }, at)
    }

    pub(crate) fn is_in_request(&self) -> bool {
        self.request.is_running
    }

    pub(super) fn is_tool_name(&self, name: &str) -> bool {
        self.request.is_dispatching && !self.request.name.is_empty() && self.tool_names.contains(name)
    }

    /// Notes that the code has looked for `name`, and whether it found it.
    pub(super) fn note_name(&mut self, name: &str, is_found: bool) {
        let own = self.request.name;
        // A handler may strip a prefix first.
        self.request.is_matched |= self.request.is_dispatching
            && is_found
            && (own == name || (name.len() > 3 && own.ends_with(name)));
    }

    /// Notes that the arguments go to the unknown function `name`, which may be the one that runs the tool.
    pub(super) fn note_lost(&mut self, name: &'a str, args: Args<'a>) {
        let runs_tool = || {
            name.is_empty()
                || matches!(role_of(name), Some(Role::Runs(_)))
                || name.to_lowercase().contains("handler")
                || name == "tool"
        };
        let has_all = |value: Value<'a>| self.taints(value).iter().any(|taint| taint.subject.is_empty());
        if self.request.is_dispatching && args.all().any(has_all) && runs_tool() {
            self.request.is_lost = true;
            self.lost_methods.insert(name);
        }
    }

    /// Counts one step of work that evaluates nothing. Returns false if there is none left.
    pub(crate) fn take_step(&mut self) -> bool {
        self.steps += 1;
        !self.is_over_limit()
    }
}
