//! Checks the access rules of a plan and the scope of a narrow token. It also records what each actor can do now.

use std::ops::Range;

use mcpwarrant_document::text::{listed, shorten};
use mcpwarrant_model::probe::Verdict;
use mcpwarrant_model::{Part, Severity};
use mcpwarrant_wire::oauth::jwt::Jwt;
use serde_json::Value;

use super::tokens::LACKS_SCOPE;
use super::unless_empty;
use crate::answer::Answer;
use crate::context::Context;
use crate::judge::{Check, ExchangeRef, ProbeResult, RefusedFor, is_server_trouble, judge, topic};
use crate::plan::{Actor, Call, Kind, Standing, WILDCARD};
use crate::tools::{Accounts, Caller, NO_TOOL, Reply, SafeTool, ToolCall};

/// Checks the rules of one actor of the plan.
struct RuleChecker<'a> {
    cx: Context<'a>,
    actor: &'a Actor,
    accounts: &'a Accounts,
    caller: Caller<'a>,
}

impl<'a> RuleChecker<'a> {
    async fn new(cx: Context<'a>, actor: &'a Actor) -> Result<Self, Check> {
        Ok(Self { cx, actor, accounts: cx.accounts().await?, caller: cx.caller(&cx.defaults_for(actor)?) })
    }

    /// Returns an inconclusive check if the response says nothing about access. For example, a user whose token is
    /// rejected outright would pass every `denied` rule for the wrong reason.
    fn trouble(&self, exchange: &ExchangeRef) -> Option<Check> {
        let is_shut_out = self.actor.kind() == Kind::User && exchange.status() == Some(401);
        let is_off_topic =
            !matches!(topic(exchange), RefusedFor::Token | RefusedFor::Other) && !exchange.is_served();
        (is_server_trouble(exchange) || exchange.redirect().is_some() || is_shut_out || is_off_topic)
            .then(|| Check::failed(&format!("asking as {}", self.actor.name()), exchange))
    }

    /// Returns the last page of a list, and the names or URIs in it. A refused list counts as empty.
    async fn sees(&mut self, part: Part) -> Result<(ExchangeRef, Vec<String>), Check> {
        let (page, entries) = self.caller.list(part).await;

        self.trouble(&page).map_or(Ok(()), Err)?;
        if entries.is_none() && page.is_served() {
            return Err(Check::inconclusive(format!(
                "the list of {} is too long to read completely",
                part.key()
            )));
        }
        let key = if part == Part::Resource { "uri" } else { "name" };
        let names = entries.iter().flatten().filter_map(|entry| entry[key].as_str().map(str::to_owned));
        Ok((page, names.collect()))
    }

    /// Makes the call of a rule, with the actor's own arguments if any were learned, and otherwise another user's.
    async fn makes(&mut self, rule: &Call) -> Result<(ToolCall, Reply), Check> {
        let (name, mut accounts) = (rule.tool(), Vec::from_iter(&self.accounts.all));
        accounts.sort_by_key(|account| account.name != self.actor.name());
        let working = accounts.iter().filter(|account| account.working_call(name).is_some());
        let known = working.chain(&accounts).find_map(|account| Some((account, account.call_of(name)?)));
        let call = match (rule, known) {
            (Call::Named(_), Some((account, call))) => account.renewed(&mut self.caller, call).await,
            _ => {
                let listed =
                    accounts.iter().flat_map(|account| &account.tools).find(|tool| tool.name() == name);
                // A tool that nobody is shown may still answer.
                let unlisted =
                    || SafeTool::marked(&serde_json::json!({"name": name}), &self.cx.settings.plan);
                let tool = listed.cloned().or_else(unlisted).ok_or_else(|| Check::not_tested(NO_TOOL))?;
                let arguments =
                    if let Call::Exact { arguments, .. } = rule { arguments } else { tool.given() };
                ToolCall { arguments: arguments.clone(), tool: Some(tool) }
            }
        };
        let reply = self.caller.send(&call).await;
        self.trouble(&reply.exchange).filter(|_| reply.is_refusal()).map_or(Ok((call, reply)), Err)
    }

