//! `diff` shows how servers have changed since they were pinned.

use anyhow::{Context, Result, bail};
use mcpwarrant_clients::Host;
use mcpwarrant_model::report::{CommandResult, Outcome};
use mcpwarrant_model::{Cause, Family, Gap, RuleId, ServerId, Threshold};
use mcpwarrant_policy::secrets_worth_hiding;

use super::lockfile;
use crate::facts::{Facts, pins};
use crate::flags::reporting;
use crate::flags::selection::Locked;
use crate::judge::{MustBePinned, judge};
use crate::publish::{self, FailOn};
use crate::selection::{Choice, Owner, Selection};
use crate::terminal::Terminal;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Exit with 1 only if a change is at least this severe [default: any change]
    #[arg(long, value_name = "SEVERITY", value_parser = reporting::threshold(), ignore_case = true)]
    fail_on: Option<Threshold>,

    #[command(flatten)]
    reporting: reporting::Arguments,

    #[command(flatten)]
    selection: Locked,
}

pub(crate) fn run(arguments: Arguments) -> Result<Outcome> {
    let host = Host::current().context("cannot find the working directory")?;
    let selection = Selection::from(arguments.selection);
    let facts = Facts::read(&selection, &[], &host)?;
    lockfile::check_owner(&facts, matches!(selection.lockfile, Choice::Named(_)))?;
    let Some(lock) = facts.records.lockfiles().next() else {
        let flag = if selection.owner == Some(Owner::User) { " --user" } else { "" };
        bail!(
            "there is no lockfile to compare with: run `mcpwarrant pin{flag}` first, or name one with --lockfile"
        );
    };
    let is_gone = lockfile::departed(&facts, lock);
    let gone = lock
        .content
        .pins()
        .iter()
        .filter(|pin| is_gone(pin) && facts.setup.servers.iter().all(|moved| moved.name != pin.name));
    let gone: Vec<_> = gone
        .map(|pin| {
            Gap::skipped(
                Cause::NoLongerConfigured,
                format!("`{}` is pinned, but its config no longer has it; `pin` removes it", pin.name),
            )
        })
        .collect();
    drop(is_gone);
    let redactor = secrets_worth_hiding(&facts.setup.secrets);
    let lacks_values = |(id, _): (ServerId, _)| {
        let (now, pin) = facts.pin_of(id, &[], &redactor)?;
        let reason =
            "its pin has no values of variables or headers, so a change to one is not seen; `pin` adds them";
        now.has_values_unknown_to(pin?).then(|| Gap::skipped(Cause::NotRead, reason).of(id))
    };
    let without_values: Vec<_> = facts.setup.servers().filter_map(lacks_values).collect();
    let (facts, _) =
        lockfile::list_all(facts.with_gaps([gone, without_values].concat()), &Terminal::default())?;
    let facts = pins::add(facts, false);

    let mut judged = judge(&facts, Some(MustBePinned::All));
    judged.findings.retain(|finding| {
        finding.rule.family == Family::RUG_PULLS
            || finding.rule.id == RuleId::DENIED_SERVER
            || finding.is_theft()
    });
    let fail_on = FailOn::exactly(arguments.fail_on.unwrap_or(Threshold::Info));
    arguments.reporting.write(&publish::report(&facts, &judged, fail_on, |_| CommandResult::Diff))
}
