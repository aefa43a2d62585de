//! Runs the release binary on real servers.

mod apps;
mod calling;
mod clients;
mod confined;
mod confining;
mod conformance;
mod guarding;
mod launchers;
mod listing;
mod pinning;
mod probing;
mod reading;
mod reviewing;
mod serving;

use anyhow::Result;
pub use confining::with_registries;

use crate::peers::{self, CURRENT, FASTMCP, LEGACY, UV};
use crate::shell;

type Part = (&'static str, fn() -> Result<()>);

const PARTS: [Part; 15] = [
    ("listing", listing::compare),
    ("confining", confining::node_through_the_proxy),
    ("pinning", pinning::check),
    ("reviewing", reviewing::check),
    ("probing", probing::check),
    ("calling", calling::check),
    ("guarding", guarding::check),
    ("confined", confined::check),
    ("apps", apps::check),
    ("clients", clients::check),
    ("places", clients::compare_places),
    ("hooks", clients::check_hooks),
    ("launchers", launchers::check),
    ("serving", serving::check),
    ("conformance", conformance::run),
];

/// `only` names one part.
pub fn run(only: Option<&str>) -> Result<()> {
    let part = |name: &str, check: fn() -> Result<()>| {
        if only.is_none_or(|only| only == name) { check() } else { Ok(()) }
    };
    anyhow::ensure!(
        only.is_none_or(|only| only == "reading" || PARTS.iter().any(|(name, _)| *name == only)),
        "there is no such part"
    );
    let prepare = || {
        peers::install_scripts()?;
        peers::cache_for_npx(pinning::FLOATING)?;
        peers::NEW_NODE.install()?;
        [CURRENT, FASTMCP, LEGACY, UV].iter().try_for_each(peers::Python::install)?;
        part("confined", confined::install)?;
        part("apps", apps::install)?;
        part("clients", clients::install)?;
        part("places", clients::install)?;
        part("hooks", clients::install)?;
        part("conformance", conformance::build)?;
        part("reading", reading::check)?;
        part("confining", confining::from_an_empty_cache)
    };
    shell::offline(prepare, || PARTS.into_iter().try_for_each(|(name, check)| part(name, check)))
}
