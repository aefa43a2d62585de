//! Evaluates calls. A function of the project is entered if it receives a tainted value.

use std::hash::{BuildHasher, Hash, Hasher};

use super::value::{SafetyFact, Value};
use super::{Exit, Flow, Frame};
use crate::project::Binding;
use crate::scopes::ExprRef;
use crate::syntax::{Expr, Kind, Language};
use crate::words::has_word;

const MAX_CALL_DEPTH: usize = 48;
/// The most facts that one call passes back to its caller.
const MAX_FACTS: usize = 24;
/// A method of an unknown object is looked up by name, if no more than this many methods have that name.
const MAX_CANDIDATES: usize = 3;
/// A tool registry uses one of these method names to run the requested tool.
const RUNNERS: &str = "handler execute run call handle invoke run_tool";
/// Libraries also use these method names, so they are not looked up by name.
const COMMON_METHODS: &str = "get set add has delete push pop append update parse write read send close open start stop join split \
                      replace format map filter find keys values items then catch log info debug warn error test match \
                      toString execute query run post put patch request create list search load save on emit Get Set Run";

fn is_logger(callee: &Expr) -> bool {
    let holder = callee.owner_name().trim_start_matches('_');
    ["console", "logger", "log", "logging", "slog"].iter().any(|known| holder.eq_ignore_ascii_case(known))
}

fn is_own_type(value: &Value<'_>) -> bool {
    matches!(value, Value::Plain(Binding::Instance(_)))
        || matches!(value, Value::Record(record) if record.class.is_some())
}

#[derive(Default)]
pub(super) struct Args<'a> {
    pub values: Vec<Value<'a>>,
    /// Python's `**kwargs` has an empty name here.
    pub keywords: Vec<(&'a str, Value<'a>)>,
}

impl<'a> Args<'a> {
    pub(super) fn get(&self, index: usize) -> Value<'a> {
        self.values.get(index).cloned().unwrap_or_default()
    }

    pub(super) fn all(&self) -> impl Iterator<Item = &Value<'a>> {
        self.values.iter().chain(self.keywords.iter().map(|(_, value)| value))
    }

    pub(super) fn keyword(&self, names: &str) -> Option<&Value<'a>> {
        self.keywords.iter().find(|(name, _)| has_word(names, name)).map(|(_, value)| value)
    }

    fn keyword_rest(&self) -> Option<&Value<'a>> {
        self.keywords.iter().find(|(name, _)| name.is_empty()).map(|(_, value)| value)
    }
}

