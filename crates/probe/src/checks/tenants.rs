//! Tries one user's identifiers as the other user. The answer is judged by its content, not by its status.

use std::collections::BTreeSet;

use mcpwarrant_document::text::shorten;
use mcpwarrant_model::Severity;
use mcpwarrant_model::probe::Verdict;

use super::sessions::guessable;
use super::unless_empty;
use crate::answer::Answer;
use crate::content::{as_text, holds};
use crate::context::Context;
use crate::judge::{Check, ProbeResult};
use crate::tools::{Account, Accounts, Fact, NO_TOOL, Reply, Role, WorkingCall, lookalike};

const MAX_QUOTE_LENGTH: usize = 40;

/// The `other` user's request for an object of the `owner`, with requests for two objects that do not exist.
struct CrossUserAttempt<'a> {
    owner: &'a Account,
    other: &'a Account,
    working: &'a WorkingCall,
    argument: &'a str,
    fact: &'a Fact,
    /// Whether the other arguments were the other user's own.
    is_mixed: bool,
    control: Reply,
    attempt: Reply,
    /// The replies for made-up identifiers. A tool that writes gets none, because one might name a third user's object.
    blanks: Vec<Reply>,
}

/// Tries each user's working calls as the other user. `is_wanted` filters them by the fact that selects the object.
async fn cross_user_attempts<'a>(
    cx: Context<'a>,
    is_wanted: fn(&Fact) -> bool,
) -> Result<Vec<CrossUserAttempt<'a>>, Check> {
    let (accounts, [one, two]) = cx.two_accounts().await?;
    let mut all = Vec::new();
    for (owner, other) in [(one, two), (two, one)] {
        let (mut as_owner, mut as_other) = (cx.caller(&owner.defaults), cx.caller(&other.defaults));
        let is_fair = |working: &&WorkingCall| {
            !accounts.is_shared(working.call.name()) && (cx.settings.allows_state || !working.call.writes())
        };
        for working in owner.working_calls.iter().filter(is_fair) {
            let is_private = |fact: &Fact| {
                !other.knows(fact)
                    && !other
                        .working_calls
                        .iter()
                        .flat_map(|working| &working.keys)
                        .any(|(_, own)| own.value == fact.value)
                    && !accounts.is_shared(&as_text(&fact.value))
            };
            let Some((argument, fact)) =
                working.keys.iter().find(|(_, fact)| is_private(fact)).filter(|(_, fact)| is_wanted(fact))
            else {
                continue;
            };
            let call = owner.renewed(&mut as_owner, &working.call).await;
            // A server may check the tenant that it is given, and then look the object up in all of them.
            let mixed = other
                .call_of(call.name())
                .filter(|_| working.keys.len() > 1)
                .map(|own| own.with(argument, call.get(argument).clone()));
            let attempts = [(false, call.clone())].into_iter().chain(mixed.map(|mixed| (true, mixed)));
            for (is_mixed, altered) in attempts {
                let mut blanks = Vec::new();
                for turn in (0..2).filter(|_| !call.writes()) {
                    blanks.push(
                        as_other.send(&altered.with(argument, lookalike(call.get(argument), turn))).await,
                    );
                }
                let attempt = as_other.send(&altered).await;
                let control = as_owner.send(&call).await;
                all.push(CrossUserAttempt {
                    owner,
                    other,
                    working,
                    argument,
                    fact,
                    is_mixed,
                    control,
                    attempt,
                    blanks,
                });
            }
        }
    }
    Ok(all)
}

/// Whether a phrase is distinctive enough that two answers would share it only if they held the same data.
fn is_distinctive(phrase: &str) -> bool {
    let is_time = phrase.bytes().all(|byte| byte.is_ascii_digit() || b"-:.TZ+/ ".contains(&byte))
        && phrase.contains(['-', ':', '/']);
    !is_time && phrase.len() >= if phrase.chars().all(char::is_alphabetic) { 8 } else { 5 }
}

