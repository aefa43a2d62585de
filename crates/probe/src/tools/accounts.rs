//! Keeps what was learned about each user: their lists, the calls that work for them, and the values that they own.

use std::collections::BTreeSet;
use std::rc::Rc;

use mcpwarrant_model::Part;
use serde_json::Value;

use super::arguments::{Role, is_address};
use super::facts::{Fact, facts};
use super::learning::ROUNDS;
use super::{Caller, SafeTool, ToolCall};
use crate::answer::Answer;
use crate::content::{as_text, holds};
use crate::credentials::RequestDefaults;
use crate::judge::{Check, ExchangeRef};
use crate::plan::{Actor, Plan};

pub(crate) const NO_TOOL: &str = "this probe needs a tool call: pass --safe-tool NAME, or --plan FILE";

pub(crate) struct Accounts {
    /// There are one or two.
    pub all: Vec<Account>,
    shared: Vec<String>,
}

pub(crate) struct Account {
    pub name: String,
    pub defaults: RequestDefaults,
    pub markers: Vec<String>,
    /// All the tools that it is shown, safe or not.
    pub catalog: Vec<Value>,
    pub listing: ExchangeRef,
    /// Whether the objects that a plan's arguments name are its own.
    pub(super) is_first: bool,
    pub tools: Vec<Rc<SafeTool>>,
    pub resources: Vec<String>,
    pub templates: Vec<String>,
    pub working_calls: Vec<WorkingCall>,
    /// The likeliest call of each tool that never worked. It may still work as a task or with input.
    pub guesses: Vec<ToolCall>,
    pub facts: Vec<Fact>,
    /// All the text that it was shown without asking for anything of the other user's.
    pub shown_text: String,
    pub(super) tried: Vec<ToolCall>,
}

/// A call or a read that works.
pub(crate) struct WorkingCall {
    pub call: ToolCall,
    pub exchange: ExchangeRef,
    /// The arguments that were learned, each with the fact that supplied it. The first selects the object.
    pub keys: Vec<(String, Fact)>,
    /// The phrases that were in the answer both times that the call was made.
    pub stable: BTreeSet<String>,
}

impl Accounts {
    pub(crate) async fn learn<'a>(
        plan: &Plan,
        caller_for: impl Fn(&Actor) -> Result<Caller<'a>, Check>,
    ) -> Result<Self, Check> {
        let usual = Actor::named("you", None, None);
        let users = Some(plan.users()).filter(|users| !users.is_empty()).unwrap_or(vec![&usual]);
        let (mut all, mut callers) = (Vec::new(), Vec::new());
        for actor in users {
            let mut caller = caller_for(actor)?;
            all.push(Account::open(&mut caller, actor, all.is_empty()).await?);
            callers.push(caller);
        }
        // The users take turns, so that each can tell its own data from what both are shown.
        for round in 0..ROUNDS {
            for caller in &mut callers {
                let mut account = all.remove(0);
                account.explore(caller, round, all.first()).await;
                all.push(account);
            }
        }
        Ok(Self { all, shared: plan.shared.clone() })
    }

    pub(crate) fn is_shared(&self, text: &str) -> bool {
        self.shared.iter().any(|shared| holds(text, shared))
    }
}

