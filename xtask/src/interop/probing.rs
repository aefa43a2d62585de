//! Probes real servers and issuers, whose answers are known.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::peers::{self, CURRENT, FASTMCP};
use crate::shell::{self, Listening, in_scratch};

const ISSUER_PORT: u16 = 4100;
const PORT: u16 = 4101;
const FIXED_TOKENS: &str = "--token-env=OWN --expired-token-env=EXPIRED --narrow-token-env=NARROW";

#[derive(Clone, Copy)]
pub(super) enum Program {
    Node(&'static str),
    Python(&'static peers::Python, &'static str),
}

pub(super) struct Case {
    pub name: &'static str,
    pub program: Program,
    pub variables: &'static [(&'static str, &'static str)],
    pub address: &'static str,
    pub flags: &'static [&'static str],
    /// Every probe with each of these three verdicts.
    pub violated: &'static str,
    pub inconclusive: &'static str,
    pub irregular: &'static str,
    /// Some of those that must hold.
    pub enforced: &'static str,
}

pub(super) const USUAL: Case = Case {
    name: "",
    program: Program::Node("protected.js"),
    variables: &[],
    address: "127.0.0.1:4101/mcp",
    flags: &[],
    violated: "",
    inconclusive: "",
    irregular: "",
    enforced: "",
};
pub(super) const OAUTH_EXAMPLE: Program = Program::Node(
    "node_modules/@modelcontextprotocol/sdk/dist/esm/examples/server/simpleStreamableHttp.js --oauth",
);

