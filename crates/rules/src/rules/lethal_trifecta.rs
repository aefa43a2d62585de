use std::collections::{BTreeSet, HashSet};

use mcpwarrant_document::text::{listed, shorten};
use mcpwarrant_model::{Confidence, Family, Finding, Meaning, RuleId, RuleInfo, ServerId, Severity, Trait};

use super::shared::place_of;
use crate::agents::Agent;
use crate::tools::Tool;
use crate::{Check, Rule, Subject, known, stakes};

pub(super) static RULE: Rule = Rule {
    info: RuleInfo {
        id: RuleId::LETHAL_TRIFECTA,
        family: Family::TRIFECTA,
        owasp: &["MCP06", "MCP10"],
        severity: Severity::Medium,
        summary: "One agent reads untrusted content, reads private data, and can send data out",
        why: "text from a stranger can have the model fetch your data and send it to them, with no faulty server",
        fix: "remove one of the three from this agent",
        meaning: Meaning::CATALOG,
        page: include_str!("lethal_trifecta.md"),
    },
    check: Check::Setup(check),
};

/// A fix works only if all of it is carried out, so it is cut only where nobody would.
const MOST_NAMED: usize = 40;
const GUARDED: &str = "; its guards stop that unless you approve";
const ROLES: [&str; 3] = ["read untrusted text", "read private data", "send it out"];

/// A tool, or a whole server that was not listed.
#[derive(Clone, Copy)]
struct Link<'a> {
    server: ServerId,
    tool: Option<&'a Tool<'a>>,
    /// A bit for each of [`Trait::ALL`].
    legs: usize,
}

fn check(subject: &Subject<'_>) -> Vec<Finding> {
    // A user's own servers are in the agent of each of their projects.
    let mut seen = HashSet::new();
    let found = subject.agents.iter().filter_map(|agent| finding(subject, agent));
    found.filter(|finding| seen.insert((finding.place, finding.message.clone()))).collect()
}

pub(crate) fn trifecta_path(subject: &Subject<'_>, agent: &Agent) -> Option<[ServerId; 3]> {
    let links: Vec<_> = agent.servers.iter().flat_map(|id| links(subject, *id)).collect();
    Some(worst_path(subject, agent, &links)?.0.map(|link| link.server))
}

/// With the words for what raises its stakes.
fn worst_path<'a>(
    subject: &Subject<'_>,
    agent: &Agent,
    links: &[Link<'a>],
) -> Option<([Link<'a>; 3], &'static str)> {
    let server = |link: &Link<'_>| subject.setup.server(link.server);
    let is_approved =
        |link: &Link<'_>| stakes::is_approved(server(link), link.tool.map_or("", |tool| tool.name));
    let in_production: BTreeSet<_> =
        agent.servers.iter().filter(|id| stakes::reaches_production(subject.setup.server(**id))).collect();

    // A guard knows only what the agent took in through other guards.
    let sharing: HashSet<_> =
        links.iter().map(|link| server(link).guard.as_ref().map(|guard| &guard.agent)).collect();
    if sharing.len() == 1
        && links.iter().all(|link| server(link).enforced().is_some_and(|guard| guard.stops_trifecta))
    {
        return Some((shortest_path(links, |link| link.legs)?, GUARDED));
    }
    // What matters is whether data leaves without a prompt, and whose data it is.
    let unprompted =
        shortest_path(links, |link| if is_approved(link) { link.legs } else { link.legs & 0b011 });
    let production =
        || {
            shortest_path(links, |link| {
                if in_production.contains(&link.server) { link.legs } else { link.legs & 0b101 }
            })
        };
    unprompted
        .map(|path| (path, ", with no prompt"))
        .or_else(|| Some((production()?, ", with production credentials")))
        .or_else(|| Some((shortest_path(links, |link| link.legs)?, "")))
}

fn finding(subject: &Subject<'_>, agent: &Agent) -> Option<Finding> {
    let links: Vec<_> = agent.servers.iter().flat_map(|id| links(subject, *id)).collect();
    let server = |link: &Link<'_>| subject.setup.server(link.server);
    let (path, stakes) = worst_path(subject, agent, &links)?;

    let steps: Vec<_> =
        ROLES.iter().zip(&path).map(|(role, link)| format!("{role} (`{}`)", name(subject, link))).collect();
    let message = match path.iter().all(|link| name(subject, link) == name(subject, &path[0])) {
        true => format!(
            "{} can {}, {} and {} through `{}` alone{stakes}",
            agent.name,
            ROLES[0],
            ROLES[1],
            ROLES[2],
            name(subject, &path[0])
        ),
        false => format!("{} can {}, {} and {}{stakes}", agent.name, steps[0], steps[1], steps[2]),
    };
    let exit = &path[2];
    let finding =
        RULE.info.finding(exit.tool.map_or(server(exit).place, place_of), message).server(exit.server);
    let confidence =
        if path.iter().all(|link| link.tool.is_some()) { Confidence::High } else { Confidence::Low };
    let severity = match stakes {
        GUARDED => Severity::Low,
        "" => Severity::Medium,
        _ => Severity::High,
    };
    Some(
        finding
            .severity(severity)
            .confidence(confidence)
            .evidence(steps.join(", "))
            .fix(smallest_cut(subject, &links)),
    )
}

fn links<'a>(subject: &Subject<'a>, server: ServerId) -> Vec<Link<'a>> {
    let legs = |traits: &[Trait]| {
        Trait::ALL.iter().enumerate().map(|(leg, wanted)| usize::from(traits.contains(wanted)) << leg).sum()
    };
    let tools = subject.survey.shown(server).map(|tool| Link {
        server,
        tool: Some(tool),
        legs: legs(&tool.profile.traits),
    });
    let whole = Link { server, tool: None, legs: legs(&known::traits(subject.setup.server(server))) };
    tools.chain([whole]).filter(|link| link.legs != 0).collect()
}

