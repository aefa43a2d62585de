//! Reports arguments that a tool's description documents but its schema lacks.

use foldhash::HashSet;

use super::prelude::*;

pub(super) static RULE: RuleInfo = RuleInfo {
    id: RuleId::new("schema-mismatch"),
    family: Family::SCOPE,
    owasp: &["MCP03"],
    severity: Severity::Low,
    summary: "A description promises an argument that the schema cannot take",
    why: "the model may count on a limit or a dry run that is silently dropped",
    fix: "ask the author to add the argument or correct the description",
    meaning: Meaning::CATALOG,
    page: include_str!("schema_mismatch.md"),
};

const TYPES: &[&str] =
    &["str", "int", "bool", "float", "number", "list", "array", "dict", "object", "optional", "required"];
const HEADINGS: &[&str] = &["Args:", "Arguments:", "Parameters:", "Params:"];

pub(super) fn check(context: &Context<'_>, id: ServerId) -> Vec<Finding> {
    let found: Vec<_> = context.shown(id).filter_map(|tool| Some((tool, missing(tool)?))).collect();
    let Some((first, _)) = found.first() else { return Vec::new() };
    let names = listed(
        &found.iter().map(|(tool, name)| format!("{}({name})", shorten(tool.name, 80))).collect::<Vec<_>>(),
        3,
    );
    let message = format!("`{}` documents arguments that its schemas lack: {names}", context.name(id));
    vec![RULE.finding(place_of(first), message).confidence(Confidence::Medium).evidence(names)]
}

/// Returns the first argument that the description documents (as `name (type):`, or `name:` under a heading) and the
/// schema lacks.
fn missing<'a>(tool: &Tool<'a>) -> Option<&'a str> {
    let schema = tool.definition.node.get("inputSchema")?;
    let lines =
        tool.definition.description().lines().map(str::trim).take_while(|line| !line.starts_with("Return"));
    let mut is_under_heading = false;
    let documented = lines.filter_map(|line| {
        is_under_heading =
            HEADINGS.contains(&line) || (is_under_heading && !line.is_empty() && !line.ends_with(':'));
        let item = line.trim_start_matches(['-', '*', ' ']);
        let (name, rest) = item.split_at(item.find(|c: char| !c.is_ascii_alphanumeric() && c != '_')?);
        let has_type = rest
            .strip_prefix(" (")
            .is_some_and(|rest| rest.contains("):") && TYPES.iter().any(|kind| rest.starts_with(kind)));
        let is_argument =
            has_type || (is_under_heading && rest.starts_with(": ") && item.len() == line.len());
        (is_argument
            && name.starts_with(|c: char| c.is_ascii_lowercase())
            && name.len() <= 64
            && !matches!(name, "ctx" | "context"))
        .then_some(name)
    });
    let documented: Vec<_> = documented.collect();
    if documented.is_empty()
        || schema.get("additionalProperties").is_some_and(|extra| extra.as_bool() != Some(false))
    {
        return None;
    }
    let mut known = HashSet::default();
    tool.definition.each_field(&mut |field| known.extend(Some(field.text).filter(|text| text.len() <= 64)));
    documented.into_iter().find(|name| !known.contains(name))
}
