//! Asks git about a repository that may be a stranger's, without letting the repository run any command.

use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use crate::processes;

/// Git would wait for ever if one of the repository's own files were a pipe.
const TIMEOUT: Duration = Duration::from_secs(30);

/// Runs git with `input` on its stdin and returns its stdout.
///
/// A repository's config can name a command as its file system monitor or as the way to fetch, so both are
/// switched off. Only use subcommands that run no filter and no hook, such as `ls-files` and `cat-file`.
pub(crate) fn run(repository: &Path, arguments: &[&str], input: &str) -> Result<Vec<u8>> {
    let mut command = Command::new("git");
    command
        .args(["-c", "protocol.allow=never", "-c", "core.fsmonitor=", "-C"])
        .arg(repository)
        .args(arguments);
    command.env("GIT_NO_LAZY_FETCH", "1").env("GIT_ALLOW_PROTOCOL", "");
    // Inside a git hook, these point at the repository that runs the hook.
    command.env_remove("GIT_DIR").env_remove("GIT_WORK_TREE").env_remove("GIT_INDEX_FILE");
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
    let output = processes::runtime()?.block_on(async {
        let mut child = command.spawn().context("cannot start git")?;
        if let Some(mut stdin) = child.stdin.take() {
            // If git has already given up, its own message says why.
            let _ = stdin.write_all(input.as_bytes()).await;
        }
        let output = tokio::time::timeout(TIMEOUT, child.wait_with_output()).await;
        anyhow::Ok(output.context("git did not answer")??)
    })?;
    let errors = String::from_utf8_lossy(&output.stderr);
    ensure!(
        output.status.success(),
        "{}",
        errors.lines().next().unwrap_or_default().trim_start_matches("fatal: ")
    );
    Ok(output.stdout)
}
