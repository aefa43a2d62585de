//! Questions and progress, on stderr and only for a person at a terminal.

use std::cell::OnceCell;
use std::io::{self, IsTerminal, Write};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use mcpwarrant_document::text::listed;
use mcpwarrant_model::SafeText;
use mcpwarrant_model::report::Preview;
use mcpwarrant_report::text;

#[derive(Default)]
pub(crate) struct Terminal {
    spinner: OnceCell<ProgressBar>,
    fixing: Fixing,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Fixing {
    pub is_dry: bool,
    pub asks: bool,
    /// The changes go to stderr when stdout is for a program.
    pub(crate) uses_stdout: bool,
}

impl Terminal {
    pub(crate) fn fixing(fixing: Fixing) -> Self {
        Self { fixing, ..Self::default() }
    }
}

fn ask(lines: &[SafeText], question: &str) -> io::Result<bool> {
    let mut stderr = io::stderr().lock();
    lines.iter().try_for_each(|line| writeln!(stderr, "{line}"))?;
    write!(stderr, "{question} [y/N] ")?;
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    writeln!(stderr)?;
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}

/// A read that blocked could not be given up once the browser has answered.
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

impl Terminal {
    pub(crate) fn can_be_asked(&self) -> bool {
        io::stdin().is_terminal() && io::stderr().is_terminal()
    }

    pub(crate) fn agrees(&self, question: &[SafeText]) -> bool {
        ask(question, "Allow it?").unwrap_or(false)
    }

    /// Shows what `--fix` would change, and tells whether to go ahead.
    pub(crate) fn approves(&self, preview: &Preview) -> bool {
        let Fixing { is_dry, asks, uses_stdout } = self.fixing;
        let shown = match uses_stdout {
            true => text::preview(preview, &mut anstream::stdout()),
            false => text::preview(preview, &mut anstream::stderr()),
        };
        let is_asked = asks && self.can_be_asked() && !preview.hunks.is_empty();
        shown.is_ok() && !is_dry && (!is_asked || ask(&[], "Make these changes?").unwrap_or(false))
    }

    /// Called with the servers that are still being listed, each time that one is done.
    pub(crate) fn waiting_for(&self, servers: &[&SafeText]) {
        let names: Vec<&str> = servers.iter().map(|name| &***name).collect();
        self.working_on((!names.is_empty()).then(|| format!("listing {}", listed(&names, 4))).as_deref());
    }

    pub(crate) fn tell(&self, line: &SafeText) {
        let _ = writeln!(io::stderr(), "{line}");
    }

    /// Shows where to log in. The URL is all visible ASCII, and no secret.
    pub(crate) fn show_login(&self, url: &str, is_open_in_browser: bool) {
        let start = if is_open_in_browser {
            "Log in with your browser. If it shows nothing, open"
        } else {
            "To log in, open"
        };
        let can_paste = cfg!(unix) && self.can_be_asked();
        let end = if can_paste {
            "If the last page does not load, paste its address here."
        } else {
            "Waiting for the login."
        };
        let _ = writeln!(io::stderr(), "{start}:\n\n  {url}\n\n{end}");
    }

    /// A line that was typed at the terminal, if one is waiting.
    pub(crate) fn typed_line(&self) -> Option<String> {
        (self.can_be_asked() && has_input()).then(|| io::stdin().lines().next()?.ok()).flatten()
    }

    /// Called with each step of a long job, and with `None` at its end.
    pub(crate) fn working_on(&self, step: Option<&str>) {
        if !io::stderr().is_terminal() {
            return;
        }
        let spinner = self.spinner.get_or_init(|| {
            let style = ProgressStyle::with_template("{spinner} {elapsed} {wide_msg}");
            let spinner = ProgressBar::new_spinner()
                .with_style(style.unwrap_or_else(|_| ProgressStyle::default_spinner()));
            spinner.enable_steady_tick(Duration::from_millis(100));
            spinner
        });
        match step {
            Some(step) => spinner.set_message(step.to_owned()),
            None => spinner.finish_and_clear(),
        }
    }
}
