//! Reviews real servers, and holds each decision against the one that the method calls for.

use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use crate::peers::{self, CURRENT};
use crate::shell::{self, in_scratch};

/// The lines of a terminal.
const SCREEN: usize = 24;

fn review(folder: &Path, server: &str, format: &str) -> Result<String> {
    let home = tempfile::tempdir()?;
    let flags = ["review", "mcp.json", "--connect", "--server", server, "--format", format];
    Ok(String::from_utf8(
        in_scratch(shell::binary(), home.path()).current_dir(folder).args(flags).output()?.stdout,
    )?)
}

pub(super) fn check() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let servers = json!({
        "time": {"command": CURRENT.program("mcp-server-time")},
        "files": {"command": "node", "args": [peers::official("filesystem"), "./project"]},
        "github": {
            "command": "node",
            "args": [peers::official("github")],
            "env": {"GITHUB_PERSONAL_ACCESS_TOKEN": "${TOKEN:-none}"},
        },
        "fetch": {"command": CURRENT.program("mcp-server-fetch")},
    });
    fs::create_dir(folder.path().join("project"))?;
    fs::write(folder.path().join("mcp.json"), json!({"mcpServers": servers}).to_string())?;
    for (server, decision, words) in [
        ("time", "approve", "writes nothing"),
        ("files", "approve-with-fixes", "files in `./project`"),
        ("github", "approve-with-fixes", "the scopes of its credential"),
        ("fetch", "block", "hosts = ["),
    ] {
        let report: Value = review(folder.path(), server, "json")?.parse()?;
        let text = review(folder.path(), server, "text")?;
        let fits = text.contains(words) && text.lines().count() <= SCREEN;
        ensure!(report["decisions"][0]["decision"] == decision && fits, "{text}");
        println!("ok  {server}: {decision}");
    }
    Ok(())
}
