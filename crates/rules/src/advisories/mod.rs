//! Looks up which packages are known to be malicious or vulnerable.

mod osv;
mod version;

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use mcpwarrant_model::{Confidence, Ecosystem, Package, Setup, Severity};

use crate::known;
use version::Version;

/// The day up to which the built-in list is complete.
pub const BUILT_IN_DATE: &str = "2026-06-11";

const BUILT_IN: &str = include_str!("../../data/advisories.tsv");

/// The advisories on the packages of one setup.
#[derive(Debug, Default)]
pub struct Advisories {
    /// Only those on the wanted packages are kept, since a whole OSV export holds hundreds of thousands of records.
    by_package: HashMap<(Ecosystem, String), Vec<Affected>>,
    added: usize,
}

#[derive(Debug)]
pub(crate) struct Advisory {
    malicious: bool,
    /// The main id, then its aliases.
    pub ids: Vec<String>,
    pub severity: Severity,
    pub summary: Cow<'static, str>,
}

/// One range of versions that an advisory is about.
#[derive(Debug)]
struct Affected {
    advisory: Arc<Advisory>,
    /// `None` means that the range starts at the first release.
    introduced: Option<Version>,
    end: End,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum End {
    Open,
    /// The second field is the version as the advisory writes it.
    Fixed(Version, String),
    LastAffected(Version),
    /// The record says nothing about this version or a later one.
    Limit(Version),
}

impl Advisories {
    pub fn built_in(setup: &Setup) -> Self {
        let packages = setup.servers.iter().flat_map(|server| &server.launch.packages);
        let dependencies =
            setup.servers.iter().flat_map(|server| &server.code).flat_map(|code| &code.dependencies);
        Self::on(packages.chain(dependencies).map(key).collect())
    }

    fn on(wanted: Vec<(Ecosystem, String)>) -> Self {
        let names = wanted.iter().flat_map(|(ecosystem, name)| advisory_names(*ecosystem, name));
        let mut advisories = Self { by_package: names.map(|key| (key, Vec::new())).collect(), added: 0 };
        for line in BUILT_IN.lines().filter(|_| !wanted.is_empty()) {
            advisories.add_row(line);
        }
        advisories
    }

    /// Adds one OSV record.
    pub fn add_osv(&mut self, json: &[u8]) -> Result<(), serde_json::Error> {
        serde_json::from_slice::<osv::Record>(json)?.add_to(&mut self.by_package);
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

    /// Returns the report of malware that covers what `package` would download.
    pub(crate) fn malware(&self, package: &Package) -> Option<(&Advisory, Confidence)> {
        let mut reports = self.about(package).filter(|affected| affected.advisory.malicious);
        if package.pinned && package.version.is_some() {
            let version = version_of(package);
            return reports
                .find(|affected| affected.covers(version.as_ref()))
                .map(|found| (&*found.advisory, Confidence::High));
        }
        let Affected { advisory, end, .. } = reports.min_by_key(|affected| affected.end != End::Open)?;
        match end {
            End::Open => Some((advisory, Confidence::High)),
            // A hijacked package gets clean releases from its maintainer later. A squatter's package never does.
            End::Fixed(..) => None,
            End::LastAffected(_) | End::Limit(_) => {
                (!known::is_established(package)).then_some((advisory, Confidence::Medium))
            }
        }
    }

    /// Returns the worst advisory first. An unpinned package gets its newest release, so past flaws do not count.
    pub(crate) fn vulnerabilities(&self, package: &Package) -> Vec<&Advisory> {
        let (version, mut ids, mut seen) = (version_of(package), HashSet::new(), HashSet::new());
        let covering =
            self.about(package).filter(|affected| package.pinned && affected.covers(version.as_ref()));
        let advisories = covering.map(|affected| &*affected.advisory).filter(|advisory| !advisory.malicious);
        // Several databases publish one flaw, each under its own id with the others as aliases.
        let is_new = |advisory: &&Advisory| {
            seen.insert(std::ptr::from_ref(*advisory))
                && advisory.ids.iter().filter(|id| !ids.insert(id.to_string())).count() == 0
        };
        let mut found: Vec<_> = advisories.filter(is_new).collect();
        found.sort_by_key(|advisory| std::cmp::Reverse(advisory.severity));
        found
    }

    /// Returns the first release, from the pinned one on, that no advisory covers.
    pub(crate) fn first_safe_version<'a>(&'a self, package: &'a Package) -> Option<&'a str> {
        let (mut version, mut written) = (version_of(package)?, package.version.as_deref()?);
        let mut ranges: Vec<_> = self.about(package).collect();
        ranges.sort_by_key(|affected| &affected.introduced);
        // A range that names no fix may still end before the fix of another.
        let mut unfixed = Vec::new();
        for affected in ranges {
            match &affected.end {
                End::Fixed(fixed, name) if affected.covers(Some(&version)) => {
                    (version, written) = (fixed.clone(), name)
                }
                _ => unfixed.push(affected),
            }
        }
        unfixed.iter().all(|affected| !affected.covers(Some(&version))).then_some(written)
    }

    fn about(&self, package: &Package) -> impl Iterator<Item = &Affected> {
        let (ecosystem, name) = key(package);
        Vec::from_iter(advisory_names(ecosystem, &name))
            .into_iter()
            .filter_map(|key| self.by_package.get(&key))
            .flatten()
    }

    /// Adds a row of the built-in list. Returns `None` if the line is not a row, or its package is not wanted.
    fn add_row(&mut self, line: &'static str) -> Option<()> {
        let mut columns = line.split('\t');
        let ecosystem = Ecosystem::from_name(columns.next()?)?;
        let ranges = self.by_package.get_mut(&(ecosystem, ecosystem.normalize(columns.next()?)))?;
        let [kind, introduced, fixed, last, ids, severity, summary] = columns.collect::<Vec<_>>()[..] else {
            return None;
        };
        let advisory = Advisory {
            malicious: kind == "malicious",
            ids: ids.split(',').map(str::to_owned).collect(),
            severity: severity.parse().ok()?,
            summary: summary.into(),
        };
        let parse = |text| Version::parse(ecosystem, text);
        ranges.push(Affected {
            advisory: Arc::new(advisory),
            introduced: if introduced == "0" { None } else { Some(parse(introduced)?) },
            end: match (fixed, last) {
                ("", "") => End::Open,
                ("", last) => End::LastAffected(parse(last)?),
                (fixed, _) => End::Fixed(parse(fixed)?, fixed.to_owned()),
            },
        });
        Some(())
    }
}

impl Advisory {
    pub(crate) fn id(&self) -> &str {
        self.ids.first().map_or("", String::as_str)
    }

