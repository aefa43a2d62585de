//! `pin` and `diff`: record the reviewed state, and show what has changed since.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use mcpwarrant_document::text::counted;
use mcpwarrant_model::report::{Job, Outcome, PinResult, Report};
use mcpwarrant_model::{
    Cause, Connection, Family, Finding, Gap, GapKind, Part, RuleId, Scope, ServerId, Severity, Threshold,
};
use mcpwarrant_policy::{Lockfile, Observed, Pin, Recorded, secrets_worth_hiding};

use crate::examination::{Examination, Judged, MustBePinned};
use crate::publish::{self, Extras};
use crate::records::{self, Lock, shown};
use crate::{Choice, Error, Host, Operator, Owner, Selection};
use mcpwarrant_document::store::{self, Access};

#[derive(Clone, Copy, Debug)]
pub struct Pinning {
    /// Pins a server that is poisoned or that reads decoys too.
    pub force: bool,
    pub digest_programs: bool,
}

pub fn diff(
    selection: &Selection,
    fail_on: Option<Threshold>,
    host: &Host,
    operator: &dyn Operator,
) -> Result<Report, Error> {
    let mut examination = collect(selection, host)?;
    let Some(lock) = examination.records.lockfiles().next() else {
        let flag = if selection.owner == Some(Owner::User) { " --user" } else { "" };
        return Err(Error::usage(&format!(
            "there is no lockfile to compare with: run `mcpwarrant pin{flag}` first, or name one with --lockfile"
        )));
    };
    let is_gone = departed(&examination, lock);
    let gone =
        lock.content.pins().iter().filter(|pin| {
            is_gone(pin) && examination.setup.servers.iter().all(|moved| moved.name != pin.name)
        });
    let gone: Vec<_> = gone
        .map(|pin| {
            Gap::skipped(
                Cause::NoLongerConfigured,
                format!("`{}` is pinned, but its config no longer has it; `pin` removes it", pin.name),
            )
        })
        .collect();
    drop(is_gone);
    let redactor = secrets_worth_hiding(&examination.setup.secrets);
    let lacks_values = |(id, _): (ServerId, _)| {
        let (now, pin) = examination.pin_of(id, &[], &redactor)?;
        let reason =
            "its pin has no values of variables or headers, so a change to one is not seen; `pin` adds them";
        now.has_values_unknown_to(pin?).then(|| Gap::skipped(Cause::NotRead, reason).of(id))
    };
    let without_values: Vec<_> = examination.setup.servers().filter_map(lacks_values).collect();
    examination.setup.gaps.extend(gone.into_iter().chain(without_values));
    list_all(&mut examination, operator)?;

    let mut judged = examination.judge(Some(MustBePinned::All));
    judged.findings.retain(|finding| {
        finding.rule.family == Family::RUG_PULLS
            || finding.rule.id == RuleId::DENIED_SERVER
            || finding.is_theft()
    });
    let fail_on = fail_on.map_or(Some(Severity::Info), Threshold::severity);
    Ok(publish::report(&examination, &judged, &Extras { job: Job::Diff, fail_on, ..Extras::default() }))
}

pub fn pin(
    selection: &Selection,
    pinning: Pinning,
    host: &Host,
    operator: &dyn Operator,
) -> Result<Report, Error> {
    let is_named = matches!(selection.lockfile, Choice::Named(_));
    let (path, owner, selection) = destination(selection, host)?;
    let mut examination = Examination::collect(&selection, &[], host)?;
    check_owner(&examination, is_named)?;
    list_all(&mut examination, operator)?;
    examination.digest_programs(pinning.digest_programs);
    let mut judged = examination.judge(None);
    let is_obstacle = |finding: &Finding| {
        needs_force(finding) || matches!(finding.rule.id, RuleId::DENIED_SERVER | RuleId::MALICIOUS_PACKAGE)
    };
    let is_on = |finding: &Finding| finding.server.is_some_and(|id| !examination.setup.server(id).disabled);
    judged.findings.retain(|finding| is_obstacle(finding) && is_on(finding) && finding.accepted.is_none());

    let (_turn, mut lock) = take_turn(path, owner, host)?;
    let before = lock.content.clone();
    let pins = record(&examination, &judged, pinning, &mut lock);
    if lock.content != before {
        save(&lock, host)?;
    }
    (examination.records.shared, examination.records.user) =
        (Some(lock).filter(|lock| lock.path.exists()), None);

    judged.findings.retain(|finding| !(pinning.force && needs_force(finding)));
    let mut report = publish::report(
        &examination,
        &judged,
        &Extras { job: Job::Pin, fail_on: Some(Severity::Info), pins, ..Extras::default() },
    );
    if report.pins.is_empty() {
        report.outcome = Outcome::Incomplete;
    }
    Ok(report)
}

