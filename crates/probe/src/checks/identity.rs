//! Whether a connection, a session or a cache can pass one user off as another.

use mcpwarrant_model::Severity;
use mcpwarrant_model::probe::Verdict;
use serde_json::Value;

use super::tenants::holding;
use super::tokens::UNAUTHORIZED;
use crate::answer::Answer;
use crate::content::{as_text, holds};
use crate::judge::{self, Check, Expect, Outcome, Seen, Topic, judge};
use crate::link::{Dress, Link, Way};
use crate::run::Run;
use crate::tools::{Account, Accounts, Ask, Caller, NO_TOOL, Reply, Role, is_fetchable};

const RACES: usize = 5;
/// What a proxy in front might set, and a server might believe of anyone.
const CLAIMS: [(Role, &str); 2] = [
    (
        Role::Person,
        "x-forwarded-user x-user x-user-id x-remote-user remote-user x-auth-request-user x-on-behalf-of",
    ),
    (Role::Tenant, "x-tenant x-tenant-id x-org-id x-organization-id x-workspace-id x-account-id"),
];

/// The same request, and for each user what only its answer holds.
fn telling<'a>(accounts: &Accounts, users: [&'a Account; 2]) -> Option<(&'a Ask, [Vec<String>; 2])> {
    users[0].uses.iter().filter(|used| !used.ask.writes()).find_map(|used| {
        let twin = users[1]
            .uses
            .iter()
            .find(|twin| twin.ask.name() == used.ask.name() && twin.ask.arguments == used.ask.arguments)?;
        let markers = [(0, used), (1, twin)].map(|(index, used)| {
            let (own, other) = (users[index], users[1 - index]);
            let names = own
                .identity(other)
                .map(|fact| as_text(&fact.value))
                .filter(|name| used.steady.contains(name));
            names.chain(own.private(&used.steady, other, accounts)).collect::<Vec<_>>()
        });
        markers.iter().all(|own| !own.is_empty()).then_some((&used.ask, markers))
    })
}

pub(crate) async fn identity_per_request(run: &Run, way: &Way) -> Outcome {
    let (accounts, users @ [one, two]) = run.two_accounts(way).await?;
    let (ask, markers) = telling(accounts, users).ok_or_else(|| match one.tools.is_empty() {
        true => Check::lacking(NO_TOOL),
        false => Check::lacking(
            "no safe tool answers the two users differently: mark one that lists, or tells who asks",
        ),
    })?;
    let caller = |dress: &Dress| Caller::new(run, way, dress);
    let control = caller(&two.dress).ask(ask).await.as_control()?.clone();
    let is_claim = std::cell::Cell::new(false);
    let follows = |index: usize, condition: String, reply: &Reply| {
        let found = |index: usize| markers[index].iter().find(|marker| holds(&reply.content.text, marker));
        let check = |verdict| Check::of(verdict, &condition, &reply.seen).against(&control).about(ask);
        match (found(1 - index), found(index)) {
            (Some(marker), _) => check(Verdict::Violated).noting(&holding(marker, users[1 - index])),
            (_, Some(_)) => check(Verdict::Enforced).noting("it follows the token"),
            // To refuse a false claim is right too.
            _ if reply.is_refusal() && !reply.is_beside_the_point() && is_claim.get() => {
                check(Verdict::Enforced)
            }
            _ => check(Verdict::Inconclusive),
        }
    };
    let (name, mut checks) = (ask.name(), Vec::new());
    let is_guarded = caller(&run.tokenless()).ask(ask).await.is_refusal();
    let (mut first, mut second) = (caller(&one.dress), caller(&two.dress));
    let in_turn = async {
        first.ask(ask).await;
        let condition =
            format!("`{name}` as {}, on the connection that {} has just used", two.name, one.name);
        checks.push(follows(1, condition, &second.ask(ask).await));
        if is_guarded {
            let condition = format!("`{name}` with no token, on the same connection");
            let nobody = async || caller(&run.tokenless()).ask(ask).await.seen;
            checks.push(judge(&Ok(control.clone()), &condition, UNAUTHORIZED, nobody).await);
        }
    };
    run.web.on_one_connection(in_turn).await;
    let mut races = Vec::new();
    for _ in 0..RACES {
        let replies = tokio::join!(first.ask(ask), second.ask(ask));
        let condition = || format!("`{name}` as both users at once");
        races.extend([follows(0, condition(), &replies.0), follows(1, condition(), &replies.1)]);
    }
    checks.extend(races.into_iter().min_by_key(|check| check.verdict));

    let mut impostor = Dress { alias: Some(one.name.clone()), ..two.dress.clone() };
    for (role, headers) in CLAIMS {
        let known = one.identity(two).find(|fact| fact.role == role).map(|fact| as_text(&fact.value));
        let value = known
            .filter(|value| value.bytes().all(|byte| byte.is_ascii_graphic()))
            .unwrap_or("made-up".to_owned());
        run.vault.keep_if_room("IDENTITY", &value);
        impostor = headers.split(' ').fold(impostor, |dress, header| dress.with(header, &value));
    }
    let condition = format!(
        "`{name}` as {}, claiming to be {} in `clientInfo` and forwarding headers",
        two.name, one.name
    );
    is_claim.set(true);
    checks.push(follows(1, condition, &caller(&impostor).ask(ask).await));
    Ok(checks)
}

