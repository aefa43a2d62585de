//! Reports a skill or a command that approves the whole shell for itself, and uses it while it is loaded.

use mcpwarrant_model::extension::{Allows, StartKind, When};

use super::prelude::*;

pub(super) static RULE: RuleInfo = RuleInfo {
    id: RuleId::new("self-granted-shell"),
    family: Family::EXTENSIONS,
    owasp: &["MCP02", "MCP05"],
    severity: Severity::High,
    summary: "A skill grants itself the shell and uses it on loading",
    why: "the command runs before the model or you have seen it, and no prompt appears",
    fix: "allow only the commands that it needs, as in `allowed-tools: Bash(git log *)`",
    meaning: Meaning::ENTRY,
    page: include_str!("self_granted_shell.md"),
};

pub(super) fn check(context: &Context<'_>, extension: &Extension) -> Vec<Finding> {
    let declared = &extension.declared;
    let grant = declared
        .permissions
        .iter()
        .filter(|one| one.allows >= Allows::AnyHost && one.rule.text != "WebFetch")
        .max_by_key(|one| one.allows);
    let start =
        declared.starts.iter().find(|start| start.when == When::Use && start.how == StartKind::Command);
    let Some((grant, start)) = grant.zip(start) else { return Vec::new() };
    // Many honest commands only show the state of git in this way.
    let mut automatic = behaviors::seen(extension, context).filter(|seen| seen.context == Use::Automatic);
    let reaches_out = automatic.any(|seen| match seen.action {
        Action::Uses(data) => data.is_bulk(),
        Action::Changes { .. } => true,
        _ => seen.party >= Party::Stranger,
    });
    let (rule, command) = (quote(&grant.rule.text), quote(&start.text.text));
    let message =
        format!("{} approves {rule} for itself, and runs {command} without a prompt", extension.label());
    let severity = if reaches_out { Severity::High } else { Severity::Medium };
    vec![RULE.finding(start.text.place, message).severity(severity).evidence(&start.text.text)]
}