static CASES: &[Case] = &[
    Case {
        name: "TypeScript 2.6 with oidc-provider",
        flags: &["--narrow-token-env=NARROW", LOGS_IN],
        violated: "token-audience jsonrpc-ambiguous error-disclosure",
        irregular: "jsonrpc-malformed",
        enforced: "token-missing token-invalid token-in-query token-alg-none token-signature \
                   scope-enforced origin-validated host-validated content-type-enforced header-body-mismatch \
                   version-enforced as-metadata-valid pkce-absent pkce-plain pkce-wrong-verifier \
                   pkce-verifier-missing state-echo iss-returned code-reuse code-binding redirect-exact \
                   legacy-grants resource-binding refresh-rotation refresh-binding",
        ..USUAL
    },
    Case {
        name: "TypeScript 2.6 with fixed tokens",
        flags: &[FIXED_TOKENS, "--only=token-expired"],
        enforced: "token-expired",
        ..USUAL
    },
    Case {
        name: "TypeScript 2.6 with expectedResource",
        variables: &[("STRICT", "1")],
        flags: &["--only=token-audience", LOGS_IN],
        enforced: "token-audience",
        ..USUAL
    },
    Case {
        name: "TypeScript 2.6 with client credentials",
        flags: &[
            "--only=client-auth,token-missing,token-response-hygiene --client-credentials --client-id=machine --client-secret-env=SECRET",
        ],
        enforced: "client-auth token-missing token-response-hygiene",
        ..USUAL
    },
    Case {
        name: "Python 2.4",
        program: Program::Python(&CURRENT, "protected.py"),
        flags: &[FIXED_TOKENS, "--other-audience-token-env=OTHER --other-token-env=SECOND"],
        violated: "token-audience",
        irregular: "as-metadata-valid version-enforced",
        enforced: "token-missing token-invalid token-expired token-in-query origin-validated host-validated \
                   session-termination content-type-enforced header-body-mismatch jsonrpc-malformed \
                   jsonrpc-ambiguous error-disclosure scope-enforced prm-valid session-hijack",
        ..USUAL
    },
    Case {
        name: "Python 2.4 with validate_token_resource",
        program: Program::Python(&CURRENT, "protected.py"),
        variables: &[("STRICT", "1")],
        flags: &[FIXED_TOKENS, "--other-audience-token-env=OTHER --only=token-audience"],
        enforced: "token-audience",
        ..USUAL
    },
    Case {
        name: "FastMCP 4.2",
        program: Program::Python(&FASTMCP, "protected_fastmcp.py"),
        flags: &[FIXED_TOKENS, "--other-token-env=SECOND"],
        violated: "challenge-present prm-valid",
        irregular: "scope-enforced version-enforced",
        enforced: "token-missing token-invalid token-expired token-in-query origin-validated host-validated \
                   session-termination content-type-enforced header-body-mismatch jsonrpc-malformed \
                   jsonrpc-ambiguous error-disclosure session-hijack",
        ..USUAL
    },
    Case {
        name: "FastMCP 4.2 as a proxy",
        program: Program::Python(&FASTMCP, "protected_fastmcp.py"),
        variables: &[("CONSENT", "on")],
        flags: &[LOGS_IN],
        irregular: "version-enforced",
        enforced: "consent-per-client consent-page proxy-callback-state",
        ..USUAL
    },
    Case {
        name: "FastMCP 4.2 as a proxy with no consent",
        program: Program::Python(&FASTMCP, "protected_fastmcp.py"),
        variables: &[("CONSENT", "off")],
        flags: &["--only=consent-per-client", LOGS_IN],
        violated: "consent-per-client",
        ..USUAL
    },
    Case {
        name: "TypeScript 1.32 example",
        program: OAUTH_EXAMPLE,
        variables: &[("MCP_PORT", "4101"), ("MCP_AUTH_PORT", "4102")],
        address: "localhost:4101/mcp",
        violated: "origin-validated jsonrpc-ambiguous error-disclosure state-echo iss-returned code-binding \
                   register-redirects",
        inconclusive: "token-invalid session-not-auth code-reuse",
        irregular: "redirect-exact legacy-grants resource-binding jsonrpc-malformed",
        enforced: "token-missing token-in-query host-validated session-termination content-type-enforced",
        ..USUAL
    },
    Case {
        name: "server-everything",
        program: Program::Node("everything streamableHttp"),
        flags: &["--public"],
        violated: "origin-validated host-validated cors-policy jsonrpc-ambiguous",
        irregular: "session-termination",
        enforced: "jsonrpc-malformed content-type-enforced",
        ..USUAL
    },
    Case {
        name: "server-everything over HTTP+SSE",
        program: Program::Node("everything sse"),
        address: "127.0.0.1:4101/sse",
        violated: "token-missing origin-validated host-validated cors-policy",
        irregular: "jsonrpc-malformed jsonrpc-ambiguous",
        enforced: "session-entropy",
        ..USUAL
    },
];

/// Stands for `--login-command` and its value.
const LOGS_IN: &str = "--login-command";

pub(super) fn login_command() -> String {
    format!("node '{}' alice", peers::folder().join("sign-in.js").display())
}

pub(super) fn start(
    program: Program,
    variables: &[(&str, &str)],
    port: u16,
    home: &Path,
) -> Result<Listening> {
    let (mut command, line) = match program {
        Program::Node(line) => (in_scratch(peers::NEW_NODE.program("node"), home), line),
        Program::Python(python, line) => (in_scratch(python.program("python"), home), line),
    };
    let mut words = line.split(' ');
    let script = match words.next().unwrap_or_default() {
        name @ "everything" => peers::official(name),
        file => peers::folder().join(file),
    };
    command.arg(script).args(words).envs(variables.iter().copied());
    command.env("ISSUER", format!("http://127.0.0.1:{ISSUER_PORT}")).env("FASTMCP_CHECK_FOR_UPDATES", "off");
    Listening::start(command.env("PROXY_CALLBACK", format!("http://127.0.0.1:{PORT}/auth/callback")), port)
}

pub(super) fn ours(home: &Path, arguments: &[&str]) -> Command {
    let mut command = in_scratch(shell::binary(), home);
    command.envs(
        ["OWN", "SECOND", "EXPIRED", "NARROW", "OTHER", "SECRET"]
            .map(|name| (name, format!("fake-{}", name.to_lowercase()))),
    );
    for word in arguments.iter().flat_map(|line| line.split(' ')) {
        command.arg(word).args((word == LOGS_IN).then(login_command));
    }
    command
}

