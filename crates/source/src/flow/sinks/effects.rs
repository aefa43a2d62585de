//! Sums up what a handler does, whether or not that is a flaw.

use mcpwarrant_model::{Act, Conduct};

use crate::flow::{Args, Flow, Origin, Outside, Taint, Value};

const MAX_NAMES: usize = 32;

#[derive(Clone, Copy, Default)]
pub(crate) struct Effects<'a> {
    /// One bit for each [`Act`].
    acts: u16,
    hosts: &'a [&'a str],
    /// The parameters whose values reach code that was not read. An empty name stands for all of them.
    passed_on: &'a [&'a str],
}

impl Effects<'_> {
    pub(crate) fn conduct(self) -> Conduct {
        let owned = |names: &[&str]| names.iter().map(|name| (*name).to_owned()).collect();
        let acts = Act::ALL.into_iter().filter(|act| self.acts & 1 << *act as u16 != 0).collect();
        Conduct { acts, hosts: owned(self.hosts), passed_on: owned(self.passed_on) }
    }
}

impl<'a> Flow<'a> {
    pub(super) fn act(&mut self, act: Act) {
        self.request.effects.acts |= 1 << act as u16;
    }

    pub(super) fn contact(&mut self, host: &'a str) {
        self.add_effects(Effects { hosts: self.arena.alloc_slice_copy(&[host]), ..Effects::default() });
    }

    pub(in crate::flow) fn add_effects(&mut self, more: Effects<'a>) {
        let own = self.request.effects;
        let union = |one: &'a [&'a str], other: &'a [&'a str]| -> &'a [&'a str] {
            let new = Vec::from_iter(other.iter().copied().filter(|name| !one.contains(name)));
            match (one, new.is_empty()) {
                ([], _) => other,
                (_, true) => one,
                _ => self.arena.alloc_slice_copy(&[one, &new].concat()),
            }
        };
        let (mut hosts, mut passed_on) = (union(own.hosts, more.hosts), union(own.passed_on, more.passed_on));
        let mut acts = own.acts | more.acts;
        if hosts.len() > MAX_NAMES {
            (hosts, acts) = (&hosts[..MAX_NAMES], acts | 1 << Act::ContactsUnknownHost as u16);
        }
        if passed_on.len() > MAX_NAMES {
            passed_on = &[""];
        }
        self.request.effects = Effects { acts, hosts, passed_on };
    }

    /// Returns the effects of an earlier call as they are if it is made with the caller's values `given`.
    pub(in crate::flow) fn effects_for(&self, earlier: Effects<'a>, given: &[&'a Taint<'a>]) -> Effects<'a> {
        let names = given.iter().filter(|_| !earlier.passed_on.is_empty()).map(|taint| taint.parameter());
        Effects { passed_on: self.arena.alloc_slice_copy(&Vec::from_iter(names)), ..earlier }
    }

    /// Notes that the caller's values in `values` leave the code that we read.
    pub(in crate::flow) fn pass_on(&mut self, values: impl Iterator<Item = Value<'a>>) {
        let taints =
            values.flat_map(|value| self.taints(value)).filter(|taint| taint.origin == Origin::Argument);
        // A part that was cut out of an address is no address.
        let whole = taints.filter(|taint| {
            !taint.subject.contains('#') || !self.safety(taint).risks.contains(crate::flow::Risks::URL)
        });
        let mut names = Vec::from_iter(whole.map(|taint| taint.parameter()));
        names.sort_unstable();
        names.dedup();
        if !names.is_empty() {
            self.add_effects(Effects {
                passed_on: self.arena.alloc_slice_copy(&names),
                ..Effects::default()
            });
        }
    }

    /// Notes a call whose code was not read.
    pub(in crate::flow) fn note_unknown_call(&mut self, callee: Option<&'a Outside<'a>>, args: Args<'a>) {
        if let Some(callee) = callee.filter(|callee| callee.name == "run" && args.keyword("host").is_some()) {
            self.note_listener(callee, args, false, callee.at);
        }
        // The SDK's own types only carry a result back.
        let is_result = callee.is_some_and(|callee| {
            let is_of_sdk =
                callee.links().any(|link| ["mcp", "rmcp", "modelcontextprotocol"].contains(&link.name));
            (is_of_sdk
                && callee.links().any(|link| link.name.contains("Content") || link.name.contains("Result")))
                || ["ContentBlock", "Error", "Exception"].iter().any(|end| callee.name.ends_with(end))
        });
        if self.request.is_running && !is_result {
            self.pass_on(args.all());
        }
    }
}