    /// Whether its summary puts the flaw in the HTTP transport, which a server on stdio does not start.
    pub(crate) fn needs_listener(&self) -> bool {
        const TRANSPORTS: [&str; 3] = ["http", "sse", "streamable"];
        // These name a request that the server sends, or a listener that it opens whatever its transport.
        const ELSEWHERE: [&str; 6] = ["ssrf", "forgery", "stdio", "dashboard", "inspector", "ui"];
        let summary = self.summary.to_lowercase();
        let words: Vec<_> = summary.split(|c: char| !c.is_alphanumeric()).collect();
        let names_transport = |pair: &[&str]| {
            pair == ["dns", "rebinding"]
                || (TRANSPORTS.contains(&pair[0])
                    && matches!(pair[1], "transport" | "transports" | "mode" | "server"))
        };
        words.windows(2).any(names_transport) && !words.iter().any(|word| ELSEWHERE.contains(word))
    }
}

impl Affected {
    /// A commit or a digest has no place in the order of versions, so only a range of all versions covers it.
    fn covers(&self, version: Option<&Version>) -> bool {
        let Some(version) = version else { return self.introduced.is_none() && self.end == End::Open };
        self.introduced.as_ref().is_none_or(|start| version >= start)
            && match &self.end {
                End::Open => true,
                End::Fixed(end, _) | End::Limit(end) => version < end,
                End::LastAffected(last) => version <= last,
            }
    }
}

/// Yields the names that advisories on a package can be filed under. For Go, these include its parent modules.
fn advisory_names(ecosystem: Ecosystem, name: &str) -> impl Iterator<Item = (Ecosystem, String)> {
    const MAX_MODULE_DEPTH: usize = 16;
    let modules = name.match_indices('/').filter(move |_| ecosystem == Ecosystem::Go).take(MAX_MODULE_DEPTH);
    modules.map(|(at, _)| &name[..at]).chain([name]).map(move |name| (ecosystem, name.to_owned()))
}

fn version_of(package: &Package) -> Option<Version> {
    Version::parse(package.ecosystem, package.version.as_deref()?)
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
            let key = (ecosystem, ecosystem.normalize(columns[1]));
            let mut advisories = Advisories { by_package: [(key.clone(), Vec::new())].into(), added: 0 };
            advisories.add_row(line).expect(line);
            let start = Version::parse(ecosystem, if columns[3] == "0" { "0.0.0-a0" } else { columns[3] });
            assert!(advisories.by_package[&key][0].covers(start.as_ref()), "{line}");
        }
    }
}
