//! Times the start of a Node server, and calls to it, through the guard with and without a sandbox.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde_json::json;

use super::peer::Peer;
use crate::{peers, shell};

const STARTS: usize = 41;
const TURNS: usize = 60;
const CALLS_PER_TURN: usize = 300;

fn median(mut times: Vec<Duration>) -> Duration {
    let middle = times.len() / 2;
    *times.select_nth_unstable(middle).1
}

pub(super) fn run(home: &Path) -> Result<()> {
    let project = home.join("project");
    std::fs::create_dir_all(project.join(".git/hooks"))?;
    let policy = project.join("mcpwarrant.toml");
    std::fs::write(&policy, "[guard.confined.sandbox]\nwrite = ['.']\nhosts = ['docs.test']")?;
    let paths = [peers::official("everything"), shell::binary(), policy];
    let [script, ours, policy] = paths.each_ref().map(|path| path.to_str().unwrap_or_default());
    for backend in ["bubblewrap", "landlock", "landlock-alone"] {
        let choice = format!("MCPWARRANT_SANDBOX={backend}");
        let start = |name| {
            Peer::start(
                &[
                    "env", &choice, ours, "guard", "--name", name, "--policy", policy, "--", "node", script,
                    "stdio",
                ],
                home,
            )
        };
        let (mut starts, mut calls) = ([(); 2].map(|()| Vec::new()), [(); 2].map(|()| Vec::new()));
        // They take turns, so that a busy moment hits them alike.
        for _ in 0..STARTS {
            for (name, times) in ["free", "confined"].into_iter().zip(&mut starts) {
                let (started, _peer) = (Instant::now(), start(name)?);
                times.push(started.elapsed());
            }
        }
        let mut peers = [start("free")?, start("confined")?];
        for _ in 0..TURNS {
            for (peer, times) in peers.iter_mut().zip(&mut calls) {
                for _ in 0..CALLS_PER_TURN {
                    let (request, started) =
                        (peer.call("echo", &json!({"message": "Room 12"})), Instant::now());
                    peer.send(&request)?;
                    ensure!(peer.answer()?.contains("Echo: Room 12"), "the call failed under {backend}");
                    times.push(started.elapsed());
                }
            }
        }
        for (label, times) in [("a warm start", starts), ("a short call", calls)] {
            let [free, confined] = times.map(median);
            let ratio = confined.div_duration_f64(free);
            println!(
                "{label} under {backend}, p50: not confined {free:.1?}, confined {confined:.1?}: {ratio:.2} times"
            );
        }
    }
    Ok(())
}