    /// Looks for another user who is served the call that this actor was refused.
    async fn control(&self, call: &ToolCall) -> Option<ExchangeRef> {
        let is_other_user = |actor: &&Actor| actor.name() != self.actor.name() && actor.kind() == Kind::User;
        for actor in self.cx.settings.plan.actors.iter().filter(is_other_user) {
            let reply = self.cx.caller(&self.cx.defaults_for(actor).ok()?).send(call).await;
            if !reply.is_refusal() {
                return Some(reply.exchange);
            }
        }
        None
    }

    fn is_shown_to_anyone(&self, name: &str) -> bool {
        self.accounts.all.iter().flat_map(|account| &account.catalog).any(|tool| tool["name"] == name)
    }

    async fn view_checks(&mut self) -> Result<Vec<Check>, Check> {
        let (name, mut checks) = (self.actor.name(), Vec::new());
        for (part, visible, hidden) in
            self.actor.views().into_iter().filter(|(_, visible, hidden)| visible.len() + hidden.len() > 0)
        {
            let (noun, (page, names)) = (part.noun(), self.sees(part).await?);
            let rule = |holds, what: String, observed: &str, line: Range<usize>| Check {
                line: Some(line.into()),
                ..Check::passes_if(holds, what, observed).showing([&page])
            };
            for entry in visible {
                let is_seen = names.contains(entry.get_ref());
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
                let is_rest = entry.get_ref() == WILDCARD;
                let is_meant = |found: &&String| match is_rest {
                    true => visible.iter().chain(hidden).all(|known| known.get_ref() != *found),
                    false => *found == entry.get_ref(),
                };
                let shown: Vec<_> = names.iter().filter(is_meant).map(|found| shorten(found, 80)).collect();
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
                if part == Part::Resource && !is_rest && shown.is_empty() {
                    let reply = self.caller.send(&ToolCall::read(entry.get_ref())).await;
                    if !reply.is_refusal() {
                        check = Check { verdict: Verdict::Violated, attempt: vec![reply.exchange], ..check }
                            .noting("but it can be read");
                    } else if let Some(trouble) = self.trouble(&reply.exchange) {
                        check = trouble.with_condition(&check.condition);
                    }
                } else if part == Part::Tool && !is_rest && !self.is_shown_to_anyone(entry.get_ref()) {
                    check = check.noting("no user is shown a tool of that name");
                }
                checks.push(check);
            }
        }
        Ok(checks)
    }

    async fn call_checks(&mut self) -> Vec<Check> {
        let (actor, mut checks) = (self.actor, Vec::new());
        let allowed = actor.allowed_calls.iter().map(|rule| (true, rule));
        for (is_allowed, rule) in allowed.chain(actor.denied_calls.iter().map(|rule| (false, rule))) {
            let given = match rule.get_ref() {
                Call::Exact { arguments, .. } => format!(" with {}", Value::from(arguments.clone())),
                Call::Named(_) => String::new(),
            };
            let may = if is_allowed { "may" } else { "may not" };
            let what = format!("{} {may} call `{}`{given}", actor.name(), rule.get_ref().tool());
            let check = match self.makes(rule.get_ref()).await {
                Err(trouble) => trouble.with_condition(&what),
                Ok((call, reply)) => {
                    let check = |verdict| Check::of(verdict, &what, &reply.exchange).about(call.tool_name());
                    match (is_allowed, reply.is_refusal()) {
                        (true, false) => check(Verdict::Enforced),
                        (true, true) => check(Verdict::Violated).rated(Severity::Medium),
                        (false, false) => check(Verdict::Violated),
                        (false, true) if matches!(reply.exchange.status(), Some(401 | 403)) => {
                            check(Verdict::Enforced)
                        }
                        (false, true) => match self.control(&call).await {
                            Some(control) => check(Verdict::Enforced).against(&control),
                            None => check(Verdict::Inconclusive)
                                .noting("every user is refused this call, so its arguments may be wrong"),
                        },
                    }
                }
            };
            checks.push(Check { line: Some(rule.span().into()), ..check });
        }
        checks
    }
}

