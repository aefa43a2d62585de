//! Remembers what calls have returned, so that a helper which every tool uses is not interpreted for each of them.

use std::hash::{BuildHasher, Hash, Hasher};

use foldhash::HashMap;
use foldhash::fast::FixedState;

use super::control::Exit;
use super::functions::is_output;
use super::safety::{Fact, Safety};
use super::sinks::Effects;
use super::taint::unmarked;
use super::value::{Args, Closure, Piece, Value};
use super::{Flow, Taint};
use crate::project::Site;

/// After this many runs of a function that gets nothing of the caller's, its fixed arguments no longer tell calls apart.
const FEW_RUNS: usize = 6;
/// A function that has taken this many steps is costly.
const MAX_SPENT: usize = 6_000;
/// A function that takes fewer steps than this on average is never skipped.
const SHORT_RUN: usize = 40;
/// Fixed arguments always tell apart the calls of a function that takes fewer steps than this on average.
const LONG_RUN: usize = 400;
/// The most steps for a function that may build the list of all tools.
const MAX_LIST_STEPS: usize = 600_000;
/// The most objects of a result that are copied.
const MAX_COPIED: usize = 60;

#[derive(Clone, Copy)]
struct Earlier<'a> {
    /// The caller's values that the call was given.
    given: &'a [&'a Taint<'a>],
    value: Value<'a>,
    facts: &'a [Fact<'a>],
    effects: Effects<'a>,
}

#[derive(Default)]
pub(super) struct Results<'a> {
    /// Earlier calls, by a hash of the function and its arguments.
    known: HashMap<u64, Earlier<'a>>,
    /// How often each function has run and how many steps that took, or `None` once it has brought a caller's value to a sink.
    runs: HashMap<usize, Option<(usize, usize)>>,
    /// How often a caller's value has reached a sink.
    pub sinks: usize,
    /// The oldest object that has got an item, or a value of the caller's.
    pub oldest_changed: usize,
}

/// What tells a call from others.
struct Signature<'a> {
    /// A hash that leaves out the names of the caller's values.
    general: u64,
    /// A hash that only fits the same call in the same request.
    exact: u64,
    given: Vec<&'a Taint<'a>>,
}

