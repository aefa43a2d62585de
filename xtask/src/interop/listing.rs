//! Lists real servers from one config, and compares each catalog with what the official client sees.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::{Map, Value, json};

use crate::peers::{self, CURRENT, LEGACY};
use crate::shell::{self, Listening, in_scratch};

const MODERN: &str = "2026-07-28";
const OLDER: &str = "2025-11-25";
const LISTS: [&str; 4] = ["tools", "prompts", "resources", "resourceTemplates"];

/// A name, a transport, the revision that it should be listed in, and its command.
type Peer = (&'static str, &'static str, &'static str, Vec<PathBuf>);

fn all_peers(home: &Path) -> Vec<Peer> {
    let script = |name: &str| peers::folder().join(name);
    let official = |name: &str, argument: &str| vec!["node".into(), peers::official(name), argument.into()];
    let node = |name: &str| vec!["node".into(), script(name)];
    let current = vec![CURRENT.program("python"), script("server_current.py")];
    let legacy = vec![LEGACY.program("python"), script("server_legacy.py")];
    vec![
        ("filesystem", "stdio", OLDER, official("filesystem", &home.join("files").to_string_lossy())),
        ("memory", "stdio", OLDER, official("memory", "")),
        ("everything-stdio", "stdio", OLDER, official("everything", "stdio")),
        ("everything-http", "http", OLDER, official("everything", "streamableHttp")),
        ("everything-sse", "sse", OLDER, official("everything", "sse")),
        ("git", "stdio", MODERN, vec![CURRENT.program("mcp-server-git")]),
        ("fetch", "stdio", MODERN, vec![CURRENT.program("mcp-server-fetch")]),
        ("typescript-stdio", "stdio", MODERN, node("server-current.js")),
        ("typescript-http", "http", MODERN, node("server-current.js")),
        ("typescript-legacy-stdio", "stdio", OLDER, node("server-legacy.js")),
        ("typescript-legacy-http", "http", OLDER, node("server-legacy.js")),
        ("python-stdio", "stdio", MODERN, current.clone()),
        ("python-http", "http", MODERN, current),
        ("python-legacy-stdio", "stdio", OLDER, legacy.clone()),
        ("python-legacy-http", "http", OLDER, legacy),
    ]
}

pub(super) fn compare() -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let (home, peers) = (scratch.path(), all_peers(scratch.path()));
    std::fs::create_dir(home.join("files"))?;
    let mut running = Vec::new();
    let mut entries = Map::new();
    for ((name, transport, _, words), port) in peers.iter().zip(4000_u16..) {
        let entry = match *transport {
            "stdio" => json!({"command": words[0], "args": words[1..]}),
            _ => {
                running.push(
                    Listening::start(in_scratch(&words[0], home).args(&words[1..]), port).context(*name)?,
                );
                let path = if *transport == "sse" { "sse" } else { "mcp" };
                json!({"type": transport, "url": format!("http://127.0.0.1:{port}/{path}")})
            }
        };
        entries.insert((*name).to_owned(), entry);
    }
    std::fs::write(home.join("mcp.json"), json!({"mcpServers": entries}).to_string())?;

    let ours = |arguments: &[&str]| {
        json_from(in_scratch(shell::binary(), home).args(arguments).args([
            "mcp.json",
            "--no-sandbox",
            "--format=json",
        ]))
    };
    let report = ours(&["scan", "--connect"])?;
    let official =
        json_from(in_scratch("node", home).arg(peers::folder().join("client.js")).arg("mcp.json"))?;
    ensure!(report["gaps"] == json!([]), "gaps: {:#}", report["gaps"]);
    for (index, (name, transport, revision, _)) in peers.iter().enumerate() {
        let (server, expected) = (&report["servers"][index], &official[name]);
        ensure!(
            server["transport"] == *transport && server["protocol_version"] == *revision,
            "{name}: {server:#}"
        );
        let tools = names(&server["tools"]);
        ensure!(
            !tools.is_empty() && tools == names(&expected["tools"]),
            "{name}: other tools than the official client's"
        );
        let catalog = ours(&["inspect", "--server", name])?;
        for part in LISTS.iter().chain(&["instructions"]) {
            let is_absent = expected[part] == json!([]) && catalog[part].is_null();
            ensure!(
                is_absent || catalog[part] == expected[part],
                "{name}: {part} differ\n{}\n{}",
                catalog[part],
                expected[part]
            );
        }
        println!("ok  {name:<24} {transport:<5} {revision}  {} tools", tools.len());
    }

    let checkup = ours(&["doctor"])?;
    ensure!(checkup["healthy"].as_array().map(Vec::len) == Some(peers.len()), "{checkup:#}");
    println!("ok  doctor finds all {} healthy", peers.len());
    ours(&["pin"])?;
    for backend in super::confining::BACKENDS {
        let mut diff = in_scratch(shell::binary(), home);
        let report =
            json_from(diff.env("MCPWARRANT_SANDBOX", backend).args(["diff", "mcp.json", "--format=json"]))?;
        let servers = report["servers"].as_array().into_iter().flatten();
        let confined = servers.filter(|server| server["sandbox"]["backend"] == backend).count();
        ensure!(confined == peers.iter().filter(|peer| peer.1 == "stdio").count(), "{report:#}");
        println!("ok  {confined} servers offer the same under {backend} as unconfined");
    }
    Ok(())
}

fn names(tools: &Value) -> Vec<&Value> {
    tools.as_array().into_iter().flatten().map(|tool| &tool["name"]).collect()
}

pub(super) fn json_from(command: &mut Command) -> Result<Value> {
    let output = command.stderr(Stdio::inherit()).output()?;
    ensure!(output.status.success(), "{command:?} failed:\n{}", String::from_utf8_lossy(&output.stdout));
    Ok(serde_json::from_slice(&output.stdout)?)
}
