//! Questions and progress, on stderr and only for a person at a terminal.

use std::cell::OnceCell;
use std::io::{self, IsTerminal, Write};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use mcpwarrant_engine::{Operator, Question};
use mcpwarrant_model::SafeText;
use mcpwarrant_model::text::listed;

#[derive(Default)]
pub(crate) struct Terminal {
    spinner: OnceCell<ProgressBar>,
}

fn ask(question: &Question) -> io::Result<String> {
    let mut stderr = io::stderr().lock();
    question.lines.iter().try_for_each(|line| writeln!(stderr, "{line}"))?;
    write!(stderr, "Allow it? [y/N] ")?;
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    writeln!(stderr)?;
    Ok(answer)
}

impl Operator for Terminal {
    fn can_be_asked(&self) -> bool {
        io::stdin().is_terminal() && io::stderr().is_terminal()
    }

    fn agrees(&self, question: &Question) -> bool {
        ask(question).is_ok_and(|answer| matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
    }

    fn waiting_for(&self, servers: &[&SafeText]) {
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
        let names: Vec<&str> = servers.iter().map(|name| &***name).collect();
        if names.is_empty() {
            spinner.finish_and_clear();
        } else {
            spinner.set_message(format!("listing {}", listed(&names, 4)));
        }
    }
}
