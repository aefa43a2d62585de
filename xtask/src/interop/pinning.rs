//! Pins real servers, and then moves them, upgrades them and fixes their configs.

use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use crate::peers::{self, CURRENT};
use crate::shell::{self, in_scratch};

/// A range that has had its last release.
pub(super) const FLOATING: &str = "@modelcontextprotocol/server-memory@2026.8";

pub(super) fn check() -> Result<()> {
    another_time_zone()?;
    an_upgrade()?;
    the_release_that_ran()
}

fn ours(folder: &Path, zone: &str, line: &str, code: i32) -> Result<String> {
    let mut command = in_scratch(shell::binary(), folder);
    shell::ending_with(code, command.env("TZ", zone).args(line.split(' ')).args(["mcp.json", "--no-sandbox"]))
}

fn project(entry: &Value) -> Result<tempfile::TempDir> {
    let folder = tempfile::tempdir()?;
    fs::write(folder.path().join("mcp.json"), json!({"mcpServers": {"it": entry}}).to_string())?;
    Ok(folder)
}

fn another_time_zone() -> Result<()> {
    let entry = json!({"command": CURRENT.program("mcp-server-time")});
    // The server's own examples name the first two.
    let zones = ["Asia/Tokyo", "Europe/London", "UTC"];
    for first in zones {
        let made = project(&entry)?;
        ensure!(
            ours(made.path(), first, "inspect --format json", 0)?.contains(&format!("Use '{first}'")),
            "the zone has no effect"
        );
        ours(made.path(), first, "pin", 0)?;
        for second in zones {
            let moved = project(&entry)?;
            fs::copy(made.path().join("mcpwarrant.lock"), moved.path().join("mcpwarrant.lock"))?;
            ours(moved.path(), second, "diff", 0)?;
        }
    }
    println!("ok  a lockfile of mcp-server-time passes in other folders and time zones");
    Ok(())
}

fn an_upgrade() -> Result<()> {
    let entry = |package: &str| json!({"command": "node", "args": [peers::folder().join("node_modules").join(package).join("dist/index.js"), "."]});
    let (old, new) = (
        project(&entry("server-filesystem-2025"))?,
        project(&entry("@modelcontextprotocol/server-filesystem"))?,
    );
    ours(old.path(), "UTC", "pin", 0)?;
    fs::copy(old.path().join("mcpwarrant.lock"), new.path().join("mcpwarrant.lock"))?;
    for format in ["text", "markdown"] {
        let shown = ours(new.path(), "UTC", &format!("diff --format {format}"), 1)?;
        let expected = [
            "14 definitions of `it`: 3 new",
            "tool `read_text_file` of `it` is new",
            "DEPRECATED: Use read_text_file",
        ];
        ensure!(expected.iter().all(|words| shown.contains(words)), "{shown}");
    }
    ours(new.path(), "UTC", "pin", 0)?;
    ours(new.path(), "UTC", "diff", 0)?;
    println!("ok  the filesystem server's upgrade from 2025.3.28 to 2026.8.31 is shown");
    Ok(())
}

fn the_release_that_ran() -> Result<()> {
    let env = json!({"npm_config_cache": peers::cache_for_npx(FLOATING)?});
    let folder = project(&json!({"command": "npx", "args": ["--offline", "-y", FLOATING], "env": env}))?;
    ours(folder.path(), "UTC", "pin", 0)?;
    ours(folder.path(), "UTC", "scan --fix --fail-on low", 0)?;
    let config = fs::read_to_string(folder.path().join("mcp.json"))?;
    ensure!(config.contains("server-memory@2026.8.31"), "{config}");
    println!("ok  --fix writes the release that npx ran, and that is no drift");
    Ok(())
}
