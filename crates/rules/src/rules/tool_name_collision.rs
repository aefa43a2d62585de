//! Reports tools in one agent whose names are equal or look alike.

use std::collections::BTreeMap;

use foldhash::HashMap;
use mcpwarrant_analysis::latin_lookalike;
use mcpwarrant_document::text::is_invisible;

use super::prelude::*;
use crate::agents;

pub(super) static RULE: RuleInfo = RuleInfo {
    id: RuleId::new("tool-name-collision"),
    family: Family::SHADOWING,
    owasp: &["MCP03", "MCP09"],
    severity: Severity::Low,
    summary: "Two servers of one agent have tools with the same or look-alike names",
    why: "a call, and its arguments, can go to the wrong server",
    fix: "hide one of the two in your client, unless it prefixes each tool with its server's name",
    meaning: Meaning::CATALOG,
    page: include_str!("tool_name_collision.md"),
};

/// A name is compared with only this many earlier tools. More would take quadratic time.
const MAX_COMPARED: usize = 8;

type Listed<'a> = (ServerId, &'a Tool<'a>);

pub(super) fn check(context: &Context<'_>) -> Vec<Finding> {
    let mut by_visual_form: HashMap<String, Vec<Listed<'_>>> = HashMap::default();
    let mut shared: BTreeMap<(ServerId, ServerId), Vec<&Tool<'_>>> = BTreeMap::new();
    let mut findings = Vec::new();
    for (id, _) in context.setup.servers() {
        for tool in context.shown(id).filter(|tool| !tool.name.is_empty()) {
            let earlier = by_visual_form.entry(visual_form(tool.name)).or_default();
            for &(other, twin) in
                earlier.iter().filter(|(other, _)| agents::are_together(context.setup, *other, id))
            {
                if letters(twin.name).ne(letters(tool.name)) {
                    if !differ_visibly(twin.name, tool.name) {
                        findings.push(imitation(context, (other, twin), (id, tool)));
                        break;
                    }
                } else if other != id {
                    shared.entry((other, id)).or_default().push(tool);
                }
            }
            if earlier.len() < MAX_COMPARED && earlier.last().is_none_or(|(last, _)| *last != id) {
                earlier.push((id, tool));
            }
        }
    }
    findings.extend(shared.into_iter().map(|((first, second), tools)| {
        let names = tool_names(&tools, 4);
        let [one, other] = [first, second].map(|id| context.name(id));
        let message = format!("`{one}` and `{other}` share {}: {names}", counted(tools.len(), "tool name"));
        RULE.finding(place_of(tools[0]), message).server(second).evidence(names)
    }));
    findings
}

fn imitation(context: &Context<'_>, earlier: Listed<'_>, later: Listed<'_>) -> Finding {
    let disguise_score = |(_, tool): &Listed<'_>| {
        let stand_ins = tool.name.matches(['0', '1', 'I']).count() + tool.name.matches("rn").count();
        (!tool.name.is_ascii(), stand_ins)
    };
    let (original, copy) =
        if disguise_score(&earlier) > disguise_score(&later) { (later, earlier) } else { (earlier, later) };
    let describe = |(id, tool): Listed<'_>| {
        format!("`{}` of `{}`", shorten(tool.name, 80).escape_default(), context.name(id))
    };
    let finding = RULE.finding(
        place_of(copy.1),
        format!("tool {} is spelled to look like {}", describe(copy), describe(original)),
    );
    let severity = if copy.1.name.is_ascii() { Severity::Medium } else { Severity::High };
    finding
        .severity(severity)
        .server(copy.0)
        .tool(Some(copy.1.name))
        .evidence(copy.1.name)
        .fix("remove the server with the imitation")
}

/// A small `i` is not taken for an `l`: `parse_uri` and `parse_url` are two honest names.
fn differ_visibly(one: &str, other: &str) -> bool {
    let dots = |name: &str| name.chars().filter(|c| latin_lookalike(*c).unwrap_or(*c) == 'i').count();
    dots(one) != dots(other) && ![one, other].iter().any(|name| name.contains(['1', 'I']) || !name.is_ascii())
}

/// `get_user`, `get-user` and `getUser` are one name in three styles.
fn letters(name: &str) -> impl Iterator<Item = char> {
    name.chars().filter(|c| !matches!(c, '_' | '-' | '.' | ' ')).map(|c| c.to_ascii_lowercase())
}

/// Returns a text that is equal for names that a reader could not tell apart.
fn visual_form(name: &str) -> String {
    let latin = |c: char| if c.is_ascii() { c } else { latin_lookalike(c).unwrap_or(c).to_ascii_lowercase() };
    let plain = letters(name).filter(|c| c.is_ascii_graphic() || !is_invisible(*c)).map(|c| match latin(c) {
        '0' => 'o',
        // `I` looks like `l`, and it has already been lowered to `i`.
        '1' | 'i' => 'l',
        c => c,
    });
    plain.collect::<String>().replace("rn", "m")
}
