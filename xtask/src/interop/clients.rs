//! Real clients list the servers that we list. They reach the same servers with the same secrets, whatever mcpwarrant does to their configs.

use anyhow::Result;

use crate::peers::CLIENTS;
use crate::shell::{self, in_scratch};

pub(super) fn install() -> Result<()> {
    CLIENTS.install()
}

pub(super) fn check() -> Result<()> {
    let home = tempfile::tempdir()?;
    shell::run(in_scratch("node", home.path()).arg(CLIENTS.main_script()).arg(shell::binary()))
}

pub(super) fn compare_places() -> Result<()> {
    let home = tempfile::tempdir()?;
    shell::run(
        in_scratch("node", home.path())
            .arg(CLIENTS.main_script().with_file_name("places.js"))
            .arg(shell::binary()),
    )
}

/// Drives each client with a scripted model, to see that the guard's hooks stop an attack and leave honest work alone.
pub(super) fn check_hooks() -> Result<()> {
    let (home, script) = (tempfile::tempdir()?, CLIENTS.main_script().with_file_name("hooks.js"));
    shell::run(in_scratch("node", home.path()).arg(script).arg(shell::binary()))
}
