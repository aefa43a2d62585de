//! Evaluates statements. Every branch that a condition allows is run, and their effects are merged.

use mcpwarrant_syntax::{Expr, Kind, Operator};

use super::Flow;
use super::choices::{Choice, Outcome, facts_by_default};
use super::safety::{Fact, Risks, Safety, about};
use super::taint::Taint;
use super::value::{FrameId, ObjectId, Value};
use super::variables::Change;
use crate::project::Site;

/// The most variables whose changes in one branch are kept.
const MAX_CHANGES: usize = 200;

/// How the statements that were just run ended.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Exit {
    #[default]
    Normal,
    Continue,
    Break,
    Return,
    Throw,
}

/// The innermost branch that is being run. Whatever is older than it may keep its value.
#[derive(Clone, Copy, Default)]
pub(super) struct OpenBranch<'a> {
    pub first_frame: FrameId,
    pub first_object: ObjectId,
    pub first_fact: usize,
    /// What holds if the branch is not taken.
    pub if_skipped: &'a [Fact<'a>],
    /// Whether it, or a branch around it in the same function, needs a setting to differ from its default.
    pub is_configured: bool,
}

/// The result of running one branch. Its changes to variables have been undone.
pub(super) struct Branch<'a> {
    pub value: Value<'a>,
    pub exit: Exit,
    pub changes: Vec<Change<'a>>,
    pub outcome: Outcome<'a>,
}

impl<'a> Flow<'a> {
    pub(super) fn statement(&mut self, at: Site<'a>) -> Value<'a> {
        match &at.expr.kind {
            // What follows the `try` is its `finally`, which runs however that ended.
            Kind::Sequence(all) if let [tried @ Expr { kind: Kind::Try(_), .. }, last] = &all[..] => {
                self.eval(at.to(tried));
                let exit = std::mem::take(&mut self.exit);
                self.eval(at.to(last));
                self.exit = self.exit.max(exit);
            }
            Kind::Sequence(all) => return self.run(at, all),
            Kind::Block(all) => return self.in_frame(self.frame, |flow| flow.run(at, all)),
            Kind::If(parts) => {
                let condition = self.condition(at.to(&parts[0]));
                return self.fork(condition, |flow, is_true| {
                    flow.narrow(&parts[0], is_true);
                    flow.eval(at.to(&parts[if is_true { 1 } else { 2 }]))
                });
            }
            Kind::Switch(all) => return self.switch(at, all),
            Kind::Loop(parts) => self.repeat(at, parts, &mut |flow| _ = flow.eval(at.to(&parts[2]))),
            Kind::Try(parts) => self.attempt(at, parts),
            Kind::Return(inner) => {
                let value = self.eval(at.to(inner));
                self.leave_with(if inner.is_nothing() { Value::Null } else { value });
            }
            Kind::Unwrap(inner) => {
                let value = self.eval(at.to(inner));
                let is_missing = self.equal(value, Value::Null);
                self.fork(is_missing, |flow, is_missing| {
                    if is_missing {
                        flow.leave_with(Value::Null);
                    }
                    Value::Unknown
                });
                self.exit = Exit::Normal;
                return self.only(value, |choice| !choice.value.is_null());
            }
            Kind::Throw(inner) => {
                self.eval(at.to(inner));
                self.exit = Exit::Throw;
            }
            Kind::Break => self.exit = Exit::Break,
            Kind::Continue => self.exit = Exit::Continue,
            _ => {}
        }
        Value::Unknown
    }

    pub(super) fn run(&mut self, at: Site<'a>, all: &'a [Expr]) -> Value<'a> {
        let mut last = Value::Unknown;
        for statement in all {
            last = self.eval(at.to(statement));
            if self.exit != Exit::Normal {
                break;
            }
        }
        last
    }

