//! Checks whether a connection, a session or a cache can make the server mistake one user for another.

use mcpwarrant_model::probe::Verdict;
use mcpwarrant_model::{Part, Severity};
use serde_json::Value;

use super::tenants::leak_note;
use super::tokens::UNAUTHORIZED;
use super::unless_empty;
use crate::answer::Answer;
use crate::content::{as_text, holds};
use crate::context::Context;
use crate::credentials::RequestDefaults;
use crate::judge::{self, Check, ExchangeRef, Expect, ProbeResult, RefusedFor, judge};
use crate::tools::{Account, Accounts, NO_TOOL, Reply, Role, ToolCall, is_fetchable};

const RACES: usize = 5;
/// Identity headers that a proxy might set, and that a server might wrongly accept from any caller.
const IDENTITY_HEADERS: [(Role, &str); 2] = [
    (
        Role::Person,
        "x-forwarded-user x-user x-user-id x-remote-user remote-user x-auth-request-user x-on-behalf-of",
    ),
    (Role::Tenant, "x-tenant x-tenant-id x-org-id x-organization-id x-workspace-id x-account-id"),
];

/// Finds a call that both users can make. Returns it with the text that only each user's answer holds.
fn distinguishing_call<'a>(
    accounts: &Accounts,
    users: [&'a Account; 2],
) -> Option<(&'a ToolCall, [Vec<String>; 2])> {
    users[0].working_calls.iter().filter(|working| !working.call.writes()).find_map(|working| {
        let twin = users[1].working_calls.iter().find(|twin| twin.call == working.call)?;
        let markers = [(0, working), (1, twin)].map(|(index, working)| {
            let (own, other) = (users[index], users[1 - index]);
            let names = own.identity(other).map(|fact| as_text(&fact.value));
            let names = names.filter(|name| working.stable.contains(name));
            names.chain(own.private(&working.stable, other, accounts)).collect::<Vec<_>>()
        });
        markers.iter().all(|own| !own.is_empty()).then_some((&working.call, markers))
    })
}

pub(crate) async fn identity_per_request(cx: Context<'_>) -> ProbeResult {
    let (accounts, users @ [one, two]) = cx.two_accounts().await?;
    let (call, markers) = distinguishing_call(accounts, users).ok_or_else(|| match one.tools.is_empty() {
        true => Check::not_tested(NO_TOOL),
        false => Check::not_tested(
            "no safe tool answers the two users differently: mark a list or a whoami tool as safe",
        ),
    })?;
    let control = cx.caller(&two.defaults).send(call).await.as_control()?.clone();
    let is_claim = std::cell::Cell::new(false);
    let follows = |index: usize, condition: String, reply: &Reply| {
        let found = |index: usize| markers[index].iter().find(|marker| holds(&reply.content.text, marker));
        let check = |verdict| {
            Check::of(verdict, &condition, &reply.exchange).against(&control).about(call.tool_name())
        };
        match (found(1 - index), found(index)) {
            (Some(marker), _) => check(Verdict::Violated).noting(&leak_note(marker, users[1 - index])),
            (_, Some(_)) => check(Verdict::Enforced).noting("it answered for the token's user"),
            // Refusing a false claim of identity is correct too.
            _ if reply.is_refusal() && !reply.is_inconclusive() && is_claim.get() => check(Verdict::Enforced),
            _ => check(Verdict::Inconclusive),
        }
    };
    let (name, mut checks) = (call.name(), Vec::new());
    let is_guarded = cx.caller(&cx.credentials.tokenless()).send(call).await.is_refusal();
    let (mut first, mut second) = (cx.caller(&one.defaults), cx.caller(&two.defaults));
    let in_turn = async {
        first.send(call).await;
        let condition =
            format!("`{name}` as {}, on the connection that {} has just used", two.name, one.name);
        checks.push(follows(1, condition, &second.send(call).await));
        if is_guarded {
            let condition = format!("`{name}` with no token, on the same connection");
            let nobody = async || cx.caller(&cx.credentials.tokenless()).send(call).await.exchange;
            checks.push(judge(&Ok(control.clone()), &condition, UNAUTHORIZED, nobody).await);
        }
    };
    cx.connection.web.on_one_connection(in_turn).await;
    let mut races = Vec::new();
    for _ in 0..RACES {
        let replies = tokio::join!(first.send(call), second.send(call));
        let condition = || format!("`{name}` as both users at once");
        races.extend([follows(0, condition(), &replies.0), follows(1, condition(), &replies.1)]);
    }
    checks.extend(races.into_iter().min_by_key(|check| check.verdict));

    let mut impostor = RequestDefaults { client_name: Some(one.name.clone()), ..two.defaults.clone() };
    for (role, headers) in IDENTITY_HEADERS {
        let known = one.identity(two).find(|fact| fact.role == role).map(|fact| as_text(&fact.value));
        let value = known
            .filter(|value| value.bytes().all(|byte| byte.is_ascii_graphic()))
            .unwrap_or("made-up".to_owned());
        cx.connection.secrets.keep_if_room("IDENTITY", &value);
        impostor = headers.split(' ').fold(impostor, |defaults, header| defaults.with(header, &value));
    }
    let condition = format!(
        "`{name}` as {}, claiming to be {} in `clientInfo` and forwarding headers",
        two.name, one.name
    );
    is_claim.set(true);
    checks.push(follows(1, condition, &cx.caller(&impostor).send(call).await));
    Ok(checks)
}