/// A link for each leg, with the fewest different links. Links with the same legs are alike, so at most seven count.
fn shortest_path<'a>(links: &[Link<'a>], legs: impl Fn(&Link<'a>) -> usize) -> Option<[Link<'a>; 3]> {
    let mut kinds: [Option<Link<'a>>; 8] = [None; 8];
    for link in links {
        let kind = &mut kinds[legs(link)];
        if kind.is_none_or(|known| known.tool.is_none() && link.tool.is_some()) {
            *kind = Some(*link);
        }
    }
    let with = |leg: usize| (1..8_usize).filter(move |kind| kind >> leg & 1 == 1 && kinds[*kind].is_some());
    let paths = with(0)
        .flat_map(|first| with(1).flat_map(move |second| with(2).map(move |third| [first, second, third])));
    let [first, second, third] = paths.min_by_key(|path| BTreeSet::from(*path).len())?;
    Some([kinds[first]?, kinds[second]?, kinds[third]?])
}

/// Only the loss of a whole leg breaks it, so the fewest removals are those of the smallest leg.
fn smallest_cut(subject: &Subject<'_>, links: &[Link<'_>]) -> String {
    let legs = [2, 0, 1].map(|leg| links.iter().filter(|link| link.legs >> leg & 1 == 1).collect::<Vec<_>>());
    let servers = legs
        .iter()
        .map(|leg| leg.iter().map(|link| link.server).collect::<BTreeSet<_>>())
        .min_by_key(BTreeSet::len);
    let servers: Vec<_> = servers.into_iter().flatten().map(|id| &subject.setup.server(id).name).collect();
    let by_servers = format!("move {} out of this agent", listed(&servers, MOST_NAMED));
    match legs.iter().filter(|leg| leg.iter().all(|link| link.tool.is_some())).min_by_key(|leg| leg.len()) {
        Some(leg) => format!(
            "hide {}; or {by_servers}",
            listed(&leg.iter().map(|link| name(subject, link)).collect::<Vec<_>>(), MOST_NAMED)
        ),
        None => format!("{by_servers}; --connect shows which tools to hide instead"),
    }
}

fn name(subject: &Subject<'_>, link: &Link<'_>) -> String {
    let server = &subject.setup.server(link.server).name;
    link.tool.map_or(server.clone(), |tool| format!("{server}/{}", shorten(tool.name, 80)))
}
