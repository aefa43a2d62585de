//! Asks questions and shows progress on stderr, when a person is at the terminal.

use std::io::{self, IsTerminal, Write};
use std::sync::Mutex;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use mcpwarrant_document::text::listed;
use mcpwarrant_model::SafeText;

pub(crate) fn can_ask() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

/// Shows `lines`, asks `question`, and returns whether the user answered yes.
pub(crate) fn confirm(lines: &[SafeText], question: &str) -> bool {
    ask(lines, &format!("{question} [y/N]")).is_ok_and(|answer| matches!(&*answer, "y" | "yes"))
}

/// Shows `lines`, asks `question`, and returns the answer in lower case.
pub(crate) fn ask(lines: &[SafeText], question: &str) -> io::Result<String> {
    let (mut stderr, mut answer) = (io::stderr().lock(), String::new());
    lines.iter().try_for_each(|line| writeln!(stderr, "{line}"))?;
    write!(stderr, "{question} ")?;
    io::stdin().read_line(&mut answer)?;
    writeln!(stderr).map(|()| answer.trim().to_lowercase())
}

/// Writes one line to stderr. The caller must have masked it.
pub(crate) fn tell(line: &str) {
    let _ = writeln!(io::stderr(), "{line}");
}

/// Returns a line that the user has typed, if there is one. It never blocks, since a read cannot be cancelled.
pub(crate) fn typed_line() -> Option<String> {
    (can_ask() && has_input()).then(|| io::stdin().lines().next()?.ok()).flatten()
}

#[cfg(unix)]
fn has_input() -> bool {
    use rustix::event::{PollFd, PollFlags, Timespec, poll};
    poll(&mut [PollFd::new(&io::stdin(), PollFlags::IN)], Some(&Timespec::default()))
        .is_ok_and(|ready| ready > 0)
}

#[cfg(not(unix))]
fn has_input() -> bool {
    false
}

/// Shows which servers are still being listed. An empty list removes the spinner.
pub(crate) fn waiting_for(servers: &[&SafeText]) {
    let names: Vec<&str> = servers.iter().map(|name| &***name).collect();
    working_on((!names.is_empty()).then(|| format!("listing {}", listed(&names, 4))).as_deref());
}

/// Shows the current step of a long job beside a spinner. `None` removes the spinner.
pub(crate) fn working_on(step: Option<&str>) {
    static SPINNER: Mutex<Option<ProgressBar>> = Mutex::new(None);
    let Some(mut spinner) = SPINNER.lock().ok().filter(|_| io::stderr().is_terminal()) else { return };
    match step {
        Some(step) => spinner.get_or_insert_with(start_spinner).set_message(step.to_owned()),
        None => spinner.take().iter().for_each(ProgressBar::finish_and_clear),
    }
}

fn start_spinner() -> ProgressBar {
    let style = ProgressStyle::with_template("{spinner} {elapsed} {wide_msg}");
    let spinner =
        ProgressBar::new_spinner().with_style(style.unwrap_or_else(|_| ProgressStyle::default_spinner()));
    spinner.enable_steady_tick(Duration::from_millis(100));
    spinner
}
