//! The probes of a report, sorted by what they established, and the proof of a finding.

use mcpwarrant_document::text::{counted, listed};
use mcpwarrant_model::probe::{Message, Probe, Proof, Replayed, Verdict};
use mcpwarrant_model::report::Report;

/// Probes that came out alike.
pub(crate) struct Group<'a> {
    pub label: &'static str,
    pub verdict: Verdict,
    pub ids: Vec<&'static str>,
    /// Empty where it would add nothing.
    pub reason: &'a str,
}

pub(crate) fn headline(report: &Report) -> String {
    let total = counted(report.result.probes().len(), "probe");
    let Some(probing) = report.result.probing().filter(|probing| !probing.is_dry_run) else {
        return format!("a dry run of {total}");
    };
    let count =
        |test: fn(Verdict) -> bool| report.result.probes().iter().filter(|probe| test(probe.verdict)).count();
    let (decided, absent) = (
        count(|verdict| verdict.holds() || verdict == Verdict::Violated),
        count(|verdict| verdict == Verdict::NotApplicable),
    );
    let revisions = if probing.revisions.is_empty() {
        String::new()
    } else {
        format!(" in {}", probing.revisions.join(" and "))
    };
    format!(
        "{decided} of {} reached a verdict, with {}{revisions}",
        counted(report.result.probes().len() - absent, "applicable probe"),
        counted(probing.requests, "request")
    )
}

pub(crate) fn groups(report: &Report) -> Vec<Group<'_>> {
    let news = |probe: &Probe| Replayed::NEWS.iter().position(|news| probe.replay == Some(*news));
    let mut probes: Vec<_> = report.result.probes().iter().collect();
    probes.sort_by_key(|probe| (news(probe).unwrap_or(usize::MAX), probe.verdict));
    let mut groups: Vec<Group<'_>> = Vec::new();
    for probe in probes {
        let label = news(probe).map_or(probe.verdict.words(), |index| Replayed::NEWS[index].words());
        let is_plain = matches!(probe.verdict, Verdict::Violated | Verdict::Enforced)
            || (probe.verdict == Verdict::NotApplicable && news(probe).is_none());
        let reason = if is_plain { "" } else { &*probe.reason };
        match groups.iter_mut().find(|group| (group.label, group.reason) == (label, reason)) {
            Some(group) => group.ids.push(probe.id.as_str()),
            None => {
                groups.push(Group { label, verdict: probe.verdict, ids: vec![probe.id.as_str()], reason })
            }
        }
    }
    groups
}

/// For the last line.
pub(crate) fn tally(report: &Report) -> String {
    if report.result.probing().is_some_and(|probing| probing.is_dry_run) {
        return "nothing was sent".to_owned();
    }
    let count = |words: &str, count: usize| (count > 0).then(|| format!("{count} {words}"));
    let news = Replayed::NEWS.map(|news| {
        count(news.words(), report.result.probes().iter().filter(|probe| probe.replay == Some(news)).count())
    });
    let is_old = |probe: &&Probe| probe.replay.is_none_or(|change| change == Replayed::NotFailing);
    let verdicts = Verdict::ALL.map(|verdict| {
        count(
            verdict.words(),
            report.result.probes().iter().filter(is_old).filter(|probe| probe.verdict == verdict).count(),
        )
    });
    news.into_iter().chain(verdicts).flatten().collect::<Vec<_>>().join(", ")
}

pub(crate) fn lines(message: &Message) -> impl Iterator<Item = &str> {
    [&message.line]
        .into_iter()
        .chain(&message.headers)
        .chain([&message.body])
        .map(|line| &**line)
        .filter(|line| !line.is_empty())
}

pub(crate) fn notes(proof: &Proof) -> Vec<(&'static str, String)> {
    let mut notes = vec![
        ("condition", proof.condition.to_string()),
        ("expected", proof.expected.to_owned()),
        ("observed", proof.observed.to_string()),
    ];
    notes.extend((!proof.also.is_empty()).then(|| ("also fails", listed(&proof.also, usize::MAX))));
    notes.push(("clause", proof.clause.to_owned()));
    notes.extend(proof.curl.as_ref().map(|curl| ("repeat", curl.to_string())));
    notes
}
