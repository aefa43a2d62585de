//! Learns how to call each safe tool, by passing it values from the same user's earlier answers.

use std::rc::Rc;

use serde_json::Value;

use super::arguments::{Role, examples, fitted, is_fetchable, lookalike, sample};
use super::facts::{Fact, facts};
use super::{Account, Caller, Reply, SafeTool, ToolCall, WorkingCall};
use crate::content::{as_text, holds};
use crate::observer::Observer;
use crate::secrets::{MADE_UP, Secrets};

/// Each round uses what the last one found: a project leads to its issues, and an issue to its comments.
pub(super) const ROUNDS: usize = 5;
/// How many objects are tried with each tool. One is not enough, because it may happen to be public.
const MAX_OBJECTS: usize = 3;
const MAX_TRIES: usize = 6;

impl Account {
    pub(super) async fn explore(&mut self, caller: &mut Caller<'_>, round: usize, other: Option<&Self>) {
        for (uri, fact) in self.readable(round, other) {
            self.attempt(caller, ToolCall::read(&uri), vec![("uri".to_owned(), fact)]).await;
        }
        let observer = caller.connection.settings.observer.as_ref();
        for tool in self.tools.clone() {
            let Some((base, mut needed)) = base_call(observer, &tool, self.is_first) else { continue };
            needed.sort_by_key(|argument| base.role(argument));
            if needed.is_empty() && round == 0 {
                let given = tool.given.keys().filter(|name| selects(&base, name)).map(|name| {
                    // What a plan gives for a `city` may well be public, but not what it gives for an `id`.
                    let make = if Role::of_name(name).is_some() { Fact::given } else { Fact::example };
                    (name.clone(), make(base.role(name), name, base.get(name).clone()))
                });
                self.attempt(caller, base.clone(), given.collect()).await;
            }
            // Any of its identifiers may be the one that the others belong to.
            for (index, first) in needed.iter().enumerate().take(MAX_OBJECTS).filter(|_| round > 0) {
                let is_settled = self
                    .working_call(tool.name())
                    .is_some_and(|working| working.keys.first().is_some_and(|(name, _)| name != first));
                if !is_settled && (index == 0 || base.role(first) == Role::Identifier) {
                    let rest: Vec<_> = needed.iter().filter(|name| *name != first).cloned().collect();
                    self.vary(caller, &base, first, &rest, other).await;
                }
            }
            // The tool may be a search, and the only way to list objects, so it is also tried with blank values.
            if round == ROUNDS - 2
                && !needed.is_empty()
                && !base.writes()
                && self.working_call(tool.name()).is_none()
            {
                self.attempt(caller, base.clone(), Vec::new()).await;
            }
            if let Some(call) = self
                .working_call(tool.name())
                .filter(|_| round > 0 && !base.writes())
                .map(|working| working.call.clone())
            {
                let is_open =
                    |name: &&String| !call.arguments.contains_key(*name) && call.role(name).is_learned();
                for name in tool.properties().map(|(name, _)| name).filter(is_open).take(MAX_TRIES) {
                    self.vary(caller, &call, name, &[], other).await;
                }
            }
        }
    }

    /// Returns the resources to read in this round: listed ones early, and filled-in templates in the last round.
    fn readable(&self, round: usize, other: Option<&Self>) -> Vec<(String, Fact)> {
        let mut uris: Vec<_> = self.resources.iter().filter(|uri| round == 1 && !is_fetchable(uri)).collect();
        uris.sort_by_key(|uri| other.is_some_and(|other| other.resources.contains(uri)));
        uris.truncate(MAX_OBJECTS);
        let listed =
            uris.into_iter().map(|uri| (uri.clone(), Fact::given(Role::Identifier, "uri", (**uri).into())));
        let templates =
            self.templates.iter().filter(|template| round == ROUNDS - 1 && !is_fetchable(template));
        let filled = templates.take(MAX_TRIES).filter_map(|template| {
            let (start, rest) = template.split_once('{')?;
            let (variable, end) =
                rest.split_once('}').filter(|(_, end)| start.contains(':') && !end.contains('{'))?;
            let role = Role::of_name(variable).unwrap_or(Role::Identifier);
            let own =
                self.ranked(&format!("read {start}"), variable, role, other).into_iter().take(MAX_OBJECTS);
            Some(own.map(move |(_, fact)| (format!("{start}{}{end}", as_text(&fact.value)), fact.clone())))
        });
        listed.chain(filled.flatten()).collect()
    }

