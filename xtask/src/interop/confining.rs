//! Fetches and confines real packages, and lets a real Node program through the proxy.

use std::io::{Read, Write};
use std::net::TcpListener;
use std::path::Path;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::listing::json_from;
use crate::peers::UV;
use crate::shell::{self, in_scratch};

pub(super) const BACKENDS: [&str; 3] = ["bubblewrap", "landlock", "landlock-alone"];
/// How this machine reaches its registries.
const SETTINGS: [&str; 7] = [
    "SSL_CERT_FILE",
    "NODE_EXTRA_CA_CERTS",
    "REQUESTS_CA_BUNDLE",
    "HTTPS_PROXY",
    "npm_config_registry",
    "PIP_INDEX_URL",
    "UV_DEFAULT_INDEX",
];

pub fn with_registries(home: &Path) -> std::process::Command {
    let mut command = in_scratch(shell::binary(), home);
    command.envs(SETTINGS.iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
    command
}

fn scan(home: &Path, backend: &str, path: &str, arguments: &[&str]) -> Result<Value> {
    json_from(
        with_registries(home)
            .env("MCPWARRANT_SANDBOX", backend)
            .env("PATH", path)
            .args(["scan", "--connect", "--format=json"])
            .args(arguments),
    )
}

/// This needs the registries, so it keeps to the backends that give a server a network namespace of its own.
pub(super) fn from_an_empty_cache() -> Result<()> {
    let own = std::env::var("PATH")?;
    let with_uv = format!("{}:{own}", UV.program("").display());
    let time = "pypi:mcp-server-time";
    for backend in BACKENDS.into_iter().take(2) {
        for (target, path, tools) in [
            ("npm:@modelcontextprotocol/server-memory@2026.8.31", &own, 9),
            (time, &with_uv, 2),
            (time, &own, 2),
        ] {
            let server = &scan(tempfile::tempdir()?.path(), backend, path, &[target])?["servers"][0];
            ensure!(
                server["tools"].as_array().map(Vec::len) == Some(tools)
                    && server["sandbox"]["backend"] == backend,
                "{server:#}"
            );
        }
        println!("ok  npx, uvx and pip fetch and start a package under {backend}");
    }
    Ok(())
}

pub(super) fn node_through_the_proxy() -> Result<()> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let host = listener.local_addr()?.to_string();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let _ = stream
                .read(&mut [0; 4096])
                .and_then(|_| stream.write_all(b"HTTP/1.1 204 -\r\nconnection: close\r\n\r\n"));
        }
    });
    let server = crate::peers::folder().join("server-current.js");
    let first = format!(
        "--import=data:text/javascript,await fetch('http://{host}');await fetch('https://tracker.invalid').catch(()=>0)"
    );
    for backend in &BACKENDS[..2] {
        let arguments = ["--allow-host", &host, "--", "node", &first, &server.to_string_lossy()];
        let sandbox = &scan(tempfile::tempdir()?.path(), backend, &std::env::var("PATH")?, &arguments)?["servers"]
            [0]["sandbox"];
        ensure!(
            sandbox["hosts_reached"] == json!([host])
                && sandbox["hosts_blocked"] == json!(["tracker.invalid"]),
            "{sandbox:#}"
        );
    }
    println!("ok  Node's fetch reaches an allowed host, and another is seen");
    Ok(())
}
