//! A bare client of a server on stdio, which adds as little time as it can.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdin, ChildStdout, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::shell::in_scratch;

pub(super) struct Peer {
    child: Child,
    stdin: ChildStdin,
    stdout: BufReader<ChildStdout>,
    pub(super) last_id: u64,
}

impl Peer {
    pub(super) fn start(words: &[&str], home: &Path) -> Result<Self> {
        let mut child = in_scratch(words[0], home)
            .args(&words[1..])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()?;
        let (stdin, stdout) = child.stdin.take().zip(child.stdout.take()).context("no pipes")?;
        let mut peer = Self { child, stdin, stdout: BufReader::with_capacity(64 << 10, stdout), last_id: 0 };
        let params = json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "bench", "version": "1"}});
        writeln!(
            peer.stdin,
            "{}",
            json!({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": params})
        )?;
        peer.answer()?;
        writeln!(peer.stdin, r#"{{"jsonrpc":"2.0","method":"notifications/initialized"}}"#)?;
        Ok(peer)
    }

    /// The next call, as a line to send.
    pub(super) fn call(&mut self, tool: &str, arguments: &Value) -> String {
        self.last_id += 1;
        let params = json!({"name": tool, "arguments": arguments});
        format!(
            "{}\n",
            json!({"jsonrpc": "2.0", "id": self.last_id, "method": "tools/call", "params": params})
        )
    }

    pub(super) fn send(&mut self, lines: &str) -> Result<()> {
        Ok(self.stdin.write_all(lines.as_bytes())?)
    }

    pub(super) fn answer(&mut self) -> Result<String> {
        let mut line = String::new();
        while line.is_empty() || line.starts_with("{\"method\"") {
            line.clear();
            ensure!(self.stdout.read_line(&mut line)? > 0, "it has ended");
        }
        Ok(line)
    }

    pub(super) fn mebibytes(&self, field: &str) -> Result<f64> {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.child.id()))?;
        let size = status.lines().find_map(|line| line.strip_prefix(field)?.split_whitespace().nth(1));
        Ok(size.context("no size")?.parse::<f64>()? / 1024.0)
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}
