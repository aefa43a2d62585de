//! The evidence that a review lacks, and how to get each piece.

use mcpwarrant_document::text::listed;
use mcpwarrant_model::review::{HeldScope, Missing};
use mcpwarrant_model::{Connection, Ecosystem, Redactor, RuleId, Trait};

use super::Dossier;

/// A plain approval of a protected server needs each of these to hold.
const ON_TOKENS: [RuleId; 4] =
    [RuleId::TOKEN_MISSING, RuleId::TOKEN_INVALID, RuleId::TOKEN_AUDIENCE, RuleId::TOKEN_IN_QUERY];

pub(super) fn evidence(dossier: &Dossier<'_>, scopes: &[HeldScope], redactor: &Redactor) -> Vec<Missing> {
    let (target, table) = (&dossier.target, dossier.table("server"));
    let run = |command: &str, flags: &str| {
        let (options, program) =
            if target.starts_with("-- ") { (flags, &**target) } else { (&**target, flags) };
        format!(
            "run `{}`",
            ["mcpwarrant", command, options, program]
                .iter()
                .filter(|word| !word.is_empty())
                .copied()
                .collect::<Vec<_>>()
                .join(" ")
        )
    };
    let can_start = dossier.is_local() || dossier.is_remote();
    let unclear: Vec<_> = scopes
        .iter()
        .filter(|scope| &*scope.note == super::scopes::UNCLEAR)
        .map(|scope| &*scope.name)
        .collect();
    let is_published = dossier
        .server
        .launch
        .package()
        .is_some_and(|package| matches!(package.ecosystem, Ecosystem::Npm | Ecosystem::Pypi));
    let untested: Vec<_> =
        ON_TOKENS.into_iter().filter(|id| !dossier.holds(*id) && dossier.finding(*id).is_none()).collect();
    let is_protected = dossier.is_remote() && dossier.has_credential();
    let then = ", and pass that file to `review --probes`";

    // Whether it is missing, whether an approval needs it, what it is, and how to get it.
    let pieces = [
        (!dossier.is_listed() && can_start, true, "its tools".to_owned(), run("review", "--connect")),
        (
            dossier.is_listed() && !dossier.knows_definitions(),
            true,
            "its tools, since it offers none".to_owned(),
            "give it the variables or the login that it needs, and review it again".to_owned(),
        ),
        (
            !dossier.is_whole && (dossier.is_listed() || !can_start),
            true,
            "part of what was asked for".to_owned(),
            "mend what could not be checked, and review it again".to_owned(),
        ),
        (
            matches!(dossier.server.connection, Connection::None | Connection::Described(_)),
            true,
            "how it is started, and with which credentials".to_owned(),
            "review the config that starts it, with `--connect`".to_owned(),
        ),
        (
            dossier.has_credential() && dossier.access.scopes.is_none(),
            true,
            "the scopes of its credential".to_owned(),
            match dossier.access.issuer {
                Some(_) => run("login", ""),
                None => format!(
                    "look them up where the token was made, and record `scopes = [...]` under `{table}` in the policy"
                ),
            },
        ),
        (
            !unclear.is_empty() && dossier.answers.to("scope-meaning").is_none(),
            true,
            format!("what {} grants", listed(&unclear, 3)),
            "ask the vendor, and record the answer under `scope-meaning`".to_owned(),
        ),
        (
            is_protected && !untested.is_empty(),
            true,
            format!("whether it checks tokens ({})", listed(&untested, 4)),
            run("probe", "--authorized HOST --other-audience-token-env VAR --evidence probes.json") + then,
        ),
        (
            dossier.has_tenants()
                && !dossier.holds(RuleId::IDENTITY_CROSSOVER)
                && dossier.finding(RuleId::IDENTITY_CROSSOVER).is_none(),
            true,
            "whether tenants are kept apart".to_owned(),
            run("probe", "--authorized HOST --other-token-env VAR --safe-tool NAME --evidence tenants.json")
                + then,
        ),
        (
            dossier.is_remote() && !dossier.has_credential() && dossier.has(Trait::PrivateData),
            true,
            "why it serves private data with no credential".to_owned(),
            "put it behind a login, or correct its tools' traits in the policy".to_owned(),
        ),
        (
            dossier.is_local() && dossier.is_listed() && !dossier.was_confined(),
            !dossier.was_read(),
            "what it does when it starts".to_owned(),
            "review it with `--connect` where there is a sandbox, and without `--no-sandbox`".to_owned(),
        ),
        (
            !dossier.is_remote() && !dossier.was_read(),
            true,
            "what its code does with arguments".to_owned(),
            run(
                "review",
                if is_published && !dossier.is_listed() { "--connect" } else { "--connect --source PATH" },
            ),
        ),
    ];
    let missing = pieces.into_iter().filter(|(is_missing, ..)| *is_missing);
    missing
        .map(|(_, is_needed, what, how)| Missing {
            what: redactor.clean(&what),
            how: redactor.clean(&how),
            is_needed,
        })
        .collect()
}
