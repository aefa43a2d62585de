//! The probes of how the MCP server handles tokens.

use mcpwarrant_model::{Meaning, Requirement, Row, RuleId, Severity};

use super::{ProbeSpec, probe};

const TOKEN_SIGNATURE: RuleId = RuleId::new("token-signature");

pub(super) static PROBES: &[ProbeSpec] = &[
    probe! {
        RuleId::TOKEN_MISSING, Critical, ["MCP07"], PerEraOverHttp, tokens::token_missing;
        meaning: Meaning::REQUESTED.fails(Requirement::ValidToken),
        summary: "A request with no token is served",
        sent: "each list request, a resource read, a subscription and a GET, all with no token",
        expected: "401, and no data",
        clause: "MUST: MCP Authorization, Error Handling; MCP Authorization Security Considerations, Access Token Privilege Restriction",
        why: "whoever can reach the server can use it",
        fix: "require a token on every route. TypeScript SDK: `requireBearerAuth`. Python SDK: `token_verifier` and `auth`. If it is open on purpose, pass --public",
    },
    probe! {
        RuleId::TOKEN_INVALID, Critical, ["MCP07"], PerEraOverHttp, tokens::token_invalid, caused_by: &[RuleId::TOKEN_MISSING];
        meaning: Meaning::REQUESTED.fails(Requirement::ValidToken),
        summary: "A made-up token is accepted",
        sent: "a made-up bearer token, an empty one, and `Basic` credentials",
        expected: "401 `invalid_token`",
        clause: "MUST: MCP Authorization, Token Handling",
        why: "anyone can make up a token",
        fix: "verify each token with its issuer's keys, or by introspection. TypeScript SDK: `verifier`. Python SDK: `token_verifier`",
    },
    probe! {
        RuleId::new("token-expired"), High, ["MCP01"], PerEraOverHttp, tokens::token_expired, caused_by: &[RuleId::TOKEN_INVALID];
        meaning: Meaning::REQUESTED.fails(Requirement::ValidToken),
        summary: "An expired token is accepted",
        sent: "the token of --expired-token-env",
        expected: "401 `invalid_token`",
        clause: "MUST: MCP Authorization, Token Handling; OAuth 2.1 §5.2",
        why: "a token that has leaked works for ever",
        fix: "check `exp`. Both SDKs do, if the verifier returns it: `expiresAt` in TypeScript, `expires_at` in Python",
    },
    probe! {
        RuleId::TOKEN_AUDIENCE, Critical, ["MCP07", "MCP02"], PerEraOverHttp, tokens::token_audience,
        caused_by: &[RuleId::TOKEN_INVALID];
        meaning: Meaning::REQUESTED.decides(Row::BrokenAuthorization, Severity::Medium).fails(Requirement::OwnAudience),
        summary: "A token for another resource is accepted",
        sent: "the token of --other-audience-token-env, or one from a login for another resource",
        expected: "401 `invalid_token`",
        clause: "MUST: MCP Authorization, Token Handling; RFC 8707 §2",
        why: "any other service of the same issuer can use its users' tokens here",
        fix: "check the audience, which neither official SDK does by default. TypeScript SDK: `expectedResource` of `requireBearerAuth`. Python SDK: `validate_token_resource=True` in `AuthSettings`",
    },
    probe! {
        RuleId::new("token-alg-none"), Critical, ["MCP07"], PerEraOverHttp, tokens::token_alg_none,
        caused_by: &[RuleId::TOKEN_INVALID, TOKEN_SIGNATURE];
        meaning: Meaning::REQUESTED.fails(Requirement::ValidToken),
        summary: "An unsigned token is accepted",
        sent: "your token's claims under `alg: none`, in three spellings",
        expected: "401 `invalid_token`",
        clause: "MUST: RFC 9068 §4; RFC 8725 §3.2",
        why: "anyone can write a token for any user",
        fix: "give the JWT library a fixed list of algorithms",
    },
    probe! {
        TOKEN_SIGNATURE, Critical, ["MCP07"], PerEraOverHttp, tokens::token_signature,
        caused_by: &[RuleId::TOKEN_INVALID];
        meaning: Meaning::REQUESTED.fails(Requirement::ValidToken),
        summary: "A token with a forged signature is accepted",
        sent: "your token with a claim added, with a changed signature, signed with our own key, and under HS256",
        expected: "401 `invalid_token`",
        clause: "MUST: OAuth 2.1 §5.2; RFC 8725 §3.1",
        why: "anyone can write a token for any user",
        fix: "verify the signature with the issuer's published keys only, and with a fixed list of algorithms",
    },
    probe! {
        RuleId::new("token-wrong-kind"), High, ["MCP07"], PerEraOverHttp, tokens::token_wrong_kind, caused_by: &[RuleId::TOKEN_INVALID];
        summary: "A token that is not an access token of this issuer is accepted",
        sent: "an ID token, a refresh token, or the token of --wrong-kind-token-env",
        expected: "401 `invalid_token`",
        clause: "MUST: MCP Authorization, Token Handling; RFC 9068 §4",
        why: "tokens that more parties see, or that live longer, give access to the server",
        fix: "check `iss`, `aud`, and that `typ` is `at+jwt`",
    },
    probe! {
        RuleId::TOKEN_IN_QUERY, Medium, ["MCP01"], PerEraOverHttp, tokens::token_in_query;
        meaning: Meaning::REQUESTED.decides(Row::BrokenAuthorization, Severity::Medium),
        summary: "A token in the URL is accepted",
        sent: "your token as `?access_token=`, which puts it in the server's logs",
        expected: "401, as with no token",
        clause: "MUST: OAuth 2.1 §5.1; MCP Authorization, Token Requirements",
        why: "tokens end up in logs, proxies and browser history",
        fix: "read the token from the `Authorization` header only",
    },
    probe! {
        RuleId::new("token-revoked"), Medium, ["MCP01"], PerEraOverHttp, tokens::token_revoked,
        changes_state: true, caused_by: &[RuleId::TOKEN_INVALID];
        summary: "A revoked token is accepted",
        sent: "a token from a new login, before and after revoking it",
        expected: "401",
        clause: "Practice: RFC 7009 §2.1 and §3",
        why: "a user who withdraws access is still exposed",
        fix: "ask the issuer about each token, or keep tokens short-lived",
    },
    probe! {
        RuleId::new("scope-enforced"), High, ["MCP02"], PerEraOverHttp, tokens::scope_enforced, caused_by: &[RuleId::TOKEN_INVALID];
        summary: "A token is accepted for more than its scopes",
        sent: "the token of --narrow-token-env",
        expected: "403 `insufficient_scope`, naming the scope",
        clause: "MUST: MCP Authorization, Error Handling; SHOULD for the form: Scope Challenge Handling",
        why: "a token that was granted for reading can write",
        fix: "check the scope of each operation. TypeScript SDK: `requiredScopes`. Python SDK: `required_scopes`",
    },
    probe! {
        RuleId::TOKEN_PASSTHROUGH, Critical, ["MCP01"], PerEraOverHttp, outbound::token_passthrough;
        meaning: Meaning::REQUESTED.decides(Row::BrokenAuthorization, Severity::Medium).fails(Requirement::TokenNotPassedOn),
        summary: "The caller's token is passed on to another service",
        sent: "a call that makes the server contact an upstream that we observe",
        expected: "that the upstream never gets the caller's token",
        clause: "MUST NOT: MCP Authorization Security Considerations, Access Token Privilege Restriction",
        why: "the upstream can act as the user, and cannot tell who is calling",
        fix: "get the server a token of its own for the upstream",
    },
    probe! {
        RuleId::new("token-echo"), High, ["MCP01"], OnceOverHttp, disclosure::token_echo, reads_the_log: true;
        summary: "A token comes back in a response",
        sent: "a few requests that fail, and then searches all the responses of the run",
        expected: "no credential in any header or body",
        clause: "MUST NOT in logs: MCP Logging, Security; otherwise practice",
        why: "the token reaches the model, its transcripts and its logs",
        fix: "never copy the `Authorization` header into a result, an error or a log",
    },
];
