//! The sentences of a summary that text and Markdown share.

use std::collections::BTreeMap;

use mcpwarrant_document::text::{counted, listed};
use mcpwarrant_model::report::{
    CommandResult, Diagnosis, FileName, Finding, Gap, Outcome, PinResult, Report, Server,
};
use mcpwarrant_model::{Drift, GapKind, Protection, RuleId, SafeText, Severity};

use crate::coverage;
use crate::document::{inventory, review};

/// A label and a text for each thing that shaped the result.
pub(crate) fn basis(report: &Report) -> Vec<(&'static str, String)> {
    let names = |files: &[FileName]| files.iter().map(|file| &*file.short).collect::<Vec<_>>().join(", ");
    let mut lines = Vec::new();
    let only_merges =
        report.files.is_empty() && report.servers.is_empty() && !report.result.inventory().is_empty();
    lines.extend((!report.result.fixed().is_empty()).then(|| ("fixed", names(report.result.fixed()))));
    lines.extend((report.result.probing().is_none() && !only_merges).then(|| ("checked", checked(report))));
    lines.extend(
        report
            .result
            .probing()
            .into_iter()
            .flat_map(|probing| &probing.left_behind)
            .map(|what| ("left behind", what.to_string())),
    );
    lines.extend(sandboxes(report));
    lines.extend((!report.lockfiles.is_empty()).then(|| ("lockfile", names(&report.lockfiles))));
    lines.extend(policy(report).map(|line| ("policy", line)));
    lines.extend(report.result.since().map(|since| {
        ("since", format!("{}; {} left out", since.revision, counted(since.earlier, "earlier finding")))
    }));
    lines
}

/// For each server whose catalog has drifted, how much.
pub(crate) fn drift(report: &Report) -> Vec<String> {
    let mut by_server: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for finding in report.open().iter().filter(|finding| finding.drift.is_some()) {
        by_server.entry(finding.server.as_deref().unwrap_or_default()).or_default().push(finding);
    }
    let line = |(server, findings): (&str, Vec<&Finding>)| {
        let kinds = [
            (Drift::Added, "new"),
            (Drift::Reworded, "reworded"),
            (Drift::Changed, "otherwise changed"),
            (Drift::Removed, "gone"),
        ];
        let counts = kinds.into_iter().filter_map(|(kind, word)| {
            let count = findings.iter().filter(|finding| finding.drift == Some(kind)).count();
            (count > 0).then(|| format!("{count} {word}"))
        });
        let strong = findings.iter().filter(|finding| finding.severity >= Severity::High).count();
        let strong = if strong == 0 { "none".to_owned() } else { strong.to_string() };
        format!(
            "{} of `{server}`: {}; {strong} with new authority",
            counted(findings.len(), "definition"),
            counts.collect::<Vec<_>>().join(", ")
        )
    };
    by_server.into_iter().map(line).collect()
}

/// What to do about each server that has drifted, going by its worst change.
pub(crate) fn next_steps(findings: &[Finding]) -> Vec<&str> {
    let mut seen = std::collections::HashSet::new();
    let first = findings.iter().filter(|finding| !finding.changes.is_empty() && seen.insert(&finding.server));
    let mut steps: Vec<_> = first.map(|finding| &*finding.fix).collect();
    steps.dedup();
    steps
}

/// Which servers were confined, and how well.
pub(crate) fn sandboxes(report: &Report) -> Vec<(&'static str, String)> {
    let mut alike: BTreeMap<_, Vec<&str>> = BTreeMap::new();
    for (server, sandbox) in
        report.servers.iter().filter_map(|server| Some((server, server.sandbox.as_ref()?)))
    {
        let how = sandbox.backend.map(|backend| {
            let (held, lacking): (Vec<_>, Vec<_>) =
                Protection::ALL.into_iter().partition(|one| sandbox.protections.contains(one));
            let words = |list: Vec<Protection>| {
                list.into_iter().map(Protection::words).collect::<Vec<_>>().join(", ")
            };
            let hosts = |verb: &str, hosts: &[SafeText]| {
                let names: Vec<&str> = hosts.iter().map(|host| &**host).collect();
                (!names.is_empty()).then(|| format!("; {verb} {}", listed(&names, 4)))
            };
            let notes = [
                (!lacking.is_empty()).then(|| format!("; not in full: {}", words(lacking))),
                sandbox.hosts_blocked.is_none().then(|| "; the hosts that it tried are not seen".to_owned()),
                hosts("reached", &sandbox.hosts_reached),
                hosts("tried", sandbox.hosts_blocked.as_deref().unwrap_or_default()),
                (!sandbox.decoys_read.is_empty())
                    .then(|| format!("; opened the decoy {}", listed(&sandbox.decoys_read, 3))),
                (backend == "seatbelt").then(|| "; this backend is untested".to_owned()),
            ];
            format!(" by {backend}: {}{}", words(held), notes.into_iter().flatten().collect::<String>())
        });
        alike.entry(how).or_default().push(&server.name);
    }
    let line = |(how, names): (Option<String>, Vec<&str>)| match how {
        Some(how) => ("confined", listed(&names, 3) + &how),
        None => ("unconfined", listed(&names, 12)),
    };
    alike.into_iter().map(line).collect()
}

