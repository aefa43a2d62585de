//! `pin` records the reviewed state of each server and extension in the lockfile.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use mcpwarrant_clients::Host;
use mcpwarrant_document::text::counted;
use mcpwarrant_model::report::{self, CommandResult, Outcome, PinResult};
use mcpwarrant_model::{
    Connection, ExtensionKind, Family, Finding, Part, RuleId, Server, ServerId, Severity, Threshold,
};
use mcpwarrant_policy::{Lockfile, Observed, Pin, Recorded, secrets_worth_hiding};

use super::lockfile::{self, Destination};
use crate::facts::{Facts, extensions, pins};
use crate::flags::reporting::ReportFlags;
use crate::flags::selection::LockfileFlags;
use crate::judge::{Judged, judge};
use crate::publish::{self, FailOn};
use crate::records::{LoadedLockfile, is_personal};
use crate::selection::{Owner, Selection};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Pin a server that is poisoned or opened a decoy credential, or an extension with a high finding
    #[arg(long)]
    force: bool,

    /// Also pin the digest of each server's local script or program
    #[arg(long)]
    digest_program: bool,

    #[command(flatten)]
    reporting: ReportFlags,

    #[command(flatten)]
    selection: LockfileFlags,
}

pub(crate) fn run(arguments: Arguments, host: &Host) -> Result<Outcome> {
    let mut selection = Selection { extensions: true, ..arguments.selection.into() };
    let destination = Destination::choose(&mut selection, host)?;
    let facts = Facts::read(&selection, host)?;
    lockfile::check_owner(&facts, destination.is_named)?;
    let (facts, _) = lockfile::list_all(facts)?;
    let mut facts = extensions::without_ignored_texts(pins::add(facts, arguments.digest_program));
    // A folder may also hold your own settings for it, which do not belong in the project's lockfile.
    let is_shared = selection.owner != Some(Owner::User) && !destination.is_named;
    facts.setup.extensions.retain(|extension| !is_shared || !is_personal(extension.main.scope));
    let mut judged = judge(&facts, None);
    let is_obstacle = |finding: &Finding| {
        needs_force(finding) || matches!(finding.rule.id, RuleId::DENIED_SERVER | RuleId::MALICIOUS_PACKAGE)
    };
    let is_on = |finding: &Finding| {
        finding.extension.is_some() || finding.server.is_some_and(|id| !facts.setup.server(id).disabled)
    };
    judged.findings.retain(|finding| is_obstacle(finding) && is_on(finding) && finding.accepted.is_none());

    let (file_lock, mut lock) = destination.open(host)?;
    let before = lock.content.clone();
    let of_servers = record(&facts, &judged, arguments.force, &mut lock).into_iter().map(|pin| (None, pin));
    let pins =
        Vec::from_iter(of_servers.chain(record_extensions(&facts, &judged, arguments.force, &mut lock)));
    if lock.content != before {
        lockfile::save(&lock, host)?;
    }
    drop(file_lock);
    // The report names the lockfile that was written.
    (facts.records.shared, facts.records.user) = (Some(lock).filter(|lock| lock.path.exists()), None);

    judged.findings.retain(|finding| !(arguments.force && needs_force(finding)));
    let mut report = publish::report(&facts, &judged, FailOn::exactly(Threshold::Info), |publisher| {
        let clean = |text: &String| publisher.redactor.clean(text);
        let each = pins.iter().map(|(kind, (server, result, detail))| report::Pin {
            kind: *kind,
            server: clean(server),
            result: *result,
            detail: clean(detail),
        });
        CommandResult::Pin(each.collect())
    });
    if pins.is_empty() {
        report.outcome = Outcome::Incomplete;
    }
    arguments.reporting.write(&report)
}

fn needs_force(finding: &Finding) -> bool {
    // A hook or a setting that attacks is grave. A secret or a broad approval is a fault that a pin does not hide.
    let is_attack = finding.rule.family == Family::EXTENSIONS || finding.rule.family == Family::UNPINNED;
    finding.is_poisoning()
        || finding.is_theft()
        || (finding.extension.is_some() && is_attack && finding.severity >= Severity::High)
}

/// The name, the result and the detail of one pin.
type Line = (String, PinResult, String);

