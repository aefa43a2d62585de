//! Installs the pinned npm, PyPI and conda-forge packages, beside a copy of the scripts in `peers/`.

use std::fs;
use std::path::{Path, PathBuf};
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
pub const SKILL_SCANNER: Python = Python("skill-scanner", &["cisco-ai-skill-scanner==2.3.2"]);
pub const UV: Python = Python("uv", &["uv==0.13.15"]);
pub const LINTERS: Python = Python("linters", &["ruff==0.17.8", "mypy==2.5.0"]);
pub const PACKAGING: Python = Python("packaging", &["maturin==1.17.0", "pre-commit==4.7.0"]);

/// Programs from conda-forge: a name for their folder, and what it holds.
pub struct Conda(&'static str, &'static [&'static str]);

/// The conformance suite needs a newer Node than Debian's.
pub const NEW_NODE: Conda = Conda("node", &["nodejs=26"]);
pub const CHECKERS: Conda = Conda("checkers", &["actionlint=1.7.12", "cargo-deny=0.19.0"]);

/// A folder in `peers/` with a `package.json` of its own. Its packages are large, so only its users install them.
pub struct NodeProject(&'static str);

pub const APPS: NodeProject = NodeProject("apps");
pub const CLIENTS: NodeProject = NodeProject("clients");

pub fn folder() -> PathBuf {
    shell::target().join("peers")
}

/// The script of an official server, such as `filesystem`.
pub fn official(name: &str) -> PathBuf {
    folder().join(format!("node_modules/@modelcontextprotocol/server-{name}/dist/index.js"))
}

impl Python {
    pub fn folder(&self) -> PathBuf {
        folder().join(self.0)
    }

    pub fn program(&self, name: &str) -> PathBuf {
        self.folder().join("bin").join(name)
    }

    pub fn install(&self) -> Result<()> {
        once(self.0, &self.1.join(" "), || {
            run(Command::new("python3").args(["-m", "venv", "--clear"]).arg(self.folder()))?;
            run(Command::new(self.program("pip"))
                .args(["install", "--quiet", "--disable-pip-version-check"])
                .args(self.1))
        })
    }
}

impl Conda {
    pub fn program(&self, name: &str) -> PathBuf {
        folder().join(self.0).join("bin").join(name)
    }

    pub fn install(&self) -> Result<()> {
        once(self.0, &self.1.join(" "), || {
            run(Command::new("micromamba")
                .args(["create", "--quiet", "--yes", "--channel", "conda-forge", "--prefix"])
                .arg(folder().join(self.0))
                .args(self.1))
        })
    }
}

impl NodeProject {
    pub fn main_script(&self) -> PathBuf {
        folder().join(self.0).join("main.js")
    }

    /// Installs the packages beside the copy that `install_scripts` made.
    pub fn install(&self) -> Result<()> {
        install_locked(self.0, &folder().join(self.0))
    }
}

pub fn install_scripts() -> Result<()> {
    let source = shell::repository().join("xtask/peers");
    copy_files(&source, &folder())?;
    for name in [APPS.0, CLIENTS.0, "confined"] {
        copy_files(&source.join(name), &folder().join(name))?;
    }
    // The package goes beside them, to be tested and checked with the same tools.
    fs::create_dir_all(folder().join("guard/src"))?;
    for file in ["package.json", "tsconfig.json", "src/index.js"] {
        fs::copy(shell::repository().join("packages/guard").join(file), folder().join("guard").join(file))?;
    }
    install_locked("npm", &folder())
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

/// Copies the files that are directly in `from`.
fn copy_files(from: &Path, to: &Path) -> Result<()> {
    fs::create_dir_all(to)?;
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        if entry.file_type()?.is_file() {
            fs::copy(entry.path(), to.join(entry.file_name()))?;
        }
    }
    Ok(())
}

/// Installs the npm packages that the lockfile in `project` names.
fn install_locked(name: &str, project: &Path) -> Result<()> {
    once(name, &fs::read_to_string(project.join("package-lock.json"))?, || {
        run(Command::new("npm")
            .args(["ci", "--ignore-scripts", "--no-audit", "--no-fund"])
            .current_dir(project))
    })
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
