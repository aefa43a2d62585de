//! Builds the summary sentences that the text, Markdown and HTML formats share.

use std::collections::BTreeMap;

use mcpwarrant_document::text::{counted, listed};
use mcpwarrant_model::report::{
    CommandResult, Diagnosis, FileName, Finding, Gap, Outcome, PinResult, Report, Server,
};
use mcpwarrant_model::review::InventoryEntry;
use mcpwarrant_model::{Drift, GapKind, Protection, RuleId, SafeText, Severity};

use crate::blocks::{extensions, inventory, review};
use crate::coverage;
use crate::phrases::{joined, tally};

/// Returns labelled lines that say what was checked, and which sandbox, lockfile and policy were used.
pub(crate) fn basis(report: &Report) -> Vec<(&'static str, String)> {
    let names = |files: &[FileName]| joined(files.iter().map(|file| &file.short), ", ");
    let mut lines = Vec::new();
    match &report.result {
        CommandResult::Probe(run) | CommandResult::Replay(run) => {
            lines.extend(run.probing.left_behind.iter().map(|what| ("left behind", what.to_string())));
        }
        // An inventory that only merges other reports has checked nothing itself.
        CommandResult::Inventory(entries) if is_empty(report) && !entries.is_empty() => {}
        CommandResult::Scan(scan) if !scan.fixed.is_empty() => {
            lines.extend([("fixed", names(&scan.fixed)), ("checked", checked(report))]);
        }
        _ => lines.push(("checked", checked(report))),
    }
    lines.extend(sandboxes(report));
    lines.extend((!report.lockfiles.is_empty()).then(|| ("lockfile", names(&report.lockfiles))));
    lines.extend(policy(report).map(|line| ("policy", line)));
    if let CommandResult::Scan(scan) = &report.result
        && let Some(since) = &scan.since
    {
        let earlier = counted(since.earlier, "earlier finding");
        lines.push(("since", format!("{}; {earlier} left out", since.revision)));
    }
    lines
}

fn is_empty(report: &Report) -> bool {
    report.files.is_empty() && report.servers.is_empty() && report.extensions.is_empty()
}

/// Returns a line for each server whose catalog differs from its pin.
pub(crate) fn drift(report: &Report) -> Vec<String> {
    let mut by_server: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for finding in report.open().iter().filter(|finding| finding.drift.is_some()) {
        by_server.entry(finding.server.as_deref().unwrap_or_default()).or_default().push(finding);
    }
    let line = |(server, findings): (&str, Vec<&Finding>)| {
        let kinds = [Drift::Added, Drift::Reworded, Drift::Changed, Drift::Removed];
        let name = |kind| ["new", "reworded", "otherwise changed", "removed"][kind as usize];
        let counts = tally(findings.iter().filter_map(|finding| finding.drift), &kinds, name);
        let strong = findings.iter().filter(|finding| finding.severity >= Severity::High).count();
        let strong = if strong == 0 { "none".to_owned() } else { strong.to_string() };
        format!(
            "{} of `{server}`: {counts}; {strong} with new authority",
            counted(findings.len(), "definition")
        )
    };
    by_server.into_iter().map(line).collect()
}

/// Returns the fix for the worst change of each server that differs from its pin.
pub(crate) fn next_steps(findings: &[Finding]) -> Vec<&str> {
    let mut seen = std::collections::HashSet::new();
    let first = findings.iter().filter(|finding| {
        !finding.changes.is_empty() && seen.insert((&finding.server, finding.extension_index))
    });
    let mut steps: Vec<_> = first.map(|finding| &*finding.fix).collect();
    steps.dedup();
    steps
}

