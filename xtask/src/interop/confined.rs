//! Real servers give the same results in the sandbox that `guard install` proposes as they do on their own.

use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use crate::peers;
use crate::shell;

fn script(name: &str) -> PathBuf {
    peers::folder().join("confined").join(name)
}

fn work_folder() -> PathBuf {
    shell::target().join("confined")
}

pub(super) fn install() -> Result<()> {
    shell::run(Command::new("node").arg(script("prepare.js")).arg(work_folder()))
}

/// The script gives each server a scratch home folder and an empty environment.
pub(super) fn check() -> Result<()> {
    shell::run(Command::new("node").arg(script("main.js")).arg(shell::binary()).arg(work_folder()))
}
