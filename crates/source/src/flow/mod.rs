//! Follows tainted values, which are those that a caller controls, from a handler to the calls where they do harm.
//!
//! Each handler is interpreted once, taking both branches of every condition. A function is entered only if it
//! receives a tainted value. A check makes the checked argument safe from that point on.

mod calls;
mod control;
mod guards;
mod library;
mod sinks;
mod value;
mod variables;

use std::rc::Rc;

use foldhash::HashMap;
pub(crate) use sinks::{Hit, Sink};
pub(crate) use value::TaintKind;
use value::{Piece, Risks, SafetyFact, Taint, Value};

use crate::project::{Binding, Project};
use crate::scopes::ExprRef;
use crate::syntax::{Expr, Kind, Language, Operator};
use crate::tools::{ArgStyle, Parameter, Tool};
use crate::words::has_word;

/// The most expressions that are evaluated for one tool.
const MAX_STEPS: usize = 150_000;
const MAX_DEPTH: usize = 1_500;

#[derive(Default)]
struct Frame<'a> {
    parent: Option<usize>,
    names: HashMap<&'a str, Value<'a>>,
}

/// A variable as it was before a branch or a block changed it.
struct SavedVar<'a> {
    frame: usize,
    name: &'a str,
    value: Option<Value<'a>>,
}

/// How the statements that were just run ended.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Exit {
    #[default]
    Normal,
    Break,
    Continue,
    Return,
    Throw,
}

type CachedCall<'a> = (Value<'a>, Vec<SafetyFact<'a>>);

pub(crate) struct Flow<'p, 'a> {
    project: &'p Project<'a>,
    tools: HashMap<&'p str, &'p Tool<'a>>,
    /// The tool that is being followed.
    tool: Option<&'p Tool<'a>>,
    tool_name: Rc<str>,
    frames: Vec<Frame<'a>>,
    frame: usize,
    changed: Vec<SavedVar<'a>>,
    shadowed: Vec<SavedVar<'a>>,
    facts: Vec<SafetyFact<'a>>,
    end: Exit,
    /// The call stack. Each entry has the function, its return value so far, and the number of facts at its start.
    calls: Vec<(ExprRef<'a>, Value<'a>, usize)>,
    /// Caches the result of a function and the facts that it established, by the function and a hash of its arguments.
    known: HashMap<((usize, usize), u64), CachedCall<'a>>,
    steps: usize,
    depth: usize,
    /// The remaining steps for all tools together.
    steps_left: usize,
    pub hits: Vec<Hit<'a>>,
    /// The tools whose branch of a shared handler was followed.
    pub dispatched: foldhash::HashSet<String>,
    /// The handlers that were too long to follow to their end.
    pub unfinished: Vec<ExprRef<'a>>,
}

