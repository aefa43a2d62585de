//! Installs the pinned npm and PyPI packages, beside a copy of the scripts in `peers/`.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use crate::shell::{self, run};

/// A Python environment: its name and what it holds.
pub struct Python(&'static str, &'static [&'static str]);

pub const CURRENT: Python = Python(
    "current",
    &[
        "mcp==2.4.1",
        "mcp-server-git==2026.10.19",
        "mcp-server-fetch==2026.10.24",
        "mcp-server-time==2026.10.19",
    ],
);
pub const FASTMCP: Python = Python("fastmcp", &["fastmcp==4.2.10"]);
pub const LEGACY: Python = Python("legacy", &["mcp==1.26.0"]);
pub const RIVALS: Python = Python("rivals", &["mcplint-sec==0.6.0", "mcp-tool-auditor==1.10.2"]);
pub const UV: Python = Python("uv", &["uv==0.13.15"]);
const LINTERS: Python = Python("linters", &["ruff==0.17.8", "mypy==2.5.0"]);

pub fn folder() -> PathBuf {
    shell::target().join("peers")
}

impl Python {
    pub fn program(&self, name: &str) -> PathBuf {
        folder().join(self.0).join("bin").join(name)
    }

    pub fn install(&self) -> Result<()> {
        once(self.0, &self.1.join(" "), || {
            run(Command::new("python3").args(["-m", "venv", "--clear"]).arg(folder().join(self.0)))?;
            run(Command::new(self.program("pip"))
                .args(["install", "--quiet", "--disable-pip-version-check"])
                .args(self.1))
        })
    }
}

pub fn install_scripts() -> Result<()> {
    fs::create_dir_all(folder())?;
    for entry in fs::read_dir(shell::repository().join("xtask/peers"))? {
        let entry = entry?;
        if entry.file_type()?.is_file() {
            fs::copy(entry.path(), folder().join(entry.file_name()))?;
        }
    }
    // The package goes beside them, to be tested and checked with the same tools.
    fs::create_dir_all(folder().join("guard/src"))?;
    for file in ["package.json", "tsconfig.json", "src/index.js"] {
        fs::copy(shell::repository().join("packages/guard").join(file), folder().join("guard").join(file))?;
    }
    once("npm", &fs::read_to_string(folder().join("package-lock.json"))?, || {
        run(Command::new("npm")
            .args(["ci", "--ignore-scripts", "--no-audit", "--no-fund"])
            .current_dir(folder()))
    })
}

/// The conformance suite needs a newer Node than Debian's.
pub fn install_new_node() -> Result<()> {
    const SPEC: &str = "nodejs=26";
    once("node", SPEC, || {
        let mut micromamba = Command::new("micromamba");
        run(micromamba
            .args(["create", "--quiet", "--yes", "--channel", "conda-forge", SPEC, "--prefix"])
            .arg(folder().join("node")))
    })
}

pub fn new_node() -> PathBuf {
    folder().join("node/bin/node")
}

/// Has npx put `spec` into a cache of its own, without running it. Returns that cache.
pub fn cache_for_npx(spec: &str) -> Result<PathBuf> {
    let cache = folder().join("npx-cache");
    once("npx", spec, || {
        let mut npm = Command::new("npm");
        npm.args(["exec", "--yes", "--ignore-scripts", "--package", spec, "--", "node", "--version"]);
        run(npm.env("npm_config_cache", &cache).current_dir(std::env::temp_dir()))
    })?;
    Ok(cache)
}

/// Runs `install` unless it has already succeeded for this `content`.
fn once(name: &str, content: &str, install: impl FnOnce() -> Result<()>) -> Result<()> {
    let stamp = folder().join(format!("{name}.installed"));
    if fs::read_to_string(&stamp).is_ok_and(|installed| installed == content) {
        return Ok(());
    }
    install()?;
    Ok(fs::write(stamp, content)?)
}

/// The linters and type checkers of the scripts' own languages.
pub fn lint() -> Result<()> {
    install_scripts()?;
    [CURRENT, FASTMCP, LEGACY, LINTERS].iter().try_for_each(Python::install)?;
    let node = |name: &str| Command::new(folder().join("node_modules/.bin").join(name));
    fs::copy(
        shell::repository().join("crates/sandbox/src/through-proxy.cjs"),
        folder().join("through-proxy.cjs"),
    )?;
    run(node("eslint").args(["*.js", "*.cjs", "guard/src"]).current_dir(folder()))?;
    run(node("tsc").current_dir(folder()))?;
    run(node("tsc").current_dir(folder().join("guard")))?;
    run(Command::new(LINTERS.program("ruff")).args(["check", "--no-cache"]).arg(shell::repository()))?;
    for (script, python) in [
        ("server_current.py", CURRENT),
        ("protected.py", CURRENT),
        ("tenants.py", CURRENT),
        ("visit.py", CURRENT),
        ("protected_fastmcp.py", FASTMCP),
        ("server_legacy.py", LEGACY),
    ] {
        let mut mypy = Command::new(LINTERS.program("mypy"));
        run(mypy
            .args(["--strict", script, "--python-executable"])
            .arg(python.program("python"))
            .current_dir(folder()))?;
    }
    Ok(())
}