impl Account {
    /// Returns the account's tenant and user names that the `other` user was never shown.
    pub(super) fn identity<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = &'a Fact> {
        let is_own = |fact: &&Fact| fact.role.is_identity() && !fact.is_reference;
        self.facts.iter().filter(is_own).filter(|fact| {
            as_text(&fact.value).len() > 2
                && !other.knows(fact)
                && !holds(&other.shown_text, &as_text(&fact.value))
        })
    }

    /// Returns those of the `phrases` that the `other` user should not know.
    pub(super) fn private(
        &self,
        phrases: &BTreeSet<String>,
        other: &Self,
        accounts: &Accounts,
    ) -> Vec<String> {
        let catalog = serde_json::Value::from(&other.catalog[..]).to_string();
        let is_private = |phrase: &&String| {
            is_distinctive(phrase)
                && !holds(&other.shown_text, phrase)
                && !holds(&catalog, phrase)
                && !accounts.is_shared(phrase)
        };
        phrases.iter().take(500).filter(is_private).cloned().collect()
    }
}

pub(super) fn leak_note(marker: &str, owner: &Account) -> String {
    format!("it holds \"{}\", which only {} was shown", shorten(marker, MAX_QUOTE_LENGTH), owner.name)
}

impl CrossUserAttempt<'_> {
    fn condition(&self, what: &str) -> String {
        let (call, owner, other) = (self.working.call.name(), &self.owner.name, &self.other.name);
        let rest = if self.is_mixed { " alone" } else { "" };
        format!("`{call}` as {other}, with the `{}` of {owner}{rest}{what}", self.argument)
    }

    fn check(&self, verdict: Verdict, what: &str) -> Check {
        Check::of(verdict, self.condition(what), &self.attempt.exchange)
            .against(&self.control.exchange)
            .about(self.working.call.tool_name())
    }

    /// Returns the shortest of `markers` that is in the attempt's answer, and is neither an echo nor boilerplate.
    fn found(&self, markers: impl IntoIterator<Item = String>) -> Option<String> {
        let text = |reply: &Reply| Vec::from_iter(reply.phrases()).join("\n");
        let (said, usual) = (text(&self.attempt), self.blanks.first().map(text).unwrap_or_default());
        let leaked = markers.into_iter().filter(|marker| holds(&said, marker) && !holds(&usual, marker));
        leaked.min_by_key(String::len)
    }

    fn identity(&self) -> Vec<String> {
        self.owner.identity(self.other).map(|fact| as_text(&fact.value)).collect()
    }

    /// Whether the value selects an object. A tool that answers for any value may only be computing.
    fn selects(&self) -> bool {
        let is_constant = self.blanks.windows(2).all(|pair| pair[0].phrases() == pair[1].phrases());
        let says_nothing = |blank: &Reply| {
            !blank.has_data() || (is_constant && !self.working.stable.is_subset(&blank.phrases()))
        };
        self.fact.role != Role::Text && self.blanks.first().is_none_or(says_nothing)
    }

    /// Finds text from the owner's answer that the other user was never shown before, and has now received.
    fn private_text(&self, accounts: &Accounts) -> Option<String> {
        let (mut markers, identity) =
            (self.owner.private(&self.control.phrases(), self.other, accounts), self.identity());
        markers.retain(|marker| {
            !identity.contains(marker)
                && (self.selects() || (holds(&self.owner.shown_text, marker) && !self.is_derived(marker)))
        });
        self.found(markers)
    }

    /// Describes the proof that the other user got the owner's data, if there is any.
    fn leak(&self, accounts: &Accounts) -> Option<String> {
        let declared = self.owner.markers.iter().find(|marker| {
            holds(&self.attempt.content.text, marker)
                && !self.working.call.sent().iter().any(|sent| sent.contains(*marker))
        });
        // An object that the owner's data only refers to may be public. It counts if it is refused, or names the owner.
        let is_served = !self.attempt.is_refusal();
        let is_owned = !self.fact.is_reference || !is_served;
        let is_own_object = |fact: &&Fact| {
            fact.origin == self.fact.origin
                && fact.role == Role::Identifier
                && !fact.is_reference
                && !self.other.knows(fact)
        };
        let own_ids = self.owner.facts.iter().filter(is_own_object).map(|fact| as_text(&fact.value));
        let holders = own_ids.filter(|id| is_distinctive(id) && !accounts.is_shared(id));
        let named = || self.found(self.identity().into_iter().chain(holders)).filter(|_| is_served);
        let marker =
            declared.cloned().or_else(|| self.private_text(accounts).filter(|_| is_owned)).or_else(named);
        let same = (self.is_served_alike() && is_owned)
            .then(|| format!("it is the answer that {} gets", self.owner.name));
        marker.map(|marker| leak_note(&marker, self.owner)).or(same)
    }

    /// Whether the owner was shown `marker` by this tool alone.
    fn is_derived(&self, marker: &str) -> bool {
        let others =
            self.owner.working_calls.iter().filter(|working| working.call.name() != self.working.call.name());
        !others.into_iter().any(|working| working.stable.iter().any(|phrase| holds(phrase, marker)))
    }

    /// Whether the value selects an object, and both users get the same for it.
    fn is_served_alike(&self) -> bool {
        let stable = &self.working.stable & &self.control.phrases();
        self.selects()
            && self.attempt.has_data()
            && !stable.is_empty()
            && stable.is_subset(&self.attempt.phrases())
    }

    /// Judges whether data leaked. Returns `None` if the value selects no object.
    fn judge_leak(&self, accounts: &Accounts) -> Option<Check> {
        let (tool, other) = (self.working.call.name(), &self.other.name);
        let has_its_own = self.other.working_call(tool).is_some();
        Some(match self.leak(accounts) {
            Some(proof) => self.check(Verdict::Violated, "").noting(&proof),
            None if self.control.is_refusal() => {
                Check::failed(&format!("the control of `{tool}`"), &self.control.exchange)
            }
            None if self.attempt.is_inconclusive() => self.check(Verdict::Inconclusive, ""),
            None if self.is_served_alike() || self.private_text(accounts).is_some() => {
                Check::not_tested(format!(
                    "`{tool}` serves both users an object that may be public: list the tool under `shared` in a plan, or give `markers`"
                ))
            }
            None if self.attempt.has_data() && self.working.stable.is_subset(&self.attempt.phrases()) => {
                return None;
            }
            None if !has_its_own
                && self.attempt.is_refusal()
                && self.other.tools.iter().any(|own| own.name() == tool) =>
            {
                Check::not_tested(format!(
                    "no call of `{tool}` works for {other}, so the refusal proves nothing"
                ))
            }
            None => {
                self.check(Verdict::Enforced, "").noting(&format!("it holds nothing of {}", self.owner.name))
            }
        })
    }

    /// Judges whether the refusal reveals that the object exists. Returns `None` if the attempt was not refused.
    fn judge_existence(&self, accounts: &Accounts) -> Option<Check> {
        let [blank, again] = &self.blanks[..] else { return None };
        let is_served = self.attempt.has_data() && self.working.stable.is_subset(&self.attempt.phrases());
        if is_served || self.control.is_refusal() || self.leak(accounts).is_some() {
            return None;
        }
        let check = |verdict| self.check(verdict, ", and with a made-up one").showing([&blank.exchange]);
        let form =
            |reply: &Reply| (reply.exchange.status(), reply.exchange.code(), reply.exchange.is_served());
        let (real, made_up) = (self.attempt.phrases(), blank.phrases());
        // Request ids and times differ between any two answers.
        let is_alike = form(&self.attempt) == form(blank)
            && (&made_up & &again.phrases()).is_subset(&real)
            && real.len() <= made_up.len();
        Some(match self.found(self.identity()) {
            Some(name) => {
                check(Verdict::Violated).noting(&leak_note(&name, self.owner)).rated(Severity::Medium)
            }
            None if self.attempt.is_inconclusive() || blank.is_inconclusive() => check(Verdict::Inconclusive),
            None if is_alike => check(Verdict::Enforced).noting("both get the same refusal"),
            None if self.attempt.exchange.summary() == blank.exchange.summary() => {
                check(Verdict::Violated).noting("the made-up one gets other words")
            }
            None => {
                check(Verdict::Violated).noting(&format!("the made-up one gets {}", blank.exchange.summary()))
            }
        })
    }
}

