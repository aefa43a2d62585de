//! Handles values that may be one of several. Each choice remembers its case: the branches and checks that led to it.
//!
//! So a test of one value tells us about others. After `if (result.ok)`, the checks that came before the
//! `return { ok: true }` are known to have passed.

use super::Flow;
use super::safety::{Fact, Safety, about, common};
use super::taint::{Origin, Taint};
use super::value::Value;

/// Beyond this many choices, those that add nothing important are dropped.
const FEW_CHOICES: usize = 10;
const MAX_CHOICES: usize = 48;
/// A case remembers this many of the branches that led to it.
const MAX_BRANCHES: usize = 4;

#[derive(Clone, Copy)]
pub(crate) struct Choice<'a> {
    pub value: Value<'a>,
    pub case: Option<&'a Case<'a>>,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Case<'a> {
    /// The numbers of the branches that were taken, from the outside in.
    pub branches: &'a [u32],
    pub facts: &'a [Fact<'a>],
    /// Whether it needs a setting to differ from its default.
    pub is_configured: bool,
}

/// What follows from one outcome of a condition.
#[derive(Clone, Default)]
pub(super) struct Outcome<'a> {
    pub facts: Vec<Fact<'a>>,
    /// The branches that cannot have been taken.
    pub excluded: Vec<u32>,
    pub is_configured: bool,
}

impl<'a> Choice<'a> {
    pub(crate) fn is_configured(&self) -> bool {
        self.case.is_some_and(|case| case.is_configured)
    }

    fn facts(&self) -> &'a [Fact<'a>] {
        self.case.map_or(&[], |case| case.facts)
    }

    fn branches(&self) -> &'a [u32] {
        self.case.map_or(&[], |case| case.branches)
    }
}

