//! Builds a review's checklist. An item is met only if a check ran that could have failed it.

use mcpwarrant_model::Requirement::*;

use mcpwarrant_model::review::{HeldScope, Item, State};
use mcpwarrant_model::{Act, Connection, Power, RuleId, Severity, Trait};

use super::ReviewInput;

const STARTING: &str = "start-up and packaging";
const SECRETS: &str = "secrets and environment";
const ACCESS: &str = "authentication and authorization";
const TOOLS: &str = "limits on tools";
const NETWORK: &str = "network and egress";
const LOGGING: &str = "logging";
const OPERATIONS: &str = "operations";

pub(super) fn of(input: &ReviewInput<'_>, scopes: Option<&[HeldScope]>) -> Vec<Item> {
    let (local, remote, listed, read) =
        (!input.is_remote(), input.is_remote(), input.is_listed(), input.source_was_followed());
    let (configured, writes) =
        (!matches!(input.server.connection, Connection::None), !input.write_tools().is_empty());
    let (protected, vendor) = (remote && input.has_credential(), input.has_vendor());
    let published = input.server.launch.package().is_some();
    let all_hold = |probes: &[RuleId]| probes.iter().all(|id| input.passed(*id));
    let (confined, findings) = (input.was_confined(), &input.findings);
    let runs_any = input.code_does(Act::RunsAnyCommand, &[Power::RunsCode])
        || input.code_does(Act::RunsAnyQuery, &[Power::Queries]);
    let fetches_any = input.code_does(Act::FetchesAnyUrl, &[Power::Fetches, Power::Browses]);
    // Only the definitions can show what the tools of a remote server do, unless its code is at hand.
    let knows_powers = listed && (read || (remote && input.server.code.is_none()));
    let mut items = Vec::new();
    // Adds an item that fails if a finding or the code breaks `requirement`, and that is unknown unless it `was_checked`.
    let mut check = |part, applies: bool, text, was_checked: bool, requirement| {
        let fails = findings.iter().any(|finding| {
            finding.severity > Severity::Info && finding.rule.meaning.requirement == Some(requirement)
        });
        let fails = fails || (runs_any && requirement == NoInjection);
        let state = state(if fails { Some(false) } else { was_checked.then_some(true) });
        items.extend(applies.then_some(Item { part, text, state, is_claimed: false }));
    };
    check(STARTING, local, "what it runs has one exact version", published, ExactVersion);
    check(STARTING, local, "no advisory names its package", published, NoAdvisory);
    check(STARTING, true, "it matches the lockfile", input.is_pinned && listed, AsPinned);
    check(SECRETS, true, "no secret is written down", configured, NoWrittenSecret);
    check(SECRETS, local, "it looks for no credential but its own", confined, OwnCredentialsOnly);

    let checks_tokens = all_hold(&[RuleId::TOKEN_MISSING, RuleId::TOKEN_INVALID]);
    let checks_audience = input.passed(RuleId::TOKEN_AUDIENCE);
    let keeps_token = input.passed(RuleId::TOKEN_PASSTHROUGH) || read;
    let (has_login, needs_pkce) = (input.access.issuer.is_some(), input.passed(RuleId::PKCE_ABSENT));
    let isolates = input.passed(RuleId::IDENTITY_CROSSOVER);
    check(ACCESS, protected, "a request needs a valid token", checks_tokens, ValidToken);
    check(ACCESS, protected, "a token must be for this server", checks_audience, OwnAudience);
    check(ACCESS, protected, "the caller's token is not passed on", keeps_token, TokenNotPassedOn);
    check(ACCESS, has_login, "a login needs PKCE", needs_pkce, Pkce);
    check(ACCESS, input.has_tenants(), "tenants are kept apart", isolates, TenantsApart);

    let traced = read || all_hold(&[RuleId::COMMAND_INJECTION, RuleId::QUERY_INJECTION]);
    check(TOOLS, true, "its definitions give no improper orders", listed, NoImproperOrders);
    check(
        TOOLS,
        true,
        "no tool runs arbitrary commands or queries",
        knows_powers && !runs_any,
        NoFreeCommands,
    );
    check(TOOLS, true, "no argument reaches a shell, a query or any path", traced, NoInjection);
    check(TOOLS, writes, "the client asks before a call", input.server.client.is_some(), ClientAsks);
    check(NETWORK, true, "no tool opens arbitrary URLs", knows_powers && !fetches_any, NoFreeFetch);
    check(NETWORK, remote, "traffic across a network is encrypted", configured, Encrypted);
    check(NETWORK, local, "it contacts no host before it is called", confined, NoEarlyContact);

    let is_sensitive = vendor || input.has(Trait::PrivateData);
    let saw_errors = read || input.passed(RuleId::ERROR_DISCLOSURE);
    check(LOGGING, is_sensitive, "no token or argument goes into a log", read, CleanLogs);
    check(LOGGING, true, "errors reveal no internal details", saw_errors, CleanErrors);

    let said = |key: &str| input.answers.to(key).map(|_| true);
    let narrow = scopes.filter(|_| listed).map(|scopes| scopes.iter().all(|scope| !scope.is_broad));
    let (seen_scopes, said_scopes) =
        if input.access.scopes.as_ref().is_some_and(|(_, from)| *from == "the policy") {
            (None, narrow)
        } else {
            (narrow, None)
        };
    let idempotent = input.write_tools().iter().all(|tool| tool.is_idempotent).then_some(true);
    // Adds an item that rests on what was `seen`, or else on what an answer in the policy has `said`.
    let mut claim = |part, applies: bool, text, seen: Option<bool>, said: Option<bool>| {
        let is_claimed = seen.is_none() && said.is_some();
        items.extend(applies.then_some(Item { part, text, state: state(seen.or(said)), is_claimed }));
    };
    let has_token = input.has_credential();
    let guarded = input.server.guard.as_ref().map(|_| true);
    let limited = input.was_seen_limited().then_some(true);
    let idempotent = input.answers.idempotent_writes.or(idempotent);
    claim(ACCESS, has_token, "its scopes are no wider than its tools", seen_scopes, said_scopes);
    claim(LOGGING, vendor, "its calls can be audited", guarded, said("audit-export"));
    claim(OPERATIONS, vendor, "calls are limited", limited, input.answers.rate_limit);
    claim(OPERATIONS, writes, "a write that is repeated takes effect once", None, idempotent);
    claim(OPERATIONS, vendor, "revocation has been rehearsed", None, said("revocation"));
    claim(OPERATIONS, true, "it has an owner", None, said("owner"));
    items.sort_by_key(|item| {
        [STARTING, SECRETS, ACCESS, TOOLS, NETWORK, LOGGING, OPERATIONS]
            .iter()
            .position(|part| *part == item.part)
    });
    items
}

fn state(passed: Option<bool>) -> State {
    passed.map_or(State::Unknown, |passed| if passed { State::Met } else { State::Failed })
}