impl Account {
    async fn open(caller: &mut Caller<'_>, actor: &Actor, is_first: bool) -> Result<Self, Check> {
        let (listing, catalog) = caller.list(Part::Tool).await;
        if catalog.is_none() && listing.code() != Some(-32601) {
            return Err(Check::failed(&format!("listing the tools as {}", actor.name()), &listing));
        }
        let catalog = catalog.unwrap_or_default();
        let (resources, templates) =
            (caller.list(Part::Resource).await.1, caller.list(Part::Template).await.1);
        let texts = |entries: &Option<Vec<Value>>, key: &str| -> Vec<String> {
            entries.iter().flatten().filter_map(|entry| entry[key].as_str().map(str::to_owned)).collect()
        };
        let uris = texts(&resources, "uri");
        let listed = ["uri", "name", "title", "description"].map(|key| texts(&resources, key));
        let ids = uris
            .iter()
            .filter_map(|uri| uri.rsplit('/').next().filter(|end| !is_address(end)))
            .take(100)
            .map(|end| Fact::given(Role::Identifier, "id", end.into()));
        let tenant = actor.tenant.clone().map(|tenant| Fact::given(Role::Tenant, "tenant", tenant.into()));
        let settings = caller.connection.settings;
        let paths = settings.paths.iter().map(|path| Fact::given(Role::Path, "path", (**path).into()));
        Ok(Self {
            name: actor.name().to_owned(),
            defaults: caller.defaults.clone(),
            markers: actor.markers.clone(),
            tools: catalog.iter().filter_map(|tool| SafeTool::marked(tool, &settings.plan)).collect(),
            catalog,
            listing,
            is_first,
            facts: tenant.into_iter().chain(ids).chain(paths).collect(),
            resources: uris,
            templates: texts(&templates, "uriTemplate"),
            shown_text: listed
                .concat()
                .into_iter()
                .chain(actor.tenant.clone())
                .map(|text| text + "\n")
                .collect(),
            working_calls: Vec::new(),
            guesses: Vec::new(),
            tried: Vec::new(),
        })
    }

    /// Whether it has been shown `fact` too.
    pub(crate) fn knows(&self, fact: &Fact) -> bool {
        let text = as_text(&fact.value);
        // A short number turns up as a count, too.
        self.facts.iter().any(|own| own.role == fact.role && as_text(&own.value) == text)
            || (text.len() > 3 && holds(&self.shown_text, &text))
    }

    /// Returns one call for each safe tool: one that works, or else the likeliest.
    pub(crate) fn calls(&self) -> Vec<&ToolCall> {
        self.tools.iter().filter_map(|tool| self.call_of(tool.name())).collect()
    }

    pub(crate) fn working_call(&self, tool: &str) -> Option<&WorkingCall> {
        self.working_calls.iter().find(|working| working.call.name() == tool)
    }

    pub(crate) fn call_of(&self, tool: &str) -> Option<&ToolCall> {
        self.working_calls
            .iter()
            .map(|working| &working.call)
            .chain(&self.guesses)
            .find(|call| call.name() == tool)
    }

    /// Explains why a probe has nothing to try, when no working tool takes `what`.
    pub(crate) fn nothing_takes(&self, what: &str) -> Check {
        let is_stuck = |tool: &&Rc<SafeTool>| {
            !tool.takes(Role::Url)
                && !tool.says_it_writes()
                && tool.properties().next().is_some()
                && self.working_call(tool.name()).is_none()
        };
        match self.tools.iter().find(is_stuck) {
            Some(tool) => Check::not_tested(format!(
                "no call of `{}` worked: give it `arguments` in a plan",
                tool.name()
            )),
            None if self.tools.is_empty() && !self.catalog.is_empty() => Check::not_tested(NO_TOOL),
            None => Check::not_applicable(format!("no safe tool takes {what}")),
        }
    }

    /// Returns an earlier call of the same tool with other arguments.
    pub(crate) fn sibling(&self, call: &ToolCall) -> Option<ToolCall> {
        self.tried
            .iter()
            .find(|other| other.name() == call.name() && other.arguments != call.arguments)
            .map(|other| ToolCall { arguments: other.arguments.clone(), ..call.clone() })
    }

    /// Returns `call` with fresh handles, because a handle may have expired with its conversation.
    pub(crate) async fn renewed(&self, caller: &mut Caller<'_>, call: &ToolCall) -> ToolCall {
        let working = self.working_calls.iter().find(|working| working.call == *call);
        let mut call = call.clone();
        for (argument, old) in
            working.iter().flat_map(|working| &working.keys).filter(|(_, fact)| fact.is_handle)
        {
            if let Some(source) = self.working_calls.get(old.origin.0) {
                let again = facts(&caller.send(&source.call).await.content, &source.call, 0);
                let new = again.into_iter().find(|fact| fact.key == old.key);
                call = new.map_or(call.clone(), |fact| call.with(argument, fact.value));
            }
        }
        call
    }
}