    /// Tries facts for `argument`, with the best fact for each of the `rest`.
    async fn vary(
        &mut self,
        caller: &mut Caller<'_>,
        base: &ToolCall,
        argument: &str,
        rest: &[String],
        other: Option<&Self>,
    ) {
        let Some(tool) = base.tool.as_deref() else { return };
        let is_its_use = |working: &&WorkingCall| {
            working.call.name() == tool.name()
                && working.keys.first().is_some_and(|(name, _)| name == argument)
        };
        let wanted = if base.writes() || !base.role(argument).names_an_object() { 1 } else { MAX_OBJECTS };
        let mut failed: Vec<Fact> = Vec::new();
        for fact in self.candidates(tool, argument, other) {
            let has_same_source = |known: &Fact| known.key == fact.key && known.origin.0 == fact.origin.0;
            let found: Vec<_> =
                self.working_calls.iter().filter(is_its_use).map(|working| &working.keys[0].1).collect();
            let patience = if fact.role == Role::Text { MAX_TRIES } else { 2 };
            if found.len() >= wanted || failed.len() >= MAX_TRIES {
                break;
            } else if !found.into_iter().all(has_same_source)
                || failed.iter().filter(|known| has_same_source(known)).count() >= patience
            {
                continue;
            }
            let mut keys = vec![(argument.to_owned(), fact.clone())];
            for name in rest {
                // An issue's number belongs to the repository that was asked for, or that stands beside it.
                let mut asked =
                    self.working_calls.get(fact.origin.0).into_iter().flat_map(|working| &working.keys);
                let mut fitting = self.candidates(tool, name, other);
                fitting.retain(|known| keys.iter().all(|(_, taken)| taken.value != known.value));
                fitting.sort_by_key(|known| known.origin != fact.origin);
                let best = fitting.into_iter().next().map(|known| (name.clone(), known));
                keys.extend(asked.find(|(known, _)| known == name).cloned().or(best));
            }
            let fill = |call: ToolCall, (name, fact): &(String, Fact)| {
                fitted(&fact.value, &tool.schema()["properties"][name])
                    .map_or(call.clone(), |value| call.with(name, value))
            };
            if !self.attempt(caller, keys.iter().fold(base.clone(), fill), keys).await {
                failed.push(fact);
            }
        }
    }

    /// Ranks the facts by how well they fit. Among equals, those that the `other` user was not shown come first.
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

    fn candidates(&self, tool: &SafeTool, argument: &str, other: Option<&Self>) -> Vec<Fact> {
        let (schema, role, is_required) =
            (&tool.schema()["properties"][argument], tool.role(argument), tool.requires(argument));
        let mut all = self.ranked(tool.name(), argument, role, other);
        all.retain(|(fit, fact)| match is_required {
            _ if fitted(&fact.value, schema).is_none() => false,
            true => {
                self.working_calls.get(fact.origin.0).is_none_or(|working| working.call.name() != tool.name())
            }
            // An optional argument may mean anything, so only a close match is tried.
            false => *fit >= 4 || role != Role::Identifier,
        });
        let (good, poor) = all.split_at(all.partition_point(|(fit, _)| *fit >= 2));
        let examples =
            examples(schema).filter(|_| is_required).map(|value| Fact::example(role, argument, value));
        let facts = |ranked: &[(u8, &Fact)]| Vec::from_iter(ranked.iter().map(|(_, fact)| (*fact).clone()));
        [facts(good), examples.collect(), facts(poor)].concat()
    }

