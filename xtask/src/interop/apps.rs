//! The official MCP Apps example servers give the same bytes through the guard as without it.

use anyhow::Result;

use crate::peers::APPS;
use crate::shell::{self, in_scratch};

pub(super) fn install() -> Result<()> {
    APPS.install()
}

pub(super) fn check() -> Result<()> {
    let home = tempfile::tempdir()?;
    shell::run(in_scratch("node", home.path()).arg(APPS.main_script()).arg(shell::binary()))
}
