//! Runs the release binary on real servers.

mod confining;
mod listing;
mod pinning;

use anyhow::Result;

use crate::peers::{self, CURRENT, LEGACY, UV};
use crate::shell;

pub fn run() -> Result<()> {
    let prepare = || {
        peers::install_scripts()?;
        peers::cache_for_npx(pinning::FLOATING)?;
        [CURRENT, LEGACY, UV].iter().try_for_each(peers::Python::install)?;
        confining::from_an_empty_cache()
    };
    shell::offline(prepare, || {
        listing::compare()?;
        confining::node_through_the_proxy()?;
        pinning::check()
    })
}
