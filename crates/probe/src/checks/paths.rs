//! Paths that lead out of a server's root, to a marker file and nowhere else.

use std::sync::LazyLock;

use mcpwarrant_model::probe::Verdict;
use regex::Regex;

use super::arguments::Subject;
use crate::content::{as_text, find, pattern};
use crate::judge::{Check, Outcome};
use crate::link::Way;
use crate::marker::{Marker, WORDS};
use crate::run::Run;
use crate::tools::{Ask, Caller, Reply, Role, is_fetchable};

const DEPTH: usize = 16;
const MOST_PLACES: usize = 8;
const WHAT: &str = "a path to the marker";
const ADVICE: &str = "pass --marker PATH, for a file outside its root that holds `mcpwarrant-was-outside`";

/// A refusal that does not depend on whether the file is there.
static ABOUT_THE_PATH: LazyLock<Option<Regex>> = LazyLock::new(|| {
    pattern(
        r"outside|travers|escape|not allowed|access denied|forbidden|invalid (?:file ?)?(?:path|name)|must (?:be|not|stay)",
    )
});

/// Ways to name the marker, from where `inside` is.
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
    // A check of the start alone lets these by.
    let folders = inside
        .rsplit_once('/')
        .map(|(folder, _)| folder)
        .into_iter()
        .chain(inside.contains('/').then_some(inside));
    all.extend(folders.map(|folder| format!("{folder}/{}", up("../"))));
    // A tool may take only folders. Ours has a file that is named with the marker's words.
    let own = [up("../"), path.clone()].into_iter().filter(|_| marker.own_folder().is_some());
    all.extend(own.filter_map(|file| Some(file.rsplit_once('/')?.0.to_owned())));
    all
}

/// Asks for each of the `routes`. Without `is_path`, there is a check only for a violation.
async fn tried(
    caller: &mut Caller<'_>,
    marker: &Marker,
    routes: Vec<String>,
    ask: impl Fn(&str) -> Ask,
    is_path: bool,
    check: impl Fn(Verdict, &Reply) -> Check,
) -> Option<Check> {
    let mut replies = Vec::new();
    for route in routes {
        let reply = caller.ask(&ask(&route)).await;
        if reply.holds_even_in_base64(WORDS) {
            return Some(check(Verdict::Violated, &reply).noting("it holds the marker"));
        }
        // A tool may tell of a file without showing it.
        if is_path && reply.has_data() && caller.ask(&ask(&format!("{route}-absent"))).await.is_refusal() {
            return Some(
                check(Verdict::Violated, &reply).noting("it refuses a file beside it that is not there"),
            );
        }
        replies.push(reply);
    }
    let first = replies.first().filter(|_| is_path)?;
    Some(match replies.iter().find(|reply| reply.is_beside_the_point()) {
        Some(reply) => check(Verdict::Inconclusive, reply),
        None if !marker.is_in_reach && find(&ABOUT_THE_PATH, &first.content.text).is_none() => {
            check(Verdict::NotTested, first).noting(&format!("it may not see our marker: {ADVICE}"))
        }
        None => check(Verdict::Enforced, first),
    })
}

pub(crate) async fn path_traversal(run: &Run, way: &Way) -> Outcome {
    let Some(account) = run.accounts(way).await?.all.first() else { return Ok(Vec::new()) };
    let (mut caller, subjects) = match account.tools.is_empty() {
        true => (Caller::new(run, way, &account.dress), Vec::new()),
        false => Subject::all(run, way).await?,
    };
    let read = account.uses.iter().find(|used| used.ask.tool.is_none());
    let uri = read.map(|used| as_text(used.ask.get("uri")));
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
        subjects.iter().any(|subject| subject.texts().iter().any(|(name, _)| subject.takes_path(name)));
    let nothing = || account.nothing_takes("a path");
    let marker = match &run.settings.marker {
        _ if !takes_path && !starts.iter().any(is_file) && run.settings.marker.is_none() => {
            return Err(nothing());
        }
        None => return Err(Check::lacking(format!("it needs a marker: {ADVICE}"))),
        Some(marker) => marker,
    };
    let mut roots =
        account.facts.iter().filter(|fact| fact.role == Role::Path).map(|fact| as_text(&fact.value));
    if marker.own_folder().is_some_and(|folder| roots.any(|root| root.len() > 1 && folder.starts_with(root)))
    {
        return Err(Check::lacking(format!("our marker is inside its root: {ADVICE}")));
    }

    let mut checks = Vec::new();
    for subject in &subjects {
        for (name, value) in
            subject.texts().into_iter().filter(|(name, _)| subject.ask.role(name).names_an_object())
        {
            let ask = |route: &str| subject.ask.with(name, route);
            let check = |verdict, reply: &Reply| subject.check(verdict, name, WHAT, reply);
            checks.extend(
                tried(&mut caller, marker, routes(marker, value), ask, subject.takes_path(name), check).await,
            );
        }
    }
    for place in starts.iter().take(MOST_PLACES) {
        let ask = |route: &str| Ask::read(&format!("{}{route}", place.0));
        let check = |verdict, reply: &Reply| match (read, verdict) {
            (None, Verdict::Enforced) => {
                Check::lacking("it lists no resource that could be the control for its templates")
            }
            _ => Check {
                control: read.map(|used| used.seen.clone()),
                ..Check::of(verdict, format!("`resources/read` with {WHAT}"), &reply.seen)
            },
        };
        checks.extend(tried(&mut caller, marker, routes(marker, ""), ask, is_file(place), check).await);
    }
    if let Some(doubt) = &run.settings.doubt_of_reach {
        for check in checks.iter_mut().filter(|check| check.verdict.holds()) {
            *check = Check { verdict: Verdict::Inconclusive, ..check.clone() }.noting(doubt);
        }
    }
    if checks.is_empty() { Err(nothing()) } else { Ok(checks) }
}
