//! Builds what a release ships, installs each form away from the checkout, and uses it there.

mod automation;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};

use crate::peers::PACKAGING;
use crate::shell::{self, ending_with, in_scratch, run};

const TARGET: &str = "x86_64-unknown-linux-gnu";

/// With `from-source`, it tries the forms that compile the last commit, which take minutes each.
pub fn check(part: Option<&str>) -> Result<()> {
    PACKAGING.install()?;
    let scratch = tempfile::tempdir()?;
    let home = scratch.path();
    match part {
        None => {
            let release = build_release(home)?;
            try_out("the wheel", &from_wheel(&release, home)?)?;
            try_out("the npm packages", &from_npm(&release, home)?)?;
            let binary = from_archive(&release, home)?;
            try_out("the archive", &binary)?;
            automation::action(&binary)?;
            automation::hook("mcpwarrant-system", binary.parent())
        }
        Some("from-source") => {
            try_out("cargo install", &from_git(home)?)?;
            automation::hook("mcpwarrant", None)
        }
        Some(_) => bail!("there is no such part"),
    }
}

/// The steps of the release workflow, for one platform and with the quicker build.
fn build_release(home: &Path) -> Result<PathBuf> {
    let (wheels, release) = (home.join("wheels"), home.join("release"));
    run(Command::new(PACKAGING.program("maturin"))
        .args(["build", "--quiet", "--release", "--out"])
        .arg(wheels.join(format!("wheel-{TARGET}")))
        .current_dir(shell::repository()))?;
    run(Command::new("bash")
        .arg(shell::repository().join(".github/release/package.sh"))
        .args([&wheels, &release]))?;
    Ok(release)
}

fn files_in(folder: &Path) -> Result<Vec<PathBuf>> {
    folder.read_dir()?.map(|entry| Ok(entry?.path())).collect()
}

fn from_wheel(release: &Path, home: &Path) -> Result<PathBuf> {
    run(Command::new("python3").args(["-m", "venv"]).arg(home.join("venv")))?;
    run(in_scratch(home.join("venv/bin/pip"), home)
        .args(["install", "--quiet", "--no-index", "--disable-pip-version-check"])
        .args(files_in(&release.join("wheels"))?))?;
    Ok(home.join("venv/bin/mcpwarrant"))
}

fn from_npm(release: &Path, home: &Path) -> Result<PathBuf> {
    fs::write(home.join("package.json"), "{}")?;
    run(in_scratch("npm", home)
        .args(["install", "--silent", "--offline", "--ignore-scripts", "--no-audit"])
        .args(files_in(&release.join("npm"))?))?;
    Ok(home.join("node_modules/.bin/mcpwarrant"))
}

fn from_archive(release: &Path, home: &Path) -> Result<PathBuf> {
    let name = format!("mcpwarrant-{TARGET}");
    run(in_scratch("tar", home).arg("-xf").arg(release.join(format!("archives/{name}.tar.gz"))))?;
    let complete = "source completions/mcpwarrant.bash; COMP_WORDS=(mcpwarrant guard unin); COMP_CWORD=2
        _mcpwarrant mcpwarrant unin guard; echo \"${COMPREPLY[@]}\"";
    let offered = ending_with(0, in_scratch("bash", &home.join(&name)).args(["-c", complete]))?;
    ensure!(offered.trim() == "uninstall", "bash completes to {offered}");
    Ok(home.join(name).join("mcpwarrant"))
}

fn from_git(home: &Path) -> Result<PathBuf> {
    let url = format!("file://{}", shell::repository().to_str().context("the path is not UTF-8")?);
    run(Command::new(env!("CARGO"))
        .args(["install", "--quiet", "--locked", "--git", &url, "mcpwarrant", "--root"])
        .arg(home)
        .current_dir(home))?;
    Ok(home.join("bin/mcpwarrant"))
}

/// Each exit code must come through whatever wraps the binary.
fn try_out(form: &str, program: &Path) -> Result<()> {
    let project = tempfile::tempdir()?;
    fs::copy(shell::repository().join("examples/mcp.json"), project.path().join(".mcp.json"))?;
    for (line, code, words) in [
        ("demo", 0, "block"),
        ("scan", 0, "unpinned-source"),
        ("scan --fail-on medium", 1, "unpinned-source"),
        ("scan missing.json", 2, "missing.json"),
    ] {
        let printed = ending_with(code, in_scratch(program, project.path()).args(line.split(' ')))?;
        ensure!(printed.contains(words), "`{line}` printed:\n{printed}");
    }
    println!("ok  the binary from {form} runs the demo and a scan");
    Ok(())
}
