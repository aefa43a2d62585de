//! Calls of the project's own functions, which are entered if they get something of the caller's.

use std::hash::{BuildHasher, Hash, Hasher};

use super::value::{Fact, Value};
use super::{End, Flow, Frame};
use crate::project::{Thing, among};
use crate::scopes::At;
use crate::syntax::{Expr, Kind, Language};

const MOST_CALLS: usize = 48;
/// That one call hands on.
const MOST_FACTS: usize = 24;
/// A method of an object that we do not know is looked for by its name, if so few have it.
const MOST_NAMESAKES: usize = 3;
/// The names under which a registry of tools calls whichever was asked for.
const RUNNERS: &str = "handler execute run call handle invoke run_tool";
/// Libraries have these too.
const COMMON: &str = "get set add has delete push pop append update parse write read send close open start stop join split \
                      replace format map filter find keys values items then catch log info debug warn error test match \
                      toString execute query run post put patch request create list search load save on emit Get Set Run";

fn is_logger(callee: &Expr) -> bool {
    let holder = callee.owner().map_or("", Expr::last_name).trim_start_matches('_');
    ["console", "logger", "log", "logging", "slog"].iter().any(|known| holder.eq_ignore_ascii_case(known))
}

fn is_own_type(value: &Value<'_>) -> bool {
    matches!(value, Value::Plain(Thing::Instance(_)))
        || matches!(value, Value::Record(record) if record.class.is_some())
}

pub(super) struct Given<'a> {
    pub values: Vec<Value<'a>>,
    /// With an empty name for `**more`.
    pub keywords: Vec<(&'a str, Value<'a>)>,
}

impl<'a> Given<'a> {
    pub(super) fn get(&self, index: usize) -> Value<'a> {
        self.values.get(index).cloned().unwrap_or_default()
    }

    pub(super) fn all(&self) -> impl Iterator<Item = &Value<'a>> {
        self.values.iter().chain(self.keywords.iter().map(|(_, value)| value))
    }

    pub(super) fn keyword(&self, names: &str) -> Option<&Value<'a>> {
        self.keywords.iter().find(|(name, _)| among(names, name)).map(|(_, value)| value)
    }
}

