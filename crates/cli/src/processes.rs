//! Runs work that starts processes, so that none outlives it, not even after Ctrl-C.

use mcpwarrant_wire::Orphans;

use crate::error::Error;

pub(crate) fn supervise<T>(work: impl Future<Output = T>) -> Result<T, Error> {
    run(work, Some(Orphans::adopt()))
}

/// The same for work that starts no server. What it leaves running, such as a browser, is the user's.
pub(crate) fn wait_for<T>(work: impl Future<Output = T>) -> Result<T, Error> {
    run(work, None)
}

fn run<T>(work: impl Future<Output = T>, orphans: Option<Orphans>) -> Result<T, Error> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(async {
        tokio::select! {
            // The handlers must be in place before the first process starts.
            biased;
            signal = interruption() => Err(signal.map_or_else(Error::Runtime, |()| Error::Interrupted)),
            outcome = work => Ok(outcome),
        }
    });
    drop(orphans);
    // Signal handlers cannot be taken back, so something has to go on acting on them.
    std::thread::spawn(move || {
        if runtime.block_on(interruption()).is_ok() {
            std::process::exit(crate::error::INTERRUPTED.into());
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
