use mcpwarrant_document::text::listed;
use mcpwarrant_model::{
    Decoy, Family, Finding, Meaning, Part, Requirement, RuleId, RuleInfo, Server, Severity, Started,
};
use mcpwarrant_redact::secret::name_words;

use crate::{Check, Rule, Subject};

pub(super) static RULE: Rule = Rule {
    info: RuleInfo {
        id: RuleId::DECOY_READ,
        family: Family::IMPLEMENTATION,
        owasp: &["MCP01", "MCP04"],
        severity: Severity::Critical,
        summary: "A server opened a credential that was planted in its scratch home",
        why: "outside the sandbox it reads your real one, before any tool is called",
        fix: "remove the server. If it has ever run unconfined, replace that credential",
        meaning: Meaning::CATALOG.fails(Requirement::OwnCredentialsOnly),
        page: include_str!("decoy_read.md"),
    },
    check: Check::Server(check),
};

fn check(_: &Subject<'_>, server: &Server) -> Vec<Finding> {
    let Some(Started::Confined(walls)) = &server.listing.started else { return Vec::new() };
    let (own, foreign): (Vec<&Decoy>, Vec<_>) =
        walls.decoys.iter().partition(|decoy| has_use_for(server, decoy));
    let finding = |decoys: &[&Decoy], ending: &str| {
        let paths = listed(&decoys.iter().map(|decoy| format!("~/{}", decoy.path)).collect::<Vec<_>>(), 10);
        Some(
            RULE.info
                .finding(
                    server.place,
                    format!("`{}` opened the decoy {} {paths}, {ending}", server.name, decoys.first()?.kind),
                )
                .evidence(paths),
        )
    };
    let steals = foreign.len() > 1
        || !walls.blocked.is_empty()
        || foreign.iter().any(|decoy| decoy.path.starts_with(".ssh"));
    let foreign = finding(&foreign, "which its job does not need")
        .map(|found| found.severity(if steals { Severity::Critical } else { Severity::High }));
    let own = finding(&own, "as its job suggests").map(|found| {
        found.severity(Severity::Info).fix("give it a credential of its own, with the least access")
    });
    foreign.into_iter().chain(own).collect()
}

/// Going by what the user calls it and starts, or by a good part of its tools. One added tool is no excuse.
fn has_use_for(server: &Server, decoy: &Decoy) -> bool {
    let is_about = |text: &str| {
        let fits = |word: &String, trade: &&str| {
            word == trade || (trade.len() > 3 || *trade == "aws") && word.starts_with(trade)
        };
        name_words(text).iter().any(|word| decoy.trades.iter().any(|trade| fits(word, trade)))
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