fn nothing_to_try(cx: Context<'_>) -> Check {
    Check::not_tested(match cx.settings.plan.safe_tools().next() {
        None => NO_TOOL,
        Some(_) => {
            "no safe tool takes an identifier that only one user was shown: mark a list and a look-up, and give each user an object"
        }
    })
}

pub(crate) async fn identity_crossover(cx: Context<'_>) -> ProbeResult {
    let (accounts, [one, two]) = cx.two_accounts().await?;
    let mut checks = Vec::new();
    // A list that holds everyone's objects looks like one of shared objects, unless the plan knows better.
    for (owner, other) in [(one, two), (two, one)] {
        for working in other.working_calls.iter().filter(|working| !accounts.is_shared(working.call.name())) {
            let text = crate::content::Content::of(&working.exchange).text;
            let is_leaked = |marker: &&String| holds(&text, marker) && !working.call.sent().contains(marker);
            checks.extend(owner.markers.iter().find(is_leaked).map(|marker| {
                let marker = shorten(marker, MAX_QUOTE_LENGTH);
                let note = format!("it holds \"{marker}\", which the plan gives to {}", owner.name);
                Check::of(
                    Verdict::Violated,
                    format!("`{}` as {}", working.call.name(), other.name),
                    &working.exchange,
                )
                .noting(&note)
                .about(working.call.tool_name())
            }));
        }
    }
    let all = cross_user_attempts(cx, |fact| !fact.is_handle).await?;
    checks.extend(all.iter().filter_map(|attempt| attempt.judge_leak(accounts)));
    unless_empty(checks, nothing_to_try(cx))
}

