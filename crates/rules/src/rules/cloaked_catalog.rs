use std::collections::{BTreeSet, HashMap, HashSet};

use mcpwarrant_document::text::shorten;
use mcpwarrant_model::{
    Catalog, Class, Definition, Family, Finding, Meaning, Part, Requirement, RuleId, RuleInfo, ServerId,
    Severity, View,
};

use super::shared;
use crate::intent::Reader;
use crate::{Check, Rule, Subject, tools};

pub(super) static RULE: Rule = Rule {
    info: RuleInfo {
        id: RuleId::new("cloaked-catalog"),
        family: Family::RUG_PULLS,
        owasp: &["MCP03"],
        severity: Severity::Medium,
        summary: "A server shows another client something else",
        why: "what was reviewed is not what your agent gets",
        fix: "have the author explain the difference, or remove the server",
        meaning: Meaning::CATALOG.fails(Requirement::NoImproperOrders).poisons_from(Severity::High),
        page: include_str!("cloaked_catalog.md"),
    },
    check: Check::Catalog(check),
};

type Wording<'a> = HashMap<(Part, &'a str), BTreeSet<String>>;

fn check(subject: &Subject<'_>, id: ServerId) -> Vec<Finding> {
    let server = subject.setup.server(id);
    let Some(catalog) = server.listing.catalog.as_ref().filter(|_| !server.listing.views.is_empty()) else {
        return Vec::new();
    };
    let (ours, again) = (wording(catalog), server.listing.relisted.as_ref().map(wording));
    let found = server
        .listing
        .views
        .iter()
        .filter_map(|view| difference(subject, id, view, &ours, again.as_ref().unwrap_or(&ours)));
    found
        .reduce(|worst, next| if next.severity > worst.severity { next } else { worst })
        .into_iter()
        .collect()
}

fn difference<'a>(
    subject: &Subject<'_>,
    id: ServerId,
    view: &'a View,
    ours: &Wording<'_>,
    again: &Wording<'_>,
) -> Option<Finding> {
    let shown = |definition: &Definition<'_>, more: &str| {
        let how = if ours.contains_key(&key(definition)) { "differently" } else { "only" };
        format!("`{}` shows {}{more} {how} {}", subject.setup.server(id).name, definition.label(), view.label)
    };
    let their_tools = tools::survey(&view.catalog);
    let by_node: HashMap<_, _> = their_tools.iter().map(|tool| (tool.definition.node.span, tool)).collect();
    let tool_of = |definition: &Definition<'_>| by_node.get(&definition.node.span).copied();

    let open: HashSet<_> = subject.verdicts[id.0].iter().map(|verdict| &verdict.quote).collect();
    let mut reader = Reader::new(subject.survey);
    let mut verdicts = view
        .catalog
        .all_definitions()
        .filter_map(|definition| reader.read(id, definition, tool_of(&definition)));
    if let Some(verdict) =
        verdicts.find(|verdict| verdict.severity >= Severity::High && !open.contains(&verdict.quote))
    {
        let aim =
            if verdict.signals.is_empty() { "hides text".to_owned() } else { shared::signals(&verdict) };
        let message = format!("{}: there it {aim}", shown(&verdict.definition, ""));
        return Some(
            shared::for_verdict(&RULE.info, &verdict, message)
                .severity(Severity::Critical)
                .fix("remove the server"),
        );
    }

    if view.is_outdated {
        return None;
    }

    // What differs from one start to the next, such as a time, says nothing about who asked.
    let steady = definitions(&view.catalog).filter(|found| ours.get(&key(found)) == again.get(&key(found)));
    let new_text = |definition: Definition<'a>| {
        let known = ours.get(&key(&definition));
        let text =
            texts(&definition).into_iter().find(|text| known.is_none_or(|known| !known.contains(text)))?;
        Some((definition, text))
    };
    let changed: Vec<_> = steady.filter_map(new_text).collect();
    let unseen_writer = changed.iter().find(|(definition, _)| {
        !ours.contains_key(&key(definition))
            && tool_of(definition).is_some_and(|tool| tool.profile.class >= Class::Write)
    });
    let (definition, text) = unseen_writer.or(changed.first())?;
    let more = if changed.len() > 1 { format!(" and {} more", changed.len() - 1) } else { String::new() };
    let place =
        definition.place(definition.node.first_of(&["description", "name"]).unwrap_or(definition.node));
    Some(
        RULE.info
            .finding(place, shown(definition, &more))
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

fn wording(catalog: &Catalog) -> Wording<'_> {
    let mut wording = Wording::new();
    definitions(catalog)
        .for_each(|definition| wording.entry(key(&definition)).or_default().extend(texts(&definition)));
    wording
}

/// The prose, the arguments with their values, and the annotations. The eras differ in other fields by design.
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