impl<'p, 'a> Flow<'p, 'a> {
    pub(crate) fn new(project: &'p Project<'a>, tools: &'p [Tool<'a>]) -> Self {
        let mut named: Vec<_> = tools.iter().collect();
        named.sort_by_key(|tool| (tool.parameters.len(), tool.description.is_some()));
        let size: usize = project.units.iter().map(|unit| unit.file.text.len()).sum();
        let (tool, tool_name, frames, frame, changed, shadowed, facts, end, calls, known) =
            Default::default();
        let (steps, depth, hits, dispatched, unfinished) = Default::default();
        let tools = named.into_iter().map(|tool| (&*tool.name, tool)).collect();
        Self {
            project,
            tools,
            tool,
            tool_name,
            frames,
            frame,
            changed,
            shadowed,
            facts,
            end,
            calls,
            known,
            steps,
            depth,
            steps_left: 4 * MAX_STEPS + 10 * size,
            hits,
            dispatched,
            unfinished,
        }
    }

    pub(crate) fn follow(&mut self, tool: &'p Tool<'a>) {
        let Some((handler, style, function)) =
            tool.handler.and_then(|(at, style)| Some((at, style, at.expr.function()?)))
        else {
            return;
        };
        (self.tool, self.tool_name) = (Some(tool), tool.name.as_str().into());
        let place = |index: usize| {
            function.parameters.get(index).map_or(handler, |slot| handler.inside(&slot.target))
        };
        let all = |index| Value::from(Self::arguments(place(index)));
        let names: Vec<_> =
            function.parameters.iter().map(|slot| slot.target.name().unwrap_or_default()).collect();
        let args = match style {
            ArgStyle::Record => vec![all(0)],
            ArgStyle::Named => vec![Value::ToolName, all(1)],
            ArgStyle::Request => {
                let is_script = self.project.language(handler).is_script();
                let is_context = |index| names.get(index) == Some(&"ctx") || (index == 1 && is_script);
                (0..2)
                    .map(|index| if is_context(index) { Value::default() } else { Value::Request })
                    .collect()
            }
            ArgStyle::Go => vec![Value::default(), Value::Request, all(2)],
            ArgStyle::Separate => {
                let is_given = |name: &str| tool.parameters.iter().any(|parameter| parameter.alias == name);
                let value = |(index, name): (usize, &&str)| match is_given(name) {
                    true => self.field_of(&Self::arguments(place(index)), name, place(index)),
                    false => Value::default(),
                };
                names.iter().enumerate().map(value).collect()
            }
        };
        self.start(handler, args);
    }

    /// Follows a function that reads the caller's credential but is not a tool's handler.
    pub(crate) fn follow_function(&mut self, function: ExprRef<'a>) {
        (self.tool, self.tool_name) = (None, "".into());
        self.start(function, Vec::new());
    }

    fn start(&mut self, function: ExprRef<'a>, args: Vec<Value<'a>>) {
        (self.frames, self.frame, self.steps, self.end) = (vec![Frame::default()], 0, 0, Exit::Normal);
        self.known.clear();
        self.facts.clear();
        self.changed.clear();
        self.enter(function, None, None, &calls::Args { values: args, keywords: Vec::new() }, None);
    }

    fn arguments(at: ExprRef<'a>) -> Taint<'a> {
        Taint::new(TaintKind::Argument, "", at, "the arguments arrive".to_owned())
    }

    fn parameter(&self, name: &str) -> Option<&'p Parameter<'a>> {
        let find = |all: &'p [Parameter<'a>], name: &str| {
            all.iter().find(|known| known.name == name || known.alias == name)
        };
        let mut names = name.split('.');
        let first = find(&self.tool?.parameters, names.next()?);
        names.try_fold(
            first?,
            |outer, name| if outer.is_constrained { Some(outer) } else { find(&outer.fields, name) },
        )
    }

    fn field_of(&self, taint: &Taint<'a>, key: &str, at: ExprRef<'a>) -> Value<'a> {
        let is_header = taint.origin == TaintKind::Headers;
        let name = if taint.name.is_empty() { key.to_owned() } else { format!("{}.{key}", taint.name) };
        match taint.origin {
            _ if is_header && key.eq_ignore_ascii_case("authorization") => self.token(at),
            TaintKind::Token if has_word("token access_token Token", key) => taint.clone().into(),
            TaintKind::Headers | TaintKind::Token => Value::default(),
            // Zod's `safeParse` and older Go handlers wrap the arguments in one of these fields.
            _ if taint.name.is_empty()
                && has_word("data Arguments arguments params", key)
                && self.parameter(key).is_none() =>
            {
                taint.clone().into()
            }
            _ if name.len() > 200 => taint.clone().into(),
            _ if self
                .parameter(&name)
                .map_or(has_word("length size success error _meta", key), |known| known.is_constrained) =>
            {
                Value::default()
            }
            _ if taint.name.is_empty() => {
                let name = self.parameter(key).map_or(key, |known| &known.name);
                let named = Taint { name: name.into(), ..taint.clone() };
                let what = || format!("the caller chooses `{name}`");
                (if taint.steps == 1 {
                    Taint { safe: taint.safe, ..Taint::new(TaintKind::Argument, name, at, what()) }
                } else {
                    named.through(at, what)
                })
                .into()
            }
            _ => Taint { name: name.into(), ..taint.clone() }.into(),
        }
    }

    fn token(&self, at: ExprRef<'a>) -> Value<'a> {
        Taint::new(TaintKind::Token, "token", at, "the caller's token is read".to_owned()).into()
    }

    fn give_up(&mut self) -> Value<'a> {
        let first = self.calls.first().map(|(function, ..)| *function);
        self.unfinished.extend(
            first.filter(|first| self.unfinished.last().is_none_or(|last| last.key() != first.key())),
        );
        Value::default()
    }

    fn eval(&mut self, at: ExprRef<'a>) -> Value<'a> {
        self.steps += 1;
        self.steps_left = self.steps_left.saturating_sub(1);
        if self.steps > MAX_STEPS || self.steps_left == 0 || self.depth > MAX_DEPTH {
            return self.give_up();
        }
        self.depth += 1;
        let value = self.value_of(at);
        self.depth -= 1;
        value
    }

    fn value_of(&mut self, at: ExprRef<'a>) -> Value<'a> {
        match &at.expr.kind {
            Kind::Name(name) => self
                .variable(name)
                .map_or_else(|| Value::Plain(self.project.resolve(at)), |(_, value)| value.clone()),
            Kind::Text(text) => Value::fixed(&text[..text.floor_char_boundary(400)]),
            Kind::Join(parts) => {
                let values: Vec<_> = parts.iter().map(|part| self.eval(at.to(part))).collect();
                self.joined(values, at)
            }
            Kind::Member(owner, name) => {
                let value = self.eval(at.to(owner));
                self.member(&value, name, at)
            }
            Kind::Index(sides) => match (self.eval(at.to(&sides[0])), self.eval(at.to(&sides[1]))) {
                (Value::Plain(table), Value::ToolName) => Value::Picked(table),
                (owner, key) => self.indexed(&owner, &key, at),
            },
            Kind::Call(callee, arguments) => self.call(at, callee, arguments),
            Kind::List(items) => {
                let items: Vec<_> = items.iter().flat_map(|item| self.items(at.to(item))).collect();
                Value::list(items).built_at(at)
            }
            Kind::Record(kind, fields) => self.record(at, kind.as_deref(), fields),
            Kind::Function(_) => Value::Closure(at, self.frame),
            Kind::Pair(_, inner) | Kind::Spread(inner) => self.eval(at.to(inner)),
            Kind::Not(inner) => match self.eval(at.to(inner)) {
                Value::Test(facts) => {
                    let negate = |fact: &SafetyFact<'a>| SafetyFact {
                        when: fact.when.map(|when| !when),
                        ..fact.clone()
                    };
                    Value::Test(facts.iter().map(negate).collect())
                }
                _ => Value::default(),
            },
            Kind::Binary(operator, sides) => self.binary(at, *operator, sides),
            Kind::Assign { sides, declares } => {
                let value = self.eval(at.to(&sides[1]));
                self.assign(at.to(&sides[0]), value.clone(), *declares);
                value
            }
            Kind::Bool(_) | Kind::Regex(_) | Kind::Class(_) | Kind::Import(_) => {
                Value::Plain(self.project.resolve(at))
            }
            Kind::Nothing | Kind::Number => Value::default(),
            _ => self.statement(at),
        }
    }

    /// Evaluates a list item or an argument. A spread gives several values.
    fn items(&mut self, at: ExprRef<'a>) -> Vec<Value<'a>> {
        let value = self.eval(at);
        if matches!(at.expr.kind, Kind::Spread(_)) { self.spread(&value) } else { vec![value] }
    }

    fn spread(&self, value: &Value<'a>) -> Vec<Value<'a>> {
        match value {
            Value::List(items) => items.to_vec(),
            Value::Plain(Binding::Expr(at)) if let Kind::List(items) = &at.expr.kind => {
                items.iter().take(32).map(|item| Value::Plain(self.project.resolve(at.to(item)))).collect()
            }
            _ => vec![value.clone()],
        }
    }

    fn pieces(&self, value: &Value<'a>) -> Vec<Piece<'a>> {
        match value {
            Value::Text(pieces) => pieces.to_vec(),
            Value::Plain(Binding::Library(path)) if path.ends_with(".sep") || path.ends_with("Separator") => {
                vec![Piece::Fixed("/".into())]
            }
            Value::Plain(Binding::Expr(at))
                if matches!(at.expr.kind, Kind::Text(_) | Kind::Join(_))
                    && at.expr.span.range().len() < 2_000 =>
            {
                self.project.text(*at).map_or(vec![Piece::Unknown], |text| vec![Piece::Fixed(text.into())])
            }
            _ => [Piece::Unknown]
                .into_iter()
                .chain(value.taints().into_iter().take(8).map(Piece::Tainted))
                .collect(),
        }
    }

    /// Returns the string if every part of it is known.
    fn fixed(&self, value: &Value<'a>) -> Option<String> {
        self.pieces(value).iter().map(Piece::fixed).collect()
    }

    fn joined(&self, values: Vec<Value<'a>>, at: ExprRef<'a>) -> Value<'a> {
        let is_list = |value: &Value<'a>| matches!(value, Value::List(_));
        match values.iter().any(is_list) && !self.project.language(at).is_script() {
            true => Value::list(values.iter().flat_map(|value| self.spread(value))),
            // Each tainted part records this expression as the place where it was put into a string.
            false => Value::text(values.iter().flat_map(|value| self.pieces(&value.built_at(at)))),
        }
    }

    fn member(&self, owner: &Value<'a>, name: &str, at: ExprRef<'a>) -> Value<'a> {
        let holder = at.expr.owner_name();
        match owner {
            Value::Request if has_word("params Params", name) => owner.clone(),
            Value::Request if has_word("name Name", name) => Value::ToolName,
            Value::Request if has_word("arguments Arguments", name) => Self::arguments(at).into(),
            Value::Record(record) => {
                match (record.fields.iter().rfind(|(key, _)| *key == name), &record.rest, record.class) {
                    (Some((_, value)), ..) => value.clone(),
                    (_, Some(rest), _) if rest.matters() => self.member(rest, name, at),
                    (.., Some(class)) => Value::Plain(self.project.member(&Binding::Instance(class), name)),
                    _ => Value::default(),
                }
            }
            Value::Text(_)
                if let Some(taint) =
                    owner.bare().filter(|taint| !taint.is_resolved || taint.name.is_empty()) =>
            {
                self.field_of(taint, name, at)
            }
            Value::Text(_) if has_word("name stem suffix", name) => owner.item().made_safe(Risks::PATH),
            Value::Text(_) if name != "length" => owner.clone(),
            Value::Picked(_) => owner.clone(),
            _ if name == "token"
                && has_word("authInfo auth", holder)
                && !matches!(owner, Value::Plain(Binding::Expr(_) | Binding::Instance(_))) =>
            {
                self.token(at)
            }
            _ if has_word("headers Header", name)
                && has_word("req request r requestInfo http_request Extra", holder)
                && owner.binding().at().is_none_or(|made| made.expr.pairs().next().is_none())
                && !self.is_made_here(at) =>
            {
                Taint::headers(at).into()
            }
            Value::Plain(binding) => Value::Plain(self.project.member(binding, name)),
            _ => Value::default(),
        }
    }

    /// Returns whether `at` reads from an outgoing request that this code built, and not from an incoming one.
    fn is_made_here(&self, at: ExprRef<'a>) -> bool {
        let made = at.expr.owner().and_then(|request| self.project.resolve(at.to(request)).at());
        made.is_some_and(|made| {
            made.expr.call().is_none_or(|(callee, _)| callee.last_name() != "get_http_request")
        })
    }

    fn indexed(&self, owner: &Value<'a>, key: &Value<'a>, at: ExprRef<'a>) -> Value<'a> {
        match (self.fixed(key), owner) {
            (Some(name), _) => self.member(owner, &name, at),
            _ if owner.bare().is_some_and(|taint| taint.origin == TaintKind::Headers) => Value::default(),
            // The first word of a command line that was split is its program.
            (_, Value::List(items)) if self.project.units[at.file].source(at.expr).ends_with("[0]") => {
                items.first().cloned().unwrap_or_default()
            }
            (_, Value::List(items)) if self.project.units[at.file].source(at.expr).ends_with("[1:]") => {
                Value::list(items.iter().skip(1).cloned())
            }
            _ => owner.item(),
        }
    }

    fn record(&mut self, at: ExprRef<'a>, kind: Option<&'a Expr>, all: &'a [Expr]) -> Value<'a> {
        let (mut fields, mut rest) = (Vec::new(), None);
        for field in all {
            match (&field.kind, self.eval(at.to(field))) {
                (Kind::Pair(key, _), value) => {
                    self.note_header(key, &value, at.to(field));
                    fields.push((&**key, value));
                }
                (_, Value::Record(inner)) => {
                    fields.extend(inner.fields.iter().cloned());
                    rest = rest.or(inner.rest.clone());
                }
                (_, other) => rest = rest.or(Some(other).filter(Value::matters)),
            }
        }
        match kind.map(|kind| self.project.instance_of(at.to(kind))) {
            Some(Binding::Instance(class)) => Value::record(Some(class), fields, rest),
            Some(outside @ Binding::Library(_)) if all.is_empty() => Value::Plain(outside),
            _ => Value::record(None, fields, rest),
        }
    }

    fn binary(&mut self, at: ExprRef<'a>, operator: Operator, sides: &'a [Expr; 2]) -> Value<'a> {
        let left = self.eval(at.to(&sides[0]));
        if let (Operator::And | Operator::Or, Value::Test(facts)) = (operator, &left) {
            let (known, outcome) = (self.facts.len(), operator == Operator::And);
            self.facts.extend(facts.iter().filter(|fact| fact.when != Some(!outcome)).cloned());
            let right = self.eval(at.to(&sides[1]));
            self.facts.truncate(known);
            return match right {
                // The condition can now be true without the check.
                Value::Plain(_) | Value::Text(_) if !outcome && sides[1].name().is_some() => {
                    Value::Test(facts.iter().filter(|fact| fact.when != Some(true)).cloned().collect())
                }
                _ => left.or(right),
            };
        }
        let right = self.eval(at.to(&sides[1]));
        match operator {
            Operator::And => right,
            Operator::Or if matches!(right, Value::Test(_)) => right,
            Operator::Or => self.with_known_facts(&left).or(self.with_known_facts(&right)),
            Operator::Equal => self.equality(&left, &right, sides),
            Operator::In => self.membership(&right, &left, at.to(&sides[1])),
            Operator::Slash if self.project.language(at) == Language::Python => {
                self.path_of(&[left, right], false, at)
            }
            Operator::Percent if self.project.language(at) == Language::Python => {
                self.formatted(&left, &self.spread(&right), at)
            }
            _ => Value::default(),
        }
    }
}
