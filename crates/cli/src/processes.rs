//! Runs asynchronous work until it ends or the user presses Ctrl-C.

use anyhow::{Context, Result};
use mcpwarrant_wire::Orphans;

/// The exit code that a shell reports for a process that Ctrl-C ended.
pub(crate) const INTERRUPTED_EXIT_CODE: u8 = 130;

#[derive(Debug, thiserror::Error)]
#[error("interrupted")]
pub(crate) struct Interrupted;

pub(crate) fn runtime() -> Result<tokio::runtime::Runtime> {
    tokio::runtime::Builder::new_current_thread().enable_all().build().context("cannot set up networking")
}

/// Runs `work`, and then ends every process that it started, even after Ctrl-C.
pub(crate) fn supervise<T>(work: impl Future<Output = T>) -> Result<T> {
    run(work, Some(Orphans::adopt()))
}

/// Runs `work` that starts no server. Anything that it leaves running, such as a browser, is left alone.
pub(crate) fn wait_for<T>(work: impl Future<Output = T>) -> Result<T> {
    run(work, None)
}

fn run<T>(work: impl Future<Output = T>, orphans: Option<Orphans>) -> Result<T> {
    let runtime = runtime()?;
    let outcome = runtime.block_on(async {
        tokio::select! {
            // The handlers must be in place before the first process starts.
            biased;
            signal = interruption() => signal.context("cannot listen for Ctrl-C").and(Err(Interrupted.into())),
            outcome = work => Ok(outcome),
        }
    });
    drop(orphans);
    // Signal handlers cannot be removed, so a thread keeps acting on them.
    std::thread::spawn(move || {
        if runtime.block_on(interruption()).is_ok() {
            std::process::exit(INTERRUPTED_EXIT_CODE.into());
        }
    });
    outcome
}

#[cfg(unix)]
async fn interruption() -> std::io::Result<()> {
    use tokio::signal::unix::{SignalKind, signal};
    let kinds = [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup(), SignalKind::quit()];
    let mut signals = kinds.into_iter().map(signal).collect::<Result<Vec<_>, _>>()?;
    futures_util::future::select_all(signals.iter_mut().map(|signal| Box::pin(signal.recv()))).await;
    Ok(())
}

#[cfg(not(unix))]
async fn interruption() -> std::io::Result<()> {
    tokio::signal::ctrl_c().await
}