impl<'a> Flow<'_, 'a> {
    pub(super) fn call(&mut self, at: ExprRef<'a>, callee: &'a Expr, arguments: &'a [Expr]) -> Value<'a> {
        let name = callee.last_name();
        let receiver = callee.owner().filter(|_| !name.is_empty()).map(|owner| self.eval(at.to(owner)));
        let target = match &receiver {
            Some(Value::Text(_) | Value::List(_) | Value::Request) => Value::default(),
            Some(receiver) => self.member(receiver, name, at.to(callee)),
            None => self.eval(at.to(callee)),
        };
        let mut args = Args::default();
        for argument in arguments.iter().map(|argument| at.to(argument)) {
            match &argument.expr.kind {
                Kind::Pair(key, _) => args.keywords.push((key, self.eval(argument))),
                Kind::Spread(_) if self.project.units[at.file].source(argument.expr).starts_with("**") => {
                    args.keywords.push(("", self.eval(argument)))
                }
                _ => args.values.extend(self.items(argument)),
            }
        }
        match (name, &receiver, &args.values[..]) {
            ("get", Some(Value::Plain(table)), [Value::ToolName, ..])
            | ("getattr", _, [Value::Plain(table), Value::ToolName, ..])
                if !self.project.entries(table).is_empty() =>
            {
                return Value::Picked(table.clone());
            }
            _ => {}
        }
        // The fix belongs at this call, and not inside the project's own logger.
        if is_logger(callee) {
            self.log(at, &args);
            args = Args::default();
        }
        if let Some(value) = self.own_call(at, name, &target, receiver.as_ref(), &args) {
            return value;
        }
        let path = match self.project.result(target.binding()) {
            Binding::Library(path) => path,
            _ => format!("?.{name}").into(),
        };
        self.sink(at, &path, &args);
        self.library(at, &path, receiver.as_ref(), &args)
    }

    /// Calls a function of the project. Returns `None` if the target is not one.
    fn own_call(
        &mut self,
        at: ExprRef<'a>,
        name: &str,
        target: &Value<'a>,
        receiver: Option<&Value<'a>>,
        args: &Args<'a>,
    ) -> Option<Value<'a>> {
        let this = receiver.filter(|receiver| matches!(receiver, Value::Record(_)));
        let matters = args.all().chain(this).any(Value::matters);
        let functions = match target {
            Value::Closure(function, frame) => {
                return Some(self.enter(*function, Some(*frame), None, args, Some(at)));
            }
            Value::Picked(table) => {
                for (tool, entry) in self.project.entries(table) {
                    if let Some(function) = self.project.function(entry.field(name).unwrap_or(entry)) {
                        self.as_tool(tool, |flow| flow.enter(function, None, None, args, Some(at)));
                    }
                }
                return Some(Value::default());
            }
            Value::Plain(Binding::Expr(class)) if matches!(class.expr.kind, Kind::Class(_)) => {
                return Some(self.construct(*class, args, at));
            }
            Value::Plain(Binding::Expr(found)) => match self.project.function(*found) {
                // The call is skipped, but its result can still be resolved later.
                Some(_) if !matters => return Some(Value::Plain(Binding::Expr(at))),
                function => vec![function?],
            },
            Value::Plain(Binding::Unknown)
                if matters && matches!(receiver, Some(Value::Plain(_) | Value::Record(_))) =>
            {
                let is_dispatch = self.tool_name.is_empty()
                    && has_word(RUNNERS, name)
                    && args.all().any(|value| value.bare().is_some_and(|taint| taint.name.is_empty()));
                let needed = args.values.len().min(1);
                let fits =
                    |at: &ExprRef<'a>| at.expr.function().is_some_and(|own| own.parameters.len() >= needed);
                let most = if is_dispatch {
                    usize::MAX
                } else if has_word(COMMON_METHODS, name)
                    && !(self.project.language(at) == Language::Go && receiver.is_some_and(is_own_type))
                {
                    0
                } else {
                    MAX_CANDIDATES
                };
                let candidates: Vec<_> =
                    self.project.methods(name, at).filter(fits).take(most.saturating_add(1)).collect();
                Some(candidates).filter(|all| (1..=most).contains(&all.len()))?
            }
            _ => return None,
        };
        let value = functions.into_iter().fold(Value::default(), |value, function| {
            value.or(self.enter(function, None, this, args, Some(at)))
        });
        Some(self.checked_by_name(name, args, value, true))
    }

    fn construct(&mut self, class: ExprRef<'a>, args: &Args<'a>, at: ExprRef<'a>) -> Value<'a> {
        let maker = ["constructor", "__init__"]
            .into_iter()
            .find_map(|name| self.project.member(&Binding::Instance(class), name).at());
        match maker.filter(|maker| maker.expr.function().is_some()) {
            _ if !args.all().any(Value::matters) => Value::Plain(Binding::Instance(class)),
            Some(maker) => {
                let frame = self.frames.len();
                self.enter(maker, None, Some(&Value::record(Some(class), Vec::new(), None)), args, Some(at));
                self.frames.get(frame).and_then(|frame| frame.names.get("this")).cloned().unwrap_or_default()
            }
            // A class without a constructor is a pydantic model or a data class.
            None => match args.keyword_rest() {
                Some(rest) => self.validated(class, rest),
                None => Value::record(Some(class), args.keywords.clone(), None),
            },
        }
    }

    /// Runs a function. `site` is the call, unless it is a handler or a callback.
    pub(super) fn enter(
        &mut self,
        at: ExprRef<'a>,
        parent: Option<usize>,
        this: Option<&Value<'a>>,
        args: &Args<'a>,
        site: Option<ExprRef<'a>>,
    ) -> Value<'a> {
        let Some(function) = at.expr.function() else { return Value::default() };
        if self.calls.len() >= MAX_CALL_DEPTH {
            return self.give_up();
        } else if self.calls.iter().any(|(running, ..)| running.key() == at.key()) {
            return Value::default();
        }
        let is_cacheable = parent.is_none() && this.is_none();
        let key = if is_cacheable { self.signature(args).map(|hash| (at.key(), hash)) } else { None };
        if let Some((value, facts)) = key.and_then(|key| self.known.get(&key)) {
            self.facts.extend(facts.iter().cloned());
            return value.clone();
        }
        let (outer, known, shadowed) =
            (std::mem::replace(&mut self.frame, self.frames.len()), self.facts.len(), self.shadowed.len());
        self.frames
            .push(Frame { parent, names: this.map(|this| ("this", this.clone())).into_iter().collect() });
        self.calls.push((at, Value::default(), known));
        let name = self.project.function_name(at.inside(&function.body));
        for (index, slot) in function.parameters.iter().enumerate() {
            let own = slot.target.name().unwrap_or_default();
            let passed = args.keyword(own).or(args.values.get(index));
            let value = match (&slot.target.kind, passed, args.keyword_rest()) {
                (Kind::Spread(_), ..)
                    if self.project.units[at.file].source(&slot.target).starts_with("**") =>
                {
                    Value::record(None, args.keywords.clone(), args.keyword_rest().cloned())
                }
                (Kind::Spread(_), ..) => Value::list(args.values.iter().skip(index).cloned()),
                (_, Some(value), _) => value.clone(),
                (_, None, Some(rest)) => self.member(rest, own, at.inside(&slot.target)),
                _ => Value::default(),
            };
            let value = match (value, site) {
                (Value::Plain(Binding::Unknown), _) => {
                    Value::Plain(self.project.instance_of(at.to(&slot.annotation)))
                }
                (value, Some(site)) => {
                    value.map(&|taint| taint.through(site, || format!("it is passed to `{name}`")))
                }
                (value, None) => value,
            };
            match slot.target.name() {
                Some(name) => self.set(name, value, true),
                None => self.assign(at.inside(&slot.target), value, true),
            }
        }
        // A closure that is called later still needs the parameters.
        self.shadowed.truncate(shadowed);
        match &function.body.kind {
            Kind::Block(all) => drop(self.run(at.inside(&function.body), all)),
            _ => drop(self.eval(at.inside(&function.body))),
        }
        self.shadowed.truncate(shadowed);
        let always_throws = self.end == Exit::Throw;
        let value = self.calls.pop().map(|(_, value, _)| value).unwrap_or_default();
        // A helper that always throws also ends the branch that calls it.
        let has_return = || function.body.has(&|inner| matches!(inner.kind, Kind::Return(_)));
        (self.frame, self.end) = (
            outer,
            if always_throws && site.is_some() && !has_return() { Exit::Throw } else { Exit::Normal },
        );
        let (local, mut lasting): (Vec<SafetyFact<'a>>, Vec<_>) =
            self.facts.split_off(known.min(self.facts.len())).into_iter().partition(|fact| fact.is_local);
        // `if (!risky(x)) return; throw …` is a check like any other.
        if always_throws {
            let unconditional = local.into_iter().filter(|fact| fact.when.is_none());
            lasting.extend(unconditional.map(|fact| SafetyFact { is_local: false, ..fact }));
        }
        let mut seen = foldhash::HashSet::default();
        let is_new = |fact: &SafetyFact<'a>| seen.insert((fact.name.clone(), fact.safe, fact.weak.is_some()));
        let lasting: Vec<_> = lasting.into_iter().filter(is_new).take(MAX_FACTS).collect();
        self.facts.extend(lasting.iter().cloned());
        self.known.extend(key.map(|key| (key, (value.clone(), lasting))));
        value
    }

    /// Hashes the arguments, so that calls that behave alike share a result. Returns `None` if they cannot be compared.
    fn signature(&self, args: &Args<'a>) -> Option<u64> {
        let mut hasher = foldhash::fast::FixedState::default().build_hasher();
        args.keywords.iter().for_each(|(name, _)| name.hash(&mut hasher));
        for value in args.all() {
            match value {
                Value::Closure(..) | Value::Request | Value::ToolName => return None,
                Value::Text(pieces) => pieces.iter().for_each(|piece| piece.fixed().hash(&mut hasher)),
                Value::Record(record) => record
                    .fields
                    .iter()
                    .for_each(|(key, value)| (key, value.binding().at().map(ExprRef::key)).hash(&mut hasher)),
                Value::Plain(Binding::Expr(at)) if let Kind::Bool(is_set) = at.expr.kind => {
                    is_set.hash(&mut hasher)
                }
                _ => 0.hash(&mut hasher),
            }
            value.each_taint(&mut |taint| {
                (&taint.name, self.safety(taint), taint.built.map(ExprRef::key)).hash(&mut hasher)
            });
        }
        Some(hasher.finish())
    }
}