/// The lockfile to write, whose it is, and a selection that does not mind if it is not there yet.
pub(crate) fn destination(selection: &Selection, host: &Host) -> Result<(PathBuf, Owner, Selection), Error> {
    let owner = selection.owner.unwrap_or(Owner::Project);
    let path = Lock::path(owner, &selection.lockfile, host)
        .ok_or_else(|| Error::usage("there is no home folder for your lockfile: pass --lockfile"))?;
    let mut selection = selection.clone();
    let is_named = matches!(selection.lockfile, Choice::Named(_));
    if is_named && !path.exists() {
        selection.lockfile = Choice::None;
    }
    if owner == Owner::Project {
        records::check_writable(&path, &selection.lockfile, host)?;
    }
    Ok((path, if is_named { Owner::Project } else { owner }, selection))
}

/// Opens the lockfile anew: listing takes long, and another run may have written in the meantime.
pub(crate) fn take_turn(
    path: PathBuf,
    owner: Owner,
    host: &Host,
) -> Result<(impl Sized + use<>, Lock), Error> {
    if owner == Owner::User {
        let _ = path.parent().map(std::fs::create_dir_all);
    }
    Ok((store::reserve(&path), Lock::open_or_new(path, owner, host)?))
}

fn needs_force(finding: &Finding) -> bool {
    finding.is_poisoning() || finding.is_theft()
}

fn collect<'a>(selection: &'a Selection, host: &'a Host) -> Result<Examination<'a>, Error> {
    let examination = Examination::collect(selection, &[], host)?;
    check_owner(&examination, matches!(selection.lockfile, Choice::Named(_)))?;
    Ok(examination)
}

pub(crate) fn check_owner(examination: &Examination<'_>, has_named_lockfile: bool) -> Result<(), Error> {
    let Examination { setup, selection, .. } = examination;
    let is_for_project = selection.owner == Some(Owner::Project);
    let personal = setup.servers.iter().find(|server| matches!(server.scope, Scope::User | Scope::System));
    if let Some(server) = personal.filter(|_| is_for_project && !has_named_lockfile) {
        return Err(Error::usage(&format!(
            "`{}` is one of your own servers, not the project's: pass --user",
            server.name
        )));
    }
    if setup.files.is_empty() && setup.servers.is_empty() && setup.gaps.is_empty() {
        let (whose, other) = if is_for_project {
            ("this project has", "pass --user for your own servers")
        } else {
            ("you have", "leave out --user")
        };
        return Err(Error::usage(&format!("{whose} no MCP config: name a target, or {other}")));
    }
    Ok(())
}

/// Each server that is on was asked for, so one that is not listed is a failure.
pub(crate) fn list_all(examination: &mut Examination<'_>, operator: &dyn Operator) -> Result<(), Error> {
    let first = examination.setup.gaps.len();
    examination.connect(true, operator)?;
    for gap in &mut examination.setup.gaps[first..] {
        if !matches!(gap.cause, Cause::Disabled | Cause::Unsupported) {
            gap.kind = GapKind::Failed;
        }
    }
    Ok(())
}

/// Tells the pins whose config was read in full and no longer has them, or is itself gone.
fn departed(examination: &Examination<'_>, lock: &Lock) -> impl Fn(&Pin) -> bool + use<> {
    let Examination { setup, selection, host, .. } = examination;
    let name = |source| Some(lock.name_of(setup.source(source).origin.path()?, host));
    let is_sure = selection.servers.is_empty()
        && setup.gaps.iter().all(|gap| gap.server.is_some() || gap.kind == GapKind::Skipped);
    let mut known: HashSet<_> =
        setup.files.iter().filter(|_| is_sure).filter_map(|file| name(file.source)).collect();
    let is_deleted = |file: &&String| {
        lock.path.parent() == Some(&host.cwd) && !file.starts_with('~') && !host.cwd.join(file).exists()
    };
    known.extend(
        lock.content
            .pins()
            .iter()
            .flat_map(|pin| &pin.file)
            .filter(|_| is_sure && selection.targets.is_empty())
            .filter(is_deleted)
            .cloned(),
    );
    let present: HashSet<_> = setup
        .servers
        .iter()
        .filter_map(|server| Some((name(server.place.source)?, server.name.clone())))
        .collect();
    move |pin| {
        pin.file
            .as_ref()
            .is_some_and(|file| known.contains(file) && !present.contains(&(file.clone(), pin.name.clone())))
    }
}

