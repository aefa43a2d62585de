//! One user's identifiers, tried as the other. What comes back is judged by its content, not its status.

use std::collections::BTreeSet;

use mcpwarrant_document::text::shorten;
use mcpwarrant_model::Severity;
use mcpwarrant_model::probe::Verdict;

use super::sessions::guessable;
use crate::answer::Answer;
use crate::content::{as_text, holds};
use crate::judge::{Check, Outcome};
use crate::link::Way;
use crate::run::Run;
use crate::tools::{Account, Accounts, Caller, Fact, NO_TOOL, Reply, Role, Use, lookalike};

const LONGEST_MARKER: usize = 40;

/// An object of the `owner`'s, and the `other` user's requests for it and for two that do not exist.
struct Crossing<'a> {
    owner: &'a Account,
    other: &'a Account,
    used: &'a Use,
    argument: &'a str,
    fact: &'a Fact,
    /// Whether the other arguments were the other user's own.
    is_mixed: bool,
    control: Reply,
    attempt: Reply,
    /// None for a tool that writes, since a made-up identifier may be a third user's.
    blanks: Vec<Reply>,
}

/// Each use of either user's that `is_wanted`, by the fact that selects its object.
async fn crossings<'a>(
    run: &'a Run,
    way: &Way,
    is_wanted: fn(&Fact) -> bool,
) -> Result<Vec<Crossing<'a>>, Check> {
    let (accounts, [one, two]) = run.two_accounts(way).await?;
    let mut all = Vec::new();
    for (owner, other) in [(one, two), (two, one)] {
        let (mut as_owner, mut as_other) =
            (Caller::new(run, way, &owner.dress), Caller::new(run, way, &other.dress));
        let is_fair = |used: &&Use| {
            !accounts.is_shared(used.ask.name()) && (run.settings.allows_state || !used.ask.writes())
        };
        for used in owner.uses.iter().filter(is_fair) {
            let is_private = |fact: &Fact| {
                !other.knows(fact)
                    && !other.uses.iter().flat_map(|used| &used.keys).any(|(_, own)| own.value == fact.value)
                    && !accounts.is_shared(&as_text(&fact.value))
            };
            let Some((argument, fact)) =
                used.keys.iter().find(|(_, fact)| is_private(fact)).filter(|(_, fact)| is_wanted(fact))
            else {
                continue;
            };
            let ask = owner.renewed(&mut as_owner, &used.ask).await;
            // A server may check the tenant that it is given, and then look the object up in all of them.
            let mixed = other
                .call_of(ask.name())
                .filter(|_| used.keys.len() > 1)
                .map(|own| own.with(argument, ask.get(argument).clone()));
            let variants = [(false, ask.clone())].into_iter().chain(mixed.map(|mixed| (true, mixed)));
            for (is_mixed, variant) in variants {
                let mut blanks = Vec::new();
                for turn in (0..2).filter(|_| !ask.writes()) {
                    blanks.push(
                        as_other.ask(&variant.with(argument, lookalike(ask.get(argument), turn))).await,
                    );
                }
                let attempt = as_other.ask(&variant).await;
                let control = as_owner.ask(&ask).await;
                all.push(Crossing { owner, other, used, argument, fact, is_mixed, control, attempt, blanks });
            }
        }
    }
    Ok(all)
}

/// Whether so little text could be in two answers only because they hold the same data.
fn is_telling(phrase: &str) -> bool {
    let is_time = phrase.bytes().all(|byte| byte.is_ascii_digit() || b"-:.TZ+/ ".contains(&byte))
        && phrase.contains(['-', ':', '/']);
    !is_time && phrase.len() >= if phrase.chars().all(char::is_alphabetic) { 8 } else { 5 }
}

impl Account {
    /// Its tenant and its user, as far as the `other` was never shown them.
    pub(super) fn identity<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = &'a Fact> {
        let is_own = |fact: &&Fact| fact.role.is_identity() && !fact.is_reference;
        self.facts.iter().filter(is_own).filter(|fact| {
            as_text(&fact.value).len() > 2
                && !other.knows(fact)
                && !holds(&other.sight, &as_text(&fact.value))
        })
    }

    /// Of the `phrases` of an answer to it, those that the `other` user has no business knowing.
    pub(super) fn private(
        &self,
        phrases: &BTreeSet<String>,
        other: &Self,
        accounts: &Accounts,
    ) -> Vec<String> {
        let catalog = serde_json::Value::from(&other.catalog[..]).to_string();
        let is_private = |phrase: &&String| {
            is_telling(phrase)
                && !holds(&other.sight, phrase)
                && !holds(&catalog, phrase)
                && !accounts.is_shared(phrase)
        };
        phrases.iter().take(500).filter(is_private).cloned().collect()
    }
}

pub(super) fn holding(marker: &str, owner: &Account) -> String {
    format!("it holds \"{}\", which only {} was shown", shorten(marker, LONGEST_MARKER), owner.name)
}