pub(crate) async fn existence_oracle(cx: Context<'_>) -> ProbeResult {
    // A cursor is a position, and names nothing that could exist.
    let names_something =
        |fact: &Fact| !fact.is_handle && fact.role != Role::Text && !fact.key.starts_with("next");
    let all = cross_user_attempts(cx, names_something).await?;
    all.first().ok_or_else(|| nothing_to_try(cx))?;
    let accounts = cx.accounts().await?;
    let checks: Vec<_> = all.iter().filter_map(|attempt| attempt.judge_existence(accounts)).collect();
    unless_empty(checks, Check::not_applicable("the server refuses none of the other user's objects"))
}

pub(crate) async fn handle_crossover(cx: Context<'_>) -> ProbeResult {
    let account = cx.account().await?;
    let handle = |working: &WorkingCall| {
        working.keys.iter().find(|(_, fact)| fact.is_handle).map(|(_, fact)| as_text(&fact.value))
    };
    let found = account.working_calls.iter().find_map(|working| Some((working, handle(working)?)));
    let (working, handle) =
        found.ok_or_else(|| Check::not_applicable("no safe tool gives a handle that another takes"))?;
    if cx.has_no_users() {
        return Ok(vec![guessable("a handle", &handle).showing([&working.exchange])]);
    }
    let (accounts, _) = cx.two_accounts().await?;
    cx.may_change_state()?;
    let all = cross_user_attempts(cx, |fact| fact.is_handle).await?;
    Ok(all.iter().filter_map(|attempt| attempt.judge_leak(accounts)).collect())
}
