//! The rows about a plan's rules and a tool's arguments and results, which no specification has a table for.

use mcpwarrant_model::{Meaning, Requirement, RuleId};

use super::{Row, row};

pub(super) static ROWS: &[Row] = &[
    row! {
        RuleId::new("access-rule"), High, ["MCP02", "MCP07"], Messages, access::access_rule, changes_state: false,
        summary: "A rule of the plan is broken",
        sent: "the lists and calls that the plan has rules for, as each actor",
        expected: "what the plan says",
        clause: "Practice: your plan",
        why: "who may see and do what has changed without a review",
        fix: "restore the server's check, or change the rule if the new behaviour is meant",
    },
    row! {
        RuleId::QUERY_INJECTION, High, ["MCP05"], Messages, arguments::query_injection, changes_state: false,
        meaning: Meaning::REQUESTED.fails(Requirement::NoInjection),
        summary: "An argument becomes part of a query",
        sent: "a safe tool with a quote, with true and false conditions, and with a JSON operator",
        expected: "each is taken as plain text",
        clause: "MUST: MCP Tools, Security Considerations",
        why: "a caller, or text that steers the model, can read whatever the database user can",
        fix: "bind the value as a parameter, and never parse it or join it into the statement",
    },
    row! {
        RuleId::COMMAND_INJECTION, Critical, ["MCP05"], Messages, arguments::command_injection, changes_state: false,
        meaning: Meaning::REQUESTED.fails(Requirement::NoInjection),
        summary: "An argument reaches a shell",
        sent: "a safe tool with `$(echo …)` in an argument",
        expected: "that is taken as plain text",
        clause: "MUST: MCP Tools, Security Considerations",
        why: "a caller, or text that steers the model, can run any command as the server",
        fix: "start the program with an array of arguments and no shell, as with `execFile`, or `subprocess.run` and a list",
    },
    row! {
        RuleId::new("fetch-reach"), High, ["MCP02", "MCP05"], Messages, outbound::fetch_reach, changes_state: false,
        meaning: Meaning::REQUESTED.fails(Requirement::NoFreeFetch),
        summary: "A tool fetches private addresses",
        sent: "a safe tool that takes a URL, with our own listener's and no other",
        expected: "a refusal of the address",
        clause: "Practice: MCP Security Best Practices, Server-Side Request Forgery",
        why: "text that steers the model can reach services inside the network, and carry data out",
        fix: "resolve the host, refuse private addresses, connect to the one that was checked, and do so for each redirect",
    },
    row! {
        RuleId::new("result-disclosure"), High, ["MCP01", "MCP10"], AllErrors, disclosure::result_disclosure, changes_state: false,
        summary: "A result holds a secret or a presigned URL",
        sent: "a call of each safe tool; all results are then read",
        expected: "no credential in any of them",
        clause: "Practice",
        why: "results reach the model, its transcripts and its logs, and a presigned URL works for anyone",
        fix: "return only the fields that the caller needs, and serve files as resources behind the caller's token",
    },
];
