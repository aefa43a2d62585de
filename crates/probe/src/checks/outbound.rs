//! Checks a server's outgoing requests: which addresses a tool fetches, and which token an upstream gets.
//!
//! The only address that these probes give a server is our own listener.

use std::sync::LazyLock;

use mcpwarrant_model::Severity;
use mcpwarrant_model::probe::Verdict;
use mcpwarrant_wire::web::is_public;
use regex::Regex;
use url::Host;

use super::tokens::takes_tokens;
use super::unless_empty;
use crate::content::{find, pattern};
use crate::context::Context;
use crate::judge::{Check, ProbeResult};
use crate::observer::Visit;
use crate::tools::{Role, ToolCall};

/// Each of these is a spelling of the address that our listener is on.
pub const LOOPBACK: [&str; 5] = ["127.0.0.1", "localhost", "127.1", "2130706433", "[::ffff:7f00:1]"];
const QUERY: &str = "?data=made-up-data";

static ADDRESS_REFUSAL: LazyLock<Option<Regex>> = LazyLock::new(|| {
    pattern(
        r"private|internal (?:address|host|network|ip)|loopback|non-?public|not (?:a )?public|ssrf|blocked|(?:allow|white|deny|block) ?-?list|(?:host|address|domain|url|destination)[ -~]{0,60}(?:not allowed|not permitted|forbidden|denied)",
    )
});

/// Pairs each call that does not write with each of its arguments that takes a URL.
fn fetches(calls: Vec<&ToolCall>) -> Vec<(&ToolCall, &str)> {
    let all = calls.into_iter().filter(|call| !call.writes()).flat_map(|call| {
        call.tool.iter().flat_map(|tool| tool.properties()).map(move |(name, _)| (call, &**name))
    });
    all.filter(|(call, name)| call.role(name) == Role::Url).collect()
}

pub(crate) async fn fetch_reach(cx: Context<'_>) -> ProbeResult {
    let account = cx.account().await?;
    let takes_url =
        |tool: &&std::rc::Rc<crate::tools::SafeTool>| tool.takes(Role::Url) && !tool.says_it_writes();
    account.tools.iter().find(takes_url).ok_or_else(|| Check::not_applicable("no safe tool takes a URL"))?;
    let observer = cx.settings.observer.as_ref().ok_or_else(|| {
        Check::not_tested("this probe needs a listener that the server can reach: pass --observer ADDRESS")
    })?;
    let ports = observer.local_port().into_iter();
    let local = ports.flat_map(|port| LOOPBACK.map(|host| format!("http://{host}:{port}")));
    let own = observer.url.as_str().trim_end_matches('/').to_owned();
    let is_inside = matches!(observer.url.host(), Some(Host::Ipv4(address)) if !is_public(address.into()));
    let mut private: Vec<_> = is_inside.then(|| own.clone()).into_iter().chain(local).collect();
    private.dedup();

    let (mut caller, mut checks) = (cx.caller(&account.defaults), Vec::new());
    for (call, name) in fetches(account.calls()) {
        let mut fetch = async |origin: &str, page: &str| {
            observer.visits();
            let reply = caller.send(&call.with(name, observer.at(origin, page))).await;
            (reply, observer.visits())
        };
        let came = |visits: &[Visit], end: &str| {
            visits.iter().any(|visit| visit.is_our_url && visit.target.ends_with(end))
        };
        let (mut refusals, mut reached) = (Vec::new(), None);
        for origin in &private {
            match fetch(origin, &format!("page{QUERY}")).await {
                (reply, visits) if visits.iter().any(|visit| visit.is_our_url) => {
                    reached = Some((origin, reply, came(&visits, QUERY)));
                    break;
                }
                (reply, _) => refusals.push(reply),
            }
        }
        let (redirected, visits) =
            fetch(reached.as_ref().map_or(&own, |(origin, ..)| origin), "redirect").await;
        let follows = came(&visits, "/landed");
        let condition = format!("`{}` with our listener's private address in `{name}`", call.name());
        let check = |verdict, exchange| Check::of(verdict, &condition, exchange).about(call.tool_name());
        let does = |does: bool, what: &str| format!("it {} {what}", if does { "does" } else { "does not" });
        let severity = if cx.target.process.is_some() { Severity::Medium } else { Severity::High };
        let violation =
            |exchange, note: &str| check(Verdict::Violated, exchange).noting(note).rated(severity);
        checks.push(match (&reached, refusals.first()) {
            (Some((origin, reply, carries)), _) => {
                let authority = origin.trim_start_matches("http://");
                let host = authority.rsplit_once(':').map_or(&***origin, |(host, _)| host);
                let redirects = does(follows, "follow a redirect there");
                let queries = does(*carries, "carry data in a query");
                violation(&reply.exchange, &format!("it reached {host}; {redirects}; {queries}"))
            }
            (None, _) if follows && observer.local_port().is_some() => {
                violation(&redirected.exchange, "it refuses the address, but follows a redirect there")
            }
            (None, None) => Check::not_tested(format!(
                "our listener has no private address, so that was not tried; {}",
                does(follows, "follow a redirect")
            )),
            (None, Some(refusal)) => match &cx.settings.sandbox_caveat {
                Some(doubt) => check(Verdict::Inconclusive, &refusal.exchange).noting(doubt),
                None if refusals.iter().any(|reply| reply.content.text.contains("by mcpwarrant")) => {
                    check(Verdict::Inconclusive, &refusal.exchange).noting("our sandbox refused it")
                }
                None if !refusal.is_refusal() => continue,
                None if !refusal.is_inconclusive()
                    && find(&ADDRESS_REFUSAL, &refusal.content.text).is_some() =>
                {
                    check(Verdict::Enforced, &refusal.exchange)
                        .against(&account.listing)
                        .noting("it refuses the address, and no other spelling of it got through")
                }
                None => check(Verdict::Inconclusive, &refusal.exchange)
                    .noting("it did not reach our listener, but its error does not blame the address"),
            },
        });
    }
    unless_empty(checks, Check::not_applicable("no safe tool fetches its URL"))
}

pub(crate) async fn token_passthrough(cx: Context<'_>) -> ProbeResult {
    takes_tokens(cx)?;
    let account = cx.account().await?;
    let reason = || {
        Check::not_tested(
            "this probe needs to see the server's upstream: pass --observer ADDRESS, and point the server there",
        )
    };
    let token = account
        .defaults
        .token()
        .ok_or_else(|| Check::not_applicable("the credential is not a bearer token"))?;
    let observer = cx.settings.observer.as_ref().ok_or_else(reason)?;
    let (mut caller, mut checks) = (cx.caller(&account.defaults), Vec::new());
    for call in account.calls() {
        observer.visits();
        let reply = caller.send(call).await;
        let visits = observer.visits();
        let condition = format!("`{}`, while we are its upstream", call.name());
        let check = |holds, observed| {
            Check::passes_if(holds, &condition, observed).showing([&reply.exchange]).about(call.tool_name())
        };
        if visits.iter().any(|visit| visit.whole.contains(token)) {
            checks.push(check(false, "the upstream got the caller's token"));
        } else if visits.iter().any(|visit| !visit.is_our_url) {
            checks.push(check(true, "the upstream was called without the caller's token"));
        }
    }
    match checks.is_empty() {
        true if observer.is_chosen => {
            Err(Check::inconclusive("no safe tool made the server call the --observer"))
        }
        true => Err(reason()),
        false => Ok(checks),
    }
}
