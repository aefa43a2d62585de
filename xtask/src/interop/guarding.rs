//! Puts the guard between official clients and real servers, where it must not show.

mod clients;
mod suite;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use anyhow::Result;

use crate::peers;
use crate::shell::{self, Listening, in_scratch};

/// By default the guard refuses sampling and asks about some calls, which a comparison would count as differences.
const PERMISSIVE: &str = "sampling = true\ntrifecta = 'allow'";

/// How a client gets to a server.
#[derive(Clone)]
enum Way {
    Command(Vec<String>),
    Url(String),
}

/// The servers and guards that are running.
struct Stage {
    home: PathBuf,
    running: Vec<Listening>,
    last_number: u16,
}

fn word(path: impl AsRef<Path>) -> String {
    path.as_ref().display().to_string()
}

fn node(script: impl AsRef<Path>) -> Vec<String> {
    vec![word(peers::NEW_NODE.program("node")), word(peers::folder().join(script))]
}

fn everything(transport: &str) -> Vec<String> {
    [node(peers::official("everything")), vec![transport.to_owned()]].concat()
}

impl Stage {
    fn number(&mut self) -> u16 {
        self.last_number += 1;
        self.last_number
    }

    fn command(&self, words: &[String]) -> Command {
        let mut command = in_scratch(&words[0], &self.home);
        command.args(&words[1..]);
        command
    }

    /// Returns the URL.
    fn serve(&mut self, words: &[String], path: &str) -> Result<String> {
        let port = self.number();
        self.listen(words, port, path)
    }

    fn listen(&mut self, words: &[String], port: u16, path: &str) -> Result<String> {
        self.running.push(Listening::start(&mut self.command(words), port)?);
        Ok(format!("http://127.0.0.1:{port}/{path}"))
    }

    /// Each guard has a home of its own, so that none goes by what another has seen.
    fn guard(&mut self, server: &Way, rules: &str, listens: bool) -> Result<Way> {
        let port = self.number();
        let home = word(self.home.join(port.to_string()));
        let policy = format!("{home}/mcpwarrant.toml");
        fs::create_dir(&home)?;
        fs::write(&policy, format!("[guard.peer]\n{rules}\n"))?;
        // With PORT, a server that the guard starts would listen too.
        let mut words = vec!["env".to_owned(), "--unset=PORT".to_owned()];
        words.extend([format!("HOME={home}"), format!("MCPWARRANT_ROOT={home}"), word(shell::binary())]);
        words.extend(["guard", "--name=peer", "--policy", &policy].map(str::to_owned));
        words.extend(listens.then(|| format!("--listen={port}")));
        match server {
            Way::Command(command) => words.extend([&["--".to_owned()], &command[..]].concat()),
            Way::Url(url) => words.push(url.clone()),
        }
        Ok(if listens { Way::Url(self.listen(&words, port, "mcp")?) } else { Way::Command(words) })
    }
}

pub(super) fn check() -> Result<()> {
    let (scratch, started) = (tempfile::tempdir()?, Instant::now());
    let mut stage = Stage { home: scratch.path().to_owned(), running: Vec::new(), last_number: 21_000 };
    let mut faults = Vec::new();
    for part in [clients::compare, suite::compare, package] {
        faults.extend(part(&mut stage).err().map(|error| format!("{error:#}")));
        stage.running.clear();
    }
    anyhow::ensure!(faults.is_empty(), "{}", faults.join("\n"));
    println!("ok  guarding took {} s", started.elapsed().as_secs());
    Ok(())
}

fn package(stage: &mut Stage) -> Result<()> {
    let fixture = stage.serve(&node("fixture.js"), "mcp")?;
    let everything = stage.serve(&everything("streamableHttp"), "mcp")?;
    let mut script = stage.command(&node("embedding.js"));
    shell::run(script.args([fixture, everything]).env("MCPWARRANT_BINARY", shell::binary()))?;
    println!("ok  the package passes on, denies, asks and fails closed, with both generations of the SDK");
    Ok(())
}
