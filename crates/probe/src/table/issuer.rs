//! The probes of the authorization server.

use mcpwarrant_model::{Meaning, Requirement, Row, RuleId, Severity};

use super::{ProbeSpec, probe};

const PKCE_WRONG_VERIFIER: RuleId = RuleId::new("pkce-wrong-verifier");
const REDIRECT_EXACT: RuleId = RuleId::new("redirect-exact");

pub(super) static PROBES: &[ProbeSpec] = &[
    probe! {
        RuleId::PKCE_ABSENT, High, ["MCP07"], OnceOverHttp, codes::pkce_absent, changes_state: true;
        meaning: Meaning::REQUESTED.decides(Row::BrokenAuthorization, Severity::Medium).fails(Requirement::Pkce),
        summary: "A login works without PKCE",
        sent: "a login with no `code_challenge`",
        expected: "`invalid_request`, and no code",
        clause: "MUST for public clients: OAuth 2.1 §4.1.2.1 and §7.5.2",
        why: "whoever sees the code can redeem it",
        fix: "require a `code_challenge` of every client",
    },
    probe! {
        RuleId::new("pkce-plain"), Medium, ["MCP07"], OnceOverHttp, codes::pkce_plain, changes_state: true;
        summary: "The PKCE method `plain` is accepted",
        sent: "logins with the method `plain`, and with none",
        expected: "`invalid_request`, or a code that cannot be redeemed",
        clause: "Practice: OAuth 2.1 §4.1.1; RFC 9700 §2.1.1",
        why: "whoever sees the request knows the verifier",
        fix: "accept only `S256`",
    },
    probe! {
        PKCE_WRONG_VERIFIER, Critical, ["MCP07"], OnceOverHttp, codes::pkce_wrong_verifier, changes_state: true;
        meaning: Meaning::REQUESTED.decides(Row::BrokenAuthorization, Severity::Medium).fails(Requirement::Pkce),
        summary: "A code is redeemed with the wrong verifier",
        sent: "a new code with the wrong verifier",
        expected: "400 `invalid_grant`",
        clause: "MUST: OAuth 2.1 §4.1.3; RFC 7636 §4.6",
        why: "PKCE protects nothing, so whoever sees the code can redeem it",
        fix: "compare the verifier's SHA-256 with the stored challenge. TypeScript SDK: leave `skipLocalPkceValidation` off",
    },
    probe! {
        RuleId::new("pkce-verifier-missing"), Critical, ["MCP07"], OnceOverHttp, codes::pkce_verifier_missing,
        changes_state: true, caused_by: &[PKCE_WRONG_VERIFIER];
        meaning: Meaning::REQUESTED.decides(Row::BrokenAuthorization, Severity::Medium).fails(Requirement::Pkce),
        summary: "A code is redeemed without its verifier",
        sent: "one new code with no verifier, and one with the challenge as its verifier",
        expected: "400 `invalid_grant` or `invalid_request`",
        clause: "MUST: OAuth 2.1 §4.1.3",
        why: "whoever sees the code can redeem it",
        fix: "require the verifier whenever the code has a challenge, and always hash it",
    },
    probe! {
        RuleId::new("pkce-downgrade"), High, ["MCP07"], OnceOverHttp, codes::pkce_downgrade,
        changes_state: true, caused_by: &[RuleId::PKCE_ABSENT, PKCE_WRONG_VERIFIER];
        meaning: Meaning::REQUESTED.decides(Row::BrokenAuthorization, Severity::Medium),
        summary: "A code that had no challenge is redeemed with a verifier",
        sent: "a login with no challenge, then its code with a verifier",
        expected: "that no code is issued, or 400 `invalid_grant`",
        clause: "MUST: OAuth 2.1 §4.1.3; RFC 9700 §4.8.2",
        why: "an attacker can strip the challenge, and the client never notices",
        fix: "refuse a verifier for a code that has no challenge",
    },
    probe! {
        RuleId::new("state-echo"), Medium, ["MCP07"], OnceOverHttp, codes::state_echo, changes_state: true;
        summary: "`state` does not come back unchanged",
        sent: "a login that succeeds and one that fails, with reserved characters in `state`",
        expected: "the same `state` both times",
        clause: "MUST: OAuth 2.1 §4.1.2 and §4.1.2.1",
        why: "a client cannot tell its own login from a forged one",
        fix: "return `state` as it came, URL-encoded, with errors too",
    },
    probe! {
        RuleId::new("iss-returned"), Low, ["MCP07"], OnceOverHttp, codes::iss_returned, changes_state: true;
        summary: "A login's answer does not name its issuer correctly",
        sent: "a login that succeeds and one that fails",
        expected: "an `iss` identical to the issuer, announced in the metadata",
        clause: "SHOULD send, MUST announce: MCP Authorization, Authorization Response Validation; RFC 9207 §2",
        why: "a client of several issuers can be led to send its code to the wrong one",
        fix: "add `iss` to each callback, and set `authorization_response_iss_parameter_supported`",
    },
    probe! {
        RuleId::new("code-reuse"), High, ["MCP07"], OnceOverHttp, codes::code_reuse, changes_state: true;
        summary: "A code can be redeemed twice",
        sent: "one code, twice",
        expected: "400 `invalid_grant` the second time",
        clause: "MUST: OAuth 2.1 §4.1.3 and §7.5.3",
        why: "a code in a log or a browser's history can still be exchanged for a token",
        fix: "use each code once, and revoke its tokens if it is sent again",
    },
    probe! {
        RuleId::new("code-binding"), High, ["MCP07"], OnceOverHttp, codes::code_binding, changes_state: true;
        summary: "A code is redeemed by another client, or for another redirect URI",
        sent: "new codes under another client id, and with another `redirect_uri`",
        expected: "400 `invalid_grant`",
        clause: "MUST: OAuth 2.1 §4.1.3 and §10.2",
        why: "one client can take over a login that the user granted to another",
        fix: "store the client and the redirect URI with the code, and compare both",
    },
    probe! {
        REDIRECT_EXACT, Critical, ["MCP07"], OnceOverHttp, redirects::redirect_exact;
        summary: "A redirect URI that was not registered is accepted",
        sent: "up to ten URIs that differ slightly from the registered redirect URI",
        expected: "an error page, and no redirect to that URI",
        clause: "MUST: MCP Authorization Security Considerations, Open Redirection; OAuth 2.1 §2.3.1 and §8.4.2",
        why: "a link can send a user's code to someone else",
        fix: "compare redirect URIs as whole strings, apart from the port of a loopback address",
    },
    probe! {
        RuleId::new("redirect-on-error"), Medium, ["MCP07"], OnceOverHttp, redirects::redirect_on_error, caused_by: &[REDIRECT_EXACT];
        summary: "An error is sent to a redirect URI that was not checked",
        sent: "a foreign redirect URI with an unknown client, and with a bad `response_type`",
        expected: "an error page, and no redirect",
        clause: "MUST NOT: OAuth 2.1 §4.1.2.1 and §7.12.2",
        why: "the issuer's trusted name can lead users to any site",
        fix: "check the client and its redirect URI before anything else",
    },
    probe! {
        RuleId::new("register-redirects"), Medium, ["MCP07"], OnceOverHttp, redirects::register_redirects, changes_state: true;
        summary: "An unsafe redirect URI can be registered",
        sent: "three registrations: on loopback, with `javascript:`, and with plain HTTP",
        expected: "400 `invalid_redirect_uri` or `invalid_client_metadata`",
        clause: "MUST: MCP Authorization Security Considerations, Communication Security; RFC 7591 §3.2.2",
        why: "codes travel unencrypted, or a script runs on the issuer's origin",
        fix: "accept only https and loopback redirect URIs",
    },
    probe! {
        RuleId::new("cimd-validated"), High, ["MCP07"], OnceOverHttp, redirects::cimd_validated;
        summary: "A client's metadata document is not checked",
        sent: "logins with the documents of --client-metadata-url and --mismatched-metadata-url",
        expected: "`invalid_client` or `invalid_request`, and no redirect",
        clause: "MUST: MCP Authorization, Client ID Metadata Documents",
        why: "anyone can log in under a trusted client's name",
        fix: "require that the document's `client_id` is its own URL, and that it lists the redirect URI",
    },
    probe! {
        RuleId::new("legacy-grants"), Medium, ["MCP07"], OnceOverHttp, grants::legacy_grants;
        summary: "The implicit grant or the password grant is enabled",
        sent: "`response_type=token`, and one password request for a made-up user",
        expected: "`unsupported_response_type`, and `unsupported_grant_type` or `unauthorized_client`",
        clause: "SHOULD NOT and MUST NOT: RFC 9700 §2.1.2 and §2.4; OAuth 2.1 §10 omits both",
        why: "tokens travel in URLs, and clients get to see passwords",
        fix: "turn both grants off",
    },
    probe! {
        RuleId::new("client-auth"), Critical, ["MCP07"], OnceOverHttp, grants::client_auth;
        summary: "A confidential client gets a token without its secret",
        sent: "token requests with the right secret, a wrong one, and none",
        expected: "401 or 400 `invalid_client`",
        clause: "MUST: OAuth 2.1 §3.2.1 and §3.2.2",
        why: "a client's id is public, so anyone can act as that client",
        fix: "authenticate each client that has a secret, at each request",
    },
    probe! {
        RuleId::new("resource-binding"), Medium, ["MCP07", "MCP02"], OnceOverHttp, codes::resource_binding, changes_state: true;
        summary: "A token is not bound to the resource that the user approved",
        sent: "a code for this server, redeemed for another `resource`",
        expected: "`invalid_target`, or a token that is still for this server alone",
        clause: "SHOULD: RFC 8707 §2 and §2.2",
        why: "approval for one server gives a token for another",
        fix: "store `resource` with the code, refuse any other, and put it in the token's audience",
    },
    probe! {
        RuleId::new("refresh-rotation"), High, ["MCP01"], OnceOverHttp, grants::refresh_rotation, changes_state: true;
        summary: "A public client's refresh token can be used again",
        sent: "one refresh token twice, and again after a pause",
        expected: "a new refresh token, and 400 `invalid_grant` for the old one",
        clause: "MUST: MCP Authorization Security Considerations, Token Theft; OAuth 2.1 §4.3.1",
        why: "a stolen refresh token works unnoticed beside the real client",
        fix: "issue a new refresh token each time, and end the grant if an old one comes back",
    },
    probe! {
        RuleId::new("refresh-binding"), High, ["MCP07", "MCP02"], OnceOverHttp, grants::refresh_binding, changes_state: true;
        summary: "A refresh token works for another client, or for more scopes",
        sent: "refresh tokens under another client id, and with an added scope",
        expected: "`invalid_grant`; and `invalid_scope`, or a token without that scope",
        clause: "MUST: OAuth 2.1 §4.3.1",
        why: "a client gets what the user never granted it",
        fix: "store the client and the scopes with the refresh token, and compare both",
    },
    probe! {
        RuleId::new("token-response-hygiene"), Low, ["MCP01"], OnceOverHttp, grants::token_response_hygiene;
        summary: "A token response may be cached, or its token lives for more than a day",
        sent: "one request for a token",
        expected: "`Cache-Control: no-store`, and a lifetime of an hour or less",
        clause: "MUST: OAuth 2.1 §3.2.3; SHOULD: MCP Authorization Security Considerations, Token Theft",
        why: "a token can be stolen and used for longer than necessary",
        fix: "send `Cache-Control: no-store`, and shorten `expires_in`",
    },
    probe! {
        RuleId::new("consent-per-client"), High, ["MCP07"], OnceOverHttp, proxy::consent_per_client, changes_state: true;
        summary: "A new client is authorized with another client's consent",
        sent: "a login of one client, approved, and then one of a second client with the same cookies",
        expected: "the server's own consent page, before any upstream redirect or code",
        clause: "MUST: MCP Authorization Security Considerations, Confused Deputy Problem",
        why: "the upstream sees only one client and remembers its consent, so a link can get an attacker's client a code without any prompt",
        fix: "ask for consent for each client before going upstream. FastMCP: leave `require_authorization_consent` on",
    },
    probe! {
        RuleId::new("consent-page"), Medium, ["MCP07"], OnceOverHttp, proxy::consent_page, changes_state: true;
        summary: "The consent page can be framed or forged",
        sent: "the consent form as it is, and without its CSRF value",
        expected: "no framing, a refusal of the forged form, and a protected cookie",
        clause: "MUST for a proxy: MCP Security Best Practices, Confused Deputy Problem; OAuth 2.1 §7.10",
        why: "another site can approve a client in the user's name",
        fix: "send `frame-ancestors 'none'`, check a CSRF value, and mark the cookie `__Host-`, `Secure`, `HttpOnly` and `SameSite=Lax`",
    },
    probe! {
        RuleId::new("proxy-callback-state"), High, ["MCP07"], OnceOverHttp, proxy::proxy_callback_state, changes_state: true;
        summary: "The upstream's callback is accepted with a wrong `state`",
        sent: "the upstream's callback with a missing `state`, a changed one, and one that was already used",
        expected: "a 4xx status, and no code for the client",
        clause: "MUST: MCP Security Best Practices, OAuth State Parameter Validation",
        why: "an attacker can finish a login that someone else began, and skip the consent page",
        fix: "make `state` random, store it once consent is given, and use it once",
    },
];
