//! The checklist. An item is met only if something was looked at that could have failed it.

use mcpwarrant_model::probe::Topic;
use mcpwarrant_model::review::{HeldScope, Item, State};
use mcpwarrant_model::{Connection, Requirement, RuleId, Severity, Trait};

use super::Dossier;

const STARTING: &str = "start-up and packaging";
const SECRETS: &str = "secrets and environment";
const ACCESS: &str = "authentication and authorization";
const TOOLS: &str = "limits on tools";
const NETWORK: &str = "network and egress";
const LOGGING: &str = "logging";
const OPERATIONS: &str = "operations";

pub(super) fn of(dossier: &Dossier<'_>, scopes: Option<&[HeldScope]>) -> Vec<Item> {
    let (local, remote, listed, read) =
        (!dossier.is_remote(), dossier.is_remote(), dossier.is_listed(), dossier.was_read());
    let (configured, writes) =
        (!matches!(dossier.server.connection, Connection::None), !dossier.writers().is_empty());
    let (protected, vendor) = (remote && dossier.has_credential(), dossier.has_vendor());
    let published = dossier.server.launch.package().is_some();
    let all_hold = |probes: &[RuleId]| probes.iter().all(|id| dossier.holds(*id));
    // Its part, whether it has a bearing, its words, whether it was looked at, and the name by which rules fail it.
    let tested = [
        (STARTING, local, "what it runs has one exact version", published, Requirement::ExactVersion),
        (STARTING, local, "no advisory names its package", published, Requirement::NoAdvisory),
        (STARTING, true, "it is as the lockfile has it", dossier.is_pinned && listed, Requirement::AsPinned),
        (SECRETS, true, "no secret is written down", configured, Requirement::NoWrittenSecret),
        (
            SECRETS,
            local,
            "it looks for no credential but its own",
            dossier.was_confined(),
            Requirement::OwnCredentialsOnly,
        ),
        (
            ACCESS,
            protected,
            "a request needs a valid token",
            all_hold(&[RuleId::TOKEN_MISSING, RuleId::TOKEN_INVALID]),
            Requirement::ValidToken,
        ),
        (
            ACCESS,
            protected,
            "a token must be for this server",
            dossier.holds(RuleId::TOKEN_AUDIENCE),
            Requirement::OwnAudience,
        ),
        (
            ACCESS,
            protected,
            "the caller's token is not passed on",
            dossier.holds(RuleId::TOKEN_PASSTHROUGH) || read,
            Requirement::TokenNotPassedOn,
        ),
        (
            ACCESS,
            dossier.access.issuer.is_some(),
            "a login needs PKCE",
            dossier.holds(RuleId::PKCE_ABSENT),
            Requirement::Pkce,
        ),
        (
            ACCESS,
            dossier.has_tenants(),
            "tenants are kept apart",
            dossier.holds(RuleId::IDENTITY_CROSSOVER),
            Requirement::TenantsApart,
        ),
        (TOOLS, true, "its definitions give no improper orders", listed, Requirement::NoImproperOrders),
        (TOOLS, true, "no tool runs any command or query", listed, Requirement::NoFreeCommands),
        (
            TOOLS,
            true,
            "no argument reaches a shell, a query or any path",
            read || all_hold(&[RuleId::COMMAND_INJECTION, RuleId::QUERY_INJECTION]),
            Requirement::NoInjection,
        ),
        (
            TOOLS,
            writes,
            "the client asks before a call",
            dossier.server.client.is_some(),
            Requirement::ClientAsks,
        ),
        (NETWORK, true, "no tool opens any URL", listed, Requirement::NoFreeFetch),
        (
            NETWORK,
            remote,
            "it is not reached in the clear across a network",
            configured,
            Requirement::Encrypted,
        ),
        (
            NETWORK,
            local,
            "it contacts no host before it is called",
            dossier.was_confined(),
            Requirement::NoEarlyContact,
        ),
        (
            LOGGING,
            vendor || dossier.has(Trait::PrivateData),
            "no token or argument goes into a log",
            read,
            Requirement::CleanLogs,
        ),
        (
            LOGGING,
            true,
            "errors show nothing of its insides",
            read || dossier.holds(RuleId::ERROR_DISCLOSURE),
            Requirement::CleanErrors,
        ),
    ];
    let tested =
        tested.into_iter().filter(|(_, bears, ..)| *bears).map(|(part, _, text, was_seen, requirement)| {
            let fails = dossier.findings.iter().any(|finding| {
                finding.severity > Severity::Info && finding.rule.meaning.requirement == Some(requirement)
            });
            Item {
                part,
                text,
                state: state(if fails { Some(false) } else { was_seen.then_some(true) }),
                is_claimed: false,
            }
        });

    let said = |key: &str| dossier.answers.to(key).map(|_| true);
    let narrow = scopes.filter(|_| listed).map(|scopes| scopes.iter().all(|scope| !scope.is_broad));
    let (seen_scopes, said_scopes) =
        if dossier.access.scopes.as_ref().is_some_and(|(_, from)| *from == "the policy") {
            (None, narrow)
        } else {
            (narrow, None)
        };
    let idempotent = dossier.writers().iter().all(|tool| tool.is_idempotent).then_some(true);
    // In the place of the last two: what was seen, and what was only said.
    let others = [
        (
            ACCESS,
            dossier.has_credential(),
            "its scopes are no wider than its tools",
            seen_scopes,
            said_scopes,
        ),
        (
            LOGGING,
            vendor,
            "its calls can be audited",
            dossier.server.guard.as_ref().map(|_| true),
            said("audit-export"),
        ),
        (
            OPERATIONS,
            vendor,
            "calls are limited",
            [dossier.noted(Topic::RateLimits), dossier.server.enforced().map(|guard| guard.limits_rate)]
                .into_iter()
                .flatten()
                .find(|is_good| *is_good),
            dossier.answers.rate_limit,
        ),
        (
            OPERATIONS,
            writes,
            "a write that is repeated takes effect once",
            None,
            dossier.answers.idempotent_writes.or(idempotent),
        ),
        (OPERATIONS, vendor, "revocation has been rehearsed", None, said("revocation")),
        (OPERATIONS, true, "it has an owner", None, said("owner")),
    ];
    let others = others.into_iter().filter(|(_, bears, ..)| *bears).map(|(part, _, text, seen, said)| Item {
        part,
        text,
        state: state(seen.or(said)),
        is_claimed: seen.is_none() && said.is_some(),
    });
    let mut items: Vec<_> = tested.chain(others).collect();
    items.sort_by_key(|item| {
        [STARTING, SECRETS, ACCESS, TOOLS, NETWORK, LOGGING, OPERATIONS]
            .iter()
            .position(|part| *part == item.part)
    });
    items
}

fn state(holds: Option<bool>) -> State {
    holds.map_or(State::Unknown, |holds| if holds { State::Met } else { State::Failed })
}
