//! The probes of OAuth discovery and metadata.

use mcpwarrant_model::{Meaning, Requirement, Row, RuleId, Severity};

use super::{ProbeSpec, probe};

pub(super) static PROBES: &[ProbeSpec] = &[
    probe! {
        RuleId::new("challenge-present"), Low, ["MCP07"], OnceOverHttp, discovery::challenge_present,
        caused_by: &[RuleId::TOKEN_MISSING];
        summary: "A refusal does not tell clients how to log in",
        sent: "a request with no token",
        expected: "401 with a `Bearer` challenge that leads to the resource metadata",
        clause: "MUST: MCP Authorization, Protected Resource Metadata Discovery Requirements; RFC 6750 §3",
        why: "clients cannot find the login, so users paste long-lived keys instead",
        fix: r#"answer 401 with `WWW-Authenticate: Bearer resource_metadata="URL"`. TypeScript SDK: `resourceMetadataUrl` of `requireBearerAuth`. Python SDK: `resource_server_url` of `AuthSettings`"#,
    },
    probe! {
        RuleId::new("prm-valid"), Medium, ["MCP07"], OnceOverHttp, discovery::prm_valid;
        summary: "The protected resource metadata is missing or incomplete",
        sent: "GET requests for the challenge's URL, both well-known URLs and a made-up one",
        expected: "JSON with `resource` and at least one of `authorization_servers`, with no token needed",
        clause: "MUST: MCP Authorization, Authorization Server Location",
        why: "a client cannot learn which issuer to trust, or which audience to ask for",
        fix: "serve the document at `/.well-known/oauth-protected-resource`. Python SDK: `resource_server_url` of `AuthSettings`. FastMCP: wrap the verifier in `RemoteAuthProvider`",
    },
    probe! {
        RuleId::new("prm-resource-match"), High, ["MCP07"], OnceOverHttp, discovery::prm_resource_match;
        summary: "The resource metadata is for another server",
        sent: "only the requests for the OAuth metadata",
        expected: "a `resource` that is the server's own URL",
        clause: "MUST: RFC 9728 §3.3",
        why: "a client that trusts the metadata gets a token for the other server, and sends it to this one",
        fix: "set `resource` to the URL that clients use",
    },
    probe! {
        RuleId::new("as-metadata-valid"), Medium, ["MCP07"], OnceOverHttp, discovery::as_metadata_valid;
        summary: "The issuer's metadata is missing, incomplete or another issuer's",
        sent: "GET requests for the well-known URLs of each issuer",
        expected: "JSON with the endpoints, and an `issuer` identical to the one that was listed",
        clause: "MUST: MCP Authorization, Authorization Server Metadata Discovery; RFC 8414 §3.3",
        why: "a client cannot tell this issuer from one that poses as it",
        fix: "publish the metadata, and spell the issuer the same way in both documents",
    },
    probe! {
        RuleId::new("https-only"), High, ["MCP07"], OnceOverHttp, discovery::https_only,
        reads_the_log: true, reports_bad_certificate: true;
        meaning: Meaning::REQUESTED.fails(Requirement::Encrypted),
        summary: "The server or its login can be reached without valid TLS",
        sent: "only the requests for the OAuth metadata",
        expected: "https with a valid certificate for each URL that is not on loopback",
        clause: "MUST: MCP Authorization Security Considerations, Communication Security; OAuth 2.1 §1.5",
        why: "anyone on the path can read tokens and change answers",
        fix: "serve and advertise only https URLs, with a certificate that clients trust",
    },
    probe! {
        RuleId::new("metadata-urls-safe"), High, ["MCP07"], OnceOverHttp, discovery::metadata_urls_safe;
        summary: "The metadata leads clients to a private address or a dangerous scheme",
        sent: "only the requests for the OAuth metadata, and fetches none of the URLs in it",
        expected: "only http and https URLs, and no private address from a public server",
        clause: "Practice: MCP Security Best Practices, SSRF and OAuth Authorization URL Validation",
        why: "a client that follows it reaches into its own network, or runs a script",
        fix: "advertise only public https URLs",
    },
    probe! {
        RuleId::PKCE_ADVERTISED, Medium, ["MCP07"], OnceOverHttp, discovery::pkce_advertised;
        meaning: Meaning::REQUESTED.decides(Row::BrokenAuthorization, Severity::Medium).fails(Requirement::Pkce),
        summary: "The issuer does not say that it supports PKCE",
        sent: "only the requests for the OAuth metadata",
        expected: "`S256` among `code_challenge_methods_supported`",
        clause: "MUST: MCP Authorization Security Considerations, Authorization Code Protection",
        why: "clients must refuse such an issuer, and the codes of those that continue may be unprotected",
        fix: "support `S256`, and list it in the issuer's metadata",
    },
    probe! {
        RuleId::new("scopes-minimal"), Low, ["MCP02"], OnceOverHttp, discovery::scopes_minimal;
        summary: "The server asks for a catch-all scope, or for `offline_access`",
        sent: "only the requests for the OAuth metadata",
        expected: "narrow scopes, and no `offline_access`",
        clause: "Practice: MCP Security Best Practices, Scope Minimization; SHOULD NOT for `offline_access`: MCP Authorization, Refresh Tokens",
        why: "clients request every listed scope, so each token can do everything",
        fix: "list only the minimal scopes, and ask for more with an `insufficient_scope` challenge",
    },
];
