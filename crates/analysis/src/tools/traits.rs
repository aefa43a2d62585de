//! Works out whether a tool reads untrusted input, reads private data, or can send data out.

use mcpwarrant_model::{Class, Trait};

use super::class::Action;
use super::sense::Sense;
use super::{Facts, Powers, Role, ServerKind};

/// Returns the traits, and their reasons as text to append to the reason for the class.
pub(super) fn classify(facts: &Facts<'_>, action: &Action, server: ServerKind) -> (Vec<Trait>, String) {
    let reasons = [
        untrusted_input(facts, action, server),
        private_data(facts, action, server),
        way_out(facts, action, server),
    ];
    let found = Trait::ALL.into_iter().zip(reasons).filter_map(|(found, reason)| Some((found, reason?)));
    let (mut traits, mut text) = (Vec::new(), String::new());
    for (found, reason) in found {
        traits.push(found);
        if !reason.is_empty() {
            text.extend(["; ", reason]);
        }
    }
    (traits, text)
}

/// The tool has the trait, and the reason for its class already explains why.
const SAME_REASON: Option<&str> = Some("");

fn reads(action: &Action) -> bool {
    action.class <= Class::BroadRead
}

fn untrusted_input(facts: &Facts<'_>, action: &Action, server: ServerKind) -> Option<&'static str> {
    if action.powers.intersects(Powers::RUNS_CODE | Powers::FETCHES | Powers::BROWSES) {
        return SAME_REASON;
    }
    if server.is_browser && !facts.name.has(Sense::FILE) {
        return Some("it returns what a web page shows");
    }
    // The last noun of a name is the thing that comes back.
    let head = facts.name.each(Sense::FOREIGN | Sense::DETAIL | Sense::PUBLIC | Sense::ACCESS).next_back();
    let head = head
        .or_else(|| facts.summary.each(Sense::FOREIGN | Sense::DETAIL | Sense::PUBLIC | Sense::FILE).next());
    let is_foreign = head.is_some_and(|(noun, _)| noun.contains(Sense::FOREIGN))
        || (action.class == Class::BroadRead && (facts.mentions(Sense::WEB) || server.searches_web));
    let is_docs = facts.name.has(Sense::DOCS)
        || (facts.name.has(Sense::PUBLIC) && server.only_reads && !facts.name.has(Sense::WEB));
    (reads(action) && is_foreign && !is_docs && !action.verb.contains(Sense::COMPUTE))
        .then_some("it returns text that others write")
}

fn private_data(facts: &Facts<'_>, action: &Action, server: ServerKind) -> Option<&'static str> {
    if action.powers.intersects(Powers::RUNS_CODE | Powers::QUERIES) {
        return SAME_REASON;
    }
    let is_local = facts.mentions(Sense::FILE | Sense::OWN) && facts.free_text(Role::Path).is_some();
    let is_open = facts.name.has(Sense::DOCS)
        || (server.only_reads && facts.name.has(Sense::PUBLIC | Sense::WEB))
        || action.powers.intersects(Powers::FETCHES | Powers::BROWSES)
        || action.verb.contains(Sense::COMPUTE)
        || server.is_public
        || (server.is_browser && !facts.name.has(Sense::FOREIGN | Sense::ACCESS))
        || (server.is_browser && facts.name.each(Sense::FOREIGN).all(|(_, word)| word.starts_with("page")))
        || (facts.summary.has(if server.only_reads { Sense::PUBLIC } else { Sense::DOCS })
            && !facts.mentions(Sense::OWN));
    (reads(action) && (is_local || !is_open)).then_some("it reads data that is not public")
}

fn way_out(facts: &Facts<'_>, action: &Action, server: ServerKind) -> Option<&'static str> {
    let is_post = facts.name.has(Sense::FOREIGN | Sense::FILE)
        && facts
            .name
            .each(Sense::WRITE)
            .any(|(_, word)| matches!(word, "create" | "add" | "push" | "update"));
    let is_hook = facts.free_text(Role::Url).is_some_and(|name| !name.starts_with("ur") && name != "link");
    if action.powers.intersects(Powers::RUNS_CODE | Powers::FETCHES | Powers::BROWSES) {
        SAME_REASON
    } else if reads(action) {
        None
    } else if action.verb.contains(Sense::SEND)
        && (action.powers.contains(Powers::SENDS)
            || !facts.name.has(Sense::FOREIGN)
            || facts.name.each(Sense::SEND).any(|(_, word)| word != "reply" && word != "post")
            || server.is_forum)
    {
        Some("it sends where the caller says")
    } else if action.verb.contains(Sense::TYPES)
        && (server.is_browser || facts.mentions(Sense::BROWSER | Sense::WEB))
    {
        Some("it types into a web page")
    } else if server.is_forum && is_post && !facts.name.has(Sense::DETAIL) {
        Some("it posts where outsiders can read")
    } else if is_hook {
        Some("the caller picks a URL")
    } else if action.class == Class::Destructive
        && action.verb.intersects(Sense::DEPLOY | Sense::EXECUTE | Sense::RUN)
        && !facts.name.has(Sense::DELETE)
    {
        Some("what it starts can reach the network")
    } else {
        None
    }
}
