//! What is known about each rule apart from its check.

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
            page: concat!("`mcpwarrant scan --source` reports this. ", $detail, "\n\n## Why it matters\n\nAs it stands, ", $why, ".\n\n## Fix\n\nYou can ", $fix, ".\n"),
        };)*

        pub static RULES: &[&RuleInfo] = &[$(&$name),*];
    };
}

rules! {
    SHELL "argument-to-shell", IMPLEMENTATION, High, ["MCP05"],
    meaning: Meaning::CODE.fails(Requirement::NoInjection),
    summary: "A tool's argument reaches a shell",
    why: "a caller, or text that steers the model, can run any command as the server",
    fix: "start the program with an array of arguments and no shell, as with `execFile`, or `subprocess.run` and a list",
    detail: "Quoting, an allow list, an anchored pattern, and an enum or a number in the schema make it safe.\nAn argument that is named as the command to run is a capability: see `command-execution`.";

    CODE "argument-to-code", IMPLEMENTATION, High, ["MCP05"],
    meaning: Meaning::CODE.fails(Requirement::NoInjection),
    summary: "A tool's argument is run as code",
    why: "a caller, or text that steers the model, can run anything as the server",
    fix: "pass the value as data, or parse it with a parser made for that",
    detail: "It covers `eval`, `exec`, `new Function`, `vm`, and the scripts of `python -c`, `node -e` and `osascript -e`.";

    OPTION "argument-to-option", IMPLEMENTATION, High, ["MCP05"],
    meaning: Meaning::CODE.fails(Requirement::NoInjection),
    summary: "A tool's argument can add options to a command",
    why: "options such as `--output` or `--server` write files, run programs or send credentials elsewhere",
    fix: "keep each value a word of its own, refuse one that starts with `-`, and put `--` before it where the program takes that",
    detail: "A value is safe after `--`, as the value of an option, or once a leading `-` is refused.\nIt is high for programs that are known to have such options, and low for others.";

    SQL "argument-to-sql", IMPLEMENTATION, High, ["MCP05"],
    meaning: Meaning::CODE.fails(Requirement::NoInjection),
    summary: "A tool's argument becomes part of an SQL statement",
    why: "a caller can read or change whatever the database user can",
    fix: "bind the value as a parameter, and take names of tables and columns from an allow list",
    detail: "Bound parameters and tagged templates are safe. A tool that takes a whole statement is a capability: see `unrestricted-query`.";

    PATH "argument-to-path", IMPLEMENTATION, High, ["MCP05"],
    meaning: Meaning::CODE.fails(Requirement::NoInjection),
    summary: "A tool's argument chooses a file, with no check of where it is",
    why: "a caller can read keys, or overwrite a startup file and so run code",
    fix: "resolve the path, links included, and require that it is below one folder",
    detail: "It is high where `..` leaves a folder of the server's, or where any path is written.\nIt is medium where the caller names a file to read, or where changing files is the tool's stated job.";

    WEAK "weak-containment", IMPLEMENTATION, High, ["MCP05"],
    meaning: Meaning::CODE.fails(Requirement::NoInjection),
    summary: "A path is kept in its folder by comparing the start of a text",
    why: "`/data-secret` starts with `/data`, and so does `/data/../etc`",
    fix: "resolve the path, and compare whole parts: `path.relative`, `Path.is_relative_to` or `filepath.Rel`",
    detail: "A prefix that ends in a separator is safe, once the path has been resolved.";

    URL "argument-to-url", IMPLEMENTATION, Medium, ["MCP02", "MCP05"],
    meaning: Meaning::CODE.fails(Requirement::NoFreeFetch),
    summary: "A tool's argument chooses the host of a request",
    why: "text that steers the model can reach services inside the network, and carry data out",
    fix: "allow only known hosts, or resolve the host and refuse private addresses, for each redirect too",
    detail: "An argument in the path or the query of a fixed host is not reported.";

    AUDIENCE "audience-unchecked", IMPLEMENTATION, High, ["MCP07"],
    meaning: Meaning::CODE.decides(Row::BrokenAuthorization, Severity::High).fails(Requirement::OwnAudience),
    summary: "A token is accepted with no check of its audience",
    why: "a token that was issued for any other service works here too",
    fix: "require this server's URL as the audience. TypeScript SDK: `expectedResource`. Python SDK: `validate_token_resource=True`",
    detail: "It looks at a server that speaks HTTP, and whose code nowhere mentions an audience.";

    FORWARDED "token-forwarded", IMPLEMENTATION, High, ["MCP01"],
    meaning: Meaning::CODE.decides(Row::BrokenAuthorization, Severity::Medium).fails(Requirement::TokenNotPassedOn),
    summary: "The caller's token is sent on to another service",
    why: "that service can act as the user, and cannot tell who is calling",
    fix: "get the server a token of its own for the upstream, as by token exchange",
    detail: "Sending a token to its issuer, to have it verified, is not reported.";

    QUERY_TOKEN "token-from-query", IMPLEMENTATION, Medium, ["MCP01"],
    meaning: Meaning::CODE.decides(Row::BrokenAuthorization, Severity::Medium),
    summary: "A token is read from the query of a URL",
    why: "URLs end up in logs, proxies and browser history",
    fix: "read it from the `Authorization` header alone",
    detail: "It looks at a server that speaks HTTP.";

    PKCE "login-without-pkce", IMPLEMENTATION, Medium, ["MCP07"],
    meaning: Meaning::CODE.decides(Row::BrokenAuthorization, Severity::Medium).fails(Requirement::Pkce),
    summary: "An authorization-code flow has no PKCE",
    why: "whoever gets hold of the code can redeem it",
    fix: "send a `code_challenge` with the method `S256`, and its `code_verifier` with the code",
    detail: "It is reported if the code asks for `response_type=code` and nowhere mentions a challenge.";

    COOKIES "cookie-only-auth", IMPLEMENTATION, Medium, ["MCP07"],
    meaning: Meaning::CODE.decides(Row::BrokenAuthorization, Severity::Medium),
    summary: "A cookie is all that guards the server",
    why: "a browser sends it for any page that asks, and it names no audience or scope",
    fix: "require a bearer token on every request",
    detail: "It is reported if a server that speaks HTTP reads a cookie, and never an `Authorization` header.";

    TLS "certificate-check-off", IMPLEMENTATION, Medium, ["MCP07"],
    summary: "The code turns certificate checks off",
    why: "anyone on the network path can pose as the hosts that it talks to",
    fix: "remove it, and let users name their own authority",
    detail: "It is low where it depends on a condition, such as a setting.";

    OPEN "open-listener", IMPLEMENTATION, High, ["MCP07"],
    meaning: Meaning::CODE.fails(Requirement::ValidToken),
    summary: "The server listens on all interfaces, with no authentication",
    why: "anyone on the network can call its tools, with its credentials",
    fix: "listen on 127.0.0.1 unless told otherwise, and require a token elsewhere",
    detail: "Node and Go listen on all interfaces unless they are given a host.";

    ORIGIN "origin-unchecked", IMPLEMENTATION, Medium, ["MCP07"],
    summary: "An HTTP transport checks neither `Origin` nor `Host`",
    why: "any web page can reach a local server, by DNS rebinding",
    fix: "refuse foreign origins. TypeScript SDK: `createMcpExpressApp`. Python SDK: `TransportSecuritySettings`",
    detail: "It is low where the server asks for a token.";

    LOGGED "sensitive-log", IMPLEMENTATION, Medium, ["MCP01", "MCP08"],
    meaning: Meaning::CODE.fails(Requirement::CleanLogs),
    summary: "A credential or a call's arguments go into a log",
    why: "logs are kept for long, and read by more people than the data was meant for",
    fix: "log the tool's name and chosen fields, and never a header or a token",
    detail: "It is medium for the caller's token or headers, and low for a call's arguments.";

    ENVIRONMENT "environment-to-child", IMPLEMENTATION, Low, ["MCP01"],
    summary: "The whole environment is handed to a child process",
    why: "the child gets every credential of the server's",
    fix: "pass only the variables that it needs",
    detail: "Only an environment that is passed on in so many words is reported.";

    STACK "stack-trace-returned", IMPLEMENTATION, Low, ["MCP10"],
    meaning: Meaning::CODE.fails(Requirement::CleanErrors),
    summary: "A stack trace is returned to the caller",
    why: "it shows paths, libraries and at times data to the model and whoever reads its transcript",
    fix: "log the trace, and return a short message",
    detail: "A trace that is only logged is not reported.";

    STDOUT "stdout-in-stdio", IMPLEMENTATION, Low, ["MCP08"],
    summary: "A server that speaks over stdio prints to standard output",
    why: "that is the protocol's own channel, and a stray line can break a client or pose as a message",
    fix: "print to standard error",
    detail: "It looks at handlers, and at the function that starts the transport.";

    SECRET "hardcoded-secret", SECRETS, High, ["MCP01"],
    meaning: Meaning::CODE.fails(Requirement::NoWrittenSecret),
    summary: "A credential is written into the code",
    why: "everyone who has the code has the credential",
    fix: "revoke it, and read the new one from the environment",
    detail: "It is high for a token of a known kind, and medium for a random value with a secret's name.\nKeys that are meant to be public, as for analytics, are not reported.";

    ENV_FILE "committed-env-file", SECRETS, High, ["MCP01"],
    meaning: Meaning::CODE.fails(Requirement::NoWrittenSecret),
    summary: "A `.env` file is committed or published",
    why: "everyone who has the code has what is in it, now or after the next edit",
    fix: "revoke what it holds, remove it, and add it to `.gitignore`",
    detail: "It is low if it holds no secret yet. Examples, and files that git ignores, are not reported.";

    PIPED "piped-installer", UNPINNED, Medium, ["MCP04"],
    summary: "A download is piped to a shell",
    why: "whoever controls that address chooses what runs",
    fix: "download a fixed release, check its digest, and then run it",
    detail: "It is low in documentation, and medium in a script or a Dockerfile.";

    INSTALL "install-script", UNPINNED, Medium, ["MCP04"],
    summary: "The package runs a script when it is installed",
    why: "it runs with the user's rights, before any review and outside any sandbox",
    fix: "do that work when the package is built, or when the server first starts",
    detail: "It covers `preinstall`, `install` and `postinstall`.";

    IMAGE "floating-base-image", UNPINNED, Low, ["MCP04"],
    meaning: Meaning::CODE.fails(Requirement::ExactVersion),
    summary: "A base image has no digest",
    why: "the same Dockerfile builds something else tomorrow",
    fix: "add `@sha256:` and the image's digest",
    detail: "It is medium with no tag, or with `latest`.";

    LOCKFILE "no-lockfile", UNPINNED, Low, ["MCP04"],
    summary: "The project's dependencies are not locked",
    why: "each install may get other code than was reviewed",
    fix: "commit a lockfile",
    detail: "A published package is not held to this, since registries leave lockfiles out.";

    TREE "dependency-tree", UNPINNED, Info, ["MCP04"],
    summary: "The size of the dependency tree",
    why: "each of these runs with the server's rights, and none was read",
    fix: "remove what is not needed",
    detail: "It is low above 300 packages. Those for development are left out where the lockfile marks them.";
}
