//! `probe init` writes a plan from a server's live catalog, and can record in it what each actor is able to do.

use std::path::PathBuf;

use anyhow::{Result, anyhow, bail, ensure};
use mcpwarrant_clients::Host;
use mcpwarrant_document::store::Access;
use mcpwarrant_document::text::counted;
use mcpwarrant_model::report::{Entry, Outcome};
use mcpwarrant_model::{Class, GapKind, Part};
use mcpwarrant_probe::plan::{self, Actor, Proposal};
use mcpwarrant_sandbox::HostPattern;

use super::options::Accounts;
use super::runner::{self, ProbeJob};
use super::{ProbeOptions, actors};
use crate::credentials::Credentials;
use crate::files::{self, read_named};
use crate::flags::selection::ServerFlags;
use crate::selection::{DEFAULT_ACTOR, Selection};
use crate::target::Target;
use crate::{output, processes};

#[derive(clap::Args)]
#[command(mut_args = super::for_probe)]
pub(crate) struct Arguments {
    /// The file to write
    #[arg(long, value_name = "FILE", default_value = "mcpwarrant-plan.toml")]
    plan: PathBuf,

    /// Record what each actor can see and call now as the plan's rules; this updates an existing plan
    #[arg(long)]
    record: bool,

    /// Confirm that you may test this host; --record needs it for every host except loopback
    #[arg(long, value_name = "HOST", value_delimiter = ',')]
    authorized: Vec<HostPattern>,

    #[command(flatten)]
    accounts: Accounts,

    #[command(flatten)]
    selection: ServerFlags,
}

pub(crate) fn run(arguments: Arguments, host: &Host) -> Result<Outcome> {
    let Arguments { plan: path, record, authorized, accounts, selection } = arguments;
    let (selection, path) = (&selection.into(), &path);
    let options = &ProbeOptions { authorized, accounts, ..ProbeOptions::default() };
    let (whole, shown, mut said) = (host.absolute(path), path.display(), Vec::new());
    let marked = options.accounts.safe_tools.len();
    let mut text = if whole.symlink_metadata().is_ok() {
        ensure!(
            record,
            "{shown} already exists: pass --record to fill in its rules, or --plan for another file"
        );
        let has_flags = options.accounts.other_user().is_some() || marked > 0;
        ensure!(!has_flags, "{shown} already exists, so name the actors and safe tools in that file");
        read_named(path, host)?
    } else {
        let tools = proposals(selection, &options.accounts, host)?;
        let proposed = tools.iter().filter(|tool| tool.is_read && !tool.is_safe).count();
        let all = counted(tools.len(), "tool");
        said.push(format!("wrote {shown}: of {all}, {marked} marked safe and {proposed} proposed"));
        plan::draft(&users(selection, &options.accounts, host)?, &tools)
    };
    let plan = actors::parse(&text, path, options, host)?;
    if record {
        let mut standings = Vec::new();
        let report = runner::run(ProbeJob::Record(plan), selection, options, host, |results| {
            standings = std::mem::take(&mut results.standings)
        })?;
        let mut failures =
            report.gaps.iter().filter(|gap| gap.kind == GapKind::Failed).map(|gap| gap.reason.to_string());
        if standings.is_empty() {
            let why = failures.next().unwrap_or("it has no actor".to_owned());
            bail!("nothing was recorded in {shown}: {why}");
        }
        text = plan::record(&text, &standings)
            .ok_or_else(|| anyhow!("{shown}: to be recorded, each actor needs an `[[actor]]` table"))?;
        actors::parse(&text, path, options, host)?;
        let rules: usize =
            standings.iter().flat_map(|standing| &standing.rules).map(|(_, names)| names.len()).sum();
        said.push(format!(
            "recorded {} for {} in {shown}. Check them: they describe what the server allows now, which may be wrong",
            counted(rules, "rule"),
            counted(standings.len(), "actor")
        ));
        said.extend(failures);
    }
    files::save(&whole, text.as_bytes(), Access::AsBefore, host)?;
    let first = if record { "" } else { "set `safe = true` for the tools that may be called, and " };
    said.push(format!("next: {first}run `mcpwarrant probe` with --plan {shown}"));
    output::print_lines(said.iter().map(|line| output::clean(line)))
}

fn proposals(selection: &Selection, accounts: &Accounts, host: &Host) -> Result<Vec<Proposal>> {
    let (inspection, report) = crate::commands::inspect::inspect(selection, host)?;
    let failure = report.gaps.iter().find(|gap| inspection.is_none() || gap.kind == GapKind::Failed);
    let (Some(inspection), None) = (inspection, failure) else {
        bail!("no plan was written: {}", failure.map_or("its tools were not listed", |gap| &gap.reason));
    };
    let proposal = |entry: &Entry| {
        let class = entry.profile.as_ref()?.0;
        Some(Proposal {
            name: entry.name.to_string(),
            class: class.name(),
            is_read: matches!(class, Class::ScopedRead | Class::BroadRead),
            is_safe: accounts.safe_tools.iter().any(|name| **name == *entry.name),
            arguments: entry.arguments.iter().map(ToString::to_string).collect(),
        })
    };
    let tools =
        inspection.lists.iter().filter(|(part, _)| *part == Part::Tool).flat_map(|(_, entries)| entries);
    let mut all: Vec<_> = tools.filter_map(proposal).collect();
    let mut names = std::collections::HashSet::new();
    all.retain(|tool| names.insert(tool.name.clone()));
    match accounts.safe_tools.iter().find(|name| !names.contains(*name)) {
        Some(unknown) => Err(anyhow!("--safe-tool names `{unknown}`, and the server lists no such tool")),
        None => Ok(all),
    }
}

/// Returns the actors for a new plan: the users that the flags name, or the user whose login was used.
fn users(selection: &Selection, accounts: &Accounts, host: &Host) -> Result<Vec<Actor>> {
    let stored = processes::wait_for(Credentials::open(host, false))?.map_err(|gap| anyhow!(gap.reason))?;
    let is_logged_in = matches!(&selection.targets[..], [Target::Url(url)] if url.parse().is_ok_and(|url| stored.position(&url, DEFAULT_ACTOR).is_some()));
    let uses_default = is_logged_in && selection.token_variable.is_none();
    let login = selection.actor.clone().or(uses_default.then(|| DEFAULT_ACTOR.to_owned()));
    let other = accounts.other_user();
    let name = actors::first_name(selection, other.as_ref().unwrap_or(&Actor::named("", None, None)));
    let is_named = login.is_some() || selection.token_variable.is_some() || other.is_some();
    let first = is_named.then(|| Actor::named(name, login, selection.token_variable.clone()));
    Ok(first.into_iter().chain(other).collect())
}
