//! Evaluates a call's arguments, and finds the function or the method that it goes to.

use mcpwarrant_syntax::{Expr, Function, Kind, Language};

use super::Flow;
use super::value::{Args, Closure, Value};
use crate::project::Site;

impl<'a> Flow<'a> {
    pub(super) fn define_function(&mut self, at: Site<'a>, function: &'a Function) -> Value<'a> {
        self.frames[self.frame].is_captured = true;
        let closure =
            self.arena.alloc(Closure { at, function, frame: self.frame, this: None, bound: Args::default() });
        self.note_closure(closure);
        match self.project.unit(at).language {
            Language::Python => self.decorate(Value::Function(closure), &function.decorators, at),
            _ => Value::Function(closure),
        }
    }

    /// Applies decorators, from the inside out. One that returns nothing we could call leaves the value as it was.
    pub(super) fn decorate(
        &mut self,
        mut value: Value<'a>,
        decorators: &'a [Expr],
        at: Site<'a>,
    ) -> Value<'a> {
        for decorator in decorators.iter().rev() {
            let result = self.invoke(at.to(decorator), decorator, |flow| flow.args(&[value]));
            let is_usable =
                |option: &Value<'a>| option.closure().is_some() || self.class_of(*option).is_some();
            let mut usable = result.options().filter(is_usable);
            value = usable.clone().find(|option| option.is_same(value)).or(usable.next()).unwrap_or(value);
        }
        value
    }

    pub(crate) fn args(&self, values: &[Value<'a>]) -> Args<'a> {
        Args { values: self.arena.alloc_slice_copy(values), keywords: &[] }
    }

    /// Returns the arguments of a call that a library makes, of which nothing is known.
    pub(crate) fn unknown_args(&self) -> Args<'a> {
        Args { values: &[], keywords: &[("", Value::Unknown)] }
    }

    pub(super) fn call(&mut self, at: Site<'a>, callee: &'a Expr, arguments: &'a [Expr]) -> Value<'a> {
        self.invoke(at, callee, |flow| {
            if !arguments
                .iter()
                .any(|one| matches!(one.kind, Kind::Pair(..) | Kind::Spread(_) | Kind::SpreadKeywords(_)))
            {
                let values = flow.arena.alloc_slice_fill_copy(arguments.len(), Value::Unknown);
                values
                    .iter_mut()
                    .zip(arguments)
                    .for_each(|(value, argument)| *value = flow.eval(at.to(argument)));
                return Args { values, keywords: &[] };
            }
            let (mut values, mut keywords) = (Vec::with_capacity(arguments.len()), Vec::new());
            for argument in arguments.iter().map(|argument| at.to(argument)) {
                match &argument.expr.kind {
                    Kind::Pair(key, _) => keywords.push((&**key, flow.eval(argument))),
                    Kind::SpreadKeywords(_) => {
                        let (all, id) = (flow.eval(argument), flow.record(&[], argument));
                        flow.merge_into(id, all);
                        keywords.extend(&flow.objects[id].fields.all);
                        let rest = flow.objects[id].rest;
                        let sent =
                            rest.and_then(|rest| rest.options().find(|option| option.bare().is_some()));
                        keywords.extend(sent.or(rest).map(|rest| ("", rest)));
                    }
                    _ => flow.add_items(argument, &mut values),
                }
            }
            Args {
                values: flow.arena.alloc_slice_copy(&values),
                keywords: flow.arena.alloc_slice_copy(&keywords),
            }
        })
    }

    /// Evaluates `callee`, then its arguments, and makes the call.
    fn invoke(
        &mut self,
        at: Site<'a>,
        callee: &'a Expr,
        arguments: impl FnOnce(&mut Self) -> Args<'a>,
    ) -> Value<'a> {
        let (owner, name) = match &callee.kind {
            Kind::Member(owner, name) => (&**owner, &**name),
            Kind::Name(name) if name == "super" => (callee, "constructor"),
            _ => {
                // A compiler's helpers are defined in each file, and are understood better by their names.
                let helper = callee
                    .name()
                    .filter(|name| name.starts_with('_') && self.library().function(name).is_some());
                let target = helper.map_or_else(|| None, |name| Some(self.link(None, name, None, at)));
                let target = target.unwrap_or_else(|| self.eval(at.to(callee)));
                let args = arguments(self);
                return self.call_value(target, args, at);
            }
        };
        if owner.name() == Some("super") {
            let args = arguments(self);
            return self.call_base(name, args, at);
        }
        let (receiver, args) = (self.eval(at.to(owner)), arguments(self));
        // The fix belongs at this call, and not inside the project's own logger.
        if self.is_log_call(callee) {
            self.log(at, args);
            return Value::Unknown;
        }
        // In Rust, a struct without fields is also its only value.
        let receiver =
            match receiver {
                _ if self.project.unit(at).language != Language::Rust
                    || owner.last_name().starts_with(char::is_uppercase) =>
                {
                    receiver
                }
                _ => self.each(receiver, |flow, one| {
                    if let Value::Class(class) = one { flow.instance_of(class) } else { one }
                }),
            };
        self.call_method(receiver, name, args, at)
    }

    fn call_base(&mut self, name: &'a str, args: Args<'a>, at: Site<'a>) -> Value<'a> {
        let (this, class) = (
            self.variable("this", at),
            self.frames_from(self.frame).find_map(|frame| self.frames[frame].class),
        );
        let Some(class) = class else { return Value::Unknown };
        let inherited = self.slots(class, name).find(|member| member.class != class);
        let base = self.outside_bases(class).next();
        match (inherited.and_then(|member| self.method(member, this)), base) {
            (Some(closure), _) => self.enter(closure, args, Some(at)),
            (_, Some(base)) if name == "constructor" => {
                let own = args.keywords.iter().filter(|(name, _)| !name.is_empty());
                this.object()
                    .into_iter()
                    .for_each(|id| own.clone().for_each(|(name, value)| self.set_field(id, name, *value)));
                let made = self.call_outside(base, args, this.object().map_or(at, |id| self.objects[id].at));
                this.object().into_iter().for_each(|id| self.objects[id].outside = made.outside());
                made
            }
            (_, Some(_)) => self.call_library_method(this, name, args, at),
            _ => Value::Unknown,
        }
    }

    pub(crate) fn call_method(
        &mut self,
        receiver: Value<'a>,
        name: &'a str,
        args: Args<'a>,
        at: Site<'a>,
    ) -> Value<'a> {
        let class = self.class_of(receiver);
        let has_own = match receiver {
            Value::Either(_)
                if let Some(value) = self.step(|flow| flow.call_on_choices(receiver, name, args, at)) =>
            {
                return value;
            }
            Value::Either(_) => {
                return self.fork_on(receiver, |flow, receiver| flow.call_method(receiver, name, args, at));
            }
            Value::Module(_) | Value::Package(_) => true,
            Value::Object(id) if let Some(field) = self.objects[id].fields.get(name) => {
                field.options().any(|field| {
                    matches!(field, Value::Function(_) | Value::Class(_) | Value::Outside(_) | Value::Unknown)
                })
            }
            _ => class.and_then(|class| self.slot(class, name)).is_some_and(|member| {
                matches!(member.slot.value.kind, Kind::Function(_) | Kind::Class(_))
                    || !self.library().sees_members
            }),
        };
        if !has_own || class.is_some_and(|class| self.is_copy_of_sdk(class, name)) {
            return self.step(|flow| flow.call_library_method(receiver, name, args, at));
        }
        match self.member(receiver, name, at) {
            // A variant of a Rust enum stands for the value in it.
            Value::Unknown | Value::Object(_)
                if matches!(receiver, Value::Class(_)) && args.values.len() == 1 =>
            {
                args.get(0)
            }
            target => self.step(|flow| flow.call_value(target, args, at)),
        }
    }

    pub(crate) fn call_value(&mut self, target: Value<'a>, args: Args<'a>, at: Site<'a>) -> Value<'a> {
        match target {
            Value::Function(closure) => self.enter(closure, args, Some(at)),
            Value::Class(class) => self.step(|flow| flow.construct(class, args, at)),
            Value::Either(_) => {
                let known = self.only(target, |choice| !choice.value.is_null());
                self.fork_on(known, |flow, target| flow.call_value(target, args, at))
            }
            Value::Module(file)
                if let Some(whole @ (Value::Function(_) | Value::Class(_))) = self.whole_export(file) =>
            {
                self.call_value(whole, args, at)
            }
            Value::Object(_)
                if self.class_of(target).is_some_and(|class| self.slot(class, "__call__").is_some()) =>
            {
                self.call_method(target, "__call__", args, at)
            }
            Value::Object(id) if self.objects[id].is_callable => {
                self.push(id, args.get(0));
                Value::Unknown
            }
            Value::Outside(outside) => self.step(|flow| flow.call_outside(outside, args, at)),
            _ => self.call_unknown(None, at.expr.callee().last_name(), args, at),
        }
    }

    /// Calls a function that was handed to a library. A reference such as `String::trim` is a method of the first value.
    pub(super) fn call_back(&mut self, function: Value<'a>, values: &[Value<'a>], at: Site<'a>) -> Value<'a> {
        let method = function
            .outside()
            .filter(|method| method.args.is_none() && self.library().of_outside(method).is_none());
        match (method.filter(|method| self.library().method(method.name).is_some()), values) {
            (Some(method), [first, ..]) => self.call_method(*first, method.name, Args::default(), at),
            _ => self.call_value(function, self.args(values), at),
        }
    }
}
