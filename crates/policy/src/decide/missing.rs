//! Lists the evidence that a review lacks, and how to get each piece.

use mcpwarrant_document::text::listed;
use mcpwarrant_model::review::{HeldScope, Missing};
use mcpwarrant_model::{Connection, Ecosystem, Redactor, RuleId, Trait};

use super::ReviewInput;

/// A protected server must pass each of these probes to be approved without conditions.
const TOKEN_PROBES: [RuleId; 4] =
    [RuleId::TOKEN_MISSING, RuleId::TOKEN_INVALID, RuleId::TOKEN_AUDIENCE, RuleId::TOKEN_IN_QUERY];

pub(super) fn evidence(input: &ReviewInput<'_>, scopes: &[HeldScope], redactor: &Redactor) -> Vec<Missing> {
    let (target, table) = (&input.target, input.table("server"));
    let run = |command: &str, flags: &str| {
        let (options, program) =
            if target.starts_with("-- ") { (flags, &**target) } else { (&**target, flags) };
        let words = ["mcpwarrant", command, options, program].into_iter().filter(|word| !word.is_empty());
        format!("run `{}`", Vec::from_iter(words).join(" "))
    };
    let can_start = input.is_local() || input.is_remote();
    let unclear = scopes.iter().filter(|scope| &*scope.note == super::scopes::UNCLEAR);
    let unclear: Vec<_> = unclear.map(|scope| &*scope.name).collect();
    let ecosystem = input.server.launch.package().map(|package| package.ecosystem);
    let is_published = matches!(ecosystem, Some(Ecosystem::Npm | Ecosystem::Pypi));
    let is_untested = |probe| !input.passed(probe) && input.finding(probe).is_none();
    let untested: Vec<_> = TOKEN_PROBES.into_iter().filter(|id| is_untested(*id)).collect();
    let is_protected = input.is_remote() && input.has_credential();
    let then = ", and pass that file to `review --probes`";

    let mut all = Vec::new();
    let mut add = |what: &str, how: &str, is_needed| {
        all.push(Missing { what: redactor.clean(what), how: redactor.clean(how), is_needed });
    };
    if !input.is_listed() && can_start {
        add("its tools", &run("review", "--connect"), true);
    }
    if input.is_listed() && !input.knows_definitions() {
        let how = "give it the variables or the login that it needs, and review it again";
        add("its tools, since it offers none", how, true);
    }
    if !input.is_whole && (input.is_listed() || !can_start) {
        add("the checks that could not be run", "mend what could not be checked, and review it again", true);
    }
    if matches!(input.server.connection, Connection::None | Connection::Described(_)) {
        let how = "review the config that starts it, with `--connect`";
        add("how it is started, and with which credentials", how, true);
    }
    if input.has_credential() && input.access.scopes.is_none() {
        let how = match input.access.issuer {
            Some(_) => run("login", ""),
            None => format!(
                "look them up where the token was made, and record `scopes = [...]` under `{table}` in the policy"
            ),
        };
        add("the scopes of its credential", &how, true);
    }
    if !unclear.is_empty() && input.answers.to("scope-meaning").is_none() {
        let how = "ask the vendor, and record the answer under `scope-meaning`";
        add(&format!("what {} grants", listed(&unclear, 3)), how, true);
    }
    if is_protected && !untested.is_empty() {
        let how = run("probe", "--authorized HOST --other-audience-token-env VAR --evidence probes.json");
        add(&format!("whether it checks tokens ({})", listed(&untested, 4)), &(how + then), true);
    }
    if input.has_tenants() && is_untested(RuleId::IDENTITY_CROSSOVER) {
        let flags = "--authorized HOST --other-token-env VAR --safe-tool NAME --evidence tenants.json";
        add("whether tenants are kept apart", &(run("probe", flags) + then), true);
    }
    if input.is_remote() && !input.has_credential() && input.has(Trait::PrivateData) {
        let how = "put it behind a login, or correct its tools' traits in the policy";
        add("why it serves private data with no credential", how, true);
    }
    if input.is_local() && input.is_listed() && !input.was_confined() {
        let how = "review it with `--connect` where there is a sandbox, and without `--no-sandbox`";
        add("what it does when it starts", how, !input.source_was_read());
    }
    if !input.is_remote() && !input.source_was_read() {
        let flags = if is_published && !input.is_listed() { "--connect" } else { "--connect --source PATH" };
        add("what its code does with arguments", &run("review", flags), true);
    }
    all
}
