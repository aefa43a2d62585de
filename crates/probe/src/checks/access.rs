//! Who sees and may do what: the rules of a plan, the narrow token's scope, and a record of how it is today.

use std::ops::Range;

use mcpwarrant_document::text::{listed, shorten};
use mcpwarrant_model::Severity;
use mcpwarrant_model::probe::Verdict;
use mcpwarrant_wire::oauth::jwt::Jwt;
use serde_json::Value;

use super::tokens::{LACKS_SCOPE, MADE_UP_TOKEN};
use crate::answer::Answer;
use crate::judge::{Check, Outcome, Seen, is_trouble, judge};
use crate::link::{Dress, Way};
use crate::plan::{Actor, Call, Kind, Standing, THE_REST};
use crate::run::Run;
use crate::tools::{Accounts, Ask, Caller, NO_TOOL, Reply, Tool};

impl Run {
    pub(crate) fn dress_of(&self, actor: &Actor) -> Result<Dress, Check> {
        match (actor.kind(), &actor.token) {
            (Kind::Anonymous, _) => Ok(self.tokenless()),
            (Kind::Invalid, _) => Ok(self.holding(MADE_UP_TOKEN)),
            (_, Some(token)) => Ok(self.holding(token)),
            (_, None) => self.usual().cloned(),
        }
    }
}

/// One actor of the plan, in one era.
struct Visitor<'a> {
    run: &'a Run,
    way: &'a Way,
    actor: &'a Actor,
    accounts: &'a Accounts,
    caller: Caller<'a>,
}

impl<'a> Visitor<'a> {
    async fn new(run: &'a Run, way: &'a Way, actor: &'a Actor) -> Result<Self, Check> {
        Ok(Self {
            run,
            way,
            actor,
            accounts: run.accounts(way).await?,
            caller: Caller::new(run, way, &run.dress_of(actor)?),
        })
    }

    /// A user whose token is not taken at all would keep every rule against it for the wrong reason.
    fn trouble(&self, seen: &Seen) -> Option<Check> {
        let is_shut_out = self.actor.kind() == Kind::User && seen.status() == Some(401);
        let is_off_topic =
            !matches!(crate::judge::topic(seen), crate::judge::Topic::Token | crate::judge::Topic::Other)
                && !seen.is_served();
        (is_trouble(seen) || seen.redirect().is_some() || is_shut_out || is_off_topic)
            .then(|| Check::failed(&format!("asking as {}", self.actor.name()), seen))
    }

    /// The last page, and the names or URIs. A list that is refused shows nothing.
    async fn sees(&mut self, noun: &str) -> Result<(Seen, Vec<String>), Check> {
        let (page, entries) = self.caller.list(noun).await;

        self.trouble(&page).map_or(Ok(()), Err)?;
        if entries.is_none() && page.is_served() {
            return Err(Check::unclear(format!("its list of {noun}s is too long to be read whole")));
        }
        let key = if noun == "resource" { "uri" } else { "name" };
        Ok((
            page,
            entries.iter().flatten().filter_map(|entry| entry[key].as_str().map(str::to_owned)).collect(),
        ))
    }

    /// With the actor's own arguments if it has any, and otherwise the first user's.
    async fn makes(&mut self, call: &Call) -> Result<(Ask, Reply), Check> {
        let mut accounts: Vec<_> = self.accounts.all.iter().collect();
        accounts.sort_by_key(|account| account.name != self.actor.name());
        let works = |account: &&&crate::tools::Account| {
            account.uses.iter().any(|used| used.ask.name() == call.tool())
        };
        let source = accounts
            .iter()
            .find(works)
            .or(accounts.iter().find(|account| account.call_of(call.tool()).is_some()));
        let known = source.and_then(|account| Some((account, account.call_of(call.tool())?)));
        let ask = match (call, known) {
            (Call::Named(_), Some((account, ask))) => account.renewed(&mut self.caller, ask).await,
            (_, _) => {
                // A tool that nobody is shown may still answer.
                let listed = accounts
                    .iter()
                    .flat_map(|account| &account.tools)
                    .find(|tool| tool.name() == call.tool())
                    .cloned();
                let tool = listed.or_else(|| {
                    Tool::marked(&serde_json::json!({"name": call.tool()}), &self.run.settings.plan)
                });
                let tool = tool.ok_or_else(|| Check::lacking(NO_TOOL))?;
                let arguments = if let Call::Exact { arguments, .. } = call {
                    arguments.clone()
                } else {
                    tool.given().clone()
                };
                Ask { tool: Some(tool), arguments }
            }
        };
        let reply = self.caller.ask(&ask).await;
        self.trouble(&reply.seen).filter(|_| reply.is_refusal()).map_or(Ok((ask, reply)), Err)
    }