impl<'a> Flow<'_, 'a> {
    pub(super) fn call(&mut self, at: At<'a>, callee: &'a Expr, arguments: &'a [Expr]) -> Value<'a> {
        let name = callee.last_name();
        let receiver = callee.owner().filter(|_| !name.is_empty()).map(|owner| self.eval(at.to(owner)));
        let target = match &receiver {
            Some(Value::Text(_) | Value::List(_) | Value::Request) => Value::default(),
            Some(receiver) => self.member(receiver, name, at.to(callee)),
            None => self.eval(at.to(callee)),
        };
        let mut given = Given { values: Vec::new(), keywords: Vec::new() };
        for argument in arguments.iter().map(|argument| at.to(argument)) {
            match &argument.expr.kind {
                Kind::Pair(key, _) => given.keywords.push((key, self.eval(argument))),
                Kind::Spread(_) if self.project.units[at.file].source(argument.expr).starts_with("**") => {
                    given.keywords.push(("", self.eval(argument)))
                }
                _ => given.values.extend(self.items(argument)),
            }
        }
        match (name, &receiver, &given.values[..]) {
            ("get", Some(Value::Plain(table)), [Value::ToolName, ..])
            | ("getattr", _, [Value::Plain(table), Value::ToolName, ..])
                if !self.project.entries(table).is_empty() =>
            {
                return Value::Picked(table.clone());
            }
            _ => {}
        }
        // The place to mend is the call, and not the inside of the project's own logger.
        if is_logger(callee) {
            self.log(at, &given);
            given = Given { values: Vec::new(), keywords: Vec::new() };
        }
        if let Some(value) = self.own_call(at, name, &target, receiver.as_ref(), &given) {
            return value;
        }
        let path = match self.project.result(target.thing()) {
            Thing::Outside(path) => path,
            _ => format!("?.{name}").into(),
        };
        self.sink(at, &path, &given);
        self.library(at, &path, receiver.as_ref(), &given)
    }

    /// `None` if it is no function of the project's.
    fn own_call(
        &mut self,
        at: At<'a>,
        name: &str,
        target: &Value<'a>,
        receiver: Option<&Value<'a>>,
        given: &Given<'a>,
    ) -> Option<Value<'a>> {
        let this = receiver.filter(|receiver| matches!(receiver, Value::Record(_)));
        let matters = given.all().chain(this).any(Value::matters);
        let functions = match target {
            Value::Closure(function, frame) => {
                return Some(self.enter(*function, Some(*frame), None, given, Some(at)));
            }
            Value::Picked(table) => {
                for (tool, entry) in self.project.entries(table) {
                    if let Some(function) = self.project.function(entry.field(name).unwrap_or(entry)) {
                        self.as_tool(tool, |flow| flow.enter(function, None, None, given, Some(at)));
                    }
                }
                return Some(Value::default());
            }
            Value::Plain(Thing::Expr(class)) if matches!(class.expr.kind, Kind::Class(_)) => {
                return Some(self.construct(*class, given, at));
            }
            Value::Plain(Thing::Expr(found)) => match self.project.function(*found) {
                // What it returns can still be looked up, should that matter.
                Some(_) if !matters => return Some(Value::Plain(Thing::Expr(at))),
                function => vec![function?],
            },
            Value::Plain(Thing::Unknown)
                if matters
                    && receiver
                        .is_some_and(|receiver| matches!(receiver, Value::Plain(_) | Value::Record(_))) =>
            {
                let is_dispatch = self.tool_name.is_empty()
                    && among(RUNNERS, name)
                    && given.all().any(|value| value.bare().is_some_and(|taint| taint.name.is_empty()));
                let fits = |function: &At<'a>| {
                    function
                        .expr
                        .function()
                        .is_some_and(|function| function.parameters.len() >= given.values.len().min(1))
                };
                let most = if is_dispatch {
                    usize::MAX
                } else if among(COMMON, name)
                    && !(self.project.language(at) == Language::Go && receiver.is_some_and(is_own_type))
                {
                    0
                } else {
                    MOST_NAMESAKES
                };
                let namesakes: Vec<_> =
                    self.project.methods(name, at).filter(fits).take(most.saturating_add(1)).collect();
                Some(namesakes).filter(|all| (1..=most).contains(&all.len()))?
            }
            _ => return None,
        };
        let value = functions.into_iter().fold(Value::default(), |value, function| {
            value.or(self.enter(function, None, this, given, Some(at)))
        });
        Some(self.checked_by_name(name, given, value, true))
    }

    fn construct(&mut self, class: At<'a>, given: &Given<'a>, at: At<'a>) -> Value<'a> {
        let maker = ["constructor", "__init__"]
            .into_iter()
            .find_map(|name| self.project.member(&Thing::Instance(class), name).at());
        match maker.filter(|maker| maker.expr.function().is_some()) {
            _ if !given.all().any(Value::matters) => Value::Plain(Thing::Instance(class)),
            Some(maker) => {
                let frame = self.frames.len();
                self.enter(maker, None, Some(&Value::record(Some(class), Vec::new(), None)), given, Some(at));
                self.frames.get(frame).and_then(|frame| frame.names.get("this")).cloned().unwrap_or_default()
            }
            // A model of pydantic's, or a data class.
            None => match given.keyword_rest() {
                Some(rest) => self.validated(class, rest),
                None => Value::record(Some(class), given.keywords.clone(), None),
            },
        }
    }

    /// Runs a function. `site` is the call, unless it is a handler or a callback.
    pub(super) fn enter(
        &mut self,
        at: At<'a>,
        parent: Option<usize>,
        this: Option<&Value<'a>>,
        given: &Given<'a>,
        site: Option<At<'a>>,
    ) -> Value<'a> {
        let Some(function) = at.expr.function() else { return Value::default() };
        if self.calls.len() >= MOST_CALLS {
            return self.give_up();
        } else if self.calls.iter().any(|(running, ..)| running.key() == at.key()) {
            return Value::default();
        }
        let key = self
            .signature(given, this)
            .filter(|_| parent.is_none() && this.is_none())
            .map(|signature| (at.key(), signature));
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
            let value = match (
                &slot.target.kind,
                given.keyword(own).or(given.values.get(index)),
                given.keyword_rest(),
            ) {
                (Kind::Spread(_), ..)
                    if self.project.units[at.file].source(&slot.target).starts_with("**") =>
                {
                    Value::record(None, given.keywords.clone(), given.keyword_rest().cloned())
                }
                (Kind::Spread(_), ..) => Value::list(given.values.iter().skip(index).cloned()),
                (_, Some(value), _) => value.clone(),
                (_, None, Some(rest)) => self.member(rest, own, at.inside(&slot.target)),
                _ => Value::default(),
            };
            let value = match (value, site) {
                (Value::Plain(Thing::Unknown), _) => {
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
            Kind::Block(all) => all
                .iter()
                .take_while(|statement| {
                    self.eval(at.inside(statement));
                    self.end == End::Open
                })
                .for_each(drop),
            _ => drop(self.eval(at.inside(&function.body))),
        }
        self.shadowed.truncate(shadowed);
        let always_throws = self.end == End::Throw;
        let value = self.calls.pop().map(|(_, value, _)| value).unwrap_or_default();
        // A helper that does nothing but throw ends its caller's branch too.
        let has_return = || function.body.has(&|inner| matches!(inner.kind, Kind::Return(_)));
        (self.frame, self.end) =
            (outer, if always_throws && site.is_some() && !has_return() { End::Throw } else { End::Open });
        let (local, lasting): (Vec<Fact<'a>>, Vec<_>) =
            self.facts.split_off(known.min(self.facts.len())).into_iter().partition(|fact| fact.is_local);
        // `if (!risky(x)) return; throw …` is a check like any other.
        let lasting = [
            lasting,
            if always_throws {
                local
                    .into_iter()
                    .map(|fact| Fact { is_local: false, ..fact })
                    .filter(|fact| fact.when.is_none())
                    .collect()
            } else {
                Vec::new()
            },
        ]
        .concat();
        let mut seen = foldhash::HashSet::default();
        let is_new = |fact: &Fact<'a>| seen.insert((fact.name.clone(), fact.safe, fact.weak.is_some()));
        let lasting: Vec<_> = lasting.into_iter().filter(is_new).take(MOST_FACTS).collect();
        self.facts.extend(lasting.iter().cloned());
        self.known.extend(key.map(|key| (key, (value.clone(), lasting))));
        value
    }

    /// The same for two calls that would go the same way. `None` if that cannot be told.
    fn signature(&self, given: &Given<'a>, this: Option<&Value<'a>>) -> Option<u64> {
        let mut hasher = foldhash::fast::FixedState::default().build_hasher();
        given.keywords.iter().for_each(|(name, _)| name.hash(&mut hasher));
        for value in given.all().chain(this) {
            match value {
                Value::Closure(..) | Value::Request | Value::ToolName => return None,
                Value::Text(pieces) => pieces.iter().for_each(|piece| piece.fixed().hash(&mut hasher)),
                Value::Record(record) => record
                    .fields
                    .iter()
                    .for_each(|(key, value)| (key, value.thing().at().map(At::key)).hash(&mut hasher)),
                Value::Plain(Thing::Expr(at)) if let Kind::Bool(is_set) = at.expr.kind => {
                    is_set.hash(&mut hasher)
                }
                _ => 0.hash(&mut hasher),
            }
            value.each_taint(&mut |taint| {
                (&taint.name, self.safety(taint), taint.built.map(At::key)).hash(&mut hasher)
            });
        }
        Some(hasher.finish())
    }
}

impl<'a> Given<'a> {
    fn keyword_rest(&self) -> Option<&Value<'a>> {
        self.keywords.iter().find(|(name, _)| name.is_empty()).map(|(_, value)| value)
    }
}
