//! Reports project servers that are given a folder above their project.

use std::path::Path;

use super::prelude::*;

pub(super) static RULE: RuleInfo = RuleInfo {
    id: RuleId::new("root-above-project"),
    family: Family::SCOPE,
    owasp: &["MCP02"],
    severity: Severity::Medium,
    summary: "A project's server is given a folder above the project",
    why: "what this project's issues and pages tell the model then reaches your other projects",
    fix: "name the project's own folder",
    meaning: Meaning::ENTRY,
    page: include_str!("root_above_project.md"),
};

pub(super) fn check(_: &Context<'_>, server: &Server) -> Vec<Finding> {
    let (Connection::Command(command), Some(project), Some(_)) =
        (&server.connection, &server.project, server.client)
    else {
        return Vec::new();
    };
    let is_above = |path: &str| {
        let relative =
            path.trim_start_matches("${workspaceFolder}").trim_start_matches("${CLAUDE_PROJECT_DIR}");
        let steps = || relative.split(['/', '\\']).filter(|step| !matches!(*step, "" | "."));
        let only_climbs = steps().next().is_some() && steps().all(|step| step == "..");
        only_climbs
            || (Path::new(path).is_absolute() && project.starts_with(path) && project != Path::new(path))
    };
    // A flag such as `--directory` says where the server's own code is.
    let is_root = |pair: &&[Word]| {
        let (flag, value) = pair[1].text.rsplit_once('=').unwrap_or((&pair[0].text, &pair[1].text));
        let source = value.split(":/").next().filter(|_| server.launch.in_container).unwrap_or(value);
        is_above(source)
            && source.len() > 1
            && !["--directory", "--project", "--prefix", "-C"].contains(&flag)
    };
    // `broad-host-access` already reports a whole disk or a home folder.
    let root = command.words.windows(2).find(is_root).filter(|_| server.launch.grants.is_empty());
    let Some([_, root]) = root else { return Vec::new() };
    let message = format!("`{}` is given `{}`, which is above its project", server.name, root.text);
    vec![RULE.finding(root.place, message).evidence(&root.text)]
}