    /// Runs `work` for each outcome that `condition` can have.
    pub(super) fn fork(
        &mut self,
        condition: Value<'a>,
        mut work: impl FnMut(&mut Self, bool) -> Value<'a>,
    ) -> Value<'a> {
        match self.split(condition) {
            [Some(yes), Some(no)] => {
                let skipped = [&no, &yes].map(|other| &*self.arena.alloc_slice_copy(&other.facts));
                let first = self.in_branch(yes, skipped[0], |flow| work(flow, true));
                let second = self.in_branch(no, skipped[1], |flow| work(flow, false));
                self.merge(vec![first, second])
            }
            [yes, no] => {
                let is_true = yes.is_some();
                self.facts.extend(yes.or(no).into_iter().flat_map(|outcome| outcome.facts));
                work(self, is_true)
            }
        }
    }

    /// Runs `work` for each value that `value` may be, other than null.
    pub(super) fn fork_on(
        &mut self,
        value: Value<'a>,
        mut work: impl FnMut(&mut Self, Value<'a>) -> Value<'a>,
    ) -> Value<'a> {
        let Value::Either(choices) = value else { return work(self, value) };
        let branch = |choice: &Choice<'a>| {
            let facts = choice.case.map_or(Vec::new(), |case| case.facts.to_vec());
            let outcome = Outcome { facts, is_configured: choice.is_configured(), ..Outcome::default() };
            self.in_branch(outcome, &[], |flow| work(flow, choice.value))
        };
        let branches = choices.iter().map(branch).collect();
        self.merge(branches)
    }

    pub(super) fn in_branch(
        &mut self,
        mut outcome: Outcome<'a>,
        if_skipped: &'a [Fact<'a>],
        work: impl FnOnce(&mut Self) -> Value<'a>,
    ) -> Branch<'a> {
        let (first_change, first_fact, first_excluded) =
            (self.changes.len(), self.facts.len(), self.excluded.len());
        let (first_frame, first_object) = (self.frames.len(), self.objects.len());
        let is_configured = self.branch.is_configured || outcome.is_configured;
        let own = OpenBranch { first_frame, first_object, first_fact, if_skipped, is_configured };
        let outer = std::mem::replace(&mut self.branch, own);
        self.facts.append(&mut outcome.facts);
        self.excluded.append(&mut outcome.excluded);
        let value = work(self);
        self.branch = outer;
        let mut changes: Vec<Change<'a>> = Vec::new();
        for Change { frame, name, value } in self.changes.split_off(first_change).into_iter().rev() {
            // A variable that is new in this branch keeps its value, as it does in Python.
            let Some(former) = value else { continue };
            let latest = self.frames[frame].names.set(name, former);
            if changes.len() < MAX_CHANGES
                && !changes.iter().any(|known| (known.frame, known.name) == (frame, name))
            {
                changes.push(Change { frame, name, value: latest });
            }
        }
        outcome.facts.extend(self.facts.drain(first_fact..));
        outcome.excluded.extend(self.excluded.drain(first_excluded..));
        Branch { value, exit: std::mem::take(&mut self.exit), changes, outcome }
    }

    /// Goes on after branches of which exactly one is taken. Returns the value of that one.
    pub(super) fn merge(&mut self, branches: Vec<Branch<'a>>) -> Value<'a> {
        self.exit = branches.iter().map(|branch| branch.exit).min().unwrap_or_default();
        let earlier = self.facts.len();
        let (mut open, ended): (Vec<_>, Vec<_>) =
            branches.into_iter().partition(|branch| branch.exit == Exit::Normal);
        let value = if let [only] = &mut open[..] {
            for change in &only.changes {
                self.set_in(change.frame, change.name, change.value.unwrap_or_default());
            }
            self.facts.append(&mut only.outcome.facts);
            self.excluded.append(&mut only.outcome.excluded);
            only.value
        } else {
            self.merge_open(&open)
        };
        for mut branch in
            ended.into_iter().filter(|branch| !branch.changes.is_empty() || branch.exit == Exit::Continue)
        {
            match branch.exit {
                Exit::Break | Exit::Continue => {
                    branch.outcome.facts.extend(&self.facts[self.turn_first_fact.min(earlier)..earlier]);
                    self.left_loop.push(branch);
                }
                // The function's own variables end with it, but those around it have changed.
                Exit::Return => self.merge_later(&branch, self.calls.last().map_or(0, |call| call.frame)),
                _ => {}
            }
        }
        value
    }

    fn merge_open(&mut self, open: &[Branch<'a>]) -> Value<'a> {
        let is_plain =
            |branch: &Branch<'a>| branch.changes.is_empty() && matches!(branch.value, Value::Unknown);
        if open.iter().all(is_plain) && open.iter().all(|branch| branch.outcome.facts.is_empty()) {
            return Value::Unknown;
        }
        let case = |branch: &Branch<'a>| Some(self.case(&branch.outcome.facts, branch.outcome.is_configured));
        let cases = Vec::from_iter(open.iter().map(case));
        let mut done: Vec<(FrameId, &str)> = Vec::new();
        for Change { frame, name, .. } in open.iter().flat_map(|branch| &branch.changes).copied() {
            if done.len() == MAX_CHANGES || done.contains(&(frame, name)) {
                continue;
            }
            done.push((frame, name));
            self.steps += open.len();
            let (old, mut choices) = (self.frames[frame].names.get(name), Vec::new());
            for (branch, case) in open.iter().zip(&cases) {
                let own = branch.changes.iter().find(|change| (change.frame, change.name) == (frame, name));
                choices
                    .extend(self.within(own.map_or(old, |change| change.value).unwrap_or_default(), *case));
            }
            self.set_in(frame, name, self.either(choices));
        }
        let taken = Vec::from_iter(cases.iter().map(|case| Choice { value: Value::Unknown, case: *case }));
        self.facts.extend(facts_by_default(&taken));
        self.either(
            open.iter().zip(cases).flat_map(|(branch, case)| self.within(branch.value, case)).collect(),
        )
    }

    /// Adds the changes of a branch that left early as further choices, in the frames before `end`.
    pub(super) fn merge_later(&mut self, branch: &Branch<'a>, end: FrameId) {
        if branch.changes.is_empty() {
            return;
        }
        let case = self.case(&branch.outcome.facts, branch.outcome.is_configured);
        for change in branch.changes.iter().filter(|change| change.frame < end) {
            let old = self.frames[change.frame].names.get(change.name).unwrap_or_default();
            let choices =
                old.choices().chain(self.within(change.value.unwrap_or_default(), Some(case))).collect();
            self.set_in(change.frame, change.name, self.either(choices));
        }
    }

    /// Updates a variable that the condition has shown to be null, or not to be.
    fn narrow(&mut self, condition: &'a Expr, is_true: bool) {
        let (variable, is_present) = match &condition.kind {
            Kind::Not(inner) => return self.narrow(inner, !is_true),
            Kind::Binary(Operator::Equal, sides) if matches!(sides[1].kind, Kind::Null) => {
                (&sides[0], !is_true)
            }
            _ => (condition, is_true),
        };
        let Some((name, frame)) = variable.name().and_then(|name| Some((name, self.holder(name)?))) else {
            return;
        };
        let old = self.frames[frame].names.get(name).unwrap_or_default();
        let new = match old {
            _ if !is_present => return,
            // This is how Go passes an error on.
            Value::Unknown if !std::ptr::eq(variable, condition) => Value::Present,
            Value::Either(_) if old.options().any(Value::is_null) => {
                self.only(old, |choice| !choice.value.is_null())
            }
            _ => return,
        };
        self.set_in(frame, name, new);
    }

    fn switch(&mut self, at: Site<'a>, all: &'a [Expr]) -> Value<'a> {
        let Some((subject, cases)) = all.split_first() else { return Value::Unknown };
        let (subject, left) = (self.eval(at.to(subject)), self.left_loop.len());
        let (mut branches, mut default, mut can_miss) = (Vec::new(), None, true);
        for [labels, body] in cases.as_chunks().0 {
            let Kind::List(labels) = &labels.kind else { continue };
            default = default.or(labels.is_empty().then_some(body));
            for label in labels {
                if subject.fixed().zip(label.text()).is_some_and(|(subject, label)| subject != label) {
                    continue;
                }
                let label = self.eval(at.to(label));
                let is_equal = self.equal(subject, label);
                let [yes, no] = self.split(is_equal);
                can_miss &= no.is_some();
                if let Some(outcome) = yes {
                    branches.push(self.in_branch(outcome, &[], |flow| flow.eval(at.to(body))));
                    break;
                }
            }
            if !can_miss {
                break;
            }
        }
        if can_miss {
            let rest = |flow: &mut Self| default.map_or(Value::Unknown, |body| flow.eval(at.to(body)));
            branches.push(self.in_branch(Outcome::default(), &[], rest));
        }
        branches
            .iter_mut()
            .filter(|branch| branch.exit == Exit::Break)
            .for_each(|branch| branch.exit = Exit::Normal);
        let value = self.merge(branches);
        self.end_loop(left);
        value
    }

    fn attempt(&mut self, at: Site<'a>, parts: &'a [Expr]) {
        let Some((body, handlers)) = parts.split_first() else { return };
        let watermark = self.branch.first_object;
        let tried = self.in_branch(Outcome::default(), &[], |flow| {
            // The body is always entered, so it does replace the fields that it sets.
            flow.branch.first_object = watermark;
            flow.eval(at.to(body))
        });
        // A host whose look-up has failed cannot be requested either.
        let looked_up = tried.outcome.facts.iter().filter(|fact| fact.safety == Safety::LOOKED_UP);
        let facts = Vec::from_iter(looked_up.map(|fact| Fact::new(fact.subject, Safety::of(Risks::URL))));
        // A handler or a `finally` may run after any of the body's assignments.
        let checked = |change: &Change<'a>| Change {
            value: change.value.map(|value| {
                self.map_taints(value, &|taint| Taint {
                    safety: taint.safety.and(about(&tried.outcome.facts, taint.subject).safety),
                    ..*taint
                })
            }),
            ..*change
        };
        let assigned = Vec::from_iter(tried.changes.iter().map(checked));
        let mut branches = vec![tried];
        for handler in handlers.iter().filter(|handler| !handler.is_nothing()) {
            let outcome = Outcome { facts: facts.clone(), ..Outcome::default() };
            branches.push(self.in_branch(outcome, &[], |flow| {
                flow.merge_unset(&assigned);
                flow.eval(at.to(handler))
            }));
        }
        self.merge(branches);
        if self.exit != Exit::Normal {
            self.merge_unset(&assigned);
        }
    }

    /// Adds `changes` as further choices, where they give a caller's value to a variable that had none.
    fn merge_unset(&mut self, changes: &[Change<'a>]) {
        for Change { frame, name, value } in changes.iter().copied() {
            let (old, new) =
                (self.frames[frame].names.get(name).unwrap_or_default(), value.unwrap_or_default());
            if self.is_tainted(new) && !self.is_tainted(old) {
                self.set_in(frame, name, self.any_of([old, new]));
            }
        }
    }
}
