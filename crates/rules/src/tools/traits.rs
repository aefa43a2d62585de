//! Which legs of the lethal trifecta a tool has.

use mcpwarrant_model::{Class, Trait};

use super::class::Action;
use super::sense::Sense;
use super::{Facts, Powers, Role, Setting};

/// The traits, and their reasons as a continuation of the class's.
pub(super) fn judge(facts: &Facts<'_>, action: &Action, setting: Setting) -> (Vec<Trait>, String) {
    let reasons = [
        untrusted_input(facts, action, setting),
        private_data(facts, action, setting),
        way_out(facts, action, setting),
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

/// The class's own reason says it all.
const AS_ABOVE: Option<&str> = Some("");

fn reads(action: &Action) -> bool {
    action.class <= Class::BroadRead
}

fn untrusted_input(facts: &Facts<'_>, action: &Action, setting: Setting) -> Option<&'static str> {
    if action.powers.intersects(Powers::RUNS_CODE | Powers::FETCHES | Powers::BROWSES) {
        return AS_ABOVE;
    }
    if setting.is_browser && !facts.name.has(Sense::FILE) {
        return Some("it returns what a web page shows");
    }
    // The last noun of a name is the thing that comes back.
    let head = facts.name.each(Sense::FOREIGN | Sense::DETAIL | Sense::PUBLIC | Sense::ACCESS).next_back();
    let head = head
        .or_else(|| facts.summary.each(Sense::FOREIGN | Sense::DETAIL | Sense::PUBLIC | Sense::FILE).next());
    let is_foreign = head.is_some_and(|(noun, _)| noun.contains(Sense::FOREIGN))
        || (action.class == Class::BroadRead && (facts.mentions(Sense::WEB) || setting.searches_web));
    let is_docs = facts.name.has(Sense::DOCS)
        || (facts.name.has(Sense::PUBLIC) && setting.only_reads && !facts.name.has(Sense::WEB));
    (reads(action) && is_foreign && !is_docs && !action.verb.contains(Sense::COMPUTE))
        .then_some("it returns text that others write")
}

fn private_data(facts: &Facts<'_>, action: &Action, setting: Setting) -> Option<&'static str> {
    if action.powers.intersects(Powers::RUNS_CODE | Powers::QUERIES) {
        return AS_ABOVE;
    }
    let is_local = facts.mentions(Sense::FILE | Sense::OWN) && facts.free(Role::Path).is_some();
    let is_open = facts.name.has(Sense::DOCS)
        || (setting.only_reads && facts.name.has(Sense::PUBLIC | Sense::WEB))
        || action.powers.intersects(Powers::FETCHES | Powers::BROWSES)
        || action.verb.contains(Sense::COMPUTE)
        || setting.is_public
        || (setting.is_browser && !facts.name.has(Sense::FOREIGN | Sense::ACCESS))
        || (setting.is_browser && facts.name.each(Sense::FOREIGN).all(|(_, word)| word.starts_with("page")))
        || (facts.summary.has(if setting.only_reads { Sense::PUBLIC } else { Sense::DOCS })
            && !facts.mentions(Sense::OWN));
    (reads(action) && (is_local || !is_open)).then_some("it reads data that is not public")
}

fn way_out(facts: &Facts<'_>, action: &Action, setting: Setting) -> Option<&'static str> {
    let is_post = facts.name.has(Sense::FOREIGN | Sense::FILE)
        && facts
            .name
            .each(Sense::WRITE)
            .any(|(_, word)| matches!(word, "create" | "add" | "push" | "update"));
    let is_hook = facts.free(Role::Url).is_some_and(|name| !name.starts_with("ur") && name != "link");
    if action.powers.intersects(Powers::RUNS_CODE | Powers::FETCHES | Powers::BROWSES) {
        AS_ABOVE
    } else if reads(action) {
        None
    } else if action.verb.contains(Sense::SEND)
        && (action.powers.contains(Powers::SENDS)
            || !facts.name.has(Sense::FOREIGN)
            || facts.name.each(Sense::SEND).any(|(_, word)| word != "reply" && word != "post")
            || setting.is_forum)
    {
        Some("it sends where the caller says")
    } else if action.verb.contains(Sense::TYPES)
        && (setting.is_browser || facts.mentions(Sense::BROWSER | Sense::WEB))
    {
        Some("it types into a web page")
    } else if setting.is_forum && is_post && !facts.name.has(Sense::DETAIL) {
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
