//! Orders versions as their registry does.

use mcpwarrant_model::Ecosystem;

/// A parsed version. Only versions of the same ecosystem are ever compared.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Version {
    Python(pep440_rs::Version),
    Dotted(Vec<u64>, semver::Prerelease),
}

impl Version {
    /// Returns `None` if `text` is not a version, such as a commit or a digest.
    pub(super) fn parse(ecosystem: Ecosystem, text: &str) -> Option<Self> {
        if ecosystem == Ecosystem::Pypi { text.parse().ok().map(Self::Python) } else { dotted(text) }
    }
}

/// Parses a semantic version with any count of numbers, because Maven and NuGet have two to four.
fn dotted(text: &str) -> Option<Version> {
    let text = text.trim_start_matches(['v', '=']).split('+').next()?;
    let (numbers, prerelease) = text.split_once('-').unwrap_or((text, ""));
    let mut numbers: Vec<u64> =
        numbers.split('.').map(|number| number.parse().ok()).collect::<Option<_>>()?;
    while numbers.pop_if(|last| *last == 0).is_some() {}
    Some(Version::Dotted(numbers, semver::Prerelease::new(prerelease).ok()?))
}

#[cfg(test)]
mod tests {
    use std::cmp::Ordering;

    use super::*;

    #[test]
    fn versions_are_ordered_by_their_registrys_rules() {
        for (ecosystem, left, right, expected) in [
            (Ecosystem::Npm, "0.10.0", "0.9.9", Some(Ordering::Greater)),
            (Ecosystem::Npm, "1.0.0-beta.2", "1.0.0", Some(Ordering::Less)),
            (Ecosystem::Go, "v1.2.0", "1.2", Some(Ordering::Equal)),
            (Ecosystem::Pypi, "1.0.post1", "1.0", Some(Ordering::Greater)),
            (Ecosystem::Pypi, "2.0rc1", "2.0.0", Some(Ordering::Less)),
            (Ecosystem::Npm, "4f2a9c1", "1.0.0", None),
        ] {
            let both = Version::parse(ecosystem, left).zip(Version::parse(ecosystem, right));
            assert_eq!(both.map(|(left, right)| left.cmp(&right)), expected, "{left} and {right}");
        }
    }
}
