//! Times calls to a real server: directly, through a bare relay, and through the guard with every check on.

use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::peer::Peer;
use crate::peers;
use crate::shell::{self, in_scratch};

const POLICY: &str = "[guard.it]\ndeny = ['get-env']\nhosts = ['docs.test']\npaths = ['.']\nrecipients = ['*@ours.test']\ncalls-per-minute = 10000000\ntimeout = 60";
const SENTENCE: &str = "The meeting of the 3rd was moved to room 12, and the notes will follow. ";
const LARGE_BYTES: usize = 1_000_000;
const IN_FLIGHT: u64 = 100;

fn request(peer: &mut Peer, text: &str) -> String {
    peer.call("echo", &json!({"message": format!("{text}{}", peer.last_id + 1)}))
}

fn round_trip(peer: &mut Peer, text: &str) -> Result<Duration> {
    let (request, started) = (request(peer, text), Instant::now());
    peer.send(&request)?;
    let (answer, time) = (peer.answer()?, started.elapsed());
    id_of(&answer, text).map(|_| time)
}

/// Fails unless the answer is that to its own request.
fn id_of(answer: &str, text: &str) -> Result<u64> {
    let answer: Value = answer.parse()?;
    ensure!(
        answer["result"]["content"][0]["text"] == format!("Echo: {text}{}", answer["id"]),
        "a wrong answer: {:.300}",
        answer.to_string()
    );
    answer["id"].as_u64().context("no id")
}

pub(super) fn run(home: &Path) -> Result<()> {
    let paths = [peers::official("everything"), shell::built("relay"), shell::binary()];
    let [script, relay, ours] = paths.each_ref().map(|path| path.to_str().unwrap_or_default());
    let server = ["node", script, "stdio"];
    std::fs::write(home.join("mcpwarrant.toml"), POLICY)?;
    shell::run(
        in_scratch(ours, home)
            .args(["pin", "--name=it", "--no-sandbox", "--"])
            .args(server)
            .stdout(Stdio::null()),
    )?;
    let start = |front: &[&str]| Peer::start(&[front, &server].concat(), home);
    let guard = [ours, "guard", "--name=it", "--"];

    let mut peers = [start(&[])?, start(&[relay])?, start(&guard)?];
    for (label, text, turns, each) in [
        ("a short call", SENTENCE.to_owned(), 60, 500),
        ("1 MB each way", SENTENCE.repeat(LARGE_BYTES / SENTENCE.len()), 24, 2),
    ] {
        let mut times = [(); 3].map(|()| Vec::new());
        // They take turns, so that a busy moment hits them alike. The first turns warm the server up.
        for turn in 0..turns {
            for (peer, times) in peers.iter_mut().zip(&mut times) {
                let own = (0..each).map(|_| round_trip(peer, &text)).collect::<Result<Vec<_>>>()?;
                times.extend(own.into_iter().filter(|_| turn >= turns / 6));
            }
        }
        times.iter_mut().for_each(|times| times.sort());
        for percentile in [50, 99] {
            let [direct, relayed, guarded] =
                times.each_ref().map(|times| times[times.len() * percentile / 100]);
            println!(
                "{label}, p{percentile}: direct {direct:.1?}, relay {relayed:.1?}, guard {guarded:.1?}: {:.2} times the relay",
                guarded.div_duration_f64(relayed)
            );
        }
    }
    drop(peers);
    large_result(ours, relay, home)?;

    let (mut peer, mut sizes) = (start(&guard)?, Vec::new());
    for batch in 1..=100_000 / IN_FLIGHT {
        let requests: String = (0..IN_FLIGHT).map(|_| request(&mut peer, SENTENCE)).collect();
        peer.send(&requests)?;
        let mut ids = (0..IN_FLIGHT).map(|_| id_of(&peer.answer()?, SENTENCE)).collect::<Result<Vec<_>>>()?;
        ids.sort_unstable();
        ensure!(ids.into_iter().eq(peer.last_id + 1 - IN_FLIGHT..=peer.last_id), "a reply is lost");
        if [10, 100, 1000].contains(&batch) {
            sizes.push(format!("{:.1} MiB after {}", peer.mebibytes("VmRSS")?, peer.last_id));
        }
    }
    println!(
        "{IN_FLIGHT} in flight, none lost or swapped: {}; peak {:.1} MiB",
        sizes.join(", "),
        peer.mebibytes("VmHWM")?
    );
    shell::run(in_scratch(ours, home).args(["guard", "log"]).stdout(Stdio::null()))
}

/// Times reading a file of 1 MB, so that only the result is large. Its text is made of real manuals.
fn large_result(ours: &str, relay: &str, home: &Path) -> Result<()> {
    const TURNS: usize = 12;
    let manuals = super::screening::sample(&peers::folder().join("node_modules"), "md").concat();
    let (file, script) = (home.join("manuals.md"), peers::official("filesystem"));
    std::fs::write(&file, &manuals[..manuals.floor_char_boundary(LARGE_BYTES)])?;
    let server = ["node", script.to_str().unwrap_or_default(), "."];
    let guard = [ours, "guard", "--name=files", "--lockfile=files.lock", "--"];
    shell::run(
        in_scratch(ours, home)
            .args(["pin", "--name=files", guard[3], "--no-sandbox", "--"])
            .args(server)
            .stdout(Stdio::null()),
    )?;
    let mut peers = [
        Peer::start(&[&[relay], &server[..]].concat(), home)?,
        Peer::start(&[&guard[..], &server].concat(), home)?,
    ];
    let mut times = [(); 2].map(|()| Vec::new());
    for _ in 0..TURNS {
        for (peer, times) in peers.iter_mut().zip(&mut times) {
            let (request, started) = (peer.call("read_text_file", &json!({"path": file})), Instant::now());
            peer.send(&request)?;
            ensure!(peer.answer()?.len() > LARGE_BYTES, "the file was not read");
            times.push(started.elapsed());
        }
    }
    let [relayed, guarded] = times.map(|mut times| *times.select_nth_unstable(TURNS / 2).1);
    println!(
        "a result of 1 MB of manuals, p50: relay {relayed:.1?}, guard {guarded:.1?}: {:.2} times the relay",
        guarded.div_duration_f64(relayed)
    );
    Ok(())
}
