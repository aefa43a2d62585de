//! The users of a run, and what each was seen to have.

use std::collections::BTreeSet;
use std::rc::Rc;

use mcpwarrant_wire::oauth::jwt::Jwt;
use serde_json::Value;

use super::arguments::{Role, is_address};
use super::facts::{Fact, facts};
use super::learning::ROUNDS;
use super::{Ask, Caller, Tool};
use crate::answer::Answer;
use crate::content::{as_text, holds};
use crate::judge::{Check, Seen};
use crate::link::{Dress, Way};
use crate::plan::{Actor, Kind};
use crate::run::Run;

const NO_USER: &str = "it needs a second user, of another tenant: pass --other-token-env VAR, or --plan FILE";
pub(crate) const NO_TOOL: &str = "it needs a tool call: pass --safe-tool NAME, or --plan FILE";

pub(crate) struct Accounts {
    /// One or two.
    pub all: Vec<Account>,
    shared: Vec<String>,
}

pub(crate) struct Account {
    pub name: String,
    pub dress: Dress,
    pub markers: Vec<String>,
    /// Its whole list of tools, safe or not.
    pub catalog: Vec<Value>,
    pub listing: Seen,
    /// Whether the objects that a plan's arguments name are its own.
    pub(super) is_first: bool,
    pub tools: Vec<Rc<Tool>>,
    pub resources: Vec<String>,
    pub templates: Vec<String>,
    pub uses: Vec<Use>,
    /// For each tool that nothing has worked for, the likeliest call. It may want a task or input.
    pub guesses: Vec<Ask>,
    pub facts: Vec<Fact>,
    /// All that it was shown without asking for anything of the other's.
    pub sight: String,
    pub(super) tried: Vec<(String, Value)>,
}

/// A call or a read that works.
pub(crate) struct Use {
    pub ask: Ask,
    pub seen: Seen,
    /// The arguments that were learned, each with its fact. The first selects the object.
    pub keys: Vec<(String, Fact)>,
    /// What it answered both times.
    pub steady: BTreeSet<String>,
}

impl Run {
    /// They are learned once for each era.
    pub(crate) async fn accounts(&self, way: &Way) -> Result<&Accounts, Check> {
        let cell = &self.accounts[usize::from(way.is_modern())];
        cell.get_or_init(|| Accounts::learn(self, way)).await.as_ref().map_err(Check::clone)
    }

    /// The first account, if there is a tool to call.
    pub(crate) async fn account(&self, way: &Way) -> Result<&Account, Check> {
        self.settings.plan.safe_tools().next().ok_or_else(|| Check::lacking(NO_TOOL))?;
        self.accounts(way).await?.all.first().ok_or_else(|| Check::lacking(NO_TOOL))
    }

    pub(crate) async fn two_accounts(&self, way: &Way) -> Result<(&Accounts, [&Account; 2]), Check> {
        self.two_users()?;
        let accounts = self.accounts(way).await?;
        let [one, other] = &accounts.all[..] else { return Err(Check::lacking(NO_USER)) };
        Ok((accounts, [one, other]))
    }

    /// Each with its name.
    pub(crate) fn two_users(&self) -> Result<[(&str, Dress); 2], Check> {
        match self.users()[..] {
            _ if self.has_no_users() => Err(Check::absent("it has no users")),
            [one, other] => {
                let users = [(one.name(), self.dress_of(one)?), (other.name(), self.dress_of(other)?)];
                let subject = |dress: &Dress| {
                    let claims = dress
                        .token()
                        .and_then(Jwt::parse)
                        .map(|jwt| jwt.claims)
                        .filter(|claims| claims["sub"].is_string());
                    // One person in two tenants is two users.
                    let lasting = |(name, _): &(&String, &Value)| {
                        !["iat", "exp", "nbf", "jti", "sid", "auth_time", "client_id", "azp", "scope"]
                            .contains(&&***name)
                    };
                    let lasting = claims.as_ref().and_then(Value::as_object).map(|claims| {
                        claims.iter().filter(lasting).map(|(_, value)| value.to_string()).collect()
                    });
                    lasting.unwrap_or_else(|| format!("{:?} {:?}", dress.headers, dress.query))
                };
                match subject(&users[0].1) == subject(&users[1].1) {
                    true => {
                        Err(Check::unclear(format!("{} and {} are the same user", one.name(), other.name())))
                    }
                    false => Ok(users),
                }
            }
            _ => Err(Check::lacking(NO_USER)),
        }
    }

    pub(crate) fn has_no_users(&self) -> bool {
        self.is_open && !self.has_credentials()
    }

    /// The first user, and the first after it that is not known to be of its tenant.
    fn users(&self) -> Vec<&Actor> {
        let mut users = self.settings.plan.actors.iter().filter(|actor| actor.kind() == Kind::User);
        let first = users.next();
        let other = users.find(|actor| {
            actor.tenant.is_none() || actor.tenant != first.and_then(|first| first.tenant.clone())
        });
        first.into_iter().chain(other).collect()
    }
}

impl Accounts {
    async fn learn(run: &Run, way: &Way) -> Result<Self, Check> {
        let usual = Actor::named("you", None, None);
        let users = Some(run.users()).filter(|users| !users.is_empty()).unwrap_or(vec![&usual]);
        let (mut all, mut callers) = (Vec::new(), Vec::new());
        for actor in users {
            let mut caller = Caller::new(run, way, &run.dress_of(actor)?);
            all.push(Account::open(run, &mut caller, actor, all.is_empty()).await?);
            callers.push(caller);
        }
        // They take turns, so that each can tell what is its own from what both are shown.
        for round in 0..ROUNDS {
            for caller in &mut callers {
                let mut account = all.remove(0);
                account.explore(run, caller, round, all.first()).await;
                all.push(account);
            }
        }
        Ok(Self { all, shared: run.settings.plan.shared.clone() })
    }

