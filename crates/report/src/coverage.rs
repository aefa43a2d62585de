//! Groups the probes of a report by their verdicts, and describes the proof of a finding.

use mcpwarrant_document::text::{counted, listed};
use mcpwarrant_model::probe::{Message, Probe, Proof, ReplayChange, Verdict};
use mcpwarrant_model::report::ProbeResult;

use crate::phrases::tally;

/// Probes that have the same verdict for the same reason.
pub(crate) struct Group<'a> {
    pub label: &'static str,
    pub verdict: Verdict,
    pub ids: Vec<&'static str>,
    /// This is empty if the label says enough.
    pub reason: &'a str,
}

pub(crate) fn headline(ProbeResult { probes, probing }: &ProbeResult) -> String {
    if probing.is_dry_run {
        return format!("a dry run of {}", counted(probes.len(), "probe"));
    }
    let verdicts = || probes.iter().map(|probe| probe.verdict);
    let decided = verdicts().filter(|verdict| verdict.holds() || *verdict == Verdict::Violated).count();
    let applicable = verdicts().filter(|verdict| *verdict != Verdict::NotApplicable).count();
    let (total, requests) = (counted(applicable, "applicable probe"), counted(probing.requests, "request"));
    let within = if probing.revisions.is_empty() { "" } else { " in " };
    format!(
        "{decided} of {total} reached a verdict, with {requests}{within}{}",
        probing.revisions.join(" and ")
    )
}

/// Returns the probe's verdict or, if a replay found something to report, how it compares with the evidence.
pub(crate) fn label(probe: &Probe) -> &'static str {
    probe
        .replay
        .filter(|change| ReplayChange::NEWS.contains(change))
        .map_or(probe.verdict.words(), ReplayChange::words)
}

pub(crate) fn groups(probes: &[Probe]) -> Vec<Group<'_>> {
    let news = |probe: &Probe| ReplayChange::NEWS.iter().position(|news| probe.replay == Some(*news));
    let mut probes = Vec::from_iter(probes);
    probes.sort_by_key(|probe| (news(probe).unwrap_or(usize::MAX), probe.verdict));
    let mut groups: Vec<Group<'_>> = Vec::new();
    for probe in probes {
        let (label, id) = (label(probe), probe.id.as_str());
        let is_plain = matches!(probe.verdict, Verdict::Violated | Verdict::Enforced)
            || (probe.verdict == Verdict::NotApplicable && news(probe).is_none());
        let reason = if is_plain { "" } else { &*probe.reason };
        match groups.iter_mut().find(|group| (group.label, group.reason) == (label, reason)) {
            Some(group) => group.ids.push(id),
            None => groups.push(Group { label, verdict: probe.verdict, ids: vec![id], reason }),
        }
    }
    groups
}

/// Counts the verdicts for the report's last line.
pub(crate) fn counts(run: &ProbeResult) -> String {
    if run.probing.is_dry_run {
        return "nothing was sent".to_owned();
    }
    let labels =
        [&ReplayChange::NEWS.map(ReplayChange::words)[..], &Verdict::ALL.map(Verdict::words)].concat();
    tally(run.probes.iter().map(label), &labels, |label| label)
}

pub(crate) fn lines(message: &Message) -> impl Iterator<Item = &str> {
    let all = [&message.line].into_iter().chain(&message.headers).chain([&message.body]);
    all.map(|line| &**line).filter(|line| !line.is_empty())
}

pub(crate) fn notes(proof: &Proof) -> Vec<(&'static str, String)> {
    let mut notes = vec![
        ("condition", proof.condition.to_string()),
        ("expected", proof.expected.to_owned()),
        ("observed", proof.observed.to_string()),
    ];
    notes.extend((!proof.also.is_empty()).then(|| ("also fails", listed(&proof.also, usize::MAX))));
    notes.push(("requirement", proof.clause.to_owned()));
    notes.extend(proof.curl.as_ref().map(|curl| ("reproduce", curl.to_string())));
    notes
}
