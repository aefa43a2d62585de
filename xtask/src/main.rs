//! Development tasks that need more than Rust: `cargo xtask interop | bench | lint | package`.

mod bench;
mod interop;
mod lint;
mod package;
mod peers;
mod shell;

use anyhow::{Result, bail};

fn main() -> Result<()> {
    let part = std::env::args().nth(2);
    match std::env::args().nth(1).as_deref() {
        Some("interop") => interop::run(part.as_deref()),
        Some("bench") => bench::run(part.as_deref()),
        Some("lint") => lint::all(),
        Some("package") => package::check(part.as_deref()),
        _ => bail!(
            "usage: cargo xtask interop [PART] | bench [guard | confinement | source | discovery EARLIER | extensions SKILLS] | lint | package [from-source]"
        ),
    }
}
