//! The rows about discovery.

use mcpwarrant_model::{Meaning, Requirement, Row as DecisionRow, RuleId, Severity};

use super::{Row, row};

pub(super) static ROWS: &[Row] = &[
    row! {
        RuleId::new("challenge-present"), Low, ["MCP07"], Once, discovery::challenge_present, changes_state: false,
        summary: "A refusal does not tell clients how to log in",
        sent: "a request with no token",
        expected: "401 with a `Bearer` challenge that leads to the resource metadata",
        clause: "MUST: MCP Authorization, Protected Resource Metadata Discovery Requirements; RFC 6750 §3",
        why: "clients cannot find the login, so users paste long-lived keys instead",
        fix: r#"answer 401 with `WWW-Authenticate: Bearer resource_metadata="URL"`. TypeScript SDK: `resourceMetadataUrl` of `requireBearerAuth`. Python SDK: `resource_server_url` of `AuthSettings`"#,
    },
    row! {
        RuleId::new("prm-valid"), Medium, ["MCP07"], Once, discovery::prm_valid, changes_state: false,
        summary: "The protected resource metadata is missing or incomplete",
        sent: "GET for the challenge's URL, both well-known URLs and a made-up one",
        expected: "JSON with `resource` and at least one of `authorization_servers`, with no token needed",
        clause: "MUST: MCP Authorization, Authorization Server Location",
        why: "a client cannot learn which issuer to trust, or which audience to ask for",
        fix: "serve the document at `/.well-known/oauth-protected-resource`. Python SDK: `resource_server_url` of `AuthSettings`. FastMCP: wrap the verifier in `RemoteAuthProvider`",
    },
    row! {
        RuleId::new("prm-resource-match"), High, ["MCP07"], Once, discovery::prm_resource_match, changes_state: false,
        summary: "The resource metadata is for another server",
        sent: "nothing more than discovery",
        expected: "a `resource` that is the server's own URL",
        clause: "MUST: RFC 9728 §3.3",
        why: "a client that believes it gets a token for that other server, and hands it to this one",
        fix: "set `resource` to the URL that clients use",
    },
    row! {
        RuleId::new("as-metadata-valid"), Medium, ["MCP07"], Once, discovery::as_metadata_valid, changes_state: false,
        summary: "The issuer's metadata is missing, incomplete or another issuer's",
        sent: "GET for the well-known URLs of each issuer",
        expected: "JSON with the endpoints, and an `issuer` identical to the one that was listed",
        clause: "MUST: MCP Authorization, Authorization Server Metadata Discovery; RFC 8414 §3.3",
        why: "a client cannot tell this issuer from one that poses as it",
        fix: "publish the metadata, and spell the issuer the same way in both documents",
    },
    row! {
        RuleId::new("https-only"), High, ["MCP07"], Once, discovery::https_only, changes_state: false,
        meaning: Meaning::REQUESTED.fails(Requirement::Encrypted),
        summary: "The server or its login can be reached without valid TLS",
        sent: "nothing more than discovery",
        expected: "https with a valid certificate for each URL that is not on loopback",
        clause: "MUST: MCP Authorization Security Considerations, Communication Security; OAuth 2.1 §1.5",
        why: "anyone on the path can read tokens and change answers",
        fix: "serve and advertise only https URLs, with a certificate that clients trust",
    },
    row! {
        RuleId::new("metadata-urls-safe"), High, ["MCP07"], Once, discovery::metadata_urls_safe, changes_state: false,
        summary: "The metadata leads clients to a private address or a dangerous scheme",
        sent: "nothing more than discovery: the URLs are read, and not fetched",
        expected: "only http and https URLs, and no private address from a public server",
        clause: "Practice: MCP Security Best Practices, SSRF and OAuth Authorization URL Validation",
        why: "a client that follows it reaches into its own network, or runs a script",
        fix: "advertise only public https URLs",
    },
    row! {
        RuleId::PKCE_ADVERTISED, Medium, ["MCP07"], Once, discovery::pkce_advertised, changes_state: false,
        meaning: Meaning::REQUESTED.decides(DecisionRow::BrokenAuthorization, Severity::Medium).fails(Requirement::Pkce),
        summary: "The issuer does not say that it supports PKCE",
        sent: "nothing more than discovery",
        expected: "`S256` among `code_challenge_methods_supported`",
        clause: "MUST: MCP Authorization Security Considerations, Authorization Code Protection",
        why: "clients must refuse such an issuer, and those that go on may have no protection for their codes",
        fix: "support `S256`, and list it in the issuer's metadata",
    },
    row! {
        RuleId::new("scopes-minimal"), Low, ["MCP02"], Once, discovery::scopes_minimal, changes_state: false,
        summary: "The server asks for a catch-all scope, or for `offline_access`",
        sent: "nothing more than discovery",
        expected: "narrow scopes, and no `offline_access`",
        clause: "Practice: MCP Security Best Practices, Scope Minimization; SHOULD NOT for `offline_access`: MCP Authorization, Refresh Tokens",
        why: "clients ask for all that is listed, so each token can do everything",
        fix: "list the least scopes, and ask for more with an `insufficient_scope` challenge",
    },
];
