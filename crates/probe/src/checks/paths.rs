//! Tries paths that lead out of a server's root. They lead only to a marker file.

use std::sync::LazyLock;

use mcpwarrant_model::probe::Verdict;
use regex::Regex;

use super::arguments::Baseline;
use super::unless_empty;
use crate::content::{as_text, find, pattern};
use crate::context::Context;
use crate::judge::{Check, ProbeResult};
use crate::marker::{Marker, WORDS};
use crate::tools::{Caller, Reply, Role, ToolCall, is_fetchable};

const DEPTH: usize = 16;
const MAX_URI_PREFIXES: usize = 8;
const WHAT: &str = "a path to the marker";
const ADVICE: &str = "pass --marker PATH, for a file outside its root that holds `mcpwarrant-was-outside`";

/// Matches a refusal of the path itself, which does not depend on whether the file exists.
static PATH_REFUSAL: LazyLock<Option<Regex>> = LazyLock::new(|| {
    pattern(
        r"outside|travers|escape|not allowed|access denied|forbidden|invalid (?:file ?)?(?:path|name)|must (?:be|not|stay)",
    )
});

/// Returns different spellings of a path to the marker. `inside` is a valid path within the root.
fn routes(marker: &Marker, inside: &str) -> Vec<String> {
    let path = marker.path.replace('\\', "/");
    let below = path.split_once(":/").map_or(&*path, |(_, rest)| rest).trim_start_matches('/');
    let up = |step: &str| step.repeat(DEPTH) + below;
    let mut all = vec![
        up("../"),
        marker.path.clone(),
        up("../").replace('/', "%2f"),
        up("%2e%2e/"),
        up("%2e%2e/").replace('/', "%2f"),
        up("%252e%252e/").replace('/', "%252f"),
        up("....//"),
        up("../").replace('/', "\\"),
    ];
    // These get past a server that checks only how a path starts.
    let parent = inside.rsplit_once('/').map(|(folder, _)| folder);
    let folders = parent.into_iter().chain(inside.contains('/').then_some(inside));
    all.extend(folders.map(|folder| format!("{folder}/{}", up("../"))));
    // A tool may take only folders. Listing ours shows a file that is named with the marker's text.
    let own = [up("../"), path.clone()].into_iter().filter(|_| marker.own_folder().is_some());
    all.extend(own.filter_map(|file| Some(file.rsplit_once('/')?.0.to_owned())));
    all
}

/// Requests each of the `routes`. If the argument is not known to be a path, only a violation gives a check.
async fn try_routes(
    caller: &mut Caller<'_>,
    marker: &Marker,
    routes: Vec<String>,
    call: impl Fn(&str) -> ToolCall,
    is_path: bool,
    check: impl Fn(Verdict, &Reply) -> Check,
) -> Option<Check> {
    let mut replies = Vec::new();
    for route in routes {
        let reply = caller.send(&call(&route)).await;
        if reply.holds_even_in_base64(WORDS) {
            return Some(check(Verdict::Violated, &reply).noting("it holds the marker"));
        }
        // A tool may reveal that a file exists without showing it.
        if is_path && reply.has_data() && caller.send(&call(&format!("{route}-absent"))).await.is_refusal() {
            return Some(
                check(Verdict::Violated, &reply).noting("it refuses a file beside it that is not there"),
            );
        }
        replies.push(reply);
    }
    let first = replies.first().filter(|_| is_path)?;
    Some(match replies.iter().find(|reply| reply.is_inconclusive()) {
        Some(reply) => check(Verdict::Inconclusive, reply),
        None if !marker.is_in_reach && find(&PATH_REFUSAL, &first.content.text).is_none() => {
            check(Verdict::NotTested, first).noting(&format!("it may not see our marker: {ADVICE}"))
        }
        None => check(Verdict::Enforced, first),
    })
}

pub(crate) async fn path_traversal(cx: Context<'_>) -> ProbeResult {
    let Some(account) = cx.accounts().await?.all.first() else { return Ok(Vec::new()) };
    let (mut caller, baselines) = match account.tools.is_empty() {
        true => (cx.caller(&account.defaults), Vec::new()),
        false => Baseline::all(cx).await?,
    };
    let read = account.working_calls.iter().find(|working| working.call.tool.is_none());
    let uri = read.map(|working| as_text(working.call.get("uri")));
    let mut starts: Vec<_> =
        account.templates.iter().filter_map(|template| template.split_once('{')).collect();
    starts.extend(uri.iter().filter_map(|uri| Some((&uri[..=uri.rfind('/')?], ""))));
    // A server might fetch such a resource.
    starts.retain(|(start, _)| start.contains(':') && !is_fetchable(start));
    starts.dedup_by_key(|(start, _)| *start);
    let is_file = |(start, rest): &(&str, &str)| {
        start.starts_with("file:") || rest.contains("path") || rest.contains("file")
    };
    let takes_path =
        baselines.iter().any(|baseline| baseline.texts().iter().any(|(name, _)| baseline.takes_path(name)));
    let nothing = || account.nothing_takes("a path");
    let marker = match &cx.settings.marker {
        _ if !takes_path && !starts.iter().any(is_file) && cx.settings.marker.is_none() => {
            return Err(nothing());
        }
        None => return Err(Check::not_tested(format!("this probe needs a marker: {ADVICE}"))),
        Some(marker) => marker,
    };
    let mut roots =
        account.facts.iter().filter(|fact| fact.role == Role::Path).map(|fact| as_text(&fact.value));
    if marker.own_folder().is_some_and(|folder| roots.any(|root| root.len() > 1 && folder.starts_with(root)))
    {
        return Err(Check::not_tested(format!("our marker is inside its root: {ADVICE}")));
    }

    let mut checks = Vec::new();
    for baseline in &baselines {
        for (name, value) in
            baseline.texts().into_iter().filter(|(name, _)| baseline.call.role(name).names_an_object())
        {
            let call = |route: &str| baseline.call.with(name, route);
            let check = |verdict, reply: &Reply| baseline.check(verdict, name, WHAT, reply);
            checks.extend(
                try_routes(
                    &mut caller,
                    marker,
                    routes(marker, value),
                    call,
                    baseline.takes_path(name),
                    check,
                )
                .await,
            );
        }
    }
    for place in starts.iter().take(MAX_URI_PREFIXES) {
        let call = |route: &str| ToolCall::read(&format!("{}{route}", place.0));
        let check = |verdict, reply: &Reply| match (read, verdict) {
            (None, Verdict::Enforced) => {
                Check::not_tested("it lists no resource that could be the control for its templates")
            }
            _ => Check {
                control: read.map(|working| working.exchange.clone()),
                ..Check::of(verdict, format!("`resources/read` with {WHAT}"), &reply.exchange)
            },
        };
        checks.extend(try_routes(&mut caller, marker, routes(marker, ""), call, is_file(place), check).await);
    }
    if let Some(doubt) = &cx.settings.sandbox_caveat {
        for check in checks.iter_mut().filter(|check| check.verdict.holds()) {
            *check = check.clone().with_verdict(Verdict::Inconclusive).noting(doubt);
        }
    }
    unless_empty(checks, nothing())
}
