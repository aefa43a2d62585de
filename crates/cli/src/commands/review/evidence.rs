//! Reads the evidence files that earlier runs of `probe` wrote.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};
use mcpwarrant_document::text::shorten;
use mcpwarrant_model::probe::{Topic, Verdict};
use mcpwarrant_model::{Cause, Gap, Server};
use mcpwarrant_probe::evidence::Evidence;
use mcpwarrant_wire::oauth::discovery::canonical;

use crate::commands::probe;
use crate::facts::Facts;
use crate::facts::access::address;
use crate::files::read_named;
use crate::records::today;

#[derive(Default)]
pub(super) struct Probed {
    pub verdicts: Vec<(mcpwarrant_model::RuleId, Verdict)>,
    pub notes: Vec<(Topic, bool)>,
}

/// Returns the probe results of each server. A violation in any of the files becomes a finding.
pub(super) fn add<'a>(mut facts: Facts<'a>, paths: &[PathBuf]) -> Result<(Facts<'a>, Vec<Probed>)> {
    let mut all: Vec<(BTreeMap<_, Verdict>, Vec<_>)> =
        facts.setup.servers.iter().map(|_| <_>::default()).collect();
    for path in paths {
        let failed = |why: &str| anyhow!("{}: {why}", path.display());
        let evidence = Evidence::parse(&read_named(path, facts.host)?).map_err(|why| failed(&why))?;
        let is_its = |server: &Server| match &evidence.server.url {
            Some(url) => address(server).is_some_and(|own| canonical(&own) == *url),
            None => server.name == evidence.server.name && address(server).is_none(),
        };
        let subjects = facts.setup.servers().filter(|(_, server)| is_its(server));
        let subjects: Vec<_> = subjects.map(|(id, server)| (id, server.place)).collect();
        if subjects.is_empty() {
            let was = shorten(evidence.server.url.as_deref().unwrap_or(&evidence.server.name), 200);
            return Err(failed(&format!(
                "it was recorded for `{was}`, which is none of the servers under review"
            )));
        }
        let is_fresh =
            !mcpwarrant_policy::is_overdue(evidence.recorded.get(..10).unwrap_or_default(), today());
        for (id, place) in subjects {
            let (verdicts, notes) = &mut all[id.0];
            if !is_fresh {
                let reason = "the evidence is a year old, so only its violations count";
                facts.setup.gaps.push(Gap::skipped(Cause::NotTested, reason).in_file(path).of(id));
            }
            notes.extend(evidence.notes.iter().filter(|_| is_fresh).map(|note| (note.topic, note.is_good)));
            for probe in evidence.probes.iter().filter(|probe| is_fresh || probe.verdict == Verdict::Violated)
            {
                let rule = probe::rule_named(&probe.id).with_context(|| path.display().to_string())?;
                let before = verdicts.get(&rule.id).copied();
                if probe.verdict == Verdict::Violated && before != Some(Verdict::Violated) {
                    let message =
                        format!("a probe showed: {}", rule.summary[..1].to_lowercase() + &rule.summary[1..]);
                    facts.reported.push(rule.finding(place, message).evidence(&probe.reason).server(id));
                }
                // A violation wins over a pass, and a pass wins over a file in which the probe did not run.
                let rank = |verdict: &Verdict| (*verdict != Verdict::Violated, !verdict.holds(), *verdict);
                let best = before.into_iter().chain([probe.verdict]).min_by_key(rank);
                verdicts.extend(best.map(|verdict| (rule.id, verdict)));
            }
        }
    }
    let each =
        all.into_iter().map(|(verdicts, notes)| Probed { verdicts: verdicts.into_iter().collect(), notes });
    Ok((facts, each.collect()))
}
