//! Packages that are known to be malicious or vulnerable.

mod osv;
mod version;

use std::borrow::Cow;
use std::cmp::Ordering;

use mcpwarrant_model::{Confidence, Ecosystem, Package, Setup, Severity};

use crate::known;

/// The day up to which the built-in list is complete.
pub const BUILT_IN_DATE: &str = "2026-06-11";

const BUILT_IN: &str = include_str!("../../data/advisories.tsv");

/// The advisories on the packages of one setup.
#[derive(Debug, Default)]
pub struct Advisories {
    /// Only these are kept, since a whole OSV export holds hundreds of thousands of records.
    wanted: Vec<(Ecosystem, String)>,
    entries: Vec<Advisory>,
    added: usize,
}

/// One range of affected versions.
#[derive(Clone, Debug)]
pub(crate) struct Advisory {
    ecosystem: Ecosystem,
    /// Normalized.
    package: String,
    malicious: bool,
    introduced: String,
    end: End,
    /// The main id, then its aliases.
    pub ids: Vec<String>,
    pub severity: Severity,
    pub summary: Cow<'static, str>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum End {
    Open,
    Fixed(String),
    LastAffected(String),
}

impl Advisories {
    pub fn built_in(setup: &Setup) -> Self {
        let packages = setup.servers.iter().flat_map(|server| &server.launch.packages);
        let dependencies =
            setup.servers.iter().flat_map(|server| &server.code).flat_map(|code| &code.dependencies);
        Self::on(packages.chain(dependencies).map(key).collect())
    }

    fn on(wanted: Vec<(Ecosystem, String)>) -> Self {
        let mut advisories = Self { wanted, entries: Vec::new(), added: 0 };
        if !advisories.wanted.is_empty() {
            advisories.entries = BUILT_IN.lines().filter_map(|line| advisories.wanted_row(line)).collect();
        }
        advisories
    }

    /// Adds one OSV record.
    pub fn add_osv(&mut self, json: &[u8]) -> Result<(), serde_json::Error> {
        let record: osv::Record = serde_json::from_slice(json)?;
        let entries = record.advisories(|ecosystem, name| self.wants(ecosystem, name));
        self.entries.extend(entries);
        self.added += 1;
        Ok(())
    }

    pub fn is_malware(&self, package: &Package) -> bool {
        self.malware(package).is_some()
    }

    /// How many OSV records were read.
    pub fn added(&self) -> usize {
        self.added
    }

    /// The report of malware that covers what `package` would download.
    pub(crate) fn malware(&self, package: &Package) -> Option<(&Advisory, Confidence)> {
        let mut reports = self.about(package).filter(|advisory| advisory.malicious);
        if let Some(version) = package.version.as_deref().filter(|_| package.pinned) {
            return reports.find(|advisory| advisory.covers(version)).map(|found| (found, Confidence::High));
        }
        let report = reports.min_by_key(|advisory| advisory.end != End::Open)?;
        match report.end {
            End::Open => Some((report, Confidence::High)),
            // The maker's later releases replace those of a hijacker. A squatter has no honest ones.
            End::Fixed(_) => None,
            End::LastAffected(_) => (!known::is_established(package)).then_some((report, Confidence::Medium)),
        }
    }

    /// Worst first. An unpinned package gets its newest release, so its past faults do not count.
    pub(crate) fn vulnerabilities(&self, package: &Package) -> Vec<&Advisory> {
        let Some(version) = package.version.as_deref().filter(|_| package.pinned) else { return Vec::new() };
        let mut found: Vec<&Advisory> = Vec::new();
        for advisory in self.about(package).filter(|advisory| !advisory.malicious && advisory.covers(version))
        {
            if !found.iter().any(|known| known.ids.iter().any(|id| advisory.ids.contains(id))) {
                found.push(advisory);
            }
        }
        found.sort_by_key(|advisory| std::cmp::Reverse(advisory.severity));
        found
    }

    /// The first release from the pinned one on that no advisory covers, if one is known.
    pub(crate) fn first_safe_version<'a>(&'a self, package: &'a Package) -> Option<&'a str> {
        let mut version = package.version.as_deref()?;
        // Each step passes the end of one range, so this ends.
        while let Some(advisory) = self.about(package).find(|advisory| advisory.covers(version)) {
            let End::Fixed(fixed) = &advisory.end else { return None };
            version = fixed;
        }
        Some(version)
    }

    fn about(&self, package: &Package) -> impl Iterator<Item = &Advisory> {
        let (ecosystem, name) = key(package);
        self.entries
            .iter()
            .filter(move |advisory| advisory.ecosystem == ecosystem && advisory.is_about(&name))
    }

    fn wants(&self, ecosystem: Ecosystem, name: &str) -> bool {
        self.wanted.iter().any(|wanted| wanted.0 == ecosystem && is_within(ecosystem, &wanted.1, name))
    }

    fn wanted_row(&self, line: &'static str) -> Option<Advisory> {
        let mut columns = line.split('\t');
        let ecosystem = Ecosystem::from_name(columns.next()?)?;
        let package =
            Some(ecosystem.normalize(columns.next()?)).filter(|name| self.wants(ecosystem, name))?;
        let [kind, introduced, fixed, last, ids, severity, summary] = columns.collect::<Vec<_>>()[..] else {
            return None;
        };
        Some(Advisory {
            ecosystem,
            package,
            malicious: kind == "malicious",
            introduced: introduced.to_owned(),
            end: match (fixed, last) {
                ("", "") => End::Open,
                ("", last) => End::LastAffected(last.to_owned()),
                (fixed, _) => End::Fixed(fixed.to_owned()),
            },
            ids: ids.split(',').map(str::to_owned).collect(),
            severity: severity.parse().ok()?,
            summary: summary.into(),
        })
    }
}

impl Advisory {
    pub(crate) fn id(&self) -> &str {
        self.ids.first().map_or("", String::as_str)
    }

    fn is_about(&self, name: &str) -> bool {
        is_within(self.ecosystem, name, &self.package)
    }

    fn covers(&self, version: &str) -> bool {
        let compared = |other: &str| version::compare(self.ecosystem, version, other);
        let has_begun = self.introduced == "0" || compared(&self.introduced).is_some_and(Ordering::is_ge);
        has_begun
            && match &self.end {
                End::Open => true,
                End::Fixed(fixed) => compared(fixed).is_some_and(Ordering::is_lt),
                End::LastAffected(last) => compared(last).is_some_and(Ordering::is_le),
            }
    }
}

/// Go runs a package below the module that an advisory names.
fn is_within(ecosystem: Ecosystem, name: &str, advised: &str) -> bool {
    name.strip_prefix(advised)
        .is_some_and(|rest| rest.is_empty() || (ecosystem == Ecosystem::Go && rest.starts_with('/')))
}

fn key(package: &Package) -> (Ecosystem, String) {
    (package.ecosystem, package.ecosystem.normalize(&package.name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_built_in_row_is_read_and_covers_its_own_start() {
        for line in BUILT_IN.lines().filter(|line| !line.starts_with('#')) {
            let columns: Vec<_> = line.split('\t').collect();
            let ecosystem = Ecosystem::from_name(columns[0]).unwrap();
            let advisories = Advisories {
                wanted: vec![(ecosystem, ecosystem.normalize(columns[1]))],
                entries: Vec::new(),
                added: 0,
            };
            let advisory = advisories.wanted_row(line).expect(line);
            assert!(advisory.covers(if columns[3] == "0" { "0.0.0-a0" } else { columns[3] }), "{line}");
        }
    }
}
