//! Time and peak memory of whole processes.

use std::fmt;
use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use crate::shell::in_scratch;

const ROUNDS: usize = 11;

pub struct Run<'a> {
    pub program: &'a Path,
    pub arguments: &'a [&'a str],
    /// Words in its output that show that it did the work.
    pub prints: &'a str,
}

#[derive(Clone, Copy)]
pub struct Cost {
    pub time: Duration,
    pub mebibytes: f64,
}

impl fmt::Display for Cost {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{:.1?}, {:.0} MiB", self.time, self.mebibytes)
    }
}

/// The median time of each. The programs take turns, so that a busy moment hits them alike.
pub fn costs<const N: usize>(runs: [Run<'_>; N], home: &Path) -> Result<[Cost; N]> {
    costs_in(ROUNDS, runs, home)
}

/// Does the same in fewer `rounds`, for a program that takes minutes.
pub fn costs_in<const N: usize>(rounds: usize, runs: [Run<'_>; N], home: &Path) -> Result<[Cost; N]> {
    let mut costs = [Cost { time: Duration::ZERO, mebibytes: 0.0 }; N];
    let mut times = [(); N].map(|()| Vec::new());
    for (run, cost) in runs.iter().zip(&mut costs) {
        cost.mebibytes = peak_memory(run, home)?;
    }
    for _ in 0..rounds {
        for (run, times) in runs.iter().zip(&mut times) {
            let mut command = in_scratch(run.program, home);
            let started = Instant::now();
            command.args(run.arguments).stdout(Stdio::null()).stderr(Stdio::null()).status()?;
            times.push(started.elapsed());
        }
    }
    for (times, cost) in times.iter_mut().zip(&mut costs) {
        times.sort();
        cost.time = times[rounds / 2];
    }
    Ok(costs)
}

fn peak_memory(run: &Run<'_>, home: &Path) -> Result<f64> {
    let mut command = in_scratch("time", home);
    command.args(["--format", "%M"]).arg(run.program).args(run.arguments);
    let output = command.output().context("cannot start GNU time")?;
    let [printed, errors] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    ensure!(printed.contains(run.prints), "{command:?} did not print `{}`: {errors}", run.prints);
    Ok(errors.lines().last().unwrap_or_default().parse::<f64>()? / 1024.0)
}