    pub(crate) fn is_shared(&self, text: &str) -> bool {
        self.shared.iter().any(|shared| holds(text, shared))
    }
}

impl Account {
    async fn open(run: &Run, caller: &mut Caller<'_>, actor: &Actor, is_first: bool) -> Result<Self, Check> {
        let (listing, catalog) = caller.list("tool").await;
        if catalog.is_none() && listing.code() != Some(-32601) {
            return Err(Check::failed(&format!("listing the tools as {}", actor.name()), &listing));
        }
        let catalog = catalog.unwrap_or_default();
        let (resources, templates) =
            (caller.list("resource").await.1, caller.list("resourceTemplate").await.1);
        let texts = |entries: &Option<Vec<Value>>, key: &str| -> Vec<String> {
            entries.iter().flatten().filter_map(|entry| entry[key].as_str().map(str::to_owned)).collect()
        };
        let (uris, listed) = (
            texts(&resources, "uri"),
            ["uri", "name", "title", "description"].map(|key| texts(&resources, key)),
        );
        let ends = uris
            .iter()
            .filter_map(|uri| uri.rsplit('/').next().filter(|end| !is_address(end)))
            .take(100)
            .map(|end| Fact::given(Role::Identifier, "id", end.into()));
        let tenant = actor.tenant.clone().map(|tenant| Fact::given(Role::Tenant, "tenant", tenant.into()));
        let paths = run.settings.paths.iter().map(|path| Fact::given(Role::Path, "path", (**path).into()));
        Ok(Self {
            name: actor.name().to_owned(),
            dress: run.dress_of(actor)?,
            markers: actor.markers.clone(),
            tools: catalog.iter().filter_map(|tool| Tool::marked(tool, &run.settings.plan)).collect(),
            catalog,
            listing,
            is_first,
            facts: tenant.into_iter().chain(ends).chain(paths).collect(),
            resources: uris,
            templates: texts(&templates, "uriTemplate"),
            sight: listed.concat().into_iter().chain(actor.tenant.clone()).map(|text| text + "\n").collect(),
            uses: Vec::new(),
            guesses: Vec::new(),
            tried: Vec::new(),
        })
    }

    /// Whether it has been shown `fact` too.
    pub(crate) fn knows(&self, fact: &Fact) -> bool {
        let text = as_text(&fact.value);
        // A short number turns up as a count, too.
        self.facts.iter().any(|own| own.role == fact.role && as_text(&own.value) == text)
            || (text.len() > 3 && holds(&self.sight, &text))
    }

    /// Each call that works, once for each tool, and then the likeliest call of the others.
    pub(crate) fn calls(&self) -> Vec<&Ask> {
        self.tools.iter().filter_map(|tool| self.call_of(tool.name())).collect()
    }

    pub(crate) fn use_of(&self, tool: &str) -> Option<&Use> {
        self.uses.iter().find(|used| used.ask.name() == tool)
    }

    pub(crate) fn call_of(&self, tool: &str) -> Option<&Ask> {
        self.uses.iter().map(|used| &used.ask).chain(&self.guesses).find(|ask| ask.name() == tool)
    }

    /// Why a probe has nothing to try, if no tool that works takes `what`.
    pub(crate) fn nothing_takes(&self, what: &str) -> Check {
        let is_stuck = |tool: &&Rc<Tool>| {
            !tool.takes(Role::Url)
                && !tool.admits_to_writing()
                && tool.properties().next().is_some()
                && self.use_of(tool.name()).is_none()
        };
        match self.tools.iter().find(is_stuck) {
            Some(tool) => Check::lacking(format!(
                "`{}` needs a call that works: give it `arguments` in a plan",
                tool.name()
            )),
            None if self.tools.is_empty() && !self.catalog.is_empty() => Check::lacking(NO_TOOL),
            None => Check::absent(format!("no safe tool takes {what}")),
        }
    }

    /// Calls like `ask`, for other objects of its own.
    pub(crate) fn siblings(&self, ask: &Ask) -> Vec<Ask> {
        let others = self
            .tried
            .iter()
            .filter(|(name, arguments)| name == ask.name() && arguments.as_object() != Some(&ask.arguments));
        others
            .filter_map(|(_, arguments)| {
                Some(Ask { arguments: arguments.as_object()?.clone(), ..ask.clone() })
            })
            .collect()
    }

    /// A handle may have died with its conversation, so `ask` gets a new one.
    pub(crate) async fn renewed(&self, caller: &mut Caller<'_>, ask: &Ask) -> Ask {
        let used = self
            .uses
            .iter()
            .find(|used| used.ask.name() == ask.name() && used.ask.arguments == ask.arguments);
        let mut ask = ask.clone();
        for (argument, old) in used.iter().flat_map(|used| &used.keys).filter(|(_, fact)| fact.is_handle) {
            if let Some(source) = self.uses.get(old.origin.0) {
                let again = facts(&caller.ask(&source.ask).await.content, &source.ask, 0);
                let new = again.into_iter().find(|fact| fact.key == old.key);
                ask = new.map_or(ask.clone(), |fact| ask.with(argument, fact.value));
            }
        }
        ask
    }
}