/// Returns lines that say which servers were confined, and with which protections.
pub(crate) fn sandboxes(report: &Report) -> Vec<(&'static str, String)> {
    let mut alike: BTreeMap<_, Vec<&str>> = BTreeMap::new();
    for server in &report.servers {
        let Some(sandbox) = &server.sandbox else { continue };
        let how = sandbox.backend.map(|backend| {
            let (held, lacking): (Vec<_>, Vec<_>) =
                Protection::ALL.into_iter().partition(|one| sandbox.protections.contains(one));
            let words = |list: Vec<_>| Vec::from_iter(list.into_iter().map(Protection::words)).join(", ");
            let hosts = |verb: &str, hosts: &[SafeText]| {
                let names: Vec<&str> = hosts.iter().map(|host| &**host).collect();
                (!names.is_empty()).then(|| format!("; {verb} {}", listed(&names, 4)))
            };
            let notes = [
                (!lacking.is_empty()).then(|| format!("; not fully enforced: {}", words(lacking))),
                sandbox.hosts_blocked.is_none().then(|| "; blocked hosts cannot be observed".to_owned()),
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

/// Returns the server or the file that a gap is about.
pub(crate) fn subject(gap: &Gap) -> Option<&str> {
    gap.server.as_deref().or(gap.file.as_ref().map(|file| &*file.short))
}

pub(crate) fn fault(diagnosis: &Diagnosis) -> String {
    diagnosis.server.as_ref().map(|name| format!("`{name}`: ")).unwrap_or_default() + &diagnosis.summary
}

pub(crate) fn remedy(diagnosis: &Diagnosis) -> String {
    let warning = if diagnosis.widens_permissions { ". This gives the server more access" } else { "" };
    format!("{}{warning}", diagnosis.fix)
}

fn checked(report: &Report) -> String {
    if is_empty(report) {
        return "nothing".to_owned();
    }
    let lists = report.servers.iter().filter_map(|server| server.tools.as_ref());
    let tools = lists.map(Vec::len).reduce(|sum, more| sum + more);
    let mut parts = Vec::new();
    parts.extend((!report.files.is_empty()).then(|| counted(report.files.len(), "config")));
    let is_about_servers = !report.files.is_empty() || !report.servers.is_empty();
    parts.extend(is_about_servers.then(|| counted(report.servers.len(), "server")));
    parts.extend(tools.map(|count| counted(count, "tool")));
    if let Some(judge) = &report.judge {
        parts.push(format!("{} by the model `{}`", counted(judge.definitions, "definition"), judge.model));
    }
    parts.extend(extensions::counts(report));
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

/// Someone else may have written a project's policy, so the report counts everything that it excused.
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

/// Returns the first word of the last line, and the rest of it. `hidden` is the number of findings not shown.
pub(crate) fn verdict(report: &Report, hidden: usize) -> (&'static str, String) {
    let is_complete = report.gaps.iter().all(|gap| gap.kind != GapKind::Failed);
    let is_probing = matches!(report.result, CommandResult::Probe(..) | CommandResult::Replay(..));
    let severities = report.open().iter().map(|finding| finding.severity);
    let counts = tally(severities, &Severity::WORST_FIRST, Severity::name);
    let none = match &report.result {
        CommandResult::Diff => "no changes",
        CommandResult::Scan(scan) if scan.since.is_some() => "no new findings",
        _ if !report.accepted().is_empty() => "no other findings",
        _ => "no findings",
    };
    let mut line = match &report.result {
        CommandResult::Inventory(entries) => {
            return (if is_complete { "listed" } else { "incomplete" }, inventory::counts(entries));
        }
        CommandResult::Approve(_, entries) => return approval(entries.first(), report.outcome),
        CommandResult::Review(_) => {
            let worst = report.worst_decision();
            let more = if hidden > 0 && worst.is_some() { " (-v shows each review in full)" } else { "" };
            let word = if is_complete { worst.map_or("passed", |worst| worst.name()) } else { "incomplete" };
            return (word, review::counts(report) + more);
        }
        CommandResult::Pin(pins) if pins.is_empty() => "there is no server to pin".to_owned(),
        CommandResult::Pin(pins) => {
            tally(pins.iter().map(|pin| pin.result), &PinResult::ALL, PinResult::name)
        }
        CommandResult::Doctor(doctor) => {
            format!("{}, {} healthy", counted(doctor.diagnoses.len(), "fault"), doctor.healthy.len())
        }
        CommandResult::Probe(run) | CommandResult::Replay(run) if counts.is_empty() => coverage::counts(run),
        CommandResult::Probe(run) | CommandResult::Replay(run) => {
            format!("{counts}; probes: {}", coverage::counts(run))
        }
        _ if !counts.is_empty() => counts.clone(),
        _ if report.outcome == Outcome::Incomplete
            && report.servers.is_empty()
            && report.extensions.is_empty() =>
        {
            "no server was checked".to_owned()
        }
        _ if report.gaps.is_empty() || passed_in_part(report) => none.to_owned(),
        _ => format!("{none} in what was checked"),
    };
    if hidden > 0 {
        line += &format!(" (-v shows {hidden} more)");
    }
    if let Some(least) = report.fail_on.filter(|_| report.outcome == Outcome::Passed && !counts.is_empty()) {
        line += &format!("; nothing at or above {}", least.name());
    }
    // For probes, the counts of the verdicts already say what was not tested.
    if passed_in_part(report) && !is_probing {
        line += &format!("; not checked: {}", joined(&report.not_checked, ", "));
    }
    let word = match report.outcome {
        Outcome::Passed if passed_in_part(report) => "passed in part",
        Outcome::Passed => "passed",
        Outcome::Failed => "failed",
        Outcome::Incomplete => "incomplete",
    };
    (word, line)
}

/// Whether the run passed, but skipped something that could hide a finding.
pub(crate) fn passed_in_part(report: &Report) -> bool {
    report.outcome == Outcome::Passed && !report.not_checked.is_empty()
}

fn approval(recorded: Option<&InventoryEntry>, outcome: Outcome) -> (&'static str, String) {
    let Some(InventoryEntry { server, .. }) = recorded else {
        let why = match outcome {
            Outcome::Incomplete => "it can be approved only if every requested check ran",
            Outcome::Passed | Outcome::Failed => "it is blocked; pass --reason to approve it anyway",
        };
        return ("not recorded", why.to_owned());
    };
    ("recorded", format!("the approval of `{server}` is valid for a year, or until it changes"))
}
