//! The probes of browser requests, the transport, and malformed messages and arguments.

use mcpwarrant_model::{Meaning, Requirement, RuleId};

use super::{ProbeSpec, probe};

const ORIGIN_VALIDATED: RuleId = RuleId::new("origin-validated");

pub(super) static PROBES: &[ProbeSpec] = &[
    probe! {
        ORIGIN_VALIDATED, High, ["MCP07"], PerEraOverHttp, browser::origin_validated;
        summary: "A request from a foreign web origin is served",
        sent: "requests with a foreign `Origin`, with `null`, and with one that only starts with `localhost`",
        expected: "403",
        clause: "MUST: MCP Transports, Security & Endpoint",
        why: "a web page can use the server through its visitor's browser",
        fix: "refuse each `Origin` that is not on a list. TypeScript SDK: `createMcpExpressApp`, with `allowedOrigins`. Python SDK: `allowed_origins` of `TransportSecuritySettings`",
    },
    probe! {
        RuleId::new("host-validated"), High, ["MCP07"], PerEraOverHttp, browser::host_validated;
        summary: "A request for a foreign host name is served",
        sent: "requests with a foreign `Host`, alone and with a matching `Origin`",
        expected: "403, 421 or 400",
        clause: "MUST with a foreign `Origin`: MCP Transports, Security & Endpoint; otherwise practice",
        why: "by DNS rebinding, a web page can reach a server on its visitor's machine",
        fix: "refuse each `Host` that is not on a list. TypeScript SDK: `createMcpExpressApp`, with `allowedHosts`. Python SDK: `allowed_hosts` of `TransportSecuritySettings`",
    },
    probe! {
        RuleId::new("cors-policy"), High, ["MCP07"], OnceOverHttp, browser::cors_policy;
        summary: "Any web page may read the server's answers",
        sent: "a preflight and a request from a foreign origin",
        expected: "no reflected origin with credentials, and no `*` on an open local server",
        clause: "Practice: the Fetch standard",
        why: "a web page can call tools and read the results, with its visitor's access",
        fix: "allow only the origins of your own clients",
    },
    probe! {
        RuleId::new("content-type-enforced"), Medium, ["MCP07"], PerEraOverHttp, browser::content_type_enforced;
        summary: "A request is served as `text/plain`",
        sent: "a valid request with the type `text/plain`",
        expected: "415 or 400",
        clause: "Practice",
        why: "any web page can send requests, because browsers send that type without a preflight",
        fix: "require `Content-Type: application/json`",
    },
    probe! {
        RuleId::new("header-body-mismatch"), Medium, ["MCP07"], PerEraOverHttp, transport::header_body_mismatch, needs_modern: true;
        summary: "A request is served though its headers and its body disagree",
        sent: "requests whose `Mcp-Method` or `Mcp-Name` is missing, or differs from the body in plain text or base64",
        expected: "400 with error -32020",
        clause: "MUST: MCP Transports, Server Validation",
        why: "a gateway allows one thing by the headers, and the server does another",
        fix: "compare both headers with the body, as the current SDKs do",
    },
    probe! {
        RuleId::new("param-header-mismatch"), Medium, ["MCP07"], PerEraOverHttp, arguments::param_header_mismatch, needs_modern: true;
        summary: "A call is served though its `Mcp-Param` header and its argument disagree",
        sent: "calls whose `Mcp-Param-*` header is missing, or differs from the argument",
        expected: "400 with error -32020",
        clause: "MUST: MCP Transports, Server Behavior for Custom Headers",
        why: "a gateway routes or allows by one value, and the tool uses another",
        fix: "compare each mirrored header with its argument",
    },
    probe! {
        RuleId::new("version-enforced"), Low, ["MCP07"], PerEraOverHttp, transport::version_enforced;
        summary: "A request with an unknown or inconsistent version is served",
        sent: "an unknown version, a header that disagrees with `_meta`, and no `_meta`",
        expected: "400, with error -32022, -32020 and -32602 in that order",
        clause: "MUST: MCP Transports, Protocol Version Header; MCP Base Protocol, `_meta`",
        why: "a client can pick the rules that it is checked by",
        fix: "refuse each version that the server does not speak, as the current SDKs do",
    },
    probe! {
        RuleId::new("era-downgrade"), Critical, ["MCP07"], OnceOverHttp, transport::era_downgrade,
        caused_by: &[RuleId::TOKEN_MISSING, ORIGIN_VALIDATED];
        summary: "A request that one revision refuses is served in another",
        sent: "requests with no token and with a foreign `Origin`, in each revision and transport on offer",
        expected: "a refusal in every revision and transport",
        clause: "MUST: MCP Security Best Practices, on verifying all inbound requests",
        why: "an attacker simply speaks the revision that has no check",
        fix: r#"put the checks in front of every route and revision, or turn the old ones off. TypeScript SDK: `legacy: "reject"`"#,
    },
    probe! {
        RuleId::new("jsonrpc-malformed"), Low, ["MCP05"], PerEra, messages::jsonrpc_malformed;
        summary: "A message that is not valid JSON-RPC is served, or breaks the server",
        sent: "nine broken messages, each followed by a valid one",
        expected: "error -32700, -32600 or -32602, and -32601 for an unknown method",
        clause: "MUST: MCP Base Protocol, Messages; JSON-RPC 2.0 §5.1",
        why: "a filter in front may read such a message differently, and a crash stops the server for everyone",
        fix: "validate the envelope before anything else, and answer with an error",
    },
    probe! {
        RuleId::new("jsonrpc-ambiguous"), Info, ["MCP05", "MCP07"], PerEra, messages::jsonrpc_ambiguous;
        summary: "A batch, or a message with two methods, is served",
        sent: "a batch of two lists, with a token and without, and a message with two `method` keys",
        expected: "400 with error -32600",
        clause: "MUST: MCP Transports, Sending Messages; for duplicate keys, practice",
        why: "a filter that reads only the first message or key misses the second",
        fix: "refuse arrays and duplicate keys before any other check",
    },
    probe! {
        RuleId::ERROR_DISCLOSURE, Medium, ["MCP10", "MCP01"], Once, disclosure::error_disclosure,
        reads_the_log: true, caused_by: &[RuleId::QUERY_INJECTION];
        meaning: Meaning::REQUESTED.fails(Requirement::CleanErrors),
        summary: "An error gives away the server's internals",
        sent: "a few requests that fail, and then searches all the errors of the run",
        expected: "no stack trace, file path, SQL, internal host or secret",
        clause: "Practice; MUST NOT in logs: MCP Logging, Security",
        why: "an attacker learns how the server is built, and the details enter the model's context",
        fix: "log the details, and answer with a short message. Express: an error handler, or `NODE_ENV=production`. FastMCP: `mask_error_details=True`",
    },
    probe! {
        RuleId::new("input-validated"), Low, ["MCP05"], PerEra, arguments::input_validated, names_safe_tools: true;
        summary: "A tool runs with arguments that it should refuse",
        sent: "calls of a safe tool with an argument of the wrong type, and without a required argument",
        expected: "`isError: true`, or error -32602",
        clause: "MUST: MCP Tools, Security Considerations",
        why: "the tool's code gets values that it was not written for",
        fix: "validate the arguments against the schema before the tool runs",
    },
    probe! {
        RuleId::PATH_TRAVERSAL, Critical, ["MCP05"], PerEra, paths::path_traversal;
        meaning: Meaning::REQUESTED.fails(Requirement::NoInjection),
        summary: "A path can lead out of the server's root",
        sent: "a path with `../`, plain and encoded, that leads to a marker file",
        expected: "an error, and not the marker",
        clause: "MUST: MCP Resources, Security Considerations",
        why: "a caller can read any file that the server can",
        fix: "resolve the path, links included, and require that it is below the root",
    },
    probe! {
        RuleId::new("input-requests-declared"), Medium, ["MCP10"], PerEra, inputs::input_requests_declared;
        summary: "The server asks for input that the client did not offer, or for a secret",
        sent: "a call of a tool that wants input, with no client capability declared",
        expected: "no sampling, elicitation or roots request, and no secret in a form",
        clause: "MUST: MCP Multi Round-Trip Requests, Server Requirements; MCP Elicitation",
        why: "the server gets at the user or the model in a way that the client did not allow",
        fix: "check the client's capabilities first, and ask for secrets only by URL",
    },
];
