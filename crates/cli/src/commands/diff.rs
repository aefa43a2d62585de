//! `diff` shows how servers and extensions have changed since they were pinned.

use anyhow::{Result, bail};
use mcpwarrant_clients::Host;
use mcpwarrant_model::report::{CommandResult, Outcome};
use mcpwarrant_model::{Cause, Family, Gap, RuleId, ServerId, Threshold};
use mcpwarrant_policy::{ExtensionPin, Pin, secrets_worth_hiding};

use super::lockfile;
use crate::facts::{Facts, pins};
use crate::flags::reporting::{self, ReportFlags};
use crate::flags::selection::LockfileFlags;
use crate::judge::{MustBePinned, judge};
use crate::publish::{self, FailOn};
use crate::records::LoadedLockfile;
use crate::selection::{Choice, Owner, Selection};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Exit with 1 only if a change is at least this severe [default: any change]
    #[arg(long, value_name = "SEVERITY", value_parser = reporting::threshold(), ignore_case = true)]
    fail_on: Option<Threshold>,

    #[command(flatten)]
    reporting: ReportFlags,

    #[command(flatten)]
    selection: LockfileFlags,
}

pub(crate) fn run(arguments: Arguments, host: &Host) -> Result<Outcome> {
    let selection = Selection { extensions: true, ..arguments.selection.into() };
    let facts = Facts::read(&selection, host)?;
    lockfile::check_owner(&facts, matches!(selection.lockfile, Choice::Named(_)))?;
    let Some(lock) = facts.records.lockfiles().next() else {
        let flag = if selection.owner == Some(Owner::User) { " --user" } else { "" };
        bail!(
            "there is no lockfile to compare with: run `mcpwarrant pin{flag}` first, or name one with --lockfile"
        );
    };
    let gaps = [removed_servers(&facts, lock), pins_without_values(&facts), unread_extensions(&facts, lock)]
        .concat();
    let (facts, _) = lockfile::list_all(facts.with_gaps(gaps))?;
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

fn removed_servers(facts: &Facts<'_>, lock: &LoadedLockfile) -> Vec<Gap> {
    let is_gone = lockfile::is_removed(facts, lock);
    let has_moved = |pin: &Pin| facts.setup.servers.iter().any(|server| server.name == pin.name);
    let gone = lock.content.pins().iter().filter(|pin| is_gone(pin) && !has_moved(pin));
    let reason = |name| format!("`{name}` is pinned, but its config no longer has it; `pin` removes it");
    gone.map(|pin| Gap::skipped(Cause::NoLongerConfigured, reason(&pin.name))).collect()
}

fn unread_extensions(facts: &Facts<'_>, lock: &LoadedLockfile) -> Vec<Gap> {
    let gap_of = |(pin, is_gone): (&ExtensionPin, bool)| {
        let gap = match is_gone {
            true => {
                Gap::skipped(Cause::NoLongerConfigured, "it is pinned, but no longer there; `pin` removes it")
            }
            false => Gap::skipped(
                Cause::NotRead,
                "it is pinned, but no client loads it here; name it as a target to compare it",
            ),
        };
        gap.in_file(lock.path_of(&pin.file, facts.host))
    };
    // The loss of a hook or a setting is drift.
    let is_drift = |pin: &ExtensionPin| {
        let path = lock.path_of(&pin.file, facts.host);
        facts.setup.extensions.iter().any(|one| one.main.path == path)
    };
    facts.unread_extensions(lock).into_iter().filter(|(pin, _)| !is_drift(pin)).map(gap_of).collect()
}

fn pins_without_values(facts: &Facts<'_>) -> Vec<Gap> {
    let redactor = secrets_worth_hiding(&facts.setup.secrets);
    let reason =
        "its pin has no values of variables or headers, so a change to one is not seen; `pin` adds them";
    let gap_of = |(id, _): (ServerId, _)| {
        let (now, pin) = facts.pin_of(id, &[], &redactor)?;
        now.has_values_unknown_to(pin?).then(|| Gap::skipped(Cause::NotRead, reason).of(id))
    };
    facts.setup.servers().filter_map(gap_of).collect()
}