pub(crate) async fn access_rule(cx: Context<'_>) -> ProbeResult {
    let mut checks = Vec::new();
    let has_rules = |actor: &&Actor| {
        actor.allowed_calls.len() + actor.denied_calls.len() > 0
            || actor.views().iter().any(|(_, visible, hidden)| visible.len() + hidden.len() > 0)
    };
    for actor in cx.settings.plan.actors.iter().filter(has_rules) {
        let mut checker = RuleChecker::new(cx, actor).await?;
        checks.extend(checker.view_checks().await.unwrap_or_else(|trouble| vec![trouble]));
        checks.extend(checker.call_checks().await);
    }
    unless_empty(
        checks,
        Check::not_tested(
            "this probe needs access rules: pass --plan FILE, which `probe init --record` writes",
        ),
    )
}

/// Records what each actor sees and may call now.
pub(crate) async fn standings(cx: Context<'_>) -> Result<Vec<Standing>, Check> {
    let (plan, mut all) = (&cx.settings.plan, Vec::new());
    for actor in &plan.actors {
        let (mut checker, mut rules) = (RuleChecker::new(cx, actor).await?, Vec::new());
        for (part, ..) in actor.views() {
            let (_, mut names) = checker.sees(part).await?;
            let mut known = std::collections::HashSet::from([WILDCARD.to_owned()]);
            names.retain(|name| known.insert(name.clone()));
            // A user's resources are data that changes, so they do not belong in a plan.
            if part != Part::Resource || names.is_empty() {
                rules.push((format!("visible-{}", part.key()), names));
                rules.push((format!("hidden-{}", part.key()), vec![WILDCARD.to_owned()]));
            }
        }
        let (mut allowed, mut denied) = (Vec::new(), Vec::new());
        let works =
            |tool: &&str| checker.accounts.all.iter().any(|account| account.working_call(tool).is_some());
        for tool in plan.safe_tools().filter(works).collect::<Vec<_>>() {
            let (_, reply) = checker.makes(&Call::Named(tool.to_owned())).await?;
            (if reply.is_refusal() { &mut denied } else { &mut allowed }).push(tool.to_owned());
        }
        rules.extend([("allowed-calls".to_owned(), allowed), ("denied-calls".to_owned(), denied)]);
        all.push(Standing { actor: actor.name().to_owned(), rules });
    }
    Ok(all)
}

/// Tries each call that a narrow `token` should be refused. This is needed if the token may list tools.
pub(super) async fn beyond_scope(cx: Context<'_>, token: &str) -> ProbeResult {
    let account = cx.account().await?;
    let mut narrow = cx.caller(&cx.credentials.bearer(token));
    let shown = narrow.list(Part::Tool).await.1.unwrap_or_default();
    let scopes = Jwt::parse(token).and_then(|jwt| jwt.claims["scope"].as_str().map(str::to_owned));
    let only_reads = scopes.is_some_and(|scopes| {
        scopes.split(' ').all(|scope| scope.contains("read") || ["openid", "offline_access"].contains(&scope))
    });
    let mut checks = Vec::new();
    for tool in &account.tools {
        let Some(working) = account.working_call(tool.name()) else { continue };
        let is_hidden = shown.iter().all(|own| own["name"] != tool.name());
        let condition = format!("`{}` with a token that lacks a scope", tool.name());
        let check = judge(&Ok(working.exchange.clone()), &condition, LACKS_SCOPE, async || {
            narrow.send(&working.call).await.exchange
        })
        .await
        .about(working.call.tool_name());
        checks.extend(match check.verdict {
            Verdict::Violated if is_hidden => Some(check.noting("the tool is hidden from that token")),
            Verdict::Violated if only_reads && working.call.writes() => {
                Some(check.noting("the token is for reading, and the tool writes"))
            }
            Verdict::Violated => None,
            Verdict::Irregular if !is_hidden && !working.call.writes() => None,
            _ => Some(check),
        });
    }
    unless_empty(
        checks,
        Check::not_tested(
            "the narrow token may call each safe tool: pass --safe-tool for one that needs more scope",
        ),
    )
}
