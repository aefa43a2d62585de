//! Runs the release binary on real servers.

mod listing;
mod pinning;

use anyhow::Result;

use crate::peers::{self, CURRENT, LEGACY};
use crate::shell;

pub fn run() -> Result<()> {
    let prepare = || {
        peers::install_scripts()?;
        peers::cache_for_npx(pinning::FLOATING)?;
        CURRENT.install().and(LEGACY.install())
    };
    shell::offline(prepare, || listing::compare().and_then(|()| pinning::check()))
}
