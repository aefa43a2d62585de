//! Takes in what earlier runs of `probe` recorded.

use std::collections::BTreeMap;
use std::path::PathBuf;

use mcpwarrant_document::text::shorten;
use mcpwarrant_model::probe::{Topic, Verdict};
use mcpwarrant_model::{Cause, Gap, Server};
use mcpwarrant_probe::evidence::Evidence;
use mcpwarrant_wire::oauth::discovery::canonical;

use crate::error::Error;
use crate::facts::Facts;
use crate::facts::access::address;
use crate::records::today;

#[derive(Default)]
pub(super) struct Probed {
    pub verdicts: Vec<(mcpwarrant_model::RuleId, Verdict)>,
    pub notes: Vec<(Topic, bool)>,
}

/// For each server. A violation in any file counts, and becomes a finding.
pub(super) fn add<'a>(mut facts: Facts<'a>, paths: &[PathBuf]) -> Result<(Facts<'a>, Vec<Probed>), Error> {
    let mut all: Vec<(BTreeMap<_, Verdict>, Vec<_>)> =
        facts.setup.servers.iter().map(|_| <_>::default()).collect();
    for path in paths {
        let failed = |why: &str| Error::usage(&format!("{}: {why}", path.display()));
        let bytes =
            mcpwarrant_clients::read_any(&facts.host.absolute(path)).map_err(|gap| failed(&gap.reason))?;
        let evidence = Evidence::parse(&mcpwarrant_document::text_of(&bytes)).map_err(|why| failed(&why))?;
        let is_its = |server: &Server| match &evidence.server.url {
            Some(url) => address(server).is_some_and(|own| canonical(&own) == *url),
            None => server.name == evidence.server.name && address(server).is_none(),
        };
        let subjects: Vec<_> = facts
            .setup
            .servers()
            .filter(|(_, server)| is_its(server))
            .map(|(id, server)| (id, server.place))
            .collect();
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
            let stale = Gap::skipped(
                Cause::NotTested,
                "the evidence is a year old, so only what failed in it counts",
            )
            .in_file(path)
            .of(id);
            facts.setup.gaps.extend((!is_fresh).then_some(stale));
            notes.extend(evidence.notes.iter().filter(|_| is_fresh).map(|note| (note.topic, note.is_good)));
            for probe in evidence.probes.iter().filter(|probe| is_fresh || probe.verdict == Verdict::Violated)
            {
                let rule = mcpwarrant_probe::rules().find(|rule| rule.id.as_str() == probe.id);
                let rule = rule.ok_or_else(|| {
                    failed(&format!(
                        "it has the probe `{}`, which this mcpwarrant lacks",
                        shorten(&probe.id, 80)
                    ))
                })?;
                let before = verdicts.get(&rule.id).copied();
                if probe.verdict == Verdict::Violated && before != Some(Verdict::Violated) {
                    let message =
                        format!("a probe showed: {}", rule.summary[..1].to_lowercase() + &rule.summary[1..]);
                    facts.reported.push(rule.finding(place, message).evidence(&probe.reason).server(id));
                }
                // A file in which it was not tested takes nothing from one in which it was.
                let rank = |verdict: &Verdict| (*verdict != Verdict::Violated, !verdict.holds(), *verdict);
                verdicts.extend(
                    before
                        .into_iter()
                        .chain([probe.verdict])
                        .min_by_key(rank)
                        .map(|verdict| (rule.id, verdict)),
                );
            }
        }
    }
    let each =
        all.into_iter().map(|(verdicts, notes)| Probed { verdicts: verdicts.into_iter().collect(), notes });
    Ok((facts, each.collect()))
}
