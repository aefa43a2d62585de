//! Learns how each safe tool is called, by giving it what the same user's other answers held.

use std::rc::Rc;

use serde_json::Value;

use super::arguments::{Role, examples, fitted, is_fetchable, lookalike, sample};
use super::facts::{Fact, facts};
use super::{Account, Ask, Caller, Reply, Tool, Use};
use crate::content::{as_text, holds};
use crate::run::Run;

/// A project leads to its issues, and an issue to its comments.
pub(super) const ROUNDS: usize = 5;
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
        for (uri, fact) in self.readable(round, other) {
            self.attempt(run, caller, Ask::read(&uri), vec![("uri".to_owned(), fact)]).await;
        }
        for tool in self.tools.clone() {
            let Some((base, mut needed)) = base_call(run, &tool, self.is_first) else { continue };
            needed.sort_by_key(|argument| base.role(argument));
            if needed.is_empty() && round == 0 {
                let given = tool.given.keys().filter(|name| selects(&base, name)).map(|name| {
                    // What a plan gives for a `city` may well be public, but not what it gives for an `id`.
                    let make = if Role::of_name(name).is_some() { Fact::given } else { Fact::example };
                    (name.clone(), make(base.role(name), name, base.get(name).clone()))
                });
                self.attempt(run, caller, base.clone(), given.collect()).await;
            }
            // Any of its identifiers may be the one that the others belong to.
            for (index, first) in needed.iter().enumerate().take(MOST_OBJECTS).filter(|_| round > 0) {
                let is_settled = self
                    .use_of(tool.name())
                    .is_some_and(|used| used.keys.first().is_some_and(|(name, _)| name != first));
                if !is_settled && (index == 0 || base.role(first) == Role::Identifier) {
                    let rest: Vec<_> = needed.iter().filter(|name| *name != first).cloned().collect();
                    self.vary(run, caller, &base, first, &rest, other).await;
                }
            }
            // It may be a search, and the only way to list.
            if round == ROUNDS - 2
                && !needed.is_empty()
                && !base.writes()
                && self.use_of(tool.name()).is_none()
            {
                self.attempt(run, caller, base.clone(), Vec::new()).await;
            }
            if let Some(ask) =
                self.use_of(tool.name()).filter(|_| round > 0 && !base.writes()).map(|used| used.ask.clone())
            {
                let is_open =
                    |name: &&String| !ask.arguments.contains_key(*name) && ask.role(name).is_learned();
                for name in tool.properties().map(|(name, _)| name).filter(is_open).take(MOST_TRIES) {
                    self.vary(run, caller, &ask, name, &[], other).await;
                }
            }
        }
    }

    /// Some of its resources: first those that are listed, and at last those that a template and a fact make.
    fn readable(&self, round: usize, other: Option<&Self>) -> Vec<(String, Fact)> {
        let mut uris: Vec<_> = self.resources.iter().filter(|uri| round == 1 && !is_fetchable(uri)).collect();
        uris.sort_by_key(|uri| other.is_some_and(|other| other.resources.contains(uri)));
        let listed = uris
            .into_iter()
            .take(MOST_OBJECTS)
            .map(|uri| (uri.clone(), Fact::given(Role::Identifier, "uri", (**uri).into())));
        let templates = self
            .templates
            .iter()
            .filter(|template| round == ROUNDS - 1 && !is_fetchable(template))
            .take(MOST_TRIES);
        let filled = templates.filter_map(|template| {
            let (start, (variable, end)) =
                template.split_once('{').and_then(|(start, rest)| Some((start, rest.split_once('}')?)))?;
            let facts = self.ranked(
                &format!("read {start}"),
                variable,
                Role::of_name(variable).unwrap_or(Role::Identifier),
                other,
            );
            let own = facts
                .into_iter()
                .take(MOST_OBJECTS)
                .filter(move |_| start.contains(':') && !end.contains('{'));
            Some(own.map(move |(_, fact)| (format!("{start}{}{end}", as_text(&fact.value)), fact.clone())))
        });
        listed.chain(filled.flatten()).collect()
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
        let wanted = if base.writes() || !base.role(argument).names_an_object() { 1 } else { MOST_OBJECTS };
        let mut failed: Vec<Fact> = Vec::new();
        for fact in self.candidates(tool, argument, other) {
            let is_kin = |known: &Fact| known.key == fact.key && known.origin.0 == fact.origin.0;
            let found: Vec<_> = self.uses.iter().filter(is_its_use).map(|used| &used.keys[0].1).collect();
            let patience = if fact.role == Role::Text { MOST_TRIES } else { 2 };
            if found.len() >= wanted || failed.len() >= MOST_TRIES {
                break;
            } else if !found.into_iter().all(is_kin)
                || failed.iter().filter(|known| is_kin(known)).count() >= patience
            {
                continue;
            }
            let mut keys = vec![(argument.to_owned(), fact.clone())];
            for name in rest {
                // An issue's number belongs to the repository that was asked for, or that stands beside it.
                let mut asked = self.uses.get(fact.origin.0).into_iter().flat_map(|used| &used.keys);
                let mut fitting = self.candidates(tool, name, other);
                fitting.retain(|known| keys.iter().all(|(_, taken)| taken.value != known.value));
                fitting.sort_by_key(|known| known.origin != fact.origin);
                keys.extend(
                    asked
                        .find(|(known, _)| known == name)
                        .cloned()
                        .or(fitting.into_iter().next().map(|known| (name.clone(), known))),
                );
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
    fn ranked(&self, taker: &str, argument: &str, role: Role, other: Option<&Self>) -> Vec<(u8, &Fact)> {
        let mut all: Vec<_> =
            self.facts.iter().filter_map(|fact| Some((fact.fit(taker, argument, role)?, fact))).collect();
        all.sort_by_key(|(fit, _)| std::cmp::Reverse(*fit));
        all.truncate(200);
        all.sort_by_cached_key(|(fit, fact)| {
            (std::cmp::Reverse(*fit), other.is_some_and(|other| other.knows(fact)))
        });
        all
    }

    fn candidates(&self, tool: &Tool, argument: &str, other: Option<&Self>) -> Vec<Fact> {
        let (schema, role, is_required) =
            (&tool.schema()["properties"][argument], tool.role(argument), tool.requires(argument));
        let mut all = self.ranked(tool.name(), argument, role, other);
        all.retain(|(fit, fact)| match is_required {
            _ if fitted(&fact.value, schema).is_none() => false,
            true => self.uses.get(fact.origin.0).is_none_or(|used| used.ask.name() != tool.name()),
            // An optional argument may be anything, so only a fact of its very kind is tried.
            false => *fit >= 4 || role != Role::Identifier,
        });
        let (good, poor) = all.split_at(all.partition_point(|(fit, _)| *fit >= 2));
        let examples =
            examples(schema).filter(|_| is_required).map(|value| Fact::example(role, argument, value));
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
            ask.role(name) != Role::Tenant && !ask.writes() && !fact.is_handle && !tool_gives(&ask, name)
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
            Role::Setting => ask.with_exactly(name, sample(schema)?),
            role => {
                needed.push(name.clone());
                let blank = match role {
                    Role::Text => "a".into(),
                    Role::Path => ".".into(),
                    _ if fitted(&"a".into(), schema).is_none() => lookalike(&1.into(), 0),
                    _ => sample(schema).filter(Value::is_string).unwrap_or(crate::vault::MADE_UP.into()),
                };
                ask.with(name, blank)
            }
        };
    }
    Some((ask, needed))
}