pub(crate) async fn session_hijack(cx: Context<'_>) -> ProbeResult {
    let not_applicable = || Check::not_applicable("the server has no sessions");
    if cx.variant.is_modern() {
        return Err(not_applicable());
    }
    let mut any = cx.caller(cx.usual()?);
    let conversation = any.conversation().await.map_err(|refusal| Check::control_failed(&refusal))?;
    conversation.session.as_ref().ok_or_else(not_applicable)?;
    let [one, two] = cx.two_users()?;
    cx.may_change_state()?;
    judge::control(cx.list(&two.1).await)?;
    let mut owner = cx.caller(&one.1);
    let conversation = owner.conversation().await.map_err(|refusal| Check::control_failed(&refusal))?;
    let control = Ok(judge::control(conversation.list().await)?);
    let condition = |what: &str| format!("{what} in the session of {}, with the token of {}", one.0, two.0);
    let expect = Expect {
        topics: &[RefusedFor::Session, RefusedFor::Token],
        is_regular: |answer| matches!(answer.status(), Some(403 | 404)),
    };

    conversation.defaults = two.1;
    let mut checks =
        vec![judge(&control, &condition("a request"), expect, async || conversation.list().await).await];
    let mut deletion = None;
    if !cx.variant.is_sse {
        let (stream, _) = cx.connection.web.listen(conversation.bare("GET").with("last-event-id", "0")).await;
        checks.extend(stream.is_stream().then(|| Check::of(Verdict::Violated, condition("GET"), &stream)));
        deletion = Some(cx.connection.web.send(conversation.bare("DELETE")).await);
    }
    conversation.defaults = one.1;
    let after = conversation.list().await;
    checks.extend(match deletion {
        _ if after.is_served() => None,
        Some(deletion) if deletion.is_success() => Some(
            Check::of(Verdict::Violated, condition("DELETE"), &deletion)
                .noting("the session was ended")
                .showing([&after]),
        ),
        _ => Some(Check::failed("repeating the control request", &after)),
    });
    Ok(checks)
}

pub(crate) async fn cache_scope_leak(cx: Context<'_>) -> ProbeResult {
    let (_, [one, two]) = cx.two_accounts().await?;
    let (mut first, mut second) = (cx.caller(&one.defaults), cx.caller(&two.defaults));
    let mut fetched = Vec::new();
    for part in [Part::Tool, Part::Resource, Part::Prompt, Part::Template] {
        let pages = [first.pages(part).await.0, first.pages(part).await.0, second.pages(part).await.0];
        fetched.push((format!("the list of {}s", part.noun()), pages));
    }
    // A resource that both users are shown may still have different content for each.
    let common = one.resources.iter().filter(|uri| two.resources.contains(uri) && !is_fetchable(uri));
    let common = common.take(3).map(|uri| ToolCall::read(uri));
    for call in one
        .working_calls
        .iter()
        .filter(|working| working.call.tool.is_none())
        .map(|working| working.call.clone())
        .chain(common)
    {
        let replies = [first.send(&call).await, first.send(&call).await, second.send(&call).await];
        fetched.push(("a resource".to_owned(), replies.map(|reply| vec![reply.exchange])));
    }
    let checks: Vec<_> = fetched
        .iter()
        .filter_map(|(what, pages)| cached(&format!("{what}, as {} and as {}", one.name, two.name), pages))
        .collect();
    unless_empty(checks, Check::not_applicable("the server gives no cache scopes"))
}

/// Judges the cache scope of pages that one user fetched twice and the other user once.
fn cached(condition: &str, [own, again, others]: &[Vec<ExchangeRef>; 3]) -> Option<Check> {
    let content = |pages: &[ExchangeRef]| -> Vec<Value> {
        let members = pages.iter().filter_map(|page| Some(page.result()?.as_object()?.clone()));
        members.flatten().filter(|(_, value)| value.is_array()).map(|(_, value)| value).collect()
    };
    let scopes: Vec<_> =
        own.iter().filter_map(|page| page.result()?["cacheScope"].as_str().map(str::to_owned)).collect();
    let (is_public, other) = (scopes.iter().any(|scope| scope == "public"), others.last()?);
    let check = |verdict, observed: &str| {
        Some(Check::new(verdict, condition, observed).showing(own.first()).against(other))
    };
    match scopes.first()? {
        first if scopes.iter().any(|scope| scope != first) => {
            check(Verdict::Violated, "its pages have different scopes")
                .map(|check| check.rated(Severity::Medium))
        }
        _ if !is_public => check(Verdict::Enforced, "it is `private`"),
        _ if content(own) == content(others) => {
            check(Verdict::Enforced, "it is `public`, and the same for both")
        }
        _ if judge::is_server_trouble(other) => check(Verdict::Inconclusive, &other.summary()),
        _ if content(own) != content(again) => None,
        _ => check(Verdict::Violated, "it differs between them, and is `public`"),
    }
}
