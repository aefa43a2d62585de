//! Reads the parts of an OSV record that say which releases are affected.

use std::collections::HashMap;
use std::sync::Arc;

use mcpwarrant_model::{Ecosystem, Severity};
use serde::Deserialize;

use super::{Advisory, End, Version};

#[derive(Deserialize)]
pub(super) struct Record {
    id: String,
    aliases: Option<Vec<String>>,
    summary: Option<String>,
    withdrawn: Option<String>,
    affected: Option<Vec<Affected>>,
    severity: Option<Vec<Rating>>,
    database_specific: Option<serde_json::Value>,
}

#[derive(Deserialize)]
struct Rating {
    /// A CVSS vector, or a word.
    score: String,
}

#[derive(Deserialize)]
struct Affected {
    package: Option<Package>,
    versions: Option<Vec<String>>,
    ranges: Option<Vec<Range>>,
    severity: Option<Vec<Rating>>,
}

#[derive(Deserialize)]
struct Package {
    ecosystem: String,
    name: String,
}

#[derive(Deserialize)]
struct Range {
    #[serde(rename = "type")]
    kind: String,
    events: Vec<Event>,
}

#[derive(Deserialize)]
struct Event {
    introduced: Option<String>,
    fixed: Option<String>,
    last_affected: Option<String>,
    limit: Option<String>,
}

/// The first affected version, and the end of the range.
type Span = (Option<Version>, End);

impl Record {
    /// Adds its ranges to the packages that `wanted` has.
    pub(super) fn add_to(self, wanted: &mut HashMap<(Ecosystem, String), Vec<super::Affected>>) {
        let mut advisory = None;
        for affected in self.affected.iter().flatten().filter(|_| self.withdrawn.is_none()) {
            let Some(package) = &affected.package else { continue };
            let Some(ecosystem) = Ecosystem::from_name(&package.ecosystem) else { continue };
            let Some(ranges) = wanted.get_mut(&(ecosystem, ecosystem.normalize(&package.name))) else {
                continue;
            };
            let advisory = advisory.get_or_insert_with(|| Arc::new(self.advisory()));
            let range = |(introduced, end)| super::Affected { advisory: advisory.clone(), introduced, end };
            ranges.extend(affected.spans(ecosystem).map(range));
        }
    }

    fn advisory(&self) -> Advisory {
        let ids: Vec<_> = [&self.id].into_iter().chain(self.aliases.iter().flatten()).cloned().collect();
        let summary = self.summary.as_deref().unwrap_or("No summary is given");
        let malicious = ids.iter().any(|id| id.starts_with("MAL-")) || summary.starts_with("Malware in ");
        Advisory { malicious, ids, severity: self.severity(), summary: summary.to_owned().into() }
    }

    /// Uses the database's own rating, or else the worst score. A record with no rating counts as high, so that it
    /// fails a run until someone looks at it.
    fn severity(&self) -> Severity {
        let own = self.database_specific.as_ref().and_then(|extra| by_word(extra["severity"].as_str()?));
        let of_packages = self.affected.iter().flatten().flat_map(|affected| &affected.severity);
        let ratings = self.severity.iter().chain(of_packages).flatten();
        own.or_else(|| ratings.filter_map(Rating::severity).max()).unwrap_or(Severity::High)
    }
}

fn by_word(word: &str) -> Option<Severity> {
    match &*word.to_lowercase() {
        "moderate" => Some(Severity::Medium),
        "none" | "negligible" => Some(Severity::Info),
        word => word.parse().ok(),
    }
}

impl Rating {
    fn severity(&self) -> Option<Severity> {
        let vector = self.score.parse::<cvss::Cvss>().ok();
        by_word(vector.map_or(&*self.score, |vector| vector.severity().as_str()))
    }
}

impl Affected {
    /// Ranges come before single versions, since only they name a fix.
    fn spans(&self, ecosystem: Ecosystem) -> impl Iterator<Item = Span> {
        let ranges = self.ranges.iter().flatten().filter(|range| range.kind != "GIT");
        let singles = self.versions.iter().flatten().filter_map(move |text| Version::parse(ecosystem, text));
        ranges
            .flat_map(move |range| range.spans(ecosystem))
            .chain(singles.map(|version| (Some(version.clone()), End::LastAffected(version))))
    }
}

impl Range {
    fn spans(&self, ecosystem: Ecosystem) -> Vec<Span> {
        let parse = |text: &Option<String>| Version::parse(ecosystem, text.as_deref()?);
        // A limit such as `*` is not a version, and cancels the other limits.
        let limits =
            self.events.iter().filter(|event| event.limit.is_some()).map(|event| parse(&event.limit));
        let limit = limits.collect::<Option<Vec<_>>>().and_then(|limits| limits.into_iter().max());

        // Events may come in any order. Of those at one version, a fix comes before a start, and a last version after it.
        let mut events = Vec::new();
        for event in &self.events {
            let fixed = parse(&event.fixed).zip(event.fixed.clone());
            events.extend(fixed.map(|(at, name)| (Some(at.clone()), 0, Some(End::Fixed(at, name)))));
            // A start that cannot be read counts as the first version, which is the riskier case.
            let start =
                event.introduced.as_ref().map(|text| parse(&event.introduced).filter(|_| text != "0"));
            events.extend(start.map(|at| (at, 1, None)));
            events.extend(
                parse(&event.last_affected).map(|at| (Some(at.clone()), 2, Some(End::LastAffected(at)))),
            );
        }
        events.sort_by(|left, right| (&left.0, left.1).cmp(&(&right.0, right.1)));

        let (mut spans, mut start) = (Vec::new(), None);
        for (at, _, end) in events {
            match end {
                None => drop(start.get_or_insert(at)),
                Some(end) => spans.extend(start.take().map(|start| (start, end))),
            }
        }
        spans.extend(start.map(|start| (start, End::Open)));
        for (_, end) in &mut spans {
            let passes = |limit: &&Version| match &*end {
                End::Fixed(fixed, _) => fixed > *limit,
                End::LastAffected(last) => last >= *limit,
                End::Open | End::Limit(_) => true,
            };
            if let Some(limit) = limit.as_ref().filter(passes) {
                *end = End::Limit(limit.clone());
            }
        }
        spans
    }
}