    /// Tries a call, keeps it if it works, and returns whether it does. No call is tried twice.
    async fn attempt(&mut self, caller: &mut Caller<'_>, call: ToolCall, keys: Vec<(String, Fact)>) -> bool {
        if self.tried.contains(&call) {
            return self.working_calls.iter().any(|working| working.call == call);
        }
        self.tried.push(call.clone());
        let first = caller.send(&call).await;
        if first.is_refusal() || (!keys.is_empty() && !first.has_data()) {
            let is_first =
                call.tool.is_some() && self.guesses.iter().all(|known| known.name() != call.name());
            self.guesses.extend(is_first.then_some(call));
            return false;
        }
        let second = caller.send(&call).await;
        let stable = &first.phrases() & &second.phrases();
        // If a made-up value gets the same answer, the answer is a refusal in words that we do not recognise.
        if let Some((name, _)) = keys.first().filter(|(name, fact)| {
            call.role(name) != Role::Tenant && !call.writes() && !fact.is_handle && !tool_gives(&call, name)
        }) {
            let blank = caller.send(&call.with(name, lookalike(call.get(name), 0))).await;
            if !blank.is_refusal() && stable.is_subset(&blank.phrases()) {
                return false;
            }
        }
        // A text search may return the other user's objects, so nothing is learned from it.
        if keys.iter().all(|(_, fact)| fact.role != Role::Text) {
            self.learn_facts(&caller.connection.secrets, &call, &first, &second);
        }
        self.working_calls.push(WorkingCall { stable, exchange: first.exchange, call, keys });
        true
    }

    fn learn_facts(&mut self, secrets: &Secrets, call: &ToolCall, first: &Reply, second: &Reply) {
        self.shown_text += &first.content.text;
        for mut fact in facts(&first.content, call, self.working_calls.len()) {
            let text = as_text(&fact.value);
            fact.is_handle = fact.role == Role::Identifier && !holds(&second.content.text, &text);
            if fact.is_handle {
                secrets.keep_if_room("HANDLE", &text);
            }
            self.facts.push(fact);
        }
    }
}

fn tool_gives(call: &ToolCall, argument: &str) -> bool {
    call.tool.iter().any(|tool| tool.given.contains_key(argument))
}

fn selects(call: &ToolCall, argument: &str) -> bool {
    call.role(argument).is_learned() && call.role(argument) != Role::Text
}

/// Builds a call with blank values, and lists the arguments that need real ones. Returns `None` if the tool needs a
/// value that we must not invent, such as a host.
fn base_call(
    observer: Option<&Observer>,
    tool: &Rc<SafeTool>,
    is_first: bool,
) -> Option<(ToolCall, Vec<String>)> {
    let (mut call, mut needed) =
        (ToolCall { tool: Some(tool.clone()), arguments: tool.given.clone() }, Vec::new());
    let others: Vec<_> = tool.given.keys().filter(|name| !is_first && selects(&call, name)).collect();
    call.arguments.retain(|name, _| !others.contains(&name));
    let is_open =
        |name: &String| tool.requires(name) && (!tool.given.contains_key(name) || others.contains(&name));
    for (name, schema) in tool.properties().filter(|(name, _)| is_open(name)) {
        call = match call.role(name) {
            Role::HostOrCode => return None,
            Role::Url => call.with(name, observer?.page()),
            Role::Setting => call.with_exactly(name, sample(schema)?),
            role => {
                needed.push(name.clone());
                let blank = match role {
                    Role::Text => "a".into(),
                    Role::Path => ".".into(),
                    _ if fitted(&"a".into(), schema).is_none() => lookalike(&1.into(), 0),
                    _ => sample(schema).filter(Value::is_string).unwrap_or(MADE_UP.into()),
                };
                call.with(name, blank)
            }
        };
    }
    Some((call, needed))
}