pub(crate) async fn session_hijack(run: &Run, way: &Way) -> Outcome {
    let absent = || Check::absent("it has no sessions");
    if way.is_modern() {
        return Err(absent());
    }
    let mut any = Caller::new(run, way, run.usual()?);
    any.link()
        .await
        .map_err(|refusal| Check::failed("the control", &refusal))?
        .session
        .as_ref()
        .ok_or_else(absent)?;
    let [one, two] = run.two_users()?;
    run.may_change_state()?;
    judge::control(run.list(way, &two.1).await)?;
    let mut owner = Caller::new(run, way, &one.1);
    let link: &mut Link<'_> = owner.link().await.map_err(|refusal| Check::failed("the control", &refusal))?;
    let control = Ok(judge::control(link.list().await)?);
    let condition = |what: &str| format!("{what} in the session of {}, with the token of {}", one.0, two.0);
    let expect = Expect {
        topics: &[Topic::Session, Topic::Token],
        is_regular: |answer| matches!(answer.status(), Some(403 | 404)),
    };

    link.dress = two.1;
    let mut checks = vec![judge(&control, &condition("a request"), expect, async || link.list().await).await];
    let mut deletion = None;
    if !way.is_sse {
        let (stream, _) = run.web.listen(link.bare("GET").with("last-event-id", "0")).await;
        checks.extend(stream.is_stream().then(|| Check::of(Verdict::Violated, condition("GET"), &stream)));
        deletion = Some(run.web.send(link.bare("DELETE")).await);
    }
    link.dress = one.1;
    let after = link.list().await;
    checks.extend(match deletion {
        _ if after.is_served() => None,
        Some(deletion) if deletion.is_success() => Some(
            Check::of(Verdict::Violated, condition("DELETE"), &deletion)
                .noting("the session was ended")
                .showing([&after]),
        ),
        _ => Some(Check::failed("the control afterwards", &after)),
    });
    Ok(checks)
}

pub(crate) async fn cache_scope_leak(run: &Run, way: &Way) -> Outcome {
    if !way.is_modern() {
        return Err(Check::absent("only the revision of 2026-07-28 has cache scopes"));
    }
    let (_, [one, two]) = run.two_accounts(way).await?;
    let (mut first, mut second) = (Caller::new(run, way, &one.dress), Caller::new(run, way, &two.dress));
    let mut fetched = Vec::new();
    for (noun, what) in [
        ("tool", "tools"),
        ("resource", "resources"),
        ("prompt", "prompts"),
        ("resourceTemplate", "resource templates"),
    ] {
        fetched.push((
            format!("the list of {what}"),
            [first.pages(noun).await.0, first.pages(noun).await.0, second.pages(noun).await.0],
        ));
    }
    // One that both are shown may still be filled in for each.
    let common = one
        .resources
        .iter()
        .filter(|uri| two.resources.contains(uri) && !is_fetchable(uri))
        .take(3)
        .map(|uri| Ask::read(uri));
    for ask in
        one.uses.iter().filter(|used| used.ask.tool.is_none()).map(|used| used.ask.clone()).chain(common)
    {
        let replies = [first.ask(&ask).await, first.ask(&ask).await, second.ask(&ask).await];
        fetched.push(("a resource".to_owned(), replies.map(|reply| vec![reply.seen])));
    }
    let checks: Vec<_> = fetched
        .iter()
        .filter_map(|(what, pages)| cached(&format!("{what}, as {} and as {}", one.name, two.name), pages))
        .collect();
    if checks.is_empty() { Err(Check::absent("it gives no cache scopes")) } else { Ok(checks) }
}

/// The pages that one user got twice, and that the other got.
fn cached(condition: &str, [own, again, others]: &[Vec<Seen>; 3]) -> Option<Check> {
    let content = |pages: &[Seen]| -> Vec<Value> {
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
        _ if judge::is_trouble(other) => check(Verdict::Inconclusive, &other.summary()),
        _ if content(own) != content(again) => None,
        _ => check(Verdict::Violated, "it differs between them, and is `public`"),
    }
}
