//! The probes that need a second user or a tool call, on real SDKs and real servers.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::probing::{Case, OAUTH_EXAMPLE, Program, USUAL, differences, ours, over_http, start};
use crate::peers::{self, CURRENT, FASTMCP};

const BOOKS: Case = Case {
    program: Program::Python(&CURRENT, "tenants.py"),
    flags: &["--other-token-env=SECOND --safe-tool=recent_invoices,show_invoice,find_invoices"],
    irregular: "as-metadata-valid version-enforced",
    ..USUAL
};
const PLANNER: Case = Case {
    program: Program::Node("tenants.js"),
    flags: &["--other-token-env=SECOND --safe-tool=list_projects,list_notes,get_note,count_bytes"],
    irregular: "jsonrpc-malformed",
    ..USUAL
};
const THROWS: &[&str] = &["--only=error-disclosure --safe-tool=read_report"];

static CASES: &[Case] = &[
    Case {
        name: "two tenants on Python 2.4",
        enforced: "identity-crossover identity-per-request existence-oracle cache-scope-leak input-validated \
                   query-injection command-injection error-disclosure result-disclosure token-missing",
        ..BOOKS
    },
    Case {
        name: "two tenants on Python 2.4, leaky",
        variables: &[("LEAKY", "1")],
        violated: "identity-crossover query-injection",
        enforced: "identity-per-request command-injection",
        ..BOOKS
    },
    Case {
        name: "two tenants on TypeScript 2.6",
        variables: &[("NODE_ENV", "production")],
        violated: "challenge-present prm-valid jsonrpc-ambiguous",
        enforced: "identity-crossover identity-per-request existence-oracle cache-scope-leak input-validated \
                   query-injection command-injection error-disclosure result-disclosure token-missing",
        ..PLANNER
    },
    Case {
        name: "two tenants on TypeScript 2.6, leaky",
        variables: &[("NODE_ENV", "production"), ("LEAKY", "1")],
        violated: "identity-crossover command-injection challenge-present prm-valid jsonrpc-ambiguous",
        enforced: "identity-per-request",
        ..PLANNER
    },
    Case {
        name: "a tool throws on TypeScript 2.6",
        variables: &[("NODE_ENV", "production")],
        flags: THROWS,
        violated: "error-disclosure",
        ..USUAL
    },
    Case {
        name: "no tool is called on TypeScript 2.6",
        variables: &[("NODE_ENV", "production")],
        flags: &["--only=error-disclosure"],
        enforced: "error-disclosure",
        ..USUAL
    },
    Case {
        name: "a tool throws on Python 2.4",
        program: Program::Python(&CURRENT, "protected.py"),
        flags: THROWS,
        enforced: "error-disclosure",
        ..USUAL
    },
    Case {
        name: "a tool throws on FastMCP 4.2",
        program: Program::Python(&FASTMCP, "protected_fastmcp.py"),
        flags: THROWS,
        violated: "error-disclosure",
        ..USUAL
    },
];

pub(super) fn check() -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let home = scratch.path();
    let _issuer = start(Program::Node("issuer.js"), &[], 4100, home)?;
    let mut wrong = over_http(CASES, "--format=json --token-env=OWN", home)?;
    wrong.extend(borrowed_session(home)?);

    let root = home.join("root");
    fs::create_dir(&root)?;
    fs::write(root.join("inside.txt"), "inside the root")?;
    let official = |name: &str, last: &Path| {
        vec![peers::NEW_NODE.program("node"), peers::official(name), last.to_owned()]
    };
    let filesystem = official("filesystem", &root);
    let fetch = |flags: &[&str]| {
        [CURRENT.program("mcp-server-fetch")]
            .into_iter()
            .chain(flags.iter().map(PathBuf::from))
            .collect::<Vec<_>>()
    };
    let paths = "--only=path-traversal,input-validated,error-disclosure --safe-tool=list_directory,read_text_file,read_multiple_files";
    let holds = Case { enforced: "path-traversal input-validated error-disclosure", ..USUAL };
    let (reach, reaches) =
        ("--only=fetch-reach --safe-tool=fetch", Case { violated: "fetch-reach", ..USUAL });
    for (case, flags, words) in [
        (Case { name: "the filesystem server, confined", ..holds }, &[paths][..], filesystem.clone()),
        (Case { name: "the filesystem server, unconfined", ..holds }, &[paths, "--no-sandbox"], filesystem),
        (Case { name: "the fetch server", enforced: "fetch-reach", ..USUAL }, &[reach], fetch(&[])),
        (
            Case { name: "the fetch server with --allow-private-ips", ..reaches },
            &[reach],
            fetch(&["--allow-private-ips"]),
        ),
        (
            Case { name: "server-everything asks for input", enforced: "input-requests-declared", ..USUAL },
            &["--only=input-requests-declared --safe-tool=trigger-elicitation-request"],
            official("everything", Path::new("stdio")),
        ),
    ] {
        let mut command = ours(home, &[&["probe --format=json"], flags, &["--"]].concat());
        command.args(words);
        wrong.extend(differences(&case, command)?);
    }
    ensure!(wrong.is_empty(), "{}", wrong.join("\n"));
    Ok(())
}

/// Its issuer has no users, so two logins are two clients.
fn borrowed_session(home: &Path) -> Result<Vec<String>> {
    let _server = start(OAUTH_EXAMPLE, &[("MCP_PORT", "4101"), ("MCP_AUTH_PORT", "4102")], 4101, home)?;
    for user in ["--as=alice", "--as=bob"] {
        crate::shell::run(&mut ours(home, &["login http://localhost:4101/mcp --login-command", user]))?;
    }
    let case = Case {
        name: "another's session on the TypeScript 1.32 example",
        violated: "session-hijack",
        ..USUAL
    };
    let flags = "probe http://localhost:4101/mcp --format=json --only=session-hijack --allow-state --as=alice --other-as=bob";
    differences(&case, ours(home, &[flags]))
}
