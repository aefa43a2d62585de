//! Reports agents that can read untrusted text, read private data and send data out. These are the three "legs".

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use mcpwarrant_model::Act;
use mcpwarrant_model::extension::{Allows, Permission, StartKind};

use super::prelude::*;
use crate::agents::Agent;
use crate::flaws;

pub(super) static RULE: RuleInfo = RuleInfo {
    id: RuleId::LETHAL_TRIFECTA,
    family: Family::TRIFECTA,
    owasp: &["MCP06", "MCP10"],
    severity: Severity::Medium,
    summary: "One agent reads untrusted content, reads private data, and can send data out",
    why: "text from a stranger can have the model fetch your data and send it to them, with no faulty server",
    fix: "remove one of the three from this agent",
    meaning: Meaning::CATALOG,
    page: include_str!("lethal_trifecta.md"),
};

/// A fix works only if it is applied in full, so its list is cut only at a length that nobody would work through.
const MAX_NAMED: usize = 40;
/// An exception is looked for among the paths through this many links for each leg.
const MAX_OTHER_LINKS: usize = 40;
/// These are two of the bits of [`Link::legs`].
const PRIVATE_DATA: usize = 0b010;
const WAY_OUT: usize = 0b100;
const STEPS: [&str; 3] = ["read untrusted text", "read private data", "send it out"];

/// Says what makes a path through the three traits more or less urgent.
enum Exposure {
    Guarded,
    Ordinary,
    Unprompted,
    Production,
}

/// One step of an attack: a tool, or a whole server that was not listed.
#[derive(Clone, Copy)]
struct Link<'a> {
    server: ServerId,
    tool: Option<&'a Tool<'a>>,
    /// The legs of the trifecta that it provides, with one bit for each of [`Trait::ALL`].
    legs: usize,
}

pub(super) fn check(context: &Context<'_>, agent: &Agent) -> Vec<Finding> {
    Vec::from_iter(finding(context, agent))
}

/// Reports the paths that end at a built-in tool which the settings in `extension` approve in advance.
pub(super) fn in_extension(context: &Context<'_>, extension: &Extension) -> Vec<Finding> {
    let is_settings =
        |one: &Extension| matches!(one.main.kind, ExtensionKind::Hook | ExtensionKind::Settings);
    // Whatever can reach any host can also fetch a stranger's text.
    let exit = extension
        .declared
        .permissions
        .iter()
        .filter(|one| one.allows >= Allows::AnyHost)
        .min_by_key(|one| one.allows);
    let Some((exit, client)) = exit.zip(extension.main.client).filter(|_| is_settings(extension)) else {
        return Vec::new();
    };
    let is_everywhere = extension.main.scope != Scope::Project;
    let in_agent = |scope, project: Option<&std::path::Path>| {
        is_everywhere || scope != Scope::Project || project == Some(&extension.main.root)
    };
    let settings = || {
        let all = context.setup.extensions.iter().filter(|one| is_settings(one));
        all.filter(|one| one.main.client == Some(client) && in_agent(one.main.scope, Some(&one.main.root)))
    };
    let servers = context.agents.iter().flat_map(|agent| &agent.servers).filter(|id| {
        let server = context.setup.server(**id);
        server.client == Some(client) && in_agent(server.scope, server.project.as_deref())
    });
    let of_server = servers.flat_map(|id| links(context, *id)).find(|link| link.legs & PRIVATE_DATA != 0);
    let reads = |one: &&Permission| one.allows == Allows::PrivateFiles || one.allows >= Allows::AnyCode;
    let built_in =
        || settings().flat_map(|one| &one.declared.permissions).find(reads).map(|one| one.rule.text.clone());
    let Some(private) = of_server.map(|link| name(context, &link)).or_else(built_in) else {
        return Vec::new();
    };
    let is_guarded =
        settings().flat_map(|one| &one.declared.starts).any(|start| start.how == StartKind::Guard);
    let (severity, ending) = match of_server {
        _ if is_guarded => (Severity::Low, "; its guard stops that unless you approve"),
        Some(Link { tool: Some(_), .. }) => (Severity::High, ", with no prompt"),
        _ => (Severity::Medium, ", with no prompt"),
    };
    let steps = [&exit.rule.text, &private, &exit.rule.text].map(|name| quote(name));
    let [first, second, third] = [0, 1, 2].map(|leg| format!("{} ({})", STEPS[leg], steps[leg]));
    let finding =
        RULE.finding(exit.rule.place, format!("{} can {first}, {second} and {third}{ending}", client.name));
    let fix = format!(
        "narrow {} to the commands or hosts that you need, or run `mcpwarrant guard install`",
        steps[0]
    );
    vec![finding.severity(severity).evidence(&exit.rule.text).fix(fix)]
}