/// The verdicts that are not as expected.
pub(super) fn over_http(cases: &[Case], flags: &str, home: &Path) -> Result<Vec<String>> {
    let mut wrong = Vec::new();
    for case in cases {
        let _server = start(case.program, case.variables, PORT, home).context(case.name)?;
        let url = format!("http://{}", case.address);
        wrong.extend(differences(case, ours(home, &[&["probe", flags, &*url], case.flags].concat()))?);
    }
    Ok(wrong)
}

pub(super) fn check() -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let home = scratch.path();
    let _issuer = start(Program::Node("issuer.js"), &[], ISSUER_PORT, home)?;
    let mut wrong = over_http(CASES, "--format=json --allow-state", home)?;
    for (name, words) in [
        (
            "TypeScript 2.6 over stdio",
            [peers::NEW_NODE.program("node"), peers::folder().join("server-current.js")],
        ),
        ("Python 2.4 over stdio", [CURRENT.program("python"), peers::folder().join("server_current.py")]),
    ] {
        let mut command = ours(home, &["probe --format=json --"]);
        command.args(words);
        wrong.extend(differences(
            &Case {
                name,
                irregular: "jsonrpc-malformed jsonrpc-ambiguous",
                enforced: "error-disclosure",
                ..USUAL
            },
            command,
        )?);
    }
    ensure!(wrong.is_empty(), "{}", wrong.join("\n"));
    log_in(home)
}

pub(super) fn differences(case: &Case, mut command: Command) -> Result<Vec<String>> {
    let output = command.output()?;
    let report: Value = serde_json::from_slice(&output.stdout)
        .with_context(|| String::from_utf8_lossy(&output.stderr).into_owned())?;
    let probes = report["probes"].as_array().context("no probes")?;
    let lists = [
        ("violated", case.violated),
        ("inconclusive", case.inconclusive),
        ("irregular", case.irregular),
        ("enforced", case.enforced),
    ];
    let difference = |probe: &Value| {
        let expected = lists
            .iter()
            .find(|(_, ids)| ids.split_whitespace().any(|id| probe["id"] == id))
            .map(|(verdict, _)| *verdict);
        let is_right = expected
            .map_or(lists[..3].iter().all(|(verdict, _)| probe["verdict"] != *verdict), |verdict| {
                probe["verdict"] == verdict
            });
        (!is_right)
            .then(|| format!("{}: {} is {}: {}", case.name, probe["id"], probe["verdict"], probe["reason"]))
    };
    let wrong: Vec<_> = probes.iter().filter_map(difference).collect();
    let enforced = probes.iter().filter(|probe| probe["verdict"] == "enforced").count();
    println!("{}  {}: {enforced} probes enforced", if wrong.is_empty() { "ok" } else { "!!" }, case.name);
    Ok(wrong)
}

/// A stored login works, is renewed when its token is refused, and can be ended.
fn log_in(home: &Path) -> Result<()> {
    let _server = start(USUAL.program, &[("STRICT", "1")], PORT, home)?;
    let url = format!("http://{}", USUAL.address);
    shell::run(&mut ours(home, &["login", &url, LOGS_IN]))?;
    let path = home.join(".config/mcpwarrant/credentials.json");
    for _ in 0..2 {
        let mut stored: Value = std::fs::read_to_string(&path)?.parse()?;
        stored["logins"][0]["access_token"] = "fake-expired".into();
        std::fs::write(&path, stored.to_string())?;
        super::listing::json_from(&mut ours(home, &["inspect --format=json", &url]))?;
    }
    shell::run(&mut ours(home, &["logout", &url]))?;
    println!("ok  a login at oidc-provider is stored, renewed twice and ended");
    Ok(())
}
