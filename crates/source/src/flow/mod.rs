//! Interprets a server's code without running it, to find its handlers and what a caller can make them do.
//!
//! First `start` interprets the start-up, until the code hands its handlers to the SDK. Then `requests` calls each
//! handler with tainted values, which are those that a caller controls, and follows them to the calls in `sinks`.
//! Every branch that the known values allow is taken. What a library does comes from the tables in `library`.

mod builtins;
mod calls;
mod choices;
mod classes;
mod control;
mod functions;
mod items;
mod leading;
mod loops;
mod lost;
mod members;
mod modules;
mod objects;
mod operators;
mod outside;
mod parameters;
mod patterns;
mod requests;
mod results;
mod safety;
mod sinks;
mod start;
mod taint;
mod text;
mod value;
mod variables;

use std::cell::Cell;
use std::collections::BTreeSet;

use bumpalo::Bump;
use foldhash::{HashMap, HashSet};
use mcpwarrant_syntax::{Expr, Kind};

pub(crate) use builtins::Call;
pub(crate) use classes::Member;
pub(crate) use patterns::Anchor;

pub(crate) use safety::{Risks, Safety};
pub(crate) use sinks::{Doubt, Effects, Hit, Listener, Options, Sink};
pub(crate) use taint::{Event, Origin, Part, Taint};
pub(crate) use value::{Args, ClassId, Closure, ObjectId, Outside, Text, Value};

use crate::library::{Library, Offer};
use crate::project::{Project, Site};
use crate::tools::{Handler, Shape};
use objects::Object;
use value::{FrameId, Regex};

/// The steps that any project may take, and how many more each byte of its code allows.
const BASE_STEPS: usize = 3_000_000;
const STEPS_PER_BYTE: usize = 20;
/// The same for the memory of values.
const BASE_BYTES: usize = 300 << 20;
const BYTES_PER_BYTE: usize = 64;
const MAX_DEPTH: usize = 4_000;