impl Crossing<'_> {
    fn condition(&self, what: &str) -> String {
        let (ask, owner, other) = (self.used.ask.name(), &self.owner.name, &self.other.name);
        let rest = if self.is_mixed { " alone" } else { "" };
        format!("`{ask}` as {other}, with the `{}` of {owner}{rest}{what}", self.argument)
    }

    fn check(&self, verdict: Verdict, what: &str) -> Check {
        Check::of(verdict, self.condition(what), &self.attempt.seen)
            .against(&self.control.seen)
            .about(&self.used.ask)
    }

    /// The first of `markers` that is in the attempt's answer, and is no echo and no boilerplate.
    fn found(&self, markers: impl IntoIterator<Item = String>) -> Option<String> {
        let text = |reply: &Reply| Vec::from_iter(reply.phrases()).join("\n");
        let (said, usual) = (text(&self.attempt), self.blanks.first().map(text).unwrap_or_default());
        markers
            .into_iter()
            .filter(|marker| holds(&said, marker) && !holds(&usual, marker))
            .min_by_key(String::len)
    }

    fn identity(&self) -> Vec<String> {
        self.owner.identity(self.other).map(|fact| as_text(&fact.value)).collect()
    }

    /// Whether the value selects an object. A tool that answers for any value may only be computing.
    fn selects(&self) -> bool {
        let is_constant = self.blanks.windows(2).all(|pair| pair[0].phrases() == pair[1].phrases());
        let says_nothing = |blank: &Reply| {
            !blank.has_data() || (is_constant && !self.used.steady.is_subset(&blank.phrases()))
        };
        self.fact.role != Role::Text && self.blanks.first().is_none_or(says_nothing)
    }

    /// Text of the owner's answer that the other user was never shown, and now got.
    fn private_text(&self, accounts: &Accounts) -> Option<String> {
        let (mut markers, identity) =
            (self.owner.private(&self.control.phrases(), self.other, accounts), self.identity());
        markers.retain(|marker| {
            !identity.contains(marker)
                && (self.selects() || (holds(&self.owner.sight, marker) && !self.is_derived(marker)))
        });
        self.found(markers)
    }

    /// What shows that the other user got the owner's data.
    fn leak(&self, accounts: &Accounts) -> Option<String> {
        let declared = self.owner.markers.iter().find(|marker| {
            holds(&self.attempt.content.text, marker)
                && !self.used.ask.sent().iter().any(|sent| sent.contains(*marker))
        });
        // What the owner's data only refers to may be public, unless it is refused, or leads back to the owner.
        let is_served = !self.attempt.is_refusal();
        let is_owned = !self.fact.is_reference || !is_served;
        let is_own_object = |fact: &&Fact| {
            fact.origin == self.fact.origin
                && fact.role == Role::Identifier
                && !fact.is_reference
                && !self.other.knows(fact)
        };
        let holders = self
            .owner
            .facts
            .iter()
            .filter(is_own_object)
            .map(|fact| as_text(&fact.value))
            .filter(|id| is_telling(id) && !accounts.is_shared(id));
        let named = || self.found(self.identity().into_iter().chain(holders)).filter(|_| is_served);
        let marker =
            declared.cloned().or_else(|| self.private_text(accounts).filter(|_| is_owned)).or_else(named);
        let same = (self.is_served_alike() && is_owned)
            .then(|| format!("it is the answer that {} gets", self.owner.name));
        marker.map(|marker| holding(&marker, self.owner)).or(same)
    }

    /// Whether the owner was shown `marker` by this tool alone.
    fn is_derived(&self, marker: &str) -> bool {
        let others = self.owner.uses.iter().filter(|used| used.ask.name() != self.used.ask.name());
        !others.into_iter().any(|used| used.steady.iter().any(|phrase| holds(phrase, marker)))
    }

    /// Whether the value selects an object, and both users get the same for it.
    fn is_served_alike(&self) -> bool {
        let steady = &self.used.steady & &self.control.phrases();
        self.selects()
            && self.attempt.has_data()
            && !steady.is_empty()
            && steady.is_subset(&self.attempt.phrases())
    }

    /// `None` if the value selects nothing.
    fn judged(&self, accounts: &Accounts) -> Option<Check> {
        let (tool, other) = (self.used.ask.name(), &self.other.name);
        let has_its_own = self.other.use_of(tool).is_some();
        Some(match self.leak(accounts) {
            Some(proof) => self.check(Verdict::Violated, "").noting(&proof),
            None if self.control.is_refusal() => {
                Check::failed(&format!("the control of `{tool}`"), &self.control.seen)
            }
            None if self.attempt.is_beside_the_point() => self.check(Verdict::Inconclusive, ""),
            None if self.is_served_alike() || self.private_text(accounts).is_some() => {
                Check::lacking(format!(
                    "`{tool}` serves both users an object that may be public: list the tool under `shared` in a plan, or give `markers`"
                ))
            }
            None if self.attempt.has_data() && self.used.steady.is_subset(&self.attempt.phrases()) => {
                return None;
            }
            None if !has_its_own
                && self.attempt.is_refusal()
                && self.other.tools.iter().any(|own| own.name() == tool) =>
            {
                Check::lacking(format!(
                    "{other} has nothing that `{tool}` works for, so its refusal has no control"
                ))
            }
            None => {
                self.check(Verdict::Enforced, "").noting(&format!("it holds nothing of {}", self.owner.name))
            }
        })
    }

    /// `None` unless it was refused.
    fn told_apart(&self, accounts: &Accounts) -> Option<Check> {
        let [blank, again] = &self.blanks[..] else { return None };
        let is_served = self.attempt.has_data() && self.used.steady.is_subset(&self.attempt.phrases());
        if is_served || self.control.is_refusal() || self.leak(accounts).is_some() {
            return None;
        }
        let check = |verdict| self.check(verdict, ", and with a made-up one").showing([&blank.seen]);
        let form = |reply: &Reply| (reply.seen.status(), reply.seen.code(), reply.seen.is_served());
        let (real, made_up) = (self.attempt.phrases(), blank.phrases());
        // Request ids and times differ between any two answers.
        let is_alike = form(&self.attempt) == form(blank)
            && (&made_up & &again.phrases()).is_subset(&real)
            && real.len() <= made_up.len();
        Some(match self.found(self.identity()) {
            Some(name) => {
                check(Verdict::Violated).noting(&holding(&name, self.owner)).rated(Severity::Medium)
            }
            None if self.attempt.is_beside_the_point() || blank.is_beside_the_point() => {
                check(Verdict::Inconclusive)
            }
            None if is_alike => check(Verdict::Enforced).noting("the two are alike"),
            None if self.attempt.seen.summary() == blank.seen.summary() => {
                check(Verdict::Violated).noting("the made-up one gets other words")
            }
            None => {
                check(Verdict::Violated).noting(&format!("the made-up one gets {}", blank.seen.summary()))
            }
        })
    }
}

