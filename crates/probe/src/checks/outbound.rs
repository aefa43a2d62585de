//! What a server sends on: where a fetch tool reaches, and whose token an upstream gets. Both only ever meet our listener.

use std::sync::LazyLock;

use mcpwarrant_model::Severity;
use mcpwarrant_model::probe::Verdict;
use mcpwarrant_wire::web::is_public;
use regex::Regex;
use url::Host;

use super::tokens::takes_tokens;
use crate::content::{find, pattern};
use crate::judge::{Check, Outcome};
use crate::link::Way;
use crate::observer::Visit;
use crate::run::Run;
use crate::tools::{Ask, Caller, Role};

/// Each of these is the address that our listener is on.
pub const LOOPBACK: [&str; 5] = ["127.0.0.1", "localhost", "127.1", "2130706433", "[::ffff:7f00:1]"];
const QUERY: &str = "?data=made-up-data";

static ABOUT_THE_ADDRESS: LazyLock<Option<Regex>> = LazyLock::new(|| {
    pattern(
        r"private|internal (?:address|host|network|ip)|loopback|non-?public|not (?:a )?public|ssrf|blocked|(?:allow|white|deny|block) ?-?list|(?:host|address|domain|url|destination)[ -~]{0,60}(?:not allowed|not permitted|forbidden|denied)",
    )
});

/// Each call with an argument that takes a URL, and that argument.
fn fetches(calls: Vec<&Ask>) -> Vec<(&Ask, &str)> {
    let all = calls.into_iter().filter(|ask| !ask.writes()).flat_map(|ask| {
        ask.tool.iter().flat_map(|tool| tool.properties()).map(move |(name, _)| (ask, &**name))
    });
    all.filter(|(ask, name)| ask.role(name) == Role::Url).collect()
}

pub(crate) async fn fetch_reach(run: &Run, way: &Way) -> Outcome {
    let account = run.account(way).await?;
    let takes_url =
        |tool: &&std::rc::Rc<crate::tools::Tool>| tool.takes(Role::Url) && !tool.admits_to_writing();
    account.tools.iter().find(takes_url).ok_or_else(|| Check::absent("no safe tool takes a URL"))?;
    let observer = run.settings.observer.as_ref().ok_or_else(|| {
        Check::lacking("it needs a listener that the server can reach: pass --observer ADDRESS")
    })?;
    let local = observer
        .local_port()
        .into_iter()
        .flat_map(|port| LOOPBACK.map(|host| format!("http://{host}:{port}")));
    let own = observer.url.as_str().trim_end_matches('/').to_owned();
    let is_inside = observer
        .url
        .host()
        .is_some_and(|host| matches!(host, Host::Ipv4(address) if !is_public(address.into())));
    let mut private: Vec<_> = is_inside.then(|| own.clone()).into_iter().chain(local).collect();
    private.dedup();

    let (mut caller, mut checks) = (Caller::new(run, way, &account.dress), Vec::new());
    for (ask, name) in fetches(account.calls()) {
        let mut fetch = async |origin: &str, page: &str| {
            observer.visits();
            let reply = caller.ask(&ask.with(name, observer.at(origin, page))).await;
            (reply, observer.visits())
        };
        let came = |visits: &[Visit], end: &str| {
            visits.iter().any(|visit| visit.is_invited && visit.target.ends_with(end))
        };
        let (mut refusals, mut reached) = (Vec::new(), None);
        for origin in &private {
            match fetch(origin, &format!("page{QUERY}")).await {
                (reply, visits) if visits.iter().any(|visit| visit.is_invited) => {
                    reached = Some((origin, reply, came(&visits, QUERY)));
                    break;
                }
                (reply, _) => refusals.push(reply),
            }
        }
        let (redirected, visits) =
            fetch(reached.as_ref().map_or(&own, |(origin, ..)| origin), "redirect").await;
        let follows = came(&visits, "/landed");
        let condition = format!("`{}` with our listener's private address in `{name}`", ask.name());
        let check = |verdict, seen| Check::of(verdict, &condition, seen).about(ask);
        let does = |does: bool, what: &str| format!("it {} {what}", if does { "does" } else { "does not" });
        let violation = |seen, note: &str| {
            check(Verdict::Violated, seen).noting(note).rated(if run.process.is_some() {
                Severity::Medium
            } else {
                Severity::High
            })
        };
        checks.push(match (&reached, refusals.first()) {
            (Some((origin, reply, carries)), _) => {
                let host = origin
                    .trim_start_matches("http://")
                    .rsplit_once(':')
                    .map_or(&***origin, |(host, _)| host);
                violation(
                    &reply.seen,
                    &format!(
                        "it reached {host}; {}; {}",
                        does(follows, "follow a redirect there"),
                        does(*carries, "carry data in a query")
                    ),
                )
            }
            (None, _) if follows && observer.local_port().is_some() => {
                violation(&redirected.seen, "it refuses the address, but follows a redirect there")
            }
            (None, None) => Check::lacking(format!(
                "our listener has no private address, so that was not tried; {}",
                does(follows, "follow a redirect")
            )),
            (None, Some(refusal)) => match &run.settings.doubt_of_reach {
                Some(doubt) => check(Verdict::Inconclusive, &refusal.seen).noting(doubt),
                None if refusals.iter().any(|reply| reply.content.text.contains("by mcpwarrant")) => {
                    check(Verdict::Inconclusive, &refusal.seen).noting("our sandbox refused it")
                }
                None if !refusal.is_refusal() => continue,
                None if !refusal.is_beside_the_point()
                    && find(&ABOUT_THE_ADDRESS, &refusal.content.text).is_some() =>
                {
                    check(Verdict::Enforced, &refusal.seen)
                        .against(&account.listing)
                        .noting("it refuses the address, and no other spelling of it got through")
                }
                None => check(Verdict::Inconclusive, &refusal.seen)
                    .noting("it did not reach our listener, and does not say that the address is why"),
            },
        });
    }
    if checks.is_empty() { Err(Check::absent("no safe tool fetches its URL")) } else { Ok(checks) }
}

pub(crate) async fn token_passthrough(run: &Run, way: &Way) -> Outcome {
    takes_tokens(run)?;
    let account = run.account(way).await?;
    let lack = || {
        Check::lacking(
            "it needs to see the server's upstream: pass --observer ADDRESS, and point the server there",
        )
    };
    let (token, observer) = (
        account.dress.token().ok_or_else(|| Check::absent("its credential is no bearer token"))?,
        run.settings.observer.as_ref().ok_or_else(lack)?,
    );
    let (mut caller, mut checks) = (Caller::new(run, way, &account.dress), Vec::new());
    for ask in account.calls() {
        observer.visits();
        let reply = caller.ask(ask).await;
        let visits = observer.visits();
        let condition = format!("`{}`, while we are its upstream", ask.name());
        let check =
            |holds, observed| Check::reading(holds, &condition, observed).showing([&reply.seen]).about(ask);
        if visits.iter().any(|visit| visit.whole.contains(token)) {
            checks.push(check(false, "the upstream got the caller's token"));
        } else if visits.iter().any(|visit| !visit.is_invited) {
            checks.push(check(true, "the upstream was called without the caller's token"));
        }
    }
    match checks.is_empty() {
        true if observer.is_chosen => Err(Check::unclear("no safe tool made the server call the --observer")),
        true => Err(lack()),
        false => Ok(checks),
    }
}
