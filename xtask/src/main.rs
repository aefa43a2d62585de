//! Development tasks that need more than Rust: `cargo xtask interop | bench | lint`.

mod bench;
mod interop;
mod peers;
mod shell;

use anyhow::{Result, bail};

fn main() -> Result<()> {
    match std::env::args().nth(1).as_deref() {
        Some("interop") => interop::run(std::env::args().nth(2).as_deref()),
        Some("bench") => bench::run(std::env::args().nth(2).as_deref()),
        Some("lint") => peers::lint(),
        _ => bail!("usage: cargo xtask interop [PART] | bench [guard] | lint"),
    }
}
