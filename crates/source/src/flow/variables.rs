//! Tracks variables, and assignments to them, to patterns and to fields.

use mcpwarrant_syntax::{Kind, Language};

use super::Flow;
use super::objects::Fields;
use super::taint::{Event, Taint};
use super::value::{ClassId, FrameId, Value};
use crate::project::Site;

/// The variables of a file, a function or a block. Each file's frame has the index of that file.
#[derive(Default)]
pub(super) struct Frame<'a> {
    pub parent: Option<FrameId>,
    pub names: Fields<'a>,
    /// The class, if this frame lies between it and its methods.
    pub class: Option<ClassId>,
    pub is_function: bool,
    /// Whether a function that was made in it may still need it.
    pub is_captured: bool,
}

/// A variable, and a value that it had or is to get.
#[derive(Clone, Copy)]
pub(super) struct Change<'a> {
    pub frame: FrameId,
    pub name: &'a str,
    pub value: Option<Value<'a>>,
}

impl<'a> Flow<'a> {
    pub(super) fn frames_from(&self, frame: FrameId) -> impl Iterator<Item = FrameId> {
        std::iter::successors(Some(frame), |frame| self.frames[*frame].parent)
    }

    /// Runs `work` with a new frame inside `parent`.
    pub(super) fn in_frame<T>(&mut self, parent: FrameId, work: impl FnOnce(&mut Self) -> T) -> T {
        let own = self.frames.len();
        let names = self.spare_names.pop().unwrap_or_default();
        self.frames.push(Frame { parent: Some(parent), names, ..Frame::default() });
        let outer = std::mem::replace(&mut self.frame, own);
        let result = work(self);
        self.frame = outer;
        if self.frames.len() == own + 1 && !self.frames[own].is_captured {
            self.spare_names.extend(self.frames.pop().map(|frame| frame.names.emptied()));
        }
        result
    }

