//! Limits how long a call to the keychain may take.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use crate::Error;

/// macOS may ask the user to allow the access, so it gets the time to type a password.
const LIMIT: Duration = Duration::from_secs(if cfg!(target_os = "macos") { 20 } else { 5 });

/// When a call last ran out of time.
static LAST_TIMEOUT: Mutex<Option<Instant>> = Mutex::new(None);

/// Runs `work` on a thread of its own, and stops waiting for it at the limit.
///
/// The calls that directly follow a timeout fail at once, so that a run with many secrets waits only once.
pub(crate) fn run<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Error> + Send + 'static,
) -> Result<T, Error> {
    let last_timeout = || LAST_TIMEOUT.lock().unwrap_or_else(PoisonError::into_inner);
    let timed_out = Error::TimedOut(LIMIT.as_secs());
    if last_timeout().is_some_and(|time| time.elapsed() < LIMIT) {
        return Err(timed_out);
    }
    let (sender, receiver) = mpsc::channel();
    std::thread::Builder::new()
        .spawn(move || drop(sender.send(work())))
        .map_err(|error| Error::Failed(error.to_string()))?;
    match receiver.recv_timeout(LIMIT) {
        Ok(outcome) => outcome,
        Err(RecvTimeoutError::Disconnected) => Err(Error::Failed("the call ended with no answer".to_owned())),
        Err(RecvTimeoutError::Timeout) => {
            *last_timeout() = Some(Instant::now());
            Err(timed_out)
        }
    }
}