pub(crate) fn gaps_by_reason(report: &Report, kind: GapKind) -> Vec<Vec<&Gap>> {
    let (mut groups, mut places) = (Vec::<Vec<&Gap>>::new(), BTreeMap::new());
    for gap in report.gaps.iter().filter(|gap| gap.kind == kind) {
        let place = *places.entry(&*gap.reason).or_insert(groups.len());
        groups.resize_with(groups.len().max(place + 1), Vec::new);
        groups[place].push(gap);
    }
    groups
}

pub(crate) fn fault(diagnosis: &Diagnosis) -> String {
    diagnosis.server.as_ref().map(|name| format!("`{name}`: ")).unwrap_or_default() + &diagnosis.summary
}

pub(crate) fn remedy(diagnosis: &Diagnosis) -> String {
    format!(
        "{}{}",
        diagnosis.fix,
        if diagnosis.widens_permissions { ". This gives the server more access" } else { "" }
    )
}

fn checked(report: &Report) -> String {
    if report.files.is_empty() && report.servers.is_empty() {
        return "nothing".to_owned();
    }
    let tools = report
        .servers
        .iter()
        .filter_map(|server| server.tools.as_ref().map(Vec::len))
        .reduce(|sum, more| sum + more);
    let mut parts = Vec::new();
    parts.extend((!report.files.is_empty()).then(|| counted(report.files.len(), "config")));
    parts.push(counted(report.servers.len(), "server"));
    parts.extend(tools.map(|count| counted(count, "tool")));
    parts.extend(
        report.judge.as_ref().map(|judge| {
            format!("{} by the model `{}`", counted(judge.definitions, "definition"), judge.model)
        }),
    );
    let mut line = parts.join(", ");
    let uses_advisories = |server: &Server| {
        server.package.is_some() || server.source.as_ref().is_some_and(|code| code.dependencies > 0)
    };
    if matches!(report.result, CommandResult::Scan(..) | CommandResult::Review(..))
        && report.servers.iter().any(uses_advisories)
    {
        line += &format!("; advisories up to {}", report.advisories.date);
        if report.advisories.added > 0 {
            line += &format!(", and {} added", report.advisories.added);
        } else if report.advisories.is_stale {
            line += ", which is over 90 days ago: upgrade, or pass --advisories";
        }
    }
    line
}

/// A project's policy may be a stranger's, so all that it excused is counted.
fn policy(report: &Report) -> Option<String> {
    let policy = report.policy.as_ref()?;
    let stale = report.findings.iter().filter(|finding| finding.rule == RuleId::STALE_EXCEPTION).count();
    let counts = [
        (report.accepted().len(), "finding", "accepted"),
        (policy.lowered, "finding", "rated lower"),
        (policy.corrected, "tool", "corrected"),
        (stale, "item", "expired or stale"),
    ];
    let counts = counts
        .into_iter()
        .filter(|(count, ..)| *count > 0)
        .map(|(count, noun, verb)| format!("{} {verb}", counted(count, noun)));
    let threshold =
        policy.sets_fail_on.then(|| format!("fail-on {}", report.fail_on.map_or("none", Severity::name)));
    let parts: Vec<_> = counts.chain(threshold).collect();
    Some(format!("{}{}{}", policy.file.short, if parts.is_empty() { "" } else { ": " }, parts.join(", ")))
}