pub(crate) fn trifecta_path(context: &Context<'_>, agent: &Agent) -> Option<[ServerId; 3]> {
    let links: Vec<_> = agent.servers.iter().flat_map(|id| links(context, *id)).collect();
    Some(worst_path(context, agent, &links)?.0.map(|link| link.server))
}

/// Returns the most urgent path through the three legs, and how exposed it is.
fn worst_path<'a>(
    context: &Context<'_>,
    agent: &Agent,
    links: &[Link<'a>],
) -> Option<([Link<'a>; 3], Exposure)> {
    let server = |link: &Link<'_>| context.setup.server(link.server);
    let is_approved =
        |link: &Link<'_>| exposure::is_approved(server(link), link.tool.map_or("", |tool| tool.name));
    let in_production: BTreeSet<_> =
        agent.servers.iter().filter(|id| exposure::reaches_production(context.setup.server(**id))).collect();

    // A guard knows only what the agent took in through other guards.
    let used = || links.iter().filter(|link| link.legs != 0);
    let sharing: HashSet<_> =
        used().map(|link| server(link).guard.as_ref().map(|guard| &guard.agent)).collect();
    if sharing.len() == 1
        && used().all(|link| server(link).enforced().is_some_and(|guard| guard.stops_trifecta))
    {
        return Some((shortest_path(links, |link| link.legs)?, Exposure::Guarded));
    }
    // What matters is whether data leaves without a prompt, and whose data it is.
    let unprompted =
        shortest_path(links, |link| if is_approved(link) { link.legs } else { link.legs & !WAY_OUT });
    let production_legs = |link: &Link<'_>| {
        if in_production.contains(&link.server) { link.legs } else { link.legs & !PRIVATE_DATA }
    };
    unprompted
        .map(|path| (path, Exposure::Unprompted))
        .or_else(|| Some((shortest_path(links, production_legs)?, Exposure::Production)))
        .or_else(|| Some((shortest_path(links, |link| link.legs)?, Exposure::Ordinary)))
}

fn finding(context: &Context<'_>, agent: &Agent) -> Option<Finding> {
    let links: Vec<_> = agent.servers.iter().flat_map(|id| links(context, *id)).collect();
    let server = |link: &Link<'_>| context.setup.server(link.server);
    let (path, exposure) = worst_path(context, agent, &links)?;
    let (severity, ending) = match exposure {
        Exposure::Guarded => (Severity::Low, "; its guards stop that unless you approve"),
        Exposure::Ordinary => (Severity::Medium, ""),
        Exposure::Unprompted => (Severity::High, ", with no prompt"),
        Exposure::Production => (Severity::High, ", with production credentials"),
    };

    let steps = [0, 1, 2].map(|leg| step(context, leg, &path[leg]));
    let first = name(context, &path[0]);
    let message = if path.iter().all(|link| name(context, link) == first) {
        format!(
            "{} can {}, {} and {} through `{first}` alone{ending}",
            agent.name, STEPS[0], STEPS[1], STEPS[2]
        )
    } else {
        format!("{} can {}, {} and {}{ending}", agent.name, steps[0], steps[1], steps[2])
    };
    let exit = &path[2];
    let finding = RULE.finding(exit.tool.map_or(server(exit).place, place_of), message).server(exit.server);
    let confidence =
        if path.iter().all(|link| link.tool.is_some()) { Confidence::High } else { Confidence::Low };
    let fix = smallest_fix(context, &links);
    let restatements = other_paths(context, &links, &path, severity);
    let finding = Finding { trifecta_servers: Some(path.map(|link| link.server)), restatements, ..finding };
    Some(finding.severity(severity).confidence(confidence).evidence(steps.join(", ")).fix(fix))
}