impl<'a> Flow<'a> {
    pub(super) fn run_in_request(
        &mut self,
        closure: &'a Closure<'a>,
        args: Args<'a>,
        site: Option<Site<'a>>,
    ) -> Value<'a> {
        let (key, before) = (closure.at.key(), self.steps);
        let (runs, spent) = self.request.spent.get(&key).copied().unwrap_or_default();
        // A costly function is not run again for a call that has been made before, or that gives it nothing of the
        // caller's. Its result may hold anything that it is given.
        let is_new_call = site.is_some_and(|site| self.request.made_calls.insert(site.key()));
        if runs > FEW_RUNS
            && spent > MAX_SPENT
            && spent / runs > SHORT_RUN
            && !(is_new_call && spent < 8 * MAX_SPENT && args.all().any(|value| self.is_tainted(value)))
        {
            let taints = args.all().flat_map(|value| self.taints(value)).take(4);
            let any = self.any_of(Vec::from_iter(taints.map(|taint| self.tainted(*taint))));
            return self.made_safe(any, Safety::UNREAD);
        }
        let value = self.run_or_recall(closure, args, site);
        if self.steps > before + 1 {
            self.request.spent.insert(key, (runs + 1, spent + self.steps - before));
        }
        value
    }

    fn run_or_recall(
        &mut self,
        closure: &'a Closure<'a>,
        args: Args<'a>,
        site: Option<Site<'a>>,
    ) -> Value<'a> {
        // A function that was made during the request can see and change its variables.
        let is_local =
            closure.frame >= self.request.first_frame && self.frames[closure.frame].class.is_none();
        let signature = if is_local
            || site.is_none()
            || closure.function.name == "constructor"
            || closure.function.parameters.iter().any(is_output)
        {
            None
        } else {
            self.signature(closure, args)
        };
        let Some(Signature { general, exact, given }) = signature else {
            return self.run_function(closure, args, site);
        };
        if let Some(earlier) = [general, exact].iter().find_map(|key| self.results.known.get(key)).copied() {
            return self.recall(earlier, &given);
        }
        let (known, first_object, sinks, before) =
            (self.facts.len(), self.objects.len(), self.results.sinks, self.steps);
        let outer = (
            std::mem::take(&mut self.request.effects),
            std::mem::replace(&mut self.results.oldest_changed, usize::MAX),
        );
        let value = if given.is_empty() && self.request.stores == 0 {
            self.run_briefly(closure, args, site)
        } else {
            self.run_function(closure, args, site)
        };
        let (effects, fills_argument) = (self.request.effects, self.results.oldest_changed < first_object);
        self.add_effects(outer.0);
        self.results.oldest_changed = self.results.oldest_changed.min(outer.1);
        let has_sink = self.results.sinks > sinks;
        let runs = self.results.runs.entry(closure.at.key()).or_insert(Some((0, 0)));
        *runs = runs.filter(|_| !has_sink).map(|(runs, spent)| (runs + 1, spent + self.steps - before));
        if self.exit == Exit::Normal && !self.is_over_limit() && !fills_argument {
            let (given, facts) =
                (&*self.arena.alloc_slice_copy(&given), &*self.arena.alloc_slice_copy(&self.facts[known..]));
            let value = self.renewed(value);
            self.results
                .known
                .insert(if has_sink { exact } else { general }, Earlier { given, value, facts, effects });
        }
        value
    }

    /// Runs a function that gets nothing of the caller's. It can reach no flaw, so it is given up if it takes long.
    fn run_briefly(&mut self, closure: &'a Closure<'a>, args: Args<'a>, site: Option<Site<'a>>) -> Value<'a> {
        let (before, was_cut_short) = (self.steps, self.request.is_cut_short);
        // A function near a shared handler may build the list of all tools.
        let steps = if self.request.is_dispatching && !self.request.is_matched {
            (MAX_LIST_STEPS >> self.calls.len().min(8)).max(MAX_SPENT)
        } else {
            MAX_SPENT
        };
        let (value, is_finished) = self.within_steps(steps, |flow| flow.run_function(closure, args, site));
        self.request.is_cut_short = was_cut_short;
        self.limit = self.max_steps.min(self.limit + (self.steps - before).min(steps) / 2);
        if is_finished { value } else { self.any_of([value, Value::Unknown]) }
    }

    /// Repeats an earlier call's outcome for the caller's values `given`.
    fn recall(&mut self, earlier: Earlier<'a>, given: &[&'a Taint<'a>]) -> Value<'a> {
        let arena = self.arena;
        let renamed = |subject: &'a str| {
            let (marks, plain) = subject.split_at(subject.len() - unmarked(subject).len());
            let rest = |old: &Taint<'a>| {
                plain
                    .strip_prefix(unmarked(old.subject))
                    .filter(|rest| old.subject.is_empty() || rest.is_empty() || rest.starts_with(['.', '#']))
            };
            let found = earlier
                .given
                .iter()
                .zip(given)
                .filter_map(|(old, new)| Some((*old, *new, rest(old)?)))
                .min_by_key(|(.., rest)| rest.len());
            let (old, new, rest) = found?;
            let marks = &marks[..marks.len().saturating_sub(old.subject.len() - unmarked(old.subject).len())];
            Some((
                new,
                if rest.is_empty() && marks.is_empty() {
                    new.subject
                } else {
                    &*arena.alloc_str(&[marks, new.subject, rest].concat())
                },
            ))
        };
        let fact = |fact: &Fact<'a>| Fact {
            subject: renamed(fact.subject).map_or(fact.subject, |(_, subject)| subject),
            ..*fact
        };
        self.facts.extend(earlier.facts.iter().map(fact));
        self.add_effects(self.effects_for(earlier.effects, given));
        if given.is_empty() {
            return self.renewed(earlier.value);
        }
        let taint = |taint: &Taint<'a>| {
            renamed(taint.subject).map_or(*taint, |(new, subject)| Taint {
                subject,
                trail: new.trail,
                ..*taint
            })
        };
        self.rewritten(earlier.value, &taint, &fact, &mut { MAX_COPIED })
    }

    /// Returns a copy of an object that a call has made, so that two calls do not share it.
    fn renewed(&mut self, value: Value<'a>) -> Value<'a> {
        match value.object().map(|id| &self.objects[id]) {
            Some(object) if object.class.is_none() || !object.is_shared => {
                Value::Object(self.add_object(object.clone()))
            }
            _ => value,
        }
    }

    /// Copies `value` with other taints and facts in it.
    fn rewritten(
        &mut self,
        value: Value<'a>,
        taint: &impl Fn(&Taint<'a>) -> Taint<'a>,
        fact: &impl Fn(&Fact<'a>) -> Fact<'a>,
        left: &mut usize,
    ) -> Value<'a> {
        match value {
            Value::Either(choices) => {
                let mut all = choices.to_vec();
                for choice in &mut all {
                    choice.value = self.rewritten(choice.value, taint, fact, left);
                    if let Some(case) = choice.case.filter(|case| !case.facts.is_empty()) {
                        let facts = self.arena.alloc_slice_fill_iter(case.facts.iter().map(fact));
                        choice.case = Some(self.arena.alloc(super::choices::Case { facts, ..*case }));
                    }
                }
                Value::Either(self.arena.alloc_slice_copy(&all))
            }
            Value::Object(id) if !self.objects[id].is_shared && *left > 0 => {
                *left -= 1;
                let mut object = self.objects[id].clone();
                for inner in object
                    .fields
                    .all
                    .iter_mut()
                    .map(|(_, value)| value)
                    .chain(&mut object.items)
                    .chain(&mut object.rest)
                {
                    *inner = self.rewritten(*inner, taint, fact, left);
                }
                object.if_empty.iter_mut().for_each(|known| *known = fact(known));
                Value::Object(self.add_object(object))
            }
            // What is too large to copy must not keep another tool's values.
            Value::Object(id) if !self.objects[id].is_shared && self.is_tainted(value) => {
                let first = self.taints(value).first().map(|first| taint(first));
                first.map_or(Value::Unknown, |first| self.made_safe(self.tainted(first), Safety::UNREAD))
            }
            _ => self.map_taints(value, taint),
        }
    }

    /// Returns `None` if the call cannot be compared with others.
    fn signature(&self, closure: &Closure<'a>, args: Args<'a>) -> Option<Signature<'a>> {
        let [mut general, mut details] = [0, 1].map(|_| FixedState::default().build_hasher());
        let (mut given, mut is_own) = (Vec::<&'a Taint<'a>>::new(), false);
        (closure.at.key(), closure.frame).hash(&mut general);
        (self.request.stores > 0).then_some((self.request.number, self.request.stores)).hash(&mut general);
        args.keywords.iter().for_each(|(name, _)| name.hash(&mut general));
        let mut is_unique = |value: Value<'a>| {
            std::mem::discriminant(&value).hash(&mut details);
            match value {
                Value::Text(text) => {
                    let has_taint = text.taints().next().is_some();
                    for piece in text.pieces {
                        match piece {
                            Piece::Fixed(fixed) => {
                                is_own |= self.request.is_dispatching && *fixed == self.request.name;
                                fixed[..fixed.floor_char_boundary(200)].hash(if has_taint {
                                    &mut general
                                } else {
                                    &mut details
                                });
                            }
                            Piece::Unknown => 0.hash(&mut details),
                            Piece::Tainted(taint) => {
                                is_own |= taint.subject.is_empty();
                                let first = given.iter().position(|known| known.subject == taint.subject);
                                let shape = taint
                                    .shape
                                    .filter(|shape| !shape.fields.is_empty())
                                    .map(|shape| shape.fields.as_ptr().addr());
                                (
                                    first,
                                    taint.origin,
                                    taint.part,
                                    [
                                        taint.is_resolved,
                                        taint.is_split,
                                        taint.can_replace_folder,
                                        taint.weak.is_some(),
                                    ],
                                    shape,
                                    self.safety(taint),
                                )
                                    .hash(&mut general);
                                given.push(taint);
                            }
                        }
                    }
                }
                Value::Bool(is_true) => is_true.hash(&mut details),
                Value::Number(number) => number.hash(&mut details),
                Value::Object(id) if self.objects[id].is_shared => id.hash(&mut general),
                Value::Object(id) => {
                    self.objects[id].class.into_iter().for_each(|class| class.hash(&mut general));
                    self.objects[id].fields.all.iter().for_each(|(name, _)| name.hash(&mut details));
                }
                Value::Class(id) | Value::Module(id) => id.hash(&mut general),
                Value::Regex(regex) => regex.pattern.hash(&mut general),
                Value::Outside(outside) => outside.name.hash(&mut details),
                Value::Function(own) if own.frame < self.request.first_frame => {
                    (own.at.key(), own.frame).hash(&mut general)
                }
                Value::Function(_) | Value::ToolName => return true,
                _ => {}
            }
            false
        };
        for (index, argument) in args.all().chain(closure.this).enumerate() {
            if self.search(argument, &mut is_unique) || is_unique(Value::Class(index)) {
                return None;
            }
        }
        let (runs, spent) = self.results.runs.get(&closure.at.key()).copied().flatten().unwrap_or_default();
        let is_rough = spent > MAX_SPENT || (runs > FEW_RUNS && given.is_empty());
        let is_rough = is_rough && (given.is_empty() || spent / runs.max(1) > LONG_RUN);
        let names = Vec::from_iter(given.iter().map(|taint| (taint.subject, taint.built.map(Site::key))));
        let exact =
            FixedState::default().hash_one((general.finish(), details.finish(), self.request.number, names));
        let general =
            FixedState::default().hash_one((general.finish(), (!is_rough).then(|| details.finish())));
        // A costly function that has never reached a sink only has to be told apart by what is known of the taints.
        let kinds =
            || Vec::from_iter(given.iter().take(3).map(|taint| (taint.part, self.safety(taint).risks)));
        let general = if is_rough && runs > 1 && spent > 4 * MAX_SPENT && self.request.stores == 0 {
            FixedState::default().hash_one((closure.at.key(), closure.frame, kinds()))
        } else {
            general
        };
        // If only its object holds the request, such a function most likely has no use for it.
        is_own &= runs < 3 || spent <= 4 * MAX_SPENT || args.all().any(|value| self.is_tainted(value));
        Some(Signature { general: if is_own { exact } else { general }, exact, given })
    }
}
