//! Orders versions as their registry does.

use std::cmp::Ordering;

use mcpwarrant_model::Ecosystem;

/// `None` if either is no version, such as a commit or a digest.
pub(super) fn compare(ecosystem: Ecosystem, left: &str, right: &str) -> Option<Ordering> {
    if ecosystem == Ecosystem::Pypi {
        let parse = |text: &str| text.parse::<pep440_rs::Version>().ok();
        return Some(parse(left)?.cmp(&parse(right)?));
    }
    Some(dotted(left)?.cmp(&dotted(right)?))
}

/// Semantic versioning with any count of numbers, since Maven and NuGet have two to four.
fn dotted(text: &str) -> Option<(Vec<u64>, semver::Prerelease)> {
    let text = text.trim_start_matches(['v', '=']).split('+').next()?;
    let (numbers, prerelease) = text.split_once('-').unwrap_or((text, ""));
    let mut numbers: Vec<u64> =
        numbers.split('.').map(|number| number.parse().ok()).collect::<Option<_>>()?;
    while numbers.pop_if(|last| *last == 0).is_some() {}
    Some((numbers, semver::Prerelease::new(prerelease).ok()?))
}

#[cfg(test)]
mod tests {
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
            assert_eq!(compare(ecosystem, left, right), expected, "{left} and {right}");
        }
    }
}