fn step(context: &Context<'_>, leg: usize, link: &Link<'_>) -> String {
    format!("{} (`{}`)", STEPS[leg], name(context, link))
}

/// A path is only an example. An exception for one holds as long as the agent has its three tools.
fn other_paths(
    context: &Context<'_>,
    links: &[Link<'_>],
    path: &[Link<'_>; 3],
    severity: Severity,
) -> Vec<Restatement> {
    let own = path[2].server;
    let likeliest = |leg: usize| {
        let has_leg = move |link: &&Link<'_>| link.legs >> leg & 1 == 1;
        links
            .iter()
            .filter(has_leg)
            .chain(links.iter().filter(move |link| !has_leg(link)))
            .take(MAX_OTHER_LINKS)
    };
    let [first, second] =
        [0, 1].map(|leg| Arc::from_iter(likeliest(leg).map(|link| step(context, leg, link) + ", ")));
    let ending_at = |exit: &Link<'_>| Restatement {
        rule: RULE.id,
        severity,
        server: Some(exit.server).filter(|server| *server != own),
        names_tool: true,
        evidence: vec![first.clone(), second.clone(), [step(context, 2, exit)].into()],
    };
    // A server that has all three legs by itself is a problem of its own.
    let is_alone = path.iter().all(|link| link.server == own);
    likeliest(2).filter(|exit| !is_alone || exit.server == own).map(ending_at).collect()
}

fn links<'a>(context: &Context<'a>, server: ServerId) -> Vec<Link<'a>> {
    let legs = |traits: &[Trait]| {
        Trait::ALL.iter().enumerate().map(|(leg, wanted)| usize::from(traits.contains(wanted)) << leg).sum()
    };
    let tools = context.shown(server).map(|tool| {
        // A reported injection gives all three legs, and is not reported again as a trifecta.
        let is_flaw = flaws::is_only_flaw(context.setup.server(server), tool, Act::RunsAnyCommand);
        let profile = if is_flaw { tool.profile.stated() } else { &tool.profile };
        Link { server, tool: Some(tool), legs: legs(&profile.traits) }
    });
    let whole = Link { server, tool: None, legs: legs(&known::traits(context.setup.server(server))) };
    tools.chain(Some(whole).filter(|whole| whole.legs != 0)).collect()
}

/// Picks a link for each leg, using as few different links as possible. Links with the same legs are equivalent.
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

/// The trifecta is broken only if a whole leg goes, so this names the leg with the fewest tools or servers.
fn smallest_fix(context: &Context<'_>, links: &[Link<'_>]) -> String {
    let legs = [2, 0, 1].map(|leg| links.iter().filter(|link| link.legs >> leg & 1 == 1).collect::<Vec<_>>());
    let servers = legs
        .iter()
        .map(|leg| leg.iter().map(|link| link.server).collect::<BTreeSet<_>>())
        .min_by_key(BTreeSet::len);
    let servers: Vec<_> = servers.into_iter().flatten().map(|id| context.name(id)).collect();
    let by_servers = format!("move {} out of this agent", listed(&servers, MAX_NAMED));
    match legs.iter().filter(|leg| leg.iter().all(|link| link.tool.is_some())).min_by_key(|leg| leg.len()) {
        Some(leg) => format!(
            "hide {}; or {by_servers}",
            listed(&leg.iter().map(|link| name(context, link)).collect::<Vec<_>>(), MAX_NAMED)
        ),
        None => format!("{by_servers}; --connect shows which tools to hide instead"),
    }
}

fn name(context: &Context<'_>, link: &Link<'_>) -> String {
    let server = context.name(link.server);
    link.tool.map_or(server.to_owned(), |tool| format!("{server}/{}", shorten(tool.name, 80)))
}
