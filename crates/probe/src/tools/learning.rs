//! Learns how each safe tool is called, by giving it what the same user's other answers held.

use std::rc::Rc;

use serde_json::Value;

use super::arguments::{Role, examples, fitted, lookalike, sample};
use super::facts::{Fact, facts};
use super::{Account, Ask, Caller, Reply, Tool, Use};
use crate::content::{as_text, holds};
use crate::run::Run;

/// A project leads to its issues, and an issue to its comments.
pub(super) const ROUNDS: usize = 4;
/// For each tool. One of a user's objects may happen to be public.
const MOST_OBJECTS: usize = 3;
const MOST_TRIES: usize = 6;

impl Account {
    pub(super) async fn explore(
        &mut self,
        run: &Run,
        caller: &mut Caller<'_>,
        round: usize,
        other: Option<&Self>,
    ) {
        if round == 1 {
            let mut uris = self.resources.clone();
            uris.sort_by_key(|uri| other.is_some_and(|other| other.resources.contains(uri)));
            for uri in uris.iter().take(MOST_OBJECTS) {
                self.attempt(
                    run,
                    caller,
                    Ask::read(uri),
                    vec![("uri".to_owned(), Fact::given(Role::Identifier, "uri", (**uri).into()))],
                )
                .await;
            }
        }
        for tool in self.tools.clone() {
            let Some((base, mut needed)) = base_call(run, &tool, self.is_first) else { continue };
            needed.sort_by_key(|argument| base.role(argument));
            let works = self.uses.iter().any(|used| used.ask.name() == tool.name());
            match needed.split_first() {
                None if round == 0 => {
                    // What a plan gives may be the user's own object, or anyone's.
                    let given = tool.given.keys().filter(|name| selects(&base, name)).map(|name| {
                        (name.clone(), Fact::example(base.role(name), name, base.get(name).clone()))
                    });
                    self.attempt(run, caller, base.clone(), given.collect()).await;
                }
                Some((first, rest)) if round > 0 => self.vary(run, caller, &base, first, rest, other).await,
                _ => {}
            }
            // It may be a search, and the only way to list.
            if round == ROUNDS - 2
                && !needed.is_empty()
                && self.uses.iter().all(|used| used.ask.name() != tool.name())
            {
                self.attempt(run, caller, base.clone(), Vec::new()).await;
            }
            let working =
                self.call_of(tool.name()).filter(|_| works && round == ROUNDS - 1 && !base.writes()).cloned();
            if let Some(ask) = working {
                let is_open =
                    |name: &&String| !ask.arguments.contains_key(*name) && ask.role(name).is_learned();
                for name in tool.properties().map(|(name, _)| name).filter(is_open).take(MOST_TRIES) {
                    self.vary(run, caller, &ask, name, &[], other).await;
                }
            }
        }
    }

    /// Tries facts for `argument`, with the best fact for each of the `rest`.
    async fn vary(
        &mut self,
        run: &Run,
        caller: &mut Caller<'_>,
        base: &Ask,
        argument: &str,
        rest: &[String],
        other: Option<&Self>,
    ) {
        let Some(tool) = base.tool.as_deref() else { return };
        let is_its_use = |used: &&Use| {
            used.ask.name() == tool.name() && used.keys.first().is_some_and(|(name, _)| name == argument)
        };
        let wanted = if base.writes() || base.role(argument) >= Role::Text { 1 } else { MOST_OBJECTS };
        // An optional argument may be anything, so only a fact of its very kind is tried.
        let least = if tool.requires(argument) || base.role(argument) > Role::Identifier { 0 } else { 4 };
        let mut candidates = self.candidates(tool, argument, other);
        candidates.retain(|fact| fact.fit(tool, argument) >= Some(least));
        let mut failed: Vec<Fact> = Vec::new();
        for fact in candidates {
            let is_kin = |known: &Fact| known.key == fact.key && known.origin.0 == fact.origin.0;
            let found: Vec<_> = self.uses.iter().filter(is_its_use).map(|used| &used.keys[0].1).collect();
            if found.len() >= wanted || failed.len() >= MOST_TRIES {
                break;
            } else if !found.into_iter().all(is_kin)
                || failed.iter().filter(|known| is_kin(known)).count() >= 2
            {
                continue;
            }
            let mut keys = vec![(argument.to_owned(), fact.clone())];
            for name in rest {
                let mut fitting = self.candidates(tool, name, other);
                fitting.retain(|known| known.value != fact.value);
                fitting.sort_by_key(|known| known.origin != fact.origin);
                keys.extend(fitting.into_iter().next().map(|known| (name.clone(), known)));
            }
            let fill = |ask: Ask, (name, fact): &(String, Fact)| {
                fitted(&fact.value, &tool.schema()["properties"][name])
                    .map_or(ask.clone(), |value| ask.with(name, value))
            };
            if !self.attempt(run, caller, keys.iter().fold(base.clone(), fill), keys).await {
                failed.push(fact);
            }
        }
    }

