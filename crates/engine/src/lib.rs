//! Runs the stages of each job: collect, judge, publish. Nothing here prints.
//!
//! This crate is internal to the `mcpwarrant` binary and has no stable interface.

mod advisories;
mod cloaking;
mod collect;
mod connect;
mod consent;
mod inspect;
mod publish;
mod target;

use std::path::PathBuf;
use std::time::Duration;

use mcpwarrant_model::report::Report;
use mcpwarrant_model::{SafeText, Severity};

pub use consent::Question;
pub use inspect::inspect;
pub use mcpwarrant_config::Host;
pub use mcpwarrant_rules::all as rules;
pub use target::Target;

/// The exit code that a shell gives a process that Ctrl-C ended.
pub const INTERRUPTED: u8 = 130;

/// Which servers a job is about, and how to reach them.
#[derive(Debug, Default)]
pub struct Selection {
    /// None stands for this project's, the user's and the system's configs.
    pub targets: Vec<Target>,
    /// Keeps only the servers of these names.
    pub servers: Vec<String>,
    /// Names the server of a target that has no name of its own.
    pub name: Option<String>,
    /// The variable that holds a bearer token for a URL target.
    pub token_variable: Option<String>,
    /// Variables to pass on to a command or package target.
    pub forwarded: Vec<String>,
    pub allow_empty: bool,
    pub connect: bool,
    /// Lists each live server again as other clients would.
    pub check_cloaking: bool,
    pub timeout: Duration,
    /// The servers that may run unconfined. An empty list stands for all.
    pub unconfined: Option<Vec<String>>,
    pub assume_yes: bool,
}

#[derive(Debug, Default)]
pub struct Judging {
    /// OSV files, folders and archives.
    pub advisories: Vec<PathBuf>,
    pub fail_on: Option<Severity>,
}

/// Whoever is running the job.
pub trait Operator {
    fn can_be_asked(&self) -> bool;

    fn agrees(&self, question: &Question) -> bool;

    /// Called with the servers that are still being listed, each time that one is done.
    fn waiting_for(&self, servers: &[&SafeText]);
}

/// Why a job has no result at all. Anything less is a gap in its report.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Usage(SafeText),
    #[error("interrupted")]
    Interrupted,
    #[error("cannot wait for servers: {0}")]
    Runtime(#[from] std::io::Error),
}

impl Error {
    fn usage(message: &str) -> Self {
        Self::Usage(mcpwarrant_model::Redactor::new(&[]).clean(message))
    }
}

pub fn scan(
    selection: &Selection,
    judging: &Judging,
    host: &Host,
    operator: &dyn Operator,
) -> Result<Report, Error> {
    if selection.targets.iter().any(|target| target.is_large(host)) {
        mcpwarrant_rules::prepare();
    }
    let mut setup = collect::collect(selection, host)?;
    let advisories = advisories::load(&mut setup, &judging.advisories, host);
    connect::list_servers(&mut setup, selection, selection.connect, &advisories, host, operator)?;
    let judgement = mcpwarrant_rules::check(&setup, &advisories);
    let report = publish::report(&setup, &judgement, &advisories, judging.fail_on, host);
    // Freeing a large tree takes a tenth of a scan, and nobody needs to wait for it.
    if setup.servers.iter().any(|server| server.catalog.is_some()) {
        let _ = std::thread::Builder::new().spawn(move || drop(setup));
    }
    Ok(report)
}