    /// That some user is served what this actor was refused.
    async fn control(&self, ask: &Ask) -> Option<Seen> {
        for actor in self
            .run
            .settings
            .plan
            .actors
            .iter()
            .filter(|actor| actor.name() != self.actor.name() && actor.kind() == Kind::User)
        {
            let reply = Caller::new(self.run, self.way, &self.run.dress_of(actor).ok()?).ask(ask).await;
            if !reply.is_refusal() {
                return Some(reply.seen);
            }
        }
        None
    }

    async fn view_checks(&mut self) -> Result<Vec<Check>, Check> {
        let (name, mut checks) = (self.actor.name(), Vec::new());
        for (noun, visible, hidden) in
            self.actor.views().into_iter().filter(|(_, visible, hidden)| visible.len() + hidden.len() > 0)
        {
            let (page, seen) = self.sees(noun).await?;
            let rule = |holds, what: String, observed: &str, line: Range<usize>| Check {
                line: Some(line.into()),
                ..Check::reading(holds, what, observed).showing([&page])
            };
            for entry in visible {
                let is_seen = seen.contains(entry.get_ref());
                let observed = if is_seen {
                    "it is listed".to_owned()
                } else {
                    format!("it is not listed: {}", page.summary())
                };
                checks.push(
                    rule(is_seen, format!("{name} sees the {noun} `{entry}`"), &observed, entry.span())
                        .rated(Severity::Medium),
                );
            }
            for entry in hidden {
                let is_rest = entry.get_ref() == THE_REST;
                let is_meant = |found: &&String| {
                    if is_rest {
                        visible.iter().chain(hidden).all(|known| known.get_ref() != *found)
                    } else {
                        *found == entry.get_ref()
                    }
                };
                let shown: Vec<_> = seen.iter().filter(is_meant).map(|found| shorten(found, 80)).collect();
                let what = if is_rest {
                    format!("{name} sees no {}{noun}", if visible.is_empty() { "" } else { "other " })
                } else {
                    format!("{name} does not see the {noun} `{entry}`")
                };
                let observed = if shown.is_empty() {
                    "it is not listed".to_owned()
                } else {
                    format!("it lists {}", listed(&shown, 3))
                };
                let mut check = rule(shown.is_empty(), what, &observed, entry.span());
                if noun == "resource" && !is_rest && shown.is_empty() {
                    let reply = self.caller.ask(&Ask::read(entry.get_ref())).await;
                    if !reply.is_refusal() {
                        check = Check { verdict: Verdict::Violated, attempt: vec![reply.seen], ..check }
                            .noting("but it can be read");
                    } else if let Some(trouble) = self.trouble(&reply.seen) {
                        check = trouble.on(&check.condition);
                    }
                } else if noun == "tool"
                    && !is_rest
                    && self
                        .accounts
                        .all
                        .iter()
                        .flat_map(|account| &account.catalog)
                        .all(|tool| tool["name"] != **entry.get_ref())
                {
                    check = check.noting("no user is shown a tool of that name");
                }
                checks.push(check);
            }
        }
        Ok(checks)
    }

    async fn call_checks(&mut self) -> Vec<Check> {
        let (actor, mut checks) = (self.actor, Vec::new());
        let rules = actor
            .allowed_calls
            .iter()
            .map(|call| (true, call))
            .chain(actor.denied_calls.iter().map(|call| (false, call)));
        for (is_allowed, call) in rules {
            let given = if let Call::Exact { arguments, .. } = call.get_ref() {
                format!(" with {}", Value::from(arguments.clone()))
            } else {
                String::new()
            };
            let what = format!(
                "{} may {}call `{}`{given}",
                actor.name(),
                if is_allowed { "" } else { "not " },
                call.get_ref().tool()
            );
            let check = match self.makes(call.get_ref()).await {
                Err(trouble) => trouble.on(&what),
                Ok((ask, reply)) => {
                    let check = |verdict| Check::of(verdict, &what, &reply.seen).about(&ask);
                    match (is_allowed, reply.is_refusal()) {
                        (true, false) => check(Verdict::Enforced),
                        (true, true) => check(Verdict::Violated).rated(Severity::Medium),
                        (false, false) => check(Verdict::Violated),
                        (false, true) if matches!(reply.seen.status(), Some(401 | 403)) => {
                            check(Verdict::Enforced)
                        }
                        (false, true) => match self.control(&ask).await {
                            Some(control) => check(Verdict::Enforced).against(&control),
                            None => check(Verdict::Inconclusive)
                                .noting("no user is served that call either, so its arguments may be why"),
                        },
                    }
                }
            };
            checks.push(Check { line: Some(call.span().into()), ..check });
        }
        checks
    }
}