/// Does for extensions what [`record`] does for servers.
fn record_extensions(
    facts: &Facts<'_>,
    judged: &Judged,
    is_forced: bool,
    lock: &mut LoadedLockfile,
) -> Vec<(Option<ExtensionKind>, Line)> {
    let (redactor, mut lines) = (secrets_worth_hiding(&facts.setup.secrets), Vec::new());
    let mut grave = HashMap::<_, usize>::new();
    judged.findings.iter().for_each(|finding| *grave.entry(finding.extension).or_default() += 1);
    // A new lockfile of a whole project also records that it has no extension.
    if !lock.path.exists() && !facts.selection.is_narrowed() && !lock.content.pins().is_empty() {
        lock.content.cover_extensions();
    }
    for (id, extension) in facts.setup.extensions() {
        let now = facts.observe_extension(extension, lock, &redactor);
        let mut detail = counted(extension.files.len().max(1), "file");
        let change =
            lock.content.extension(&now.file()).and_then(|old| mcpwarrant_policy::extension_drift(old, &now));
        if let Some(Finding { changes, .. }) = change {
            let strong = changes.iter().filter(|change| change.authority.is_some()).count();
            detail += &format!("; accepts {}, {strong} with new authority", counted(changes.len(), "change"));
        }
        let grave = grave.get(&Some(id)).map(|count| counted(*count, "grave finding"));
        let (result, detail) = match grave {
            _ if !now.has_content() => continue,
            _ if !extension.is_whole => (PinResult::Refused, "some of its files were not read".to_owned()),
            Some(grave) if !is_forced => (PinResult::Refused, format!("{grave}; --force pins it anyway")),
            _ => {
                let forced = grave.map(|grave| format!("; forced past {grave}")).unwrap_or_default();
                (result_of(lock.content.record_extension(&now, None)), detail + &forced)
            }
        };
        lines.push((Some(extension.main.kind), (extension.selector(), result, detail)));
    }
    let unread = facts.unread_extensions(lock).into_iter();
    let gone: HashSet<_> = unread.filter(|(_, is_gone)| *is_gone).map(|(pin, _)| pin.file.clone()).collect();
    let removed = lock.content.remove_extensions(|pin| gone.contains(&pin.file)).into_iter();
    lines.extend(removed.map(|pin| {
        (Some(pin.kind), (pin.selector(), PinResult::Removed, format!("{} no longer has it", pin.file)))
    }));
    lines
}

fn result_of(recorded: Recorded) -> PinResult {
    match recorded {
        Recorded::Added => PinResult::Added,
        Recorded::Updated => PinResult::Updated,
        Recorded::Unchanged => PinResult::Unchanged,
    }
}

/// Pins each server that may be pinned and removes stale pins. Returns a name, a result and a detail for each.
fn record(facts: &Facts<'_>, judged: &Judged, is_forced: bool, lock: &mut LoadedLockfile) -> Vec<Line> {
    let redactor = secrets_worth_hiding(&facts.setup.secrets);
    let mut grave: HashMap<Option<ServerId>, Vec<&Finding>> = HashMap::new();
    for finding in judged.findings.iter().filter(|finding| needs_force(finding)) {
        grave.entry(finding.server).or_default().push(finding);
    }
    let can_be_pinned =
        |server: &Server| !server.disabled && !matches!(server.connection, Connection::Described(_));
    let servers = facts.setup.servers().filter(|(_, server)| can_be_pinned(server));
    let observed: Vec<_> =
        servers.map(|(id, _)| facts.observe(id, lock, &judged.profiles, &redactor)).collect();
    let refusal = |now: &Observed<'_>| match grave.get(&Some(now.id)) {
        _ if now.server.listing.catalog.is_none() => Some("it was not listed".to_owned()),
        _ if !now.is_whole => Some("its listing is incomplete".to_owned()),
        Some(found) if !is_forced => {
            Some(format!("{}; --force pins it anyway", counted(found.len(), "grave finding")))
        }
        _ => None,
    };
    let accepted: Vec<_> = observed.iter().filter(|now| refusal(now).is_none()).collect();
    let details: Vec<_> = accepted
        .iter()
        .map(|now| describe(now, &lock.content, grave.get(&Some(now.id)).map_or(&[], Vec::as_slice)))
        .collect();

    let removed = lock.content.remove(lockfile::is_removed(facts, lock));
    let mut recorded = lock.content.record(&accepted).into_iter().zip(details);
    lock.content.keep_approvals_of(&removed);
    let results = observed.iter().filter_map(|now| {
        let (result, detail) = match refusal(now) {
            Some(why) => (PinResult::Refused, why),
            None => recorded.next().map(|(recorded, detail)| (result_of(recorded), detail))?,
        };
        Some((now.name.clone(), result, detail))
    });
    let removal = |pin: Pin| {
        (pin.name, PinResult::Removed, format!("{} no longer has it", pin.file.unwrap_or_default()))
    };
    results.chain(removed.into_iter().map(removal)).collect()
}

/// Describes what the pin contains, and which changes and findings it accepts.
fn describe(now: &Observed<'_>, pinned: &Lockfile, grave: &[&Finding]) -> String {
    let count =
        |part: Part| now.server.listing.catalog.iter().flat_map(|catalog| catalog.definitions(part)).count();
    let parts = [Part::Tool, Part::Prompt, Part::Template]
        .into_iter()
        .filter(|part| *part == Part::Tool || count(*part) > 0);
    let mut words: Vec<_> = parts.map(|part| counted(count(part), part.noun())).collect();
    words.extend(now.server.program.as_ref().map(|program| format!("the digest of {}", program.name)));
    let mut line = words.join(", ");
    let old = pinned.find(now).filter(|old| old.file == now.file);
    let changes = old.map(|old| mcpwarrant_policy::drift(old, now, grave)).unwrap_or_default();
    if !changes.is_empty() {
        let strong = changes.iter().filter(|change| change.severity >= Severity::High).count();
        line += &format!("; accepts {}, {strong} with new authority", counted(changes.len(), "change"));
    }
    if !grave.is_empty() {
        line += &format!("; forced past {}", counted(grave.len(), "grave finding"));
    }
    line
}