impl<'a> Flow<'a> {
    pub(super) fn case(&mut self, facts: &[Fact<'a>], is_configured: bool) -> &'a Case<'a> {
        self.work.update(|work| work + facts.len());
        self.branch_count = self.branch_count.wrapping_add(1);
        let branches = self.arena.alloc_slice_copy(&[self.branch_count]);
        self.arena.alloc(Case {
            branches,
            facts: self.arena.alloc_slice_copy(&common(&[facts])),
            is_configured,
        })
    }

    /// Returns the choices of `value`, each of which now also needs `outer`.
    pub(super) fn within(
        &self,
        value: Value<'a>,
        outer: Option<&'a Case<'a>>,
    ) -> impl Iterator<Item = Choice<'a>> {
        value.choices().map(move |choice| {
            let Some(outer) = outer else { return choice };
            let checked = |taint: &Taint<'a>| {
                let known = about(outer.facts, taint.subject);
                Taint { safety: taint.safety.and(known.safety), weak: taint.weak.or(known.weak), ..*taint }
            };
            let value =
                if outer.facts.is_empty() { choice.value } else { self.map_taints(choice.value, &checked) };
            let both = |inner: &Case<'a>| {
                let branches =
                    Vec::from_iter(outer.branches.iter().chain(inner.branches).copied().take(MAX_BRANCHES));
                let facts = match (outer.facts, inner.facts) {
                    (only, []) | ([], only) => only,
                    (outer, inner) => self.arena.alloc_slice_copy(&common(&[&[outer, inner].concat()])),
                };
                let is_configured = outer.is_configured || inner.is_configured;
                &*self.arena.alloc(Case {
                    branches: self.arena.alloc_slice_copy(&branches),
                    facts,
                    is_configured,
                })
            };
            Choice { value, case: Some(choice.case.map_or(outer, both)) }
        })
    }

    /// Makes a value that may be any of `choices`.
    pub(super) fn either(&self, mut choices: Vec<Choice<'a>>) -> Value<'a> {
        if let [only] = choices[..]
            && (only.facts().is_empty() || !matches!(only.value, Value::Bool(_)))
        {
            return only.value;
        }
        // An unknown value beside an object is most likely such an object, from an earlier call.
        let is_made = |choice: &Choice<'a>| matches!(choice.value, Value::Object(id) if self.objects[id].class.is_some());
        if choices.iter().any(is_made) {
            choices.retain(|choice| !matches!(choice.value, Value::Unknown | Value::Present));
        }
        self.work.update(|work| work + choices.len());
        let is_crowded = choices.len() > FEW_CHOICES;
        let is_uniform = choices.windows(2).all(|pair| pair[0].value.is_same(pair[1].value));
        let mut kept: Vec<Choice<'a>> = Vec::with_capacity(choices.len().min(FEW_CHOICES));
        for choice in choices {
            let is_repeat = |known: &&mut Choice<'a>| {
                // The case of an unknown value only matters for its facts, and for whether it is the default.
                let is_plain = || {
                    matches!(choice.value, Value::Unknown | Value::Outside(_))
                        && choice.facts().is_empty()
                        && known.facts().is_empty()
                        && choice.is_configured() == known.is_configured()
                };
                let is_alike = || match (known.value, choice.value) {
                    (Value::Outside(one), Value::Outside(other)) if self.request.is_running => {
                        one.at.key() == other.at.key()
                    }
                    (one, other) => one.is_same(other),
                };
                is_alike()
                    && (is_crowded || is_uniform || is_plain() || known.branches() == choice.branches())
            };
            match kept.iter_mut().take(MAX_CHOICES).find(is_repeat) {
                Some(known) => known.case = self.shared_case(known, &choice),
                None => kept.push(choice),
            }
        }
        if kept.len() > FEW_CHOICES {
            drop_similar_texts(&mut kept);
        }
        // Once the tool is known, a few of the server's own values stand for all of them.
        if kept.len() > FEW_CHOICES
            && self.request.is_running
            && (self.request.is_matched || !self.request.is_dispatching)
        {
            let mut own = 0;
            kept.retain(|choice| {
                let is_own = choice.value.closure().is_none()
                    && !self.is_tainted(choice.value)
                    && !matches!(choice.value, Value::Null | Value::Bool(_));
                own += usize::from(is_own);
                !is_own || own < FEW_CHOICES / 2
            });
            kept.extend((own >= FEW_CHOICES / 2).then_some(Choice { value: Value::Unknown, case: None }));
        }
        match kept[..] {
            [] => Value::Unknown,
            [only] if only.facts().is_empty() || !matches!(only.value, Value::Bool(_)) => only.value,
            _ => Value::Either(self.arena.alloc_slice_copy(&kept[..kept.len().min(MAX_CHOICES)])),
        }
    }

    /// Returns what is true in the cases of both choices.
    fn shared_case(&self, one: &Choice<'a>, other: &Choice<'a>) -> Option<&'a Case<'a>> {
        let (first, second) = (one.case?, other.case?);
        if std::ptr::eq(first, second) {
            return one.case;
        } else if (first.facts.is_empty() || second.facts.is_empty())
            && !first.is_configured
            && !second.is_configured
            && first.branches.first() != second.branches.first()
        {
            return None;
        }
        let branches =
            Vec::from_iter(first.branches.iter().copied().filter(|id| second.branches.contains(id)));
        Some(self.arena.alloc(Case {
            branches: self.arena.alloc_slice_copy(&branches),
            facts: self.arena.alloc_slice_copy(&facts_by_default(&[*one, *other])),
            is_configured: first.is_configured && second.is_configured,
        }))
    }

    pub(crate) fn any_of(&self, values: impl IntoIterator<Item = Value<'a>>) -> Value<'a> {
        self.either(values.into_iter().flat_map(Value::choices).take(8 * MAX_CHOICES).collect())
    }

    /// Applies `change` to each choice of `value`. It must not run any of the project's code that checks something.
    pub(crate) fn each(
        &mut self,
        value: Value<'a>,
        mut change: impl FnMut(&mut Self, Value<'a>) -> Value<'a>,
    ) -> Value<'a> {
        let Value::Either(choices) = value else { return change(self, value) };
        let mut all = Vec::new();
        for choice in choices {
            self.steps += 1;
            let changed = change(self, choice.value);
            all.extend(self.within(changed, choice.case));
        }
        self.either(all)
    }

    /// Applies a check to `value`. If that may be several values of the caller's, what the check proves of each is
    /// taken to hold for all, because the code goes on with the one that it has checked.
    pub(super) fn checked(
        &mut self,
        value: Value<'a>,
        mut check: impl FnMut(&mut Self, Value<'a>) -> Value<'a>,
    ) -> Value<'a> {
        let tainted = Vec::from_iter(
            value.options().filter(|option| option.text().is_some_and(|text| text.taints().next().is_some())),
        );
        if tainted.len() < 2 {
            return self.each(value, check);
        }
        let mut facts = [Vec::new(), Vec::new()];
        for option in tainted {
            let result = check(self, option);
            facts
                .iter_mut()
                .zip(self.split(result))
                .for_each(|(all, outcome)| all.extend(outcome.into_iter().flat_map(|outcome| outcome.facts)));
        }
        self.test(&facts[0], &facts[1])
    }

    /// Returns the choices of `value` that pass `test`, or `value` if none does.
    pub(super) fn only(&self, value: Value<'a>, test: impl Fn(&Choice<'a>) -> bool) -> Value<'a> {
        match value.choices().filter(&test).count() {
            count if count == 0 || count == value.choices().count() => value,
            _ => self.either(value.choices().filter(test).collect()),
        }
    }

    /// Drops the choices that the conditions around this point have ruled out.
    pub(super) fn possible(&self, value: Value<'a>) -> Value<'a> {
        if self.excluded.is_empty() || !matches!(value, Value::Either(_)) {
            return value;
        }
        let recent = &self.excluded[self.excluded.len().saturating_sub(64)..];
        self.only(value, |choice| !choice.branches().iter().any(|id| recent.contains(id)))
    }

    /// Makes a value that is `default` unless the user sets something else.
    pub(super) fn setting(&mut self, default: Value<'a>) -> Value<'a> {
        let (unset, set) = (self.case(&[], false), self.case(&[], true));
        let mut choices = Vec::from_iter(self.within(default, Some(unset)));
        choices.push(Choice { value: Value::Unknown, case: Some(set) });
        self.either(choices)
    }

    /// Makes a value that is `passed` in the case that `facts` hold, and `failed` in the case that `other_facts` do.
    pub(super) fn outcomes(&self, cases: [(Value<'a>, &[Fact<'a>]); 2]) -> Value<'a> {
        let mut choices = Vec::new();
        for (value, facts) in cases {
            let case = Case { facts: self.arena.alloc_slice_copy(facts), ..Case::default() };
            choices.extend(self.within(value, (!facts.is_empty()).then(|| &*self.arena.alloc(case))));
        }
        self.either(choices)
    }

    /// Makes the result of a check, from the facts that hold if it is true and those that hold if it is false.
    pub(super) fn test(&self, if_true: &[Fact<'a>], if_false: &[Fact<'a>]) -> Value<'a> {
        match if_true.is_empty() && if_false.is_empty() {
            true => Value::Unknown,
            false => self.outcomes([(Value::Bool(true), if_true), (Value::Bool(false), if_false)]),
        }
    }

    /// Returns whether `value` counts as true.
    pub(super) fn truth(&mut self, value: Value<'a>) -> Value<'a> {
        self.each(value, |flow, value| match value {
            Value::Bool(_) => value,
            Value::Null => Value::Bool(false),
            Value::Number(number) => Value::Bool(number != 0),
            Value::Text(text) if text.pieces.is_empty() => Value::Bool(false),
            Value::Text(text) if text.pieces.iter().any(|piece| piece.fixed().is_some()) => Value::Bool(true),
            Value::Text(_) => flow.test(&[], &empty(value)),
            Value::Object(id)
                if flow.objects[id].class.is_none()
                    && !flow.objects[id].is_match
                    && !flow.objects[id].is_process
                    && flow.library().empty_is_false =>
            {
                let length = flow.length(value);
                flow.truth(length)
            }
            Value::Unknown | Value::Outside(_) => Value::Unknown,
            _ => Value::Bool(true),
        })
    }

    pub(super) fn not(&mut self, value: Value<'a>) -> Value<'a> {
        let truth = self.truth(value);
        self.each(
            truth,
            |_, truth| if let Value::Bool(is_true) = truth { Value::Bool(!is_true) } else { truth },
        )
    }

    /// Returns what follows if `value` is true, and if it is false. An outcome that cannot happen is `None`.
    pub(super) fn split(&mut self, value: Value<'a>) -> [Option<Outcome<'a>>; 2] {
        let truth = self.truth(value);
        [true, false].map(|wanted| {
            let is_possible =
                |choice: &Choice<'a>| !matches!(choice.value, Value::Bool(other) if other != wanted);
            if !matches!(truth, Value::Either(_)) {
                return truth.choices().any(|choice| is_possible(&choice)).then(Outcome::default);
            }
            let (possible, others): (Vec<_>, Vec<_>) = truth.choices().partition(is_possible);
            let is_excluded = |id: &u32| !possible.iter().any(|choice| choice.branches().contains(id));
            (!possible.is_empty()).then(|| Outcome {
                facts: facts_by_default(&possible),
                excluded: others.iter().flat_map(Choice::branches).copied().filter(is_excluded).collect(),
                is_configured: possible.iter().all(Choice::is_configured),
            })
        })
    }

    /// Goes on as if `check` had been true.
    pub(crate) fn require(&mut self, check: Value<'a>) {
        if let [Some(outcome), _] = self.split(check) {
            self.facts.extend(outcome.facts);
            self.excluded.extend(outcome.excluded);
        }
    }
}

/// Returns the facts that all choices share. A choice that needs a setting counts only if all of them do.
pub(super) fn facts_by_default<'a>(choices: &[Choice<'a>]) -> Vec<Fact<'a>> {
    let all_configured = choices.iter().all(Choice::is_configured);
    let counted = choices.iter().filter(|choice| all_configured || !choice.is_configured());
    common(&Vec::from_iter(counted.map(Choice::facts)))
}