    /// The best first, and of those the ones that the `other` user was not shown.
    fn candidates(&self, tool: &Tool, argument: &str, other: Option<&Self>) -> Vec<Fact> {
        let schema = &tool.schema()["properties"][argument];
        let is_of_others = |fact: &&Fact| {
            self.uses
                .get(fact.origin.0)
                .is_none_or(|used| used.ask.name() != tool.name() || !tool.requires(argument))
        };
        let mut all: Vec<_> = self
            .facts
            .iter()
            .filter(is_of_others)
            .filter(|fact| fitted(&fact.value, schema).is_some())
            .filter_map(|fact| Some((fact.fit(tool, argument)?, fact)))
            .collect();
        all.sort_by_key(|(fit, _)| std::cmp::Reverse(*fit));
        all.truncate(200);
        all.sort_by_cached_key(|(fit, fact)| {
            (std::cmp::Reverse(*fit), other.is_some_and(|other| other.knows(fact)))
        });
        let (good, poor) = all.split_at(all.partition_point(|(fit, _)| *fit >= 2));
        let examples = examples(schema)
            .filter(|_| tool.requires(argument))
            .map(|value| Fact::example(Role::of(tool, argument), argument, value));
        let facts = |ranked: &[(u8, &Fact)]| Vec::from_iter(ranked.iter().map(|(_, fact)| (*fact).clone()));
        [facts(good), examples.collect(), facts(poor)].concat()
    }

    /// Tells whether it works. Nothing is tried twice.
    async fn attempt(
        &mut self,
        run: &Run,
        caller: &mut Caller<'_>,
        ask: Ask,
        keys: Vec<(String, Fact)>,
    ) -> bool {
        let identity = (ask.name().to_owned(), Value::from(ask.arguments.clone()));
        if self.tried.contains(&identity) {
            return self
                .uses
                .iter()
                .any(|used| used.ask.name() == ask.name() && used.ask.arguments == ask.arguments);
        }
        self.tried.push(identity);
        let first = caller.ask(&ask).await;
        if first.is_refusal() || (!keys.is_empty() && !first.has_data()) {
            let is_first = ask.tool.is_some() && self.guesses.iter().all(|known| known.name() != ask.name());
            self.guesses.extend(is_first.then_some(ask));
            return false;
        }
        let second = caller.ask(&ask).await;
        let steady = &first.phrases() & &second.phrases();
        // A refusal in words that we do not know is the same for a value that names nothing.
        if let Some((name, _)) = keys.first().filter(|(name, fact)| {
            ask.role(name) == Role::Identifier && !ask.writes() && !fact.is_handle && !tool_gives(&ask, name)
        }) {
            let blank = caller.ask(&ask.with(name, lookalike(ask.get(name), 0))).await;
            if !blank.is_refusal() && steady.is_subset(&blank.phrases()) {
                return false;
            }
        }
        // A search for our own words may bring the other's objects.
        if keys.iter().all(|(_, fact)| fact.role != Role::Text) {
            self.take_in(run, &ask, &first, &second);
        }
        self.uses.push(Use { steady, seen: first.seen, ask, keys });
        true
    }

    fn take_in(&mut self, run: &Run, ask: &Ask, first: &Reply, second: &Reply) {
        self.sight += &first.content.text;
        for mut fact in facts(&first.content, ask, self.uses.len()) {
            let text = as_text(&fact.value);
            fact.is_handle = fact.role == Role::Identifier && !holds(&second.content.text, &text);
            if fact.is_handle {
                run.vault.keep_if_room("HANDLE", &text);
            }
            self.facts.push(fact);
        }
    }
}

fn tool_gives(ask: &Ask, argument: &str) -> bool {
    ask.tool.iter().any(|tool| tool.given.contains_key(argument))
}

fn selects(ask: &Ask, argument: &str) -> bool {
    ask.role(argument).is_learned() && ask.role(argument) != Role::Text
}

/// A call with values that mean nothing, and the arguments that need better ones. `None` if we may not make one up.
fn base_call(run: &Run, tool: &Rc<Tool>, is_first: bool) -> Option<(Ask, Vec<String>)> {
    let (mut ask, mut needed) = (Ask { tool: Some(tool.clone()), arguments: tool.given.clone() }, Vec::new());
    let others: Vec<_> = tool.given.keys().filter(|name| !is_first && selects(&ask, name)).collect();
    ask.arguments.retain(|name, _| !others.contains(&name));
    let is_open =
        |name: &String| tool.requires(name) && (!tool.given.contains_key(name) || others.contains(&name));
    for (name, schema) in tool.properties().filter(|(name, _)| is_open(name)) {
        ask = match ask.role(name) {
            Role::Untouchable => return None,
            Role::Url => ask.with(name, run.settings.observer.as_ref()?.page()),
            Role::Setting => ask.with_exactly(name, sample(schema)),
            role => {
                needed.push(name.clone());
                let blank = match role {
                    Role::Text => "a".into(),
                    Role::Path => ".".into(),
                    _ if fitted(&"a".into(), schema).is_none() => lookalike(&1.into(), 0),
                    _ => {
                        Some(sample(schema)).filter(Value::is_string).unwrap_or(crate::vault::MADE_UP.into())
                    }
                };
                ask.with(name, blank)
            }
        };
    }
    Some((ask, needed))
}