/// The outcome in a word, and the counts behind it. `hidden` counts the findings that were not shown.
pub(crate) fn verdict(report: &Report, hidden: usize) -> (&'static str, String) {
    let is_whole = report.gaps.iter().all(|gap| gap.kind != GapKind::Failed);
    let worst = report.worst_decision();
    match (&report.result, report.result.inventory().first()) {
        (CommandResult::Inventory(..), _) => {
            return (if is_whole { "listed" } else { "incomplete" }, inventory::tally(report));
        }
        (CommandResult::Approve(..), Some(one)) => {
            return (
                "recorded",
                format!("the approval of `{}` holds for a year, or until it changes", one.server),
            );
        }
        (CommandResult::Approve(..), None) if report.outcome != Outcome::Incomplete => {
            return ("not recorded", "it is blocked; --reason overrides that".to_owned());
        }
        (CommandResult::Approve(..), None) => {
            return ("not recorded", "an approval needs all that was asked for to be checked".to_owned());
        }
        (CommandResult::Review(..), _) => {
            let more = if hidden > 0 && worst.is_some() { " (-v shows each review in full)" } else { "" };
            let word = if is_whole { worst.map_or("passed", |worst| worst.name()) } else { "incomplete" };
            return (word, review::tally(report) + more);
        }
        _ => {}
    }
    let count = |severity: Severity| {
        let count = report.open().iter().filter(|finding| finding.severity == severity).count();
        (count > 0).then(|| format!("{count} {}", severity.name()))
    };
    let counts: Vec<_> = Severity::WORST_FIRST.into_iter().filter_map(count).collect();
    let none = match report.result {
        CommandResult::Diff => "no changes",
        _ if report.result.since().is_some() => "no new findings",
        _ if !report.accepted().is_empty() => "no other findings",
        _ => "no findings",
    };
    let mut line = match report.outcome {
        _ if matches!(report.result, CommandResult::Pin(..)) => pins(report),
        _ if matches!(report.result, CommandResult::Doctor(..)) => {
            format!(
                "{}, {} healthy",
                counted(report.result.diagnoses().len(), "fault"),
                report.result.healthy().len()
            )
        }
        _ if report.result.probing().is_some() && counts.is_empty() => coverage::tally(report),
        _ if report.result.probing().is_some() => {
            format!("{}; probes: {}", counts.join(", "), coverage::tally(report))
        }
        _ if !counts.is_empty() => counts.join(", "),
        Outcome::Incomplete if report.servers.is_empty() => "no server was checked".to_owned(),
        _ if report.gaps.is_empty() || is_in_part(report) => none.to_owned(),
        _ => format!("{none} in what was checked"),
    };
    if hidden > 0 {
        line += &format!(" (-v shows {hidden} more)");
    }
    if let Some(least) = report.fail_on.filter(|_| report.outcome == Outcome::Passed && !counts.is_empty()) {
        line += &format!("; nothing at or above {}", least.name());
    }
    // The counts of a probe's verdicts say it already.
    if is_in_part(report) && report.result.probing().is_none() {
        line += &format!(
            "; not checked: {}",
            Vec::from_iter(report.not_checked.iter().map(|words| &**words)).join(", ")
        );
    }
    let word = match report.outcome {
        Outcome::Passed if is_in_part(report) => "passed in part",
        Outcome::Passed => "passed",
        Outcome::Failed => "failed",
        Outcome::Incomplete => "incomplete",
    };
    (word, line)
}

/// Whether it has passed, and something that could hide a finding was left out.
pub(crate) fn is_in_part(report: &Report) -> bool {
    report.outcome == Outcome::Passed && !report.not_checked.is_empty()
}

fn pins(report: &Report) -> String {
    let count = |wanted: PinResult| {
        let count = report.result.pins().iter().filter(|pin| pin.result == wanted).count();
        (count > 0).then(|| format!("{count} {}", wanted.name()))
    };
    let counts: Vec<_> = PinResult::ALL.into_iter().filter_map(count).collect();
    if counts.is_empty() { "there is no server to pin".to_owned() } else { counts.join(", ") }
}

/// Each step of a finding's flow, with its place. A file is named only where it changes.
pub(crate) fn flow(finding: &mcpwarrant_model::report::Finding) -> Vec<(String, String)> {
    let mut file = finding.location.file.as_ref();
    let each = finding.flow.iter().map(|step| {
        let line = step.location.line.unwrap_or(1);
        let place = match (std::mem::replace(&mut file, step.location.file.as_ref()), file) {
            (before, Some(now)) if before != Some(now) => {
                let folders = now.short.rmatch_indices('/').nth(1).map_or(0, |(at, _)| at + 1);
                format!("{}:{line}", &now.short[folders..])
            }
            _ => format!("line {line}"),
        };
        (place, step.message.to_string())
    });
    each.collect()
}
