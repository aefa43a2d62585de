//! The parts of an OSV record that say which releases are affected.

use mcpwarrant_model::{Ecosystem, Severity};
use serde::Deserialize;

use super::{Advisory, End, version};

#[derive(Deserialize)]
pub(super) struct Record {
    id: String,
    aliases: Option<Vec<String>>,
    summary: Option<String>,
    withdrawn: Option<String>,
    affected: Option<Vec<Affected>>,
    database_specific: Option<serde_json::Value>,
}

#[derive(Deserialize)]
struct Affected {
    package: Option<Package>,
    versions: Option<Vec<String>>,
    ranges: Option<Vec<Range>>,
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
}

impl Record {
    pub(super) fn advisories(&self, is_wanted: impl Fn(Ecosystem, &str) -> bool) -> Vec<Advisory> {
        let ids: Vec<_> = [&self.id].into_iter().chain(self.aliases.iter().flatten()).cloned().collect();
        let summary = self.summary.as_deref().unwrap_or("No summary is given");
        let malicious = ids.iter().any(|id| id.starts_with("MAL-")) || summary.starts_with("Malware in ");
        let mut found = Vec::new();
        for affected in self.affected.iter().flatten().filter(|_| self.withdrawn.is_none()) {
            let Some(package) = &affected.package else { continue };
            let Some(ecosystem) = Ecosystem::from_name(&package.ecosystem) else { continue };
            let name = ecosystem.normalize(&package.name);
            if is_wanted(ecosystem, &name) {
                found.extend(affected.spans(ecosystem).into_iter().map(|(introduced, end)| Advisory {
                    ecosystem,
                    package: name.clone(),
                    malicious,
                    introduced,
                    end,
                    ids: ids.clone(),
                    severity: self.severity(),
                    summary: summary.to_owned().into(),
                }));
            }
        }
        found
    }

    /// A record that is not rated counts as high, so that it fails a run until someone looks.
    fn severity(&self) -> Severity {
        match self.database_specific.as_ref().and_then(|extra| extra["severity"].as_str()) {
            Some("MODERATE") => Severity::Medium,
            rating => rating.and_then(|name| name.parse().ok()).unwrap_or(Severity::High),
        }
    }
}

impl Affected {
    /// Ranges come before single versions, since only they name a fix.
    fn spans(&self, ecosystem: Ecosystem) -> Vec<(String, End)> {
        let mut spans = Vec::new();
        for range in self.ranges.iter().flatten().filter(|range| range.kind != "GIT") {
            let ends: Vec<_> = range.events.iter().filter_map(Event::end).collect();
            // Events may come in any order, so each start takes the nearest end after it.
            for start in range.events.iter().filter_map(|event| event.introduced.as_ref()) {
                let order = |left: &str, right: &str| version::compare(ecosystem, left, right);
                let is_after = |(at, end): &&(&str, End)| {
                    start == "0"
                        || order(at, start)
                            .is_some_and(|o| o.is_gt() || (o.is_eq() && matches!(end, End::LastAffected(_))))
                };
                let nearest = ends.iter().filter(is_after).reduce(|best, next| {
                    if order(next.0, best.0).is_some_and(std::cmp::Ordering::is_lt) { next } else { best }
                });
                spans.push((start.clone(), nearest.map_or(End::Open, |(_, end)| end.clone())));
            }
        }
        let singles = self.versions.iter().flatten();
        spans.extend(singles.map(|version| (version.clone(), End::LastAffected(version.clone()))));
        spans
    }
}

impl Event {
    fn end(&self) -> Option<(&str, End)> {
        let fixed = self.fixed.as_deref().map(|at| (at, End::Fixed(at.to_owned())));
        fixed.or_else(|| self.last_affected.as_deref().map(|at| (at, End::LastAffected(at.to_owned()))))
    }
}
