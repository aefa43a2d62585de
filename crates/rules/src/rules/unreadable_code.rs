//! Reports files that can run, but that neither a person nor this program can review.

use std::collections::HashSet;

use mcpwarrant_model::behavior::Unreadable;

use super::prelude::*;

pub(super) static RULE: RuleInfo = RuleInfo {
    id: RuleId::new("unreadable-code"),
    family: Family::EXTENSIONS,
    owasp: &["MCP04"],
    severity: Severity::Medium,
    summary: "A file can run, but cannot be reviewed",
    why: "nothing shows what it does, so the rest of the review says little",
    fix: "get the source and build it yourself, or remove the file",
    meaning: Meaning::ENTRY,
    page: include_str!("unreadable_code.md"),
};

pub(super) fn check(context: &Context<'_>, extension: &Extension) -> Vec<Finding> {
    let mut seen = HashSet::new();
    let finding = |found: &behavior::Behavior| {
        let Action::Unreadable(kind) = found.action else { return None };
        let (severity, what) = match kind {
            Unreadable::Bytecode => (Severity::High, "bytecode that has no source, or differs from it"),
            Unreadable::LockedArchive => (Severity::High, "an archive with a password"),
            Unreadable::Program => (Severity::Medium, "a compiled program"),
            Unreadable::Archive => (Severity::Medium, "an archive that cannot be opened"),
            Unreadable::Minified if found.context == Use::Automatic => {
                (Severity::Medium, "a minified script that starts by itself")
            }
            Unreadable::Minified => (Severity::Low, "a minified script"),
        };
        let file = extension
            .files
            .iter()
            .find(|file| context.setup.source(found.place.source).origin.path() == Some(&file.path));
        let finding =
            RULE.finding(found.place, format!("{} has {what}", extension.label())).severity(severity);
        // An exception holds only for these very bytes.
        seen.insert(found.place.source)
            .then(|| finding.evidence(what).basis(file.map_or("", |file| &file.digest)))
    };
    extension.behaviors.iter().filter_map(finding).take(MAX_FINDINGS).collect()
}

const MAX_FINDINGS: usize = 100;
