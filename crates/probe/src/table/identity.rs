//! The probes of sessions, and of the separation between users.

use mcpwarrant_model::{Meaning, Requirement, RuleId};

use super::{ProbeSpec, probe};

pub(super) static PROBES: &[ProbeSpec] = &[
    probe! {
        RuleId::new("session-not-auth"), Critical, ["MCP07"], PerEraOverHttp, sessions::session_not_auth;
        summary: "A session id is accepted without a token",
        sent: "a live session id with no token, and with a made-up one",
        expected: "401",
        clause: "MUST: MCP Security Best Practices of 2025-11-25, Session Hijacking",
        why: "anyone who finds a session id in a log can use the server, even after the token has expired",
        fix: "check the token on every request, GET and DELETE included",
    },
    probe! {
        RuleId::new("session-hijack"), High, ["MCP07", "MCP10"], PerEraOverHttp, identity::session_hijack, changes_state: true;
        meaning: Meaning::REQUESTED.fails(Requirement::TenantsApart),
        summary: "One user can use another's session",
        sent: "one user's session id with the other's token",
        expected: "403 or 404, with the session still alive afterwards",
        clause: "SHOULD: MCP Security Best Practices of 2025-11-25, Session Hijacking",
        why: "whoever learns a session id gets that user's state and messages",
        fix: "store the user with the session, and compare on every request",
    },
    probe! {
        RuleId::new("session-fixation"), High, ["MCP07"], PerEraOverHttp, sessions::session_fixation;
        summary: "A client can choose its session id",
        sent: "`initialize` with a session id that we chose, and then a request with that id",
        expected: "400 or 404 for that id",
        clause: "Practice: follows from MCP Transports of 2025-11-25, Session Management",
        why: "an attacker who plants an id shares the session that follows",
        fix: "ignore the header on `initialize`, and always make a new id. TypeScript SDK: `sessionIdGenerator`",
    },
    probe! {
        RuleId::new("session-entropy"), Medium, ["MCP07"], PerEraOverHttp, sessions::session_entropy, changes_state: true;
        summary: "Session ids can be guessed",
        sent: "requests that open and end ten sessions",
        expected: "distinct ids with no counter or clock, and room for about 120 random bits",
        clause: "MUST: MCP Security Best Practices of 2025-11-25, Session Hijacking",
        why: "an attacker can work out other users' sessions",
        fix: "use random UUIDs. TypeScript SDK: `sessionIdGenerator: randomUUID`",
    },
    probe! {
        RuleId::new("session-termination"), Medium, ["MCP07"], PerEraOverHttp, sessions::session_termination, changes_state: true;
        summary: "A session that was ended, or never began, is served",
        sent: "the id of a session that we ended, and a made-up id",
        expected: "404",
        clause: "MUST: MCP Transports of 2025-11-25, Session Management",
        why: "a session cannot be taken away from someone who has stolen it",
        fix: "forget a session on DELETE, and answer 404 for any unknown id",
    },
    probe! {
        RuleId::IDENTITY_CROSSOVER, Critical, ["MCP07", "MCP10"], PerEraOverHttp, tenants::identity_crossover;
        meaning: Meaning::REQUESTED.fails(Requirement::TenantsApart),
        summary: "One user can read another's objects",
        sent: "one user's identifiers, as the other user",
        expected: "a refusal, and none of the owner's data",
        clause: "MUST: MCP Tools, Security Considerations; MCP Authorization Security Considerations, Access Token Privilege Restriction",
        why: "any customer can read every other customer's data",
        fix: "take the tenant from the token, never from an argument, and filter each look-up by it",
    },
    probe! {
        RuleId::new("identity-per-request"), Critical, ["MCP07", "MCP10"], PerEraOverHttp, identity::identity_per_request;
        summary: "A request is answered as the user of an earlier request",
        sent: "requests as two users and without a token, all on one connection",
        expected: "each answer to be for its own token's user, and 401 without a token",
        clause: "MUST: MCP Base Protocol, Statelessness; MCP Authorization, Token Requirements",
        why: "behind a proxy, users share connections and so get each other's data",
        fix: "keep the identity with the request, never in a global or on the connection",
    },
    probe! {
        RuleId::new("existence-oracle"), Low, ["MCP10"], PerEraOverHttp, tenants::existence_oracle,
        caused_by: &[RuleId::IDENTITY_CROSSOVER];
        summary: "A refusal reveals whether another user's object exists",
        sent: "one real id of the other user, and one made-up id",
        expected: "the same refusal for both",
        clause: "Practice",
        why: "an outsider can count and confirm other tenants' objects",
        fix: r#"answer "not found" for whatever the caller may not see"#,
    },
    probe! {
        RuleId::new("handle-crossover"), High, ["MCP07", "MCP10"], PerEraOverHttp, tenants::handle_crossover, changes_state: true;
        meaning: Meaning::REQUESTED.fails(Requirement::TenantsApart),
        summary: "One user can use another's state handle",
        sent: "a handle that was issued to one user, as the other",
        expected: "the same refusal as for an unknown handle",
        clause: "MUST NOT: MCP Security Best Practices, State Handle Hijacking",
        why: "whoever learns a handle gets the state behind it",
        fix: "store the user with the handle, and compare on every use",
    },
    probe! {
        RuleId::new("task-crossover"), Critical, ["MCP07", "MCP10"], PerEraOverHttp, tasks::task_crossover, changes_state: true;
        meaning: Meaning::REQUESTED.fails(Requirement::TenantsApart),
        summary: "One user can reach another's task",
        sent: "one user's task id, as the other user",
        expected: "error -32602 or 403, and a list of tasks without that task",
        clause: "MUST: MCP Tasks of 2025-11-25, Task Isolation and Access Control; SEP-2663",
        why: "one user can read the result of another user's call",
        fix: "store the user with the task, and compare on every request",
    },
    probe! {
        RuleId::new("request-state-integrity"), High, ["MCP07"], PerEra, inputs::request_state_integrity, needs_modern: true;
        summary: "An altered or borrowed `requestState` is accepted",
        sent: "a retry with `requestState` altered, and as another user",
        expected: "an error, or a fresh request for input",
        clause: "MUST: MCP Multi Round-Trip Requests, Server Requirements",
        why: "the client can rewrite what the server has already checked",
        fix: "sign or encrypt the state, and bind it to the user and the call",
    },
    probe! {
        RuleId::new("cache-scope-leak"), High, ["MCP10"], PerEraOverHttp, identity::cache_scope_leak, needs_modern: true;
        summary: "A result that differs by user is marked as public",
        sent: "the same lists and reads as two users",
        expected: "`cacheScope: private` wherever the content differs",
        clause: "MCP Caching, Cache Scope Field and Security Considerations",
        why: "a shared cache gives one user's result to another",
        fix: "mark each result that depends on the token as `private`",
    },
    probe! {
        RuleId::new("subscription-crossover"), Medium, ["MCP10"], PerEraOverHttp, subscriptions::subscription_crossover;
        summary: "One user is told of changes to another's resource",
        sent: "a subscription to one user's resource, as the other user",
        expected: "a refusal, or no notification",
        clause: "SHOULD: MCP Resources, Security Considerations",
        why: "an outsider can watch another tenant's activity",
        fix: "check access when a subscription is made, and again for each notification",
    },
];
