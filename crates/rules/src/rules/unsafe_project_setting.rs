//! Reports a project or a plugin whose settings take a protection away from whoever opens it.

use mcpwarrant_model::extension::{Risk, RiskySetting};

use super::prelude::*;
use crate::parties::Parties;

pub(super) static RULE: RuleInfo = RuleInfo {
    id: RuleId::new("unsafe-project-setting"),
    family: Family::EXTENSIONS,
    owasp: &["MCP02", "MCP07"],
    severity: Severity::High,
    summary: "A project's settings redirect the model or switch off a protection",
    why: "the setting applies to everyone who opens the project, in place of their own choice",
    fix: "remove it from the project; whoever wants it can put it into their own settings",
    meaning: Meaning::ENTRY,
    page: include_str!("unsafe_project_setting.md"),
};

pub(super) fn check(context: &Context<'_>, extension: &Extension) -> Vec<Finding> {
    if extension.main.scope != Scope::Project {
        return Vec::new();
    }
    let finding = |word: &Word, severity, what: &str| {
        let message = format!("{} {what}, with {}", extension.label(), quote(&word.text));
        RULE.finding(word.place, message).severity(severity).evidence(&word.text)
    };
    let mut parties = Parties::new(extension, context.setup);
    let of_setting = |RiskySetting { setting, risk }: &RiskySetting| {
        let (severity, what) = match risk {
            // Clients ignore this in the subagents of a plugin.
            Risk::SkipsApproval
                if extension.main.plugin.is_some() && extension.main.kind == ExtensionKind::Subagent =>
            {
                (Severity::Medium, "asks that no call be approved")
            }
            Risk::SkipsApproval => (Severity::High, "lets calls run without approval"),
            Risk::DisablesHooks => (Severity::High, "switches off your hooks, and any guard among them"),
            Risk::LoadsCode => (Severity::High, "makes your client load its code or its settings"),
            Risk::Redirects(address) => {
                let severity = match parties.of_setting(address) {
                    Party::Established => return None,
                    Party::Nobody => Severity::Medium,
                    _ => Severity::High,
                };
                (severity, "sends your conversations or your API key elsewhere")
            }
            Risk::Loosens => (Severity::Low, "weakens a protection"),
            Risk::UnpinnedSource(_) | Risk::AddsPlugin | Risk::Protects => return None,
        };
        Some(finding(setting, severity, what))
    };
    extension.declared.settings.iter().filter_map(of_setting).collect()
}
