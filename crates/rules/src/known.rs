//! Knows the packages that many people use, and that a squatter would therefore imitate.

use mcpwarrant_model::{Ecosystem, Package, Server, Trait};

const PACKAGES: &str = include_str!("../data/known-packages.txt");
const TRAITS: &str = include_str!("../data/known-traits.txt");

/// Yields each well-known package with its normalized name. `@scope/*` stands for a publisher's whole scope.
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

/// Returns the traits that a well-known server has by default, if its tools were not listed.
pub(crate) fn traits(server: &Server) -> Vec<Trait> {
    let packages = server.launch.packages.iter().map(|package| package.ecosystem.normalize(&package.name));
    let hosts = server.launch.endpoints.iter().filter_map(|url| Some(url.text.split('/').nth(2)?.to_owned()));
    let letters = packages
        .chain(hosts)
        .filter(|_| server.listing.catalog.is_none() && !server.tool_filter.hides_all())
        .find_map(|name| TRAITS.lines().find_map(|line| line.strip_prefix(&name)?.strip_prefix(' ')));
    let all = Trait::ALL.into_iter().zip(['U', 'P', 'W']);
    all.filter(|(_, letter)| letters.is_some_and(|letters| letters.contains(*letter)))
        .map(|(found, _)| found)
        .collect()
}

/// Returns the `@scope` of an npm name.
pub(crate) fn scope(name: &str) -> Option<&str> {
    name.split_once('/').map(|(scope, _)| scope).filter(|scope| scope.starts_with('@'))
}
