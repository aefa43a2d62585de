//! The linters and type checkers of all that is not Rust, and the check of the dependencies.

use std::fs;
use std::process::Command;

use anyhow::Result;

use crate::peers::{self, CHECKERS, CURRENT, FASTMCP, LEGACY, LINTERS, Python, folder};
use crate::shell::{self, run};

/// Scripts that ship. They are copied beside the peers, whose tools then check them too.
const SHIPPED: [(&str, &str); 5] = [
    ("crates/clients/src", "opencode_plugin.js"),
    ("crates/sandbox/src", "memory-usage.cjs"),
    ("crates/sandbox/src", "through-proxy.cjs"),
    ("packages/cli", "assemble.js"),
    ("packages/cli", "mcpwarrant.js"),
];

pub fn all() -> Result<()> {
    javascript()?;
    python()?;
    CHECKERS.install()?;
    let here = |program| {
        let mut command = Command::new(program);
        command.current_dir(shell::repository());
        command
    };
    run(here("sh".into())
        .args(["-c", "shellcheck --external-sources .ci/* .github/*/*.sh fit/retrain fuzz/run"]))?;
    // `cargo fmt` does not see the modules that the registry's macro declares.
    run(here("sh".into()).args(["-c", "rustfmt --edition 2024 --check crates/rules/src/rules/*.rs"]))?;
    run(&mut here(CHECKERS.program("actionlint")))?;
    run(here(CHECKERS.program("cargo-deny")).args(["--locked", "check", "licenses", "bans", "sources"]))
}

fn javascript() -> Result<()> {
    peers::install_scripts()?;
    for (home, name) in SHIPPED {
        fs::copy(shell::repository().join(home).join(name), folder().join(name))?;
    }
    let node = |name: &str| Command::new(folder().join("node_modules/.bin").join(name));
    run(node("eslint")
        .args(["*.js", "*.cjs", "apps/*.js", "clients/*.js", "confined/*.js", "guard/src"])
        .current_dir(folder()))?;
    run(node("tsc").current_dir(folder()))?;
    run(node("tsc").current_dir(folder().join("guard")))
}

fn python() -> Result<()> {
    [CURRENT, FASTMCP, LEGACY, LINTERS].iter().try_for_each(Python::install)?;
    run(Command::new(LINTERS.program("ruff")).args(["check", "--no-cache"]).arg(shell::repository()))?;
    for (scripts, python) in [
        (&["server_current.py", "protected.py", "tenants.py", "visit.py"][..], CURRENT),
        (&["protected_fastmcp.py"], FASTMCP),
        (&["server_legacy.py"], LEGACY),
    ] {
        let mut mypy = Command::new(LINTERS.program("mypy"));
        mypy.arg("--strict").args(scripts).arg("--python-executable").arg(python.program("python"));
        run(mypy.current_dir(folder()))?;
    }
    // PyTorch takes gigabytes, so the training code is checked without its types.
    let mut mypy = Command::new(LINTERS.program("mypy"));
    mypy.args(["--strict", "--ignore-missing-imports", "--allow-subclassing-any", "--no-warn-return-any"]);
    run(mypy.arg(shell::repository().join("fit/training")).current_dir(folder()))
}
