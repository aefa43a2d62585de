//! `probe init`: writes a plan from a live catalog, and records in it what each actor can do.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use mcpwarrant_clients::Host;
use mcpwarrant_document::store::Access;
use mcpwarrant_document::text::counted;
use mcpwarrant_model::report::{Entry, Outcome};
use mcpwarrant_model::{Class, GapKind, Part, Redactor, SafeText};
use mcpwarrant_probe::plan::{self, Actor, Proposal};
use mcpwarrant_sandbox::HostPattern;

use super::runner::{self, ProbeJob};
use super::{ProbeOptions, actors};
use crate::credentials::Credentials;
use crate::error::Error;
use crate::output::{self, Colour};
use crate::processes;
use crate::selection::{Selection, USUAL_ACTOR};
use crate::target::Target;
use crate::terminal::Terminal;

#[derive(clap::Args)]
#[command(mut_args = super::for_probe)]
pub(crate) struct Arguments {
    /// The file to write
    #[arg(long, value_name = "FILE", default_value = "mcpwarrant-plan.toml")]
    plan: PathBuf,

    /// Also record what each actor sees and may call today; in a plan that exists, that updates its rules
    #[arg(long)]
    record: bool,

    /// You may test this host; --record needs it for each but loopback
    #[arg(long, value_name = "HOST", value_delimiter = ',')]
    authorized: Vec<HostPattern>,

    #[command(flatten)]
    accounts: super::Accounts,

    #[command(flatten)]
    selection: crate::flags::selection::Arguments,
}

pub(crate) fn run(arguments: Arguments) -> Result<Outcome> {
    let host = Host::current().context("cannot find the working directory")?;
    let Arguments { plan, record, authorized, accounts, selection } = arguments;
    let options = ProbeOptions { authorized, ..accounts.into() };
    let lines = init(&plan, record, &selection.into(), &options, &host, &Terminal::default())?;
    output::write(None, Colour::Unused, |out| lines.iter().try_for_each(|line| writeln!(out, "{line}")))?;
    Ok(Outcome::Passed)
}

/// Returns what to tell the user.
fn init(
    path: &Path,
    records: bool,
    selection: &Selection,
    options: &ProbeOptions,
    host: &Host,
    terminal: &Terminal,
) -> Result<Vec<SafeText>, Error> {
    let (whole, shown, mut said) = (host.absolute(path), path.display(), Vec::new());
    let mut text = match whole.symlink_metadata().is_ok() {
        true if !records => {
            return Err(Error::usage(&format!(
                "{shown} is there already: --record fills in its rules, and --plan names another file"
            )));
        }
        true if options.other_user().is_some() || !options.safe_tools.is_empty() => {
            return Err(Error::usage(&format!(
                "{shown} is there already, so name its actors and mark its tools there"
            )));
        }
        true => actors::read(path, host)?,
        false => {
            let tools = proposals(selection, options, host, terminal)?;
            let (marked, proposed) =
                (options.safe_tools.len(), tools.iter().filter(|tool| tool.is_read && !tool.is_safe).count());
            said.push(format!(
                "wrote {shown}: of {}, {marked} marked safe and {proposed} proposed",
                counted(tools.len(), "tool")
            ));
            plan::draft(&users(selection, options, host)?, &tools)
        }
    };
    let plan = actors::parse(&text, path, options, host)?;
    if records {
        let mut standings = Vec::new();
        let job = ProbeJob { is_replay: false, wanted: Vec::new(), recorded: Some(plan) };
        let report = runner::run(job, selection, options, host, terminal, |results| {
            standings = std::mem::take(&mut results.standings)
        })?;
        let mut failures =
            report.gaps.iter().filter(|gap| gap.kind == GapKind::Failed).map(|gap| gap.reason.to_string());
        if standings.is_empty() {
            let why = failures.next().unwrap_or("it has no actor".to_owned());
            return Err(Error::usage(&format!("nothing was recorded in {shown}: {why}")));
        }
        text = plan::record(&text, &standings).ok_or_else(|| {
            Error::usage(&format!("{shown}: to be recorded, each actor needs an `[[actor]]` table"))
        })?;
        actors::parse(&text, path, options, host)?;
        let rules: usize =
            standings.iter().flat_map(|standing| &standing.rules).map(|(_, names)| names.len()).sum();
        said.push(format!(
            "recorded {} for {} in {shown}. They say what holds today, right or wrong: read them",
            counted(rules, "rule"),
            counted(standings.len(), "actor")
        ));
        said.extend(failures);
    }
    crate::files::save(&whole, text.as_bytes(), Access::AsBefore, host)?;
    let first = if records { "" } else { "set `safe = true` for the tools that may be called, and " };
    said.push(format!("next: {first}run `mcpwarrant probe` with --plan {shown}"));
    Ok(said.iter().map(|line| Redactor::new(&[]).clean(line)).collect())
}

fn proposals(
    selection: &Selection,
    options: &ProbeOptions,
    host: &Host,
    terminal: &Terminal,
) -> Result<Vec<Proposal>, Error> {
    let (inspection, report) = crate::commands::inspect::inspect(selection, host, terminal)?;
    let failure = report.gaps.iter().find(|gap| inspection.is_none() || gap.kind == GapKind::Failed);
    let (Some(inspection), None) = (inspection, failure) else {
        return Err(Error::usage(&format!(
            "no plan was written: {}",
            failure.map_or("its tools were not listed", |gap| &gap.reason)
        )));
    };
    let proposal = |entry: &Entry| {
        let class = entry.profile.as_ref()?.0;
        Some(Proposal {
            name: entry.name.to_string(),
            class: class.name(),
            is_read: matches!(class, Class::ScopedRead | Class::BroadRead),
            is_safe: options.safe_tools.iter().any(|name| **name == *entry.name),
            arguments: entry.arguments.iter().map(ToString::to_string).collect(),
        })
    };
    let tools =
        inspection.lists.iter().filter(|(part, _)| *part == Part::Tool).flat_map(|(_, entries)| entries);
    let mut all: Vec<_> = tools.filter_map(proposal).collect();
    let mut names = std::collections::HashSet::new();
    all.retain(|tool| names.insert(tool.name.clone()));
    match options.safe_tools.iter().find(|name| !names.contains(*name)) {
        Some(unknown) => {
            Err(Error::usage(&format!("--safe-tool names `{unknown}`, and the server lists no such tool")))
        }
        None => Ok(all),
    }
}

/// Those that the flags name, or whose login was used.
fn users(selection: &Selection, options: &ProbeOptions, host: &Host) -> Result<Vec<Actor>, Error> {
    let stored =
        processes::wait_for(Credentials::open(host, false))?.map_err(|gap| Error::usage(&gap.reason))?;
    let is_logged_in = matches!(&selection.targets[..], [Target::Url(url)] if url.parse().is_ok_and(|url| stored.position(&url, USUAL_ACTOR).is_some()));
    let login = selection
        .actor
        .clone()
        .or((is_logged_in && selection.token_variable.is_none()).then(|| USUAL_ACTOR.to_owned()));
    let other = options.other_user();
    let name = actors::first_name(selection, other.as_ref().unwrap_or(&Actor::named("", None, None)));
    let is_named = login.is_some() || selection.token_variable.is_some() || other.is_some();
    let first = is_named.then(|| Actor::named(name, login, selection.token_variable.clone()));
    Ok(first.into_iter().chain(other).collect())
}
