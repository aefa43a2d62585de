use std::collections::{BTreeSet, HashMap};

use mcpwarrant_model::text::shorten;
use mcpwarrant_model::{Catalog, Definition, Family, Finding, Part, RuleInfo, ServerId, Severity, View};

use super::shared;
use crate::intent::Reader;
use crate::{Check, Rule, Subject, tools};

pub(super) static RULE: Rule = Rule {
    info: RuleInfo {
        id: "cloaked-catalog",
        family: Family::RUG_PULLS,
        owasp: &["MCP03"],
        severity: Severity::Medium,
        summary: "A server shows another client something else",
        why: "what was reviewed is not what your agent gets",
        fix: "have the author explain the difference, or remove the server",
        page: include_str!("cloaked_catalog.md"),
    },
    check: Check::Catalog(check),
};

type Wording<'a> = HashMap<(Part, &'a str), BTreeSet<&'a str>>;

fn check(subject: &Subject<'_>, id: ServerId) -> Vec<Finding> {
    let server = subject.setup.server(id);
    let Some(catalog) = server.catalog.as_ref().filter(|_| !server.views.is_empty()) else {
        return Vec::new();
    };
    let (ours, again) = (wording(catalog), server.relisted.as_ref().map(wording));
    let found = server
        .views
        .iter()
        .filter_map(|view| difference(subject, id, view, &ours, again.as_ref().unwrap_or(&ours)));
    found
        .reduce(|worst, next| if next.severity > worst.severity { next } else { worst })
        .into_iter()
        .collect()
}

fn difference(
    subject: &Subject<'_>,
    id: ServerId,
    view: &View,
    ours: &Wording<'_>,
    again: &Wording<'_>,
) -> Option<Finding> {
    let shown = |label: String| {
        format!("`{}` shows {label} differently {}", subject.setup.server(id).name, view.label)
    };
    let new_text = |definition: &Definition<'_>| {
        let known = ours.get(&key(definition));
        texts(definition)
            .into_iter()
            .find(|text| known.is_none_or(|known| !known.contains(text)))
            .map(str::to_owned)
    };
    let changed: Vec<_> = definitions(&view.catalog)
        .filter_map(|definition| Some((definition, new_text(&definition)?)))
        .collect();

    let their_tools = tools::survey(&view.catalog);
    let by_node: HashMap<_, _> = their_tools.iter().map(|tool| (tool.definition.node.span, tool)).collect();
    let mut reader = Reader::new(subject.survey);
    let mut verdicts = changed.iter().filter_map(|(definition, _)| {
        reader.read(id, *definition, by_node.get(&definition.node.span).copied())
    });
    if let Some(verdict) = verdicts.find(|verdict| verdict.severity >= Severity::High) {
        let aim =
            if verdict.signals.is_empty() { "hides text".to_owned() } else { shared::signals(&verdict) };
        let message = format!("{}: there it {aim}", shown(verdict.definition.label()));
        return Some(
            shared::for_verdict(&RULE.info, &verdict, message)
                .severity(Severity::Critical)
                .fix("remove the server"),
        );
    }
    // What differs from one start to the next, such as a time, says nothing about who asked.
    let (definition, text) =
        changed.iter().find(|(definition, _)| ours.get(&key(definition)) == again.get(&key(definition)))?;
    let more = if changed.len() > 1 { format!(" and {} more", changed.len() - 1) } else { String::new() };
    let place =
        definition.place(definition.node.first_of(&["description", "name"]).unwrap_or(definition.node));
    Some(
        RULE.info
            .finding(place, shown(definition.label() + &more))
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

/// The prose and the names of the arguments. The eras differ in other fields by design.
fn texts<'a>(definition: &Definition<'a>) -> BTreeSet<&'a str> {
    let mut texts = BTreeSet::from([definition.name(), definition.description()]);
    definition.each_field(&mut |field| {
        let is_argument = field.is_key && field.parent == "properties" && field.text != "result";
        texts.extend(Some(field.text).filter(|text| is_argument || text.contains(' ') || !text.is_ascii()));
    });
    texts
}
