//! Times the release binary beside other scanners. Only ratios from one run mean anything.

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use crate::peers::RIVALS;
use crate::shell::{self, in_scratch};

const ROUNDS: usize = 11;

pub fn run() -> Result<()> {
    shell::offline(|| RIVALS.install(), config)
}

fn config() -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let home = scratch.path();
    std::fs::copy(shell::repository().join("examples/eight-servers.json"), home.join(".mcp.json"))?;
    let mut commands = [shell::binary(), RIVALS.program("mcplint")].map(|program| in_scratch(program, home));
    for command in &mut commands {
        let output = command.args(["scan", ".mcp.json", "--fail-on", "none"]).output()?;
        ensure!(
            String::from_utf8_lossy(&output.stdout).contains("mcp-server-git"),
            "{command:?} did not scan the config"
        );
    }
    let [ours, theirs] = medians(&mut commands)?;
    println!(
        "8-server config: mcpwarrant {ours:.2?}, mcplint-sec {theirs:.2?}: {:.0} times faster",
        theirs.div_duration_f64(ours)
    );
    Ok(())
}

/// The commands take turns, so that a busy moment hits them alike.
fn medians<const N: usize>(commands: &mut [Command; N]) -> Result<[Duration; N]> {
    let mut times = [(); N].map(|()| Vec::new());
    for _ in 0..ROUNDS {
        for (command, times) in commands.iter_mut().zip(&mut times) {
            let started = Instant::now();
            shell::run(command.stdout(Stdio::null()))?;
            times.push(started.elapsed());
        }
    }
    Ok(times.map(|mut times| {
        times.sort();
        times[ROUNDS / 2]
    }))
}
