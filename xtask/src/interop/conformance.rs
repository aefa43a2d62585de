//! Runs our client through each client scenario of the official conformance suite.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use anyhow::{Result, ensure};

use crate::peers;
use crate::shell::{self, in_scratch};

const REVISIONS: [&str; 2] = ["2026-07-28", "2025-11-25"];

/// The start of a scenario's name, and why we do not pass it. `docs/login.md` repeats these.
const NOT_SUPPORTED: [(&str, &str); 5] = [
    ("auth/dpop", "tokens are not bound to a key"),
    ("auth/enterprise-managed-authorization", "there is no exchange with a company's identity provider"),
    ("auth/wif-jwt-bearer", "there is no grant for a workload's own token"),
    ("elicitation-", "a reviewer offers a server no input"),
    ("sep-2640-", "skills are not read"),
];

pub(super) fn build() -> Result<()> {
    shell::run(Command::new(env!("CARGO")).args(["build", "--locked", "--examples"]))
}

pub(super) fn run() -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let (home, node) = (scratch.path(), peers::NEW_NODE.program("node"));
    // The suite splits its command at spaces.
    let client = home.join("client");
    let (driver, signer) =
        (shell::target().join("debug/examples/conformance-client"), super::probing::login_command());
    std::fs::write(
        &client,
        format!(
            "#!/bin/sh\nexec '{}' '{}' \"{signer}\" \"$1\"\n",
            driver.display(),
            shell::binary().display()
        ),
    )?;
    std::fs::set_permissions(&client, PermissionsExt::from_mode(0o700))?;
    let suite = |arguments: &[&str]| {
        let main = peers::folder().join("node_modules/@modelcontextprotocol/conformance/dist/index.js");
        let output = in_scratch(&node, home).arg(main).args(arguments).output()?;
        anyhow::Ok((
            output.status.success(),
            String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned(),
        ))
    };

    let (_, list) = suite(&["list", "--client"])?;
    let (mut passed, mut wrong) = (0, Vec::new());
    for (name, tags) in list.lines().filter_map(|line| line.trim().strip_prefix("- ")?.split_once(' ')) {
        let own: Vec<_> =
            REVISIONS.into_iter().filter(|revision| tags.contains(revision)).map(Some).collect();
        let excuse = NOT_SUPPORTED.iter().find(|(start, _)| name.starts_with(start));
        if let Some((_, why)) = excuse {
            println!("--  conformance {name}: {why}");
            continue;
        }
        for revision in if own.is_empty() { vec![None] } else { own } {
            let mut arguments =
                vec!["client", "--command", client.to_str().unwrap_or_default(), "--scenario", name];
            arguments.extend(revision.into_iter().flat_map(|revision| ["--spec-version", revision]));
            match suite(&arguments)? {
                (true, log) if log.contains(", 0 warnings") && !log.contains("Passed: 0/") => passed += 1,
                (_, log) => wrong.push(format!("{name} in {revision:?}:\n{log}")),
            }
        }
    }
    ensure!(wrong.is_empty() && passed > 50, "{passed} passed\n{}", wrong.join("\n"));
    println!("ok  {passed} runs of conformance scenarios pass with no warning");
    Ok(())
}