pub(crate) struct Flow<'a> {
    pub project: &'a Project<'a>,
    pub arena: &'a Bump,
    pub objects: Vec<Object<'a>>,
    pub classes: Vec<classes::Class<'a>>,
    frames: Vec<variables::Frame<'a>>,
    /// The storage of frames that have ended, for new ones.
    spare_names: Vec<objects::Fields<'a>>,

    /// The file and the frame of the code that is running.
    file: usize,
    frame: FrameId,
    calls: Vec<functions::RunningCall<'a>>,
    exit: control::Exit,
    branch: control::OpenBranch<'a>,
    /// The values that variables had before the open branches changed them.
    changes: Vec<variables::Change<'a>>,
    /// The branches that have left a loop which is still running.
    left_loop: Vec<control::Branch<'a>>,
    facts: Vec<safety::Fact<'a>>,
    /// How many facts there were when the running turn of a loop began.
    turn_first_fact: usize,
    /// The branches that the conditions around this point have ruled out.
    excluded: Vec<u32>,
    branch_count: u32,
    request: requests::Request<'a>,

    steps: usize,
    /// The values that have been compared or copied since the last step, which also takes time.
    work: Cell<usize>,
    /// The step at which the current piece of work is given up.
    limit: usize,
    max_steps: usize,
    max_bytes: usize,
    /// How many times longer than usual a function may take during the start-up.
    patience: usize,
    depth: usize,

    is_loaded: Vec<bool>,
    /// The modules all of whose names each file imports or passes on.
    spread: Vec<Vec<Value<'a>>>,
    /// The class that each declaration has made last.
    declared_classes: HashMap<usize, ClassId>,
    /// The objects that hold the attributes of functions.
    function_fields: HashMap<(usize, FrameId), ObjectId>,
    /// The defaults of the program's command-line options.
    options: HashMap<&'a str, Value<'a>>,
    proofs: HashMap<(&'a str, Anchor), Option<patterns::Proof>>,
    pub shapes: HashMap<ClassId, Option<&'a Shape<'a>>>,
    results: results::Results<'a>,
    start: start::Start<'a>,

    pub handlers: Vec<Handler<'a>>,
    /// The kind, the name, the function and the context of each handler.
    pub known_handlers: HashSet<(Offer, &'a str, usize, usize)>,
    /// The names that the handlers which serve all tools know.
    tool_names: HashSet<&'a str>,
    /// The calls that have registered a tool whose handler is not known, and the keys of those that have one.
    pub unresolved: Vec<Site<'a>>,
    pub resolved: HashSet<usize>,
    /// The methods of unknown objects that the arguments were passed to.
    lost_methods: BTreeSet<&'a str>,
    /// Whether tools were found that the registrations without a handler may stand for.
    pub has_guessed_tools: bool,
    requests: usize,
    pub instructions: Option<&'a Text<'a>>,
    pub listeners: Vec<Listener<'a>>,
    pub hits: Vec<Hit<'a>>,
    seen_hits: HashSet<u64>,
    /// The places where the code was too long to follow to its end.
    pub unfinished: Vec<Site<'a>>,
}

impl<'a> Flow<'a> {
    pub(crate) fn new(project: &'a Project<'a>, arena: &'a Bump, patience: usize) -> Self {
        let (files, size) =
            (project.units.len(), project.units.iter().map(|unit| unit.file.text.len()).sum::<usize>());
        Self {
            project,
            arena,
            objects: Vec::new(),
            classes: Vec::new(),
            frames: (0..files).map(|_| variables::Frame { is_captured: true, ..<_>::default() }).collect(),
            spare_names: Vec::new(),
            file: 0,
            frame: 0,
            calls: Vec::new(),
            exit: control::Exit::Normal,
            branch: control::OpenBranch::default(),
            changes: Vec::new(),
            left_loop: Vec::new(),
            facts: Vec::new(),
            turn_first_fact: 0,
            excluded: Vec::new(),
            branch_count: 0,
            request: requests::Request::default(),
            steps: 0,
            work: Cell::new(0),
            limit: BASE_STEPS + STEPS_PER_BYTE * size,
            max_steps: BASE_STEPS + STEPS_PER_BYTE * size,
            max_bytes: BASE_BYTES + BYTES_PER_BYTE * size,
            patience,
            depth: 0,
            is_loaded: vec![false; files],
            spread: vec![Vec::new(); files],
            declared_classes: HashMap::default(),
            function_fields: HashMap::default(),
            options: HashMap::default(),
            proofs: HashMap::default(),
            shapes: HashMap::default(),
            results: results::Results::default(),
            start: start::Start::default(),
            handlers: Vec::new(),
            known_handlers: HashSet::default(),
            tool_names: HashSet::default(),
            unresolved: Vec::new(),
            resolved: HashSet::default(),
            lost_methods: BTreeSet::new(),
            has_guessed_tools: false,
            requests: 0,
            instructions: None,
            listeners: Vec::new(),
            hits: Vec::new(),
            seen_hits: HashSet::default(),
            unfinished: Vec::new(),
        }
    }

    /// Returns what is known of the language that is running.
    pub(crate) fn library(&self) -> &'static Library {
        self.project.units[self.file].library
    }

    fn is_over_limit(&self) -> bool {
        self.steps >= self.limit
    }

    /// Runs `work` for at most `steps` steps. Returns its result, and whether it came to its end.
    fn within_steps<T>(&mut self, steps: usize, work: impl FnOnce(&mut Self) -> T) -> (T, bool) {
        let own = self.max_steps.min(self.steps + steps);
        let outer = std::mem::replace(&mut self.limit, own);
        let result = work(self);
        let is_finished = !self.is_over_limit();
        self.limit = outer.min(self.max_steps);
        (result, is_finished)
    }

    pub(crate) fn eval(&mut self, at: Site<'a>) -> Value<'a> {
        self.step(|flow| flow.value_of(at))
    }

    /// Takes one step that may lead to others. Each recursion of the interpreter has to pass through here.
    fn step<T: Default>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        self.steps += 1 + self.work.take() / 4;
        if self.arena.allocated_bytes() > self.max_bytes {
            (self.limit, self.max_steps) = (0, 0);
        }
        if self.depth > MAX_DEPTH || self.is_over_limit() {
            self.request.is_cut_short = true;
            return T::default();
        }
        self.depth += 1;
        let result = work(self);
        self.depth -= 1;
        result
    }

    fn value_of(&mut self, at: Site<'a>) -> Value<'a> {
        match &at.expr.kind {
            Kind::Nothing | Kind::Number(None) => Value::Unknown,
            Kind::Null => Value::Null,
            Kind::Bool(is_true) => Value::Bool(*is_true),
            Kind::Number(Some(number)) => Value::Number(*number),
            Kind::Text(text) => self.fixed(text, at),
            Kind::Regex { pattern, is_global } => {
                Value::Regex(self.arena.alloc(Regex { pattern, is_global: *is_global }))
            }
            Kind::Name(name) => self.variable(name, at),
            Kind::Join(parts) => {
                let values = Vec::from_iter(parts.iter().map(|part| self.eval(at.to(part))));
                self.sum(&values, at)
            }
            Kind::Member(owner, name) => {
                let owner = self.eval(at.to(owner));
                self.member(owner, name, at)
            }
            Kind::Index(sides) => {
                let [owner, key] = [0, 1].map(|side| self.eval(at.to(&sides[side])));
                self.indexed(owner, key, at)
            }
            Kind::Slice(parts) => {
                let [owner, start, end] = [0, 1, 2].map(|part| self.eval(at.to(&parts[part])));
                let bound = |part: usize, value| (!parts[part].is_nothing()).then_some(value);
                self.sliced(owner, bound(1, start), bound(2, end), at)
            }
            Kind::Call(callee, arguments) => self.call(at, callee, arguments),
            Kind::List(parts) => {
                let mut items = Vec::with_capacity(parts.len());
                parts.iter().for_each(|part| self.add_items(at.to(part), &mut items));
                items
                    .iter_mut()
                    .filter(|item| item.bare().is_some())
                    .for_each(|item| *item = self.built_at(*item, at));
                self.list(items, at)
            }
            Kind::Record(kind, fields) => self.literal(at, kind.as_deref(), fields),
            Kind::Comprehension(parts) => self.comprehension(at, parts),
            Kind::Function(function) => self.define_function(at, function),
            Kind::Class(_) => self.define_class(at),
            Kind::Import(module) => self.import(module, at),
            Kind::Spread(inner) if crate::project::is_import(inner) => {
                let module = self.eval(at.to(inner));
                self.spread[at.file].push(module);
                module
            }
            Kind::Pair(_, inner) | Kind::Spread(inner) | Kind::SpreadKeywords(inner) => {
                self.eval(at.to(inner))
            }
            Kind::Cast(sides) => {
                let value = self.eval(at.to(&sides[0]));
                self.typed(value, at.to(&sides[1]))
            }
            Kind::Not(_) => self.condition(at),
            Kind::Binary(operator, sides) => self.binary(at, *operator, sides),
            Kind::Assign { sides, declares } => {
                let value = self.eval(at.to(&sides[1]));
                // A module that is still loading may not have this name yet, so it is looked up again when it is used.
                if !(self.frame == at.file
                    && matches!(value, Value::Unknown)
                    && crate::project::is_import(&sides[1])
                    && sides[0].name().is_some())
                {
                    self.assign(at.to(&sides[0]), value, *declares);
                }
                value
            }
            Kind::Yield(inner) => {
                let value = self.eval(at.to(inner));
                self.calls.last_mut().into_iter().for_each(|call| call.yielded.push(value));
                value
            }
            _ => self.statement(at),
        }
    }

    /// Evaluates a list item or an argument. A spread gives several values.
    fn add_items(&mut self, at: Site<'a>, items: &mut Vec<Value<'a>>) {
        let value = self.eval(at);
        if matches!(at.expr.kind, Kind::Spread(_)) {
            items.extend(self.items(value))
        } else {
            items.push(value)
        }
    }

    fn literal(&mut self, at: Site<'a>, kind: Option<&'a Expr>, fields: &'a [Expr]) -> Value<'a> {
        let mut object = Object::new(at);
        match kind.map(|kind| (self.type_named(at.to(kind)), crate::project::type_name(kind))) {
            Some((_, "Array")) => object.is_list = true,
            Some((Value::Class(class), _)) => object.class = Some(class),
            Some((Value::Outside(outside), _)) if outside.parent.is_some() => object.outside = Some(outside),
            Some((_, name)) if fields.is_empty() && name != "Map" => return Value::Unknown,
            _ => {}
        }
        let (class, id) = (object.class, self.add_object(object));
        class
            .filter(|_| !self.request.is_running && !fields.is_empty())
            .into_iter()
            .for_each(|class| self.classes[class].instance = Some(id));
        let is_positional = fields.first().is_some_and(|first| !matches!(first.kind, Kind::Pair(..)));
        let members = class.filter(|_| is_positional).map_or(Vec::new(), |class| self.fields_of(class));
        for (index, field) in fields.iter().enumerate() {
            if let Kind::Entry(sides) = &field.kind {
                let [key, value] = [0, 1].map(|side| self.eval(at.to(&sides[side])));
                self.put(id, key, value);
                continue;
            }
            match (&field.kind, self.eval(at.to(field))) {
                (Kind::Pair(key, _), value) => {
                    self.note_header(key, value, at.to(field));
                    self.set_field(id, key, value);
                }
                (Kind::Spread(_) | Kind::SpreadKeywords(_), value) => self.merge_into(id, value),
                (_, value) => match members.get(index) {
                    Some(member) => self.set_field(id, member.name(), value),
                    None => self.push(id, value),
                },
            }
        }
        Value::Object(id)
    }

    fn comprehension(&mut self, at: Site<'a>, parts: &'a [Expr]) -> Value<'a> {
        let is_list = parts.last().is_some_and(|last| matches!(last.kind, Kind::List(_)));
        let id = self.add_object(Object { is_list, ..Object::new(at) });
        self.in_frame(self.frame, |flow| flow.collect(at, parts, id));
        Value::Object(id)
    }

    /// Runs the remaining `parts` of a comprehension, and adds its items to the object `id`.
    fn collect(&mut self, at: Site<'a>, parts: &'a [Expr], id: ObjectId) {
        match parts {
            [] => {}
            [last] => {
                let part = self.eval(at.to(last));
                self.merge_into(id, part);
            }
            [Expr { kind: Kind::Loop(head), .. }, rest @ ..] => {
                self.repeat(at, head, &mut |flow| flow.collect(at, rest, id))
            }
            [condition, rest @ ..] => {
                let condition = self.condition(at.to(condition));
                self.fork(condition, |flow, is_true| {
                    if is_true {
                        flow.collect(at, rest, id);
                    }
                    Value::Unknown
                });
            }
        }
    }
}
