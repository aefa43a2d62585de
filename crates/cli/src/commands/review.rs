use std::path::PathBuf;

use anyhow::{Context, Result};
use mcpwarrant_engine::{Choice, Host, Reviewing, Selection};
use mcpwarrant_model::report::Outcome;

use crate::selection::Code;
use crate::terminal::Terminal;

/// What a review may take in, beside its targets.
#[derive(clap::Args)]
#[group(skip)]
pub(crate) struct Evidence {
    /// Count what `probe --evidence` recorded in this file; can be repeated
    #[arg(long, value_name = "FILE")]
    probes: Vec<PathBuf>,

    #[command(flatten)]
    code: Code,

    /// Add advisories from an OSV file, folder or zip; can be repeated
    #[arg(long, value_name = "PATH")]
    advisories: Vec<PathBuf>,

    #[command(flatten)]
    judge: crate::selection::Judge,
}

impl Evidence {
    pub(crate) fn added_to(self, selection: &mut Selection) -> Reviewing {
        self.code.add_to(selection);
        selection.judge = self.judge.model();
        Reviewing { advisories: self.advisories, evidence: self.probes, rehearses: false }
    }
}

#[derive(clap::Args)]
#[command(mut_arg("verbose", |flag| flag.help("Show all five parts of each review, and not only its summary")))]
pub(crate) struct Arguments {
    #[command(flatten)]
    reporting: crate::reporting::Arguments,

    #[command(flatten)]
    evidence: Evidence,

    /// Give that model the catalog and a planted order, and note the calls that it attempts; none is executed
    #[arg(long, requires = "judge", help_heading = "A model's opinion")]
    rehearse: bool,

    /// Hold every server against this lockfile [default: the nearest mcpwarrant.lock, and your own]
    #[arg(long, value_name = "FILE")]
    lockfile: Option<PathBuf>,

    #[command(flatten)]
    selection: crate::selection::Arguments,
}

pub(crate) fn run(arguments: Arguments) -> Result<Outcome> {
    let host = Host::current().context("cannot find the working directory")?;
    let mut selection = Selection {
        lockfile: arguments.lockfile.map_or(Choice::Nearest, Choice::Named),
        ..arguments.selection.into()
    };
    let reviewing =
        Reviewing { rehearses: arguments.rehearse, ..arguments.evidence.added_to(&mut selection) };
    arguments.reporting.write(&mcpwarrant_engine::review(
        &selection,
        &reviewing,
        &host,
        &Terminal::default(),
    )?)
}
