//! Packages that many people use, and that a squatter would therefore imitate.

use mcpwarrant_model::{Ecosystem, Package};

const PACKAGES: &str = include_str!("../data/known-packages.txt");

/// Each well-known package, with its name normalized. `@scope/*` stands for a maker's whole scope.
pub(crate) fn packages() -> impl Iterator<Item = (Ecosystem, &'static str)> {
    PACKAGES.lines().filter_map(|line| {
        let (ecosystem, name) = line.split_once(' ')?;
        Some((Ecosystem::from_name(ecosystem)?, name))
    })
}

/// Whether `package` is well known, or comes from the scope of one that is.
pub(crate) fn is_established(package: &Package) -> bool {
    let name = package.ecosystem.normalize(&package.name);
    packages().any(|(ecosystem, known)| {
        ecosystem == package.ecosystem
            && (known == name || scope(known).is_some_and(|s| Some(s) == scope(&name)))
    })
}

/// The `@scope` of an npm name.
pub(crate) fn scope(name: &str) -> Option<&str> {
    name.split_once('/').map(|(scope, _)| scope).filter(|scope| scope.starts_with('@'))
}