/// Returns the fact that holds if `value` is empty.
pub(super) fn empty(value: Value<'_>) -> Vec<Fact<'_>> {
    let taint = value.bare().filter(|taint| !taint.subject.is_empty() && taint.origin != Origin::Headers);
    // A URL without a host leads nowhere.
    let subject =
        taint.map(|taint| if taint.part == super::taint::Part::Host { taint.whole() } else { taint.subject });
    let safety = match taint.map(|taint| taint.part) {
        Some(super::taint::Part::Host) => Safety::of(super::safety::Risks::URL),
        _ => Safety::ALL,
    };
    Vec::from_iter(subject.map(|subject| Fact::new(subject, safety)))
}

/// Keeps the longest texts that together hold every taint, and a few others.
fn drop_similar_texts(choices: &mut Vec<Choice<'_>>) {
    choices
        .sort_by_key(|choice| std::cmp::Reverse(choice.value.text().map_or(0, |text| text.taints().count())));
    let (mut seen, mut plain) = (Vec::<&Taint<'_>>::new(), 0);
    choices.retain(|choice| {
        let Some(text) = choice.value.text() else { return true };
        let known = seen.len();
        for taint in text.taints() {
            if seen.len() < 4 * MAX_CHOICES && !seen.iter().any(|other| other.is_same(taint)) {
                seen.push(taint);
            }
        }
        plain += usize::from(text.taints().next().is_none());
        seen.len() > known || (text.taints().next().is_none() && plain <= FEW_CHOICES / 2)
    });
}
