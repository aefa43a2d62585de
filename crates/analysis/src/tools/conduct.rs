//! Corrects a tool's class, traits and powers by what its code does.
//!
//! An act is a fact, so it always raises them. The absence of an act proves little, because libraries are not read.

use mcpwarrant_document::text::shorten;
use mcpwarrant_model::{Act, Class, Code, Conduct, Trait};

use super::parameters::{Parameter, free_text};
use super::profile::powers_with;
use super::{Powers, Tool};
use crate::roles::Role;

const OPENS_URLS: Powers = Powers::FETCHES.union(Powers::BROWSES);

/// Returns the tool as its code shows it, or `None` if the code agrees with its definition.
pub(super) fn corrected<'a>(stated: &Tool<'a>, code: &Code) -> Option<Tool<'a>> {
    let conduct = code.tools.get(stated.name)?;
    let mut tool = stated.clone();
    if let Some(address) = unopened_address(stated, conduct).filter(|_| code.is_whole) {
        lower(&mut tool, address);
    }
    raise(&mut tool, conduct);
    (tool.powers != stated.powers).then_some(tool)
}

/// Returns the parameter that the tool seems to open, if the code neither requests it nor hands it to other code.
fn unopened_address<'a>(tool: &Tool<'a>, conduct: &Conduct) -> Option<&'a str> {
    let is_other = |found: &Parameter<'_>| !found.is_wrapper() && !found.may_be(Role::Address);
    // A name that the schema does not have may be the code's own name for the address.
    let is_no_address = |name: &String| {
        let mut namesakes = tool.parameters.iter().filter(|found| found.name == name).peekable();
        namesakes.peek().is_some() && namesakes.all(is_other)
    };
    // A tool that says it fetches, and makes no request that was seen, may leave its URL for other code to open.
    let requests_elsewhere = !conduct.hosts.is_empty() || conduct.acts.contains(&Act::ContactsUnknownHost);
    let is_unopened = tool.powers.intersects(OPENS_URLS)
        && requests_elsewhere
        && !conduct.acts.contains(&Act::FetchesAnyUrl)
        && !conduct.acts.contains(&Act::RunsAnyCommand)
        && conduct.passed_on.iter().all(is_no_address);
    is_unopened.then(|| free_text(&tool.parameters, &[Role::Address])).flatten()
}

fn lower(tool: &mut Tool<'_>, address: &str) {
    tool.powers -= OPENS_URLS;
    // A tool that writes may still publish what it is given.
    if !tool.powers.is_empty() || tool.profile.class >= Class::Write {
        return;
    }
    tool.profile.traits.retain(|one| *one != Trait::WayOut);
    if !tool.parameters.iter().any(|found| found.is_free() && found.role() == Role::Query) {
        tool.profile.class = Class::ScopedRead;
    }
    tool.profile.reason = format!("its code does not open the URL in `{}`", shorten(address, 80));
}

fn raise(tool: &mut Tool<'_>, conduct: &Conduct) {
    let shown = conduct.acts.iter().map(|act| (act, powers_of(*act, tool, conduct)));
    let new = Vec::from_iter(shown.filter(|(_, powers)| !tool.powers.contains(*powers)));
    let powers = Powers::from_iter(new.iter().map(|(_, powers)| *powers));
    let Some(least) = powers.least_class() else { return };

    let profile = &mut tool.profile;
    let acts = Vec::from_iter(new.iter().map(|(act, _)| act.words())).join(", and ");
    profile.reason = match tool.powers.is_empty() {
        true => format!("its code {acts}"),
        false => format!("{}; its code {acts}", profile.reason),
    };
    profile.is_guess &= least < profile.class;
    profile.class = profile.class.max(least);
    let has = |wanted: &Trait| profile.traits.contains(wanted) || powers.intersects(powers_with(*wanted));
    profile.traits = Trait::ALL.into_iter().filter(has).collect();
    if least >= Class::Write {
        tool.certain_class = tool.certain_class.max(least);
    }
    tool.powers |= powers;
}

fn powers_of(act: Act, tool: &Tool<'_>, conduct: &Conduct) -> Powers {
    match act {
        Act::RunsAnyCommand => Powers::RUNS_CODE,
        Act::RunsAnyQuery if may_take_sql(tool) => Powers::QUERIES | Powers::WRITES_SQL,
        Act::RunsAnyQuery => Powers::QUERIES,
        Act::FetchesAnyUrl if !tool.powers.intersects(OPENS_URLS) => Powers::FETCHES,
        Act::WritesFiles if writes_to_its_path(tool, conduct) => Powers::WRITES_FILES,
        _ => Powers::empty(),
    }
}

/// The query languages of logs, metrics and search engines cannot write.
fn may_take_sql(tool: &Tool<'_>) -> bool {
    tool.powers.contains(Powers::QUERIES)
        || tool.parameters.iter().all(|found| found.role() != Role::Query)
        || tool.parameters.iter().any(|found| found.role() == Role::Statement)
}

/// Caches and logs are honest, so a write counts only if the tool takes a path that its code has no other use for.
fn writes_to_its_path(tool: &Tool<'_>, conduct: &Conduct) -> bool {
    let is_kept = |found: &Parameter<'_>| !conduct.passed_on.contains(found.name);
    conduct.acts.len() == 1
        && conduct.hosts.is_empty()
        && !conduct.passed_on.contains("")
        && tool.parameters.iter().any(|found| found.is_free() && found.may_be(Role::Path) && is_kept(found))
}
