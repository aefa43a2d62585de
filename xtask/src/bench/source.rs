//! Holds a review of code against a bare parse of the same files, and against a tenth of them.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use super::measure::{Run, costs};
use crate::interop::with_registries;
use crate::shell;

const RELEASES: [&str; 3] =
    ["pypi:mcp-atlassian==0.23.1", "npm:mcp-server-kubernetes@4.1.7", "npm:@zereight/mcp-gitlab@2.1.64"];

fn home_of(index: usize) -> PathBuf {
    shell::target().join(format!("peers/release-{index}"))
}

pub(super) fn fetch() -> Result<()> {
    for (index, release) in RELEASES.into_iter().enumerate() {
        fs::create_dir_all(home_of(index))?;
        with_registries(&home_of(index)).args(["scan", "--source", release]).output()?;
    }
    Ok(())
}

pub(super) fn run(home: &Path) -> Result<()> {
    let (program, floor) = (&shell::binary(), &shell::built("floor"));
    for (index, release) in RELEASES.into_iter().enumerate() {
        let mut folders =
            walkdir::WalkDir::new(home_of(index).join(".cache/mcpwarrant/sources")).min_depth(2).into_iter();
        let unpacked = folders.next().with_context(|| format!("{release} was not fetched"))??;
        let [one, ten] = [1, 10].map(|copies| format!("code-{index}-{copies}"));
        for folder in (0..10).map(|copy| format!("{ten}/{copy}")).chain([one.clone()]) {
            fs::create_dir_all(home.join(&folder))?;
            shell::run(Command::new("cp").arg("-rT").arg(unpacked.path()).arg(home.join(folder)))?;
        }
        let runs = [
            Run { program, arguments: &["scan", "--all-files", "--source", &one], prints: "handler" },
            Run { program, arguments: &["scan", "--all-files", "--source", &ten], prints: "handler" },
            Run { program: floor, arguments: &[&one], prints: "" },
        ];
        let [one, ten, parse] = costs(runs, home)?;
        let (ratio, growth) = (one.time.div_duration_f64(parse.time), ten.time.div_duration_f64(one.time));
        println!(
            "{release}: {one}: {ratio:.1} times a bare parse; ten copies take {growth:.1} times as long"
        );
    }
    Ok(())
}