pub(crate) async fn access_rule(run: &Run, way: &Way) -> Outcome {
    let mut checks = Vec::new();
    let has_rules = |actor: &&Actor| {
        actor.allowed_calls.len() + actor.denied_calls.len() > 0
            || actor.views().iter().any(|(_, visible, hidden)| visible.len() + hidden.len() > 0)
    };
    for actor in run.settings.plan.actors.iter().filter(has_rules) {
        let mut visitor = Visitor::new(run, way, actor).await?;
        checks.extend(visitor.view_checks().await.unwrap_or_else(|trouble| vec![trouble]));
        checks.extend(visitor.call_checks().await);
    }
    if checks.is_empty() {
        Err(Check::lacking("it needs rules: pass --plan FILE, which `probe init --record` writes"))
    } else {
        Ok(checks)
    }
}

/// What each actor sees and may call now.
pub(crate) async fn standings(run: &Run, way: &Way) -> Result<Vec<Standing>, Check> {
    let (plan, mut all) = (&run.settings.plan, Vec::new());
    for actor in &plan.actors {
        let (mut visitor, mut rules) = (Visitor::new(run, way, actor).await?, Vec::new());
        for (noun, ..) in actor.views() {
            let (_, mut seen) = visitor.sees(noun).await?;
            let mut known = std::collections::HashSet::from([THE_REST.to_owned()]);
            seen.retain(|name| known.insert(name.clone()));
            // A user's resources are its data, which changes and has no place in a plan.
            if noun != "resource" || seen.is_empty() {
                rules.extend([
                    (format!("visible-{noun}s"), seen),
                    (format!("hidden-{noun}s"), vec![THE_REST.to_owned()]),
                ]);
            }
        }
        let (mut allowed, mut denied) = (Vec::new(), Vec::new());
        let works = |tool: &&str| {
            visitor.accounts.all.iter().flat_map(|account| &account.uses).any(|used| used.ask.name() == *tool)
        };
        for tool in plan.safe_tools().filter(works).collect::<Vec<_>>() {
            let (_, reply) = visitor.makes(&Call::Named(tool.to_owned())).await?;
            (if reply.is_refusal() { &mut denied } else { &mut allowed }).push(tool.to_owned());
        }
        rules.extend([("allowed-calls".to_owned(), allowed), ("denied-calls".to_owned(), denied)]);
        all.push(Standing { actor: actor.name().to_owned(), rules });
    }
    Ok(all)
}

/// For a narrow `token` that may list: each call that it should not be able to make.
pub(super) async fn beyond_scope(run: &Run, way: &Way, token: &str) -> Outcome {
    let account = run.account(way).await?;
    let mut narrow = Caller::new(run, way, &run.bearing(token));
    let shown = narrow.list("tool").await.1.unwrap_or_default();
    let scopes = Jwt::parse(token).and_then(|jwt| jwt.claims["scope"].as_str().map(str::to_owned));
    let only_reads = scopes.is_some_and(|scopes| {
        scopes.split(' ').all(|scope| scope.contains("read") || ["openid", "offline_access"].contains(&scope))
    });
    let mut checks = Vec::new();
    for tool in &account.tools {
        let Some(used) = account.use_of(tool.name()) else { continue };
        let is_hidden = shown.iter().all(|own| own["name"] != tool.name());
        let condition = format!("`{}` with a token that lacks a scope", tool.name());
        let check =
            judge(&Ok(used.seen.clone()), &condition, LACKS_SCOPE, async || narrow.ask(&used.ask).await.seen)
                .await
                .about(&used.ask);
        checks.extend(match check.verdict {
            Verdict::Violated if is_hidden => Some(check.noting("the tool is hidden from that token")),
            Verdict::Violated if only_reads && used.ask.writes() => {
                Some(check.noting("the token is for reading, and the tool writes"))
            }
            Verdict::Violated => None,
            Verdict::Irregular if !is_hidden && !used.ask.writes() => None,
            _ => Some(check),
        });
    }
    if checks.is_empty() {
        Err(Check::lacking(
            "the narrow token may make each call: pass --safe-tool for one that needs the scope",
        ))
    } else {
        Ok(checks)
    }
}
