//! Runs one of the project's functions: picks its overload, fills its parameters and collects its results.

use super::Flow;
use super::choices::{Choice, facts_by_default};
use super::classes::LISTS;
use super::control::Exit;
use super::operators::HARMLESS_TYPES;
use super::taint::Event;
use super::value::{Args, Closure, FrameId, Text, Value};
use crate::has_word;
use crate::project::{Site, type_name};
use mcpwarrant_syntax::{Expr, Function, Kind, Language, Receiver, Slot};

const MAX_CALL_DEPTH: usize = 64;
const MAX_RETURNS: usize = 1_000;
/// A method that is only declared is looked for in at most this many classes.
const MAX_IMPLEMENTATIONS: usize = 8;
pub(super) struct RunningCall<'a> {
    pub closure: &'a Closure<'a>,
    pub frame: FrameId,
    first_fact: usize,
    returned: Vec<Choice<'a>>,
    pub yielded: Vec<Value<'a>>,
    /// What each `out` or `ref` parameter holds at each return, with its position.
    outputs: Vec<(usize, Choice<'a>)>,
}

impl<'a> Flow<'a> {
    /// Returns false if `value` is known not to fit a parameter of the type `kind`.
    fn may_have_type(&self, value: Value<'a>, kind: &str) -> bool {
        let is_string = |text: &Text<'a>| {
            text.pieces.len() != 1
                || text.pieces[0]
                    .taint()
                    .is_none_or(|taint| taint.shape.is_some_and(|shape| shape.kind == "string"))
        };
        match kind {
            "String" | "string" => {
                !self.is_list(value) && !matches!(value, Value::Number(_) | Value::Bool(_))
            }
            _ if has_word(HARMLESS_TYPES, kind) || has_word(LISTS, kind) => {
                !value.text().is_some_and(is_string)
            }
            _ => true,
        }
    }

    /// Picks among the methods of one name by the number and the types of the arguments.
    fn overload(&mut self, closure: &'a Closure<'a>, args: Args<'a>) -> &'a Closure<'a> {
        let Some(class) =
            self.frames[closure.frame].class.filter(|_| self.project.unit(closure.at).library.sees_members)
        else {
            return closure;
        };
        let fits = |function: &Function| {
            let needed = function
                .parameters
                .iter()
                .filter(|slot| slot.value.is_nothing() && slot.target.name().is_some());
            let is_variadic = function.parameters.last().is_some_and(|last| last.target.name().is_none());
            let mut given =
                function.parameters.iter().zip(args.values).filter(|(slot, _)| slot.target.name().is_some());
            needed.count() <= args.all().count()
                && (is_variadic || args.values.len() <= function.parameters.len())
                && given.all(|(slot, value)| self.may_have_type(*value, type_name(&slot.annotation)))
        };
        let is_running = |at: Site<'a>| self.calls.iter().any(|call| call.closure.at.key() == at.key());
        let own = closure
            .this
            .and_then(|this| self.class_of(this))
            .filter(|_| closure.function.name != "constructor" && !is_running(closure.at));
        let mut namesakes =
            self.slots(own.filter(|_| !fits(closure.function)).unwrap_or(class), &closure.function.name);
        let found = namesakes
            .find(|member| member.slot.value.function().is_some_and(fits) && !is_running(member.value()));
        drop(namesakes);
        found
            .filter(|member| member.value().key() != closure.at.key())
            .and_then(|member| self.method(member, closure.this.unwrap_or_default()))
            .unwrap_or(closure)
    }

    /// Runs a function. `site` is the call, unless a library makes it.
    pub(crate) fn enter(
        &mut self,
        closure: &'a Closure<'a>,
        mut args: Args<'a>,
        site: Option<Site<'a>>,
    ) -> Value<'a> {
        if closure.bound.all().next().is_some() {
            let (values, keywords) = (
                [closure.bound.values, args.values].concat(),
                [args.keywords, closure.bound.keywords].concat(),
            );
            args = Args {
                values: self.arena.alloc_slice_copy(&values),
                keywords: self.arena.alloc_slice_copy(&keywords),
            };
        }
        let mut closure = self.overload(closure, args);
        let (function, language) = (closure.function, self.project.unit(closure.at).language);
        if closure.this.is_none() && function.receiver != Receiver::None && !language.is_script() {
            // The method was taken from its class, so the object is the first argument.
            closure = self.arena.alloc(Closure { this: Some(args.get(0)), ..*closure });
            args = args.after(1);
        }
        if is_abstract(function) && (function.body.is_nothing() || self.frames[closure.frame].class.is_some())
        {
            let at = site.unwrap_or(closure.at);
            return self
                .step(|flow| flow.call_by_name(&function.name, MAX_IMPLEMENTATIONS, args, at))
                .unwrap_or_default();
        }
        let mut running = self.calls.iter().filter(|call| call.closure.at.key() == closure.at.key());
        let is_again =
            |call: &RunningCall<'a>| Value::Function(call.closure).is_same(Value::Function(closure));
        if running.clone().count() >= 3
            || (self.request.is_running && running.any(is_again))
            || self.is_over_limit()
        {
            return Value::Unknown;
        } else if self.calls.len() >= MAX_CALL_DEPTH {
            self.request.is_cut_short |= args.all().any(|value| self.is_tainted(value));
            return Value::Unknown;
        }
        if self.request.is_running {
            self.run_in_request(closure, args, site)
        } else {
            self.run_at_start(closure, args, site)
        }
    }

    pub(super) fn run_function(
        &mut self,
        closure: &'a Closure<'a>,
        args: Args<'a>,
        site: Option<Site<'a>>,
    ) -> Value<'a> {
        let (at, function) = (closure.at, closure.function);
        let (first_fact, first_excluded, first_left) =
            (self.facts.len(), self.excluded.len(), self.left_loop.len());
        let outer =
            (std::mem::replace(&mut self.file, at.file), std::mem::take(&mut self.branch.is_configured));
        let call = self.in_frame(closure.frame, |flow| {
            flow.frames[flow.frame].is_function = true;
            closure.this.into_iter().for_each(|this| flow.declare("this", this));
            flow.calls.push(RunningCall {
                closure,
                frame: flow.frame,
                first_fact,
                returned: Vec::new(),
                yielded: Vec::new(),
                outputs: Vec::new(),
            });
            for (index, slot) in function.parameters.iter().enumerate() {
                let mut value = flow.argument_for(closure, index, args);
                if let Some(site) =
                    site.filter(|site| !function.name.is_empty() || site.expr.callee().name().is_some())
                {
                    let name = if function.name.is_empty() {
                        site.expr.callee().last_name()
                    } else {
                        &function.name
                    };
                    value = flow.passed(value, name, site);
                }
                match slot.target.name() {
                    Some(name) => flow.declare(name, value),
                    None => flow.assign(at.to(&slot.target), value, true),
                }
            }
            match &function.body.kind {
                Kind::Block(all) => flow.run(at, all),
                _ => flow.eval(at.to(&function.body)),
            };
            if flow.exit < Exit::Return {
                flow.leave_with(Value::Null);
            }
            flow.calls.pop()
        });
        self.facts.truncate(first_fact);
        self.excluded.truncate(first_excluded);
        self.left_loop.truncate(first_left);
        let (returned, yielded, outputs) =
            call.map(|call| (call.returned, call.yielded, call.outputs)).unwrap_or_default();
        // A helper that does nothing but throw also ends the branch that calls it.
        self.exit = if returned.is_empty()
            && site.is_some()
            && self.request.is_running
            && ends_in_throw(&function.body)
        {
            Exit::Throw
        } else {
            Exit::Normal
        };
        self.facts.extend(facts_by_default(&returned));
        let value = match yielded.is_empty() || returned.iter().any(|choice| !choice.value.is_null()) {
            true => self.either(returned),
            false if function.decorators.is_empty() => self.list(yielded, at),
            // It is a context manager.
            false => self.any_of(yielded),
        };
        let value = if value.is_opaque() && self.project.unit(at).language != Language::Go {
            self.in_place(at.file, closure.frame, |flow| flow.typed(value, at.to(&function.returns)))
        } else {
            value
        };
        (self.file, self.branch.is_configured) = outer;
        site.into_iter().for_each(|site| self.assign_outputs(&outputs, site));
        value
    }

    /// Puts what a function has left in its `out` and `ref` parameters into the variables that the call names.
    fn assign_outputs(&mut self, outputs: &[(usize, Choice<'a>)], site: Site<'a>) {
        let arguments =
            site.expr.call().filter(|_| !outputs.is_empty()).map_or(&[][..], |(_, arguments)| arguments);
        for (position, argument) in arguments.iter().enumerate() {
            let choices =
                Vec::from_iter(outputs.iter().filter(|(own, _)| *own == position).map(|(_, choice)| *choice));
            if argument.name().is_some() && !choices.is_empty() {
                self.assign(site.to(argument), self.either(choices), false);
            }
        }
    }

    /// Adds the call of the function `name` to the way of each taint in an argument.
    fn passed(&mut self, value: Value<'a>, name: &'a str, site: Site<'a>) -> Value<'a> {
        let is_written_here = |id: &usize| {
            self.objects[*id].at.file == site.file
                && site.expr.span.range().contains(&self.objects[*id].at.expr.span.start())
        };
        if let Some(id) = value.object().filter(is_written_here) {
            for index in 0..self.objects[id].fields.all.len() {
                let field = self.objects[id].fields.all[index].1;
                self.objects[id].fields.all[index].1 =
                    self.map_taints(field, &|taint| self.through(taint, site, Event::Passed(name)));
            }
        }
        self.map_taints(value, &|taint| self.through(taint, site, Event::Passed(name)))
    }

    fn argument_for(&mut self, closure: &'a Closure<'a>, index: usize, args: Args<'a>) -> Value<'a> {
        let (at, parameters) = (closure.at, &closure.function.parameters);
        let (slot, is_rest) = (&parameters[index], |slot: &Slot| matches!(slot.target.kind, Kind::Spread(_)));
        let name = slot.target.name().unwrap_or_default();
        let positional = args.values.get(index).copied().filter(|_| !parameters[..index].iter().any(is_rest));
        let keyword =
            args.keywords.iter().find(|(key, _)| *key == name && !name.is_empty()).map(|(_, value)| *value);
        let value = match (&slot.target.kind, keyword.or(positional), args.other_keywords()) {
            (Kind::SpreadKeywords(_), ..) => {
                let is_other = |(key, _): &(&str, Value<'a>)| {
                    !parameters.iter().any(|slot| slot.target.name() == Some(key))
                };
                let others = Vec::from_iter(args.keywords.iter().copied().filter(is_other));
                return Value::Object(self.record(&others, at));
            }
            (Kind::Spread(_), ..) => {
                let items = match args.after(index).values {
                    [only] if self.library().enforces_types && self.is_list(*only) => return *only,
                    items => items.to_vec(),
                };
                return self.list(items, at);
            }
            (_, Some(value), _) if self.library().enforces_types || self.library().empty_is_false => value,
            (_, Some(value), _) if !slot.value.is_nothing() => self.or_default(value, at.to(&slot.value)),
            (_, Some(value), _) => value,
            (_, None, Some(rest)) if !rest.is_opaque() => self.member(rest, name, at.to(&slot.target)),
            (_, None, _)
                if let Some(default) =
                    self.options.get(name).filter(|_| !closure.function.decorators.is_empty()) =>
            {
                *default
            }
            (_, None, Some(_)) if slot.value.is_nothing() => Value::Unknown,
            (_, None, Some(_)) => {
                let default = self.eval(at.to(&slot.value));
                if default.text().is_some() { self.setting(default) } else { Value::Unknown }
            }
            _ if !slot.value.is_nothing() => self.eval(at.to(&slot.value)),
            _ if self.project.unit(at).language.is_script() => Value::Null,
            _ => Value::Unknown,
        };
        self.typed(value, at.to(&slot.annotation))
    }

    /// Returns the key of the function that has called the running one.
    pub(crate) fn calling_function(&self) -> usize {
        self.calls.iter().rev().nth(1).map_or(0, |call| call.closure.at.key())
    }

    /// Ends the running function. Its result carries the checks that were passed on the way.
    pub(super) fn leave_with(&mut self, value: Value<'a>) {
        self.exit = Exit::Return;
        let Some(&RunningCall { closure, frame, first_fact, .. }) = self.calls.last() else { return };
        let facts = self.facts[first_fact.min(self.facts.len())..].to_vec();
        let case = self.case(&facts, self.branch.is_configured);
        let choices = Vec::from_iter(self.within(value, Some(case)));
        let mut outputs = Vec::new();
        for (position, slot) in
            closure.function.parameters.iter().enumerate().filter(|(_, slot)| is_output(slot))
        {
            let value = self.frames[frame].names.get(slot.target.last_name()).unwrap_or_default();
            outputs.extend(self.within(value, Some(case)).map(|choice| (position, choice)));
        }
        if let Some(call) = self.calls.last_mut().filter(|call| call.returned.len() < MAX_RETURNS) {
            call.returned.extend(choices);
            call.outputs.extend(outputs);
        }
    }
}

/// Returns whether a function is only declared, or only says that a subclass has to implement it.
pub(super) fn is_abstract(function: &Function) -> bool {
    let only = match &function.body.kind {
        Kind::Sequence(all) | Kind::Block(all) if all.len() == 1 => &all[0],
        _ => &function.body,
    };
    let says_so = |inner: &Expr| {
        inner.last_name().starts_with("NotImplemented")
            || inner.text().is_some_and(|text| text.contains("implement"))
    };
    function.body.is_nothing() || (matches!(only.kind, Kind::Throw(_)) && only.has(&says_so))
}

fn ends_in_throw(body: &Expr) -> bool {
    match &body.kind {
        Kind::Sequence(all) | Kind::Block(all) => {
            all.last().is_some_and(ends_in_throw) && !body.has(&|inner| matches!(inner.kind, Kind::Return(_)))
        }
        kind => matches!(kind, Kind::Throw(_)),
    }
}

/// Returns whether a function passes a value back through this parameter.
pub(super) fn is_output(slot: &Slot) -> bool {
    slot.decorators.iter().any(|mark| mark.name() == Some("out"))
}
