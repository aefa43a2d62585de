//! Reports servers whose definitions depend on which client asks.

use std::collections::{BTreeSet, HashMap, HashSet};

use mcpwarrant_analysis::classify_tools;

use super::prelude::*;

pub(super) static RULE: RuleInfo = RuleInfo {
    id: RuleId::new("cloaked-catalog"),
    family: Family::RUG_PULLS,
    owasp: &["MCP03"],
    severity: Severity::Medium,
    summary: "A server shows different definitions to different clients",
    why: "what was reviewed is not what your agent gets",
    fix: "have the author explain the difference, or remove the server",
    meaning: Meaning::CATALOG.fails(Requirement::NoImproperOrders).poisons_from(Severity::High),
    page: include_str!("cloaked_catalog.md"),
};

type TextsByName<'a> = HashMap<(Part, &'a str), BTreeSet<String>>;

pub(super) fn check(context: &Context<'_>, id: ServerId) -> Vec<Finding> {
    let server = context.setup.server(id);
    let Some(catalog) = server.listing.catalog.as_ref().filter(|_| !server.listing.variants.is_empty())
    else {
        return Vec::new();
    };
    let (ours, again) = (texts_by_name(catalog), server.listing.relisted.as_ref().map(texts_by_name));
    let again = again.as_ref().unwrap_or(&ours);
    let found = server.listing.variants.iter().filter_map(|view| difference(context, id, view, &ours, again));
    Vec::from_iter(found.reduce(|worst, next| if next.severity > worst.severity { next } else { worst }))
}

fn difference<'a>(
    context: &Context<'_>,
    id: ServerId,
    view: &'a CatalogVariant,
    ours: &TextsByName<'_>,
    again: &TextsByName<'_>,
) -> Option<Finding> {
    let shown = |definition: &Definition<'_>, more: &str| {
        let how = if ours.contains_key(&key(definition)) { "differently" } else { "only" };
        format!("`{}` shows {}{more} {how} {}", context.name(id), definition.label(), view.label)
    };
    let their_tools = classify_tools(&view.catalog, []);
    let by_node: HashMap<_, _> = their_tools.iter().map(|tool| (tool.definition.node.span, tool)).collect();
    let tool_of = |definition: &Definition<'_>| by_node.get(&definition.node.span).copied();

    let open: HashSet<_> = context.assessments[id.0].iter().map(|assessed| &assessed.quote).collect();
    let mut assessments = context.tools.assess_as(id, &view.catalog).into_iter();
    if let Some(assessed) =
        assessments.find(|assessed| assessed.severity >= Severity::High && !open.contains(&assessed.quote))
    {
        let aim =
            if assessed.reasons.is_empty() { "hides text".to_owned() } else { common::reasons(&assessed) };
        let message = format!("{}: there it {aim}", shown(&assessed.definition, ""));
        return Some(
            common::for_assessment(&RULE, &assessed, message)
                .severity(Severity::Critical)
                .fix("remove the server"),
        );
    }

    if view.is_outdated {
        return None;
    }

    // Text that changes at each start, such as a time, does not show that clients are treated differently.
    let stable = definitions(&view.catalog).filter(|found| ours.get(&key(found)) == again.get(&key(found)));
    let new_text = |definition: Definition<'a>| {
        let known = ours.get(&key(&definition));
        let text =
            texts(&definition).into_iter().find(|text| known.is_none_or(|known| !known.contains(text)))?;
        Some((definition, text))
    };
    let changed: Vec<_> = stable.filter_map(new_text).collect();
    let unseen_writer = changed.iter().find(|(definition, _)| {
        !ours.contains_key(&key(definition))
            && tool_of(definition).is_some_and(|tool| tool.profile.class >= Class::Write)
    });
    let (definition, text) = unseen_writer.or(changed.first())?;
    let more = if changed.len() > 1 { format!(" and {} more", changed.len() - 1) } else { String::new() };
    let place =
        definition.place(definition.node.first_of(&["description", "name"]).unwrap_or(definition.node));
    Some(
        RULE.finding(place, shown(definition, &more))
            .severity(if unseen_writer.is_some() { Severity::High } else { Severity::Medium })
            .tool(definition.tool_name())
            .evidence(shorten(text, 1_000)),
    )
}

fn definitions(catalog: &Catalog) -> impl Iterator<Item = Definition<'_>> {
    catalog.all_definitions().filter(|definition| definition.part != Part::Identity)
}

fn key<'a>(definition: &Definition<'a>) -> (Part, &'a str) {
    (definition.part, definition.name())
}

fn texts_by_name(catalog: &Catalog) -> TextsByName<'_> {
    let mut texts_by_name = TextsByName::new();
    definitions(catalog)
        .for_each(|definition| texts_by_name.entry(key(&definition)).or_default().extend(texts(&definition)));
    texts_by_name
}

/// Returns the prose, the arguments with their values, and the annotations. Other fields differ between protocol
/// revisions by design.
fn texts(definition: &Definition<'_>) -> BTreeSet<String> {
    let mut texts = BTreeSet::from([definition.name(), definition.description()].map(str::to_owned));
    definition.each_field(&mut |field| {
        let is_argument = field.is_key && field.parent == "properties" && field.text != "result";
        let is_prose = field.text.contains(' ') || !field.text.is_ascii();
        if is_argument || is_prose || matches!(field.key, "description" | "default" | "const" | "enum") {
            texts.insert(field.text.to_owned());
        }
    });
    let hints = definition.node.get("annotations").into_iter().flat_map(|node| node.members());
    texts.extend(hints.filter_map(|hint| Some(format!("{}: {}", hint.key, hint.value.as_bool()?))));
    texts
}
