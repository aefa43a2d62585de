//! Evaluates statements. Both branches of a condition are run, and their effects are merged.

use super::value::{Risks, SafetyFact, Value};
use super::{Exit, Flow, SavedVar};
use crate::scopes::ExprRef;
use crate::syntax::{Expr, Kind, Operator};

/// The result of running one branch. Its changes to variables have been undone.
struct Branch<'a> {
    value: Value<'a>,
    end: Exit,
    changes: Vec<SavedVar<'a>>,
    facts: Vec<SafetyFact<'a>>,
}

impl<'a> Flow<'_, 'a> {
    pub(super) fn statement(&mut self, at: ExprRef<'a>) -> Value<'a> {
        match &at.expr.kind {
            // What follows the `try` is its `finally`, which runs however that ended.
            Kind::Sequence(all) if let [tried @ Expr { kind: Kind::Try(_), .. }, rest @ ..] = &all[..] => {
                self.eval(at.to(tried));
                let end = std::mem::take(&mut self.end);
                self.run(at, rest);
                self.end = self.end.max(end);
            }
            Kind::Sequence(all) => return self.run(at, all),
            Kind::Block(all) => {
                let outer = self.shadowed.len();
                self.run(at, all);
                self.unshadow(outer);
            }
            Kind::If(parts) => return self.condition(at, parts),
            Kind::Switch(all) => self.switch(at, all),
            Kind::Loop(parts) => {
                let (outer, item) = (self.shadowed.len(), self.eval(at.to(&parts[1])).item());
                self.assign(at.to(&parts[0]), item, !parts[2].is_nothing());
                let body = self.branch(&[], |flow| flow.eval(at.to(&parts[2])));
                self.keep(body.changes, false);
                self.facts.extend(body.facts);
                if !parts[2].is_nothing() {
                    self.unshadow(outer);
                }
            }
            Kind::Try(parts) => {
                let Some((body, handlers)) = parts.split_first() else { return Value::default() };
                self.eval(at.to(body));
                let end = std::mem::take(&mut self.end);
                let handlers = handlers.iter().filter(|handler| !handler.is_nothing());
                let handled: Vec<_> =
                    handlers.map(|handler| self.branch(&[], |flow| flow.eval(at.to(handler)))).collect();
                self.end = handled.iter().map(|branch| branch.end).fold(end, Exit::min);
                for branch in handled.into_iter().filter(|branch| branch.end == Exit::Normal) {
                    self.keep(branch.changes, false);
                }
            }
            Kind::Return(inner) => {
                let value = self.eval(at.to(inner));
                self.record_return(value);
                self.end = Exit::Return;
            }
            Kind::Throw(inner) => {
                self.eval(at.to(inner));
                self.end = Exit::Throw;
            }
            Kind::Break => self.end = Exit::Break,
            Kind::Continue => self.end = Exit::Continue,
            _ => {}
        }
        Value::default()
    }

    pub(super) fn run(&mut self, at: ExprRef<'a>, all: &'a [Expr]) -> Value<'a> {
        let mut last = Value::default();
        for statement in all {
            last = self.eval(at.to(statement));
            if self.end != Exit::Normal {
                break;
            }
        }
        last
    }

    pub(super) fn unshadow(&mut self, keep: usize) {
        for SavedVar { frame, name, value } in
            self.shadowed.split_off(keep.min(self.shadowed.len())).into_iter().rev()
        {
            self.restore(frame, name, value);
        }
    }

    /// Sets or removes a variable, and returns its previous value.
    fn restore(&mut self, frame: usize, name: &'a str, value: Option<Value<'a>>) -> Option<Value<'a>> {
        let names = &mut self.frames[frame].names;
        match value {
            Some(value) => names.insert(name, value),
            None => names.remove(name),
        }
    }

    /// Records a return value. The checks made before the `return` are attached to it, for the caller to act on.
    fn record_return(&mut self, value: Value<'a>) {
        let Some((_, returned, known)) = self.calls.last_mut() else { return };
        let facts = self.facts.get(*known..).unwrap_or_default();
        let local: Vec<_> = facts
            .iter()
            .filter(|fact| fact.is_local)
            .map(|fact| SafetyFact { when: None, is_local: false, ..fact.clone() })
            .collect();
        let value = match value {
            _ if local.is_empty() => value,
            _ if value.is_tainted() => with_facts(&value, &local),
            Value::Test(_) | Value::Plain(_) | Value::Record(_) | Value::List(_) => {
                Value::Test(local.into()).or(value)
            }
            _ => value,
        };
        *returned = std::mem::take(returned).or(value);
    }

    fn branch(&mut self, facts: &[SafetyFact<'a>], work: impl FnOnce(&mut Self) -> Value<'a>) -> Branch<'a> {
        let (changes, known) = (self.changed.len(), self.facts.len());
        self.facts.extend(facts.iter().cloned());
        let value = work(self);
        let mut undone: Vec<SavedVar<'a>> = Vec::new();
        for SavedVar { frame, name, value } in
            self.changed.split_off(changes.min(self.changed.len())).into_iter().rev()
        {
            let latest = self.restore(frame, name, value);
            if frame <= self.frame
                && undone.iter().take(200).all(|known| (known.frame, known.name) != (frame, name))
            {
                undone.push(SavedVar { frame, name, value: latest });
            }
        }
        Branch {
            value,
            end: std::mem::take(&mut self.end),
            changes: undone,
            facts: self.facts.split_off(known.min(self.facts.len())),
        }
    }

    /// Applies a branch's changes again. Unless they `are_certain`, each is merged with the variable's old value.
    fn keep(&mut self, changes: Vec<SavedVar<'a>>, are_certain: bool) {
        for SavedVar { frame, name, value } in changes {
            let (old, new) = (self.frames[frame].names.get(name).cloned(), value.unwrap_or_default());
            let value = old.clone().filter(|_| !are_certain).map_or(new.clone(), |old| old.or(new));
            self.frames[frame].names.insert(name, value);
            self.changed.push(SavedVar { frame, name, value: old });
        }
    }

    /// Returns the tool's name if the condition has the form `name === "search"`.
    fn tool_asked_for(&mut self, at: ExprRef<'a>) -> Option<String> {
        let Kind::Binary(Operator::Equal, sides) = &at.expr.kind else { return None };
        sides.iter().all(|side| side.call().is_none()).then_some(())?;
        let [left, right] = [0, 1].map(|index| self.eval(at.to(&sides[index])));
        let ((Value::ToolName, name) | (name, Value::ToolName)) = (left, right) else { return None };
        self.fixed(&name)
    }

    /// Follows one tool's branch of a handler that serves all tools.
    pub(super) fn as_tool(&mut self, name: &str, work: impl FnOnce(&mut Self) -> Value<'a>) {
        let outer =
            (self.tool, std::mem::replace(&mut self.tool_name, name.into()), std::mem::take(&mut self.steps));
        self.tool = self.tools.get(name).copied();
        self.dispatched.insert(name.to_owned());
        self.known.clear();
        self.branch(&[], work);
        (self.tool, self.tool_name, self.steps) = outer;
    }

    fn condition(&mut self, at: ExprRef<'a>, [condition, then, otherwise]: &'a [Expr; 3]) -> Value<'a> {
        if let Some(name) = self.tool_asked_for(at.to(condition)) {
            self.as_tool(&name, |flow| flow.eval(at.to(then)));
            return self.eval(at.to(otherwise));
        }
        let facts =
            if let Value::Test(facts) = self.eval(at.to(condition)) { facts.to_vec() } else { Vec::new() };
        let holding =
            |outcome: bool| Vec::from_iter(facts.iter().filter(|fact| fact.when != Some(!outcome)).cloned());
        let mut yes = self.branch(&holding(true), |flow| flow.eval(at.to(then)));
        let mut no = self.branch(&holding(false), |flow| flow.eval(at.to(otherwise)));
        // In `allowed.includes(x) ? x : "default"`, the value keeps what its branch knew.
        let guarded = |branch: &Branch<'a>| {
            let guard = |value: &Value<'a>| with_facts(value, &branch.facts);
            let changes = branch.changes.iter();
            let changes =
                changes.map(|change| SavedVar { value: change.value.as_ref().map(guard), ..*change });
            (guard(&branch.value), Vec::from_iter(changes))
        };
        let ((first, first_changes), (second, second_changes)) = (guarded(&yes), guarded(&no));
        match (yes.end, no.end) {
            (Exit::Normal, Exit::Normal) => {
                let is_in = |changes: &[SavedVar<'a>], one: &SavedVar<'a>| {
                    changes.iter().any(|other| (other.frame, other.name) == (one.frame, one.name))
                };
                let (both, only): (Vec<_>, Vec<_>) =
                    first_changes.into_iter().partition(|change| is_in(&second_changes, change));
                // `if (!allowed.includes(x)) x = "default"` leaves either a checked value or a fixed one.
                self.facts.extend(no.facts.drain(..).filter(|fact| {
                    let mut old =
                        only.iter().filter_map(|change| self.frames[change.frame].names.get(change.name));
                    old.any(|old| old.bare().is_some_and(|taint| taint.name == fact.name))
                }));
                self.keep(both, true);
                self.keep(only, false);
                self.keep(second_changes, false);
                // A check still counts if it runs only when the argument is present, or if it only sets a flag.
                let own = yes.facts.drain(..).skip(holding(true).len()).chain(
                    facts.iter().filter(|fact| fact.when.is_none() && !yes.changes.is_empty()).cloned(),
                );
                self.facts.extend(own.collect::<Vec<_>>());
            }
            (Exit::Normal, end) | (end, Exit::Normal) => {
                let (open, left) =
                    if yes.end == Exit::Normal { (yes, second_changes) } else { (no, first_changes) };
                self.keep(open.changes, true);
                self.keep(if end < Exit::Return { left } else { Vec::new() }, false);
                self.facts.extend(open.facts.into_iter().map(|fact| SafetyFact {
                    is_local: fact.is_local
                        || (end == Exit::Return && facts.iter().any(|own| own.name == fact.name)),
                    ..fact
                }));
            }
            (one, other) => self.end = one.min(other),
        }
        self.with_known_facts(&first).or(self.with_known_facts(&second))
    }

    fn switch(&mut self, at: ExprRef<'a>, all: &'a [Expr]) {
        let Some((subject, cases)) = all.split_first() else { return };
        let subject = self.eval(at.to(subject));
        let is_listed: Vec<_> = subject
            .bare()
            .map(|taint| SafetyFact::new(taint, Risks::all(), Some(true)))
            .into_iter()
            .collect();
        let (mut labels, mut refuses_the_rest) = (Vec::new(), false);
        for [own, body] in cases.as_chunks().0 {
            let Kind::List(own) = &own.kind else { continue };
            labels.extend(own);
            if matches!(&body.kind, Kind::Block(statements) if statements.is_empty()) {
                continue;
            }
            let names: Vec<_> =
                labels.drain(..).filter_map(|label| self.project.text(at.to(label))).collect();
            if matches!(subject, Value::ToolName) && !names.is_empty() {
                names.iter().for_each(|name| self.as_tool(name, |flow| flow.eval(at.to(body))));
                continue;
            }
            let facts = if own.is_empty() { &[][..] } else { &is_listed };
            let branch = self.branch(facts, |flow| flow.eval(at.to(body)));
            refuses_the_rest |= own.is_empty() && branch.end >= Exit::Return;
            if branch.end <= Exit::Break {
                let guard = |change: SavedVar<'a>| SavedVar {
                    value: change.value.map(|value| with_facts(&value, facts)),
                    ..change
                };
                self.keep(branch.changes.into_iter().map(guard).collect(), false);
            }
        }
        self.facts.extend(is_listed.into_iter().filter(|_| refuses_the_rest));
    }
}

/// Returns `value` with each argument in it marked as safe as `facts` show it to be.
fn with_facts<'a>(value: &Value<'a>, facts: &[SafetyFact]) -> Value<'a> {
    value.map(&|taint| {
        let about = facts.iter().filter(|fact| *fact.name == *taint.name);
        super::Taint { safe: about.fold(taint.safe, |all, fact| all | fact.safe), ..taint.clone() }
    })
}
