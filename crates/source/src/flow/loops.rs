//! Evaluates loops. A known list is run item by item, and any other loop for one turn that stands for all.

use super::Flow;
use super::choices::Outcome;
use super::control::{Branch, Exit};
use super::safety::{Fact, Safety, common};
use super::taint::ITEM;
use super::value::Value;
use crate::project::Site;
use mcpwarrant_syntax::{Expr, Kind, Operator};

/// While a request runs, a loop over a longer list runs once, for any of its items.
const FEW_ITERATIONS: usize = 8;
/// The same for a list of constants, which is often a list of what a check refuses.
const FEW_CONSTANTS: usize = 48;

impl<'a> Flow<'a> {
    /// Runs `body` for each item of a loop.
    pub(super) fn repeat(&mut self, at: Site<'a>, parts: &'a [Expr; 3], body: &mut dyn FnMut(&mut Self)) {
        let (over, left) = (self.eval(at.to(&parts[1])), self.left_loop.len());
        let (target, over) = self.counted(at.to(&parts[1])).unwrap_or((&parts[0], over));
        let items = if target.is_nothing() { vec![Value::Unknown] } else { self.iterations(over) };
        let is_known = (self.is_list(over) || over.fixed().is_some() && items.len() > 1)
            && !items.iter().any(|item| matches!(item, Value::Unknown));
        let first_fact = self.facts.len();
        if !is_known {
            self.forget_counters(&parts[2]);
        }
        for item in items {
            let mut once = |flow: &mut Self| {
                let mut inside = |flow: &mut Self| {
                    flow.assign(at.to(target), item, true);
                    body(flow);
                    Value::Unknown
                };
                // Each turn has its own variables, which a function that is made in it keeps.
                if flow.library().has_blocks { flow.in_frame(flow.frame, inside) } else { inside(flow) }
            };
            let (first_left, turn) = (self.left_loop.len(), self.facts.len());
            let outer = std::mem::replace(&mut self.turn_first_fact, turn);
            if is_known {
                once(self);
            } else {
                // The loop may not run at all. But if it checks each item, then all items are checked.
                let mut branch = self.in_branch(Outcome::default(), &[], &mut once);
                if self.may_change_next_turn(&branch, first_left) {
                    self.merge_later(&branch, self.frames.len());
                    self.end_loop(first_left);
                    branch = self.in_branch(Outcome::default(), &[], once);
                }
                self.merge_later(&branch, self.frames.len());
                let is_complete = branch.exit <= Exit::Continue
                    && !self.left_loop[first_left..].iter().any(|left| left.exit == Exit::Break);
                let is_certain = |fact: &Fact<'a>| {
                    target.is_nothing() || fact.subject.starts_with(ITEM) || fact.safety == Safety::LOOKED_UP
                };
                let doubted =
                    |fact: Fact<'a>| if is_complete && is_certain(&fact) { fact } else { fact.doubted() };
                self.facts.extend(
                    branch.outcome.facts.into_iter().filter(|_| branch.exit <= Exit::Continue).map(doubted),
                );
            }
            self.turn_first_fact = outer;
            // What holds after a turn has to hold for an item that was skipped too.
            let skipped = self.left_loop[first_left..].iter().filter(|branch| branch.exit == Exit::Continue);
            let lists = Vec::from_iter(
                skipped
                    .map(|branch| &branch.outcome.facts[..])
                    .chain((self.exit == Exit::Normal).then(|| &self.facts[turn..])),
            );
            if lists.len() > 1 {
                let kept = common(&lists);
                self.facts.splice(turn.., kept);
            }
            if self.exit > Exit::Continue || self.is_over_limit() {
                break;
            }
            self.exit = Exit::Normal;
        }
        if self.exit <= Exit::Break {
            self.exit = Exit::Normal;
        }
        let of_all = Vec::from_iter(
            self.facts[first_fact..]
                .iter()
                .filter(|fact| fact.subject.starts_with(ITEM))
                .map(|fact| fact.for_all_items()),
        );
        self.facts.extend(of_all);
        self.end_loop(left);
    }

    /// Makes the numbers unknown that `body` assigns, because one turn of a loop stands for all of them.
    fn forget_counters(&mut self, body: &'a Expr) {
        self.work.update(|work| work + 1);
        match &body.kind {
            Kind::Assign { sides, .. } => {
                if let Some((name, frame)) = sides[0].name().and_then(|name| Some((name, self.holder(name)?)))
                    && matches!(self.frames[frame].names.get(name), Some(Value::Number(_)))
                {
                    self.set_in(frame, name, Value::Unknown);
                }
            }
            Kind::Sequence(_) | Kind::Block(_) | Kind::If(_) | Kind::Try(_) | Kind::Switch(_) => {
                body.each_child(&mut |child| self.forget_counters(child));
            }
            _ => {}
        }
    }

    /// Returns whether a turn of a loop has set a flag or filled a variable, so that the next may take other branches.
    fn may_change_next_turn(&self, turn: &Branch<'a>, first_left: usize) -> bool {
        let continued =
            self.left_loop[first_left..].iter().chain([turn]).filter(|branch| branch.exit <= Exit::Continue);
        self.request.is_running
            && continued.flat_map(|branch| &branch.changes).filter(|change| change.frame <= self.frame).any(
                |change| match self.frames[change.frame].names.get(change.name) {
                    Some(Value::Bool(is_true)) => is_true,
                    Some(Value::Null) => change.value.is_some_and(|value| self.is_tainted(value)),
                    _ => false,
                },
            )
    }

    /// Returns the counter and its values if a loop's condition is `i < list.length`, and the list is known.
    fn counted(&mut self, condition: Site<'a>) -> Option<(&'a Expr, Value<'a>)> {
        let Kind::Binary(Operator::Less, sides) = &condition.expr.kind else { return None };
        let list = match sides[1].call() {
            Some((callee, [list])) if callee.name() == Some("len") => list,
            _ => sides[1].callee().owner()?,
        };
        let list = self
            .eval(condition.to(list))
            .object()
            .filter(|id| self.objects[*id].is_list && sides[0].name().is_some())?;
        let positions =
            (0..self.objects[list].items.len()).map(|index| Value::Number(index as i32)).collect::<Vec<_>>();
        // A check in the loop has to see each value of the caller's.
        let is_checked = positions.len() <= FEW_CONSTANTS && self.is_tainted(Value::Object(list));
        (!positions.is_empty() && (!self.request.is_running || is_checked))
            .then(|| (&sides[0], self.list(positions, condition)))
    }

    /// Returns the items that a loop or a callback is run with.
    pub(super) fn iterations(&mut self, over: Value<'a>) -> Vec<Value<'a>> {
        // Code turns the name of a class into that of a tool letter by letter.
        let name = over.text().zip(over.fixed()).filter(|(_, name)| {
            name.len() <= FEW_CONSTANTS
                && name.starts_with(char::is_uppercase)
                && name.chars().all(char::is_alphanumeric)
        });
        if let Some((text, name)) =
            name.filter(|_| !self.request.is_running && self.library().loops_over_keys)
        {
            return name.split_inclusive(|_| true).map(|letter| self.fixed(letter, text.at)).collect();
        }
        let mut items = self.items(over);
        for item in items
            .iter_mut()
            .filter(|item| item.text().is_some() && over.options().any(|whole| whole.is_same(**item)))
        {
            *item = self.one_item(*item);
        }
        if !self.request.is_running {
            return items;
        }
        items.dedup_by(|one, other| one.is_same(*other));
        // Of a list of all tools, a request for one of them only needs that one and any other.
        if self.request.is_dispatching
            && items.len() > FEW_ITERATIONS
            && let Some(own) = items
                .iter()
                .position(|item| self.name_of(*item).is_some_and(|name| name == self.request.name))
        {
            return vec![items[usize::from(own == 0)], items[own]];
        }
        let is_constant = |item: &Value<'a>| {
            item.fixed().is_some()
                || matches!(item, Value::Regex(_) | Value::Number(_))
                || item.object().is_some_and(|id| self.objects[id].is_shared || self.objects[id].is_pair)
        };
        let is_tools = self.request.is_dispatching
            && items.iter().all(|item| item.text().is_none() || item.fixed().is_some());
        let most = if items.iter().all(is_constant) { FEW_CONSTANTS } else { FEW_ITERATIONS };
        if items.len() <= most || is_tools {
            return items;
        }
        // A check in the loop has to see each value of the caller's.
        let (mut tainted, others): (Vec<_>, Vec<_>) = items
            .into_iter()
            .partition(|item| item.options().any(|option| option.text().is_some()) && self.is_tainted(*item));
        let rest = tainted.split_off(FEW_CONSTANTS.min(tainted.len()));
        tainted.push(self.any_of(others.into_iter().chain(rest)));
        tainted
    }

    fn name_of(&self, item: Value<'a>) -> Option<&'a str> {
        let object = item.object().map(|id| &self.objects[id]);
        let named = object.and_then(|object| {
            object.fields.get("name").or(object.items.first().copied().filter(|_| object.is_list))
        });
        named.unwrap_or(item).fixed().filter(|name| !name.is_empty())
    }

    /// Merges the branches that left the loop or the switch which has just ended.
    pub(super) fn end_loop(&mut self, first: usize) {
        for branch in self.left_loop.split_off(first.min(self.left_loop.len())) {
            self.merge_later(&branch, self.frame + 1);
        }
    }
}
