//! Has the official client drive `serve` through a whole review, in both eras.

use anyhow::Result;

use crate::peers;
use crate::shell::{self, in_scratch};

pub(super) fn check() -> Result<()> {
    let home = tempfile::tempdir()?;
    shell::run(in_scratch("node", home.path()).arg(peers::folder().join("assistant.js")).arg(shell::binary()))
}
