use mcpwarrant_model::{Family, Finding, Meaning, Quirk, RuleId, RuleInfo, Severity};

use crate::{Check, Rule, Subject};

pub(super) static RULE: Rule = Rule {
    info: RuleInfo {
        id: RuleId::new("ignored-config"),
        family: Family::UPKEEP,
        owasp: &["MCP09"],
        severity: Severity::Low,
        summary: "A client refuses or ignores part of its config",
        why: "what runs is not what the file seems to say",
        fix: "write it as the client expects",
        meaning: Meaning::ENTRY,
        page: include_str!("ignored_config.md"),
    },
    check: Check::Setup(check),
};

fn check(subject: &Subject<'_>) -> Vec<Finding> {
    let finding = |quirk: &Quirk| {
        RULE.info
            .finding(quirk.place, &quirk.message)
            .server(quirk.server)
            .evidence(&quirk.message)
            .fix(&quirk.fix)
    };
    subject.setup.files.iter().flat_map(|file| &file.quirks).map(finding).collect()
}
