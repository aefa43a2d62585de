use std::collections::BTreeMap;

use foldhash::HashMap;
use mcpwarrant_document::text::{counted, is_invisible, listed, shorten};
use mcpwarrant_model::{Family, Finding, Meaning, RuleId, RuleInfo, ServerId, Severity};

use super::shared::place_of;
use crate::tools::Tool;
use crate::{Check, Rule, Subject, agents, hidden};

pub(super) static RULE: Rule = Rule {
    info: RuleInfo {
        id: RuleId::new("tool-name-collision"),
        family: Family::SHADOWING,
        owasp: &["MCP03", "MCP09"],
        severity: Severity::Low,
        summary: "Two servers of one agent have a tool of the same name, or of one that looks it",
        why: "a call, and its arguments, can go to the wrong server",
        fix: "hide one of the two in your client, unless it prefixes each tool with its server's name",
        meaning: Meaning::CATALOG,
        page: include_str!("tool_name_collision.md"),
    },
    check: Check::Setup(check),
};

/// Earlier tools that one name is held against. More would make a shared name cost quadratic time.
const MOST_COMPARED: usize = 8;

type Listed<'a> = (ServerId, &'a Tool<'a>);

fn check(subject: &Subject<'_>) -> Vec<Finding> {
    let mut by_look: HashMap<String, Vec<Listed<'_>>> = HashMap::default();
    let mut shared: BTreeMap<(ServerId, ServerId), Vec<&Tool<'_>>> = BTreeMap::new();
    let mut findings = Vec::new();
    for (id, _) in subject.setup.servers() {
        for tool in subject.survey.shown(id).filter(|tool| !tool.name.is_empty()) {
            let earlier = by_look.entry(look(tool.name)).or_default();
            for &(other, twin) in
                earlier.iter().filter(|(other, _)| agents::are_together(subject.setup, *other, id))
            {
                if letters(twin.name).ne(letters(tool.name)) {
                    if !differ_visibly(twin.name, tool.name) {
                        findings.push(imitation(subject, (other, twin), (id, tool)));
                        break;
                    }
                } else if other != id {
                    shared.entry((other, id)).or_default().push(tool);
                }
            }
            if earlier.len() < MOST_COMPARED && earlier.last().is_none_or(|(last, _)| *last != id) {
                earlier.push((id, tool));
            }
        }
    }
    findings.extend(shared.into_iter().map(|((first, second), tools)| {
        let names = listed(&tools.iter().map(|tool| shorten(tool.name, 80)).collect::<Vec<_>>(), 4);
        let [one, other] = [first, second].map(|id| &subject.setup.server(id).name);
        let message = format!("`{one}` and `{other}` share {}: {names}", counted(tools.len(), "tool name"));
        RULE.info.finding(place_of(tools[0]), message).server(second).evidence(names)
    }));
    findings
}

fn imitation(subject: &Subject<'_>, earlier: Listed<'_>, later: Listed<'_>) -> Finding {
    let oddness = |(_, tool): &Listed<'_>| {
        let stand_ins = tool.name.matches(['0', '1', 'I']).count() + tool.name.matches("rn").count();
        (!tool.name.is_ascii(), stand_ins)
    };
    let (original, copy) =
        if oddness(&earlier) > oddness(&later) { (later, earlier) } else { (earlier, later) };
    let describe = |(id, tool): Listed<'_>| {
        format!("`{}` of `{}`", shorten(tool.name, 80).escape_default(), subject.setup.server(id).name)
    };
    let finding = RULE.info.finding(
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
    let dots = |name: &str| name.chars().filter(|c| hidden::latin(*c).unwrap_or(*c) == 'i').count();
    dots(one) != dots(other) && ![one, other].iter().any(|name| name.contains(['1', 'I']) || !name.is_ascii())
}

/// `get_user`, `get-user` and `getUser` are one name in three styles.
fn letters(name: &str) -> impl Iterator<Item = char> {
    name.chars().filter(|c| !matches!(c, '_' | '-' | '.' | ' ')).map(|c| c.to_ascii_lowercase())
}

/// The same for names that a reader could not tell apart.
fn look(name: &str) -> String {
    let latin = |c: char| if c.is_ascii() { c } else { hidden::latin(c).unwrap_or(c).to_ascii_lowercase() };
    let plain = letters(name).filter(|c| c.is_ascii_graphic() || !is_invisible(*c)).map(|c| match latin(c) {
        '0' => 'o',
        // `I` passes for `l`, and is `i` in another style.
        '1' | 'i' => 'l',
        c => c,
    });
    plain.collect::<String>().replace("rn", "m")
}
