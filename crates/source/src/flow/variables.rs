//! Tracks variables, and assignments to them and to their fields.

use super::value::{Taint, Value};
use super::{Flow, SavedVar};
use crate::project::Binding;
use crate::scopes::ExprRef;
use crate::syntax::{Kind, Language};

impl<'a> Flow<'_, 'a> {
    /// Returns the frame that holds the variable, and its value.
    pub(super) fn variable(&self, name: &str) -> Option<(usize, &Value<'a>)> {
        let mut outer = std::iter::successors(Some(self.frame), |frame| self.frames[*frame].parent);
        outer.find_map(|frame| Some((frame, self.frames[frame].names.get(name)?)))
    }

    pub(super) fn set(&mut self, name: &'a str, value: Value<'a>, declares: bool) {
        let frame = self.variable(name).filter(|_| !declares).map_or(self.frame, |(frame, _)| frame);
        let former = SavedVar { frame, name, value: self.frames[frame].names.insert(name, value) };
        (if declares { &mut self.shadowed } else { &mut self.changed }).push(former);
    }

    pub(super) fn assign(&mut self, target: ExprRef<'a>, value: Value<'a>, declares: bool) {
        match &target.expr.kind {
            Kind::Name(name) => {
                let is_new = |taint: &Taint<'a>| {
                    taint.trail.at.expr.span != target.expr.span
                        && taint.trail.at.expr.last_name() != name
                        && *taint.name != **name
                };
                let value = value.map(&|taint| match is_new(taint) && !taint.name.is_empty() {
                    true => taint.through(target, || format!("it goes into `{name}`")),
                    false => taint.clone(),
                });
                self.set(name, value, declares);
            }
            Kind::Record(_, fields) => {
                for field in fields {
                    let (inner, part) = match &field.kind {
                        Kind::Pair(key, inner) => (&**inner, self.member(&value, key, target.to(inner))),
                        _ => (field, value.clone()),
                    };
                    self.assign(target.to(inner), part, declares);
                }
            }
            Kind::List(targets) => {
                let is_go = self.project.language(target) == Language::Go;
                for (index, inner) in targets.iter().enumerate() {
                    let part = match (&value, &inner.kind) {
                        (Value::List(items), Kind::Spread(_)) => {
                            Value::list(items.iter().skip(index).cloned())
                        }
                        (Value::List(items), _) => items.get(index).cloned().unwrap_or_default(),
                        (Value::Test(_), _) => value.clone(),
                        _ if is_go && index > 0 => Value::default(),
                        _ => value.clone(),
                    };
                    self.assign(target.to(inner), part, declares);
                }
            }
            Kind::Spread(inner) => self.assign(target.to(inner), value, declares),
            Kind::Member(..) | Kind::Index(_) => self.assign_field(target, value),
            _ => {}
        }
    }

    fn assign_field(&mut self, target: ExprRef<'a>, value: Value<'a>) {
        let (key, Some(owner)) = (target.expr.last_name(), target.expr.owner()) else { return };
        self.note_header(key, &value, target);
        let Some(name) = owner.name().filter(|name| value.matters() || self.variable(name).is_some()) else {
            return;
        };
        let whole = match self.eval(target.to(owner)) {
            Value::Record(record) => {
                let others = record.fields.iter().filter(|(known, _)| *known != key || key.is_empty());
                Value::record(
                    record.class,
                    others.cloned().chain([(key, value)]).collect(),
                    record.rest.clone(),
                )
            }
            Value::Plain(Binding::Instance(class)) => Value::record(Some(class), vec![(key, value)], None),
            // Setting a URL's path or query does not choose its host.
            other
                if other.bare().is_some_and(|taint| taint.name.is_empty())
                    || (value.matters() && name == "this") =>
            {
                Value::record(None, vec![(key, value)], Some(other))
            }
            _ => return,
        };
        self.set(name, whole, false);
    }
}
