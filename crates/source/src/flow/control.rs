//! Statements. Both branches of a condition are run, and what they did is put together.

use super::value::{Fact, Harms, Value};
use super::{End, Flow, Former};
use crate::scopes::At;
use crate::syntax::{Expr, Kind, Operator};

/// What running one branch came to. Its changes have been undone.
struct Branch<'a> {
    value: Value<'a>,
    end: End,
    changes: Vec<Former<'a>>,
    facts: Vec<Fact<'a>>,
}

impl<'a> Flow<'_, 'a> {
    pub(super) fn statement(&mut self, at: At<'a>) -> Value<'a> {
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
                let handled = handlers
                    .iter()
                    .filter(|handler| !handler.is_nothing())
                    .map(|handler| self.branch(&[], |flow| flow.eval(at.to(handler))));
                let handled: Vec<_> = handled.collect();
                self.end = handled.iter().map(|branch| branch.end).fold(end, End::min);
                handled
                    .into_iter()
                    .filter(|branch| branch.end == End::Open)
                    .for_each(|branch| self.keep(branch.changes, false));
            }
            Kind::Return(inner) => {
                let value = self.eval(at.to(inner));
                self.give_back(value);
                self.end = End::Return;
            }
            Kind::Throw(inner) => {
                self.eval(at.to(inner));
                self.end = End::Throw;
            }
            Kind::Break => self.end = End::Break,
            Kind::Continue => self.end = End::Continue,
            _ => {}
        }
        Value::default()
    }

    fn run(&mut self, at: At<'a>, all: &'a [Expr]) -> Value<'a> {
        let mut last = Value::default();
        for statement in all {
            last = self.eval(at.to(statement));
            if self.end != End::Open {
                break;
            }
        }
        last
    }

    pub(super) fn unshadow(&mut self, keep: usize) {
        for Former { frame, name, value } in
            self.shadowed.split_off(keep.min(self.shadowed.len())).into_iter().rev()
        {
            self.restore(frame, name, value);
        }
    }

    /// Returns what it replaces.
    fn restore(&mut self, frame: usize, name: &'a str, value: Option<Value<'a>>) -> Option<Value<'a>> {
        let names = &mut self.frames[frame].names;
        match value {
            Some(value) => names.insert(name, value),
            None => names.remove(name),
        }
    }

    /// What a function checked before it returned goes with its result, for its caller to act on.
    fn give_back(&mut self, value: Value<'a>) {
        let Some((_, returned, known)) = self.calls.last_mut() else { return };
        let facts = self.facts.get(*known..).unwrap_or_default();
        let local: Vec<_> = facts
            .iter()
            .filter(|fact| fact.is_local)
            .map(|fact| Fact { when: None, is_local: false, ..fact.clone() })
            .collect();
        let value = match value {
            _ if local.is_empty() => value,
            _ if value.is_chosen() => knowing(&value, &local),
            Value::Test(_) | Value::Plain(_) | Value::Record(_) | Value::List(_) => {
                Value::Test(local.into()).or(value)
            }
            _ => value,
        };
        *returned = std::mem::take(returned).or(value);
    }

    fn branch(&mut self, facts: &[Fact<'a>], work: impl FnOnce(&mut Self) -> Value<'a>) -> Branch<'a> {
        let (changes, known) = (self.changed.len(), self.facts.len());
        self.facts.extend(facts.iter().cloned());
        let value = work(self);
        let mut undone: Vec<Former<'a>> = Vec::new();
        for Former { frame, name, value } in
            self.changed.split_off(changes.min(self.changed.len())).into_iter().rev()
        {
            let latest = self.restore(frame, name, value);
            if frame <= self.frame
                && undone.iter().take(200).all(|known| (known.frame, known.name) != (frame, name))
            {
                undone.push(Former { frame, name, value: latest });
            }
        }
        Branch {
            value,
            end: std::mem::take(&mut self.end),
            changes: undone,
            facts: self.facts.split_off(known.min(self.facts.len())),
        }
    }

    /// Makes a branch's changes again. Unless they are `certain`, a variable may still be what it was.
    fn keep(&mut self, changes: Vec<Former<'a>>, are_certain: bool) {
        for Former { frame, name, value } in changes {
            let (old, new) = (self.frames[frame].names.get(name).cloned(), value.unwrap_or_default());
            let value = old.clone().filter(|_| !are_certain).map_or(new.clone(), |old| old.or(new));
            self.frames[frame].names.insert(name, value);
            self.changed.push(Former { frame, name, value: old });
        }
    }

    /// The tool that `condition` asks about, as in `name === "search"`.
    fn tool_asked_for(&mut self, at: At<'a>) -> Option<String> {
        let Kind::Binary(Operator::Equal, sides) = &at.expr.kind else { return None };
        sides.iter().all(|side| side.call().is_none()).then_some(())?;
        let [left, right] = [0, 1].map(|index| self.eval(at.to(&sides[index])));
        let ((Value::ToolName, name) | (name, Value::ToolName)) = (left, right) else { return None };
        self.fixed(&name)
    }

    /// Follows one tool's part of a handler that serves them all.
    pub(super) fn as_tool(&mut self, name: &str, work: impl FnOnce(&mut Self) -> Value<'a>) {
        let outer =
            (self.tool, std::mem::replace(&mut self.tool_name, name.into()), std::mem::take(&mut self.steps));
        self.tool = self.tools.get(name).copied();
        self.dispatched.insert(name.to_owned());
        self.known.clear();
        self.branch(&[], work);
        (self.tool, self.tool_name, self.steps) = outer;
    }

    fn condition(&mut self, at: At<'a>, [condition, then, otherwise]: &'a [Expr; 3]) -> Value<'a> {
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
            let guard = |value: &Value<'a>| knowing(value, &branch.facts);
            (
                guard(&branch.value),
                Vec::from_iter(
                    branch
                        .changes
                        .iter()
                        .map(|change| Former { value: change.value.as_ref().map(guard), ..*change }),
                ),
            )
        };
        let ((first, first_changes), (second, second_changes)) = (guarded(&yes), guarded(&no));
        match (yes.end, no.end) {
            (End::Open, End::Open) => {
                let is_in = |changes: &[Former<'a>], one: &Former<'a>| {
                    changes.iter().any(|other| (other.frame, other.name) == (one.frame, one.name))
                };
                let (both, only): (Vec<_>, Vec<_>) =
                    first_changes.into_iter().partition(|change| is_in(&second_changes, change));
                // `if (!allowed.includes(x)) x = "default"` leaves either a checked value or a fixed one.
                self.facts.extend(no.facts.drain(..).filter(|fact| {
                    only.iter().any(|change| {
                        self.frames[change.frame]
                            .names
                            .get(change.name)
                            .is_some_and(|old| old.bare().is_some_and(|taint| taint.name == fact.name))
                    })
                }));
                self.keep(both, true);
                self.keep(only, false);
                self.keep(second_changes, false);
                // A check that is made only if the argument is there, or that sets a flag, counts all the same.
                let own = yes.facts.drain(..).skip(holding(true).len()).chain(
                    facts.iter().filter(|fact| fact.when.is_none() && !yes.changes.is_empty()).cloned(),
                );
                self.facts.extend(own.collect::<Vec<_>>());
            }
            (End::Open, end) | (end, End::Open) => {
                let (open, left) =
                    if yes.end == End::Open { (yes, second_changes) } else { (no, first_changes) };
                self.keep(open.changes, true);
                self.keep(if end < End::Return { left } else { Vec::new() }, false);
                self.facts.extend(open.facts.into_iter().map(|fact| Fact {
                    is_local: fact.is_local
                        || (end == End::Return && facts.iter().any(|own| own.name == fact.name)),
                    ..fact
                }));
            }
            (one, other) => self.end = one.min(other),
        }
        self.settled(&first).or(self.settled(&second))
    }

    fn switch(&mut self, at: At<'a>, all: &'a [Expr]) {
        let Some((subject, cases)) = all.split_first() else { return };
        let subject = self.eval(at.to(subject));
        let is_listed: Vec<_> =
            subject.bare().map(|taint| Fact::new(taint, Harms::all(), Some(true))).into_iter().collect();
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
            let branch =
                self.branch(if own.is_empty() { &[] } else { &is_listed }, |flow| flow.eval(at.to(body)));
            refuses_the_rest |= own.is_empty() && branch.end >= End::Return;
            if branch.end <= End::Break {
                let guard = |change: Former<'a>| Former {
                    value: change.value.map(|value| {
                        value.map(&|taint| {
                            if !own.is_empty() && is_listed.iter().any(|fact| fact.name == taint.name) {
                                super::Taint { safe: Harms::all(), ..taint.clone() }
                            } else {
                                taint.clone()
                            }
                        })
                    }),
                    ..change
                };
                self.keep(branch.changes.into_iter().map(guard).collect(), false);
            }
        }
        self.facts.extend(is_listed.into_iter().filter(|_| refuses_the_rest));
    }
}

/// `value`, with each argument in it as safe as `facts` show it to be.
fn knowing<'a>(value: &Value<'a>, facts: &[Fact]) -> Value<'a> {
    value.map(&|taint| {
        let about = facts.iter().filter(|fact| *fact.name == *taint.name);
        super::Taint { safe: about.fold(taint.safe, |all, fact| all | fact.safe), ..taint.clone() }
    })
}