    pub(super) fn variable(&mut self, name: &'a str, at: Site<'a>) -> Value<'a> {
        let (mut next, mut this) = (Some(self.frame), None);
        while let Some(id) = next {
            let frame = &self.frames[id];
            if let Some(value) = frame.names.get(name) {
                let is_shared = id < self.project.units.len() || id < self.request.first_frame;
                let value = if is_shared { self.as_changed(value, name, at) } else { value };
                return self.possible(value);
            }
            next = frame.parent;
            if self.library().sees_members {
                this = this.or(frame.names.get("this"));
                if let Some(class) = frame.class.filter(|class| self.classes[*class].name != name)
                    && self.slot(class, name).is_some()
                {
                    let own = this.take().filter(|this| {
                        self.class_of(*this).is_some_and(|own| self.slot(own, name).is_some())
                    });
                    return self.member(own.unwrap_or(Value::Class(class)), name, at);
                }
            }
        }
        self.global(name, at)
    }

    /// Widens a constant if some function changes the variable or field that holds it, since that may have run.
    pub(super) fn as_changed(&mut self, value: Value<'a>, name: &str, at: Site<'a>) -> Value<'a> {
        let is_constant = match value {
            Value::Null => true,
            Value::Bool(_) | Value::Number(_) => self.request.is_running,
            _ => self.request.is_running && value.fixed() == Some(""),
        };
        if !is_constant || !self.project.is_changed(name) {
            return value;
        }
        let guess = if value.is_null() && self.request.is_running {
            self.assigned_later(name, at.file)
        } else {
            None
        };
        self.any_of([value, guess.unwrap_or_default()])
    }

    pub(super) fn declare(&mut self, name: &'a str, value: Value<'a>) {
        self.set_in(self.frame, name, value);
    }

    pub(super) fn set_in(&mut self, frame: FrameId, name: &'a str, value: Value<'a>) {
        if frame < self.request.first_frame {
            self.pass_on([value].into_iter());
            self.request.stores += usize::from(self.is_tainted(value));
        }
        let former = self.frames[frame].names.set(name, value);
        if frame < self.branch.first_frame {
            self.changes.push(Change { frame, name, value: former });
        }
    }

    pub(super) fn holder(&self, name: &str) -> Option<FrameId> {
        self.frames_from(self.frame).find(|frame| self.frames[*frame].names.get(name).is_some())
    }

    fn set(&mut self, name: &'a str, value: Value<'a>, at: Site<'a>) {
        if let Some(frame) = self.holder(name) {
            return self.set_in(frame, name, value);
        }
        let class = self.frames_from(self.frame).find_map(|frame| self.frames[frame].class);
        if let Some(class) = class.filter(|_| self.library().sees_members)
            && let Some(member) = self.slot(class, name)
        {
            let owner = if member.slot.is_static { Value::Class(class) } else { self.variable("this", at) };
            return self.set_member(owner, name, value, at);
        }
        let function = self.frames_from(self.frame).find(|frame| self.frames[*frame].is_function);
        let global = self.project.declaring(name, at.file, None).or(self
            .project
            .unit(at)
            .declared
            .contains_key(name)
            .then_some(at.file));
        self.set_in(global.or(function).unwrap_or(at.file), name, value);
    }

    pub(super) fn assign(&mut self, target: Site<'a>, value: Value<'a>, declares: bool) {
        match &target.expr.kind {
            Kind::Name(name) => {
                let is_news = |taint: &Taint<'a>| {
                    let last = taint.trail.at.expr;
                    last.span != target.expr.span
                        && last.last_name() != name
                        && !["", name].contains(&taint.name())
                };
                let stored = |taint: &Taint<'a>| match is_news(taint) && !name.starts_with('$') {
                    true => self.through(taint, target, Event::Stored(name)),
                    false => *taint,
                };
                let value = self.map_taints(value, &stored);
                if declares { self.declare(name, value) } else { self.set(name, value, target) }
            }
            Kind::Record(_, fields) => {
                for field in fields {
                    let (inner, part) = match &field.kind {
                        Kind::Pair(key, inner) => (&**inner, self.member(value, key, target.to(inner))),
                        _ => (field, value),
                    };
                    self.assign(target.to(inner), part, declares);
                }
            }
            Kind::List(targets) => {
                for (index, inner) in targets.iter().enumerate() {
                    let part = self.each(value, |flow, value| flow.unpacked(value, index, target.to(inner)));
                    self.assign(target.to(inner), part, declares);
                }
            }
            Kind::Default(sides) => {
                let value = self.or_default(value, target.to(&sides[1]));
                self.assign(target.to(&sides[0]), value, declares);
            }
            Kind::Spread(inner) | Kind::SpreadKeywords(inner) => {
                self.assign(target.to(inner), value, declares)
            }
            Kind::Member(owner, name) => {
                let owner = self.eval(target.to(owner));
                self.set_member(owner, name, value, target);
            }
            Kind::Index(sides) => {
                let (owner, key) = (self.eval(target.to(&sides[0])), self.eval(target.to(&sides[1])));
                match key.any_fixed() {
                    Some(name) => self.set_member(owner, name, value, target),
                    None => owner.options().filter_map(Value::object).for_each(|id| self.put(id, key, value)),
                }
            }
            _ => {}
        }
    }

    /// Returns `value`, with the result of `default` in the place of a missing one.
    pub(super) fn or_default(&mut self, value: Value<'a>, default: Site<'a>) -> Value<'a> {
        if value.options().any(|option| option.is_null()) {
            let default = self.eval(default);
            self.each(value, |_, value| if value.is_null() { default } else { value })
        } else if matches!(value, Value::Unknown) && default.expr.text().is_some() {
            let default = self.eval(default);
            self.setting(default)
        } else {
            value
        }
    }

    /// Returns what the target at position `index` of a list pattern gets.
    fn unpacked(&mut self, value: Value<'a>, index: usize, target: Site<'a>) -> Value<'a> {
        // In Go, the further results of a library's function are errors and flags.
        let is_written = value.object().is_some_and(|id| {
            self.objects[id].is_pair || matches!(self.objects[id].at.expr.kind, Kind::List(_))
        });
        if self.project.unit(target).language == Language::Go && !is_written {
            return if index == 0 { value } else { Value::Unknown };
        }
        if matches!(target.expr.kind, Kind::Spread(_)) && self.is_list(value) {
            let rest = self.items(value);
            return self.list(rest[index.min(rest.len().saturating_sub(1))..].to_vec(), target);
        }
        self.indexed(value, Value::Number(index.try_into().unwrap_or(i32::MAX)), target)
    }

    pub(super) fn set_member(&mut self, owner: Value<'a>, name: &'a str, value: Value<'a>, at: Site<'a>) {
        self.note_header(name, value, at);
        for option in owner.options() {
            match option {
                Value::Object(id) if self.objects[id].is_process => {
                    self.configure_process(id, name, value, at)
                }
                Value::Object(id) => self.set_field(id, name, value),
                Value::Class(class) => self.set_field(self.classes[class].statics, name, value),
                Value::Module(file) => self.set_in(file, name, value),
                Value::Function(closure) => {
                    let id = self.attributes(closure);
                    self.set_field(id, name, value);
                }
                Value::Outside(outside) => self.configure_outside(outside, name, value, at),
                // The arguments become a record that has this field and all of theirs.
                Value::Text(_) if option.bare().is_some_and(|taint| taint.subject.is_empty()) => {
                    let holder =
                        at.expr.owner().and_then(|owner| Some((owner.name()?, self.holder(owner.name()?)?)));
                    if let Some((variable, frame)) = holder {
                        let record = self.record(&[(name, value), ("", option)], at);
                        self.set_in(frame, variable, Value::Object(record));
                    }
                }
                _ => {}
            }
        }
    }
}
