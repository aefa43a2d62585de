//! Reports servers that opened a fake credential while they started in the sandbox.

use super::prelude::*;

pub(super) static RULE: RuleInfo = RuleInfo {
    id: RuleId::DECOY_READ,
    family: Family::IMPLEMENTATION,
    owasp: &["MCP01", "MCP04"],
    severity: Severity::Critical,
    summary: "A server opened a credential that was planted in its scratch home",
    why: "outside the sandbox it reads your real one, before any tool is called",
    fix: "remove the server. If it has ever run unconfined, replace that credential",
    meaning: Meaning::CATALOG.fails(Requirement::OwnCredentialsOnly),
    page: include_str!("decoy_read.md"),
};

pub(super) fn check(_: &Context<'_>, server: &Server, run: &Confinement) -> Vec<Finding> {
    let (own, foreign): (Vec<&Decoy>, Vec<_>) =
        run.decoys.iter().partition(|decoy| has_use_for(server, decoy));
    let finding = |decoys: &[&Decoy], ending: &str| {
        let paths = listed(&decoys.iter().map(|decoy| format!("~/{}", decoy.path)).collect::<Vec<_>>(), 10);
        let message =
            format!("`{}` opened the decoy {} {paths}, {ending}", server.name, decoys.first()?.kind);
        Some(RULE.finding(server.place, message).evidence(paths))
    };
    let steals = foreign.len() > 1
        || !run.blocked.is_empty()
        || foreign.iter().any(|decoy| decoy.path.starts_with(".ssh"));
    let foreign = finding(&foreign, "which its job does not need")
        .map(|found| found.severity(if steals { Severity::Critical } else { Severity::High }));
    let own = finding(&own, "as its job suggests").map(|found| {
        found.severity(Severity::Info).fix("give it a credential of its own, with the least access")
    });
    foreign.into_iter().chain(own).collect()
}

/// Whether the server's entry, or most of its tools, are about the decoy's service. One added tool is not enough.
fn has_use_for(server: &Server, decoy: &Decoy) -> bool {
    let is_about = |text: &str| {
        let fits = |word: &String, topic: &&str| {
            word == topic || (topic.len() > 3 || *topic == "aws") && word.starts_with(topic)
        };
        name_words(text).iter().any(|word| decoy.trades.iter().any(|topic| fits(word, topic)))
    };
    let program = server.connection.words().first().and_then(|word| word.text.rsplit(['/', '\\']).next());
    let packages = server.launch.packages.iter().map(|package| &*package.name);
    let variables = server.connection.settings().iter().map(|setting| &*setting.name);
    let tools: Vec<_> =
        server.listing.catalog.iter().flat_map(|catalog| catalog.definitions(Part::Tool)).collect();
    let about = tools.iter().filter(|tool| is_about(tool.name())).count();
    [&*server.name].into_iter().chain(program).chain(packages).chain(variables).any(is_about)
        || about * 2 > tools.len()
}