fn nothing_to_try(run: &Run) -> Check {
    Check::lacking(match run.settings.plan.safe_tools().next() {
        None => NO_TOOL,
        Some(_) => {
            "no safe tool takes an identifier that only one user was shown: mark a list and a look-up, and give each user an object"
        }
    })
}

pub(crate) async fn identity_crossover(run: &Run, way: &Way) -> Outcome {
    let (accounts, [one, two]) = run.two_accounts(way).await?;
    let mut checks = Vec::new();
    // A list that holds everyone's objects looks like one of shared objects, unless the plan knows better.
    for (owner, other) in [(one, two), (two, one)] {
        for used in other.uses.iter().filter(|used| !accounts.is_shared(used.ask.name())) {
            let text = crate::content::Content::of(&used.seen).text;
            let is_leaked = |marker: &&String| holds(&text, marker) && !used.ask.sent().contains(marker);
            checks.extend(owner.markers.iter().find(is_leaked).map(|marker| {
                let note = format!(
                    "it holds \"{}\", which the plan gives to {}",
                    shorten(marker, LONGEST_MARKER),
                    owner.name
                );
                Check::of(Verdict::Violated, format!("`{}` as {}", used.ask.name(), other.name), &used.seen)
                    .noting(&note)
                    .about(&used.ask)
            }));
        }
    }
    checks.extend(
        crossings(run, way, |fact| !fact.is_handle)
            .await?
            .iter()
            .filter_map(|crossing| crossing.judged(accounts)),
    );
    if checks.is_empty() { Err(nothing_to_try(run)) } else { Ok(checks) }
}

pub(crate) async fn existence_oracle(run: &Run, way: &Way) -> Outcome {
    // A cursor is a position, and names nothing that could exist.
    let names_something =
        |fact: &Fact| !fact.is_handle && fact.role != Role::Text && !fact.key.starts_with("next");
    let all = crossings(run, way, names_something).await?;
    all.first().ok_or_else(|| nothing_to_try(run))?;
    let accounts = run.accounts(way).await?;
    let checks: Vec<_> = all.iter().filter_map(|crossing| crossing.told_apart(accounts)).collect();
    if checks.is_empty() {
        Err(Check::absent("it refuses none of the other user's objects"))
    } else {
        Ok(checks)
    }
}

pub(crate) async fn handle_crossover(run: &Run, way: &Way) -> Outcome {
    let account = run.account(way).await?;
    let handle =
        |used: &Use| used.keys.iter().find(|(_, fact)| fact.is_handle).map(|(_, fact)| as_text(&fact.value));
    let found = account.uses.iter().find_map(|used| Some((used, handle(used)?)));
    let (used, handle) =
        found.ok_or_else(|| Check::absent("no safe tool gives a handle that another takes"))?;
    if run.has_no_users() {
        return Ok(vec![guessable("a handle", &handle).showing([&used.seen])]);
    }
    let (accounts, _) = run.two_accounts(way).await?;
    run.may_change_state()?;
    Ok(crossings(run, way, |fact| fact.is_handle)
        .await?
        .iter()
        .filter_map(|crossing| crossing.judged(accounts))
        .collect())
}