fn record(
    examination: &Examination<'_>,
    judged: &Judged,
    pinning: Pinning,
    lock: &mut Lock,
) -> Vec<(String, PinResult, String)> {
    let redactor = secrets_worth_hiding(&examination.setup.secrets);
    let mut grave: HashMap<Option<ServerId>, Vec<&Finding>> = HashMap::new();
    judged
        .findings
        .iter()
        .filter(|finding| needs_force(finding))
        .for_each(|finding| grave.entry(finding.server).or_default().push(finding));
    let servers = examination
        .setup
        .servers()
        .filter(|(_, server)| !server.disabled && !matches!(server.connection, Connection::Described(_)));
    let observed: Vec<_> =
        servers.map(|(id, _)| examination.observe(id, lock, &judged.profiles, &redactor)).collect();
    let refusal = |now: &Observed<'_>| match grave.get(&Some(now.id)) {
        _ if now.server.listing.catalog.is_none() => Some("it was not listed".to_owned()),
        _ if !now.is_whole => Some("its listing is incomplete".to_owned()),
        Some(found) if !pinning.force => {
            Some(format!("{}; --force pins it anyway", counted(found.len(), "grave finding")))
        }
        _ => None,
    };
    let accepted: Vec<_> = observed.iter().filter(|now| refusal(now).is_none()).collect();
    let details: Vec<_> = accepted
        .iter()
        .map(|now| describe(now, &lock.content, grave.get(&Some(now.id)).map_or(&[], Vec::as_slice)))
        .collect();

    let removed = lock.content.remove(departed(examination, lock));
    let mut recorded = lock.content.record(&accepted).into_iter().zip(details);
    lock.content.keep_approvals_of(&removed);
    let results = observed.iter().filter_map(|now| {
        let (result, detail) = match refusal(now) {
            Some(why) => (PinResult::Refused, why),
            None => match recorded.next()? {
                (Recorded::Added, detail) => (PinResult::Added, detail),
                (Recorded::Updated, detail) => (PinResult::Updated, detail),
                (Recorded::Unchanged, detail) => (PinResult::Unchanged, detail),
            },
        };
        Some((now.name.clone(), result, detail))
    });
    results
        .chain(removed.into_iter().map(|pin| {
            (pin.name, PinResult::Removed, format!("{} no longer has it", pin.file.unwrap_or_default()))
        }))
        .collect()
}

/// What a pin holds, and what is being accepted with it.
fn describe(now: &Observed<'_>, lockfile: &Lockfile, grave: &[&Finding]) -> String {
    let count =
        |part: Part| now.server.listing.catalog.iter().flat_map(|catalog| catalog.definitions(part)).count();
    let parts = [Part::Tool, Part::Prompt, Part::Template]
        .into_iter()
        .filter(|part| *part == Part::Tool || count(*part) > 0);
    let mut words: Vec<_> = parts.map(|part| counted(count(part), part.noun())).collect();
    words.extend(now.server.program.as_ref().map(|program| format!("the digest of {}", program.name)));
    let mut line = words.join(", ");
    let changes = lockfile
        .find(now)
        .filter(|old| old.file == now.file)
        .map(|old| mcpwarrant_policy::drift(old, now, grave))
        .unwrap_or_default();
    if !changes.is_empty() {
        let strong = changes.iter().filter(|change| change.severity >= Severity::High).count();
        line += &format!("; accepts {}, {strong} with new authority", counted(changes.len(), "change"));
    }
    if !grave.is_empty() {
        line += &format!("; forced past {}", counted(grave.len(), "grave finding"));
    }
    line
}

pub(crate) fn save(lock: &Lock, host: &Host) -> Result<(), Error> {
    let text = lock.content.to_readable_text().map_err(|why| {
        Error::usage(&format!("{} would be {why}, and is left as it was", shown(&lock.path, host)))
    })?;
    crate::save(&lock.path, text.as_bytes(), Access::AsBefore, host)
}
