//! Describes each rule of this crate: its id, its severity, and the page that `mcpwarrant explain` prints.

use mcpwarrant_model::{Family, Meaning, Requirement, Row, RuleId, RuleInfo, Severity};

macro_rules! rules {
    ($($name:ident $id:literal, $family:ident, $severity:ident, $owasp:expr,
        $(meaning: $meaning:expr,)? summary: $summary:literal, why: $why:literal, fix: $fix:literal, detail: $detail:literal;)*) => {
        $(pub(crate) static $name: RuleInfo = RuleInfo {
            id: RuleId::new($id),
            family: Family::$family,
            owasp: &$owasp,
            severity: Severity::$severity,
            summary: $summary,
            why: $why,
            fix: $fix,
            meaning: [$($meaning,)? Meaning::CODE][0],
            page: concat!("`mcpwarrant scan --source` reports this finding. ", $detail, "\n\n## Why it matters\n\nThis is a risk because ", $why, ".\n\n## Fix\n\nTo fix it, ", $fix, ".\n"),
        };)*

        pub static RULES: &[&RuleInfo] = &[$(&$name),*];
    };
}

rules! {
    SHELL "argument-to-shell", IMPLEMENTATION, High, ["MCP05"],
    meaning: Meaning::CODE.fails(Requirement::NoInjection),
    summary: "A tool's argument reaches a shell",
    why: "a caller, or text that steers the model, can run any command as the server",
    fix: "start the program without a shell and pass its arguments as an array, for example with `execFile` or with `subprocess.run` and a list",
    detail: "An argument is safe if it is quoted, checked against an allow list or an anchored pattern, or declared as an enum or a number.\nA tool whose stated job is to run any command is reported by `command-execution` instead. The name of an argument excuses nothing.\nThe severity is medium if the argument only names the program.";

    CODE "argument-to-code", IMPLEMENTATION, High, ["MCP05"],
    meaning: Meaning::CODE.fails(Requirement::NoInjection),
    summary: "A tool's argument is run as code",
    why: "a caller, or text that steers the model, can run anything as the server",
    fix: "pass the value as data, or parse it with a parser made for that",
    detail: "The rule covers `eval`, `exec`, `new Function`, `vm`, scripts passed to `python -c`, `node -e` or `osascript -e`, and an interpreter's standard input.\nThe severity is medium for a script that runs in a browser's page.";

    OPTION "argument-to-option", IMPLEMENTATION, High, ["MCP05"],
    meaning: Meaning::CODE.fails(Requirement::NoInjection),
    summary: "A tool's argument can add options to a command",
    why: "options such as `--output` or `--server` write files, run programs or send credentials elsewhere",
    fix: "pass each value as a separate argument, refuse values that start with `-`, and put `--` before them if the program supports it",
    detail: "A value is safe if it comes after `--`, if it is the value of an option, or if the code refuses a leading `-`.\nThe severity is high for programs that are known to have dangerous options, low for those that are known to have none, and medium for others.";

    SQL "argument-to-sql", IMPLEMENTATION, High, ["MCP05"],
    meaning: Meaning::CODE.fails(Requirement::NoInjection),
    summary: "A tool's argument becomes part of an SQL statement or another query",
    why: "a caller can read or change whatever the database user can",
    fix: "bind the value as a parameter, and take names of tables and columns from an allow list",
    detail: "The rule also covers Cypher, KQL, DQL, SPL, Flux and LDAP filters. Bound parameters and tagged templates are safe. A tool whose stated purpose is to run a whole statement is reported by `unrestricted-query` instead.";

    PATH "argument-to-path", IMPLEMENTATION, High, ["MCP05"],
    meaning: Meaning::CODE.fails(Requirement::NoInjection),
    summary: "A tool's argument chooses a file, with no check of where it is",
    why: "a caller can read keys, or overwrite a startup file and so run code",
    fix: "resolve the path and its symbolic links, and check that the result is inside an allowed folder",
    detail: "The severity is high if `..` can escape from a folder that the server chose, or if the caller can write to any path.\nIt is medium if the caller names a file to read or only the folder of a file, if the tool reads the file before it writes to it, or if the tool's name says that it changes files.";

    WEAK "weak-containment", IMPLEMENTATION, High, ["MCP05"],
    meaning: Meaning::CODE.fails(Requirement::NoInjection),
    summary: "A path is confined to its folder only by a string prefix check",
    why: "both `/data-secret` and `/data/../etc` start with `/data`, so both pass the check",
    fix: "resolve the path, and compare whole components with `path.relative`, `Path.is_relative_to` or `filepath.Rel`",
    detail: "A prefix check is safe if the path has been resolved and the prefix ends in a separator.";

    URL "argument-to-url", IMPLEMENTATION, Medium, ["MCP02", "MCP05"],
    meaning: Meaning::CODE.fails(Requirement::NoFreeFetch),
    summary: "A tool's argument chooses the host of a request",
    why: "text that steers the model can reach services inside the network, and carry data out",
    fix: "allow only known hosts, or resolve the host and refuse private addresses, and repeat the check after each redirect",
    detail: "The rule also covers a browser that is sent to an address, and a client that is made for one. A list of refused host names does not count as a check, because any name can resolve to a private address.\nAn argument in the path or the query of a fixed host is not reported.";

    AUDIENCE "audience-unchecked", IMPLEMENTATION, High, ["MCP07"],
    meaning: Meaning::CODE.decides(Row::BrokenAuthorization, Severity::High).fails(Requirement::OwnAudience),
    summary: "A token is accepted with no check of its audience",
    why: "a token that was issued for any other service works here too",
    fix: "require this server's URL as the audience, with `expectedResource` in the TypeScript SDK or `validate_token_resource=True` in the Python SDK",
    detail: "The rule applies to an HTTP server that verifies tokens but never mentions an audience in its code.";

    FORWARDED "token-forwarded", IMPLEMENTATION, High, ["MCP01"],
    meaning: Meaning::CODE.decides(Row::BrokenAuthorization, Severity::Medium).fails(Requirement::TokenNotPassedOn),
    summary: "The caller's token is sent on to another service",
    why: "that service can act as the user, and cannot tell who is calling",
    fix: "give the server its own token for the upstream service, for example through token exchange",
    detail: "Sending a token to its issuer for verification is not reported.";

    QUERY_TOKEN "token-from-query", IMPLEMENTATION, Medium, ["MCP01"],
    meaning: Meaning::CODE.decides(Row::BrokenAuthorization, Severity::Medium),
    summary: "A token is read from the query of a URL",
    why: "URLs end up in logs, proxies and browser history",
    fix: "read the token only from the `Authorization` header",
    detail: "The rule applies only to HTTP servers.";

    PKCE "login-without-pkce", IMPLEMENTATION, Medium, ["MCP07"],
    meaning: Meaning::CODE.decides(Row::BrokenAuthorization, Severity::Medium).fails(Requirement::Pkce),
    summary: "An authorization-code flow has no PKCE",
    why: "anyone who intercepts the authorization code can redeem it",
    fix: "send a `code_challenge` with the method `S256`, and send the matching `code_verifier` when redeeming the code",
    detail: "The rule applies if the code asks for `response_type=code` and never mentions a code challenge.";

    COOKIES "cookie-only-auth", IMPLEMENTATION, Medium, ["MCP07"],
    meaning: Meaning::CODE.decides(Row::BrokenAuthorization, Severity::Medium),
    summary: "The server authenticates callers only by a cookie",
    why: "a browser also sends the cookie with requests from other sites, and a cookie has no audience or scope",
    fix: "require a bearer token on every request",
    detail: "The rule applies to an HTTP server that reads a cookie and never reads the `Authorization` header.";

    TLS "certificate-check-off", IMPLEMENTATION, Medium, ["MCP07"],
    summary: "The code turns certificate checks off",
    why: "anyone on the network path can impersonate the hosts that the server connects to",
    fix: "keep certificate checks on, and let users configure their own certificate authority",
    detail: "The severity is low if the checks are turned off only under a condition, such as a setting.";

    OPEN "open-listener", IMPLEMENTATION, High, ["MCP07"],
    meaning: Meaning::CODE.fails(Requirement::ValidToken),
    summary: "The server listens on all interfaces, with no authentication",
    why: "anyone on the network can call the tools, which run with the server's credentials",
    fix: "listen on 127.0.0.1 by default, and require a token on any other address",
    detail: "Node and Go listen on all interfaces unless they are given a host. A host that comes from a setting is judged by the default of that setting.";

    ORIGIN "origin-unchecked", IMPLEMENTATION, Medium, ["MCP07"],
    summary: "An HTTP transport checks neither `Origin` nor `Host`",
    why: "any web page can reach a local server through DNS rebinding",
    fix: "refuse foreign origins, with `createMcpExpressApp` in the TypeScript SDK or `TransportSecuritySettings` in the Python SDK",
    detail: "The severity is low if the server requires a token.";

    LOGGED "sensitive-log", IMPLEMENTATION, Medium, ["MCP01", "MCP08"],
    meaning: Meaning::CODE.fails(Requirement::CleanLogs),
    summary: "A credential or a call's arguments go into a log",
    why: "logs are kept for a long time, and are read by people who should not see this data",
    fix: "log only the tool's name and selected fields, and never a header or a token",
    detail: "The severity is medium for the caller's token or headers, and low for a call's arguments.";

    ENVIRONMENT "environment-to-child", IMPLEMENTATION, Low, ["MCP01"],
    summary: "The whole environment is handed to a child process",
    why: "the child process gets every credential in the server's environment",
    fix: "pass only the variables that the child process needs",
    detail: "Only code that passes the environment explicitly is reported. A child process that inherits it by default is not.";

    STACK "stack-trace-returned", IMPLEMENTATION, Low, ["MCP10"],
    meaning: Meaning::CODE.fails(Requirement::CleanErrors),
    summary: "A stack trace is returned to the caller",
    why: "a trace shows paths, libraries and sometimes data to the model and to anyone who reads the transcript",
    fix: "log the trace, and return a short message",
    detail: "A trace that is only logged is not reported.";

    STDOUT "stdout-in-stdio", IMPLEMENTATION, Low, ["MCP08"],
    summary: "A server that speaks over stdio prints to standard output",
    why: "standard output carries the protocol, so a stray line can break a client or be taken for a message",
    fix: "print to standard error",
    detail: "The rule checks tool handlers and the function that starts the transport.";

    SECRET "hardcoded-secret", SECRETS, High, ["MCP01"],
    meaning: Meaning::CODE.fails(Requirement::NoWrittenSecret),
    summary: "A credential is written into the code",
    why: "everyone who has the code has the credential",
    fix: "revoke the credential, and read the new one from the environment",
    detail: "The severity is high for a token in a known format, and medium for a random value that is named like a secret.\nKeys that are meant to be public, such as analytics keys, are not reported.";

    ENV_FILE "committed-env-file", SECRETS, High, ["MCP01"],
    meaning: Meaning::CODE.fails(Requirement::NoWrittenSecret),
    summary: "A `.env` file is committed or published",
    why: "everyone who has the code can read the secrets in the file, including any that are added later",
    fix: "revoke the secrets in the file, remove the file, and add it to `.gitignore`",
    detail: "The severity is low if the file holds no secret yet. Example files, and files that git ignores, are not reported.";

    PIPED "piped-installer", UNPINNED, Medium, ["MCP04"],
    summary: "A download is piped to a shell",
    why: "whoever controls the download URL decides what code runs",
    fix: "download a fixed release, check its digest, and then run it",
    detail: "The severity is low in documentation, and medium in a script or a Dockerfile.";

    INSTALL "install-script", UNPINNED, Medium, ["MCP04"],
    summary: "The package runs a script when it is installed",
    why: "the script runs with the user's rights, before any review and outside any sandbox",
    fix: "do that work when the package is built, or when the server first starts",
    detail: "The rule covers the `preinstall`, `install` and `postinstall` scripts in `package.json`.";

    IMAGE "floating-base-image", UNPINNED, Low, ["MCP04"],
    meaning: Meaning::CODE.fails(Requirement::ExactVersion),
    summary: "A base image has no digest",
    why: "a tag can be moved, so the same Dockerfile can build a different image tomorrow",
    fix: "add `@sha256:` and the image's digest",
    detail: "The severity is medium if the image has no tag or the tag `latest`, and low otherwise.";

    LOCKFILE "no-lockfile", UNPINNED, Low, ["MCP04"],
    summary: "The project's dependencies are not locked",
    why: "each install may get different code from the code that was reviewed",
    fix: "commit a lockfile",
    detail: "The rule does not apply to published packages, because registries leave lockfiles out.";

    TREE "dependency-tree", UNPINNED, Info, ["MCP04"],
    summary: "The size of the dependency tree",
    why: "each dependency runs with the server's rights, and the scan does not read its code",
    fix: "remove the dependencies that the server does not need",
    detail: "The severity is low above 300 packages, and informational otherwise. Development dependencies are not counted if the lockfile marks them.";
}
