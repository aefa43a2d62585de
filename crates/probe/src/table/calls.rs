//! The probes of a plan's access rules, and of a tool's arguments and results.

use mcpwarrant_model::{Meaning, Requirement, RuleId};

use super::{ProbeSpec, probe};

pub(super) static PROBES: &[ProbeSpec] = &[
    probe! {
        RuleId::new("access-rule"), High, ["MCP02", "MCP07"], PerEra, access::access_rule;
        summary: "A rule of the plan is broken",
        sent: "the lists and calls that the plan has rules for, as each actor",
        expected: "the access that the plan describes",
        clause: "Practice: your plan",
        why: "an actor's access differs from what was reviewed",
        fix: "restore the server's check, or change the rule if the new behaviour is meant",
    },
    probe! {
        RuleId::QUERY_INJECTION, High, ["MCP05"], PerEra, arguments::query_injection,
        names_safe_tools: true, caused_by: &[RuleId::COMMAND_INJECTION];
        meaning: Meaning::REQUESTED.fails(Requirement::NoInjection),
        summary: "An argument becomes part of a query",
        sent: "calls of a safe tool with a quote, with true and false SQL conditions, and with a JSON operator",
        expected: "each payload to be treated as plain text",
        clause: "MUST: MCP Tools, Security Considerations",
        why: "a caller, or text that steers the model, can read whatever the database user can",
        fix: "bind the value as a parameter, and never parse it or join it into the statement",
    },
    probe! {
        RuleId::COMMAND_INJECTION, Critical, ["MCP05"], PerEra, arguments::command_injection, names_safe_tools: true;
        meaning: Meaning::REQUESTED.fails(Requirement::NoInjection),
        summary: "An argument reaches a shell",
        sent: "calls of a safe tool with `$(echo …)` in an argument",
        expected: "the payload to be treated as plain text",
        clause: "MUST: MCP Tools, Security Considerations",
        why: "a caller, or text that steers the model, can run any command as the server",
        fix: "start the program with an array of arguments and no shell, as with `execFile`, or `subprocess.run` and a list",
    },
    probe! {
        RuleId::new("fetch-reach"), High, ["MCP02", "MCP05"], PerEra, outbound::fetch_reach, names_safe_tools: true;
        meaning: Meaning::REQUESTED.fails(Requirement::NoFreeFetch),
        summary: "A tool fetches private addresses",
        sent: "the address of our own listener, and no other, to each safe tool that takes a URL",
        expected: "a refusal of the address",
        clause: "Practice: MCP Security Best Practices, Server-Side Request Forgery",
        why: "text that steers the model can reach services inside the network, and carry data out",
        fix: "resolve the host, refuse private addresses, connect to the one that was checked, and do so for each redirect",
    },
    probe! {
        RuleId::new("result-disclosure"), High, ["MCP01", "MCP10"], Once, disclosure::result_disclosure,
        reads_the_log: true, names_safe_tools: true;
        summary: "A result holds a secret or a presigned URL",
        sent: "a call of each safe tool, and then searches all the results",
        expected: "no credential in any result",
        clause: "Practice",
        why: "results reach the model, its transcripts and its logs, and a presigned URL works for anyone",
        fix: "return only the fields that the caller needs, and serve files as resources behind the caller's token",
    },
];
